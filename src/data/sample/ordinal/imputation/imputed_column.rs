//! One item's imputed values, and the weighted list of distinct values that represents all completed columns.

use super::item_state::{ItemKind, ItemState};
use crate::data::sample::ordinal::covariates::ColumnScaling;

/// Each missing value has `level_count` candidates: the categories of an ordinal item, or one value per imputation
/// of a continuous item. The item's *entries* are its n rows followed by the candidates of each missing value.
pub(super) struct ImputedColumn {
    pub(super) missing_rows: Vec<usize>,
    pub(super) level_count: usize,
    /// The value of each entry, which is NaN for the row of a missing value.
    pub(super) values: Vec<f64>,
    /// For each missing value, the candidate that each imputation selected.
    levels: Vec<u8>,
    row_count: usize,
    imputation_count: usize,
}

impl ImputedColumn {
    /// `imputation_count` must not exceed 256.
    pub(super) fn new(observed: &[f64], threshold_count: usize, imputation_count: usize) -> Self {
        let missing_rows: Vec<usize> = (0..observed.len()).filter(|&row| observed[row].is_nan()).collect();
        let level_count = if threshold_count == 0 { imputation_count } else { threshold_count + 1 };
        let candidates = (0..missing_rows.len() * level_count).map(|index| (index % level_count) as f64);
        Self {
            values: observed.iter().copied().chain(candidates).collect(),
            levels: vec![0; missing_rows.len() * imputation_count],
            missing_rows,
            level_count,
            row_count: observed.len(),
            imputation_count,
        }
    }

    /// Stores the values that the `latent` responses imply as those of `imputation`.
    pub(super) fn record(&mut self, imputation: usize, item: &ItemState, latent: &[f64]) {
        for (index, &row) in item.missing_rows.iter().enumerate() {
            let level = match &item.kind {
                ItemKind::Ordinal { thresholds, .. } => thresholds.iter().filter(|&&tau| tau < latent[row]).count(),
                ItemKind::Continuous { scaling: ColumnScaling { centre, spread } } => {
                    let entry = self.get_first_entry(index) + imputation;
                    self.values[entry] = centre + spread * latent[row];
                    imputation
                }
            };
            self.levels[index * self.imputation_count + imputation] = level as u8;
        }
    }

    /// The entry of the first candidate of the missing value at `index` in `missing_rows`.
    pub(super) fn get_first_entry(&self, index: usize) -> usize {
        self.row_count + index * self.level_count
    }

    /// The candidate that each imputation selected for the missing value at `index` in `missing_rows`.
    pub(super) fn get_levels(&self, index: usize) -> &[u8] {
        &self.levels[index * self.imputation_count..][..self.imputation_count]
    }

    /// The row that each entry belongs to.
    pub(super) fn list_entry_rows(&self) -> impl Iterator<Item = usize> + '_ {
        let candidates = self.missing_rows.iter().flat_map(|&row| std::iter::repeat_n(row, self.level_count));
        (0..self.row_count).chain(candidates)
    }

    /// For each entry, the proportion of the completed columns that contain it.
    pub(super) fn compute_weights(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.values.len()];
        weights[..self.row_count].fill(1.0);
        for (index, &row) in self.missing_rows.iter().enumerate() {
            weights[row] = 0.0;
            for &level in self.get_levels(index) {
                weights[self.get_first_entry(index) + usize::from(level)] += (self.imputation_count as f64).recip();
            }
        }
        weights
    }

    /// For each imputation, the sum of `entry_values` over its imputed values.
    pub(super) fn sum_by_imputation(&self, entry_values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.imputation_count];
        for index in 0..self.missing_rows.len() {
            let candidates = &entry_values[self.get_first_entry(index)..];
            for (sum, &level) in sums.iter_mut().zip(self.get_levels(index)) {
                *sum += candidates[usize::from(level)];
            }
        }
        sums
    }

    /// Writes the column as `imputation` completes it.
    pub(super) fn write_completed(&self, imputation: usize, completed: &mut [f64]) {
        completed.copy_from_slice(&self.values[..self.row_count]);
        for (index, &row) in self.missing_rows.iter().enumerate() {
            completed[row] = self.values[self.get_first_entry(index) + usize::from(self.get_levels(index)[imputation])];
        }
    }
}
