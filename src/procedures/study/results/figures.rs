//! Plots a Monte Carlo study's rejection rates against sample size, with a panel for each combination of factor levels.

use super::{Rate, Results};
use crate::base::error::{Error, Result};
use crate::procedures::study::condition::find_factor_index;
use crate::report::plot::{Figure, LineChart, LineSeries};

impl Results {
    /// One model's rejection rates by sample size, with a line for each decision.
    ///
    /// There is a column of panels for each combination of the levels of `columns`, and a row for each of `rows`. Rates
    /// are pooled over the other factors.
    ///
    /// # Errors
    /// If the study has no such model or factor.
    pub fn rate_figure(&self, model: &str, columns: &[&str], rows: &[&str]) -> Result<Figure> {
        let models = &self.summary.models;
        let index =
            models.iter().position(|name| name == model).ok_or_else(|| Error::not_found("model", model, models))?;
        let find_factors = |names: &[&str]| {
            names.iter().map(|name| find_factor_index(&self.summary.factors, name)).collect::<Result<Vec<_>>>()
        };
        let render = self.prepare_figure(index, &find_factors(columns)?, &find_factors(rows)?);
        Ok(render())
    }

    /// A [figure](Self::rate_figure) for each model, with the population's size in columns and the next factor in rows.
    pub fn figures(&self) -> Vec<Figure> {
        self.prepare_figures().map(|render| render()).collect()
    }

    /// Returns a function that renders each of [`figures`](Self::figures), so that a text report need not render them.
    pub(super) fn prepare_figures(&self) -> impl Iterator<Item = impl Fn() -> Figure + Send + Sync + 'static> {
        let (columns, rows) = self.select_panel_factors();
        let figure_count = if self.summary.rules.is_empty() { 0 } else { self.summary.models.len() };
        (0..figure_count).map(move |model| self.prepare_figure(model, &columns, &rows))
    }

    fn prepare_figure(
        &self,
        model: usize,
        columns: &[usize],
        rows: &[usize],
    ) -> impl Fn() -> Figure + Send + Sync + use<> {
        let sample_size_factor = self.summary.factors.len() - 1;
        let rate_label = self.get_rate_label(model);
        let title = format!("{rate_label}s of the model {}", self.summary.models[model]);
        let mut chart = LineChart::new(title, "Sample size", rate_label).log_x().y_range(0.0, 1.0);
        if self.is_correct(model) == Some(true) {
            chart = chart.reference("5%", 0.05);
        }
        // Without these spaces, a long label is wrapped between factors.
        let format_label =
            |factors: &[usize], indices: &[usize]| self.format_levels(factors, indices).replace(" = ", "=");
        let shown_factors = [rows, columns, &[sample_size_factor]].concat();
        let groups: Vec<_> = self.group_cells(model, &shown_factors).into_iter().collect();
        for panel in groups.chunk_by(|(a, _), (b, _)| a[..shown_factors.len() - 1] == b[..shown_factors.len() - 1]) {
            let (row, column) = panel[0].0.split_at(rows.len());
            for (decision, name) in self.summary.decisions().enumerate() {
                let points = panel.iter().filter_map(|(level_indices, cells)| {
                    let n = self.summary.factors[sample_size_factor].levels[level_indices[shown_factors.len() - 1]]
                        .number()?;
                    Some((n, cells.iter().map(|cell| cell.rejections[decision]).sum::<Rate>().value()))
                });
                chart = chart.line(
                    LineSeries::new(name, points).row(format_label(rows, row)).column(format_label(columns, column)),
                );
            }
        }
        let note = self.format_pooling_note(&shown_factors);
        move || match &note {
            Some(note) => chart.figure().note(note),
            None => chart.figure(),
        }
    }
}
