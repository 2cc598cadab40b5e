//! The report of a fit: its text, tables and figures.
//!
//! | Call | Returns |
//! | --- | --- |
//! | [`Fit::report`], or printing the fit | the diagnostics, method, fit indices and main estimates |
//! | [`Fit::detailed_report`] | the same with every parameter, index and residual |
//! | [`Fit::write_up`] | the material for a paper, with tailored cutoffs and figures |

mod command;
mod estimate_index;
#[cfg(feature = "report")]
mod figures;
mod indices;
mod levels;
mod loadings;
mod matrices;
mod method;
mod paragraphs;
mod parameters;
mod wording;
mod write_up;

pub use write_up::WriteUp;

use std::fmt;

use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::moments::ClusterLevel;
use crate::report::Report;
use estimate_index::GroupEstimateIndex;

impl Fit {
    /// Returns the diagnostics, data and method, fit indices and main estimates. Only the
    /// [test of exact fit](Self::exact_fit) may simulate.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let fit = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let text = fit.report().to_string();
    /// assert!(text.starts_with("Confirmatory factor analysis") && text.contains("85.306"));
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn report(&self) -> Report {
        let report = build_header(self).append(method::build_section(self)).append(indices::build_section(self));
        append_estimates(report, self, |report, _| report)
    }

    /// Returns the [`report`](Self::report), followed by every index, every parameter and the residual matrices.
    pub fn detailed_report(&self) -> Report {
        self.report().append(build_details(self))
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}

/// Returns the title and the warnings, in descending order of severity.
fn build_header(fit: &Fit) -> Report {
    let kind = method::ModelKind::from_fit(fit).title();
    let kind = if fit.has_levels() { format!("Two-level {}", kind.to_lowercase()) } else { kind.to_owned() };
    let report = if !fit.is_converged() {
        Report::new(format!("{kind}: not converged"))
            .warning("The estimates below are only where the search stopped. Do not interpret or report them.")
    } else if !fit.is_admissible() {
        Report::new(format!("{kind}: inadmissible solution"))
            .warning("The solution is improper or not unique, so good fit indices do not support the model.")
    } else {
        Report::new(kind)
    };
    let mut diagnostics: Vec<&Diagnostic> = fit.diagnostics().iter().collect();
    diagnostics.sort_by_key(|diagnostic| {
        (!matches!(diagnostic, Diagnostic::NotConverged { .. }), !diagnostic.is_inadmissible())
    });
    report.warnings(diagnostics.into_iter().map(format_warning))
}

fn format_warning(diagnostic: &Diagnostic) -> String {
    let text = format!("{diagnostic}.");
    match diagnostic {
        // These start with a name, whose case matters.
        Diagnostic::AtBound { .. } | Diagnostic::Undefined { .. } | Diagnostic::SuspectValue { .. } => text,
        _ => wording::capitalise(&text),
    }
}

/// Appends each group's tables, followed by the figures that `append_figures` adds.
fn append_estimates(
    mut report: Report,
    fit: &Fit,
    append_figures: impl Fn(Report, &GroupEstimateIndex) -> Report,
) -> Report {
    // If the factors' roles are unavailable, a bifactor model is laid out like any other model.
    let roles = fit.reliability().unwrap_or_default();
    let levels: Vec<_> =
        ClusterLevel::BOTH.into_iter().filter_map(|level| Some((level, fit.level(level).ok()?))).collect();
    let mut parts: Vec<_> = GroupEstimateIndex::from_groups(fit).collect();
    if fit.has_levels() {
        let create_parts = |index| {
            levels.iter().map(move |(level, groups)| GroupEstimateIndex::new(fit, index, &groups[index], Some(*level)))
        };
        parts = (0..fit.groups().len()).flat_map(create_parts).collect();
    }
    for estimates in parts.into_iter().filter(|estimates| !estimates.group.parameters().is_empty()) {
        let estimates = estimates.with_roles(roles.factors());
        report = report
            .section(estimates.format_title("Estimates"))
            .tables(loadings::tabulate_loadings(&estimates))
            .tables(matrices::tabulate_factor_correlations(&estimates))
            .tables(parameters::tabulate_structural(&estimates))
            .tables(parameters::tabulate_r_squared(&estimates))
            .tables(parameters::tabulate_item_locations(&estimates));
        report = append_figures(report, &estimates);
    }
    match parameters::tabulate_defined(fit) {
        Some(table) => {
            report.section(if fit.spec().is_some() { "Defined parameters" } else { "Estimates" }).table(table)
        }
        None => report,
    }
}

fn build_details(fit: &Fit) -> Report {
    let mut report = Report::new("Details").tables(indices::tabulate_all_indices(fit));
    for estimates in GroupEstimateIndex::from_groups(fit) {
        report = report.tables(parameters::tabulate_all(&estimates)).tables(matrices::tabulate_residuals(&estimates));
    }
    report
}
