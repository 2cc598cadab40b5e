//! The report's section on fit: the test of exact fit, the fit indices and the largest residual.

use super::estimate_index::GroupEstimateIndex;
use super::matrices::get_observed_entry;
use super::wording::capitalise;
use crate::analysis::Fit;
use crate::fit_index::{FitIndices, IndexSet, Version};
use crate::moments::FitStatistics;
use crate::procedures::cutoffs::ExactFit;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells, format_pvalue_relation};

/// The significance level at which the report states that the test of exact fit rejects.
const EXACT_FIT_ALPHA: f64 = 0.05;

pub(super) fn build_section(fit: &Fit) -> Report {
    let report = Report::new("Fit");
    let (Some(indices), Some(statistics)) = (fit.indices(), fit.statistics()) else {
        return report.paragraph("There are no fit indices, because the model did not converge.");
    };
    let leading = indices.leading();
    if statistics.test.df == 0 {
        let text = "The model has no degrees of freedom, so these data cannot test it, and fit indices say nothing.";
        return report
            .paragraph(text)
            .facts(create_likelihood_fact(indices))
            .tables(super::levels::tabulate_intraclass_correlations(fit));
    }
    let report = match fit.exact_fit() {
        Some(test) => report.paragraph(describe_exact_fit(test)),
        None => report,
    };
    let facts = list_other_facts(indices)
        .into_iter()
        .chain(create_pooling_fact(fit, indices))
        .chain(create_likelihood_fact(indices))
        .chain(create_largest_residual_fact(fit));
    report
        .tables(super::levels::tabulate_level_indices(fit))
        .table(tabulate_leading_indices(fit, leading))
        .facts(facts)
        .tables(tabulate_group_chi_squares(fit, statistics))
        .tables(super::levels::tabulate_intraclass_correlations(fit))
}

fn describe_exact_fit(test: ExactFit) -> String {
    let (decision, caution) = match (test.pvalue <= EXACT_FIT_ALPHA, test.is_outlier_sensitive) {
        (false, _) => ("does not reject", ""),
        (true, false) => ("rejects", ""),
        (true, true) => ("rejects", " With so few rows for the model, a few outlying ones can cause that."),
    };
    format!("The test of exact fit {decision} the model ({}).{caution}", test.describe())
}

fn tabulate_leading_indices(fit: &Fit, set: &IndexSet) -> Table {
    let test = ["χ²", "df", "p"];
    let indices = ["CFI", "TLI", "RMSEA", "90% CI"];
    let table = Table::new("Fit indices", ["Estimator"]);
    let table = match set.version {
        Version::Plain => table.columns(test).columns(indices),
        Version::Scaled => table.group("Scaled test", test).group("Scaled indices", indices),
        Version::Robust if set.scaling_factor.is_none() => table.columns(test).group("Robust indices", indices),
        Version::Robust => table.group("Scaled test", test).group("Robust indices", indices),
    };
    let is_sparse = set.version == Version::Scaled
        && fit.statistics().is_some_and(|statistics| statistics.test.corrected.is_some());
    let note =
        "The responses are too sparse for the robust indices. The scaled ones are lenient, so prefer tailored cutoffs.";
    let table = if is_sparse { table.note(note) } else { table };
    table.columns(["SRMR"]).row(cells![
        fit.estimator_name(),
        Cell::fixed(set.chisq, 3),
        Cell::fixed(set.df, 0),
        Cell::p(set.pvalue),
        Cell::bounded(set.cfi, 3),
        Cell::bounded(set.tli, 3),
        Cell::bounded(set.rmsea, 3),
        Cell::interval(set.rmsea_ci_lower, set.rmsea_ci_upper, 3).without_leading_zero(),
        Cell::bounded(set.srmr, 3),
    ])
}

