//! The library's result values as Python objects. `esemfit._outputs` builds the frames.

use esem::interface::{ColumnValues, ResultTable, Value};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::respell_options;

const OUTPUT_MODULE: &str = "esemfit._outputs";

/// The Python type of a table.
#[derive(Clone, Copy)]
pub enum TableFormat {
    /// A pandas frame, with a column for each field of a nested record.
    Frame,
    /// A list with a dictionary for each row, as in JSON.
    Records,
}

pub fn convert_value<'py>(py: Python<'py>, value: &Value, format: TableFormat) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Null => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Number(number) => number.into_bound_py_any(py),
        Value::Text(text) => respell_options(text).into_bound_py_any(py),
        Value::List(items) => convert_list(py, items, format),
        Value::Vector(values) => Ok(convert_column(py, values)?.1),
        Value::Record(record) => {
            let fields = PyDict::new(py);
            for (name, value) in record.iter() {
                fields.set_item(name, convert_value(py, value, format)?)?;
            }
            Ok(fields.into_any())
        }
        Value::Table(table) => match format {
            TableFormat::Frame => convert_table(py, &table.clone().flatten(), "create_frame"),
            TableFormat::Records => convert_table(py, table, "create_records"),
        },
        Value::Matrix(matrix) => {
            let arguments = (&matrix.rows, &matrix.columns, matrix.values.as_slice());
            py.import(OUTPUT_MODULE)?.call_method1("create_matrix", arguments)
        }
    }
}

fn convert_list<'py>(py: Python<'py>, items: &[Value], format: TableFormat) -> PyResult<Bound<'py, PyAny>> {
    items.iter().map(|item| convert_value(py, item, format)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}

fn convert_table<'py>(py: Python<'py>, table: &ResultTable, constructor: &str) -> PyResult<Bound<'py, PyAny>> {
    let mut columns = Vec::new();
    for column in table.columns() {
        let (kind, values) = convert_column(py, column.values())?;
        columns.push((column.name(), kind, values));
    }
    py.import(OUTPUT_MODULE)?.call_method1(constructor, (columns,))
}

/// Returns the name of the column's type, and its values as a list.
fn convert_column<'py>(py: Python<'py>, values: &ColumnValues) -> PyResult<(&'static str, Bound<'py, PyAny>)> {
    Ok(match values {
        ColumnValues::Bool(flags) => ("bool", flags.into_bound_py_any(py)?),
        ColumnValues::Integer(integers) => ("integer", integers.into_bound_py_any(py)?),
        ColumnValues::Number(numbers) => ("number", numbers.into_bound_py_any(py)?),
        ColumnValues::Text(texts) => {
            let texts: Vec<_> = texts.iter().map(|text| text.as_deref().map(respell_options)).collect();
            ("text", texts.into_bound_py_any(py)?)
        }
        ColumnValues::Nested(items) => ("nested", convert_list(py, items, TableFormat::Records)?),
    })
}
