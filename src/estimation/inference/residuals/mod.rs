//! The sampling distribution of the residual moments, and the statistics that are based on it.
//!
//! Groups are stacked. To first order the residuals are r = R(s − σ₀), where s are the sample moments, σ₀ their
//! population values, and R = I − ΔH⁻¹ΔᵀW in the notation of the parent module. Their covariance matrix is therefore
//! Ω = RCRᵀ, where C is the covariance matrix of s.

mod browne;
mod covariance;
mod moment_covariance;
mod projection;
mod spectrum;
mod standardisation;
mod unbiased;

pub(crate) use browne::{compute_distribution_free_statistic, compute_normal_theory_statistic};
pub(crate) use covariance::ResidualCovariance;
pub(crate) use moment_covariance::MomentCovariance;
pub(crate) use projection::{ResidualProjection, assumes_normality, count_derivatives, linearise_fit};
pub(crate) use spectrum::{
    WeightFactor, compute_peba_pvalue, compute_spectrum_from_moments, compute_spectrum_from_rows,
};
pub(crate) use standardisation::ResidualKind;
pub use unbiased::UnbiasedIndex;
pub(crate) use unbiased::summarise_residuals;

/// The largest number of moments for which a moments-by-moments matrix is formed instead of applied as an operator.
const MAX_DENSE_MOMENTS: usize = 1_100;
