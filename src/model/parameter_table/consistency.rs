//! Structural validation of a solution that was read from a file.

use std::collections::HashSet;

use super::{ParameterTable, ParameterValue, RamEntry, Solution, TableRow};
use crate::base::limits;

impl Solution {
    /// Whether every index is in range and the table has every entry that compilation produces.
    pub fn is_consistent(&self) -> bool {
        let table = &self.table;
        table.is_consistent()
            && self.theta.len() == table.parameters.len()
            && self.covariates.len() == table.groups.len()
            && self.covariates.iter().all(|moments| {
                let count = table.covariates().len();
                moments.covariance.shape() == (count, count)
                    && moments.means.len() == if table.layouts[0].has_means() { count } else { 0 }
            })
    }
}

impl ParameterTable {
    fn is_consistent(&self) -> bool {
        let Some(first) = self.layouts.first() else { return false };
        let has_valid_dimensions =
            self.layouts.iter().all(|layout| layout.is_consistent() && layout.has_same_moments(first))
                && [self.groups.len(), self.group_labels.len()] == [self.layouts.len(); 2]
                && self.names.starts_with(&[first.variables(), first.conditioned_on()].concat())
                && self.factors().len() <= limits::FACTORS
                && self.groups[0].len() <= limits::PARAMETERS;
        if !has_valid_dimensions {
            return false;
        }
        let entries: HashSet<RamEntry> = self.groups[0].iter().map(|row| row.entry.key()).collect();
        entries.len() == self.groups[0].len()
            && self.groups.iter().all(|rows| {
                rows.iter().map(|row| row.entry).eq(self.groups[0].iter().map(|row| row.entry))
                    && rows.iter().all(|row| self.is_row_valid(row, &entries))
            })
            && (0..self.names.len()).all(|variable| entries.contains(&RamEntry::Covariance(variable, variable)))
            && self.are_blocks_valid(&entries)
            && self.are_rotation_sets_valid()
    }

    fn is_row_valid(&self, row: &TableRow, entries: &HashSet<RamEntry>) -> bool {
        let (a, b) = row.entry.variables();
        let variables = || std::iter::once(a).chain(b);
        let is_valid_entry = match row.entry {
            RamEntry::Threshold { variable, position } => self.threshold_positions(variable).contains(&position),
            RamEntry::Scale(item) => self.is_ordinal(item),
            RamEntry::Intercept(_) => self.layouts[0].has_means(),
            _ => true,
        };
        let is_valid_value = match row.value {
            ParameterValue::Sample => variables().all(|variable| self.covariates().contains(&variable)),
            ParameterValue::Derived => {
                row.entry.variance_variable().is_some_and(|item| entries.contains(&RamEntry::Scale(item)))
            }
            _ => row.value.terms().all(|(index, _)| index < self.parameters.len()),
        };
        variables().all(|variable| variable < self.names.len()) && is_valid_entry && is_valid_value
    }

    fn are_blocks_valid(&self, entries: &HashSet<RamEntry>) -> bool {
        let mut seen_factors = HashSet::new();
        for block in &self.blocks {
            if self.parameters.is_empty() || !(1..block.items.len()).contains(&block.factors.len()) {
                return false;
            }
            for &from in &block.factors {
                let has_loading =
                    |&to: &usize| to < self.observed_count() && entries.contains(&RamEntry::Path { to, from });
                if !self.factors().contains(&from) || !seen_factors.insert(from) || !block.items.iter().all(has_loading)
                {
                    return false;
                }
            }
        }
        true
    }

    /// Whether each block of each group is in exactly one rotation set, whose blocks have equal factor counts.
    fn are_rotation_sets_valid(&self) -> bool {
        let factor_count = |block: usize| self.blocks.get(block).map(|block| block.factors.len());
        let mut seen_members = HashSet::new();
        for set in &self.rotation_sets {
            let Some(expected) = set.first().and_then(|member| factor_count(member.block)) else { return false };
            for member in set {
                if member.group >= self.groups.len()
                    || factor_count(member.block) != Some(expected)
                    || !seen_members.insert(member)
                {
                    return false;
                }
            }
        }
        seen_members.len() == self.blocks.len() * self.groups.len()
    }
}
