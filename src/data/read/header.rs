//! Detection of a table's header among the first records, and validation of each later row's length.

use std::borrow::Cow;
use std::collections::HashSet;

use super::Reader;
use super::columns::TableBuilder;
use super::input_format::InputFormat;
use super::missing_codes::is_missing_marker;
use super::records::Record;
use crate::base::error::{Error, InvalidCellReason, ReadError, Result};
use crate::data::table::DataTable;

/// The number of records from which the delimiter and the header are detected.
pub(super) const PREVIEW_ROWS: usize = 30;
/// The name of the column for which R's `write.table` writes no heading.
const ROW_NAMES: &str = "row.names";
/// A row labelled "Total" or "Mean" is a summary only if it is among this many last rows.
const MAX_TRAILING_ROWS: usize = 6;

/// Builds a table from the records that `read` yields.
///
/// As in R and pandas, a blank line is not a row, but a row of empty cells is a case with all values missing.
pub(super) fn read_table(
    mut read: impl FnMut(&mut Record) -> Result<bool, ReadError>,
    input_format: InputFormat,
    reader: &Reader,
) -> Result<DataTable> {
    let mut preview = Vec::new();
    let mut record = Record::default();
    while preview.len() < PREVIEW_ROWS && read(&mut record)? {
        let is_padding = record.is_blank() && (preview.is_empty() || record.len() < 2);
        if !is_padding && !reader.is_skipped(record.line) {
            preview.push(record.clone());
        }
    }
    validate_quoting(&preview, input_format)?;
    let (shape, first_rows) = match &reader.names {
        Some(names) => (TableShape::from_names(names, &preview, input_format)?, preview.as_slice()),
        None => split_header(&preview, input_format)?,
    };
    let mut columns = TableBuilder::new(&shape.names, input_format, reader)?;
    let mut summary_row = None;
    let mut add_row = |row: &Record| -> Result<(), ReadError> {
        if reader.is_skipped(row.line) || !shape.validate_row(row, input_format)? {
            return Ok(());
        }
        if summary_row.is_none() && is_summary_label(row.bytes(0)) {
            summary_row = Some((columns.row_count(), row.clone()));
        }
        columns.push_record(row);
        Ok(())
    };
    for row in first_rows {
        add_row(row)?;
    }
    while read(&mut record)? {
        add_row(&record)?;
    }
    // Far from the end of the table, such a word is a response.
    if let Some((index, row)) = summary_row
        && index > 0
        && columns.row_count() - index <= MAX_TRAILING_ROWS
    {
        let column = shape.names[0].clone();
        let value = row.text(0).into_owned();
        let reason = InvalidCellReason::SummaryRow { line: row.line };
        return Err(ReadError::Cell { location: input_format.locate_row(row.line), column, value, reason }.into());
    }
    columns.finish()
}

/// Finds the header in `preview`, and returns the shape that it defines with the records after it.
fn split_header(preview: &[Record], input_format: InputFormat) -> Result<(TableShape, &[Record]), ReadError> {
    let (header, rows) = preview[find_header(preview)..].split_first().ok_or(ReadError::Empty { what: "rows" })?;
    let is_marker = |text: &Cow<'_, str>| text == "*" || !text.is_empty() && is_missing_marker(text);
    let value_count = header.count_filled() - header.texts().filter(is_marker).count();
    if 2 * header.count_numbers() > value_count && value_count - header.count_numbers() < 2 {
        return Err(ReadError::NoHeader { location: input_format.locate_row(header.line) });
    }
    Ok((TableShape::from_header(header, rows, input_format), rows))
}

/// Rejects a file that a spreadsheet opened as one column and saved again, which puts each line in quotation marks.
fn validate_quoting(preview: &[Record], input_format: InputFormat) -> Result<(), ReadError> {
    let [header, row, ..] = preview else { return Ok(()) };
    let has_delimiter = |delimiter| header.bytes(0).contains(delimiter) && row.bytes(0).contains(delimiter);
    if find_modal_width(preview) > 1 || header.len() != 1 || row.len() != 1 || !b",;\t".iter().any(has_delimiter) {
        return Ok(());
    }
    let reason = match input_format {
        InputFormat::Text { .. } if header.starts_quoted => {
            "each whole line is in quotation marks, so the file has one column; remove the outer quotes, or use the \
             file as it was before a spreadsheet saved it"
        }
        InputFormat::Text { .. } => return Ok(()),
        InputFormat::Typed => {
            "each whole row is in one cell; split the text into columns, or use the original CSV file"
        }
    };
    Err(ReadError::Layout { location: input_format.locate_row(header.line), reason: reason.to_owned() })
}

/// Returns the most frequent number of cells, and the largest of several.
pub(super) fn find_modal_width(records: &[Record]) -> usize {
    let widths = || records.iter().map(Record::len);
    widths().max_by_key(|&width| (widths().filter(|&other| other == width).count(), width)).unwrap_or(0)
}

