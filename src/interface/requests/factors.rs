//! The request and response of `factors`, which suggests the number of factors to retain.

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::base::error::Result;
use crate::base::options::ApplyOption;
use crate::base::options::as_text;
use crate::data::Data;
use crate::interface::context::Context;
use crate::interface::fit_values::tabulate_diagnostics;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::Record;
use crate::procedures::measurement::{FactorCounts, Retention};
use crate::report::Report;

/// Suggests the number of factors by six rules, with a scree plot, KMO and Bartlett's test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct FactorsRequest {
    /// The items: names, ranges of columns such as q1:q40, or `all` (default for a matrix: all)
    #[cfg_attr(
        feature = "cli",
        arg(long, value_name = "a,b,c", value_delimiter = ',', required_unless_present = "cov")
    )]
    #[serde(with = "as_text")]
    pub items: Vec<String>,

    /// The number of uncorrelated samples in parallel analysis (default: 1000)
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub replications: Option<usize>,

    /// The maximum number of factors to fit (default: 20, or 5 more than parallel analysis retains)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    pub max_factors: Option<usize>,

    /// How the models are fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for FactorsRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let data = self.options.reader.read(inputs.require_data()?, None)?;
        let items = self.resolve_items(&data)?;
        let analysis = self.options.build_template(items.iter().map(String::as_str), inputs, context)?;
        let counts = Retention::new(items)
            .analysis(analysis)
            .apply_option(self.replications, Retention::replications)
            .apply_option(self.max_factors, Retention::max_factors)
            .run_with(&data, context.track_progress("Parallel analysis"))?;
        context.warn(counts.warnings());
        Ok(Box::new(counts))
    }
}

impl FactorsRequest {
    /// Returns the items, with `all` and each range expanded to the columns of `data`.
    fn resolve_items(&self, data: &Data) -> Result<Vec<String>> {
        if self.items.is_empty() || (self.items == ["all"] && !data.names().contains(&self.items[0])) {
            let group = data.resolve_columns(&self.options.analysis.group)?;
            return Ok(data.names().iter().filter(|column| !group.contains(column)).cloned().collect());
        }
        data.resolve_columns(&self.items)
    }
}

impl Response for FactorCounts {
    /// The fields of a single group are at the top level.
    fn values(&self) -> Result<Record> {
        let mut values = Record::from_serialize(self).with("diagnostics", tabulate_diagnostics(&self.diagnostics));
        if let [group] = &self.groups[..] {
            values = values.without("groups").merge(Record::from_serialize(group));
        }
        Ok(values)
    }

    fn report(&self) -> Report {
        Self::report(self)
    }
}
