//! Measures of how well a model fits, each a function of [`FitStatistics`] alone.
//!
//! [`FitIndices`] holds all of them for one fit. A [`FitIndex`] is a single one, for studies and simulated cutoffs.

mod basis;
mod catalogue;
mod chi_squares;
mod conventional;
mod goodness;
mod index_set;
mod levels;
mod residual;
mod summary;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use basis::{ScaledChiSquare, TestStatistics, compute_rmsea_noncentrality};
pub use catalogue::*;
pub use chi_squares::Version;
pub(crate) use chi_squares::{ChiSquares, Formula};
pub(crate) use conventional::tabulate_conventional;
pub(crate) use goodness::compute_agfi;
pub use index_set::IndexSet;
pub use levels::LevelIndices;
pub use summary::FitIndices;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::moments::FitStatistics;

/// A measure of how well a model fits.
///
/// The built-in indices return the [`Version`] that suits the estimator. A user-defined index works wherever they do:
///
/// ```
/// use esem::fit_index::{Direction, FitIndex};
/// use esem::solution::FitStatistics;
///
/// /// The expected cross-validation index of Browne and Cudeck (1989).
/// struct Ecvi;
///
/// impl FitIndex for Ecvi {
///     fn name(&self) -> &str {
///         "ecvi"
///     }
///     fn direction(&self) -> Direction {
///         Direction::LowerIsBetter
///     }
///     fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
///         Some((statistics.test.chi_square() + 2.0 * statistics.free_parameters as f64) / statistics.n() as f64)
///     }
/// }
///
/// assert!(Ecvi.direction().is_worse(0.5, 0.4));
/// ```
pub trait FitIndex: Send + Sync {
    /// The key in stored results, such as `gamma_hat`.
    fn name(&self) -> &str;

    /// The heading in a report, such as `Gamma hat`.
    fn label(&self) -> &str {
        self.name()
    }

    /// Whether lower or higher values indicate a better fit.
    fn direction(&self) -> Direction;

    /// The value, or `None` where it is undefined.
    fn compute(&self, statistics: &FitStatistics) -> Option<f64>;
}

/// Implements the trait for smart pointers, so that an index from [`by_name`] is accepted like any other.
macro_rules! impl_for_pointers {
    ($($pointer:ident),*) => {$(
        impl<I: FitIndex + ?Sized> FitIndex for $pointer<I> {
            fn name(&self) -> &str {
                I::name(self)
            }

            fn label(&self) -> &str {
                I::label(self)
            }

            fn direction(&self) -> Direction {
                I::direction(self)
            }

            fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
                I::compute(self, statistics)
            }
        }
    )*};
}
impl_for_pointers!(Arc, Box);

/// Which values of an index mean a better fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// As with RMSEA.
    LowerIsBetter,
    /// As with CFI.
    HigherIsBetter,
}

impl Direction {
    /// Whether `value` indicates a strictly worse fit than `cutoff`.
    pub fn is_worse(self, value: f64, cutoff: f64) -> bool {
        match self {
            Self::LowerIsBetter => value > cutoff,
            Self::HigherIsBetter => value < cutoff,
        }
    }

    /// Converts an index's `value` to a scale on which larger is worse, or back.
    pub(crate) fn orient(self, value: f64) -> f64 {
        match self {
            Self::LowerIsBetter => value,
            Self::HigherIsBetter => -value,
        }
    }
}

/// Returns `value` unless it is infinite or NaN.
pub(crate) fn keep_finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}
