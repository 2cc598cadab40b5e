//! The precision matrix with reusable buffers, and slicing and reshaping of nalgebra's matrices.

use nalgebra::DMatrix;

use super::linalg::{cholesky, invert_cholesky, multiply, multiply_transposed};
use crate::base::error::Infeasible;

/// The precision matrix P = Σ⁻¹ and ln|Σ|, in reusable buffers.
#[derive(Debug, Clone, Default)]
pub(crate) struct Precision {
    pub matrix: DMatrix<f64>,
    pub log_determinant: f64,
    factor: DMatrix<f64>,
    scratch: DMatrix<f64>,
}

impl Precision {
    pub fn from_covariance(covariance: &DMatrix<f64>) -> Result<Self, Infeasible> {
        let mut precision = Self::new(covariance.nrows());
        precision.update(covariance)?;
        Ok(precision)
    }

    pub fn new(p: usize) -> Self {
        let zeros = DMatrix::zeros(p, p);
        Self { matrix: zeros.clone(), log_determinant: 0.0, factor: zeros.clone(), scratch: zeros }
    }

    /// Inverts `covariance` without allocating. Fails unless it is positive definite and has the buffers' order.
    pub fn update(&mut self, covariance: &DMatrix<f64>) -> Result<(), Infeasible> {
        if covariance.shape() != self.factor.shape() {
            return Err(Infeasible);
        }
        self.factor.as_mut_slice().copy_from_slice(covariance.as_slice());
        self.log_determinant = cholesky(&mut self.factor).map_err(|_| Infeasible)?;
        invert_cholesky(&self.factor, &mut self.scratch, &mut self.matrix);
        Ok(())
    }
}

/// Returns AMAᵀ for the square matrices A in `transform` and M in `matrix`.
pub(crate) fn compute_congruence(transform: &DMatrix<f64>, matrix: &DMatrix<f64>) -> DMatrix<f64> {
    let mut left_product = DMatrix::zeros(matrix.nrows(), matrix.ncols());
    let mut product = left_product.clone();
    multiply(&mut left_product, 1.0, transform, matrix, 0.0);
    multiply_transposed(&mut product, 1.0, &left_product, transform, 0.0);
    product
}

/// Copies the covariances of the last `count` variables.
pub(crate) fn copy_trailing_block(covariance: &DMatrix<f64>, count: usize) -> DMatrix<f64> {
    let first = covariance.nrows() - count;
    covariance.view((first, first), (count, count)).into_owned()
}

/// Column `j` as a slice, over which loops vectorise.
#[inline(always)]
pub(crate) fn column(matrix: &DMatrix<f64>, j: usize) -> &[f64] {
    &matrix.as_slice()[j * matrix.nrows()..][..matrix.nrows()]
}

/// Column `j` as a mutable slice.
#[inline(always)]
pub(crate) fn column_mut(matrix: &mut DMatrix<f64>, j: usize) -> &mut [f64] {
    let rows = matrix.nrows();
    &mut matrix.as_mut_slice()[j * rows..][..rows]
}

/// Changes the shape of `matrix`, reusing its memory. The entries are unspecified afterwards.
pub(crate) fn reshape(matrix: &mut DMatrix<f64>, rows: usize, columns: usize) {
    if matrix.shape() != (rows, columns) {
        let mut values: Vec<f64> = std::mem::take(matrix).data.into();
        values.resize(rows * columns, 0.0);
        *matrix = DMatrix::from_vec(rows, columns, values);
    }
}

/// Returns the matrix with the columns of `a`, then those of `b`.
pub(crate) fn concat_columns(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_vec(a.nrows(), a.ncols() + b.ncols(), [a.as_slice(), b.as_slice()].concat())
}

/// Adds `weight` times the rows of `terms` to the `rows` of `sum`.
pub(crate) fn add_rows(sum: &mut DMatrix<f64>, rows: &[usize], weight: f64, terms: &DMatrix<f64>) {
    for (mut target, source) in sum.column_iter_mut().zip(terms.column_iter()) {
        for (&row, term) in rows.iter().zip(&source) {
            target[row] += weight * term;
        }
    }
}
