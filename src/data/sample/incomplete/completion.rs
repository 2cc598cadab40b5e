//! Maximum-determinant completion of the covariances of pairs that are never observed together.

use nalgebra::{DMatrix, DVector};

use crate::numeric::matrix::Precision;

const MAX_SWEEPS: usize = 500;
const PARTIAL_CORRELATION_TOLERANCE: f64 = 1e-11;

/// Sets the covariances of `pairs` to maximise the determinant, which makes their partial
/// correlations zero (Dempster, 1972). Each step maximises over one variable's unknown covariances.
pub(super) fn maximise_determinant(covariance: &mut DMatrix<f64>, pairs: &[(usize, usize)]) {
    if pairs.is_empty() {
        return;
    }
    let mut partners = vec![Vec::new(); covariance.nrows()];
    for &(i, j) in pairs {
        partners[i].push(j);
        partners[j].push(i);
    }
    for _ in 0..MAX_SWEEPS {
        let Ok(Precision { matrix: mut precision, .. }) = Precision::from_covariance(covariance) else { return };
        let compute_partial_correlation =
            |&(i, j): &(usize, usize)| precision[(i, j)] / (precision[(i, i)] * precision[(j, j)]).sqrt();
        if pairs.iter().all(|pair| compute_partial_correlation(pair).abs() < PARTIAL_CORRELATION_TOLERANCE) {
            return;
        }
        for (variable, partners) in partners.iter().enumerate().filter(|(_, partners)| !partners.is_empty()) {
            if zero_partial_correlations(covariance, &mut precision, variable, partners).is_none() {
                return;
            }
        }
    }
}

/// Makes the regression of `variable` on all others give `partners` no weight, and updates the inverse.
fn zero_partial_correlations(
    covariance: &mut DMatrix<f64>,
    precision: &mut DMatrix<f64>,
    variable: usize,
    partners: &[usize],
) -> Option<()> {
    // `precision` is the inverse for the other variables plus wwᵀ over the residual variance, where w is `weights`:
    // 1 for `variable`, and minus its regression weights for the others.
    let residual_variance = 1.0 / precision[(variable, variable)];
    let mut weights: DVector<f64> = precision.column(variable) * residual_variance;
    precision.ger(-1.0 / residual_variance, &weights, &weights, 1.0);

    let partner_columns = precision.select_columns(partners);
    let partner_weights = weights.select_rows(partners);
    let change = partner_columns.select_rows(partners).cholesky()?.solve(&partner_weights);
    for (&partner, change) in partners.iter().zip(&change) {
        covariance[(partner, variable)] += change;
        covariance[(variable, partner)] += change;
    }
    weights -= partner_columns * &change;
    precision.ger(1.0 / (residual_variance + partner_weights.dot(&change)), &weights, &weights, 1.0);
    Some(())
}
