//! Local minimisation of a [`Problem`] by bounded L-BFGS, preconditioned with the inverse information.
//!
//! The preconditioner makes each step, and the convergence test, independent of the variables' units.

use super::Information;
use super::problem::Problem;
use crate::base::error::Infeasible;
use crate::model::{Attempt, Parameter};
use crate::numeric::arrow::{ArrowFactor, BlockInverse};
use crate::numeric::lbfgs::{MinimisationResult, Minimiser, Objective, StoppingCriteria};

/// The number of pairs of a step and a gradient change that L-BFGS stores.
const HISTORY_LENGTH: usize = 6;
/// The fraction by which the diagonal of the information is increased before it is factored.
const RIDGE: f64 = 1e-11;
/// The ridge at the starting values, where zero paths can make the information singular.
const INITIAL_RIDGE: f64 = 1e-5;

/// The stopping rules and the number of starts of a fit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OptimizerOptions {
    /// The limit on twice the decrease in F that a Newton step predicts. Estimates are then within about
    /// √(N·tolerance/2) standard errors of the minimum.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// The maximum number of starts.
    pub attempts: usize,
    /// The maximum number of starts while the best minimum has a variance at or below zero.
    pub attempts_if_improper: usize,
    /// The number of extraction starts for each block of exploratory factors.
    pub exploratory_starts: usize,
    pub seed: u64,
}

impl OptimizerOptions {
    /// The options for a fit that is reported.
    pub fn thorough(exploratory_starts: usize, seed: u64) -> Self {
        Self { tolerance: 1e-14, max_iterations: 600, attempts: 10, attempts_if_improper: 4, exploratory_starts, seed }
    }

    /// The options for one of many refits.
    pub fn quick(exploratory_starts: usize, seed: u64) -> Self {
        Self { tolerance: 1e-10, max_iterations: 200, attempts: 4, attempts_if_improper: 1, exploratory_starts, seed }
    }

    pub(super) fn create_attempt(self, number: usize) -> Attempt {
        Attempt { number, exploratory_starts: self.exploratory_starts, seed: self.seed, tolerance: self.tolerance }
    }
}

/// A parent fit's estimates and inverse information, from which refits of similar samples start.
pub(crate) struct WarmStart {
    pub(super) theta: Vec<f64>,
    /// Multiplying by the inverse takes a tenth of the time of solving with the Cholesky factor.
    inverse_information: BlockInverse,
}

impl WarmStart {
    /// Returns `None` if `information`, which was computed at `theta`, cannot be factored.
    pub(super) fn new(theta: &[f64], information: &Information, anchors: &[usize]) -> Option<Self> {
        let mut factor = information.create_factor();
        let is_factored = factor.factor_damped(information.blocks(), &vec![false; theta.len()], anchors, RIDGE);
        is_factored.then(|| Self { theta: theta.to_vec(), inverse_information: factor.into_inverse() })
    }
}

/// The bounds of a model's parameters, and the buffers that are reused across minimisations.
pub(super) struct Optimiser {
    lower_bounds: Vec<f64>,
    upper_bounds: Vec<f64>,
    /// Allocated on first use, since EFA extraction does not need it.
    minimiser: Option<Minimiser>,
    preconditioner: Preconditioner,
}

impl Optimiser {
    pub fn new(parameters: &[Parameter]) -> Self {
        Self {
            lower_bounds: parameters.iter().map(|parameter| parameter.lower.unwrap_or(f64::NEG_INFINITY)).collect(),
            upper_bounds: parameters.iter().map(|parameter| parameter.upper.unwrap_or(f64::INFINITY)).collect(),
            minimiser: None,
            preconditioner: Preconditioner {
                factor: None,
                is_valid: false,
                active_set: vec![false; parameters.len()],
                anchors: Vec::new(),
                scratch: vec![0.0; 3 * parameters.len()],
            },
        }
    }

