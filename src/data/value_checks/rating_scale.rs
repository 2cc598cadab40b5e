//! Detection of undeclared missing codes outside a short rating scale, such as 9 or -1 beside the responses 1 to 5.
//!
//! A scale ends abruptly: its last point is frequent and the next never occurs. The frequencies of a count decay
//! gradually, so a gap in its tail is no evidence. Items that share a scale pool their evidence.

use super::{ColumnDistribution, TailSide, are_integers};
use crate::data::conventional_codes::is_conventional_code;
use crate::data::frequencies::{ValueCount, sum_counts};

/// The highest point of the longest scale, which is also its maximum length.
pub(super) const MAX_SCALE_POINT: f64 = 10.0;
/// The significance level for conventional codes. For the evidence of one column it is divided by their number.
const CODE_SIGNIFICANCE_LEVEL: f64 = 1e-3;
/// The significance level for any other value.
const OTHER_SIGNIFICANCE_LEVEL: f64 = 1e-5;
/// The factor on the p-value of negative codes beside a non-negative scale.
const SIGN_CHANGE_FACTOR: f64 = 0.05;
/// The maximum proportion of a column that codes near its scale may make up. More frequent values are scale points.
const MAX_CODE_PROPORTION: f64 = 0.25;
/// The maximum proportion of a column for flagged values that are not conventional codes.
const MAX_OTHER_PROPORTION: f64 = 0.1;
/// The minimum number of observations on a scale for a rule that depends on its range alone.
const MIN_SCALE_OBSERVATIONS: usize = 20;
/// The maximum number of columns that share a code beyond the scale. More are a subscale with a range of its own.
const MAX_COLUMNS_WITH_CODE: usize = 2;

/// Whether the ascending `values` are integers that span at most [`MAX_SCALE_POINT`].
pub(super) fn is_short_scale(values: &[ValueCount]) -> bool {
    matches!(values, [first, .., last] if last.value - first.value <= MAX_SCALE_POINT) && are_integers(values)
}

pub(super) fn flag_values_outside_scales(distributions: &mut [ColumnDistribution]) {
    for side in [TailSide::Upper, TailSide::Lower] {
        flag_outermost_values(distributions, side, count_values_beyond_gap);
    }
    flag_outermost_values(distributions, TailSide::Lower, count_adjacent_negative_codes);
    for side in [TailSide::Upper, TailSide::Lower] {
        flag_outermost_values(distributions, side, count_codes_beyond_shared_scale);
    }
}

/// A column of integers whose values are negated if `side` is the lower one, so that the examined tail comes last.
struct OrientedColumn<'a> {
    distribution: &'a ColumnDistribution<'a>,
    side: TailSide,
    /// Never empty.
    values: Vec<ValueCount>,
    observation_count: usize,
}

impl OrientedColumn<'_> {
    fn count_where(&self, predicate: impl Fn(f64) -> bool) -> usize {
        self.values.iter().filter(|entry| predicate(entry.value)).map(|entry| entry.count).sum()
    }

    fn count_at(&self, value: f64) -> usize {
        self.count_where(|other| other == value)
    }

    fn is_code(&self, value: f64) -> bool {
        is_conventional_code(self.side.orient_value(value))
    }

    /// The first and last oriented values.
    fn bounds(&self) -> [f64; 2] {
        [self.values[0].value, self.values[self.values.len() - 1].value]
    }
}

/// Applies `rule` to each column of integers. It receives that column and all such columns, and returns how many
/// outermost values to flag. All columns are judged before any changes, so their order does not matter.
fn flag_outermost_values(
    distributions: &mut [ColumnDistribution],
    side: TailSide,
    rule: fn(&OrientedColumn, &[OrientedColumn]) -> Option<usize>,
) {
    let indices: Vec<usize> = (0..distributions.len()).filter(|&index| distributions[index].is_discrete()).collect();
    let orient = |&index: &usize| {
        let distribution = &distributions[index];
        let values = side.orient_values(&distribution.values);
        OrientedColumn { distribution, side, observation_count: sum_counts(&values), values }
    };
    let columns: Vec<OrientedColumn> = indices.iter().map(orient).collect();
    let counts: Vec<Option<usize>> = columns.iter().map(|column| rule(column, &columns)).collect();
    for (index, count) in indices.into_iter().zip(counts) {
        distributions[index].flag_outermost(side, count.unwrap_or(0));
    }
}

