//! Removal of the cases that the method for missing values cannot use, and validation of that method.

use nalgebra::DMatrix;

use super::columns::ColumnStatistics;
use super::{Cases, Missing, SampleOptions};
use crate::base::diagnostic::DropReason;
use crate::base::error::{Result, SampleError};
use crate::moments::Layout;
use crate::numeric::matrix::column;

/// The cases that remain, with the statistics of their columns.
pub(super) struct ScreenedCases {
    pub cases: Cases,
    pub column_statistics: Vec<ColumnStatistics>,
    /// For each input row, the reason if it was dropped. Empty if no value is missing.
    pub drop_reasons: Vec<Option<DropReason>>,
}

impl ScreenedCases {
    /// The names of the columns that have missing values.
    pub fn list_incomplete_items(&self, layout: &Layout) -> Vec<String> {
        self.list_items_where(layout, |statistics| statistics.observed_count < self.cases.count())
    }

    pub fn list_items_where(&self, layout: &Layout, predicate: impl Fn(&ColumnStatistics) -> bool) -> Vec<String> {
        layout
            .column_names()
            .zip(&self.column_statistics)
            .filter(|(_, statistics)| predicate(statistics))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

/// Drops the cases that `options.missing` cannot use, and rejects missing values that it cannot handle.
pub(super) fn screen_cases(cases: Cases, layout: &Layout, options: &SampleOptions) -> Result<ScreenedCases> {
    let mut screened = ScreenedCases {
        column_statistics: ColumnStatistics::from_columns(cases.rows()),
        cases,
        drop_reasons: Vec::new(),
    };
    if screened.list_incomplete_items(layout).is_empty() {
        return Ok(screened);
    }
    let empty_items = screened.list_items_where(layout, |statistics| statistics.observed_count == 0);
    if !empty_items.is_empty() {
        return Err(SampleError::NoValues { items: empty_items, group: options.label.clone() }.into());
    }

    screened.drop_reasons = find_drop_reasons(screened.cases.rows(), layout.variables().len(), options.missing);
    if screened.drop_reasons.iter().any(Option::is_some) {
        screened.cases = screened.cases.filter(|index| screened.drop_reasons[index].is_none());
        screened.column_statistics = ColumnStatistics::from_columns(screened.cases.rows());
    }

    let items = screened.list_incomplete_items(layout);
    match (options.missing, layout.is_ordinal()) {
        _ if items.is_empty() => Ok(screened),
        (Some(Missing::Fiml), false) => validate_response_counts(&screened, layout, options).map(|()| screened),
        (None | Some(Missing::Pairwise | Missing::Impute), true) => Ok(screened),
        (Some(Missing::Fiml), true) => Err(SampleError::FimlNeedsContinuous.into()),
        (Some(Missing::Pairwise), false) => Err(SampleError::PairwiseNeedsOrdinal.into()),
        (Some(Missing::Impute), false) => Err(SampleError::ImputationNeedsOrdinal.into()),
        _ => Err(SampleError::MissingValues { items }.into()),
    }
}

/// Rejects an item with no more responses than there are variables in all of its rows, itself included. Its regression
/// on the others is then exact, so the saturated likelihood has no bound and the chi-square would be arbitrary.
fn validate_response_counts(screened: &ScreenedCases, layout: &Layout, options: &SampleOptions) -> Result<()> {
    let rows = screened.cases.rows();
    let column_statistics = &screened.column_statistics;
    // Too few rows for any item, like a constant item, have an error of their own.
    let has_few_responses = |statistics: &ColumnStatistics| {
        statistics.observed_count <= rows.ncols() && rows.ncols() < rows.nrows() && !statistics.is_constant()
    };
    for (j, item) in layout.column_names().enumerate().filter(|&(j, _)| has_few_responses(&column_statistics[j])) {
        let observed_rows: Vec<usize> = (0..rows.nrows()).filter(|&i| !rows[(i, j)].is_nan()).collect();
        let complete_column_count =
            (0..rows.ncols()).filter(|&k| observed_rows.iter().all(|&i| !rows[(i, k)].is_nan())).count();
        if observed_rows.len() <= complete_column_count {
            let item = item.clone();
            let group = options.label.clone();
            return Err(SampleError::TooFewResponses {
                item,
                response_count: observed_rows.len(),
                needed: complete_column_count + 1,
                group,
            }
            .into());
        }
    }
    Ok(())
}

/// Returns the reason, if any, to drop each row. The columns from `variable_count` on are conditioned on.
fn find_drop_reasons(rows: &DMatrix<f64>, variable_count: usize, missing: Option<Missing>) -> Vec<Option<DropReason>> {
    let count_missing = |columns: std::ops::Range<usize>| {
        let mut counts = vec![0_u32; rows.nrows()];
        for j in columns {
            for (count, value) in counts.iter_mut().zip(column(rows, j)) {
                *count += u32::from(value.is_nan());
            }
        }
        counts
    };
    let find_reason = |(items, covariates): (u32, u32)| match items + covariates {
        0 => None,
        all if all as usize == rows.ncols() => Some(DropReason::NothingObserved),
        _ if missing == Some(Missing::Listwise) => Some(DropReason::Listwise),
        _ => (covariates > 0).then_some(DropReason::MissingCovariate),
    };
    count_missing(0..variable_count)
        .into_iter()
        .zip(count_missing(variable_count..rows.ncols()))
        .map(find_reason)
        .collect()
}
