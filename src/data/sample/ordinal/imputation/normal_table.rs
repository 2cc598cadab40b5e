//! The standard normal distribution by linear interpolation in tables.
//!
//! A chain evaluates it millions of times and needs only four digits, far below its Monte Carlo error.

use std::sync::LazyLock;

use crate::numeric::bivariate_normal::lanes::compute_interval_probability;
use crate::numeric::distribution::{normal_cdf, normal_pdf, normal_quantile};

/// The distribution function is tabulated from minus this to plus this, and is constant beyond.
const MAX_ABS_NODE: f64 = 9.0;
const NODES_PER_UNIT: f64 = 128.0;
/// The table is not used for an interval that lies wholly below this, or above its negative.
const TAIL_CUTOFF: f64 = -7.0;

/// The quantile is tabulated at the floats whose bits below this position are zero: 64 nodes per power of two.
const QUANTILE_SHIFT: u32 = 46;
/// 2⁻⁶⁴, which is below Φ(−`MAX_ABS_NODE`).
const MIN_TAIL_PROBABILITY: f64 = 1.0 / (1_u128 << 64) as f64;
const FIRST_QUANTILE_NODE: u64 = MIN_TAIL_PROBABILITY.to_bits() >> QUANTILE_SHIFT;

pub(super) struct NormalTable {
    /// Φ and φ at each node.
    distribution: Box<[[f64; 2]]>,
    quantiles: Box<[f64]>,
}

pub(super) static NORMAL_TABLE: LazyLock<NormalTable> = LazyLock::new(|| {
    let nodes = (0..=(2.0 * MAX_ABS_NODE * NODES_PER_UNIT) as u32 + 1)
        .map(|index| f64::from(index) / NODES_PER_UNIT - MAX_ABS_NODE);
    let probabilities = (FIRST_QUANTILE_NODE..=(0.5_f64.to_bits() >> QUANTILE_SHIFT) + 1)
        .map(|node| f64::from_bits(node << QUANTILE_SHIFT));
    NormalTable {
        distribution: nodes.map(|x| [normal_cdf(x), normal_pdf(x)]).collect(),
        quantiles: probabilities.map(normal_quantile).collect(),
    }
});

impl NormalTable {
    /// The quantile at `uniform` of the distribution restricted to the finite interval `lower..=upper`.
    #[inline(always)]
    pub(super) fn compute_truncated_quantile(&self, lower: f64, upper: f64, uniform: f64) -> f64 {
        let [start, end, sign] = mirror_interval(lower, upper);
        let fraction = 0.5 + sign * (uniform - 0.5);
        if end < TAIL_CUTOFF {
            // So far out, the distance from the nearer bound is exponential.
            return sign * (end - fraction.ln() / end).max(start);
        }
        let [start_probability, _] = self.interpolate_distribution(start);
        let [end_probability, _] = self.interpolate_distribution(end);
        sign * self
            .interpolate_quantile(start_probability + fraction * (end_probability - start_probability))
            .max(start)
            .min(end)
    }

    /// Returns the derivatives of the interval's log-probability with respect to `lower` and `upper`.
    #[inline(always)]
    pub(super) fn compute_bound_scores(&self, lower: f64, upper: f64) -> [f64; 2] {
        let [start, end, sign] = mirror_interval(lower, upper);
        if end < TAIL_CUTOFF {
            let [_, lower_score, upper_score] = compute_interval_probability(lower, upper);
            return [lower_score, upper_score];
        }
        let [start_probability, start_density] = self.interpolate_distribution(start);
        let [end_probability, end_density] = self.interpolate_distribution(end);
        // An infinite bound must have a score of exactly 0, because the information multiplies the two.
        let start_density = if start > -MAX_ABS_NODE { start_density } else { 0.0 };
        let end_density = if end < MAX_ABS_NODE { end_density } else { 0.0 };
        let inverse = 1.0 / (end_probability - start_probability);
        if sign > 0.0 {
            [-start_density * inverse, end_density * inverse]
        } else {
            [-end_density * inverse, start_density * inverse]
        }
    }

    /// Φ(x) and φ(x).
    #[inline(always)]
    fn interpolate_distribution(&self, x: f64) -> [f64; 2] {
        let bounded = if x > -MAX_ABS_NODE { x } else { -MAX_ABS_NODE };
        let position = ((if bounded < MAX_ABS_NODE { bounded } else { MAX_ABS_NODE }) + MAX_ABS_NODE) * NODES_PER_UNIT;
        let index = position as i32;
        let fraction = position - index as f64;
        let left = self.distribution[index as usize];
        let right = self.distribution[index as usize + 1];
        [left[0] + fraction * (right[0] - left[0]), left[1] + fraction * (right[1] - left[1])]
    }

    #[inline(always)]
    fn interpolate_quantile(&self, probability: f64) -> f64 {
        let complement = 1.0 - probability;
        let tail = if complement < probability { complement } else { probability };
        let bits = (if tail > MIN_TAIL_PROBABILITY { tail } else { MIN_TAIL_PROBABILITY }).to_bits();
        let index = ((bits >> QUANTILE_SHIFT) - FIRST_QUANTILE_NODE) as usize;
        let fraction = (bits & ((1 << QUANTILE_SHIFT) - 1)) as i64 as f64 / (1_u64 << QUANTILE_SHIFT) as f64;
        let left = self.quantiles[index];
        (left + fraction * (self.quantiles[index + 1] - left)).copysign(probability - 0.5)
    }
}

/// Probabilities keep their relative accuracy in the lower tail only, so an interval whose midpoint is above zero is
/// mirrored. Returns its bounds and −1 if it was mirrored, or else 1.
#[inline(always)]
fn mirror_interval(lower: f64, upper: f64) -> [f64; 3] {
    let start = if lower < -upper { lower } else { -upper };
    let end = if upper < -lower { upper } else { -lower };
    [start, end, 1.0_f64.copysign(-(lower + upper))]
}

#[cfg(test)]
mod tests {
    use approx::{assert_abs_diff_eq, assert_relative_eq};

    use super::*;

    #[test]
    fn truncated_quantiles_average_to_the_closed_form_mean() {
        // (φ(a) − φ(b)) / (Φ(b) − Φ(a)). The exponential tail is accurate to 2/a³.
        for (lower, upper, expected, tolerance) in [
            (0.0, 1e30, 0.797_885, 2e-4),
            (-1.0, 2.0, 0.229_637, 2e-4),
            (-1e30, 1e30, 0.0, 2e-4),
            (5.0, 1e30, 5.186_504, 2e-4),
            (-1e30, -10.0, -10.098_093, 2e-3),
        ] {
            let uniforms = (0..20_000).map(|k| (f64::from(k) + 0.5) / 2e4);
            let quantiles: Vec<_> =
                uniforms.map(|u| NORMAL_TABLE.compute_truncated_quantile(lower, upper, u)).collect();
            assert!(quantiles.is_sorted());
            assert!(quantiles.iter().all(|z| (lower..=upper).contains(z)));
            assert_abs_diff_eq!(quantiles.iter().sum::<f64>() / 2e4, expected, epsilon = tolerance);
        }
    }

    #[test]
    fn bound_scores_match_the_exact_ones() {
        for [lower, upper] in [[-1e30, 0.3], [1.7, 1e30], [-0.4, 0.21], [2.03, 3.1], [-6.5, -5.55], [-1e30, 1e30]] {
            let expected = compute_interval_probability(lower, upper);
            assert_relative_eq!(
                NORMAL_TABLE.compute_bound_scores(lower, upper)[..],
                expected[1..],
                max_relative = 1e-3
            );
        }
    }
}
