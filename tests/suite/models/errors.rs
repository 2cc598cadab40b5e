//! Errors and diagnostics for models that differ from what their text suggests.

use esem::model::Defaults;
use esem::rotation::RotationName;
use esem::sample::Missing;
use esem::simulation::Population;
use esem::{Data, Diagnostic, Spec};

use super::assert_fit_error_contains;
use crate::support::{HS_CFA, assert_error_contains, check_cases, create_analysis, fit_hs, load_data};

#[test]
fn identification_errors_name_the_defaults_and_the_cause() {
    let bifactor = format!("g =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9\n{HS_CFA}");
    let growth = "i =~ 1*x1 + 1*x2 + 1*x3; s =~ 0*x1 + 1*x2 + 2*x3; i + s ~ 1";
    let cases = [
        (bifactor.as_str(), ["the covariances g ~~ visual", "option `uncorrelated_factors = true`"]),
        (growth, ["the intercepts of x1, x2, x3", "option `defaults = \"growth\"`"]),
        ("f =~ NA*x1 + x2 + x3 + x4", ["variances of f", "f has no scale"]),
        ("f =~ x1 + x2", ["variances of x1, x2, f", "f has two indicators"]),
        ("efa('e')*f + efa('e')*g =~ x1 + x2 + x3 + x4", ["negative", "at most 1 of its 2 factors"]),
        ("x1 ~ x2; x2 ~ x1", ["variances of x1, x2", "at least 1 of the parameters"]),
    ];
    check_cases(cases, |(syntax, expected)| {
        assert_fit_error_contains(&create_analysis(syntax), &load_data("hs.csv"), &expected);
    });
}

#[test]
fn variable_used_as_regression_label_is_rejected() {
    let hs = load_data("hs.csv");
    check_cases(["x1 ~ sex + ageyr + sex*ageyr", "x1 ~ sex*ageyr", "x1 + x2 ~ sex*ageyr"], |syntax| {
        assert_fit_error_contains(&create_analysis(syntax), &hs, &["label", "sex:ageyr"]);
    });
    check_cases(["x1 ~ sex*ageyr; d := 2*sex", "x2 ~ sex*x1; x3 ~ sex*x2", "x1 ~ sex*sex"], |syntax| {
        assert!(create_analysis(syntax).fit(&hs).is_ok(), "{syntax}");
    });
}

#[test]
fn automatic_label_without_parameter_is_rejected() {
    let hs = load_data("hs.csv");
    assert_fit_error_contains(
        &create_analysis("f =~ x1 + x2 + equal('f=~x22')*x3"),
        &hs,
        &["`f=~x22`", "nearest is `f=~x2`"],
    );
    assert_fit_error_contains(
        &create_analysis("f =~ x1 + x2 + equal('f=~x2.g3')*x3").group("school"),
        &hs,
        &["`f=~x2.g3`"],
    );
}

#[test]
fn products_require_continuous_observed_operands() {
    assert_fit_error_contains(
        &create_analysis("f =~ x1 + x2 + x3; x4 ~ f:x5"),
        &load_data("hs.csv"),
        &["latent interactions"],
    );
    let ordinal_operand = create_analysis("y1 ~ y4; y5 ~ y1 + y8 + y1:y8").ordered(["y1"]);
    assert_fit_error_contains(&ordinal_operand, &load_data("mixed.csv"), &["y1 is modelled as ordinal"]);
    let population = Population::from_spec(&Spec::parse("y ~ 0.2*a + 0.2*b + 0.2*a:b").unwrap());
    assert_error_contains(population, "cannot contain a product");
}

#[test]
fn product_term_scores_match_precomputed_column() {
    let hs = load_data("hs_missing.csv");
    let get_column = |name| hs.numeric(name).unwrap().to_vec();
    let product = get_column("x7").iter().zip(get_column("x8")).map(|(a, b)| a * b).collect();
    let columns = ["x1", "x2", "x3", "x7", "x8"].map(|name| (name, get_column(name)));
    let precomputed = Data::from_columns(columns.into_iter().chain([("product", product)])).unwrap();
    let [actual, expected] = [("x7:x8", &hs), ("product", &precomputed)].map(|(predictor, data)| {
        let fit = create_analysis(&format!("f =~ x1 + x2 + x3; f ~ x7 + x8 + {predictor}")).fit(data).unwrap();
        fit.scores(data).unwrap().values
    });
    assert_eq!(actual, expected);
}

#[test]
fn thresholds_between_the_same_responses_may_be_equal() {
    let directory = "hard/thresholds-of-other-categories";
    let responses = load_data(&format!("{directory}/data.csv"));
    let create_constrained_analysis =
        |equalities| create_analysis(&format!("f =~ a1 + a2 + a3; g =~ b1 + b2 + b3; {equalities}")).all_ordered();
    assert!(create_constrained_analysis("a2 | k*t2; b2 | k*t1").fit(&responses).is_ok());
    check_cases(["a2 | k*t1; b2 | l*t1; k == l", "b2 | equal('a2|t1')*t1"], |equalities| {
        assert_fit_error_contains(
            &create_constrained_analysis(equalities),
            &responses,
            &["`a2 | t1`", "`b2 | t1`", "1, 2, 3", "2, 3, 4"],
        );
    });
}

#[test]
fn uncorrelated_predictors_are_reported_unless_covariance_is_specified() {
    let is_reported = |statement: &str| {
        let fit = fit_hs(&format!("f =~ x1 + x2 + x3; x4 ~ f + ageyr; {statement}"));
        fit.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::UncorrelatedPredictors { .. }))
    };
    assert_eq!(["", "f ~~ ageyr", "f ~~ 0*ageyr", "f ~ ageyr"].map(is_reported), [true, false, false, false]);
}

#[test]
fn growth_defaults_report_an_outcome_with_a_zero_intercept() {
    let is_reported = |statement: &str| {
        let growth = create_analysis(&format!("i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4; x1 ~ i; {statement}"));
        let fit = growth.defaults(Defaults::Growth).fit(&load_data("growth.csv")).unwrap();
        fit.diagnostics().iter().any(|diagnostic| matches!(diagnostic, Diagnostic::InterceptsFixedAtZero { .. }))
    };
    assert_eq!(["", "x1 ~ 1"].map(is_reported), [true, false]);
}

#[test]
fn lavaan_option_aliases_are_parsed() {
    let cases = [
        ("bigeomin", RotationName::BiGeomin),
        ("bi.quartimin", RotationName::BiQuartimin),
        ("CF.varimax", RotationName::CfVarimax),
        ("cf-quartimax", RotationName::Quartimin),
        ("crawfer", RotationName::CrawfordFerguson),
        ("pst", RotationName::Target),
    ];
    check_cases(cases, |(alias, expected)| {
        assert_eq!(alias.parse::<RotationName>().unwrap(), expected);
    });
    assert_eq!(["ml", "direct", "ml.x"].map(|name| name.parse::<Missing>().unwrap()), [Missing::Fiml; 3]);
    assert!("promax".parse::<RotationName>().is_err());
}
