//! Custom implementations of `Model`, `Estimator`, `RotationCriterion` and `FitIndex`.

use approx::assert_relative_eq;
use esem::estimator::{EstimatorInfo, check_estimator};
use esem::fit_index::Direction;
use esem::model::{Attempt, Parameter, Start, check_model};
use esem::moments::{Layout, Moments};
use esem::nalgebra::{DMatrix, DVector};
use esem::rotation::{Quartimin, check_criterion};
use esem::sample::Sample;
use esem::solution::{Family, FitStatistics};
use esem::{Analysis, Estimator, FitIndex, Infeasible, Method, Model, RotationCriterion, Spec};

use crate::support::{HS_CFA, HS_ITEMS, check_cases, create_analysis, fit_hs, load_data};

/// One factor of unit variance, with the logarithms of the residual variances as parameters.
#[derive(Clone)]
pub struct OneFactor {
    layouts: [Layout; 1],
    parameters: Vec<Parameter>,
}

impl OneFactor {
    pub fn new(items: &[&str]) -> Self {
        let names =
            ["loading", "log residual"].iter().flat_map(|kind| items.iter().map(move |item| format!("{kind} {item}")));
        Self { layouts: [Layout::new(items.iter().copied())], parameters: names.map(Parameter::new).collect() }
    }
}

impl Model for OneFactor {
    fn layouts(&self) -> &[Layout] {
        &self.layouts
    }

    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    fn start(&mut self, _: &[Sample], _: Attempt, theta: &mut [f64]) -> esem::Result<Start> {
        theta.fill(0.5);
        Ok(Start::default())
    }

    fn implied(&mut self, theta: &[f64], _: usize, out: &mut Moments) -> Result<(), Infeasible> {
        let (loadings, logs) = theta.split_at(theta.len() / 2);
        let loadings = DVector::from_column_slice(loadings);
        out.covariance =
            &loadings * loadings.transpose() + DMatrix::from_diagonal(&DVector::from_column_slice(logs).map(f64::exp));
        Ok(())
    }
}

#[test]
fn custom_model_matches_built_in_under_each_method() {
    let items = ["x1", "x2", "x3", "x9"];
    check_model(&OneFactor::new(&items), &[0.4; 8]).unwrap();
    check_cases([Method::Ml, Method::Mlm, Method::Mlr, Method::Gls, Method::Wlsmv], |method| {
        let custom = Analysis::from_model(OneFactor::new(&items)).method(method).fit(&load_data("hs.csv")).unwrap();
        let built_in =
            create_analysis("f =~ NA*x1 + x2 + x3 + x9; f ~~ 1*f").method(method).fit(&load_data("hs.csv")).unwrap();
        let [actual, expected] = [&custom, &built_in].map(|fit| fit.indices().unwrap().leading().chisq.unwrap());
        assert_relative_eq!(actual, expected, max_relative = 1e-5);
        let actual = custom.estimate("loading x2").unwrap().estimate;
        let expected = built_in.estimate("f =~ x2").unwrap().estimate;
        assert_relative_eq!(actual.value, expected.value, epsilon = 1e-6);
        assert_relative_eq!(actual.standard_error.unwrap(), expected.standard_error.unwrap(), max_relative = 1e-4);
    });
}

/// The sum of the squared residuals of the distinct moments.
#[derive(Clone)]
pub struct SumOfSquares;

impl Estimator for SumOfSquares {
    fn info(&self) -> EstimatorInfo {
        EstimatorInfo::new("sum of squares", Family::LeastSquares).with_efficient(false)
    }

    fn fork(&self) -> Box<dyn Estimator> {
        Box::new(Self)
    }

    fn bind(&mut self, _: &Sample) -> esem::Result<()> {
        Ok(())
    }

    fn evaluate(&mut self, sample: &Sample, at: &Moments, gradient: Option<&mut Moments>) -> Result<f64, Infeasible> {
        let residuals: Vec<f64> =
            sample.layout().moments().map(|moment| at[moment] - sample.moments()[moment]).collect();
        if let Some(gradient) = gradient {
            sample
                .layout()
                .unflatten_gradient(&residuals.iter().map(|residual| 2.0 * residual).collect::<Vec<_>>(), gradient);
        }
        Ok(residuals.iter().map(|residual| residual * residual).sum())
    }

    fn weight(&mut self, _: &Sample, _: &Moments, x: &DMatrix<f64>, out: &mut DMatrix<f64>) -> Result<(), Infeasible> {
        out.copy_from(x);
        Ok(())
    }
}

