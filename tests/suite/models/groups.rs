//! Group order, sections and per-group modifiers.

use esem::comparison::WithinCfa;
use esem::model::{Defaults, Equal};
use esem::search::Search;
use esem::simulation::Population;
use esem::{Analysis, Diagnostic, Fit, Spec};

use super::assert_fit_error_contains;
use crate::support::{HS_CFA, HS_ITEMS, assert_near, check_cases, create_analysis, get_chi_square_and_df, load_data};

const ONE_FACTOR: &str = "f =~ x1 + x2 + x3 + x4";

fn assert_same_test(actual: &Fit, expected: &Fit) {
    let (chisq, df) = get_chi_square_and_df(actual);
    let (expected_chisq, expected_df) = get_chi_square_and_df(expected);
    assert_eq!(df, expected_df);
    assert_near(chisq, expected_chisq, 1e-4);
}

#[test]
fn explicit_group_order_makes_row_order_irrelevant() {
    let hs = load_data("hs.csv");
    let reversed = hs.select_rows(&(0..hs.rows().unwrap()).rev().collect::<Vec<_>>()).unwrap();
    let scalar = Analysis::new(Spec::efa(3, HS_ITEMS)).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    let expected = scalar.fit(&reversed).unwrap();
    let actual = scalar.group_order(["Grant-White"]).fit(&hs).unwrap();
    assert_eq!([actual.reference_group(), expected.reference_group()], [Some("Grant-White"); 2]);
    for (actual, expected) in actual.groups().iter().zip(expected.groups()) {
        for (actual, expected) in actual.parameters().iter().zip(expected.parameters()) {
            assert!((actual.estimate.value - expected.estimate.value).abs() < 1e-4, "{}", actual.term);
        }
    }
}

#[test]
fn invalid_group_order_is_rejected() {
    let hs = load_data("hs.csv");
    let grouped = create_analysis(ONE_FACTOR).group("school");
    assert_fit_error_contains(&grouped.clone().group_order(["pasteur"]), &hs, &["nearest is `Pasteur`"]);
    assert_fit_error_contains(&grouped.group_order(["Pasteur", "Pasteur"]), &hs, &["listed twice"]);
    assert_fit_error_contains(&create_analysis(ONE_FACTOR).group_order(["Pasteur"]), &hs, &["only one group"]);
}

#[test]
fn sections_are_matched_by_name_number_or_specified_order() {
    let hs = load_data("hs.csv");
    let create_sectioned_analysis = |first: &str, second: &str| {
        create_analysis(&format!("group: {first}\n{ONE_FACTOR}\ngroup: {second}\n{ONE_FACTOR}"))
    };
    let get_reference = |analysis: Analysis| analysis.fit(&hs).unwrap().reference_group().unwrap().to_owned();
    assert_eq!(get_reference(create_sectioned_analysis("2", "1").group("sex")), "2");
    assert_eq!(get_reference(create_sectioned_analysis("1", "2").group("school")), "Pasteur");
    assert_eq!(
        get_reference(create_sectioned_analysis("a", "b").group("school").group_order(["Grant-White"])),
        "Grant-White"
    );
    assert_fit_error_contains(
        &create_sectioned_analysis("a", "b").group("school"),
        &hs,
        &["Pasteur, Grant-White", "option `group_order`"],
    );
    assert_fit_error_contains(
        &create_sectioned_analysis("1", "2").group("sex").group_order(["2"]),
        &hs,
        &["contradicts"],
    );
    assert_fit_error_contains(&create_sectioned_analysis("1", "2"), &hs, &["has 2 and the data have 1"]);
}

#[test]
fn per_group_modifiers_that_override_an_equality_are_reported() {
    let find_overridden = |modifier: &str| {
        let metric =
            create_analysis(&format!("f =~ x1 + {modifier}*x2 + x3 + x4")).group("school").equal([Equal::Loadings]);
        metric.fit(&load_data("hs.csv")).unwrap().diagnostics().iter().find_map(|diagnostic| match diagnostic {
            Diagnostic::EqualityOverridden { parameters, .. } => Some(parameters.join(", ")),
            Diagnostic::LabelsEqualAcrossGroups { .. } => panic!("the equality of `{modifier}` was requested"),
            _ => None,
        })
    };
    check_cases(["c(a, b)", "c(0.5, 0.7)"], |modifier| {
        assert_eq!(find_overridden(modifier).as_deref(), Some("f =~ x2"));
    });
    check_cases(["a", "c(a, a)", "c(NA, NA)", "c(0.5, NA)", "start(c(0.5, 0.7))"], |modifier| {
        assert_eq!(find_overridden(modifier), None);
    });
}

#[test]
fn value_fixed_on_one_occasion_applies_to_all_under_equality() {
    let fit_waves = |second_wave: &str| {
        let syntax = format!("f =~ a1 + 0.9*a2 + a3 + a4; g =~ b1 + {second_wave} + b3 + b4");
        create_analysis(&syntax).repeated(["f", "g"]).equal([Equal::Loadings]).fit(&load_data("waves.csv")).unwrap()
    };
    assert_same_test(&fit_waves("b2"), &fit_waves("0.9*b2"));
}

#[test]
fn searched_model_refits_under_same_equalities() {
    let hs = load_data("hs.csv");
    let metric = create_analysis(HS_CFA).group("school").equal([Equal::Loadings]);
    let searched = Search::new(metric.clone()).steps(2).without_validation().run(&hs).unwrap().fit;
    assert_eq!(get_chi_square_and_df(&searched).1 + 2, get_chi_square_and_df(&metric.fit(&hs).unwrap()).1);
    assert_same_test(&metric.with_spec(searched.spec().unwrap().clone()).fit(&hs).unwrap(), &searched);
}

#[test]
fn within_cfa_preserves_sections_defaults_and_phantom_factors() {
    let hs = load_data("hs.csv");
    let model = "efa('e')*f + efa('e')*g =~ x1 + x2 + x3 + x4 + x5 + x6\nh =~ 1*x7 + x8 + x9\n";
    let variances: String = HS_ITEMS.iter().chain(&["h"]).map(|name| format!("{name} ~~ {name}\n")).collect();
    let cases = [
        create_analysis(&format!("group: Grant-White\n{model}x1 ~~ x7\ngroup: Pasteur\n{model}")).group("school"),
        create_analysis(&format!("{model}{variances}")).defaults(Defaults::None),
        create_analysis(model).uncorrelated_factors(),
        create_analysis(&format!("{model}p =~ 0; p ~~ 0*p; p ~ 2*h; ageyr ~ p")),
    ];
    check_cases(cases, |original| {
        let fit = original.fit(&hs).unwrap();
        assert_same_test(&WithinCfa::new(&fit).analysis().unwrap().fit(&hs).unwrap(), &fit);
    });
}

#[test]
fn sections_and_automatic_labels_define_a_population() {
    let syntax = "group: a\nf =~ 0.8*x + equal('f=~x')*y\nx ~~ 0.1*y\ngroup: b\nf =~ 0.5*x + 0.6*y";
    let population = Population::from_spec(&Spec::parse(syntax).unwrap()).unwrap();
    for (group, (label, covariance)) in population.groups().iter().zip([("a", 0.74), ("b", 0.3)]) {
        assert_eq!(group.label(), label);
        assert!((group.covariance()[(0, 1)] - covariance).abs() < 1e-12);
    }
}
