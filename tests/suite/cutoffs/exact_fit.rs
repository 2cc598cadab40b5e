//! The level and the power of the test of exact fit, in seeded samples from known populations.

use esem::cutoffs::{ExactFitMethod, Verdict};
use esem::model::Equal;
use esem::simulation::{Missingness, Pattern, Population};
use esem::{Analysis, Data, Fit, Method, Spec};

use crate::support::{HS_CFA, create_analysis, fit_hs, load_data, map_numeric_values, reload_fit, run_with_threads};

const FLOOR_PROPORTIONS: [f64; 4] = [0.7, 0.17, 0.08, 0.05];
/// At the level .05, 99.8% of counts among 200 samples are in this range.
const NOMINAL_COUNTS: std::ops::RangeInclusive<usize> = 2..=21;

/// Items with one loading and one margin keep their factor structure when they are discretised.
fn create_floor_population(factor_count: usize, items_per_factor: usize) -> Population {
    let population = Pattern::new(factor_count, items_per_factor).population(1).unwrap();
    population.clone().with_proportions(population.names(), FLOOR_PROPORTIONS).unwrap()
}

/// Returns the rejections at .05 by the test of exact fit and by the unscaled chi-square, among `count` samples.
fn count_rejections(count: u64, fit_sample: impl Fn(u64) -> Fit) -> (usize, usize) {
    let mut exact_count = 0;
    let mut chi_square_count = 0;
    for seed in 0..count {
        let fit = fit_sample(seed);
        exact_count += usize::from(fit.exact_fit().unwrap().pvalue <= 0.05);
        chi_square_count += usize::from(fit.indices().unwrap().plain.pvalue.is_some_and(|pvalue| pvalue <= 0.05));
    }
    (exact_count, chi_square_count)
}

#[track_caller]
fn assert_level((exact_count, chi_square_count): (usize, usize)) {
    assert!(NOMINAL_COUNTS.contains(&exact_count), "{exact_count} of 200");
    assert!(chi_square_count > 40, "the chi-square test rejects only {chi_square_count} of 200");
}

#[test]
fn level_holds_with_a_floor_effect() {
    let population = create_floor_population(4, 5);
    let analysis = Analysis::new(population.simple_structure().unwrap());
    assert_level(count_rejections(200, |seed| analysis.fit(&population.draw(300, seed).unwrap()).unwrap()));
}

#[test]
fn level_holds_for_a_large_model_in_a_small_sample() {
    let population = create_floor_population(3, 6);
    let analysis = Analysis::new(Spec::efa(3, population.names())).extraction_starts(1);
    assert_level(count_rejections(200, |seed| {
        let fit = analysis.clone().seed(seed).fit(&population.draw(80, seed).unwrap()).unwrap();
        assert!(fit.exact_fit().unwrap().replications >= 20);
        fit
    }));
}

#[test]
fn level_holds_with_missing_values() {
    let population = create_floor_population(2, 4);
    let population =
        population.clone().with_missing(Missingness::completely_at_random(population.names(), 0.15)).unwrap();
    let analysis = Analysis::new(population.simple_structure().unwrap());
    let (exact_count, _) = count_rejections(200, |seed| analysis.fit(&population.draw(500, seed).unwrap()).unwrap());
    assert!(NOMINAL_COUNTS.contains(&exact_count), "{exact_count} of 200");
}

#[test]
fn level_holds_for_strict_invariance() {
    let population = create_floor_population(2, 4);
    let equalities = [Equal::Loadings, Equal::Intercepts, Equal::Residuals];
    let analysis = Analysis::new(population.simple_structure().unwrap()).group("group").equal(equalities);
    assert_level(count_rejections(200, |seed| {
        let rows = population.draw(600, seed).unwrap();
        let items = population.names().iter().map(|item| (item.as_str(), rows.numeric(item).unwrap().to_vec()));
        let groups = (0..600).map(|row| f64::from(row % 2)).collect();
        analysis.fit(&Data::from_columns(items.chain([("group", groups)])).unwrap()).unwrap()
    }));
}

#[test]
fn missing_factor_is_rejected() {
    let population = Pattern::new(3, 5).factor_correlation(0.8).population(1).unwrap();
    let analysis = Analysis::new(Spec::efa(2, population.names()));
    let (exact_count, _) = count_rejections(40, |seed| analysis.fit(&population.draw(300, seed).unwrap()).unwrap());
    assert!(exact_count >= 35, "{exact_count} of 40");
}

#[test]
fn method_depends_on_estimator() {
    let get_method = |fit: Fit| fit.exact_fit().map(|test| test.method);
    assert_eq!(get_method(fit_hs(HS_CFA)), Some(ExactFitMethod::Studentised));
    assert_eq!(get_method(fit_hs("f =~ x1 + x2 + x3")), None);
    let ordinal = create_analysis("f =~ y1 + y2 + y3 + y4").all_ordered().fit(&load_data("sites_ordinal.csv")).unwrap();
    assert_eq!(get_method(ordinal), Some(ExactFitMethod::ScaledChiSquare));

    let normal_theory = create_analysis(HS_CFA).method(Method::Ml).fit(&load_data("hs.csv")).unwrap();
    let test = normal_theory.exact_fit().unwrap();
    assert_eq!(test.method, ExactFitMethod::ChiSquare);
    assert_eq!(Some(test.pvalue), normal_theory.indices().unwrap().plain.pvalue);
}

#[test]
fn simulated_pvalue_does_not_depend_on_saving_or_thread_count() {
    let data = load_data("f6i10_n100.csv");
    let analysis = Analysis::new(Spec::efa(6, data.names()));
    let test_with = |thread_count| run_with_threads(thread_count, || analysis.fit(&data).unwrap().exact_fit().unwrap());
    let expected = test_with(1);
    assert!(expected.replications > 0);
    assert_eq!(test_with(3), expected);
    assert_eq!(reload_fit(&analysis.fit(&data).unwrap()).exact_fit(), Some(expected));
}

#[test]
fn outlier_sensitive_rejection_is_inconclusive() {
    let rows = load_data("f6i10_n100.csv");
    let contaminated = map_numeric_values(&rows, |_, row, value| if row < 3 { 3.0 * value } else { value });
    let fit = Analysis::new(Spec::efa(5, rows.names())).fit(&contaminated).unwrap();
    let assessment = esem::cutoffs::CutoffSimulation::new(&fit).max_level(0).replications(20).assess().unwrap();
    assert!(assessment.exact_fit.is_outlier_sensitive, "{:?}", assessment.exact_fit);
    assert!(assessment.exact_fit.pvalue <= 0.05, "{:?}", assessment.exact_fit);
    assert_eq!(assessment.verdict, Verdict::Inconclusive);
}
