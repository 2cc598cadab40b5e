//! The history of steps and gradient changes, and the two-loop recursion over it (Nocedal, 1980).

use crate::numeric::linalg::{AlignedBuffer, axpy_with, dot_with};
use pulp::Simd;

/// The minimum curvature of a pair, as a fraction of the curvature expected along its step (Powell, 1978).
const MIN_CURVATURE_RATIO: f64 = 0.2;

/// A step s and the change of gradient y along it.
#[derive(Debug, Clone)]
struct CorrectionPair {
    step: AlignedBuffer,
    gradient_change: AlignedBuffer,
    /// 1 / sᵀy.
    inverse_curvature: f64,
    /// The coefficient α, which the first loop computes for the second.
    alpha: f64,
}

/// The most recent correction pairs. Their vectors are padded with zeros to the length of an [`AlignedBuffer`].
#[derive(Debug, Clone)]
pub(super) struct LbfgsHistory {
    /// Newest first. Only the first `pair_count` are valid.
    pairs: Vec<CorrectionPair>,
    pair_count: usize,
}

/// An accepted step of `length` times `direction`.
#[derive(Debug, Clone, Copy)]
pub(super) struct AcceptedStep<'a> {
    pub(super) length: f64,
    pub(super) direction: &'a [f64],
    /// The negative gradient before the step.
    pub(super) negative_gradient: &'a [f64],
    /// The gradient after the step.
    pub(super) gradient: &'a [f64],
    /// The negative slope along `direction` before the step.
    pub(super) decrement: f64,
    /// The slope along `direction` after the step.
    pub(super) slope: f64,
}

impl LbfgsHistory {
    pub(super) fn new(dimension: usize, capacity: usize) -> Self {
        let pair = CorrectionPair {
            step: AlignedBuffer::zeros(dimension),
            gradient_change: AlignedBuffer::zeros(dimension),
            inverse_curvature: 0.0,
            alpha: 0.0,
        };
        Self { pairs: vec![pair; capacity], pair_count: 0 }
    }

    pub(super) fn clear(&mut self) {
        self.pair_count = 0;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pair_count == 0
    }

    /// Stores `step`, replacing the oldest pair. It is damped so that the implied Hessian stays positive definite.
    #[inline(always)]
    pub(super) fn push_pair(&mut self, step: AcceptedStep) {
        if self.pairs.is_empty() {
            return;
        }
        // The Hessian approximation maps the step to `length * negative_gradient`, so no product with it is needed.
        let observed_curvature = step.slope + step.decrement;
        let expected_curvature = step.length * step.decrement;
        let curvature = observed_curvature.max(MIN_CURVATURE_RATIO * expected_curvature);
        let damping = if curvature > observed_curvature {
            (expected_curvature - curvature) / (expected_curvature - observed_curvature)
        } else {
            1.0
        };
        let previous_weight = damping + (1.0 - damping) * step.length;

        self.pair_count = self.pairs.len().min(self.pair_count + 1);
        for i in (1..self.pair_count).rev() {
            self.pairs.swap(i, i - 1);
        }
        let pair = &mut self.pairs[0];
        pair.inverse_curvature = 1.0 / (step.length * curvature);
        for (target, direction) in pair.step.iter_mut().zip(step.direction) {
            *target = step.length * direction;
        }
        for ((target, gradient), negative_gradient) in
            pair.gradient_change.iter_mut().zip(step.gradient).zip(step.negative_gradient)
        {
            *target = damping * gradient + previous_weight * negative_gradient;
        }
    }

    /// The first loop of the recursion, from the newest pair to the oldest. It precedes the preconditioner.
    #[inline(always)]
    pub(super) fn apply_first_loop<S: Simd>(&mut self, simd: S, v: &mut [f64]) {
        for pair in &mut self.pairs[..self.pair_count] {
            pair.alpha = pair.inverse_curvature * dot_with(simd, &pair.step, v);
            axpy_with(simd, v, -pair.alpha, &pair.gradient_change);
        }
    }

    /// The second loop of the recursion, from the oldest pair to the newest, on the preconditioned `v`.
    #[inline(always)]
    pub(super) fn apply_second_loop<S: Simd>(&self, simd: S, v: &mut [f64]) {
        for pair in self.pairs[..self.pair_count].iter().rev() {
            let beta = pair.inverse_curvature * dot_with(simd, &pair.gradient_change, v);
            axpy_with(simd, v, pair.alpha - beta, &pair.step);
        }
    }
}
