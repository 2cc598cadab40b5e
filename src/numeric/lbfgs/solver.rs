//! The L-BFGS iteration (active set, search direction and line search), as a solver for argmin's executor.
//!
//! The *decrement* is −gradient·direction, the quasi-Newton analogue of the squared Newton decrement.

use super::bounds::Bounds;
use super::history::AcceptedStep;
use super::{MinimisationResult, Minimiser, Objective, StoppingCriteria};
use crate::base::error::Infeasible;
use crate::numeric::linalg::simd::dispatch;
use crate::numeric::linalg::{axpy_with, dot_with};
use argmin::core::{Error, IterState, KV, Problem, Solver, TerminationReason, TerminationStatus};
use pulp::{Simd, WithSimd};

/// The fraction of the predicted decrease that a step must achieve (Armijo, 1966).
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// Changes in the value below this, relative to 1 + |value|, may be rounding error if a matrix is nearly singular.
const VALUE_NOISE: f64 = 1e-6;
/// A decrement below this, on the same scale, counts as convergence once it stops decreasing.
const DECREMENT_NOISE: f64 = 1e-10;
/// The number of iterations at the noise level without a new lowest decrement that counts as convergence.
const MAX_STALLED_ITERATIONS: usize = 12;
/// The maximum number of trial points of a line search. Each trial at least halves the step.
const MAX_TRIALS: usize = 60;
/// A variable stays in the active set until the decrement is below this, which prevents zigzagging.
const RELEASE_DECREMENT: f64 = 1e-4;

/// The point and its buffers are borrowed by the solver, so argmin's state holds only the value.
type State = IterState<(), (), (), (), (), f64>;

/// The state of one minimisation.
pub(super) struct LbfgsSolver<'a, O> {
    buffers: &'a mut Minimiser,
    objective: &'a mut O,
    x: &'a mut [f64],
    bounds: Bounds<'a>,
    stopping_criteria: StoppingCriteria,
    outcome: MinimisationResult,
    is_finished: bool,
    /// Whether any element lies on a bound.
    is_on_bound: bool,
    /// −gradient·direction for the latest direction.
    decrement: f64,
    lowest_decrement: f64,
    stalled_iterations: usize,
}

impl<'a, O: Objective> LbfgsSolver<'a, O> {
    pub(super) fn start(
        buffers: &'a mut Minimiser,
        objective: &'a mut O,
        x: &'a mut [f64],
        bounds: Bounds<'a>,
        stopping_criteria: StoppingCriteria,
    ) -> Result<Self, Infeasible> {
        bounds.clamp(x);
        buffers.history.clear();
        buffers.active_set.fill(false);
        let gradient = &mut buffers.gradient[..x.len()];
        let value = objective.evaluate(x, gradient)?;
        if !gradient.iter().fold(value.is_finite(), |all, slope| all & slope.is_finite()) {
            return Err(Infeasible);
        }
        let outcome = MinimisationResult { value, iterations: 0, evaluations: 1, converged: x.is_empty() };
        Ok(Self {
            buffers,
            objective,
            x,
            bounds,
            stopping_criteria,
            outcome,
            is_finished: outcome.converged,
            is_on_bound: false,
            decrement: 0.0,
            lowest_decrement: f64::INFINITY,
            stalled_iterations: 0,
        })
    }

    pub(super) fn outcome(&self) -> MinimisationResult {
        self.outcome
    }

    #[inline(always)]
    fn iterate<S: Simd>(&mut self, simd: S) {
        let has_deferred_release = self.update_active_set();
        if self.objective.update(self.x, &self.buffers.active_set, self.outcome.iterations) {
            self.buffers.history.clear();
        }
        self.compute_direction(simd);
        let is_stationary = self.decrement.abs() <= self.stopping_criteria.tolerance || self.detect_stall();
        if is_stationary && !has_deferred_release {
            return self.finish(true);
        }
        if self.outcome.iterations >= self.stopping_criteria.max_iterations {
            return self.finish(false);
        }
        self.outcome.iterations += 1;
        if is_stationary || (self.decrement > 0.0 && self.run_line_search(simd)) {
            return;
        }
        if self.buffers.history.is_empty() && !has_deferred_release {
            return self.finish(self.decrement.abs() <= self.compute_noise_level());
        }
        // Retry with the preconditioner alone, and with every variable released that can move.
        self.buffers.history.clear();
        self.decrement = 0.0;
    }

