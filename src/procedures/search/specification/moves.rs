//! The moves of a search: the candidates that its options allow it to free.

use std::ops::Range;

use super::Search;
use crate::base::error::{Error, Result, format_nearest_hint};
use crate::estimation::inference::FreedParameter;
use crate::model::parameter_table::{ParameterTable, ParameterValue, TableRow};
use crate::model::spec::Term;
use crate::procedures::search::candidates::{Candidate, list_candidates};

/// One binary decision of a search: freeing a candidate in one group or in all groups.
pub(super) struct Move {
    pub candidate: Candidate,
    pub groups: Range<usize>,
    /// The candidate's parameters in each of `groups`.
    pub releases: Vec<FreedParameter>,
}

impl Search {
    /// The candidates that the options allow and that are zero in `parameter_table`.
    pub(super) fn list_moves(&self, parameter_table: &ParameterTable) -> Result<Vec<Move>> {
        let mut allowed = list_candidates(parameter_table)?;
        let row_indices = parameter_table.index_rows_by_entry();
        if self.terms.is_empty() {
            allowed.retain(|candidate| self.kinds.contains(&candidate.kind));
        } else {
            allowed.retain(|candidate| self.terms.iter().any(|term| contains_term(candidate, term, parameter_table)));
        }
        let group_count = parameter_table.groups.len();
        let groups_per_move = if self.across_groups { group_count } else { 1 };
        // A label may constrain the parameter to equal others, or occur in a definition.
        let is_zero = |row: &TableRow| row.value == ParameterValue::Fixed(0.0) && row.label.is_none();
        let mut moves = Vec::new();
        for groups in (0..group_count).step_by(groups_per_move).map(|first| first..first + groups_per_move) {
            for candidate in &allowed {
                let in_group = |group| candidate.entries.iter().map(move |&entry| (group, entry));
                let releases: Vec<FreedParameter> = groups.clone().flat_map(in_group).collect();
                let mut rows = releases.iter().filter_map(|(group, entry)| {
                    Some(&parameter_table.groups[*group][*row_indices.get(&entry.key())?])
                });
                if rows.all(is_zero) {
                    moves.push(Move { candidate: candidate.clone(), groups: groups.clone(), releases });
                }
            }
        }
        Ok(moves)
    }

    /// Rejects a listed term that is not among the `usable` moves.
    pub(super) fn validate_terms<'a>(
        &self,
        parameter_table: &ParameterTable,
        usable: impl Iterator<Item = &'a Move> + Clone,
    ) -> Result<()> {
        let is_usable = |term: &&Term| {
            usable.clone().any(|usable_move| contains_term(&usable_move.candidate, term, parameter_table))
        };
        let Some(term) = self.terms.iter().find(|term| !is_usable(term)) else { return Ok(()) };
        let unknown =
            [&term.lhs, &term.rhs].into_iter().find(|name| !name.is_empty() && !parameter_table.names.contains(name));
        let message = match unknown {
            Some(name) => {
                let hint = format_nearest_hint(name, parameter_table.names.iter().map(String::as_str));
                format!("in `{term}`, {name} is not a variable of the model{hint}")
            }
            None => format!(
                "`{term}` cannot be freed; list only loadings, covariances and regressions that are now zero and \
                 would be identified, as the modification indices do"
            ),
        };
        Err(Error::argument("candidates", message))
    }
}

fn contains_term(candidate: &Candidate, term: &Term, parameter_table: &ParameterTable) -> bool {
    candidate.op() == term.op && candidate.terms(parameter_table).iter().any(|other| other.same_parameter(term))
}
