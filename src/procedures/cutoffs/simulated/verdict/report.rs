//! Formats an assessment of model fit as a report: the category of fit with its evidence, then the simulated cutoffs.

use std::fmt;

use super::summary::format_pair;
use super::{Assessment, DynamicLevel, ResidualCorrelation};
use crate::procedures::cutoffs::ObservedIndex;
use crate::procedures::cutoffs::simulated::misfit_scale::FIT_CATEGORY_THRESHOLDS;
use crate::procedures::cutoffs::simulated::report::{format_index_value, join_nonempty};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// The number of residual correlations in the short report.
const MAX_REPORTED_RESIDUALS: usize = 3;

impl Assessment {
    /// Returns a report of the verdict and its evidence, and then the tailored cutoffs with a plot of the simulated indices.
    pub fn report(&self) -> Report {
        let cutoffs = &self.cutoffs;
        let shown_count = if self.location.is_some() { MAX_REPORTED_RESIDUALS } else { 0 };
        let report = Report::new("Assessment of fit")
            .reference_group(cutoffs.reference_group.as_deref())
            .named_paragraph("assessment", &self.summary)
            .facts(self.list_verdict_facts())
            .tables(self.tabulate_residuals("Largest residual correlations", shown_count));
        if cutoffs.levels.is_empty() {
            return report.paragraph(cutoffs.warnings.join(" "));
        }
        let report = report
            .section("Tailored cutoffs")
            .warnings(&cutoffs.warnings)
            .table(cutoffs.tabulate_cutoffs())
            .paragraph(&self.fixed_rules);
        cutoffs.add_plot(report).facts(cutoffs.list_facts())
    }

    /// The [`report`](Self::report), followed by the error rates of all cutoffs, the z-test of every residual
    /// correlation, and the tests that need no simulation.
    pub fn detailed_report(&self) -> Report {
        let mut report = self.report().section("Details");
        if !self.cutoffs.levels.is_empty() {
            report = self.cutoffs.add_details(report.table(self.table()));
        }
        let report = report.tables(self.tabulate_residuals("Residual correlations", usize::MAX));
        match &self.appraisal {
            Some(appraisal) => report.append(appraisal.report()),
            None => report,
        }
    }

    /// Returns a table of each index with its tailored cutoff of exact fit, and the fixed cutoff's false-positive rate.
    pub fn table(&self) -> Table {
        let cutoffs = &self.cutoffs;
        let create_row = |index: &ObservedIndex| {
            let null_cutoff = cutoffs.levels.first()?.index(&index.name)?;
            Some(cells![
                &index.label,
                format_index_value(index.value),
                null_cutoff.format_value(),
                cutoffs.format_pvalue(index),
                format_index_value(index.fixed_cutoff),
                Cell::percent(null_cutoff.fixed_rejection_rate, 0)
            ])
        };
        Table::new("Fit against tailored cutoffs", ["Index", "Observed"])
            .group("Tailored", ["Cutoff", "p"])
            .group("Fixed", ["Cutoff", "False positives"])
            .rows(cutoffs.indices.iter().filter_map(create_row))
            .note(
                "The tailored cutoff is that of exact fit. The last column is how often the fixed cutoff would reject \
                 this model if it were true.",
            )
    }

    /// Returns labelled lines for the misfit's scale, its sources and the Dynamic Fit Index level.
    fn list_verdict_facts(&self) -> Vec<[String; 2]> {
        let mut summary_rows = Vec::new();
        if let Some(misfit) = self.misfit {
            let bounds =
                FIT_CATEGORY_THRESHOLDS.map(|(bound, name)| format!("{name} up to {}", Cell::bounded(bound, 2)));
            let communality = Cell::bounded(misfit.mean_communality, 2);
            let scale = format!("unbiased SRMR over the mean communality ({communality}); {}", bounds.join(", "));
            summary_rows.push(["Size".to_owned(), scale]);
        }
        if let Some(location) = self.location {
            let changes = [
                ("the ESEM", location.esem_proportion),
                ("one more factor", location.one_factor_proportion),
                ("two more", location.two_factor_proportion),
                ("three residuals", location.residual_proportion),
            ];
            let estimated_changes = changes.into_iter().filter(|(_, proportion)| proportion.is_some());
            let text = join_nonempty(
                estimated_changes.map(|(change, proportion)| format!("{change} {}", Cell::percent(proportion, 0))),
            );
            summary_rows.extend(text.map(|text| ["Removed by".to_owned(), text]));
        }
        summary_rows
            .extend(self.dynamic_level.map(|level| ["Dynamic level".to_owned(), self.describe_dynamic_level(level)]));
        summary_rows
    }

    fn describe_dynamic_level(&self, dynamic_level: DynamicLevel) -> String {
        let describe = |level: usize| self.cutoffs.levels.get(level).map_or("", |level| level.description.as_str());
        match dynamic_level {
            DynamicLevel::Met { level: 0 } => "0: most indices are as if the model were true".to_owned(),
            DynamicLevel::Met { level } => format!("{level}: less misfit than {}", describe(level)),
            DynamicLevel::Exceeded { level: 0 } => "above 0; no higher level has cutoffs".to_owned(),
            DynamicLevel::Exceeded { level } => format!("above {level}: does not rule out {}", describe(level)),
        }
    }

    fn tabulate_residuals(&self, title: &str, max_count: usize) -> Option<Table> {
        let create_row = |residual: &ResidualCorrelation| {
            let estimate = residual.estimate;
            cells![
                format_pair(residual),
                Cell::bounded(estimate.value, 3),
                Cell::fixed(estimate.z(), 2),
                Cell::p(estimate.pvalue())
            ]
        };
        let rows = self.residuals.iter().take(max_count).map(create_row);
        Some(Table::new(title, ["Pair", "Residual", "z", "p"]).rows(rows)).filter(|table| !table.is_empty())
    }
}

impl fmt::Display for Assessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
