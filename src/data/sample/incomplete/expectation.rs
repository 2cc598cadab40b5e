//! The E step of the EM algorithm (Dempster, Laird and Rubin, 1977), which the saturated model and FIML share.
//!
//! μ is the mean vector, P the precision matrix, r a row's residuals, and o and m its observed and missing variables.

use nalgebra::{DMatrix, DVector};
use pulp::Simd;

use super::{MissingPatterns, compute_conditional_covariance};
use crate::base::error::Infeasible;
use crate::numeric::linalg::simd::define_simd_kernel;
use crate::numeric::linalg::{axpy_with, dot, dot_with};
use crate::numeric::matrix::{Precision, column, column_mut};

/// The expected moments of the completed rows' residuals from μ, given the observed values.
#[derive(Debug, Clone, Default)]
pub(crate) struct ExpectationStep {
    /// The mean residual.
    pub residual: DVector<f64>,
    /// The mean of the residuals' outer products.
    pub scatter: DMatrix<f64>,
    /// μ minus the patterns' centre.
    pub(super) offset: DVector<f64>,
    /// The conditional covariance matrices V of the patterns, concatenated.
    pub(super) conditional_covariances: Vec<f64>,
    /// The conditional means of each record's missing values, concatenated.
    pub(super) conditional_means: Vec<f64>,
    /// For variable i, the column of P followed by that entry of −P`offset`. Its product with a record is (Pr)ᵢ.
    coefficients: DMatrix<f64>,
    /// This matrix plus its transpose is the contribution of the missing values to the records' products.
    imputed_products: DMatrix<f64>,
    /// A buffer for (Pr)ₘ.
    weighted_residuals: Vec<f64>,
}

impl ExpectationStep {
    /// Sizes the buffers for `patterns`.
    pub fn bind(&mut self, patterns: &MissingPatterns) {
        let p = patterns.centre.len();
        if self.residual.len() != p {
            self.residual = DVector::zeros(p);
            self.offset = DVector::zeros(p);
            self.scatter = DMatrix::zeros(p, p);
            self.coefficients = DMatrix::zeros(p + 1, p);
            self.imputed_products = DMatrix::zeros(p + 1, p);
            self.weighted_residuals = vec![0.0; p];
        }
        self.conditional_covariances.resize(patterns.iter().map(|pattern| pattern.missing.len().pow(2)).sum(), 0.0);
        self.conditional_means
            .resize(patterns.iter().map(|pattern| pattern.missing.len() * pattern.records.len() / (p + 1)).sum(), 0.0);
    }

    /// Takes the expectations at `means` and `precision`, and returns the deviance per case: the
    /// mean of ln|Σₒₒ| + rₒᵀΣₒₒ⁻¹rₒ.
    pub fn update(
        &mut self,
        patterns: &MissingPatterns,
        means: &[f64],
        precision: &Precision,
    ) -> Result<f64, Infeasible> {
        if self.offset.len() != patterns.centre.len() {
            return Err(Infeasible);
        }
        for (offset, (mean, centre)) in self.offset.iter_mut().zip(means.iter().zip(&patterns.centre)) {
            *offset = mean - centre;
        }
        self.update_at_offset(patterns, precision)
    }

    /// [`update`](Self::update) with `offset` already set, which keeps the digits that huge means would lose.
    pub(super) fn update_at_offset(
        &mut self,
        patterns: &MissingPatterns,
        precision: &Precision,
    ) -> Result<f64, Infeasible> {
        let p = patterns.centre.len();
        for j in 0..p {
            let source = column(&precision.matrix, j);
            let target = column_mut(&mut self.coefficients, j);
            target[..p].copy_from_slice(source);
            target[p] = -dot(source, self.offset.as_slice());
        }
        let log_determinants = impute_products(self, patterns, &precision.matrix)?;

        let n = patterns.n as f64;
        for j in 0..p {
            self.residual[j] = patterns.products[(p, j)] + self.imputed_products[(p, j)] / n - self.offset[j];
        }
        let offset = &self.offset;
        let residual = &self.residual;
        for j in 0..p {
            for i in j..p {
                let about_centre =
                    patterns.products[(i, j)] + (self.imputed_products[(i, j)] + self.imputed_products[(j, i)]) / n;
                let value = about_centre - offset[i] * (residual[j] + offset[j]) - residual[i] * offset[j];
                self.scatter[(i, j)] = value;
                self.scatter[(j, i)] = value;
            }
        }
        // Each missing value's conditional variance adds 1 to the trace.
        let distance = dot(precision.matrix.as_slice(), self.scatter.as_slice()) - patterns.missing_per_row();
        Ok(precision.log_determinant + log_determinants / n + distance)
    }
}

define_simd_kernel! {
    fn impute_products<'a>(
        expectation: &'a mut ExpectationStep,
        patterns: &'a MissingPatterns,
        precision: &'a DMatrix<f64>
    ) -> Result<f64, Infeasible> = impute_products_with
}

/// Computes `conditional_covariances`, `conditional_means` and `imputed_products`, and returns Σ ln|Pₘₘ| over the rows.
#[inline(always)]
fn impute_products_with<S: Simd>(
    simd: S,
    expectation: &mut ExpectationStep,
    patterns: &MissingPatterns,
    precision: &DMatrix<f64>,
) -> Result<f64, Infeasible> {
    let width = patterns.centre.len() + 1;
    let mut conditional_covariances = expectation.conditional_covariances.as_mut_slice();
    let mut conditional_means = expectation.conditional_means.as_mut_slice();
    let mut log_determinants = 0.0;
    expectation.imputed_products.fill(0.0);
    for pattern in patterns.iter() {
        let k = pattern.missing.len();
        let conditional = conditional_covariances.split_off_mut(..k * k).ok_or(Infeasible)?;
        log_determinants += pattern.count * compute_conditional_covariance(precision, pattern.missing, conditional)?;
        for record in pattern.records.chunks_exact(width) {
            let record_means = conditional_means.split_off_mut(..k).ok_or(Infeasible)?;
            for (weighted_residual, &i) in expectation.weighted_residuals.iter_mut().zip(pattern.missing) {
                *weighted_residual = dot_with(simd, column(&expectation.coefficients, i), record);
            }
            for (a, value) in record_means.iter_mut().enumerate() {
                *value = -conditional[a * k..][..k]
                    .iter()
                    .zip(&expectation.weighted_residuals)
                    .map(|(v, weighted_residual)| v * weighted_residual)
                    .sum::<f64>();
            }
            for (&value, &i) in record_means.iter().zip(pattern.missing) {
                let products = column_mut(&mut expectation.imputed_products, i);
                axpy_with(simd, products, value, record);
                for (&j, other) in pattern.missing.iter().zip(&*record_means) {
                    products[j] += 0.5 * value * other;
                }
            }
        }
        for (a, &i) in pattern.missing.iter().enumerate() {
            let products = column_mut(&mut expectation.imputed_products, i);
            for (&j, v) in pattern.missing.iter().zip(&conditional[a * k..]) {
                products[j] += 0.5 * pattern.count * v;
            }
        }
    }
    Ok(log_determinants)
}
