//! The flags that control how a data file is read.

use super::run_command_in;
use crate::support::{check_cases, resolve_data_path};

#[test]
fn suggested_flags_reproduce_reference_fit() {
    // The chi-squares are lavaan's, with the codes missing.
    let cases = [
        ("adjacent-missing-codes", "--na -9,-8", 9.313),
        ("several-negative-codes", "--na -3,-2,-1", 5.473),
        ("na-flag-with-columns", "--na -99 --na q1,q3,q6=9", 45.018),
        ("missing-code-valid-elsewhere", "--na q1,q6=9", 15.288),
    ];
    check_cases(cases, |(case, expected_flags, expected_chisq)| {
        let directory = resolve_data_path("hard").join(case);
        let command = ["fit", "model.lav", "data.csv", "--json"];
        let message = String::from_utf8(run_command_in(&directory, &command).stderr).unwrap();
        assert!(message.contains(&format!("add: {expected_flags}\n")), "{message}");
        let output =
            run_command_in(&directory, &[&command[..], &expected_flags.split(' ').collect::<Vec<_>>()].concat());
        let json: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        approx::assert_abs_diff_eq!(json["fit"]["chisq"].as_f64().unwrap(), expected_chisq, epsilon = 0.01);
    });
}

#[test]
fn reading_flags_apply_to_every_command_and_to_the_printed_command_line() {
    let output_directory = tempfile::tempdir().unwrap();
    let saved = output_directory.path().join("fit.json");
    let saved = saved.to_str().unwrap();
    let cases = [
        ("na-flag-with-columns", "data.csv", "--na q1:q6=9 --na -99"),
        ("missing-code-minus-99", "data.csv", "--keep-outliers"),
        ("names-flag", "data.dat", "--names q1,q2,q3,q4,q5,q6"),
        ("encoding-flag", "data.csv", "--encoding windows-1252 --group site"),
        ("spss-declared-weight", "data.sav", "--weights none"),
    ];
    check_cases(cases, |(case, file, flags)| {
        let directory = resolve_data_path("hard").join(case);
        let run = |command: &str, extra: &[&str]| {
            run_command_in(&directory, &command.split_whitespace().chain(extra.iter().copied()).collect::<Vec<_>>())
        };
        check_cases(["fit model.lav", "scores model.lav", "factors --items q1:q6 --replications 20"], |command| {
            let group_flags = flags.find("--group").map_or("", |start| &flags[start..]);
            assert!(!run(&format!("{command} {file} {group_flags}"), &[]).status.success(), "{case}: {command}");
            assert!(run(&format!("{command} {file} {flags}"), &[]).status.success(), "{case}: {command}");
        });
        let expected = run(&format!("fit model.lav {file} {flags} --json --save"), &[saved]).stdout;
        let command_line = esem::Fit::load(saved).unwrap().command_line().unwrap();
        let actual = run(command_line.strip_prefix("esem").unwrap(), &["--json"]).stdout;
        let parse_fit =
            |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap()["fit"]["chisq"].clone();
        assert_eq!(parse_fit(&actual), parse_fit(&expected), "{command_line}");
        if flags.starts_with("--na ") {
            assert_eq!(
                run("scores", &[saved, file]).stdout,
                run(&format!("scores model.lav {file} {flags}"), &[]).stdout
            );
        }
    });
}

#[test]
fn malformed_reading_flags_are_rejected() {
    let cases = [
        ("--na=q1:q7=9", "no column `q7`"),
        ("--na=q6:q1=9", "`q1:q6`"),
        ("--na=q1=9,q2=8", "one entry for each set of columns"),
        ("--weights=q1", "is a variable of the model"),
        ("--encoding=ansi", "windows-1252"),
        ("--names=q1,q2", "got 2 names"),
    ];
    check_cases(cases, |(flag, expected)| {
        let output =
            run_command_in(&resolve_data_path("hard/text-missing-markers"), &["fit", "model.lav", "data.csv", flag]);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success(), "{flag}: {message}");
        assert!(message.contains(expected), "{flag}: {message}");
    });
}
