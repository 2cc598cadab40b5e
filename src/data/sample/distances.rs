//! The Mahalanobis distances of the rows, and Mardia's multivariate kurtosis.

use super::Sample;
use super::columns::split_rows;
use super::incomplete::MarginalNormal;
use crate::base::diagnostic::Diagnostic;

/// The two-sided critical value at the level .001.
const CRITICAL_Z: f64 = 3.29;
/// The smallest relative excess kurtosis that is reported. Under an elliptical distribution it inflates the ML test
/// by the same proportion.
const MIN_RELATIVE_EXCESS: f64 = 0.1;

/// A row's squared Mahalanobis distance over a set of variables, and the number of those that are observed.
#[derive(Clone, Copy)]
pub(crate) struct MahalanobisDistance {
    pub squared: f64,
    pub variable_count: f64,
}

impl Sample {
    /// Calls `visit` with each row's distance over all variables, and over the fixed covariates alone.
    pub(crate) fn visit_distances(
        &self,
        mut visit: impl FnMut(MahalanobisDistance, MahalanobisDistance),
    ) -> Option<()> {
        let rows = self.rows()?;
        let estimates = self.row_moments()?;
        let create_marginal =
            |count| MarginalNormal::new(&estimates.covariance, estimates.means.as_slice(), count).ok();
        let joint_normal = create_marginal(rows.ncols())?;
        let covariate_normal = create_marginal(self.layout.fixed_covariates())?;
        for range in split_rows(0..self.n) {
            let block = joint_normal.compute_residuals(rows, range.clone()).ok()?;
            let covariate_block = covariate_normal.compute_residuals(rows, range).ok()?;
            for (row, (distance, covariate_distance)) in
                block.compute_distances().into_iter().zip(covariate_block.compute_distances()).enumerate()
            {
                visit(
                    MahalanobisDistance { squared: distance, variable_count: block.count_observed(row) as f64 },
                    MahalanobisDistance {
                        squared: covariate_distance,
                        variable_count: covariate_block.count_observed(row) as f64,
                    },
                );
            }
        }
        Some(())
    }

    /// Mardia's kurtosis of the items given any covariates, where it is both significant and large
    /// enough to matter.
    ///
    /// With missing values each row is compared with the expectation for as many items as it has
    /// (Yuan, Lambert and Fouladi, 2004).
    pub(crate) fn diagnose_kurtosis(&self) -> Option<Diagnostic> {
        let mut sum_of_squares = 0.0;
        let mut expected = 0.0;
        self.visit_distances(|all, covariates| {
            let item_count = all.variable_count - covariates.variable_count;
            sum_of_squares += (all.squared - covariates.squared).powi(2);
            expected += item_count * (item_count + 2.0);
        })?;
        let n = self.n as f64;
        let excess = sum_of_squares - expected * (n - 1.0) / (n + 1.0);
        let z = excess / (8.0 * expected).sqrt();
        (z.abs() > CRITICAL_Z && excess.abs() > MIN_RELATIVE_EXCESS * expected).then(|| Diagnostic::Kurtosis {
            kurtosis: sum_of_squares / n,
            z,
            group: self.owned_label(),
        })
    }
}
