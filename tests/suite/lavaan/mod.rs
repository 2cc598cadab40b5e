//! The library against lavaan's values, on every case under `tests/data/lavaan`.

mod comparison;
mod flags;
mod model_syntax;

use std::path::Path;

use esem::data::Reader;
use esem::{Fit, Spec};
use serde_json::{Value, json};

pub use comparison::assert_matches_lavaan;
use flags::{build_analysis, parse_flags};

use crate::support::{check_cases, load_cases, load_data, resolve_data_path, to_strings};

/// Fits `spec` with the `data` and `args` of `case`, and returns the results under the keys of the expected values.
fn fit_case(spec: Spec, case: &Value, directory: &Path) -> Value {
    let flags = parse_flags(&to_strings(&case["args"]));
    let file = case["data"].as_str().unwrap();
    let data = match flags.get("n") {
        Some(n) => Reader::new().read_summary_path(resolve_data_path(file), n.parse().unwrap()).unwrap().into(),
        None => load_data(file),
    };
    let fit = build_analysis(spec, &flags, directory).fit(&data).unwrap();

    let mut statistics = fit.indices().expect("the fit converges").entries();
    if flags.contains_key("tests") {
        statistics.extend(fit.run_tests().entries());
    }
    json!({
        "n": fit.n(),
        "admissible": fit.is_admissible(),
        "fit": Value::from_iter(statistics),
        "parameters": list_parameters(&fit),
        "modindices": flags.contains_key("modindices").then(|| list_modification_indices(&fit)),
    })
}

/// Groups are numbered from 1, and defined parameters have the group 0, as in lavaan.
fn list_parameters(fit: &Fit) -> Vec<Value> {
    let rows = fit.parameters().into_iter().map(|row| {
        json!({
            "group": row.group.map_or(0, |index| index + 1), "lhs": row.term.lhs, "op": row.term.op, "rhs": row.term.rhs,
            "est": row.estimate.value, "se": row.estimate.standard_error, "fmi": row.estimate.fmi,
            "std_all": row.standardised.map(|estimate| estimate.value),
            "std_se": row.standardised.and_then(|estimate| estimate.standard_error),
        })
    });
    rows.collect()
}

fn list_modification_indices(fit: &Fit) -> Vec<Value> {
    let indices = fit.modification_indices().unwrap();
    let rows = indices.iter().map(|index| {
        json!({
            "group": index.group + 1, "lhs": index.term.lhs, "op": index.term.op, "rhs": index.term.rhs,
            "mi": index.mi, "epc": index.epc,
        })
    });
    rows.collect()
}

fn check_directory(name: &str) {
    check_cases(load_cases(&format!("lavaan/{name}")), |(directory, case)| {
        let actual = fit_case(Spec::from_path(directory.join("model.lav")).unwrap(), &case, &directory);
        assert_matches_lavaan(&directory.display().to_string(), &actual, &case);
    });
}

#[test]
fn confirmatory_and_exploratory_models_match_lavaan() {
    check_directory("core");
}

#[test]
fn structural_models_match_lavaan() {
    check_directory("structural");
}

#[test]
fn multigroup_models_match_lavaan() {
    check_directory("groups");
}

#[test]
fn robust_and_least_squares_estimators_match_lavaan() {
    check_directory("robust");
}

#[test]
fn fiml_estimates_match_lavaan() {
    check_directory("missing");
}

#[test]
fn complex_samples_match_their_reference_values() {
    check_directory("survey");
}

#[test]
fn imputed_tables_and_auxiliary_variables_match_lavaan() {
    check_directory("imputation");
}

#[test]
fn ordinal_models_match_lavaan() {
    check_directory("ordinal");
}

#[test]
fn further_tests_of_fit_match_lavaan() {
    check_directory("tests");
}

#[test]
fn modification_indices_match_lavaan() {
    check_directory("modindices");
}
