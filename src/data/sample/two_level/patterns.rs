//! The two-level likelihood with any patterns of missing values, and the scores of the clusters.
//!
//! Let P be the inverse of Σ_W on a row's observed values, padded with zeros, and ε the row minus μ. A cluster's
//! generalised least-squares mean is r = V ΣPε with V = (ΣP)⁻¹, extended by the residuals of its own values. It has
//! the covariance matrix Ω = Σ_B + V. With t = Ω⁻¹r and C = Σ_B − Σ_B Ω⁻¹Σ_B, the cluster's random effect has the
//! posterior mean Σ_B t and covariance C. Σ_B is never inverted.

use std::collections::{BTreeMap, HashMap};
use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use super::rows::{ClusteredRows, compute_observed_mean, sum_outer_products, zero_if_missing};
use crate::base::error::Infeasible;
use crate::moments::LevelMoments;
use crate::numeric::linalg::{axpy, cholesky, dot, invert_cholesky, multiply, multiply_transposed};
use crate::numeric::matrix::{column, column_mut, compute_congruence};

/// The sufficient statistics of two-level data by pattern of missing values.
#[derive(Debug)]
pub(super) struct PatternStatistics {
    patterns: Vec<RowPattern>,
    classes: Vec<ClusterClass>,
    within_count: usize,
    observed_count: usize,
}

/// The rows that have the same level-1 variables.
#[derive(Debug)]
struct RowPattern {
    is_observed: Vec<bool>,
    row_count: f64,
    /// The scatter of these rows about the mean of those in the same cluster.
    scatter: DMatrix<f64>,
}

/// The clusters that have the same number of rows of each pattern, and the same cluster-level variables.
#[derive(Debug)]
struct ClusterClass {
    /// The index of each pattern, with its number of rows in one cluster.
    pattern_counts: Vec<(usize, usize)>,
    /// Whether a variable is observed in any row, and whether it is also of level 1.
    is_observed: Vec<bool>,
    is_observed_within: Vec<bool>,
    clusters: Vec<ClusterSummary>,
}

#[derive(Debug)]
struct ClusterSummary {
    /// The row indices, in the order of [`ClusterClass::pattern_counts`].
    rows: Vec<usize>,
    /// The mean of the rows of each pattern, with zeros for missing values.
    means: DMatrix<f64>,
}

/// The matrices that the clusters of one class share.
struct ClassMatrices {
    /// V, Ω⁻¹ and C.
    mean_covariance: DMatrix<f64>,
    precision: DMatrix<f64>,
    posterior_covariance: DMatrix<f64>,
    /// ln|Ω| − ln|V|.
    log_determinant: f64,
}

/// The vectors of one cluster.
struct ClusterVectors {
    /// t, and μ + Σ_B t.
    score: DVector<f64>,
    posterior_mean: DVector<f64>,
    residual: Vec<f64>,
    weighted: Vec<f64>,
    weighted_sum: Vec<f64>,
}

/// The buffers for evaluating the likelihood at one set of moments.
struct PatternEvaluator<'a> {
    at: &'a LevelMoments,
    within_count: usize,
    /// P and ln|Σ_W| of each pattern.
    precisions: Vec<(DMatrix<f64>, f64)>,
    matrices: ClassMatrices,
    vectors: ClusterVectors,
    scratch: [DMatrix<f64>; 2],
}

/// Sets `out` to the inverse of `matrix` on the variables that `is_observed` marks, and to zero elsewhere. Returns the
/// log-determinant, and overwrites `matrix`.
fn invert_observed(
    [matrix, scratch]: &mut [DMatrix<f64>; 2],
    is_observed: &[bool],
    out: &mut DMatrix<f64>,
) -> Result<f64, Infeasible> {
    let unobserved = || (0..is_observed.len()).filter(|&i| !is_observed[i]);
    for i in unobserved() {
        matrix.fill_row(i, 0.0);
        matrix.fill_column(i, 0.0);
        matrix[(i, i)] = 1.0;
    }
    let log_determinant = cholesky(matrix).map_err(|_| Infeasible)?;
    invert_cholesky(matrix, scratch, out);
    for i in unobserved() {
        out[(i, i)] = 0.0;
    }
    Ok(log_determinant)
}

