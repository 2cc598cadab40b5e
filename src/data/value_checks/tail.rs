//! Detection of conventional missing codes, such as 99, that are outliers in the tail of a column's distribution.

use super::rating_scale::{MAX_SCALE_POINT, is_short_scale};
use super::{ColumnDistribution, TailSide};
use crate::data::conventional_codes::{is_all_nines, is_conventional_code};
use crate::data::frequencies::{ValueCount, sum_counts};

/// The significance level, which is divided by the number of columns that have tails.
const SIGNIFICANCE_LEVEL: f64 = 4e-3;
/// The maximum p-value of the gap alone, so that a pile-up at a ceiling of 99 is not flagged.
const MAX_GAP_P_VALUE: f64 = 0.3;
/// The minimum gap, in units of the data's resolution, for a change of sign to count as evidence.
const MIN_SIGN_CHANGE_GAP: f64 = 3.5;
/// The number of observations before the gap from which the scale of the tail is estimated.
const TAIL_SAMPLE_SIZE: usize = 10;
/// The maximum number of independent coincidences: landing on a code, and each repeat of one.
const MAX_COINCIDENCES: usize = 3;
/// The factor on the p-value of a code such as 66 or 97, of which there are several for each 99.
const MINOR_CODE_FACTOR: f64 = 20.0;
/// The factor on the p-value of a negative integer among non-negative values.
const SIGN_CHANGE_FACTOR: f64 = 0.01;

pub(super) fn flag_distant_codes(distributions: &mut [ColumnDistribution]) {
    let has_tails = |distribution: &&ColumnDistribution| {
        distribution.values.len() > 2 * MAX_SCALE_POINT as usize || !distribution.is_complete
    };
    let significance_level = SIGNIFICANCE_LEVEL / distributions.iter().filter(has_tails).count().max(1) as f64;
    let lowest_fraction = find_lowest_fraction(distributions);
    for distribution in distributions {
        for side in [TailSide::Lower, TailSide::Upper, TailSide::Lower] {
            while let Some(count) = count_distant_codes(
                &side.orient_values(&distribution.values),
                side,
                lowest_fraction,
                significance_level,
            ) {
                distribution.flag_outermost(side, count);
            }
        }
    }
}

/// Returns the lowest value of any column that is neither an integer nor a code, or infinity.
fn find_lowest_fraction(distributions: &[ColumnDistribution]) -> f64 {
    let values = distributions.iter().flat_map(|distribution| &distribution.values).map(|entry| entry.value);
    values.filter(|&value| value.fract() != 0.0 && !is_conventional_code(value)).fold(f64::INFINITY, f64::min)
}

/// Returns the smallest number of outermost `values` that are codes and lie significantly far from the others.
fn count_distant_codes(
    values: &[ValueCount],
    side: TailSide,
    lowest_fraction: f64,
    significance_level: f64,
) -> Option<usize> {
    const MAX_CODE_COUNT: usize = 16;
    (1..values.len().saturating_sub(1).min(MAX_CODE_COUNT)).find(|&count| {
        let (inner, outer) = values.split_at(values.len() - count);
        compute_code_p_value(inner, outer, side, lowest_fraction).is_some_and(|p_value| p_value < significance_level)
    })
}

/// Returns the probability that the tail of `inner` yields the gap before `outer` and then lands on these codes, or
/// `None` if `outer` are not codes beyond a gap.
fn compute_code_p_value(
    inner: &[ValueCount],
    outer: &[ValueCount],
    side: TailSide,
    lowest_fraction: f64,
) -> Option<f64> {
    let codes = || outer.iter().map(|entry| side.orient_value(entry.value));
    let edge = inner[inner.len() - 1].value;
    let resolution = list_outer_differences(inner).take(3 * TAIL_SAMPLE_SIZE).fold(f64::INFINITY, f64::min);
    let relative_gap = (outer[0].value - edge) / resolution;
    // A negative value is ordinary in a continuous column if other continuous scores are lower still.
    let is_ordinary_negative = resolution < 1.0 && codes().all(|code| code > lowest_fraction);
    let changes_sign = side == TailSide::Lower
        && !is_ordinary_negative
        && edge <= 0.0
        && relative_gap >= MIN_SIGN_CHANGE_GAP
        && codes().all(|code| code < 0.0 && code.fract() == 0.0);
    // Small positive integers are ordinary at the lower end.
    let is_code =
        |code: f64| if side == TailSide::Lower && code > 0.0 { is_all_nines(code) } else { is_conventional_code(code) };
    // A single digit beside a short scale may be one of its points, which only the rules for scales can decide.
    let may_be_scale_point =
        outer[0].value.abs() <= MAX_SCALE_POINT && outer[0].value.fract() == 0.0 && is_short_scale(inner);
    if may_be_scale_point || !(changes_sign || codes().all(is_code)) {
        return None;
    }
    let outer_count = sum_counts(outer);
    let gap_p_value = compute_gap_p_value(inner, outer[0].value, outer_count);
    if gap_p_value >= if changes_sign { 1.0 } else { MAX_GAP_P_VALUE } {
        return None;
    }
    let coincidence_count = (outer_count - outer.len() + 1).min(MAX_COINCIDENCES);
    let coincidence_probability = relative_gap.recip().min(1.0).powi(coincidence_count as i32);
    let prior_factor = match (changes_sign && codes().all(is_conventional_code), codes().all(is_all_nines)) {
        (true, _) => SIGN_CHANGE_FACTOR,
        (false, true) => 1.0,
        (false, false) => MINOR_CODE_FACTOR * outer.len() as f64,
    };
    Some(gap_p_value * coincidence_probability * prior_factor)
}

/// Returns the differences between consecutive `values`, from the last inwards.
fn list_outer_differences(values: &[ValueCount]) -> impl Iterator<Item = f64> {
    values.array_windows().rev().map(|[a, b]| b.value - a.value)
}

/// Returns the probability, under a Pareto tail, that `outer_count` observations lie at or beyond `outer_value` while
/// the next ones are the last of `inner`, which has at least two ascending values.
///
/// Logarithms of a Pareto sample are exponential, so the spacing below the i-th largest is Eᵢ/i with independent
/// exponential Eᵢ. For m outer observations, the gap exceeds R times the span of the next k with probability
/// ∏ i/(i + mR) over i = m + 1, …, m + k. Lighter tails make this conservative.
pub(super) fn compute_gap_p_value(inner: &[ValueCount], outer_value: f64, outer_count: usize) -> f64 {
    // Each value denotes an interval as wide as the nearest steps.
    let step = list_outer_differences(inner).take(2).fold(f64::INFINITY, f64::min);
    let origin = inner[0].value - step;
    let transform = |value: f64| (value - origin).ln();
    let mut tail_count = 0;
    let mut tail_start = inner[inner.len() - 1].value;
    for entry in inner.iter().rev() {
        if tail_count > TAIL_SAMPLE_SIZE {
            break;
        }
        tail_count += entry.count;
        tail_start = entry.value;
    }
    let edge = transform(inner[inner.len() - 1].value + step / 2.0);
    let ratio = (transform(outer_value - step / 2.0) - edge) / (edge - transform(tail_start - step / 2.0));
    if ratio.is_nan() || ratio <= 0.0 {
        return 1.0;
    }
    let ranks = (outer_count + 1..).take(TAIL_SAMPLE_SIZE.min(tail_count - 1));
    ranks.map(|rank| rank as f64 / (rank as f64 + outer_count as f64 * ratio)).product()
}
