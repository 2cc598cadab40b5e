//! The chi-square test of model fit with balanced Type I and Type II error rates (Moshagen and Erdfelder, 2016).

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ReportedFit;
use super::reported::{create_overflow_error, validate_argument, validate_rmsea};
use crate::base::error::{Error, Result};
use crate::fit_index::{TestStatistics, keep_finite};
use crate::numeric::distribution::{LogTails, chi_square_sf, find_increasing_root, noncentral_cdf};
use crate::report::table::{Cell, Table, cells};

/// The Type II error rate at the conventional power of .80.
const MAX_INFORMATIVE_ERROR_RATE: f64 = 0.2;

/// The smallest misfit of interest, as the population value of an index.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// The RMSEA.
    Rmsea(f64),
    /// The discrepancy F₀.
    Discrepancy(f64),
    /// McDonald's centrality index.
    Mc(f64),
    /// The GFI, which needs the number of items.
    Gfi(f64),
}

impl Effect {
    /// Returns the noncentrality parameter of the chi-square under this effect.
    fn compute_noncentrality(self, statistics: &TestStatistics) -> Result<f64> {
        let discrepancy = match self {
            Self::Rmsea(rmsea) => {
                validate_rmsea("effect", rmsea)?;
                statistics.model.df * rmsea * rmsea / statistics.group_count
            }
            Self::Discrepancy(discrepancy) => discrepancy,
            Self::Mc(mc) => -2.0 * mc.ln(),
            Self::Gfi(gfi) => {
                let item_count = statistics
                    .variable_count
                    .ok_or_else(|| Error::argument("items", "is required for an effect specified as a GFI"))?;
                item_count as f64 * (1.0 - gfi) / (2.0 * gfi)
            }
        };
        validate_argument(
            discrepancy > 0.0 && discrepancy.is_finite(),
            "effect",
            self,
            "a nonzero misfit within the index's range",
        )?;
        Ok(statistics.divisor * discrepancy / statistics.model.factor)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rmsea(value) => write!(f, "an RMSEA of {value}"),
            Self::Discrepancy(value) => write!(f, "a discrepancy of {value}"),
            Self::Mc(value) => write!(f, "an Mc of {value}"),
            Self::Gfi(value) => write!(f, "a GFI of {value}"),
        }
    }
}

/// A test of exact fit against a specified misfit, with a specified ratio of the Type I and Type II error rates.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BalancedTest {
    /// The smallest misfit of interest.
    pub effect: Effect,
    /// The test statistic; with a robust estimator, the one from which the preferred RMSEA is computed.
    pub chisq: f64,
    /// The value above which the model is rejected.
    pub critical_chisq: f64,
    /// The probability of rejecting a model that fits exactly.
    pub alpha: f64,
    /// The probability of retaining a model whose misfit is `effect`.
    pub beta: f64,
    /// Whether the model is rejected.
    pub rejected: bool,
}

impl ReportedFit {
    /// Tests exact fit against `effect`, at the critical value that makes α/β equal to `ratio`, usually 1.
    ///
    /// ```
    /// use esem::cutoffs::{Effect, ReportedFit};
    ///
    /// let test = ReportedFit::new(150.0, 100, 1000).balanced_test(Effect::Rmsea(0.05), 1.0)?;
    /// assert!(!test.rejected && test.beta < 1e-7);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `effect`, `ratio` or a reported value is out of range, or df is 0.
    pub fn balanced_test(&self, effect: Effect, ratio: f64) -> Result<BalancedTest> {
        validate_argument(ratio > 0.0 && ratio.is_finite(), "ratio", ratio, "a positive number")?;
        let statistics = self.get_testable_statistics()?;
        let chisq = statistics.model.chi_square();
        let df = statistics.model.df;
        let noncentrality = effect.compute_noncentrality(&statistics)?;
        // On the log scale, since both error rates underflow in a large sample.
        let compute_log_imbalance =
            |x: f64| ratio.ln() + LogTails::new(x, df, noncentrality).ln_lower - LogTails::new(x, df, 0.0).ln_upper;
        let root =
            find_increasing_root(compute_log_imbalance, df + 0.3 * noncentrality, (df + noncentrality).sqrt(), 0.0);
        let critical_chisq = keep_finite(root).ok_or_else(create_overflow_error)?;
        let alpha = chi_square_sf(critical_chisq, df);
        let beta = noncentral_cdf(critical_chisq, df, noncentrality);
        Ok(BalancedTest { effect, chisq, critical_chisq, alpha, beta, rejected: chisq > critical_chisq })
    }
}

impl BalancedTest {
    /// Whether both error rates are at most .20. If not, the sample cannot distinguish exact fit from `effect`.
    pub fn is_informative(&self) -> bool {
        self.alpha.max(self.beta) <= MAX_INFORMATIVE_ERROR_RATE
    }

    /// Returns a table of the decision and its error rates.
    pub fn table(&self) -> Table {
        let decision = if self.rejected { "model rejected" } else { "model kept" };
        let chisq = Cell::fixed(self.chisq, 2);
        let critical_value = Cell::fixed(self.critical_chisq, 2);
        let table = Table::new("Test with balanced errors", ["Decision", "χ²", "Critical χ²", "α", "β"])
            .row(cells![decision, chisq, critical_value, Cell::p(self.alpha), Cell::p(self.beta)])
            .note(format!("α is the risk of rejecting an exact model, β that of keeping one with {}.", self.effect));
        if self.is_informative() { table } else { table.note("This sample is too small to tell the two apart.") }
    }
}

impl fmt::Display for BalancedTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
