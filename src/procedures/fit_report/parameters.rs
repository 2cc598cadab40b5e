//! Formats a fit's estimates as tables with one row per parameter, outcome or item, for its report.

use super::estimate_index::{
    GroupEstimateIndex, format_standardised, format_unstandardised, select_decimals, select_table_decimals,
};
use crate::analysis::{Fit, ParameterEstimate};
use crate::model::spec::Op;
use crate::report::table::{Cell, Table, cells};

const SECTION_TITLES: [&str; 8] = [
    "Loadings",
    "Regressions",
    "Covariances",
    "Variances",
    "Means and intercepts",
    "Thresholds",
    "Scale factors",
    "Defined parameters",
];

fn get_section_index(row: &ParameterEstimate) -> usize {
    match row.term.op {
        Op::Loading => 0,
        Op::Regression => 1,
        Op::Covariance => 2 + usize::from(row.term.lhs == row.term.rhs),
        Op::Intercept => 4,
        Op::Threshold => 5,
        Op::Scale => 6,
        Op::Defined => 7,
    }
}

fn format_name(row: &ParameterEstimate) -> String {
    match &row.label {
        _ if row.term.op == Op::Defined && row.term.rhs.is_empty() => row.term.lhs.clone(),
        Some(label) if row.term.op != Op::Defined => format!("{} ({label})", row.term),
        _ => row.term.to_string(),
    }
}

/// Tabulates `rows`, omitting the columns that would be empty.
fn tabulate_parameters<'a>(title: String, rows: impl Iterator<Item = &'a ParameterEstimate>) -> Option<Table> {
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by_key(|row| get_section_index(row));
    let has_standard_errors = rows.iter().any(|row| row.estimate.standard_error.is_some());
    let has_standardised = rows.iter().any(|row| row.standardised.is_some());
    let mut table = Table::new(title, ["Parameter", "Estimate"]);
    if has_standard_errors {
        table = table.columns(["SE", "z", "p", "95% CI"]);
    }
    table = table.columns(has_standardised.then_some("Std."));
    for section_rows in rows.chunk_by(|a, b| get_section_index(a) == get_section_index(b)) {
        if section_rows[0].term.op != Op::Defined {
            table = table.section(SECTION_TITLES[get_section_index(section_rows[0])]);
        }
        for row in section_rows {
            let estimate = row.estimate;
            let decimals = select_decimals(row.estimate, 3);
            let mut cells = vec![Cell::from(format_name(row)), Cell::number(estimate.value, decimals)];
            if let Some((lower, upper)) = estimate.interval(0.95) {
                cells.extend([
                    Cell::number(estimate.standard_error, decimals),
                    Cell::fixed(estimate.z(), 2),
                    Cell::p(estimate.pvalue()),
                    Cell::interval(lower, upper, decimals),
                ]);
            } else if has_standard_errors {
                cells.extend(cells!["", "", "", ""]);
            }
            if has_standardised {
                cells.push(Cell::bounded(row.standardised.map(|estimate| estimate.value), 3));
            }
            table = table.row(cells);
        }
    }
    if has_standardised {
        table = table.note("Std. is the estimate with all variables standardised.");
    }
    if has_standard_errors && rows.iter().any(|row| row.estimate.standard_error.is_none()) {
        table = table.note("A value without SE is fixed, derived or on a bound.");
    }
    (!rows.is_empty()).then_some(table)
}

/// Whether a parameter is absent from the tables of loadings, correlations and thresholds, and should be shown.
fn is_structural(estimates: &GroupEstimateIndex, row: &ParameterEstimate) -> bool {
    let lhs = row.term.lhs.as_str();
    let rhs = row.term.rhs.as_str();
    match row.term.op {
        Op::Regression => true,
        _ if estimates.is_covariate(lhs) => false,
        Op::Covariance if lhs == rhs => row.free && !estimates.is_indicator(lhs),
        Op::Covariance => {
            let is_correlation = [lhs, rhs]
                .iter()
                .all(|name| estimates.is_factor(name) && !estimates.is_endogenous(name))
                && row.standardised.is_some_and(|standardised| (standardised.value - row.estimate.value).abs() < 1e-9);
            !is_correlation && (row.free || row.estimate.value != 0.0)
        }
        Op::Intercept => row.free && (estimates.is_factor(lhs) || !estimates.is_indicator(lhs)),
        _ => false,
    }
}