#[test]
fn custom_estimator_has_valid_test_and_standard_errors() {
    let fit = create_analysis(HS_CFA).estimator(SumOfSquares.fork()).fit(&load_data("hs.csv")).unwrap();
    let prepared = fit.prepared().unwrap();
    check_estimator(&SumOfSquares, &prepared.samples()[0], &fit.statistics().unwrap().groups[0].implied).unwrap();

    let unweighted = create_analysis(HS_CFA).method(Method::Ulsmv).fit(&load_data("hs.csv")).unwrap();
    assert_eq!(fit.estimator_name(), "sum of squares");
    assert_relative_eq!(
        fit.statistics().unwrap().test.scaled().unwrap(),
        unweighted.statistics().unwrap().test.scaled().unwrap(),
        max_relative = 1e-6
    );
    let [actual, expected] = [&fit, &unweighted].map(|fit| fit.estimate("speed =~ x9").unwrap().estimate);
    assert_relative_eq!(actual.value, expected.value, epsilon = 1e-5);
    assert_relative_eq!(actual.standard_error.unwrap(), expected.standard_error.unwrap(), max_relative = 1e-4);
}

/// The products of each row's squared loadings, over all pairs of factors.
struct PairProducts;

impl RotationCriterion for PairProducts {
    fn name(&self) -> &str {
        "pair products"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        let others = loadings.map_with_location(|i, _, loading| loadings.row(i).norm_squared() - loading * loading);
        gradient.copy_from(&(2.0 * loadings.component_mul(&others)));
        0.5 * loadings.map(|loading| loading * loading).dot(&others)
    }
}

#[test]
fn custom_criterion_has_rotated_standard_errors() {
    check_criterion(&PairProducts, &DMatrix::from_fn(6, 3, |i, j| ((i * 3 + j) as f64).sin())).unwrap();
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS)).rotation(PairProducts).fit(&load_data("hs.csv")).unwrap();
    let quartimin = fit.rotate(Quartimin).unwrap();
    for (actual, expected) in fit.groups()[0].parameters().iter().zip(quartimin.groups()[0].parameters()) {
        assert_relative_eq!(actual.estimate.value, expected.estimate.value, epsilon = 1e-7);
        assert_relative_eq!(
            actual.estimate.standard_error.unwrap_or(0.0),
            expected.estimate.standard_error.unwrap_or(0.0),
            epsilon = 1e-6
        );
    }
}

/// The expected cross-validation index.
struct Ecvi;

impl FitIndex for Ecvi {
    fn name(&self) -> &str {
        "ecvi"
    }

    fn direction(&self) -> Direction {
        Direction::LowerIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        Some((statistics.test.statistic + 2.0 * statistics.free_parameters as f64) / statistics.n() as f64)
    }
}

#[test]
fn custom_index_receives_fit_statistics() {
    // lavaan's chi-square is 85.305522, with 21 parameters and 301 cases.
    assert_relative_eq!(
        Ecvi.compute(fit_hs(HS_CFA).statistics().unwrap()).unwrap(),
        127.305_522 / 301.0,
        epsilon = 1e-7
    );
}

/// A model whose Jacobian omits the derivative of the exponential for the second residual variance.
#[derive(Clone)]
struct WrongJacobian(OneFactor);

impl Model for WrongJacobian {
    fn layouts(&self) -> &[Layout] {
        self.0.layouts()
    }

    fn parameters(&self) -> &[Parameter] {
        self.0.parameters()
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    fn start(&mut self, samples: &[Sample], attempt: Attempt, theta: &mut [f64]) -> esem::Result<Start> {
        self.0.start(samples, attempt, theta)
    }

    fn implied(&mut self, theta: &[f64], group: usize, out: &mut Moments) -> Result<(), Infeasible> {
        self.0.implied(theta, group, out)
    }

    fn jacobian(&mut self, theta: &[f64], group: usize, out: &mut DMatrix<f64>) -> Result<(), Infeasible> {
        self.0.jacobian(theta, group, out)?;
        out.column_mut(4).unscale_mut(theta[4].exp());
        Ok(())
    }
}

#[test]
fn check_model_reports_wrong_derivative() {
    let error = check_model(&WrongJacobian(OneFactor::new(&["x1", "x2", "x3"])), &[0.4; 6]).unwrap_err();
    assert!(error.to_string().contains("is wrong in log residual x2"), "{error}");
}
