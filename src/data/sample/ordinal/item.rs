//! The univariate model of one item, and the scores of its responses.
//!
//! An item's parameters are its *base* parameters, then its slopes on the scaled covariates. The base parameters of an
//! ordinal item are its thresholds. Those of a continuous item are its mean and variance, and all its derivatives are
//! taken as if it had been standardised.

use nalgebra::DMatrix;

use super::covariates::CovariateMatrix;
use crate::numeric::bivariate_normal::lanes::{PointBatch, compute_interval_probability};

/// Represents an infinite bound, whose product with a zero density would be NaN.
pub(super) const INFINITE_BOUND: f64 = 1e30;

#[derive(Debug, Clone)]
pub(super) struct ItemModel {
    /// Empty for a continuous item.
    pub(super) thresholds: Vec<f64>,
    /// The mean at the covariates' centre: 0 for an ordinal item.
    pub(super) mean: f64,
    /// The residual standard deviation: 1 for an ordinal item.
    pub(super) deviation: f64,
    pub(super) slopes: Vec<f64>,
}

/// The derivatives with respect to the two base parameters that a response depends on: the thresholds below and above
/// its category, or the mean and the variance. The derivatives with respect to the slopes follow from them.
pub(super) type LocalScore = [f64; 2];

/// One row's response to an item or, without covariates, all responses in one category.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Response {
    /// The number of rows that it represents. A missing response has 0 here and in every other field.
    pub(super) count: f64,
    /// The bounds of the standardised residual. For a continuous item both are its value.
    pub(super) bounds: [f64; 2],
    /// The probability of an ordinal response.
    pub(super) probability: f64,
    /// The derivatives of the response's log-likelihood.
    pub(super) score: LocalScore,
    /// The indices of the two parameters in `score`. An infinite bound, whose score is 0, repeats the other index.
    parameter_indices: [u8; 2],
}

impl ItemModel {
    pub(super) fn is_ordinal(&self) -> bool {
        !self.thresholds.is_empty()
    }

    /// Whether all responses in a category have the same score, so that the category counts are sufficient.
    pub(super) fn is_tabular(&self) -> bool {
        self.is_ordinal() && self.slopes.is_empty()
    }

    pub(super) fn base_parameter_count(&self) -> usize {
        if self.is_ordinal() { self.thresholds.len() } else { 2 }
    }

    pub(super) fn parameter_count(&self) -> usize {
        self.base_parameter_count() + self.slopes.len()
    }

    /// Each row's category. Missing responses come after the last category.
    pub(super) fn encode(&self, values: &[f64]) -> Vec<u8> {
        encode_values(values, self.thresholds.len())
    }

    /// One response for each value, whose count is its entry of `weights`, or 1 if those are empty.
    pub(super) fn compute_responses(&self, values: &[f64], weights: &[f64], design: &CovariateMatrix) -> Vec<Response> {
        let mut responses = self.compute_unweighted_responses(values, design);
        for (response, weight) in responses.iter_mut().zip(weights) {
            response.count *= weight;
        }
        responses
    }

    fn compute_unweighted_responses(&self, values: &[f64], design: &CovariateMatrix) -> Vec<Response> {
        let predictions = (0..values.len()).map(|row| self.mean + design.predict(row, &self.slopes));
        if self.is_ordinal() {
            let categories = self.encode(values).into_iter().map(usize::from);
            return self.compute_ordinal_responses(categories.zip(predictions).map(|(code, mean)| (code, mean, 1.0)));
        }
        let create_response = |(value, prediction): (&f64, f64)| {
            let z = (value - prediction) / self.deviation;
            let score = compute_continuous_score(z, z);
            let response = Response { count: 1.0, bounds: [z, z], probability: 0.0, score, parameter_indices: [0, 1] };
            if value.is_nan() { Response::default() } else { response }
        };
        values.iter().zip(predictions).map(create_response).collect()
    }

    /// One response for each code of a tabular item.
    pub(super) fn compute_responses_by_code(&self, counts: &[f64]) -> Vec<Response> {
        self.compute_ordinal_responses(counts.iter().enumerate().map(|(code, &count)| (code, 0.0, count)))
    }

    /// Each observation is a code, the latent response's mean and a count.
    fn compute_ordinal_responses(
        &self,
        observations: impl ExactSizeIterator<Item = (usize, f64, f64)>,
    ) -> Vec<Response> {
        let last = self.thresholds.len();
        let mut all_bounds = PointBatch::with_capacity(observations.len());
        let create_response = |(code, mean, count): (usize, f64, f64)| {
            let bound = |index: usize, default: f64| self.thresholds.get(index).map_or(default, |tau| tau - mean);
            let bounds = [bound(code.wrapping_sub(1), -INFINITE_BOUND), bound(code, INFINITE_BOUND)];
            all_bounds.push(bounds);
            let parameter_indices = [code.saturating_sub(1) as u8, code.min(last - 1) as u8];
            if code > last {
                Response::default()
            } else {
                Response { count, bounds, parameter_indices, ..Response::default() }
            }
        };
        let mut responses: Vec<Response> = observations.map(create_response).collect();
        let intervals = all_bounds.map(
            #[inline(always)]
            |[lower, upper]| compute_interval_probability(lower, upper),
        );
        for (response, [probability, lower_score, upper_score]) in responses.iter_mut().zip(intervals.iter()) {
            if response.count > 0.0 {
                response.probability = probability;
                response.score = [lower_score, upper_score];
            }
        }
        responses
    }

