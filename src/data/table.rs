//! A table of named columns of equal length, and the diagnosis of a cell that is not a valid number or label.

use std::collections::HashMap;

use super::column::{CellFormat, Column};
use super::{Grouping, create_unknown_column_error, find_column};
use crate::base::error::{DataLocation, Error, InvalidCellReason, ReadError, Result};
use crate::base::text::{normalize_name, normalize_text};

/// The text of a workbook cell whose formula has no cached result.
pub(super) const UNCACHED_FORMULA: &str = "#FORMULA!";

/// The treatment of values that look like undeclared missing codes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OutlierPolicy {
    #[default]
    Reject,
    /// They are analysed and reported.
    Keep,
    /// The values are simulated, so none is a code.
    Unchecked,
}

#[derive(Debug, Clone, Default)]
pub(super) struct DataTable {
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    /// The source's columns that were not read. They are candidates for a misspelt name.
    pub omitted_names: Vec<String>,
    /// The number of each row in its source. Empty where that is simply 1, 2, 3 and so on.
    pub source_rows: Vec<usize>,
    /// Whether those numbers are lines of a text file.
    pub is_from_text: bool,
    /// The weight variable that the file declares, unless the caller ignores it.
    pub weight_column: Option<String>,
    pub outlier_policy: OutlierPolicy,
}

