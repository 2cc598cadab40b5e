//! One item's values in a range of rows, as category codes and as responses with their scores.

use std::cell::OnceCell;
use std::ops::Range;

use nalgebra::DMatrix;

use super::covariates::CovariateMatrix;
use super::item::{Response, sum_weights};
use super::margin::FittedMargin;
use crate::numeric::matrix::column;

/// One item's values. The codes and the responses are computed on first use.
pub(super) struct ItemData<'a> {
    pub(super) margin: &'a FittedMargin,
    pub(super) design: &'a CovariateMatrix,
    values: &'a [f64],
    /// The number of rows that each value represents. Empty where that is 1 throughout.
    weights: &'a [f64],
    /// The number of rows that all values represent, missing ones included.
    total_weight: f64,
    codes: OnceCell<Vec<u8>>,
    responses_by_row: OnceCell<Vec<Response>>,
}

impl<'a> ItemData<'a> {
    pub(super) fn new(
        margin: &'a FittedMargin,
        design: &'a CovariateMatrix,
        values: &'a [f64],
        weights: &'a [f64],
    ) -> Self {
        let total_weight = sum_weights(values, weights);
        Self {
            margin,
            design,
            values,
            weights,
            total_weight,
            codes: OnceCell::new(),
            responses_by_row: OnceCell::new(),
        }
    }

    /// Returns the data of every item in the rows `range`, which have the covariates `design` and the `weights`.
    pub(super) fn from_rows(
        margins: &'a [FittedMargin],
        design: &'a CovariateMatrix,
        rows: &'a DMatrix<f64>,
        weights: &'a [f64],
        range: Range<usize>,
    ) -> Vec<Self> {
        let create = |(variable, margin)| Self::new(margin, design, &column(rows, variable)[range.clone()], weights);
        margins.iter().enumerate().map(create).collect()
    }

    pub(super) fn row_count(&self) -> usize {
        self.values.len()
    }

    pub(super) fn weights(&self) -> &[f64] {
        self.weights
    }

    pub(super) fn total_weight(&self) -> f64 {
        self.total_weight
    }

    pub(super) fn codes(&self) -> &[u8] {
        self.codes.get_or_init(|| self.margin.item.encode(self.values))
    }

    pub(super) fn responses_by_row(&self) -> &[Response] {
        self.responses_by_row.get_or_init(|| self.margin.item.compute_responses(self.values, self.weights, self.design))
    }

    /// Appends each row's scores times `weights` to `out`.
    pub(super) fn append_influence(&self, weights: &[f64], out: &mut Vec<f64>) {
        let FittedMargin { item, responses_by_code, .. } = self.margin;
        if item.is_tabular() {
            let mut table = [0.0; 256];
            for (entry, value) in table.iter_mut().zip(item.project_scores(responses_by_code, self.design, weights)) {
                *entry = value;
            }
            out.extend(self.codes().iter().map(|&code| table[usize::from(code)]));
        } else {
            out.extend(item.project_scores(self.responses_by_row(), self.design, weights));
        }
    }

    /// Returns the mean square of the rows' scores times `weights`. The values must be those of all rows.
    pub(super) fn compute_influence_variance(&self, weights: &[f64]) -> f64 {
        let FittedMargin { item, responses_by_code, .. } = self.margin;
        let responses = if item.is_tabular() { responses_by_code } else { self.responses_by_row() };
        let influence = item.project_scores(responses, self.design, weights);
        influence.zip(responses).map(|(z, response)| response.count * z * z).sum::<f64>() / self.total_weight
    }
}
