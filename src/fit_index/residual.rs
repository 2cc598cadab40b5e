//! The residual-based fit indices SRMR, RMR and WRMR: root mean squares of sample minus implied moments.

use super::keep_finite;
use crate::moments::{Family, FitStatistics, GroupStatistics};

/// The number of row sums that are kept on the stack at one time.
const BLOCK_ROW_COUNT: usize = 64;

/// Computes the SRMR from the covariances and, unless there are ordinal items, the means.
pub(super) fn compute_srmr(statistics: &FitStatistics) -> Option<f64> {
    average_over_groups(statistics, |group| {
        let variance = |i: usize| group.sample.covariance[(i, i)];
        Some(SumOfSquares::from_covariances_and_means(group, |i| 1.0 / variance(i)).root_mean())
    })
}

/// Computes the RMR. As in lavaan, an ordinal model counts its thresholds and slopes instead of means.
pub(super) fn compute_rmr(statistics: &FitStatistics) -> Option<f64> {
    average_over_groups(statistics, |group| {
        let sample = &group.sample;
        let implied = &group.implied;
        let mut squares = SumOfSquares::from_covariances_and_means(group, |_| 1.0);
        squares.add(sample.thresholds.as_slice(), implied.thresholds.as_slice(), |_| 1.0);
        squares.add(sample.slopes.as_slice(), implied.slopes.as_slice(), |_| 1.0);
        Some(squares.root_mean())
    })
}

/// Computes the WRMR. With diagonal weights, T is the sum of the squared residuals over their sampling variances.
pub(super) fn compute_wrmr(statistics: &FitStatistics) -> Option<f64> {
    if statistics.family != Family::LeastSquares || !statistics.groups.first()?.layout.is_ordinal() {
        return None;
    }
    keep_finite((statistics.test.statistic / count_observed_moments(statistics)).sqrt())
}

/// Counts the observed moments of all groups, including those of covariates.
pub(super) fn count_observed_moments(statistics: &FitStatistics) -> f64 {
    let layouts = statistics.groups.iter().map(|group| &group.layout);
    layouts.map(|layout| layout.moment_count() as f64 - layout.unobserved_pairs().len() as f64).sum()
}

/// Returns the mean of the groups' values, weighted by size. `compute_value` is only called on moments of valid shape.
pub(super) fn average_over_groups(
    statistics: &FitStatistics,
    mut compute_value: impl FnMut(&GroupStatistics) -> Option<f64>,
) -> Option<f64> {
    let mut compute_weighted_value = |group: &GroupStatistics| {
        // The residuals of two levels have no common scale, so they have no joint index.
        if has_valid_shapes(group) && !group.layout.has_levels() {
            Some(group.n as f64 * compute_value(group)?)
        } else {
            None
        }
    };
    keep_finite(statistics.groups.iter().map(&mut compute_weighted_value).sum::<Option<f64>>()? / statistics.n() as f64)
}

/// Whether the moments match the layout. The fields are public and deserialisable, so nothing else guarantees this.
fn has_valid_shapes(GroupStatistics { layout, sample, implied, .. }: &GroupStatistics) -> bool {
    let has_pair = |&(i, j): &(usize, usize)| i.max(j) < layout.variables().len();
    sample.has_shape(layout) && implied.has_shape(layout) && layout.unobserved_pairs().iter().all(has_pair)
}

/// A sum of squared residuals and their number.
struct SumOfSquares {
    sum: f64,
    count: f64,
}

impl SumOfSquares {
    /// Multiplies each square by the `weight` of its variables. Pairs that were never observed together are omitted.
    fn from_covariances_and_means(group: &GroupStatistics, weight: impl Fn(usize) -> f64) -> Self {
        let layout = &group.layout;
        let sample = &group.sample;
        let implied = &group.implied;
        let p = layout.variables().len();
        let mut squares = Self {
            sum: sum_lower_triangle_squares(p, sample.covariance.as_slice(), implied.covariance.as_slice(), &weight),
            count: (p * (p + 1) / 2) as f64,
        };
        for &(i, j) in layout.unobserved_pairs() {
            squares.sum -= (sample.covariance[(i, j)] - implied.covariance[(i, j)]).powi(2) * weight(i) * weight(j);
            squares.count -= 1.0;
        }
        if layout.has_means() && !layout.is_ordinal() {
            squares.add(sample.means.as_slice(), implied.means.as_slice(), weight);
        }
        squares
    }

    fn add(&mut self, sample: &[f64], implied: &[f64], weight: impl Fn(usize) -> f64) {
        self.sum += sample.iter().zip(implied).enumerate().map(|(i, (s, m))| (s - m).powi(2) * weight(i)).sum::<f64>();
        self.count += sample.len() as f64;
    }

    fn root_mean(&self) -> f64 {
        // Subtracting the unobserved pairs can leave a negative rounding error.
        (self.sum / self.count).abs().sqrt()
    }
}

/// Σ wᵢ wⱼ (sᵢⱼ − σᵢⱼ)² over j ≤ i. One sum per row keeps the inner loop free of a reduction, so that it vectorises.
fn sum_lower_triangle_squares(p: usize, sample: &[f64], implied: &[f64], weight: impl Fn(usize) -> f64) -> f64 {
    let mut total = 0.0;
    for start in (0..p).step_by(BLOCK_ROW_COUNT) {
        let end = p.min(start + BLOCK_ROW_COUNT);
        let mut row_sums = [0.0; BLOCK_ROW_COUNT];
        for column in 0..end {
            let first = column.max(start);
            let column_weight = weight(column);
            let entries = column * p + first..column * p + end;
            for ((row, s), m) in
                row_sums[first - start..].iter_mut().zip(&sample[entries.clone()]).zip(&implied[entries])
            {
                *row += (s - m) * (s - m) * column_weight;
            }
        }
        total += (start..end).zip(row_sums).map(|(i, row)| row * weight(i)).sum::<f64>();
    }
    total
}
