//! The commands `cutoffs`, `assess` and `power`. Expected values are from R's `pchisq`, semTools and `dynamic`.

use std::assert_matches;

use approx::assert_abs_diff_eq;
use serde_json::Value;

use super::{run_command, run_json};
use crate::support::check_cases;

fn run_line(line: &str) -> Value {
    run_json(&line.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn assert_json_near(value: &Value, expected: f64, tolerance: f64) {
    assert_abs_diff_eq!(value.as_f64().unwrap(), expected, epsilon = tolerance);
}

#[test]
fn cutoffs_accepts_raw_data_or_published_estimates() {
    let cases = ["examples/models/hs_cfa.lav tests/data/hs.csv", "examples/models/hs_published.lav --n 301"];
    check_cases(cases, |subject| {
        let output = run_line(&format!("cutoffs {subject} --method dynamic --replications 500 --convention lavaan"));
        assert_eq!(output["levels"][2]["level"], 2);
        assert_json_near(&output["levels"][0]["cutoff"]["cfi"], 0.984, 0.0048);
        assert_json_near(&output["levels"][2]["cutoff"]["rmsea"], 0.0856, 0.0056);
        assert_json_near(&output["levels"][2]["misfit"]["discrepancy"], 0.2822, 1e-4);
    });
    let small = run_line("cutoffs examples/models/hs_published.lav --n 80 --indices rmsea,mc");
    assert_eq!(small["levels"][1]["cutoff"], serde_json::json!({"rmsea": null, "mc": null}));
}

#[test]
fn assess_accepts_model_or_reported_chi_square() {
    let reported = "--chisq 85.30552 --df 24 --n 301 --baseline-chisq 918.8516 --baseline-df 36";
    let published = format!("examples/models/hs_published.lav {reported} --srmr 0.065");
    let fitted = "examples/models/hs_cfa.lav tests/data/hs.csv --estimator ml";
    check_cases([(reported, None), (&published, Some("poor")), (fitted, Some("poor"))], |(subject, verdict)| {
        let output = run_line(&format!("assess {subject}"));
        assert_json_near(&output["rmsea_pvalue"], 0.00064792, 1e-8);
        assert_json_near(&output["t_size_rmsea"], 0.113867, 1e-6);
        assert_json_near(&output["t_size_cfi"], 0.870193, 1e-6);
        assert_eq!(output["verdict"]["kind"].as_str(), verdict);
    });
}

#[test]
fn saved_fit_replaces_model_and_data() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("saved");
    let path = path.to_str().unwrap();
    let files = ["examples/models/hs_cfa.lav", "tests/data/hs.csv"];
    let save = |flags: &[&str]| run_json(&[&["fit", "--save", path][..], &files, flags].concat());
    let assert_assess_fails = |flags: &[&str], phrase: &str| {
        let message = String::from_utf8(run_command(&[&["assess", path], flags].concat()).stderr).unwrap();
        assert!(message.contains(phrase), "{message}");
    };
    save(&[]);
    check_cases(["assess", "cutoffs"], |command| {
        let flags = [command, "--replications", "20", "--seed", "7"];
        assert_eq!(run_json(&[&flags[..], &[path]].concat()), run_json(&[&flags[..], &files].concat()));
    });
    assert_assess_fails(&[files[1]], "omit the data");
    assert_assess_fails(&["--estimator", "mlr"], "a saved fit has fixed");
    assert_assess_fails(&["--cfi", "0.9"], "its own statistics");
}

#[test]
fn assess_results_file_fails_on_invalid_row() {
    assert_json_near(
        &run_line("assess --results examples/published_results.csv")["rows"][1]["t_size_rmsea"],
        0.092854,
        1e-5,
    );
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("results.csv");
    std::fs::write(&path, "Chisq,df,N,Baseline chisq,Baseline df\n85.3,24,301,918.9,36\n,,,,\nn.s.,35,75,,\n").unwrap();
    let output = run_command(&["assess", "--results", path.to_str().unwrap(), "--json"]);
    let rows = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["rows"];
    assert_eq!(output.status.code(), Some(1));
    assert!(rows[0]["t_size_cfi"].is_f64());
    assert!(rows[1]["error"].as_str().unwrap().contains("n.s."));
}

#[test]
fn power_reports_power_and_required_sample_size() {
    let output = run_line("power --df 24 --n 301 --rmsea0 0.05 --rmsea1 0.01");
    assert_json_near(&output["power"], 0.585205, 1e-6);
    assert_eq!(output["required_n"], 422);
    assert_eq!(run_line("power --df 100")["n"], 132);
}

#[test]
fn invalid_arguments_are_rejected_with_remedy() {
    let cases = [
        ("cutoffs examples/models/hs_published.lav", "--n"),
        ("cutoffs examples/models/hs_cfa.lav --n 301", "standardised value"),
        ("cutoffs examples/models/hs_esem.lav tests/data/hs.csv --method dynamic", "omitted-factor"),
        ("cutoffs examples/models/hs_cfa.lav tests/data/hs.csv --indices rmesa", "the nearest is `rmsea`"),
        ("assess examples/models/hs_published.lav --n 301 --chisq 85 --df 23", "has 24"),
        ("assess examples/models/hs_cfa.lav tests/data/hs.csv --chisq 85", "cannot be used with"),
        ("assess --chisq 85 --n 301", "--df"),
        ("assess --chisq 85 --df 24 --n 301 --method null", "without a model"),
        ("power --df 24 --n 301 --rmsea1 0.05", "different from rmsea0"),
    ];
    check_cases(cases, |(line, phrase)| {
        let output = run_command(&line.split(' ').collect::<Vec<_>>());
        let message = String::from_utf8_lossy(&output.stderr);
        assert_matches!(output.status.code(), Some(1 | 2), "{line}: {message}");
        assert!(message.contains(phrase), "{line}: {message}");
    });
}
