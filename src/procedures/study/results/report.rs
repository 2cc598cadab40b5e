//! Formats the results of a Monte Carlo study as a report: convergence, rejection rates, eta-squared and parameter
//! recovery. A `StudyCell` is one model in one condition; a `Cell` is a table entry, and `Cell::bounded` formats a
//! proportion without its leading zero.

use std::collections::BTreeMap;
use std::fmt;

use super::tables::get_parameter_kind;
use super::{Accuracy, Rate, Response, Results, StudyCell};
use crate::procedures::study::EtaSquared;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// The design factors that set the population's numbers of latent factors and of items.
const MODEL_SIZE_FACTORS: [&str; 2] = ["factors", "items_per_factor"];
/// An interaction is reported if its eta-squared is at least this for some rate.
const MIN_REPORTED_INTERACTION: f64 = 0.05;

impl Results {
    /// A summary: each model's convergence, its rates and figure by sample size and model size, and eta-squared.
    pub fn report(&self) -> Report {
        let summary = &self.summary;
        let summary_rows = [
            cells!["Conditions", summary.condition_count()],
            cells!["Replications of each", summary.replications],
            cells!["Fits", self.outcomes.len() * summary.replications],
            cells!["Seed", summary.seed.to_string()],
        ];
        let rules = summary.rules.iter().map(|rule| cells![rule.names.join(", "), &rule.description]);
        let mut report = Report::new(&summary.title)
            .warnings(self.warnings())
            .facts(summary_rows)
            .table(self.create_overview_table());
        if !summary.rules.is_empty() {
            report = report.table(Table::new("Rules", ["Decision", "Rejects if"]).rows(rules));
        }
        let effects = self.eta_squared(&summary.eta_squared_within).unwrap_or_default();
        #[cfg(feature = "report")]
        let mut figures = self.prepare_figures();
        for (model, name) in summary.models.iter().enumerate() {
            let tables =
                [self.summarise_rates(model), self.summarise_effects(name, &effects), self.summarise_recovery(model)];
            report =
                report.section(format!("Model {name}")).tables(tables.into_iter().filter(|table| !table.is_empty()));
            #[cfg(feature = "report")]
            if let Some(render) = figures.next() {
                report = report.figure(render);
            }
        }
        report
    }

    /// The caveats of the rates: conditions that are missing, and fits that are excluded.
    pub fn warnings(&self) -> Vec<String> {
        let summary = &self.summary;
        let mut warnings = Vec::new();
        if self.is_partial() {
            let done = self.outcomes.len() / summary.models.len();
            warnings.push(format!("these results have only {done} of the {} conditions", summary.condition_count()));
        }
        for (model, name) in summary.models.iter().enumerate() {
            let sum_counts = |count: fn(&StudyCell<'_>) -> usize| {
                self.iter_model_cells(model).map(|cell| count(&cell)).sum::<usize>()
            };
            let fit_count = sum_counts(|cell| cell.summary.replications);
            let unconverged = sum_counts(|cell| cell.unconverged);
            if unconverged > 0 {
                warnings.push(format!(
                    "{unconverged} of the {fit_count} fits of {name} did not converge, and are in no rate"
                ));
            }
            if let Some((cell, reason)) =
                self.iter_model_cells(model).find_map(|cell| Some((cell, cell.outcome.first_failure.as_ref()?)))
            {
                let failed = sum_counts(|cell| cell.failed);
                let levels = cell.levels();
                warnings.push(format!(
                    "{failed} of the {fit_count} fits of {name} failed, and are in no rate; the first, where {levels}: {reason}"
                ));
            }
        }
        warnings
    }

    /// Whether `model` fits every population exactly, or none. `None` if it fits only some, or that is unknown.
    pub(super) fn is_correct(&self, model: usize) -> Option<bool> {
        let mut exact_fits =
            self.iter_model_cells(model).map(|cell| cell.misfit.map(|misfit| misfit.discrepancy == 0.0));
        let first = exact_fits.next()??;
        exact_fits.all(|other| other == Some(first)).then_some(first)
    }

