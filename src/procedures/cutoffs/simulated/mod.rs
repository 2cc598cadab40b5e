//! Cutoffs for fit indices, from samples that are simulated for one model and one sample size.

mod alternative;
mod bootstrap;
mod correction_set;
mod discrepancy;
mod estimation;
mod factor_probe;
mod level_runner;
mod level_sampler;
mod method;
mod misfit_scale;
mod omission;
mod plan;
mod published;
mod report;
mod result;
mod rule;
mod run;
mod standardised;
mod tailored;
mod verdict;

pub use method::{CutoffMethod, CutoffRule};
pub use published::Published;
pub use result::{Cutoff, Cutoffs, MisfitLevel, ObservedIndex, OmittedParameter, PopulationMisfit};
pub use tailored::Tailored;
pub use verdict::{
    Assessment, DynamicLevel, LevelAssessment, LevelCutoff, MisfitLocation, MisfitSize, MisfitSource,
    ResidualCorrelation, TwoLevelAssessment, Verdict,
};

use std::ops::ControlFlow;
use std::sync::Arc;

use super::reported::{validate_alpha, validate_argument};
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::parallel::Progress;
use crate::fit_index::{Cfi, ChiSquare, FitIndex, Rmsea, Srmr, Tli};

/// The settings of a cutoff simulation, which [`run`](Self::run) or [`assess`](Self::assess) executes.
///
/// The samples reproduce the analysis: its estimator, groups, covariates, margins, joint tails and missing values. The
/// results depend on the seed and never on the number of threads.
///
/// ```
/// use esem::cutoffs::{CutoffMethod, CutoffSimulation};
/// use esem::{Analysis, Data, Spec};
///
/// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
/// let fit = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?;
/// let cutoffs = CutoffSimulation::new(&fit).method(CutoffMethod::Dynamic).replications(500).run()?;
/// assert!(cutoffs.cutoff(0, "rmsea").is_some_and(|cutoff| (cutoff - 0.043).abs() < 0.006));
/// println!("{cutoffs}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct CutoffSimulation<'a> {
    fit: &'a Fit,
    /// The source of the observed values, if it is not `fit`.
    published: Option<&'a Published>,
    rival: Option<&'a Fit>,
    method: Option<CutoffMethod>,
    rule: CutoffRule,
    indices: Vec<Arc<dyn FitIndex>>,
    replications: Option<usize>,
    max_level: Option<usize>,
    alpha: f64,
    copy_shape: Option<bool>,
    deflate: bool,
    seed: u64,
}

fn create_default_indices() -> Vec<Arc<dyn FitIndex>> {
    vec![Arc::new(ChiSquare), Arc::new(Cfi), Arc::new(Tli), Arc::new(Rmsea), Arc::new(Srmr)]
}

fn collect_indices(indices: impl IntoIterator<Item = impl FitIndex + 'static>) -> Vec<Arc<dyn FitIndex>> {
    indices.into_iter().map(|index| Arc::new(index) as _).collect()
}

/// Rejects too few `replications` for a tail of size `alpha`, and `indices` that are empty or share a name.
fn validate_settings(indices: &[Arc<dyn FitIndex>], replications: usize, alpha: f64) -> Result<()> {
    validate_alpha(alpha)?;
    Error::check_limit("replications", replications, limits::REPLICATIONS)?;
    let min_count = rule::MIN_VALUE_COUNT.max(alpha.recip().round() as usize);
    validate_argument(replications >= min_count, "replications", replications, &format!("at least {min_count}"))?;
    let names: Vec<&str> = indices.iter().map(|index| index.name()).collect();
    let are_distinct = names.iter().enumerate().all(|(i, name)| !names[..i].contains(name));
    validate_argument(are_distinct && !names.is_empty(), "indices", &names, "one or more, each named once")
}

impl<'a> CutoffSimulation<'a> {
    /// Creates a simulation for `fit`, with the method that suits its model.
    pub fn new(fit: &'a Fit) -> Self {
        Self {
            fit,
            published: None,
            rival: None,
            method: None,
            rule: CutoffRule::default(),
            indices: create_default_indices(),
            replications: None,
            max_level: None,
            alpha: 0.05,
            copy_shape: None,
            deflate: true,
            seed: fit.seed(),
        }
    }

    /// Sets the method. The default is the first that applies of `Dynamic`, `OmittedFactor`, `Discrepancy` and `Null`,
    /// or `Roc` if there is a rival.
    pub fn method(self, method: CutoffMethod) -> Self {
        Self { method: Some(method), ..self }
    }

    /// Sets the rule for the cutoffs above level 0; the rule of 2024 by default.
    pub fn rule(self, rule: CutoffRule) -> Self {
        Self { rule, ..self }
    }

    /// Sets the alternative model of [`CutoffMethod::Roc`], which must be fitted to the same variables.
    pub fn rival(self, rival: &'a Fit) -> Self {
        Self { rival: Some(rival), ..self }
    }

    /// Sets an alternative model that is specified by its standardised values.
    pub fn published_rival(self, rival: &'a Published) -> Self {
        self.rival(&rival.fit)
    }

    /// Sets the indices; chi-square, CFI, TLI, RMSEA and SRMR by default.
    pub fn indices(self, indices: impl IntoIterator<Item = impl FitIndex + 'static>) -> Self {
        Self { indices: collect_indices(indices), ..self }
    }

    /// Adds an index, which may be user-defined.
    pub fn index(mut self, index: impl FitIndex + 'static) -> Self {
        self.indices.push(Arc::new(index));
        self
    }

    /// Sets the number of samples at each level; 500 by default, and 1000 for `Null`, `Roc` and `Bootstrap`.
    pub fn replications(self, replications: usize) -> Self {
        Self { replications: Some(replications), ..self }
    }

    /// Omits the levels above `max_level`.
    pub fn max_level(self, max_level: usize) -> Self {
        Self { max_level: Some(max_level), ..self }
    }

    /// Sets the false-positive rate, the proportion of true models that may be rejected; .05 by default.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Sets whether continuous items are simulated with their observed margins and joint tails, or as normal.
    ///
    /// The default is `true`, unless the data are a summary matrix.
    pub fn copy_shape(self, copy: bool) -> Self {
        Self { copy_shape: Some(copy), ..self }
    }

    /// Uses the fitted model as the population even where overfitting has inflated its loadings, as the published methods
    /// do. With few cases for the model's size, the cutoffs of CFI, TLI and SRMR are then too strict.
    pub fn undeflated(self) -> Self {
        Self { deflate: false, ..self }
    }

    /// Sets the seed; that of the fit by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Simulates the cutoffs.
    ///
    /// # Errors
    /// If the fit did not converge or has no degrees of freedom, if the method does not apply, or if most samples
    /// from the model cannot be fitted.
    pub fn run(&self) -> Result<Cutoffs> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), but calls `progress` after each sample. `Break` returns the results so far, marked partial.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Cutoffs> {
        Ok(self.simulate(run::SimulationPurpose::Cutoffs, &mut progress)?.cutoffs)
    }
}

impl std::fmt::Debug for CutoffSimulation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("CutoffSimulation");
        fields.field("method", &self.method).field("replications", &self.replications).finish_non_exhaustive()
    }
}