    fn finish(&mut self, converged: bool) {
        self.is_finished = true;
        self.outcome.converged = converged;
    }

    fn compute_noise_level(&self) -> f64 {
        DECREMENT_NOISE * (1.0 + self.outcome.value.abs())
    }

    fn detect_stall(&mut self) -> bool {
        if self.decrement.abs() <= self.compute_noise_level() && self.decrement >= self.lowest_decrement {
            self.stalled_iterations += 1;
        } else {
            self.stalled_iterations = 0;
            self.lowest_decrement = self.decrement;
        }
        self.stalled_iterations >= MAX_STALLED_ITERATIONS
    }

    /// Updates the active set. Returns whether it keeps a variable whose gradient points into the feasible region.
    #[inline(always)]
    fn update_active_set(&mut self) -> bool {
        let was_on_bound = std::mem::replace(&mut self.is_on_bound, self.bounds.is_any_on_bound(self.x));
        if !was_on_bound && !self.is_on_bound {
            return false;
        }
        let can_release =
            self.decrement <= RELEASE_DECREMENT.max(self.stopping_criteria.tolerance).max(self.compute_noise_level());
        let Minimiser { active_set, gradient, history, .. } = &mut *self.buffers;
        let mut has_deferred_release = false;
        for (i, flag) in active_set[..self.bounds.bounded_count()].iter_mut().enumerate() {
            let is_on_bound = self.bounds.is_blocked(i, self.x[i], 0.0);
            let is_binding = is_on_bound && self.bounds.is_blocked(i, self.x[i], -gradient[i]);
            let is_active = is_binding || (is_on_bound && !can_release);
            has_deferred_release |= is_active && !is_binding;
            if std::mem::replace(flag, is_active) != is_active {
                history.clear();
                self.lowest_decrement = f64::INFINITY;
            }
        }
        has_deferred_release
    }

    /// Computes the search direction by the two-loop recursion, and its decrement.
    #[inline(always)]
    fn compute_direction<S: Simd>(&mut self, simd: S) {
        // The trial gradient's buffer is unused until the line search, so it holds the recursion's working vector.
        let Minimiser {
            history,
            gradient,
            trial_gradient: recursion_vector,
            negative_gradient,
            direction,
            active_set,
            ..
        } = &mut *self.buffers;
        let size = self.x.len();
        let active_set = &active_set[..if self.is_on_bound { self.bounds.bounded_count() } else { 0 }];
        let zero_active = |vector: &mut [f64]| {
            for (value, &is_active) in vector.iter_mut().zip(active_set) {
                *value = if is_active { 0.0 } else { *value };
            }
        };

        for ((negative_slope, recursion_vector), slope) in
            negative_gradient.iter_mut().zip(recursion_vector.iter_mut()).zip(gradient.iter())
        {
            *negative_slope = -slope;
            *recursion_vector = -slope;
        }
        zero_active(negative_gradient);
        zero_active(recursion_vector);
        history.apply_first_loop(simd, recursion_vector);
        zero_active(recursion_vector);
        self.objective.precondition(&recursion_vector[..size], &mut direction[..size]);
        zero_active(direction);
        history.apply_second_loop(simd, direction);
        // A released variable whose direction points out of the bounds would increase the objective, so setting its
        // component to zero keeps the step feasible and makes the descent steeper.
        for i in 0..active_set.len() {
            if self.bounds.is_blocked(i, self.x[i], direction[i]) {
                direction[i] = 0.0;
            }
        }
        // The buffers' entries beyond `size` enter the dot products, so they are cleared of any NaN from an overflow.
        if size < direction.len() {
            direction[size..].fill(0.0);
            recursion_vector[size..].fill(0.0);
        }
        self.decrement = dot_with(simd, negative_gradient, direction);
    }

