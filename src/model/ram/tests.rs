//! Tests of the RAM model's analytic derivatives against numerical ones, for every kind of entry.

use std::sync::Arc;

use approx::assert_relative_eq;
use nalgebra::{DMatrix, DVector};

use crate::analysis::Analysis;
use crate::data::Data;
use crate::estimation::Information;
use crate::model::spec::Spec;
use crate::model::{Attempt, Equal, Model, Parameterization, check_model};
use crate::moments::Moments;

fn read_data(name: &str) -> Data {
    Data::from_path(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn create_analysis(syntax: &str) -> Analysis {
    Analysis::new(Spec::parse(syntax).unwrap())
}

/// Returns the starting values with a small perturbation, so that no path is zero.
fn create_generic_theta(model: &mut dyn Model, samples: &[crate::data::sample::Sample]) -> Vec<f64> {
    let mut theta = vec![0.0; model.parameters().len()];
    model.bind(samples);
    model.start(samples, Attempt { number: 0, exploratory_starts: 1, seed: 1, tolerance: 1e-8 }, &mut theta).unwrap();
    theta.iter().enumerate().map(|(k, value)| value + 0.02 * (k as f64 + 1.0).sin()).collect()
}

const STRUCTURAL: &str =
    "a =~ x1 + l*x2 + x3; b =~ x4 + m*x5 + x6; b ~ a + ageyr; a ~ x7; x7 ~ sex; x8 ~ b + x9; x9 ~ x8 + sex
    x1 ~~ x4; x2 ~~ b; l + 2*m == 3";
const ORDINAL: &str = "f =~ y1 + y2 + y3; g =~ y5 + y6 + y7; g ~ f + y4; y2 ~ y8; y1 ~~ y6";

#[test]
fn jacobian_and_pullback_match_differences() {
    let mixed = read_data("mixed.csv");
    let halves: Vec<_> = (0..mixed.rows().unwrap()).map(|row| (row % 2).to_string()).collect();
    let mixed = mixed.with_text_column("half", halves).unwrap();
    let ordinal = create_analysis(ORDINAL).ordered(["y1", "y2", "y3", "y6", "y7"]);
    let grouped = ordinal.clone().group("half").equal([Equal::Thresholds, Equal::Loadings]);
    let mediated = create_analysis("f =~ y1 + y2 + y3; y6 ~ f + y4; y7 ~ y6 + y1; y5 ~ y7 + y6 + y8; y2 ~~ y7");
    let mediated = mediated.ordered(["y1", "y2", "y3", "y6", "y7"]);
    let feedback = create_analysis("y1 ~ y2 + y4; y2 ~ y1 + y8; y1 ~~ y2").ordered(["y1", "y2"]);
    let cases = [
        (mediated.clone(), mixed.clone()),
        (mediated.group("half").equal([Equal::Thresholds, Equal::Loadings]), mixed.clone()),
        (feedback, mixed.clone()),
        (create_analysis(STRUCTURAL), read_data("hs.csv")),
        (create_analysis(STRUCTURAL).group("school").equal([Equal::Loadings, Equal::Intercepts]), read_data("hs.csv")),
        (Analysis::new(Spec::efa(2, ["x1", "x2", "x3", "x4", "x5", "x6"])).means(), read_data("hs.csv")),
        (ordinal.clone(), mixed.clone()),
        (ordinal.parameterization(Parameterization::Theta), mixed.clone()),
        (grouped.clone(), mixed.clone()),
        (grouped.parameterization(Parameterization::Theta), mixed),
    ];
    for (analysis, data) in cases {
        let prepared = crate::analysis::Prepared::new(analysis, &data).unwrap();
        let mut model = prepared.model.fork();
        let theta = create_generic_theta(model.as_mut(), prepared.samples());
        check_model(model.as_ref(), &theta).unwrap_or_else(|error| panic!("{error} for {prepared:?}"));
    }
}

#[test]
fn factor_form_matches_dense_value_and_gradient() {
    let prepared = create_analysis("a =~ x1 + x2 + x3; b =~ x4 + x5 + x6; c =~ x7 + x8 + x9 + x1; c ~ a + b")
        .prepare(&read_data("hs.csv"))
        .unwrap();
    let mut model = prepared.model.fork();
    let sample = &prepared.samples()[0];
    let theta = create_generic_theta(model.as_mut(), prepared.samples());
    let [mut factor_gradient, mut dense_gradient] = [(); 2].map(|()| vec![0.0; theta.len()]);
    let value = model.compute_normal_discrepancy(&theta, 0, sample, 1.0, &mut factor_gradient).unwrap();

    let mut estimator = prepared.analysis().create_estimator();
    let mut implied = Moments::zeros(sample.layout());
    let mut gradient = implied.clone();
    estimator.bind(sample).unwrap();
    model.implied(&theta, 0, &mut implied).unwrap();
    assert_relative_eq!(value, estimator.evaluate(sample, &implied, Some(&mut gradient)).unwrap(), epsilon = 1e-12);
    model.pullback(&theta, 0, &gradient, &mut dense_gradient).unwrap();
    assert_relative_eq!(factor_gradient[..], dense_gradient[..], epsilon = 1e-11);
}

#[test]
fn information_from_rank_2_terms_matches_jacobian() {
    let prepared = crate::analysis::Prepared::new(create_analysis(STRUCTURAL).means(), &read_data("hs.csv")).unwrap();
    let mut workspace = prepared.workspace();
    let samples = Arc::clone(&prepared.selection);
    let samples = &samples.samples;
    let model = workspace.fitter.model.as_mut();
    let theta = create_generic_theta(model, samples);
    workspace.discrepancy.bind(samples).unwrap();
    let mut information = Information::new(model);
    information.compute_expected(model, &mut workspace.discrepancy, samples, &theta).unwrap();

    let mut implied = Moments::zeros(samples[0].layout());
    let mut jacobian = DMatrix::zeros(samples[0].layout().moment_count(), theta.len());
    let mut weighted = jacobian.clone();
    model.implied(&theta, 0, &mut implied).unwrap();
    model.jacobian(&theta, 0, &mut jacobian).unwrap();
    workspace.discrepancy.estimators[0].weight(&samples[0], &implied, &jacobian, &mut weighted).unwrap();
    assert_relative_eq!(information.blocks()[0].as_slice(), jacobian.tr_mul(&weighted).as_slice(), epsilon = 1e-8);
}

#[test]
fn the_observed_information_is_half_the_numerical_hessian() {
    let prepared = crate::analysis::Prepared::new(create_analysis(STRUCTURAL).means(), &read_data("hs.csv")).unwrap();
    let mut workspace = prepared.workspace();
    let samples = prepared.samples();
    let model = workspace.fitter.model.as_mut();
    let discrepancy = &mut workspace.discrepancy;
    let theta = create_generic_theta(model, samples);
    discrepancy.bind(samples).unwrap();
    let mut information = Information::new(model);
    information.compute_observed(model, discrepancy, samples, &theta).unwrap();

    let mut implied = Moments::zeros(samples[0].layout());
    let size = theta.len();
    let mut compute_gradient = |index: usize, shift: f64| {
        let mut perturbed = theta.clone();
        let mut moment_gradient = implied.clone();
        let mut gradient = DVector::zeros(size);
        perturbed[index] += shift;
        model.implied(&perturbed, 0, &mut implied).unwrap();
        discrepancy.estimators[0].evaluate(&samples[0], &implied, Some(&mut moment_gradient)).unwrap();
        model.pullback(&perturbed, 0, &moment_gradient, gradient.as_mut_slice()).unwrap();
        gradient
    };
    let columns: Vec<_> =
        (0..size).map(|index| (compute_gradient(index, 1e-5) - compute_gradient(index, -1e-5)) / 4e-5).collect();
    assert_relative_eq!(
        information.blocks()[0].as_slice(),
        DMatrix::from_columns(&columns).as_slice(),
        epsilon = 1e-6,
        max_relative = 1e-6
    );
}
