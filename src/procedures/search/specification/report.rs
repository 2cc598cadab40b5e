//! Formats the result of a specification search as a report: the selected model (`chosen`), its cross-validation, the
//! search path and the next-best models (`runners_up`).

use std::fmt;

use super::SearchResult;
use crate::base::text::join_items;
use crate::procedures::search::select_columns;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

impl SearchResult {
    /// Returns the warnings about the search, its validation and the chosen model's fit.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = vec![Self::CAVEAT.to_owned()];
        if self.partial {
            warnings.push("The search was stopped before its end.".into());
        }
        if self.candidates == 0 {
            warnings.push("No parameter of the kinds asked for can be freed, so nothing was searched.".into());
        } else if self.rejected > 0 && self.rejected + 1 == self.fitted {
            warnings.push("Every model that the search tried was unconverged, unidentified or inadmissible.".into());
        }
        warnings.extend(self.validation.iter().flat_map(|validation| validation.failures.iter().cloned()));
        warnings.extend(self.fit.diagnostics().iter().map(ToString::to_string));
        warnings
    }

    /// The search as a document.
    pub fn report(&self) -> Report {
        let report = Report::new("Specification search").warnings(self.warnings()).facts([
            cells!["Method", self.strategy.to_string()],
            cells!["Criterion", self.criterion.to_string()],
            cells!["Estimator", self.fit.estimator_name()],
            cells!["Candidates", self.candidates],
            cells!["Models fitted", self.fitted],
            cells!["Models rejected", self.rejected],
        ]);
        let report = report.reference_group(self.fit.reference_group()).section("Chosen model");
        let report = if self.chosen.added.is_empty() {
            report.paragraph("The search added nothing to the first model.")
        } else {
            report.table(self.tabulate_additions())
        };
        let report = report.code(self.syntax());
        let report = match &self.validation {
            Some(validation) => report.append(validation.report_scores()).paragraph(
                "The search was rerun on each training part, so this scores the search and not the one model above.",
            ),
            None => report.section("Validation").paragraph("The result was not validated on held-out rows."),
        };
        let report = report.section("Course of the search").table(self.tabulate_path());
        #[cfg(feature = "report")]
        let report = if self.path.len() > 1 { report.figure(self.build_path_chart()) } else { report };
        report.tables(Some(self.tabulate_runners_up()).filter(|table| !table.is_empty()))
    }

    fn tabulate_additions(&self) -> Table {
        let fold_count = self.validation.as_ref().map_or(0, |validation| validation.parts_scored);
        let groups = self.fit.groups();
        let is_shown = [true, groups.len() > 1, true, true, fold_count > 0];
        let mut table = Table::new(
            "Parameters added",
            select_columns(
                ["Parameter", "Group", "Estimate", "Standardised", "Training parts that chose it"],
                is_shown,
            ),
        );
        for (position, addition) in self.chosen.added.iter().enumerate() {
            let affected_groups = groups
                .iter()
                .enumerate()
                .filter(|(index, _)| addition.group.is_none_or(|group_index| group_index == *index));
            for (_, group) in affected_groups {
                let row = group.parameters().iter().find(|row| row.term.same_parameter(&addition.term));
                let cells = cells![
                    addition.term.to_string(),
                    group.label().unwrap_or_default(),
                    Cell::number(row.map(|row| row.estimate.value), 3),
                    Cell::bounded(row.and_then(|row| row.standardised).map(|estimate| estimate.value), 3),
                    format!("{} of {fold_count}", self.recurrences.get(position).unwrap_or(&0))
                ];
                table = table.row(select_columns(cells, is_shown));
            }
        }
        table
    }

    fn tabulate_path(&self) -> Table {
        let is_shown = [true, true, self.path.iter().any(|step| !step.fixed.is_empty()), true, true, true];
        let rows = self.path.iter().enumerate().map(|(number, step)| {
            let criterion = Cell::fixed(step.criterion, 2).bold_if(number == self.chosen_step);
            select_columns(
                cells![
                    number,
                    join_items(&step.freed, ", "),
                    join_items(&step.fixed, ", "),
                    Cell::fixed(step.chisq, 2),
                    step.df,
                    criterion
                ],
                is_shown,
            )
        });
        Table::new("Path", select_columns(["Step", "Freed", "Fixed again", "χ²", "df", "Criterion"], is_shown))
            .rows(rows)
            .note("χ² is unscaled.")
            .bold_meaning("the chosen model")
    }

    fn tabulate_runners_up(&self) -> Table {
        let rows = self.runners_up.iter().map(|model| {
            let added = if model.added.is_empty() { "nothing".to_owned() } else { join_items(&model.added, ", ") };
            cells![
                added,
                Cell::fixed(model.chisq, 2),
                model.df,
                Cell::fixed(model.criterion - self.chosen.criterion, 2)
            ]
        });
        Table::new("Runners-up", ["Added", "χ²", "df", "Criterion minus the chosen model's"])
            .rows(rows)
            .note("The data hardly tell apart models whose criteria differ by less than about 2.")
    }

    #[cfg(feature = "report")]
    fn build_path_chart(&self) -> impl Fn() -> crate::report::plot::Figure + Send + Sync + 'static {
        use crate::report::plot::{LineChart, LineSeries};
        let points = self.path.iter().enumerate().map(|(number, step)| (number as f64, step.criterion));
        let chart = LineChart::new("The criterion along the path", "Step", "Criterion")
            .line(LineSeries::new(self.strategy.to_string(), points))
            .reference("Chosen", self.chosen.criterion);
        move || chart.figure()
    }
}

impl fmt::Display for SearchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
