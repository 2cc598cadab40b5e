//! Tests that run the `esem` command as a child process.

mod comparison;
mod cutoffs;
mod estimator_combinations;
mod fit;
mod hard_inputs;
mod imputation;
mod lavaan;
#[cfg(unix)]
mod manual;
mod measurement;
mod output_paths;
mod printed_syntax;
mod reading;
mod saved_fits;
mod search;
mod simulate;
mod study;

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

const CRATE_ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn run_command_in(directory: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_esem")).args(arguments).current_dir(directory).output().unwrap()
}

fn run_command(arguments: &[&str]) -> Output {
    run_command_in(Path::new(CRATE_ROOT), arguments)
}

/// Runs the command with `--json` in `directory`, asserts that it succeeds, and parses its stdout.
#[track_caller]
fn run_json_in(directory: &Path, arguments: &[&str]) -> Value {
    let output = run_command_in(directory, &[arguments, &["--json"]].concat());
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
fn run_json(arguments: &[&str]) -> Value {
    run_json_in(Path::new(CRATE_ROOT), arguments)
}

/// Asserts that the command succeeds, and returns its stdout.
#[track_caller]
fn expect_success(arguments: &[&str]) -> String {
    let output = run_command(arguments);
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Asserts that the command exits with `exit_code` and an empty stdout, and returns its stderr.
#[track_caller]
fn expect_failure(arguments: &[&str], exit_code: i32) -> String {
    let output = run_command(arguments);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{arguments:?}: {stderr}");
    assert!(output.stdout.is_empty(), "{arguments:?} printed a result");
    stderr
}

fn path_to_str(path: &Path) -> &str {
    path.to_str().unwrap()
}
