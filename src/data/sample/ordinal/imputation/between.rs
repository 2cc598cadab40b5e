//! The between-imputation covariance B of the moments, which is the part of their sampling covariance Γ that is due to
//! missing values, and the correction of the imputation model's shrinkage.

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::numeric::linalg::{dot, gram, transposed_multiply};
use crate::numeric::matrix::{column, column_mut};

/// The number of consecutive batches of imputations whose means estimate the Monte Carlo error. It is even.
pub(super) const BATCH_COUNT: usize = 8;
/// The upper bound on J, the fraction of imputed information, in the shrinkage correction's factor J/(1 − J).
const MAX_IMPUTED_FRACTION: f64 = 0.9;

/// The between-imputation covariance B = VᵀV + diag(d), on the scale of Γ.
#[derive(Debug)]
pub(crate) struct BetweenCovariance {
    /// V, with a column for each moment. The upper half of its rows comes from the first half of the chain.
    root: DMatrix<f64>,
    /// d, the additional variance of each moment.
    diagonal: Vec<f64>,
    row_count: f64,
    imputation_count: usize,
}

impl BetweenCovariance {
    pub(super) fn zeros(moment_count: usize, row_count: usize, imputation_count: usize) -> Self {
        Self {
            root: DMatrix::zeros(imputation_count + 2 * BATCH_COUNT, moment_count),
            diagonal: vec![0.0; moment_count],
            row_count: row_count as f64,
            imputation_count,
        }
    }

    /// Sets the column of V for `moment` from its `estimates` in the M completed tables, and from `final_series`, whose
    /// mean is its final estimate. Both may be offset by a constant.
    ///
    /// With independent imputations its square is n(1 + 1/M) times their variance (Rubin, 1987). The chain's are
    /// autocorrelated, so batch means replace 1/M twice: for the centring, and for the error of the final estimate.
    pub(super) fn set_moment(&mut self, moment: usize, estimates: &[f64], final_series: &[f64]) {
        let deviations = centre_and_scale(estimates, self.row_count / self.imputation_count as f64);
        let batch_variance_factor = self.row_count / (BATCH_COUNT * (BATCH_COUNT - 1)) as f64;
        let [centring, error] = [estimates, final_series].map(|series| {
            let means: Vec<f64> = series.chunks_exact(series.len() / BATCH_COUNT).map(compute_mean).collect();
            centre_and_scale(&means, batch_variance_factor)
        });
        let parts = [&deviations, &centring, &error];
        let first_halves = parts.into_iter().flat_map(|part| &part[..part.len() / 2]);
        let second_halves = parts.into_iter().flat_map(|part| &part[part.len() / 2..]);
        for (entry, value) in column_mut(&mut self.root, moment).iter_mut().zip(first_halves.chain(second_halves)) {
            *entry = *value;
        }
    }

    /// Sets the column of a covariance, and returns its estimate without the imputation model's shrinkage.
    ///
    /// `estimates` are its values s in the completed tables, and `parameters` the values θ that imputed them. The
    /// derivative of s by θ is J, the `imputed_fraction`, so s + (s − θ)J/(1 − J) does not depend on θ: it is one
    /// Newton step toward s = θ, where the unshrunk model would be. Shrinkage also reduces the variance V of θ below Γ,
    /// and B thereby lacks J²(Γ − V), which is restored here. `within_variance` is the variance with complete data.
    pub(super) fn set_covariance(
        &mut self,
        moment: usize,
        estimates: &[f64],
        parameters: &[f64],
        imputed_fraction: f64,
        within_variance: f64,
    ) -> f64 {
        let fraction = imputed_fraction.min(MAX_IMPUTED_FRACTION);
        let correction_factor = fraction / (1.0 - fraction);
        let corrected: Vec<f64> =
            estimates.iter().zip(parameters).map(|(s, theta)| s + correction_factor * (s - theta)).collect();
        self.set_moment(moment, estimates, &corrected);

        let [between_variance, parameter_variance] = [estimates, parameters].map(|series| {
            let deviations = centre_and_scale(series, self.row_count / self.imputation_count as f64);
            dot(&deviations, &deviations)
        });
        let deficit =
            fraction.powi(2) * (within_variance + between_variance - parameter_variance) / (1.0 - fraction.powi(2));
        if deficit >= 0.0 {
            self.diagonal[moment] = deficit;
        } else {
            // A negative diagonal could make Γ indefinite. With θ known, B would be about J times `within_variance`.
            let variance = self.compute_variance(moment);
            let reduced = (variance + deficit).max(variance.min(fraction * within_variance));
            if variance > 0.0 {
                self.root.column_mut(moment).scale_mut((reduced / variance).sqrt());
            }
        }
        compute_mean(&corrected)
    }