/// Formats the defined `values` as `name = value`, separated by commas.
fn format_named_values<const N: usize>(
    values: [(&str, Option<f64>); N],
    format_value: fn(f64) -> Cell,
) -> Option<String> {
    let parts: Vec<_> =
        values.iter().filter_map(|(name, value)| Some(format!("{name} = {}", format_value((*value)?)))).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn create_fact(name: &str, value: Option<String>) -> Option<[String; 2]> {
    value.map(|value| [name.to_owned(), value])
}

fn list_other_facts(indices: &FitIndices) -> Vec<[String; 2]> {
    let set = indices.leading();
    let fixed = |value| Cell::fixed(value, 3);
    let scaling = [("unscaled χ²", indices.plain.chisq), ("factor", set.scaling_factor), ("shift", set.shift)];
    let baseline = format_named_values([("χ²", set.baseline_chisq)], fixed).zip(set.baseline_df);
    let others = [("Mc", set.mc), ("gamma hat", set.gamma_hat), ("WRMR", indices.wrmr)];
    let conventional = indices.conventional().and_then(|set| {
        let values = [("CFI", set.cfi), ("TLI", set.tli), ("RMSEA", set.rmsea)];
        create_fact(set.version.conventional_title(), format_named_values(values, |value| Cell::bounded(value, 3)))
    });
    let facts = [
        conventional,
        create_fact("Scaling", set.scaling_factor.and_then(|_| format_named_values(scaling, fixed))),
        create_fact("Close fit", set.rmsea_pvalue.map(|p| format!("{} for RMSEA ≤ .05", format_pvalue_relation(p)))),
        create_fact("Baseline model", baseline.map(|(chisq, df)| format!("{chisq}, df = {df}"))),
        create_fact("Other indices", format_named_values(others, |value| Cell::bounded(value, 3))),
    ];
    facts.into_iter().flatten().collect()
}

fn create_pooling_fact(fit: &Fit, indices: &FitIndices) -> Option<[String; 2]> {
    let test = indices.pooled_test?;
    let max_fmi = fit.parameters().iter().filter_map(|row| row.estimate.fmi).reduce(f64::max);
    let values =
        [("relative increase in variance", Some(test.ariv)), ("largest fraction of missing information", max_fmi)];
    let text = format_named_values(values, |value| Cell::fixed(value, 3))?;
    let f_test = test.pvalue_f().map_or_default(|pvalue| format!("; {} in the F test", format_pvalue_relation(pvalue)));
    create_fact("Pooling", Some(format!("{text}{f_test}")))
}

fn create_likelihood_fact(indices: &FitIndices) -> Option<[String; 2]> {
    let values = [
        ("log L", indices.log_likelihood),
        ("AIC", indices.aic),
        ("BIC", indices.bic),
        ("adjusted BIC", indices.sabic),
    ];
    create_fact("Likelihood", format_named_values(values, |value| Cell::fixed(value, 2)))
}

fn create_largest_residual_fact(fit: &Fit) -> Option<[String; 2]> {
    let find_largest_in_group = |estimates: GroupEstimateIndex| {
        let residuals = estimates.group.correlation_residuals()?;
        let pairs = (0..residuals.rows.len()).flat_map(|row| (0..row).map(move |column| (row, column)));
        let entries = pairs.filter_map(|(row, column)| {
            Some((get_observed_entry(&estimates, &residuals.values, row, column)?, row, column))
        });
        let (residual, row, column) = entries.max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))?;
        Some((
            residual,
            estimates
                .format_title(&format!("the correlation of {} and {}", residuals.rows[column], residuals.rows[row])),
        ))
    };
    let largest = GroupEstimateIndex::from_groups(fit)
        .filter_map(find_largest_in_group)
        .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
    create_fact(
        "Largest residual",
        largest.map(|(residual, location)| format!("{}, for {location}", Cell::bounded(residual, 3))),
    )
}

/// Tabulates each group's contribution to the test statistic. A shift is divided in proportion to the group sizes.
fn tabulate_group_chi_squares(fit: &Fit, statistics: &FitStatistics) -> Option<Table> {
    let (factor, shift) =
        statistics.test.scaling.map_or((1.0, 0.0), |scaling| (scaling.factor, scaling.shift.unwrap_or(0.0)));
    let total = statistics.test.chi_square();
    let rows = fit.groups().iter().zip(statistics.group_chi_squares()).map(|(group, unscaled)| {
        let contribution = unscaled / factor + shift * group.n() as f64 / fit.n() as f64;
        let proportion = Cell::percent((total > 0.0).then(|| contribution / total), 0);
        cells![group.label().unwrap_or_default(), group.n(), Cell::fixed(contribution, 3), proportion]
    });
    (fit.groups().len() > 1).then(|| Table::new("Chi-square by group", ["Group", "n", "χ²", "Share"]).rows(rows))
}

/// Tabulates every index in every version, under its JSON key.
pub(super) fn tabulate_all_indices(fit: &Fit) -> Option<Table> {
    let entries = fit.indices()?.entries();
    let suffixes = ["", "_scaled", "_robust"];
    let find_entry = |key: &str| entries.iter().find(|(candidate, _)| candidate == key).map(|(_, value)| *value);
    let used_suffixes: Vec<&str> =
        suffixes.into_iter().filter(|suffix| find_entry(&format!("cfi{suffix}")).is_some()).collect();
    let headings = used_suffixes.iter().map(|suffix| capitalise(suffix.strip_prefix('_').unwrap_or("plain")));
    let mut table = Table::new("All fit indices", ["Index"]).columns(headings);
    for (key, _) in entries.iter().filter(|(key, _)| !suffixes[1..].iter().any(|suffix| key.ends_with(suffix))) {
        let decimals = if key == "npar" || key.split('_').any(|word| word == "df") { 0 } else { 3 };
        let cells = used_suffixes.iter().map(|suffix| {
            find_entry(&format!("{key}{suffix}")).map_or(Cell::empty(), |value| Cell::fixed(value, decimals))
        });
        table = table.named_row(key, cells);
    }
    Some(table)
}
