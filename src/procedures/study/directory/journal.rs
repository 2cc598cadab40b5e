//! A study directory that is open for writing: its append-only journal of finished conditions, and its output files.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::Path;

use super::Shard;
use super::error::{invalid_directory_error, map_io_error};
use super::manifest::{JOURNAL_FILE, JournalEntry, MANIFEST_FILE, Manifest, read_entries};
use super::rows::{ROW_FILES, RowFile, format_headers};
use crate::base::atomic_file::write_file;
use crate::base::error::Result;
use crate::base::stored::Storable;
use crate::procedures::study::{Outcome, Results};

const TABLE_FILES: [&str; 4] = ["rates.csv", "indices.csv", "parameters.csv", "eta_squared.csv"];
/// The prefix of the file names of plots.
const PLOT_PREFIX: &str = "rates-";

pub(super) struct Journal<'a> {
    directory: &'a Path,
    manifest: Manifest,
    /// Locked for as long as it is open.
    file: File,
    /// Those of [`ROW_FILES`] that the study has.
    pub row_files: [Option<RowFile>; 2],
    pub entries: Vec<JournalEntry>,
}

impl<'a> Journal<'a> {
    /// Opens `directory` for the results of `conditions`, and keeps those that an earlier run has finished.
    pub fn open(directory: &'a Path, manifest: Manifest, conditions: &[usize]) -> Result<Self> {
        if directory.is_file() {
            return Err(invalid_directory_error(directory, "this is a file; specify a directory for the results"));
        }
        fs::create_dir_all(directory).map_err(map_io_error(directory))?;
        // Validated before locking, so that a rejected directory is unchanged, and after, as another run may have
        // written.
        validate_contents(directory, &manifest)?;
        let path = directory.join(JOURNAL_FILE);
        let file = File::options().read(true).append(true).create(true).open(&path).map_err(map_io_error(&path))?;
        // Other errors are ignored, since some network file systems have no locks.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(invalid_directory_error(
                directory,
                "another run is writing here; wait for it, or choose another directory",
            ));
        }
        validate_contents(directory, &manifest)?;

        let (entries, valid_byte_count) = read_entries(&file, &path, &manifest)?;
        if !entries.iter().map(|entry| &entry.condition).eq(conditions.iter().take(entries.len())) {
            return Err(invalid_directory_error(
                &path,
                "lines are missing from it; run the study into a new directory",
            ));
        }
        let json = serde_json::to_string_pretty(&manifest.to_stored()).expect("a manifest is serialisable");
        write_file(directory.join(MANIFEST_FILE), json + "\n")?;
        file.set_len(valid_byte_count).map_err(map_io_error(&path))?;
        let mut row_files = [None, None];
        for (index, header) in format_headers(&manifest).iter().enumerate() {
            if let Some(header) = header {
                row_files[index] = Some(RowFile::open(directory, index, header, &entries)?);
            }
        }
        Ok(Self { directory, manifest, file, row_files, entries })
    }

    /// Appends `rows`, which has the text for each of [`ROW_FILES`].
    pub fn append_rows(&mut self, rows: [Vec<u8>; 2]) -> Result<()> {
        for (file, rows) in self.row_files.iter_mut().zip(rows) {
            if let Some(file) = file {
                file.append(&rows)?;
            }
        }
        Ok(())
    }

    /// Records a condition as finished, after syncing its rows to disk.
    pub fn commit(&mut self, outcomes: Vec<Outcome>) -> Result<()> {
        let mut byte_counts = [0; 2];
        for (byte_count, file) in byte_counts.iter_mut().zip(&mut self.row_files) {
            *byte_count = file.as_mut().map_or(Ok(0), RowFile::commit)?;
        }
        let entry = JournalEntry { condition: outcomes[0].condition, byte_counts, outcomes };
        let line = serde_json::to_string(&entry.to_stored()).expect("outcomes are serialisable") + "\n";
        self.file.write_all(line.as_bytes()).map_err(map_io_error(&self.directory.join(JOURNAL_FILE)))?;
        self.entries.push(entry);
        Ok(())
    }

    /// Returns the results, and writes their tables and plots if every condition is finished.
    pub fn finish(self) -> Result<Results> {
        self.file.sync_data().map_err(map_io_error(&self.directory.join(JOURNAL_FILE)))?;
        let is_finished = self.entries.len() == self.manifest.condition_count;
        let results = self.manifest.collect_results(self.directory, self.entries)?;
        if is_finished {
            write_tables(self.directory, &results)?;
            #[cfg(feature = "report")]
            if !results.is_partial() {
                write_plots(self.directory, &results)?;
            }
        }
        Ok(results)
    }
}

fn write_tables(directory: &Path, results: &Results) -> Result<()> {
    let mut tables = vec![results.rates_table(), results.indices_table(), results.parameters_table()];
    if !results.is_partial() {
        tables.push(results.eta_squared_table()?);
    }
    for (name, table) in TABLE_FILES.iter().zip(tables) {
        if !table.is_empty() {
            write_file(directory.join(name), table.to_csv())?;
        }
    }
    Ok(())
}

#[cfg(feature = "report")]
fn write_plots(directory: &Path, results: &Results) -> Result<()> {
    const MAX_NAME_LENGTH: usize = 40;
    for (index, figure) in results.figures().iter().enumerate() {
        let characters = results.design_summary().models[index].chars().take(MAX_NAME_LENGTH);
        let name: String =
            characters.map(|character| if character.is_alphanumeric() { character } else { '-' }).collect();
        write_file(directory.join(format!("{PLOT_PREFIX}{}-{name}.svg", index + 1)), figure.svg())?;
    }
    Ok(())
}

/// Rejects a `directory` that has results other than those of `manifest`.
fn validate_contents(directory: &Path, manifest: &Manifest) -> Result<()> {
    let reject = |reason: String| {
        Err(invalid_directory_error(directory, format!("{reason}; nothing was changed; choose another directory")))
    };
    let Some(existing) = Manifest::read(directory)? else {
        for file in fs::read_dir(directory).map_err(map_io_error(directory))? {
            let file = file.map_err(map_io_error(directory))?;
            let name = file.file_name().to_string_lossy().into_owned();
            let would_be_replaced = TABLE_FILES.iter().chain(&ROW_FILES).any(|output| *output == name)
                || (name.starts_with(PLOT_PREFIX) && name.ends_with(".svg"))
                || (name == JOURNAL_FILE && file.metadata().is_ok_and(|metadata| metadata.len() > 0));
            if would_be_replaced {
                return reject(format!("it has a {name} but no {MANIFEST_FILE} that identifies its design"));
            }
        }
        return Ok(());
    };
    if let Some(difference) = manifest.describe_difference(&existing) {
        return reject(format!("it holds results made {difference}"));
    }
    if existing.shard != manifest.shard {
        let describe =
            |shard| if shard == Shard::WHOLE { "the whole study".to_owned() } else { format!("shard {shard}") };
        return reject(format!("it holds {}, not {}", describe(existing.shard), describe(manifest.shard)));
    }
    Ok(())
}
