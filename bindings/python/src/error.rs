//! The library's errors as the exceptions of `esemfit._errors`, with options in Python's syntax.

use esem::{Error, interface};
use pyo3::prelude::*;
use serde_json::Value;

/// Converts the error of a library result to a Python exception.
pub trait IntoPyResult<T> {
    fn into_py_result(self) -> PyResult<T>;
}

impl<T> IntoPyResult<T> for esem::Result<T> {
    fn into_py_result(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| create_exception(py, &error).unwrap_or_else(|failure| failure)))
    }
}

fn create_exception(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let class_name = match error {
        Error::Argument { .. } | Error::NotFound { kind: "option", .. } => "ArgumentError",
        Error::Syntax(_) => "ModelSyntaxError",
        Error::Read(_) | Error::Sample(_) => "DataError",
        Error::Model(_) | Error::Rotation(_) => "ModelError",
        Error::Simulation(_) | Error::Study(_) => "SimulationError",
        Error::NotConverged { .. } => "ConvergenceError",
        Error::NotFound { .. } => "NotFoundError",
        Error::Io { .. } => "FileError",
        _ => "EsemError",
    };
    let message = match error {
        // An unknown option has no spelling but the caller's, and the message must still call it an option.
        Error::NotFound { kind: "option", .. } => error.to_string(),
        _ => interface::format_error(error, &format_keyword),
    };
    Ok(PyErr::from_value(py.import("esemfit._errors")?.call_method1(class_name, (message,))?))
}

/// Rewrites each option that `message` names as a keyword argument.
pub fn respell_options(message: &str) -> String {
    interface::respell_options(message, &format_keyword)
}

/// Returns `None` if `name` is not an identifier, such as the path of a file.
fn format_keyword(name: &str, value: Option<&Value>) -> Option<String> {
    let is_identifier = name.chars().all(|symbol| symbol.is_ascii_alphanumeric() || symbol == '_');
    is_identifier.then(|| match value {
        Some(value) => format!("`{name}={}`", format_literal(value)),
        None => format!("`{name}`"),
    })
}

fn format_literal(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(format_literal).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}