    /// Backtracking line search. On failure it returns false, and `x` is unchanged and is the last point evaluated.
    #[inline(always)]
    fn run_line_search<S: Simd>(&mut self, simd: S) -> bool {
        let size = self.x.len();
        let decrement = self.decrement;
        let value_noise = VALUE_NOISE * (1.0 + self.outcome.value.abs());
        let Minimiser { history, gradient, trial_gradient, negative_gradient, direction, line_start, .. } =
            &mut *self.buffers;
        let line_start = &mut line_start[..size];
        let search_direction = &direction[..size];
        line_start.copy_from_slice(self.x);
        let mut step_length = self.bounds.limit_step(
            line_start,
            search_direction,
            self.objective.max_step(line_start, search_direction).min(1.0),
        );

        for trial in 0..MAX_TRIALS {
            axpy_with(simd, self.x, step_length, search_direction);
            self.bounds.clamp(self.x);
            if trial > 0 && self.x == line_start {
                break;
            }
            self.outcome.evaluations += 1;
            let value = self.objective.evaluate(self.x, &mut trial_gradient[..size]).unwrap_or(f64::INFINITY);
            let increase = value - self.outcome.value;
            let slope = dot_with(simd, trial_gradient, direction);
            let predicted_decrease = step_length * decrement;
            if increase.is_finite() && slope.is_finite() {
                // Where the value cannot show a decrease, the slope still can (Hager and Zhang, 2005).
                let is_approximate_wolfe =
                    predicted_decrease <= value_noise && increase <= value_noise && slope <= 0.8 * decrement;
                if is_approximate_wolfe || increase <= -SUFFICIENT_DECREASE * predicted_decrease {
                    history.push_pair(AcceptedStep {
                        length: step_length,
                        direction,
                        negative_gradient,
                        gradient: trial_gradient,
                        decrement,
                        slope,
                    });
                    std::mem::swap(gradient, trial_gradient);
                    self.outcome.value = value;
                    return step_length > 0.0;
                }
                // The minimum of the parabola through both values and the first slope.
                let fraction = 0.5 * predicted_decrease / (increase + predicted_decrease);
                step_length *= if fraction > 0.1 { fraction.min(0.5) } else { 0.1 };
            } else {
                step_length *= 0.4;
            }
            self.x.copy_from_slice(line_start);
        }
        self.outcome.evaluations += 1;
        self.outcome.value = self.objective.evaluate(self.x, &mut gradient[..size]).unwrap_or(self.outcome.value);
        false
    }
}

/// One iteration, compiled for each vector width.
struct IterationKernel<'a, 'b, O>(&'b mut LbfgsSolver<'a, O>);

impl<O: Objective> WithSimd for IterationKernel<'_, '_, O> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.0.iterate(simd);
    }
}

impl<O: Objective> Solver<(), State> for LbfgsSolver<'_, O> {
    fn name(&self) -> &str {
        "preconditioned L-BFGS with bounds"
    }

    fn next_iter(&mut self, _: &mut Problem<()>, mut state: State) -> Result<(State, Option<KV>), Error> {
        dispatch(IterationKernel(self));
        state.cost = self.outcome.value;
        Ok((state, None))
    }

    fn terminate(&mut self, _: &State) -> TerminationStatus {
        match (self.is_finished, self.outcome.converged) {
            (false, _) => TerminationStatus::NotTerminated,
            (true, true) => TerminationStatus::Terminated(TerminationReason::SolverConverged),
            (true, false) => TerminationStatus::Terminated(TerminationReason::MaxItersReached),
        }
    }
}
