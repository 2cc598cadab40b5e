//! The syntax that a command prints refits to the solution that it reports.

use serde_json::Value;

use super::{path_to_str, run_json};
use crate::support::{HS_CFA, assert_text_contains, check_cases, load_data, resolve_data_path};

/// Fits `syntax` with `arguments`, and compares the test and every standardised estimate with those of `expected`.
#[track_caller]
fn assert_refits(syntax: &Value, arguments: &[&str], expected: &Value) {
    let directory = tempfile::tempdir().unwrap();
    let model = directory.path().join("model.lav");
    std::fs::write(&model, syntax.as_str().unwrap()).unwrap();
    let actual = run_json(&[&["fit", path_to_str(&model)], arguments].concat());
    let is_close = |a: &Value, b: &Value| a.as_f64().zip(b.as_f64()).map_or(a == b, |(a, b)| (a - b).abs() < 2e-3);
    assert!(["df", "chisq"].iter().all(|key| is_close(&actual["fit"][key], &expected["fit"][key])), "{syntax}");
    for row in expected["parameters"].as_array().into_iter().flatten() {
        let is_same = |other: &&Value| {
            let has_sides = |lhs: &str, rhs: &str| other["lhs"] == row[lhs] && other["rhs"] == row[rhs];
            other["group"] == row["group"]
                && other["op"] == row["op"]
                && (has_sides("lhs", "rhs") || (row["op"] == "~~" && has_sides("rhs", "lhs")))
        };
        let refitted = actual["parameters"].as_array().unwrap().iter().find(is_same).unwrap();
        assert!(["est", "std_all"].iter().all(|key| is_close(&refitted[key], &row[key])), "{row} is not {refitted}");
    }
}

/// The key lists its factors in another order than Geomin finds them, and the first item of one is reversed.
#[test]
fn syntax_of_keyed_models_refits_with_the_same_names_and_signs() {
    let directory = tempfile::tempdir().unwrap();
    let key = directory.path().join("key.lav");
    std::fs::write(&key, "second =~ y5 + y6 + y7 + y8; third =~ y9 + y10 + y11 + y12; first =~ y1 + y2 + y3 + y4")
        .unwrap();
    let cases = [
        ("skewed.csv", &[][..], &["--rotation", "geomin"][..]),
        ("skewed.csv", &["--group", "site"], &["--equal", "loadings,intercepts"]),
        ("skewed_ordinal.csv", &["--ordered", "all"], &[]),
    ];
    check_cases(cases, |(file, data_options, model_options)| {
        let text = std::fs::read_to_string(resolve_data_path(file)).unwrap();
        let reverse_first_item = |(index, line): (usize, &str)| {
            line.replacen(',', if index == 0 { "," } else { ",-" }, 1).replace("--", "") + "\n"
        };
        let data = directory.path().join(file);
        std::fs::write(&data, text.lines().enumerate().map(reverse_first_item).collect::<String>()).unwrap();
        let arguments = [&[path_to_str(&data)], data_options].concat();
        let json = run_json(&[&["models", path_to_str(&key)], &arguments[..], model_options].concat());
        let models = json["models"].as_array().unwrap().iter().filter(|model| model["admissible"] == true);
        assert!(models.clone().count() >= 2);
        check_cases(models, |model| {
            assert_refits(&model["syntax"], &arguments, model);
        });
    });
}

#[test]
fn syntax_of_within_cfa_refits_with_the_same_rotation() {
    let inputs = ["examples/models/hs_esem.lav", "tests/data/hs.csv", "--rotation", "varimax"];
    let rewritten = run_json(&[&["within-cfa"], &inputs[..]].concat());
    assert_refits(&rewritten["model"], &inputs[1..2], &run_json(&[&["fit"], &inputs[..]].concat()));
}

#[test]
fn syntax_of_a_search_refits_with_the_options_of_the_search() {
    let directory = tempfile::tempdir().unwrap();
    let model = directory.path().join("first.lav");
    std::fs::write(&model, HS_CFA).unwrap();
    check_cases([&["--std-lv"][..], &["--group", "school", "--equal", "loadings,intercepts"]], |options| {
        let arguments = [&["tests/data/hs.csv"], options].concat();
        let search = run_json(&[&["search", path_to_str(&model)], &arguments[..], &["--steps", "3"]].concat());
        assert_refits(&search["model"], &arguments, &search);
    });
}

/// The key reverses the verbal factor, which no flag of `esem fit` expresses.
#[test]
fn fit_with_reordered_factors_has_explicit_syntax_and_no_command_line() {
    let scales = [("speed", ["x7", "x8", "x9"]), ("verbal", ["x4", "x5", "x6"])];
    let key = scales.into_iter().fold(esem::measurement::Key::new(), |key, (name, items)| key.factor(name, items));
    let fit = esem::Analysis::new(esem::Spec::efa(2, key.items())).fit(&load_data("hs.csv")).unwrap();
    let named = fit.named_by(&key.reversed(["x4", "x5", "x6"])).unwrap().fit;
    assert!(fit.command_line().is_some());
    assert!(named.command_line().is_none());
    let spec = named.to_explicit_spec().unwrap();
    assert_text_contains(named.write_up().without_cutoffs().report(), &["reordered after rotation", "verbal =~"]);
    let refitted = esem::Analysis::new(spec).fit(&load_data("hs.csv")).unwrap();
    let [actual, expected] = [&refitted, &named].map(|fit| fit.estimate("verbal =~ x5").unwrap().estimate.value);
    assert!(expected < -1.0);
    assert!((actual - expected).abs() < 1e-3);
}
