//! The design covariance of a total of casewise vectors (Binder, 1983).
//!
//! With z_c the weighted total of cluster c, t_h that of stratum h, n_h its number of clusters and f_h = n_h/(n_h − 1),
//!
//! V = Σ_c f_h z_c z_cᵀ − Σ_h (f_h/n_h) t_h t_hᵀ.
//!
//! With weights alone, V = Σ wᵢ² zᵢzᵢᵀ. Only the clusters and strata that two groups share add to their covariance.

use std::ops::Range;

use nalgebra::DMatrix;

use super::CaseDesign;
use super::frame::{SamplingFrame, renumber_keys};
use crate::data::sample::columns::{scale_rows, split_rows_for_width};
use crate::numeric::linalg::{axpy, transposed_multiply};
use crate::numeric::matrix::{column, column_mut};

/// Writes the scores of a range of rows, or returns `None` if they are undefined.
type ScoreFunction<'a> = dyn FnMut(Range<usize>, &mut DMatrix<f64>) -> Option<()> + 'a;

/// The covariance of one group's total of scores, with the terms of its covariance with other groups.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ScoreProducts {
    pub within: DMatrix<f64>,
    /// `None` if the groups are independent.
    pub shared: Option<SharedTotals>,
}

/// One group's scaled totals S in the shared clusters and strata. The covariance of groups g and h is S_g J S_hᵀ, where
/// the diagonal J is 1 for a cluster and −1 for a stratum.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SharedTotals {
    /// A column for each shared cluster, and then for each shared stratum.
    pub values: DMatrix<f64>,
    cluster_count: usize,
}

impl SharedTotals {
    /// Returns other totals of the same clusters and strata.
    pub fn with_values(&self, values: DMatrix<f64>) -> Self {
        Self { values, cluster_count: self.cluster_count }
    }

    /// Returns `scale` × `basis`ᵀ × S.
    pub fn project(&self, scale: f64, basis: &DMatrix<f64>) -> Self {
        let mut values = DMatrix::zeros(basis.ncols(), self.values.ncols());
        transposed_multiply(&mut values, scale, basis, &self.values, 0.0);
        self.with_values(values)
    }

    /// Returns SJ.
    pub fn to_signed(&self) -> DMatrix<f64> {
        let mut values = self.values.clone();
        values.columns_range_mut(self.cluster_count..).neg_mut();
        values
    }
}

impl CaseDesign {
    /// Calls `visit` with signs and matrices Z such that V = Σ sign · ZᵀZ, and returns the shared totals.
    ///
    /// `compute_scores` overwrites its matrix with a row of `size` scores for each case in a range of the `count` cases.
    pub(in crate::data::sample) fn visit_terms(
        &self,
        count: usize,
        size: usize,
        compute_scores: &mut ScoreFunction<'_>,
        visit: &mut dyn FnMut(f64, &DMatrix<f64>),
    ) -> Option<SharedTotals> {
        let Some(frame) = self.frame.as_deref() else {
            let mut scores = DMatrix::default();
            for range in split_rows_for_width(0..count, size) {
                compute_scores(range.clone(), &mut scores)?;
                scale_rows(&mut scores, &self.weights[range]);
                visit(1.0, &scores);
            }
            return Some(SharedTotals { values: DMatrix::zeros(size, 0), cluster_count: 0 });
        };
        let strata: Vec<usize> = self.clusters.iter().map(|&cluster| frame.strata[cluster]).collect();
        let scales = self.compute_scales(frame, &strata);
        let mut shared = DMatrix::zeros(size, frame.shared_count());
        let mut stratum_totals = DMatrix::zeros(size, frame.stratum_sizes.len());
        if frame.has_clusters {
            let (keys, clusters) = renumber_keys(&self.clusters, frame.strata.len());
            let totals = sum_by_key(&keys, clusters.len(), &scales, size, compute_scores)?;
            for (key, cluster) in clusters.iter().enumerate() {
                axpy(column_mut(&mut stratum_totals, frame.strata[*cluster]), 1.0, column(&totals, key));
                if let Ok(index) = frame.shared_clusters.binary_search(cluster) {
                    shared.set_column(index, &totals.column(key));
                }
            }
            visit(1.0, &totals.transpose());
        } else {
            stratum_totals = sum_by_key(&strata, frame.stratum_sizes.len(), &[], size, &mut |range, scores| {
                compute_scores(range.clone(), scores)?;
                scale_rows(scores, &scales[range]);
                visit(1.0, scores);
                Some(())
            })?;
        }
        for (mut total, &stratum_size) in stratum_totals.column_iter_mut().zip(&frame.stratum_sizes) {
            total /= (stratum_size as f64).sqrt();
        }
        visit(-1.0, &stratum_totals.transpose());
        let cluster_count = frame.shared_clusters.len();
        for (index, &stratum) in (cluster_count..).zip(&frame.shared_strata) {
            shared.set_column(index, &stratum_totals.column(stratum));
        }
        Some(SharedTotals { values: shared, cluster_count })
    }

    /// Returns wᵢ√f_h for each case, whose stratum h is in `strata`.
    fn compute_scales(&self, frame: &SamplingFrame, strata: &[usize]) -> Vec<f64> {
        let roots: Vec<f64> =
            frame.stratum_sizes.iter().map(|&size| (size as f64 / (size as f64 - 1.0)).sqrt()).collect();
        strata
            .iter()
            .enumerate()
            .map(|(case, &stratum)| roots[stratum] * self.weights.get(case).unwrap_or(&1.0))
            .collect()
    }
}

/// Returns a column for each of `key_count` keys: the sum of weight × scores over the cases that have that key in `keys`.
/// Empty `weights` are all 1.
pub(crate) fn sum_by_key(
    keys: &[usize],
    key_count: usize,
    weights: &[f64],
    size: usize,
    compute_scores: &mut ScoreFunction<'_>,
) -> Option<DMatrix<f64>> {
    let mut totals = DMatrix::zeros(size, key_count);
    let mut scores = DMatrix::default();
    for range in split_rows_for_width(0..keys.len(), 0) {
        compute_scores(range.clone(), &mut scores)?;
        for (row, case) in range.clone().enumerate() {
            let weight = weights.get(case).copied().unwrap_or(1.0);
            let columns = scores.as_slice().chunks_exact(range.len());
            for (total, values) in column_mut(&mut totals, keys[case]).iter_mut().zip(columns) {
                *total += weight * values[row];
            }
        }
    }
    Some(totals)
}
