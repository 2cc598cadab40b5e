//! The values of a result as R vectors, lists, data frames and matrices.
//!
//! A [`Sexp`] is not protected from R's garbage collector, so each is stored in an owned object before R allocates again.
//! Vectors are built from slices, because savvy 0.11's `try_from_iter` reads out of bounds if its iterator is empty.

use esem::interface::{ColumnValues, Record, ResultTable, Value};
use esem::moments::LabelledMatrix;
use savvy::{
    NotAvailableValue, NullSexp, OwnedIntegerSexp, OwnedListSexp, OwnedLogicalSexp, OwnedRealSexp, OwnedStringSexp,
    Result, Sexp,
};

pub fn convert_value(value: Value) -> Result<Sexp> {
    match value {
        Value::Null => Ok(NullSexp.into()),
        Value::Bool(flag) => flag.try_into(),
        Value::Integer(integer) => to_r_integer(integer).map_or_else(|| (integer as f64).try_into(), Sexp::try_from),
        Value::Number(number) => number.try_into(),
        Value::Text(text) => text.try_into(),
        Value::List(items) => convert_list(&items),
        Value::Vector(values) => convert_column(&values),
        Value::Record(record) => convert_record(record),
        Value::Table(table) => convert_table(&table.flatten()),
        Value::Matrix(matrix) => convert_matrix(&matrix),
    }
}

/// Returns `None` outside the range of R's integers, in which the minimum of `i32` denotes NA.
fn to_r_integer(integer: impl TryInto<i32>) -> Option<i32> {
    integer.try_into().ok().filter(|integer| !integer.is_na())
}

/// A list of numbers, or one of strings, becomes an atomic vector.
fn convert_list(items: &[Value]) -> Result<Sexp> {
    let to_number = |item: &Value| match item {
        Value::Null => Some(f64::na()),
        Value::Integer(integer) => Some(*integer as f64),
        Value::Number(number) => Some(*number),
        _ => None,
    };
    let to_text = |item: &Value| if let Value::Text(text) = item { Some(text.clone()) } else { None };
    if items.is_empty() {
        convert_items(items)
    } else if let Some(numbers) = items.iter().map(to_number).collect::<Option<Vec<_>>>() {
        numbers.try_into()
    } else if let Some(texts) = items.iter().map(to_text).collect::<Option<Vec<_>>>() {
        texts.try_into()
    } else {
        convert_items(items)
    }
}

fn convert_items(items: &[Value]) -> Result<Sexp> {
    let mut list = OwnedListSexp::new(items.len(), false)?;
    for (index, item) in items.iter().enumerate() {
        list.set_value(index, convert_value(item.clone())?)?;
    }
    list.into()
}

fn convert_record(record: Record) -> Result<Sexp> {
    let mut list = OwnedListSexp::new(record.iter().len(), true)?;
    for (index, (name, value)) in record.into_iter().enumerate() {
        list.set_name_and_value(index, &name, convert_value(value)?)?;
    }
    list.into()
}

fn convert_column(values: &ColumnValues) -> Result<Sexp> {
    match values {
        ColumnValues::Number(numbers) => convert_numbers(numbers.iter().copied()),
        ColumnValues::Integer(integers) => {
            let narrowed = integers.iter().map(|integer| integer.map_or(Some(i32::na()), to_r_integer));
            match narrowed.collect::<Option<Vec<_>>>() {
                Some(narrowed) => narrowed.try_into(),
                None => convert_numbers(integers.iter().map(|integer| integer.map(|integer| integer as f64))),
            }
        }
        ColumnValues::Text(texts) => {
            texts.iter().map(|text| text.as_deref().unwrap_or(<&str>::na())).collect::<Vec<_>>().try_into()
        }
        ColumnValues::Bool(flags) => {
            let mut vector = OwnedLogicalSexp::new(flags.len())?;
            for (index, flag) in flags.iter().enumerate() {
                match flag {
                    Some(flag) => vector.set_elt(index, *flag)?,
                    None => vector.set_na(index)?,
                }
            }
            vector.into()
        }
        ColumnValues::Nested(items) => convert_items(items),
    }
}

fn convert_numbers(numbers: impl Iterator<Item = Option<f64>>) -> Result<Sexp> {
    numbers.map(|number| number.unwrap_or(f64::na())).collect::<Vec<_>>().try_into()
}

fn convert_table(table: &ResultTable) -> Result<Sexp> {
    let mut frame = OwnedListSexp::new(table.columns().len(), true)?;
    for (index, column) in table.columns().iter().enumerate() {
        frame.set_name_and_value(index, column.name(), convert_column(column.values())?)?;
    }
    // R's compact form of the row names 1 to n.
    let row_names = OwnedIntegerSexp::try_from_slice([i32::na(), -i32::try_from(table.row_count())?])?;
    frame.set_attrib("row.names", Sexp(row_names.inner()))?;
    frame.set_class(["data.frame"])?;
    frame.into()
}

fn convert_matrix(matrix: &LabelledMatrix) -> Result<Sexp> {
    let mut values = OwnedRealSexp::try_from_slice(matrix.values.as_slice())?;
    values.set_dim(&[matrix.values.nrows(), matrix.values.ncols()])?;
    let mut names = OwnedListSexp::new(2, false)?;
    names.set_value(0, OwnedStringSexp::try_from_slice(&matrix.rows)?)?;
    names.set_value(1, OwnedStringSexp::try_from_slice(&matrix.columns)?)?;
    values.set_attrib("dimnames", Sexp(names.inner()))?;
    values.into()
}
