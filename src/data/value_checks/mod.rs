//! Checks of the columns that an analysis uses: undeclared missing codes, and declared codes that match valid values.
//!
//! Each rule reads the columns' [`Frequencies`], never their rows. The manual states the rules and their error rates.

mod global_codes;
mod labels;
mod rating_scale;
mod tail;

use std::collections::{HashMap, HashSet};

use super::column::Column;
use super::frequencies::{Frequencies, ValueCount, sum_counts};
use super::table::{DataTable, OutlierPolicy};
use super::{Data, DataContent};
use crate::base::error::{ReadError, Result, SuspectReason, SuspectValue};
use crate::base::limits;
use crate::base::text::join_items;
use crate::moments::Layout;

/// The use that an analysis makes of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnRole {
    ContinuousItem,
    OrdinalItem,
    Covariate,
    Group,
}

impl ColumnRole {
    fn is_item(self) -> bool {
        matches!(self, Self::ContinuousItem | Self::OrdinalItem)
    }
}

/// Returns the columns that `layout` and `group` read, with their roles.
pub(crate) fn list_column_roles<'a>(layout: &'a Layout, group: Option<&'a str>) -> Vec<(&'a str, ColumnRole)> {
    let item_count = layout.variables().len() - layout.fixed_covariates();
    let get_role = |index: usize| match index < item_count {
        true if layout.threshold_counts()[index] > 0 => ColumnRole::OrdinalItem,
        true => ColumnRole::ContinuousItem,
        false => ColumnRole::Covariate,
    };
    let variables = layout.column_names().enumerate().map(|(index, name)| (name.as_str(), get_role(index)));
    variables.chain(group.map(|name| (name, ColumnRole::Group))).collect()
}

/// One end of a distribution. Each rule is written for the upper end, and is applied to the lower by negating the
/// values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TailSide {
    Lower,
    Upper,
}

impl TailSide {
    /// Converts a value to its oriented form, or back.
    fn orient_value(self, value: f64) -> f64 {
        if self == Self::Upper { value } else { 0.0 - value }
    }

    /// Returns the ascending `values` in oriented form, so that they still ascend and this side comes last.
    fn orient_values(self, values: &[ValueCount]) -> Vec<ValueCount> {
        let mut oriented: Vec<ValueCount> =
            values.iter().map(|entry| ValueCount { value: self.orient_value(entry.value), ..*entry }).collect();
        if self == Self::Lower {
            oriented.reverse();
        }
        oriented
    }
}

/// The distribution of one column, from which the rules remove the values that they flag.
struct ColumnDistribution<'a> {
    name: &'a str,
    role: ColumnRole,
    column: &'a Column,
    /// The distinct values that are not flagged, in ascending order.
    values: Vec<ValueCount>,
    /// Whether `values` began with all distinct values, and not only the tails.
    is_complete: bool,
    flagged: Vec<(f64, SuspectReason)>,
}

impl<'a> ColumnDistribution<'a> {
    fn new(name: &'a str, role: ColumnRole, column: &'a Column) -> Self {
        let Frequencies { values, is_complete } = Frequencies::clone(column.frequencies());
        Self { name, role, column, values, is_complete, flagged: Vec::new() }
    }

    /// Whether all values are known and are integers.
    fn is_discrete(&self) -> bool {
        self.is_complete && !self.values.is_empty() && are_integers(&self.values)
    }

    fn flag_value(&mut self, value: f64, reason: SuspectReason) {
        self.values.retain(|entry| entry.value != value);
        self.flagged.push((value, reason));
    }

    /// Flags the `count` outermost distinct values of `side`.
    fn flag_outermost(&mut self, side: TailSide, count: usize) {
        let indices = if side == TailSide::Upper { self.values.len() - count..self.values.len() } else { 0..count };
        self.flagged.extend(self.values.drain(indices).map(|entry| (entry.value, SuspectReason::OutsideScale)));
    }
}

fn are_integers(values: &[ValueCount]) -> bool {
    values.iter().all(|entry| entry.value.fract() == 0.0)
}

