//! Reads a matrix with a name on each row and column, such as a rotation's target.

use nalgebra::DMatrix;

use super::Reader;
use super::source::InputStream;
use crate::base::error::{Error, InvalidCellReason, ReadError, Result};
use crate::base::text::normalize_name;
use crate::data::validate_distinct;
use crate::moments::LabelledMatrix;

pub(super) fn read_labelled_matrix(source: InputStream<'_>, reader: &Reader) -> Result<LabelledMatrix> {
    let table = source.into_table(&Reader { columns: None, ..reader.clone() })?;
    let is_used = |row: &usize| table.columns.iter().any(|column| !column.format_cell(*row).is_empty());
    let mut table = table.select_rows(&(0..table.row_count()).filter(is_used).collect::<Vec<_>>())?;
    // Spreadsheets add blank columns at either side.
    let is_blank_column = |(name, column): &(String, crate::data::column::Column)| {
        name.is_empty() && (0..column.len()).all(|row| column.format_cell(row).is_empty())
    };
    (table.names, table.columns) =
        table.names.drain(..).zip(table.columns.drain(..)).filter(|column| !is_blank_column(column)).unzip();
    if table.names.len() < 2 || table.row_count() == 0 {
        return Err(
            ReadError::Empty { what: "values beside the names; the header should read like `item,f1,f2`" }.into()
        );
    }

    let rows: Vec<String> =
        (0..table.row_count()).map(|row| normalize_name(table.columns[0].format_cell(row))).collect();
    if let Some(row) = rows.iter().position(String::is_empty) {
        let reason = "the row has no name in the first column".to_owned();
        return Err(ReadError::Layout { location: table.locate_row(row), reason }.into());
    }
    validate_distinct("row", &rows)?;
    let columns = table.names[1..].to_vec();
    let mut values = DMatrix::zeros(rows.len(), columns.len());
    for (name, mut entries) in columns.iter().zip(values.column_iter_mut()) {
        entries.copy_from_slice(table.numeric(name).map_err(replace_survey_remedy)?);
    }
    Ok(LabelledMatrix { rows, columns, values })
}

/// Replaces the errors that suggest missing codes or response labels, which do not apply to a matrix.
fn replace_survey_remedy(mut error: Error) -> Error {
    if let Error::Read(ReadError::Cell {
        reason:
            reason @ (InvalidCellReason::NotANumber | InvalidCellReason::Infinite | InvalidCellReason::Labels { .. }),
        ..
    }) = &mut error
    {
        *reason = InvalidCellReason::NotAnEntry;
    }
    error
}
