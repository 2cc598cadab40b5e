//! The equality classes of rows: from labels, and from the `equal` option across groups and occasions.

use std::collections::HashMap;

use super::{FREE, ParameterTableBuilder};
use crate::base::error::{Result, SyntaxLocation, format_nearest_hint};
use crate::base::text::join_items;
use crate::data::sample::Sample;
use crate::model::Equal;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry};
use crate::model::spec::{AutomaticLabel, Op, Term, Value};
use crate::numeric::union_find::UnionFind;

impl Equal {
    /// The class of an entry, if it has one.
    pub(crate) fn from_entry(table: &ParameterTable, entry: RamEntry, op: Op) -> Option<Self> {
        let is_latent = |variable: usize| table.factors().contains(&variable);
        Some(match entry {
            RamEntry::Path { .. } if op == Op::Loading => Self::Loadings,
            RamEntry::Path { .. } => Self::Regressions,
            RamEntry::Covariance(a, b) => match (is_latent(a), is_latent(b), a == b) {
                (true, true, true) => Self::FactorVariances,
                (true, true, false) => Self::FactorCovariances,
                (false, false, true) => Self::Residuals,
                (false, false, false) => Self::ResidualCovariances,
                _ => return None,
            },
            RamEntry::Intercept(a) if is_latent(a) => Self::Means,
            RamEntry::Intercept(_) => Self::Intercepts,
            RamEntry::Threshold { .. } => Self::Thresholds,
            RamEntry::Scale(_) => return None,
        })
    }
}

/// The equalities that the options request, indexed by entry.
pub(super) struct RequestedEqualities {
    /// The index of the corresponding entry on the earliest occasion that has it.
    references: Vec<usize>,
    is_requested: Vec<bool>,
}

impl RequestedEqualities {
    /// Whether the entry in this group is a copy of one in the reference group or on an earlier occasion.
    pub fn is_later_copy(&self, group: usize, entry_index: usize) -> bool {
        group > 0 || self.references[entry_index] != entry_index
    }
}

