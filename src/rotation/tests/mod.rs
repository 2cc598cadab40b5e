//! Fixtures and helpers for the rotation tests.

/// A matrix literal, with rows separated by semicolons.
macro_rules! dmatrix {
    ($($($cell:expr),+);+) => {{
        let rows: &[&[f64]] = &[$(&[$($cell),+]),+];
        DMatrix::from_row_slice(rows.len(), rows[0].len(), &rows.concat())
    }};
}

mod edge_cases;
mod matching;
mod properties;
mod reference;
mod targets;

use nalgebra::DMatrix;

use super::echelon::Echelon;
use super::*;
use crate::numeric::linalg::tests::{assert_close, create_random_matrix, run_at_every_simd_width};

/// Three factors of Holzinger and Swineford's (1939) nine tests, from R's `factanal`.
#[rustfmt::skip]
fn holzinger() -> DMatrix<f64> {
    dmatrix![
        0.488, 0.314, 0.389; 0.244, 0.173, 0.402; 0.272, 0.407, 0.466;
        0.835, -0.153, -0.032; 0.839, -0.209, -0.097; 0.823, -0.129, 0.016;
        0.229, 0.485, -0.459; 0.270, 0.622, -0.269; 0.376, 0.561, 0.024
    ]
}

/// Four factors of Harman's (1976) 24 tests, from R's `factanal`.
#[rustfmt::skip]
fn harman() -> DMatrix<f64> {
    dmatrix![
        0.553, 0.044, 0.454, -0.218; 0.344, -0.010, 0.289, -0.134; 0.377, -0.111, 0.421, -0.158;
        0.465, -0.071, 0.298, -0.198; 0.741, -0.225, -0.217, -0.038; 0.737, -0.347, -0.145, 0.060;
        0.738, -0.325, -0.242, -0.096; 0.696, -0.121, -0.033, -0.120; 0.749, -0.391, -0.160, 0.060;
        0.486, 0.617, -0.378, -0.014; 0.540, 0.370, -0.039, 0.138; 0.447, 0.572, -0.040, -0.191;
        0.579, 0.307, 0.117, -0.258; 0.404, 0.045, 0.082, 0.427; 0.365, 0.071, 0.162, 0.374;
        0.452, 0.072, 0.419, 0.256; 0.438, 0.190, 0.081, 0.409; 0.464, 0.315, 0.245, 0.181;
        0.415, 0.093, 0.174, 0.164; 0.602, -0.091, 0.191, 0.037; 0.561, 0.271, 0.146, -0.090;
        0.595, -0.081, 0.193, 0.038; 0.669, -0.001, 0.215, -0.090; 0.654, 0.237, -0.112, 0.055
    ]
}

/// Items in equal blocks, each loading .7 on its own factor.
fn create_clusters(items: usize, factors: usize) -> DMatrix<f64> {
    DMatrix::from_fn(items, factors, |item, factor| if item * factors / items == factor { 0.7 } else { 0.0 })
}

/// Unrotated loadings, in a random basis, of a pattern whose factors all have this correlation.
fn create_unrotated(pattern: &DMatrix<f64>, correlation: f64, seed: u64) -> DMatrix<f64> {
    let size = pattern.ncols();
    let correlations = DMatrix::from_fn(size, size, |j, k| if j == k { 1.0 } else { correlation });
    pattern * correlations.cholesky().unwrap().l() * draw_orthogonal_matrix(size, seed)
}

fn draw_orthogonal_matrix(size: usize, seed: u64) -> DMatrix<f64> {
    Echelon::from_loadings(&create_random_matrix(size, size, seed)).basis
}

fn create_names(prefix: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{prefix}{number}")).collect()
}

fn try_rotate(rotation: &Rotation, loadings: &DMatrix<f64>, seed: u64) -> Result<Rotated> {
    rotation.rotate(loadings, &create_names("x", loadings.nrows()), &create_names("f", loadings.ncols()), seed)
}

fn rotate(rotation: impl Into<Rotation>, loadings: &DMatrix<f64>) -> Rotated {
    try_rotate(&rotation.into(), loadings, 1).unwrap()
}

fn compute_sensitivity(
    rotation: &Rotation,
    loadings: &DMatrix<f64>,
    transformation: &DMatrix<f64>,
) -> Option<DMatrix<f64>> {
    rotation.compute_sensitivity(
        loadings,
        &create_names("x", loadings.nrows()),
        &create_names("f", loadings.ncols()),
        transformation,
    )
}

/// Returns a target in which NaN marks an unspecified entry.
fn create_target(values: DMatrix<f64>) -> Target {
    let values = values.map(|value| (!value.is_nan()).then_some(value));
    Target::new(create_names("x", values.nrows()), create_names("f", values.ncols()), &values).unwrap()
}

/// Returns a target with zeros outside the three clusters of Holzinger and Swineford's tests, and with `entries`.
fn create_holzinger_target(entries: &[((usize, usize), f64)]) -> Target {
    let mut values = create_clusters(9, 3).map(|loading| if loading == 0.0 { 0.0 } else { f64::NAN });
    for &(index, value) in entries.iter() {
        values[index] = value;
    }
    create_target(values)
}

fn create_valued_target() -> Target {
    create_holzinger_target(&[((0, 0), 0.6), ((4, 1), 0.85), ((7, 2), 0.7), ((8, 0), 0.35)])
}

/// Every built-in criterion, oblique and orthogonal, with and without weights, and a matrix to rotate.
fn list_rotations() -> Vec<(Rotation, DMatrix<f64>)> {
    let on_holzinger: [Rotation; 12] = [
        Geomin::default().into(),
        Quartimin.into(),
        Oblimin::new(-0.5).into(),
        Varimax.into(),
        Quartimax.into(),
        CrawfordFerguson::new(0.3).into(),
        CrawfordFerguson::equamax().into(),
        CrawfordFerguson::parsimax().into(),
        create_holzinger_target(&[]).into(),
        create_valued_target().into(),
        Target::from_key([
            ("f2", create_names("x", 3)),
            ("f3", create_names("x", 6).split_off(3)),
            ("f1", create_names("x", 9)),
        ])
        .into(),
        Rotation::none(),
    ];
    let on_harman: [Rotation; 2] = [BiGeomin::new(0.01).into(), BiQuartimin.into()];
    let cases = on_holzinger.map(|rotation| (rotation, holzinger())).into_iter();
    let mut rotations = Vec::new();
    for (rotation, loadings) in cases.chain(on_harman.map(|rotation| (rotation, harman()))) {
        let orthogonal = (!rotation.orthogonal).then(|| rotation.clone().orthogonal());
        for rotation in orthogonal.into_iter().chain([rotation]) {
            rotations.extend([(rotation.clone().kaiser(), loadings.clone()), (rotation, loadings.clone())]);
        }
    }
    rotations
}

#[track_caller]
fn assert_same_fit(rotated: &Rotated, unrotated: &DMatrix<f64>) {
    let common = &rotated.loadings * &rotated.correlations * rotated.loadings.transpose();
    assert_close(&common, &(unrotated * unrotated.transpose()), 1e-9);
}
