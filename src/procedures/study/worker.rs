//! One replication of a study: draws a sample, and fits every model to it.

use std::sync::Arc;

use rand::RngExt;

use super::compiled::{CompiledCondition, CompiledModel};
use super::generator::SampleGenerator;
use super::{Record, Status};
use crate::analysis::{Prepared, Workspace};
use crate::base::error::{Error, Result, SampleError};
use crate::base::rng::create_rng;
use crate::data::sample::{Sample, SampleSet};
use crate::fit_index::{Aic, Bic, FitIndex};
use crate::simulation::Replication;

/// One thread's buffers for one condition.
pub(super) struct ReplicationWorker {
    pub compiled: Arc<CompiledCondition>,
    generator: SampleGenerator,
    /// One for each model.
    workspaces: Vec<Workspace>,
}

/// The fit of one model to the data that `generator` drew last.
struct FitTask<'a> {
    compiled: &'a CompiledCondition,
    model: &'a CompiledModel,
    generator: &'a SampleGenerator,
    /// The seed of the decision rules.
    seed: u64,
}

impl ReplicationWorker {
    pub fn new(compiled: Arc<CompiledCondition>) -> Self {
        let workspaces = compiled.models.iter().map(|model| model.prepared.workspace()).collect();
        Self { generator: compiled.create_generator(), workspaces, compiled }
    }

    /// Runs the replication with index `replication`, and returns a record for each model.
    pub fn replicate(&mut self, seed: u64, replication: usize) -> Vec<Record> {
        let compiled = &*self.compiled;
        let mut rng = create_rng(seed, b"replicat", compiled.rng_key, replication as u64);
        let draw_result = self.generator.draw(&compiled.views, &compiled.sizes, &mut rng);
        let mut records = Vec::with_capacity(compiled.models.len());
        for (index, (model, workspace)) in compiled.models.iter().zip(&mut self.workspaces).enumerate() {
            let mut record = Record {
                replication,
                model: index,
                status: Status::Unconverged,
                indices: Vec::new(),
                decisions: Vec::new(),
                estimates: Vec::new(),
                information_criteria: [None; 2],
            };
            let task = FitTask { compiled, model, generator: &self.generator, seed: rng.random() };
            let result = match draw_result.as_ref().and_then(|()| self.generator.samples(model.view)) {
                Ok(samples) => {
                    task.fit(&model.prepared, workspace, samples, &mut record).map_err(|error| error.to_string())
                }
                Err(Error::Sample(SampleError::EmptyCategory { .. } | SampleError::UnknownCategory { .. })) => {
                    task.recompile_and_fit(&mut record).map_err(|error| error.to_string())
                }
                Err(error) => Err(error.to_string()),
            };
            if let Err(reason) = result {
                record.status = Status::Failed(reason);
            }
            records.push(record);
        }
        records
    }
}

impl FitTask<'_> {
    /// Compiles the model for the categories that occur in this sample, as an analysis of real data would, and fits it.
    fn recompile_and_fit(&self, record: &mut Record) -> Result<()> {
        let data = self.generator.to_data(&self.compiled.population)?;
        let prepared = Prepared::new(self.model.prepared.analysis().clone(), &data)?;
        self.fit(&prepared, &mut prepared.workspace(), prepared.samples(), record)
    }

    /// Fits `prepared` to `samples`, and fills in `record` if the fit converges.
    fn fit(
        &self,
        prepared: &Prepared,
        workspace: &mut Workspace,
        samples: &[Sample],
        record: &mut Record,
    ) -> Result<()> {
        let refit = match &self.model.evaluator {
            None => workspace.refit(samples)?,
            Some(evaluator) => {
                let sample_set =
                    SampleSet { samples: samples.to_vec(), diagnostics: Vec::new(), source_rows: Vec::new() };
                let context = self.compiled.create_context(self.model, &self.generator.samplers);
                let has_all_categories = std::ptr::eq(prepared, &self.model.prepared);
                record.estimates =
                    evaluator.estimate_parameters(workspace, &Arc::new(sample_set), context, has_all_categories)?;
                workspace.last_refit(samples)
            }
        };
        let Some(replication) = Replication::new(prepared, samples, refit, self.seed) else { return Ok(()) };
        // Uncorrelated factors and residuals can be improper only in their variances, which is much faster to check.
        record.status = if refit.is_heywood_case() {
            Status::Heywood
        } else if prepared.is_unrestricted_efa() || refit.is_admissible() {
            Status::Admissible
        } else {
            Status::Improper
        };

        let measures = &self.model.measures;
        let statistics = replication.statistics();
        record.information_criteria = [Aic.compute(statistics), Bic.compute(statistics)];
        record.indices =
            measures.indices.iter().map(|index| index.compute(statistics).filter(|value| value.is_finite())).collect();
        record.decisions = measures.apply_rules(&replication.with_cached_indices(&measures.indices, &record.indices));
        Ok(())
    }
}
