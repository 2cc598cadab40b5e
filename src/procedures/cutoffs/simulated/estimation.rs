//! Estimates each fit index's cutoffs, error rates and p-value from its simulated values at each level of
//! misspecification. An "oriented" value has its sign set so that larger means worse fit.

use super::level_runner::{LevelAccumulator, LevelRunner};
use super::rule::{MIN_VALUE_COUNT, compute_auc, compute_null_cutoff, find_quantile_cutoff, find_roc_cutoff};
use super::{Cutoff, CutoffMethod, CutoffSimulation, Cutoffs, ObservedIndex};
use crate::base::rng::create_rng;
use crate::fit_index::{Direction, Version, keep_finite};
use crate::moments::FitStatistics;
use crate::numeric::distribution::chi_square_quantile;
use crate::numeric::empirical::EmpiricalDistribution;
use crate::procedures::cutoffs::FixedRule;

impl CutoffSimulation<'_> {
    /// Adds the observed values and the cutoffs to `cutoffs`, with the most complete corrections that all replications have.
    pub(super) fn estimate_cutoffs(
        &self,
        runner: &LevelRunner,
        statistics: &FitStatistics,
        level_results: Vec<LevelAccumulator>,
        cutoffs: &mut Cutoffs,
    ) {
        let set_index = usize::from(level_results.iter().any(|results| results.values[0].is_none()));
        let observed = runner.correction_sets[set_index]
            .apply(statistics)
            .expect("the correction sets are derived from these statistics");
        cutoffs.version = Version::leading(&observed);
        if set_index > 0 {
            cutoffs.warnings.push(
                "Some samples did not allow the correction that this fit's robust indices have, so the observed and \
                 simulated indices here are all without it."
                    .to_owned(),
            );
        }
        let mut columns: Vec<_> = level_results
            .into_iter()
            .map(|mut results| results.values.swap_remove(set_index).unwrap_or_default().into_iter())
            .collect();
        for index in runner.indices {
            let value = match self.published {
                Some(published) => published.get_index_value(index.name()),
                None => index.compute(&observed).and_then(keep_finite),
            };
            let simulated: Vec<Vec<f64>> = columns.iter_mut().map(|column| column.next().unwrap_or_default()).collect();
            let direction = index.direction();
            let null_distribution = simulated.first().and_then(|values| create_distribution(values, direction));
            let fixed_cutoff = find_fixed_cutoff(index.name(), cutoffs.df);
            for (level, simulated) in cutoffs.levels.iter_mut().zip(simulated) {
                let mut cutoff = Cutoff::default();
                if let Some(null_distribution) = &null_distribution
                    && let Some(distribution) = create_distribution(&simulated, direction)
                {
                    cutoff =
                        self.estimate_cutoff(level.level, cutoffs.method, direction, null_distribution, &distribution);
                    cutoff.fixed_rejection_rate =
                        fixed_cutoff.map(|fixed| distribution.compute_rejection_rate(direction.orient(fixed)));
                }
                level.cutoffs.push(Cutoff { index: index.name().to_owned(), simulated, ..cutoff });
            }
            cutoffs.indices.push(ObservedIndex {
                name: index.name().to_owned(),
                label: index.label().to_owned(),
                direction,
                value,
                pvalue: value.zip(null_distribution).map(|(value, null_distribution)| {
                    null_distribution.compute_tail_proportion(direction.orient(value))
                }),
                fixed_cutoff,
            });
        }
    }

    /// Estimates the cutoff of `level` from an index's oriented `distribution` there and at level 0 (`null_distribution`).
    fn estimate_cutoff(
        &self,
        level: usize,
        method: CutoffMethod,
        direction: Direction,
        null_distribution: &EmpiricalDistribution,
        distribution: &EmpiricalDistribution,
    ) -> Cutoff {
        let null_cutoff = compute_null_cutoff(null_distribution, self.alpha);
        let estimate = match method {
            _ if level == 0 => Some(null_cutoff),
            CutoffMethod::Roc => {
                find_roc_cutoff(null_distribution, distribution, &mut create_rng(self.seed, b"youden  ", 0, 0))
            }
            _ => find_quantile_cutoff(null_distribution, distribution, self.rule, self.alpha),
        };
        Cutoff {
            value: estimate.map(|estimate| direction.orient(estimate.value)),
            standard_error: estimate.map(|estimate| estimate.standard_error),
            sensitivity: estimate.and_then(|estimate| estimate.sensitivity),
            false_positive_rate: estimate.map(|estimate| null_distribution.compute_rejection_rate(estimate.value)),
            power: (level > 0).then(|| distribution.compute_rejection_rate(null_cutoff.value)),
            auc: (level > 0).then(|| compute_auc(null_distribution, distribution)),
            ..Cutoff::default()
        }
    }
}

/// Returns the distribution of the oriented `values`, or `None` if there are fewer than `MIN_VALUE_COUNT`.
fn create_distribution(values: &[f64], direction: Direction) -> Option<EmpiricalDistribution> {
    if values.len() < MIN_VALUE_COUNT {
        return None;
    }
    EmpiricalDistribution::new(values.iter().map(|&value| direction.orient(value)).collect())
}

/// Returns the conventional cutoff of the index named `index`.
fn find_fixed_cutoff(index: &str, df: usize) -> Option<f64> {
    match index {
        "chisq" => keep_finite(chi_square_quantile(0.95, df as f64)),
        "pvalue" => Some(0.05),
        _ => FixedRule::HuBentler.cutoffs(index).first().map(|&(cutoff, _)| cutoff),
    }
}
