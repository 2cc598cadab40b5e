//! The empirical distribution of one variable, as a step function of bounded size.

use crate::numeric::distribution::normal_cdf;

/// At most this many distinct values are the categories of a rating scale.
const MAX_CATEGORIES: usize = 11;
/// A variable with at most this many distinct values keeps them all.
const MAX_EXACT_VALUES: usize = 64;
/// Other variables are averaged within bins of this width on the scale of their normal scores.
const BIN_WIDTH: f64 = 0.125;
/// The normal score of the first bin's upper edge, which is below that of any row within the limits.
const LOWEST_SCORE: f64 = -6.0;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct EmpiricalMargin {
    /// In ascending order.
    pub values: Vec<f64>,
    /// The number of rows at each value.
    pub counts: Vec<usize>,
}

impl EmpiricalMargin {
    /// The distribution of the values of `column` that are not NaN. Unless they are categories, each is first
    /// multiplied by its row's entry of `row_scales`, which may be empty.
    pub fn from_scaled_column(column: &[f64], row_scales: &[f64]) -> Self {
        let margin = Self::from_column(column);
        if margin.values.len() <= MAX_CATEGORIES || row_scales.iter().all(|&scale| scale == 1.0) {
            return margin;
        }
        Self::from_column(&column.iter().zip(row_scales).map(|(value, scale)| value * scale).collect::<Vec<_>>())
    }

    fn from_column(column: &[f64]) -> Self {
        let mut sorted: Vec<f64> = column.iter().copied().filter(|value| !value.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let mut margin = Self { values: Vec::new(), counts: Vec::new() };
        let ties = || sorted.chunk_by(|a, b| a == b);
        if ties().nth(MAX_EXACT_VALUES).is_none() {
            for tie in ties() {
                margin.values.push(tie[0]);
                margin.counts.push(tie.len());
            }
            return margin;
        }
        let mut start = 0;
        let mut edge = LOWEST_SCORE;
        while start < sorted.len() {
            let end = (normal_cdf(edge) * sorted.len() as f64).round() as usize;
            if end > start {
                margin.values.push(sorted[start..end].iter().sum::<f64>() / (end - start) as f64);
                margin.counts.push(end - start);
                start = end;
            }
            edge += BIN_WIDTH;
        }
        margin
    }

    /// Whether the fields are consistent, which those read from a file may not be.
    pub fn is_consistent(&self) -> bool {
        self.values.len() == self.counts.len()
            && !self.values.is_empty()
            && self.values.iter().all(|value| value.is_finite())
            && self.counts.iter().all(|&count| (1..=usize::MAX >> 24).contains(&count))
    }
}
