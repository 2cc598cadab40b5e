//! The text report of each kind of fit. Numbers are lavaan's.

use esem::model::Equal;
use esem::rotation::BiGeomin;
use esem::sample::Missing;
use esem::{Analysis, Method, Spec};

use super::create_unconverged_fit;
use crate::support::{
    HS_CFA, HS_ITEMS, assert_text_contains, collapse_whitespace, create_analysis, create_ml_analysis, fit_hs,
    fit_hs_by_ml, load_data,
};

#[test]
fn cfa_report_is_short_and_has_estimates() {
    let fit = fit_hs_by_ml(HS_CFA);
    assert_text_contains(
        &fit,
        &[
            "Confirmatory factor analysis #",
            "21 free parameters, df = 24",
            "rejects the model (p < .001, ",
            "ML 85.306 24 < .001 .931 .896 .092",
            "x2 .424 (.060) .821 .179 0.554 (0.100) 1.134 (0.102)",
            "speed .471 (.073) .283 (.069)",
            "visual ~~ textual 0.408 0.074 5.55 < .001 [0.264, 0.552] .459",
        ],
    );
    assert!(fit.to_string().lines().count() < 80);
    let details = ["visual =~ x2 0.554 0.100 5.55", "Covariance residuals", "7. x7 -.140 -.189", "nfi 0.907"];
    assert_text_contains(fit.detailed_report(), &details);
}

#[test]
fn main_loadings_are_marked() {
    let count_marked_loadings = |text: String| -> Vec<usize> {
        text.lines().filter(|line| line.starts_with('x')).map(|line| line.matches(")*").count()).collect()
    };
    let fit = Analysis::new(Spec::efa(3, HS_ITEMS)).fit(&load_data("hs.csv")).unwrap();
    assert_text_contains(
        &fit,
        &["oblique Geomin (epsilon = 0.001), with the best solution reached from", "of 30 starts"],
    );
    assert_eq!(count_marked_loadings(fit.to_string()), [1; 9]);
    let bifactor = fit.rotate(BiGeomin::default()).unwrap();
    assert!(count_marked_loadings(bifactor.to_string()).contains(&2));
    assert_text_contains(bifactor, &["general and main specific"]);
}

#[test]
fn group_chi_squares_sum_to_primary_statistic() {
    let by_school = create_ml_analysis(HS_CFA).group("school");
    let unscaled = by_school.fit(&load_data("hs.csv")).unwrap();
    assert_text_contains(unscaled, &["Pasteur 156 64.309", "Grant-White 145 51.542", "Estimates in group Grant-White"]);
    let scaled = by_school.method(Method::Wlsmv).equal([Equal::Loadings]).fit(&load_data("hs.csv")).unwrap();
    let text = scaled.to_string();
    let parse_group_chi_square = |label| -> f64 {
        let line = text.lines().find(|line| line.starts_with(label)).unwrap();
        line.split_whitespace().nth(2).unwrap().parse().unwrap()
    };
    assert!(
        (parse_group_chi_square("Pasteur") + parse_group_chi_square("Grant-White")
            - scaled.indices().unwrap().leading().chisq.unwrap())
        .abs()
            < 2e-3
    );
    assert_text_contains(text, &["Equal in all groups loadings", "Scaled test"]);
}

#[test]
fn robust_report_has_robust_and_scaled_indices() {
    let fit = create_analysis(HS_CFA).method(Method::Mlr).fit(&load_data("hs.csv")).unwrap();
    assert_text_contains(&fit, &["Scaled test Robust indices", "MLR 87.132 24 < .001 .930", "unscaled χ² = 85.306"]);
    assert_text_contains(&fit, &["Scaled indices CFI = .925"]);
    assert_eq!(fit.to_string().matches("CFI").count(), 2);
}

#[test]
fn missing_values_are_reported() {
    let incomplete = load_data("hs_missing.csv");
    let phrases = ["full-information maximum likelihood; 81 complete rows", "patterns, lowest coverage", "Intercepts"];
    assert_text_contains(create_analysis(HS_CFA).fit(&incomplete).unwrap(), &phrases);
    let listwise = create_analysis(HS_CFA).missing(Missing::Listwise).fit(&incomplete).unwrap();
    assert_text_contains(listwise, &["Warning: 220 rows were left out", "81 rows (220 more left out)"]);
}

#[test]
fn ordinal_report_states_identification_constraints() {
    let model = create_analysis("f =~ y1 + y2 + y3 + y4").ordered(["y1", "y2", "y3"]);
    let phrases = ["y1, y2, y3, with 2 to 4 categories", "intercept 0 and scale factor 1", "Thresholds and intercepts"];
    assert_text_contains(model.fit(&load_data("mixed.csv")).unwrap(), &phrases);
    let theta = model.parameterization(esem::model::Parameterization::Theta).fit(&load_data("mixed.csv")).unwrap();
    assert_text_contains(theta, &["intercept 0 and residual variance 1"]);
}

#[test]
fn structural_report_has_paths_and_defined_parameters() {
    let model = "ind60 =~ x1 + x2 + x3; dem60 =~ y1 + y2 + y3 + y4; dem65 =~ y5 + y6 + y7 + y8
                 dem60 ~ a*ind60; dem65 ~ ind60 + b*dem60; indirect := a*b
                 y1 ~~ y5; y2 ~~ y4 + y6; y3 ~~ y7; y4 ~~ y8; y6 ~~ y8";
    let fit = create_ml_analysis(model).fit(&load_data("democracy.csv")).unwrap();
    let phrases =
        ["Structural equation model #", "dem60 ~ ind60 (a) 1.483 0.399", "dem65 .961", "indirect := a * b 1.242"];
    assert_text_contains(fit, &phrases);
}

#[test]
fn saturated_model_report_has_no_fit_indices() {
    let text = collapse_whitespace(fit_hs("visual =~ x1 + x2 + x3"));
    assert!(text.contains("no degrees of freedom"), "{text}");
    assert!(!text.contains("CFI"), "{text}");
}

#[test]
fn improper_solution_warning_comes_first() {
    let heywood = collapse_whitespace(fit_hs("f =~ x2 + x1 + x7 + x3; x2 ~~ -0.1*x2"));
    assert!(heywood.starts_with("Confirmatory factor analysis: inadmissible solution"), "{heywood}");
    assert!(heywood.find("Heywood").unwrap() < heywood.find("Data and method").unwrap());

    let unconverged_fit = create_unconverged_fit();
    assert_text_contains(&unconverged_fit, &["not converged #", "Do not interpret", "There are no fit indices"]);
    assert!(!collapse_whitespace(unconverged_fit.detailed_report()).contains("95% CI"));
    assert_text_contains(unconverged_fit.write_up().report(), &["The estimation did not converge."]);
}
