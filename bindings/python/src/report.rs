//! A report, which is rendered on request.

use std::path::PathBuf;
use std::sync::Arc;

use esem::interface::RunOptions;
use esem::report;
use pyo3::prelude::*;

use crate::error::respell_options;
use crate::job::run_job;

#[pyclass(frozen, module = "esemfit._native")]
pub struct Report {
    inner: Arc<report::Report>,
    options: RunOptions,
}

impl Report {
    pub fn new(report: report::Report, options: RunOptions) -> Self {
        Self { inner: Arc::new(report.map_warnings(respell_options)), options }
    }

    fn render<T: Send + 'static>(
        &self,
        py: Python<'_>,
        render: impl FnOnce(&report::Report) -> esem::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let report = self.inner.clone();
        run_job(py, self.options, move || render(&report))
    }
}

#[pymethods]
impl Report {
    fn to_text(&self, py: Python<'_>) -> PyResult<String> {
        self.render(py, |report| Ok(report.to_string()))
    }

    fn to_html(&self, py: Python<'_>) -> PyResult<String> {
        self.render(py, |report| Ok(report.to_html()))
    }

    fn to_markdown(&self, py: Python<'_>) -> PyResult<String> {
        self.render(py, |report| Ok(report.to_markdown()))
    }

    fn to_latex(&self, py: Python<'_>) -> PyResult<String> {
        self.render(py, |report| Ok(report.to_latex()))
    }

    /// Returns each figure's title, caption and SVG.
    fn draw_figures(&self, py: Python<'_>) -> PyResult<Vec<(String, String, String)>> {
        let describe = |figure: report::Figure| (figure.title().to_owned(), figure.caption(), figure.svg());
        self.render(py, move |report| Ok(report.figures().map(describe).collect()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.render(py, |report| report.save(path))
    }

    fn export(&self, py: Python<'_>, directory: PathBuf) -> PyResult<Vec<PathBuf>> {
        self.render(py, |report| report.export(directory))
    }
}
