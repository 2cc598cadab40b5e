//! Compares a fit with the `expected` values of a `case.json`, up to the order and signs of exploratory factors.

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{to_slice, to_strings};

/// The tolerance of the one-sided bounds in the sections `at_most` and `at_least`.
const BOUND_TOLERANCE: f64 = 2e-3;

/// The identity of a row in a table of parameters or of modification indices.
#[derive(Debug, PartialEq, Eq, Hash)]
struct RowKey<'a> {
    group: u64,
    lhs: &'a str,
    op: &'a str,
    rhs: &'a str,
}

impl<'a> RowKey<'a> {
    /// Returns the key of `row` after `rename` is applied to both sides. The sides of a covariance are sorted.
    fn new(row: &'a Value, rename: impl Fn(&'a str) -> &'a str) -> Self {
        let op = row["op"].as_str().unwrap();
        let mut lhs = rename(row["lhs"].as_str().unwrap());
        let mut rhs = if op == ":=" { "" } else { rename(row["rhs"].as_str().unwrap()) };
        if op == "~~" && lhs > rhs {
            std::mem::swap(&mut lhs, &mut rhs);
        }
        Self { group: row["group"].as_u64().unwrap(), lhs, op, rhs }
    }
}

fn index_rows(table: &Value) -> HashMap<RowKey<'_>, &Value> {
    to_slice(table).iter().map(|row| (RowKey::new(row, |name| name), row)).collect()
}

/// The fitted factor that corresponds to one of lavaan's, and the sign that aligns it.
#[derive(Clone, Copy)]
struct MatchedFactor<'a> {
    name: &'a str,
    sign: f64,
}

/// Matches each group and factor in the blocks `align` of `case` to the fitted factor with the nearest loadings.
fn match_factors<'a>(actual: &'a Value, case: &'a Value) -> HashMap<(u64, &'a str), MatchedFactor<'a>> {
    let actual_rows = index_rows(&actual["parameters"]);
    let mut loadings_by_factor: HashMap<(u64, &str), Vec<&Value>> = HashMap::new();
    for row in to_slice(&case["expected"]["parameters"]).iter().filter(|row| row["op"] == "=~") {
        let key = RowKey::new(row, |name| name);
        loadings_by_factor.entry((key.group, key.lhs)).or_default().push(row);
    }

    let mut matches = HashMap::new();
    for ((group, factor), loadings) in loadings_by_factor {
        let Some(block) = to_slice(&case["align"]).iter().map(to_strings).find(|block| block.contains(&factor)) else {
            continue;
        };
        let compute_distance = |candidate: &MatchedFactor<'a>| {
            let mut distance = 0.0;
            for row in &loadings {
                let key = RowKey::new(row, |name| if name == factor { candidate.name } else { name });
                let estimate = candidate.sign * actual_rows[&key]["est"].as_f64().unwrap();
                distance += (estimate - row["est"].as_f64().unwrap()).abs() / row["se"].as_f64().unwrap_or(1.0);
            }
            distance
        };
        let candidates = block.iter().flat_map(|&name| [1.0, -1.0].map(|sign| MatchedFactor { name, sign }));
        let nearest = candidates.min_by(|a, b| f64::total_cmp(&compute_distance(a), &compute_distance(b))).unwrap();
        matches.insert((group, factor), nearest);
    }
    matches
}

/// Returns the tolerance of the fit statistic `name`. It is larger for statistics that are sensitive to the estimates.
fn compute_statistic_tolerance(name: &str, expected: f64, is_ordinal: bool) -> f64 {
    let is_sensitive = is_ordinal
        || ["browne", "rls", "peba", "usrmr", "crmr"].iter().any(|part| name.contains(part))
        || ["_scaled", "_factor", "_robust", "srmr"].iter().any(|suffix| name.ends_with(suffix));
    let [pvalue, statistic, index] = if is_sensitive { [1e-3, 2e-4, 1e-4] } else { [2e-4, 1e-5, 2e-5] };
    match name {
        "npar" | "df" | "baseline_df" => 0.0,
        "logl" | "unrestricted_logl" | "aic" | "bic" => 2e-3 + 2e-8 * expected.abs(),
        "ariv" => 1e-3,
        _ if name.contains("pvalue") => pvalue,
        _ if name.contains("chisq") => 1e-3 + statistic * expected,
        _ => index,
    }
}