    /// The diagonal entry of `moment`.
    pub(crate) fn compute_variance(&self, moment: usize) -> f64 {
        dot(column(&self.root, moment), column(&self.root, moment)) + self.diagonal[moment]
    }

    /// Adds B to `covariance`.
    pub(crate) fn add_to(&self, covariance: &mut DMatrix<f64>) {
        gram(&mut *covariance, 1.0, &self.root, 1.0);
        for (moment, variance) in self.diagonal.iter().enumerate() {
            covariance[(moment, moment)] += variance;
        }
    }

    /// Draws a vector of moment deviations from the normal distribution with mean zero and covariance B/n.
    pub(crate) fn draw_deviations(&self, rng: &mut impl Rng) -> DVector<f64> {
        let mut draw = || rng.sample::<f64, _>(StandardNormal);
        let weights = DVector::from_fn(self.root.nrows(), |_, _| draw());
        let mut deviations = DVector::from_fn(self.diagonal.len(), |moment, _| self.diagonal[moment].sqrt() * draw());
        transposed_multiply(&mut deviations, 1.0, &self.root, &weights, 1.0);
        deviations / self.row_count.sqrt()
    }

    pub(crate) fn to_root(&self) -> BetweenRoot {
        BetweenRoot { matrix: self.root.transpose() }
    }
}

/// Corrects the variance tr((UΓ)²) of a test statistic, with residual weight matrix U, for the Monte Carlo error of B.
///
/// From M imputations B has a rank of about M, which adds about (tr UB)²/M to that trace and makes the test
/// conservative. The two halves of the chain give independent estimates Γ₁ and Γ₂, and tr(UΓ₁UΓ₂) has no such term.
/// It equals tr((UΓ)²) − tr((UE)²), where E = (Γ₁ − Γ₂)/2.
pub(crate) struct BetweenRoot {
    /// A row for each moment. Its product with its transpose is the part of B that has the error.
    pub(crate) matrix: DMatrix<f64>,
}

impl BetweenRoot {
    /// Returns the inflation tr((UE)²), from the `quadratic_form` VᵀUV, where V is `self.matrix`.
    pub(crate) fn estimate_inflation(&self, quadratic_form: &DMatrix<f64>) -> f64 {
        let half = self.matrix.ncols() / 2;
        let sum_block = |row, column| quadratic_form.view((row, column), (half, half)).norm_squared();
        sum_block(0, 0) + sum_block(half, half) - 2.0 * sum_block(half, 0)
    }

    /// `squared_trace` minus `inflation`, but no less than `df` eigenvalues that sum to `trace` allow.
    pub(crate) fn remove_inflation(squared_trace: f64, inflation: f64, trace: f64, df: usize) -> f64 {
        (squared_trace - inflation).max(squared_trace.min(trace * trace / df as f64))
    }
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The deviations from the mean, scaled so that their squares are multiplied by `variance_factor`.
fn centre_and_scale(values: &[f64], variance_factor: f64) -> Vec<f64> {
    let mean = compute_mean(values);
    let scale = variance_factor.sqrt();
    values.iter().map(|value| scale * (value - mean)).collect()
}
