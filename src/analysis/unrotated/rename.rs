//! Renaming the factors of a fit.

use std::collections::HashMap;
use std::sync::Arc;

use super::UnrotatedFit;
use crate::analysis::Prepared;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;

impl UnrotatedFit {
    /// Replaces each factor name that is a key of `names` with its value.
    pub fn rename_factors(&mut self, names: &HashMap<String, String>) -> Result<()> {
        let rename = |name: &str| names.get(name).map_or(name, String::as_str).to_owned();
        let rename_words = |text: &mut String| *text = text.split(' ').map(rename).collect::<Vec<_>>().join(" ");
        let Some(solution) = &mut self.solution else { return Ok(()) };
        let parameter_table = Arc::make_mut(&mut solution.table);
        for name in &mut parameter_table.names {
            *name = rename(name);
        }
        for parameter in &mut parameter_table.parameters {
            rename_words(&mut parameter.name);
        }
        parameter_table.spec = parameter_table.spec.as_ref().map(|spec| Arc::new(spec.rename_variables(rename)));
        for term in &mut self.settings.model.partial {
            *term = term.rename_variables(rename);
        }
        for name in self.settings.model.repeated.iter_mut().flatten() {
            *name = rename(name);
        }
        for diagnostic in &mut self.diagnostics {
            match diagnostic {
                Diagnostic::NotConverged { parameters: texts, .. }
                | Diagnostic::EqualityOverridden { parameters: texts }
                | Diagnostic::UncorrelatedPredictors { factors: texts, .. }
                | Diagnostic::SingularInformation { parameters: texts }
                | Diagnostic::ImproperCovariances { variables: texts, .. } => {
                    for text in texts {
                        rename_words(text);
                    }
                }
                Diagnostic::NegativeVariance { variable: text, .. }
                | Diagnostic::VarianceAtZero { variable: text, .. }
                | Diagnostic::AtBound { parameter: text, .. } => rename_words(text),
                _ => {}
            }
        }
        if let (Some(prepared), Some(spec)) = (&mut self.prepared, &solution.table.spec) {
            let mut analysis = prepared.analysis().clone().with_spec(spec.as_ref().clone());
            analysis.settings = self.settings.clone();
            *prepared =
                Prepared::from_parameter_table(analysis, Arc::clone(&prepared.selection), Arc::clone(&solution.table))?;
        }
        Ok(())
    }
}
