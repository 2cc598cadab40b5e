//! Preconditioned L-BFGS with box bounds, which minimises discrepancy functions. The objective supplies the
//! preconditioner. Rotation has a separate L-BFGS, which runs several starts at once across SIMD lanes.
//!
//! Every stopping and acceptance test uses function values or products of a gradient and a step, so the scaling of the
//! variables matters only to the preconditioner.

mod bounds;
mod history;
mod solver;

#[cfg(test)]
mod tests;

use crate::base::error::Infeasible;
use crate::numeric::linalg::AlignedBuffer;
use argmin::core::Executor;
use bounds::Bounds;
use history::LbfgsHistory;
use solver::LbfgsSolver;

/// A smooth function to minimise, whose values are of order one or less near the minimum.
pub(crate) trait Objective {
    /// Returns the value at `x`, and writes every element of `gradient`.
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible>;

    /// Called once per iteration (from 0), at the accepted point `x`, which was the last one evaluated.
    ///
    /// `active_set` flags the variables that are fixed on a bound. Returns true to clear the L-BFGS history.
    fn update(&mut self, x: &[f64], active_set: &[bool], iteration: usize) -> bool;

    /// Sets `out` to an approximate inverse Hessian times `v`. The solver zeroes both at the active set.
    fn precondition(&mut self, v: &[f64], out: &mut [f64]);

    /// The maximum step length t for x + t·direction. The solver caps it at 1.
    fn max_step(&self, _x: &[f64], _direction: &[f64]) -> f64 {
        1.0
    }
}

/// The stopping criteria.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StoppingCriteria {
    /// The limit on |gradient·direction|, which is about twice the distance of the value from its minimum.
    pub tolerance: f64,
    pub max_iterations: usize,
}

/// The result of a minimisation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct MinimisationResult {
    pub value: f64,
    pub iterations: usize,
    pub evaluations: usize,
    pub converged: bool,
}

/// The reusable buffers for problems of one dimension. No state persists from one run to the next.
#[derive(Debug, Clone)]
pub(crate) struct Minimiser {
    history: LbfgsHistory,
    /// The gradient at the accepted point, and at the trial point of the line search.
    gradient: AlignedBuffer,
    trial_gradient: AlignedBuffer,
    /// Zero at the active set.
    negative_gradient: AlignedBuffer,
    direction: AlignedBuffer,
    /// The starting point of the current line search.
    line_start: AlignedBuffer,
    /// Flags the variables that are fixed on a bound.
    active_set: Vec<bool>,
}

impl Minimiser {
    /// A minimiser whose history stores the last `history_length` steps.
    pub(crate) fn new(dimension: usize, history_length: usize) -> Self {
        let create_vector = || AlignedBuffer::zeros(dimension);
        Self {
            history: LbfgsHistory::new(dimension, history_length),
            gradient: create_vector(),
            trial_gradient: create_vector(),
            negative_gradient: create_vector(),
            direction: create_vector(),
            line_start: create_vector(),
            active_set: vec![false; dimension],
        }
    }

    /// Moves `x` to a local minimum, which is also the last point that `objective` evaluates.
    ///
    /// `lower` and `upper` bound the first elements of `x`, so an empty slice bounds none. The start is first clamped to
    /// the bounds; the minimisation fails only if the function is undefined there.
    pub(crate) fn minimise(
        &mut self,
        objective: &mut impl Objective,
        x: &mut [f64],
        lower: &[f64],
        upper: &[f64],
        stopping_criteria: StoppingCriteria,
    ) -> Result<MinimisationResult, Infeasible> {
        assert_eq!(x.len(), self.active_set.len());
        assert!(lower.len().max(upper.len()) <= x.len());
        let solver = LbfgsSolver::start(self, objective, x, Bounds { lower, upper }, stopping_criteria)?;
        let result = Executor::new((), solver).ctrlc(false).run().map_err(|_| Infeasible)?;
        Ok(result.solver.outcome())
    }
}