/// Returns the index of the header. It skips titles, which fill few cells, and headings that span several columns.
fn find_header(records: &[Record]) -> usize {
    let filled_counts: Vec<usize> = records.iter().map(Record::count_filled).collect();
    let width = find_modal_width(records);
    let max_filled_count = filled_counts.iter().copied().max().unwrap_or(0).min(width);
    let is_comment = |row: usize| records[row].bytes(0).starts_with(b"# ") && records[row].len() != width;
    let first =
        (0..records.len()).find(|&row| 2 * filled_counts[row] > max_filled_count && !is_comment(row)).unwrap_or(0);
    // An unnamed first column is common, so a header may have one blank.
    let is_partial = |row: usize| filled_counts[row] + usize::from(records[row].text(0).is_empty()) < max_filled_count;
    let next = (first + 1..records.len()).find(|&row| filled_counts[row] > 0);
    next.filter(|&next| {
        let has_more_cells =
            is_partial(first) && filled_counts[next] > filled_counts[first] && !records[first].starts_quoted;
        has_more_cells
            && records[next].count_numbers() == 0
            && records[next + 1..].iter().any(|record| record.count_numbers() > 0)
    })
    .unwrap_or(first)
}

fn is_summary_label(cell: &[u8]) -> bool {
    const LABELS: [&str; 8] = ["total", "totals", "grand total", "sum", "mean", "means", "average", "median"];
    let cell = cell.trim_ascii();
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    LABELS.iter().any(|label| cell.eq_ignore_ascii_case(label.as_bytes()))
}

/// The names of the columns, and the number of cells in a row.
struct TableShape {
    names: Vec<String>,
    /// More than the names where every row ends in a delimiter.
    width: usize,
}

impl TableShape {
    fn from_names(names: &[String], rows: &[Record], input_format: InputFormat) -> Result<Self> {
        let shape = Self::from_rows(names.to_vec(), rows);
        let width = find_modal_width(rows);
        match rows.iter().find(|row| row.len() == width && !row.is_blank()) {
            Some(row) if width != shape.width => {
                let location = input_format.locate_row(row.line);
                let message = format!("got {} names, but {location} has {width} cells; name each column", names.len());
                Err(Error::argument("names", message))
            }
            _ => Ok(shape),
        }
    }

    fn from_header(header: &Record, rows: &[Record], input_format: InputFormat) -> Self {
        let mut names: Vec<String> = header.texts().map(Into::into).collect();
        let modal_width = find_modal_width(rows);
        if modal_width == names.len() + 1 && has_row_names(&names, rows, input_format) {
            names.insert(0, ROW_NAMES.to_owned());
        } else if modal_width > 0 && modal_width < names.len() && names[modal_width..].iter().all(String::is_empty) {
            names.truncate(modal_width);
        }
        Self::from_rows(names, rows)
    }

    fn from_rows(names: Vec<String>, rows: &[Record]) -> Self {
        let modal_width = find_modal_width(rows);
        let has_blank_tail = rows
            .iter()
            .filter(|row| row.len() == modal_width)
            .all(|row| row.texts().skip(names.len()).all(|text| text.is_empty()));
        Self { width: if has_blank_tail { modal_width.max(names.len()) } else { names.len() }, names }
    }

    /// Whether the record is a row. One of another length is an error, since any of its cells may have shifted.
    fn validate_row(&self, row: &Record, input_format: InputFormat) -> Result<bool, ReadError> {
        let expected = self.names.len();
        let has_valid_width = if self.width == expected {
            row.len() == expected
        } else if row.len() == self.width {
            row.texts().skip(expected).all(|text| text.is_empty())
        } else {
            row.len() == expected && !row.text(expected - 1).is_empty()
        };
        if (!has_valid_width || expected == 1) && row.is_blank() {
            Ok(false)
        } else if has_valid_width {
            Ok(true)
        } else {
            Err(ReadError::RaggedRow { location: input_format.locate_row(row.line), found: row.len(), expected })
        }
    }
}

/// Whether the extra cell of each row is R's row name, and not a column whose heading was lost.
fn has_row_names(names: &[String], rows: &[Record], input_format: InputFormat) -> bool {
    let are_quoted = rows.iter().all(|row| row.starts_quoted);
    let are_sequential = (1..).zip(rows).all(|(count, row): (usize, _)| row.text(0) == count.to_string());
    // Subsetting or sorting leaves the row numbers with gaps. An item does not have this many distinct integers.
    const MIN_ROWS_WITH_GAPS: usize = 12;
    let are_row_numbers =
        rows.len() >= MIN_ROWS_WITH_GAPS && rows.iter().all(|row| row.text(0).parse::<usize>().is_ok());
    let are_distinct = rows.iter().map(|row| row.bytes(0)).collect::<HashSet<_>>().len() == rows.len();
    let has_filled_last_cell = rows.iter().any(|row| row.texts().next_back().is_some_and(|text| !text.is_empty()));
    // Unquoted counts under a heading such as `id` are that column's own values.
    let is_identifier = ["id", "no", "nr", "case", "subject", "participant", "respondent"]
        .iter()
        .any(|word| names[0].to_lowercase().split(['_', '.', ' ']).any(|part| part == *word));
    // Between commas, the extra cell may be the decimals of some number.
    let is_safe_unquoted =
        (are_sequential || are_row_numbers) && !is_identifier && input_format != InputFormat::Text { delimiter: b',' };
    are_distinct && has_filled_last_cell && (are_quoted || is_safe_unquoted)
}
