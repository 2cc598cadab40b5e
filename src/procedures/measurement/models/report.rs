//! Formats the comparison of a scoring key's CFA, ESEM and bifactor models as a report.

use std::fmt;

use super::{KeyedFit, KeyedFits};
use crate::analysis::GroupFit;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{format_group_suffix, format_name_list};
use crate::fit_index::{FitIndices, Version, tabulate_conventional};
use crate::moments::LabelledMatrix;
use crate::procedures::measurement::Reliability;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// One group of one model that converged.
struct ModelColumn<'a> {
    model: &'a KeyedFit,
    group: &'a GroupFit,
    loadings: Option<LabelledMatrix>,
    is_exploratory: bool,
}

impl ModelColumn<'_> {
    fn loading(&self, item: &str, factor: &str) -> Option<f64> {
        self.loadings.as_ref()?.get(item, factor)
    }

    fn factors(&self) -> &[String] {
        &self.group.factor_covariances().rows
    }
}

impl KeyedFits {
    /// The fit indices, factor correlations, loadings and reliability of all models, side by side.
    pub fn report(&self) -> Report {
        let first_fit = self.models.iter().find_map(|model| model.fit.as_ref());
        let mut report = Report::new("Models of a key")
            .facts([cells!["Items", self.key.items().len()], cells!["Factors", self.key.factors().join(", ")]])
            .facts(
                first_fit
                    .into_iter()
                    .flat_map(|fit| [cells!["Cases", fit.n()], cells!["Estimator", fit.estimator_name()]]),
            )
            .reference_group(first_fit.and_then(|fit| fit.reference_group()))
            .warnings(self.warnings())
            .table(self.build_fit_table())
            .tables(tabulate_conventional("Model", self.named_indices()));
        for (index, group) in first_fit.iter().flat_map(|fit| fit.groups()).enumerate() {
            let columns: Vec<ModelColumn> =
                self.models.iter().filter_map(|model| create_column(model, index)).collect();
            if let Some(label) = group.label() {
                report = report.section(format!("Group {label}"));
            }
            let mut tables = vec![
                build_summary_table(&columns, index),
                self.build_correlation_table(&columns),
                self.build_main_loading_table(&columns),
            ];
            tables.extend(
                columns.iter().filter(|column| column.is_exploratory).map(|column| self.build_pattern_table(column)),
            );
            tables.push(build_reliability_table(&columns, index));
            if !columns.is_empty() {
                report = report.tables(tables.into_iter().filter(|table| !table.is_empty()));
            }
        }
        report
    }

    /// The warnings about the data, the key and each model.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> = self.diagnostics.iter().map(ToString::to_string).collect();
        if !self.unmarked.is_empty() {
            let items = format_name_list(&self.unmarked);
            warnings.push(format!(
                "Taken as reversed, though the key does not mark them, since they run against their scales: {items}."
            ));
        }
        if !self.wrongly_marked.is_empty() {
            let items = format_name_list(&self.wrongly_marked);
            warnings.push(format!(
                "Not taken as reversed, though the key marks them, since they run with their scales and may have been \
                 recoded: {items}."
            ));
        }
        for model in &self.models {
            let prefix_model_name = |text: String| format!("{}: {text}", model.name);
            warnings.extend(model.failure.iter().map(|failure| prefix_model_name(format!("not fitted. {failure}"))));
            let Some(fit) = &model.fit else { continue };
            for diagnostic in fit.diagnostics().iter().filter(|diagnostic| !self.diagnostics.contains(diagnostic)) {
                let warning = if matches!(diagnostic, Diagnostic::Kurtosis { .. }) {
                    diagnostic.to_string()
                } else {
                    prefix_model_name(diagnostic.to_string())
                };
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
            if fit.is_converged() {
                warnings
                    .extend(model.matches.iter().filter_map(|name| name.format_warning(fit)).map(prefix_model_name));
            }
        }
        warnings
    }

    fn build_fit_table(&self) -> Table {
        let all_indices = || self.models.iter().filter_map(|model| model.fit.as_ref()?.indices());
        let information_criteria: &[&str] =
            if all_indices().any(|indices| indices.bic.is_some()) { &["AIC", "BIC"] } else { &[] };
        let build_row = |model: &KeyedFit| {
            let indices = model.fit.as_ref().and_then(|fit| fit.indices());
            let mut row = vec![Cell::text(&model.name)];
            row.extend(indices.map_or_default(|indices| {
                let index_set = indices.leading();
                let mut cells = Vec::from(cells![
                    Cell::fixed(index_set.chisq, 2),
                    Cell::fixed(index_set.df, 0),
                    Cell::p(index_set.pvalue),
                    Cell::bounded(index_set.cfi, 3),
                    Cell::bounded(index_set.tli, 3),
                    Cell::bounded(index_set.rmsea, 3),
                    Cell::bounded(index_set.srmr, 3),
                ]);
                cells.extend([indices.aic, indices.bic].map(|value| Cell::fixed(value, 1)));
                cells
            }));
            row.resize(8 + information_criteria.len(), Cell::fixed(None, 0));
            row.push(Cell::text(match &model.fit {
                None => "not fitted",
                Some(fit) if !fit.is_converged() => "not converged",
                Some(fit) if !fit.is_admissible() => "inadmissible",
                Some(_) => "admissible",
            }));
            row
        };
        let table = Table::new("Fit", ["Model", "χ²", "df", "p", "CFI", "TLI", "RMSEA", "SRMR"])
            .columns(information_criteria)
            .columns(["Solution"])
            .rows(self.models.iter().map(build_row));
        let find_names = |version| {
            let models = self.named_indices().filter(|(_, indices)| indices.leading().version == version);
            models.map(|(name, _)| name).collect::<Vec<_>>()
        };
        let scaled_names = find_names(Version::Scaled);
        let robust_note = "CFI, TLI and RMSEA are robust, and χ² is the estimator's own.";
        match (find_names(Version::Robust).is_empty(), scaled_names.is_empty()) {
            (true, true) => table,
            (true, false) => table.note("χ², CFI, TLI and RMSEA are scaled."),
            (false, true) => table.note(robust_note),
            (false, false) => table.note(robust_note).note(format!(
                "These models have only scaled indices, which do not compare with robust ones: {}.",
                scaled_names.join(", ")
            )),
        }
    }

