//! Formats the result of a measurement invariance analysis as a report: fit per step, score tests and mean differences.

use super::change::ChenCutoffs;
use super::{ALPHA, InvarianceLevel, InvarianceResult, InvarianceStep};
use crate::base::text::join_items;
use crate::fit_index::tabulate_conventional;
use crate::procedures::comparison::display_as_report;
use crate::procedures::comparison::model_comparison::{FIT_COLUMNS, TEST_COLUMNS, list_diagnostics, list_method_notes};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

const MAX_REPORTED_SCORE_TESTS: usize = 5;

impl InvarianceResult {
    /// Returns the steps' diagnostics, and the reason for each missing test.
    pub fn warnings(&self) -> Vec<String> {
        let models: Vec<_> = self.steps.iter().chain(self.metric_parts.first()).map(|step| &step.model).collect();
        let mut warnings = list_diagnostics(&models);
        for step in self.steps.iter().filter(|step| !step.is_equivalent()) {
            if let Some(Err(reason)) = &step.model.difference {
                warnings.push(format!("the {} step has no test, because {reason}", step.level));
            }
        }
        warnings
    }

    /// Returns a report of the analysis.
    pub fn report(&self) -> Report {
        let report = Report::new("Measurement invariance").facts(self.list_summary_rows()).warnings(self.warnings());
        let conventional =
            tabulate_conventional("Step", self.steps.iter().filter_map(|step| step.model.named_indices()));
        let report = report.table(self.tabulate_sequence()).paragraph(self.describe_conclusion());
        let mut report = report.tables(conventional).tables(self.tabulate_metric_parts());
        if !self.identification.is_empty() {
            report = report.paragraph(self.identification.join(" "));
        }
        report.tables(self.tabulate_score_tests()).tables(self.tabulate_mean_differences())
    }

    fn groups(&self) -> &[crate::analysis::GroupFit] {
        self.steps.first().map_or(&[], |step| step.fit.groups())
    }

