//! One column of a table: its numbers, and the formats and raw text from which each cell's original text is restored.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use super::Grouping;
use super::frequencies::{Frequencies, ValueCount, ValueRange};
use crate::base::text::normalize_text;

/// The kind of content of a cell, and the format of its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "csv"), expect(dead_code, reason = "only numbers from files have a format"))]
pub(super) enum CellFormat {
    /// A number whose raw text is stored, or else is its shortest representation.
    Number,
    /// A number with this many digits after a decimal point.
    Point(u8),
    /// A number with this many digits after a decimal comma.
    Comma(u8),
    /// No value. The marker is stored unless the cell was blank.
    Missing,
    /// Stored text that has no value as a number.
    Text,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Column {
    /// NaN where a cell is missing or is text.
    pub values: Vec<f64>,
    pub formats: Vec<CellFormat>,
    /// The stored raw texts, concatenated.
    raw_texts: String,
    /// The row of each stored raw text, in ascending order, and its end offset in `raw_texts`.
    raw_text_ends: Vec<(usize, usize)>,
    pub metadata: ColumnMetadata,
    /// The first row that holds text or an infinite value, as of the last call to `finish`.
    pub first_invalid_row: Option<usize>,
    /// The range of `values`, as of the last call to `finish`.
    range: ValueRange,
    /// Computed on first use. A selection of rows shares those of the column that it was taken from.
    frequencies: OnceLock<Arc<Frequencies>>,
}

/// The properties of a column that do not depend on which rows are selected.
#[derive(Debug, Clone, Default)]
pub(super) struct ColumnMetadata {
    /// The labels that an SPSS or Stata file attaches to numbers.
    pub value_labels: Vec<(f64, String)>,
    /// The labels that an SPSS file attaches to the values of a string variable.
    pub text_labels: Vec<(String, String)>,
    /// Whether text was recoded as numbers: stated levels, logical values or durations.
    pub is_recoded: bool,
    /// The values that were read as missing only because of a missing code for all columns.
    pub global_codes: Vec<ValueCount>,
}

impl ColumnMetadata {
    pub fn find_value_label(&self, value: f64) -> Option<&str> {
        self.value_labels.iter().find(|(labelled, _)| *labelled == value).map(|(_, label)| label.as_str())
    }

    fn find_text_label(&self, text: &str) -> Option<&str> {
        self.text_labels.iter().find(|(labelled, _)| labelled == text).map(|(_, label)| label.as_str())
    }
}

impl Column {
    pub fn from_numbers(values: Vec<f64>) -> Self {
        let formats =
            values.iter().map(|value| if value.is_nan() { CellFormat::Missing } else { CellFormat::Number }).collect();
        Self { values, formats, ..Self::default() }.finish()
    }

    pub fn from_texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut column = Self::default();
        for text in texts {
            let text = text.as_ref();
            column.push_with_text(f64::NAN, if text.is_empty() { CellFormat::Missing } else { CellFormat::Text }, text);
        }
        column.finish()
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    #[inline]
    pub fn push(&mut self, value: f64, format: CellFormat) {
        self.values.push(value);
        self.formats.push(format);
    }

    pub fn push_with_text(&mut self, value: f64, format: CellFormat, text: &str) {
        if !text.is_empty() {
            self.raw_texts.push_str(text);
            self.raw_text_ends.push((self.len(), self.raw_texts.len()));
        }
        self.push(value, format);
    }

    /// Computes `range` and `first_invalid_row`, so that later access to the numbers needs no validation pass.
    pub fn finish(mut self) -> Self {
        self.range = ValueRange::from_values(&self.values);
        self.first_invalid_row = None;
        if self.range.has_infinite_bound() || self.texts().next().is_some() {
            let mut cells = self.values.iter().zip(&self.formats);
            self.first_invalid_row =
                cells.position(|(value, &format)| value.is_infinite() || format == CellFormat::Text);
        }
        self
    }