/// Returns the largest number of outermost values that a significant gap separates from a scale.
fn count_values_beyond_gap(column: &OrientedColumn, columns: &[OrientedColumn]) -> Option<usize> {
    const MAX_OUTER_VALUES: usize = 9;
    let values = &column.values;
    // Negative codes may still precede the scale when its upper end is judged.
    let has_negative_codes = column.side == TailSide::Upper
        && values[0].value < -5.0
        && (column.count_at(-1.0) == 0 || column.count_at(0.0) == 0);
    let scale_start = if has_negative_codes { values.partition_point(|entry| entry.value < 0.0) } else { 0 };
    let max_count = (values.len() - scale_start).saturating_sub(2).min(MAX_OUTER_VALUES);
    (1..=max_count).rev().find(|&count| {
        let (scale, outer) = values[scale_start..].split_at(values.len() - scale_start - count);
        let gap = ScaleGap { column, scale, outer };
        gap.is_candidate(columns) && gap.is_significant(columns)
    })
}

/// A division of a column's values into a scale and the values beyond it.
struct ScaleGap<'a> {
    column: &'a OrientedColumn<'a>,
    scale: &'a [ValueCount],
    outer: &'a [ValueCount],
}

impl ScaleGap<'_> {
    /// The last observed point of the scale.
    fn edge(&self) -> f64 {
        self.scale[self.scale.len() - 1].value
    }

    /// The first value beyond the gap.
    fn outer_start(&self) -> f64 {
        self.outer[0].value
    }

    /// The number of unobserved integers in the gap.
    fn width(&self) -> f64 {
        self.outer_start() - self.edge() - 1.0
    }

    fn has_only_codes(&self) -> bool {
        self.outer.iter().all(|entry| self.column.is_code(entry.value))
    }

    fn changes_sign(&self) -> bool {
        self.column.side == TailSide::Lower && self.edge() <= 0.0 && self.outer_start() > 0.0
    }

    /// Whether the values before the gap could be a rating scale, and those after it no part of one.
    fn is_candidate(&self, columns: &[OrientedColumn]) -> bool {
        const MIN_WIDE_GAP: f64 = 3.0;
        let is_in_range = self.scale.iter().all(|entry| entry.value.abs() <= MAX_SCALE_POINT);
        if self.width() < 1.0 || !is_in_range || !is_short_scale(self.scale) || self.has_labelled_points() {
            return false;
        }
        let proportion = sum_counts(self.outer) as f64 / self.column.observation_count as f64;
        if !self.has_only_codes() {
            // A value that most items have is one of their scores, as in the scoring 0, 1, 2, 5.
            let sharing_count = columns.iter().filter(|other| other.count_at(self.outer_start()) > 0).count();
            return proportion <= MAX_OTHER_PROPORTION && 2 * sharing_count <= columns.len().max(2);
        }
        // A bipolar scale may omit its midpoint.
        let highest_point = -self.scale[0].value;
        let is_bipolar =
            |other: &OrientedColumn| (1..=highest_point as u8).all(|point| other.count_at(point.into()) > 0);
        if self.changes_sign()
            && self.column.bounds()[1] <= highest_point
            && highest_point <= 5.0
            && columns.iter().any(is_bipolar)
        {
            return false;
        }
        // Days per week have a peak at 7, and 6 is rare.
        let is_week =
            self.column.side == TailSide::Upper && self.scale[0].value == 0.0 && self.column.bounds()[1] == 7.0;
        if is_week && self.edge() >= 4.0 {
            return false;
        }
        // A filter question can leave a distant code in most rows.
        proportion <= MAX_CODE_PROPORTION
            || self.width() >= MIN_WIDE_GAP && sum_counts(self.scale) >= MIN_SCALE_OBSERVATIONS
    }

    /// Whether the file labels every integer from the edge to the last outer value, which makes them one scale.
    fn has_labelled_points(&self) -> bool {
        let OrientedColumn { distribution, side, .. } = self.column;
        let has_label = |point: f64| distribution.column.metadata.find_value_label(side.orient_value(point)).is_some();
        let last = self.column.bounds()[1];
        last <= MAX_SCALE_POINT && (self.edge() as i32..=last as i32).all(|point| has_label(point.into()))
    }

    fn is_significant(&self, columns: &[OrientedColumn]) -> bool {
        let has_only_codes = self.has_only_codes();
        let significance_level = match (has_only_codes, self.changes_sign()) {
            (true, true) => CODE_SIGNIFICANCE_LEVEL / SIGN_CHANGE_FACTOR,
            (true, false) => CODE_SIGNIFICANCE_LEVEL,
            (false, _) => OTHER_SIGNIFICANCE_LEVEL,
        };
        // No bipolar scale reaches further below zero than above it, and none reaches -6.
        let is_beyond_bipolar_range =
            self.changes_sign() && self.outer_start() > (-self.scale[0].value).clamp(3.0, 5.0);
        if has_only_codes && is_beyond_bipolar_range && sum_counts(self.scale) >= MIN_SCALE_OBSERVATIONS {
            return true;
        }
        // Other items may reach points of the scale that this one lacks.
        let min_pooled_columns = if has_only_codes { 2 } else { 3 };
        let mut edges = (self.edge() as i32..=(self.outer_start() - 2.0).min(MAX_SCALE_POINT) as i32).map(f64::from);
        let is_significant_when_pooled = edges.any(|edge| {
            self.pool_counts(edge, columns).is_some_and(|counts| {
                counts.column_count >= min_pooled_columns && self.compute_p_value(edge, &counts) < significance_level
            })
        });
        is_significant_when_pooled || self.is_significant_alone(columns, significance_level / columns.len() as f64)
    }

    fn is_significant_alone(&self, columns: &[OrientedColumn], significance_level: f64) -> bool {
        const MAX_CHANCE_GAP: f64 = 2.0;
        let edge = self.edge();
        let last = self.column.bounds()[1];
        if !self.has_only_codes() && self.outer_start().abs() <= 2.0 * MAX_SCALE_POINT {
            return false;
        }
        // If most items use the points in a narrow gap and end where this one does, they are unobserved by chance.
        let fills_gap = |other: &&OrientedColumn| {
            other.bounds()[1] >= last && other.count_where(|value| edge < value && value < self.outer_start()) > 0
        };
        if self.width() <= MAX_CHANCE_GAP && 2 * columns.iter().filter(fills_gap).count() >= columns.len() {
            return false;
        }
        let mut counts = EdgeCounts::default();
        counts.add_column(self.column, edge, self.outer);
        self.compute_p_value(edge, &counts) < significance_level
    }

    /// Sums the counts of the columns that end at `edge` or before, apart from codes. Returns `None` if a column has
    /// a few other values beyond `edge`, which shows that the columns have tails. A column with many is on another
    /// scale.
    fn pool_counts(&self, edge: f64, columns: &[OrientedColumn]) -> Option<EdgeCounts> {
        const MIN_OTHER_SCALE_COUNT: usize = 5;
        const MIN_OTHER_SCALE_PROPORTION: f64 = 0.04;
        let mut counts = EdgeCounts::default();
        for other in columns {
            let is_beyond_gap = |value: f64| {
                value > edge + 1.0 && (other.is_code(value) || self.outer.iter().any(|entry| entry.value == value))
            };
            let excess_count = other.count_where(|value| value > edge && !is_beyond_gap(value));
            if excess_count == 0 {
                counts.add_column(other, edge, self.outer);
            } else if excess_count < MIN_OTHER_SCALE_COUNT
                || (excess_count as f64) < MIN_OTHER_SCALE_PROPORTION * other.observation_count as f64
            {
                return None;
            }
        }
        Some(counts)
    }

    /// Returns the probability of the counts under the Pareto tail that makes them most likely.
    ///
    /// With c observations at the edge, m beyond the gap, d repeats among those and a survival probability r per point,
    /// it is C(c + m, m) (1 − r)^(c + d) r^(tm), where t is the width of edge and gap together on the log scale, in
    /// units of the edge's. The last two points bound r from below, since a smooth tail does not steepen abruptly.
    fn compute_p_value(&self, edge: f64, counts: &EdgeCounts) -> f64 {
        if counts.at_edge == 0 || counts.before_edge == 0 {
            return 1.0;
        }
        let edge_start = edge - self.scale[0].value + 0.5;
        let log_width = |end: f64| ((end - edge + edge_start) / edge_start).ln();
        let edge_count = counts.at_edge as f64;
        let outer_count = counts.beyond_gap as f64;
        let survivals = outer_count * log_width(self.outer_start()) / log_width(edge + 1.0);
        let failures = edge_count + (outer_count - self.outer.len() as f64);
        let min_survival = (edge_count / counts.before_edge as f64).min(1.0) / 3.0;
        let survival = (survivals / (survivals + failures)).max(min_survival);
        let log_binomial = libm::lgamma(edge_count + outer_count + 1.0)
            - libm::lgamma(edge_count + 1.0)
            - libm::lgamma(outer_count + 1.0);
        (log_binomial + failures * (1.0 - survival).ln() + survivals * survival.ln()).exp()
    }
}