    /// Returns the label and value of each line in the report's header: groups, repeated factors and freed parameters.
    fn list_summary_rows(&self) -> Vec<[String; 2]> {
        let sizes = self.groups().iter().map(|group| match group.label() {
            Some(label) => format!("{label} (n = {})", group.n()),
            None => group.n().to_string(),
        });
        let summary_rows = [
            (if self.groups().len() > 1 { "Groups" } else { "Rows" }, join_items(sizes, ", ")),
            ("Reference group", self.groups().first().and_then(|group| group.label()).unwrap_or_default().to_owned()),
            ("Repeated", join_items(self.repeated.iter().map(|series| series.join(" = ")), ", ")),
            ("Left free", join_items(&self.partial, ", ")),
        ];
        summary_rows
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.to_owned(), value])
            .collect()
    }

    fn tabulate_sequence(&self) -> Table {
        let table = tabulate_steps("Steps of invariance", self.steps.iter().map(|step| (step.level.to_string(), step)));
        let ChenCutoffs { cfi, rmsea, metric_srmr: srmr_of_loadings, srmr } =
            ChenCutoffs::from_group_sizes(self.groups().iter().map(|group| group.n()));
        let [cfi, rmsea, srmr_of_loadings, srmr] =
            [cfi, rmsea, srmr_of_loadings, srmr].map(|cutoff| Cell::bounded(cutoff, 3));
        let mut notes = list_method_notes(&self.steps.iter().map(|step| &step.model).collect::<Vec<_>>());
        for [previous, step] in self.steps.array_windows() {
            if let Some(comparison_level) = step.against
                && comparison_level != previous.level
            {
                notes.push(format!("The {} step is tested against the {comparison_level} one.", step.level));
            }
        }
        if !self.identification.is_empty() {
            notes.push("With ordinal items, SRMR does not see thresholds or means.".into());
        }
        let table = notes.into_iter().fold(table, Table::note);
        if self.steps.iter().all(|step| step.change.exceeds_rule_of_thumb.is_none()) {
            return table;
        }
        let table = table.note(format!(
            "Chen's (2007) rule of thumb rejects the metric, scalar or strict step if CFI falls by {cfi} and either \
             RMSEA rises by {rmsea} or SRMR by {srmr} ({srmr_of_loadings} for loadings). It comes from two-group ML \
             simulations of CFA, and is not a test."
        ));
        if self.steps.iter().any(|step| step.change.exceeds_rule_of_thumb == Some(true)) {
            return table.bold_meaning("a step that it rejects");
        }
        table
    }

    fn describe_conclusion(&self) -> String {
        let is_significant = |step: &InvarianceStep| step.model.test().is_some_and(|test| test.pvalue < ALPHA);
        let mut sentences = vec![match self.steps.iter().find(|step| is_significant(step)) {
            Some(step) => format!("The first step that its difference test rejects at .05 is the {} one.", step.level),
            None if self.steps.iter().all(|step| step.model.test().is_none()) => {
                "No step has a difference test.".into()
            }
            None => "No difference test is significant at .05.".into(),
        }];
        for step in self.steps.iter().filter(|step| step.is_equivalent()) {
            sentences.push(format!("The {} step is equivalent to the one before, so it tests nothing.", step.level));
        }
        if self.first_failure().is_some() {
            sentences.push("Each later test assumes the equalities before it.".into());
        }
        if self
            .steps
            .iter()
            .any(|step| step.fit.statistics().is_some_and(|statistics| !statistics.groups[0].layout.has_means()))
        {
            sentences.push("The data have no means, so intercepts and factor means are not tested.".into());
        }
        sentences.join(" ")
    }

    fn tabulate_metric_parts(&self) -> Option<Table> {
        let named_steps = ["thresholds", "loadings"].into_iter().zip(&self.metric_parts);
        let mut table = tabulate_steps(
            "The metric step in two parts",
            named_steps.clone().map(|(name, step)| (name.to_owned(), step)),
        );
        for (name, step) in named_steps {
            match &step.model.difference {
                _ if step.is_equivalent() => table = table.note(format!("Equal {name} restrict nothing here.")),
                Some(Err(reason)) => table = table.note(format!("The {name} have no test, because {reason}.")),
                _ => {}
            }
        }
        (!table.is_empty()).then(|| table.note("The thresholds are tested against the configural step."))
    }

    /// Tabulates each step's `suspects`, the score tests of freeing one variable's equality constraints.
    fn tabulate_score_tests(&self) -> Option<Table> {
        let mut table = Table::new("Score tests of failed steps", ["Step", "Variable", "χ²", "df", "p", "Parameters"]);
        for step in &self.steps {
            for (rank, test) in step.suspects.iter().enumerate().take(MAX_REPORTED_SCORE_TESTS) {
                // The first test is shown even if the misfit is too diffuse for any to be significant.
                if rank > 0 && test.pvalue >= ALPHA {
                    break;
                }
                table = table.row(cells![
                    step.level.to_string(),
                    &test.variable,
                    Cell::fixed(test.chisq, 2),
                    test.df,
                    Cell::p(test.pvalue),
                    test.written()
                ]);
            }
        }
        (!table.is_empty()).then(|| {
            table.note(
                "Score tests of freeing what the step holds equal, one variable at a time, with no adjustment for \
                 their number. To free one, list its parameters as partial, and look again: the others will change.",
            )
        })
    }

    fn tabulate_mean_differences(&self) -> Option<Table> {
        let reference = self.groups().first()?.label();
        let format_name = |factor: &str, group: Option<&str>| match group {
            Some(label) if self.repeated.is_empty() => label.to_owned(),
            Some(label) => format!("{factor} in {label}"),
            None => factor.to_owned(),
        };
        let rows = self.mean_differences.iter().map(|mean| {
            let contrast = format!(
                "{} - {}",
                format_name(&mean.factor, mean.group.as_deref()),
                format_name(&mean.reference, reference)
            );
            let estimate = mean.difference;
            let (lower, upper) = mean.difference.interval(0.95).unzip();
            cells![
                &mean.factor,
                contrast,
                estimate.value,
                estimate.standard_error,
                Cell::interval(lower, upper, 3),
                Cell::p(estimate.pvalue()),
                Cell::fixed(mean.effect_size, 2)
            ]
        });
        let columns = ["Factor", "Contrast", "Difference", "SE", "95% CI", "p", "d"];
        let mut table = Table::new("Differences in factor means", columns)
            .rows(rows)
            .note("From the scalar step. d is the difference over the two pooled standard deviations.");
        if self.mean_differences.iter().any(|mean| mean.is_adjusted) {
            table = table.note("For a factor with predictors, it is the difference where they are all zero.");
        }
        if self.first_failure().is_some_and(|level| level <= InvarianceLevel::Scalar) {
            table = table.note("Scalar invariance is in doubt, so these may reflect the items and not the factors.");
        }
        (!table.is_empty()).then_some(table)
    }
}

fn tabulate_steps<'a>(title: &str, steps: impl Iterator<Item = (String, &'a InvarianceStep)>) -> Table {
    let rows = steps.map(|(name, step)| {
        let change = step.change;
        let changes = [change.cfi, change.rmsea, change.srmr]
            .map(|value| if step.against.is_some() { Cell::bounded(value, 3) } else { Cell::empty() });
        let name = Cell::text(name).bold_if(change.exceeds_rule_of_thumb == Some(true));
        [name].into_iter().chain(step.model.format_fit_cells()).chain(step.model.format_test_cells()).chain(changes)
    });
    Table::new(title, ["Step"])
        .columns(FIT_COLUMNS)
        .columns(TEST_COLUMNS)
        .columns(["ΔCFI", "ΔRMSEA", "ΔSRMR"])
        .rows(rows)
}

display_as_report!(InvarianceResult);
