//! Reliability, the number of factors, keyed models and factor scores.
//!
//! Expected values are from lavaan 0.7-2, semTools 0.5-7 and psych, unless a test says otherwise.

mod key;
mod models;
mod reliability;
mod retention;
mod scores;

use esem::Data;
use esem::data::Reader;
use esem::measurement::Key;

use crate::support::{map_numeric_values, resolve_data_path};

const HS_ESEM: &str = r#"efa("e")*f1 + efa("e")*f2 + efa("e")*f3 =~ x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + x9"#;
const TWO_FACTORS: &str = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8";
const EIGHT_ITEMS: [&str; 8] = ["y1", "y2", "y3", "y4", "y5", "y6", "y7", "y8"];

/// Asserts that each of `actual` is defined and within `tolerance` of the corresponding `expected` value.
#[track_caller]
fn assert_all_near(actual: impl IntoIterator<Item = impl Into<Option<f64>>>, expected: &[f64], tolerance: f64) {
    let actual: Vec<Option<f64>> = actual.into_iter().map(Into::into).collect();
    assert_eq!(actual.len(), expected.len(), "expected {expected:?}, got {actual:?}");
    let is_near =
        |(actual, expected): (&Option<f64>, &f64)| actual.is_some_and(|actual| (actual - expected).abs() <= tolerance);
    assert!(actual.iter().zip(expected).all(is_near), "expected {expected:?}, got {actual:?}");
}

fn load_hs_key() -> Key {
    Key::from_path("examples/models/hs_key.csv").unwrap()
}

fn reverse_items(data: &Data, items: &[&str]) -> Data {
    map_numeric_values(data, |name, _, value| if items.contains(&name) { 10.0 - value } else { value })
}

fn load_thurstone() -> Data {
    Reader::new().read_summary_path(resolve_data_path("thurstone.csv"), 213).unwrap().into()
}
