//! `esem fit` on the edge cases under `tests/data/hard`. Each `case.json` specifies the expected fit or error.

use std::process::Output;

use serde_json::Value;

use super::run_command_in;
use crate::support::{check_cases, load_cases, to_slice, to_strings};

/// Whether `word` occurs in `text` at word boundaries.
fn contains_word(text: &str, word: &str) -> bool {
    let is_word_character = |character: char| character.is_alphanumeric() || "_-".contains(character);
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_word_character) && !text[start + word.len()..].starts_with(is_word_character)
    })
}

/// Returns a message for each entry of `expected` that `stderr` lacks. An entry is a word or a list of alternatives.
fn find_missing_words(stderr: &str, expected: &Value) -> Vec<String> {
    let mut mismatches = Vec::new();
    for entry in to_slice(expected) {
        let alternatives = entry.as_str().map_or_else(|| to_strings(entry), |word| vec![word]);
        if !alternatives.iter().any(|word| contains_word(stderr, word)) {
            mismatches.push(format!("stderr does not contain {entry}"));
        }
    }
    mismatches
}

/// Returns the largest absolute standardised loading of `item` on `factor`, or on any factor if `factor` is `*`.
fn find_max_loading(fit: &Value, factor: &Value, item: &Value) -> f64 {
    to_slice(&fit["parameters"])
        .iter()
        .filter(|row| row["op"] == "=~" && row["rhs"] == *item && (factor == "*" || row["lhs"] == *factor))
        .filter_map(|row| row["std_all"].as_f64())
        .fold(0.0, |max, value| max.max(value.abs()))
}

/// Returns the estimate of the parameter `[group, lhs, op, rhs, ..]`, or null. A `:=` row is matched without its `rhs`.
fn find_estimate<'a>(fit: &'a Value, parameter: &Value) -> &'a Value {
    let is_match = |row: &&Value| {
        let keys = ["group", "lhs", "op", "rhs"];
        let key_count = if row["op"] == ":=" { 3 } else { 4 };
        (0..key_count).all(|index| row[keys[index]] == parameter[index])
    };
    to_slice(&fit["parameters"]).iter().find(is_match).map_or(&Value::Null, |row| &row["est"])
}

/// Returns a message for each difference between the command's `output` and the `expected` outcome.
fn find_mismatches(output: &Output, expected: &Value) -> Vec<String> {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let expects_error = expected["outcome"] == "error";
    if output.status.code() != Some(i32::from(expects_error)) {
        return vec![format!("expected the outcome {}, got {}", expected["outcome"], output.status)];
    }
    if expects_error {
        return find_missing_words(&stderr, &expected["mentions"]);
    }

    let fit: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut mismatches = find_missing_words(&stderr, &expected["stderr_mentions"]);
    let mut compare = |name: &str, actual: &Value, expected: &Value, tolerance: f64| {
        let matches = match (actual.as_f64(), expected.as_f64()) {
            (Some(actual), Some(expected)) => (actual - expected).abs() <= tolerance,
            _ => actual == expected,
        };
        if !matches {
            mismatches.push(format!("{name}: expected {expected}, got {actual}"));
        }
    };
    compare("chisq", &fit["fit"]["chisq"], &expected["chisq"], 0.01 + 1e-5 * expected["chisq"].as_f64().unwrap());
    for (name, actual) in [("df", &fit["fit"]["df"]), ("n", &fit["n"]), ("admissible", &fit["admissible"])] {
        if let Some(expected) = expected.get(name) {
            compare(name, actual, expected, 0.0);
        }
    }
    for (name, expected) in expected["fit"].as_object().into_iter().flatten() {
        compare(name, &fit["fit"][name], expected, 2e-5);
    }
    if let Some(expected) = expected.get("group_labels") {
        let labels = to_slice(&fit["groups"]).iter().map(|group| group["label"].clone()).collect();
        compare("group labels", &labels, expected, 0.0);
    }
    for estimate in to_slice(&expected["estimates"]) {
        compare(&format!("estimate {estimate}"), find_estimate(&fit, estimate), &estimate[4], 0.005);
    }
    for loading in to_slice(&expected["loadings"]) {
        let actual = find_max_loading(&fit, &loading[0], &loading[1]);
        compare(&format!("{} =~ {}", loading[0], loading[1]), &actual.into(), &loading[2], 0.01);
    }
    mismatches
}

#[test]
fn each_edge_case_has_expected_fit_or_error() {
    check_cases(load_cases("hard"), |(directory, case)| {
        let arguments =
            [vec!["fit", "model.lav", case["data"].as_str().unwrap(), "--json"], to_strings(&case["args"])].concat();
        let output = run_command_in(&directory, &arguments);
        if case.get("or").is_some_and(|alternative| find_mismatches(&output, alternative).is_empty()) {
            return;
        }
        let mismatches = find_mismatches(&output, &case["expect"]);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(mismatches.is_empty(), "{}: {}\n{mismatches:#?}\n{stderr}", directory.display(), case["about"]);
    });
}
