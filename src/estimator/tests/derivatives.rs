//! Analytic derivatives against finite differences and against explicit sums over rows.

use std::f64::consts::TAU;

use approx::assert_relative_eq;
use nalgebra::{DMatrix, DVector};

use super::{bind_estimator, form_curvature_matrix, form_weight_matrix, perturb_moments};
use crate::base::error::{Infeasible, Result};
use crate::data::sample::testing::{
    create_requirements, create_sample_from_rows, create_table, draw_one_factor_rows, split_names, to_ratings,
};
use crate::data::sample::{Missing, Sample, SampleRequirements, select_samples};
use crate::estimator::differences::flatten_moments;
use crate::estimator::{Estimator, EstimatorInfo, LeastSquares, MaximumLikelihood, check_estimator};
use crate::moments::{Family, Moments};
use crate::numeric::linalg::tests::{assert_close, create_random_matrix};

fn apply_extreme_scales(rows: DMatrix<f64>) -> DMatrix<f64> {
    rows.map_with_location(|_, j, value| (value + 3.0) * [3e-4, 1.0, 1e5][j % 3])
}

fn create_sample_with_covariates(rows: &DMatrix<f64>, covariates: &str, means: bool) -> Sample {
    let data = create_table(rows);
    let covariates = split_names(covariates);
    select_samples(&data, &SampleRequirements { covariates: &covariates, means, ..create_requirements(data.names()) })
        .unwrap()
        .samples
        .remove(0)
}

/// Few large patterns, one of them with a constant variable; many small ones; and an unobserved pair.
fn create_incomplete_rows() -> [DMatrix<f64>; 3] {
    let few = draw_one_factor_rows(300, 5, 0.0, 2).map_with_location(|i, j, value| match (i % 4, j) {
        (0, 1 | 3) | (1, 4) => f64::NAN,
        (1, 0) => 0.0,
        _ => value,
    });
    let unpaired = draw_one_factor_rows(300, 5, 0.05, 4)
        .map_with_location(|i, j, value| if i % 2 == j { f64::NAN } else { value });
    [few, draw_one_factor_rows(300, 6, 0.3, 3), unpaired]
}

#[test]
fn every_estimator_passes_the_check_on_complete_data() {
    let estimators: [&dyn Estimator; 5] = [
        &MaximumLikelihood::new(),
        &LeastSquares::generalised(),
        &LeastSquares::unweighted(),
        &LeastSquares::diagonal(),
        &LeastSquares::full(),
    ];
    for rows in [draw_one_factor_rows(200, 5, 0.0, 1), apply_extreme_scales(draw_one_factor_rows(200, 5, 0.0, 1))] {
        for (covariates, means) in [("", false), ("", true), ("y2 y3", false), ("y2", true)] {
            let sample = create_sample_with_covariates(&rows, covariates, means);
            for estimator in estimators {
                check_estimator(estimator, &sample, &perturb_moments(&sample)).unwrap();
            }
        }
    }
}

#[test]
fn full_information_passes_the_check() {
    for rows in create_incomplete_rows() {
        for sample in [create_sample_from_rows(&rows), create_sample_from_rows(&apply_extreme_scales(rows))] {
            check_estimator(&MaximumLikelihood::new(), &sample, &perturb_moments(&sample)).unwrap();
        }
    }
}

#[test]
fn least_squares_pass_the_check_on_mixed_items_and_give_an_unobserved_pair_no_weight() {
    let mut rows = to_ratings(&draw_one_factor_rows(600, 5, 0.03, 5));
    for i in 0..600 {
        rows[(i, i % 2)] = f64::NAN;
    }
    let data = create_table(&rows);
    let ordered = split_names("y1 y2 y3");
    let covariates = split_names("y5");
    let request = SampleRequirements {
        ordered: &ordered,
        covariates: &covariates,
        missing: Some(Missing::Pairwise),
        ..create_requirements(data.names())
    };
    let sample = select_samples(&data, &request).unwrap().samples.remove(0);
    for estimator in [LeastSquares::unweighted(), LeastSquares::diagonal(), LeastSquares::full()] {
        check_estimator(&estimator, &sample, &perturb_moments(&sample)).unwrap();
        let mut estimator = bind_estimator(estimator, &sample);
        let mut at = sample.moments().clone();
        at.covariance[(1, 0)] = 0.9;
        assert_eq!(estimator.evaluate(&sample, &at, None), Ok(0.0));
        at.covariance[(2, 0)] = 0.9;
        assert!(estimator.evaluate(&sample, &at, None).unwrap() > 0.01);
    }
}

/// Returns the log-density of the observed values from column `first` on, inverting Σ separately for each row.
fn sum_row_log_likelihoods(rows: &DMatrix<f64>, at: &Moments, first: usize) -> f64 {
    let row_log_likelihood = |i: usize| {
        let observed: Vec<usize> = (first..rows.ncols()).filter(|&j| !rows[(i, j)].is_nan()).collect();
        let factor = at.covariance.select_rows(&observed).select_columns(&observed).cholesky().unwrap();
        let residuals = DVector::from_iterator(observed.len(), observed.iter().map(|&j| rows[(i, j)] - at.means[j]));
        -0.5 * (observed.len() as f64 * TAU.ln() + factor.determinant().ln() + residuals.dot(&factor.solve(&residuals)))
    };
    (0..rows.nrows()).map(row_log_likelihood).sum()
}

