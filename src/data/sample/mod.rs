//! The sample of one group: its moments and, for raw data, its cases and the sampling covariance of the moments.

mod build;
mod cases;
mod categories;
pub(crate) mod columns;
mod definiteness;
mod deletion;
mod design;
mod distances;
mod imputed;
pub(crate) mod incomplete;
mod influence;
mod options;
pub(crate) mod ordinal;
mod screen;
mod select;
mod shape;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod two_level;
mod uninformative;
mod value_checks;

pub(crate) use cases::Cases;
pub(crate) use definiteness::to_correlations;
pub(crate) use design::DesignColumns;
pub(crate) use distances::MahalanobisDistance;
pub use incomplete::Coverage;
pub use options::Missing;
pub(crate) use ordinal::BetweenRoot;
pub(crate) use select::{SampleRequirements, SampleSet, select_samples};
pub(crate) use shape::{EmpiricalMargin, SampleShape};

pub use design::SamplingDesign;
pub(crate) use design::{CaseDesign, ScoreProducts, SharedTotals, VarianceUnits, shuffle_clusters, sum_by_key};

pub(crate) use two_level::{ClusteredRows, select_two_level_samples};

use std::sync::{Arc, OnceLock};

use nalgebra::DMatrix;

use crate::base::error::{Error, Result, SampleError};
use crate::moments::{Layout, Moments};
use definiteness::Definiteness;
use incomplete::MissingPatterns;
use options::SampleOptions;
use ordinal::{BetweenCovariance, OrdinalMoments};

/// One group: its size, its moments and, for raw data, its rows.
///
/// Clones share the rows and whatever has been computed from them.
///
/// ```
/// use esem::moments::{Layout, Moments};
/// use esem::nalgebra::DMatrix;
/// use esem::sample::Sample;
///
/// let covariance = DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.6, 1.0]);
/// let sample = Sample::from_moments(Layout::new(["x", "y"]), Moments::from_covariance(covariance), 200)?;
/// assert!((sample.log_determinant().unwrap() - 0.64_f64.ln()).abs() < 1e-12);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Sample {
    layout: Layout,
    n: usize,
    moments: Moments,
    definiteness: Definiteness,
    options: SampleOptions,
    raw: Option<Arc<RawData>>,
    /// The clusters of a two-level sample, which has no `raw`.
    two_level: Option<Arc<two_level::TwoLevelData>>,
}

/// The cases of a sample, and the estimates that only raw data provide.
#[derive(Debug)]
struct RawData {
    cases: Cases,
    coverage: Option<Coverage>,
    kind: SampleKind,
    moment_covariance: OnceLock<ScoreProducts>,
    moment_variances: OnceLock<Vec<f64>>,
}

impl RawData {
    fn new(cases: Cases, coverage: Option<Coverage>, kind: SampleKind) -> Self {
        Self { cases, coverage, kind, moment_covariance: OnceLock::new(), moment_variances: OnceLock::new() }
    }
}

/// The kind of raw data, with the estimates that are specific to it.
#[derive(Debug)]
enum SampleKind {
    /// Continuous and complete, with the means and the covariances of divisor n.
    Complete(Moments),
    /// Continuous with missing values.
    Incomplete { patterns: MissingPatterns, deviance: f64, converged: bool },
    /// With ordinal items, whose values in `codes` are the indices of their categories.
    /// After an imputation `codes` stacks completed tables, and `between` is the between-imputation part of Γ.
    Ordinal { codes: DMatrix<f64>, estimates: OrdinalMoments, between: Option<ImputationCovariance> },
}

/// The part of Γ that is due to imputed values.
#[derive(Debug, Clone)]
enum ImputationCovariance {
    /// Estimated from the sample's own imputations, with Monte Carlo error.
    Estimated(Arc<BetweenCovariance>),
    /// In a replication: the covariance of the deviations that were added to its moments.
    Known(Arc<BetweenCovariance>),
}

impl ImputationCovariance {
    fn covariance(&self) -> &Arc<BetweenCovariance> {
        let (Self::Estimated(covariance) | Self::Known(covariance)) = self;
        covariance
    }
}

impl Sample {
    /// A sample of `n` cases with these moments, which are taken as they are.
    ///
    /// # Errors
    /// If the moments do not have the shape of `layout`, are not finite or symmetric, or have a
    /// variance that is not positive, or if `n` is below 2.
    pub fn from_moments(layout: Layout, moments: Moments, n: usize) -> Result<Self> {
        Self::from_moments_and_options(layout, moments, n, SampleOptions::default())
    }

    /// The variables, and which moments they have.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The number of cases.
    pub fn n(&self) -> usize {
        self.n
    }

    /// The group's label, or `None` in an analysis of one group.
    pub fn label(&self) -> Option<&str> {
        self.options.label.as_deref()
    }

    /// The moments. For incomplete continuous data they are the unrestricted ML estimates, in which
    /// a pair without information has no partial correlation given all other variables. With ordinal items such a
    /// pair has the correlation that a factor model of the other pairs implies.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// A row per case, with NaN for a missing value: the variables, then the covariates that are
    /// conditioned on.
    pub fn rows(&self) -> Option<&DMatrix<f64>> {
        self.cases().map(Cases::rows)
    }

