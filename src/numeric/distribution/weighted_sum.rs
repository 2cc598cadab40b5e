//! The upper tail of a weighted sum of independent chi-square variables.

use statrs::function::gamma::ln_gamma;

use super::{LogTails, chi_square_sf};

/// A term of the sum: `weight` times a chi-square variable on `df` degrees of freedom.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WeightedChiSquare {
    pub weight: f64,
    pub df: f64,
}

/// Returns P(Σ `terms` > `x`), or NaN unless all weights are positive and finite.
///
/// With β the smallest weight, the sum is β times a mixture of chi-squares on df + 2k degrees of freedom (Ruben, 1962).
/// The series has positive terms, so small p-values keep their relative accuracy. Its length grows with the ratio of
/// the largest weight to β.
pub(crate) fn weighted_chi_square_sf(x: f64, terms: &[WeightedChiSquare]) -> f64 {
    let is_valid = |term: &WeightedChiSquare| term.weight > 0.0 && term.df > 0.0 && (term.weight * term.df).is_finite();
    if x.is_nan() || terms.is_empty() || !terms.iter().all(is_valid) {
        return f64::NAN;
    }
    let min_weight = terms.iter().map(|term| term.weight).fold(f64::INFINITY, f64::min);
    let max_weight = terms.iter().map(|term| term.weight).fold(0.0, f64::max);
    let df: f64 = terms.iter().map(|term| term.df).sum();
    let upper_bound = chi_square_sf(x / max_weight, df);
    if x <= 0.0 || upper_bound == 0.0 {
        return upper_bound;
    }

    // Everything is in logs: the first mixing weight underflows when df is in the thousands.
    let half_x = 0.5 * x / min_weight;
    let mut shape = 0.5 * df;
    let mut ln_tail = LogTails::new(x / min_weight, df, 0.0).ln_upper;
    let mut ln_tail_increment = shape * half_x.ln() - half_x - ln_gamma(shape + 1.0);
    let mut ln_mixing_weight: f64 = terms.iter().map(|term| 0.5 * term.df * (min_weight / term.weight).ln()).sum();
    let mut ln_sum = ln_mixing_weight + ln_tail;
    // For each term, Σᵢ (1 − β/weight)ᵏ⁻ⁱ aᵢ over the earlier mixing weights aᵢ, divided by the current one.
    let mut convolutions = vec![0.0; terms.len()];
    for index in 1_u32.. {
        let mut ratio = 0.0;
        for (convolution, term) in convolutions.iter_mut().zip(terms) {
            *convolution = (1.0 - min_weight / term.weight) * (*convolution + 1.0);
            ratio += 0.5 * term.df * *convolution / f64::from(index);
        }
        // The ratio of successive mixing weights tends to 1 − β/`max_weight`, which bounds the remainder geometrically.
        let ratio_bound = ratio.max(1.0 - min_weight / max_weight);
        if ratio_bound < 1.0 && ln_mixing_weight + (ratio_bound / (1.0 - ratio_bound)).ln() < ln_sum + f64::EPSILON.ln()
        {
            break;
        }
        for convolution in &mut convolutions {
            *convolution /= ratio;
        }
        ln_mixing_weight += ratio.ln();
        ln_tail = add_in_logs(ln_tail, ln_tail_increment);
        shape += 1.0;
        ln_tail_increment += (half_x / shape).ln();
        ln_sum = add_in_logs(ln_sum, ln_mixing_weight + ln_tail);
    }
    ln_sum.exp().min(1.0)
}

/// Returns ln(eᵃ + eᵇ).
fn add_in_logs(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn compute_tail(x: f64, terms: &[(f64, f64)]) -> f64 {
        let terms: Vec<_> = terms.iter().map(|&(weight, df)| WeightedChiSquare { weight, df }).collect();
        weighted_chi_square_sf(x, &terms)
    }

    /// Two terms on 2 df each are exponential variables.
    #[test]
    fn tail_matches_the_hypoexponential_distribution() {
        for x in [0.0, 0.01, 3.0, 40.0, 2000.0, 1e9] {
            let expected = (2.5 * f64::exp(-x / 5.0) - 0.5 * f64::exp(-x)) / 2.0;
            assert_relative_eq!(
                compute_tail(x, &[(2.5, 2.0), (0.5, 2.0)]),
                expected,
                epsilon = 0.0,
                max_relative = 1e-9
            );
        }
    }

    #[test]
    fn equal_weights_give_a_scaled_chi_square() {
        assert_relative_eq!(
            compute_tail(60.0, &[(2.0, 10.0), (2.0, 14.0)]),
            chi_square_sf(30.0, 24.0),
            epsilon = 1e-14
        );
    }

    /// With so many df, a chi-square that matches three cumulants is accurate to about 1e-5.
    #[test]
    fn tail_does_not_underflow_with_thousands_of_df() {
        let terms = [(2.0, 2000.0), (1.0, 2000.0), (0.5, 2000.0)];
        let sum_powers = |power: i32| terms.iter().map(|&(weight, df)| f64::powi(weight, power) * df).sum::<f64>();
        let scale = sum_powers(3) / sum_powers(2);
        let df = sum_powers(2) / (scale * scale);
        let expected = chi_square_sf(df + (7200.0 - sum_powers(1)) / scale, df);
        assert_relative_eq!(compute_tail(7200.0, &terms), expected, epsilon = 2e-5);
    }
}
