//! The L-BFGS two-loop recursion (Nocedal, 1980), with a separate history in each lane.

use pulp::Simd;

use super::lanes::{LaneMatrix, Lanes};

/// The most recent steps s and gradient changes y of each lane.
pub(super) struct LaneHistory<S: Simd> {
    /// Newest first.
    pairs: Vec<CorrectionPair<S>>,
    /// The scale of the preconditioner H: sᵀy / yᵀHy of the last pair with positive curvature.
    scale: Lanes<S>,
}

#[derive(Clone)]
struct CorrectionPair<S: Simd> {
    step: LaneMatrix<S>,
    gradient_change: LaneMatrix<S>,
    /// 1 / sᵀy, or zero in the lanes where the pair is to be ignored.
    rho: Lanes<S>,
    /// The coefficient from the first loop of the recursion.
    alpha: Lanes<S>,
}

impl<S: Simd> LaneHistory<S> {
    pub fn new(zeros: &LaneMatrix<S>, capacity: usize) -> Self {
        let zero = zeros.entries[0];
        let pair = CorrectionPair { step: zeros.clone(), gradient_change: zeros.clone(), rho: zero, alpha: zero };
        Self { pairs: vec![pair; capacity], scale: zero }
    }

    /// Resets `lane` for a new start, whose first step is zero and doubles the scale to 1.
    pub fn reset_lane(&mut self, lane: usize) {
        for pair in self.pairs.iter_mut() {
            pair.rho.set(lane, 0.0);
        }
        self.scale.set(lane, 0.5);
    }

    /// Stores a step and its gradient change, whether or not the step was accepted.
    #[inline(always)]
    pub fn push_pair(
        &mut self,
        step: &LaneMatrix<S>,
        old_gradient: &LaneMatrix<S>,
        new_gradient: &LaneMatrix<S>,
        preconditioner: &LaneMatrix<S>,
    ) {
        self.pairs.rotate_right(1);
        let pair = &mut self.pairs[0];
        let zero = self.scale.broadcast(0.0);
        let mut curvature = zero;
        let mut weighted_square = zero;
        let inputs = old_gradient
            .entries
            .iter()
            .zip(&new_gradient.entries)
            .zip(step.entries.iter().zip(&preconditioner.entries));
        for (change, ((&old_gradient, &new_gradient), (&step, &inverse))) in
            pair.gradient_change.entries.iter_mut().zip(inputs)
        {
            *change = new_gradient - old_gradient;
            curvature = change.mul_add(step, curvature);
            weighted_square = (*change * inverse).mul_add(*change, weighted_square);
        }
        pair.step.entries.copy_from_slice(&step.entries);
        let scale = curvature / weighted_square;
        // A pair with negative curvature is ignored, and the next step is longer.
        let is_convex = (zero + 1e-12).less_than(scale);
        pair.rho = curvature.recip().select(is_convex, zero);
        self.scale = scale.select(is_convex, self.scale * 2.0).min(zero + 1e8);
    }

    /// Sets `direction` to minus the estimated inverse Hessian times `gradient`.
    #[inline(always)]
    pub fn compute_direction(
        &mut self,
        gradient: &LaneMatrix<S>,
        preconditioner: &LaneMatrix<S>,
        direction: &mut LaneMatrix<S>,
    ) {
        for (entry, &derivative) in direction.entries.iter_mut().zip(&gradient.entries) {
            *entry = derivative * -1.0;
        }
        for pair in &mut self.pairs {
            pair.alpha = pair.rho * pair.step.dot(direction);
            direction.add_scaled(pair.alpha * -1.0, &pair.gradient_change);
        }
        for (entry, &inverse) in direction.entries.iter_mut().zip(&preconditioner.entries) {
            *entry = *entry * inverse * self.scale;
        }
        for pair in self.pairs.iter().rev() {
            direction.add_scaled(pair.alpha - pair.rho * pair.gradient_change.dot(direction), &pair.step);
        }
    }
}