/// The columns of a table that an analysis uses, for checking their values.
pub(crate) struct ValueCheck<'a> {
    table: &'a DataTable,
    columns: Vec<(&'a str, ColumnRole, &'a Column)>,
}

impl Data {
    /// Prepares the checks of `columns`, or returns `None` if the data are summaries or simulated.
    pub(crate) fn prepare_value_check<'a>(
        &'a self,
        columns: &[(&'a str, ColumnRole)],
    ) -> Result<Option<ValueCheck<'a>>> {
        match &self.0 {
            DataContent::Table(table) if table.outlier_policy != OutlierPolicy::Unchecked => {
                let columns = self.replace_products(columns).into_iter();
                let columns = columns.map(|(name, role)| Ok((name, role, table.column(name)?)));
                Ok(Some(ValueCheck { table, columns: columns.collect::<Result<_>>()? }))
            }
            _ => Ok(None),
        }
    }

    /// Returns the number of distinct values of the column `name`, if they are few and all integers.
    pub(crate) fn count_integer_categories(&self, name: &str) -> Result<Option<usize>> {
        if self.is_product(name) {
            return Ok(None);
        }
        let frequencies = self.require_table(name)?.column(name)?.frequencies();
        Ok((frequencies.is_complete && are_integers(&frequencies.values)).then_some(frequencies.values.len()))
    }
}

impl ValueCheck<'_> {
    /// Returns the values that look like undeclared missing codes, by column and then ascending.
    pub fn find_suspect_values(&self) -> Vec<SuspectValue> {
        // Recoded text holds only the values that the caller or the format defines.
        let mut distributions: Vec<ColumnDistribution> = (self.columns.iter())
            .filter(|(_, role, column)| *role != ColumnRole::Group && !column.metadata.is_recoded)
            .map(|&(name, role, column)| ColumnDistribution::new(name, role, column))
            .collect();
        for distribution in &mut distributions {
            labels::flag_non_responses(distribution);
            flag_fractional_categories(distribution);
        }
        tail::flag_distant_codes(&mut distributions);
        rating_scale::flag_values_outside_scales(&mut distributions);
        flag_codes_of_other_columns(&mut distributions);

        let mut suspects = Vec::new();
        for ColumnDistribution { name, column, mut flagged, .. } in distributions {
            flagged.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (value, reason) in flagged {
                // A selection of rows has the frequencies of its source, so it may lack the value.
                let count = column.values.iter().filter(|&&cell| cell == value).count();
                if count > 0 {
                    suspects.push(SuspectValue { column: name.to_owned(), value: shorten_float(value), count, reason });
                }
            }
        }
        suspects
    }

    /// Fails if there are `suspects` that the table's policy does not keep, or if a missing code for all columns is
    /// a plausible value of one.
    pub fn validate_values(&self, suspects: &[SuspectValue]) -> Result<()> {
        if !suspects.is_empty() && self.table.outlier_policy == OutlierPolicy::Reject {
            let na_arguments = self.build_na_arguments(suspects);
            return Err(ReadError::SuspectValues { values: suspects.to_vec(), na_arguments }.into());
        }
        Ok(global_codes::validate_global_codes(&self.columns)?)
    }

    /// Returns one argument with the codes that are safe to declare for all columns, and one for each set of columns
    /// that shares other codes.
    fn build_na_arguments(&self, suspects: &[SuspectValue]) -> Vec<String> {
        let mut codes: Vec<f64> = suspects.iter().map(|suspect| suspect.value).collect();
        codes.sort_by(f64::total_cmp);
        codes.dedup();
        let mut values_by_column: HashMap<&str, Vec<f64>> = HashMap::new();
        for suspect in suspects {
            values_by_column.entry(&suspect.column).or_default().push(suspect.value);
        }
        let mut codes_by_prefix: Vec<(String, Vec<f64>)> = Vec::new();
        for code in codes {
            let with_code = suspects.iter().filter(|suspect| suspect.value == code);
            let names: Vec<&str> = with_code.map(|suspect| suspect.column.as_str()).collect();
            let is_global = self.columns.iter().all(|&(name, _, column)| match values_by_column.get(name) {
                Some(values) if values.contains(&code) => global_codes::is_safe_global_code(column, code, values),
                _ => !column.values.iter().any(|&value| value == code || value == f64::from(code as f32)),
            });
            let prefix = if is_global { String::new() } else { names.join(",") + "=" };
            match codes_by_prefix.iter_mut().find(|(known, _)| *known == prefix) {
                Some((_, codes)) => codes.push(code),
                None => codes_by_prefix.push((prefix, vec![code])),
            }
        }
        codes_by_prefix.into_iter().map(|(prefix, codes)| prefix + &join_items(codes, ",")).collect()
    }
}

