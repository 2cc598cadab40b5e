//! Writes the model that a specification search selected as model syntax, and fits it with all results.

use std::sync::Arc;

use super::space::{FittedState, SearchSpace};
use crate::analysis::{Fit, Prepared, Workspace};
use crate::base::error::{Error, Result};
use crate::estimation::OptimizerOptions;
use crate::model::parameter_table::{ParameterTable, ParameterValue};
use crate::model::spec::{AutomaticLabel, Modifier, Spec};
use crate::model::{Equal, compile_spec};

/// Two fits are at the same minimum if their chi-squares differ by less than this.
const CHISQ_TOLERANCE: f64 = 1e-2;

/// Fits the `selected` model, whose moves are appended to the syntax of the `initial` model in `order`.
pub(super) fn fit_chosen_model(
    initial: &Prepared,
    space: &SearchSpace,
    selected: &FittedState,
    order: &[usize],
) -> Result<Fit> {
    let mut selected_table = space.build_parameter_table(&selected.state);
    let spec = keep_defaults(
        append_moves(&selected_table, space, order, &initial.analysis().settings.model.equal)?,
        &selected_table,
        initial,
    )?;
    let analysis = initial.analysis().clone().with_spec(spec.clone());
    let is_same_minimum = |fit: &Fit| {
        let test = fit.statistics().map(|statistics| statistics.test);
        test.is_some_and(|test| test.df == selected.df && (test.statistic - selected.statistic).abs() < CHISQ_TOLERANCE)
    };
    let default_start_fit = Prepared::from_selection(analysis.clone(), Arc::clone(&initial.selection))?.fit();
    if let Some(fit) = default_start_fit.ok().filter(is_same_minimum) {
        return Ok(fit);
    }
    // The default start values lead to another minimum, so start from the search's estimates. They are written into the
    // syntax if that suffices, since the printed model then refits to the same minimum.
    let spec_with_starts =
        add_starting_values(spec.clone(), &selected_table, &space.transfer_estimates(&selected.state, selected));
    let prepared =
        Prepared::from_selection(analysis.clone().with_spec(spec_with_starts), Arc::clone(&initial.selection));
    if let Some(fit) = prepared.and_then(|prepared| prepared.fit()).ok().filter(is_same_minimum) {
        return Ok(fit);
    }
    selected_table.spec = Some(Arc::new(spec));
    let options = OptimizerOptions::thorough(1, analysis.settings.seed);
    let prepared = Prepared::from_parameter_table(analysis, Arc::clone(&initial.selection), Arc::new(selected_table))?;
    let mut workspace = Workspace::new(prepared, options);
    let Workspace { fitter, discrepancy, .. } = &mut workspace;
    discrepancy.bind(initial.samples())?;
    fitter.model.bind(initial.samples());
    fitter.theta = space.transfer_estimates(&selected.state, selected);
    fitter.warm_start = fitter.create_warm_start(discrepancy, initial.samples()).map(Arc::new);
    Fit::new(&mut workspace, &initial.selection)
}

fn append_moves(
    selected_table: &ParameterTable,
    space: &SearchSpace,
    order: &[usize],
    equal: &[Equal],
) -> Result<Spec> {
    let spec = selected_table.spec.as_deref().ok_or_else(|| Error::argument("model", "a search needs a `Spec`"))?;
    let mut spec = spec.clone();
    let row_indices = selected_table.index_rows_by_entry();
    let group_count = selected_table.groups.len();
    for &(group, entry) in order.iter().flat_map(|&k| &space.moves[k].releases) {
        let term = selected_table.term(entry, selected_table.groups[0][row_indices[&entry.key()]].op);
        let statement_in_spec = spec.statement(&term);
        let is_held_equal =
            Equal::from_entry(selected_table, entry, term.op).is_some_and(|class| equal.contains(&class));
        let modifier = |other: usize| match statement_in_spec.and_then(|statement| statement.modifier(other)) {
            // Only a label exempts a parameter from the equalities across groups. Its automatic label is unique.
            _ if other == group && group_count > 1 && is_held_equal => {
                Modifier::free().labelled(AutomaticLabel { term: term.clone(), group }.to_string())
            }
            _ if other == group && group_count > 1 => Modifier::free(),
            _ if other == group => Modifier::default(),
            earlier => earlier.cloned().unwrap_or(Modifier::fixed(0.0)),
        };
        let modifiers: Vec<Modifier> = (0..group_count).map(modifier).collect();
        spec = spec.with_groups(term, modifiers);
    }
    Ok(spec)
}

/// Writes `theta` as the starting values of the parameters that do not involve an exploratory factor.
fn add_starting_values(mut spec: Spec, selected_table: &ParameterTable, theta: &[f64]) -> Spec {
    let efa_positions = selected_table.locate_efa_factors();
    for (index, row) in selected_table.groups[0].iter().enumerate() {
        let (variable, other_variable) = row.entry.variables();
        let is_exploratory = other_variable.into_iter().chain([variable]).any(|index| efa_positions[index].is_some());
        if is_exploratory || !selected_table.groups.iter().any(|rows| rows[index].value.is_estimated()) {
            continue;
        }
        let term = selected_table.term(row.entry, row.op);
        let modifiers = selected_table.groups.iter().enumerate().map(|(group, rows)| {
            let specified = spec.statement(&term).and_then(|statement| statement.modifier(group));
            let source = &rows[index].value;
            let mut modifier = specified.cloned().unwrap_or_default();
            if source.is_estimated() {
                modifier.start = source.evaluate(theta).and_then(|value| format!("{value:.3e}").parse().ok());
            }
            modifier
        });
        let modifiers: Vec<Modifier> = modifiers.collect();
        spec = spec.with_groups(term, modifiers);
    }
    spec
}

/// Specifies each default that the new statements would change, as a regression removes its outcome's covariances.
fn keep_defaults(mut spec: Spec, selected_table: &ParameterTable, initial: &Prepared) -> Result<Spec> {
    let compiled = compile_spec(&Arc::new(spec.clone()), &initial.analysis().settings.model, initial.samples())?;
    let expected = selected_table.index_rows_by_entry();
    let actual = compiled.index_rows_by_entry();
    for row in selected_table.groups[0].iter().chain(&compiled.groups[0]) {
        let [expected, actual] =
            [(selected_table, &expected), (&compiled, &actual)].map(|(parameter_table, row_indices)| {
                let fixed_value = |group: usize| match row_indices.get(&row.entry.key()) {
                    None => Some(0.0),
                    Some(&row_index) => match parameter_table.groups[group][row_index].value {
                        ParameterValue::Fixed(value) => Some(value),
                        _ => None,
                    },
                };
                (0..parameter_table.groups.len()).map(fixed_value).collect::<Vec<_>>()
            });
        if expected != actual {
            let count = if expected.iter().all(|value| *value == expected[0]) { 1 } else { expected.len() };
            let modifiers = expected[..count].iter().map(|value| value.map_or_else(Modifier::free, Modifier::fixed));
            spec = spec.with_groups(selected_table.term(row.entry, row.op), modifiers);
        }
    }
    Ok(spec)
}
