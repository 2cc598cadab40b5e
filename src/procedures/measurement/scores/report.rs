//! The summary report of factor scores.

use std::fmt;

use super::Scores;
use crate::report::Report;
use crate::report::table::{Table, cells};

impl Scores {
    /// A summary of each factor's scores.
    pub fn report(&self) -> Report {
        let rows = self.factors.iter().zip(self.values.iter().zip(&self.standard_errors)).map(
            |(factor, (values, standard_errors))| {
                let (count, mean) = compute_count_and_mean(values.iter().flatten().copied());
                let sum_of_squares =
                    mean.map(|mean| values.iter().flatten().map(|value| (value - mean).powi(2)).sum::<f64>());
                let standard_deviation = if count > 1 {
                    sum_of_squares.map(|sum_of_squares| (sum_of_squares / (count - 1) as f64).sqrt())
                } else {
                    None
                };
                // A mean that differs from zero only by rounding would print in scientific notation.
                let mean =
                    mean.map(|mean| if mean.abs() < 1e-6 * standard_deviation.unwrap_or(0.0) { 0.0 } else { mean });
                cells![
                    factor,
                    count,
                    mean,
                    standard_deviation,
                    compute_count_and_mean(standard_errors.iter().flatten().copied()).1
                ]
            },
        );
        Report::new("Factor scores")
            .facts([cells!["Method", self.method.to_string()], cells!["Rows", self.rows()]])
            .reference_group(self.reference_group.as_deref())
            .warnings(&self.warnings)
            .table(Table::new("Scores by factor", ["Factor", "Scored", "M", "SD", "Mean SE"]).rows(rows))
    }
}

fn compute_count_and_mean(values: impl Iterator<Item = f64>) -> (usize, Option<f64>) {
    let (count, sum) = values.fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    (count, (count > 0).then(|| sum / count as f64))
}

impl fmt::Display for Scores {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}
