//! A lookup table that maps a standard normal variable to an item's observed marginal distribution.

use crate::data::sample::EmpiricalMargin;
use crate::numeric::distribution::{normal_cdf, normal_pdf, normal_quantile};

/// The normal axis from −`MAX_Z_SCORE` to `MAX_Z_SCORE` is divided into this many bins, each with one value.
const BIN_COUNT: usize = 1024;
const MAX_Z_SCORE: f64 = 5.12;
const BINS_PER_UNIT: f64 = BIN_COUNT as f64 / (2.0 * MAX_Z_SCORE);
/// The number of terms of Mehler's expansion. The rest add less than .001 to a correlation of .85 between binary items.
const HERMITE_TERMS: usize = 40;
/// The largest latent correlation, in absolute value, that is tried.
const MAX_LATENT_CORRELATION: f64 = 0.999;

/// A non-decreasing function g, such that g(z) has mean 0, variance 1 and the shape of a margin.
pub(super) struct MarginTable {
    /// `None` for the identity.
    bins: Option<Box<[f64; BIN_COUNT]>>,
    /// E[g(z)Hₖ(z)] for k from 1, where Hₖ is the orthonormal Hermite polynomial.
    coefficients: [f64; HERMITE_TERMS],
}

impl MarginTable {
    /// The identity, for a variable that stays normal.
    pub fn normal() -> Self {
        Self { bins: None, coefficients: std::array::from_fn(|term| f64::from(term == 0)) }
    }

    /// Each step of `margin` is moved to the nearest bin edge, and the moments are those of the moved steps.
    pub fn from_margin(margin: &EmpiricalMargin) -> Self {
        let total_count: usize = margin.counts.iter().sum();
        let centre = margin.values[margin.values.len() / 2];
        let mut bins = Box::new([0.0; BIN_COUNT]);
        let mut coefficients = [0.0; HERMITE_TERMS];
        let mut mean = 0.0;
        let mut mean_square = 0.0;
        let mut cumulative_count = 0;
        let mut start = 0;
        let mut start_probability = 0.0;
        for (index, (value, count)) in margin.values.iter().zip(&margin.counts).enumerate() {
            let value = value - centre;
            cumulative_count += count;
            let (end, end_probability) = match margin.values.get(index + 1) {
                Some(next_value) => {
                    let score = normal_quantile(cumulative_count as f64 / total_count as f64);
                    let end = (((score + MAX_Z_SCORE) * BINS_PER_UNIT).round() as usize).clamp(1, BIN_COUNT - 1);
                    let edge = end as f64 / BINS_PER_UNIT - MAX_Z_SCORE;
                    add_step(&mut coefficients, edge, next_value - centre - value);
                    (end, normal_cdf(edge))
                }
                None => (BIN_COUNT, 1.0),
            };
            bins[start..end].fill(value);
            mean += (end_probability - start_probability) * value;
            mean_square += (end_probability - start_probability) * value * value;
            start = end;
            start_probability = end_probability;
        }
        let standard_deviation = (mean_square - mean * mean).sqrt();
        if !standard_deviation.is_normal() {
            return Self::normal();
        }
        for bin in bins.iter_mut() {
            *bin = (*bin - mean) / standard_deviation;
        }
        Self { bins: Some(bins), coefficients: coefficients.map(|coefficient| coefficient / standard_deviation) }
    }

    /// Replaces each standard normal value z by g(z).
    pub fn apply(&self, values: &mut [f64]) {
        let Some(bins) = &self.bins else { return };
        for value in values {
            let bin = (*value * BINS_PER_UNIT + MAX_Z_SCORE * BINS_PER_UNIT) as i32;
            *value = bins[bin.clamp(0, BIN_COUNT as i32 - 1) as usize];
        }
    }

    /// Returns the correlation of the two mapped variables, and its derivative, where their normal variables have the
    /// correlation `latent`. By Mehler's formula it is Σ cₖdₖρᵏ.
    pub fn compute_correlation(&self, other: &Self, latent: f64) -> (f64, f64) {
        let mut value = 0.0;
        let mut derivative = 0.0;
        for (a, b) in self.coefficients.iter().zip(&other.coefficients).rev() {
            derivative = derivative * latent + value + a * b;
            value = (value + a * b) * latent;
        }
        (value, derivative)
    }

    /// Returns the latent correlation at which the mapped variables have `correlation`, or the nearest attainable one.
    pub fn solve_latent_correlation(&self, other: &Self, correlation: f64) -> f64 {
        const MAX_ITERATIONS: usize = 40;
        const TOLERANCE: f64 = 1e-9;
        let mut lower = -MAX_LATENT_CORRELATION;
        let mut upper = MAX_LATENT_CORRELATION;
        let mut latent = correlation.clamp(lower, upper);
        for _ in 0..MAX_ITERATIONS {
            let (value, derivative) = self.compute_correlation(other, latent);
            if (value - correlation).abs() < TOLERANCE {
                break;
            }
            if value < correlation {
                lower = latent;
            } else {
                upper = latent;
            }
            // Newton's method, with bisection where a step leaves the bracket.
            let next = latent - (value - correlation) / derivative;
            latent = if lower < next && next < upper { next } else { lower.midpoint(upper) };
        }
        latent
    }
}

/// Adds the coefficients of a step of `height` at `edge`, which are height·φ(edge)·Hₖ₋₁(edge)/√k.
fn add_step(coefficients: &mut [f64; HERMITE_TERMS], edge: f64, height: f64) {
    let mut previous = 0.0;
    let mut current = height * normal_pdf(edge);
    for (degree, coefficient) in coefficients.iter_mut().enumerate() {
        let root = ((degree + 1) as f64).sqrt();
        *coefficient += current / root;
        let next = (edge * current - (degree as f64).sqrt() * previous) / root;
        previous = current;
        current = next;
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_2_PI;

    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn median_splits_follow_the_arcsine_law() {
        let table = MarginTable::from_margin(&EmpiricalMargin { values: vec![3.0, 7.0], counts: vec![50, 50] });
        for latent in [-0.8, -0.3, 0.0, 0.5, 0.85] {
            let expected = FRAC_2_PI * f64::asin(latent);
            assert_abs_diff_eq!(table.compute_correlation(&table, latent).0, expected, epsilon = 1e-4);
            assert_abs_diff_eq!(table.solve_latent_correlation(&table, expected), latent, epsilon = 1e-4);
        }
        // The point-biserial correlation of a median split is √(2/π) times the latent one.
        let (biserial, _) = table.compute_correlation(&MarginTable::normal(), 0.5);
        assert_abs_diff_eq!(biserial, 0.5 * FRAC_2_PI.sqrt(), epsilon = 1e-9);
    }

    #[test]
    fn unattainable_correlation_returns_the_bound() {
        let rare = MarginTable::from_margin(&EmpiricalMargin { values: vec![0.0, 1.0], counts: vec![95, 5] });
        let common = MarginTable::from_margin(&EmpiricalMargin { values: vec![0.0, 1.0], counts: vec![5, 95] });
        assert!(rare.solve_latent_correlation(&common, 0.5) > 0.5);
        let mut values = [-9.0, 1.6, 1.7, 9.0];
        rare.apply(&mut values);
        let standard_deviation = f64::sqrt(0.05 * 0.95);
        let expected = [-0.05, -0.05, 0.95, 0.95].map(|value| value / standard_deviation);
        assert_abs_diff_eq!(values.as_slice(), expected.as_slice(), epsilon = 0.03);
    }
}
