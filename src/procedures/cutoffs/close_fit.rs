//! The tests of close and not-close fit (MacCallum, Browne and Sugawara, 1996).

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ReportedFit;
use super::reported::{create_overflow_error, validate_rmsea};
use crate::base::error::Result;
use crate::report::table::Cell;

/// The significance level at which the conclusion is stated.
const ALPHA: f64 = 0.05;

/// The two one-sided tests of the population's RMSEA against one value.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CloseFit {
    /// The hypothesised RMSEA.
    pub rmsea: f64,
    /// The p-value of the hypothesis that the RMSEA is at most `rmsea`. A small one is evidence against the model.
    pub close_pvalue: f64,
    /// The p-value of the hypothesis that the RMSEA is at least `rmsea`. A small one is evidence for the model.
    pub not_close_pvalue: f64,
}

impl CloseFit {
    pub(super) fn describe_conclusion(&self) -> String {
        let rmsea = Cell::bounded(self.rmsea, 3);
        if self.close_pvalue < ALPHA {
            format!("the RMSEA is above {rmsea}")
        } else if self.not_close_pvalue < ALPHA {
            format!("the RMSEA is below {rmsea}")
        } else {
            format!("the RMSEA may be on either side of {rmsea}")
        }
    }
}

impl fmt::Display for CloseFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let close = Cell::p(self.close_pvalue);
        let not_close = Cell::p(self.not_close_pvalue);
        write!(
            f,
            "At the 5% level {} (p of close fit: {close}; of not-close fit: {not_close}).",
            self.describe_conclusion()
        )
    }
}

impl ReportedFit {
    /// Tests the population's RMSEA against `rmsea`, which is usually .05 or .08.
    ///
    /// ```
    /// use esem::cutoffs::ReportedFit;
    ///
    /// assert!(ReportedFit::new(85.306, 24, 301).close_fit(0.05)?.close_pvalue < 0.001);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `rmsea` or a reported value is out of range, or df is 0.
    pub fn close_fit(&self, rmsea: f64) -> Result<CloseFit> {
        validate_rmsea("rmsea", rmsea)?;
        let statistics = self.get_testable_statistics()?;
        let close_pvalue = statistics.close_fit_pvalue(rmsea).ok_or_else(create_overflow_error)?;
        let not_close_pvalue = statistics.not_close_fit_pvalue(rmsea).ok_or_else(create_overflow_error)?;
        Ok(CloseFit { rmsea, close_pvalue, not_close_pvalue })
    }
}
