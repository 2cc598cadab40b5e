//! The commands `bootstrap`, `compare`, `invariance` and `within-cfa`.

use esem::Spec;

use super::{run_command, run_json};
use crate::support::{HS_CFA, HS_ITEMS, assert_near, check_cases, fit_hs, get_chi_square_and_df};

#[test]
fn bootstrap_json_has_confidence_intervals() {
    let arguments = ["bootstrap", "examples/models/hs_cfa.lav", "tests/data/hs.csv", "--replications"];
    let json = run_json(&[&arguments[..], &["50"]].concat());
    let marker = &json["parameters"][0];
    let loading = &json["parameters"][1];
    assert!(marker["ci_lower"].is_null());
    assert!(marker["std_ci_lower"].is_number());
    assert_eq!(json["used"], 50);
    assert!(loading["ci_lower"].as_f64() < loading["est"].as_f64());
    assert!(loading["est"].as_f64() < loading["ci_upper"].as_f64());
    assert_eq!(run_command(&[&arguments[..], &["0"]].concat()).status.code(), Some(1));
}

#[test]
fn compare_json_has_difference_test_keys() {
    let cfa = "examples/models/hs_cfa.lav";
    let esem_model = "examples/models/hs_esem.lav";
    let models = &run_json(&["compare", esem_model, cfa, cfa, "tests/data/hs.csv"])["models"];
    assert!(models[0].get("chisq_diff").is_none());
    assert_eq!(models[0]["fit"]["df"], 12);
    assert_near(models[1]["chisq_diff_unscaled"].as_f64().unwrap(), 62.4088, 1e-3);
    assert_eq!(models[1]["df_diff"], 12);
    assert!(models[1]["pvalue_diff"].as_f64().unwrap() < 1e-6);
    assert_eq!(models[2]["df_diff"], 0);
    assert!(models[2]["pvalue_diff"].is_null());

    let failed = run_command(&["compare", cfa, "examples/models/sites_cfa.lav", "tests/data/hs.csv"]);
    assert_eq!(failed.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&failed.stderr).contains("y1"));
    assert_eq!(run_command(&["compare", cfa, "tests/data/hs.csv"]).status.code(), Some(2));
}

#[test]
fn within_cfa_prints_equivalent_model() {
    let arguments = ["within-cfa", "examples/models/hs_esem.lav", "tests/data/hs.csv"];
    let directory = tempfile::tempdir().unwrap();
    let page = directory.path().join("within.html");
    let syntax = run_command(&[&arguments[..], &["--std-lv", "--report", page.to_str().unwrap()]].concat()).stdout;
    assert_eq!(fit_hs(str::from_utf8(&syntax).unwrap()).estimate("speed ~~ speed").map(|row| row.free), Some(false));
    assert!(std::fs::read_to_string(page).unwrap().contains("Anchors"));

    let json = run_json(&arguments);
    assert_eq!(json["anchors"][0]["item"], "x3");
    assert_near(get_chi_square_and_df(&fit_hs(json["model"].as_str().unwrap())).0, 22.89673, 1e-5);
}

#[test]
fn invariance_json_has_step_and_permutation_keys() {
    let arguments = ["invariance", "examples/models/sites_cfa.lav", "tests/data/sites_ordinal.csv", "--ordered", "all"];
    let json = run_json(&[&arguments[..], &["--group", "site", "--permutations", "19", "--show", "scalar"]].concat());
    let names: Vec<_> =
        json["models"].as_array().unwrap().iter().map(|model| model["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["configural", "metric", "scalar", "strict", "covariances", "means"]);
    assert_near(json["models"][1]["chisq_diff"].as_f64().unwrap(), 48.3446, 1e-2);
    assert_eq!(json["models"][1]["df_diff"], 44);
    assert_eq!(json["shown"]["fit"]["df"], 113);
    assert_eq!(json["permutation"]["permutations"], 19);
    assert_eq!(run_command(&arguments).status.code(), Some(1));
}

#[test]
fn every_report_names_the_reference_group() {
    let directory = tempfile::tempdir().unwrap();
    let write_model = |name: &str, syntax: &str| {
        let path = directory.path().join(name);
        std::fs::write(&path, syntax).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let cfa = write_model("cfa.lav", HS_CFA);
    let efa = write_model("efa.lav", &Spec::efa(3, HS_ITEMS).to_string());
    let scores = directory.path().join("scores.csv");
    check_cases(
        [
            vec!["fit", &cfa],
            vec!["invariance", &cfa],
            vec!["compare", &cfa, &efa],
            vec!["bootstrap", "--replications", "20", &cfa],
            vec!["search", "--steps", "1", &cfa],
            vec!["scores", "--out", scores.to_str().unwrap(), &cfa],
            vec!["within-cfa", &efa],
        ],
        |command| {
            let flags = ["tests/data/hs.csv", "--group", "school", "--group-order", "Grant-White,Pasteur"];
            let output = run_command(&[&command[..], &flags].concat());
            let report = String::from_utf8(output.stdout).unwrap();
            let names_reference =
                |line: &str| line.to_lowercase().contains("reference group") && line.contains("Grant-White");
            assert!(
                report.lines().any(names_reference),
                "{command:?}: {report}{}",
                String::from_utf8_lossy(&output.stderr)
            );
        },
    );
}
