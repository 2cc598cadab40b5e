//! Extension of a parameter table by further free parameters, for score tests and specification searches.

use std::collections::HashMap;

use super::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::Op;

impl ParameterValue {
    /// Returns this value plus the element `index` of theta. Sample and derived values are returned unchanged.
    fn add_parameter(&self, index: usize) -> Self {
        let constant = match self {
            Self::Fixed(0.0) => return Self::Free(index),
            Self::Fixed(constant) | Self::Linear(constant, _) => *constant,
            Self::Free(_) => 0.0,
            Self::Sample | Self::Derived => return self.clone(),
        };
        Self::Linear(constant, self.terms().chain([(index, 1.0)]).collect())
    }
}

impl ParameterTable {
    /// Maps each entry's [key](RamEntry::key) to its index among a group's rows.
    pub(crate) fn index_rows_by_entry(&self) -> HashMap<RamEntry, usize> {
        self.groups[0].iter().map(|row| row.entry.key()).zip(0..).collect()
    }

    /// Returns the index of an entry's row. A missing row is first added to every group, fixed at zero.
    pub(crate) fn get_or_insert_row(
        &mut self,
        row_indices: &mut HashMap<RamEntry, usize>,
        entry: RamEntry,
        op: Op,
    ) -> usize {
        *row_indices.entry(entry.key()).or_insert_with(|| {
            for rows in &mut self.groups {
                rows.push(TableRow::new(entry, op, ParameterValue::Fixed(0.0)));
            }
            self.groups[0].len() - 1
        })
    }

    /// Adds the element `index` of theta to the value of a row. Where that element is zero the model is unchanged.
    pub(crate) fn add_parameter_to_row(&mut self, group: usize, row: usize, index: usize) {
        let value = &mut self.groups[group][row].value;
        *value = value.add_parameter(index);
    }
}