/// Whether both values are undefined, or both are defined and within `tolerance`.
fn is_near(actual: Option<f64>, expected: Option<f64>, tolerance: f64) -> bool {
    match (actual, expected) {
        (Some(actual), Some(expected)) => (actual - expected).abs() <= tolerance,
        _ => actual == expected,
    }
}

fn find_statistic_mismatches(actual: &Value, case: &Value) -> Vec<String> {
    let is_ordinal = to_strings(&case["args"]).contains(&"--ordered");
    let mut mismatches = Vec::new();
    for name in ["n", "admissible"] {
        if let Some(expected) = case["expected"].get(name)
            && actual[name] != *expected
        {
            mismatches.push(format!("{name}: expected {expected}, got {}", actual[name]));
        }
    }
    for section in ["fit", "at_most", "at_least"] {
        for (name, expected) in case["expected"][section].as_object().into_iter().flatten() {
            let value = actual["fit"][name].as_f64();
            let reference = expected.as_f64().unwrap_or(0.0);
            let is_valid = match section {
                "at_most" => value.is_some_and(|value| value <= reference + BOUND_TOLERANCE),
                "at_least" => value.is_some_and(|value| value >= reference - BOUND_TOLERANCE),
                _ => is_near(value, expected.as_f64(), compute_statistic_tolerance(name, reference, is_ordinal)),
            };
            if !is_valid {
                mismatches.push(format!("{section} {name}: expected {expected}, got {value:?}"));
            }
        }
    }
    mismatches
}

fn find_row_mismatches<'a>(actual: &'a Value, case: &'a Value) -> Vec<String> {
    let matches = match_factors(actual, case);
    let mut mismatches = Vec::new();
    for table in ["parameters", "modindices"] {
        let actual_rows = index_rows(&actual[table]);
        for expected in to_slice(&case["expected"][table]) {
            let group = expected["group"].as_u64().unwrap();
            let align =
                |name: &'a str| matches.get(&(group, name)).copied().unwrap_or(MatchedFactor { name, sign: 1.0 });
            let key = RowKey::new(expected, |name| align(name).name);
            let Some(row) = actual_rows.get(&key) else {
                mismatches.push(format!("{key:?} is missing from {table}"));
                continue;
            };
            let sign = align(expected["lhs"].as_str().unwrap()).sign * align(expected["rhs"].as_str().unwrap()).sign;
            let magnitude = |field: &str| expected[field].as_f64().unwrap_or(0.0).abs();
            let estimate_tolerance =
                if expected.get("se").is_some() { 5e-3 * magnitude("se") } else { 3e-4 * (1.0 + magnitude("est")) };
            let fields = [
                ("est", sign, estimate_tolerance),
                ("se", 1.0, 1.5e-3 * magnitude("se")),
                ("std_all", sign, 5e-4 * (1.0 + magnitude("std_all"))),
                ("fmi", 1.0, 1e-3),
                ("mi", 1.0, 2e-3 + 1e-3 * magnitude("mi")),
                ("epc", sign, 5e-3 * magnitude("epc") / magnitude("mi").sqrt()),
            ];
            for (field, sign, tolerance) in fields {
                let value = row[field].as_f64().map(|value| sign * value);
                if expected.get(field).is_some() && !is_near(value, expected[field].as_f64(), tolerance) {
                    mismatches.push(format!("{field} of {key:?}: expected {}, got {value:?}", expected[field]));
                }
            }
        }
    }
    mismatches
}

/// Asserts that `actual`, a fit in the format of `esem fit --json`, has every expected value of the case `name`.
pub fn assert_matches_lavaan(name: &str, actual: &Value, case: &Value) {
    let mismatches = [find_statistic_mismatches(actual, case), find_row_mismatches(actual, case)].concat();
    assert!(mismatches.is_empty(), "{name}:\n{}", mismatches.join("\n"));
}
