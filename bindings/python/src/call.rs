//! A procedure's call and its response.

use std::sync::Arc;

use esem::interface::{self, Input, RunOptions, Status, Value};
use esem::{Diagnostic, Error};
use pyo3::prelude::*;

use crate::error::{IntoPyResult, respell_options};
use crate::fit::Fit;
use crate::input::{extract_array, extract_input};
use crate::job::{run_job, run_monitored_job};
use crate::report::Report;
use crate::value::{TableFormat, convert_value};

type NamedInputs<'py> = Vec<(String, Bound<'py, PyAny>)>;

/// A procedure with its options and models. It runs once.
#[pyclass(module = "esemfit._native")]
pub struct Call(Option<interface::Call>);

#[pymethods]
impl Call {
    /// Each of `keywords` is a name and a value in JSON.
    #[new]
    fn new(
        procedure: &str,
        keywords: Vec<(String, String)>,
        models: NamedInputs<'_>,
        rivals: NamedInputs<'_>,
    ) -> PyResult<Self> {
        let parse_keyword = |(name, json): (String, String)| match serde_json::from_str(&json) {
            Ok(value) => Ok((name, value)),
            Err(error) => Err(Error::argument(name, format!("the value is not supported: {error}"))),
        };
        let keywords = keywords.into_iter().map(parse_keyword).collect::<esem::Result<_>>().into_py_result()?;
        let mut call = interface::Call::new(procedure, keywords).into_py_result()?;
        call.inputs.models = extract_inputs(&models)?;
        call.inputs.rivals = extract_inputs(&rivals)?;
        Ok(Self(Some(call)))
    }

    fn list_columns(&self) -> Option<Vec<String>> {
        self.0.as_ref()?.list_columns()
    }

    /// Returns the response, and each warning's class name and message.
    fn run(
        &mut self,
        py: Python<'_>,
        data: Option<&Bound<'_, PyAny>>,
        on_progress: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<(Response, Vec<(&'static str, String)>)> {
        let mut call = self.0.take().ok_or_else(|| Error::argument("call", "it has already run")).into_py_result()?;
        call.inputs.data = data.map(|data| extract_input("data", data)).transpose()?;
        let options = call.run_options;
        let (inner, messages) = run_monitored_job(py, options, on_progress, move |context| call.run(context))?;
        let response = Response { inner: inner.into(), options };
        let warnings = response.classify_warnings(&messages);
        Ok((response, warnings))
    }
}

fn extract_inputs(inputs: &NamedInputs<'_>) -> PyResult<Vec<Input>> {
    inputs.iter().map(|(name, content)| extract_input(name, content)).collect()
}

/// The result of a [`Call`]. Each representation is computed on request, with the call's number of threads.
#[pyclass(frozen, module = "esemfit._native")]
pub struct Response {
    inner: Arc<dyn interface::Response>,
    options: RunOptions,
}

impl Response {
    fn classify_warnings(&self, messages: &[String]) -> Vec<(&'static str, String)> {
        if messages.is_empty() {
            return Vec::new();
        }
        let fits = self.inner.fits();
        let diagnostics = fits.iter().flat_map(|(_, fit)| fit.diagnostics());
        let inadmissible: Vec<String> =
            diagnostics.filter(|diagnostic| diagnostic.is_inadmissible()).map(Diagnostic::to_string).collect();
        let select_class = |message: &String| {
            if inadmissible.iter().any(|text| message.contains(text)) {
                "InadmissibleWarning"
            } else if self.inner.status() == Status::NotConverged {
                "ConvergenceWarning"
            } else {
                "EsemWarning"
            }
        };
        messages.iter().map(|message| (select_class(message), respell_options(message))).collect()
    }
}

#[pymethods]
impl Response {
    fn compute_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let response = self.inner.clone();
        let values = run_job(py, self.options, move || response.values())?;
        convert_value(py, &Value::Record(values), TableFormat::Frame)
    }

    fn compute_tables<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let response = self.inner.clone();
        let tables = run_job(py, self.options, move || response.tables())?;
        convert_value(py, &Value::Record(tables), TableFormat::Frame)
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        let response = self.inner.clone();
        run_job(py, self.options, move || {
            serde_json::to_string(&response.values()?).map_err(|error| Error::Other(error.into()))
        })
    }

    fn create_report(&self, py: Python<'_>) -> PyResult<Report> {
        let response = self.inner.clone();
        Ok(Report::new(run_job(py, self.options, move || Ok(response.report()))?, self.options))
    }

    fn create_document(&self, py: Python<'_>, on_progress: Option<&Bound<'_, PyAny>>) -> PyResult<Report> {
        let response = self.inner.clone();
        let (document, _) =
            run_monitored_job(py, self.options, on_progress, move |context| Ok(response.document(context)))?;
        Ok(Report::new(document, self.options))
    }

    fn list_fits(&self) -> Vec<(String, Fit)> {
        self.inner.fits().into_iter().map(|(name, inner)| (name, Fit { inner, options: self.options })).collect()
    }
}

/// Returns every option of `procedure` with its default, in JSON.
#[pyfunction]
pub fn list_options(procedure: &str) -> PyResult<String> {
    Ok(serde_json::Value::Object(interface::Call::list_options(procedure).into_py_result()?).to_string())
}

/// Returns the keyword `target` in JSON. `loadings` has a row for each factor.
#[pyfunction]
pub fn encode_target(items: Vec<String>, factors: Vec<String>, loadings: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(interface::encode_target(items, factors, &extract_array(loadings)?).into_py_result()?.to_string())
}
