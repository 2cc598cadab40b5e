//! Stacked imputed tables: their validation, and the fit of a model to each of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::alignment::Reflection;
use super::fit::{Pooling, StackedStatistics};
use super::{Analysis, Fit, OutputLevel, Prepared, UnrotatedFit, Workspace};
use crate::base::diagnostic::{Diagnostic, DropReason};
use crate::base::error::{Error, Result, SampleError};
use crate::base::parallel::try_map_jobs;
use crate::base::text::{format_group_suffix, format_name_list, normalize_name};
use crate::data::Data;
use crate::data::sample::{Cases, Sample, SampleSet};
use crate::moments::Family;

/// The largest number of a table.
const MAX_TABLE_NUMBER: f64 = u32::MAX as f64;

/// The samples of two or more imputed tables, which have the same groups, sizes and layouts.
pub(super) struct ImputedTables {
    /// The column that numbers the tables.
    column: String,
    /// Each table's number, in ascending order.
    numbers: Vec<usize>,
    selections: Vec<Arc<SampleSet>>,
    /// The number of dropped rows that were numbered 0.
    original_row_count: usize,
}

impl Analysis {
    /// Declares that the data stack imputed tables, which `column` numbers from 1. Rows numbered 0 are the original
    /// data, and are dropped.
    ///
    /// The model is fitted to each table, and the results are pooled: see [`Pooling`]. This is unrelated to
    /// [`Missing::Impute`](crate::sample::Missing::Impute), by which the crate itself imputes ordinal items.
    pub fn imputation(mut self, column: impl Into<String>) -> Self {
        self.settings.imputation = Some(normalize_name(column));
        self
    }
}

fn create_error(message: impl Into<String>) -> Error {
    Error::argument("imputation", message.into())
}

fn add_table_number(error: &Error, number: usize) -> Error {
    create_error(format!("in table {number}, {error}"))
}

/// Returns the row indices of each table, by its number in `column`.
fn split_tables(data: &Data, column: &str) -> Result<BTreeMap<usize, Vec<usize>>> {
    if data.summaries().is_some() {
        return Err(SampleError::RawDataNeeded { purpose: "option `imputation`".into() }.into());
    }
    let mut tables: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for (row, &number) in data.numeric(column)?.iter().enumerate() {
        if !(0.0..=MAX_TABLE_NUMBER).contains(&number) || number.fract() != 0.0 {
            let actual = if number.is_nan() { "is missing".to_owned() } else { format!("is {number}") };
            return Err(create_error(format!(
                "{column} {actual} in row {}; expected the table's number from 1, or 0 for the original data",
                row + 1
            )));
        }
        tables.entry(number as usize).or_default().push(row);
    }
    Ok(tables)
}

/// Rejects a table that has missing values, or rows that were dropped for them.
fn require_complete_table(selection: &SampleSet, number: usize) -> Result<()> {
    let drops_incomplete_rows = |diagnostic: &Diagnostic| matches!(diagnostic, Diagnostic::RowsDropped { reason, .. } if *reason != DropReason::ZeroWeight);
    if selection.samples.iter().all(Sample::is_complete) && !selection.diagnostics.iter().any(drops_incomplete_rows) {
        return Ok(());
    }
    Err(create_error(format!(
        "table {number} has missing values; number the original data 0, or specify option `missing` to handle the \
         values that were not imputed"
    )))
}

/// Returns the first difference in size or layout between the `actual` samples of a table and the `expected` ones.
fn describe_difference(actual: &[Sample], expected: &[Sample]) -> Option<String> {
    for (actual, expected) in actual.iter().zip(expected) {
        let group = format_group_suffix(&actual.owned_label());
        if actual.n() != expected.n() {
            return Some(format!("it has {} usable rows{group}, not {}", actual.n(), expected.n()));
        }
        let mut variables = actual.layout().variables().iter().enumerate();
        if let Some((_, item)) = variables.find(|&(index, _)| actual.categories(index) != expected.categories(index)) {
            return Some(format!("{item} has other categories; merge those that some tables lack"));
        }
        if actual.layout() != expected.layout() {
            return Some(format!("other values{group} are missing"));
        }
    }
    None
}

impl ImputedTables {
    /// Prepares `analysis` for the first table, and selects the samples of all tables.
    pub fn prepare(analysis: Analysis, column: String, data: &Data) -> Result<(Prepared, Self)> {
        if analysis.spec().is_none() {
            return Err(create_error("pooling requires a model that was created from a `Spec`"));
        }
        if analysis.columns().contains(&column) {
            return Err(create_error(format!("{column} numbers the tables, so the analysis cannot also use it")));
        }
        let mut tables = split_tables(data, &column)?;
        let original_row_count = tables.remove(&0).map_or(0, |rows| rows.len());
        let (numbers, rows): (Vec<usize>, Vec<Vec<usize>>) = tables.into_iter().unzip();
        if numbers.len() < 2 {
            let actual = numbers.first().map_or("no imputed table".to_owned(), |number| format!("only table {number}"));
            return Err(create_error(format!("{column} numbers {actual}; pooling requires at least two")));
        }
        let create_mismatch_error = |index: usize, difference: String| {
            create_error(format!("table {} differs from table {}: {difference}", numbers[index], numbers[0]))
        };
        if let Some(index) = rows.iter().position(|table_rows| table_rows.len() != rows[0].len()) {
            let difference = format!("it has {} rows, not {}", rows[index].len(), rows[0].len());
            return Err(create_mismatch_error(index, difference));
        }

        let allows_missing_values = analysis.settings.missing.is_some();
        let first = Prepared::new(analysis, &data.select_rows(&rows[0])?).map_err(|error| match error {
            Error::Sample(_) => add_table_number(&error, numbers[0]),
            _ => error,
        })?;
        let list_labels = |samples: &[Sample]| samples.iter().filter_map(Sample::owned_label).collect::<Vec<_>>();
        let selections = try_map_jobs(
            numbers.len(),
            || (),
            |(), index| {
                let selection = match index {
                    0 => Arc::clone(&first.selection),
                    _ => first
                        .select_like(&data.select_rows(&rows[index])?, &[])
                        .map(Arc::new)
                        .map_err(|error| add_table_number(&error, numbers[index]))?,
                };
                if !allows_missing_values {
                    require_complete_table(&selection, numbers[index])?;
                }
                let labels = list_labels(&selection.samples);
                let difference = if labels == list_labels(first.samples()) {
                    describe_difference(&selection.samples, first.samples())
                } else if labels.is_empty() {
                    Some("it has only one group".to_owned())
                } else {
                    Some(format!("its groups are {}", format_name_list(&labels)))
                };
                difference.map_or(Ok(selection), |difference| Err(create_mismatch_error(index, difference)))
            },
        )?;
        Ok((first, Self { column, numbers, selections, original_row_count }))
    }

