//! A numerical check of an estimator's derivatives, for authors of custom estimators.

use nalgebra::{DMatrix, DVector};

use super::Estimator;
use super::differences::{self, DIFFERENCE_STEP, compute_moment_scales, flatten_moments};
use super::kronecker::KroneckerOperator;
use crate::base::error::{Error, Infeasible, Result};
use crate::data::sample::Sample;
use crate::moments::{Layout, Moment, Moments};

/// The tolerance of a standardised derivative, relative to the largest.
const TOLERANCE: f64 = 1e-5;

/// Checks an estimator against the contract of [`Estimator`], by central differences.
///
/// At `at`, which should differ from the sample's moments, it checks the gradient, the curvature
/// and any exact Kronecker weight. At the sample's own moments it checks that F is 0 and, for
/// complete data, that the weight is half the Hessian. Use a sample of a few variables.
///
/// ```
/// use esem::estimator::{MaximumLikelihood, check_estimator};
/// use esem::moments::{Layout, Moments};
/// use esem::nalgebra::DMatrix;
/// use esem::sample::Sample;
///
/// let covariance = DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.6, 2.0]);
/// let sample = Sample::from_moments(Layout::new(["x", "y"]), Moments::from_covariance(covariance), 200)?;
/// check_estimator(&MaximumLikelihood::new(), &sample, &Moments::from_covariance(DMatrix::identity(2, 2)))?;
/// # Ok::<(), esem::Error>(())
/// ```
///
/// # Errors
/// [`Error::Argument`], naming the first method that is wrong and the moment in which it is wrong.
pub fn check_estimator(estimator: &dyn Estimator, sample: &Sample, at: &Moments) -> Result<()> {
    if !at.has_shape(sample.layout()) {
        let expected = sample.moments();
        let reason = format!(
            "expected a {:?} covariance matrix, {} means, {} thresholds and {} slopes to match sample.layout(), got {:?}, {}, \
     {} and {}",
            expected.covariance.shape(),
            expected.means.len(),
            expected.thresholds.len(),
            expected.slopes.len(),
            at.covariance.shape(),
            at.means.len(),
            at.thresholds.len(),
            at.slopes.len(),
        );
        return Err(Error::argument("at", reason));
    }
    let mut estimator = estimator.fork();
    estimator.bind(sample)?;
    match find_first_error(estimator.as_mut(), sample, at) {
        Ok(None) => Ok(()),
        Ok(Some(reason)) => Err(Error::argument(estimator.info().name, reason)),
        Err(Infeasible) => {
            Err(Error::argument("at", "the estimator is undefined at or near these moments; specify other moments"))
        }
    }
}

fn find_first_error(
    estimator: &mut dyn Estimator,
    sample: &Sample,
    implied: &Moments,
) -> Result<Option<String>, Infeasible> {
    let layout = sample.layout();
    let saturated = sample.moments();
    let scales = compute_moment_scales(layout, implied);
    let saturated_value = estimator.evaluate(sample, saturated, None)?;
    let value = estimator.evaluate(sample, implied, None)?;
    if saturated_value.is_nan() || saturated_value.abs() > 1e-8 * (1.0 + value.abs()) {
        return Ok(Some(format!(
            "`evaluate` returns {saturated_value:e} at the sample's moments, where 0 is expected"
        )));
    }
    let mut comparisons = vec![compare_gradients(estimator, sample, implied, &scales)?];

    let x = DMatrix::from_diagonal(&scales);
    let mut actual = x.clone();
    let mut expected = x.clone();
    estimator.curvature(sample, implied, &x, &mut actual)?;
    differences::approximate_curvature(estimator, sample, implied, &x, &mut expected)?;
    comparisons.push(DerivativeComparison {
        method: "`curvature`",
        actual: actual.clone(),
        expected: expected.clone(),
    });

    if sample.patterns().is_none() {
        estimator.weight(sample, saturated, &x, &mut actual)?;
        differences::approximate_curvature(estimator, sample, saturated, &x, &mut expected)?;
        comparisons.push(DerivativeComparison {
            method: "`weight`",
            actual: actual.clone(),
            expected: expected.clone(),
        });
    }

    estimator.weight(sample, implied, &x, &mut expected)?;
    if let Some(weight) = estimator.kronecker_weight(sample, implied).filter(|weight| weight.exact) {
        if weight.matrix.shape() != implied.covariance.shape() {
            return Ok(Some("`kronecker_weight` must have the shape of the covariance matrix".to_owned()));
        }
        let mut operator = KroneckerOperator::new(layout);
        for (x, out) in x.as_slice().chunks(scales.len()).zip(actual.as_mut_slice().chunks_mut(scales.len())) {
            operator.apply_weight(layout, weight.matrix, x, out);
        }
        comparisons.push(DerivativeComparison { method: "`kronecker_weight`", actual, expected });
    }
    Ok(comparisons.into_iter().find_map(|comparison| describe_mismatch(comparison, layout, &scales)))
}

/// A method's result and its reference value, with a row for each moment.
struct DerivativeComparison {
    method: &'static str,
    actual: DMatrix<f64>,
    expected: DMatrix<f64>,
}

fn compare_gradients(
    estimator: &mut dyn Estimator,
    sample: &Sample,
    implied: &Moments,
    scales: &DVector<f64>,
) -> Result<DerivativeComparison, Infeasible> {
    let layout = sample.layout();
    let mut actual = DMatrix::zeros(scales.len(), 1);
    let mut expected = actual.clone();
    let mut gradient = Moments::zeros(layout);
    estimator.evaluate(sample, implied, Some(&mut gradient))?;
    layout.flatten_gradient(&gradient, actual.as_mut_slice());
    let mut perturbed = implied.clone();
    for (k, scale) in scales.iter().enumerate() {
        for step in [DIFFERENCE_STEP * scale, -DIFFERENCE_STEP * scale] {
            let mut point = flatten_moments(layout, implied);
            point[k] += step;
            layout.unflatten(point.as_slice(), &mut perturbed);
            expected[k] += estimator.evaluate(sample, &perturbed, None)? / (2.0 * step);
        }
    }
    Ok(DerivativeComparison { method: "the gradient of `evaluate`", actual, expected })
}

fn describe_mismatch(comparison: DerivativeComparison, layout: &Layout, scales: &DVector<f64>) -> Option<String> {
    let DerivativeComparison { method, actual, expected } = comparison;
    let scale = |index: usize| scales[index % scales.len()];
    let max_magnitude =
        expected.iter().enumerate().map(|(index, value)| value.abs() * scale(index)).fold(0.0, f64::max);
    let agrees =
        |index: usize| (actual[index] - expected[index]).abs() * scale(index) <= TOLERANCE * max_magnitude + 1e-8;
    let index = (0..actual.len()).find(|&index| !agrees(index))?;
    let moment = describe_moment(layout.moments().nth(index % scales.len())?, layout);
    Some(format!("{method} is wrong in {moment}: it gives {:e} where {:e} is expected", actual[index], expected[index]))
}

fn describe_moment(moment: Moment, layout: &Layout) -> String {
    let names = layout.variables();
    match moment {
        Moment::Mean(i) => format!("the mean of {}", names[i]),
        Moment::Threshold { variable, .. } => format!("a threshold of {}", names[variable]),
        Moment::Slope { variable, covariate } => {
            format!("the slope of {} on {}", names[variable], layout.conditioned_on()[covariate])
        }
        Moment::Covariance(i, j) if i == j => format!("the variance of {}", names[i]),
        Moment::Covariance(i, j) => format!("the covariance of {} and {}", names[j], names[i]),
    }
}
