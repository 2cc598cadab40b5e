//! L-BFGS minimisation of a rotation criterion from many starts, one in each SIMD lane.
//!
//! The matrices of a rotation are too small to vectorise well, but all starts perform the same operations. So they
//! advance together, and a lane that finishes takes the next start. The general L-BFGS in `numeric` follows a single
//! path and cannot do that. No start's path depends on its lane or on the other lanes.
//!
//! A step is multiplicative, from the transformation W to W(I + E). L-BFGS proposes E, and a rejected step shrinks the
//! trust radius.

mod evaluator;
mod history;
mod kernel;
mod lanes;
mod transformation;

use nalgebra::DMatrix;
use pulp::{Simd, WithSimd};

use super::problem::RotationProblem;
use crate::numeric::linalg::simd::dispatch;
use evaluator::CriterionEvaluator;
use history::LaneHistory;
use lanes::{LaneMatrix, Lanes};
use transformation::TrialTransformation;

/// The period, in steps, at which the preconditioner is updated and free lanes are refilled.
const UPDATE_PERIOD: usize = 4;
/// The number of correction pairs that L-BFGS stores.
const HISTORY_LENGTH: usize = 4;
/// The number of steps after which a start is abandoned.
const MAX_STEPS: usize = 3_000;
/// A step is rejected if the sum of the factors' variance inflation factors exceeds this, since they are collinear.
pub(super) const MAX_INFLATION: f64 = 1e6;
/// The fraction of the predicted decrease that a step must achieve (Armijo's rule).
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// The relative increase in value that is accepted as rounding error.
const ROUNDING_TOLERANCE: f64 = 1e-13;
/// The trust radius below which a start is abandoned.
const MIN_RADIUS: f64 = 1e-13;

/// The end point of one descent.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub transformation: DMatrix<f64>,
    /// Infinite if the criterion was not finite at the start.
    pub value: f64,
    pub converged: bool,
}

/// Descends from each start until the next step is shorter than `tolerance`. Requires two or more factors.
pub(super) fn descend(problem: &RotationProblem, starts: Vec<DMatrix<f64>>, tolerance: f64) -> Vec<Endpoint> {
    dispatch(DescentJob { problem, starts, tolerance })
}

struct DescentJob<'a> {
    problem: &'a RotationProblem<'a>,
    starts: Vec<DMatrix<f64>>,
    tolerance: f64,
}

impl WithSimd for DescentJob<'_> {
    type Output = Vec<Endpoint>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Endpoint> {
        let unfinished = |transformation| Endpoint { transformation, value: f64::INFINITY, converged: false };
        let mut endpoints: Vec<_> = self.starts.into_iter().map(unfinished).collect();
        let mut pending = 0..endpoints.len();
        let mut running = vec![None; S::F64_LANES];
        let mut iteration_limits = vec![0; S::F64_LANES];
        let mut solver = BatchSolver::new(simd, self.problem);
        for iteration in 0.. {
            let is_update_due = iteration % UPDATE_PERIOD == 0;
            for lane in 0..running.len() {
                if is_update_due
                    && running[lane].is_none()
                    && let Some(start) = pending.next()
                {
                    solver.load_start(lane, &endpoints[start].transformation);
                    running[lane] = Some(start);
                    iteration_limits[lane] = iteration + MAX_STEPS;
                }
            }
            if pending.is_empty() && running.iter().all(Option::is_none) {
                break;
            }
            let proposed_length = solver.advance(&running, is_update_due);
            for (lane, slot) in running.iter_mut().enumerate() {
                let converged = proposed_length.get(lane) < self.tolerance;
                let is_stalled = solver.radius.get(lane) < MIN_RADIUS || iteration >= iteration_limits[lane];
                if let Some(start) = slot.take_if(|_| converged || is_stalled) {
                    solver.store_endpoint(lane, converged, &mut endpoints[start]);
                }
            }
        }
        endpoints
    }
}

/// The L-BFGS state of the running starts.
struct BatchSolver<'a, S: Simd> {
    trial_transformation: TrialTransformation<S>,
    evaluator: CriterionEvaluator<'a, S>,
    history: LaneHistory<S>,
    transformation: LaneMatrix<S>,
    value: Lanes<S>,
    gradient: LaneMatrix<S>,
    preconditioner: LaneMatrix<S>,
    step: LaneMatrix<S>,
    /// The length of `step`.
    step_length: Lanes<S>,
    radius: Lanes<S>,
    max_radius: f64,
    trial_gradient: LaneMatrix<S>,
}

