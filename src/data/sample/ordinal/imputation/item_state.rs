//! The Gibbs step of one item: draws of its thresholds and latent responses, given all other latent responses.

use nalgebra::DMatrix;
use rand::distr::Open01;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::normal_table::NORMAL_TABLE;
use crate::data::sample::ordinal::covariates::ColumnScaling;
use crate::data::sample::ordinal::item::{INFINITE_BOUND, encode_values};
use crate::numeric::distribution::normal_quantile;
use crate::numeric::linalg::{cholesky, solve_cholesky};

/// The largest change in one sweep of the thresholds' location, in conditional standard deviations, and of the
/// logarithm of a category's width. Only categories with very few responses reach it.
const MAX_THRESHOLD_STEP: f64 = 1.0;

/// The normal distribution of an item's latent response in each row, given the row's other variables.
#[derive(Clone, Copy)]
pub(super) struct ConditionalNormal<'a> {
    pub(super) means: &'a [f64],
    pub(super) deviation: f64,
}

pub(super) struct ItemState {
    pub(super) missing_rows: Vec<usize>,
    pub(super) kind: ItemKind,
}

pub(super) enum ItemKind {
    /// `codes` has each row's category index, or the category count where the value is missing.
    Ordinal { codes: Vec<u8>, thresholds: Vec<f64> },
    /// The latent response is the value minus `scaling.centre`, divided by `scaling.spread`.
    Continuous { scaling: ColumnScaling },
}

impl ItemState {
    /// Starts from the observed margin of `values`, and writes a continuous item's observed values to `latent`.
    pub(super) fn new(values: &[f64], threshold_count: usize, latent: &mut [f64]) -> Self {
        let missing_rows: Vec<usize> = (0..values.len()).filter(|&row| values[row].is_nan()).collect();
        let observed_count = (values.len() - missing_rows.len()) as f64;
        if threshold_count == 0 {
            let centre = ColumnScaling::from_column(values).centre;
            let squares = values.iter().filter(|value| !value.is_nan()).map(|value| (value - centre).powi(2));
            let spread = (squares.sum::<f64>() / observed_count).sqrt();
            for (latent, value) in latent.iter_mut().zip(values) {
                *latent = if value.is_nan() { 0.0 } else { (value - centre) / spread };
            }
            return Self { missing_rows, kind: ItemKind::Continuous { scaling: ColumnScaling { centre, spread } } };
        }
        let codes = encode_values(values, threshold_count);
        let count_up_to = |category: usize| codes.iter().filter(|&&code| usize::from(code) <= category).count() as f64;
        let thresholds = (0..threshold_count).map(|category| normal_quantile(count_up_to(category) / observed_count));
        Self { missing_rows, kind: ItemKind::Ordinal { thresholds: thresholds.collect(), codes } }
    }

    /// Draws the latent responses that are not observed exactly, each within its category if that is observed.
    pub(super) fn draw_latent_responses(&self, conditional: ConditionalNormal, latent: &mut [f64], rng: &mut impl Rng) {
        let ConditionalNormal { means, deviation } = conditional;
        let ItemKind::Ordinal { codes, thresholds } = &self.kind else {
            for &row in &self.missing_rows {
                latent[row] = means[row] + deviation * rng.sample::<f64, _>(StandardNormal);
            }
            return;
        };
        let table = &*NORMAL_TABLE;
        let bounds = &list_bounds_by_code(thresholds)[..];
        let codes = codes.as_slice();
        let scale = deviation.recip();
        for (row, latent) in latent.iter_mut().enumerate() {
            let [lower, upper] = bounds[codes[row] as usize];
            let mean = means[row];
            let uniform = rng.sample(Open01);
            let draw = table.compute_truncated_quantile((lower - mean) * scale, (upper - mean) * scale, uniform);
            *latent = mean + deviation * draw;
        }
    }

