//! Rules that accept or reject a model, whose error rates a study estimates.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Fit, Prepared, Refit};
use crate::base::error::{Error, Result};
use crate::data::sample::{Sample, SampleSet};
use crate::fit_index::{Direction, FitIndex, PValue};
use crate::moments::FitStatistics;

/// The built-in indices whose cutoffs must lie in [0, 1]. A larger cutoff is a percentage entered by mistake.
const UNIT_INTERVAL_INDICES: [&str; 9] = ["cfi", "tli", "nfi", "gfi", "agfi", "mc", "gamma_hat", "rmsea", "srmr"];

/// The result of a [`DecisionRule`] for one model in one sample.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// The model fits too badly.
    Reject,
    /// The model fits well enough.
    Accept,
    /// The rule does not apply, as when its index is undefined. Studies count these separately.
    #[default]
    Undefined,
}

impl Decision {
    /// Rejects a `value` that is strictly worse than `cutoff`, and is undefined if either is.
    pub fn by_cutoff(value: Option<f64>, direction: Direction, cutoff: Option<f64>) -> Self {
        let (Some(value), Some(cutoff)) = (value, cutoff) else { return Self::Undefined };
        if value.is_nan() || cutoff.is_nan() {
            Self::Undefined
        } else if direction.is_worse(value, cutoff) {
            Self::Reject
        } else {
            Self::Accept
        }
    }
}

/// A criterion that accepts or rejects a fitted model. One rule can make several decisions that share computation.
///
/// ```
/// use esem::fit_index::{Cfi, FitIndex, Srmr};
/// use esem::simulation::{Decision, DecisionRule, Replication};
///
/// /// Hu and Bentler's (1999) combination, which rejects only if both indices do.
/// struct TwoIndices;
///
/// impl DecisionRule for TwoIndices {
///     fn names(&self) -> Vec<String> {
///         vec!["cfi_and_srmr".to_owned()]
///     }
///     fn description(&self) -> String {
///         "CFI < 0.95 and SRMR > 0.09".to_owned()
///     }
///     fn decide(&self, replication: &Replication<'_>, decisions: &mut [Decision]) {
///         let statistics = replication.statistics();
///         if let (Some(cfi), Some(srmr)) = (Cfi.compute(statistics), Srmr.compute(statistics)) {
///             decisions[0] = if cfi < 0.95 && srmr > 0.09 { Decision::Reject } else { Decision::Accept };
///         }
///     }
/// }
/// ```
pub trait DecisionRule: Send + Sync {
    /// The name of each decision, which heads its column in the results.
    fn names(&self) -> Vec<String>;

    /// The rejection criterion, with all its settings. Stored results are resumed only if this text is unchanged.
    fn description(&self) -> String;

    /// The indices that the rule uses. A study also reports their distributions.
    fn indices(&self) -> Vec<Arc<dyn FitIndex>> {
        Vec::new()
    }

    /// Writes one decision per name to `decisions`, whose entries are initially [undefined](Decision::Undefined).
    ///
    /// Random numbers must be seeded by [`Replication::seed`], or results will depend on thread scheduling.
    fn decide(&self, replication: &Replication<'_>, decisions: &mut [Decision]);
}

/// Lets a function accept both a `DecisionRule` and a boxed one.
impl<T: DecisionRule + 'static> From<T> for Box<dyn DecisionRule> {
    fn from(rule: T) -> Self {
        Box::new(rule)
    }
}

/// One model's converged fit to one simulated sample.
#[derive(Clone, Copy)]
pub struct Replication<'a> {
    prepared: &'a Prepared,
    samples: &'a [Sample],
    pub(crate) refit: Refit<'a>,
    statistics: &'a FitStatistics,
    seed: u64,
    /// The indices that are already computed, with their values in `cached_values`.
    cached_indices: &'a [Arc<dyn FitIndex>],
    cached_values: &'a [Option<f64>],
}

impl<'a> Replication<'a> {
    /// Wraps the `refit` of a `prepared` model to `samples`. Returns `None` if it did not converge.
    pub fn new(prepared: &'a Prepared, samples: &'a [Sample], refit: Refit<'a>, seed: u64) -> Option<Self> {
        Some(Self {
            prepared,
            samples,
            refit,
            statistics: refit.statistics()?,
            seed,
            cached_indices: &[],
            cached_values: &[],
        })
    }

    /// Supplies the `values` of `indices`, so that rules need not compute them again.
    pub(crate) fn with_cached_indices(self, indices: &'a [Arc<dyn FitIndex>], values: &'a [Option<f64>]) -> Self {
        Self { cached_indices: indices, cached_values: values, ..self }
    }

