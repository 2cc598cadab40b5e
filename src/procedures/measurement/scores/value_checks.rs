//! Rejects probable undeclared missing-value codes, such as -99, in the rows for which factor scores are computed.
//! Each such code is a `SuspectValue`.

use super::rows;
use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Result, SuspectReason, SuspectValue};
use crate::data::{ColumnRole, Data, is_conventional_code, list_column_roles};
use crate::procedures::measurement::factor_model::FactorModel;

/// Fewer rows than this do not reveal a column's range, so their values are also compared with the fitted distribution.
const MIN_ROWS_FOR_RANGE_CHECK: usize = 30;
/// The distance from the fitted mean, in standard deviations, beyond which such a value counts as a missing-value code.
const MAX_STANDARDISED_DISTANCE: f64 = 4.0;

/// Rejects the probable missing-value codes in `data`, except those that `fit` treated as valid values.
pub(super) fn reject_suspect_values(fit: &Fit, data: &Data) -> Result<()> {
    let group = if fit.groups().len() > 1 { fit.settings().group.as_deref() } else { None };
    let columns = list_column_roles(&fit.solution()?.table.layouts[0], group);
    let Some(value_check) = data.prepare_value_check(&columns)? else { return Ok(()) };
    let mut missing_code_candidates = value_check.find_suspect_values();
    if data.rows().is_some_and(|row_count| row_count < MIN_ROWS_FOR_RANGE_CHECK) {
        add_codes_far_from_fit(&mut missing_code_candidates, fit, data, &columns)?;
    }
    missing_code_candidates.retain(|candidate| {
        !fit.diagnostics().iter().any(|diagnostic| {
            let Diagnostic::SuspectValue { item, value, .. } = diagnostic else { return false };
            *item == candidate.column && *value == candidate.value
        })
    });
    value_check.validate_values(&missing_code_candidates)
}

/// Adds the conventional codes of continuous `columns` that are far from the fitted mean of every group.
fn add_codes_far_from_fit(
    missing_code_candidates: &mut Vec<SuspectValue>,
    fit: &Fit,
    data: &Data,
    columns: &[(&str, ColumnRole)],
) -> Result<()> {
    let mut group_moments = Vec::new();
    for (index, group) in fit.groups().iter().enumerate() {
        let model = FactorModel::new(fit, index)?;
        group_moments.push((rows::compute_means(group, &model)?, model.covariance.diagonal()));
    }
    for (index, &(name, role)) in columns.iter().enumerate() {
        if matches!(role, ColumnRole::OrdinalItem | ColumnRole::Group) || data.is_product(name) {
            continue;
        }
        let is_far = |value: f64| {
            (group_moments.iter()).all(|(means, variances)| {
                (value - means[index]).abs() > MAX_STANDARDISED_DISTANCE * variances[index].sqrt()
            })
        };
        let values = data.numeric(name)?;
        for &value in values.iter().filter(|&&value| is_conventional_code(value) && is_far(value)) {
            if !missing_code_candidates
                .iter()
                .any(|candidate| candidate.column == name && candidate.value as f32 == value as f32)
            {
                let count = values.iter().filter(|&&other| other == value).count();
                missing_code_candidates.push(SuspectValue {
                    column: name.to_owned(),
                    value,
                    count,
                    reason: SuspectReason::OutsideScale,
                });
            }
        }
    }
    Ok(())
}
