//! Tests that a `Problem` uses its shortcuts only if its capabilities allow them.

use approx::assert_relative_eq;

use super::*;
use crate::analysis::Analysis;
use crate::data::Data;
use crate::estimator::MaximumLikelihood;
use crate::model::spec::Spec;
use crate::moments::Convention;

#[test]
fn declined_shortcuts_are_not_used_and_give_the_same_minimum() {
    let data = Data::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/hs.csv")).unwrap();
    let prepared = Analysis::new(Spec::efa(2, ["x1", "x2", "x3", "x4", "x5", "x6"])).prepare(&data).unwrap();
    let samples = prepared.samples();
    let mut discrepancy = Discrepancy::new(&MaximumLikelihood::default(), 1, Convention::default());
    discrepancy.bind(samples).unwrap();
    let mut fitter = Fitter::new(prepared.model.fork());
    fitter.model.bind(samples);
    let (mut problem, optimiser, [theta, trial_theta]) = fitter.bind_problem(&mut discrepancy, samples);
    let options = OptimizerOptions::thorough(1, 1);

    let start = problem.model.start(samples, options.create_attempt(0), theta).unwrap();
    let expected = problem.compute_exact_start_value(start, theta).unwrap();
    let mut gradient = vec![0.0; theta.len()];
    problem.compute_value_and_gradient(theta, &mut gradient).unwrap();
    assert_eq!(problem.implied[0].covariance.amax(), 0.0, "the factor form computes no implied moments");

    problem.capabilities = Capabilities { factor_form: false, exact_start: false };
    assert_eq!(problem.compute_exact_start_value(start, theta), None);
    problem.compute_value_and_gradient(theta, &mut gradient).unwrap();
    assert!(problem.implied[0].covariance.amax() > 0.0);
    let search = MultiStartSearch::new(&mut problem, optimiser, options, trial_theta, theta);
    let (actual, convergence) = search.run(None).unwrap();
    assert!(convergence.converged);
    assert_relative_eq!(actual, expected, epsilon = 1e-10);
}