/// Returns the decimal that a single-precision `value` denotes, such as -9.9 for -9.899999618530273.
fn shorten_float(value: f64) -> f64 {
    let is_single_precision = f64::from(value as f32) == value && value.fract() != 0.0;
    if is_single_precision { (value as f32).to_string().parse().unwrap_or(value) } else { value }
}

/// Flags the fractions of an ordinal item whose other values are consecutive integers, unless all values together
/// form a finer scale, such as half points.
fn flag_fractional_categories(distribution: &mut ColumnDistribution) {
    const MIN_INTEGER_PROPORTION: f64 = 0.5;
    const MIN_GRID_OCCUPANCY: f64 = 0.75;
    const GRID_TOLERANCE: f64 = 0.1;
    let values = &distribution.values;
    if distribution.role != ColumnRole::OrdinalItem || !distribution.is_complete || values.len() > limits::CATEGORIES {
        return;
    }
    let (integers, fractions): (Vec<ValueCount>, Vec<ValueCount>) =
        values.iter().partition(|entry| entry.value.fract() == 0.0);
    let has_consecutive_integers = integers.array_windows().any(|[a, b]| b.value - a.value == 1.0);
    let integer_proportion = sum_counts(&integers) as f64 / sum_counts(values) as f64;
    if fractions.is_empty() || !has_consecutive_integers || integer_proportion < MIN_INTEGER_PROPORTION {
        return;
    }
    let differences = || values.array_windows().map(|[a, b]| b.value - a.value);
    let step = differences().fold(f64::INFINITY, f64::min);
    let is_on_grid =
        differences().all(|difference| (difference / step - (difference / step).round()).abs() < GRID_TOLERANCE);
    let grid_size = differences().sum::<f64>() / step + 1.0;
    if !is_on_grid || (values.len() as f64) < MIN_GRID_OCCUPANCY * grid_size {
        for fraction in fractions {
            distribution.flag_value(fraction.value, SuspectReason::BetweenCategories);
        }
    }
}

/// Flags a code that is flagged in another column wherever it lies beyond a gap at the end of a short scale. A single
/// occurrence is then enough evidence, so that one value of option `na` declares all of them.
fn flag_codes_of_other_columns(distributions: &mut [ColumnDistribution]) {
    let flagged = distributions.iter().flat_map(|distribution| &distribution.flagged);
    let codes: HashSet<u64> = flagged.map(|(value, _)| value.to_bits()).collect();
    for distribution in distributions {
        for side in [TailSide::Lower, TailSide::Upper] {
            let values = side.orient_values(&distribution.values);
            let is_code = |entry: &&ValueCount| codes.contains(&side.orient_value(entry.value).to_bits());
            let code_count = values.iter().rev().take_while(is_code).count();
            let is_beyond_gap = |&count: &usize| {
                let (inner, outer) = values.split_at(values.len() - count);
                inner.len() >= 2
                    && outer[0].value - inner[inner.len() - 1].value > 1.0
                    && rating_scale::is_short_scale(inner)
            };
            if let Some(count) = (1..=code_count).rev().find(is_beyond_gap) {
                distribution.flag_outermost(side, count);
            }
        }
    }
}
