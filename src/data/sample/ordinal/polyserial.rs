//! The likelihood of a polyserial correlation (Olsson, Drasgow and Dorans, 1982): given the continuous item, the
//! ordinal item follows a probit model.

use super::item::{Response, compute_continuous_score};
use super::likelihood::{CaseScore, PairCase, PairLikelihood};
use crate::numeric::bivariate_normal::lanes::{PointBatch, compute_interval_probability};

pub(super) struct PolyserialLikelihood<'a> {
    /// For each row, the continuous item's standardised residual and the ordinal item's bounds.
    rows: PointBatch<3>,
    cases: &'a [PairCase],
}

impl<'a> PolyserialLikelihood<'a> {
    /// The continuous item comes first.
    pub(super) fn new(responses: [&[Response]; 2], cases: &'a [PairCase]) -> Self {
        let mut rows = PointBatch::with_capacity(cases.len());
        for case in cases {
            let [continuous, ordinal] = case.get_responses(responses);
            rows.push([continuous.bounds[0], ordinal.bounds[0], ordinal.bounds[1]]);
        }
        Self { rows, cases }
    }

    /// Returns the first and second derivatives of each row's log-likelihood in `rho`, then those in its two bounds.
    fn compute_row_derivatives(&self, rho: f64) -> PointBatch<4> {
        let precision = ((1.0 - rho) * (1.0 + rho)).recip();
        let scale = precision.sqrt();
        self.rows.map(
            #[inline(always)]
            |[z, lower, upper]| {
                let [_, lower_score, upper_score] =
                    compute_interval_probability((lower - rho * z) * scale, (upper - rho * z) * scale);
                let apply_chain_rule = |bound: f64, score: f64| {
                    // The conditional bound and its first two derivatives with respect to the correlation.
                    let conditional_bound = (bound - rho * z) * scale;
                    let first_derivative = (rho * bound - z) * scale * precision;
                    let second_derivative = (bound * scale + 3.0 * rho * first_derivative) * precision;
                    (
                        score * first_derivative,
                        score * (second_derivative - conditional_bound * first_derivative * first_derivative),
                    )
                };
                let lower_terms = apply_chain_rule(lower, lower_score);
                let upper_terms = apply_chain_rule(upper, upper_score);
                let correlation_score = lower_terms.0 + upper_terms.0;
                [
                    correlation_score,
                    lower_terms.1 + upper_terms.1 - correlation_score * correlation_score,
                    lower_score * scale,
                    upper_score * scale,
                ]
            },
        )
    }
}

impl PairLikelihood for PolyserialLikelihood<'_> {
    fn compute_derivatives(&mut self, rho: f64) -> [f64; 2] {
        let derivatives = self.compute_row_derivatives(rho);
        let rows = derivatives.iter().zip(self.cases);
        rows.fold([0.0; 2], |sum, (row, case)| [sum[0] + case.count * row[0], sum[1] + case.count * row[1]])
    }

    fn compute_scores(&mut self, rho: f64) -> Vec<CaseScore> {
        let score = |([z, ..], [correlation_derivative, _, lower_score, upper_score]): ([f64; 3], [f64; 4])| {
            let mean_score = z + rho * (lower_score + upper_score);
            CaseScore {
                correlation_derivative,
                item_derivatives: [compute_continuous_score(z, mean_score), [lower_score, upper_score]],
            }
        };
        self.rows.iter().zip(self.compute_row_derivatives(rho).iter()).map(score).collect()
    }
}
