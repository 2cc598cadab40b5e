//! The two-level likelihood of complete data, whose cost does not depend on the number of rows.
//!
//! With Ω = Σ_B + Σ_W/n for a cluster of n rows, and r its means minus μ, the deviance is
//! (N − J) ln|Σ_W| + tr(Σ_W⁻¹S_W) + Σ (ln|Ω| + rᵀΩ⁻¹r) plus a constant (McDonald and Goldstein, 1989). One
//! simultaneous diagonalisation of Σ_W and Σ_B inverts Ω for all n, and allows a singular or indefinite Σ_B.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::rows::{ClusteredRows, sum_outer_products};
use crate::base::error::Infeasible;
use crate::moments::LevelMoments;
use crate::numeric::linalg::{axpy, cholesky, compute_inverse_factor, multiply, multiply_transposed};
use crate::numeric::matrix::{Precision, column, column_mut, compute_congruence};

/// The sufficient statistics of complete two-level data.
#[derive(Debug)]
pub(super) struct CompleteStatistics {
    /// The scatter S_W of the level-1 columns about the cluster means, and N − J.
    within_scatter: DMatrix<f64>,
    within_df: f64,
    classes: Vec<SizeClass>,
    /// For each class: the mean of its clusters' means, followed by a square root of their scatter.
    vectors: DMatrix<f64>,
    constant: f64,
}

/// The clusters of one size.
#[derive(Debug)]
struct SizeClass {
    size: f64,
    count: f64,
    /// The class's columns of [`CompleteStatistics::vectors`].
    columns: Range<usize>,
}