    /// The sampling weight of each of the [`rows`](Self::rows), with a mean of 1. Empty if the rows are unweighted.
    pub fn weights(&self) -> &[f64] {
        self.cases().map_or(&[], Cases::weights)
    }

    /// Whether no value is missing. True of a sample without rows.
    pub fn is_complete(&self) -> bool {
        self.raw.as_ref().is_none_or(|raw| raw.coverage.is_none())
            && self.two_level().is_none_or(|data| data.coverage.is_none())
    }

    /// The patterns and coverage of missing values, or `None` if no value is missing.
    pub fn coverage(&self) -> Option<Coverage> {
        match self.two_level() {
            Some(data) => data.coverage.clone(),
            None => self.raw.as_ref()?.coverage.clone(),
        }
    }

    /// The values of an ordinal variable in ascending order. A continuous variable has none.
    pub fn categories(&self, variable: usize) -> &[f64] {
        self.options.categories.get(variable).map_or(&[], Vec::as_slice)
    }

    /// The log-determinant of the covariance matrix, if that is positive definite.
    pub fn log_determinant(&self) -> Option<f64> {
        self.definiteness.log_determinant()
    }

    /// The diagonal of the inverse of the covariance matrix, if that is positive definite.
    pub fn precision_diagonal(&self) -> Option<&[f64]> {
        self.definiteness.precision_diagonal()
    }

    /// The cases, or `None` for a sample of summary statistics.
    pub(crate) fn cases(&self) -> Option<&Cases> {
        self.raw.as_ref().map(|raw| &raw.cases)
    }

    /// The weights, clusters and strata of the cases, if they have any.
    pub(crate) fn design(&self) -> Option<&CaseDesign> {
        self.cases()?.design()
    }

    /// Returns the cases, or an error that `purpose` requires raw data.
    pub(crate) fn require_cases(&self, purpose: &'static str) -> Result<&Cases> {
        self.cases().ok_or_else(|| SampleError::RawDataNeeded { purpose: purpose.into() }.into())
    }

    /// Overwrites the moments without allocating, and drops the rows and any unobserved pairs.
    pub(crate) fn replace_moments(&mut self, write: impl FnOnce(&mut Moments)) -> Result<()> {
        self.raw = None;
        if !self.layout.unobserved_pairs().is_empty() {
            self.layout = self.layout.clone().with_unobserved_pairs(Vec::new());
        }
        write(&mut self.moments);
        self.definiteness.update(&self.moments.covariance);
        if self.options.requires_definite { self.require_definite() } else { Ok(()) }
    }

    /// Returns a sample with other `moments` and the same cases, from which least squares computes its weights.
    pub(crate) fn with_moments(&self, moments: Moments) -> Self {
        Self { definiteness: Definiteness::from_covariance(&moments.covariance), moments, ..self.clone() }
    }

    /// Builds a sample of `cases` with this sample's options. Its layout differs at most in the unobserved pairs.
    pub(crate) fn with_cases(&self, cases: Cases) -> Result<Self> {
        self.with_cases_and_options(cases, self.options.clone())
    }

    /// As [`with_cases`](Self::with_cases), for simulated rows. Observed rows must stay in their [`Cases`].
    pub(crate) fn with_rows(&self, rows: DMatrix<f64>) -> Result<Self> {
        self.with_cases(Cases::new(rows))
    }

    fn with_cases_and_options(&self, cases: Cases, options: SampleOptions) -> Result<Self> {
        let expected = self.layout.column_names().count();
        let actual = cases.rows().ncols();
        if actual != expected {
            return Err(Error::argument("rows", format!("expected {expected} columns, found {actual}")));
        }
        let screened = screen::screen_cases(cases, &self.layout, &options)?;
        Self::from_screened(screened, self.layout.clone(), options)
    }

    /// The patterns of incomplete continuous data, and the saturated model's deviance per case.
    pub(crate) fn patterns(&self) -> Option<(&MissingPatterns, f64)> {
        match &self.raw.as_ref()?.kind {
            SampleKind::Incomplete { patterns, deviance, .. } => Some((patterns, *deviance)),
            _ => None,
        }
    }

    /// The ML estimates from continuous rows, with means even where the layout has none.
    pub(crate) fn row_moments(&self) -> Option<&Moments> {
        match &self.raw.as_ref()?.kind {
            SampleKind::Complete(moments) => Some(moments),
            SampleKind::Incomplete { .. } => Some(&self.moments),
            SampleKind::Ordinal { .. } => None,
        }
    }

    /// An owned copy of the label, for the `group` field of errors and diagnostics.
    pub(crate) fn owned_label(&self) -> Option<String> {
        self.options.label.clone()
    }
}

/// Returns the design of each of `samples`, if they have one.
pub(crate) fn collect_designs(samples: &[Sample]) -> Option<Vec<&CaseDesign>> {
    samples.iter().map(Sample::design).collect()
}
