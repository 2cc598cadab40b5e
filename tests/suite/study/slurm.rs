//! `examples/slurm_study.sh`, with a mock of `sbatch` that records its arguments.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

#[test]
fn array_and_dependency_options_apply_to_the_shards_alone() {
    let directory = tempfile::tempdir().unwrap();
    let [mock, log, design] = ["sbatch", "calls.txt", "design.toml"].map(|name| directory.path().join(name));
    fs::write(&mock, "#!/bin/sh\necho \"$* index=${SBATCH_ARRAY_INX:-none}\" >>\"$CALL_LOG\"\necho 77\n").unwrap();
    fs::set_permissions(&mock, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(&design, "").unwrap();
    let options =
        ["--array=1-4%2", "-a", "2", "--dependency", "afterok:5", "-dafterany:6", "--time=5", "--dep=singleton"];
    let status = Command::new("bash")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/slurm_study.sh"))
        .args(["design.toml", "results", "4"])
        .args(options)
        .current_dir(directory.path())
        .env("PATH", format!("{}:{}", directory.path().display(), std::env::var("PATH").unwrap()))
        .env("ESEM", "true")
        .env("SBATCH_ARRAY_INX", "1-2")
        .env("CALL_LOG", &log)
        .output()
        .unwrap()
        .status;
    assert!(status.success());

    let calls = fs::read_to_string(log).unwrap();
    let (shards, merge) = calls.trim().split_once('\n').unwrap();
    assert!(shards.contains(&options.join(" ")));
    assert!(merge.contains("merge.log --time=5 --cpus-per-task=1 "), "{merge}");
    assert!(merge.ends_with("index=none"), "{merge}");
    assert!(merge.contains("--dependency=afterok:77"), "{merge}");
    assert!(!merge.contains("--array"), "{merge}");
}