impl CompleteStatistics {
    /// The first `within_count` variables of `rows` are those of level 1.
    pub fn from_rows(rows: &ClusteredRows, within_count: usize) -> Self {
        let (p, n) = rows.values.shape();
        let means = rows.compute_cluster_means();
        let mut deviations = Vec::with_capacity(within_count * n);
        let mut clusters_by_size: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, cluster) in rows.clusters().enumerate() {
            clusters_by_size.entry(cluster.len()).or_default().push(index);
            for row in cluster {
                let pairs = rows.row(row)[..within_count].iter().zip(column(&means, index));
                deviations.extend(pairs.map(|(value, mean)| value - mean));
            }
        }
        let mut classes = Vec::new();
        let mut vectors = Vec::new();
        for (size, clusters) in clusters_by_size {
            let first = vectors.len() / p;
            let mut members = means.select_columns(&clusters);
            let centre = members.column_mean();
            vectors.extend_from_slice(centre.as_slice());
            for mut member in members.column_iter_mut() {
                member -= &centre;
            }
            if clusters.len() > p {
                vectors.extend_from_slice(members.transpose().qr().r().transpose().as_slice());
            } else if clusters.len() > 1 {
                vectors.extend_from_slice(members.as_slice());
            }
            classes.push(SizeClass {
                size: size as f64,
                count: clusters.len() as f64,
                columns: first..vectors.len() / p,
            });
        }
        let within_scatter = sum_outer_products(&DMatrix::from_vec(within_count, n, deviations));
        Self::new(within_scatter, classes, DMatrix::from_vec(p, vectors.len() / p, vectors))
    }

    /// The statistics of `cluster_count` clusters of `size` rows that reproduce `moments` exactly.
    pub fn from_moments(
        moments: &LevelMoments,
        within_count: usize,
        cluster_count: f64,
        size: f64,
    ) -> Result<Self, Infeasible> {
        let p = moments.means.len();
        let root = (moments.compute_mean_covariance(size) * cluster_count).cholesky().ok_or(Infeasible)?.l();
        let vectors = DMatrix::from_vec(p, p + 1, [moments.means.as_slice(), root.as_slice()].concat());
        let within_scatter = moments.within.view((0, 0), (within_count, within_count)) * (cluster_count * (size - 1.0));
        Ok(Self::new(within_scatter, vec![SizeClass { size, count: cluster_count, columns: 0..p + 1 }], vectors))
    }

    fn new(within_scatter: DMatrix<f64>, classes: Vec<SizeClass>, vectors: DMatrix<f64>) -> Self {
        let within_count = within_scatter.nrows() as f64;
        let within_df: f64 = classes.iter().map(|class| class.count * (class.size - 1.0)).sum();
        let mut constant = within_df * within_count * TAU.ln();
        for class in &classes {
            constant += class.count * (vectors.nrows() as f64 * TAU.ln() + within_count * class.size.ln());
        }
        Self { within_scatter, within_df, classes, vectors, constant }
    }

    /// Returns minus twice the log-likelihood at `at`, and its gradient.
    pub fn compute_deviance(&self, at: &LevelMoments) -> Result<(f64, LevelMoments), Infeasible> {
        let (p, vector_count) = self.vectors.shape();
        let within_count = self.within_scatter.nrows();
        let within = Precision::from_covariance(&at.within.view((0, 0), (within_count, within_count)).into_owned())?;
        let mut deviance =
            self.constant + self.within_df * within.log_determinant + within.matrix.dot(&self.within_scatter);

        // The basis B has Bᵀ(Σ_W + Σ_B)B = I, and BᵀΣ_W B is diagonal.
        let mut root = &at.within + &at.between;
        let total_log_determinant = cholesky(&mut root).map_err(|_| Infeasible)?;
        let mut inverse_root = DMatrix::zeros(p, p);
        compute_inverse_factor(&root, &mut inverse_root);
        let whitened = compute_congruence(&inverse_root.transpose(), &at.within);
        let eigen = whitened.try_symmetric_eigen(f64::EPSILON, 100 * p).ok_or(Infeasible)?;
        let mut basis = root;
        multiply(&mut basis, 1.0, &inverse_root, &eigen.eigenvectors, 0.0);

        let mut residuals = self.vectors.clone();
        for class in &self.classes {
            axpy(column_mut(&mut residuals, class.columns.start), -1.0, at.means.as_slice());
        }
        let mut solved = DMatrix::zeros(p, vector_count);
        multiply(&mut solved, 1.0, &basis.transpose(), &residuals, 0.0);
        // The columns of `solved` times their weights in the gradients of Σ_B and Σ_W.
        let mut between_weighted = residuals;
        let mut within_weighted = between_weighted.clone();
        let mut between_gradient = DMatrix::zeros(p, p);
        let mut within_gradient = DMatrix::zeros(p, p);
        let mut mean_gradient = DVector::zeros(p);
        let mut precisions = vec![0.0; p];
        for class in &self.classes {
            for (i, (precision, eigenvalue)) in precisions.iter_mut().zip(eigen.eigenvalues.as_slice()).enumerate() {
                let variance = 1.0 - eigenvalue + eigenvalue / class.size;
                (variance > 0.0).ok_or(Infeasible)?;
                *precision = variance.recip();
                deviance += class.count * variance.ln();
                between_gradient[(i, i)] += class.count * *precision;
                within_gradient[(i, i)] += class.count * *precision / class.size;
            }
            deviance += class.count * total_log_determinant;
            for index in class.columns.clone() {
                let weight = if index == class.columns.start { class.count } else { 1.0 };
                let outputs =
                    column_mut(&mut between_weighted, index).iter_mut().zip(column_mut(&mut within_weighted, index));
                let inputs = column_mut(&mut solved, index).iter_mut().zip(&precisions);
                for ((value, precision), (between, within)) in inputs.zip(outputs) {
                    deviance += weight * *value * *value * precision;
                    *value *= precision;
                    *between = weight * *value;
                    *within = *between / class.size;
                }
            }
            axpy(mean_gradient.as_mut_slice(), -2.0, column(&between_weighted, class.columns.start));
        }
        multiply_transposed(&mut between_gradient, -1.0, &between_weighted, &solved, 1.0);
        multiply_transposed(&mut within_gradient, -1.0, &within_weighted, &solved, 1.0);

        let mut gradient = LevelMoments {
            within: compute_congruence(&basis, &within_gradient),
            between: compute_congruence(&basis, &between_gradient),
            means: basis * mean_gradient,
        };
        let mut block = gradient.within.view_mut((0, 0), (within_count, within_count));
        block -= compute_congruence(&within.matrix, &self.within_scatter);
        block += within.matrix * self.within_df;
        Ok((deviance, gradient))
    }
}
