//! The conversion of a fit's parameter table to a `Spec`, with equalities as labels and some blocks made confirmatory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::data::sample::Sample;
use crate::model::parameter_table::{GroupBlock, ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::{Modifier, Op, Spec, Term, Value};
use crate::model::{FactorScale, ModelOptions, compile_spec};

/// A key that is the same for rows of the parameter table that are constrained to be equal.
#[derive(Clone, PartialEq, Eq, Hash)]
enum EqualityKey {
    /// The indices of the elements of theta, and the bits of the coefficients and the constant.
    Theta(Vec<usize>, Vec<u64>),
    /// A rotation's index, and the positions of two factors that are orthonormal before rotation.
    Rotated(usize, usize, usize),
}

pub(super) struct SpecWriter<'a> {
    fit: &'a Fit,
    table: &'a ParameterTable,
    original_spec: &'a Spec,
    efa_positions: Vec<Option<(usize, usize)>>,
    /// For each block, whether it becomes confirmatory.
    is_rewritten: Vec<bool>,
    scale: FactorScale,
    /// The elements of theta that are the anchors' fixed loadings.
    anchor_parameters: HashSet<usize>,
    /// Whether to write all bounds and start values, because the solution is at a bound. Only exploratory items are
    /// bounded by default, and from other start values the new model can reach an improper solution that fits better.
    keeps_bounds: bool,
    labels: HashMap<EqualityKey, String>,
}