/// Sets `out` to `matrix` × `vector`. It is inlined, since the vectors are too short to pay for a dispatch.
#[inline]
fn multiply_vector(out: &mut [f64], matrix: &DMatrix<f64>, vector: &[f64]) {
    out.fill(0.0);
    for (entries, factor) in matrix.as_slice().chunks_exact(out.len()).zip(vector) {
        for (sum, entry) in out.iter_mut().zip(entries) {
            *sum += factor * entry;
        }
    }
}

/// Adds `weight` × `vector` × `vector`ᵀ to `matrix`.
#[inline]
fn add_outer_product(matrix: &mut DMatrix<f64>, weight: f64, vector: &[f64]) {
    for (entries, factor) in matrix.as_mut_slice().chunks_exact_mut(vector.len()).zip(vector) {
        for (entry, value) in entries.iter_mut().zip(vector) {
            *entry += weight * factor * value;
        }
    }
}

impl<'a> PatternEvaluator<'a> {
    fn new(statistics: &PatternStatistics, at: &'a LevelMoments) -> Result<Self, Infeasible> {
        let p = at.means.len();
        let create_matrix = || DMatrix::zeros(p, p);
        let mut scratch = [create_matrix(), create_matrix()];
        let mut precisions = Vec::with_capacity(statistics.patterns.len());
        for pattern in &statistics.patterns {
            let mut precision = create_matrix();
            scratch[0].as_mut_slice().copy_from_slice(at.within.as_slice());
            let log_determinant = invert_observed(&mut scratch, &pattern.is_observed, &mut precision)?;
            precisions.push((precision, log_determinant));
        }
        let matrices = ClassMatrices {
            mean_covariance: create_matrix(),
            precision: create_matrix(),
            posterior_covariance: create_matrix(),
            log_determinant: 0.0,
        };
        let vectors = ClusterVectors {
            score: DVector::zeros(p),
            posterior_mean: DVector::zeros(p),
            residual: vec![0.0; p],
            weighted: vec![0.0; p],
            weighted_sum: vec![0.0; p],
        };
        Ok(Self { at, within_count: statistics.within_count, precisions, matrices, vectors, scratch })
    }

    fn update_matrices(&mut self, class: &ClusterClass) -> Result<(), Infeasible> {
        let Self { at, precisions, matrices, scratch, .. } = self;
        scratch[0].as_mut_slice().fill(0.0);
        for &(pattern, count) in &class.pattern_counts {
            axpy(scratch[0].as_mut_slice(), count as f64, precisions[pattern].0.as_slice());
        }
        matrices.log_determinant = invert_observed(scratch, &class.is_observed_within, &mut matrices.mean_covariance)?;
        scratch[0].as_mut_slice().copy_from_slice(at.between.as_slice());
        axpy(scratch[0].as_mut_slice(), 1.0, matrices.mean_covariance.as_slice());
        matrices.log_determinant += invert_observed(scratch, &class.is_observed, &mut matrices.precision)?;
        multiply(&mut scratch[0], 1.0, &at.between, &matrices.precision, 0.0);
        matrices.posterior_covariance.as_mut_slice().copy_from_slice(at.between.as_slice());
        multiply(&mut matrices.posterior_covariance, -1.0, &scratch[0], &at.between, 1.0);
        Ok(())
    }

    /// Updates the vectors to `cluster`, and returns the quadratic form of its patterns' means in the deviance.
    fn update_vectors(&mut self, class: &ClusterClass, cluster: &ClusterSummary) -> f64 {
        let ClusterVectors { score, posterior_mean, residual, weighted, weighted_sum } = &mut self.vectors;
        let mut quadratic_form = 0.0;
        weighted_sum.fill(0.0);
        for (index, &(pattern, count)) in class.pattern_counts.iter().enumerate() {
            subtract(residual, column(&cluster.means, index), self.at.means.as_slice());
            multiply_vector(weighted, &self.precisions[pattern].0, residual);
            for ((sum, weighted), residual) in weighted_sum.iter_mut().zip(&*weighted).zip(&*residual) {
                *sum += count as f64 * weighted;
                quadratic_form += count as f64 * weighted * residual;
            }
        }
        let cluster_mean = weighted;
        multiply_vector(cluster_mean, &self.matrices.mean_covariance, weighted_sum);
        quadratic_form -= dot(cluster_mean, weighted_sum);
        cluster_mean[self.within_count..].copy_from_slice(&residual[self.within_count..]);
        multiply_vector(score.as_mut_slice(), &self.matrices.precision, cluster_mean);
        multiply_vector(posterior_mean.as_mut_slice(), &self.at.between, score.as_slice());
        *posterior_mean += &self.at.means;
        quadratic_form + dot(cluster_mean, score.as_slice())
    }
}

