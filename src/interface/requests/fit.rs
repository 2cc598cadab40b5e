//! The requests of `fit`, `report` and `rotate`, and the response that all three return: a fit with its report.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::{Fit, RotationOptions, TargetSource};
use crate::base::error::{Error, Result};
use crate::interface::context::Context;
use crate::interface::fit_values::{describe_diagnostics, describe_fit, describe_indices, tabulate_modifications};
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable};
use crate::procedures::fit_tests::FitTests;
use crate::procedures::search::ModificationIndices;
use crate::report::Report;

/// The number of modification indices in a report without details.
const MAX_REPORTED_MODIFICATION_INDICES: usize = 20;

/// Fits a model to data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct FitRequest {
    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,

    /// The optional parts of the result.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub content: ReportRequest,
}

/// Reports a fit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Output"))]
#[serde(default)]
#[non_exhaustive]
pub struct ReportRequest {
    /// Add every parameter, every index and the residual matrices to the reports
    #[cfg_attr(feature = "cli", arg(long))]
    pub details: bool,

    /// Add modification indices; a report without details has the 20 largest
    #[cfg_attr(feature = "cli", arg(long))]
    pub modindices: bool,

    /// Add Browne's residual tests, RLS, eigenvalue p-values, and the unbiased SRMR and CRMR
    #[cfg_attr(feature = "cli", arg(long))]
    pub tests: bool,

    /// Omit the assessment and its simulated cutoffs from report files
    #[cfg_attr(feature = "cli", arg(long))]
    pub no_cutoffs: bool,
}

/// Rotates a fit again, with no refitting. No option carries over from its rotation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct RotateRequest {
    /// The new rotation.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: RotationOptions,

    /// The optional parts of the result.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub content: ReportRequest,
}

impl Request for FitRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let (analysis, data) = self.options.load(inputs, context)?;
        let mut fit = analysis.fit(&data)?;
        let reader = &self.options.reader;
        let model_path = inputs.require_model()?.path();
        let data_path = inputs.require_data()?.path();
        // The origin also keeps the missing codes and levels of a frame, with which further rows are scored.
        if data_path.is_some() || !reader.na.is_empty() || !reader.levels.is_empty() {
            let model_file = model_path.map_or("model.lav".into(), Path::to_string_lossy);
            let mut origin = reader.to_origin(&model_file, &data_path.map_or("data.csv".into(), Path::to_string_lossy));
            origin.target = get_target_file(&self.options.analysis.rotation);
            fit = fit.with_origin(origin);
        }
        Ok(self.content.respond(Arc::new(fit), context))
    }

    fn list_columns(&self, inputs: &Inputs) -> Option<Vec<String>> {
        let spec = inputs.require_model().ok()?.load_spec().ok()?;
        let analysis = self.options.build_analysis(spec, inputs, &Context::default()).ok()?;
        Some(self.options.extend_columns(analysis.columns()))
    }
}

impl Request for ReportRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        Ok(self.respond(load_fit(inputs, context)?, context))
    }
}

impl Request for RotateRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let original = load_fit(inputs, context)?;
        let mut fit = original.rotate_blocks(self.options.build_general()?, self.options.build_by_block()?)?;
        if let Some(mut origin) = original.origin().cloned() {
            origin.target = get_target_file(&self.options);
            fit = fit.with_origin(origin);
        }
        Ok(self.content.respond(Arc::new(fit), context))
    }
}

fn get_target_file(options: &RotationOptions) -> Option<String> {
    let Some(TargetSource::Path(path)) = &options.target else { return None };
    Some(path.to_string_lossy().into_owned())
}

/// Returns the one fit of `inputs`. Its results follow from its seed, so another seed is an error.
fn load_fit(inputs: &Inputs, context: &Context<'_>) -> Result<Arc<Fit>> {
    let fit = inputs.require_model()?.load_fit()?;
    if context.seed.is_some_and(|seed| seed != fit.seed()) {
        let message = format!("a saved fit keeps its seed, {}; for another, fit the model again", fit.seed());
        return Err(Error::argument("seed", message));
    }
    Ok(fit)
}

impl ReportRequest {
    fn respond(&self, fit: Arc<Fit>, context: &mut Context<'_>) -> Box<dyn Response> {
        context.warn(fit.diagnostics());
        let tests = self.tests.then(|| fit.run_tests());
        context.warn(tests.iter().flat_map(FitTests::describe_omissions));
        let mut modifications = None;
        if self.modindices {
            match fit.modification_indices() {
                Ok(indices) => modifications = Some(indices),
                Err(error) => context.warn_unreported([format!("there are no modification indices: {error}")]),
            }
        }
        Box::new(FitResponse { request: self.clone(), fit, tests, modifications })
    }
}

struct FitResponse {
    request: ReportRequest,
    fit: Arc<Fit>,
    tests: Option<FitTests>,
    modifications: Option<ModificationIndices>,
}

impl Response for FitResponse {
    fn values(&self) -> Result<Record> {
        let mut values = describe_fit(&self.fit)?;
        if self.request.modindices {
            values = values.with("modindices", self.modifications.as_deref().map(tabulate_modifications));
        }
        let Some(tests) = &self.tests else { return Ok(values) };
        let add_tests = |indices| describe_indices(indices).merge(tests.entries().into_iter().collect());
        let omissions = (tests.describe_omissions().into_iter())
            .map(|message| Record::default().with("kind", "tests_omitted").with("message", message));
        let diagnostics: ResultTable = describe_diagnostics(self.fit.diagnostics()).chain(omissions).collect();
        Ok(values.with("fit", self.fit.indices().map(add_tests)).with("diagnostics", diagnostics))
    }

    fn report(&self) -> Report {
        let mut report = if self.request.details { self.fit.detailed_report() } else { self.fit.report() };
        if let Some(tests) = &self.tests {
            report = report.append(tests.report());
        }
        if let Some(indices) = &self.modifications {
            let count = if self.request.details { usize::MAX } else { MAX_REPORTED_MODIFICATION_INDICES };
            report = report.append(indices.clone().largest(count).report());
        }
        report
    }

    fn document(&self, context: &mut Context<'_>) -> Report {
        let mut write_up = self.fit.write_up();
        if self.request.no_cutoffs {
            write_up = write_up.without_cutoffs();
        }
        if self.request.details {
            write_up = write_up.details();
        }
        if let Some(tests) = &self.tests {
            write_up = write_up.tests(tests);
        }
        write_up.report_with(context.track_progress("Simulating cutoffs"))
    }

    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        vec![("fit".to_owned(), Arc::clone(&self.fit))]
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.fit.is_converged())
    }
}
