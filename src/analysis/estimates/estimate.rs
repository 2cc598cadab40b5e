//! An estimate with its standard error, and a parameter with its estimates.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::spec::Term;
use crate::numeric::distribution::{normal_cdf, normal_quantile, scaled_f_sf, two_sided_t_quantile};
use crate::numeric::rubin::{compute_between_variance, compute_mean};
use crate::report::table::Cell;

/// A value with its standard error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The value.
    pub value: f64,
    /// `None` if the value is fixed or on a bound, or the fit has no standard errors.
    pub standard_error: Option<f64>,
    /// If it is pooled over imputed tables, the fraction of its sampling variance that is due to the missing values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fmi: Option<f64>,
    /// If the tables' estimates differ, the degrees of freedom of the t distribution of its test and interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
}

impl Estimate {
    pub(crate) fn new(value: f64, standard_error: Option<f64>) -> Self {
        Self {
            value,
            standard_error: standard_error.filter(|error| error.is_finite() && *error > 0.0),
            fmi: None,
            df: None,
        }
    }

    /// Pools the `estimates` of two or more imputed tables by Rubin's (1987) rules. The within-table variance is the
    /// mean over the tables that have a standard error.
    pub(crate) fn pool(estimates: &[Self]) -> Self {
        let values = estimates.iter().map(|estimate| estimate.value);
        let within = compute_mean(estimates.iter().filter_map(|estimate| Some(estimate.standard_error?.powi(2))));
        let between = compute_between_variance(values.clone());
        let pooled = Self::new(compute_mean(values), Some((within + between).sqrt()));
        let fmi = pooled.standard_error.map(|_| between / (within + between));
        let df = fmi.map(|fmi| (estimates.len() - 1) as f64 / (fmi * fmi)).filter(|df| df.is_finite());
        Self { fmi, df, ..pooled }
    }

    /// The Wald statistic against zero.
    pub fn z(&self) -> Option<f64> {
        self.standard_error.map(|error| self.value / error)
    }

    /// The two-sided p-value of [`z`](Self::z), from the t distribution if there are [`df`](Self::df).
    pub fn pvalue(&self) -> Option<f64> {
        self.z().map(|z| match self.df {
            Some(df) => scaled_f_sf(z * z, 1.0, df),
            None => 2.0 * normal_cdf(-z.abs()),
        })
    }

    /// The symmetric interval with a confidence `level` between 0 and 1, such as .95.
    pub fn interval(&self, level: f64) -> Option<(f64, f64)> {
        if !(level > 0.0 && level < 1.0) {
            return None;
        }
        let error = self.standard_error?;
        let quantile = match self.df {
            Some(df) => two_sided_t_quantile(level, df),
            None => normal_quantile(0.5 + 0.5 * level),
        };
        let margin = error * quantile;
        Some((self.value - margin, self.value + margin))
    }
}

/// The value, then any standard error in brackets, to three decimals unless a precision is given.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = Cell::estimate(self.value, self.standard_error, f.precision().unwrap_or(3));
        write!(f, "{cell}")
    }
}

/// One row of a fit's parameter table, after rotation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterEstimate {
    /// The parameter.
    pub term: Term,
    /// Its label in the model.
    pub label: Option<String>,
    /// Whether it is estimated, and not fixed or copied from the sample.
    pub free: bool,
    /// In the variables' own units.
    pub estimate: Estimate,
    /// With all variables standardised. `None` where a variance that it is divided by is not positive.
    pub standardised: Option<Estimate>,
}
