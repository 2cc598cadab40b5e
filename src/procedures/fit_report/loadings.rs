//! Formats a fit's factor loadings as item-by-factor tables for its report.

use std::collections::{HashMap, HashSet};

use super::estimate_index::{GroupEstimateIndex, format_standardised, format_unstandardised, select_table_decimals};
use crate::analysis::ParameterEstimate;
use crate::model::spec::Op;
use crate::report::table::{Cell, Table};

/// The absolute standardised value from which a general or specific loading of a bifactor model is bold.
const MIN_SALIENT_LOADING: f64 = 0.3;
/// Up to this many factors that share no indicator get a column each. More are listed one below another.
const MAX_SIMPLE_FACTOR_COLUMNS: usize = 3;
/// Beyond this many factors, each set of factors that share indicators gets a separate table.
const MAX_FACTOR_COLUMNS: usize = 6;

/// A set of factors, with each of their indicators and its loadings on them.
struct LoadingPattern<'a> {
    factors: Vec<&'a str>,
    rows: Vec<(&'a str, Vec<Option<&'a ParameterEstimate>>)>,
}

fn get_magnitude(loading: Option<&ParameterEstimate>) -> f64 {
    loading.and_then(|row| row.standardised).map_or(0.0, |estimate| estimate.value.abs())
}

impl<'a> LoadingPattern<'a> {
    fn new(estimates: &GroupEstimateIndex<'a>, factors: Vec<&'a str>) -> Self {
        let mut seen = HashSet::new();
        let loadings = estimates.filter_by_operator(Op::Loading).filter(|row| factors.contains(&row.term.lhs.as_str()));
        let indicators = loadings.map(|row| row.term.rhs.as_str()).filter(|&name| seen.insert(name));
        let row = |name| (name, factors.iter().map(|factor| estimates.get(factor, Op::Loading, name)).collect());
        Self { rows: indicators.map(row).collect(), factors }
    }

    /// Whether every indicator loads on exactly one factor.
    fn has_simple_structure(&self) -> bool {
        self.rows.iter().all(|(_, loadings)| loadings.iter().flatten().count() == 1)
    }

    fn tabulate_standardised(&self, estimates: &GroupEstimateIndex, title: &str) -> Table {
        let decimals = select_table_decimals(self.factors.len());
        let general_column =
            self.factors.iter().position(|factor| estimates.general_factors.iter().any(|name| name == factor));
        let has_simple_structure = self.has_simple_structure();
        let has_unstandardised = has_simple_structure && self.needs_unstandardised(estimates);
        let mut table = create_table(estimates, title, &self.factors, has_unstandardised);
        for (name, loadings) in &self.rows {
            let find_max_except = |excluded: Option<usize>| {
                let sizes = (0..loadings.len()).filter(|&column| Some(column) != excluded);
                sizes.map(|column| get_magnitude(loadings[column])).fold(f64::MIN_POSITIVE, f64::max)
            };
            let cells = loadings.iter().enumerate().map(|(column, &loading)| {
                let Some(row) = loading else { return Cell::empty() };
                let is_general_or_largest_specific =
                    Some(column) == general_column || get_magnitude(loading) >= find_max_except(general_column);
                let is_main = get_magnitude(loading) >= find_max_except(None)
                    || (is_general_or_largest_specific && get_magnitude(loading) >= MIN_SALIENT_LOADING);
                format_standardised(row.standardised, decimals).bold_if(is_main && !has_simple_structure)
            });
            let only_loading = if has_unstandardised { loadings.iter().flatten().next().copied() } else { None };
            table = table.named_row(*name, cells.chain(format_trailing_cells(estimates, name, only_loading, decimals)));
        }
        match general_column {
            _ if has_simple_structure => table,
            None => table.bold_meaning("each indicator's largest loading"),
            Some(_) => {
                table.bold_meaning("each indicator's largest loading, and its general and main specific ones from .30")
            }
        }
    }

    /// Whether to show unstandardised loadings: for confirmatory factors, or if a loading cannot be standardised.
    fn needs_unstandardised(&self, estimates: &GroupEstimateIndex) -> bool {
        let mut loadings = self.rows.iter().flat_map(|(_, loadings)| loadings.iter().flatten());
        loadings.any(|row| row.standardised.is_none())
            || !self.factors.iter().all(|factor| estimates.is_exploratory(factor))
    }

    fn tabulate_unstandardised(&self, estimates: &GroupEstimateIndex, title: &str) -> Table {
        let decimals = select_table_decimals(self.factors.len());
        let table = Table::new(estimates.format_title(title), ["Indicator"])
            .columns(&self.factors)
            .columns(["Residual variance"]);
        self.rows.iter().fold(table, |table, (name, loadings)| {
            let rows = loadings.iter().copied().chain([estimates.get(name, Op::Covariance, name)]);
            table.named_row(*name, rows.map(|row| format_unstandardised(row, decimals)))
        })
    }

