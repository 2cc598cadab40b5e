//! The rows of one group, sorted by cluster.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use crate::numeric::matrix::column;

/// The rows of one group in the order of their clusters.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ClusteredRows {
    /// One matrix column per data row, with NaN for a missing value. A cluster's own values repeat in all its rows.
    pub values: DMatrix<f64>,
    /// The index of each cluster's first row, followed by the number of rows.
    offsets: Vec<usize>,
}

impl ClusteredRows {
    /// `sizes` must be positive and sum to the number of columns of `values`.
    pub fn new(values: DMatrix<f64>, sizes: impl IntoIterator<Item = usize>) -> Self {
        let mut offsets = vec![0];
        for size in sizes {
            offsets.push(offsets[offsets.len() - 1] + size);
        }
        debug_assert_eq!(offsets.last(), Some(&values.ncols()));
        Self { values, offsets }
    }

    pub fn cluster_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The row indices of each cluster.
    pub fn clusters(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        self.offsets.array_windows().map(|&[start, end]| start..end)
    }

    /// Draws the same number of clusters with replacement.
    pub fn resample(&self, rng: &mut impl Rng) -> Self {
        let p = self.values.nrows();
        let mut values = Vec::with_capacity(self.values.len());
        let mut sizes = Vec::with_capacity(self.cluster_count());
        for _ in 0..self.cluster_count() {
            let cluster = rng.random_range(0..self.cluster_count());
            values.extend_from_slice(&self.values.as_slice()[p * self.offsets[cluster]..p * self.offsets[cluster + 1]]);
            sizes.push(self.offsets[cluster + 1] - self.offsets[cluster]);
        }
        Self::new(DMatrix::from_vec(p, values.len() / p, values), sizes)
    }

    pub fn row(&self, index: usize) -> &[f64] {
        column(&self.values, index)
    }

    pub fn is_complete(&self) -> bool {
        !self.values.as_slice().iter().any(|value| value.is_nan())
    }

    /// Returns the means of each cluster's observed values, with a matrix column per cluster and NaN where none is
    /// observed.
    pub fn compute_cluster_means(&self) -> DMatrix<f64> {
        let p = self.values.nrows();
        let mut means = Vec::with_capacity(p * self.cluster_count());
        for cluster in self.clusters() {
            let values = &self.values.as_slice()[p * cluster.start..p * cluster.end];
            means.extend((0..p).map(|variable| compute_observed_mean(values[variable..].iter().step_by(p))));
        }
        DMatrix::from_vec(p, self.cluster_count(), means)
    }
}

/// Returns the mean of the `values` that are not NaN, or NaN if there is none.
pub(super) fn compute_observed_mean<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values.filter(|value| !value.is_nan()) {
        sum += value;
        count += 1.0;
    }
    sum / count
}

/// Replaces NaN by zero, so that a missing value adds nothing to a product.
pub(super) fn zero_if_missing(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

/// Returns the sum of the outer products of the columns of `vectors`.
pub(super) fn sum_outer_products(vectors: &DMatrix<f64>) -> DMatrix<f64> {
    let mut products = DMatrix::zeros(vectors.nrows(), vectors.nrows());
    crate::numeric::linalg::multiply_transposed(&mut products, 1.0, vectors, vectors, 0.0);
    products
}
