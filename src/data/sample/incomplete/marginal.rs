//! Residuals, distances and log densities of single rows under a normal distribution, on their observed values.

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::DMatrix;

use super::compute_conditional_covariance;
use crate::base::error::Infeasible;
use crate::data::sample::columns::centre_rows;
use crate::numeric::linalg::multiply;
use crate::numeric::matrix::{Precision, column, copy_trailing_block};

/// The normal distribution of the last variables: all of them, or the fixed covariates.
pub(crate) struct MarginalNormal<'a> {
    pub precision: Precision,
    means: &'a [f64],
}

/// A block of rows under a [`MarginalNormal`].
pub(crate) struct ResidualBlock {
    /// The deviations from the means, with zeros for missing values.
    deviations: DMatrix<f64>,
    /// Per row, Σₒₒ⁻¹rₒ for the residuals rₒ of its observed variables, with zeros for missing values.
    pub weighted: DMatrix<f64>,
    /// The missing variables of each row.
    missing: Vec<Vec<usize>>,
    /// The conditional covariance matrices V of the incomplete rows, concatenated.
    conditional_covariances: Vec<f64>,
    /// The ln|Σₒₒ| of each row.
    log_determinants: Vec<f64>,
}

impl<'a> MarginalNormal<'a> {
    pub fn new(covariance: &DMatrix<f64>, means: &'a [f64], count: usize) -> Result<Self, Infeasible> {
        Ok(Self {
            precision: Precision::from_covariance(&copy_trailing_block(covariance, count))?,
            means: &means[means.len() - count..],
        })
    }

    pub fn compute_residuals(&self, rows: &DMatrix<f64>, range: Range<usize>) -> Result<ResidualBlock, Infeasible> {
        let precision = &self.precision.matrix;
        let mut deviations = centre_rows(rows, range.clone(), self.means);
        let mut missing = vec![Vec::new(); range.len()];
        if deviations.as_slice().iter().fold(false, |any, value| any | value.is_nan()) {
            for (index, value) in deviations.as_mut_slice().iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
                missing[index % range.len()].push(index / range.len());
                *value = 0.0;
            }
        }
        let mut weighted = DMatrix::zeros(range.len(), self.means.len());
        multiply(&mut weighted, 1.0, &deviations, precision, 0.0);

        let mut log_determinants = vec![self.precision.log_determinant; range.len()];
        let mut conditional_covariances = Vec::new();
        let mut missing_entries = Vec::new();
        for (row, missing) in missing.iter().enumerate().filter(|(_, missing)| !missing.is_empty()) {
            let first = conditional_covariances.len();
            let k = missing.len();
            conditional_covariances.resize(first + k * k, 0.0);
            log_determinants[row] +=
                compute_conditional_covariance(precision, missing, &mut conditional_covariances[first..])?;
            missing_entries.clear();
            missing_entries.extend(missing.iter().map(|&j| weighted[(row, j)]));
            for (weights, &j) in conditional_covariances[first..].chunks_exact(k).zip(missing) {
                let adjustment: f64 =
                    weights.iter().zip(&missing_entries).map(|(v, weighted_residual)| v * weighted_residual).sum();
                for (i, entry) in column(precision, j).iter().enumerate() {
                    weighted[(row, i)] -= adjustment * entry;
                }
            }
        }
        Ok(ResidualBlock { deviations, weighted, missing, conditional_covariances, log_determinants })
    }
}

impl ResidualBlock {
    /// The squared Mahalanobis distance of each row.
    pub fn compute_distances(&self) -> Vec<f64> {
        let mut distances = vec![0.0; self.missing.len()];
        for j in 0..self.weighted.ncols() {
            let factors = column(&self.deviations, j).iter().zip(column(&self.weighted, j));
            for (distance, (a, b)) in distances.iter_mut().zip(factors) {
                *distance += a * b;
            }
        }
        distances
    }

    /// The number of observed values in `row`.
    pub fn count_observed(&self, row: usize) -> usize {
        self.weighted.ncols() - self.missing[row].len()
    }

    pub fn compute_log_densities(&self) -> impl Iterator<Item = f64> + '_ {
        let rows = self.compute_distances().into_iter().zip(&self.log_determinants).enumerate();
        rows.map(|(row, (distance, log_determinant))| {
            -0.5 * (self.count_observed(row) as f64 * TAU.ln() + log_determinant + distance)
        })
    }

    /// Sums the log densities times `weights`, which are all 1 if they are empty.
    pub fn compute_log_likelihood(&self, weights: &[f64]) -> f64 {
        self.compute_log_densities().enumerate().map(|(row, density)| density * weights.get(row).unwrap_or(&1.0)).sum()
    }

    /// Iterates over the incomplete rows: the index of each, its missing variables and their V.
    pub fn iterate_incomplete_rows(&self) -> impl Iterator<Item = (usize, &[usize], &[f64])> {
        let mut rest = self.conditional_covariances.as_slice();
        (self.missing.iter().enumerate().filter(|(_, missing)| !missing.is_empty()))
            .filter_map(move |(row, missing)| Some((row, missing.as_slice(), rest.split_off(..missing.len().pow(2))?)))
    }
}
