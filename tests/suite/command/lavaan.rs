//! A sample of the lavaan reference cases through `esem fit`, and round trips of the printed command line.

use std::path::Path;

use esem::{Fit, Spec};
use serde_json::Value;

use super::{path_to_str, run_json_in};
use crate::lavaan::assert_matches_lavaan;
use crate::support::{check_cases, load_json, resolve_data_path, to_slice, to_strings};

/// The library runs every case. These cover each section of the JSON, and the flags that name a file or a matrix.
const CASES: [&str; 7] = [
    "core/cfa-covariance-input",
    "core/efa3-target",
    "groups/cfa-scalar-std-lv",
    "modindices/groups",
    "ordinal/cfa-mixed",
    "structural/sem-democracy-defined",
    "tests/cfa-mlm",
];

#[test]
fn fit_json_matches_lavaan() {
    check_cases(CASES, |name| {
        let directory = resolve_data_path("lavaan").join(name);
        let case = load_json(&directory.join("case.json"));
        let data = resolve_data_path(case["data"].as_str().unwrap());
        let arguments = [vec!["fit", "model.lav", path_to_str(&data)], to_strings(&case["args"])].concat();
        assert_matches_lavaan(name, &run_json_in(&directory, &arguments), &case);
    });
}

/// Writes the case's model and data to `directory`, fits them, and saves the fit there as `fit.json`.
fn fit_case(directory: &Path, case: &Value) -> Value {
    std::fs::write(directory.join("model.lav"), case["model"].as_str().unwrap()).unwrap();
    std::fs::copy(resolve_data_path(case["data"].as_str().unwrap()), directory.join("data.csv")).unwrap();
    run_json_in(
        directory,
        &[vec!["fit", "model.lav", "data.csv", "--save", "fit.json"], to_strings(&case["args"])].concat(),
    )
}

#[test]
fn printed_model_and_command_line_of_saved_fit_reproduce_it() {
    check_cases(to_slice(&load_json(&resolve_data_path("model_syntax.json"))), |case| {
        let directory = tempfile::tempdir().unwrap();
        let expected = fit_case(directory.path(), case);
        let fit = Fit::load(directory.path().join("fit.json")).unwrap();
        let spec = fit.spec().unwrap();
        assert_eq!(*spec, Spec::parse(case["model"].as_str().unwrap()).unwrap(), "{}", case["name"]);

        std::fs::write(directory.path().join("model.lav"), spec.to_string()).unwrap();
        // The only quoted argument in these cases is the list of --partial, which has no second element.
        let command_line = fit.command_line().unwrap().replace(" ~ 1'", "~1").replace('\'', "");
        let actual = run_json_in(directory.path(), &command_line.split(' ').skip(1).collect::<Vec<_>>());
        assert_eq!(actual["fit"]["df"], expected["fit"]["df"], "{command_line}");
        assert_eq!(actual["reference_group"], expected["reference_group"], "{command_line}");
        let [actual, expected] = [&actual, &expected].map(|output| output["fit"]["chisq"].as_f64().unwrap());
        assert!((actual - expected).abs() < 1e-6, "{command_line}");
    });
}