    fn tabulate(&self, estimates: &GroupEstimateIndex, title_suffix: &str) -> Vec<Table> {
        let needs_unstandardised = self.needs_unstandardised(estimates);
        let kind =
            if self.has_simple_structure() && needs_unstandardised { "Loadings" } else { "Standardised loadings" };
        let mut tables = vec![self.tabulate_standardised(estimates, &format!("{kind}{title_suffix}"))];
        if !self.has_simple_structure() && needs_unstandardised {
            tables.push(self.tabulate_unstandardised(estimates, &format!("Unstandardised loadings{title_suffix}")));
        }
        tables
    }
}

fn create_table(estimates: &GroupEstimateIndex, title: &str, loadings: &[&str], has_unstandardised: bool) -> Table {
    let table = Table::new(estimates.format_title(title), ["Indicator"])
        .note(estimates.standard_error_note())
        .note("Uniq. is the uniqueness.");
    let columns = loadings.iter().chain(&["Uniq.", "R²"]);
    if has_unstandardised {
        table.group("Standardised", columns).group("Unstandardised", ["Loading", "Residual var."])
    } else {
        table.columns(columns)
    }
}

/// Formats an indicator's uniqueness and R², followed by any `only_loading` and the residual variance, unstandardised.
fn format_trailing_cells(
    estimates: &GroupEstimateIndex,
    name: &str,
    only_loading: Option<&ParameterEstimate>,
    decimals: usize,
) -> impl Iterator<Item = Cell> {
    let residual = estimates.get(name, Op::Covariance, name);
    let uniqueness = residual.and_then(|row| row.standardised).map(|estimate| estimate.value);
    let proportions = [uniqueness, uniqueness.map(|proportion| 1.0 - proportion)]
        .map(|proportion| Cell::bounded(proportion, decimals));
    proportions.into_iter().chain(
        only_loading
            .into_iter()
            .flat_map(move |row| [format_unstandardised(Some(row), 3), format_unstandardised(residual, 3)]),
    )
}

/// Tabulates `factors` that share no indicator, one below another.
fn list_loadings(estimates: &GroupEstimateIndex, factors: &[&str]) -> Table {
    let mut table = create_table(estimates, "Loadings", &["Loading"], true);
    for &factor in factors {
        table = table.section(factor);
        for row in estimates.filter_by_operator(Op::Loading).filter(|row| row.term.lhs == factor) {
            let trailing_cells = format_trailing_cells(estimates, &row.term.rhs, Some(row), 3);
            table = table
                .named_row(&row.term.rhs, [format_standardised(row.standardised, 3)].into_iter().chain(trailing_cells));
        }
    }
    table
}

/// Returns the sets of factors that are linked by shared indicators.
fn find_linked_factors<'a>(estimates: &GroupEstimateIndex<'a>) -> Vec<Vec<&'a str>> {
    let factors = estimates.factors();
    let mut set_index_by_factor: Vec<usize> = (0..factors.len()).collect();
    let mut first_factor: HashMap<&str, usize> = HashMap::new();
    for row in estimates.filter_by_operator(Op::Loading) {
        let Some(factor) = factors.iter().position(|factor| *factor == row.term.lhs) else { continue };
        let target = set_index_by_factor[*first_factor.entry(&row.term.rhs).or_insert(factor)];
        let merged = set_index_by_factor[factor];
        for set in set_index_by_factor.iter_mut().filter(|set| **set == merged) {
            *set = target;
        }
    }
    let members = |set| {
        factors
            .iter()
            .zip(&set_index_by_factor)
            .filter(|(_, other)| **other == set)
            .map(|(name, _)| name.as_str())
            .collect()
    };
    (0..factors.len()).map(members).filter(|set: &Vec<&str>| !set.is_empty()).collect()
}

pub(super) fn tabulate_loadings(estimates: &GroupEstimateIndex) -> Vec<Table> {
    let pattern = LoadingPattern::new(estimates, estimates.factors().iter().map(String::as_str).collect());
    if pattern.rows.is_empty() {
        return Vec::new();
    }
    let sets = find_linked_factors(estimates);
    let has_one_factor_type = pattern
        .factors
        .array_windows()
        .all(|[first, second]| estimates.is_exploratory(first) == estimates.is_exploratory(second));
    let max_factor_count = if pattern.has_simple_structure() { MAX_SIMPLE_FACTOR_COLUMNS } else { MAX_FACTOR_COLUMNS };
    if sets.len() == 1 || (has_one_factor_type && pattern.factors.len() <= max_factor_count) {
        return pattern.tabulate(estimates, "");
    }
    let (isolated_factors, linked_sets): (Vec<_>, Vec<_>) = sets.into_iter().partition(|set| set.len() == 1);
    let tables = linked_sets.into_iter().flat_map(|set| {
        let title_suffix = format!(" on {}", crate::base::text::join_with_and(&set));
        LoadingPattern::new(estimates, set).tabulate(estimates, &title_suffix)
    });
    tables.chain((!isolated_factors.is_empty()).then(|| list_loadings(estimates, &isolated_factors.concat()))).collect()
}
