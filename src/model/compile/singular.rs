//! Detection of variances fixed at zero that make the implied covariance matrix singular for all parameter values.
//!
//! A variable without a residual is an exact function of its predictors. If there are more such equations than
//! factors in them, eliminating the factors leaves an exact relation among observed variables. So each equation
//! requires a distinct factor, which is a bipartite matching problem (Hall, 1935).

use super::ParameterTableBuilder;
use crate::base::error::Result;
use crate::base::text::{format_group_suffix, join_with_and};
use crate::model::parameter_table::{ParameterValue, RamEntry, TableRow};

impl ParameterTableBuilder<'_> {
    pub(super) fn reject_singular_covariance(&self) -> Result<()> {
        let table = &self.table;
        for (group, rows) in table.groups.iter().enumerate() {
            let is_zero = |row: &TableRow| row.value == ParameterValue::Fixed(0.0);
            let mut has_residual = vec![false; table.names.len()];
            // Sampling within clusters gives the cluster means a variance, even if the between parts have none.
            for (_, between) in table.layouts[0].list_split_variables() {
                has_residual[between] = true;
            }
            let mut equation_factors: Vec<Vec<usize>> = vec![Vec::new(); table.names.len()];
            for factor in table.factors() {
                equation_factors[factor].push(factor);
            }
            for row in rows.iter().filter(|row| !is_zero(row)) {
                match row.entry {
                    RamEntry::Covariance(a, b) => {
                        has_residual[a] = true;
                        has_residual[b] = true;
                    }
                    RamEntry::Path { to, from } if table.factors().contains(&from) => equation_factors[to].push(from),
                    _ => {}
                }
            }
            let mut matching = BipartiteMatching {
                matched_variables: vec![None; equation_factors.len()],
                equation_factors,
                visited_factors: Vec::new(),
            };
            for (index, row) in rows.iter().enumerate() {
                let Some(variable) = row.entry.variance_variable().filter(|&variable| !has_residual[variable]) else {
                    continue;
                };
                matching.visited_factors.clear();
                if matching.augment(variable) {
                    continue;
                }
                let mut dependent_variables: Vec<usize> = matching
                    .visited_factors
                    .iter()
                    .filter_map(|&factor| matching.matched_variables[factor])
                    .chain([variable])
                    .collect();
                dependent_variables.sort_unstable();
                return Err(self.syntax_location(group * rows.len() + index).into_error(format!(
                    "with the (residual) variance of {} at 0{}, an observed variable is constant or an exact \
                     function of others, so the implied covariance matrix is always singular; free {}",
                    join_with_and(&table.variable_names(&dependent_variables)),
                    format_group_suffix(&table.group_labels[group]),
                    if dependent_variables.len() == 1 { "that variance" } else { "one of those variances" },
                )));
            }
        }
        Ok(())
    }
}

struct BipartiteMatching {
    /// The factors in each variable's equation.
    equation_factors: Vec<Vec<usize>>,
    /// For each factor, the variable that it is matched to.
    matched_variables: Vec<Option<usize>>,
    /// The factors that the current search has visited.
    visited_factors: Vec<usize>,
}

impl BipartiteMatching {
    /// Searches for an augmenting path that matches `variable` to a factor. Returns whether one exists.
    fn augment(&mut self, variable: usize) -> bool {
        for index in 0..self.equation_factors[variable].len() {
            let factor = self.equation_factors[variable][index];
            if self.visited_factors.contains(&factor) {
                continue;
            }
            self.visited_factors.push(factor);
            if self.matched_variables[factor].is_none_or(|matched| self.augment(matched)) {
                self.matched_variables[factor] = Some(variable);
                return true;
            }
        }
        false
    }
}
