//! Centring and scaling of the covariates, so that no tolerance depends on their units.

use nalgebra::DMatrix;

use super::OrdinalFailure;
use crate::numeric::matrix::column;

/// The mean of a column and its largest distance from the mean, which is 1 if there is none.
#[derive(Debug, Clone, Copy)]
pub(super) struct ColumnScaling {
    pub(super) centre: f64,
    pub(super) spread: f64,
}

impl ColumnScaling {
    /// Skips missing values.
    pub(super) fn from_column(column: &[f64]) -> Self {
        let values = || column.iter().filter(|value| !value.is_nan());
        let count = values().count() as f64;
        let centre: f64 = values().map(|value| value / count).sum();
        let spread = values().map(|value| (value - centre).abs()).fold(0.0, f64::max);
        Self { centre, spread: if spread > 0.0 { spread } else { 1.0 } }
    }
}

/// The scaled covariates of some rows. Without covariates, every index gives an empty row.
#[derive(Debug, Default)]
pub(super) struct CovariateMatrix {
    row_major_values: Vec<f64>,
    covariate_count: usize,
}

impl CovariateMatrix {
    /// Returns the scalings of the last `count` columns.
    pub(super) fn compute_scalings(rows: &DMatrix<f64>, count: usize) -> Result<Vec<ColumnScaling>, OrdinalFailure> {
        let scaling = |covariate| {
            let values = column(rows, rows.ncols() - count + covariate);
            let is_complete = values.iter().all(|value| value.is_finite());
            is_complete
                .then(|| ColumnScaling::from_column(values))
                .ok_or(OrdinalFailure::IncompleteCovariate { covariate })
        };
        (0..count).map(scaling).collect()
    }

    /// Reads the covariates from the last columns of `rows`.
    pub(super) fn new(
        scalings: &[ColumnScaling],
        rows: &DMatrix<f64>,
        row_indices: impl Iterator<Item = usize>,
    ) -> Self {
        let first = rows.ncols() - scalings.len();
        let scaled =
            |row| (first..).zip(scalings).map(move |(j, scaling)| (rows[(row, j)] - scaling.centre) / scaling.spread);
        Self { row_major_values: row_indices.flat_map(scaled).collect(), covariate_count: scalings.len() }
    }

    pub(super) fn covariate_count(&self) -> usize {
        self.covariate_count
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &[f64] {
        &self.row_major_values[row * self.covariate_count..][..self.covariate_count]
    }

    /// Returns the dot product of the covariates of `row` and `slopes`.
    #[inline]
    pub(super) fn predict(&self, row: usize, slopes: &[f64]) -> f64 {
        self.row(row).iter().zip(slopes).map(|(x, slope)| x * slope).sum()
    }
}
