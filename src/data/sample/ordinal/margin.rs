//! The first stage: each variable alone, by ordered probit or linear regression on the covariates.

use nalgebra::{DMatrix, DVector};

use super::OrdinalFailure;
use super::covariates::{ColumnScaling, CovariateMatrix};
use super::item::{ItemModel, Response, encode_values, sum_weights};
use crate::moments::Moment;
use crate::numeric::distribution::normal_quantile;

/// A proportion of variance below this counts as zero.
const MIN_VARIANCE_PROPORTION: f64 = 1e-11;
/// A probit regression that has a maximum reaches it in far fewer steps.
const MAX_PROBIT_ITERATIONS: usize = 100;
const PROBIT_TOLERANCE: f64 = 1e-9;

/// The fitted univariate model of an item.
#[derive(Debug, Clone)]
pub(super) struct FittedMargin {
    pub(super) item: ItemModel,
    /// The responses by code, if the item is tabular.
    pub(super) responses_by_code: Vec<Response>,
    /// Turns a row's scores into its influence on the parameters: n times the inverse of Muthén's A₁₁.
    pub(super) sensitivity: DMatrix<f64>,
}

impl FittedMargin {
    /// Fits the variable at index `variable`, which is continuous if `threshold_count` is 0. Empty `weights` are all 1.
    pub(super) fn fit(
        variable: usize,
        threshold_count: usize,
        values: &[f64],
        weights: &[f64],
        design: &CovariateMatrix,
    ) -> Result<Self, OrdinalFailure> {
        let regression = MarginRegression { variable, values, weights, design };
        let (item, responses_by_code) = if threshold_count == 0 {
            (regression.fit_linear()?, Vec::new())
        } else {
            let counts = regression.count_codes(threshold_count)?;
            let item = create_item_from_counts(&counts[..=threshold_count], design.covariate_count());
            if item.is_tabular() {
                let responses_by_code = item.compute_responses_by_code(&counts);
                (item, responses_by_code)
            } else {
                (regression.fit_probit(item)?, Vec::new())
            }
        };
        let responses_by_row =
            if item.is_tabular() { Vec::new() } else { item.compute_responses(values, weights, design) };
        let responses = if item.is_tabular() { &responses_by_code } else { &responses_by_row };
        // The scores can be collinear although the estimates are valid, as for a continuous item with two values.
        let inverse = invert_definite(item.sum_score_products(responses, design))
            .or_else(|| invert_definite(item.compute_information(responses, design)))
            .ok_or(OrdinalFailure::NoVariance { variable })?;
        Ok(Self { item, responses_by_code, sensitivity: inverse * sum_weights(values, weights) })
    }

    /// One of the item's moments in the data's own units, and the weights that turn a row's scores into its
    /// influence on that moment. `first_threshold` is the index of the item's first threshold among all thresholds.
    pub(super) fn compute_moment(
        &self,
        moment: Moment,
        first_threshold: usize,
        scalings: &[ColumnScaling],
    ) -> (f64, Vec<f64>) {
        let ItemModel { thresholds, mean, deviation, slopes } = &self.item;
        let base_count = self.item.base_parameter_count();
        // The scaled covariates where the raw ones are all zero.
        let origin = || scalings.iter().map(|scaling| -scaling.centre / scaling.spread);
        let origin_prediction: f64 = origin().zip(slopes).map(|(x, slope)| x * slope).sum();
        let mut gradient = DVector::zeros(self.item.parameter_count());
        let mut differentiate_intercept = |index: usize, sign: f64| {
            gradient[index] = *deviation;
            for (slope, x) in (base_count..).zip(origin()) {
                gradient[slope] = sign * deviation * x;
            }
            sign * origin_prediction
        };
        let value = match moment {
            Moment::Mean(_) => mean + differentiate_intercept(0, 1.0),
            Moment::Threshold { position, .. } => {
                thresholds[position - first_threshold] + differentiate_intercept(position - first_threshold, -1.0)
            }
            Moment::Slope { covariate, .. } => {
                gradient[base_count + covariate] = deviation / scalings[covariate].spread;
                slopes[covariate] / scalings[covariate].spread
            }
            Moment::Covariance(..) => {
                gradient[1] = deviation * deviation;
                deviation * deviation
            }
        };
        (value, self.compute_influence_weights(&gradient))
    }

