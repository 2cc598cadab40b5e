//! The cases of one group: their selection, resampling and permutation, and sums of their score products.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::columns::split_rows_for_width;
use super::design::{CaseDesign, ScoreProducts, SharedTotals, draw_clusters};
use crate::numeric::linalg::{dot, gram};
use crate::numeric::matrix::column;

/// The cases of one group.
///
/// Every subset, resample and permutation of cases goes through [`select`](Self::select), by row index.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cases {
    rows: DMatrix<f64>,
    /// `None` for independent cases of equal weight.
    design: Option<CaseDesign>,
}

impl Cases {
    /// Independent cases, one per row.
    pub fn new(rows: DMatrix<f64>) -> Self {
        Self { rows, design: None }
    }

    /// The cases at `indices`, which must be strictly ascending, in the `columns` of a data table.
    pub(super) fn from_columns(columns: &[impl AsRef<[f64]>], indices: &[usize]) -> Self {
        let mut values = Vec::with_capacity(indices.len() * columns.len());
        for source in columns.iter().map(AsRef::as_ref) {
            if indices.len() == source.len() {
                values.extend_from_slice(source);
            } else {
                values.extend(indices.iter().map(|&index| source[index]));
            }
        }
        Self::new(DMatrix::from_vec(indices.len(), columns.len(), values))
    }

    /// Gives the cases weights, clusters or strata.
    pub(super) fn set_design(&mut self, design: CaseDesign) {
        self.design = Some(design);
    }

    /// The cases of all `groups` in order. The groups must have the same columns.
    pub fn concat(groups: &[&Self]) -> Self {
        let row_count = groups.iter().map(|group| group.count()).sum();
        let column_count = groups.first().map_or(0, |group| group.rows.ncols());
        let mut values = Vec::with_capacity(row_count * column_count);
        for j in 0..column_count {
            for group in groups {
                values.extend_from_slice(column(&group.rows, j));
            }
        }
        let designs: Option<Vec<&CaseDesign>> = groups.iter().map(|group| group.design()).collect();
        let design = designs.filter(|designs| !designs.is_empty()).map(|designs| CaseDesign::concat(&designs));
        Self { rows: DMatrix::from_vec(row_count, column_count, values), design }
    }

    /// One row per case, with NaN for a missing value.
    pub fn rows(&self) -> &DMatrix<f64> {
        &self.rows
    }

    pub fn count(&self) -> usize {
        self.rows.nrows()
    }

    pub fn design(&self) -> Option<&CaseDesign> {
        self.design.as_ref()
    }

    /// The weight of each case, with a mean of 1. Empty if the cases are unweighted.
    pub fn weights(&self) -> &[f64] {
        self.design().map_or(&[], CaseDesign::weights)
    }

    /// The same cases with transformed values: row i of `rows` belongs to case i.
    pub fn with_values(&self, rows: DMatrix<f64>) -> Self {
        debug_assert_eq!(rows.nrows(), self.count());
        Self { rows, design: self.design.clone() }
    }

    /// Returns the cases at `indices`, in that order. An index may repeat.
    pub fn select(&self, indices: &[usize]) -> Self {
        let mut values = Vec::with_capacity(indices.len() * self.rows.ncols());
        for j in 0..self.rows.ncols() {
            let source = column(&self.rows, j);
            values.extend(indices.iter().map(|&index| source[index]));
        }
        let design = self.design().map(|design| design.select(indices));
        Self { rows: DMatrix::from_vec(indices.len(), self.rows.ncols(), values), design }
    }

    /// Returns the cases whose index satisfies `predicate`.
    pub fn filter(&self, predicate: impl Fn(usize) -> bool) -> Self {
        let indices: Vec<usize> = (0..self.count()).filter(|&index| predicate(index)).collect();
        self.select(&indices)
    }

    /// Draws a bootstrap sample: the same number of cases, with replacement.
    pub fn resample(&self, rng: &mut impl Rng) -> Self {
        let indices: Vec<usize> = (0..self.count()).map(|_| rng.random_range(0..self.count())).collect();
        self.select(&indices)
    }

    /// Draws a bootstrap sample of all `groups`: whole clusters within strata, or else cases within each group.
    pub fn resample_groups(groups: &[&Self], rng: &mut impl Rng) -> Vec<Self> {
        let designs: Option<Vec<&CaseDesign>> = groups.iter().map(|group| group.design()).collect();
        let Some(draws) = designs.and_then(|designs| draw_clusters(&designs, rng)) else {
            return groups.iter().map(|group| group.resample(rng)).collect();
        };
        let pairs = groups.iter().zip(draws);
        pairs.map(|(group, (indices, design))| Self { design: Some(design), ..group.select(&indices) }).collect()
    }

