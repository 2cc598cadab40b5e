//! The normal, chi-square and noncentral chi-square distributions, and weighted sums of chi-squares.
//!
//! An argument outside a function's domain gives NaN, which callers turn into `None`.

mod root;
mod tails;
#[cfg(test)]
mod tests;
mod variance_ratio;
mod weighted_sum;

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use libm::erfc;
use statrs::consts::SQRT_2PI;
use statrs::function::erf::erfc_inv;

pub(crate) use root::find_increasing_root;
pub(crate) use tails::LogTails;
pub(crate) use variance_ratio::{scaled_f_sf, two_sided_t_quantile};
pub(crate) use weighted_sum::{WeightedChiSquare, weighted_chi_square_sf};

/// Φ(z), with a relative error of about 1e-10 throughout the lower tail.
pub(crate) fn normal_cdf(z: f64) -> f64 {
    0.5 * erfc(-z * FRAC_1_SQRT_2)
}

/// φ(z).
pub(crate) fn normal_pdf(z: f64) -> f64 {
    (-0.5 * z * z).exp() / SQRT_2PI
}

/// The z with Φ(z) = `p`, which is infinite at 0 and 1.
pub(crate) fn normal_quantile(p: f64) -> f64 {
    // Adding 0 turns the median's −0 into 0.
    if (0.0..=1.0).contains(&p) { -SQRT_2 * erfc_inv(2.0 * p) + 0.0 } else { f64::NAN }
}

/// P(X > x) for a chi-square variable.
pub(crate) fn chi_square_sf(x: f64, df: f64) -> f64 {
    noncentral_sf(x, df, 0.0)
}

/// The x with P(X ≤ x) = `p` for a chi-square variable.
pub(crate) fn chi_square_quantile(p: f64, df: f64) -> f64 {
    noncentral_quantile(p, df, 0.0)
}

/// P(X ≤ x) for a noncentral chi-square variable.
pub(crate) fn noncentral_cdf(x: f64, df: f64, ncp: f64) -> f64 {
    LogTails::new(x, df, ncp).ln_lower.exp()
}

/// P(X > x) for a noncentral chi-square variable.
pub(crate) fn noncentral_sf(x: f64, df: f64, ncp: f64) -> f64 {
    LogTails::new(x, df, ncp).ln_upper.exp()
}

/// The x with P(X ≤ x) = `p` for a noncentral chi-square variable.
pub(crate) fn noncentral_quantile(p: f64, df: f64, ncp: f64) -> f64 {
    if p == 0.0 || p == 1.0 {
        return p / (1.0 - p);
    }
    let mean = df + ncp;
    let target = compute_log_odds(p);
    let scale = compute_standard_deviation(df, ncp) / mean;
    // The unknown is ln(x / mean), so that a quantile near 0 keeps its relative accuracy.
    let log_odds_error = |u: f64| LogTails::new(mean * u.exp(), df, ncp).log_odds() - target;
    mean * find_increasing_root(log_odds_error, normal_quantile(p) * scale, 0.25 * scale, f64::NEG_INFINITY).exp()
}

/// The noncentrality at which P(X ≤ x) = `p`, or 0 if P(X ≤ x) ≤ `p` even for the central distribution.
pub(crate) fn solve_noncentrality(x: f64, df: f64, p: f64) -> f64 {
    let target = compute_log_odds(p);
    let estimate = (x - df).max(0.0);
    let scale = compute_standard_deviation(df, estimate);
    let log_odds_error = |ncp: f64| target - LogTails::new(x, df, ncp).log_odds();
    find_increasing_root(log_odds_error, x - df - normal_quantile(p) * scale, 0.25 * scale, 0.0)
}

fn compute_standard_deviation(df: f64, ncp: f64) -> f64 {
    2.0 * (0.5 * df + ncp).sqrt()
}

fn compute_log_odds(p: f64) -> f64 {
    p.ln() - (-p).ln_1p()
}
