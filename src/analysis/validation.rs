//! Validation of samples against a model and its options.

use nalgebra::DVector;

use super::{Method, Settings};
use crate::base::error::{Error, ModelError, Result};
use crate::base::limits;
use crate::data::sample::Sample;
use crate::model::Model;
use crate::moments::Moments;
use crate::numeric::matrix::copy_trailing_block;

/// The distance of a covariate's mean from zero, in standard deviations, beyond which it is reported as the cause of a
/// singular information matrix.
pub(super) const MAX_COVARIATE_OFFSET: f64 = 1e4;
/// The same limit with ordinal items, whose scaled tests can lose digits with the fourth power of that distance.
pub(super) const MAX_ORDINAL_COVARIATE_OFFSET: f64 = 1e3;

/// Rejects options that would have no effect on `samples`, or would be numerically inaccurate for them.
pub(super) fn validate_settings(settings: &Settings, samples: &[Sample]) -> Result<()> {
    let Settings { model, group, method, .. } = settings;
    if !model.equal.is_empty() && model.repeated.is_empty() && group.is_none() && samples.len() == 1 {
        let message = "there is only one group and occasion; add option `group` or option `repeated`";
        return Err(Error::argument("equal", message));
    }
    // The weights of other methods cancel the large sampling variances that such a covariate gives the thresholds.
    if samples[0].layout().is_ordinal() && matches!(method, Some(Method::Uls | Method::Ulsmv)) {
        validate_covariate_offsets(samples, MAX_ORDINAL_COVARIATE_OFFSET)?;
    }
    Ok(())
}

/// Rejects a covariate whose mean is over `max_offset` standard deviations from zero, since its slopes are then
/// collinear with the intercepts in floating point.
pub(super) fn validate_covariate_offsets(samples: &[Sample], max_offset: f64) -> Result<()> {
    let layout = samples[0].layout();
    let fixed = &layout.variables()[layout.variables().len() - layout.fixed_covariates()..];
    for moments in samples.iter().map(compute_covariate_moments) {
        for (i, (name, mean)) in fixed.iter().chain(layout.conditioned_on()).zip(&moments.means).enumerate() {
            if mean.abs() > max_offset * moments.covariance[(i, i)].sqrt() {
                let message = format!(
                    "its mean is over {max_offset} standard deviations from zero; subtract a value near the mean"
                );
                return Err(Error::argument(name, message));
            }
        }
    }
    Ok(())
}

/// Returns the moments of the covariates alone. Covariates that are conditioned on have the divisor n.
pub(super) fn compute_covariate_moments(sample: &Sample) -> Moments {
    let layout = sample.layout();
    let moments = sample.moments();
    let p = layout.variables().len();
    let fixed = layout.fixed_covariates();
    let count = layout.conditioned_on().len();
    if count > 0
        && let Some(rows) = sample.rows()
    {
        let values = rows.columns(p, count);
        if let weights @ [_, ..] = sample.weights() {
            let weights = DVector::from_column_slice(weights) / rows.nrows() as f64;
            let means = values.tr_mul(&weights);
            let deviations = values.map_with_location(|i, j, value| (value - means[j]) * weights[i].sqrt());
            return Moments { means, ..Moments::from_covariance(deviations.tr_mul(&deviations)) };
        }
        let means = values.row_mean_tr();
        let deviations = values.map_with_location(|_, j, value| value - means[j]);
        return Moments { means, ..Moments::from_covariance(deviations.tr_mul(&deviations) / rows.nrows() as f64) };
    }
    let means = moments.means.iter().skip(p - fixed).copied().collect::<Vec<_>>().into();
    Moments { means, ..Moments::from_covariance(copy_trailing_block(&moments.covariance, fixed)) }
}

/// Rejects `samples` whose group count or layouts differ from those of `model`.
pub(super) fn validate_layouts(model: &dyn Model, samples: &[Sample]) -> Result<()> {
    let layouts = model.layouts();
    if layouts.len() != samples.len() {
        let message = format!("the model has {} groups and the data {}", layouts.len(), samples.len());
        return Err(Error::argument("samples", message));
    }
    for (expected, actual) in layouts.iter().zip(samples.iter().map(Sample::layout)) {
        let message =
            if expected.variables() != actual.variables() || expected.conditioned_on() != actual.conditioned_on() {
                "their variables, or the order of them, are not the model's"
            } else if expected.threshold_counts() != actual.threshold_counts() {
                "their ordered items do not have the categories that the model was prepared for"
            } else if expected.has_means() != actual.has_means() {
                "they and the model must both have a mean structure, as groups and missing values require, or neither"
            } else {
                continue;
            };
        return Err(Error::argument("samples", message));
    }
    Ok(())
}

/// Returns the number of sample moments minus `parameter_count`, or an error if that is negative.
pub(super) fn compute_degrees_of_freedom(
    model: &dyn Model,
    parameter_count: usize,
    samples: &[Sample],
) -> Result<usize> {
    let moment_count: usize = samples.iter().map(|sample| sample.layout().tested_count()).sum();
    let parameter_table = model.parameter_table().map(AsRef::as_ref);
    moment_count
        .checked_sub(parameter_count)
        .ok_or_else(|| ModelError::from_negative_df(parameter_table, parameter_count, moment_count).into())
}

/// Rejects a model of `parameter_count` parameters that is too large for the dense covariance matrix of correlated groups.
pub(super) fn validate_linked_groups(samples: &[Sample], parameter_count: usize) -> Result<()> {
    if !samples[0].design().is_some_and(|design| design.links_groups()) {
        return Ok(());
    }
    let moment_count: usize = samples.iter().map(|sample| sample.layout().moment_count()).sum();
    Error::check_limit(
        "sample moments times parameters of groups that share clusters or strata",
        moment_count.saturating_mul(parameter_count),
        limits::RESIDUAL_DERIVATIVES,
    )
}
