//! Monte Carlo studies: how often rules reject models, and how well parameters are recovered.
//!
//! A [`Design`] crosses factors into conditions. Each replication of a condition draws one sample and fits every model
//! to it. A *cell* of the [`Results`] is one model in one condition.
//!
//! ```
//! use esem::simulation::{FixedCutoff, Pattern};
//! use esem::{fit_index::Rmsea, study::Design};
//!
//! let design = Design::varying(|condition| {
//!     Pattern::new(2, 4).factor_correlation(condition.number("correlation")?).population(condition.seed())
//! })
//! .factor("correlation", [0.3, 0.8])
//! .sample_sizes([100, 500])
//! .exploratory("one factor", 1)
//! .exploratory("two factors", 2)
//! .rule(FixedCutoff::new(Rmsea, 0.06)?)
//! .replications(50);
//! let results = design.run()?;
//!
//! let cell = results.cell("one factor", [("correlation", 0.3), ("n", 500.0)]).unwrap();
//! assert_eq!(cell.rejections("rmsea").unwrap().value(), Some(1.0));
//! println!("{results}");
//! # Ok::<(), esem::Error>(())
//! ```

mod accumulator;
mod compiled;
mod condition;
mod design;
#[cfg(feature = "study")]
mod directory;
#[cfg(feature = "study")]
mod file;
mod fingerprint;
mod generator;
mod location;
mod measures;
mod plan;
mod pseudo_true;
mod record;
mod recovery;
mod results;
mod run;
mod scheduler;
mod summary;
mod worker;

pub use condition::{Condition, Factor, FactorLevel};
pub use design::Design;
#[cfg(feature = "study")]
pub use directory::{Shard, merge};
pub use record::{EstimateWithReference, Record, Status};
pub use results::{
    Accuracy, EtaSquared, IndexSummary, Misfit, Outcome, Rate, Recovery, Response, Results, StudyCell, StudyParameter,
};
pub use summary::{DesignSummary, RuleSummary};
