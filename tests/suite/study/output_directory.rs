//! The output directory of a study: resuming, locking and merging.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use esem::Data;
use esem::study::{Design, Results, Shard, merge};

use crate::support::{assert_error_contains, check_cases, resolve_data_path};

pub const DESIGN: &str = "n = [60, 120, 240]\nreplications = 6
    population = { factors = [1, 2], items_per_factor = 4 }
    model = [{ name = '=one', factors = 1 }, { name = 'cfa', simple_structure = true }]
    outcomes = { parameters = true, each_replication = true }";

pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs `shard` of `design` in the subdirectory `name`, and returns its path.
    pub fn run(&self, design: &Design, name: &str, shard: &str) -> PathBuf {
        design.run_in(self.path(name), shard.parse().unwrap()).unwrap();
        self.path(name)
    }
}

fn create_design() -> Design {
    Design::from_toml(DESIGN).unwrap()
}

/// Returns the text of each file in `directory`, by file name.
pub fn read_files(directory: &Path) -> BTreeMap<String, String> {
    let files = fs::read_dir(directory).unwrap().map(|file| file.unwrap());
    files.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect()
}

fn run_two_thirds(design: &Design, directory: &Path, shard: Shard) -> Results {
    let stop = |progress: esem::run::Progress| {
        if 3 * progress.done > 2 * progress.total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    design.run_in_with(directory, shard, stop).unwrap()
}

#[test]
fn rates_are_means_of_replications() {
    let root = TestDirectory::new();
    let directory = root.run(&create_design(), "out", "1/1");
    let [rates, replications] =
        ["rates.csv", "replications.csv"].map(|name| Data::from_path(directory.join(name)).unwrap());
    assert_eq!((rates.rows(), replications.rows()), (Some(12), Some(72)));
    let rejects = replications.numeric("rmsea_rejects").unwrap();
    let values = replications.numeric("rmsea").unwrap();
    assert!(rejects.iter().zip(values).all(|(&rejects, &value)| (rejects == 1.0) == (value > 0.06)));
    for (row, &rate) in rates.numeric("rmsea").unwrap().iter().enumerate() {
        assert_eq!(rate, rejects[row / 2 * 12 + row % 2..].iter().step_by(2).take(6).sum::<f64>() / 6.0);
    }
}

#[test]
fn run_resumes_after_partially_written_line() {
    let root = TestDirectory::new();
    let design = create_design();
    let directory = root.path("resumed");
    let partial = run_two_thirds(&design, &directory, Shard::WHOLE);
    assert!(partial.is_partial());
    assert!(partial.cells().count() > 0);
    assert!(!directory.join("rates.csv").exists());
    for name in ["conditions.jsonl", "replications.csv", "estimates.csv"] {
        fs::File::options().append(true).open(directory.join(name)).unwrap().write_all(b"{\"condition\":").unwrap();
    }
    assert_eq!(Results::open(&directory).unwrap(), partial);
    assert!(read_files(&root.run(&design, "resumed", "1/1")) == read_files(&root.run(&design, "whole", "1/1")));
}

#[test]
fn results_of_different_design_are_never_overwritten() {
    let root = TestDirectory::new();
    let directory = root.run(&create_design(), "out", "1/1");
    let before = read_files(&directory);
    let edit_design = |old: &str, new: &str| Design::from_toml(&DESIGN.replace(old, new)).unwrap();
    let others = [
        (create_design().seed(2), "1/1", "seed 1, not 2"),
        (create_design().replications(7), "1/1", "6 replications, not 7"),
        (edit_design("items_per_factor = 4", "items_per_factor = 4, loading = 0.701"), "1/1", "another design"),
        (edit_design("factors = 1 }", "factors = 1, estimator = 'gls' }"), "1/1", "another design"),
        (edit_design("factors = 1 }", "factors = 1, epsilon = 0.5 }"), "1/1", "another design"),
        (create_design(), "1/2", "the whole study, not shard 1/2"),
    ];
    check_cases(others, |(other, shard, reason)| {
        let message = other.run_in(&directory, shard.parse().unwrap()).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    });
    root.run(&edit_design("n = [", "# A comment changes nothing.\nn = ["), "out", "1/1");
    assert!(read_files(&directory) == before);

    fs::remove_file(directory.join("study.json")).unwrap();
    assert_error_contains(create_design().run_in(&directory, Shard::WHOLE), "no study.json");
}

#[test]
fn concurrent_runs_cannot_share_directory() {
    let root = TestDirectory::new();
    let mut concurrent_error = None;
    let start_concurrent_run = |_| {
        concurrent_error = create_design().run_in(root.path("out"), Shard::WHOLE).err();
        ControlFlow::Break(())
    };
    create_design().run_in_with(root.path("out"), Shard::WHOLE, start_concurrent_run).unwrap();
    assert!(concurrent_error.unwrap().to_string().contains("another run"));
}

#[test]
fn merge_requires_complete_set_of_shards() {
    let root = TestDirectory::new();
    let [first, second] = [("1", "1/2"), ("2", "2/2")].map(|(name, shard)| root.run(&create_design(), name, shard));
    let reseeded = root.run(&create_design().seed(2), "seed", "2/2");
    let third = root.run(&create_design(), "third", "2/3");
    let unfinished = root.path("unfinished");
    run_two_thirds(&create_design(), &unfinished, Shard::new(2, 2).unwrap());
    let truncated = root.run(&create_design(), "cut", "2/2");
    fs::write(truncated.join("replications.csv"), "").unwrap();
    let sets: [(&[&PathBuf], &str); 7] = [
        (&[&first], "missing: 2"),
        (&[&first, &second, &second], "given twice"),
        (&[&first, &reseeded], "with the seed 2"),
        (&[&first, &third], "one split"),
        (&[&first, &unfinished], "it will resume"),
        (&[&first, &truncated], "was changed"),
        (&[&first, &root.path("nothing")], "no study here"),
    ];
    check_cases(sets, |(shards, reason)| {
        let message = merge(shards, root.path("out")).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
        assert!(!root.path("out").exists(), "{message}");
    });
    assert_error_contains(merge(&[&first, &second], &first), "holds shard 1/2");
    assert!(create_design().run_in(root.path("out"), Shard::new(1, 7).unwrap()).is_err());
}

/// Release 0.1.0 wrote the directory. Never regenerate it.
#[test]
fn format_1_directory_is_read() {
    let directory = resolve_data_path("study_format_1");
    let results = Results::open(&directory).unwrap();
    let cell = results.cell("cfa", [("n", 100)]).unwrap();
    let table = Data::from_path(directory.join("rates.csv")).unwrap();
    assert!(!results.is_partial());
    assert!(cell.standardised_parameter("f1 =~ x2").is_some());
    assert_eq!(cell.rejections("rmsea").unwrap().value(), Some(table.numeric("rmsea").unwrap()[1]));

    let root = TestDirectory::new();
    let newer_format =
        fs::read_to_string(directory.join("study.json")).unwrap().replace("\"format\": 1", "\"format\": 2");
    fs::write(root.path("study.json"), newer_format).unwrap();
    assert_error_contains(Results::open(root.path("")), "upgrade");
}
