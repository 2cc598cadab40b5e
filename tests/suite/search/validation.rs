//! Cross-validation of models and of searches.

use approx::assert_abs_diff_eq;
use esem::search::{Criterion, Measure, Search, Strategy, Validated, Validation};
use esem::simulation::Population;
use esem::spec::Term;
use esem::{Analysis, Data};

use crate::support::{HS_CFA, HS_ITEMS, assert_error_contains, check_cases, create_analysis, load_data};

fn create_model_pair() -> [(&'static str, Analysis); 2] {
    [("first", create_analysis(HS_CFA)), ("second", create_analysis(&format!("visual =~ x1 + x2 + x3 + x9\n{HS_CFA}")))]
}

fn create_round_robin_folds() -> Validation {
    Validation::assigned((0..301).map(|row| row % 5))
}

fn assert_fold_scores(scores: &Validated) {
    assert_eq!((scores.parts_scored, scores.rows, scores.models.len()), (5, 301, 2));
    assert_abs_diff_eq!(scores.models[0].score, -3771.445, epsilon = 2e-3);
    assert_abs_diff_eq!(scores.models[1].score, -3755.364, epsilon = 2e-3);
    assert_abs_diff_eq!(scores.models[1].gain, 16.081, epsilon = 2e-3);
}

#[test]
fn held_out_scores_match_lavaan() {
    let odd_rows = Validation::assigned((0..301).map(|row| (row % 2 == 1).then_some(0)));
    let scores = odd_rows.compare(create_model_pair(), &load_data("hs.csv")).unwrap();
    assert_abs_diff_eq!(scores.models[0].discrepancy.unwrap(), 0.546643, epsilon = 2e-6);
    assert_abs_diff_eq!(scores.models[1].discrepancy.unwrap(), 0.458816, epsilon = 2e-6);
    assert_fold_scores(&create_round_robin_folds().compare(create_model_pair(), &load_data("hs.csv")).unwrap());

    let incomplete = create_round_robin_folds().compare(create_model_pair(), &load_data("hs_missing.csv")).unwrap();
    assert_abs_diff_eq!(incomplete.models[0].score, -3189.4259, epsilon = 2e-3);
}

#[test]
fn single_candidate_search_matches_two_model_comparison() {
    let search = Search::new(create_analysis(HS_CFA)).candidates(Term::parse_list("visual =~ x9").unwrap());
    let result = search.validation(create_round_robin_folds()).run(&load_data("hs.csv")).unwrap();
    assert_fold_scores(&result.validation.unwrap());
    assert_eq!(result.recurrences, [5]);
}

#[test]
fn repeating_search_per_fold_detects_overfitting() {
    let population_syntax = "f =~ .7*x1 + .7*x2 + .7*x3 + .7*x4; g =~ .7*x5 + .7*x6 + .7*x7 + .7*x8; f ~~ .3*g";
    let population = Population::from_spec(&population_syntax.parse().unwrap()).unwrap();
    let model = create_analysis("f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8");
    let mut repeated_search_gain = 0.0;
    let mut single_search_gain = 0.0;
    for seed in 0..10 {
        let data = population.draw(300, seed).unwrap();
        let search = Search::new(model.clone()).strategy(Strategy::Forward).criterion(Criterion::Bic).steps(3);
        let result = search.run(&data).unwrap();
        let models = [("first", model.clone()), ("chosen", model.clone().with_spec(result.syntax().parse().unwrap()))];
        single_search_gain += Validation::default().compare(models, &data).unwrap().models[1].gain;
        repeated_search_gain += result.validation.unwrap().models[1].gain;
    }
    assert!(repeated_search_gain < 0.0, "{repeated_search_gain}, {single_search_gain}");
    assert!(single_search_gain > 0.0, "{repeated_search_gain}, {single_search_gain}");
}

#[test]
fn ordinal_items_are_scored_by_weighted_distance() {
    let population_syntax = "f =~ .7*x1 + .7*x2 + .7*x3 + .4*x6; g =~ .7*x4 + .7*x5 + .5*x6; f ~~ .3*g";
    let population = Population::from_spec(&population_syntax.parse().unwrap()).unwrap();
    let data = population.with_proportions(&HS_ITEMS[..6], [0.01, 0.49, 0.5]).unwrap().draw(1000, 2).unwrap();
    let model = |extra: &str| create_analysis(&format!("f =~ x1 + x2 + x3; g =~ x4 + x5 + x6; {extra}")).all_ordered();
    let scores = Validation::folds(10).compare([("wrong", model("")), ("right", model("f =~ x6"))], &data).unwrap();
    assert_eq!((scores.measure, scores.parts_scored), (Measure::WeightedDistance, 10));
    assert!(scores.models[1].gain > 10.0);
    // Under the right model each of 27 moments in each of 10 parts adds about 1, and a ninth for its estimation.
    assert!((220.0..380.0).contains(&scores.models[1].score), "{scores}");
}

#[test]
fn score_is_conditional_on_covariates() {
    let hs = load_data("hs.csv");
    let y = hs.numeric("x1").unwrap();
    let x = hs.numeric("x4").unwrap();
    let average = |values: &dyn Fn(usize) -> f64| (0..200).map(values).sum::<f64>() / 200.0;
    let mean_x = average(&|i| x[i]);
    let mean_y = average(&|i| y[i]);
    let slope = average(&|i| (x[i] - mean_x) * y[i]) / average(&|i| (x[i] - mean_x).powi(2));
    let square = |i: usize| (y[i] - mean_y - slope * (x[i] - mean_x)).powi(2);
    let variance = average(&square);
    let expected: f64 =
        (200..301).map(|i| -0.5 * ((std::f64::consts::TAU * variance).ln() + square(i) / variance)).sum();
    let last_rows = Validation::assigned((0..301).map(|row| (row >= 200).then_some(0)));
    let scores = last_rows.compare([("regression", create_analysis("x1 ~ x4"))], &hs).unwrap();
    assert_abs_diff_eq!(scores.models[0].score, expected, epsilon = 1e-4);
}

#[test]
fn folds_are_stratified_by_group() {
    let scores =
        Validation::hold_out(0.5).compare([("groups", create_analysis(HS_CFA).group("school"))], &load_data("hs.csv"));
    assert_eq!(scores.unwrap().rows, 156 / 2 + 145 / 2);
}

#[test]
fn invalid_validation_options_are_rejected() {
    let hs = load_data("hs.csv");
    let expect_error = |validation: Validation| validation.compare(create_model_pair(), &hs).unwrap_err().to_string();
    assert!(expect_error(Validation::folds(1)).contains("2 to 301"));
    assert!(expect_error(Validation::folds(302)).contains("2 to 301"));
    check_cases([0.0, 1.0, f64::NAN], |proportion| {
        assert!(expect_error(Validation::hold_out(proportion)).contains("between 1/301 and 1"));
    });
    assert!(expect_error(Validation::assigned([0, 1])).contains("the data have 301"));
    let different_items = [("nine", create_analysis(HS_CFA)), ("three", create_analysis("f =~ x1 + x2 + x3"))];
    assert_error_contains(
        create_round_robin_folds().compare(different_items, &hs),
        "nine and three must have the same",
    );
    check_cases([Validation::hold_out(0.99), Validation::assigned([0; 301])], |no_training_rows| {
        let scores = no_training_rows.compare(create_model_pair(), &hs).unwrap();
        assert!(scores.models.is_empty());
        assert!(scores.failures[0].contains("part 1"));
    });

    let covariance = create_analysis(HS_CFA).prepare(&hs).unwrap().samples()[0].moments().covariance.clone();
    let matrix = Data::from_covariance(HS_ITEMS, covariance, 301).unwrap();
    let search = Search::new(create_analysis(HS_CFA)).strategy(Strategy::Forward);
    assert!(search.run(&matrix).unwrap().to_string().contains("not validated"));
    assert_error_contains(search.validation(Validation::folds(5)).run(&matrix), "validation");
}
