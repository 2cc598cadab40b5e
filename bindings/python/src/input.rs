//! The models and data that `esemfit._inputs` prepares, as the library's inputs.

use esem::Data;
use esem::data::{Frame, FrameColumn, Summary};
use esem::interface::Input;
use esem::nalgebra::DMatrix;
use pyo3::buffer::{Element, PyBuffer};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::error::IntoPyResult;
use crate::fit::Fit;

/// Converts syntax (`str`), a fit, a frame (`list` of columns), moments by group (`dict`) or a path.
pub fn extract_input(name: &str, content: &Bound<'_, PyAny>) -> PyResult<Input> {
    Ok(if content.is_instance_of::<PyString>() {
        Input::from_text(name, content.extract::<String>()?)
    } else if let Ok(fit) = content.cast::<Fit>() {
        Input::from_fit(name, fit.get().inner.clone())
    } else if let Ok(columns) = content.cast::<PyList>() {
        Input::from_frame(extract_frame(columns)?)
    } else if let Ok(groups) = content.cast::<PyDict>() {
        Input::from_data(extract_summaries(groups)?)
    } else {
        Input::from_path(content.extract::<std::path::PathBuf>()?)
    })
}

/// Copies an array in row-major order.
pub fn extract_array<T: Element>(array: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    PyBuffer::<T>::get(array)?.to_vec(array.py())
}

fn extract_frame(columns: &Bound<'_, PyList>) -> PyResult<Frame> {
    let mut frame = Frame::default();
    for column in columns {
        let (name, values): (String, Bound<'_, PyAny>) = column.extract()?;
        frame.push(name, extract_column(&values)?);
    }
    Ok(frame)
}

fn extract_column(values: &Bound<'_, PyAny>) -> PyResult<FrameColumn> {
    Ok(if values.is_none() {
        FrameColumn::Omitted
    } else if values.is_instance_of::<PyList>() {
        FrameColumn::Texts(values.extract()?)
    } else if values.is_instance_of::<PyTuple>() {
        let (codes, levels, is_ordered): (Bound<'_, PyAny>, _, _) = values.extract()?;
        let indices = extract_array::<i64>(&codes)?.into_iter().map(|code| code.try_into().ok()).collect();
        FrameColumn::Categorical { indices, levels, is_ordered }
    } else {
        FrameColumn::Numbers(extract_array(values)?)
    })
}

fn extract_summaries(groups: &Bound<'_, PyDict>) -> PyResult<Data> {
    let mut summaries: Vec<(String, Summary)> = Vec::new();
    for (label, moments) in groups {
        summaries.push((label.extract()?, extract_summary(&moments)?));
    }
    if summaries.len() == 1 {
        return Ok(summaries.remove(0).1.into());
    }
    Data::from_summaries(summaries).into_py_result()
}

fn extract_summary(moments: &Bound<'_, PyAny>) -> PyResult<Summary> {
    let (names, covariance, n, means): (Vec<String>, Bound<'_, PyAny>, usize, Option<Vec<f64>>) = moments.extract()?;
    let covariance = DMatrix::from_row_slice(names.len(), names.len(), &extract_array(&covariance)?);
    let summary = Summary::new(names, covariance, n).into_py_result()?;
    match means {
        Some(means) => summary.with_means(means).into_py_result(),
        None => Ok(summary),
    }
}