    /// The weights that turn a row's scores into its influence on a function of the parameters.
    pub(super) fn compute_influence_weights(&self, gradient: &DVector<f64>) -> Vec<f64> {
        (&self.sensitivity * gradient).data.into()
    }
}

/// The thresholds that reproduce the counts, with slopes of zero.
fn create_item_from_counts(counts: &[f64], covariate_count: usize) -> ItemModel {
    let total: f64 = counts.iter().sum();
    let mut cumulative_count = 0.0;
    let threshold = |count: &f64| {
        cumulative_count += count;
        normal_quantile(cumulative_count / total)
    };
    let thresholds = counts[..counts.len() - 1].iter().map(threshold).collect();
    ItemModel { thresholds, mean: 0.0, deviation: 1.0, slopes: vec![0.0; covariate_count] }
}

/// The regression of one item on the covariates.
struct MarginRegression<'a> {
    variable: usize,
    values: &'a [f64],
    weights: &'a [f64],
    design: &'a CovariateMatrix,
}

impl MarginRegression<'_> {
    /// Returns the number of rows with each code, including that of missing values.
    fn count_codes(&self, threshold_count: usize) -> Result<Vec<f64>, OrdinalFailure> {
        let Self { variable, values, weights, .. } = *self;
        let codes = encode_values(values, threshold_count);
        let is_code = |(&value, &code): (&f64, &u8)| {
            value.is_nan() | ((value == f64::from(code)) & (value <= threshold_count as f64))
        };
        if threshold_count >= usize::from(u8::MAX)
            || !values.iter().zip(&codes).map(is_code).fold(true, |all, ok| all & ok)
        {
            return Err(OrdinalFailure::OutOfRange { variable });
        }
        let mut counts = [0.0; 256];
        for (row, &code) in codes.iter().enumerate() {
            counts[usize::from(code)] += weights.get(row).unwrap_or(&1.0);
        }
        match counts[..=threshold_count].iter().position(|&count| count == 0.0) {
            Some(category) => Err(OrdinalFailure::EmptyCategory { variable, category }),
            None => Ok(counts[..threshold_count + 2].to_vec()),
        }
    }

    fn fit_linear(&self) -> Result<ItemModel, OrdinalFailure> {
        let Self { variable, values, weights, design } = *self;
        let ColumnScaling { centre, spread } = ColumnScaling::from_column(values);
        // The sampling variance of a variance is proportional to the fourth power of the units.
        if !(centre.is_finite() && (1e-70..1e70).contains(&spread)) {
            return Err(OrdinalFailure::OutOfRange { variable });
        }
        let slopes = vec![0.0; design.covariate_count()];
        let mut item = ItemModel { thresholds: Vec::new(), mean: centre, deviation: spread, slopes };
        let mut responses = item.compute_responses(values, weights, design);
        let total_variance = compute_mean_square(&responses);
        if total_variance.is_nan() {
            return Err(OrdinalFailure::NoVariance { variable });
        }
        // The first step solves the normal equations and the second removes their rounding error.
        let inverse = self.invert_at_start(&item, &responses)?;
        for _ in 0..2 {
            let step = &inverse * self.compute_gradient(&item, &responses) * spread;
            item.mean += step[0];
            for (slope, change) in item.slopes.iter_mut().zip(&step.as_slice()[2..]) {
                *slope += change;
            }
            responses = item.compute_responses(values, weights, design);
        }
        let residual_variance = compute_mean_square(&responses);
        item.deviation *= residual_variance.sqrt();
        if residual_variance > MIN_VARIANCE_PROPORTION * total_variance {
            Ok(item)
        } else {
            Err(OrdinalFailure::NoVariance { variable })
        }
    }

    /// Newton's method. The log-likelihood is concave (Pratt, 1981), so it fails only where there is no maximum.
    fn fit_probit(&self, mut item: ItemModel) -> Result<ItemModel, OrdinalFailure> {
        let mut responses = item.compute_responses(self.values, self.weights, self.design);
        let mut current_log_likelihood = compute_log_likelihood(&responses);
        let mut step = self.invert_at_start(&item, &responses)? * self.compute_gradient(&item, &responses);
        for _ in 0..MAX_PROBIT_ITERATIONS {
            if step.amax() < PROBIT_TOLERANCE * item.slopes.iter().fold(1.0, |max, slope| slope.abs().max(max)) {
                return Ok(apply_step(&item, &step, 1.0));
            }
            let Some(improved) = self.search_line(&item, &step, current_log_likelihood) else { break };
            (item, responses, current_log_likelihood) = improved;
            let Some(inverse) = invert_definite(item.compute_information(&responses, self.design)) else { break };
            step = inverse * self.compute_gradient(&item, &responses);
        }
        let covariate = step.rows_range(item.base_parameter_count()..).iamax();
        Err(OrdinalFailure::Separation { variable: self.variable, covariate })
    }

    /// Halves `step` until the thresholds stay in order and the log-likelihood does not fall.
    fn search_line(
        &self,
        item: &ItemModel,
        step: &DVector<f64>,
        current_log_likelihood: f64,
    ) -> Option<(ItemModel, Vec<Response>, f64)> {
        let trials = (0..30).map(|halvings| apply_step(item, step, 0.5f64.powi(halvings)));
        trials.filter(|trial| trial.thresholds.is_sorted_by(|a, b| a < b)).find_map(|trial| {
            let responses = trial.compute_responses(self.values, self.weights, self.design);
            let value = compute_log_likelihood(&responses);
            (value >= current_log_likelihood * (1.0 + 1e-10)).then_some((trial, responses, value))
        })
    }

    fn compute_gradient(&self, item: &ItemModel, responses: &[Response]) -> DVector<f64> {
        let mut sum = DVector::zeros(item.parameter_count());
        for (row, response) in responses.iter().enumerate() {
            let score = [response.count * response.score[0], response.count * response.score[1]];
            item.accumulate_score(response, self.design.row(row), score, sum.as_mut_slice());
        }
        sum
    }

    /// Inverts the information at slopes of zero, where only collinear covariates make it singular.
    fn invert_at_start(&self, item: &ItemModel, responses: &[Response]) -> Result<DMatrix<f64>, OrdinalFailure> {
        let information = item.compute_information(responses, self.design);
        let invert_first = |size| invert_definite(information.view((0, 0), (size, size)).into_owned());
        invert_first(item.parameter_count()).ok_or_else(|| {
            let independent =
                (1..item.slopes.len()).take_while(|count| invert_first(item.base_parameter_count() + count).is_some());
            OrdinalFailure::CollinearCovariate { variable: self.variable, covariate: independent.count() }
        })
    }
}

