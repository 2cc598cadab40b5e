//! The command `search`.

use approx::assert_abs_diff_eq;

use super::{run_command, run_json};

#[test]
fn search_output_does_not_depend_on_thread_count() {
    let command = ["search", "examples/models/hs_cfa.lav", "tests/data/hs.csv"];
    let json = run_json(&[&command[..], &["--estimator=ml", "--method=forward", "--steps=3"]].concat());
    assert_eq!([&json["added"][1]["lhs"], &json["added"][1]["op"], &json["added"][1]["rhs"]], ["x3", "~~", "x5"]);
    assert_abs_diff_eq!(json["fit"]["chisq"].as_f64().unwrap(), 35.1438, epsilon = 1e-4);
    assert_eq!(json["validation"]["parts_scored"], 5);
    assert!(String::from_utf8(run_command(&command).stdout).unwrap().contains("after a search are not valid"));

    let run_hybrid_search = |threads, seed| {
        run_json(
            &[&command[..], &["--method", "hybrid", "--steps", "3", "--threads", threads, "--seed", seed]].concat(),
        )
    };
    let first = run_hybrid_search("1", "7");
    assert_eq!(first, run_hybrid_search("3", "7"));
    assert_ne!(first["fitted"], run_hybrid_search("1", "8")["fitted"]);
}

#[test]
fn search_validates_alternative_models() {
    let cfa = "examples/models/hs_cfa.lav";
    let esem = "examples/models/hs_esem.lav";
    let json = run_json(&["search", cfa, "tests/data/hs.csv", "--against", esem]);
    let alternative = &json["validation"]["models"][1];
    assert_eq!(alternative["name"], esem);
    assert!(alternative["gain"].as_f64().unwrap() > 0.0);
}
