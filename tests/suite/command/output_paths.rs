//! Output paths are checked before the work starts.

use super::{expect_failure, path_to_str, run_command};
use crate::support::{assert_text_contains, check_cases};

/// The inputs do not exist, so any other message would come from work that started. No user can create a file in /proc.
#[cfg(target_os = "linux")]
#[test]
fn unwritable_outputs_are_rejected_before_inputs_are_read() {
    let cases: [&[&str]; 9] = [
        &["fit", "absent.lav", "absent.csv", "--report", "/proc/fit.html"],
        &["fit", "absent.lav", "absent.csv", "--save", "/proc/fit.json"],
        &["fit", "absent.lav", "absent.csv", "--export", "/proc/new/tables"],
        &["assess", "absent.lav", "absent.csv", "--export", "/proc"],
        &["rotate", "absent.json", "--save", "/proc/fit.json"],
        &["scores", "absent.lav", "absent.csv", "--out", "/proc/scores.csv"],
        &["simulate", "absent.lav", "--n", "10", "--out", "/proc/data.csv"],
        &["study", "absent.toml", "--out", "/proc/results"],
        &["merge", "absent", "--out", "/proc/results"],
    ];
    check_cases(cases, |arguments| {
        assert_text_contains(
            expect_failure(arguments, 2),
            &[arguments[arguments.len() - 2], "cannot write in the directory /proc"],
        );
    });
}

#[test]
fn read_only_file_in_export_directory_is_rejected_and_check_leaves_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("report.md");
    std::fs::write(&report, "old").unwrap();
    let mut permissions = report.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&report, permissions).unwrap();
    let message = expect_failure(&["fit", "absent.lav", "absent.csv", "--export", path_to_str(directory.path())], 2);
    assert_text_contains(message, &["report.md is read-only"]);
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}

/// /dev/full passes the check, and then fails every write.
#[cfg(target_os = "linux")]
#[test]
fn result_is_printed_even_if_a_write_fails() {
    let directory = tempfile::tempdir().unwrap();
    let report = directory.path().join("fit.txt");
    std::os::unix::fs::symlink("/dev/full", &report).unwrap();
    let inputs = ["fit", "examples/models/hs_cfa.lav", "tests/data/hs.csv", "--no-cutoffs"];
    check_cases(["--report", "--save"], |flag| {
        let output = run_command(&[&inputs[..], &[flag, path_to_str(&report)]].concat());
        assert_eq!(output.status.code(), Some(1));
        assert_text_contains(String::from_utf8_lossy(&output.stdout), &["Confirmatory factor analysis"]);
    });
}
