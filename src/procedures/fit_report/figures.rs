//! Builds the figures of a fit's report for one group: the path diagram, and heat maps of loadings and residuals.

use super::estimate_index::GroupEstimateIndex;
use super::matrices::get_observed_entry;
use crate::model::spec::Op;
use crate::report::Report;
use crate::report::plot::{HeatMap, PathDiagram};

/// The minimum limit of the colour scale of residuals, so that small residuals get pale colours.
const MIN_RESIDUAL_SCALE_LIMIT: f64 = 0.2;

pub(super) fn append_figures(mut report: Report, estimates: &GroupEstimateIndex) -> Report {
    if !estimates.fit.is_converged() {
        return report;
    }
    let diagram = build_path_diagram(estimates);
    report = report.figure(move || diagram.figure().note("Estimates are standardised."));
    if let Some(map) = build_loading_map(estimates) {
        report = report.figure(move || map.figure().note("Loadings are standardised."));
    }
    match build_residual_map(estimates) {
        Some(map) => report.figure(move || map.figure().note("Each is the sample's correlation minus the model's.")),
        None => report,
    }
}

fn build_path_diagram(estimates: &GroupEstimateIndex) -> PathDiagram {
    let mut diagram = PathDiagram::new(estimates.format_title("Path diagram"));
    for row in estimates.group.parameters().iter().filter(|row| row.free || row.estimate.value != 0.0) {
        let lhs = &row.term.lhs;
        let rhs = &row.term.rhs;
        let value = row.standardised.map(|estimate| estimate.value);
        diagram = match row.term.op {
            Op::Loading => diagram.loading(lhs, rhs, value),
            Op::Regression => diagram.regression(rhs, lhs, value),
            Op::Covariance if estimates.is_covariate(lhs) => diagram,
            Op::Covariance if lhs == rhs && !estimates.is_endogenous(lhs) => diagram.observed(lhs),
            Op::Covariance => diagram.covariance(lhs, rhs, value),
            _ => diagram,
        };
    }
    estimates.general_factors.iter().fold(diagram, |diagram, factor| diagram.general(factor))
}

fn build_loading_map(estimates: &GroupEstimateIndex) -> Option<HeatMap> {
    let names = estimates.group.loadings();
    let value = |row: usize, column: usize| {
        estimates
            .get(&names.columns[column], Op::Loading, &names.rows[row])?
            .standardised
            .map(|estimate| estimate.value)
    };
    let title = estimates.format_title("Map of the loadings");
    (!names.rows.is_empty()).then(|| HeatMap::new(title, &names.rows, &names.columns, value).limit(1.0))
}

fn build_residual_map(estimates: &GroupEstimateIndex) -> Option<HeatMap> {
    if estimates.fit.unchecked_statistics().test.df == 0 {
        return None;
    }
    let residuals = estimates.group.correlation_residuals()?;
    let colour_scale_max = ((10.0 * residuals.values.amax()).ceil() / 10.0).max(MIN_RESIDUAL_SCALE_LIMIT);
    let value = |row, column| get_observed_entry(estimates, &residuals.values, row, column);
    let title = estimates.format_title("Map of the residuals");
    (residuals.rows.len() > 1)
        .then(|| HeatMap::new(title, &residuals.rows, &residuals.rows, value).lower_triangle().limit(colour_scale_max))
}
