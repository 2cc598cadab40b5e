//! A low-rank approximation ΛΛᵀ to the off-diagonal entries of a correlation matrix, by principal axes.
//!
//! It supplies the correlations of uninformative pairs, and the shrinkage target of the imputation model.

use nalgebra::DMatrix;

use crate::numeric::linalg::{cholesky, compute_inverse_factor, multiply, symmetric_product, transposed_multiply};

/// Keeps the approximation positive definite once it has a unit diagonal.
const MAX_COMMUNALITY: f64 = 0.98;
/// Iterations from the principal components. Excluded entries converge much more slowly than the others.
const INITIAL_ITERATIONS: usize = 100;
/// The lower bound on items per factor, below which a factor is not identified.
const MIN_ITEMS_PER_FACTOR: usize = 3;

pub(super) struct FactorApproximation {
    loadings: DMatrix<f64>,
    /// The common part ΛΛᵀ of the correlation matrix, where Λ is `loadings`.
    common: DMatrix<f64>,
    /// The pairs whose correlations are not fitted.
    excluded_pairs: Vec<(usize, usize)>,
}

impl FactorApproximation {
    /// Fits `correlations`, which need not be positive definite. `sampling_variance` is that of a typical entry.
    pub(super) fn new(correlations: &DMatrix<f64>, excluded_pairs: &[(usize, usize)], sampling_variance: f64) -> Self {
        let item_count = correlations.nrows();
        let mut filled = correlations.clone();
        // An excluded entry of 0 creates spurious eigenvalues, so the factors are counted again once it has a value.
        let mut approximation = Self::with_factor_limit(&filled, excluded_pairs, sampling_variance, 1);
        let max_factor_count = (item_count / MIN_ITEMS_PER_FACTOR).max(1);
        for _ in 0..if excluded_pairs.is_empty() { 1 } else { 2 } {
            approximation.fill_excluded_pairs(&mut filled, 1.0);
            approximation = Self::with_factor_limit(&filled, excluded_pairs, sampling_variance, max_factor_count);
        }
        approximation
    }

    fn with_factor_limit(
        correlations: &DMatrix<f64>,
        excluded_pairs: &[(usize, usize)],
        sampling_variance: f64,
        max_factor_count: usize,
    ) -> Self {
        let item_count = correlations.nrows();
        let eigen = correlations.clone().symmetric_eigen();
        let mut order: Vec<usize> = (0..item_count).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let eigenvalues: Vec<f64> = order.iter().map(|&index| eigen.eigenvalues[index]).collect();
        let factor_count = count_factors(&eigenvalues, sampling_variance).clamp(1, max_factor_count);
        let mut approximation = Self {
            loadings: DMatrix::from_fn(item_count, factor_count, |item, factor| {
                eigen.eigenvectors[(item, order[factor])] * eigenvalues[factor].sqrt()
            }),
            common: DMatrix::zeros(item_count, item_count),
            excluded_pairs: excluded_pairs.to_vec(),
        };
        approximation.update_common();
        approximation.refit(correlations, INITIAL_ITERATIONS);
        approximation
    }

    /// Iterates from the current loadings Λ. With R the correlation matrix with communalities on its diagonal, an
    /// iteration sets ΛΛᵀ to RΛ(ΛᵀRΛ)⁻¹ΛᵀR.
    pub(super) fn refit(&mut self, correlations: &DMatrix<f64>, iteration_count: usize) {
        let factor_count = self.loadings.ncols();
        let mut reduced = correlations.clone();
        let mut reduced_times_loadings = self.loadings.clone();
        let mut projected = DMatrix::zeros(factor_count, factor_count);
        let mut inverse_root = projected.clone();
        for _ in 0..iteration_count {
            reduced.set_diagonal(&self.common.diagonal());
            self.fill_excluded_pairs(&mut reduced, 1.0);
            multiply(&mut reduced_times_loadings, 1.0, &reduced, &self.loadings, 0.0);
            transposed_multiply(&mut projected, 1.0, &self.loadings, &reduced_times_loadings, 0.0);
            if cholesky(&mut projected).is_err() {
                return;
            }
            compute_inverse_factor(&projected, &mut inverse_root);
            multiply(&mut self.loadings, 1.0, &reduced_times_loadings, &inverse_root, 0.0);
            self.update_common();
        }
    }

    fn update_common(&mut self) {
        for mut row in self.loadings.row_iter_mut() {
            let communality = row.norm_squared();
            if communality > MAX_COMMUNALITY {
                row *= (MAX_COMMUNALITY / communality).sqrt();
            }
        }
        symmetric_product(&mut self.common, 1.0, &self.loadings, &self.loadings, 0.0);
    }

    /// Moves the excluded entries of `correlations` the fraction `weight` of the distance to their approximations.
    pub(super) fn fill_excluded_pairs(&self, correlations: &mut DMatrix<f64>, weight: f64) {
        for &(i, j) in &self.excluded_pairs {
            correlations[(i, j)] += weight * (self.common[(i, j)] - correlations[(i, j)]);
            correlations[(j, i)] = correlations[(i, j)];
        }
    }

    /// Returns `correlations` with every off-diagonal entry moved the fraction `weight` toward its approximation.
    pub(super) fn shrink(&self, correlations: &DMatrix<f64>, weight: f64) -> DMatrix<f64> {
        let mut shrunk = correlations.zip_map(&self.common, |value, target| value + weight * (target - value));
        shrunk.fill_diagonal(1.0);
        shrunk
    }
}

/// The empirical Kaiser criterion (Braeken and van Assen, 2017), with `sampling_variance` instead of 1/N.
fn count_factors(descending_eigenvalues: &[f64], sampling_variance: f64) -> usize {
    let item_count = descending_eigenvalues.len() as f64;
    let max_null_eigenvalue = (1.0 + (item_count * sampling_variance).sqrt()).powi(2);
    let mut remaining_variance = item_count;
    for (index, &eigenvalue) in descending_eigenvalues.iter().enumerate() {
        if eigenvalue <= (max_null_eigenvalue * remaining_variance / (item_count - index as f64)).max(1.0) {
            return index;
        }
        remaining_variance -= eigenvalue;
    }
    descending_eigenvalues.len()
}
