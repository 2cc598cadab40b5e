//! Scoring keys, and the names and signs that they assign to exploratory factors.

use esem::data::Reader;
use esem::measurement::Key;
use esem::rotation::{BiGeomin, Varimax};
use esem::{Analysis, Fit, Spec};

use super::{HS_ESEM, assert_all_near, load_hs_key};
use crate::support::{
    HS_CFA, HS_ITEMS, assert_error_contains, check_cases, create_analysis, fit_hs, load_data, map_numeric_values,
    reload_fit,
};

fn parse_key(text: &str) -> esem::Result<Key> {
    Key::from_table(&Reader::new().read(text.as_bytes())?)
}

fn get_estimate(fit: &Fit, group: usize, name: &str) -> f64 {
    fit.groups()[group].estimate(name).unwrap().estimate.value
}

#[test]
fn key_file_dialects_are_read() {
    let expected = Key::new().factor("PA", ["a", "b"]).factor("NA", ["c", "d"]).reversed(["b"]);
    let cases = [
        "item,factor,reversed\na,PA,no\nb,PA,yes\nc,NA,no\nd,NA,no\n",
        "Scale;Wording;Item;Reverse-scored\r\nPA;calm;a;\r\n;;;\r\nPA;tense; b ;X\r\nNA;sad;c;\r\nNA;low;d;\r\n",
        "item\tfactor\treversed\na\tPA\tFALSE\nc\tNA\t0\nb\tPA\t1.0\nd\tNA\t0\n",
        "item,factor,sign\na,PA,1\nb,PA,−1\nc,NA,+1\nd,NA,+\n",
    ];
    check_cases(cases, |text| {
        assert_eq!(parse_key(text).unwrap(), expected, "{text}");
    });
    assert_eq!(Key::from_path("examples/models/hs_cfa.lav").unwrap(), load_hs_key());
}

#[test]
fn ambiguous_keys_are_rejected() {
    assert_error_contains(parse_key("item,factor,reversed\na,f,1\nb,f,-1\n"), "whether b is reversed");
    assert_error_contains(parse_key("item,factor,reversd\na,f,1\n"), "`reversd`");
    assert_error_contains(parse_key("item,factor\na,f\nb,\n"), "b has no factor");
    assert_error_contains(parse_key("item,factor\na,calm\nb,Calm\n"), "differ only in case");
    assert_error_contains(parse_key("item,factor,reversed\na,f,no\na,g,yes\n"), "a is reversed in one row");
    assert_error_contains(parse_key("item,factor\na,calm\nb,calm\nc,calm.\n"), "`calm.` has only the item c");
    assert_error_contains(parse_key("item,f1,f2\na,1,0\n"), "item and factor");
    assert_error_contains(parse_key("item,factor\na,a\nb,a\n"), "both a factor and an item");
    assert_error_contains(Key::from_spec(&Spec::parse(&format!("{HS_CFA}\nspeed ~ visual")).unwrap()), "line 4");
    assert_error_contains(Key::from_spec(&Spec::parse(HS_ESEM).unwrap()), "plain CFA");
}

#[test]
fn key_changes_only_factor_names_and_signs() {
    let fit = fit_hs(&format!("{HS_ESEM}\nf1 ~ a*sex; f2 ~ sex; f3 ~ b*sex; gap := a - b"));
    let key = Key::new().factor("slow", ["x7", "x8", "x9"]).factor("f1", ["x4", "x5", "x6"]);
    let named = fit.named_by(&key.factor("visual", ["x1", "x2", "x3"]).reversed(["x7", "x8", "x9"])).unwrap();
    assert!(named.warnings().is_empty());
    check_cases([&named.fit, &reload_fit(&named.fit)], |renamed| {
        let cases =
            [("f3 =~ x8", "slow =~ x8", -1.0), ("f2 ~ sex", "f1 ~ sex", 1.0), ("f1 ~~ f3", "visual ~~ slow", -1.0)];
        check_cases(cases, |(old, new, sign)| {
            let old = fit.estimate(old).unwrap().estimate;
            let new = renamed.estimate(new).unwrap().estimate;
            assert_all_near(
                [Some(new.value), new.standard_error],
                &[sign * old.value, old.standard_error.unwrap()],
                1e-8,
            );
        });
        assert_all_near(
            [renamed.estimate("gap").unwrap().estimate.value],
            &[get_estimate(&fit, 0, "a") + get_estimate(&fit, 0, "b")],
            1e-8,
        );
        assert_eq!(renamed.prepared().unwrap().analysis().spec().unwrap().factors(), ["visual", "f1", "slow"]);
    });
    let [before, after] = [&fit, &named.fit].map(|fit| fit.scores(&load_data("hs.csv")).unwrap().values[2][0].unwrap());
    assert_all_near([after], &[-before], 1e-10);
}

#[test]
fn separately_rotated_groups_are_aligned() {
    // The items are listed so that the two schools' factors come out in different orders.
    let items = ["x9", "x1", "x4", "x5", "x2", "x7", "x8", "x6", "x3"];
    let hs = load_data("hs.csv");
    let reversed_data =
        map_numeric_values(
            &hs,
            |name, row, value| if row >= 156 && ["x4", "x5"].contains(&name) { -value } else { value },
        );
    let reversed_data = reversed_data.with_text_column("school", hs.text("school").unwrap()).unwrap();
    let fit = Analysis::new(Spec::efa(3, items)).group("school").fit(&reversed_data).unwrap();
    let named = fit.named_by(&load_hs_key()).unwrap();
    check_cases(0..2, |group| {
        assert!(
            ["visual =~ x3", "textual =~ x5", "speed =~ x7"]
                .iter()
                .all(|name| get_estimate(&named.fit, group, name) > 0.5)
        );
    });
    assert_eq!(named.names.len(), 6);
}

#[test]
fn unmatched_factors_produce_warnings() {
    let crossed =
        Key::new().factor("a", ["x1", "x4", "x7"]).factor("b", ["x2", "x5", "x8"]).factor("c", ["x3", "x6", "x9"]);
    assert_eq!(fit_hs(HS_ESEM).named_by(&crossed).unwrap().warnings().len(), 3);

    let short = Key::new().factor("f1", ["x7", "x8", "x9"]).factor("textual", ["x4", "x5", "x6"]);
    let named = fit_hs(HS_ESEM).named_by(&short).unwrap();
    assert_eq!(named.fit.spec().unwrap().factors(), ["f1_", "textual", "f1"]);
    assert_eq!(named.warnings(), ["The key has no name left for the factor f1_."]);

    let bifactor =
        Analysis::new(Spec::efa(4, HS_ITEMS)).rotation(BiGeomin::default()).fit(&load_data("hs.csv")).unwrap();
    assert_eq!(bifactor.named_by(&load_hs_key()).unwrap().names[0].factor, "general");
}

#[test]
fn key_that_does_not_match_fit_is_rejected() {
    assert_error_contains(fit_hs(HS_CFA).named_by(&load_hs_key()), "no exploratory factors");
    assert_error_contains(fit_hs(HS_ESEM).named_by(&load_hs_key().factor("speed", ["x10"])), "x10 is not in the model");
}

#[test]
fn loaded_fit_is_named_under_saved_rotation() {
    let fit = create_analysis(HS_ESEM).rotation(Varimax).fit(&load_data("hs.csv")).unwrap();
    let [original, loaded] = [&fit, &reload_fit(&fit)].map(|fit| fit.named_by(&load_hs_key()).unwrap());
    assert_eq!(loaded.names, original.names);
    assert!(loaded.to_string().contains("Congruence"));
}
