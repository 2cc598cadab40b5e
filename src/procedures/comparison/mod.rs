//! Procedures that involve several fits: nested tests, invariance, the bootstrap and ESEM-within-CFA.
//!
//! | To | Use |
//! | --- | --- |
//! | compare fits in one table | [`Comparison`] |
//! | test one fit against another | [`DifferenceTest`] |
//! | test measurement invariance across groups or occasions | [`Invariance`] |
//! | get cutoffs for its steps from permuted group labels | [`Permutation`] |
//! | get percentile intervals | [`Bootstrap`] |
//! | rewrite exploratory factors as confirmatory ones | [`WithinCfa`] |

mod bootstrap;
mod difference;
mod invariance;
mod model_comparison;
mod nesting;
mod no_test;
mod pair;
mod projection;
mod scaling;
mod simulated_pvalue;
mod within_cfa;

pub use bootstrap::{Bootstrap, BootstrapEstimate, BootstrapParameter, BootstrapResult};
pub use difference::{DifferenceTest, TestKind};
pub use invariance::{
    IndexChange, Invariance, InvarianceLevel, InvarianceResult, InvarianceStep, ItemScoreTest, MeanDifference,
    Permutation, PermutationResult, Permuted, PermutedStep,
};
pub use model_comparison::{ComparedModel, Comparison};
pub use no_test::NoTest;
pub use within_cfa::{Anchor, WithinCfa, WithinCfaResult};

use crate::base::error::{Error, Result};
use crate::base::limits;

/// Returns an error for the option `name` if `count` is below `min_count` or above the limit of replications.
fn validate_replication_count(name: &'static str, count: usize, min_count: usize) -> Result<()> {
    if count < min_count {
        return Err(Error::argument(
            name,
            format!("{count} is too few; specify at least {min_count}, and preferably 1000"),
        ));
    }
    Error::check_limit(name, count, limits::REPLICATIONS)
}

/// Implements `Display` for a result type by printing its report.
macro_rules! display_as_report {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.report().fmt(f)
            }
        }
    };
}
use display_as_report;
