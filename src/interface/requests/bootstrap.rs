//! The request and response of `bootstrap`, which computes percentile intervals for a fit's estimates.

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::base::options::ApplyOption;
use crate::interface::context::Context;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable};
use crate::procedures::comparison::{Bootstrap, BootstrapParameter, BootstrapResult};
use crate::report::Report;

/// Computes percentile intervals of all estimates, from rows drawn with replacement.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct BootstrapRequest {
    /// The number of replicates (default: 1000)
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub replications: Option<usize>,

    /// The confidence level of the intervals (default: 0.95)
    #[cfg_attr(feature = "cli", arg(long, value_name = "L"))]
    pub confidence: Option<f64>,

    /// Omit replicates with an inadmissible solution
    #[cfg_attr(feature = "cli", arg(long))]
    pub admissible_only: bool,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for BootstrapRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let fit = self.options.resolve_fit(inputs, context)?;
        context.warn(fit.diagnostics());
        let mut bootstrap = Bootstrap::new(&fit)
            .apply_option(self.replications, Bootstrap::replications)
            .apply_option(self.confidence, Bootstrap::confidence)
            .apply_option(context.seed, Bootstrap::seed);
        if self.admissible_only {
            bootstrap = bootstrap.admissible_only();
        }
        let result = bootstrap.run_with(context.track_progress("Resampling"))?;
        context.warn(result.warnings());
        Ok(Box::new(BootstrapResponse { result, diagnostics: fit.diagnostics().to_vec() }))
    }
}

struct BootstrapResponse {
    result: BootstrapResult,
    diagnostics: Vec<Diagnostic>,
}

impl Response for BootstrapResponse {
    fn values(&self) -> Result<Record> {
        let result = &self.result;
        Ok(Record::default()
            .with("replications", result.progress.done)
            .with("used", result.used())
            .with("failed", result.failed)
            .with("inadmissible", result.inadmissible)
            .with("dissimilar", result.dissimilar)
            .with("confidence", result.confidence)
            .with("seed", result.seed)
            .with("parameters", tabulate_parameters(&result.parameters)))
    }

    fn report(&self) -> Report {
        self.result.report().warnings(&self.diagnostics)
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.result.used() > 1)
    }
}

fn tabulate_parameters(rows: &[BootstrapParameter]) -> ResultTable {
    ResultTable::build(rows, |table| {
        table.integer("group", |row| row.group.map_or(0, |group| group + 1));
        table.text("lhs", |row| &row.term.lhs);
        table.text("op", |row| row.term.op.symbol());
        table.text("rhs", |row| &row.term.rhs);
        table.optional_text("label", |row| row.label.as_ref());
        table.flag("free", |row| row.free);
        table.integer("replicates", |row| row.estimate.replicates);
        table.number("est", |row| row.estimate.value);
        table.number("se", |row| row.estimate.standard_error);
        table.number("bias", |row| row.estimate.bias);
        table.number("ci_lower", |row| row.estimate.interval.unzip().0);
        table.number("ci_upper", |row| row.estimate.interval.unzip().1);
        table.number("std_all", |row| Some(row.standardised?.value));
        table.number("std_se", |row| row.standardised?.standard_error);
        table.number("std_ci_lower", |row| row.standardised?.interval.unzip().0);
        table.number("std_ci_upper", |row| row.standardised?.interval.unzip().1);
    })
}