/// Tabulates the regressions and covariances, and the variances and means of variables that are not indicators.
pub(super) fn tabulate_structural(estimates: &GroupEstimateIndex) -> Option<Table> {
    let rows = || estimates.group.parameters().iter().filter(|row| is_structural(estimates, row));
    let is_residual = |row: &ParameterEstimate| row.term.op == Op::Covariance && estimates.is_endogenous(&row.term.lhs);
    let table = tabulate_parameters(estimates.format_title("Structural parameters"), rows())?;
    if rows().any(is_residual) {
        return Some(table.note("Variances and covariances are residual for a variable that has predictors."));
    }
    Some(table)
}

pub(super) fn tabulate_all(estimates: &GroupEstimateIndex) -> Option<Table> {
    tabulate_parameters(estimates.format_title("All parameters"), estimates.group.parameters().iter())
}

/// Tabulates the parameters defined with `:=`, or those of a user-defined model.
pub(super) fn tabulate_defined(fit: &Fit) -> Option<Table> {
    let title = if fit.spec().is_some() { "Functions of the labelled parameters" } else { "Parameters" };
    tabulate_parameters(title.to_owned(), fit.defined().iter())
}

/// Tabulates R² of the outcomes that are not indicators.
pub(super) fn tabulate_r_squared(estimates: &GroupEstimateIndex) -> Option<Table> {
    let outcomes = estimates.group.r_squared().into_iter().filter(|(name, _)| !estimates.is_indicator(name));
    let table = Table::new(estimates.format_title("Explained variance"), ["Outcome", "R²"])
        .rows(outcomes.map(|(name, proportion)| cells![name, format_standardised(Some(proportion), 3)]))
        .note(estimates.standard_error_note());
    (!table.is_empty()).then_some(table)
}

/// Tabulates each item's intercept, thresholds and scale factor, if the model estimates any.
pub(super) fn tabulate_item_locations(estimates: &GroupEstimateIndex) -> Option<Table> {
    let layout = &estimates.statistics().layout;
    let is_shown = |op| {
        estimates
            .filter_by_operator(op)
            .any(|row| row.free && estimates.is_indicator(&row.term.lhs) && !estimates.is_factor(&row.term.lhs))
    };
    let has_intercepts = is_shown(Op::Intercept);
    let has_scales = is_shown(Op::Scale);
    let max_threshold_count = layout.threshold_counts().iter().copied().max().unwrap_or(0);
    let thresholds: Vec<String> = (1..=max_threshold_count).map(|position| format!("t{position}")).collect();
    let title = match (has_intercepts, max_threshold_count > 0) {
        (true, true) => "Thresholds and intercepts",
        (true, false) => "Intercepts",
        (false, true) => "Thresholds",
        (false, false) => return None,
    };
    let mut table = Table::new(estimates.format_title(title), ["Item"])
        .columns(&thresholds)
        .columns(has_intercepts.then_some("Intercept"))
        .columns(has_scales.then_some("Scale"));
    let decimals = select_table_decimals(max_threshold_count + usize::from(has_intercepts) + usize::from(has_scales));
    let items: Vec<String> = layout.variables().iter().filter_map(|name| estimates.find_local_name(name)).collect();
    for item in items.iter().filter(|item| !estimates.is_covariate(item)) {
        let rows = (thresholds.iter().map(|threshold| estimates.get(item, Op::Threshold, threshold)))
            .chain(
                has_intercepts
                    .then(|| estimates.get(item, Op::Intercept, "").filter(|row| !is_structural(estimates, row))),
            )
            .chain(has_scales.then(|| estimates.get(item, Op::Scale, item)));
        if rows.clone().any(|row| row.is_some()) {
            table = table.named_row(item, rows.map(|row| format_unstandardised(row, decimals)));
        }
    }
    Some(table.note(estimates.standard_error_note()))
}
