//! The empirical distribution of simulated or resampled values: quantiles, their Monte Carlo errors, and p-values.

use rand::{Rng, RngExt};

/// One or more values in ascending order, none of them NaN.
///
/// Tail counts and p-values refer to the upper tail, so a statistic for which smaller is worse must be negated first.
#[derive(Debug, Clone)]
pub(crate) struct EmpiricalDistribution {
    values: Vec<f64>,
}

impl EmpiricalDistribution {
    /// Returns `None` if `values` is empty or contains NaN.
    pub fn new(values: Vec<f64>) -> Option<Self> {
        let is_valid = !values.is_empty() && !values.iter().any(|value| value.is_nan());
        is_valid.then(|| Self::from_valid_values(values))
    }

    fn from_valid_values(mut values: Vec<f64>) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        Self { values }
    }

    /// The values in ascending order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The number of values, B.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Returns the quantile of type 7 (Hyndman and Fan, 1996), R's default. `probability` is clamped to [0, 1].
    pub fn compute_quantile(&self, probability: f64) -> f64 {
        let position = (self.len() - 1) as f64 * probability.clamp(0.0, 1.0);
        let lower_value = self.values[position as usize];
        let upper_value = self.values[position.ceil() as usize];
        let weight = position.fract();
        // Tied values are returned exactly, so that a value does not exceed a cutoff that equals it.
        if lower_value == upper_value { lower_value } else { (1.0 - weight) * lower_value + weight * upper_value }
    }

    /// Returns the binomial standard error of a `proportion` of the B values.
    pub fn compute_proportion_error(&self, proportion: f64) -> f64 {
        (proportion * (1.0 - proportion) / self.len() as f64).sqrt()
    }

    /// Returns the Monte Carlo standard error of a quantile: the binomial standard error of `probability`, times the
    /// slope of the quantile function over two such errors on either side. Simulated cutoffs report this estimate.
    pub fn compute_quantile_error(&self, probability: f64) -> f64 {
        let error = self.compute_proportion_error(probability);
        let [lower, upper] = [-2.0, 2.0].map(|z| (probability + z * error).clamp(0.0, 1.0));
        error * (self.compute_quantile(upper) - self.compute_quantile(lower)) / (upper - lower)
    }

    /// Returns half the distance between the quantiles one binomial standard error on either side of `probability`.
    ///
    /// It estimates the same error as [`compute_quantile_error`](Self::compute_quantile_error) from a window half as
    /// wide. The permutation test reports this estimate.
    pub fn compute_quantile_half_width(&self, probability: f64) -> f64 {
        let error = self.compute_proportion_error(probability);
        0.5 * (self.compute_quantile(probability + error) - self.compute_quantile(probability - error))
    }

    /// Counts the values that are less than `threshold`.
    pub fn count_below(&self, threshold: f64) -> usize {
        self.values.partition_point(|&value| value < threshold)
    }

    /// Counts the values that are greater than `threshold`.
    pub fn count_above(&self, threshold: f64) -> usize {
        self.len() - self.values.partition_point(|&value| value <= threshold)
    }

    /// Returns the proportion of the values that are greater than `cutoff`.
    pub fn compute_rejection_rate(&self, cutoff: f64) -> f64 {
        self.count_above(cutoff) as f64 / self.len() as f64
    }

    /// Returns b/B, where b values are at least `observed`.
    ///
    /// It is the unbiased estimate of the tail probability, as in Bollen and Stine (1992), and can be 0. Use it to
    /// describe where a value lies, and [`compute_test_pvalue`](Self::compute_test_pvalue) to decide a test.
    pub fn compute_tail_proportion(&self, observed: f64) -> f64 {
        1.0 - self.count_below(observed) as f64 / self.len() as f64
    }

    /// Returns the [Monte Carlo p-value](compute_monte_carlo_pvalue) (b + 1)/(B + 1), where b values are at least
    /// `observed`.
    pub fn compute_test_pvalue(&self, observed: f64) -> f64 {
        compute_monte_carlo_pvalue(self.len() - self.count_below(observed), self.len())
    }

    /// Draws B of the values with replacement.
    pub fn resample(&self, rng: &mut impl Rng) -> Self {
        Self::from_valid_values((0..self.len()).map(|_| self.values[rng.random_range(0..self.len())]).collect())
    }
}

/// Returns (b + 1)/(B + 1) for b exceedances in B replications.
///
/// Counting the observed sample as one more replication keeps the test's size at or below its level for any B
/// (Phipson and Smyth, 2010).
pub(crate) fn compute_monte_carlo_pvalue(exceedance_count: usize, replication_count: usize) -> f64 {
    (exceedance_count + 1) as f64 / (replication_count + 1) as f64
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn quantiles_interpolate_between_order_statistics() {
        let distribution = EmpiricalDistribution::new(vec![7.0, 1.0, 10.0, 3.0]).unwrap();
        let actual = [0.0, 0.25, 0.5, 0.75, 1.0, 1.5].map(|probability| distribution.compute_quantile(probability));
        assert_eq!(actual, [1.0, 2.5, 5.0, 7.75, 10.0, 10.0]);
        assert_eq!(EmpiricalDistribution::new(vec![0.1, 0.1]).unwrap().compute_quantile(0.3), 0.1);
    }

    #[test]
    fn empty_or_nan_values_have_no_distribution() {
        assert!(EmpiricalDistribution::new(Vec::new()).is_none());
        assert!(EmpiricalDistribution::new(vec![1.0, f64::NAN]).is_none());
    }

    #[test]
    fn ties_count_towards_pvalues_but_not_rejections() {
        let distribution = EmpiricalDistribution::new(vec![1.0, 2.0, 2.0, 3.0]).unwrap();
        assert_eq!(distribution.compute_rejection_rate(2.0), 0.25);
        assert_eq!(distribution.compute_tail_proportion(2.0), 0.75);
        assert_eq!(distribution.compute_test_pvalue(2.0), 0.8);
        assert_eq!(distribution.compute_tail_proportion(4.0), 0.0);
        assert_eq!(distribution.compute_test_pvalue(4.0), 0.2);
    }

    #[test]
    fn both_quantile_errors_equal_the_binomial_error_for_uniform_values() {
        let distribution = EmpiricalDistribution::new((0..100).map(|i| f64::from(i) / 99.0).collect()).unwrap();
        assert_abs_diff_eq!(distribution.compute_quantile_error(0.9), 0.03, epsilon = 1e-12);
        assert_abs_diff_eq!(distribution.compute_quantile_half_width(0.9), 0.03, epsilon = 1e-12);
    }
}