impl ParameterTableBuilder<'_> {
    /// Joins the rows that share a label, and each row with the parameter that its automatic label names.
    pub(super) fn tie_labels(&mut self) -> Result<()> {
        let row_count = self.entries.len() * self.group_count();
        self.equality_classes = UnionFind::new(row_count);
        let mut entry_indices = HashMap::new();
        for row_id in 0..row_count {
            let Some(label) = self.modifier(row_id).and_then(|modifier| modifier.label.as_deref()) else { continue };
            let first = *self.labels.entry(label).or_insert(row_id);
            self.equality_classes.union(first, row_id);
            let candidates = if first == row_id { AutomaticLabel::parse_candidates(label) } else { Vec::new() };
            if candidates.is_empty() {
                continue;
            }
            if entry_indices.is_empty() {
                entry_indices = self.index_entries_by_term();
            }
            let mut in_range = candidates.iter().filter(|candidate| candidate.group < self.group_count());
            let target = in_range
                .find_map(|candidate| Some(candidate.group * self.entries.len() + entry_indices.get(&candidate.term)?));
            match target {
                Some(target) => self.equality_classes.union(target, row_id),
                None => self.validate_unresolved_label(row_id, label)?,
            }
        }
        Ok(())
    }

    /// Maps each entry's term to its index. A covariance is listed in both orders.
    fn index_entries_by_term(&self) -> HashMap<Term, usize> {
        let mut indices = HashMap::new();
        for (index, entry_spec) in self.entries.iter().enumerate() {
            if let RamEntry::Covariance(a, b) = entry_spec.entry {
                indices.insert(self.table.term(RamEntry::Covariance(b, a), entry_spec.op), index);
            }
            indices.insert(self.table.term(entry_spec.entry, entry_spec.op), index);
        }
        indices
    }

    /// Rejects a label in the form of a parameter's name that matches no parameter and has no other use.
    fn validate_unresolved_label(&self, row_id: usize, label: &str) -> Result<()> {
        let use_count = self.spec.labelled_statements().filter(|&(_, other)| other == label).count();
        if use_count > 1 || self.spec.is_used_in_expression(label) {
            return Ok(());
        }
        let terms = self.entries.iter().map(|entry_spec| self.table.term(entry_spec.entry, entry_spec.op));
        let names: Vec<String> = terms.map(|term| AutomaticLabel { term, group: 0 }.to_string()).collect();
        let hint = format_nearest_hint(label, names.iter().map(String::as_str));
        Err(self
            .syntax_location(row_id)
            .into_error(format!("it is set equal to `{label}`, but the model has no such parameter{hint}")))
    }

    /// Finds the entries that the `equal` option applies to. A `partial` exemption on one occasion applies to all.
    pub(super) fn find_requested_equalities(&self) -> Result<RequestedEqualities> {
        let references = self.find_references();
        let mut is_requested = vec![true; self.entries.len()];
        for (entry_spec, &reference) in self.entries.iter().zip(&references) {
            is_requested[reference] &= Equal::from_entry(&self.table, entry_spec.entry, entry_spec.op)
                .is_some_and(|class| self.is_equality_requested(class));
        }
        let indices = if self.options.partial.is_empty() { HashMap::new() } else { self.index_entries_by_term() };
        for partial in &self.options.partial {
            let Some(&index) = indices.get(partial) else {
                let terms = self.entries.iter().map(|entry_spec| self.table.term(entry_spec.entry, entry_spec.op));
                let names: Vec<String> = terms.map(|term| term.to_string()).collect();
                let hint = format_nearest_hint(&partial.to_string(), names.iter().map(String::as_str));
                return Err(SyntaxLocation::new(None, partial)
                    .into_error(format!("the model has no such parameter to leave free{hint}")));
            };
            is_requested[references[index]] = false;
        }
        let is_requested = references.iter().map(|&reference| is_requested[reference]).collect();
        Ok(RequestedEqualities { references, is_requested })
    }

    /// For each entry, the index of the corresponding entry on the earliest occasion that has it.
    fn find_references(&self) -> Vec<usize> {
        let mut references: Vec<usize> = (0..self.entries.len()).collect();
        if self.occasions.series.is_empty() {
            return references;
        }
        let mut order = references.clone();
        order.sort_by_key(|&index| self.occasions.occasion(self.entries[index].entry.variables().0));
        let mut earliest = HashMap::new();
        for index in order {
            let first = self.occasions.entry_on_first_occasion(&self.table, self.entries[index].entry);
            references[index] = *earliest.entry(first).or_insert(index);
        }
        references
    }

    pub(super) fn is_equality_requested(&self, class: Equal) -> bool {
        self.options.equal.contains(&class)
    }

    /// Whether each entry of `group` is requested to be equal and no group-specific label separates it from all others.
    pub(super) fn find_equal_entries(&mut self, requested: &RequestedEqualities, group: usize) -> Vec<bool> {
        let entry_count = self.entries.len();
        let group_count = self.group_count();
        let equality_classes = &mut self.equality_classes;
        let is_equal = |(index, entry_spec): (usize, &super::EntrySpec)| {
            let mut find_class = |group: usize| equality_classes.find(group * entry_count + index);
            requested.is_requested[index]
                && !entry_spec.is_absent(group)
                && (!entry_spec.has_group_label(group)
                    || (0..group_count).any(|other| other != group && find_class(other) == find_class(group)))
        };
        self.entries.iter().enumerate().map(is_equal).collect()
    }

    /// Joins the copies of each requested entry, except those with a group-specific label.
    ///
    /// If one copy is fixed, the free ones take its value. A value that a default fixes counts only in the reference
    /// group on the first occasion. If copies are fixed at different values, those stay and the free ones are joined.
    pub(super) fn tie_requested_equalities(&mut self, requested: &RequestedEqualities) {
        let entry_count = self.entries.len();
        let mut copies = vec![Vec::new(); entry_count];
        for row_id in (0..self.values.len()).filter(|row_id| requested.is_requested[row_id % entry_count]) {
            let (group, entry_spec) = self.locate_row(row_id);
            if !entry_spec.is_absent(group) && !entry_spec.has_group_label(group) {
                copies[requested.references[row_id % entry_count]].push(row_id);
            }
        }
        for row_ids in copies {
            let Some(&first_free) = row_ids.iter().find(|&&row_id| self.values[row_id] == FREE) else { continue };
            let mut fixed_row_ids = Vec::new();
            for row_id in row_ids {
                let is_default = self.modifier(row_id).is_none_or(|modifier| modifier.value == Value::Default);
                let is_later = requested.is_later_copy(row_id / entry_count, row_id % entry_count);
                if matches!(self.values[row_id], ParameterValue::Fixed(_)) && !(is_default && is_later) {
                    fixed_row_ids.push(row_id);
                } else {
                    self.values[row_id] = FREE;
                    self.equality_classes.union(first_free, row_id);
                }
            }
            if let [first, others @ ..] = &fixed_row_ids[..]
                && others.iter().all(|&other| self.values[other] == self.values[*first])
            {
                self.equality_classes.union(first_free, *first);
            }
        }
    }

    /// Rejects equal thresholds that separate different response categories of two items.
    pub(super) fn validate_threshold_ties(&mut self, sample: &Sample) -> Result<()> {
        if self.labels.is_empty() {
            return Ok(());
        }
        let mut first_thresholds = HashMap::new();
        for row_id in 0..self.values.len() {
            let RamEntry::Threshold { variable, position } = self.locate_row(row_id).1.entry else { continue };
            let index = position - self.table.threshold_positions(variable).start;
            let categories = sample.categories(variable);
            let Some(&[lower_category, upper_category]) = categories.get(index..index + 2) else { continue };
            let (first_row_id, first_variable, first_pair) = *first_thresholds
                .entry(self.equality_classes.find(row_id))
                .or_insert((row_id, variable, [lower_category, upper_category]));
            let first_categories = sample.categories(first_variable);
            if first_pair != [lower_category, upper_category] && first_categories != categories {
                let [first_lower, first_upper] = first_pair;
                let names = &self.table.names;
                return Err(self.syntax_location(row_id).into_error(format!(
                    "this threshold separates the responses {lower_category} and {upper_category}, but is set equal to {}, which \
                     separates {first_lower} and {first_upper}: {} has the categories {} and {} has {}. Equate \
                     thresholds between the same responses, or recode or merge categories so that both items have the \
                     same",
                    self.syntax_location(first_row_id),
                    names[first_variable],
                    join_items(first_categories, ", "),
                    names[variable],
                    join_items(categories, ", "),
                )));
            }
        }
        Ok(())
    }
}