/// Sets `out` to `values` minus `centre`, with zeros for missing values.
#[inline]
fn subtract(out: &mut [f64], values: &[f64], centre: &[f64]) {
    for ((difference, value), centre) in out.iter_mut().zip(values).zip(centre) {
        *difference = zero_if_missing(value - centre);
    }
}

/// Returns the rows at `indices` minus `centre`, one per matrix column.
fn centre_rows(rows: &ClusteredRows, indices: &[usize], centre: &[f64]) -> DMatrix<f64> {
    let mut deviations = DMatrix::zeros(centre.len(), indices.len());
    for (position, &index) in indices.iter().enumerate() {
        subtract(column_mut(&mut deviations, position), rows.row(index), centre);
    }
    deviations
}

impl PatternStatistics {
    /// The first `within_count` variables of `rows` are those of level 1.
    pub fn from_rows(rows: &ClusteredRows, within_count: usize) -> Self {
        let p = rows.values.nrows();
        let mut statistics = Self { patterns: Vec::new(), classes: Vec::new(), within_count, observed_count: 0 };
        let mut pattern_indices: HashMap<Vec<bool>, usize> = HashMap::new();
        let mut class_indices = HashMap::new();
        let mut mask = vec![false; p];
        for cluster in rows.clusters() {
            let mut rows_by_pattern: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            let mut is_observed = vec![false; p];
            let mut previous_pattern = None;
            for row in cluster {
                let mut is_changed = false;
                for (i, value) in rows.row(row).iter().enumerate() {
                    let is_in_pattern = i < within_count && !value.is_nan();
                    is_changed |= std::mem::replace(&mut mask[i], is_in_pattern) != is_in_pattern;
                    is_observed[i] |= !value.is_nan();
                }
                let pattern = match previous_pattern {
                    Some(pattern) if !is_changed => pattern,
                    _ => *pattern_indices.entry(mask.clone()).or_insert_with(|| statistics.add_pattern(&mask)),
                };
                previous_pattern = Some(pattern);
                rows_by_pattern.entry(pattern).or_default().push(row);
            }
            let pattern_counts: Vec<_> = rows_by_pattern.iter().map(|(&pattern, rows)| (pattern, rows.len())).collect();
            let summary = statistics.summarise_cluster(rows, rows_by_pattern);
            statistics.observed_count += is_observed[within_count..].iter().filter(|&&flag| flag).count();
            let key = (pattern_counts.clone(), is_observed.clone());
            let class = *class_indices.entry(key).or_insert(statistics.classes.len());
            if class == statistics.classes.len() {
                let is_observed_within = (0..p).map(|i| i < within_count && is_observed[i]).collect();
                statistics.classes.push(ClusterClass {
                    pattern_counts,
                    is_observed,
                    is_observed_within,
                    clusters: Vec::new(),
                });
            }
            statistics.classes[class].clusters.push(summary);
        }
        statistics
    }

    /// Appends a pattern without rows, and returns its index.
    fn add_pattern(&mut self, is_observed: &[bool]) -> usize {
        let scatter = DMatrix::zeros(is_observed.len(), is_observed.len());
        self.patterns.push(RowPattern { is_observed: is_observed.to_vec(), row_count: 0.0, scatter });
        self.patterns.len() - 1
    }

    /// Adds one cluster's rows to their patterns, and returns its means.
    fn summarise_cluster(
        &mut self,
        rows: &ClusteredRows,
        rows_by_pattern: BTreeMap<usize, Vec<usize>>,
    ) -> ClusterSummary {
        let mut means = DMatrix::zeros(rows.values.nrows(), rows_by_pattern.len());
        for (position, (&pattern, indices)) in rows_by_pattern.iter().enumerate() {
            let centre = column_mut(&mut means, position);
            for (i, mean) in centre.iter_mut().enumerate() {
                *mean = zero_if_missing(compute_observed_mean(indices.iter().map(|&row| &rows.row(row)[i])));
            }
            let pattern = &mut self.patterns[pattern];
            pattern.row_count += indices.len() as f64;
            if indices.len() > 1 {
                pattern.scatter += sum_outer_products(&centre_rows(rows, indices, centre));
            }
            self.observed_count += indices.len() * pattern.is_observed.iter().filter(|&&flag| flag).count();
        }
        ClusterSummary { rows: rows_by_pattern.into_values().flatten().collect(), means }
    }

