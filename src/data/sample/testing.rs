//! Data and requests that the tests of samples and estimators share.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{Missing, Sample, SampleRequirements, SampleSet, select_samples};
use crate::base::error::Result;
use crate::base::rng::create_rng;
use crate::data::Data;
use crate::moments::{Convention, Family};

pub fn split_names(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Returns the default requirements of ML.
pub fn create_requirements(variables: &[String]) -> SampleRequirements<'_> {
    SampleRequirements {
        variables,
        covariates: &[],
        ordered: &[],
        group: None,
        design: Default::default(),
        missing: Some(Missing::Fiml),
        seed: 1,
        means: false,
        family: Family::Likelihood,
        convention: Convention::Standard,
        requires_rows: false,
        requires_definite: true,
    }
}

/// Returns a table of `rows` whose columns are named y1, y2 and so on.
pub fn create_table(rows: &DMatrix<f64>) -> Data {
    Data::from_matrix((1..=rows.ncols()).map(|j| format!("y{j}")), rows.clone()).unwrap()
}

pub fn select_all(rows: &DMatrix<f64>) -> Result<SampleSet> {
    let data = create_table(rows);
    select_samples(&data, &create_requirements(data.names()))
}

pub fn create_sample_from_rows(rows: &DMatrix<f64>) -> Sample {
    select_all(rows).unwrap().samples.remove(0)
}

/// Normal rows of one factor with loadings of 0.7, in which each value is missing with the probability `missing`.
pub fn draw_one_factor_rows(n: usize, p: usize, missing: f64, seed: u64) -> DMatrix<f64> {
    let mut rng = create_rng(seed, b"testdata", 0, 0);
    let factor: Vec<f64> = (0..n).map(|_| rng.sample(StandardNormal)).collect();
    DMatrix::from_fn(n, p, |i, _| {
        let value = 0.7 * factor[i] + 0.51_f64.sqrt() * rng.sample::<f64, _>(StandardNormal);
        if rng.random_bool(missing) { f64::NAN } else { value }
    })
}

/// Discretises `rows` to the ratings 1 to 5.
pub fn to_ratings(rows: &DMatrix<f64>) -> DMatrix<f64> {
    rows.map(|value| (3.0 + 1.2 * value).round().clamp(1.0, 5.0))
}
