//! Writes a Monte Carlo study's per-replication CSV files, `replications.csv` and `estimates.csv`, by appending rows.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::error::{invalid_directory_error, map_io_error};
use super::manifest::{JournalEntry, Manifest};
use crate::base::error::Result;
use crate::procedures::study::results::{ESTIMATE_COLUMNS, get_parameter_fields};
use crate::procedures::study::{Condition, DesignSummary, EstimateWithReference, FactorLevel, Record, StudyParameter};
use crate::report::table::escape_formula;
use crate::simulation::Decision;

pub(super) const ROW_FILES: [&str; 2] = ["replications.csv", "estimates.csv"];

/// Returns the header line of each of [`ROW_FILES`] that the study has.
pub(super) fn format_headers(manifest: &Manifest) -> [Option<Vec<u8>>; 2] {
    let summary = &manifest.design;
    let format_header = |columns: Vec<String>| format_csv([columns.iter().map(|name| format_text(name))]);
    let has_estimates = manifest.keeps_replications && summary.confidence.is_some();
    [
        manifest.keeps_replications.then(|| format_header(summary.list_replication_columns())),
        has_estimates.then(|| format_header(summary.list_columns(ESTIMATE_COLUMNS))),
    ]
}

fn format_csv(rows: impl IntoIterator<Item = impl IntoIterator<Item = String>>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row).expect("writing rows of equal length to memory cannot fail");
    }
    writer.into_inner().expect("flushing to memory cannot fail")
}

fn format_text(text: &str) -> String {
    escape_formula(text).into_owned()
}

fn format_number(value: Option<f64>) -> String {
    value.map_or_default(|value| format!("{value:?}"))
}

/// Returns the rows of `record` in each of [`ROW_FILES`].
pub(super) fn format_record(
    summary: &DesignSummary,
    condition: &Condition<'_>,
    record: &Record,
    parameters: &[StudyParameter],
) -> [Vec<u8>; 2] {
    let levels = condition.levels().map(|(_, level)| match level {
        FactorLevel::Number(number) => number.to_string(),
        FactorLevel::Text(name) => format_text(name),
    });
    let key_fields: Vec<String> =
        levels.chain([format_text(&summary.models[record.model]), (record.replication + 1).to_string()]).collect();

    let indices = (0..summary.indices.len()).map(|index| format_number(record.indices.get(index).copied().flatten()));
    let decisions = (0..summary.decisions().count()).map(|decision| match record.decisions.get(decision) {
        Some(Decision::Reject) => "1".to_owned(),
        Some(Decision::Accept) => "0".to_owned(),
        _ => String::new(),
    });
    let fit_row = key_fields.iter().cloned().chain([record.status.to_string()]).chain(indices).chain(decisions);

    let estimate_rows = parameters.iter().zip(&record.estimates).filter_map(|(parameter, &estimate)| {
        let EstimateWithReference { estimate, generating: generating_value, limit: pseudo_true_value } = estimate?;
        let values = [Some(estimate.value), estimate.standard_error, generating_value, pseudo_true_value];
        let name =
            [parameter.group_number().to_string()].into_iter().chain(get_parameter_fields(parameter).map(format_text));
        Some(key_fields.iter().cloned().chain(name).chain(values.map(format_number)))
    });
    [format_csv([fit_row]), if parameters.is_empty() { Vec::new() } else { format_csv(estimate_rows) }]
}

/// One of [`ROW_FILES`], open for appending.
pub(super) struct RowFile {
    path: PathBuf,
    file: BufWriter<File>,
    /// The number of bytes appended since the last commit.
    pending_bytes: u64,
}

impl RowFile {
    /// Opens `ROW_FILES[index]`, and truncates it after the rows of the `finished` conditions.
    pub fn open(directory: &Path, index: usize, header: &[u8], finished: &[JournalEntry]) -> Result<Self> {
        let path = directory.join(ROW_FILES[index]);
        let mut file =
            File::options().append(true).create(finished.is_empty()).open(&path).map_err(map_io_error(&path))?;
        if finished.is_empty() {
            file.set_len(0).and_then(|()| file.write_all(header)).map_err(map_io_error(&path))?;
        } else {
            let length = validate_length(&path, index, header, finished, false)?;
            file.set_len(length).map_err(map_io_error(&path))?;
        }
        Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file), pending_bytes: 0 })
    }

    pub fn append(&mut self, rows: &[u8]) -> Result<()> {
        self.pending_bytes += rows.len() as u64;
        self.file.write_all(rows).map_err(map_io_error(&self.path))
    }

    /// Appends `length` bytes of the file `source_path`, starting at `offset`.
    pub fn append_from(&mut self, source_path: &Path, offset: u64, length: u64) -> Result<()> {
        let mut source = File::open(source_path).map_err(map_io_error(source_path))?;
        source.seek(SeekFrom::Start(offset)).map_err(map_io_error(source_path))?;
        self.pending_bytes +=
            std::io::copy(&mut source.take(length), &mut self.file).map_err(map_io_error(&self.path))?;
        Ok(())
    }

    /// Syncs the pending rows to disk, and returns their length in bytes.
    pub fn commit(&mut self) -> Result<u64> {
        self.file.flush().and_then(|()| self.file.get_ref().sync_data()).map_err(map_io_error(&self.path))?;
        Ok(std::mem::take(&mut self.pending_bytes))
    }
}

/// Returns the length of `ROW_FILES[index]` with the rows of the `finished` conditions. The file at `path` must be at
/// least that long, and no longer if `is_exact`.
pub(super) fn validate_length(
    path: &Path,
    index: usize,
    header: &[u8],
    finished: &[JournalEntry],
    is_exact: bool,
) -> Result<u64> {
    let expected = finished.iter().map(|entry| entry.byte_counts[index]).fold(header.len() as u64, u64::saturating_add);
    let actual = std::fs::metadata(path).map_err(map_io_error(path))?.len();
    if actual < expected || (is_exact && actual > expected) {
        return Err(invalid_directory_error(
            path,
            "it was changed after the study wrote it; run the study into a new directory",
        ));
    }
    Ok(expected)
}
