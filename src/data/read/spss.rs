//! The reader of SPSS's `.sav` and `.zsav` files.

use std::io::Cursor;

use ambers::constants::{MICROS_PER_SECOND, SECONDS_PER_DAY, SPSS_EPOCH_OFFSET_DAYS, SPSS_EPOCH_OFFSET_SECONDS};
use ambers::error::SpssError;
use ambers::{MissingSpec, Value};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, DurationMicrosecondType, Float64Type, TimestampMicrosecondType};

use super::Reader;
use super::columns::{ColumnWriter, TableBuilder};
use super::input_format::{BinaryFormat, InputFormat};
use crate::base::error::{ReadError, Result};
use crate::data::table::DataTable;

const BATCH_ROWS: usize = 4096;

pub(super) fn read_spss(bytes: &[u8], reader: &Reader) -> Result<DataTable> {
    let mut scanner = ambers::scan_sav_from_reader(Cursor::new(bytes), BATCH_ROWS).map_err(to_read_error)?;
    let dictionary = scanner.metadata().clone();
    let names = &dictionary.variable_names;
    let mut columns = TableBuilder::new(names, InputFormat::Typed, reader)?;
    let weight_index = names.iter().position(|name| Some(name) == dictionary.weight_variable.as_ref());
    let mut is_weighted = false;
    while let Some(batch) = scanner.next_batch().map_err(to_read_error)? {
        is_weighted |=
            weight_index.and_then(|index| batch.columns().get(index)).is_some_and(|cells| !is_all_ones(cells));
        for (index, column) in columns.column_writers() {
            let cells =
                batch.columns().get(index).ok_or_else(|| BinaryFormat::Spss.create_error("a variable has no data"))?;
            let declared = dictionary.variable_missing_values.get(&names[index]);
            append_cells(column, cells, declared.map_or(&[], Vec::as_slice));
        }
    }
    if let Some(expected) = dictionary.number_rows.filter(|&expected| expected > columns.row_count() as i64) {
        return Err(BinaryFormat::Spss
            .create_error(format!("it is truncated after {} of its {expected} cases", columns.row_count()))
            .into());
    }
    for (index, mut column) in columns.column_writers() {
        for (value, label) in dictionary.variable_value_labels.get(&names[index]).into_iter().flatten() {
            match value {
                Value::Numeric(value) => column.add_value_label(*value, label),
                Value::String(text) => column.add_text_label(text, label),
            }
        }
    }
    let weight_column = if is_weighted { dictionary.weight_variable } else { None };
    Ok(DataTable { weight_column, ..columns.finish()? })
}

fn is_all_ones(cells: &dyn Array) -> bool {
    cells.as_primitive_opt::<Float64Type>().is_some_and(|numbers| numbers.iter().all(|number| number == Some(1.0)))
}

fn append_cells(mut column: ColumnWriter, cells: &dyn Array, missing: &[MissingSpec]) {
    if let Some(numbers) = cells.as_primitive_opt::<Float64Type>() {
        for number in numbers {
            column.push_number(number.filter(|&number| !is_declared_missing(number, missing, |code| code)));
        }
    } else if let Some(texts) = cells.as_string_view_opt() {
        let is_missing = |text: &str| {
            missing.iter().any(|declared| matches!(declared, MissingSpec::StringValue(code) if code == text))
        };
        for text in texts {
            column.push_text(text.filter(|text| !is_missing(text)).unwrap_or_default());
        }
    } else if let Some(durations) = cells.as_primitive_opt::<DurationMicrosecondType>() {
        let to_microseconds = |code: f64| (code * MICROS_PER_SECOND).trunc();
        for microseconds in durations {
            let valid = microseconds.filter(|&value| !is_declared_missing(value as f64, missing, to_microseconds));
            column.push_number(valid.map(|value| value as f64 / MICROS_PER_SECOND));
        }
    } else {
        for row in 0..cells.len() {
            column.push_text(&format_date(cells, row, missing).unwrap_or_default());
        }
    }
}

/// Whether `value` is one of the declared codes or lies in a declared range. The dictionary states times in seconds
/// since 1582, so `convert_code` must repeat the conversion that ambers has applied to the value.
fn is_declared_missing(value: f64, missing: &[MissingSpec], convert_code: impl Fn(f64) -> f64) -> bool {
    missing.iter().any(|declared| match *declared {
        MissingSpec::Value(code) => value == convert_code(code),
        MissingSpec::Range { lo, hi } => (convert_code(lo)..=convert_code(hi)).contains(&value),
        MissingSpec::StringValue(_) => false,
    })
}

/// Returns a date or timestamp as text, or `None` if it is missing.
fn format_date(cells: &dyn Array, row: usize, missing: &[MissingSpec]) -> Option<String> {
    if cells.is_null(row) {
        return None;
    }
    let (text, is_missing) = if let Some(dates) = cells.as_primitive_opt::<Date32Type>() {
        let to_days = |code: f64| (code / SECONDS_PER_DAY - SPSS_EPOCH_OFFSET_DAYS as f64).trunc();
        (dates.value_as_date(row)?.to_string(), is_declared_missing(dates.value(row).into(), missing, to_days))
    } else {
        let times = cells.as_primitive_opt::<TimestampMicrosecondType>()?;
        let to_microseconds = |code: f64| ((code - SPSS_EPOCH_OFFSET_SECONDS) * MICROS_PER_SECOND).trunc();
        (
            times.value_as_datetime(row)?.to_string(),
            is_declared_missing(times.value(row) as f64, missing, to_microseconds),
        )
    };
    (!is_missing).then_some(text)
}

fn to_read_error(error: SpssError) -> ReadError {
    BinaryFormat::Spss.create_error(error)
}