    pub fn frequencies(&self) -> &Arc<Frequencies> {
        self.frequencies.get_or_init(|| {
            let is_required = self.range.may_end_in_code() || !self.metadata.global_codes.is_empty();
            Arc::new(if is_required { Frequencies::from_values(&self.values) } else { Frequencies::default() })
        })
    }

    pub fn has_numbers(&self) -> bool {
        self.values.iter().any(|value| !value.is_nan())
    }

    /// Returns a column with the same raw texts and metadata, whose values and formats `convert` computes from each
    /// cell's value, format and text.
    #[cfg(feature = "csv")]
    pub fn map_cells(&self, convert: impl Fn(f64, CellFormat, &str) -> (f64, CellFormat)) -> Self {
        let mut converted = Self { metadata: self.metadata.clone(), ..Self::default() };
        for row in 0..self.len() {
            let text = self.format_cell(row);
            let (value, format) = convert(self.values[row], self.formats[row], &text);
            converted.push_with_text(value, format, &text);
        }
        converted
    }

    /// The stored raw text of `row`, if it has one.
    fn raw_text(&self, row: usize) -> Option<&str> {
        let position = self.raw_text_ends.binary_search_by_key(&row, |&(row, _)| row).ok()?;
        let start = position.checked_sub(1).map_or(0, |previous| self.raw_text_ends[previous].1);
        Some(&self.raw_texts[start..self.raw_text_ends[position].1])
    }

    /// Returns the text of the cell in `row` as it is in the source.
    pub fn format_cell(&self, row: usize) -> Cow<'_, str> {
        if let Some(text) = self.raw_text(row) {
            return text.into();
        }
        let value = self.values[row];
        match self.formats[row] {
            CellFormat::Number => value.to_string().into(),
            CellFormat::Point(decimals) => format!("{value:.*}", decimals.into()).into(),
            CellFormat::Comma(decimals) => format!("{value:.*}", decimals.into()).replace('.', ",").into(),
            CellFormat::Missing | CellFormat::Text => "".into(),
        }
    }

    /// Iterates over the rows that hold text, with the text.
    pub fn texts(&self) -> impl Iterator<Item = (usize, Cow<'_, str>)> {
        let rows = self.raw_text_ends.iter().map(|&(row, _)| row);
        rows.filter(|&row| self.formats[row] == CellFormat::Text).map(|row| (row, self.format_cell(row)))
    }

    pub fn compute_grouping(&self) -> Grouping {
        /// Numbers without raw text are keyed by value, so that 1 and 1.0 are one group. Text is keyed by its NFC form.
        #[derive(PartialEq, Eq, Hash)]
        enum Key<'a> {
            Value(u64),
            Text(Cow<'a, str>),
        }
        let mut labels = Vec::new();
        let mut used_labels = HashSet::new();
        let mut groups = HashMap::new();
        let mut find_group = |row: usize| {
            // Adding zero turns −0 into 0.
            let value = self.values[row] + 0.0;
            let key = self.raw_text(row).map_or(Key::Value(value.to_bits()), |text| Key::Text(normalize_text(text)));
            *groups.entry(key).or_insert_with(|| {
                let text = self.format_cell(row);
                let label = self.metadata.find_value_label(value).or_else(|| self.metadata.find_text_label(&text));
                let is_duplicate = label.is_some_and(|label| !used_labels.insert(label));
                let label = normalize_text(label.unwrap_or(&text));
                labels.push(if is_duplicate { format!("{label} ({text})") } else { label.into_owned() });
                labels.len() - 1
            })
        };
        let rows =
            (0..self.len()).map(|row| (self.formats[row] != CellFormat::Missing).then(|| find_group(row))).collect();
        Grouping { labels, rows }
    }

    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let mut selection = Self { metadata: self.metadata.clone(), ..Self::default() };
        // A subset or resample has gaps that its source lacks, so its values are checked against the source's.
        selection.frequencies = OnceLock::from(Arc::clone(self.frequencies()));
        for &row in rows {
            selection.push_with_text(self.values[row], self.formats[row], self.raw_text(row).unwrap_or_default());
        }
        selection.finish()
    }
}
