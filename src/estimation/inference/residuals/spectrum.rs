//! The eigenvalues that weight the chi-squares in a test statistic's limiting distribution, and the pEBA p-value.
//!
//! They are those of UC, where C is the covariance matrix of the sample moments and U = WR is the estimator's weight
//! matrix times the [`ResidualProjection`]. With W = FᵀF, they are those of the symmetric FΩFᵀ, where Ω = RCRᵀ. If
//! C = ZᵀZ they are also those of the Gram matrix of FRZᵀ, whose order is the number of rows.

use nalgebra::DMatrix;

use super::covariance::ResidualCovariance;
use super::projection::ResidualProjection;
use crate::data::sample::Sample;
use crate::estimation::Discrepancy;
use crate::estimator::KroneckerOperator;
use crate::moments::{Layout, Moments};
use crate::numeric::distribution::{WeightedChiSquare, weighted_chi_square_sf};
use crate::numeric::linalg::{cholesky, compute_eigenvalues, compute_inverse_factor, gram};
use crate::numeric::matrix::column_mut;

/// The number of blocks in penalised eigenvalue block averaging (pEBA4).
const BLOCK_COUNT: usize = 4;

/// The factor F of one group's weight matrix W = FᵀF, including the group's multiplier in the test statistic. The
/// estimator is ML or has a diagonal weight.
pub(crate) struct WeightFactor<'a> {
    layout: &'a Layout,
    /// Under ML, the inverse of the Cholesky factor of the implied covariances, which is applied on both sides first.
    whitening: Option<DMatrix<f64>>,
    /// The multiplier of each moment.
    scales: Vec<f64>,
}

impl<'a> WeightFactor<'a> {
    /// Factors the W of `group` at `implied`.
    pub fn new(discrepancy: &mut Discrepancy, group: usize, sample: &'a Sample, implied: &Moments) -> Option<Self> {
        let layout = sample.layout();
        let multiplier = discrepancy.total_multiplier() * discrepancy.group_weight(group);
        let ones = DMatrix::from_element(layout.moment_count(), 1, 1.0);
        let mut weights = ones.clone();
        let mut whitening = None;
        if discrepancy.is_normal() {
            let mut factor = implied.covariance.clone();
            cholesky(&mut factor).ok()?;
            let mut inverse_transposed = factor.clone();
            compute_inverse_factor(&factor, &mut inverse_transposed);
            whitening = Some(inverse_transposed.transpose());
            let identity = DMatrix::identity(factor.nrows(), factor.nrows());
            KroneckerOperator::new(layout).apply_weight(layout, &identity, ones.as_slice(), weights.as_mut_slice());
        } else {
            discrepancy.estimators[group].weight(sample, implied, &ones, &mut weights).ok()?;
        }
        Some(Self { layout, whitening, scales: weights.iter().map(|weight| (multiplier * weight).sqrt()).collect() })
    }

    /// Multiplies by F the group's rows of `x`, which start at `first_row`.
    fn apply(&self, x: &mut DMatrix<f64>, first_row: usize) {
        let mut operator = KroneckerOperator::new(self.layout);
        for index in 0..x.ncols() {
            let values = &mut column_mut(x, index)[first_row..][..self.scales.len()];
            if let Some(whitening) = &self.whitening {
                operator.transform_direction(self.layout, whitening, values);
                self.layout.flatten(&operator.moments, values);
            }
            for (value, scale) in values.iter_mut().zip(&self.scales) {
                *value *= scale;
            }
        }
    }
}

/// Returns the eigenvalues of UC in descending order, from a matrix whose order is the number of moments.
pub(crate) fn compute_spectrum_from_moments(
    covariance: &ResidualCovariance,
    factors: &[WeightFactor],
) -> Option<Vec<f64>> {
    let offsets = covariance.compute_offsets();
    let apply_factors = |matrix: &mut DMatrix<f64>| {
        for (factor, &first_row) in factors.iter().zip(&offsets) {
            factor.apply(matrix, first_row);
        }
    };
    let mut matrix = covariance.get_matrix()?.clone();
    apply_factors(&mut matrix);
    matrix.transpose_mut();
    apply_factors(&mut matrix);
    compute_eigenvalues(&matrix)
}

/// Returns the eigenvalues of UC for the distribution-free C, from a matrix whose order is the number of rows.
pub(crate) fn compute_spectrum_from_rows(
    projection: &ResidualProjection,
    factors: &[WeightFactor],
    discrepancy: &Discrepancy,
    samples: &[Sample],
) -> Option<Vec<f64>> {
    let row_count = samples.iter().map(Sample::n).sum();
    let mut influences = Vec::new();
    let mut first_column = 0;
    for (group, sample) in samples.iter().enumerate() {
        let mut block = DMatrix::zeros(sample.layout().moment_count(), row_count);
        block.columns_mut(first_column, sample.n()).tr_copy_from(&sample.influence(0..sample.n())?);
        influences.push(
            block / (sample.n() as f64 * discrepancy.total_multiplier() * discrepancy.group_weight(group)).sqrt(),
        );
        first_column += sample.n();
    }
    projection.apply(&mut influences);
    let mut products = DMatrix::zeros(row_count, row_count);
    for (factor, block) in factors.iter().zip(&mut influences) {
        factor.apply(block, 0);
        gram(&mut products, 1.0, &*block, 1.0);
    }
    compute_eigenvalues(&products)
}

/// Returns the p-value of `statistic` by penalised eigenvalue block averaging with four blocks.
///
/// `eigenvalues` are in descending order. The `df` largest count, with 0 for any that are negative or absent.
pub(crate) fn compute_peba_pvalue(statistic: f64, eigenvalues: &[f64], df: usize) -> Option<f64> {
    let mut eigenvalues: Vec<f64> = eigenvalues.iter().map(|value| value.max(0.0)).collect();
    eigenvalues.resize(df, 0.0);
    let compute_mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let overall_mean = compute_mean(&eigenvalues);
    let terms = eigenvalues
        .chunks(df.div_ceil(BLOCK_COUNT).max(1))
        .map(|block| WeightedChiSquare { weight: 0.5 * (compute_mean(block) + overall_mean), df: block.len() as f64 });
    Some(weighted_chi_square_sf(statistic, &terms.collect::<Vec<_>>())).filter(|pvalue| pvalue.is_finite())
}