impl DataTable {
    pub fn row_count(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    pub fn push(&mut self, name: String, column: Column) -> Result<()> {
        if let Some(first) = self.names.first()
            && column.len() != self.row_count()
        {
            let message =
                format!("column `{name}` has {} values, but `{first}` has {}", column.len(), self.row_count());
            return Err(Error::argument("columns", message));
        }
        self.names.push(normalize_name(name));
        self.columns.push(column);
        Ok(())
    }

    pub fn numeric(&self, name: &str) -> Result<&[f64]> {
        let column = self.column(name)?;
        match column.first_invalid_row {
            None => Ok(&column.values),
            Some(row) => Err(self.create_cell_error(name, column, row, self.diagnose_cell(column, row))),
        }
    }

    pub fn grouping(&self, name: &str) -> Result<Grouping> {
        let column = self.require_decoded_column(name)?;
        let grouping = column.compute_grouping();
        let locate_group = |group| grouping.rows.iter().position(|&member| member == Some(group)).unwrap_or(0);
        if let Some(group) = grouping.labels.iter().position(|label| is_undecoded(label)) {
            let location = self.locate_row(locate_group(group));
            let value = grouping.labels[group].clone();
            return Err(ReadError::Cell {
                location,
                column: name.to_owned(),
                value,
                reason: InvalidCellReason::Undecodable,
            }
            .into());
        }
        let mut labels_by_normalized_text = HashMap::new();
        // Short codes, such as the genotypes Aa and aa, may well differ in nothing but case.
        let is_word = |label: &str| label.chars().filter(|c| c.is_alphabetic()).count() > 3;
        for (group, label) in grouping.labels.iter().enumerate().filter(|(_, label)| is_word(label)) {
            let normalized =
                label.trim_end_matches('.').split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
            if let Some(other) = labels_by_normalized_text.insert(normalized, label) {
                let row = locate_group(group);
                return Err(self.create_cell_error(
                    name,
                    column,
                    row,
                    InvalidCellReason::SimilarGroupLabel { other: other.clone() },
                ));
            }
        }
        Ok(grouping)
    }

    /// Returns the column `name` if all its text is known. Undecoded labels or uncomputed formulas could merge two
    /// groups.
    pub fn require_decoded_column(&self, name: &str) -> Result<&Column> {
        let column = self.column(name)?;
        match column.texts().find(|(_, text)| is_undecoded(text) || text == UNCACHED_FORMULA) {
            None => Ok(column),
            Some((row, _)) => Err(self.create_cell_error(name, column, row, self.diagnose_cell(column, row))),
        }
    }

    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.row_count()) {
            let message =
                format!("index {row} is out of range for a table of {} rows, counted from 0", self.row_count());
            return Err(Error::argument("rows", message));
        }
        Ok(Self {
            names: self.names.clone(),
            omitted_names: self.omitted_names.clone(),
            columns: self.columns.iter().map(|column| column.select_rows(rows)).collect(),
            source_rows: rows.iter().map(|&row| self.source_row(row)).collect(),
            is_from_text: self.is_from_text,
            weight_column: self.weight_column.clone(),
            outlier_policy: self.outlier_policy,
        })
    }

    pub fn locate_row(&self, row: usize) -> DataLocation {
        let number = self.source_row(row);
        if self.is_from_text { DataLocation::Line(number) } else { DataLocation::Row(number) }
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        if self.omitted_names.iter().any(|omitted| *omitted == normalize_text(name)) {
            return Err(Error::argument(
                "columns",
                format!("`{name}` is required, but is not among the columns that were read; add it"),
            ));
        }
        match find_column(&self.names, name) {
            Err(ReadError::UnknownColumn { .. }) => {
                Err(create_unknown_column_error(&[self.names.as_slice(), &self.omitted_names].concat(), name).into())
            }
            index => Ok(&self.columns[index?]),
        }
    }

    fn source_row(&self, row: usize) -> usize {
        self.source_rows.get(row).copied().unwrap_or(row + 1)
    }

    fn create_cell_error(&self, name: &str, column: &Column, row: usize, reason: InvalidCellReason) -> Error {
        let location = self.locate_row(row);
        ReadError::Cell { location, column: name.to_owned(), value: column.format_cell(row).into_owned(), reason }
            .into()
    }

    fn diagnose_cell(&self, column: &Column, row: usize) -> InvalidCellReason {
        if column.values[row].is_infinite() {
            return InvalidCellReason::Infinite;
        }
        let text = column.format_cell(row);
        let has_numbers = column.has_numbers();
        let header_row_count = self.count_extra_header_rows();
        if text == UNCACHED_FORMULA {
            InvalidCellReason::UncachedFormula
        } else if is_undecoded(&text) {
            InvalidCellReason::Undecodable
        } else if row < header_row_count {
            InvalidCellReason::SecondHeader { lines: (0..header_row_count).map(|row| self.source_row(row)).collect() }
        } else if column.metadata.is_recoded {
            InvalidCellReason::UnknownLevel
        } else if has_number_separators(&text) {
            InvalidCellReason::AmbiguousSeparator
        } else if has_numbers {
            InvalidCellReason::NotANumber
        } else {
            InvalidCellReason::Labels { found: column.compute_grouping().labels.into_iter().take(20).collect() }
        }
    }

    /// Returns the number of leading rows with text and no number, or 0 if they are too many to be further header rows.
    fn count_extra_header_rows(&self) -> usize {
        const MAX_HEADER_ROWS: usize = 4;
        // Responses in words are few and recur, unlike the text of a question.
        let is_heading_cell = |column: &Column, row: usize| {
            let count_occurrences = || column.texts().filter(|(_, text)| *text == column.format_cell(row)).count();
            let is_categorical = || column.compute_grouping().labels.len() * 2 <= column.len();
            column.formats[row] == CellFormat::Text
                && (column.has_numbers() || count_occurrences() == 1 && is_categorical())
        };
        let is_heading = |&row: &usize| {
            self.columns.iter().all(|column| column.values[row].is_nan())
                && 2 * self.columns.iter().filter(|column| is_heading_cell(column, row)).count() >= self.columns.len()
        };
        let count = (0..self.row_count().min(MAX_HEADER_ROWS + 1)).take_while(is_heading).count();
        if count > MAX_HEADER_ROWS { 0 } else { count }
    }
}

fn is_undecoded(text: &str) -> bool {
    text.contains(char::REPLACEMENT_CHARACTER)
}

/// Whether the text is digits with points or commas between them.
fn has_number_separators(text: &str) -> bool {
    let parts: Vec<_> = text.trim_start_matches(['-', '−', '+']).split(['.', ',']).collect();
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    // Every part between two separators has three digits, unlike the month of a date.
    parts.len() > 1 && parts.iter().all(is_digits) && parts[1..parts.len() - 1].iter().all(|part| part.len() == 3)
}
