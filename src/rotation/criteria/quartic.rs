//! The general quartic criterion, which includes oblimin, orthomax and the Crawford-Ferguson family (Jennrich, 1973).

use nalgebra::DMatrix;

use crate::numeric::linalg::dot;

/// The criterion ¼ Σᵢⱼ λᵢⱼ² (`entry` λᵢⱼ² + `row` Σₖ λᵢₖ² + `column` Σₕ λₕⱼ² + `total` Σₕₖ λₕₖ²) of the loadings λ. The
/// fields are the weights of its four terms.
#[derive(Clone, Copy)]
pub(super) struct Quartic {
    pub entry: f64,
    pub row: f64,
    pub column: f64,
    pub total: f64,
}

impl Quartic {
    pub const QUARTIMIN: Self = Self { entry: -1.0, row: 1.0, column: 0.0, total: 0.0 };

    /// Returns the value and writes the gradient, ignoring the columns before `first_column`.
    pub fn evaluate(self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>, first_column: usize) -> f64 {
        let (item_count, factor_count) = loadings.shape();
        gradient.as_mut_slice().fill(0.0);
        if item_count == 0 || first_column >= factor_count {
            return 0.0;
        }
        let loadings = &loadings.as_slice()[first_column * item_count..];
        // To avoid allocating, each column of the gradient first holds the rows' sums of squares.
        let (row_sums, later_columns) = gradient.as_mut_slice()[first_column * item_count..].split_at_mut(item_count);
        for column in loadings.chunks_exact(item_count) {
            for (sum, loading) in row_sums.iter_mut().zip(column) {
                *sum += loading * loading;
            }
        }
        let total = self.total * row_sums.iter().sum::<f64>();
        for derivatives in later_columns.chunks_exact_mut(item_count) {
            derivatives.copy_from_slice(row_sums);
        }

        let derivatives = std::iter::once(row_sums).chain(later_columns.chunks_exact_mut(item_count));
        let mut value = 0.0;
        for (derivatives, column) in derivatives.zip(loadings.chunks_exact(item_count)) {
            let column_term = total + self.column * dot(column, column);
            for (derivative, loading) in derivatives.iter_mut().zip(column) {
                *derivative = loading * (self.entry * loading * loading + self.row * *derivative + column_term);
            }
            value += dot(derivatives, column);
        }
        value / 4.0
    }
}
