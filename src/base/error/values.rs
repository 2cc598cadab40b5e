//! Data values that are probably undeclared missing-value codes, such as -99 ([`SuspectValue`]), and the error
//! messages that list them.

use crate::base::text::{format_name_list, join_items, sanitize_text, truncate_text};

/// A value of one column that looks like an undeclared missing code.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SuspectValue {
    /// The column.
    pub column: String,
    /// The value.
    pub value: f64,
    /// The number of rows that have it.
    pub count: usize,
    /// The evidence that it is not a score.
    pub reason: SuspectReason,
}

/// The evidence that a value is not a score.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SuspectReason {
    /// It lies outside the scale of the column's other values.
    OutsideScale,
    /// The file gives it this label, which denotes a non-response.
    NonResponseLabel(String),
    /// It is a fraction among the integer categories of an ordinal item, as an imputed mean is.
    BetweenCategories,
}

/// Formats one line for each distinct value and reason, and then both remedies.
pub(super) fn format_suspect_values(values: &[SuspectValue], na_arguments: &[String]) -> String {
    const MAX_LINES: usize = 20;
    let mut groups: Vec<Vec<&SuspectValue>> = Vec::new();
    for candidate in values {
        match groups.iter_mut().find(|group| group[0].value == candidate.value && group[0].reason == candidate.reason) {
            Some(group) => group.push(candidate),
            None => groups.push(vec![candidate]),
        }
    }
    let mut lines = vec!["these values look like codes for missing values, not scores:".to_owned()];
    lines.extend(groups.iter().take(MAX_LINES).map(|group| format_candidate_group(group)));
    if groups.len() > MAX_LINES {
        lines.push(format!("  and {} more", groups.len() - MAX_LINES));
    }
    lines.push(format!("To read them as missing, add: {}", format_na_option(na_arguments)));
    lines.push("If they are valid scores, add: option `keep_outliers = true`".to_owned());
    lines.join("\n")
}

fn format_candidate_group(group: &[&SuspectValue]) -> String {
    let columns: Vec<String> = group.iter().map(|candidate| candidate.column.clone()).collect();
    let reason = match &group[0].reason {
        SuspectReason::OutsideScale => "outside the scale of the other values".to_owned(),
        SuspectReason::NonResponseLabel(label) => format!("labelled \"{}\"", truncate_text(label)),
        SuspectReason::BetweenCategories => "between the categories of an ordered item".to_owned(),
    };
    let count = format_value_count(group.iter().map(|candidate| candidate.count).sum());
    format!("  {} in {} ({count}), {reason}", group[0].value, format_name_list(&columns))
}

pub(super) fn format_ambiguous_code(code: f64, count: usize, columns: &[String], other_columns: &[String]) -> String {
    let format_option = |columns: &[String]| format_na_option(&[format!("{}={code}", columns.join(","))]);
    let valid_remedy = match other_columns {
        [] => "remove it from option `na`".to_owned(),
        _ => format!("declare it for the other columns only: {}", format_option(other_columns)),
    };
    format!(
        "the missing code {code} applies to all columns, but it is a plausible value of {} ({})\n\
         If it is valid there, {valid_remedy}\n\
         If it is missing there too, add: {}",
        format_name_list(columns),
        format_value_count(count),
        format_option(columns)
    )
}

/// Formats the option `na` with `arguments` as a JSON list of strings.
///
/// Backticks are escaped as well, so that the first literal backtick ends the value.
fn format_na_option(arguments: &[String]) -> String {
    let escape = |text: &str| sanitize_text(text).replace('\\', r"\\").replace('"', r#"\""#).replace('`', r"\u0060");
    let strings = arguments.iter().map(|argument| format!("\"{}\"", escape(argument)));
    format!("option `na = [{}]`", join_items(strings, ", "))
}

fn format_value_count(count: usize) -> String {
    format!("{count} {}", if count == 1 { "value" } else { "values" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn na_option_is_json_without_backticks() {
        let arguments = ["-99".to_owned(), r#"a"b\c`d=9"#.to_owned()];
        let option = format_na_option(&arguments);
        let json = option.strip_circumfix("option `na = ", '`').unwrap();
        assert!(!json.contains('`'), "{json}");
        assert_eq!(serde_json::from_str::<Vec<String>>(json).unwrap(), arguments);
    }
}
