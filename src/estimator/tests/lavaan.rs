//! Against lavaan 0.7-2, at the moments that it implies for one-factor models of Holzinger and Swineford's scores.

use approx::assert_relative_eq;
use nalgebra::DMatrix;

use super::{bind_estimator, form_curvature_matrix, form_weight_matrix};
use crate::data::Data;
use crate::data::sample::testing::{create_requirements, split_names};
use crate::data::sample::{Sample, SampleRequirements, select_samples};
use crate::estimator::{Estimator, LeastSquares, MaximumLikelihood};
use crate::moments::{Convention, Family, Moment, Moments};
use crate::numeric::linalg::tests::assert_close;

struct LavaanCase {
    values: serde_json::Value,
    sample: Sample,
    implied: Moments,
    multiplier: f64,
}

impl LavaanCase {
    fn load(name: &str, covariates: &str, family: Family) -> Self {
        let all: serde_json::Value = serde_json::from_str(include_str!("../../../tests/data/estimators.json")).unwrap();
        let values = all[name].clone();
        let file = if name.starts_with("fiml") { "tests/data/hs_missing.csv" } else { "tests/data/hs.csv" };
        let variables = split_names(if covariates.is_empty() { "x1 x2 x4 x7" } else { "x1 x2 x4" });
        let covariates = split_names(covariates);
        let convention = if name.ends_with("wishart") { Convention::Wishart } else { Convention::Lavaan };
        let means = !values["means"].is_null();
        let request = SampleRequirements {
            covariates: &covariates,
            means,
            family,
            convention,
            ..create_requirements(&variables)
        };
        let sample = select_samples(&Data::from_path(file).unwrap(), &request).unwrap().samples.remove(0);
        let multiplier = convention.multiplier(family, sample.n());
        let mut case = Self { values, implied: sample.moments().clone(), sample, multiplier };

        assert_close(&case.sample.moments().covariance, &case.get_square_matrix("covariance"), 1e-8);
        case.implied.covariance = case.get_square_matrix("implied_covariance");
        if means {
            assert_relative_eq!(
                case.sample.moments().means.as_slice(),
                &case.get_vector("means")[..],
                max_relative = 1e-8
            );
            case.implied.means = case.get_vector("implied_means").into();
        }
        case
    }

    fn get_vector(&self, key: &str) -> Vec<f64> {
        serde_json::from_value(self.values[key].clone()).unwrap()
    }

    fn get_square_matrix(&self, key: &str) -> DMatrix<f64> {
        let values = self.get_vector(key);
        DMatrix::from_column_slice(values.len().isqrt(), values.len().isqrt(), &values)
    }

    /// Compares only the moments of items, since lavaan reports zeros for those of fixed covariates.
    fn assert_matrix(&self, actual: &DMatrix<f64>, key: &str) {
        let layout = self.sample.layout();
        let items = layout.variables().len() - layout.fixed_covariates();
        let is_free = |moment| matches!(moment, Moment::Mean(j) | Moment::Covariance(_, j) if j < items);
        let free: Vec<usize> = layout.moments().enumerate().filter(|&(_, m)| is_free(m)).map(|(k, _)| k).collect();
        let select_free = |matrix: &DMatrix<f64>| matrix.select_rows(&free).select_columns(&free);
        assert_close(&select_free(actual), &select_free(&self.get_square_matrix(key)), 1e-7);
    }

    fn assert_statistic(&self, estimator: &mut dyn Estimator) {
        let discrepancy = estimator.evaluate(&self.sample, &self.implied, None).unwrap();
        assert_relative_eq!(self.multiplier * discrepancy, self.get_vector("statistic")[0], max_relative = 1e-7);
    }
}

const LIKELIHOOD_CASES: [(&str, &str); 5] =
    [("ml", ""), ("ml_means", ""), ("ml_covariates", "ageyr x7"), ("fiml", ""), ("fiml_covariates", "ageyr sex")];

#[test]
fn likelihoods_agree() {
    for (name, covariates) in LIKELIHOOD_CASES.into_iter().chain([("ml_wishart", "")]) {
        let case = LavaanCase::load(name, covariates, Family::Likelihood);
        let mut ml = bind_estimator(MaximumLikelihood::new(), &case.sample);
        case.assert_statistic(&mut ml);
        let actual = [&case.implied, case.sample.moments()].map(|at| ml.log_likelihood(&case.sample, at).unwrap());
        assert_relative_eq!(&actual[..], &case.get_vector("log_likelihoods")[..], epsilon = 1e-6);
    }
}

#[test]
fn expected_observed_and_first_order_information_agree() {
    for (name, covariates) in LIKELIHOOD_CASES {
        let case = LavaanCase::load(name, covariates, Family::Likelihood);
        let sample = &case.sample;
        let at = &case.implied;
        let mut ml = bind_estimator(MaximumLikelihood::new(), sample);
        case.assert_matrix(&form_weight_matrix(&mut ml, sample, at), "expected");
        case.assert_matrix(&form_curvature_matrix(&mut ml, sample, at), "observed");
        let scores = ml.case_scores(sample, at, 0..sample.n(), None).unwrap();
        case.assert_matrix(&(scores.tr_mul(&scores) / sample.n() as f64), "first_order");
    }
}

#[test]
fn least_squares_weights_and_statistics_agree() {
    for (name, covariates, estimator) in [
        ("gls", "", LeastSquares::generalised()),
        ("uls", "", LeastSquares::unweighted()),
        ("dwls", "", LeastSquares::diagonal()),
        ("wls", "", LeastSquares::full()),
        ("wls_covariates", "ageyr x7", LeastSquares::full()),
    ] {
        let case = LavaanCase::load(name, covariates, Family::LeastSquares);
        let mut estimator = bind_estimator(estimator, &case.sample);
        case.assert_matrix(&form_weight_matrix(&mut estimator, &case.sample, &case.implied), "weight");
        case.assert_statistic(&mut estimator);
    }
}

#[test]
fn the_covariance_of_the_moments_agrees() {
    for (name, covariates) in [("wls", ""), ("wls_covariates", "ageyr x7")] {
        let case = LavaanCase::load(name, covariates, Family::LeastSquares);
        let gamma = case.get_square_matrix("gamma");
        assert_close(case.sample.moment_covariance().unwrap(), &gamma, 1e-9);
        assert_relative_eq!(case.sample.moment_variances().unwrap(), gamma.diagonal().as_slice(), epsilon = 1e-8);
    }
}