/// The observations around the end of a scale, summed over columns.
#[derive(Default)]
struct EdgeCounts {
    before_edge: usize,
    at_edge: usize,
    beyond_gap: usize,
    /// The number of columns that reach the edge.
    column_count: usize,
}

impl EdgeCounts {
    fn add_column(&mut self, column: &OrientedColumn, edge: f64, outer: &[ValueCount]) {
        self.before_edge += column.count_at(edge - 1.0);
        self.at_edge += column.count_at(edge);
        self.beyond_gap += outer.iter().map(|entry| column.count_at(entry.value)).sum::<usize>();
        self.column_count += usize::from(column.count_at(edge) > 0);
    }
}

/// Returns the number of codes such as -1 and -2 below a scale or count that starts at 0.
///
/// No gap separates them, so the evidence is a range that no bipolar scale has, with a floor at 0, an abrupt upper
/// end, or other columns that stop at 0. The columns are oriented to the lower side: these codes are positive, and the
/// scale is not.
fn count_adjacent_negative_codes(column: &OrientedColumn, columns: &[OrientedColumn]) -> Option<usize> {
    const MIN_EXPECTED_BEYOND_END: f64 = 8.0;
    let [first, last] = column.bounds();
    let highest_point = -first;
    let proportion = column.count_where(|value| value > 0.0) as f64 / column.observation_count as f64;
    if !(1.0..=9.0).contains(&last) || highest_point < 3.0 * last || proportion > MAX_CODE_PROPORTION {
        return None;
    }
    let is_centred = |other: &OrientedColumn| other.bounds()[1] > 1.0 && -other.bounds()[0] < 2.0 * other.bounds()[1];
    if columns.iter().any(is_centred) {
        return None;
    }
    let pool_count = |value: f64| -> f64 {
        columns.iter().filter(|other| other.bounds()[0] == first).map(|other| other.count_at(value) as f64).sum()
    };
    let zero_count = column.count_at(0.0);
    let is_mode = column.values.iter().all(|entry| entry.count <= zero_count);
    // A rounded symmetric variable with its mode at 0 has about as many values below it as above.
    let is_skewed = column.count_where(|value| value < 0.0) >= 3 * column.count_where(|value| value > 0.0);
    let has_floor = is_mode && is_skewed && zero_count >= MIN_SCALE_OBSERVATIONS;
    // The scales from -3 to 3 and from -5 to 5 are common, and their lowest points may go unchosen.
    let expected_beyond_end = pool_count(first) * (pool_count(first) / pool_count(first + 1.0)).min(1.0) / 3.0;
    let has_abrupt_end = highest_point <= MAX_SCALE_POINT
        && ![3.0, 5.0].contains(&highest_point)
        && expected_beyond_end >= MIN_EXPECTED_BEYOND_END
        && !columns.iter().any(|other| other.bounds()[0] == first - 1.0);
    let nonnegative_columns = columns.iter().filter(|other| other.bounds()[1] == 0.0);
    let is_confined = columns.iter().filter(|other| other.bounds()[1] > 0.0).count() <= MAX_COLUMNS_WITH_CODE
        && is_confined_to_column(column, 1.0, nonnegative_columns);
    (has_floor || has_abrupt_end || is_confined).then(|| column.values.iter().filter(|entry| entry.value > 0.0).count())
}

