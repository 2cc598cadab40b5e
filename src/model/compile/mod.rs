//! Compilation of a model specification into a parameter table, with every default resolved.
//!
//! The steps are: list the entries of the RAM model, join the rows that labels make equal, resolve each row to a fixed
//! or free value, group exploratory blocks into rotation sets, number the free parameters, and apply the constraints.

mod blocks;
mod constraints;
mod defaults;
mod entries;
mod equalities;
mod level_roles;
mod occasions;
mod roles;
mod singular;

pub(super) use entries::list_covariate_entries;
pub(crate) use occasions::Occasions;
pub(crate) use roles::VariableRoles;

use std::collections::HashMap;
use std::sync::Arc;

use super::ModelOptions;
use crate::base::error::{Error, Result, SyntaxLocation};
use crate::base::limits;
use crate::data::sample::Sample;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::{Modifier, Op, Spec, Statement, Value};
use crate::numeric::union_find::UnionFind;

/// Builds the table of `spec` for the variables and groups of `samples`.
pub(crate) fn compile_spec(spec: &Arc<Spec>, options: &ModelOptions, samples: &[Sample]) -> Result<ParameterTable> {
    let layout = samples[0].layout();
    let factors = spec.factors();
    Error::check_limit("factors", factors.len(), limits::FACTORS)?;
    let mut names = [layout.variables(), layout.conditioned_on()].concat();
    names.extend(factors.into_iter().map(str::to_owned));
    let table = ParameterTable {
        names,
        layouts: samples.iter().map(|sample| sample.layout().clone()).collect(),
        group_labels: samples.iter().map(|sample| sample.label().map(str::to_owned)).collect(),
        parameterization: options.parameterization,
        groups: Vec::new(),
        parameters: Vec::new(),
        blocks: Vec::new(),
        rotation_sets: Vec::new(),
        spec: Some(Arc::clone(spec)),
    };
    let occasions = Occasions::new(spec, &options.repeated, &table)?;
    occasions.validate_variable_kinds(&table, &samples[0])?;
    let mut builder = ParameterTableBuilder {
        spec,
        options,
        occasions,
        table,
        entries: Vec::new(),
        values: Vec::new(),
        equality_classes: UnionFind::new(0),
        labels: HashMap::new(),
        has_specified_intercept: spec.statements().iter().any(|statement| statement.term.op == Op::Intercept),
    };
    builder.collect_entries()?;
    builder.tie_labels()?;
    builder.tie_equal_labels();
    builder.resolve_values()?;
    builder.validate_threshold_ties(&samples[0])?;
    builder.resolve_efa_blocks()?;
    builder.number_parameters()?;
    builder.apply_constraints()?;
    builder.reject_singular_covariance()?;
    Ok(builder.table)
}

/// The state of a compilation. A row ID identifies one entry in one group: `group * entries.len() + entry_index`.
struct ParameterTableBuilder<'a> {
    spec: &'a Spec,
    options: &'a ModelOptions,
    occasions: Occasions,
    table: ParameterTable,
    /// The entries that every group has.
    entries: Vec<EntrySpec<'a>>,
    /// The value of each row, by row ID. A free row has the value [`FREE`] until the parameters are numbered.
    values: Vec<ParameterValue>,
    /// The equality classes of row IDs.
    equality_classes: UnionFind,
    /// The first row ID with each label.
    labels: HashMap<&'a str, usize>,
    has_specified_intercept: bool,
}

/// The placeholder for any element of theta, until the parameters are numbered.
const FREE: ParameterValue = ParameterValue::Free(usize::MAX);

/// An entry of the RAM model with its specification in all groups.
struct EntrySpec<'a> {
    entry: RamEntry,
    op: Op,
    /// `None` for an entry that a default adds.
    statement: Option<&'a Statement>,
    /// Whether the statement's labels differ between groups.
    has_group_labels: bool,
    /// The groups in which neither a section nor a default has the entry, in ascending order. It is 0 there.
    absent_groups: Vec<usize>,
}

impl<'a> EntrySpec<'a> {
    fn new(entry: RamEntry, op: Op, statement: Option<&'a Statement>, absent_groups: Vec<usize>) -> Self {
        let modifiers = statement.map_or(&[][..], |statement| &statement.modifiers);
        let has_group_labels = modifiers.iter().any(|modifier| modifier.label != modifiers[0].label);
        Self { entry, op, statement, has_group_labels, absent_groups }
    }

    fn is_specified(&self, group: usize) -> bool {
        self.modifier(group).is_some()
    }

    fn is_absent(&self, group: usize) -> bool {
        self.absent_groups.binary_search(&group).is_ok()
    }

    /// Whether the entry has a label in `group` that some other group does not have. This overrides the `equal` option.
    fn has_group_label(&self, group: usize) -> bool {
        self.has_group_labels && self.modifier(group).is_some_and(|modifier| modifier.label.is_some())
    }

