//! Normal theory for rows with missing values.
//!
//! Everything here works from one inverse P = Σ⁻¹. Given a row's observed values, its missing values
//! m have the covariance V = (Pₘₘ)⁻¹ and the expected residuals −VPₘₒrₒ, and ln|Σₒₒ| is
//! ln|Σ| + ln|Pₘₘ|. The cost of a row therefore grows with the number of its missing values, not of its observed ones.

mod completion;
mod coverage;
mod expectation;
mod information;
mod marginal;
mod patterns;
mod saturated;

pub use coverage::Coverage;
pub(super) use coverage::compute_coverage;
pub(crate) use expectation::ExpectationStep;
pub(crate) use information::{LANES, Lanes, MissingInformation};
pub(crate) use marginal::{MarginalNormal, ResidualBlock};
pub(crate) use patterns::MissingPatterns;
pub(super) use saturated::estimate_saturated_model;

use nalgebra::DMatrix;

use crate::base::error::Infeasible;
use crate::numeric::linalg::LogProduct;
use crate::numeric::matrix::column;

/// Sets `out` to V, the inverse of the `missing` rows and columns of `precision`, and returns ln|Pₘₘ|.
///
/// The blocks are mostly small, and for those the sweep operator is faster than a blocked factorisation.
#[inline(always)]
fn compute_conditional_covariance(
    precision: &DMatrix<f64>,
    missing: &[usize],
    out: &mut [f64],
) -> Result<f64, Infeasible> {
    let k = missing.len();
    for (a, &i) in missing.iter().enumerate() {
        let source = column(precision, i);
        for (entry, &j) in out[a * k..][..k].iter_mut().zip(missing) {
            *entry = source[j];
        }
    }
    let mut determinant = LogProduct::ONE;
    for a in 0..k {
        let (before, rest) = out.split_at_mut(a * k);
        let (pivot_row, after) = rest.split_at_mut(k);
        let pivot = std::mem::replace(&mut pivot_row[a], 1.0);
        if pivot <= 0.0 || pivot.is_nan() {
            return Err(Infeasible);
        }
        let reciprocal = 1.0 / pivot;
        for entry in pivot_row.iter_mut() {
            *entry *= reciprocal;
        }
        for b in 0..k - 1 {
            let row = if b < a { &mut before[b * k..][..k] } else { &mut after[(b - a) * k..][..k] };
            let factor = std::mem::take(&mut row[a]);
            for (entry, value) in row.iter_mut().zip(&*pivot_row) {
                *entry -= factor * value;
            }
        }
        determinant = determinant.multiply(pivot);
    }
    Ok(determinant.ln())
}
