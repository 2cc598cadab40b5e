//! The variance of a scale's sum score when some of its items are ordinal (Green and Yang, 2009).
//!
//! An ordinal response increases by a step at each threshold that its latent response exceeds. The covariance of two
//! responses is therefore a sum of bivariate normal probabilities minus their values under independence.

use crate::model::parameter_table::ParameterTable;
use crate::numeric::bivariate_normal::BivariateNormal;
use crate::numeric::bivariate_normal::lanes::PointBatch;
use crate::numeric::distribution::normal_pdf;
use crate::procedures::measurement::factor_model::FactorModel;

/// The amount by which a correlation may exceed 1 through rounding, or through a residual variance on its bound.
const CORRELATION_TOLERANCE: f64 = 1e-6;

pub(super) struct SumScore(Vec<Summand>);

struct Summand {
    item: usize,
    /// The standard deviation of its latent response, or of itself if it is continuous.
    standard_deviation: f64,
    /// Its covariance with the standardised response.
    slope: f64,
    /// Each standardised threshold, with the increment of the sum at it. A continuous item has none.
    steps: Vec<(f64, f64)>,
}

impl SumScore {
    /// `items` are indices with signs. `categories` has each variable's values, by default consecutive integers.
    pub fn new(
        table: &ParameterTable,
        model: &FactorModel,
        categories: &[Vec<f64>],
        items: impl Iterator<Item = (usize, f64)>,
    ) -> Self {
        let create_summand = |(item, sign): (usize, f64)| {
            let standard_deviation = model.covariance[(item, item)].sqrt();
            if !table.is_ordinal(item) {
                return Summand { item, standard_deviation, slope: sign * standard_deviation, steps: Vec::new() };
            }
            let mean = model.means.as_ref().map_or(0.0, |means| means[item]);
            let category_increment =
                |k: usize| categories.get(item).and_then(|values| Some(values.get(k + 1)? - values[k]));
            let thresholds = model.thresholds[table.threshold_positions(item)].iter().enumerate();
            let steps: Vec<_> = thresholds
                .map(|(k, threshold)| {
                    ((threshold - mean) / standard_deviation, sign * category_increment(k).unwrap_or(1.0))
                })
                .collect();
            Summand {
                item,
                standard_deviation,
                slope: steps.iter().map(|&(threshold, step)| step * normal_pdf(threshold)).sum(),
                steps,
            }
        };
        Self(items.map(create_summand).collect())
    }

    /// The variance of the sum that is due to one component of the latent responses, whose `covariance` is given for
    /// each pair of items. `None` if that implies a correlation beyond 1.
    pub fn variance(&self, covariance: impl Fn(usize, usize) -> f64) -> Option<f64> {
        let mut sum = 0.0;
        for (i, a) in self.0.iter().enumerate() {
            for (j, b) in self.0[..=i].iter().enumerate() {
                let correlation = covariance(a.item, b.item) / (a.standard_deviation * b.standard_deviation);
                sum += a.covariance(b, correlation)? * if i == j { 1.0 } else { 2.0 };
            }
        }
        Some(sum)
    }
}

impl Summand {
    fn covariance(&self, other: &Self, correlation: f64) -> Option<f64> {
        if self.steps.is_empty() || other.steps.is_empty() {
            return Some(correlation * self.slope * other.slope);
        }
        let max_correlation = 1.0 - f64::EPSILON;
        let correlation = (correlation.abs() <= 1.0 + CORRELATION_TOLERANCE)
            .then(|| correlation.clamp(-max_correlation, max_correlation))?;
        let threshold_pairs = || self.steps.iter().flat_map(|a| other.steps.iter().map(move |b| (a, b)));
        let mut points = PointBatch::with_capacity(self.steps.len() * other.steps.len());
        for (a, b) in threshold_pairs() {
            points.push([a.0, b.0]);
        }
        let excess = BivariateNormal::new(correlation).compute_excess(&points);
        Some(threshold_pairs().zip(excess.iter()).map(|((a, b), [excess, ..])| a.1 * b.1 * excess).sum())
    }
}
