//! Validation of the missing codes that are declared for all columns: none may also be a valid value, as 9 is among
//! children's ages.

use super::labels::is_non_response;
use super::rating_scale::is_short_scale;
use super::tail::compute_gap_p_value;
use super::{ColumnRole, TailSide, are_integers, shorten_float};
use crate::base::error::ReadError;
use crate::data::column::Column;
use crate::data::frequencies::ValueCount;

/// The position of a code relative to the other values of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum CodePosition {
    /// Between its minimum and maximum.
    Inside,
    /// Beyond them, where a valid value could be.
    Adjacent,
    /// Beyond a gap.
    Distant,
    /// No plausible value for another reason, such as its label or its rarity.
    Implausible,
}

/// The cells of one column that a code matches.
struct CodeMatch<'a> {
    name: &'a str,
    role: ColumnRole,
    count: usize,
    position: CodePosition,
}

/// Fails if a code that was declared for all columns is a plausible value of some of `columns`.
///
/// Items may have a code inside or next to their scale, such as 0 or a midpoint for "don't know". That is taken as
/// intended, unless the other items indicate that the code belongs to them.
pub(super) fn validate_global_codes(columns: &[(&str, ColumnRole, &Column)]) -> Result<(), ReadError> {
    let mut codes: Vec<f64> =
        columns.iter().flat_map(|(.., column)| &column.metadata.global_codes).map(|code| code.value).collect();
    codes.sort_by(f64::total_cmp);
    codes.dedup();
    let item_count = columns.iter().filter(|(_, role, _)| role.is_item()).count();
    for code in codes {
        let matches: Vec<CodeMatch> = (columns.iter())
            .filter_map(|&(name, role, column)| {
                let entry = *column.metadata.global_codes.iter().find(|entry| entry.value == code)?;
                let position = locate_code(column, role, &column.frequencies().values, entry);
                Some(CodeMatch { name, role, count: entry.count, position })
            })
            .collect();
        let count_items = |position| matches.iter().filter(|m| m.role.is_item() && m.position == position).count();
        let has_distant_items = count_items(CodePosition::Distant) > 0;
        let has_inside_majority = 2 * count_items(CodePosition::Inside) > item_count;
        let (ambiguous, others): (Vec<&CodeMatch>, Vec<&CodeMatch>) = matches.iter().partition(|m| match m.position {
            CodePosition::Inside => !m.role.is_item() || has_distant_items || !has_inside_majority,
            CodePosition::Adjacent => !m.role.is_item() || has_distant_items,
            CodePosition::Implausible | CodePosition::Distant => false,
        });
        if !ambiguous.is_empty() {
            let list_names = |matches: &[&CodeMatch]| matches.iter().map(|m| m.name.to_owned()).collect();
            return Err(ReadError::AmbiguousMissingCode {
                code: shorten_float(code),
                count: ambiguous.iter().map(|m| m.count).sum(),
                columns: list_names(&ambiguous),
                other_columns: list_names(&others),
            });
        }
    }
    Ok(())
}

/// Whether the suspect value `code` would be unambiguous in `column`, even as a covariate, once it and the other
/// `suspect_values` of the column are declared for all columns.
pub(super) fn is_safe_global_code(column: &Column, code: f64, suspect_values: &[f64]) -> bool {
    let (suspects, valid): (Vec<ValueCount>, Vec<ValueCount>) =
        column.frequencies().values.iter().partition(|entry| suspect_values.contains(&shorten_float(entry.value)));
    let count = suspects.iter().find(|entry| shorten_float(entry.value) == code).map_or(1, |entry| entry.count);
    let position = locate_code(column, ColumnRole::Covariate, &valid, ValueCount { value: code, count });
    matches!(position, CodePosition::Implausible | CodePosition::Distant)
}

/// Returns the position of `code` relative to the ascending `values` of `column`.
fn locate_code(column: &Column, role: ColumnRole, values: &[ValueCount], code: ValueCount) -> CodePosition {
    /// The minimum count of a valid outermost value, relative to the count of its neighbour.
    const MIN_RELATIVE_COUNT: f64 = 0.25;
    /// The minimum p-value of the gap before a valid value in a tail.
    const MIN_GAP_P_VALUE: f64 = 0.2;
    let is_labelled_missing = column.metadata.find_value_label(code.value).is_some_and(is_non_response);
    let is_fraction_among_integers = code.value.fract() != 0.0 && are_integers(values);
    if is_labelled_missing || is_fraction_among_integers || column.metadata.is_recoded {
        return CodePosition::Implausible;
    }
    let (Some(first), Some(last)) = (values.first(), values.last()) else { return CodePosition::Implausible };
    if code.value < 0.0 && first.value >= 0.0 {
        return CodePosition::Distant;
    }
    if (first.value..=last.value).contains(&code.value) {
        return CodePosition::Inside;
    }
    let side = if code.value > last.value { TailSide::Upper } else { TailSide::Lower };
    let oriented = side.orient_values(values);
    let is_frequent = code.count as f64 >= MIN_RELATIVE_COUNT * oriented[oriented.len() - 1].count as f64;
    let is_adjacent = match oriented[..] {
        [only] => side.orient_value(code.value) - only.value <= 1.0,
        _ => {
            let min_p_value = if is_short_scale(values) { 1.0 } else { MIN_GAP_P_VALUE };
            compute_gap_p_value(&oriented, side.orient_value(code.value), code.count) >= min_p_value
        }
    };
    match (is_adjacent, is_frequent) {
        // The codes of groups are nominal, so a gap is no evidence against a group of ordinary size.
        (false, true) if role == ColumnRole::Group => CodePosition::Adjacent,
        (false, _) => CodePosition::Distant,
        (true, false) if role.is_item() => CodePosition::Implausible,
        (true, _) => CodePosition::Adjacent,
    }
}
