//! Multi-start optimisation: minimising a [`Problem`] from successive starts until the best minimum is acceptable.

use super::Convergence;
use super::markers::compute_start_from_strongest_markers;
use super::optimiser::{Optimiser, OptimizerOptions, WarmStart};
use super::problem::Problem;
use crate::base::error::{ModelError, Result};
use crate::model::Start;
use crate::numeric::lbfgs::MinimisationResult;

/// Two minima are distinct if their test statistics differ by more than this.
const MIN_STATISTIC_DIFFERENCE: f64 = 1e-2;

/// The state of one fit.
pub(super) struct MultiStartSearch<'a, 'p> {
    problem: &'a mut Problem<'p>,
    optimiser: &'a mut Optimiser,
    options: OptimizerOptions,
    /// The current start, and after minimisation its end point.
    trial_theta: &'a mut [f64],
    best_theta: &'a mut [f64],
    best_value: Option<f64>,
    convergence: Convergence,
}

impl<'a, 'p> MultiStartSearch<'a, 'p> {
    pub fn new(
        problem: &'a mut Problem<'p>,
        optimiser: &'a mut Optimiser,
        options: OptimizerOptions,
        trial_theta: &'a mut [f64],
        best_theta: &'a mut [f64],
    ) -> Self {
        Self {
            problem,
            optimiser,
            options,
            trial_theta,
            best_theta,
            best_value: None,
            convergence: Convergence::default(),
        }
    }

    /// Writes the best end point to `best_theta`, and returns its mean discrepancy and the convergence status.
    pub fn run(mut self, warm_start: Option<&WarmStart>) -> Result<(f64, Convergence)> {
        if let Some(warm_start) = warm_start {
            self.trial_theta.copy_from_slice(&warm_start.theta);
            self.minimise_trial(Some(warm_start));
        }
        if !self.convergence.converged {
            for attempt in 0..self.options.attempts {
                let start = self.try_model_start(attempt)?;
                if attempt == 0 && self.may_have_weak_marker() {
                    self.try_strongest_markers();
                }
                if self.is_finished(attempt, start) {
                    break;
                }
            }
        }
        Ok((self.best_value.ok_or(ModelError::NoFeasibleStart)?, self.convergence))
    }

    /// Minimises from the model's starting values for `attempt`, unless they already solve the problem.
    fn try_model_start(&mut self, attempt: usize) -> Result<Start> {
        let start =
            self.problem.model.start(self.problem.samples, self.options.create_attempt(attempt), self.trial_theta)?;
        match self.problem.compute_exact_start_value(start, self.trial_theta) {
            Some(value) => {
                self.record_trial(Some(MinimisationResult { value, iterations: 0, evaluations: 0, converged: true }))
            }
            None => self.minimise_trial(None),
        }
        Ok(start)
    }

    /// Whether the search shows a symptom of a weak marker indicator, and the options allow another start.
    fn may_have_weak_marker(&self) -> bool {
        let retries_improper = self.options.attempts_if_improper > 1;
        self.options.attempts > 1 && (!self.convergence.converged || (retries_improper && self.is_best_improper()))
    }

    fn try_strongest_markers(&mut self) {
        if compute_start_from_strongest_markers(self.problem, self.options, self.trial_theta) {
            self.optimiser.clamp_to_bounds(self.trial_theta);
            self.minimise_trial(None);
        }
    }

    /// Whether no further start is needed after `attempt`, which began at `start`.
    fn is_finished(&self, attempt: usize, start: Start) -> bool {
        if !self.convergence.converged || start.more {
            return false;
        }
        self.problem.is_solved_by(start) || attempt + 1 >= self.options.attempts_if_improper || !self.is_best_improper()
    }

    /// Whether the best end point has a free variance at or below zero.
    fn is_best_improper(&self) -> bool {
        self.problem.model.parameter_table().is_some_and(|table| table.has_improper_variance(self.best_theta))
    }

    fn minimise_trial(&mut self, warm_start: Option<&WarmStart>) {
        let outcome = self.optimiser.minimise(self.problem, self.trial_theta, self.options, warm_start);
        self.record_trial(outcome.ok());
    }

    /// Counts a start, whose `outcome` is `None` if it was infeasible, and keeps its end point if that is the best.
    /// A converged end point is better than any that did not converge.
    fn record_trial(&mut self, outcome: Option<MinimisationResult>) {
        let convergence = &mut self.convergence;
        convergence.starts += 1;
        let Some(outcome) = outcome.filter(|outcome| outcome.value.is_finite()) else { return };
        let multiplier = self.problem.discrepancy.total_multiplier();
        let improvement = self.best_value.map_or(f64::INFINITY, |best| multiplier * (best - outcome.value));
        if convergence.converged && outcome.converged && improvement.abs() > MIN_STATISTIC_DIFFERENCE {
            let earlier_gap = convergence.rival_gap.map_or(f64::INFINITY, |gap| gap + improvement.max(0.0));
            convergence.rival_gap = Some(earlier_gap.min(improvement.abs()));
        }
        let is_best = if outcome.converged == convergence.converged {
            // An equal minimum does not replace an earlier one, whose factors have the expected signs.
            improvement > 0.01 * MIN_STATISTIC_DIFFERENCE
        } else {
            outcome.converged
        };
        if is_best {
            convergence.converged = outcome.converged;
            convergence.iterations = outcome.iterations;
            self.best_value = Some(outcome.value);
            self.best_theta.copy_from_slice(self.trial_theta);
        }
    }
}