    fn named_indices(&self) -> impl Iterator<Item = (&str, &FitIndices)> {
        self.models.iter().filter_map(|model| Some((model.name.as_str(), model.fit.as_ref()?.indices()?)))
    }

    fn build_correlation_table(&self, columns: &[ModelColumn]) -> Table {
        let is_oblique =
            |column: &&ModelColumn| column.model.summaries.iter().any(|summary| summary.mean_correlation.is_some());
        let (names, matrices): (Vec<_>, Vec<_>) = columns
            .iter()
            .filter(is_oblique)
            .map(|column| (&column.model.name, column.group.factor_correlations()))
            .unzip();
        let factors = if names.is_empty() { Vec::new() } else { self.key.factors() };
        let pairs = factors.iter().enumerate().flat_map(|(k, a)| factors[k + 1..].iter().map(move |b| (a, b)));
        pairs.fold(Table::new("Factor correlations", ["Factors"]).columns(names), |table, (a, b)| {
            let cells =
                matrices.iter().map(|matrix| Cell::bounded(matrix.as_ref().and_then(|matrix| matrix.get(a, b)), 2));
            table.named_row(format!("{a} with {b}"), cells)
        })
    }

    fn build_main_loading_table(&self, columns: &[ModelColumn]) -> Table {
        let general = self.key.general_factor_name();
        let has_general = |column: &ModelColumn| column.factors().contains(&general);
        let mut table = columns.iter().fold(Table::new("Standardised main loadings", ["Item"]), |table, column| {
            if has_general(column) {
                table.group(&column.model.name, ["General", "Specific"])
            } else {
                table.columns([&column.model.name])
            }
        });
        for factor in self.key.factors() {
            table = table.section(factor);
            for item in self.key.items_of(factor).unwrap_or_default() {
                let cells = columns.iter().flat_map(|column| {
                    let factors = has_general(column).then_some(general.as_str()).into_iter().chain([factor]);
                    factors.map(move |factor| Cell::bounded(column.loading(item, factor), 2))
                });
                table = table.named_row(self.format_item_name(item), cells);
            }
        }
        if self.key.items().iter().any(|item| self.key.is_reversed(item)) {
            table.note("(R) is a reversed item.")
        } else {
            table
        }
    }

    fn build_pattern_table(&self, column: &ModelColumn) -> Table {
        let title = format!(
            "Standardised loadings of the {}{}",
            column.model.name,
            format_group_suffix(&column.group.label().map(str::to_owned))
        );
        let table = Table::new(title, ["Item"]).columns(column.factors()).bold_meaning("the key's loadings");
        self.key.items().into_iter().fold(table, |table, item| {
            let cell = |factor: &String| {
                Cell::bounded(column.loading(item, factor), 2).bold_if(self.key.weight(item, factor) != 0.0)
            };
            table.named_row(self.format_item_name(item), column.factors().iter().map(cell))
        })
    }

    fn format_item_name(&self, item: &str) -> String {
        if self.key.is_reversed(item) { format!("{item} (R)") } else { item.to_owned() }
    }
}

fn create_column(model: &KeyedFit, group: usize) -> Option<ModelColumn<'_>> {
    let fit = model.converged()?;
    let group = fit.groups().get(group)?;
    Some(ModelColumn {
        model,
        group,
        loadings: group.standardised_loadings(),
        is_exploratory: !fit.rotations().is_empty(),
    })
}

fn build_summary_table(columns: &[ModelColumn], group: usize) -> Table {
    let table = Table::new("Sizes of the standardised estimates", ["Model"])
        .group("Mean loading", ["General", "Main", "Cross"])
        .columns(["Largest cross-loading", "Mean correlation"]);
    let summaries = columns.iter().filter_map(|column| Some((&column.model.name, column.model.summaries.get(group)?)));
    summaries.fold(table, |table, (name, summary)| {
        let values = [
            summary.mean_general,
            summary.mean_main,
            summary.mean_cross,
            summary.largest_cross,
            summary.mean_correlation,
        ];
        table.named_row(name, values.map(|value| value.map_or(Cell::empty(), |value| Cell::bounded(value, 2))))
    })
}

fn build_reliability_table(columns: &[ModelColumn], group: usize) -> Table {
    let is_ordinal = columns.first().is_some_and(|column| column.model.reliability.has_ordinal_items);
    let table = Table::new("Reliability", Reliability::headings(true, is_ordinal)).note(Reliability::OMEGA_NOTE);
    let table = columns.iter().fold(table, |table, column| {
        let rows = column.model.reliability.factors().iter().filter(|row| row.group == group);
        table.section(&column.model.name).rows(rows.map(|row| row.format_cells(true, is_ordinal)))
    });
    if is_ordinal {
        table.note("Reversed items are turned first.").note(Reliability::ORDINAL_NOTE)
    } else {
        table.note("Reversed items are turned first, and in the bifactor models all are standardised.")
    }
}

impl fmt::Display for KeyedFits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}
