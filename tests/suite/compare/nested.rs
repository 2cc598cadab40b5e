//! Difference tests against `lavTestLRT` of lavaan 0.7-2, and the pairs of models that cannot be tested.

use esem::comparison::{Comparison, DifferenceTest, NoTest, TestKind};
use esem::model::{Equal, FactorScale};
use esem::sample::Missing;
use esem::{Analysis, Convention, Fit, Method, Spec};

use crate::support::{
    HS_CFA, HS_ITEMS, assert_near, check_cases, create_analysis, fit_hs, format_efa_block, get_chi_square_and_df,
    load_data, reload_fit,
};

const FREED_PARAMETERS: &str = "visual =~ x9\nx3 ~~ x5";

fn fit_nested_pair(method: Method) -> [Fit; 2] {
    [HS_CFA.to_owned(), format!("{HS_CFA}\n{FREED_PARAMETERS}")]
        .map(|model| create_analysis(&model).method(method).fit(&load_data("hs.csv")).unwrap())
}

fn fit_efa(factors: usize) -> Fit {
    Analysis::new(Spec::efa(factors, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap()
}

#[test]
fn difference_test_matches_lavaan_in_either_argument_order() {
    let cases = [
        (Method::Ml, TestKind::Standard, 41.9800),
        (Method::Mlm, TestKind::SatorraBentler2001, 37.3711),
        (Method::Mlr, TestKind::SatorraBentler2001, 79.305),
    ];
    check_cases(cases, |(method, kind, expected)| {
        let [restricted, unrestricted] = fit_nested_pair(method);
        let test = DifferenceTest::new(&restricted, &unrestricted).unwrap();
        assert_eq!((test.kind, test.df, test.is_regular), (kind, 2, true));
        assert_near(test.chisq, expected, 1e-4 * expected);
        assert_near(test.unscaled, 41.9800, 1e-4);
        // On two degrees of freedom the tail is exp(−x/2).
        assert_near(test.pvalue.ln(), -0.5 * test.chisq, 1e-8);
        assert_eq!(DifferenceTest::new(&unrestricted, &restricted), Ok(test));
    });
}

#[test]
fn satorra_bentler_2010_scales_at_restricted_estimates() {
    let [restricted, unrestricted] = fit_nested_pair(Method::Mlm);
    let get_scaling_factor = |fit: &Fit| fit.statistics().unwrap().test.scaling.unwrap().factor;
    assert_near(get_scaling_factor(&restricted), 1.054824, 1e-6);
    assert_near(get_scaling_factor(&unrestricted), 1.048597, 1e-6);
    let test = DifferenceTest::of_kind(TestKind::SatorraBentler2010, &restricted, &unrestricted).unwrap();
    assert_near(test.chisq, 34.2956, 1e-3);
    assert_near((24.0 * get_scaling_factor(&restricted) - 2.0 * test.unscaled / test.chisq) / 22.0, 1.039439, 1e-5);

    // With the observed information, lavaan's statistic is −16.29. With the expected one it is near that of MLM.
    let [restricted, unrestricted] = fit_nested_pair(Method::Mlr);
    assert_near(
        DifferenceTest::of_kind(TestKind::SatorraBentler2010, &restricted, &unrestricted).unwrap().chisq,
        34.3,
        3.0,
    );
    assert_eq!(DifferenceTest::of_kind(TestKind::Standard, &restricted, &unrestricted), Err(NoTest::Unsuited));
}

#[test]
fn satorra_bentler_2010_is_fallback_for_undefined_2001_test() {
    let all = load_data("hs.csv");
    let mut fallback_count = 0;
    for first in (0..240).step_by(10) {
        let small_sample = all.select_rows(&(first..first + 60).collect::<Vec<_>>()).unwrap();
        let [restricted, unrestricted] = [HS_CFA.to_owned(), format!("{HS_CFA}\nvisual =~ x9")]
            .map(|model| create_analysis(&model).method(Method::Mlr).fit(&small_sample).unwrap());
        if DifferenceTest::of_kind(TestKind::SatorraBentler2001, &restricted, &unrestricted) == Err(NoTest::NoScaling) {
            let test = DifferenceTest::new(&restricted, &unrestricted).unwrap();
            assert_eq!(test.kind, TestKind::SatorraBentler2010);
            assert!(test.chisq > 0.0);
            fallback_count += 1;
        }
    }
    assert!(fallback_count > 0);
}

#[test]
fn ordinal_satorra_2000_test_does_not_depend_on_item_order() {
    let restricted = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8";
    let unrestricted = "f2 =~ y8 + y6 + y7 + y5; f1 =~ y2 + y1 + y3 + y4 + y7; y1 ~~ y2";
    check_cases([(Method::Wlsmv, 11.97725), (Method::Ulsmv, 12.36152)], |(method, expected)| {
        let [restricted, unrestricted] = [restricted, unrestricted].map(|model| {
            create_analysis(model).all_ordered().method(method).fit(&load_data("sites_ordinal.csv")).unwrap()
        });
        let test = DifferenceTest::new(&restricted, &unrestricted).unwrap();
        assert_eq!((test.kind, test.df), (TestKind::Satorra2000, 2));
        assert_near(test.chisq, expected, 1e-3);
    });
}

/// Under unit variances, the unrestricted model fixes the first group's factor variances, and the restricted one does not.
#[test]
fn multigroup_satorra_2000_test_matches_lavaan_under_either_factor_scale() {
    let sites = create_analysis("f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8").group("site").method(Method::Ulsmv);
    let restricted = sites.clone().equal([Equal::Loadings, Equal::Intercepts]).fit(&load_data("sites.csv")).unwrap();
    check_cases([FactorScale::Marker, FactorScale::UnitVariance], |scale| {
        let unrestricted =
            sites.clone().equal([Equal::Loadings]).factor_scale(scale).fit(&load_data("sites.csv")).unwrap();
        assert_near(DifferenceTest::new(&restricted, &unrestricted).unwrap().chisq, 3.2030, 1e-3);
    });
}

#[test]
fn difference_from_saturated_model_equals_model_test() {
    let saturated = "x1 ~~ x2 + x3 + x9; x2 ~~ x3 + x9; x3 ~~ x9";
    check_cases([Method::Ml, Method::Mlm, Method::Gls, Method::Wls, Method::Wlsmv, Method::Ulsmv], |method| {
        let [restricted, unrestricted] = ["f =~ x1 + x2 + x3 + x9", saturated]
            .map(|model| create_analysis(model).method(method).fit(&load_data("hs.csv")).unwrap());
        let expected = restricted.indices().unwrap().leading().chisq.unwrap();
        assert_near(DifferenceTest::new(&restricted, &unrestricted).unwrap().chisq, expected, 1e-6);
    });
}

#[test]
fn cfa_is_nested_in_esem_with_equal_factor_count() {
    let test = DifferenceTest::new(&fit_hs(HS_CFA), &fit_efa(3)).unwrap();
    assert_eq!((test.df, test.is_regular), (12, true));
    assert_near(test.unscaled, 85.3055 - 22.8967, 1e-3);

    let model = format_efa_block("e", &["f1", "f2", "f3"], "x", 9);
    check_cases([Method::Ml, Method::Mlr], |method| {
        let [cfa, esem] = [HS_CFA, &model]
            .map(|model| create_analysis(model).method(method).fit(&load_data("hs_missing.csv")).unwrap());
        assert_eq!(DifferenceTest::new(&cfa, &esem).unwrap().df, 12);
    });
    let [cfa, esem] = [HS_CFA, &model].map(|model| create_analysis(model).fit(&load_data("hs_scales.csv")).unwrap());
    assert_near(DifferenceTest::new(&cfa, &esem).unwrap().chisq, test.chisq, 1e-3);
    // A residual variance below the exploratory bound does not hide the nesting.
    let heywood = fit_hs(&format!("{HS_CFA}\nx1 ~~ -0.05*x1"));
    assert_eq!(DifferenceTest::new(&heywood, &fit_efa(3)).unwrap().df, 13);
}

#[test]
fn additional_efa_factor_has_simulated_pvalue() {
    let two = fit_efa(2);
    let three = fit_efa(3);
    let test = DifferenceTest::new(&two, &three).unwrap();
    assert_eq!((test.df, test.is_regular), (7, false));
    assert_eq!((test.replications, test.pvalue), (1000, 1.0 / 1001.0));
    assert!(Comparison::new([("two", &two), ("three", &three)]).to_string().contains("is simulated"));
}

#[test]
fn non_nested_models_have_no_test() {
    let cfa = fit_hs(HS_CFA);
    let fit_with = |extra: &str| fit_hs(&format!("{HS_CFA}\n{extra}"));
    assert_eq!(DifferenceTest::new(&cfa, &fit_efa(2)), Err(NoTest::NotNested));
    assert_eq!(DifferenceTest::new(&fit_with("x7 ~~ x8"), &fit_with(FREED_PARAMETERS)), Err(NoTest::NotNested));
    assert_eq!(DifferenceTest::new(&fit_with("x7 ~~ x8"), &fit_with("x3 ~~ x5")), Err(NoTest::NotNested));
    assert_eq!(DifferenceTest::new(&fit_with("x3 ~~ x5"), &fit_efa(3)), Err(NoTest::NotNested));
    assert_eq!(DifferenceTest::new(&cfa, &fit_with("g =~ visual + textual + speed")), Err(NoTest::Equivalent));
    // The nesting is detected although the structural parameters of the two models differ.
    assert_eq!(DifferenceTest::new(&fit_with("textual ~ visual; speed ~ textual"), &cfa).unwrap().df, 1);
}

#[test]
fn incomparable_fits_have_no_test_or_information_criteria() {
    let hs = load_data("hs.csv");
    let cfa = fit_hs(HS_CFA);
    let select_rows = |range: std::ops::Range<usize>| hs.select_rows(&range.collect::<Vec<_>>()).unwrap();
    let others = [
        (create_analysis(HS_CFA).method(Method::Ml).fit(&hs), "estimators differ (MLR and ML)"),
        (create_analysis(HS_CFA).convention(Convention::Wishart).fit(&hs), "wishart"),
        (create_analysis(HS_CFA).fit(&select_rows(0..300)), "n = 301 against 300"),
        (create_analysis(HS_CFA).fit(&load_data("hs_scales.csv")), "sample moments"),
        (create_analysis(HS_CFA).missing(Missing::Listwise).fit(&load_data("hs_missing.csv")), "data differ"),
        (create_analysis(HS_CFA).means().fit(&hs), "mean structure"),
        (create_analysis(&format!("{HS_CFA}\nspeed ~ ageyr")).fit(&hs), "only one model has ageyr"),
    ];
    check_cases(others, |(other, reason)| {
        let comparison = Comparison::new([("a", &cfa), ("b", &other.unwrap())]);
        assert!(comparison.models[1].test().is_none());
        assert!(!comparison.are_criteria_comparable);
        assert!(comparison.warnings().last().unwrap().contains(reason), "{:?}", comparison.warnings());
        assert!(comparison.to_string().contains("cannot be compared"));
    });
    assert!(Comparison::new([] as [(&str, &Fit); 0]).report().to_string().contains("Comparison"));
}

#[test]
fn loaded_fits_support_only_tests_that_need_no_raw_data() {
    let [restricted, unrestricted] = fit_nested_pair(Method::Mlm).each_ref().map(reload_fit);
    assert_near(DifferenceTest::new(&restricted, &unrestricted).unwrap().chisq, 37.3711, 1e-3);
    check_cases([TestKind::SatorraBentler2010, TestKind::Satorra2000], |kind| {
        let error = DifferenceTest::of_kind(kind, &restricted, &unrestricted).unwrap_err();
        assert!(error.to_string().contains("rows of the data"), "{kind}");
    });
    assert_eq!(get_chi_square_and_df(&restricted).1, 24);
}
