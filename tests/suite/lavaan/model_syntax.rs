//! The variations of model syntax and options in `tests/data/model_syntax.json`.

use std::path::Path;

use esem::Spec;
use serde_json::Value;

use super::fit_case;
use crate::support::{check_cases, load_json, resolve_data_path, to_slice};

/// Compares the rows `[group, lhs, op, rhs, value, standard error]` with the output's fields `keys`.
fn assert_parameters_match(name: &Value, output: &Value, expected_rows: &Value, keys: [&str; 2]) {
    for expected in to_slice(expected_rows) {
        let is_same_parameter = |row: &&Value| {
            let is_same = row["lhs"] == expected[1] && (row["rhs"] == expected[3] || row["op"] == ":=");
            let is_mirrored = row["op"] == "~~" && row["lhs"] == expected[3] && row["rhs"] == expected[1];
            row["group"] == expected[0] && row["op"] == expected[2] && (is_same || is_mirrored)
        };
        let actual = output["parameters"].as_array().unwrap().iter().find(is_same_parameter).unwrap();
        let tolerance = 0.01 * expected[5].as_f64().unwrap();
        for (key, value) in keys.into_iter().zip([&expected[4], &expected[5]]) {
            let difference = actual[key].as_f64().unwrap() - value.as_f64().unwrap();
            assert!(difference.abs() <= tolerance, "{name}: {key} of {actual}, expected {expected}");
        }
    }
}

#[test]
fn chi_square_df_and_estimates_match_lavaan() {
    check_cases(to_slice(&load_json(&resolve_data_path("model_syntax.json"))), |case| {
        let output = fit_case(Spec::parse(case["model"].as_str().unwrap()).unwrap(), case, Path::new(""));
        let name = &case["name"];
        assert_eq!(output["fit"]["df"].as_f64(), case["df"].as_f64(), "{name}");
        let difference = output["fit"]["chisq"].as_f64().unwrap() - case["chisq"].as_f64().unwrap();
        assert!(difference.abs() < 0.005, "{name}: the chi-square differs by {difference}");
        assert_parameters_match(name, &output, &case["parameters"], ["est", "se"]);
        assert_parameters_match(name, &output, &case["standardised"], ["std_all", "std_se"]);
    });
}
