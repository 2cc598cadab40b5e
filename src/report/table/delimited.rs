//! Renders a table as CSV, at full precision.

use std::borrow::Cow;

use super::cell::CellValue;
use super::{Cell, Table, TableRow};

/// Prefixes `text` with an apostrophe if a spreadsheet would evaluate it as a formula.
pub(crate) fn escape_formula(text: &str) -> Cow<'_, str> {
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) {
        Cow::Owned(format!("'{text}"))
    } else {
        Cow::Borrowed(text)
    }
}

/// The suffix of the column heading for each of the CSV fields that a cell can fill.
const SUFFIXES: [&str; 4] = ["", " SE", " lower", " upper"];

fn format_full_precision(value: Option<f64>) -> String {
    match value {
        None => String::new(),
        Some(0.0) => "0".to_owned(),
        Some(value) if (1e-5..1e16).contains(&value.abs()) => value.to_string(),
        Some(value) => format!("{value:e}").replace("inf", "Inf"),
    }
}

/// Returns the fields that `cell` fills, in the order of [`SUFFIXES`].
fn format_fields(cell: &Cell) -> [Option<String>; 4] {
    let number = |value| Some(format_full_precision(value));
    match cell.value {
        CellValue::Text(ref text) => [(!text.is_empty()).then(|| escape_formula(text).into_owned()), None, None, None],
        CellValue::Count(count) => [Some(count.to_string()), None, None, None],
        CellValue::Number(value) | CellValue::Percent(value) | CellValue::Probability(value) => {
            [number(value), None, None, None]
        }
        CellValue::Estimate(value, standard_error) => [number(value), number(standard_error), None, None],
        CellValue::Interval(lower, upper) => [None, None, number(lower), number(upper)],
    }
}

impl Table {
    /// The header and rows as CSV, at full precision. Section headings become a first column.
    pub fn to_csv(&self) -> String {
        // The table column and the index in `SUFFIXES` of each CSV column.
        let mut layout = Vec::new();
        for column in 0..self.column_count() {
            let mut is_used = [false; 4];
            for fields in self.column(column).map(format_fields) {
                for (is_used, field) in is_used.iter_mut().zip(fields) {
                    *is_used |= field.is_some();
                }
            }
            if !is_used.contains(&true) {
                is_used[0] = true;
            }
            layout.extend(
                (0..is_used.len())
                    .filter(|&suffix_index| is_used[suffix_index])
                    .map(|suffix_index| (column, suffix_index)),
            );
        }

        let mut writer = csv::Writer::from_writer(Vec::new());
        let has_sections = self.has_sections();
        let mut write_record = |section: &str, fields: Vec<String>| {
            let section = has_sections.then(|| escape_formula(section).into_owned());
            writer
                .write_record(section.into_iter().chain(fields))
                .expect("records have equal length, and the sink is in memory");
        };
        let heading = |&(column, suffix_index): &(usize, usize)| {
            escape_formula(&(self.format_full_heading(column) + SUFFIXES[suffix_index])).into_owned()
        };
        write_record("Section", layout.iter().map(heading).collect());
        let mut section = "";
        for row in &self.rows {
            match row {
                TableRow::Section(heading) => section = heading,
                TableRow::Cells(cells) => {
                    let format_field = |&(column, suffix_index): &(usize, usize)| {
                        format_fields(Cell::get_or_empty(cells, column))[suffix_index].take().unwrap_or_default()
                    };
                    write_record(section, layout.iter().map(format_field).collect());
                }
            }
        }
        String::from_utf8_lossy(&writer.into_inner().expect("the sink is in memory")).into_owned()
    }
}
