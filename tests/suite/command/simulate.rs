//! The command `simulate`.

use approx::assert_abs_diff_eq;

use super::{run_command, run_json};
use crate::support::check_cases;

const POPULATION: &str = "examples/models/population.lav";

fn get_column(table: &serde_json::Value, name: &str) -> Vec<f64> {
    table[name].as_array().unwrap().iter().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
}

fn average_values(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn simulate_applies_nonnormality_thresholds_and_missingness() {
    let flags = "--n 20000 --skewness 1 --kurtosis 2 --shaped-items x1 --proportions 0.2,0.8 --ordinal-items x2 \
                 --missing-rate 0.3 --missing-cause x4 --missing-items x3";
    let table = run_json(&[vec!["simulate", POPULATION], flags.split_whitespace().collect()].concat());
    let [x1, x2, x3, x4] = ["x1", "x2", "x3", "x4"].map(|name| get_column(&table, name));
    assert_abs_diff_eq!(average_values(x1.iter().map(|x| x.powi(3))), 1.0, epsilon = 0.2);
    assert_abs_diff_eq!(average_values(x2.iter().copied()), 1.8, epsilon = 0.01);
    let compute_missing_rate = |high: bool| {
        average_values(x3.iter().zip(&x4).filter(|(_, x4)| (**x4 > 0.0) == high).map(|(x3, _)| f64::from(x3.is_nan())))
    };
    assert_abs_diff_eq!(compute_missing_rate(false), 0.15, epsilon = 0.02);
    assert_abs_diff_eq!(compute_missing_rate(true), 0.45, epsilon = 0.02);
}

#[test]
fn simulate_is_seeded_and_rejects_invalid_flags() {
    let draw = |seed| run_command(&["simulate", POPULATION, "--n", "5", "--seed", seed]).stdout;
    assert_eq!(draw("1"), draw("1"));
    assert!(draw("1") != draw("2"));
    assert!(draw("1").starts_with(b"x1,x2,"));
    assert_eq!(
        get_column(&run_json(&["simulate", "examples/designs/first.toml", "--condition", "2"]), "x12").len(),
        200
    );
    let cases = [&["--n", "0"][..], &["--n", "5,5"], &["--n", "5", "--ordinal-items", "x1"], &["--condition", "1"]];
    check_cases(cases, |flags| {
        assert_eq!(run_command(&[&["simulate", POPULATION], flags].concat()).status.code(), Some(1), "{flags:?}");
    });
}
