//! The likelihood of one pair's correlation with both margins fixed, and its maximisation.

use super::item::{LocalScore, Response};

/// The largest latent correlation. At ±1 itself the scores do not exist.
pub(super) const MAX_LATENT_CORRELATION: f64 = 0.999;

/// Responses to both items of a pair: one row, or one cell of their table.
#[derive(Debug, Clone, Copy)]
pub(super) struct PairCase {
    /// The indices in the two items' responses.
    pub(super) response_indices: [usize; 2],
    pub(super) count: f64,
}

impl PairCase {
    #[inline]
    pub(super) fn get_responses<'a>(&self, responses: [&'a [Response]; 2]) -> [&'a Response; 2] {
        [&responses[0][self.response_indices[0]], &responses[1][self.response_indices[1]]]
    }
}

/// The derivatives of one case's log-likelihood.
#[derive(Debug, Clone, Copy)]
pub(super) struct CaseScore {
    pub(super) correlation_derivative: f64,
    pub(super) item_derivatives: [LocalScore; 2],
}

pub(super) trait PairLikelihood {
    /// Returns the first and second derivatives of the log-likelihood with respect to the correlation `rho`.
    fn compute_derivatives(&mut self, rho: f64) -> [f64; 2];

    /// Returns the score of each case at the correlation `rho`.
    fn compute_scores(&mut self, rho: f64) -> Vec<CaseScore>;

    /// The largest absolute correlation that is considered.
    fn max_correlation(&self) -> f64 {
        MAX_LATENT_CORRELATION
    }

    /// Returns the local maximum that ascent from `start` reaches, or exactly the limit if there is none before it.
    ///
    /// This is Newton's method within a bracket, which is halved whenever a step leaves it or shrinks too slowly.
    fn maximise(&mut self, start: f64) -> f64 {
        let limit = self.max_correlation();
        let mut lower = -1.0;
        let mut upper = 1.0;
        let mut rho = start.clamp(-limit, limit);
        let mut last_step = f64::INFINITY;
        loop {
            let [slope, curvature] = self.compute_derivatives(rho);
            // A slope that has underflowed belongs to a likelihood that levels off towards ±1.
            let is_increasing = if slope == 0.0 { rho >= 0.0 } else { slope > 0.0 };
            if rho == if is_increasing { limit } else { -limit } {
                return rho;
            }
            if is_increasing {
                lower = rho;
            } else {
                upper = rho;
            }

            let step = -slope / curvature;
            // Convergence is quadratic, so this step leaves an error of about 1e-10.
            if curvature < 0.0 && step.abs() < 1e-5 * (1.0 - rho * rho) {
                return (rho + step).clamp(-limit, limit);
            }
            // Going more than halfway to ±1 could pass the maximum and reach the flat part beyond it.
            let trust_region = lower.max(0.5 * (rho - 1.0))..upper.min(0.5 * (rho + 1.0));
            let accepts_step = curvature < 0.0 && trust_region.contains(&(rho + step)) && step.abs() < 0.5 * last_step;
            let next = (if accepts_step { rho + step } else { 0.5 * (lower + upper) }).clamp(-limit, limit);
            if upper - lower < 1e-13 {
                return next;
            }
            last_step = (next - rho).abs();
            rho = next;
        }
    }
}
