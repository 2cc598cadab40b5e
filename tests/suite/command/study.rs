//! The commands `study` and `merge`.

use std::fs;
use std::process::{Command, Stdio};

use esem::study::{Design, Results};

use super::run_command;
use crate::study::output_directory::{DESIGN, TestDirectory, read_files};

#[test]
fn output_does_not_depend_on_threads_or_shards() {
    let root = TestDirectory::new();
    fs::write(root.path("design.toml"), DESIGN).unwrap();
    let text = |name: &str| root.path(name).to_str().unwrap().to_owned();
    let study = |out: &str, flags: &[&str]| {
        let output = run_command(&[&["study", &text("design.toml"), "--out", &text(out)], flags].concat());
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    let report = study("one", &["--threads", "1"]);
    assert_eq!(study("five", &["--threads", "5"]), report);
    for (out, shard) in [("a", "1/3"), ("b", "2/3"), ("c", "3/3")] {
        study(out, &["--shard", shard]);
    }
    assert_eq!(run_command(&["merge", &text("c"), &text("a"), &text("b"), "--out", &text("merged")]).stdout, report);

    let single = read_files(&root.path("one"));
    assert_eq!(single.len(), 10, "{:?}", single.keys());
    assert!(read_files(&root.path("five")) == single);
    assert!(read_files(&root.path("merged")) == single);
    assert!(single.values().all(|text| !text.contains(",=one")), "a spreadsheet would run the name");
}

#[test]
fn killed_run_resumes() {
    const DESIGN_FILE: &str = "examples/designs/first.toml";
    let root = TestDirectory::new();
    // A short run can finish before the kill. It is then repeated with more replications.
    for replications in [200, 800, 3200, 12_800] {
        let directory = root.path(&format!("killed-{replications}"));
        let mut command = Command::new(env!("CARGO_BIN_EXE_esem"));
        command.args(["study", DESIGN_FILE, "--each-replication", "--replications", &replications.to_string()]);
        command.arg("--out").arg(&directory).stdout(Stdio::null()).stderr(Stdio::null());

        let mut child = command.spawn().unwrap();
        let has_finished_condition = || Results::open(&directory).is_ok_and(|results| results.cells().count() > 0);
        while child.try_wait().unwrap().is_none() && !has_finished_condition() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        let interrupted = Results::open(&directory).unwrap();
        if !interrupted.is_partial() {
            continue;
        }
        assert!(!status.success());
        #[cfg(unix)]
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(9), "expected SIGKILL");
        assert_ne!(interrupted.cells().count(), 0);

        assert!(command.status().unwrap().success());
        let design = Design::from_path(DESIGN_FILE).unwrap().replications(replications).keep_replications();
        let expected = read_files(&root.run(&design, "uninterrupted", "1/1"));
        // A kill during a write can leave a hidden temporary file.
        assert!(read_files(&directory).into_iter().filter(|(name, _)| !name.starts_with('.')).eq(expected));
        return;
    }
    panic!("every run finished before it was killed, so resuming was not tested");
}
