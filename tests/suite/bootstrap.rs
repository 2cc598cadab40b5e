//! The bootstrap against closed forms, lavaan's bootstrap and the sandwich standard errors.

use std::ops::ControlFlow;

use esem::comparison::{Bootstrap, BootstrapResult};
use esem::model::{Equal, FactorScale};
use esem::spec::Op;
use esem::{Data, Fit, Method};

use crate::support::{
    HS_CFA, assert_error_contains, assert_near, check_cases, create_analysis, create_equicorrelated_summary, fit_hs,
    format_efa_block, load_data, run_with_threads,
};

fn run_bootstrap(fit: &Fit, replications: usize) -> BootstrapResult {
    Bootstrap::new(fit).replications(replications).run().unwrap()
}

/// Asserts that the large loadings have bootstrap standard errors near the analytic ones. Permuted or reflected
/// factors in a replicate would inflate them.
#[track_caller]
fn assert_standard_errors_match(fit: &Fit, result: &BootstrapResult) {
    let rows = fit.groups().iter().flat_map(|group| group.parameters()).zip(&result.parameters);
    let main_loadings =
        rows.filter(|(row, _)| row.term.op == Op::Loading && row.estimate.z().is_some_and(|z| z.abs() > 6.0));
    let ratios: Vec<f64> = main_loadings
        .map(|(row, bootstrapped)| bootstrapped.estimate.standard_error.unwrap() / row.estimate.standard_error.unwrap())
        .collect();
    assert!(ratios.len() >= 5, "{ratios:?}");
    assert!(ratios.iter().all(|ratio| (0.7..1.4).contains(ratio)), "{ratios:?}");
}

#[test]
fn standard_error_of_each_group_mean_matches_closed_form() {
    let fit = create_analysis("x1 ~ 1").group("school").fit(&load_data("hs.csv")).unwrap();
    let result = Bootstrap::new(&fit)
        .replications(4000)
        .confidence(0.9)
        .statistic("n", |fit| Some(fit.groups()[0].n() as f64))
        .run()
        .unwrap();
    for (group, row) in fit.groups().iter().zip(result.parameters.iter().filter(|row| row.term.op == Op::Intercept)) {
        let error = (group.estimate("x1 ~~ x1").unwrap().estimate.value / group.n() as f64).sqrt();
        let (lower, upper) = row.estimate.interval.unwrap();
        assert_near(row.estimate.standard_error.unwrap(), error, 0.04 * error);
        assert_near(upper - lower, 2.0 * 1.644854 * error, 0.2 * error);
    }
    assert_eq!(result.statistic("n").unwrap().interval, None);
}

#[test]
fn indirect_effect_interval_matches_lavaan() {
    let fit = fit_hs("x4 ~ a*x1; x7 ~ b*x4 + x1; indirect := a*b");
    let product = |fit: &Fit| Some(fit.estimate("a")?.estimate.value * fit.estimate("b")?.estimate.value);
    let result = Bootstrap::new(&fit)
        .replications(2000)
        .statistic("product", product)
        .statistic("never", |_| None)
        .run()
        .unwrap();
    let indirect = result.estimate("indirect").unwrap().estimate;
    // lavaan's 1,000 replicates have Monte Carlo errors of about .0006 in the first and .002 in the others.
    assert_near(indirect.standard_error.unwrap(), 0.0242, 0.002);
    assert_near(indirect.interval.unwrap().0, 0.0175, 0.007);
    assert_near(indirect.interval.unwrap().1, 0.1150, 0.007);
    assert_eq!((result.statistic("product"), result.statistic("never")), (Some(&indirect), None));
}

