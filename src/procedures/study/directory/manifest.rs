//! The manifest and the journal, from which a study directory's results are read.
//!
//! The manifest, `study.json`, identifies the design. The journal, `conditions.jsonl`, is append-only and has a line
//! for each finished condition. The `schema` module defines the keys of both.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::Path;

use serde::Deserialize;

use super::Shard;
use super::error::{invalid_directory_error, map_io_error};
use crate::base::error::Result;
use crate::base::stored::Storable;
use crate::procedures::study::{DesignSummary, Outcome, Results};

pub(super) const FORMAT: u32 = 1;
pub(super) const MANIFEST_FILE: &str = "study.json";
pub(super) const JOURNAL_FILE: &str = "conditions.jsonl";

#[derive(Clone, PartialEq)]
pub(super) struct Manifest {
    pub format: u32,
    /// The release that made the results.
    pub version: String,
    pub fingerprint: String,
    pub shard: Shard,
    /// The number of conditions in the directory once it is finished.
    pub condition_count: usize,
    pub keeps_replications: bool,
    pub design: DesignSummary,
}

/// One finished condition.
pub(super) struct JournalEntry {
    pub condition: usize,
    /// The length of the condition's rows in each file of replications.
    pub byte_counts: [u64; 2],
    pub outcomes: Vec<Outcome>,
}

impl Manifest {
    /// Returns `None` if `directory` has no manifest.
    pub fn read(directory: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct FormatHeader {
            format: u32,
        }

        let path = directory.join(MANIFEST_FILE);
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(map_io_error(&path))?,
        };
        let create_corrupt_error = |cause: &dyn std::fmt::Display| {
            invalid_directory_error(&path, format!("it is corrupt, or not a study's manifest: {cause}"))
        };
        let FormatHeader { format } = serde_json::from_slice(&bytes).map_err(|error| create_corrupt_error(&error))?;
        if format != FORMAT {
            let message = format!("it has format {format}, and this esem reads format {FORMAT}; upgrade esem");
            return Err(invalid_directory_error(&path, message));
        }
        let stored = serde_json::from_slice(&bytes).map_err(|error| create_corrupt_error(&error))?;
        let manifest = Self::from_stored(stored).map_err(|error| create_corrupt_error(&error))?;
        manifest.design.validate().map_err(|error| create_corrupt_error(&error))?;
        Ok(Some(manifest))
    }

    /// Describes why the results of `other` cannot be combined with these, or returns `None` if they can.
    pub fn describe_difference(&self, other: &Self) -> Option<String> {
        if self.version != other.version {
            Some(format!("by esem {}, not {}", other.version, self.version))
        } else if self.design.seed != other.design.seed {
            Some(format!("with the seed {}, not {}", other.design.seed, self.design.seed))
        } else if self.design.replications != other.design.replications {
            Some(format!("with {} replications, not {}", other.design.replications, self.design.replications))
        } else {
            (self.fingerprint != other.fingerprint).then(|| "from another design".to_owned())
        }
    }

    /// Combines `entries` into validated results. An error names `directory`.
    pub fn collect_results(&self, directory: &Path, entries: Vec<JournalEntry>) -> Result<Results> {
        let outcomes = entries.into_iter().flat_map(|entry| entry.outcomes).collect();
        Results::try_new(self.design.clone(), outcomes)
            .map_err(|error| invalid_directory_error(directory, error.to_string()))
    }
}

/// Returns the finished conditions, and the total length of their lines in bytes. A truncated last line is ignored.
pub(super) fn read_entries(file: &File, path: &Path, manifest: &Manifest) -> Result<(Vec<JournalEntry>, u64)> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    let mut entries = Vec::<JournalEntry>::new();
    let mut length = 0;
    while reader.read_until(b'\n', &mut line).map_err(map_io_error(path))? > 0 && line.ends_with(b"\n") {
        let is_valid = |entry: &JournalEntry| {
            let cells = entry.outcomes.iter().map(|outcome| (outcome.condition, outcome.model));
            cells.eq((0..manifest.design.models.len()).map(|model| (entry.condition, model)))
                && entry.condition < manifest.design.condition_count()
                && entries.last().is_none_or(|last| last.condition < entry.condition)
        };
        let entry = serde_json::from_slice(&line).ok().and_then(|stored| JournalEntry::from_stored(stored).ok());
        let Some(entry) = entry.filter(is_valid) else {
            let message = format!(
                "line {} is corrupt; delete it and all later lines, and run the study again",
                entries.len() + 1
            );
            return Err(invalid_directory_error(path, message));
        };
        entries.push(entry);
        length += line.len() as u64;
        line.clear();
    }
    Ok((entries, length))
}

/// Reads the manifest and the finished conditions of `directory`, without changing or locking it.
pub(super) fn read_directory(directory: &Path) -> Result<(Manifest, Vec<JournalEntry>)> {
    let Some(manifest) = Manifest::read(directory)? else {
        return Err(invalid_directory_error(
            directory,
            format!("there is no study here, as there is no {MANIFEST_FILE}"),
        ));
    };
    let path = directory.join(JOURNAL_FILE);
    let (entries, _) = read_entries(&File::open(&path).map_err(map_io_error(&path))?, &path, &manifest)?;
    Ok((manifest, entries))
}