    pub(super) fn get_rate_label(&self, model: usize) -> &'static str {
        match self.is_correct(model) {
            Some(true) => "False-positive rate",
            Some(false) => "True-positive rate",
            None => "Rejection rate",
        }
    }

    /// The factors, besides the sample size, that have several levels.
    fn iter_varied_factors(&self) -> impl Iterator<Item = usize> {
        (0..self.summary.factors.len() - 1).filter(|&factor| self.summary.factors[factor].levels.len() > 1)
    }

    /// Returns the factors for the columns and for the rows of a figure's panels.
    pub(super) fn select_panel_factors(&self) -> (Vec<usize>, Vec<usize>) {
        let is_size = |&factor: &usize| MODEL_SIZE_FACTORS.contains(&self.summary.factors[factor].name.as_str());
        let (mut columns, others): (Vec<_>, Vec<_>) = self.iter_varied_factors().partition(is_size);
        let mut others = others.into_iter();
        if columns.is_empty() {
            columns.extend(others.next());
        }
        (columns, others.take(1).collect())
    }

    pub(super) fn format_pooling_note(&self, shown_factors: &[usize]) -> Option<String> {
        let pooled = self.iter_varied_factors().filter(|factor| !shown_factors.contains(factor));
        let names: Vec<&str> = pooled.map(|factor| self.summary.factors[factor].name.as_str()).collect();
        (!names.is_empty()).then(|| format!("Pooled over {}.", names.join(", ")))
    }

    fn create_overview_table(&self) -> Table {
        let rows = self.summary.models.iter().enumerate().map(|(model, name)| {
            let pool_rates = |rate: fn(&StudyCell<'_>) -> Rate| {
                Cell::percent(self.iter_model_cells(model).map(|cell| rate(&cell)).sum::<Rate>().value(), 2)
            };
            let population_rmseas = || self.iter_model_cells(model).filter_map(|cell| cell.misfit?.rmsea);
            cells![
                name,
                pool_rates(|cell| Rate { count: cell.converged, of: cell.summary.replications }),
                pool_rates(|cell| Rate { count: cell.heywood, of: cell.converged }),
                pool_rates(|cell| cell.aic_choices),
                pool_rates(|cell| cell.bic_choices),
                Cell::bounded(population_rmseas().reduce(f64::min), 3),
                Cell::bounded(population_rmseas().reduce(f64::max), 3),
            ]
        });
        Table::new("Models", ["Model", "Converged", "Heywood"])
            .group("Chosen by", ["AIC", "BIC"])
            .group("Population RMSEA", ["Least", "Greatest"])
            .rows(rows)
    }

    /// Returns the factors that the summary tables are split by, with the sample size last.
    fn select_shown_factors(&self) -> Vec<usize> {
        let (columns, rows) = self.select_panel_factors();
        [columns, rows, vec![self.summary.factors.len() - 1]].concat()
    }

    /// Adds the rows that `create_rows` returns for the cells of each sample size to `table`, with a section for each
    /// combination of the other shown factors.
    fn add_rows_by_sample_size(
        &self,
        mut table: Table,
        model: usize,
        create_rows: impl Fn(&[StudyCell<'_>]) -> Vec<Vec<Cell>>,
    ) -> Table {
        let shown_factors = self.select_shown_factors();
        let mut section = String::new();
        for (level_indices, cells) in self.group_cells(model, &shown_factors) {
            let Some((&size_index, outer_indices)) = level_indices.split_last() else { continue };
            let label = self.format_levels(&shown_factors, outer_indices);
            if label != section {
                section = label.clone();
                table = table.section(label);
            }
            let n = &self.summary.factors[shown_factors[outer_indices.len()]].levels[size_index];
            for row in create_rows(&cells) {
                table = table.named_row(n.to_cell(), row);
            }
        }
        match self.format_pooling_note(&shown_factors) {
            Some(note) => table.note(note),
            None => table,
        }
    }

    fn summarise_rates(&self, model: usize) -> Table {
        let table = Table::new(format!("{}s", self.get_rate_label(model)), ["n"]).columns(self.summary.decisions());
        let decision_count = self.summary.decisions().count();
        let max_monte_carlo_error = Cell::bounded(0.5 / (self.summary.replications as f64).sqrt(), 3);
        let table = self.add_rows_by_sample_size(table, model, |cells| {
            let pool_rates = |decision| cells.iter().map(|cell| cell.rejections[decision]).sum::<Rate>().value();
            let row: Vec<Cell> = (0..decision_count).map(|decision| Cell::bounded(pool_rates(decision), 3)).collect();
            if row.is_empty() { Vec::new() } else { vec![row] }
        });
        table.note(format!(
            "If every fit counts, a condition's rate has a Monte Carlo error of at most {max_monte_carlo_error}."
        ))
    }

    fn summarise_effects(&self, model: &str, effects: &[EtaSquared]) -> Table {
        let mut table = Table::new("Eta-squared of the rejection rates", ["Term"]).columns(self.summary.decisions());
        let is_shown =
            |effect: &&EtaSquared| effect.model == model && matches!(effect.response, Response::RejectionRate(_));
        let effects: Vec<&EtaSquared> = effects.iter().filter(is_shown).collect();
        for stratum in effects.chunk_by(|a, b| a.within == b.within) {
            let levels = self.summary.eta_squared_within.iter().zip(&stratum[0].within);
            let levels: Vec<String> = levels.map(|(name, level)| format!("{name} = {level}")).collect();
            if !levels.is_empty() {
                table = table.section(levels.join(", "));
            }
            let term_count = stratum.len() / self.summary.decisions().count();
            for (index, term) in stratum[..term_count].iter().enumerate() {
                let get_proportions = || stratum[index..].iter().step_by(term_count).map(|effect| effect.eta_squared);
                if term.factors.len() == 1
                    || get_proportions().flatten().any(|proportion| proportion >= MIN_REPORTED_INTERACTION)
                {
                    table = table.named_row(
                        term.factors.join(" × "),
                        get_proportions().map(|proportion| Cell::bounded(proportion, 2)),
                    );
                }
            }
        }
        table.note(
            "Interactions below .05 for every rule are left out. A dash marks rates that do not vary or are undefined.",
        )
    }

    fn summarise_recovery(&self, model: usize) -> Table {
        let measures = ["|Bias|", "RMSE", "Coverage"];
        let table = Table::new("Recovery of the standardised parameters", ["n", "Kind"])
            .group("Of the generating values", measures)
            .group("Of the limits", measures);
        let table = self.add_rows_by_sample_size(table, model, |cells| {
            let mut recoveries_by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for recovery in cells.iter().flat_map(|cell| &cell.outcome.parameters) {
                let parameter = &recovery.parameter;
                // A standardised value that never has a standard error is a constant.
                if parameter.standardised && recovery.significant.of > 0 {
                    recoveries_by_kind
                        .entry((parameter.term.op, get_parameter_kind(parameter)))
                        .or_default()
                        .push(recovery);
                }
            }
            let rows = recoveries_by_kind.into_iter().map(|((_, kind), recoveries)| {
                let mut row = vec![Cell::text(kind)];
                // Accuracy relative to the data-generating values, then to the pseudo-true values (`limit`).
                row.extend(average_accuracies(recoveries.iter().filter_map(|recovery| recovery.generating).collect()));
                row.extend(average_accuracies(recoveries.iter().filter_map(|recovery| recovery.limit).collect()));
                row
            });
            rows.collect()
        });
        table.note("Means over parameters. A limit is the estimate from the population's own moments.")
    }
}

/// Returns the mean absolute bias, the mean RMSE and the pooled coverage of `accuracies`.
fn average_accuracies(accuracies: Vec<Accuracy>) -> [Cell; 3] {
    let count = accuracies.len() as f64;
    let bias = accuracies.iter().map(|accuracy| accuracy.bias.abs()).sum::<f64>() / count;
    let rmse = accuracies.iter().map(|accuracy| accuracy.rmse).sum::<f64>() / count;
    let coverage = accuracies.iter().map(|accuracy| accuracy.coverage).sum::<Rate>().value();
    [Some(bias), Some(rmse), coverage].map(|value| Cell::bounded(value, 3))
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
