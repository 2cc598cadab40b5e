//! The permutation test of invariance (Jorgensen, Kite, Chen and Short, 2018).

mod result;

pub use result::{PermutationResult, Permuted, PermutedStep};

use std::ops::ControlFlow;

use super::{InvarianceLevel, InvarianceResult, InvarianceStep};
use crate::analysis::Workspace;
use crate::base::error::{Error, Result};
use crate::base::parallel::{Progress, collect_jobs};
use crate::base::rng::create_rng;
use crate::data::sample::{Cases, Sample};
use crate::fit_index::{ChiSquares, Direction, Version};
use crate::moments::FitStatistics;
use crate::procedures::comparison::validate_replication_count;
use result::MIN_PERMUTATIONS;

const DEFAULT_PERMUTATIONS: usize = 1000;

/// Refits every step of an invariance analysis with the group labels permuted.
///
/// The permuted groups come from one population, so this tests each step against sampling error and the misfit that
/// the groups share.
///
/// ```
/// use esem::comparison::{Invariance, Permutation};
/// use esem::{Analysis, Data, Spec};
///
/// let analysis = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).group("school");
/// let invariance = Invariance::new(analysis).run(&Data::from_path("tests/data/hs.csv")?)?;
/// let test = Permutation::new(&invariance).replications(99).run()?;
/// assert!(test.steps[2].cfi.as_ref().unwrap().pvalue < 0.05);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Permutation<'a> {
    invariance: &'a InvarianceResult,
    replications: usize,
    seed: Option<u64>,
}

impl<'a> Permutation<'a> {
    /// Creates a test with 1,000 permutations and the analysis's seed.
    pub fn new(invariance: &'a InvarianceResult) -> Self {
        Self { invariance, replications: DEFAULT_PERMUTATIONS, seed: None }
    }

    /// Sets the number of permutations.
    pub fn replications(self, replications: usize) -> Self {
        Self { replications, ..self }
    }

    /// Sets the seed of the permutations.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Runs the test, on the threads of the current rayon pool.
    ///
    /// # Errors
    /// Without raw data, with occasions, with fewer than 19 permutations, or if the configural step did not converge.
    pub fn run(&self) -> Result<PermutationResult> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), but calls `progress`, which can end the run early with `Break`.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<PermutationResult> {
        validate_replication_count("permutations", self.replications, MIN_PERMUTATIONS)?;
        let steps = self.select_steps()?;
        let configural = steps[0];
        let seed = self.seed.unwrap_or(configural.fit.seed());
        let statistic_type = configural.model.version;
        if configural.fit.sampling_design().is_some() {
            let message = "rows with weights, clusters or strata are not exchangeable between groups; use the scaled \
                           difference tests";
            return Err(Error::argument("permutations", message));
        }
        let prepared = configural.fit.prepared()?;
        let samples = prepared.samples();
        let groups = samples.iter().map(|sample| sample.require_cases("the permutation test"));
        let pooled_cases = Cases::concat(&groups.collect::<Result<Vec<_>>>()?);

        let create_workspaces = || steps.iter().map(|step| step.fit.workspace()).collect::<Result<Vec<Workspace>>>();
        // Report a failure here, since the threads would only count it as failed permutations.
        create_workspaces()?;
        let run_permutation = |workspaces: &mut Result<Vec<Workspace>>, index: usize| {
            let mut rng = create_rng(seed, b"shuffled", 0, index as u64);
            let groups = pooled_cases.split_randomly(samples.iter().map(Sample::n), &mut rng);
            let permuted = samples.iter().zip(groups).map(|(sample, cases)| sample.with_resampled_cases(cases));
            match (workspaces, permuted.collect::<Result<Vec<_>>>()) {
                (Ok(workspaces), Ok(permuted)) => refit_steps(workspaces, &permuted, statistic_type),
                _ => vec![None; steps.len()],
            }
        };
        let (permutations, progress) =
            collect_jobs(self.replications, create_workspaces, run_permutation, &mut progress);

        let observed: StepSequence =
            steps.iter().map(|step| Some(StepStatistics::new(step.fit.statistics()?, statistic_type))).collect();
        let steps =
            steps.iter().enumerate().map(|(index, step)| test_step(step.level, index, &observed, &permutations));
        Ok(PermutationResult { steps: steps.collect(), progress, seed })
    }

    /// Returns the steps that converged and add a restriction. The first is the configural step.
    fn select_steps(&self) -> Result<Vec<&'a InvarianceStep>> {
        if !self.invariance.repeated.is_empty() {
            let message = "permuting group labels cannot test equalities across occasions; use it with groups alone";
            return Err(Error::argument("permutations", message));
        }
        let steps: Vec<_> =
            self.invariance.steps.iter().filter(|step| step.fit.is_converged() && !step.is_equivalent()).collect();
        if steps.first().is_none_or(|step| step.level != InvarianceLevel::Configural) {
            return Err(Error::not_converged("the configural model", "the permutation test"));
        }
        Ok(steps)
    }
}

