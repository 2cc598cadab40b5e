//! Pooling of multiple imputations: the moments of all completed tables together, and their variation between tables.
//!
//! The tables share their observed values, so each margin and each pair is fitted once, to weighted cases. A table's
//! own estimate is the pooled one plus the mean influence of its rows, and only imputed values make that vary.

use nalgebra::DMatrix;

use super::imputed_column::ImputedColumn;
use crate::data::sample::ordinal::covariates::CovariateMatrix;
use crate::data::sample::ordinal::item_data::ItemData;
use crate::data::sample::ordinal::likelihood::PairCase;
use crate::data::sample::ordinal::margin::FittedMargin;
use crate::data::sample::ordinal::pair::{PairData, PairEstimate, PairInfluence};
use crate::data::sample::ordinal::table::{ContingencyTable, iterate_cell_indices};
use crate::data::sample::ordinal::{MomentInfluence, OrdinalFailure, OrdinalMoments};
use crate::moments::Layout;

/// The variation of one moment between the imputations.
#[derive(Default)]
pub(super) struct MomentSeries {
    /// For each imputation, the sum of the influences of the rows with imputed values. Empty for a pair without weight.
    pub(super) influence_sums: Vec<f64>,
    /// For a pair, the proportion of its information that those rows contribute.
    pub(super) imputed_fraction: f64,
}

/// Returns the pooled moments and a series for each, in flat order. `codes` supplies the covariates.
pub(super) fn pool_imputations(
    layout: &Layout,
    codes: &DMatrix<f64>,
    columns: &[ImputedColumn],
    imputation_count: usize,
) -> Result<(OrdinalMoments, Vec<MomentSeries>), OrdinalFailure> {
    let scalings = CovariateMatrix::compute_scalings(codes, layout.conditioned_on().len())?;
    let designs: Vec<_> =
        columns.iter().map(|column| CovariateMatrix::new(&scalings, codes, column.list_entry_rows())).collect();
    let weights: Vec<_> = columns.iter().map(ImputedColumn::compute_weights).collect();
    let fit_margin =
        |(j, &count): (usize, &usize)| FittedMargin::fit(j, count, &columns[j].values, &weights[j], &designs[j]);
    let margins = layout.threshold_counts().iter().enumerate().map(fit_margin).collect::<Result<Vec<_>, _>>()?;
    let item_data: Vec<_> =
        (0..columns.len()).map(|j| ItemData::new(&margins[j], &designs[j], &columns[j].values, &weights[j])).collect();

    let pooler = PairPooler::new(columns, &item_data, codes.nrows(), imputation_count);
    let mut pair_series = Vec::new();
    let estimates = OrdinalMoments::from_margins(layout, &scalings, &item_data, |i, j| {
        let (pair, series) = pooler.fit_pair(i, j)?;
        pair_series.push(series);
        Some(pair)
    })?;

    let mut pair_series = pair_series.into_iter();
    let series = estimates.influences.iter().map(|influence| match influence {
        MomentInfluence::Item(variable, weights) => {
            let mut entry_influences = Vec::new();
            item_data[*variable].append_influence(weights, &mut entry_influences);
            MomentSeries {
                influence_sums: columns[*variable].sum_by_imputation(&entry_influences),
                imputed_fraction: 0.0,
            }
        }
        MomentInfluence::Pair(_, _, PairInfluence::Zero) => MomentSeries::default(),
        MomentInfluence::Pair(..) => pair_series.next().unwrap_or_default(),
    });
    let series = series.collect();
    Ok((estimates, series))
}

/// Marks an observed value in `missing_indices`, and a pair of candidates without a case in `case_indices`.
const ABSENT: u32 = u32::MAX;

struct PairPooler<'a> {
    columns: &'a [ImputedColumn],
    item_data: &'a [ItemData<'a>],
    row_count: usize,
    imputation_count: usize,
    /// For each item and row, the index in the item's `missing_rows`.
    missing_indices: Vec<Vec<u32>>,
    /// For each level, `imputation_count` copies of it: the levels of an observed value.
    constant_levels: Vec<Vec<u8>>,
}

