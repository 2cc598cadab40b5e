//! Browne's tests and the eigenvalue p-values, against `lavTest` of lavaan 0.7-2.

use std::assert_matches;

use approx::assert_relative_eq;
use esem::fit_tests::{FitTest, FitTests, NoFitTest};
use esem::model::Equal;
use esem::simulation::Population;
use esem::{Analysis, Convention, Method, Spec};

use crate::support::{HS_CFA, check_cases, create_analysis, load_data};

const THREE_FACTORS: &str = "f =~ y1+y2+y3+y4+y5; g =~ y6+y7+y8+y9+y10; h =~ y11+y12+y13+y14+y15";

#[track_caller]
fn assert_residual_statistics(tests: &FitTests, expected: [f64; 3]) {
    let actual = [tests.browne_nt, tests.browne_adf, tests.rls].map(|test| test.unwrap().chisq);
    assert_relative_eq!(actual[..], expected[..], max_relative = 1e-4);
}

fn list_eigenvalue_pvalues(tests: &FitTests) -> [f64; 3] {
    [tests.peba4, tests.peba4_rls, tests.peba4_unbiased_rls].map(|test| test.unwrap().pvalue)
}

/// There are 120 moments, 100 rows and 87 degrees of freedom, so Γ is singular but its projection is not.
#[test]
fn fewer_rows_than_moments_match_lavaan() {
    let tests =
        create_analysis(THREE_FACTORS).method(Method::Mlr).fit(&load_data("f3i5_n100.csv")).unwrap().run_tests();
    assert_residual_statistics(&tests, [91.2370956, 1305.4797, 90.5743004]);
    assert_relative_eq!(
        list_eigenvalue_pvalues(&tests)[..],
        [0.199568698, 0.372421474, 0.441980943][..],
        epsilon = 1e-5
    );
}

#[test]
fn groups_with_fewer_rows_than_moments_match_lavaan() {
    let rows: Vec<usize> = (0..40).chain(200..240).collect();
    let scalar =
        create_analysis(HS_CFA).method(Method::Mlm).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    let tests = scalar.fit(&load_data("hs.csv").select_rows(&rows).unwrap()).unwrap().run_tests();
    // From the definition, in R: lavaan has another distribution-free statistic where Γ is singular.
    assert_residual_statistics(&tests, [65.8962817, 337.465002, 81.6516273]);
    assert_relative_eq!(
        list_eigenvalue_pvalues(&tests)[..],
        [0.006369175, 0.024160976, 0.054386572][..],
        epsilon = 1e-5
    );
}

/// The normal-theory values are from the definition with the conditional Γ, in R. lavaan has other ones.
#[test]
fn fixed_covariates_match_the_definition() {
    let mimic = create_analysis(&format!("{HS_CFA}\nvisual + textual + speed ~ ageyr + sex")).method(Method::Mlm);
    let tests = mimic.fit(&load_data("hs.csv")).unwrap().run_tests();
    assert_residual_statistics(&tests, [96.5915856, 102.693717, 101.296492]);
}

#[test]
fn least_squares_and_wishart_statistics_match_lavaan() {
    let cases = [
        (create_analysis(HS_CFA).method(Method::Gls), [77.4707233, 83.5624253, 125.150786]),
        (create_analysis(HS_CFA).method(Method::Uls), [74.5262901, 80.0517839, 79.3472131]),
        (
            create_analysis(HS_CFA).method(Method::Ml).convention(Convention::Wishart),
            [77.6446015, 82.6828341, 81.0973835],
        ),
    ];
    check_cases(cases, |(analysis, expected)| {
        assert_residual_statistics(&analysis.fit(&load_data("hs.csv")).unwrap().run_tests(), expected);
    });
}

#[test]
fn selected_tests_equal_those_of_the_full_run() {
    let fit = create_analysis(HS_CFA).method(Method::Mlr).fit(&load_data("hs.csv")).unwrap();
    let selected = fit.run_selected_tests(&[FitTest::Peba4Rls]);
    assert_eq!(selected.peba4_rls, Some(fit.run_tests().peba4_rls.unwrap()));
    assert_eq!((selected.browne_adf, selected.crmr, selected.omissions.len()), (None, None, 0));
}

#[test]
fn omitted_tests_report_reason() {
    let find_reason = |analysis: Analysis, data: &esem::Data, kind: FitTest| {
        let tests = analysis.fit(data).unwrap().run_selected_tests(&[kind]);
        assert!(tests.entries().iter().all(|(_, value)| value.is_none()));
        tests.omissions[0].1
    };
    let hs = load_data("hs.csv");
    let first_rows = hs.select_rows(&(0..24).collect::<Vec<_>>()).unwrap();
    let ordinal = create_analysis("f =~ y1 + y2 + y3 + y4").all_ordered();
    let normal_theory = create_analysis(HS_CFA).method(Method::Ml);
    assert_eq!(find_reason(normal_theory, &hs, FitTest::Peba4), NoFitTest::UnsupportedEstimator);
    assert_eq!(find_reason(create_analysis("f =~ x1 + x2 + x3"), &hs, FitTest::Rls), NoFitTest::Saturated);
    assert_eq!(
        find_reason(create_analysis(HS_CFA), &load_data("hs_missing.csv"), FitTest::Crmr),
        NoFitTest::MissingValues
    );
    assert_eq!(find_reason(ordinal, &load_data("skewed_ordinal.csv"), FitTest::Rls), NoFitTest::OrdinalItems);
    let one_factor = create_analysis("f =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9");
    assert_eq!(find_reason(one_factor, &first_rows, FitTest::BrowneAdf), NoFitTest::Singular);
}

/// 84 items have 3,570 moments. Only the statistics that need a matrix of that order are omitted.
#[test]
fn large_model_omits_only_tests_that_need_moment_covariance() {
    let items: Vec<String> = (1..=84).map(|index| format!("y{index}")).collect();
    let population_syntax = format!("f =~ 0.7*{}", items.join(" + 0.7*"));
    let data = Population::from_spec(&population_syntax.parse().unwrap()).unwrap().draw(120, 1).unwrap();
    let fit = Analysis::new(Spec::new().factor("f", &items)).method(Method::Mlr).fit(&data).unwrap();
    let tests = fit.run_selected_tests(&[FitTest::Peba4Rls, FitTest::Peba4UnbiasedRls]);
    assert_matches!(tests.omissions[..], [(FitTest::Peba4UnbiasedRls, NoFitTest::TooLarge { .. })]);
    assert!(tests.peba4_rls.unwrap().pvalue > 0.01);
}
