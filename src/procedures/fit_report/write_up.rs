//! The write-up of a fit: its report with the further sections that a paper needs.

use std::ops::ControlFlow;

use super::estimate_index::GroupEstimateIndex;
use super::{append_estimates, build_details, build_header, indices, matrices, method, paragraphs};
use crate::analysis::Fit;
use crate::base::error::Error;
use crate::base::parallel::Progress;
use crate::procedures::cutoffs::CutoffSimulation;
use crate::procedures::fit_tests::FitTests;
use crate::report::Report;

const ASSESSMENT_TITLE: &str = "Assessment of fit";
/// The number of modification indices that are shown.
const MAX_MODIFICATION_INDICES: usize = 10;

/// The options of a fit's write-up, from [`Fit::write_up`]. [`report`](Self::report) builds it.
#[derive(Debug)]
#[must_use]
pub struct WriteUp<'a> {
    fit: &'a Fit,
    has_details: bool,
    tests: Option<&'a FitTests>,
    simulation: Option<CutoffSimulation<'a>>,
}

impl Fit {
    /// Starts a write-up: the [`report`](Self::report) with tailored cutoffs, figures, reliability, modification
    /// indices, the sample's moments, a methods paragraph, and the command that reproduces the fit.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let fit = Analysis::new(Spec::parse("visual =~ x1 + x2 + x3 + x9")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let report = fit.write_up().report();
    /// assert!(report.paragraph_named("methods").unwrap().starts_with("We fitted a confirmatory factor model"));
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn write_up(&self) -> WriteUp<'_> {
        WriteUp { fit: self, has_details: false, tests: None, simulation: Some(CutoffSimulation::new(self)) }
    }
}

impl<'a> WriteUp<'a> {
    /// Adds every index, every parameter and the residual matrices.
    pub fn details(self) -> Self {
        Self { has_details: true, ..self }
    }

    /// Adds the results of [`Fit::run_tests`].
    pub fn tests(self, tests: &'a FitTests) -> Self {
        Self { tests: Some(tests), ..self }
    }

    /// Omits the assessment and its simulation of tailored cutoffs.
    pub fn without_cutoffs(self) -> Self {
        Self { simulation: None, ..self }
    }

    /// Changes how the cutoffs are simulated, as with `|simulation| simulation.replications(2000)`.
    pub fn cutoffs(self, configure: impl FnOnce(CutoffSimulation<'a>) -> CutoffSimulation<'a>) -> Self {
        Self { simulation: self.simulation.map(configure), ..self }
    }

    /// Builds the report. A section that cannot be computed states the reason.
    pub fn report(self) -> Report {
        self.report_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`report`](Self::report), and calls `progress` after each simulated sample. `Break` ends the simulation,
    /// and the cutoffs are computed from the completed samples.
    pub fn report_with(self, progress: impl FnMut(Progress) -> ControlFlow<()>) -> Report {
        let fit = self.fit;
        let mut report = build_header(fit).append(method::build_section(fit)).append(indices::build_section(fit));
        let assessment = match self.simulation {
            Some(simulation) if fit.has_levels() => {
                report = report.append(match simulation.assess_levels_with(progress) {
                    Ok(assessment) => assessment.report(),
                    Err(error) => build_omitted_section(ASSESSMENT_TITLE, &error),
                });
                None
            }
            simulation => simulation.map(|simulation| simulation.assess_with(progress)),
        };
        // The verdict follows the indices, and the tailored cutoffs follow the estimates.
        let (verdict, assessment_details) = match &assessment {
            Some(Ok(assessment)) if self.has_details => assessment.detailed_report().split_at_first_heading(),
            Some(Ok(assessment)) => assessment.report().split_at_first_heading(),
            Some(Err(error)) => (build_omitted_section(ASSESSMENT_TITLE, error), Report::default()),
            None => Default::default(),
        };
        report = report.append(verdict).append(self.tests.map_or_default(FitTests::report));
        #[cfg(feature = "report")]
        let append_figures = super::figures::append_figures;
        #[cfg(not(feature = "report"))]
        let append_figures = |report, _: &GroupEstimateIndex| report;
        report = append_estimates(report, fit, append_figures);
        if fit.is_converged() && fit.spec().is_some() {
            report = report.append(build_reliability_section(fit)).append(build_modification_section(fit));
        }
        let cutoffs = assessment.and_then(Result::ok).map(|assessment| assessment.cutoffs);
        let cutoffs = cutoffs.filter(|cutoffs| !cutoffs.levels.is_empty());
        report = report
            .section("Text for a paper")
            .named_paragraph("methods", paragraphs::write_methods_paragraph(fit, cutoffs.as_ref()));
        if let Some(text) = paragraphs::write_results_paragraph(fit) {
            report = report.named_paragraph("results", text);
        }
        report = report.append(build_reproduction_section(fit)).append(assessment_details);
        report = report.section("Sample statistics").tables(
            GroupEstimateIndex::from_groups(fit).flat_map(|estimates| matrices::tabulate_sample_moments(&estimates)),
        );
        if self.has_details { report.append(build_details(fit)) } else { report }
    }
}

/// Returns a section that only reports the `error` that prevented its contents.
fn build_omitted_section(title: &str, error: &Error) -> Report {
    let reason = if let Error::Argument { reason, .. } = error { reason.clone() } else { error.to_string() };
    Report::new(title).paragraph(format!("Left out: {reason}."))
}

fn build_reliability_section(fit: &Fit) -> Report {
    match fit.reliability() {
        Ok(reliability) if reliability.factors().is_empty() => Report::default(),
        Ok(reliability) => reliability.report().titled("Reliability"),
        Err(error) => build_omitted_section("Reliability", &error),
    }
}

fn build_modification_section(fit: &Fit) -> Report {
    match fit.modification_indices() {
        Ok(indices) if indices.len() > MAX_MODIFICATION_INDICES => {
            let text = format!(
                "These are the {MAX_MODIFICATION_INDICES} largest of {}. A model that is changed to suit them needs new data to test it.",
                indices.len()
            );
            indices.largest(MAX_MODIFICATION_INDICES).report().paragraph(text)
        }
        Ok(indices) => indices.report(),
        Err(error) => build_omitted_section("Modification indices", &error),
    }
}

fn build_reproduction_section(fit: &Fit) -> Report {
    let mut report = Report::new("To reproduce");
    let command_line = fit.command_line();
    if command_line.is_none()
        && !super::command::has_default_factor_order(fit)
        && let Ok(spec) = fit.to_explicit_spec()
    {
        let text =
            "The factors were reordered after rotation. This confirmatory model has the same estimates and names:";
        report = report.paragraph(text).code(spec.to_string());
    } else if let Some(spec) = fit.spec() {
        let file = fit.origin().map_or("model.lav", |origin| &origin.model);
        report = report.paragraph(format!("The model, in {file}:")).code(spec.to_string());
    }
    report = match command_line {
        Some(line) if fit.origin().is_some() => report.paragraph("The command:").code(line),
        Some(line) => report.paragraph("The command, with the data in data.csv:").code(line),
        None => report
            .paragraph("The command cannot express this analysis, so its options are those under Data and method."),
    };
    report.facts([
        ["Seed".to_owned(), fit.seed().to_string()],
        ["Version".to_owned(), format!("esem {}", fit.crate_version())],
    ])
}
