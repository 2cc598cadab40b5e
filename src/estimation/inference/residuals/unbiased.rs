//! The unbiased SRMR and CRMR (Maydeu-Olivares, 2017), from the standardised residuals e and their covariance
//! matrix Ξ = DΩDᵀ. Ω is the covariance matrix of the raw residuals, and D the Jacobian of their [`Standardisation`].

use nalgebra::DMatrix;
use rand::RngExt;

use super::MAX_DENSE_MOMENTS;
use super::covariance::ResidualCovariance;
use super::standardisation::{ResidualKind, Standardisation};
use crate::base::rng::{DEFAULT_SEED, create_rng};
use crate::data::sample::Sample;
use crate::moments::Moments;
use crate::numeric::distribution::{normal_cdf, normal_quantile};
use crate::numeric::linalg::dot;

/// The number of random sign vectors that estimate tr(Ξ²) where Ω is not formed. The relative standard error of the
/// estimate is about √(2/(`PROBE_COUNT` × df)).
const PROBE_COUNT: usize = 64;
/// A residual whose variance is below this fraction of its sample moment's is fixed by the model.
const MIN_VARIANCE_RATIO: f64 = 1e-8;
/// The population value that [`UnbiasedIndex::close_fit_pvalue`] tests.
const CLOSE_FIT: f64 = 0.05;

/// An estimate of the population SRMR or CRMR, without the upward bias that sampling error gives the usual index.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct UnbiasedIndex {
    /// The estimate. It is 0 if the squared residuals sum to no more than their expectation under exact fit.
    pub value: f64,
    /// `None` if the model has no degrees of freedom, or the residuals are so far below their expectation that the
    /// normal approximation fails. `value` is then 0.
    pub standard_error: Option<f64>,
}

impl UnbiasedIndex {
    /// The 90% confidence interval, truncated at 0.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let margin = self.standard_error? * normal_quantile(0.95);
        Some(((self.value - margin).max(0.0), self.value + margin))
    }

    /// The p-value of the hypothesis that the population value is at most .05.
    pub fn close_fit_pvalue(&self) -> Option<f64> {
        Some(normal_cdf((CLOSE_FIT - self.value) / self.standard_error?))
    }
}

/// The standardised residuals of one group as symmetric matrices.
pub(crate) struct GroupResiduals {
    /// 0 for a pair without a residual.
    pub values: DMatrix<f64>,
    /// 0 for a residual that does not vary from sample to sample.
    pub standard_errors: DMatrix<f64>,
}

/// The standardised residuals of all groups, and their unbiased root mean square.
pub(crate) struct ResidualSummary {
    pub index: UnbiasedIndex,
    pub groups: Vec<GroupResiduals>,
}

/// Returns the residuals of `kind` and their index, pooled over the groups.
pub(crate) fn summarise_residuals(
    kind: ResidualKind,
    covariance: &ResidualCovariance,
    samples: &[Sample],
    implied: &[Moments],
    df: usize,
) -> Option<ResidualSummary> {
    let standardisations = samples.iter().zip(implied);
    let standardisations = standardisations.map(|(sample, implied)| Standardisation::new(kind, sample, implied));
    let standardisations: Vec<Standardisation> = standardisations.collect::<Option<_>>()?;

    let mut groups = Vec::new();
    let mut residual_count = 0.0;
    let mut sum_of_squares = 0.0;
    let mut expected_sum = 0.0;
    for (group, (standardisation, sample)) in standardisations.iter().zip(samples).enumerate() {
        let mut variances = covariance.compute_variances(group, standardisation);
        // The variance of a standardised sample moment is of the order of 1/n.
        for variance in &mut variances {
            if *variance * (sample.n() as f64) < MIN_VARIANCE_RATIO {
                *variance = 0.0;
            }
        }
        residual_count += variances.len() as f64;
        sum_of_squares += dot(&standardisation.residuals, &standardisation.residuals);
        expected_sum += variances.iter().sum::<f64>();
        groups.push(arrange_residuals(standardisation, &variances, sample.layout().variables().len()));
    }
    if !expected_sum.is_finite() || residual_count == 0.0 {
        return None;
    }

    let mut index = UnbiasedIndex { value: 0.0, standard_error: None };
    if df > 0 && expected_sum > 0.0 {
        let half_variance = compute_trace_of_square(covariance, &standardisations)?
            + 2.0 * compute_quadratic_form(covariance, &standardisations);
        // The second-order correction for the square root. It exceeds 1/4 wherever `sum_of_squares` > `expected_sum`.
        let correction = 1.0 - half_variance / (4.0 * sum_of_squares * sum_of_squares);
        if correction > 0.0 {
            index.value = ((sum_of_squares - expected_sum).max(0.0) / residual_count).sqrt() / correction;
            index.standard_error = Some((half_variance / (2.0 * residual_count * sum_of_squares)).sqrt() / correction);
        }
    }
    Some(ResidualSummary { index, groups })
}