    /// Returns minus twice the log-likelihood at `at`, and its gradient.
    pub fn compute_deviance(&self, at: &LevelMoments) -> Result<(f64, LevelMoments), Infeasible> {
        let mut evaluator = PatternEvaluator::new(self, at)?;
        let mut deviance = self.observed_count as f64 * TAU.ln();
        let mut gradient = LevelMoments::zeros(at.means.len());
        // The posterior expectation of the scatter of each pattern's within parts.
        let mut scatters: Vec<DMatrix<f64>> = self.patterns.iter().map(|pattern| pattern.scatter.clone()).collect();
        for class in &self.classes {
            evaluator.update_matrices(class)?;
            let cluster_count = class.clusters.len() as f64;
            let matrices = &evaluator.matrices;
            deviance += cluster_count * matrices.log_determinant;
            axpy(gradient.between.as_mut_slice(), cluster_count, matrices.precision.as_slice());
            for &(pattern, count) in &class.pattern_counts {
                let weight = cluster_count * count as f64;
                axpy(scatters[pattern].as_mut_slice(), weight, matrices.posterior_covariance.as_slice());
            }
            for cluster in &class.clusters {
                deviance += evaluator.update_vectors(class, cluster);
                let ClusterVectors { score, posterior_mean, residual, .. } = &mut evaluator.vectors;
                gradient.means.axpy(-2.0, score, 1.0);
                add_outer_product(&mut gradient.between, -1.0, score.as_slice());
                for (index, &(pattern, count)) in class.pattern_counts.iter().enumerate() {
                    subtract(residual, column(&cluster.means, index), posterior_mean.as_slice());
                    add_outer_product(&mut scatters[pattern], count as f64, residual);
                }
            }
        }
        let product = &mut evaluator.scratch[0];
        for ((pattern, scatter), (precision, log_determinant)) in
            self.patterns.iter().zip(&scatters).zip(&evaluator.precisions)
        {
            deviance += pattern.row_count * log_determinant + dot(precision.as_slice(), pattern.scatter.as_slice());
            axpy(gradient.within.as_mut_slice(), pattern.row_count, precision.as_slice());
            multiply(&mut *product, 1.0, precision, scatter, 0.0);
            multiply(&mut gradient.within, -1.0, &*product, precision, 1.0);
        }
        Ok((deviance, gradient))
    }

    /// Calls `visit` with the gradient of each cluster's deviance at `at`. `rows` are those of these statistics.
    pub fn visit_cluster_gradients(
        &self,
        rows: &ClusteredRows,
        at: &LevelMoments,
        mut visit: impl FnMut(&LevelMoments),
    ) -> Result<(), Infeasible> {
        let p = at.means.len();
        let mut evaluator = PatternEvaluator::new(self, at)?;
        let mut gradient = LevelMoments::zeros(p);
        for class in &self.classes {
            evaluator.update_matrices(class)?;
            let mut shared_term = DMatrix::zeros(p, p);
            for &(pattern, count) in &class.pattern_counts {
                let (precision, _) = &evaluator.precisions[pattern];
                let posterior_term = compute_congruence(precision, &evaluator.matrices.posterior_covariance);
                shared_term += (precision - posterior_term) * count as f64;
            }
            for cluster in &class.clusters {
                evaluator.update_vectors(class, cluster);
                let ClusterVectors { score, posterior_mean, .. } = &evaluator.vectors;
                gradient.means.axpy(-2.0, score, 0.0);
                gradient.between.copy_from(&evaluator.matrices.precision);
                add_outer_product(&mut gradient.between, -1.0, score.as_slice());
                gradient.within.copy_from(&shared_term);
                let mut first = 0;
                for &(pattern, count) in &class.pattern_counts {
                    let deviations = centre_rows(rows, &cluster.rows[first..first + count], posterior_mean.as_slice());
                    let mut weighted = DMatrix::zeros(p, count);
                    multiply(&mut weighted, 1.0, &evaluator.precisions[pattern].0, &deviations, 0.0);
                    multiply_transposed(&mut gradient.within, -1.0, &weighted, &weighted, 1.0);
                    first += count;
                }
                visit(&gradient);
            }
        }
        Ok(())
    }
}
