//! Writing a table as CSV.

use std::io;

use super::Data;
use super::column::{CellFormat, Column};
use crate::base::error::{ReadError, Result};
use crate::report::table::escape_formula;

impl Data {
    /// Writes the rows as CSV, with numbers at full precision and missing values blank.
    ///
    /// Text that a spreadsheet would run as a formula gets a leading apostrophe.
    ///
    /// ```
    /// let data = esem::data::Data::from_columns([("x", [0.5, f64::NAN]), ("=y", [-1.0, 2.0])])?;
    /// let mut csv = Vec::new();
    /// data.write_csv(&mut csv)?;
    /// assert_eq!(csv, b"x,'=y\n0.5,-1\n,2\n");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If writing fails, or the data are summaries.
    pub fn write_csv(&self, output: impl io::Write) -> Result<()> {
        let table = self.require_table(&self.names()[0])?;
        let mut writer = csv::Writer::from_writer(output);
        writer.write_record(table.names.iter().map(|name| escape_formula(name).into_owned())).map_err(to_read_error)?;
        for row in 0..table.row_count() {
            writer
                .write_record(table.columns.iter().map(|column| format_csv_cell(column, row)))
                .map_err(to_read_error)?;
        }
        Ok(writer.flush().map_err(ReadError::Stream)?)
    }
}

fn format_csv_cell(column: &Column, row: usize) -> String {
    match column.formats[row] {
        CellFormat::Missing => String::new(),
        CellFormat::Text => escape_formula(&column.format_cell(row)).into_owned(),
        // An identifier keeps its leading zeros, and digits beyond what a float holds.
        CellFormat::Number
            if column.format_cell(row).bytes().all(|byte| byte.is_ascii_digit()) && !column.metadata.is_recoded =>
        {
            column.format_cell(row).into_owned()
        }
        _ => column.values[row].to_string(),
    }
}

fn to_read_error(error: csv::Error) -> ReadError {
    to_io_error(error).into()
}

/// Converts `error` and keeps the kind of the underlying I/O error, so that a caller can detect a closed pipe.
pub(crate) fn to_io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
