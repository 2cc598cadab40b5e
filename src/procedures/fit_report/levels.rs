//! The parts of a report that only a two-level fit has.

use super::wording::pluralize;
use crate::analysis::Fit;
use crate::fit_index::{IndexSet, LevelIndices};
use crate::report::table::{Cell, Table, cells, format_pvalue_relation};

/// Describes the number and the sizes of the clusters.
pub(super) fn describe_clusters(fit: &Fit) -> Option<String> {
    let levels = fit.unchecked_statistics().levels.as_ref()?;
    let sizes = || levels.cluster_sizes.iter().flatten();
    let min_size = sizes().min()?;
    let max_size = sizes().max()?;
    let range = if min_size == max_size { max_size.to_string() } else { format!("{min_size} to {max_size}") };
    let column = fit.settings().cluster.as_ref().map_or_default(|column| format!(", by {column}"));
    Some(format!("{} of {range} rows{column}", pluralize(levels.cluster_count(), "cluster")))
}

/// Tabulates the test and the indices of each level.
pub(super) fn tabulate_level_indices(fit: &Fit) -> Option<Table> {
    let levels = &fit.indices()?.levels;
    let create_row = |indices: &LevelIndices| {
        let get = |get: fn(&IndexSet) -> Option<f64>| indices.leading().and_then(get);
        cells![
            format!("{}, {}", indices.level.number(), indices.level),
            Cell::fixed(get(|set| set.chisq), 3),
            Cell::fixed(get(|set| set.df), 0),
            Cell::p(get(|set| set.pvalue)),
            Cell::bounded(get(|set| set.cfi), 3),
            Cell::bounded(get(|set| set.tli), 3),
            Cell::bounded(get(|set| set.rmsea), 3),
            Cell::bounded(indices.srmr, 3),
        ]
    };
    let mut table = Table::new("Fit at each level", ["Level", "χ²", "df", "p", "CFI", "TLI", "RMSEA", "SRMR"])
        .rows(levels.iter().map(create_row))
        .note("Each level is tested with the other saturated. The overall indices depend mostly on level 1.");
    if levels.iter().any(|indices| indices.robust.is_some()) {
        table = table.note("The tests are scaled, and the indices are robust.");
    }
    if levels.iter().any(|indices| indices.plain.is_none()) {
        table = table.note("A level has no test if a constraint connects the levels, or its refit does not converge.");
    }
    (!levels.is_empty()).then_some(table)
}

/// Returns a sentence with the fit of each level that has a test.
pub(super) fn describe_level_fit(fit: &Fit) -> String {
    let describe = |indices: &LevelIndices| {
        let set = indices.leading().filter(|set| set.df.is_some_and(|df| df > 0.0))?;
        let test = format!("χ²({}) = {}, {}", set.df?, Cell::fixed(set.chisq?, 2), format_pvalue_relation(set.pvalue?));
        let values = [("CFI", set.cfi), ("RMSEA", set.rmsea), ("SRMR", indices.srmr)];
        let values =
            values.into_iter().filter_map(|(name, value)| Some(format!(", {name} = {}", Cell::bounded(value?, 3))));
        Some(format!(" At {}, it was {test}{}.", indices.level.describe(), values.collect::<String>()))
    };
    fit.indices().map_or_default(|indices| indices.levels.iter().filter_map(describe).collect())
}

pub(super) fn tabulate_intraclass_correlations(fit: &Fit) -> Option<Table> {
    let mut table = Table::new("Intraclass correlations", ["Variable", "ICC"]);
    for rows in fit.intraclass_correlations().chunk_by(|a, b| a.group == b.group) {
        if let Some(label) = fit.groups()[rows[0].group].label() {
            table = table.section(format!("Group {label}"));
        }
        table = table.rows(rows.iter().map(|row| cells![&row.variable, Cell::bounded(row.value, 3)]));
    }
    (!table.is_empty()).then_some(table)
}
