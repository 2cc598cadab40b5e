//! Single passes over raw columns: their counts, ranges and means, and their centred cross-products.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::moments::Moments;
use crate::numeric::linalg::gram;
use crate::numeric::matrix::{column, column_mut};

/// The count, range and mean of the observed values of a column.
#[derive(Debug, Clone, Copy)]
pub(super) struct ColumnStatistics {
    pub observed_count: usize,
    pub min: f64,
    pub max: f64,
    /// Accurate enough for centring, but not corrected for rounding.
    pub mean: f64,
}

impl ColumnStatistics {
    pub fn from_columns(rows: &DMatrix<f64>) -> Vec<Self> {
        let arch = pulp::Arch::new();
        (0..rows.ncols())
            .map(|j| {
                arch.dispatch(
                    #[inline(always)]
                    || Self::from_values(column(rows, j)),
                )
            })
            .collect()
    }

    /// Independent lanes let the compiler vectorise the reductions.
    #[inline(always)]
    fn from_values(values: &[f64]) -> Self {
        const LANES: usize = 16;
        let mut min = [f64::INFINITY; LANES];
        let mut max = [f64::NEG_INFINITY; LANES];
        let mut sums = [0.0; LANES];
        let mut counts = [0.0; LANES];
        let (chunks, rest) = values.as_chunks::<LANES>();
        let mut padded_chunk = [f64::NAN; LANES];
        padded_chunk[..rest.len()].copy_from_slice(rest);
        for chunks in [chunks, &[padded_chunk]] {
            for chunk in chunks {
                for (lane, &value) in chunk.iter().enumerate() {
                    min[lane] = if value < min[lane] { value } else { min[lane] };
                    max[lane] = if value > max[lane] { value } else { max[lane] };
                    sums[lane] += if value.is_nan() { 0.0 } else { value };
                    counts[lane] += if value.is_nan() { 0.0 } else { 1.0 };
                }
            }
        }
        let observed_count: f64 = counts.iter().sum();
        Self {
            observed_count: observed_count as usize,
            min: min.into_iter().fold(f64::INFINITY, f64::min),
            max: max.into_iter().fold(f64::NEG_INFINITY, f64::max),
            mean: sums.iter().sum::<f64>() / observed_count,
        }
    }

    /// Whether the values differ by no more than rounding could make them.
    pub fn is_constant(&self) -> bool {
        self.max - self.min <= 64.0 * f64::EPSILON * self.min.abs().max(self.max.abs())
    }
}

/// Splits `rows` into consecutive ranges that are short enough to stay in the cache.
pub(crate) fn split_rows(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    split_rows_for_width(rows, 0)
}

/// Splits `rows` for summing the cross-products of `width` columns. Longer ranges need fewer passes over a large sum.
pub(crate) fn split_rows_for_width(rows: Range<usize>, width: usize) -> impl Iterator<Item = Range<usize>> {
    // No length is a power of two, for which the values of a row would compete for the same cache lines.
    let length = match width {
        ..=200 => 120,
        201..=500 => 248,
        _ => 504,
    };
    rows.clone().step_by(length).map(move |start| start..rows.end.min(start + length))
}

/// Returns the rows in `range` of the last `centre.len()` columns, minus `centre`.
pub(crate) fn centre_rows(rows: &DMatrix<f64>, range: Range<usize>, centre: &[f64]) -> DMatrix<f64> {
    let first_column = rows.ncols() - centre.len();
    let mut values = Vec::with_capacity(range.len() * centre.len());
    for (j, centre) in centre.iter().enumerate() {
        values.extend(column(rows, first_column + j)[range.clone()].iter().map(|value| value - centre));
    }
    DMatrix::from_vec(range.len(), centre.len(), values)
}

/// Returns the mean of aaᵀ, where a is a row minus `centre`, with zeros for missing values and a 1 appended. The
/// `weights` have a mean of 1, or are empty.
pub(super) fn compute_mean_products(rows: &DMatrix<f64>, weights: &[f64], centre: &[f64]) -> DMatrix<f64> {
    let p = centre.len();
    let first_column = rows.ncols() - p;
    let mut products = DMatrix::zeros(p + 1, p + 1);
    let mut block = DMatrix::zeros(0, 0);
    for range in split_rows(0..rows.nrows()) {
        if block.nrows() != range.len() {
            block = DMatrix::from_element(range.len(), p + 1, 1.0);
        }
        for (j, centre) in centre.iter().enumerate() {
            for (entry, value) in
                column_mut(&mut block, j).iter_mut().zip(&column(rows, first_column + j)[range.clone()])
            {
                *entry = if value.is_nan() { 0.0 } else { value - centre };
            }
        }
        if !weights.is_empty() {
            let roots: Vec<f64> = weights[range].iter().map(|weight| weight.sqrt()).collect();
            column_mut(&mut block, p).fill(1.0);
            scale_rows(&mut block, &roots);
        }
        gram(&mut products, 1.0, &block, 1.0);
    }
    products / rows.nrows() as f64
}

/// Multiplies each row of `matrix`, which must have a row, by its element of `scales`.
pub(super) fn scale_rows(matrix: &mut DMatrix<f64>, scales: &[f64]) {
    for values in matrix.as_mut_slice().chunks_exact_mut(scales.len()) {
        for (value, scale) in values.iter_mut().zip(scales) {
            *value *= scale;
        }
    }
}

/// Returns the means, and the covariances with divisor n, of the last `column_statistics.len()` columns, which are
/// complete.
///
/// This is the corrected two-pass algorithm, which stays accurate when the means are huge.
pub(super) fn compute_complete_moments(
    rows: &DMatrix<f64>,
    weights: &[f64],
    column_statistics: &[ColumnStatistics],
) -> Moments {
    let p = column_statistics.len();
    let centre: Vec<f64> = column_statistics.iter().map(|statistics| statistics.mean).collect();
    let products = compute_mean_products(rows, weights, &centre);
    let mean_corrections = column(&products, p);
    let mut moments = Moments::from_covariance(DMatrix::from_fn(p, p, |i, j| {
        products[(i, j)] - mean_corrections[i] * mean_corrections[j]
    }));
    moments.means = DVector::from_fn(p, |i, _| centre[i] + mean_corrections[i]);
    moments
}