    /// Assigns the cases at random, without replacement, to groups of the given `sizes`.
    pub fn split_randomly(&self, sizes: impl Iterator<Item = usize>, rng: &mut impl Rng) -> Vec<Self> {
        let mut order: Vec<usize> = (0..self.count()).collect();
        order.shuffle(rng);
        let mut order = order.into_iter();
        sizes.map(|size| self.select(&order.by_ref().take(size).collect::<Vec<_>>())).collect()
    }

    /// Returns `scale` times the covariance of the weighted total of score vectors zᵢ of length `size`. Without a design
    /// that covariance is Σ zᵢzᵢᵀ.
    ///
    /// `compute_scores` overwrites its matrix with one row of unweighted scores for each case in the range. The result is
    /// `None` if it returns `None`.
    pub fn sum_score_products(
        &self,
        size: usize,
        scale: f64,
        compute_scores: impl FnMut(Range<usize>, &mut DMatrix<f64>) -> Option<()>,
    ) -> Option<ScoreProducts> {
        let mut within = DMatrix::zeros(size, size);
        let mut shared = None;
        let add_term = |sign: f64, term: &DMatrix<f64>| gram(&mut within, sign * scale, term, 1.0);
        self.visit_terms(size, compute_scores, add_term, &mut shared)?;
        Some(ScoreProducts { within, shared: shared.map(|totals| totals.with_values(&totals.values * scale.sqrt())) })
    }

    /// Returns the trace of the covariance of [`sum_score_products`](Self::sum_score_products), without forming it.
    pub fn sum_score_squares(
        &self,
        size: usize,
        compute_scores: impl FnMut(Range<usize>, &mut DMatrix<f64>) -> Option<()>,
    ) -> Option<f64> {
        let mut trace = 0.0;
        let add_term = |sign: f64, term: &DMatrix<f64>| trace += sign * dot(term.as_slice(), term.as_slice());
        self.visit_terms(size, compute_scores, add_term, &mut None)?;
        Some(trace)
    }

    /// Calls `visit` with signs and matrices Z such that the covariance is Σ sign · ZᵀZ, and sets any `shared` totals.
    fn visit_terms(
        &self,
        size: usize,
        mut compute_scores: impl FnMut(Range<usize>, &mut DMatrix<f64>) -> Option<()>,
        mut visit: impl FnMut(f64, &DMatrix<f64>),
        shared: &mut Option<SharedTotals>,
    ) -> Option<()> {
        if let Some(design) = &self.design {
            let totals = design.visit_terms(self.count(), size, &mut compute_scores, &mut visit)?;
            *shared = design.links_groups().then_some(totals);
            return Some(());
        }
        let mut scores = DMatrix::default();
        for range in split_rows_for_width(0..self.count(), size) {
            compute_scores(range, &mut scores)?;
            visit(1.0, &scores);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::ChaCha8Rng;

    use super::*;

    /// Case i has the values (i, −i).
    fn create_cases(count: usize) -> Cases {
        Cases::new(DMatrix::from_fn(count, 2, |i, j| [1.0, -1.0][j] * i as f64))
    }

    fn list_indices(cases: &Cases) -> Vec<usize> {
        assert_eq!(cases.rows().column(0), -cases.rows().column(1));
        column(cases.rows(), 0).iter().map(|&value| value as usize).collect()
    }

    #[test]
    fn selection_keeps_order_and_repetitions() {
        assert_eq!(list_indices(&create_cases(3).select(&[2, 0, 2])), [2, 0, 2]);
        assert_eq!(list_indices(&create_cases(5).filter(|index| index % 2 == 1)), [1, 3]);
    }

    #[test]
    fn resample_draws_with_replacement() {
        let mut indices = list_indices(&create_cases(1000).resample(&mut ChaCha8Rng::seed_from_u64(1)));
        assert_eq!(indices.len(), 1000);
        indices.sort_unstable();
        indices.dedup();
        // The expected proportion of distinct cases is 1 − 1/e.
        assert!((590..675).contains(&indices.len()), "{}", indices.len());
    }

    #[test]
    fn random_split_uses_each_case_once() {
        let groups = create_cases(20).split_randomly([5, 15].into_iter(), &mut ChaCha8Rng::seed_from_u64(1));
        assert_eq!([groups[0].count(), groups[1].count()], [5, 15]);
        let mut indices = list_indices(&Cases::concat(&[&groups[0], &groups[1]]));
        assert!(!indices.is_sorted());
        indices.sort_unstable();
        assert_eq!(indices, Vec::from_iter(0..20));
    }

    #[test]
    fn score_products_cover_all_blocks() {
        let cases = create_cases(301);
        let actual = cases.sum_score_products(2, 0.5, |range, scores| {
            *scores = cases.rows().rows_range(range).into_owned();
            Some(())
        });
        assert_eq!(actual.unwrap().within, cases.rows().tr_mul(cases.rows()) * 0.5);
        assert_eq!(cases.sum_score_products(2, 0.5, |_, _| None), None);
    }
}
