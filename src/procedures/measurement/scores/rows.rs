//! Reads the data rows for which factor scores are computed, and matches them to a fit's groups and categories.

use crate::analysis::{Fit, GroupFit};
use crate::base::error::{Error, Result, SampleError};
use crate::base::text::format_name_list;
use crate::data::Data;
use crate::model::parameter_table::ParameterTable;
use crate::procedures::measurement::factor_model::FactorModel;

/// A value this many standard deviations from its mean is more likely a missing-value code than a response.
const OUTLIER_DISTANCE: f64 = 10.0;

/// The rows of each of the fit's groups. A row whose group is missing is in none.
pub(super) fn partition_by_group(fit: &Fit, data: &Data, row_count: usize) -> Result<Vec<Vec<usize>>> {
    let labels: Vec<String> = fit.groups().iter().filter_map(|group| group.label().map(str::to_owned)).collect();
    if fit.groups().len() == 1 {
        return Ok(vec![(0..row_count).collect()]);
    }
    let Some(column) = &fit.settings().group else {
        return Err(Error::argument(
            "fit",
            "its groups came from matrices, so no column assigns rows to them; fit raw data",
        ));
    };
    let grouping = data.grouping(column)?;
    let find_group_index = |label: &String| {
        let is_same_number = |fitted: &String| fitted.parse::<f64>().is_ok_and(|number| label.parse() == Ok(number));
        let has_leading_zero = label.len() > 1 && label.starts_with('0') && !label.contains('.');
        let mut index = labels.iter().position(|fitted| fitted == label);
        if index.is_none() && !has_leading_zero {
            index = labels.iter().position(is_same_number);
        }
        index.ok_or_else(|| {
            let message = format!(
                "in column `{column}`, `{label}` is not one of the groups that were fitted: {}",
                format_name_list(&labels)
            );
            Error::argument("data", message)
        })
    };
    let fitted_indices: Vec<usize> = grouping.labels.iter().map(find_group_index).collect::<Result<_>>()?;
    let mut groups = vec![Vec::new(); fit.groups().len()];
    for (row, group) in grouping.rows.iter().enumerate() {
        if let Some(group) = *group {
            groups[fitted_indices[group]].push(row);
        }
    }
    Ok(groups)
}

/// The means of the variables and then the factors.
pub(super) fn compute_means(group: &GroupFit, model: &FactorModel) -> Result<Vec<f64>> {
    let (v, m) = model.loadings.shape();
    let centre = || (group.sample_means().len() == v).then(|| [group.sample_means(), &vec![0.0; m]].concat());
    model.means.clone().or_else(centre).ok_or_else(|| {
        let message =
            "it has no means to centre the rows on; fit raw data, or a matrix with means and a mean structure";
        Error::argument("fit", message)
    })
}

/// Converts the rows of one group to the input of a scorer.
pub(super) struct RowReader<'a> {
    names: &'a [String],
    columns: &'a [&'a [f64]],
    group: &'a GroupFit,
    means: &'a [f64],
    max_deviations: Vec<f64>,
    /// Each variable's first value beyond [`OUTLIER_DISTANCE`].
    pub outliers: Vec<Option<f64>>,
}

impl<'a> RowReader<'a> {
    pub fn new(
        table: &'a ParameterTable,
        columns: &'a [&'a [f64]],
        group: &'a GroupFit,
        model: &FactorModel,
        means: &'a [f64],
    ) -> Result<Self> {
        let mut counts = table.layouts[0].threshold_counts().iter().zip(group.categories());
        if counts.any(|(&thresholds, categories)| categories.len() != thresholds + usize::from(thresholds > 0)) {
            return Err(Error::argument("fit", "the categories of its ordinal items are unknown; fit raw data"));
        }
        let max_deviations = model.covariance.map_diagonal(|variance| OUTLIER_DISTANCE * variance.sqrt()).data.into();
        Ok(Self { names: &table.names, columns, group, means, max_deviations, outliers: vec![None; columns.len()] })
    }

    /// Writes each variable's deviation from its mean, or its category's index. A missing value stays NaN.
    pub fn read(&mut self, row: usize, values: &mut [f64]) -> Result<()> {
        for (variable, (column, out)) in self.columns.iter().zip(values).enumerate() {
            let value = column[row];
            *out = match self.group.categories().get(variable).filter(|fitted| !fitted.is_empty() && !value.is_nan()) {
                Some(categories) => categories.iter().position(|&category| category == value).ok_or_else(|| {
                    let item = self.names[variable].clone();
                    let group = self.group.label().map(str::to_owned);
                    SampleError::UnknownCategory { item, value, group }
                })? as f64,
                None => {
                    let deviation = value - self.means[variable];
                    if deviation.abs() > self.max_deviations[variable] {
                        self.outliers[variable].get_or_insert(value);
                    }
                    deviation
                }
            };
        }
        Ok(())
    }
}

/// The warning that lists each variable's first outlier.
pub(super) fn format_outlier_warning(names: &[String], outliers: &[Option<f64>]) -> Option<String> {
    let descriptions = names.iter().zip(outliers).filter_map(|(name, value)| Some(format!("{name} = {:?}", (*value)?)));
    let descriptions: Vec<String> = descriptions.collect();
    (!descriptions.is_empty()).then(|| {
        format!(
            "Values more than {OUTLIER_DISTANCE} standard deviations from the fitted mean were scored as they stand: \
             {}. If they are codes for missing answers, declare them.",
            format_name_list(&descriptions)
        )
    })
}