    /// The input of the fit indices, including the sample moments and the implied moments.
    ///
    /// Uncorrected ML of incomplete data has no corrected statistics here, as they cost more than the fit. MLR has
    /// them.
    pub fn statistics(&self) -> &'a FitStatistics {
        self.statistics
    }

    /// Each group's sample. It has rows only if the population or an estimator of the study needs them.
    pub fn samples(&self) -> &'a [Sample] {
        self.samples
    }

    /// The estimates, before rotation.
    pub fn theta(&self) -> &'a [f64] {
        self.refit.theta()
    }

    /// The compiled model, on this replication's samples.
    pub fn prepared(&self) -> Prepared {
        let sample_set = SampleSet { samples: self.samples.to_vec(), diagnostics: Vec::new(), source_rows: Vec::new() };
        self.prepared.with_selection(Arc::new(sample_set))
    }

    /// Fits the model again, and returns the complete fit with standard errors and rotation.
    ///
    /// # Errors
    /// As [`Prepared::fit`].
    pub fn fit(&self) -> Result<Fit> {
        self.prepared.workspace().fit(self.samples.to_vec())
    }

    /// A seed that is unique to this replication and model.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    fn compute_index(&self, index: &Arc<dyn FitIndex>) -> Option<f64> {
        match self.cached_indices.iter().position(|cached| Arc::ptr_eq(cached, index)) {
            Some(position) => self.cached_values[position],
            None => index.compute(self.statistics),
        }
    }
}

impl std::fmt::Debug for Replication<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replication").field("refit", &self.refit).field("seed", &self.seed).finish_non_exhaustive()
    }
}

/// The rule that rejects a model whose index is worse than a constant cutoff.
///
/// ```
/// use esem::fit_index::Rmsea;
/// use esem::simulation::{DecisionRule, FixedCutoff};
///
/// assert_eq!(FixedCutoff::new(Rmsea, 0.06)?.description(), "RMSEA > 0.06");
/// assert_eq!(FixedCutoff::chi_square_test(0.05)?.names(), ["chisq"]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
pub struct FixedCutoff {
    name: String,
    index: Arc<dyn FitIndex>,
    cutoff: f64,
}

impl FixedCutoff {
    /// Creates a rule that is named after `index`.
    ///
    /// # Errors
    /// If the cutoff is not finite, or is outside 0 to 1 for a built-in index that lies there.
    pub fn new(index: impl FitIndex + 'static, cutoff: f64) -> Result<Self> {
        if !cutoff.is_finite() {
            return Err(Error::argument(index.name(), format!("its cutoff must be a finite number, got {cutoff}")));
        }
        if UNIT_INTERVAL_INDICES.contains(&index.name()) && !(0.0..=1.0).contains(&cutoff) {
            return Err(Error::argument(
                index.name(),
                format!("its cutoff must be between 0 and 1, such as 0.95 or 0.06, got {cutoff}"),
            ));
        }
        Ok(Self { name: index.name().to_owned(), index: Arc::new(index), cutoff })
    }

    /// The test of exact fit at the level `alpha`, named `chisq`. It is scaled if the estimator scales it.
    ///
    /// # Errors
    /// If `alpha` is not between 0 and 1.
    pub fn chi_square_test(alpha: f64) -> Result<Self> {
        Ok(Self::from_pvalue_index(PValue, alpha)?.named("chisq"))
    }

    /// The test whose p-value is `index`.
    pub(crate) fn from_pvalue_index(index: impl FitIndex + 'static, alpha: f64) -> Result<Self> {
        if !(alpha > 0.0 && alpha < 1.0) {
            return Err(Error::argument(
                "alpha",
                format!("the level of a test must be between 0 and 1, such as 0.05, got {alpha}"),
            ));
        }
        Self::new(index, alpha)
    }

    /// Renames the decision, which is necessary for two cutoffs on one index.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }
}

impl DecisionRule for FixedCutoff {
    fn names(&self) -> Vec<String> {
        vec![self.name.clone()]
    }

    fn description(&self) -> String {
        let sign = if self.index.direction() == Direction::LowerIsBetter { '>' } else { '<' };
        format!("{} {sign} {}", self.index.label(), self.cutoff)
    }

    fn indices(&self) -> Vec<Arc<dyn FitIndex>> {
        vec![Arc::clone(&self.index)]
    }

    fn decide(&self, replication: &Replication<'_>, decisions: &mut [Decision]) {
        let value = replication.compute_index(&self.index);
        decisions.fill(Decision::by_cutoff(value, self.index.direction(), Some(self.cutoff)));
    }
}

impl std::fmt::Debug for FixedCutoff {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FixedCutoff({}: {})", self.name, self.description())
    }
}
