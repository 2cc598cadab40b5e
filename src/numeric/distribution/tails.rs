//! Both tails of the noncentral chi-square distribution, in logs, at a cost that does not grow with its parameters.
//!
//! The argument and parameters are halved, which gives a noncentral gamma variable. The *outer* tail, which points away
//! from the mean, is computed as a sum of terms of similar magnitude, and the inner tail is its complement.

use std::f64::consts::{PI, TAU};

use statrs::function::gamma::{gamma_ur, ln_gamma};

/// Terms below exp(−this), relative to the largest, are beyond the precision of `f64`.
const NEGLIGIBLE_EXPONENT: f64 = 38.0;
/// From this concentration on, the integrand is negligible before it reaches the branch cut.
const MIN_CONTOUR_CONCENTRATION: f64 = 20.0;
/// The maximum length of a series. Below that concentration, fewer than half as many terms suffice.
const MAX_TERMS: usize = 250;

/// ln P(X ≤ x) and ln P(X > x).
#[derive(Debug, Clone, Copy)]
pub(crate) struct LogTails {
    pub(crate) ln_lower: f64,
    pub(crate) ln_upper: f64,
}

impl LogTails {
    /// The tails at `x`; NaN unless `df` is positive, `ncp` is not negative, and both are finite.
    pub(crate) fn new(x: f64, df: f64, ncp: f64) -> Self {
        if x.is_nan() || !(df > 0.0 && ncp >= 0.0 && (df + ncp).is_finite()) {
            return Self { ln_lower: f64::NAN, ln_upper: f64::NAN };
        }
        let gamma = NoncentralGamma { shape: 0.5 * df, shift: 0.5 * ncp, x: 0.5 * x };
        let is_below_mean = gamma.distance_below_mean() > 0.0;
        let ln_outer_tail = if gamma.x <= 0.0 || x.is_infinite() {
            f64::NEG_INFINITY
        } else if gamma.concentration() >= MIN_CONTOUR_CONCENTRATION {
            gamma.ln_contour_integral()
        } else if is_below_mean {
            gamma.ln_lower_series()
        } else {
            gamma.ln_upper_series()
        };
        let ln_outer_tail = ln_outer_tail.clamp(f64::NEG_INFINITY, 0.0);
        let ln_inner_tail = (-ln_outer_tail.exp()).ln_1p();
        if is_below_mean {
            Self { ln_lower: ln_outer_tail, ln_upper: ln_inner_tail }
        } else {
            Self { ln_lower: ln_inner_tail, ln_upper: ln_outer_tail }
        }
    }

    /// The log odds of the lower tail: nearly linear in x and in the noncentrality, which suits a root finder.
    pub(super) fn log_odds(self) -> f64 {
        self.ln_lower - self.ln_upper
    }
}

/// A gamma variable whose shape is `shape` plus a Poisson count with mean `shift`, evaluated at `x`.
struct NoncentralGamma {
    shape: f64,
    shift: f64,
    x: f64,
}

impl NoncentralGamma {
    /// The mean minus `x`.
    fn distance_below_mean(&self) -> f64 {
        self.shift - self.x + self.shape
    }

    /// The concentration κ of the contour integrand, whose modulus on the circle through the saddle point is
    /// proportional to exp(κ(cos θ − 1)).
    fn concentration(&self) -> f64 {
        self.shape.hypot(2.0 * self.shift.sqrt() * self.x.sqrt())
    }

