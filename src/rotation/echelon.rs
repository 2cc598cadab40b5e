//! The orthogonal basis in which a loading matrix has zeros above its diagonal.

use nalgebra::DMatrix;

use crate::numeric::linalg::{axpy, dot};

/// A row is linearly dependent on the preceding rows if its residual norm, relative to the largest loading, is below this.
const RANK_TOLERANCE: f64 = 1e-6;

pub(super) struct Echelon {
    /// The orthogonal matrix that takes the loadings to echelon form.
    pub basis: DMatrix<f64>,
    /// For each column, the row that is zero in all later columns. Their number is the rank of the loadings.
    pub pivots: Vec<usize>,
}

impl Echelon {
    /// Applies Gram-Schmidt to the rows, and completes the basis with unit vectors if the rank is deficient.
    pub fn from_loadings(loadings: &DMatrix<f64>) -> Self {
        let (items, factors) = loadings.shape();
        let max_magnitude = loadings.amax().max(f64::MIN_POSITIVE);
        let mut basis = DMatrix::zeros(factors, factors);
        let mut pivots = Vec::with_capacity(factors);
        let mut column_count = 0;
        for row in 0..items + factors {
            if column_count == factors {
                break;
            }
            let (earlier, rest) = basis.as_mut_slice().split_at_mut(column_count * factors);
            let column = &mut rest[..factors];
            for (factor, entry) in column.iter_mut().enumerate() {
                *entry = if row < items {
                    loadings[(row, factor)] / max_magnitude
                } else {
                    f64::from(row - items == factor)
                };
            }
            // The second pass restores the orthogonality that the first loses to cancellation.
            for _ in 0..2 {
                for other in earlier.chunks_exact(factors) {
                    axpy(column, -dot(column, other), other);
                }
            }
            let norm = dot(column, column).sqrt();
            if norm > RANK_TOLERANCE {
                for entry in column.iter_mut() {
                    *entry /= norm;
                }
                if row < items {
                    pivots.push(row);
                }
                column_count += 1;
            }
        }
        Self { basis, pivots }
    }
}
