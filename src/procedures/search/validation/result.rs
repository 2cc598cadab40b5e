//! The result of cross-validation: each model's score on held-out rows, summed over the folds (called parts in the API).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::procedures::search::select_columns;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// The measure by which held-out rows are scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// For continuous data, under any estimator: the normal log density of each row's observed values, given any
    /// covariates. Higher is better.
    LogLikelihood,
    /// With ordinal items: the squared differences between the held-out and the implied thresholds and correlations,
    /// each divided by its sampling variance. Lower is better.
    WeightedDistance,
}

/// One model's score.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelScore {
    /// The model's name.
    pub name: String,
    /// The [`Measure`], summed over the parts.
    pub score: f64,
    /// The improvement over the first model's score. It is negative if the model is worse.
    pub gain: f64,
    /// The standard error of a gain in log-likelihood, from its spread over the rows or clusters. It leaves out the
    /// variation of the training parts.
    pub standard_error: Option<f64>,
    /// The number of parts in which the model scores better than the first model.
    pub parts_better: usize,
    /// With one held-out part of continuous data: F_ML between its moments and the implied ones.
    pub discrepancy: Option<f64>,
}

/// How well some models predict held-out rows. It prints as a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Validated {
    /// The measure of the scores.
    pub measure: Measure,
    /// The number of parts.
    pub parts: usize,
    /// The number of parts that were scored. A part in which any model fails is omitted for all models.
    pub parts_scored: usize,
    /// The number of held-out rows in the scored parts.
    pub rows: usize,
    /// The models in the order given. Empty if no part was scored.
    pub models: Vec<ModelScore>,
    /// The reason why each other part was omitted.
    pub failures: Vec<String>,
}

/// One model's score on one held-out part.
#[derive(Default)]
pub(in crate::procedures::search) struct HeldOutScore {
    pub row_count: usize,
    pub score: f64,
    /// Each row's or cluster's contribution to the score. Empty unless the measure is the log-likelihood.
    pub by_row: Vec<f64>,
    /// F_ML, if this is the only part.
    pub discrepancy: Option<f64>,
}

/// Collects the models' scores, part by part.
pub(in crate::procedures::search) struct ScoreAccumulator {
    validated: Validated,
    /// The scores by model, then by part.
    scores: Vec<Vec<HeldOutScore>>,
}

impl ScoreAccumulator {
    pub fn new(measure: Measure, fold_count: usize, model_count: usize) -> Self {
        let validated = Validated {
            measure,
            parts: fold_count,
            parts_scored: 0,
            rows: 0,
            models: Vec::new(),
            failures: Vec::new(),
        };
        Self { validated, scores: (0..model_count).map(|_| Vec::new()).collect() }
    }

    /// Records every model's score on `fold`, or the error that prevented them.
    pub fn add(&mut self, fold: usize, scores: Result<Vec<HeldOutScore>>) {
        match scores {
            Ok(scores) => {
                self.validated.parts_scored += 1;
                self.validated.rows += scores[0].row_count;
                for (fold_scores, score) in self.scores.iter_mut().zip(scores) {
                    fold_scores.push(score);
                }
            }
            Err(error) => {
                let failure = format!("Validation leaves out part {}, whose training rows gave: {error}", fold + 1);
                self.validated.failures.push(failure);
            }
        }
    }

    pub fn finish(self, names: impl IntoIterator<Item = impl Into<String>>) -> Validated {
        let Self { validated, scores } = self;
        if validated.parts_scored == 0 {
            return validated;
        }
        let sign = if validated.measure == Measure::LogLikelihood { 1.0 } else { -1.0 };
        let models = names.into_iter().zip(&scores).map(|(name, fold_scores)| {
            let pairs = || fold_scores.iter().zip(&scores[0]);
            let gains = || pairs().map(|(fold_score, first)| sign * fold_score.score - sign * first.score);
            let by_row =
                pairs().flat_map(|(fold_score, first)| fold_score.by_row.iter().zip(&first.by_row).map(|(a, b)| a - b));
            ModelScore {
                name: name.into(),
                score: fold_scores.iter().map(|fold| fold.score).sum(),
                gain: gains().sum(),
                standard_error: compute_standard_error_of_sum(&by_row.collect::<Vec<_>>()),
                parts_better: gains().filter(|&gain| gain > 0.0).count(),
                discrepancy: fold_scores[0].discrepancy,
            }
        });
        Validated { models: models.collect(), ..validated }
    }
}

/// Returns the standard error of the sum of independent `values`, or `None` if they do not vary.
fn compute_standard_error_of_sum(values: &[f64]) -> Option<f64> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (sum_of_squares > 0.0).then(|| (sum_of_squares * count / (count - 1.0)).sqrt())
}

impl Validated {
    /// The scores as a document.
    pub fn report(&self) -> Report {
        self.report_scores().warnings(&self.failures)
    }

    pub(in crate::procedures::search) fn report_scores(&self) -> Report {
        let report = Report::new("Validation");
        if self.models.is_empty() {
            return report.paragraph("No part could be scored.");
        }
        let (heading, note) = match self.measure {
            Measure::LogLikelihood => {
                ("Log-likelihood", "The log-likelihood is that of the held-out rows' observed values, under normality.")
            }
            Measure::WeightedDistance => (
                "Distance",
                "The distance sums the squared differences between held-out and implied thresholds and correlations, each \
                 over its sampling variance.",
            ),
        };
        let is_any_defined =
            |value: fn(&ModelScore) -> Option<f64>| self.models.iter().any(|model| value(model).is_some());
        let is_shown = [
            true,
            true,
            true,
            is_any_defined(|model| model.standard_error),
            is_any_defined(|model| model.discrepancy),
            true,
        ];
        let rows = self.models.iter().enumerate().map(|(index, model)| {
            let against_first = |cell: Cell| if index == 0 { Cell::text("") } else { cell };
            let row = cells![
                model.name.as_str(),
                Cell::fixed(model.score, 2),
                against_first(Cell::fixed(model.gain, 2)),
                against_first(Cell::fixed(model.standard_error, 2)),
                Cell::fixed(model.discrepancy, 3),
                against_first(Cell::text(format!("{} of {}", model.parts_better, self.parts_scored)))
            ];
            select_columns(row, is_shown)
        });
        let headings = select_columns(["Model", heading, "Gain", "SE", "Discrepancy", "Parts with a gain"], is_shown);
        let table = Table::new(format!("Prediction of {} held-out rows", self.rows), headings).rows(rows);
        report.table(table.note(note).note("A gain above 0 is a better prediction than the first model's."))
    }
}

impl fmt::Display for Validated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
