//! Deterministic imputation of an incomplete row by *completions*: complete rows whose mean score equals its score.
//!
//! The score of an incomplete row is the conditional mean of the complete row's score (Fisher's identity), which is
//! quadratic in the values. With k missing values it is therefore the mean over any k + 1 completions that have the
//! conditional mean and covariance: the vertices of a regular simplex.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::data::sample::incomplete::MarginalNormal;
use crate::numeric::linalg::multiply;
use crate::numeric::matrix::column;

/// The completions of a block of rows.
pub(super) struct Completions {
    /// Each completion minus the means.
    pub deviations: DMatrix<f64>,
    /// For each row of the block, its rows in `deviations`.
    pub ranges: Vec<Range<usize>>,
}

impl Completions {
    /// Completes `rows` under the normal distribution with `means` and `covariance`.
    pub fn new(rows: &DMatrix<f64>, means: &[f64], covariance: &DMatrix<f64>) -> Option<Self> {
        let (row_count, p) = rows.shape();
        let residuals = MarginalNormal::new(covariance, means, p).ok()?.compute_residuals(rows, 0..row_count).ok()?;
        let mut expected_deviations = DMatrix::zeros(row_count, p);
        multiply(&mut expected_deviations, 1.0, &residuals.weighted, covariance, 0.0);

        let mut ranges = Vec::with_capacity(row_count);
        let mut source_rows = Vec::new();
        for row in 0..row_count {
            let start = source_rows.len();
            source_rows.extend(std::iter::repeat_n(row, p - residuals.count_observed(row) + 1));
            ranges.push(start..source_rows.len());
        }
        let mut deviations = expected_deviations.select_rows(&source_rows);
        for (row, missing, conditional_covariance) in residuals.iterate_incomplete_rows() {
            let k = missing.len();
            let factor = DMatrix::from_column_slice(k, k, conditional_covariance).cholesky()?.unpack();
            let offsets = create_simplex(k) * factor.transpose();
            for (&variable, offset) in missing.iter().zip(offsets.column_iter()) {
                let mut values = deviations.view_mut((ranges[row].start, variable), (k + 1, 1));
                values += offset;
            }
        }
        Some(Self { deviations, ranges })
    }

    /// Returns the mean of the rows of `values` over the completions of each row.
    pub fn average_rows(&self, values: &DMatrix<f64>) -> DMatrix<f64> {
        DMatrix::from_fn(self.ranges.len(), values.ncols(), |row, j| {
            let range = self.ranges[row].clone();
            column(values, j)[range.clone()].iter().sum::<f64>() / range.len() as f64
        })
    }

    /// Returns each completion's weight in the mean of its row.
    pub fn list_weights(&self) -> impl Iterator<Item = f64> + '_ {
        self.ranges.iter().flat_map(|range| std::iter::repeat_n(1.0 / range.len() as f64, range.len()))
    }
}

/// Returns `k` + 1 rows with the mean 0 and the identity as their covariance matrix: scaled Helmert contrasts.
fn create_simplex(k: usize) -> DMatrix<f64> {
    DMatrix::from_fn(k + 1, k, |vertex, axis| {
        let count = (axis + 1) as f64;
        let unit = ((k + 1) as f64 / (count * (count + 1.0))).sqrt();
        match vertex.cmp(&(axis + 1)) {
            std::cmp::Ordering::Less => unit,
            std::cmp::Ordering::Equal => -count * unit,
            std::cmp::Ordering::Greater => 0.0,
        }
    })
}