fn apply_step(item: &ItemModel, step: &DVector<f64>, step_length: f64) -> ItemModel {
    let mut item = item.clone();
    for (value, change) in item.thresholds.iter_mut().chain(&mut item.slopes).zip(step) {
        *value += step_length * change;
    }
    item
}

fn compute_log_likelihood(responses: &[Response]) -> f64 {
    let observed = responses.iter().filter(|response| response.count > 0.0);
    observed.map(|response| response.count * response.probability.max(f64::MIN_POSITIVE).ln()).sum()
}

/// Returns the mean square of a continuous item's standardised residuals.
fn compute_mean_square(responses: &[Response]) -> f64 {
    let count: f64 = responses.iter().map(|response| response.count).sum();
    responses.iter().map(|response| response.count * response.bounds[0].powi(2)).sum::<f64>() / count
}

/// The inverse of a matrix that is clearly positive definite, whatever the scales of its rows.
fn invert_definite(matrix: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let diagonal = matrix.diagonal();
    let factor = matrix.cholesky()?;
    let is_definite = diagonal
        .iter()
        .enumerate()
        .all(|(i, entry)| factor.l_dirty()[(i, i)].powi(2) > MIN_VARIANCE_PROPORTION * entry);
    is_definite.then(|| factor.inverse())
}
