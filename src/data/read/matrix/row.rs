//! One row of a printed matrix: a label, then entries.

use std::borrow::Cow;

use crate::data::column::CellFormat;
use crate::data::read::input_format::InputFormat;
use crate::data::read::missing_codes::is_missing_marker;
use crate::data::read::number::{DASHES, DecimalSeparators};
use crate::data::read::records::Record;

#[derive(Debug, Clone, Copy)]
pub(super) enum EntryValue {
    Number(f64, CellFormat),
    /// A dash or a missing marker, as a placeholder.
    Blank,
    /// A number in brackets.
    Bracketed,
    Text,
}

impl EntryValue {
    fn new(text: &str, separators: DecimalSeparators) -> Self {
        let trimmed = trim_significance_marks(text);
        let inner = trimmed.strip_prefix(['(', '[']).and_then(|inner| inner.strip_suffix([')', ']']));
        if let Some((value, format)) = separators.parse(trimmed) {
            Self::Number(value, format)
        } else if inner.is_some_and(|inner| separators.parse(inner).is_some()) {
            Self::Bracketed
        } else if text.chars().all(|c| DASHES.contains(&c)) || is_missing_marker(text) {
            Self::Blank
        } else {
            Self::Text
        }
    }
}

#[derive(Debug)]
pub(super) struct MatrixEntry<'a> {
    pub text: Cow<'a, str>,
    pub value: EntryValue,
    pub line: usize,
    /// The index of its cell in the record.
    pub cell_index: usize,
}

impl MatrixEntry<'_> {
    pub fn number(&self) -> Option<(f64, CellFormat)> {
        if let EntryValue::Number(value, format) = self.value { Some((value, format)) } else { None }
    }
}

#[derive(Debug)]
pub(super) struct PrintedRow<'a> {
    pub record: &'a Record,
    /// The label without its ordinal. Empty if the row has none.
    pub label: String,
    /// The 3 of "3. Anxiety".
    pub ordinal: Option<usize>,
    pub entries: Vec<MatrixEntry<'a>>,
}

impl<'a> PrintedRow<'a> {
    pub fn new(record: &'a Record, input_format: InputFormat, separators: DecimalSeparators) -> Self {
        let mut entries: Vec<MatrixEntry> = record
            .texts()
            .enumerate()
            .filter(|(_, text)| !trim_significance_marks(text).is_empty())
            .map(|(cell, text)| MatrixEntry {
                value: EntryValue::new(&text, separators),
                text,
                line: record.line,
                cell_index: cell,
            })
            .collect();
        // NA is also a name, of negative affect.
        let is_word = |entry: &MatrixEntry| matches!(entry.value, EntryValue::Text) || entry.text == "NA";
        let has_ordinal_cell = entries.len() > 1
            && parse_ordinal(&entries[0].text).is_some()
            && entries[1].text.starts_with(char::is_alphabetic)
            && matches!(entries[1].value, EntryValue::Text);
        let start = usize::from(has_ordinal_cell);
        let mut word_count = usize::from(entries.get(start).is_some_and(is_word));
        if input_format.is_whitespace_delimited() && word_count > 0 {
            let is_later_word =
                |entry: &&MatrixEntry| matches!(entry.value, EntryValue::Text) && !is_malformed_number(&entry.text);
            word_count += entries[start + 1..].iter().take_while(is_later_word).count();
        }
        let label = entries.drain(..start + word_count).map(|entry| entry.text).collect::<Vec<_>>().join(" ");
        let (ordinal, label) = split_ordinal(&label);
        Self { record, label: label.to_owned(), ordinal, entries }
    }

    /// Whether it holds values, unlike a header of names, a caption or a note.
    pub fn has_values(&self) -> bool {
        let first_word = self.label.split([' ', '.', ':']).next().unwrap_or_default().to_lowercase();
        let is_caption = ["table", "note", "notes", "source"].contains(&first_word.as_str())
            && (self.entries.len() < 2 || self.has_words());
        let is_value = |entry: &MatrixEntry| !matches!(entry.value, EntryValue::Text) && entry.text != "NA";
        !is_caption && !self.label.contains(['=', '<']) && self.entries.iter().any(is_value)
    }

    pub fn has_words(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry.value, EntryValue::Text) && !is_malformed_number(&entry.text))
    }
}

/// Returns the number of cells of `record` that are entries of a matrix.
pub(in crate::data::read) fn count_entries(record: &Record) -> usize {
    // These occur inside a cell only if the record was split at its decimal commas.
    if record.texts().any(|text| text.contains([';', '\t'])) {
        return 0;
    }
    record
        .texts()
        .filter(|text| matches!(EntryValue::new(text, DecimalSeparators::EITHER), EntryValue::Number(..)))
        .count()
}

/// Whether the record is a line ruled across the table.
pub(super) fn is_horizontal_rule(record: &Record) -> bool {
    let is_rule_character = |c: char| DASHES.contains(&c) || "=_:+─".contains(c);
    let lengths = || record.texts().map(|text| text.chars().count()).filter(|&length| length > 0);
    record.texts().all(|text| text.chars().all(is_rule_character))
        && lengths().all(|length| length > 2)
        && lengths().sum::<usize>() > 3
}

fn trim_significance_marks(text: &str) -> &str {
    text.trim_end_matches(['*', '∗', '⁎', '†', '‡', ' ', 'ᵃ', 'ᵇ', 'ᶜ'])
}

fn is_malformed_number(text: &str) -> bool {
    text.trim_start_matches(DASHES).starts_with(|c: char| c.is_ascii_digit() || c == '.')
}

/// Reads `3`, `3.`, `3)` or `(3)`.
pub(super) fn parse_ordinal(text: &str) -> Option<usize> {
    text.trim_start_matches(['(', '[']).trim_end_matches(['.', ')', ']']).parse().ok()
}

/// Splits "3. Anxiety" or "3.Anxiety" into its number and its name.
pub(super) fn split_ordinal(label: &str) -> (Option<usize>, &str) {
    let split = label.split_once([' ', '\u{a0}']).filter(|(start, _)| parse_ordinal(start).is_some());
    let split =
        split.or_else(|| label.split_once(['.', ')']).filter(|(_, name)| name.starts_with(char::is_alphabetic)));
    split.and_then(|(start, name)| Some((Some(parse_ordinal(start)?), name.trim()))).unwrap_or((None, label))
}