#[test]
fn likelihood_and_scores_match_the_conditional_row_densities() {
    for rows in create_incomplete_rows().into_iter().chain([draw_one_factor_rows(300, 5, 0.0, 6)]) {
        let sample = create_sample_with_covariates(&rows, "y4 y5", true);
        let layout = sample.layout();
        let rows = sample.rows().unwrap();
        let at = perturb_moments(&sample);
        let conditional = |rows: &DMatrix<f64>, at: &Moments| {
            sum_row_log_likelihoods(rows, at, 0) - sum_row_log_likelihoods(rows, at, rows.ncols() - 2)
        };
        let mut ml = bind_estimator(MaximumLikelihood::new(), &sample);
        assert_relative_eq!(ml.log_likelihood(&sample, &at).unwrap(), conditional(rows, &at), max_relative = 1e-12);

        let difference = |i: usize, k: usize| {
            let [above, below] = [1e-5, -1e-5].map(|step| {
                let mut point = flatten_moments(layout, &at);
                let mut perturbed = at.clone();
                point[k] += step;
                layout.unflatten(point.as_slice(), &mut perturbed);
                conditional(&rows.rows(i + 240, 1).into_owned(), &perturbed)
            });
            (above - below) / 2e-5
        };
        let scores = ml.case_scores(&sample, &at, 0..sample.n(), None).unwrap();
        assert_close(&scores.rows(240, 20).into_owned(), &DMatrix::from_fn(20, scores.ncols(), difference), 1e-7);

        let dense = create_random_matrix(scores.ncols(), 3, 8);
        for basis in [dense.map(|value| if value > 0.85 { value } else { 0.0 }), dense] {
            let actual = ml.case_scores(&sample, &at, 5..290, Some(&basis)).unwrap();
            assert_close(&actual, &(scores.rows(5, 285) * basis), 1e-12);
        }
    }
}

#[test]
fn expected_and_observed_information_agree_in_a_large_mcar_sample() {
    let sample = create_sample_from_rows(&draw_one_factor_rows(40_000, 4, 0.3, 9));
    let mut ml = bind_estimator(MaximumLikelihood::new(), &sample);
    assert_close(
        &form_weight_matrix(&mut ml, &sample, sample.moments()),
        &form_curvature_matrix(&mut ml, &sample, sample.moments()),
        0.02,
    );
}

#[test]
fn binding_another_sample_clears_the_cache() {
    let [first, second] = [1, 2].map(|seed| create_sample_from_rows(&draw_one_factor_rows(100, 4, 0.1, seed)));
    let mut ml = bind_estimator(MaximumLikelihood::new(), &first);
    assert!(ml.evaluate(&first, second.moments(), None).unwrap() > 0.01);
    ml.bind(&second).unwrap();
    assert!(ml.evaluate(&second, second.moments(), None).unwrap().abs() < 1e-12);
}

/// ULS whose gradient and weight are multiplied by these factors.
#[derive(Clone)]
struct FaultyEstimator(LeastSquares, [f64; 2]);

impl Estimator for FaultyEstimator {
    fn info(&self) -> EstimatorInfo {
        EstimatorInfo::new("flawed", Family::LeastSquares)
    }

    fn fork(&self) -> Box<dyn Estimator> {
        Box::new(self.clone())
    }

    fn bind(&mut self, sample: &Sample) -> Result<()> {
        self.0.bind(sample)
    }

    fn evaluate(
        &mut self,
        sample: &Sample,
        at: &Moments,
        mut gradient: Option<&mut Moments>,
    ) -> Result<f64, Infeasible> {
        let value = self.0.evaluate(sample, at, gradient.as_deref_mut());
        if let Some(gradient) = gradient {
            gradient.scale(self.1[0]);
        }
        value
    }

    fn weight(
        &mut self,
        sample: &Sample,
        at: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        self.0.weight(sample, at, &(x * self.1[1]), out)
    }
}

#[test]
fn the_check_names_the_method_and_the_moment_that_are_wrong() {
    let sample = create_sample_from_rows(&draw_one_factor_rows(100, 3, 0.0, 1));
    let check = |factors| {
        check_estimator(&FaultyEstimator(LeastSquares::unweighted(), factors), &sample, &perturb_moments(&sample))
    };
    check([1.0, 1.0]).unwrap();
    for (factors, method) in [([1.001, 1.0], "gradient"), ([f64::NAN, 1.0], "gradient"), ([1.0, 1.001], "`weight`")] {
        let message = check(factors).unwrap_err().to_string();
        assert!(message.contains(method), "{message}");
        assert!(message.contains("the variance of y1"), "{message}");
    }
}
