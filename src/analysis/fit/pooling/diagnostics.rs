//! The diagnostics of a pooled fit: those of its solution, of its tables, and of the pooling itself.

use std::mem::discriminant;

use super::Pooling;
use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::model::parameter_table::Solution;

/// A table whose matched factor has a lower congruence with the first table's has probably reached another minimum.
const MIN_CONGRUENCE: f64 = 0.9;

impl Pooling {
    pub(super) fn collect_diagnostics(&self, solution: &Solution) -> Vec<Diagnostic> {
        let first = &self.tables[0];
        let mut diagnostics = solution.check_admissibility();
        let inadmissible_tables = self.list_table_numbers(|table| !table.is_admissible());
        if inadmissible_tables.len() == self.tables.len() && !diagnostics.iter().any(Diagnostic::is_inadmissible) {
            diagnostics.extend(first.diagnostics().iter().filter(|diagnostic| diagnostic.is_inadmissible()).cloned());
        }
        if !self.excluded_numbers.is_empty() {
            diagnostics.push(Diagnostic::TablesNotConverged { tables: self.excluded_numbers.clone() });
        }
        if !inadmissible_tables.is_empty() {
            diagnostics.push(Diagnostic::InadmissibleTables { tables: inadmissible_tables });
        }
        let dissimilar_tables = self.list_table_numbers(|table| has_dissimilar_factor(table, first));
        if !dissimilar_tables.is_empty() {
            diagnostics.push(Diagnostic::DissimilarFactors { tables: dissimilar_tables });
        }
        if self.tables.iter().all(|table| has_same_moments(table, first)) {
            diagnostics.push(Diagnostic::IdenticalTables);
        }
        if self.original_row_count > 0 {
            diagnostics.push(Diagnostic::OriginalRowsDropped { count: self.original_row_count });
        }

        // Each other kind of diagnostic is reported for the first table that has it.
        for table in &self.tables {
            let known_kinds: Vec<_> = diagnostics.iter().map(discriminant).collect();
            let new_diagnostics = table.diagnostics().iter().filter(|diagnostic| {
                let describes_solution =
                    diagnostic.is_inadmissible() || matches!(diagnostic, Diagnostic::AtBound { .. });
                !describes_solution && !known_kinds.contains(&discriminant(diagnostic))
            });
            diagnostics.extend(new_diagnostics.cloned());
        }
        diagnostics
    }

    fn list_table_numbers(&self, predicate: impl Fn(&Fit) -> bool) -> Vec<usize> {
        let tables = self.tables.iter().zip(&self.table_numbers);
        tables.filter(|(table, _)| predicate(table)).map(|(_, &number)| number).collect()
    }
}

fn has_dissimilar_factor(table: &Fit, reference: &Fit) -> bool {
    table.rotations().iter().zip(reference.rotations()).any(|(rotation, reference)| {
        let mut columns = rotation.rotated.loadings.column_iter().zip(reference.rotated.loadings.column_iter());
        columns.any(|(actual, expected)| actual.dot(&expected) < MIN_CONGRUENCE * actual.norm() * expected.norm())
    })
}

fn has_same_moments(table: &Fit, reference: &Fit) -> bool {
    let mut groups = table.unchecked_statistics().groups.iter().zip(&reference.unchecked_statistics().groups);
    groups.all(|(actual, expected)| actual.sample == expected.sample)
}
