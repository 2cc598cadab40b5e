//! Fixtures and assertions that the whole suite shares.

use std::fmt::{Debug, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use esem::data::Summary;
use esem::nalgebra::DMatrix;
use esem::{Analysis, Data, Fit, Method, Spec};
use serde_json::Value;

/// The nine ability tests of Holzinger and Swineford (1939), in `hs.csv`.
pub const HS_ITEMS: [&str; 9] = ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"];
pub const HS_CFA: &str = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9";

/// Calls `check` on every case, even after a failure, and then panics with the index and message of each failed case.
///
/// An empty list of cases is a failure too.
#[track_caller]
pub fn check_cases<T>(cases: impl IntoIterator<Item = T>, mut check: impl FnMut(T)) {
    let mut case_count = 0;
    let mut failures = Vec::new();
    for case in cases {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| check(case))) {
            let message = match payload.downcast_ref::<String>() {
                Some(message) => message,
                None => payload.downcast_ref::<&str>().copied().unwrap_or("panic without a message"),
            };
            failures.push(format!("case {case_count}: {message}"));
        }
        case_count += 1;
    }
    assert_ne!(case_count, 0, "expected at least one case");
    assert!(failures.is_empty(), "{} of {case_count} cases failed:\n{}", failures.len(), failures.join("\n"));
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "expected {expected} ± {tolerance}, got {actual}");
}

/// Replaces each run of whitespace with one space, so that a test does not depend on padding or line breaks.
pub fn collapse_whitespace(text: impl ToString) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Asserts that `text`, with its whitespace collapsed, contains each of `phrases`.
#[track_caller]
pub fn assert_text_contains(text: impl ToString, phrases: &[&str]) {
    let text = text.to_string();
    let collapsed = collapse_whitespace(&text);
    let missing: Vec<_> = phrases.iter().filter(|phrase| !collapsed.contains(**phrase)).collect();
    assert!(missing.is_empty(), "expected {missing:?} in:\n{text}");
}

#[track_caller]
pub fn assert_error_contains(result: Result<impl Debug, impl Display>, phrase: &str) {
    assert_error_contains_all(result, &[phrase]);
}

#[track_caller]
pub fn assert_error_contains_all(result: Result<impl Debug, impl Display>, phrases: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "expected {phrases:?} in: {message}");
}

/// Returns the absolute path of `name` in `tests/data`.
pub fn resolve_data_path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "data", name].iter().collect()
}

pub fn load_data(name: &str) -> Data {
    Data::from_path(resolve_data_path(name)).unwrap()
}

pub fn load_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Returns each subdirectory of `tests/data/<name>` with its `case.json`, sorted by path.
pub fn load_cases(name: &str) -> Vec<(PathBuf, Value)> {
    let entries = std::fs::read_dir(resolve_data_path(name)).unwrap();
    let mut directories: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    directories.sort();
    directories.into_iter().map(|directory| (directory.clone(), load_json(&directory.join("case.json")))).collect()
}

/// Returns the elements of a JSON array. Any other value, such as that of an absent key, has none.
pub fn to_slice(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

pub fn to_strings(array: &Value) -> Vec<&str> {
    array.as_array().unwrap().iter().map(|element| element.as_str().unwrap()).collect()
}

/// Returns the numeric column `name`, with `None` for each missing value.
pub fn get_values(data: &Data, name: &str) -> Vec<Option<f64>> {
    data.numeric(name).unwrap().iter().map(|&value| (!value.is_nan()).then_some(value)).collect()
}

/// Copies the numeric columns of `data`, with each value replaced by `map(column_name, row, value)`.
pub fn map_numeric_values(data: &Data, map: impl Fn(&str, usize, f64) -> f64) -> Data {
    let columns = data.names().iter().filter_map(|name| {
        let values = data.numeric(name).ok()?.iter().enumerate();
        Some((name, values.map(|(row, &value)| map(name, row, value)).collect::<Vec<_>>()))
    });
    Data::from_columns(columns).unwrap()
}

/// Returns the moments of 100 rows of the items `x1` to `x4`, with one `correlation` and optionally one `mean`.
pub fn create_equicorrelated_summary(correlation: f64, mean: Option<f64>) -> Summary {
    let covariance = DMatrix::from_fn(4, 4, |i, j| if i == j { 1.0 } else { correlation });
    let summary = Summary::new(["x1", "x2", "x3", "x4"], covariance, 100).unwrap();
    match mean {
        Some(mean) => summary.with_means([mean; 4]).unwrap(),
        None => summary,
    }
}

/// Returns the syntax of the exploratory block `name`, whose items are `prefix` followed by 1 to `item_count`.
pub fn format_efa_block(name: &str, factors: &[&str], prefix: &str, item_count: usize) -> String {
    let factors: Vec<String> = factors.iter().map(|factor| format!("efa(\"{name}\")*{factor}")).collect();
    let items: Vec<String> = (1..=item_count).map(|number| format!("{prefix}{number}")).collect();
    format!("{} =~ {}", factors.join(" + "), items.join(" + "))
}

pub fn create_analysis(syntax: &str) -> Analysis {
    Analysis::new(Spec::parse(syntax).unwrap())
}

/// For tests whose reference values are those of normal theory.
pub fn create_ml_analysis(syntax: &str) -> Analysis {
    create_analysis(syntax).method(Method::Ml)
}

/// Fits `syntax` to `hs.csv` with the default options.
pub fn fit_hs(syntax: &str) -> Fit {
    create_analysis(syntax).fit(&load_data("hs.csv")).unwrap()
}

/// Like [`fit_hs`], with normal-theory standard errors and tests.
pub fn fit_hs_by_ml(syntax: &str) -> Fit {
    create_ml_analysis(syntax).fit(&load_data("hs.csv")).unwrap()
}

/// Serialises `fit` and deserialises it, which drops the rows of its data.
pub fn reload_fit(fit: &Fit) -> Fit {
    serde_json::from_str(&serde_json::to_string(fit).unwrap()).unwrap()
}

/// Returns the unscaled chi-square and its degrees of freedom.
pub fn get_chi_square_and_df(fit: &Fit) -> (f64, usize) {
    let test = fit.statistics().expect("the fit converges").test;
    (test.statistic, test.df)
}

pub fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Runs `job` in a rayon pool of `thread_count` threads.
pub fn run_with_threads<T: Send>(thread_count: usize, job: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(job)
}

#[test]
#[should_panic(expected = "2 of 3 cases failed:\ncase 0: 1 is odd\ncase 2: 3 is odd")]
fn check_cases_reports_every_failure() {
    check_cases([1, 2, 3], |number| assert!(number % 2 == 0, "{number} is odd"));
}

#[test]
#[should_panic(expected = "expected at least one case")]
fn check_cases_rejects_empty_list() {
    check_cases(0..0, |_| {});
}
