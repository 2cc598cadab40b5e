//! The likelihood of the Pearson correlation of two continuous items.
//!
//! With complete data the maximum is the product-moment correlation of the residuals.

use super::item::{Response, compute_continuous_score};
use super::likelihood::{CaseScore, PairCase, PairLikelihood};

pub(super) struct PearsonLikelihood {
    /// The standardised residuals of the rows that have both items.
    rows: Vec<[f64; 2]>,
    total_count: f64,
    /// The mean squares of (x − y)/√2 and (x + y)/√2, where x and y are a row's standardised residuals.
    rotated_mean_squares: [f64; 2],
}

impl PearsonLikelihood {
    pub(super) fn new(responses: [&[Response]; 2], cases: &[PairCase]) -> Self {
        let residuals = |[x, y]: [&Response; 2]| [x.bounds[0], y.bounds[0]];
        let rows: Vec<_> = cases.iter().map(|case| residuals(case.get_responses(responses))).collect();
        let total_count: f64 = cases.iter().map(|case| case.count).sum();
        let mean_square = |sign: f64| {
            rows.iter().zip(cases).map(|([x, y], case)| case.count * (x + sign * y).powi(2)).sum::<f64>() / total_count
        };
        let rotated_mean_squares = [0.5 * mean_square(-1.0), 0.5 * mean_square(1.0)];
        Self { rows, total_count, rotated_mean_squares }
    }
}

impl PairLikelihood for PearsonLikelihood {
    /// Returns the first and second derivatives of the log-likelihood with respect to `rho`. It is a sum of two terms,
    /// because (x − y)/√2 and (x + y)/√2 are independent, with variances 1 − ρ and 1 + ρ.
    fn compute_derivatives(&mut self, rho: f64) -> [f64; 2] {
        let differentiate_in_variance = |variance: f64, mean_square: f64| {
            [(mean_square - variance) / variance.powi(2), (variance - 2.0 * mean_square) / variance.powi(3)]
        };
        let difference_derivatives = differentiate_in_variance(1.0 - rho, self.rotated_mean_squares[0]);
        let sum_derivatives = differentiate_in_variance(1.0 + rho, self.rotated_mean_squares[1]);
        [sum_derivatives[0] - difference_derivatives[0], sum_derivatives[1] + difference_derivatives[1]]
            .map(|mean| 0.5 * self.total_count * mean)
    }

    fn compute_scores(&mut self, rho: f64) -> Vec<CaseScore> {
        let precision = ((1.0 - rho) * (1.0 + rho)).recip();
        let score = |&[x, y]: &[f64; 2]| {
            let mean_scores = [(x - rho * y) * precision, (y - rho * x) * precision];
            let item_derivatives =
                [compute_continuous_score(x, mean_scores[0]), compute_continuous_score(y, mean_scores[1])];
            CaseScore { correlation_derivative: rho * precision + mean_scores[0] * mean_scores[1], item_derivatives }
        };
        self.rows.iter().map(score).collect()
    }

    /// Nearly 1, because observed variables can correlate much more strongly than latent responses.
    fn max_correlation(&self) -> f64 {
        1.0 - 1e-8
    }
}
