//! Every combination of estimator, model type and command succeeds, or fails with the expected error.

use std::path::Path;

use serde_json::Value;

use super::{path_to_str, run_command_in};
use crate::support::{check_cases, resolve_data_path};

const MODELS: [(&str, &str); 2] = [
    ("cfa.lav", "f1 =~ y1 + y2 + y3 + y4\nf2 =~ y5 + y6 + y7 + y8"),
    ("esem.lav", "efa(\"e\")*f1 + efa(\"e\")*f2 =~ y1 + y2 + y3 + y4 + y5 + y6 + y7 + y8"),
];

const COMMANDS: [&str; 10] = [
    "fit MODEL DATA --modindices --report fit.html --no-cutoffs --save fit.json",
    "compare cfa.lav esem.lav DATA",
    "invariance MODEL DATA",
    "bootstrap MODEL DATA --replications 20",
    "cutoffs MODEL DATA --replications 20",
    "search MODEL DATA --method forward --steps 1",
    "scores MODEL DATA --out scores.csv",
    "within-cfa MODEL DATA",
    "factors DATA --items y1:y8 --replications 20 --max-factors 2",
    "rotate fit.json --rotation quartimin",
];

/// Returns a word of the expected error message, or `None` if `command` must succeed.
fn find_expected_error(command: &str, model: &str, is_grouped: bool) -> Option<&'static str> {
    match command.split(' ').next()? {
        "invariance" if !is_grouped => Some("group"),
        "within-cfa" | "rotate" if model != "esem.lav" => Some("exploratory"),
        _ => None,
    }
}

/// Runs each of `COMMANDS` with `flags` on each of `MODELS`, with and without groups.
fn check_all_commands(data: &Path, flags: &str) {
    let directory = tempfile::tempdir().unwrap();
    for (name, syntax) in MODELS {
        std::fs::write(directory.path().join(name), syntax).unwrap();
    }
    let conditions = MODELS.into_iter().flat_map(|(model, _)| [(model, ""), (model, "--group site")]);
    check_cases(conditions, |(model, group_flags)| {
        check_cases(COMMANDS, |command| {
            let mut line = format!("{} --json", command.replace("MODEL", model));
            if command.contains("DATA") {
                line += &format!(" {flags} {group_flags}");
            }
            let arguments: Vec<&str> =
                line.split_whitespace().map(|word| if word == "DATA" { path_to_str(data) } else { word }).collect();
            let output = run_command_in(directory.path(), &arguments);
            let stderr = String::from_utf8_lossy(&output.stderr);
            let context = format!("`{line}` for {model} {flags} {group_flags}");
            if let Some(expected) = find_expected_error(command, model, !group_flags.is_empty()) {
                assert_eq!(output.status.code(), Some(1), "{context}: {stderr}");
                assert!(stderr.contains(expected), "{context}: {stderr}");
            } else {
                assert!(output.status.success(), "{context}: {stderr}");
                assert_plausible_output(command, &serde_json::from_slice(&output.stdout).unwrap(), &context);
            }
        });
    });
}

/// Asserts the properties of the JSON `output` of `command` that hold under any estimator.
fn assert_plausible_output(command: &str, output: &Value, context: &str) {
    let rows = |key: &str| output[key].as_array().unwrap().iter();
    if command.starts_with("fit") || command.starts_with("rotate") {
        // The data come from two clear factors.
        check_cases(1..=8, |item| {
            let loadings = rows("parameters")
                .filter(|row| row["op"] == "=~" && row["group"] == 1 && row["rhs"] == format!("y{item}"));
            let main = loadings
                .max_by(|a, b| a["std_all"].as_f64().unwrap().total_cmp(&b["std_all"].as_f64().unwrap()))
                .unwrap();
            let loading = main["std_all"].as_f64().unwrap();
            let standard_error = main["std_se"].as_f64().unwrap();
            assert_eq!(main["lhs"], if item <= 4 { "f1" } else { "f2" }, "{context}: {main}");
            assert!((0.4..0.95).contains(&loading), "{context}: {main}");
            assert!((0.01..0.15).contains(&standard_error), "{context}: {main}");
        });
    } else if command.starts_with("compare") || command.starts_with("invariance") {
        let second = rows("models").nth(1).unwrap();
        assert!(second["chisq_diff"].as_f64() > Some(0.0), "{command} on {context}: {second}");
        assert!(second["df_diff"].as_f64() > Some(0.0), "{command} on {context}: {second}");
    }
}

