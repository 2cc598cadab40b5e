//! A decision rule for Monte Carlo studies that tests exact fit in each replication, against fit index cutoffs
//! simulated from that replication's own fitted model.

use std::sync::Arc;

use super::correction_set::CorrectionSet;
use super::{collect_indices, validate_settings};
use crate::analysis::{OutputLevel, UnrotatedFit};
use crate::base::error::Result;
use crate::base::rng::create_rng;
use crate::fit_index::FitIndex;
use crate::simulation::{
    Decision, DecisionRule, RefitPlan, Replication, ReplicationTemplate, Replicator, compute_deflation, deflate_implied,
};

/// Rejects a model whose index is among the worst of those in samples simulated from the fitted model.
///
/// It is the Monte Carlo test of Barnard (1963): with R inner samples, the index must be among the α(R + 1) worst of
/// the R + 1 values. All indices share the inner samples, which stop as soon as no further one could change a decision.
/// An inner fit that fails counts as worse than the observed one. The decisions are named `tailored_rmsea` and so on.
///
/// ```
/// use esem::cutoffs::Tailored;
/// use esem::fit_index::by_name;
/// use esem::simulation::DecisionRule;
///
/// let rule = Tailored::new(["chisq", "cfi"].into_iter().flat_map(by_name), 199, 0.05)?;
/// assert_eq!(rule.names(), ["tailored_chisq", "tailored_cfi"]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
pub struct Tailored {
    indices: Vec<Arc<dyn FitIndex>>,
    replications: usize,
    alpha: f64,
    deflate: bool,
}

impl Tailored {
    /// Creates the rule at level `alpha`, which is exact if α(R + 1) is an integer, as with 199 `replications` and .05.
    ///
    /// # Errors
    /// If there is no index, two share a name, or the replications are fewer than 20 or than 1/α.
    pub fn new(
        indices: impl IntoIterator<Item = impl FitIndex + 'static>,
        replications: usize,
        alpha: f64,
    ) -> Result<Self> {
        let indices = collect_indices(indices);
        validate_settings(&indices, replications, alpha)?;
        Ok(Self { indices, replications, alpha, deflate: true })
    }

    /// Uses [undeflated](super::CutoffSimulation::undeflated) loadings. The decisions are then named `undeflated_rmsea`
    /// and so on.
    #[must_use]
    pub fn undeflated(self) -> Self {
        Self { deflate: false, ..self }
    }

    fn create_replicator(&self, replication: &Replication<'_>) -> Result<Replicator> {
        let prepared = replication.prepared();
        let statistics = replication.statistics();
        let deflation = self.deflate.then(|| compute_deflation(&prepared, statistics)).flatten();
        let population = deflate_implied(statistics, deflation.unwrap_or(1.0));
        let mut workspace = prepared.workspace();
        workspace.output_level = OutputLevel::Tests;
        let fit = UnrotatedFit::estimate(&mut workspace, &prepared.selection, false)?;
        let template = ReplicationTemplate::new(&fit)?;
        let plan = RefitPlan::new(&template, &population, template.has_shape(), replication.seed())?;
        Replicator::new(&template, template.create_sampler(&population, plan.options)?, plan)
    }

    /// Returns the decision on each index, or `None` if the model has no test or cannot be simulated from.
    fn test_indices(&self, replication: &Replication<'_>) -> Option<Vec<Decision>> {
        let statistics = replication.statistics();
        if statistics.test.df == 0 {
            return None;
        }
        let corrections = CorrectionSet::from_statistics(statistics).without_robust_correction();
        let observed = corrections.compute_indices(statistics, &self.indices)?;
        let mut replicator = self.create_replicator(replication).ok()?;
        let critical_count = (self.alpha * (self.replications + 1) as f64 + 1e-9) as usize;
        let mut exceedance_counts = vec![0; self.indices.len()];
        for replication_index in 0..self.replications {
            let is_undecided = |count: usize| {
                count < critical_count && count + (self.replications - replication_index) >= critical_count
            };
            if !exceedance_counts
                .iter()
                .zip(&observed)
                .any(|(&count, observed)| observed.is_some() && is_undecided(count))
            {
                break;
            }
            let refit = replicator
                .replicate(&mut create_rng(replication.seed(), b"tailored", 0, replication_index as u64))
                .ok();
            let values = refit.and_then(|refit| corrections.compute_indices(refit.statistics()?, &self.indices));
            for (i, index) in self.indices.iter().enumerate() {
                let pair = observed[i].zip(values.as_ref().and_then(|values| values[i]));
                let is_better = pair.is_some_and(|(observed, value)| index.direction().is_worse(observed, value));
                exceedance_counts[i] += usize::from(!is_better);
            }
        }
        let decide = |(observed, count): (&Option<f64>, usize)| match observed {
            None => Decision::Undefined,
            Some(_) if count < critical_count => Decision::Reject,
            Some(_) => Decision::Accept,
        };
        Some(observed.iter().zip(exceedance_counts).map(decide).collect())
    }
}

impl DecisionRule for Tailored {
    fn names(&self) -> Vec<String> {
        let prefix = if self.deflate { "tailored" } else { "undeflated" };
        self.indices.iter().map(|index| format!("{prefix}_{}", index.name())).collect()
    }

    fn description(&self) -> String {
        let labels: Vec<&str> = self.indices.iter().map(|index| index.label()).collect();
        let labels = labels.join(", ");
        let model = if self.deflate { "deflated" } else { "undeflated" };
        format!(
            "{labels} among the worst {} of {} samples from the {model} fitted model",
            self.alpha, self.replications
        )
    }

    fn indices(&self) -> Vec<Arc<dyn FitIndex>> {
        self.indices.clone()
    }

    fn decide(&self, replication: &Replication<'_>, decisions: &mut [Decision]) {
        for (output, decision) in decisions.iter_mut().zip(self.test_indices(replication).unwrap_or_default()) {
            *output = decision;
        }
    }
}

impl std::fmt::Debug for Tailored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tailored({})", self.description())
    }
}
