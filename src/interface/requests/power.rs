//! The request and response of `power`, which computes the power and the required sample size of an RMSEA test.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::options::ApplyOption;
use crate::base::options::as_text;
use crate::interface::context::Context;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::Record;
use crate::moments::Convention;
use crate::procedures::cutoffs::{Power, PowerAnalysis};
use crate::report::Report;

/// The null and true RMSEA of the test of close fit (MacCallum, Browne and Sugawara, 1996).
const DEFAULT_NULL_RMSEA: f64 = 0.05;
const DEFAULT_TRUE_RMSEA: f64 = 0.08;

/// Computes the power of a test of the RMSEA, and the number of cases that it requires.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct PowerRequest {
    /// The model's degrees of freedom
    #[cfg_attr(feature = "cli", arg(long, value_name = "D", required = true))]
    pub df: Option<usize>,

    /// The number of cases in all groups (default: as many as the power requires)
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub n: Option<usize>,

    /// The RMSEA that is tested (default: 0.05)
    #[cfg_attr(feature = "cli", arg(long, value_name = "E0"))]
    pub rmsea0: Option<f64>,

    /// The true RMSEA (default: 0.08)
    #[cfg_attr(feature = "cli", arg(long, value_name = "E1"))]
    pub rmsea1: Option<f64>,

    /// The significance level (default: 0.05)
    #[cfg_attr(feature = "cli", arg(long, value_name = "A"))]
    pub alpha: Option<f64>,

    /// The power that the required N reaches (default: 0.8)
    #[cfg_attr(feature = "cli", arg(long, value_name = "P"))]
    pub power: Option<f64>,

    /// The number of groups (default: 1)
    #[cfg_attr(feature = "cli", arg(long, value_name = "G"))]
    pub groups: Option<usize>,

    /// The number of items, for a warning if the required N is smaller
    #[cfg_attr(feature = "cli", arg(long, value_name = "P"))]
    pub items: Option<usize>,

    /// The number of free parameters, for a warning if the required N is smaller
    #[cfg_attr(feature = "cli", arg(long, value_name = "Q"))]
    pub npar: Option<usize>,

    /// The use of N or N - 1: standard, lavaan or wishart (default: standard)
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    #[serde(with = "as_text")]
    pub convention: Option<Convention>,
}

impl Request for PowerRequest {
    fn run(&self, _: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let df = self.df.ok_or_else(|| Error::argument("df", "specify the model's degrees of freedom"))?;
        let power =
            Power::new(df, self.rmsea0.unwrap_or(DEFAULT_NULL_RMSEA), self.rmsea1.unwrap_or(DEFAULT_TRUE_RMSEA))
                .apply_option(self.alpha, Power::alpha)
                .apply_option(self.power, Power::target)
                .apply_option(self.groups, Power::groups)
                .apply_option(self.convention, Power::convention)
                .apply_option(self.items, Power::items)
                .apply_option(self.npar, Power::free_parameters);
        let analysis = power.analyse(self.n.map_or_else(|| power.required_n(), Ok)?)?;
        context.warn(analysis.warnings());
        Ok(Box::new(analysis))
    }
}

impl Response for PowerAnalysis {
    fn values(&self) -> Result<Record> {
        Ok(Record::from_serialize(self))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }
}