/// The tested statistics of one step, or their changes from the previous step.
#[derive(Clone, Copy)]
struct StepStatistics {
    chisq: f64,
    cfi: Option<f64>,
    rmsea: Option<f64>,
}

/// The statistics of each step for one assignment of rows to groups, with `None` for a fit that failed.
type StepSequence = Vec<Option<StepStatistics>>;

impl StepStatistics {
    fn new(statistics: &FitStatistics, statistic_type: Version) -> Self {
        let tests = ChiSquares::from(statistics).select_statistics(statistic_type);
        Self {
            chisq: statistics.test.statistic,
            cfi: tests.and_then(|tests| tests.cfi()),
            rmsea: tests.and_then(|tests| tests.rmsea()),
        }
    }
}

/// Fits each step, whose model is in its element of `workspaces`, to `samples`.
fn refit_steps(workspaces: &mut [Workspace], samples: &[Sample], statistic_type: Version) -> StepSequence {
    let refit = |workspace: &mut Workspace| {
        Some(StepStatistics::new(workspace.refit(samples).ok()?.statistics()?, statistic_type))
    };
    workspaces.iter_mut().map(refit).collect()
}

/// Returns the statistics of step `index` minus those of the previous step, if any. `None` if either fit failed.
fn compute_change(sequence: &StepSequence, index: usize) -> Option<StepStatistics> {
    let current = sequence[index]?;
    if index == 0 {
        return Some(current);
    }
    let previous = sequence[index - 1]?;
    let subtract = |current: Option<f64>, previous: Option<f64>| Some(current? - previous?);
    Some(StepStatistics {
        chisq: current.chisq - previous.chisq,
        cfi: subtract(current.cfi, previous.cfi),
        rmsea: subtract(current.rmsea, previous.rmsea),
    })
}

/// Compares the `observed` changes at step `index` with their distributions over `permutations`.
fn test_step(
    level: InvarianceLevel,
    index: usize,
    observed: &StepSequence,
    permutations: &[StepSequence],
) -> PermutedStep {
    let changes: Vec<StepStatistics> =
        permutations.iter().filter_map(|sequence| compute_change(sequence, index)).collect();
    let observed_change = compute_change(observed, index);
    let test_statistic = |get_value: fn(&StepStatistics) -> Option<f64>, direction| {
        Permuted::new(get_value(&observed_change?)?, changes.iter().filter_map(get_value), direction)
    };
    PermutedStep {
        level,
        failed: permutations.len() - changes.len(),
        chisq: test_statistic(|change| Some(change.chisq), Direction::LowerIsBetter),
        cfi: test_statistic(|change| change.cfi, Direction::HigherIsBetter),
        rmsea: test_statistic(|change| change.rmsea, Direction::LowerIsBetter),
    }
}
