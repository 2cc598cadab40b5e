//! Helpers for the estimator tests.

mod derivatives;
mod invalid_input;
#[cfg(feature = "csv")]
mod lavaan;

use nalgebra::DMatrix;

use super::Estimator;
use crate::data::sample::Sample;
use crate::moments::Moments;
use crate::numeric::linalg::tests::create_random_matrix;

fn bind_estimator<E: Estimator>(mut estimator: E, sample: &Sample) -> E {
    estimator.bind(sample).unwrap();
    estimator
}

fn create_identity(sample: &Sample) -> DMatrix<f64> {
    DMatrix::identity(sample.layout().moment_count(), sample.layout().moment_count())
}

fn form_weight_matrix(estimator: &mut dyn Estimator, sample: &Sample, at: &Moments) -> DMatrix<f64> {
    let mut out = create_identity(sample);
    estimator.weight(sample, at, &create_identity(sample), &mut out).unwrap();
    out
}

fn form_curvature_matrix(estimator: &mut dyn Estimator, sample: &Sample, at: &Moments) -> DMatrix<f64> {
    let mut out = create_identity(sample);
    estimator.curvature(sample, at, &create_identity(sample), &mut out).unwrap();
    out
}

/// Returns the sample's moments, each perturbed by up to 0.05 on its standardised scale.
fn perturb_moments(sample: &Sample) -> Moments {
    let layout = sample.layout();
    let mut moments = sample.moments().clone();
    let shift = create_random_matrix(layout.moment_count(), 1, 7)
        .component_mul(&super::differences::compute_moment_scales(layout, &moments));
    layout.unflatten((super::differences::flatten_moments(layout, &moments) + shift * 0.05).as_slice(), &mut moments);
    moments
}