    /// Draws the thresholds from the normal approximation to their posterior, with the item's own latent responses
    /// integrated out. Given those responses a threshold could move by only about 1/n in a sweep (Cowles, 1996).
    pub(super) fn draw_thresholds(&mut self, conditional: ConditionalNormal, rng: &mut impl Rng) {
        let ItemKind::Ordinal { codes, thresholds } = &mut self.kind else { return };
        let (mut step, information) = compute_threshold_derivatives(codes, thresholds, conditional);
        let mut root = information.clone();
        if cholesky(&mut root).is_err() {
            return;
        }
        // With I = LLᵀ, I⁻¹(g + Lε) is Newton's step plus noise of covariance I⁻¹.
        for column in root.column_iter() {
            let noise: f64 = rng.sample(StandardNormal);
            for (value, entry) in step.iter_mut().zip(column) {
                *value += noise * entry;
            }
        }
        solve_cholesky(&root, &mut step);
        move_thresholds(thresholds, &step, information.diagonal().as_slice(), conditional.deviation);
    }
}

/// The bounds of the latent response in each category, then those of a missing value.
fn list_bounds_by_code(thresholds: &[f64]) -> Vec<[f64; 2]> {
    let edges = [&[-INFINITE_BOUND], thresholds, &[INFINITE_BOUND]].concat();
    edges.array_windows().copied().chain([[-INFINITE_BOUND, INFINITE_BOUND]]).collect()
}

/// Returns the gradient and information of the observed categories' log-likelihood in the standardised thresholds.
/// The information has the identity added, which bounds the step where the categories are predicted without error.
fn compute_threshold_derivatives(
    codes: &[u8],
    thresholds: &[f64],
    conditional: ConditionalNormal,
) -> (Vec<f64>, DMatrix<f64>) {
    let table = &*NORMAL_TABLE;
    let bounds = &list_bounds_by_code(thresholds)[..];
    let scale = conditional.deviation.recip();
    let count = thresholds.len();
    // For each code: the scores of the lower and upper bound, then the three distinct entries of their information.
    let sums_by_code = &mut vec![[0.0; 5]; count + 2][..];
    for (row, &code) in codes.iter().enumerate() {
        let [lower, upper] = bounds[code as usize];
        let lower = (lower - conditional.means[row]) * scale;
        let upper = (upper - conditional.means[row]) * scale;
        let [a, b] = table.compute_bound_scores(lower, upper);
        let sum = &mut sums_by_code[code as usize];
        *sum = [sum[0] + a, sum[1] + b, sum[2] + a * (a + lower), sum[3] + a * b, sum[4] + b * (b + upper)];
    }

    let mut gradient = Vec::with_capacity(count);
    let mut information = DMatrix::zeros(count, count);
    for index in 0..count {
        let below = sums_by_code[index];
        let above = sums_by_code[index + 1];
        gradient.push(below[1] + above[0]);
        information[(index, index)] = 1.0 + below[4] + above[2];
        if index > 0 {
            information[(index, index - 1)] = below[3];
            information[(index - 1, index)] = below[3];
        }
    }
    (gradient, information)
}

/// Adds `deviation` times `step` to first order. Widths of categories change by factors, so the order is preserved.
fn move_thresholds(thresholds: &mut [f64], step: &[f64], weights: &[f64], deviation: f64) {
    let total_weight: f64 = weights.iter().sum();
    let average = |values: &[f64]| values.iter().zip(weights).map(|(value, w)| value * w).sum::<f64>() / total_weight;
    let clamp_step = |change: f64| change.clamp(-MAX_THRESHOLD_STEP, MAX_THRESHOLD_STEP);
    let location = average(thresholds) + deviation * clamp_step(average(step));

    let mut offsets = vec![0.0; thresholds.len()];
    for index in 1..thresholds.len() {
        let width = thresholds[index] - thresholds[index - 1];
        offsets[index] =
            offsets[index - 1] + width * clamp_step(deviation * (step[index] - step[index - 1]) / width).exp();
    }
    let origin = location - average(&offsets);
    for (threshold, offset) in thresholds.iter_mut().zip(offsets) {
        *threshold = origin + offset;
    }
}
