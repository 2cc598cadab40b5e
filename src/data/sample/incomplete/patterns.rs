//! The sufficient statistics of incomplete rows for the normal likelihood, by pattern of missing values.

use std::ops::Range;

use nalgebra::DMatrix;

use super::coverage::IncompleteRows;
use crate::data::sample::columns::{compute_mean_products, scale_rows};
use crate::numeric::linalg::{cholesky, gram};

/// The sufficient statistics of incomplete continuous data.
///
/// A *record* is a row minus `centre`, with zeros for its missing values and a 1 appended, times the root of any
/// sampling weight. The likelihood depends on a pattern's records a only through Σaaᵀ, so a large pattern keeps the
/// few rows of a triangular factor of that sum instead. Complete rows count in `products` alone.
#[derive(Debug)]
pub(crate) struct MissingPatterns {
    pub(super) n: usize,
    pub(super) centre: Vec<f64>,
    /// The mean of aaᵀ over all rows.
    pub(super) products: DMatrix<f64>,
    spans: Vec<PatternSpan>,
    missing: Vec<usize>,
    records: Vec<f64>,
}

/// The weighted row count of one pattern, and its ranges in the `missing` and `records` of all patterns.
#[derive(Debug)]
struct PatternSpan {
    count: f64,
    missing: Range<usize>,
    records: Range<usize>,
}

/// The rows in which the same variables are missing.
pub(super) struct MissingPattern<'a> {
    pub count: f64,
    pub missing: &'a [usize],
    /// The records, concatenated.
    pub records: &'a [f64],
}

impl MissingPatterns {
    /// The `weights` of the `rows` have a mean of 1, or are empty.
    pub fn new(rows: &DMatrix<f64>, weights: &[f64], centre: Vec<f64>) -> Self {
        let products = compute_mean_products(rows, weights, &centre);
        let mut patterns =
            Self { n: rows.nrows(), centre, products, spans: Vec::new(), missing: Vec::new(), records: Vec::new() };
        for row_indices in IncompleteRows::from_rows(rows).group_by_pattern() {
            patterns.push_pattern(rows, weights, row_indices);
        }
        patterns
    }

    fn push_pattern(&mut self, rows: &DMatrix<f64>, weights: &[f64], row_indices: &[usize]) {
        let p = self.centre.len();
        let (observed, missing): (Vec<usize>, Vec<usize>) =
            (0..=p).partition(|&j| j == p || !rows[(row_indices[0], j)].is_nan());
        let mut block = DMatrix::from_fn(row_indices.len(), observed.len(), |i, k| match observed[k] {
            j if j == p => 1.0,
            j => rows[(row_indices[i], j)] - self.centre[j],
        });
        let mut count = row_indices.len() as f64;
        if !weights.is_empty() {
            count = row_indices.iter().map(|&row| weights[row]).sum();
            scale_rows(&mut block, &row_indices.iter().map(|&row| weights[row].sqrt()).collect::<Vec<_>>());
        }
        if block.nrows() > block.ncols() {
            block = compute_triangular_factor(block);
        }
        let first_missing = self.missing.len();
        let first_record = self.records.len();
        self.missing.extend(missing);
        self.records.resize(first_record + block.nrows() * (p + 1), 0.0);
        for (record, values) in self.records[first_record..].chunks_exact_mut(p + 1).zip(block.row_iter()) {
            for (&j, &value) in observed.iter().zip(&values) {
                record[j] = value;
            }
        }
        self.spans.push(PatternSpan {
            count,
            missing: first_missing..self.missing.len(),
            records: first_record..self.records.len(),
        });
    }

    #[inline(always)]
    pub(super) fn iter(&self) -> impl Iterator<Item = MissingPattern<'_>> {
        self.spans.iter().map(|span| MissingPattern {
            count: span.count,
            missing: &self.missing[span.missing.clone()],
            records: &self.records[span.records.clone()],
        })
    }

    /// The mean number of missing values in a row.
    pub fn missing_per_row(&self) -> f64 {
        self.spans.iter().map(|span| span.count * span.missing.len() as f64).sum::<f64>() / self.n as f64
    }

    /// The largest number of missing values in a row.
    pub(super) fn max_missing_count(&self) -> usize {
        self.spans.iter().map(|span| span.missing.len()).max().unwrap_or(0)
    }
}

/// Returns a square upper triangular R with RᵀR = BᵀB, where B is `block`.
fn compute_triangular_factor(block: DMatrix<f64>) -> DMatrix<f64> {
    let mut factor = DMatrix::zeros(block.ncols(), block.ncols());
    gram(&mut factor, 1.0, &block, 0.0);
    match cholesky(&mut factor) {
        Ok(_) => factor.lower_triangle().transpose(),
        // QR is slower, but handles a variable that is constant within the pattern.
        Err(_) => block.qr().unpack_r(),
    }
}
