//! The formulas of the fit indices that depend only on the chi-squares of the model and the baseline.

use super::keep_finite;
use crate::numeric::distribution::{chi_square_sf, noncentral_cdf, noncentral_sf, solve_noncentrality};

/// A chi-square below this is the rounding error of a perfect fit.
const ZERO_CHISQ_TOLERANCE: f64 = 1e-6;

/// A statistic that is distributed as `factor` times a chi-square.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ScaledChiSquare {
    pub(crate) statistic: f64,
    pub(crate) df: f64,
    pub(crate) factor: f64,
}

impl ScaledChiSquare {
    /// The statistic on the scale of a chi-square.
    pub(crate) fn chi_square(self) -> f64 {
        self.statistic / self.factor
    }

    pub(crate) fn pvalue(self) -> Option<f64> {
        keep_finite(chi_square_sf(self.chi_square(), self.df))
    }

    /// The estimate of the noncentrality, which can be negative.
    fn estimate_noncentrality(self) -> f64 {
        self.statistic - self.factor * self.df
    }

    /// The noncentrality under which a statistic no larger than this one has the given probability.
    pub(crate) fn compute_noncentrality_bound(self, probability: f64) -> Option<f64> {
        keep_finite(self.factor * solve_noncentrality(self.chi_square(), self.df, probability))
    }
}

/// One version of the model's and the baseline's test statistics, with the sample size and counts that indices require.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TestStatistics {
    pub(crate) model: ScaledChiSquare,
    pub(crate) baseline: Option<ScaledChiSquare>,
    /// N, or N minus the number of groups.
    pub(crate) divisor: f64,
    pub(crate) group_count: f64,
    pub(crate) variable_count: Option<usize>,
}

impl TestStatistics {
    pub(crate) fn chi_square_ratio(&self) -> Option<f64> {
        keep_finite(self.model.chi_square() / self.model.df)
    }

    /// Bentler (1990).
    pub(crate) fn cfi(&self) -> Option<f64> {
        let noncentrality = self.model.estimate_noncentrality().max(0.0);
        let max_noncentrality = noncentrality.max(self.baseline?.estimate_noncentrality());
        keep_finite(if max_noncentrality < ZERO_CHISQ_TOLERANCE {
            1.0
        } else {
            1.0 - noncentrality / max_noncentrality
        })
    }

    /// Tucker and Lewis (1973).
    pub(crate) fn tli(&self) -> Option<f64> {
        let per_df = |test: ScaledChiSquare| keep_finite(test.estimate_noncentrality() / test.df);
        keep_finite(1.0 - per_df(self.model)? / per_df(self.baseline?)?)
    }

    /// Bentler and Bonett (1980), who require the baseline to be the more restricted model.
    pub(crate) fn nfi(&self) -> Option<f64> {
        let baseline = self
            .baseline
            .filter(|baseline| baseline.df >= self.model.df && baseline.statistic > ZERO_CHISQ_TOLERANCE)?;
        keep_finite(1.0 - self.model.chi_square() / baseline.chi_square())
    }

    /// McDonald (1989).
    pub(crate) fn mc(&self) -> Option<f64> {
        keep_finite((-0.5 * self.estimate_population_discrepancy()?).exp())
    }

    /// Steiger (1989).
    pub(crate) fn gamma_hat(&self) -> Option<f64> {
        let p = self.variable_count? as f64;
        keep_finite(p / (p + 2.0 * self.estimate_population_discrepancy()?)).filter(|&value| value > 0.0)
    }

    fn estimate_population_discrepancy(&self) -> Option<f64> {
        keep_finite(self.model.estimate_noncentrality() / self.divisor)
    }

    /// Steiger and Lind (1980), with Steiger's (1998) correction for groups.
    pub(crate) fn rmsea(&self) -> Option<f64> {
        self.convert_to_rmsea(self.model.estimate_noncentrality().max(0.0))
    }

    /// The RMSEA under which a statistic no larger than the model's has the given probability.
    pub(crate) fn compute_rmsea_bound(&self, probability: f64) -> Option<f64> {
        self.convert_to_rmsea(self.model.compute_noncentrality_bound(probability)?)
    }

    fn convert_to_rmsea(&self, noncentrality: f64) -> Option<f64> {
        keep_finite((self.group_count * noncentrality / (self.model.df * self.divisor)).sqrt())
    }

    /// The noncentrality of [`ScaledChiSquare::chi_square`] when the population has this RMSEA.
    pub(crate) fn convert_to_noncentrality(&self, rmsea: f64) -> f64 {
        compute_rmsea_noncentrality(rmsea, self.model.df, self.divisor, self.group_count) / self.model.factor
    }

    /// The test of the hypothesis that the population's RMSEA is at most `rmsea` (Browne and Cudeck, 1993).
    pub(crate) fn close_fit_pvalue(&self, rmsea: f64) -> Option<f64> {
        keep_finite(noncentral_sf(self.model.chi_square(), self.model.df, self.convert_to_noncentrality(rmsea)))
    }

    /// The test of the hypothesis that the population's RMSEA is at least `rmsea` (MacCallum, Browne and Sugawara,
    /// 1996).
    pub(crate) fn not_close_fit_pvalue(&self, rmsea: f64) -> Option<f64> {
        keep_finite(noncentral_cdf(self.model.chi_square(), self.model.df, self.convert_to_noncentrality(rmsea)))
    }
}

/// The noncentrality of T when the population has this RMSEA.
pub(crate) fn compute_rmsea_noncentrality(rmsea: f64, df: f64, divisor: f64, groups: f64) -> f64 {
    divisor * df * rmsea * rmsea / groups
}