    fn modifier(&self, group: usize) -> Option<&'a Modifier> {
        self.statement?.modifier(group)
    }

    /// Whether the entry is fixed at zero in every group.
    fn is_zero(&self) -> bool {
        let is_zero =
            |(group, modifier): (usize, &Modifier)| modifier.value == Value::Fixed(0.0) || self.is_absent(group);
        self.statement.is_some_and(|statement| statement.modifiers.iter().enumerate().all(is_zero))
    }
}

impl<'a> ParameterTableBuilder<'a> {
    fn group_count(&self) -> usize {
        self.table.layouts.len()
    }

    /// Returns the group and the entry of a row.
    fn locate_row(&self, row_id: usize) -> (usize, &EntrySpec<'a>) {
        (row_id / self.entries.len(), &self.entries[row_id % self.entries.len()])
    }

    fn modifier(&self, row_id: usize) -> Option<&'a Modifier> {
        let (group, entry_spec) = self.locate_row(row_id);
        entry_spec.modifier(group)
    }

    fn syntax_location(&self, row_id: usize) -> SyntaxLocation {
        let (_, entry_spec) = self.locate_row(row_id);
        SyntaxLocation::new(
            entry_spec.statement.and_then(|statement| statement.line),
            self.table.term(entry_spec.entry, entry_spec.op),
        )
    }

    /// Assigns each class of equal rows one fixed value or one element of theta, and writes the table's rows.
    fn number_parameters(&mut self) -> Result<()> {
        self.propagate_fixed_values()?;
        let mut is_bounded = vec![false; self.table.names.len()];
        if self.options.bounded {
            for &item in self.table.blocks.iter().flat_map(|block| &block.items) {
                is_bounded[item] = true;
            }
        }
        self.table.groups = vec![Vec::new(); self.group_count()];
        for row_id in 0..self.values.len() {
            let first = self.equality_classes.find(row_id);
            let (group, &EntrySpec { entry, op, .. }) = self.locate_row(row_id);
            self.values[row_id] = match &self.values[first] {
                &FREE => self.table.add_parameter(entry, op, group),
                value => value.clone(),
            };
            let modifier = self.modifier(row_id);
            let lower = modifier.and_then(|modifier| modifier.lower);
            let upper = modifier.and_then(|modifier| modifier.upper);
            if let ParameterValue::Free(index) = self.values[row_id] {
                let is_bounded_variance = entry.variance_variable().is_some_and(|item| is_bounded[item]);
                let lower = lower.or(is_bounded_variance.then_some(0.0));
                if !self.tighten_bounds(index, lower, upper) {
                    return Err(self
                        .syntax_location(row_id)
                        .into_error("its lower bound is not below its upper bound; widen the bounds or fix it"));
                }
            }
            self.table.groups[group].push(TableRow {
                label: modifier.and_then(|modifier| modifier.label.clone()),
                start: modifier.and_then(|modifier| modifier.start),
                ..TableRow::new(entry, op, self.values[row_id].clone())
            });
        }
        Ok(())
    }

    /// Propagates each fixed value to the first row of its equality class.
    fn propagate_fixed_values(&mut self) -> Result<()> {
        for row_id in 0..self.values.len() {
            let first = self.equality_classes.find(row_id);
            match (&self.values[first], &self.values[row_id]) {
                _ if first == row_id => {}
                (ParameterValue::Fixed(a), ParameterValue::Fixed(b)) if a != b => {
                    let message = format!(
                        "it is fixed at {b} but is set equal to {}, fixed at {a}; remove a value, or use two labels",
                        self.syntax_location(first)
                    );
                    return Err(self.syntax_location(row_id).into_error(message));
                }
                (ParameterValue::Derived, _) | (_, ParameterValue::Derived) => {
                    let message =
                        "an ordinal item's residual variance can be held equal only in the theta parameterization";
                    return Err(self.syntax_location(row_id).into_error(message));
                }
                (_, ParameterValue::Fixed(_)) => self.values[first] = self.values[row_id].clone(),
                _ => {}
            }
        }
        Ok(())
    }

    /// Intersects the bounds of parameter `index` with `lower` and `upper`. Returns whether lower is still below upper.
    fn tighten_bounds(&mut self, index: usize, lower: Option<f64>, upper: Option<f64>) -> bool {
        let parameter = &mut self.table.parameters[index];
        parameter.lower = parameter.lower.into_iter().chain(lower).reduce(f64::max).filter(|bound| bound.is_finite());
        parameter.upper = parameter.upper.into_iter().chain(upper).reduce(f64::min).filter(|bound| bound.is_finite());
        parameter.lower.zip(parameter.upper).is_none_or(|(lower, upper)| lower < upper)
    }
}
