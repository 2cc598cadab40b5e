//! Central differences in the moments, with steps that suit each moment's scale.

use nalgebra::{DMatrix, DVector};

use super::{Estimator, validate_directions};
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::moments::{Layout, Moment, Moments};
use crate::numeric::matrix::column_mut;

/// About the cube root of the machine epsilon, which balances rounding and truncation error.
pub(super) const DIFFERENCE_STEP: f64 = 1e-5;

/// Returns the change in each moment that corresponds to one standard deviation.
pub(super) fn compute_moment_scales(layout: &Layout, moments: &Moments) -> DVector<f64> {
    let standard_deviation = |i: usize| moments.covariance[(i, i)].abs().sqrt();
    let scale = |moment| match moment {
        Moment::Mean(i) => standard_deviation(i),
        Moment::Covariance(i, j) => standard_deviation(i) * standard_deviation(j),
        Moment::Threshold { .. } => 1.0,
        Moment::Slope { covariate, .. } => moments.slopes.column(covariate).amax(),
    };
    let scales = layout.moments().map(scale).map(|scale| if scale > 0.0 { scale } else { 1.0 });
    DVector::from_iterator(layout.moment_count(), scales)
}

pub(super) fn flatten_moments(layout: &Layout, moments: &Moments) -> DVector<f64> {
    let mut values = DVector::zeros(layout.moment_count());
    layout.flatten(moments, values.as_mut_slice());
    values
}

/// Sets `out` to half the Hessian of the discrepancy at `moments` times `directions`, by central differences of the
/// gradient.
pub(super) fn approximate_curvature<E: Estimator + ?Sized>(
    estimator: &mut E,
    sample: &Sample,
    moments: &Moments,
    directions: &DMatrix<f64>,
    out: &mut DMatrix<f64>,
) -> Result<(), Infeasible> {
    let layout = sample.layout();
    validate_directions(layout, directions, out)?;
    if !moments.has_shape(layout) {
        return Err(Infeasible);
    }
    let centre = flatten_moments(layout, moments);
    let scales = compute_moment_scales(layout, moments);
    let mut perturbed = moments.clone();
    let mut gradient = Moments::zeros(layout);
    let mut gradient_values = vec![0.0; centre.len()];
    out.fill(0.0);
    for (k, direction) in directions.column_iter().enumerate() {
        let max_relative_change = direction.component_div(&scales).amax();
        if max_relative_change == 0.0 {
            continue;
        }
        for step in [DIFFERENCE_STEP / max_relative_change, -DIFFERENCE_STEP / max_relative_change] {
            layout.unflatten((&centre + direction * step).as_slice(), &mut perturbed);
            estimator.evaluate(sample, &perturbed, Some(&mut gradient))?;
            layout.flatten_gradient(&gradient, &mut gradient_values);
            for (sum, gradient_values) in column_mut(out, k).iter_mut().zip(&gradient_values) {
                *sum += gradient_values / (4.0 * step);
            }
        }
    }
    Ok(())
}
