//! The power of tests of the RMSEA (MacCallum, Browne and Sugawara, 1996).

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reported::{
    validate_alpha, validate_argument, validate_df, validate_group_count, validate_rmsea, validate_sample_size,
};
use crate::base::error::{Error, Result};
use crate::fit_index::{compute_rmsea_noncentrality, keep_finite};
use crate::moments::{Convention, Family};
use crate::numeric::distribution::{noncentral_cdf, noncentral_quantile, noncentral_sf};
use crate::report::Report;
use crate::report::table::Cell;

/// The upper limit of the search for a sample size, which fits in 32 bits.
const MAX_SAMPLE_SIZE: usize = 2_000_000_000;

/// A planned test of the population's RMSEA.
///
/// ```
/// use esem::cutoffs::Power;
///
/// let plan = Power::close_fit(24);
/// assert_eq!(plan.required_n()?, 375);
/// assert!((plan.at(301)? - 0.7016).abs() < 1e-4);
/// println!("{}", plan.analyse(301)?);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Power {
    df: usize,
    rmsea0: f64,
    rmsea1: f64,
    alpha: f64,
    target: f64,
    groups: usize,
    convention: Convention,
    items: Option<usize>,
    free_parameters: Option<usize>,
}

impl Power {
    /// The test of the null hypothesis that the RMSEA is `rmsea0`, against the true value `rmsea1`.
    pub fn new(df: usize, rmsea0: f64, rmsea1: f64) -> Self {
        let convention = Convention::default();
        Self { df, rmsea0, rmsea1, alpha: 0.05, target: 0.8, groups: 1, convention, items: None, free_parameters: None }
    }

    /// The test of close fit: .05 against .08.
    pub fn close_fit(df: usize) -> Self {
        Self::new(df, 0.05, 0.08)
    }

    /// The test of not-close fit: .05 against .01.
    pub fn not_close_fit(df: usize) -> Self {
        Self::new(df, 0.05, 0.01)
    }

    /// The test of exact fit: 0 against .05.
    pub fn exact_fit(df: usize) -> Self {
        Self::new(df, 0.0, 0.05)
    }

    /// Sets the significance level; .05 by default.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Sets the power that the required N must reach; .80 by default.
    pub fn target(self, target: f64) -> Self {
        Self { target, ..self }
    }

    /// Sets the number of groups; 1 by default. Every N is the total over all groups.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Sets whether the noncentrality uses N or N − 1.
    pub fn convention(self, convention: Convention) -> Self {
        Self { convention, ..self }
    }

    /// Sets the number of items, so that a required N below it produces a warning.
    pub fn items(self, items: usize) -> Self {
        Self { items: Some(items), ..self }
    }

    /// Sets the number of free parameters, so that a required N below it produces a warning.
    pub fn free_parameters(self, count: usize) -> Self {
        Self { free_parameters: Some(count), ..self }
    }

    fn validate(&self) -> Result<()> {
        validate_df(self.df)?;
        validate_rmsea("rmsea0", self.rmsea0)?;
        validate_rmsea("rmsea1", self.rmsea1)?;
        validate_argument(self.rmsea0 != self.rmsea1, "rmsea1", self.rmsea1, "different from rmsea0")?;
        validate_alpha(self.alpha)?;
        validate_argument(
            self.target > self.alpha && self.target < 1.0,
            "power",
            self.target,
            "above alpha and below 1",
        )?;
        validate_group_count(self.groups)
    }

    /// Computes the power with `n` cases.
    ///
    /// # Errors
    /// If `n` or a setting is out of range, or the two RMSEAs are equal.
    pub fn at(&self, n: usize) -> Result<f64> {
        self.validate()?;
        validate_sample_size(n, self.groups)?;
        let df = self.df as f64;
        let divisor = self.convention.noncentrality_divisor(Family::Likelihood, n, self.groups);
        let [null_noncentrality, alternative_noncentrality] =
            [self.rmsea0, self.rmsea1].map(|rmsea| compute_rmsea_noncentrality(rmsea, df, divisor, self.groups as f64));
        let power = if self.rmsea1 > self.rmsea0 {
            noncentral_sf(noncentral_quantile(1.0 - self.alpha, df, null_noncentrality), df, alternative_noncentrality)
        } else {
            noncentral_cdf(noncentral_quantile(self.alpha, df, null_noncentrality), df, alternative_noncentrality)
        };
        keep_finite(power)
            .ok_or_else(|| Error::argument("n", format!("{n} cases with df = {df} are too large to compute with")))
    }

    /// Finds the minimum sample size that reaches the target power.
    ///
    /// # Errors
    /// As for [`at`](Self::at), and if two billion cases are too few.
    pub fn required_n(&self) -> Result<usize> {
        self.find_required_n()?.ok_or_else(|| {
            Error::argument(
                "rmsea1",
                format!("is too close to rmsea0: even {MAX_SAMPLE_SIZE} cases do not reach the target power"),
            )
        })
    }

    fn find_required_n(&self) -> Result<Option<usize>> {
        if self.at(MAX_SAMPLE_SIZE)? < self.target {
            return Ok(None);
        }
        let mut insufficient_n = self.groups;
        let mut sufficient_n = MAX_SAMPLE_SIZE;
        while sufficient_n - insufficient_n > 1 {
            let middle = insufficient_n.midpoint(sufficient_n);
            if self.at(middle)? < self.target {
                insufficient_n = middle;
            } else {
                sufficient_n = middle;
            }
        }
        Ok(Some(sufficient_n))
    }

    /// Computes the power with `n` cases and the required N.
    ///
    /// # Errors
    /// As for [`at`](Self::at).
    pub fn analyse(&self, n: usize) -> Result<PowerAnalysis> {
        let power = self.at(n)?;
        let required_n = self.find_required_n()?;
        let mut warnings = Vec::new();
        for (count, noun) in [(self.items, "items"), (self.free_parameters, "free parameters")] {
            if let (Some(count), Some(required_n)) = (count, required_n)
                && required_n < count
            {
                warnings.push(format!("{required_n} cases are too few for a model with {count} {noun}."));
            }
        }
        Ok(PowerAnalysis { plan: *self, n, power, required_n, warnings })
    }
}

/// The power of a test at one sample size, and the sample size that reaches the target power.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PowerAnalysis {
    /// The test.
    #[serde(flatten)]
    pub plan: Power,
    /// The number of cases.
    pub n: usize,
    /// The power with `n` cases.
    pub power: f64,
    /// The minimum sample size that reaches the target power, or `None` if it exceeds two billion.
    pub required_n: Option<usize>,
    pub(crate) warnings: Vec<String>,
}

impl PowerAnalysis {
    /// Returns warnings if the required N is too small to fit the model.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// Returns a report of the power and the required N.
    pub fn report(&self) -> Report {
        let Power { df, rmsea0, rmsea1, alpha, target, .. } = self.plan;
        let n = self.n;
        let direction = if rmsea1 > rmsea0 { "above" } else { "below" };
        let power = Cell::percent(self.power, 1);
        let required_n = self.required_n.map_or_else(|| format!("more than {MAX_SAMPLE_SIZE}"), |n| n.to_string());
        let text = format!(
            "If the population's RMSEA is {rmsea1}, a test on {df} df at α = {alpha} shows it to be {direction} {rmsea0} \
             in {power} of samples of {n} cases. A power of {target} needs {required_n} cases."
        );
        Report::default().paragraph(text).warnings(&self.warnings)
    }
}

impl fmt::Display for PowerAnalysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