    /// Returns the derivative with respect to the predicted value. For a response's own score, that is its expected
    /// residual.
    #[inline]
    pub(super) fn compute_location_score(&self, score: LocalScore) -> f64 {
        if self.is_ordinal() { -score[0] - score[1] } else { score[0] }
    }

    /// Expands `score` to the derivatives with respect to all parameters, and adds those to `sum`.
    #[inline]
    pub(super) fn accumulate_score(&self, response: &Response, covariates: &[f64], score: LocalScore, sum: &mut [f64]) {
        sum[usize::from(response.parameter_indices[0])] += score[0];
        sum[usize::from(response.parameter_indices[1])] += score[1];
        let location_score = self.compute_location_score(score);
        for (total, x) in sum[self.base_parameter_count()..].iter_mut().zip(covariates) {
            *total += location_score * x;
        }
    }

    /// Returns, for each response, the dot product of `weights` and its gradient in all parameters.
    #[inline]
    pub(super) fn project_scores<'a>(
        &'a self,
        responses: &'a [Response],
        design: &'a CovariateMatrix,
        weights: &'a [f64],
    ) -> impl ExactSizeIterator<Item = f64> + 'a {
        let slope_weights = &weights[self.base_parameter_count()..];
        responses.iter().enumerate().map(
            #[inline(always)]
            move |(row, &Response { score, parameter_indices, .. })| {
                let base_part = score[0] * weights[usize::from(parameter_indices[0])]
                    + score[1] * weights[usize::from(parameter_indices[1])];
                base_part + self.compute_location_score(score) * design.predict(row, slope_weights)
            },
        )
    }

    /// The sum of the cross-products of the scores.
    pub(super) fn sum_score_products(&self, responses: &[Response], design: &CovariateMatrix) -> DMatrix<f64> {
        self.sum_matrices(responses, design, |&Response { score: [a, b], .. }| [[a * a, a * b], [a * b, b * b]])
    }

    /// Minus the Hessian of the log-likelihood, or its expectation for a continuous item.
    pub(super) fn compute_information(&self, responses: &[Response], design: &CovariateMatrix) -> DMatrix<f64> {
        self.sum_matrices(responses, design, |&Response { score: [a, b], bounds: [lower, upper], .. }| {
            if self.is_ordinal() {
                [[a * (a + lower), a * b], [a * b, b * (b + upper)]]
            } else {
                [[1.0, 0.0], [0.0, 0.5]]
            }
        })
    }

    /// Sums symmetric matrices in each response's two base parameters into one matrix in all the parameters.
    fn sum_matrices(
        &self,
        responses: &[Response],
        design: &CovariateMatrix,
        compute_local_matrix: impl Fn(&Response) -> [LocalScore; 2],
    ) -> DMatrix<f64> {
        let size = self.parameter_count();
        let mut sum = vec![0.0; size * size];
        for (row, response) in responses.iter().enumerate() {
            let covariates = design.row(row);
            let [[a, b], [c, d]] = compute_local_matrix(response);
            let columns = [[a * response.count, b * response.count], [c * response.count, d * response.count]];
            for (index, column) in response.parameter_indices.into_iter().zip(columns) {
                self.accumulate_score(response, covariates, column, &mut sum[usize::from(index) * size..][..size]);
            }
            let location_scores = [self.compute_location_score(columns[0]), self.compute_location_score(columns[1])];
            for (index, x) in (self.base_parameter_count()..).zip(covariates) {
                self.accumulate_score(
                    response,
                    covariates,
                    [location_scores[0] * x, location_scores[1] * x],
                    &mut sum[index * size..][..size],
                );
            }
        }
        DMatrix::from_vec(size, size, sum)
    }
}

/// Returns a continuous item's score from its standardised `residual` and the derivative with respect to its mean.
#[inline]
pub(super) fn compute_continuous_score(residual: f64, mean_score: f64) -> LocalScore {
    [mean_score, 0.5 * (residual * mean_score - 1.0)]
}

/// The number of rows that `values` represent. Empty `weights` are 1 throughout.
pub(super) fn sum_weights(values: &[f64], weights: &[f64]) -> f64 {
    if weights.is_empty() { values.len() as f64 } else { weights.iter().sum() }
}

/// The category indices as bytes, with one more than the last for a missing value.
pub(super) fn encode_values(values: &[f64], threshold_count: usize) -> Vec<u8> {
    let missing = (threshold_count + 1) as f64;
    // Adding 2⁵² leaves an integer in the low bits. Unlike a cast, this is vectorised.
    let code = |value: f64| ((if value < missing { value } else { missing }) + (1u64 << 52) as f64).to_bits() as u8;
    values.iter().map(|&value| code(value)).collect()
}
