//! The commands `models`, `factors` and `scores`.

use serde_json::json;

use super::{run_command, run_json};
use crate::support::{HS_CFA, fit_hs};

#[test]
fn models_json_lists_every_model() {
    let output =
        run_json(&["models", "examples/models/hs_key.csv", "tests/data/hs_missing.csv", "--rotation", "geomin"]);
    let names: Vec<_> = output["models"].as_array().unwrap().iter().map(|model| &model["name"]).collect();
    assert_eq!(json!(names), json!(["CFA", "ESEM", "Bifactor CFA", "Bifactor ESEM", "Geomin ESEM"]));
    assert_eq!(
        (&output["models"][1]["fit"]["df"], &output["models"][4]["matches"][0]["doubtful"]),
        (&json!(12), &json!(false))
    );
}

#[test]
fn factors_accepts_column_ranges_and_covariance_input() {
    let run = |threads| {
        run_json(&[
            "factors",
            "tests/data/hs_missing.csv",
            "--items",
            "x1:x8,x9",
            "--replications",
            "50",
            "--threads",
            threads,
        ])
    };
    assert_eq!(run("1"), run("3"));
    let matrix = run_json(&["factors", "tests/data/thurstone.csv", "--cov", "--n", "213"]);
    assert_eq!((&matrix["suggested"]["bic"], &matrix["n"]), (&json!(3), &json!(213)));

    let sites = run_json(&["factors", "tests/data/sites.csv", "--items", "all", "--group", "site"]);
    assert_eq!((&sites["suggested"]["parallel"], &sites["groups"][2]["label"]), (&json!(2), &json!("south")));

    let directory = tempfile::tempdir().unwrap();
    let page = directory.path().join("factors.html");
    assert!(
        run_command(&["factors", "tests/data/hs.csv", "--items", "x1:x9", "--report", page.to_str().unwrap()])
            .status
            .success()
    );
    assert!(std::fs::read_to_string(page).unwrap().contains("Scree plot"));
    assert_eq!(run_command(&["factors", "tests/data/hs.csv", "--items", "x9:x1"]).status.code(), Some(1));
}

#[test]
fn scores_accepts_saved_fit_and_new_rows() {
    let directory = tempfile::tempdir().unwrap();
    let [saved, new_rows] =
        ["fit.json", "new.csv"].map(|name| directory.path().join(name).to_str().unwrap().to_owned());
    fit_hs(HS_CFA).save(&saved).unwrap();
    let first = "3.3333333,7.75,0.375,2.3333333,5.75,1.2857143,3.3913043,5.75,6.3611111";
    std::fs::write(&new_rows, format!("who,x1,x2,x3,x4,x5,x6,x7,x8,x9\n007,{first}\n,,,,,,,,,\n=1+1,{first}\n"))
        .unwrap();

    let output = String::from_utf8(run_command(&["scores", &saved, &new_rows, "--id", "who", "--se"]).stdout).unwrap();
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines[0], "who,visual,textual,speed,visual_se,textual_se,speed_se");
    assert!(lines[1].starts_with("007,-0.8176"), "{output}");
    assert!(lines[3].starts_with("'=1+1,-0.8176"), "{output}");
    assert_eq!((lines[2], lines.len()), (",NA,NA,NA,NA,NA,NA", 4));

    assert_eq!(run_command(&["scores", &saved, &new_rows, "--rotation", "varimax"]).status.code(), Some(1));
    assert_eq!(run_command(&["scores", &saved, &new_rows, "--out", &new_rows]).status.code(), Some(1));
    let refitted = run_command(&["scores", "examples/models/hs_cfa.lav", "tests/data/hs.csv"]).stdout;
    assert_eq!(String::from_utf8(refitted).unwrap().lines().count(), 302);
}

#[test]
fn scores_applies_missing_codes_of_saved_fit() {
    let directory = tempfile::tempdir().unwrap();
    let [saved, new_rows] =
        ["fit.json", "new.csv"].map(|name| directory.path().join(name).to_str().unwrap().to_owned());
    run_command(&["fit", "examples/models/hs_cfa.lav", "tests/data/hs.csv", "--na", "99", "--json", "--save", &saved]);
    std::fs::write(&new_rows, "x1,x2,x3,x4,x5,x6,x7,x8,x9\n99,7,1,2,5,1,3,5,6\n,7,1,2,5,1,3,5,6\n").unwrap();
    let output = String::from_utf8(run_command(&["scores", &saved, &new_rows]).stdout).unwrap();
    let lines: Vec<&str> = output.lines().collect();
    assert_eq!(lines[1], lines[2]);
}