impl<'a> SpecWriter<'a> {
    /// `anchors` has the index of each rotation to rewrite, with the rows of its anchors.
    pub fn new(fit: &'a Fit, anchors: &[(usize, Vec<usize>)], scale: FactorScale) -> Result<Self> {
        fit.require_one_level("rewriting the model as a confirmatory one")?;
        let table = &fit.solution()?.table;
        let original_spec =
            fit.spec().ok_or_else(|| Error::argument("model", "this needs a model made from a `Spec`"))?;
        let mut is_rewritten = vec![false; table.blocks.len()];
        let mut anchor_parameters = HashSet::new();
        let efa_positions = table.locate_efa_factors();
        for (set, rows) in anchors {
            let set = &table.rotation_sets[*set];
            let first = set[0];
            for member in set.iter() {
                is_rewritten[member.block] = true;
            }
            let items: Vec<usize> = rows.iter().map(|&row| table.blocks[first.block].items[row]).collect();
            for row in table.groups[first.group].iter().filter(|row| row.op == Op::Loading) {
                if let (RamEntry::Path { to, from }, &ParameterValue::Free(index)) = (row.entry, &row.value)
                    && let Some((block, position)) = efa_positions[from]
                    && block == first.block
                    && items.contains(&to)
                    && (items[position] != to || scale == FactorScale::Marker)
                {
                    anchor_parameters.insert(index);
                }
            }
        }
        let keeps_bounds =
            fit.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::VarianceAtZero { .. }));
        let mut writer = Self {
            fit,
            table,
            original_spec,
            efa_positions,
            is_rewritten,
            scale,
            anchor_parameters,
            keeps_bounds,
            labels: HashMap::new(),
        };
        writer.label_equalities();
        Ok(writer)
    }

    fn is_rewritten(&self, variable: usize) -> bool {
        self.efa_positions[variable].is_some_and(|(block, _)| self.is_rewritten[block])
    }

    /// Returns the key of a row in `group`, or `None` if the row is fixed in the new model.
    fn get_equality_key(&self, group: usize, row: usize) -> Option<EqualityKey> {
        let row = &self.table.groups[group][row];
        match (&row.value, row.entry) {
            (ParameterValue::Free(index), _) => {
                (!self.anchor_parameters.contains(index)).then(|| EqualityKey::Theta(vec![*index], Vec::new()))
            }
            (ParameterValue::Linear(constant, terms), _) => {
                let numbers = terms.iter().map(|(_, coefficient)| coefficient).chain([constant]);
                Some(EqualityKey::Theta(
                    terms.iter().map(|&(index, _)| index).collect(),
                    numbers.map(|x| x.to_bits()).collect(),
                ))
            }
            (ParameterValue::Fixed(_), RamEntry::Covariance(a, b)) => {
                let (block, k) = self.efa_positions[a]?;
                let (other_block, l) = self.efa_positions[b]?;
                let is_unit = a == b && self.is_rewritten[block] && self.scale == FactorScale::UnitVariance;
                let contains_block =
                    |set: &Vec<GroupBlock>| set.iter().any(|member| (member.group, member.block) == (group, block));
                if block != other_block || is_unit {
                    return None;
                }
                let set = self.table.rotation_sets.iter().position(contains_block)?;
                Some(EqualityKey::Rotated(set, k.min(l), k.max(l)))
            }
            _ => None,
        }
    }

    /// Assigns a label to each key that two or more rows share: an existing label of one of them, or else a new one.
    fn label_equalities(&mut self) {
        let mut keyed_rows = Vec::new();
        let mut counts = HashMap::<EqualityKey, usize>::new();
        let mut used_labels: HashSet<&str> =
            self.original_spec.definitions().iter().map(|definition| &definition.name[..]).collect();
        for (group, rows) in self.table.groups.iter().enumerate() {
            for (index, row) in rows.iter().enumerate() {
                used_labels.extend(row.label.as_deref());
                let Some(key) = self.get_equality_key(group, index) else { continue };
                *counts.entry(key.clone()).or_default() += 1;
                if let Some(label) = &row.label {
                    self.labels.entry(key.clone()).or_insert_with(|| label.clone());
                }
                keyed_rows.push((key, row));
            }
        }
        let mut label_counters = HashMap::<char, usize>::new();
        for (key, row) in keyed_rows.into_iter().filter(|(key, _)| counts[key] > 1) {
            let prefix = match row.op {
                Op::Loading => 'l',
                Op::Regression => 'b',
                Op::Intercept => 'i',
                Op::Threshold => 'h',
                Op::Scale => 's',
                _ if row.entry.variance_variable().is_some() => 'v',
                _ => 'c',
            };
            let number = label_counters.entry(prefix).or_default();
            self.labels.entry(key).or_insert_with(|| {
                loop {
                    *number += 1;
                    let label = format!("{prefix}{number}");
                    if !used_labels.contains(label.as_str()) {
                        break label;
                    }
                }
            });
        }
    }

    /// Builds the value, label, start value and bound of the row `index` in `group`.
    fn build_modifier(&self, group: usize, index: usize) -> Modifier {
        let row = &self.table.groups[group][index];
        let estimate = &self.fit.groups()[group].parameters()[index];
        let key = self.get_equality_key(group, index);
        let value = estimate.estimate.value;
        let (a, b) = row.entry.variables();
        let original_modifier =
            self.original_spec.statement(&estimate.term).and_then(|statement| statement.modifier(group));
        let mut modifier = Modifier { value: Value::Default, ..original_modifier.cloned().unwrap_or_default() };
        modifier.label = row.label.clone().or_else(|| self.labels.get(key.as_ref()?).cloned());
        match (&row.value, &key) {
            (ParameterValue::Sample | ParameterValue::Derived, _) => {}
            (_, None) => {
                modifier.value = Value::Fixed(value);
                modifier.start = None;
            }
            // A block that stays exploratory keeps the defaults that identify it.
            _ if self.efa_positions[a].is_some() && !self.is_rewritten(a) => {}
            _ => {
                let would_be_fixed = match row.entry {
                    RamEntry::Path { from, .. } if row.op == Op::Loading => self.is_first_loading(index, from),
                    entry => entry.variance_variable().is_some_and(|variable| self.table.factors().contains(&variable)),
                };
                modifier.value = if would_be_fixed { Value::Free } else { Value::Default };
                if self.keeps_bounds || (row.op == Op::Loading && b.is_some_and(|factor| self.is_rewritten(factor))) {
                    modifier.start = format!("{value:.2e}").parse().ok();
                }
            }
        }
        if self.keeps_bounds
            && let ParameterValue::Free(element) = row.value
        {
            modifier.lower = modifier.lower.or(self.table.parameters[element].lower);
        }
        modifier
    }

    fn is_first_loading(&self, index: usize, factor: usize) -> bool {
        let is_factor_loading = |row: &TableRow| row.op == Op::Loading && row.entry.variables().1 == Some(factor);
        (self.efa_positions[factor].is_none() || self.is_rewritten(factor))
            && self.table.groups[0].iter().position(is_factor_loading) == Some(index)
    }

    /// Builds the modifier of the row `index` in each group, or a single one if they are all the same.
    fn build_modifiers(&self, index: usize) -> Vec<Modifier> {
        let mut modifiers: Vec<Modifier> =
            (0..self.table.groups.len()).map(|group| self.build_modifier(group, index)).collect();
        if modifiers.iter().any(|modifier| matches!(modifier.value, Value::Fixed(_))) {
            for modifier in modifiers.iter_mut().filter(|modifier| modifier.value == Value::Default) {
                modifier.value = Value::Free;
            }
        }
        // Labels stay in c(), so that one group's can be changed.
        if modifiers.iter().all(|modifier| modifier.label.is_none() && *modifier == modifiers[0]) {
            modifiers.truncate(1);
        }
        modifiers
    }

    /// Builds the model: the user-specified statements and the factor variances, then every parameter for which the new
    /// model's defaults differ from the fit.
    pub fn build_spec(&self) -> Result<Spec> {
        let table = self.table;
        let rows = &self.table.groups[0];
        let term = |index: usize| table.term(rows[index].entry, rows[index].op);
        let add_statement = |spec: Spec, index: usize| spec.with_groups(term(index), self.build_modifiers(index));
        let is_explicit = |&index: &usize| {
            let factor = rows[index].entry.variance_variable().filter(|variable| table.factors().contains(variable));
            self.original_spec.statement(&term(index)).is_some()
                || factor.is_some_and(|factor| self.efa_positions[factor].is_none() || self.is_rewritten(factor))
                || self
                    .build_modifiers(index)
                    .iter()
                    .any(|modifier| modifier.label.is_some() || modifier.lower.or(modifier.start).is_some())
        };
        let (explicit_rows, remaining_rows): (Vec<usize>, Vec<usize>) = (0..rows.len()).partition(is_explicit);

        let mut spec = self.original_spec.phantom_factors().iter().fold(Spec::new(), Spec::phantom_factor);
        for (block, _) in table.blocks.iter().zip(&self.is_rewritten).filter(|(_, is_rewritten)| !**is_rewritten) {
            spec =
                spec.exploratory(&block.name, table.variable_names(&block.factors), table.variable_names(&block.items));
        }
        spec = explicit_rows.into_iter().fold(spec, add_statement);
        for definition in self.original_spec.definitions() {
            spec = spec.define(&definition.name, definition.expression.clone());
        }
        for constraint in self.original_spec.constraints() {
            spec = spec.constrain(constraint.left.clone(), constraint.relation, constraint.right.clone());
        }

        let default_table = self.compile_spec(&spec)?;
        let default_rows: HashMap<_, usize> =
            default_table.groups[0].iter().map(|row| default_table.term(row.entry, row.op)).zip(0..).collect();
        let differs_from_default = |&index: &usize| {
            let term = term(index);
            let transposed = Term::new(&term.rhs, term.op, &term.lhs);
            let position = match default_rows.get(&term) {
                None if term.op == Op::Covariance => default_rows.get(&transposed),
                position => position,
            };
            (0..table.groups.len()).any(|group| {
                let default = position
                    .map_or(&ParameterValue::Fixed(0.0), |&position| &default_table.groups[group][position].value);
                match (self.build_modifier(group, index).value, default) {
                    (_, ParameterValue::Sample | ParameterValue::Derived) => false,
                    (Value::Fixed(value), default) => *default != ParameterValue::Fixed(value),
                    (_, default) => !default.is_estimated() && !self.stays_orthonormal(group, index),
                }
            })
        };
        let mut spec = remaining_rows.into_iter().filter(differs_from_default).fold(spec, add_statement);
        // The standard defaults, which apply to the new model, may add covariances that the fit's defaults did not.
        let fitted_terms: HashSet<Term> = (0..rows.len()).map(term).collect();
        for row in default_table.groups[0].iter().filter(|row| row.op == Op::Covariance && row.value.is_estimated()) {
            let added = default_table.term(row.entry, row.op);
            if !fitted_terms.contains(&added) && !fitted_terms.contains(&Term::new(&added.rhs, added.op, &added.lhs)) {
                spec = spec.with(added, Modifier::fixed(0.0));
            }
        }
        spec.validate()?;
        Ok(spec)
    }

    fn stays_orthonormal(&self, group: usize, index: usize) -> bool {
        let (variable, _) = self.table.groups[group][index].entry.variables();
        matches!(self.get_equality_key(group, index), Some(EqualityKey::Rotated(..))) && !self.is_rewritten(variable)
    }

    fn compile_spec(&self, spec: &Spec) -> Result<ParameterTable> {
        let groups = self.fit.unchecked_statistics().groups.iter();
        let samples = groups.map(|group| Sample::from_moments(group.layout.clone(), group.sample.clone(), group.n));
        compile_spec(
            &Arc::new(spec.clone()),
            &strip_explicit_options(&self.fit.settings().model),
            &samples.collect::<Result<Vec<_>>>()?,
        )
    }
}

/// Returns `options` without those that an explicit model states itself: the factor scaling and the equalities.
pub(super) fn strip_explicit_options(options: &ModelOptions) -> ModelOptions {
    ModelOptions { parameterization: options.parameterization, bounded: options.bounded, ..ModelOptions::default() }
}
