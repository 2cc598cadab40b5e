//! Warnings about equalities and zeros that a model has, or lacks, although its specification does not state so.

use std::collections::HashSet;

use super::{Equal, ModelOptions};
use crate::base::diagnostic::Diagnostic;
use crate::model::Defaults;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::{Op, Spec, Statement};

/// Returns the diagnostics of a parameter table that was compiled with `options`.
pub(crate) fn diagnose_parameter_table(table: &ParameterTable, options: &ModelOptions) -> Vec<Diagnostic> {
    let Some(spec) = table.spec.as_deref() else { return Vec::new() };
    let mut diagnostics = diagnose_equalities(table, spec, options);
    if options.defaults != Defaults::None {
        diagnostics.extend(find_uncorrelated_predictors(table));
    }
    if options.defaults != Defaults::Sem {
        diagnostics.extend(find_zero_intercepts(table, spec));
    }
    diagnostics
}

fn find_statement<'a>(table: &ParameterTable, spec: &'a Spec, row: &TableRow) -> Option<&'a Statement> {
    spec.statement(&table.term(row.entry, row.op))
}

/// Finds the single labels that add an equality across groups, and the per-group modifiers that remove one.
fn diagnose_equalities(table: &ParameterTable, spec: &Spec, options: &ModelOptions) -> Vec<Diagnostic> {
    let [first_group, _, ..] = &table.groups[..] else { return Vec::new() };
    let mut labels: Vec<String> = Vec::new();
    let mut parameters = Vec::new();
    for (index, row) in first_group.iter().enumerate() {
        let Some(Statement { term, modifiers, .. }) = find_statement(table, spec, row) else { continue };
        let is_requested = Equal::from_entry(table, row.entry, row.op)
            .is_some_and(|class| options.equal.contains(&class))
            && !options.partial.iter().any(|partial| partial.same_parameter(term));
        if modifiers.len() > 1 {
            if is_requested && table.groups.iter().any(|rows| rows[index].value != row.value) {
                parameters.push(term.to_string());
            }
        } else if !is_requested && row.value.is_estimated() {
            let label = row.label.clone().filter(|label| !labels.contains(label));
            labels.extend(label);
        }
    }
    let shared = (!labels.is_empty()).then_some(Diagnostic::LabelsEqualAcrossGroups { labels });
    let overridden = (!parameters.is_empty()).then_some(Diagnostic::EqualityOverridden { parameters });
    shared.into_iter().chain(overridden).collect()
}

/// Finds the exogenous factors and observed variables that both predict, but have no covariance or path between them.
fn find_uncorrelated_predictors(table: &ParameterTable) -> Option<Diagnostic> {
    let rows = &table.groups[0];
    let mut predictors: Vec<usize> =
        (rows.iter().filter(|row| row.op == Op::Regression && row.value != ParameterValue::Fixed(0.0)))
            .filter_map(|row| row.entry.variables().1)
            .collect();
    if predictors.is_empty() {
        return None;
    }
    predictors.sort_unstable();
    predictors.dedup();
    let entries: HashSet<RamEntry> = rows.iter().map(|row| row.entry.key()).collect();
    let outcomes: HashSet<usize> = rows
        .iter()
        .filter(|row| matches!(row.entry, RamEntry::Path { .. }))
        .map(|row| row.entry.variables().0)
        .collect();
    predictors.retain(|variable| !outcomes.contains(variable));
    let (observed, latent) =
        predictors.split_at(predictors.partition_point(|&variable| variable < table.factors().start));
    let find_unrelated = |variables: &[usize], others: &[usize]| {
        let is_unrelated = |&a: &usize| {
            let mut same_level = others.iter().filter(|&&b| table.find_level(a) == table.find_level(b));
            same_level.any(|&b| !entries.contains(&RamEntry::Covariance(a, b).key()))
        };
        table.variable_names(&variables.iter().copied().filter(is_unrelated).collect::<Vec<_>>())
    };
    let factors = find_unrelated(latent, observed);
    (!factors.is_empty())
        .then(|| Diagnostic::UncorrelatedPredictors { factors, covariates: find_unrelated(observed, latent) })
}

/// Finds the continuous observed variables that measure no factor and whose intercepts the defaults fix at 0.
fn find_zero_intercepts(table: &ParameterTable, spec: &Spec) -> Option<Diagnostic> {
    let rows = &table.groups[0];
    let indicators: HashSet<usize> =
        rows.iter().filter(|row| row.op == Op::Loading).map(|row| row.entry.variables().0).collect();
    let variables: Vec<usize> = (rows.iter())
        .filter(|row| {
            row.op == Op::Intercept
                && row.value == ParameterValue::Fixed(0.0)
                && find_statement(table, spec, row).is_none()
        })
        .map(|row| row.entry.variables().0)
        .filter(|&variable| {
            variable < table.observed_count()
                && !table.is_ordinal(variable)
                && !indicators.contains(&variable)
                && !table.is_within_part(variable)
        })
        .collect();
    (!variables.is_empty()).then(|| Diagnostic::InterceptsFixedAtZero { variables: table.variable_names(&variables) })
}