#[test]
fn rotated_factors_are_aligned_with_original_solution() {
    // With half of a factor's items reversed, its sign by convention differs from sample to sample.
    let source = load_data("sites.csv");
    let reverse_even_items = |(item, name): (usize, &String)| {
        let sign = if item % 2 == 0 { -1.0 } else { 1.0 };
        let values = source.numeric(name).unwrap();
        (name.clone(), values.iter().map(|value| sign * value).collect::<Vec<_>>())
    };
    let balanced = Data::from_columns(source.names()[1..].iter().enumerate().map(reverse_even_items)).unwrap();
    let model = format_efa_block("e", &["f1", "f2"], "y", 8);
    let fit = create_analysis(&model).method(Method::Mlr).fit(&balanced).unwrap();
    let result = run_bootstrap(&fit, 200);
    assert_standard_errors_match(&fit, &result);
    assert_eq!((result.failed, result.dissimilar), (0, 0));
    let (lower, upper) = result.estimate("f1 ~~ f2").unwrap().estimate.interval.unwrap();
    assert!(lower * upper > 0.0);

    let fit = create_analysis(&model).group("site").equal([Equal::Loadings, Equal::Intercepts]).fit(&source).unwrap();
    assert_standard_errors_match(&fit, &run_bootstrap(&fit, 150));
}

#[test]
fn fiml_and_ordinal_standard_errors_match_sandwich() {
    let create_unit_variance_analysis = |model| create_analysis(model).factor_scale(FactorScale::UnitVariance);
    let fits = [
        create_unit_variance_analysis(HS_CFA).method(Method::Mlr).fit(&load_data("hs_missing.csv")),
        create_unit_variance_analysis("f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8")
            .all_ordered()
            .fit(&load_data("sites_ordinal.csv")),
    ];
    check_cases(fits.map(Result::unwrap), |fit| {
        assert_standard_errors_match(&fit, &run_bootstrap(&fit, 120));
    });
}

#[test]
fn results_depend_on_seed_but_not_on_thread_count() {
    let fit = fit_hs(&format_efa_block("e", &["f1", "f2", "f3"], "x", 9));
    let run = |thread_count, seed| {
        run_with_threads(thread_count, || Bootstrap::new(&fit).replications(30).seed(seed).run().unwrap())
    };
    assert_eq!(run(1, 7), run(3, 7));
    assert_ne!(run(1, 7).parameters, run(1, 8).parameters);
}

#[test]
fn failed_and_inadmissible_replicates_are_counted() {
    let small_sample = load_data("hs.csv").select_rows(&(0..45).collect::<Vec<_>>()).unwrap();
    let fit = create_analysis(HS_CFA).fit(&small_sample).unwrap();
    let all = run_bootstrap(&fit, 100);
    let admissible = Bootstrap::new(&fit).replications(100).admissible_only().run().unwrap();
    assert!(all.failed > 0, "{} {}", all.failed, all.inadmissible);
    assert!(all.inadmissible > 0, "{} {}", all.failed, all.inadmissible);
    assert_eq!(all.estimate("visual =~ x2").unwrap().estimate.replicates, 100 - all.failed);
    assert_eq!(admissible.estimate("visual =~ x2").unwrap().estimate.replicates, 100 - all.failed - all.inadmissible);
    assert!(admissible.to_string().contains("left out, so the intervals"));
    let variances =
        admissible.parameters.iter().filter(|row| row.term.op == Op::Covariance && row.term.lhs == row.term.rhs);
    assert!(variances.map(|row| row.estimate.interval.unwrap().0).all(|lower| lower > 0.0));
}

#[test]
fn invalid_options_are_rejected_and_run_can_be_cancelled() {
    let fit = fit_hs(HS_CFA);
    let new = || Bootstrap::new(&fit);
    let cases =
        [new().replications(1), new().replications(usize::MAX), new().confidence(95.0), new().confidence(f64::NAN)];
    check_cases(cases, |invalid| {
        assert!(invalid.run().is_err());
    });
    let matrix =
        create_analysis("f =~ x1 + x2 + x3 + x4").fit(&create_equicorrelated_summary(0.5, None).into()).unwrap();
    assert_error_contains(Bootstrap::new(&matrix).run(), "raw data");
    let cancelled = new().run_with(|_| ControlFlow::Break(())).unwrap();
    assert!(cancelled.parameters.iter().all(|row| row.estimate.interval.is_none()));
    assert!(cancelled.to_string().contains("stopped after 0 of 1000"));
}
