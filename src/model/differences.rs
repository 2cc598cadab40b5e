//! Numerical derivatives of a model, and the check of its analytic derivatives against them.

use nalgebra::{DMatrix, DVector};

use super::Model;
use crate::base::error::{Error, Infeasible, Result};
use crate::moments::Moments;

/// Approximately the cube root of machine epsilon, which balances truncation error against rounding error.
const RELATIVE_STEP: f64 = 1e-5;

/// The Jacobian by central differences.
pub(super) fn compute_numerical_jacobian<M: Model + ?Sized>(
    model: &mut M,
    theta: &[f64],
    group: usize,
    out: &mut DMatrix<f64>,
) -> Result<(), Infeasible> {
    let layout = model.layouts()[group].clone();
    let mut moments = Moments::zeros(&layout);
    let mut perturbed = theta.to_vec();
    let [mut forward_moments, mut backward_moments] = [(); 2].map(|()| DVector::zeros(layout.moment_count()));
    for (index, mut column) in model.group_parameters(group).into_iter().zip(out.column_iter_mut()) {
        let step = RELATIVE_STEP * theta[index].abs().max(1e-2);
        for (shift, values) in [(step, &mut forward_moments), (-step, &mut backward_moments)] {
            perturbed[index] = theta[index] + shift;
            model.implied(&perturbed, group, &mut moments)?;
            layout.flatten(&moments, values.as_mut_slice());
        }
        perturbed[index] = theta[index];
        column.zip_zip_apply(&forward_moments, &backward_moments, |slope, forward_moments, backward_moments| {
            *slope = (forward_moments - backward_moments) / (2.0 * step)
        });
    }
    Ok(())
}

/// Checks a model's own [`jacobian`](Model::jacobian) and [`pullback`](Model::pullback) at `theta` against numerical
/// derivatives. [`Model`] has an example.
///
/// # Errors
/// If either is wrong, if `theta` has the wrong length, or if the model is undefined at or near it.
pub fn check_model(model: &dyn Model, theta: &[f64]) -> Result<()> {
    const TOLERANCE: f64 = 1e-7;
    let expected_count = model.parameters().len();
    if theta.len() != expected_count {
        let message = format!("expected {expected_count} values, one for each parameter, got {}", theta.len());
        return Err(Error::argument("theta", message));
    }
    let undefined_error =
        |Infeasible| Error::argument("theta", "the model is undefined here or nearby; choose other values");
    let DerivativeError { relative_error, method, index } =
        find_max_error(model.fork().as_mut(), theta).map_err(undefined_error)?;
    if relative_error <= TOLERANCE {
        return Ok(());
    }
    let name = &model.parameters()[index].name;
    Err(Error::argument(
        "model",
        format!("`{method}` is wrong in {name}, by {relative_error:.1e} of the largest derivative"),
    ))
}

/// The error of the analytic derivative that `method` computes for the element `index` of theta.
#[derive(Default)]
struct DerivativeError {
    relative_error: f64,
    method: &'static str,
    index: usize,
}

/// Returns the largest error over all groups, relative to the group's largest numerical derivative.
fn find_max_error(model: &mut dyn Model, theta: &[f64]) -> Result<DerivativeError, Infeasible> {
    let mut max_error = DerivativeError::default();
    for (group, layout) in model.layouts().to_vec().iter().enumerate() {
        let indices = model.group_parameters(group);
        let [mut numerical, mut analytic] = [(); 2].map(|()| DMatrix::zeros(layout.moment_count(), indices.len()));
        compute_numerical_jacobian(model, theta, group, &mut numerical)?;
        model.jacobian(theta, group, &mut analytic)?;

        let probe = DVector::from_fn(layout.moment_count(), |k, _| (1.0 + k as f64).sin());
        let mut gradient = Moments::zeros(layout);
        layout.unflatten_gradient(probe.as_slice(), &mut gradient);
        let mut pullback = DVector::zeros(theta.len());
        model.pullback(theta, group, &gradient, pullback.as_mut_slice())?;
        let pullback_errors = pullback.select_rows(&indices) - numerical.tr_mul(&probe);

        let max_derivative = numerical.amax().max(f64::MIN_POSITIVE);
        let jacobian_errors = (analytic - numerical).transpose();
        for (method, errors) in [("jacobian", jacobian_errors.as_slice()), ("pullback", pullback_errors.as_slice())] {
            for (error, &index) in errors.iter().zip(indices.iter().cycle()) {
                let relative_error = if error.is_nan() { f64::INFINITY } else { error.abs() / max_derivative };
                if relative_error > max_error.relative_error {
                    max_error = DerivativeError { relative_error, method, index };
                }
            }
        }
    }
    Ok(max_error)
}
