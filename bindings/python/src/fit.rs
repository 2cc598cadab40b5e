//! A fitted model, whose fields are computed by name.

use std::path::PathBuf;
use std::sync::Arc;

use esem::interface::{RunOptions, describe_fit_field, list_fit_fields};
use pyo3::prelude::*;

use crate::job::run_job;
use crate::value::{TableFormat, convert_value};

#[pyclass(frozen, module = "esemfit._native")]
pub struct Fit {
    pub inner: Arc<esem::Fit>,
    pub options: RunOptions,
}

impl Fit {
    fn read(py: Python<'_>, read: impl FnOnce() -> esem::Result<esem::Fit> + Send + 'static) -> PyResult<Self> {
        let options = RunOptions::default();
        Ok(Self { inner: Arc::new(run_job(py, options, read)?), options })
    }
}

#[pymethods]
impl Fit {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        Self::read(py, || esem::Fit::load(path))
    }

    #[staticmethod]
    fn from_saved_json(py: Python<'_>, json: String) -> PyResult<Self> {
        Self::read(py, move || esem::Fit::from_saved_json(&json))
    }

    #[staticmethod]
    fn list_fields() -> Vec<&'static str> {
        list_fit_fields().collect()
    }

    fn compute_field<'py>(&self, py: Python<'py>, name: String) -> PyResult<Bound<'py, PyAny>> {
        let fit = self.inner.clone();
        let value = run_job(py, self.options, move || describe_fit_field(&fit, &name))?;
        convert_value(py, &value, TableFormat::Frame)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let fit = self.inner.clone();
        run_job(py, self.options, move || fit.save(path))
    }

    fn to_saved_json(&self, py: Python<'_>) -> PyResult<String> {
        let fit = self.inner.clone();
        run_job(py, self.options, move || fit.to_saved_json())
    }
}
