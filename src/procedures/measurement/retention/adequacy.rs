//! Factorability of a correlation matrix: the Kaiser-Meyer-Olkin measure and Bartlett's test of sphericity.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Eigenvalue;
use super::null::NullSamples;
use crate::data::sample::to_correlations;
use crate::numeric::distribution::chi_square_sf;
use crate::numeric::empirical::compute_monte_carlo_pvalue;

/// An eigenvalue up to this counts as zero.
const MIN_EIGENVALUE: f64 = 1e-12;

/// The measure of sampling adequacy (Kaiser and Rice, 1974): the sum of the squared correlations, divided by that sum
/// plus the sum of the squared partial correlations. Below .5 is unacceptable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Adequacy {
    /// Over all items.
    pub overall: f64,
    /// For each item, unless it correlates with no other.
    pub items: Vec<Option<f64>>,
}

impl Adequacy {
    pub(super) fn new(matrix: &DMatrix<f64>) -> Option<Self> {
        let partial = to_correlations(&matrix.clone().cholesky()?.inverse());
        let sum_off_diagonal_squares = |matrix: &DMatrix<f64>| {
            matrix.map_with_location(|i, j, value| if i == j { 0.0 } else { value * value }).column_sum()
        };
        let marginal = sum_off_diagonal_squares(matrix);
        let partial = sum_off_diagonal_squares(&partial);
        let compute_adequacy = |marginal: f64, partial: f64| (marginal > 0.0).then(|| marginal / (marginal + partial));
        let items =
            marginal.iter().zip(&partial).map(|(&marginal, &partial)| compute_adequacy(marginal, partial)).collect();
        Some(Self { overall: compute_adequacy(marginal.sum(), partial.sum())?, items })
    }
}

/// Bartlett's (1950) test that all correlations are zero.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sphericity {
    /// −(N − 1 − (2p + 5)/6) ln|R|.
    pub chisq: f64,
    /// p(p − 1)/2.
    pub df: usize,
    /// The p-value. For ordinal or incomplete data the statistic has no chi-square distribution, and this is a
    /// permutation p-value from the shuffled samples.
    pub pvalue: Option<f64>,
}

/// −ln|R|, if R is positive definite.
fn compute_negative_log_determinant(eigenvalues: impl Iterator<Item = f64>) -> Option<f64> {
    eigenvalues.map(|value| (value > MIN_EIGENVALUE).then(|| -value.ln())).sum()
}

impl Sphericity {
    pub(super) fn new(eigenvalues: &[Eigenvalue], n: usize, null_samples: &NullSamples) -> Option<Self> {
        let p = eigenvalues.len();
        let observed = compute_negative_log_determinant(eigenvalues.iter().map(|row| row.value))?;
        let multiplier = Some((n - 1) as f64 - (2 * p + 5) as f64 / 6.0).filter(|&multiplier| multiplier > 0.0)?;
        let chisq = multiplier * observed.max(0.0);
        let df = p * p.checked_sub(1)? / 2;
        let pvalue = if null_samples.is_shuffled {
            let is_as_extreme = |sample: &&Vec<f64>| {
                compute_negative_log_determinant(sample.iter().copied()).is_none_or(|value| value >= observed)
            };
            let extreme_count = null_samples.eigenvalues.iter().filter(is_as_extreme).count();
            null_samples
                .has_min_replications()
                .then(|| compute_monte_carlo_pvalue(extreme_count, null_samples.eigenvalues.len()))
        } else {
            Some(chi_square_sf(chisq, df as f64))
        };
        Some(Self { chisq, df, pvalue })
    }
}