    /// Moves `theta` to a local minimum of `problem`. A `warm_start` supplies the initial preconditioner.
    pub fn minimise(
        &mut self,
        problem: &mut Problem,
        theta: &mut [f64],
        options: OptimizerOptions,
        warm_start: Option<&WarmStart>,
    ) -> Result<MinimisationResult, Infeasible> {
        let tolerance = options.tolerance * problem.discrepancy.scale();
        let stopping_criteria = StoppingCriteria { tolerance, max_iterations: options.max_iterations };
        let mut objective = PreconditionedProblem {
            problem,
            preconditioner: &mut self.preconditioner,
            parent_inverse: warm_start.map(|warm_start| &warm_start.inverse_information),
        };
        let minimiser = self.minimiser.get_or_insert_with(|| Minimiser::new(theta.len(), HISTORY_LENGTH));
        if self.lower_bounds.iter().chain(&self.upper_bounds).any(|bound| bound.is_finite()) {
            minimiser.minimise(&mut objective, theta, &self.lower_bounds, &self.upper_bounds, stopping_criteria)
        } else {
            minimiser.minimise(&mut objective, theta, &[], &[], stopping_criteria)
        }
    }

    /// Returns whether each element of `theta` is on a bound.
    pub fn find_active_set(&self, theta: &[f64]) -> Vec<bool> {
        let bounds = self.lower_bounds.iter().zip(&self.upper_bounds);
        theta.iter().zip(bounds).map(|(value, (lower, upper))| value <= lower || value >= upper).collect()
    }

    pub fn clamp_to_bounds(&self, theta: &mut [f64]) {
        for (value, (lower, upper)) in theta.iter_mut().zip(self.lower_bounds.iter().zip(&self.upper_bounds)) {
            *value = value.max(*lower).min(*upper);
        }
    }
}

/// The Cholesky factor of the information, without the parameters in `active_set` and `anchors`.
struct Preconditioner {
    factor: Option<ArrowFactor>,
    is_valid: bool,
    active_set: Vec<bool>,
    anchors: Vec<usize>,
    scratch: Vec<f64>,
}

/// Adapts a [`Problem`] to the interface of L-BFGS.
struct PreconditionedProblem<'a, 'p> {
    problem: &'a mut Problem<'p>,
    preconditioner: &'a mut Preconditioner,
    /// A parent fit's inverse information, which replaces `preconditioner` until its first update.
    parent_inverse: Option<&'a BlockInverse>,
}

impl Objective for PreconditionedProblem<'_, '_> {
    fn evaluate(&mut self, theta: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible> {
        self.problem.compute_value_and_gradient(theta, gradient)
    }

    fn update(&mut self, theta: &[f64], active_set: &[bool], iteration: usize) -> bool {
        // The cost of the information, relative to an iteration, grows with the number of parameters of a group.
        let period = (self.problem.information.max_block_size() / 8).clamp(10, 30);
        let preconditioner = &mut *self.preconditioner;
        if iteration == 0 {
            preconditioner.active_set.fill(false);
        }
        // A parent's information was computed at a minimum, so it stays accurate for longer than one at a start.
        let is_due = iteration.is_multiple_of(period) && (self.parent_inverse.is_none() || iteration >= 2 * period);
        if !is_due && preconditioner.active_set == active_set {
            return false;
        }
        preconditioner.active_set.copy_from_slice(active_set);
        if is_due || self.parent_inverse.is_some() {
            self.parent_inverse = None;
            preconditioner.anchors.clear();
            self.problem.model.anchors(theta, &mut preconditioner.anchors);
            preconditioner.is_valid = self.problem.approximate_information(theta).is_ok();
        }
        let information = &*self.problem.information;
        let factor = preconditioner.factor.get_or_insert_with(|| information.create_factor());
        if preconditioner.is_valid {
            let ridge = if iteration == 0 { INITIAL_RIDGE } else { RIDGE };
            preconditioner.is_valid =
                factor.factor_damped(information.blocks(), active_set, &preconditioner.anchors, ridge);
        }
        false
    }

    fn precondition(&mut self, vector: &[f64], out: &mut [f64]) {
        // The Hessian of F is twice the information.
        for (entry, value) in out.iter_mut().zip(vector) {
            *entry = 0.5 * value;
        }
        let preconditioner = &mut *self.preconditioner;
        if let Some(inverse) = self.parent_inverse {
            inverse.multiply_in_place(out, &mut preconditioner.scratch);
        } else if preconditioner.is_valid
            && let Some(factor) = &preconditioner.factor
        {
            factor.solve(out, &mut preconditioner.scratch);
        }
    }
}
