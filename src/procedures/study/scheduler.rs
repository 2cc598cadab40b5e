//! Distributes a study's replications over threads, and accumulates their results in order.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::accumulator::ConditionAccumulator;
use super::compiled::CompiledCondition;
use super::plan::StudyPlan;
use super::worker::ReplicationWorker;
use super::{Condition, Design, DesignSummary, Misfit, Outcome, Record};
use crate::base::error::Result;
use crate::base::parallel::{Progress, run_jobs};

/// Progress is reported in this many equal parts of the estimated cost, so that it is proportional to time.
const PROGRESS_TOTAL: usize = 1_000_000;

/// A result of a running study. Events arrive in the order of conditions, replications and models.
pub(super) enum StudyEvent<'a> {
    ModelFitted {
        condition: Condition<'a>,
        record: &'a Record,
        /// The parameters of the record's estimates.
        #[cfg(feature = "study")]
        parameters: &'a [super::StudyParameter],
    },
    /// Holds an outcome for each model.
    ConditionFinished(Vec<Outcome>),
}

/// The output of one job, which is one replication of one condition.
struct JobOutput {
    /// Present in a condition's first replication.
    start: Option<ConditionStart>,
    records: Vec<Record>,
}

/// The data from which a condition's accumulator is created.
struct ConditionStart {
    compiled: Arc<CompiledCondition>,
    /// Each model's fit to the population.
    misfits: Vec<Option<Misfit>>,
}

/// The state that all threads of a run share.
struct Scheduler<'a> {
    design: &'a Design,
    summary: &'a DesignSummary,
    /// The indices of the conditions to run.
    conditions: &'a [usize],
    /// The compiled conditions that are in progress, by index.
    cache: Mutex<BTreeMap<usize, Arc<CompiledCondition>>>,
}

impl Scheduler<'_> {
    fn lock_cache(&self) -> MutexGuard<'_, BTreeMap<usize, Arc<CompiledCondition>>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The lock is released during compilation, which may itself use the thread pool and could otherwise deadlock.
    fn get_or_compile(&self, condition: usize) -> Result<Arc<CompiledCondition>> {
        if let Some(compiled) = self.lock_cache().get(&condition) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = Arc::new(CompiledCondition::new(self.design, self.summary, condition)?);
        Ok(Arc::clone(self.lock_cache().entry(condition).or_insert(compiled)))
    }

    /// Runs the job with index `job`. The thread's `last_worker` is reused if it belongs to the same condition.
    fn run_job(&self, last_worker: &mut Option<ReplicationWorker>, job: usize) -> Result<JobOutput> {
        let position = job / self.summary.replications;
        let replication = job % self.summary.replications;
        let condition = self.conditions[position];
        let worker = match last_worker.take().filter(|worker| worker.compiled.index == condition) {
            Some(worker) => worker,
            None => ReplicationWorker::new(self.get_or_compile(condition)?),
        };
        let worker = last_worker.insert(worker);

        let mut start = None;
        if replication == 0 {
            let compiled = Arc::clone(&worker.compiled);
            start = Some(ConditionStart { misfits: compiled.compute_misfits(), compiled });
            if let Some(&next_condition) = self.conditions.get(position + 1) {
                // Compiled in advance, so that not every thread compiles it. An error recurs in its own first job.
                self.get_or_compile(next_condition).ok();
            }
        }
        Ok(JobOutput { start, records: worker.replicate(self.summary.seed, replication) })
    }
}

/// Converts a number of finished jobs to a proportion of the estimated cost.
struct ProgressScale {
    /// For each position in the run's conditions and for its end, the cost of one replication of all earlier
    /// conditions.
    cumulative_costs: Vec<u128>,
    replications: usize,
}

impl ProgressScale {
    fn new(plan: &StudyPlan, conditions: &[usize]) -> Self {
        let mut total = 0;
        let mut cumulative_costs = vec![total];
        for &condition in conditions {
            total += plan.costs[condition];
            cumulative_costs.push(total);
        }
        Self { cumulative_costs, replications: plan.summary.replications }
    }

    /// Returns the cost of the first `job_count` jobs.
    fn compute_cost(&self, job_count: usize) -> u128 {
        let position = job_count / self.replications;
        let earlier_cost = self.cumulative_costs[position];
        let current_cost = self.cumulative_costs.get(position + 1).map_or(0, |later_cost| later_cost - earlier_cost);
        earlier_cost * self.replications as u128 + current_cost * (job_count % self.replications) as u128
    }

    fn convert(&self, jobs: Progress) -> Progress {
        let done = (self.compute_cost(jobs.done) * PROGRESS_TOTAL as u128).checked_div(self.compute_cost(jobs.total));
        Progress { done: done.map_or(PROGRESS_TOTAL, |done| done as usize), total: PROGRESS_TOTAL }
    }
}

/// Runs `conditions`, which are in ascending order, until all are finished or `on_progress` returns `Break`.
pub(super) fn run_conditions(
    design: &Design,
    plan: &StudyPlan,
    conditions: &[usize],
    mut on_event: impl FnMut(StudyEvent<'_>) -> Result<()>,
    on_progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<()> {
    let summary = &plan.summary;
    let scheduler = Scheduler { design, summary, conditions, cache: Mutex::default() };

    let mut current: Option<ConditionAccumulator<'_>> = None;
    let accumulate = |job: usize, output: Result<JobOutput>| {
        let JobOutput { start, records } = output?;
        if let Some(ConditionStart { compiled, misfits: population_fits }) = start {
            current = Some(ConditionAccumulator::new(summary, compiled, population_fits));
        }
        let accumulator = current.as_mut().expect("jobs are consumed in order, so the first replication has been seen");
        let condition = accumulator.compiled.index;
        accumulator.add(&records);
        for record in &records {
            on_event(StudyEvent::ModelFitted {
                condition: summary.condition(condition),
                record,
                #[cfg(feature = "study")]
                parameters: accumulator.compiled.models[record.model].parameters(),
            })?;
        }
        let is_last_replication = (job + 1).is_multiple_of(summary.replications);
        if is_last_replication && let Some(accumulator) = current.take() {
            scheduler.lock_cache().retain(|&other, _| other > condition);
            on_event(StudyEvent::ConditionFinished(accumulator.finish()))?;
        }
        Ok(())
    };

    let scale = ProgressScale::new(plan, conditions);
    let mut last_done = None;
    let mut report_progress = |jobs: Progress| {
        let progress = scale.convert(jobs);
        if last_done == Some(progress.done) {
            return ControlFlow::Continue(());
        }
        last_done = Some(progress.done);
        on_progress(progress)
    };
    let job_count = conditions.len() * summary.replications;
    run_jobs(job_count, || None, |worker, job| scheduler.run_job(worker, job), accumulate, &mut report_progress)?;
    Ok(())
}
