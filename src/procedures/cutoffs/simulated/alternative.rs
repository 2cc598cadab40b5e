//! The population of the ROC method: an alternative model's implied moments, in the tested model's variable order.

use nalgebra::DVector;

use crate::base::error::{Error, Result};
use crate::moments::{FitStatistics, GroupStatistics, Layout, Moments};

/// Returns each group's moments that `alternative` implies, in the order of the variables of `model`.
pub(super) fn reorder_alternative_moments(model: &FitStatistics, alternative: &FitStatistics) -> Result<Vec<Moments>> {
    let groups = model.groups.iter().zip(&alternative.groups);
    match groups.map(|(model, alternative)| reorder_group_moments(model, alternative)).collect() {
        Some(moments) if model.groups.len() == alternative.groups.len() => Ok(moments),
        _ => Err(Error::argument(
            "rival",
            "it must have the model's items, covariates, groups and categories, and no others",
        )),
    }
}

/// Returns `None` if the two groups differ in their variables, covariates or categories.
fn reorder_group_moments(model: &GroupStatistics, alternative: &GroupStatistics) -> Option<Moments> {
    let layout = &alternative.layout;
    let implied = &alternative.implied;
    let order = find_permutation(model.layout.variables(), layout.variables())?;
    let covariate_order = find_permutation(model.layout.conditioned_on(), layout.conditioned_on())?;
    let count_thresholds =
        |layout: &Layout, variable: usize| layout.threshold_counts().get(variable).copied().unwrap_or(0);
    if order.iter().enumerate().any(|(i, &j)| count_thresholds(&model.layout, i) != count_thresholds(layout, j)) {
        return None;
    }
    let thresholds = order.iter().flat_map(|&j| {
        let offset = (0..j).map(|earlier| count_thresholds(layout, earlier)).sum();
        implied.thresholds.iter().skip(offset).take(count_thresholds(layout, j)).copied()
    });
    let has_means = model.layout.has_means() && layout.has_means();
    Some(Moments {
        covariance: implied.covariance.select_rows(&order).select_columns(&order),
        means: if has_means { implied.means.select_rows(&order) } else { model.implied.means.clone() },
        thresholds: DVector::from_vec(thresholds.collect()),
        slopes: implied.slopes.select_rows(&order).select_columns(&covariate_order),
    })
}

/// Returns the index in `source` of each name in `target`, or `None` if they do not contain the same names.
fn find_permutation(target: &[String], source: &[String]) -> Option<Vec<usize>> {
    if target.len() != source.len() {
        return None;
    }
    target.iter().map(|name| source.iter().position(|other| other == name)).collect()
}