impl<'a> PairPooler<'a> {
    fn new(
        columns: &'a [ImputedColumn],
        item_data: &'a [ItemData<'a>],
        row_count: usize,
        imputation_count: usize,
    ) -> Self {
        let index_missing_rows = |column: &ImputedColumn| {
            let mut indices = vec![ABSENT; row_count];
            for (index, &row) in column.missing_rows.iter().enumerate() {
                indices[row] = index as u32;
            }
            indices
        };
        Self {
            columns,
            item_data,
            row_count,
            imputation_count,
            missing_indices: columns.iter().map(index_missing_rows).collect(),
            constant_levels: (0..crate::base::limits::CATEGORIES)
                .map(|level| vec![level as u8; imputation_count])
                .collect(),
        }
    }

    fn fit_pair(&self, i: usize, j: usize) -> Option<(PairEstimate, MomentSeries)> {
        // A continuous item comes first, as in `PairData::new`.
        let items = if self.item_data[i].margin.item.is_ordinal() { [j, i] } else { [i, j] };
        let data = PairData::new(&self.item_data[i], &self.item_data[j]);
        let [first, second] = items.map(|item| &self.columns[item].missing_rows);
        let missing_only_second = second.iter().filter(|&&row| self.missing_indices[items[0]][row] == ABSENT);
        let incomplete_rows: Vec<usize> = first.iter().chain(missing_only_second).copied().collect();
        if data.is_tabular() {
            self.fit_table(&data, items, &incomplete_rows)
        } else {
            self.fit_cases(&data, items, &incomplete_rows)
        }
    }

    fn fit_table(
        &self,
        data: &PairData,
        items: [usize; 2],
        incomplete_rows: &[usize],
    ) -> Option<(PairEstimate, MomentSeries)> {
        let codes = items.map(|item| &self.item_data[item].codes()[..self.row_count]);
        let [height, width] = items.map(|item| self.columns[item].level_count + 1);
        let get_levels = |side: usize, row: usize| match self.missing_indices[items[side]][row] {
            ABSENT => &self.constant_levels[usize::from(codes[side][row])],
            index => self.columns[items[side]].get_levels(index as usize),
        };
        // One table per imputation, so that consecutive increments have no data dependency.
        let cell_count = height * width;
        let mut imputed_counts = vec![0_u32; self.imputation_count * cell_count];
        for &row in incomplete_rows {
            let tables = imputed_counts.chunks_exact_mut(cell_count);
            for (counts, cell) in tables.zip(iterate_cell_indices([get_levels(0, row), get_levels(1, row)], width)) {
                counts[cell] += 1;
            }
        }
        let pair = data.fit_table(&ContingencyTable::from_codes(codes, [height, width]).pool(&imputed_counts))?;

        let PairInfluence::ByCell(influence) = &pair.influence else { return None };
        let mut influence_sums = Vec::with_capacity(self.imputation_count);
        let mut sum_of_squares = 0.0;
        for counts in imputed_counts.chunks_exact(cell_count) {
            let mut sum = 0.0;
            for (&count, z) in counts.iter().zip(influence) {
                sum += f64::from(count) * z;
                sum_of_squares += f64::from(count) * z * z;
            }
            influence_sums.push(sum);
        }
        let series = self.create_series(&pair, influence_sums, sum_of_squares, incomplete_rows.len());
        Some((pair, series))
    }

    fn fit_cases(
        &self,
        data: &PairData,
        items: [usize; 2],
        incomplete_rows: &[usize],
    ) -> Option<(PairEstimate, MomentSeries)> {
        let is_complete = |&row: &usize| items.iter().all(|&item| self.missing_indices[item][row] == ABSENT);
        let complete_rows = (0..self.row_count).filter(is_complete);
        let mut cases: Vec<PairCase> =
            complete_rows.map(|row| PairCase { response_indices: [row, row], count: 1.0 }).collect();

        // A row has one case for each distinct pair of candidates.
        let [height, width] = items.map(|item| self.columns[item].level_count);
        let mut case_indices = vec![ABSENT; height * width];
        let mut selected_cases = Vec::with_capacity(incomplete_rows.len() * self.imputation_count);
        let weight = (self.imputation_count as f64).recip();
        for &row in incomplete_rows {
            let [(first_entry, first_levels), (second_entry, second_levels)] =
                items.map(|item| match self.missing_indices[item][row] as usize {
                    index if index == ABSENT as usize => (row, self.constant_levels[0].as_slice()),
                    index => (self.columns[item].get_first_entry(index), self.columns[item].get_levels(index)),
                });
            let first_case = cases.len();
            for (&first, &second) in first_levels.iter().zip(second_levels) {
                let [first, second] = [usize::from(first), usize::from(second)];
                let index = &mut case_indices[first * width + second];
                if *index == ABSENT || (*index as usize) < first_case {
                    *index = cases.len() as u32;
                    cases.push(PairCase { response_indices: [first_entry + first, second_entry + second], count: 0.0 });
                }
                cases[*index as usize].count += weight;
                selected_cases.push(*index);
            }
        }
        let (pair, influence) = data.fit_weighted_cases(&cases)?;

        let mut influence_sums = vec![0.0; self.imputation_count];
        let mut sum_of_squares = 0.0;
        for row_cases in selected_cases.chunks_exact(self.imputation_count) {
            for (sum, &index) in influence_sums.iter_mut().zip(row_cases) {
                let z = influence[index as usize];
                *sum += z;
                sum_of_squares += z * z;
            }
        }
        let series = self.create_series(&pair, influence_sums, sum_of_squares, incomplete_rows.len());
        Some((pair, series))
    }

    /// `sum_of_squares` is the sum of the squared influences of the incomplete rows over all imputations.
    fn create_series(
        &self,
        pair: &PairEstimate,
        influence_sums: Vec<f64>,
        sum_of_squares: f64,
        incomplete_row_count: usize,
    ) -> MomentSeries {
        let total = pair.variance * (self.row_count * self.imputation_count) as f64;
        // A table's cell that only imputed rows reach has a huge influence, so the proportion of rows is a bound.
        let imputed_fraction = (sum_of_squares / total).min(incomplete_row_count as f64 / self.row_count as f64);
        MomentSeries { influence_sums, imputed_fraction }
    }
}
