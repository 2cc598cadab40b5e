//! The result of estimation and inference, before any exploratory factors are rotated.

mod estimate;
mod group;
mod refit;
mod rename;
mod residuals;
mod row_summary;

pub(crate) use group::{GroupSummary, try_convert_to_correlations};
pub use residuals::{ResidualAnalysis, StandardisedResiduals};
pub(super) use row_summary::RowSummary;

use std::sync::{Arc, OnceLock};

use super::{Method, Prepared, RotationSettings, Settings};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::estimation::{Convergence, WarmStart};
use crate::model::parameter_table::Solution;
use crate::model::spec::Spec;
use crate::moments::{Convention, FitStatistics};
use crate::numeric::arrow::BlockInverse;

/// The estimates of theta with their covariance matrix, test statistics and diagnostics.
///
/// [`rotate`](Self::rotate) converts it to a [`Fit`](super::Fit). Code that only simulates from the estimates uses it
/// directly.
#[derive(Clone)]
pub(crate) struct UnrotatedFit {
    /// The version of the crate that computed the fit.
    pub(super) crate_version: String,
    pub(super) estimator_name: String,
    pub(super) settings: Settings,
    pub(super) rotation_options: RotationSettings,
    pub(super) convergence: Convergence,
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) groups: Vec<Arc<GroupSummary>>,
    pub(super) statistics: FitStatistics,
    /// `None` for a user-defined model, which has no parameter table.
    pub(super) solution: Option<Solution>,
    /// The estimates of a user-defined model. Empty if there is a `solution`.
    pub(super) custom_theta: Vec<f64>,
    /// The covariance matrix of theta. It is arbitrary along the directions that only rotate exploratory factors.
    pub(super) covariance: Option<BlockInverse>,
    pub(super) row_summary: RowSummary,
    /// The compiled model and its samples. `None` in a loaded fit.
    pub(super) prepared: Option<Prepared>,
    pub(super) warm_start: OnceLock<Option<Arc<WarmStart>>>,
}

impl UnrotatedFit {
    pub fn is_converged(&self) -> bool {
        self.convergence.converged
    }

    /// Whether the fit was deserialised, and so has no rows.
    pub fn is_loaded(&self) -> bool {
        self.prepared.is_none()
    }

    /// Whether the fit is loaded and its method corrects ML from the rows.
    pub fn lacks_rows_for_correction(&self) -> bool {
        self.is_loaded() && self.method().is_some_and(|method| method.correction().needs_rows())
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    pub fn groups(&self) -> &[Arc<GroupSummary>] {
        &self.groups
    }

    /// The statistics, if the fit converged.
    pub fn statistics(&self) -> Option<&FitStatistics> {
        self.is_converged().then_some(&self.statistics)
    }

    /// The statistics at the last iterate. The layouts, sample moments and degrees of freedom are always valid, and the
    /// test statistics only if the fit converged.
    pub fn unchecked_statistics(&self) -> &FitStatistics {
        &self.statistics
    }

    pub fn method(&self) -> Option<Method> {
        self.settings.method
    }

    pub fn convention(&self) -> Convention {
        self.settings.convention
    }

    pub fn seed(&self) -> u64 {
        self.settings.seed
    }

    pub fn spec(&self) -> Option<&Spec> {
        self.solution.as_ref()?.table.spec.as_deref()
    }

    pub fn theta(&self) -> &[f64] {
        self.solution.as_ref().map_or(&self.custom_theta, |solution| &solution.theta)
    }

    /// The estimates, for moving to an equivalent solution, such as one with a reflected factor.
    pub fn theta_mut(&mut self) -> &mut [f64] {
        self.solution.as_mut().map_or(&mut self.custom_theta, |solution| &mut solution.theta)
    }

    /// The estimates with their parameter table. Fails for a user-defined model.
    pub fn solution(&self) -> Result<&Solution> {
        let message = "this requires a model with factors and paths, created from a `Spec`";
        self.solution.as_ref().ok_or_else(|| Error::argument("model", message))
    }
}
