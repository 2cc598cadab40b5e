//! Validation of the names and matrices that define a population.

use std::collections::HashSet;

use nalgebra::{DMatrix, DVector, Dim, Dyn, Matrix, RawStorage};

use crate::base::error::{Error, Result, SimulationError, find_nearest_name};
use crate::numeric::linalg::{cholesky, solve_cholesky};

/// The rounding error that is allowed in a correlation.
pub(super) const ROUNDING_TOLERANCE: f64 = 1e-10;
/// The difference that is allowed between a correlation and its transpose.
const SYMMETRY_TOLERANCE: f64 = 100.0 * ROUNDING_TOLERANCE;

/// Returns the index of `name` among the population's items `names`.
pub(crate) fn find_item_index(names: &[String], name: &str) -> Result<usize> {
    names.iter().position(|item| item == name).ok_or_else(|| {
        let nearest = find_nearest_name(name, names.iter().map(String::as_str));
        SimulationError::UnknownItem { name: name.to_owned(), nearest }.into()
    })
}

pub(super) fn validate_names<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|&name| name.is_empty() || !seen.insert(name)) {
        Some(name) => {
            Err(Error::argument("names", format!("`{name}` is empty or repeated; name each variable uniquely")))
        }
        None if seen.is_empty() => Err(Error::argument("names", "a population requires at least one item")),
        None => Ok(()),
    }
}

/// Requires `values` to be finite and to have `expected_shape`.
pub(super) fn validate_matrix<C: Dim>(
    name: &str,
    values: &Matrix<f64, Dyn, C, impl RawStorage<f64, Dyn, C>>,
    expected_shape: (usize, usize),
) -> Result<()> {
    let (row_count, column_count) = values.shape();
    if values.shape() != expected_shape {
        let (expected_rows, expected_columns) = expected_shape;
        let message = format!(
            "expected {expected_rows} by {expected_columns} numbers for the names, got {row_count} by {column_count}"
        );
        return Err(Error::argument(name, message));
    }
    if let Some(index) = values.iter().position(|value| !value.is_finite()) {
        let row = index % row_count + 1;
        let column = index / row_count + 1;
        return Err(Error::argument(name, format!("row {row}, column {column} must be a finite number")));
    }
    Ok(())
}

/// Requires `matrix` to be a covariance matrix of `variables`. `ridge` is added to the diagonal of the correlations: a
/// positive one accepts a singular matrix, and a negative one rejects it despite rounding errors.
pub(super) fn validate_covariance(
    name: &'static str,
    matrix: &DMatrix<f64>,
    variables: &[String],
    ridge: f64,
) -> Result<()> {
    let p = variables.len();
    validate_matrix(name, matrix, (p, p))?;
    if let Some(i) = (0..p).find(|&i| matrix[(i, i)] < 0.0) {
        return Err(
            SimulationError::NegativeVariance { variable: variables[i].clone(), variance: matrix[(i, i)] }.into()
        );
    }
    let scales = matrix.diagonal().map(|variance| if variance > 0.0 { variance.sqrt() } else { 1.0 });
    let mut scaled = matrix.map_with_location(|i, j, value| value / scales[i] / scales[j]);
    let mut pairs = (0..p).flat_map(|i| (0..i).map(move |j| (i, j)));
    if let Some((i, j)) = pairs.find(|&(i, j)| (scaled[(i, j)] - scaled[(j, i)]).abs() > SYMMETRY_TOLERANCE) {
        let message = format!("it must be symmetric, but differs for {} and {}", variables[j], variables[i]);
        return Err(Error::argument(name, message));
    }
    scaled.set_diagonal(&scaled.diagonal().add_scalar(ridge));
    cholesky(&mut scaled.clone()).map(drop).map_err(|pivot| create_not_definite_error(name, &scaled, pivot, variables))
}

/// Names the variable `pivot`, at which the factorisation of `correlations` failed, and its main earlier predictors.
pub(super) fn create_not_definite_error(
    matrix: &'static str,
    correlations: &DMatrix<f64>,
    pivot: usize,
    names: &[String],
) -> Error {
    let mut leading_block = correlations.view((0, 0), (pivot, pivot)).into_owned();
    let mut weights = DVector::from_fn(pivot, |j, _| correlations[(pivot, j)]);
    if pivot > 0 && cholesky(&mut leading_block).is_ok() {
        solve_cholesky(&leading_block, weights.as_mut_slice());
    }
    let min_weight = 0.2 * weights.amax();
    let involved = (0..pivot).filter(|&j| weights[j].abs() > min_weight).chain([pivot]);
    SimulationError::NotPositiveDefinite { matrix, variables: involved.map(|j| names[j].clone()).collect() }.into()
}
