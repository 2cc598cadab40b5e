//! The test of whether a covariance matrix is positive definite, and the diagnosis of one that is not.

use nalgebra::DMatrix;

use super::Sample;
use crate::base::error::{Result, SampleError};
use crate::numeric::linalg::{cholesky, compute_inverse_factor};
use crate::numeric::matrix::{Precision, column};

/// An item whose variance inflation 1/(1 − R²) is above this is a linear function of the others.
const SINGULAR_INFLATION: f64 = 1e10;

/// The log-determinant and the diagonal of the inverse, with the buffers in which they are computed.
#[derive(Debug, Clone)]
pub(super) struct Definiteness {
    log_determinant: Option<f64>,
    precision_diagonal: Vec<f64>,
    factor: DMatrix<f64>,
    inverse_factor: DMatrix<f64>,
}

impl Definiteness {
    pub fn from_covariance(covariance: &DMatrix<f64>) -> Self {
        let p = covariance.nrows();
        let mut definiteness = Self {
            log_determinant: None,
            precision_diagonal: vec![0.0; p],
            factor: DMatrix::zeros(p, p),
            inverse_factor: DMatrix::zeros(p, p),
        };
        definiteness.update(covariance);
        definiteness
    }

    pub fn update(&mut self, covariance: &DMatrix<f64>) {
        self.factor.as_mut_slice().copy_from_slice(covariance.as_slice());
        self.log_determinant = cholesky(&mut self.factor).ok();
        if self.log_determinant.is_none() {
            return;
        }
        compute_inverse_factor(&self.factor, &mut self.inverse_factor);
        self.precision_diagonal.fill(0.0);
        for j in 0..covariance.ncols() {
            let entries = &column(&self.inverse_factor, j)[..=j];
            for (sum, entry) in self.precision_diagonal.iter_mut().zip(entries) {
                *sum += entry * entry;
            }
        }
        if self.precision_diagonal.iter().enumerate().any(|(i, &precision)| is_dependent(covariance[(i, i)], precision))
        {
            self.log_determinant = None;
        }
    }

    pub fn log_determinant(&self) -> Option<f64> {
        self.log_determinant
    }

    pub fn precision_diagonal(&self) -> Option<&[f64]> {
        self.log_determinant.map(|_| self.precision_diagonal.as_slice())
    }
}

/// Whether an item with this `variance` and this diagonal entry of the inverse is a linear function of the others.
pub(super) fn is_dependent(variance: f64, precision: f64) -> bool {
    !(0.0..SINGULAR_INFLATION).contains(&(variance * precision))
}

impl Sample {
    /// Returns an error that names the cause if the covariance matrix is not positive definite.
    pub(crate) fn require_definite(&self) -> Result<()> {
        if self.log_determinant().is_some() {
            return Ok(());
        }
        let names = self.layout.variables();
        require_rows(self.n, names.len(), names.len() + 1, &self.options.label)?;
        Err(diagnose_covariance(&self.moments.covariance, names, self.owned_label()).into())
    }
}

pub(super) fn require_rows(
    row_count: usize,
    item_count: usize,
    min_row_count: usize,
    group: &Option<String>,
) -> Result<()> {
    if row_count < min_row_count {
        Err(SampleError::TooFewRows { rows: row_count, items: item_count, needed: min_row_count, group: group.clone() }
            .into())
    } else {
        Ok(())
    }
}

/// Returns the error that explains why `covariance` is not positive definite, with the items involved.
pub(super) fn diagnose_covariance(covariance: &DMatrix<f64>, names: &[String], group: Option<String>) -> SampleError {
    let list_names = |items: Vec<usize>| items.into_iter().map(|i| names[i].clone()).collect::<Vec<_>>();
    let p = names.len();
    let constant = list_names((0..p).filter(|&i| covariance[(i, i)] <= 0.0).collect());
    if !constant.is_empty() {
        return SampleError::Constant { items: constant, group };
    }
    if let Some(index) = to_correlations(covariance).iter().position(|value| !value.is_finite()) {
        return SampleError::ExtremeScale { item: names[index % p].clone(), group };
    }
    if let Some(items) = find_dependent_items(covariance) {
        return SampleError::LinearlyDependent { items: list_names(items), group };
    }
    let eigen = to_correlations(covariance).symmetric_eigen();
    let (smallest, smallest_eigenvalue) = eigen.eigenvalues.argmin();
    let weights = eigen.eigenvectors.column(smallest);
    let items = list_names((0..p).filter(|&i| weights[i].abs() >= 0.4 * weights.amax()).collect());
    SampleError::Indefinite { smallest_eigenvalue, items, group }
}

/// Returns the indices of the items in a linear dependence, or `None` if the matrix is indefinite.
///
/// With a small ridge, the inverse's diagonal is about an item's squared weight in the null space
/// divided by the ridge, so one factorisation finds all dependences at once.
pub(super) fn find_dependent_items(covariance: &DMatrix<f64>) -> Option<Vec<usize>> {
    const RIDGE: f64 = 1e-11;
    const MIN_DEPENDENT_INFLATION: f64 = 1e4;
    let mut ridged = to_correlations(covariance);
    ridged.fill_diagonal(1.0 + RIDGE);
    let inflation = Precision::from_covariance(&ridged).ok()?.matrix.diagonal();
    Some((0..inflation.len()).filter(|&i| inflation[i] > MIN_DEPENDENT_INFLATION).collect())
}

/// Converts a covariance matrix with positive variances to correlations.
pub(crate) fn to_correlations(covariance: &DMatrix<f64>) -> DMatrix<f64> {
    let scales = covariance.map_diagonal(|variance| variance.sqrt().recip());
    covariance.map_with_location(|i, j, value| if i == j { 1.0 } else { value * (scales[i] * scales[j]) })
}