/// Returns 1 if an item has a 0, or an 8, next to a scale of 1 to k, or 1 to 7, that nearly all other items keep to.
fn count_codes_beyond_shared_scale(column: &OrientedColumn, columns: &[OrientedColumn]) -> Option<usize> {
    let [first, code] = column.bounds();
    let is_standard_range = match column.side {
        TailSide::Lower => code == 0.0 && (-7.0..=-3.0).contains(&first),
        TailSide::Upper => code == 8.0 && first == 1.0,
    };
    let code_count = column.count_at(code);
    let is_rare = code_count as f64 <= MAX_CODE_PROPORTION * column.observation_count as f64;
    let has_label = column.distribution.column.metadata.find_value_label(column.side.orient_value(code)).is_some();
    if !column.distribution.role.is_item() || !is_standard_range || !is_rare || has_label {
        return None;
    }
    let items = || columns.iter().filter(|other| other.distribution.role.is_item());
    let with_code_count = items().filter(|other| other.bounds()[1] == code).count();
    let has_longer_scale = items().any(|other| other.bounds()[1] > code && other.count_at(code) > 0);
    let without_code = items().filter(|other| other.bounds() == [first, code - 1.0]);
    (with_code_count <= MAX_COLUMNS_WITH_CODE && !has_longer_scale && is_confined_to_column(column, code, without_code))
        .then_some(1)
}

/// Whether `column` has `value` too often for `others` to lack it by chance. If it were a point of a scale that they
/// share, it would be spread over the columns as its inner neighbour is.
fn is_confined_to_column<'a>(
    column: &OrientedColumn,
    value: f64,
    others: impl Iterator<Item = &'a OrientedColumn<'a>>,
) -> bool {
    const MIN_OTHER_COLUMNS: usize = 3;
    const SIGNIFICANCE_LEVEL: f64 = 1e-4;
    let neighbour_counts: Vec<usize> = others.map(|other| other.count_at(value - 1.0)).collect();
    let column_count = (column.count_at(value) + column.count_at(value - 1.0)) as f64;
    let column_proportion = column_count / (column_count + neighbour_counts.iter().sum::<usize>() as f64);
    neighbour_counts.len() >= MIN_OTHER_COLUMNS
        && column_proportion.powf(column.count_at(value) as f64) < SIGNIFICANCE_LEVEL
}