impl<'a, S: Simd> BatchSolver<'a, S> {
    fn new(simd: S, problem: &'a RotationProblem<'a>) -> Self {
        let zeros = LaneMatrix::filled(simd, problem.factor_count(), problem.factor_count(), 0.0);
        let zero = zeros.entries[0];
        Self {
            trial_transformation: TrialTransformation::new(simd, problem),
            evaluator: CriterionEvaluator::new(simd, problem),
            history: LaneHistory::new(&zeros, HISTORY_LENGTH),
            transformation: zeros.clone(),
            value: zero,
            gradient: zeros.clone(),
            preconditioner: zeros.clone(),
            step: zeros.clone(),
            step_length: zero,
            radius: zero,
            max_radius: 0.5 * (problem.factor_count() as f64).sqrt(),
            trial_gradient: zeros,
        }
    }

    /// Loads `start` into `lane`. Its first step is zero, and only evaluates the criterion.
    fn load_start(&mut self, lane: usize, start: &DMatrix<f64>) {
        for j in 0..start.nrows() {
            for k in 0..start.ncols() {
                self.transformation[(j, k)].set(lane, start[(j, k)]);
                self.step[(j, k)].set(lane, 0.0);
                self.gradient[(j, k)].set(lane, 0.0);
            }
        }
        self.value.set(lane, f64::INFINITY);
        self.step_length.set(lane, 0.0);
        self.radius.set(lane, self.max_radius);
        self.history.reset_lane(lane);
    }

    fn store_endpoint(&self, lane: usize, converged: bool, endpoint: &mut Endpoint) {
        for j in 0..self.transformation.columns {
            for k in 0..self.transformation.columns {
                endpoint.transformation[(j, k)] = self.transformation[(j, k)].get(lane);
            }
        }
        endpoint.value = self.value.get(lane);
        endpoint.converged = converged && endpoint.value.is_finite();
    }

    /// Tries the current step and computes the next. Returns the length of the next before it is limited to the radius.
    #[inline(always)]
    fn advance(&mut self, running: &[Option<usize>], update_preconditioner: bool) -> Lanes<S> {
        let zero = self.value.broadcast(0.0);
        let infinity = zero + f64::INFINITY;
        let inflation = self.trial_transformation.apply_step(&self.transformation, &self.step);
        let value =
            self.evaluator.evaluate(&self.trial_transformation.transformation, running, &mut self.trial_gradient);
        let magnitude = self.trial_gradient.dot(&self.trial_gradient).sqrt() + value.abs();
        self.trial_transformation.project_gradient(&mut self.trial_gradient);

        // An undefined point gets an infinite value and the old gradient, so no NaN enters the state.
        let is_finite_point = inflation.select(magnitude.less_than(infinity), infinity).less_than(zero + MAX_INFLATION);
        for (entry, &old) in self.trial_gradient.entries.iter_mut().zip(&self.gradient.entries) {
            *entry = entry.select(is_finite_point, old);
        }
        let max_accepted_value =
            self.value + self.gradient.dot(&self.step) * SUFFICIENT_DECREASE + magnitude * ROUNDING_TOLERANCE;
        let accepted = value.select(is_finite_point, infinity).less_than(max_accepted_value + f64::MIN_POSITIVE);

        if update_preconditioner {
            self.evaluator.compute_preconditioner(self.trial_transformation.scratch());
            self.preconditioner.copy_masked(self.trial_transformation.scratch(), accepted);
        }
        self.history.push_pair(&self.step, &self.gradient, &self.trial_gradient, &self.preconditioner);
        self.transformation.copy_masked(&self.trial_transformation.transformation, accepted);
        self.gradient.copy_masked(&self.trial_gradient, accepted);
        self.value = value.select(accepted, self.value);
        let expanded_radius = self.radius.max(self.step_length * 2.0).min(zero + self.max_radius);
        self.radius = expanded_radius.select(accepted, self.step_length * 0.4);

        self.history.compute_direction(&self.gradient, &self.preconditioner, &mut self.step);
        let proposed_length = self.step.dot(&self.step).sqrt();
        let is_finite_step = proposed_length.less_than(infinity);
        let shrinkage = (self.radius / proposed_length).min(zero + 1.0);
        for entry in &mut self.step.entries {
            *entry = (*entry * shrinkage).select(is_finite_step, zero);
        }
        self.step_length = proposed_length.min(self.radius);
        proposed_length
    }
}
