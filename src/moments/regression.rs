//! The conditional moments of the items given the covariates, by linear regression.

use nalgebra::{DMatrix, DVector};

use super::Moments;
use crate::numeric::matrix::copy_trailing_block;

/// Returns Σₓₓ⁻¹Σₓ., the slopes of all variables (columns) on the last `covariate_count` variables (rows).
///
/// Returns `None` if the covariates are linearly dependent.
pub(crate) fn compute_covariate_slopes(covariance: &DMatrix<f64>, covariate_count: usize) -> Option<DMatrix<f64>> {
    let covariate_factor = copy_trailing_block(covariance, covariate_count).cholesky()?;
    Some(covariate_factor.solve(&covariance.rows(covariance.nrows() - covariate_count, covariate_count)))
}

/// The linear regression of the items on the covariates.
#[derive(Debug, Clone)]
pub(crate) struct CovariateRegression {
    pub intercepts: DVector<f64>,
    /// A row per item and a column per covariate.
    pub slopes: DMatrix<f64>,
    pub residual_covariance: DMatrix<f64>,
}

impl Moments {
    /// Regresses the other variables on the last `covariate_count`. Without means, all means count as 0.
    ///
    /// With `covariate_count` 0 it returns the moments' own slopes, which ordinal items have. Returns `None` if the
    /// covariates are linearly dependent.
    pub(crate) fn regress_on_covariates(&self, covariate_count: usize) -> Option<CovariateRegression> {
        let p = self.covariance.nrows();
        let means = if self.means.is_empty() { DVector::zeros(p) } else { self.means.clone() };
        if covariate_count == 0 {
            let residual_covariance = self.covariance.clone();
            return Some(CovariateRegression { intercepts: means, slopes: self.slopes.clone(), residual_covariance });
        }
        let item_count = p - covariate_count;
        let cross_covariance = self.covariance.view((item_count, 0), (covariate_count, item_count));
        let slopes = compute_covariate_slopes(&self.covariance, covariate_count)?.columns(0, item_count).transpose();
        let residual = self.covariance.view((0, 0), (item_count, item_count)) - &slopes * cross_covariance;
        let intercepts = means.rows(0, item_count) - &slopes * means.rows(item_count, covariate_count);
        Some(CovariateRegression { intercepts, slopes, residual_covariance: 0.5 * (&residual + residual.transpose()) })
    }
}