    /// Returns the log of the outer tail, ±(1/2πi) ∮ exp(shift/z + x·z − shift − x) z^−shape / (z − 1) dz (Temme, 1993).
    ///
    /// On the circle through the saddle point 1/s the integrand is nearly Gaussian, so the midpoint rule reaches full
    /// precision with 12 to 25 nodes. Its only other error comes from the pole at 1, and has a closed form.
    fn ln_contour_integral(&self) -> f64 {
        let kappa = self.concentration();
        let centre = 0.5 * self.shape + 0.5 * kappa;
        let s = self.x / centre;
        // 1 − s, without the cancellation.
        let w = self.distance_below_mean() / (centre + self.shift);
        let ln_s = if w.abs() < 0.5 { (-w).ln_1p() } else { self.x.ln() - centre.ln() };
        let ln_peak = self.shape * (w + ln_s) - self.shift * w * w;

        // Bernstein's inequality bounds the aliasing of a rule with this many nodes on the whole circle.
        let circle_node_count = 2.0 * NEGLIGIBLE_EXPONENT / 3.0 + (2.0 * NEGLIGIBLE_EXPONENT).sqrt() * kappa.sqrt();
        let step = TAU / circle_node_count;
        let node_count = (2.0 * (0.5 * NEGLIGIBLE_EXPONENT / kappa).sqrt().asin() / step).ceil() as usize;
        // Dividing the pole's factor by its minimum modulus keeps its square in range.
        let min_modulus = w.abs() + s * step;
        let offset = w / min_modulus;
        let radius = s / min_modulus;
        let term = |node: usize| {
            let theta = (node as f64 + 0.5) * step;
            let (half_sin, half_cos) = (0.5 * theta).sin_cos();
            let sin = 2.0 * half_sin * half_cos;
            let versine = 2.0 * half_sin * half_sin;
            let (phase_sin, phase_cos) = (self.shape * compute_sine_minus_angle(sin, theta)).sin_cos();
            let real = offset + radius * versine;
            let imaginary = radius * sin;
            (-kappa * versine).exp() * (phase_cos * real + phase_sin * imaginary)
                / (real * real + imaginary * imaginary)
        };
        let sign = if w > 0.0 { 1.0 } else { -1.0 };
        let mut sum = sign * (0..node_count).map(term).sum::<f64>() * step / min_modulus / PI;
        if self.distance_below_mean().abs() < circle_node_count {
            let distance = circle_node_count * ln_s.abs();
            sum += (-distance - ln_peak).exp() / (1.0 + (-distance).exp());
        }
        ln_peak + sum.ln()
    }

    /// ln g₀, where gₖ = x^(shape + k) e^−x / Γ(shape + k + 1) is the difference between successive gamma tails.
    fn ln_first_increment(&self) -> f64 {
        self.shape * self.x.ln() - self.x - ln_gamma(self.shape + 1.0)
    }

    /// The log of the lower tail Σ gₖ P(count ≤ k). The factor g₀ e^−shift is kept out of the sum.
    fn ln_lower_series(&self) -> f64 {
        let mut joint_term = 1.0;
        let mut term = 1.0;
        let mut sum = 1.0;
        for k in (1..MAX_TERMS).map(|k| k as f64) {
            let ratio = self.x / (self.shape + k);
            joint_term *= ratio * self.shift / k;
            term = term * ratio + joint_term;
            sum += term;
            if term < 0.1 * f64::EPSILON * sum {
                break;
            }
        }
        self.ln_first_increment() - self.shift + sum.ln()
    }

    /// The log of the upper tail Σ P(count = k) Q(shape + k, x). The factor g₀ e^−shift is kept out of the sum.
    fn ln_upper_series(&self) -> f64 {
        let mut term = self.central_upper_ratio();
        let mut joint_term = 1.0;
        let mut sum = term;
        for k in (1..MAX_TERMS).map(|k| k as f64) {
            term = (term + joint_term) * self.shift / k;
            joint_term *= self.x * self.shift / (self.shape + k) / k;
            sum += term;
            if term < 0.1 * f64::EPSILON * sum {
                break;
            }
        }
        self.ln_first_increment() - self.shift + sum.ln()
    }

    /// Q(shape, x) / g₀. For large x, where both underflow, it uses the asymptotic series of Abramowitz and Stegun
    /// (6.5.32).
    fn central_upper_ratio(&self) -> f64 {
        if self.x < 500.0 && self.shape > 0.0 {
            return gamma_ur(self.shape, self.x) / self.ln_first_increment().exp();
        }
        (0..15).rev().fold(0.0, |higher_terms, k| (self.shape - f64::from(k)) / self.x * (1.0 + higher_terms))
    }
}

/// sin θ − θ, by its series where the difference would cancel.
fn compute_sine_minus_angle(sin: f64, theta: f64) -> f64 {
    let square = theta * theta;
    if square < 1e-4 { -theta * square / 6.0 * (1.0 - square / 20.0 * (1.0 - square / 42.0)) } else { sin - theta }
}
