//! The commands `report` and `rotate`, which load a saved fit.

use std::fs;

use esem::Fit;
use esem::rotation::Varimax;
use serde_json::{Value, json};

use super::{expect_failure, expect_success, path_to_str, run_json};
use crate::support::{assert_text_contains, check_cases, resolve_data_path};

const ESEM: &str = "tests/data/saved/esem.json";

#[test]
fn saved_efa_fit_is_reported_and_rotated() {
    assert_text_contains(expect_success(&["report", ESEM]), &["ML 22.897 12 .029", "oblique Geomin"]);
    let fresh = ["fit", "examples/models/hs_esem.lav", "tests/data/hs.csv", "--estimator=ml", "--rotation=quartimin"];
    let fresh = run_json(&fresh);
    let rotated = run_json(&["rotate", ESEM, "--rotation", "quartimin"]);
    let rows = |json: &Value| json["parameters"].as_array().unwrap().clone();
    assert_eq!(rows(&fresh).len(), rows(&rotated).len());
    for (fresh, rotated) in rows(&fresh).iter().zip(&rows(&rotated)) {
        check_cases(["est", "se", "std_all"], |key| {
            let [fresh, rotated] = [fresh, rotated].map(|row| row[key].as_f64().unwrap_or(0.0));
            assert!((fresh - rotated).abs() < 1e-5, "{key}: {fresh} and {rotated}");
        });
    }
}

const ORDINAL: &str = "tests/data/saved/ordinal_groups.json";

#[test]
fn saved_ordinal_multigroup_fit_is_reported_and_rotated() {
    let fit = Fit::load(ORDINAL).unwrap();
    let phrases = ["estimated after the first group", "Polychoric correlations in group", "needs the rows of the data"];
    assert_text_contains(fit.write_up().report(), &phrases);
    let varimax = fit.rotate(Varimax).unwrap();
    assert_eq!((varimax.estimate("f1 ~~ f2").unwrap().estimate.value, varimax.indices()), (0.0, fit.indices()));
    assert!(varimax.estimate("f1 =~ y1").unwrap().estimate.standard_error.is_some());

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("varimax.json");
    let text = expect_success(&["rotate", ORDINAL, "--rotation", "varimax", "--save", path_to_str(&path)]);
    assert_eq!([&text, &expect_success(&["report", path_to_str(&path)])], [&varimax.to_string(); 2]);
    assert_text_contains(Fit::load(path).unwrap().command_line().unwrap(), &["--ordered all", "--rotation varimax"]);
}

#[test]
fn invalid_saved_fit_error_names_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("broken.json");
    let text = fs::read_to_string(resolve_data_path("saved/esem.json")).unwrap();
    let replace_field = |pointer: &str, value: Value| {
        let mut json: Value = serde_json::from_str(&text).unwrap();
        *json.pointer_mut(pointer).unwrap() = value;
        json.to_string()
    };
    let cases = [
        (
            replace_field("/format", json!(3)),
            "saved in format 3, and this version of esem reads formats 1 to 2; upgrade esem",
        ),
        (replace_field("/solution/theta", json!([1.0])), "do not fit together"),
        (text[..text.len() / 2].to_owned(), "corrupt"),
        (run_json(&["report", ESEM]).to_string(), "not a saved fit"),
        (String::new(), "not a saved fit"),
    ];
    check_cases(cases, |(contents, reason)| {
        fs::write(&path, contents).unwrap();
        assert_text_contains(expect_failure(&["report", path_to_str(&path)], 1), &["broken.json: ", reason]);
    });
    assert_text_contains(expect_failure(&["rotate", "absent.json"], 1), &["absent.json: "]);
    assert_text_contains(expect_failure(&["rotate", ESEM, "--seed", "9"], 1), &["keeps its seed, 1"]);
}
