//! Simulates and fits the samples of one misspecification level in parallel, and collects their fit indices.
//! Level 0 is the fitted model itself.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::correction_set::CorrectionSet;
use super::factor_probe::{FactorProbe, FactorStatistics};
use super::level_sampler::LevelSampler;
use super::misfit_scale::compute_squared_srmr;
use crate::base::error::Result;
use crate::base::parallel::{Progress, run_large_jobs};
use crate::base::rng::create_rng;
use crate::fit_index::FitIndex;
use crate::simulation::{RefitPlan, ReplicationTemplate, Replicator};

/// One index's defined values over the replications of a level.
type IndexColumn = Vec<f64>;

/// Runs the replications of a level, with the settings that all levels of a simulation share.
pub(super) struct LevelRunner<'a> {
    pub template: &'a ReplicationTemplate<'a>,
    pub refit_plan: RefitPlan,
    /// Fits exploratory models with additional factors to the first samples of level 0.
    pub probe: Option<&'a FactorProbe>,
    pub indices: &'a [Arc<dyn FitIndex>],
    /// The corrections of the indices, from the preferred set to the one that every usable replication has.
    pub correction_sets: Vec<CorrectionSet>,
    pub replications: usize,
    pub seed: u64,
}

/// The results of a level's replications so far.
pub(super) struct LevelAccumulator {
    pub replication_count: usize,
    pub failure_count: usize,
    pub heywood_count: usize,
    /// The reason for the first failed replication.
    pub first_failure: Option<String>,
    /// For each correction set, a column per index; `None` once a usable replication lacks that set.
    pub values: Vec<Option<Vec<IndexColumn>>>,
    /// At level 0, each sample's squared SRMR of the covariances.
    pub squared_srmrs: Vec<f64>,
    /// The statistics that `LevelRunner::probe` computed.
    pub factor_statistics: Vec<FactorStatistics>,
}

struct ReplicationOutcome {
    is_heywood_case: bool,
    /// For each correction set, the value of each index; `None` if the fit lacks that set.
    values: Vec<Option<Vec<Option<f64>>>>,
    squared_srmr: Option<f64>,
    factor_statistics: Option<FactorStatistics>,
}

impl LevelRunner<'_> {
    pub fn run(
        &self,
        level: usize,
        sampler: &LevelSampler,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<LevelAccumulator> {
        let mut accumulator = LevelAccumulator {
            replication_count: 0,
            failure_count: 0,
            heywood_count: 0,
            first_failure: None,
            values: vec![Some(vec![Vec::new(); self.indices.len()]); self.correction_sets.len()],
            squared_srmrs: Vec::new(),
            factor_statistics: Vec::new(),
        };
        let job = |replicator: &mut Result<Replicator<LevelSampler>>, replication_index: usize| {
            self.replicate(replicator.as_mut().map_err(|error| error.to_string())?, level, replication_index)
        };
        let accumulate = |_, outcome| {
            accumulator.add(outcome);
            Ok(())
        };
        // The fit caches the warm start of its refits. Computing it here frees its buffers before the threads allocate theirs.
        self.template.create_workspace(self.refit_plan.output())?;
        let create_replicator = || Replicator::new(self.template, sampler.clone(), self.refit_plan);
        run_large_jobs(
            self.replications,
            self.template.estimate_thread_bytes(),
            create_replicator,
            job,
            accumulate,
            progress,
        )?;
        Ok(accumulator)
    }

    fn replicate(
        &self,
        replicator: &mut Replicator<LevelSampler>,
        level: usize,
        replication_index: usize,
    ) -> Result<ReplicationOutcome, String> {
        let mut rng = create_rng(self.seed, b"cutoffs ", level as u64, replication_index as u64);
        let refit = replicator.replicate(&mut rng).map_err(|error| error.to_string())?;
        let statistics = refit.statistics().ok_or("the fit did not converge")?;
        let values: Vec<_> = self
            .correction_sets
            .iter()
            .map(|corrections| corrections.compute_indices(statistics, self.indices))
            .collect();
        if values.iter().all(Option::is_none) {
            return Err("the test had no scaling factor".to_owned());
        }
        let probe = self.probe.filter(|probe| level == 0 && replication_index < probe.sample_count);
        let factor_statistics = probe.and_then(|probe| probe.compute_statistics(statistics));
        let squared_srmr = (level == 0).then(|| compute_squared_srmr(statistics));
        Ok(ReplicationOutcome { is_heywood_case: refit.is_heywood_case(), values, squared_srmr, factor_statistics })
    }
}

impl LevelAccumulator {
    fn add(&mut self, outcome: Result<ReplicationOutcome, String>) {
        self.replication_count += 1;
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(reason) => {
                self.failure_count += 1;
                self.first_failure.get_or_insert(reason);
                return;
            }
        };
        self.squared_srmrs.extend(outcome.squared_srmr);
        self.factor_statistics.extend(outcome.factor_statistics);
        self.heywood_count += usize::from(outcome.is_heywood_case);
        for (columns, values) in self.values.iter_mut().zip(outcome.values) {
            match (columns.as_mut(), values) {
                (Some(columns), Some(values)) => {
                    for (column, value) in columns.iter_mut().zip(values) {
                        column.extend(value);
                    }
                }
                _ => *columns = None,
            }
        }
    }
}
