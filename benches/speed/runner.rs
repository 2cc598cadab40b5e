//! Selects the jobs by name, runs them, and prints a table row for each.

use std::io::Write;

use crate::timing::{self, Cost};

pub struct BenchmarkRunner {
    filters: Vec<String>,
    runs_reference_jobs: bool,
    directory: tempfile::TempDir,
}

/// The equivalent job in R. `setup` and `call` are R code, in which `files` holds the input paths.
pub struct ReferenceJob {
    pub name: &'static str,
    pub files: Vec<String>,
    pub setup: String,
    pub call: String,
    /// The number of jobs that one `call` performs, which may be a fraction.
    pub jobs: f64,
}

impl BenchmarkRunner {
    pub fn new(arguments: &[String]) -> Self {
        println!("| job | esem | memory | peer | its time | ratio |\n| --- | ---: | ---: | --- | ---: | ---: |");
        Self {
            filters: arguments.iter().filter(|argument| !argument.starts_with("--")).cloned().collect(),
            runs_reference_jobs: arguments.iter().any(|argument| argument == "--peers"),
            directory: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("the target directory can be written"),
        }
    }

    /// Runs `job` and prints its row, if `name` contains every filter.
    pub fn run_job(&self, name: &str, job: impl FnOnce() -> (Cost, Option<ReferenceJob>)) {
        if !self.filters.iter().all(|filter| name.contains(filter)) {
            return;
        }
        let (cost, reference) = job();
        let reference_columns = match reference {
            Some(reference) if self.runs_reference_jobs => {
                let files: Vec<&str> = reference.files.iter().map(String::as_str).collect();
                let seconds = timing::measure_in_r(&reference.setup, &reference.call, &files) / reference.jobs;
                format!("{} | {} | {:.0}", reference.name, format_duration(seconds), seconds / cost.seconds)
            }
            _ => "| |".to_owned(),
        };
        let memory = cost.megabytes.map_or_else(String::new, |megabytes| format!("{megabytes:.0} MB"));
        println!("| {name} | {} | {memory} | {reference_columns} |", format_duration(cost.seconds));
    }

    /// Returns the path of `name` in the temporary directory.
    pub fn resolve_path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    /// Writes a temporary file, and returns its path.
    pub fn write_file(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> String {
        let path = self.resolve_path(name);
        let mut out =
            std::io::BufWriter::new(std::fs::File::create(&path).expect("the temporary directory can be written"));
        write(&mut out).and_then(|()| out.flush()).expect("the temporary file can be written");
        path
    }
}

/// Formats `seconds` with three significant digits, in s, ms or µs.
fn format_duration(seconds: f64) -> String {
    let (value, unit) = [(1.0, "s"), (1e3, "ms")]
        .into_iter()
        .map(|(scale, unit)| (seconds * scale, unit))
        .find(|&(value, _)| value >= 1.0)
        .unwrap_or((seconds * 1e6, "µs"));
    format!("{value:.*} {unit}", 2 - value.log10().clamp(0.0, 2.0) as usize)
}
