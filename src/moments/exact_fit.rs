//! The result of the test of exact fit, which is the primary test in reports.

use serde::{Deserialize, Serialize};

/// The test statistic of an [`ExactFit`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ExactFitMethod {
    /// The studentised test, which assumes no distribution. It is this crate's own, and the default for continuous
    /// rows.
    Studentised,
    /// The scaled chi-square, for ordinal items.
    ScaledChiSquare,
    /// The normal-theory chi-square, for a covariance matrix, or where ML or GLS was requested by name.
    ChiSquare,
    /// An index of a published model whose chi-square was not reported.
    ReportedIndex,
    /// The studentised test on the weighted totals of the clusters, for a complex sample.
    DesignBased,
    /// The F test of the chi-square, scaled if the estimator scales it, that is pooled over imputed tables.
    Pooled,
}

/// The test of the hypothesis that the model holds exactly in the population.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExactFit {
    /// The statistic that was used.
    pub method: ExactFitMethod,
    /// The probability of a misfit at least this large if the model is true.
    pub pvalue: f64,
    /// The number of simulated samples that calibrated `pvalue`; 0 where the sample is large enough for the model.
    pub replications: usize,
    /// Whether a few outlying rows have so much influence, for the size of the model and sample, that they alone can
    /// cause a rejection.
    pub is_outlier_sensitive: bool,
}

impl ExactFit {
    /// Formats the p-value and the method, as in "p = .012, studentised test".
    pub(crate) fn describe(&self) -> String {
        let method = match self.method {
            ExactFitMethod::Studentised => "studentised test",
            ExactFitMethod::ScaledChiSquare => "scaled χ² test",
            ExactFitMethod::ChiSquare => "χ² test",
            ExactFitMethod::ReportedIndex => "test of a reported index",
            ExactFitMethod::DesignBased => "design-based test",
            ExactFitMethod::Pooled => "pooled F test",
        };
        let pvalue = crate::report::table::format_pvalue_relation(self.pvalue);
        match self.replications {
            0 => format!("{pvalue}, {method}"),
            count => format!("{pvalue}, {method} calibrated by {count} simulated samples"),
        }
    }
}

/// The reweighted-least-squares statistic with estimates of its mean and variance under the model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct StudentisedStatistic {
    pub statistic: f64,
    /// The mean tr(UΓ), where U is the residual weight matrix and Γ the asymptotic covariance matrix of the moments.
    pub trace: f64,
    /// tr((UΓ)²), half the variance.
    pub squared_trace: f64,
}

impl StudentisedStatistic {
    /// Returns `None` unless all values are finite and both traces are positive.
    pub fn new(statistic: f64, trace: f64, squared_trace: f64) -> Option<Self> {
        let is_valid = (statistic + trace + squared_trace).is_finite() && trace > 0.0 && squared_trace > 0.0;
        is_valid.then(|| Self { statistic: statistic.max(0.0), trace, squared_trace })
    }
}
