//! The F and t distributions, whose denominator degrees of freedom may be fractional or very large.

use statrs::function::beta::checked_beta_reg;

use super::{chi_square_sf, find_increasing_root, normal_quantile};

/// Beyond these denominator degrees of freedom, the chi-square limit is more accurate than the incomplete beta function.
const MAX_DENOMINATOR_DF: f64 = 1e7;

/// P(`df` × F > `chisq`) for an F variable on `df` and `denominator_df`, or NaN if an argument is out of range.
pub(crate) fn scaled_f_sf(chisq: f64, df: f64, denominator_df: f64) -> f64 {
    if denominator_df > MAX_DENOMINATOR_DF {
        return chi_square_sf(chisq, df);
    }
    checked_beta_reg(0.5 * denominator_df, 0.5 * df, denominator_df / (denominator_df + chisq)).unwrap_or(f64::NAN)
}

/// The t with P(|T| ≤ t) = `level` for Student's T on `df` degrees of freedom.
pub(crate) fn two_sided_t_quantile(level: f64, df: f64) -> f64 {
    let compute_excess = |t: f64| 1.0 - level - scaled_f_sf(t * t, 1.0, df);
    find_increasing_root(compute_excess, normal_quantile(0.5 + 0.5 * level), 0.1, 0.0)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn f_tail_and_t_quantile_match_closed_forms() {
        // With 2 numerator degrees of freedom the tail is (1 + x/ν)^(−ν/2), and t on 1 degree of freedom is Cauchy.
        for denominator_df in [0.7, 12.5, 9e6, 2e7] {
            let expected = (-0.5 * denominator_df * f64::ln_1p(6.0 / denominator_df)).exp();
            assert_relative_eq!(scaled_f_sf(6.0, 2.0, denominator_df), expected, max_relative = 1e-5);
        }
        assert_relative_eq!(two_sided_t_quantile(0.95, 1.0), (0.475 * std::f64::consts::PI).tan(), epsilon = 1e-7);
        assert_relative_eq!(two_sided_t_quantile(0.95, 1e12), 1.959_963_985, epsilon = 1e-6);
    }
}
