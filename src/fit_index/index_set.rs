//! One version of the chi-square test, with the indices that follow from it.

use serde::{Deserialize, Serialize};

use super::{ChiSquares, ScaledChiSquare, TestStatistics, Version, keep_finite};
use crate::moments::{Family, Test};

/// The chi-square test and the indices that follow from one [`Version`] of it. `None` means undefined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexSet {
    /// The statistic that the indices are computed from.
    pub version: Version,
    /// The test statistic. Beside robust indices it is the scaled one, if there is one.
    pub chisq: Option<f64>,
    /// Its degrees of freedom.
    pub df: Option<f64>,
    /// The p-value of the test of exact fit.
    pub pvalue: Option<f64>,
    /// `chisq` over `df`.
    pub chisq_ratio: Option<f64>,
    /// The divisor of the unscaled statistic.
    pub scaling_factor: Option<f64>,
    /// The constant that is added after that division.
    pub shift: Option<f64>,
    /// The test statistic of the baseline.
    pub baseline_chisq: Option<f64>,
    /// Its degrees of freedom.
    pub baseline_df: Option<f64>,
    /// Its p-value.
    pub baseline_pvalue: Option<f64>,
    /// The divisor of the baseline's unscaled statistic.
    pub baseline_scaling_factor: Option<f64>,
    /// The comparative fit index.
    pub cfi: Option<f64>,
    /// The Tucker-Lewis index.
    pub tli: Option<f64>,
    /// The normed fit index.
    pub nfi: Option<f64>,
    /// The root mean square error of approximation.
    pub rmsea: Option<f64>,
    /// The lower end of its 90% interval.
    pub rmsea_ci_lower: Option<f64>,
    /// The upper end of its 90% interval.
    pub rmsea_ci_upper: Option<f64>,
    /// The p-value of the hypothesis that the population's RMSEA is at most .05.
    pub rmsea_pvalue: Option<f64>,
    /// The p-value of the hypothesis that it is at least .08.
    pub rmsea_notclose_pvalue: Option<f64>,
    /// McDonald's centrality index.
    pub mc: Option<f64>,
    /// Steiger's gamma hat.
    pub gamma_hat: Option<f64>,
    /// The standardised root mean square residual, which is the same in every version.
    pub srmr: Option<f64>,
}

impl IndexSet {
    pub(crate) fn new(tests: &ChiSquares, version: Version, srmr: Option<f64>) -> Self {
        let test_version = tests.select_test_version(version);
        let test = tests.select_statistics(test_version);
        let indices = tests.select_statistics(version);
        let model = test.map(|basis| basis.model);
        let baseline = test.and_then(|basis| basis.baseline);
        let index = |compute: fn(&TestStatistics) -> Option<f64>| compute(indices.as_ref()?);
        let scaling = |test: Option<Test>| if test_version == Version::Scaled { test?.scaling } else { None };
        // Least squares are scaled if the weight is not efficient, and then T is not chi-square distributed for any
        // data.
        let is_untestable =
            version == Version::Plain && tests.family == Family::LeastSquares && tests.test.scaling.is_some();
        let pvalue = |test: Option<ScaledChiSquare>| if is_untestable { None } else { test?.pvalue() };
        Self {
            version,
            chisq: model.map(|test| test.statistic),
            df: Some(tests.test.df as f64),
            pvalue: pvalue(model),
            chisq_ratio: test.and_then(|basis| basis.chi_square_ratio()),
            scaling_factor: scaling(Some(tests.test)).and_then(|scaling| keep_finite(scaling.factor)),
            shift: scaling(Some(tests.test)).and_then(|scaling| keep_finite(scaling.shift?)),
            baseline_chisq: baseline.map(|test| test.statistic),
            baseline_df: tests.baseline.map(|test| test.df as f64),
            baseline_pvalue: pvalue(baseline),
            baseline_scaling_factor: scaling(tests.baseline).and_then(|scaling| keep_finite(scaling.factor)),
            cfi: index(TestStatistics::cfi),
            tli: index(TestStatistics::tli),
            nfi: test.and_then(|basis| basis.nfi()),
            rmsea: index(TestStatistics::rmsea),
            rmsea_ci_lower: index(|basis| basis.compute_rmsea_bound(0.95)),
            rmsea_ci_upper: index(|basis| basis.compute_rmsea_bound(0.05)),
            rmsea_pvalue: index(|basis| basis.close_fit_pvalue(0.05)),
            rmsea_notclose_pvalue: index(|basis| basis.not_close_fit_pvalue(0.08)),
            mc: index(TestStatistics::mc),
            gamma_hat: index(TestStatistics::gamma_hat),
            srmr,
        }
    }

    pub(super) fn test_entries(&self) -> [(&'static str, Option<f64>); 8] {
        [
            ("chisq", self.chisq),
            ("df", self.df),
            ("pvalue", self.pvalue),
            ("chisq_ratio", self.chisq_ratio),
            ("baseline_chisq", self.baseline_chisq),
            ("baseline_df", self.baseline_df),
            ("baseline_pvalue", self.baseline_pvalue),
            ("nfi", self.nfi),
        ]
    }

    pub(super) fn index_entries(&self) -> [(&'static str, Option<f64>); 9] {
        [
            ("cfi", self.cfi),
            ("tli", self.tli),
            ("rmsea", self.rmsea),
            ("rmsea_ci_lower", self.rmsea_ci_lower),
            ("rmsea_ci_upper", self.rmsea_ci_upper),
            ("rmsea_pvalue", self.rmsea_pvalue),
            ("rmsea_notclose_pvalue", self.rmsea_notclose_pvalue),
            ("mc", self.mc),
            ("gamma_hat", self.gamma_hat),
        ]
    }
}