#[test]
fn every_command_supports_likelihood_estimators() {
    check_cases(["ml", "mlm", "mlr"], |method| {
        check_all_commands(&resolve_data_path("sites.csv"), &format!("--estimator {method}"));
    });
}

#[test]
fn every_command_supports_least_squares_estimators() {
    check_cases(["gls", "wls", "dwls", "uls"], |method| {
        check_all_commands(&resolve_data_path("sites.csv"), &format!("--estimator {method}"));
    });
}

#[test]
fn every_command_supports_ordinal_items() {
    let cases = ["--ordered all", "--ordered all --estimator ulsmv --parameterization theta", "--ordered y1,y2,y5"];
    check_cases(cases, |flags| {
        check_all_commands(&resolve_data_path("sites_ordinal.csv"), flags);
    });
}

#[test]
fn every_command_supports_missing_values() {
    let directory = tempfile::tempdir().unwrap();
    let cases = [
        ("sites.csv", "--estimator ml"),
        ("sites.csv", "--estimator mlr"),
        ("sites_ordinal.csv", "--ordered all --missing pairwise"),
        ("sites_ordinal.csv", "--ordered all --missing impute"),
    ];
    check_cases(cases, |(name, flags)| {
        let text = std::fs::read_to_string(resolve_data_path(name)).unwrap();
        // The last value of every fifth row is missing.
        let lines = text.lines().enumerate().map(|(row, line)| {
            if row % 5 == 4 { format!("{},\n", line.rsplit_once(',').unwrap().0) } else { format!("{line}\n") }
        });
        let path = directory.path().join(name);
        std::fs::write(&path, lines.collect::<String>()).unwrap();
        check_all_commands(&path, flags);
    });
}

#[test]
fn every_command_supports_or_rejects_two_levels() {
    let directory = tempfile::tempdir().unwrap();
    let levels = [
        ("cfa.lav", "f =~ y1 + y2 + y3; g =~ y4 + y5 + y6"),
        ("esem.lav", "efa(\"e\")*f + efa(\"e\")*g =~ y1 + y2 + y3 + y4 + y5 + y6"),
    ];
    for (name, level) in levels {
        std::fs::write(directory.path().join(name), format!("level: 1\n{level}\nlevel: 2\n{level}")).unwrap();
    }
    let data = resolve_data_path("classes.csv");
    // Each command, with a pointer to a value of its JSON, or else a phrase of its error.
    let commands = [
        ("fit esem.lav DATA --modindices --tests --report fit.html --no-cutoffs --save fit.json", Ok("/icc/5/icc")),
        ("rotate fit.json --rotation quartimin", Ok("/fit/cfi_between")),
        ("simulate fit.json --n 50 --cluster-size 5", Ok("/cluster/49")),
        ("compare cfa.lav esem.lav DATA", Ok("/models/1/chisq_diff")),
        ("bootstrap esem.lav DATA --replications 5", Ok("/parameters/0/est")),
        ("assess cfa.lav DATA --replications 20", Ok("/verdicts/1/exact_fit/pvalue")),
        ("cutoffs cfa.lav DATA", Err("two-level")),
        ("invariance cfa.lav DATA --group w1", Err("two levels")),
        ("search cfa.lav DATA", Err("two levels")),
        ("scores cfa.lav DATA", Err("two levels")),
        ("within-cfa esem.lav DATA", Err("two levels")),
    ];
    check_cases(commands, |(command, expected)| {
        let flags = if command.contains("DATA") { "--cluster class --estimator ml --json" } else { "--json" };
        let words = command.split(' ').chain(flags.split(' '));
        let arguments: Vec<&str> = words.map(|word| if word == "DATA" { path_to_str(&data) } else { word }).collect();
        let output = run_command_in(directory.path(), &arguments);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(i32::from(expected.is_err())), "{command}: {stderr}");
        match expected {
            Ok(pointer) => {
                let json: Value = serde_json::from_slice(&output.stdout).unwrap();
                assert!(json.pointer(pointer).is_some_and(Value::is_number), "{command}: {json}");
            }
            Err(phrase) => assert!(stderr.contains(phrase), "{command}: {stderr}"),
        }
    });
}