fn arrange_residuals(standardisation: &Standardisation, variances: &[f64], variable_count: usize) -> GroupResiduals {
    let mut values = DMatrix::zeros(variable_count, variable_count);
    let mut standard_errors = values.clone();
    for (index, &(i, j)) in standardisation.pairs.iter().enumerate() {
        for pair in [(i, j), (j, i)] {
            values[pair] = standardisation.residuals[index];
            standard_errors[pair] = variances[index].sqrt();
        }
    }
    GroupResiduals { values, standard_errors }
}

/// Returns Ξx for an `x` with one block of rows per group.
fn multiply_standardised(
    covariance: &ResidualCovariance,
    standardisations: &[Standardisation],
    x: &[DMatrix<f64>],
) -> Vec<DMatrix<f64>> {
    let gradients = standardisations.iter().zip(x).map(|(group, block)| group.multiply_transposed(block));
    let products = covariance.multiply(gradients.collect());
    standardisations.iter().zip(products).map(|(group, block)| group.multiply(&block)).collect()
}

/// Returns eᵀΞe.
fn compute_quadratic_form(covariance: &ResidualCovariance, standardisations: &[Standardisation]) -> f64 {
    let to_column = |group: &Standardisation| DMatrix::from_column_slice(group.residuals.len(), 1, &group.residuals);
    let residuals: Vec<DMatrix<f64>> = standardisations.iter().map(to_column).collect();
    let products = multiply_standardised(covariance, standardisations, &residuals);
    residuals.iter().zip(&products).map(|(residuals, product)| residuals.dot(product)).sum()
}

/// Returns tr(Ξ²): exactly up to [`MAX_DENSE_MOMENTS`], and beyond that as the mean of |Ξx|² over sign vectors x.
fn compute_trace_of_square(covariance: &ResidualCovariance, standardisations: &[Standardisation]) -> Option<f64> {
    let offsets = covariance.compute_offsets();
    if offsets[standardisations.len()] <= MAX_DENSE_MOMENTS {
        let matrix = covariance.get_matrix()?;
        let mut trace = 0.0;
        for (rows, &first_row) in standardisations.iter().zip(&offsets) {
            for (columns, &first_column) in standardisations.iter().zip(&offsets) {
                trace += rows.compute_squared_norm(columns, matrix, (first_row, first_column));
            }
        }
        return Some(trace);
    }
    let mut rng = create_rng(DEFAULT_SEED, b"residual", 0, 0);
    let draw_signs = |group: &Standardisation| {
        DMatrix::from_fn(group.residuals.len(), PROBE_COUNT, |_, _| if rng.random() { 1.0 } else { -1.0 })
    };
    let probes: Vec<DMatrix<f64>> = standardisations.iter().map(draw_signs).collect();
    let products = multiply_standardised(covariance, standardisations, &probes);
    Some(products.iter().map(DMatrix::norm_squared).sum::<f64>() / PROBE_COUNT as f64)
}
