//! Runs the commands in the README and the manual. Their Rust code runs as doctests.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::check_cases;

/// The lines of `sh` blocks that call the command, with continued lines joined.
fn extract_commands(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", " "));
    blocks
        .flat_map(|block| block.lines().filter(|line| line.starts_with("esem ")).map(str::to_owned).collect::<Vec<_>>())
        .collect()
}

/// Returns the Markdown files under `directory`, recursively.
fn list_pages(directory: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(list_pages(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_esem")).parent().unwrap();
    let search_path = format!("{}:{}", binary_directory.display(), std::env::var("PATH").unwrap());
    let mut pages = list_pages(&root.join("docs"));
    pages.push(root.join("README.md"));
    let mut command_count = 0;
    check_cases(pages, |page| {
        let directory = tempfile::tempdir().unwrap();
        for name in ["tests", "examples"] {
            std::os::unix::fs::symlink(root.join(name), directory.path().join(name)).unwrap();
        }
        for command in extract_commands(&fs::read_to_string(&page).unwrap()) {
            let run = Command::new("sh")
                .args(["-c", &command])
                .env("PATH", &search_path)
                .current_dir(&directory)
                .output()
                .unwrap();
            assert!(run.status.success(), "{}: {command}\n{}", page.display(), String::from_utf8_lossy(&run.stderr));
            command_count += 1;
        }
    });
    assert!(command_count > 10, "the manual's commands were not found");
}