    /// Fits the model of `prepared` to each table, and pools the fits that converge.
    pub fn fit(&self, prepared: &Prepared) -> Result<Fit> {
        prepared.check_identified()?;
        let all_indices: Vec<usize> = (0..self.numbers.len()).collect();
        let mut reference = Workspace::new(prepared.clone(), prepared.create_thorough_options());
        let mut stacked = None;
        if reference.statistics.family == Family::Likelihood {
            stacked = self.fit_stack(&mut reference, &all_indices)?;
        } else {
            reference.output_level = OutputLevel::Estimates;
            reference.run(prepared.samples(), false)?;
            reference.keep_warm_start(prepared.samples());
        }

        let warm_start = reference.fitter.warm_start.clone();
        let create_workspace = || {
            let mut workspace = Workspace::new(prepared.clone(), prepared.create_thorough_options());
            workspace.fitter.warm_start.clone_from(&warm_start);
            workspace
        };
        let fits = try_map_jobs(self.numbers.len(), create_workspace, |workspace, index| {
            UnrotatedFit::estimate(workspace, &self.selections[index], true)
                .map_err(|error| add_table_number(&error, self.numbers[index]))
        })?;
        let (included, excluded): (Vec<usize>, Vec<usize>) =
            all_indices.into_iter().partition(|&index| fits[index].is_converged());
        let list_numbers = |indices: &[usize]| indices.iter().map(|&index| self.numbers[index]).collect::<Vec<_>>();
        if included.len() < 2 {
            let mut failed = fits[excluded[0]].clone();
            failed.settings.imputation = Some(self.column.clone());
            failed.prepared = None;
            failed.diagnostics.push(Diagnostic::TablesNotConverged { tables: list_numbers(&excluded) });
            return failed.rotate();
        }
        if stacked.is_some() && !excluded.is_empty() {
            stacked = self.fit_stack(&mut reference, &included)?;
        }

        let mut fits: Vec<UnrotatedFit> = fits.into_iter().filter(UnrotatedFit::is_converged).collect();
        let reflections = Reflection::list_from_solution(fits[0].solution()?);
        for fit in &mut fits[1..] {
            fit.reflect_factors(&reflections);
        }
        let pooling = Pooling {
            column: self.column.clone(),
            tables: Pooling::rotate_tables(&fits)?,
            table_numbers: list_numbers(&included),
            excluded_numbers: list_numbers(&excluded),
            original_row_count: self.original_row_count,
            stacked,
        };
        pooling.into_fit()
    }

    /// Fits the tables at `indices` as one sample, and leaves the solution in `workspace` as its warm start. Returns
    /// `None` if that fit does not converge.
    fn fit_stack(&self, workspace: &mut Workspace, indices: &[usize]) -> Result<Option<StackedStatistics>> {
        let first_samples = &self.selections[indices[0]].samples;
        let mut samples = Vec::new();
        for (group, sample) in first_samples.iter().enumerate() {
            let cases = indices.iter().map(|&index| self.selections[index].samples[group].require_cases("pooling"));
            samples.push(sample.with_cases(Cases::concat(&cases.collect::<Result<Vec<_>>>()?))?);
        }
        workspace.output_level = OutputLevel::UncorrectedTests;
        workspace.run(&samples, false)?;
        if !workspace.convergence.converged {
            return Ok(None);
        }
        workspace.keep_warm_start(&samples);
        // This is 1/m, unless the convention multiplies by n − 1.
        let statistics = &workspace.statistics;
        let multipliers =
            first_samples.iter().map(|sample| statistics.convention.multiplier(statistics.family, sample.n()));
        let scale = multipliers.sum::<f64>() / workspace.discrepancy.total_multiplier();
        Ok(Some(StackedStatistics {
            model: scale * statistics.test.statistic,
            baseline: statistics.baseline.map(|test| scale * test.statistic),
        }))
    }
}

impl Workspace {
    /// Makes the last estimates, which must be of `samples`, the start of later fits if they converged.
    fn keep_warm_start(&mut self, samples: &[Sample]) {
        if self.convergence.converged {
            self.fitter.warm_start = self.fitter.create_warm_start(&mut self.discrepancy, samples).map(Arc::new);
        }
    }
}
