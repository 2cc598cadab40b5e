//! Merging the directories of a study's shards.

use std::path::Path;

use super::Shard;
use super::error::invalid_directory_error;
use super::journal::Journal;
use super::manifest::{JournalEntry, Manifest, read_directory};
use super::rows::{ROW_FILES, format_headers, validate_length};
use crate::base::error::{Error, Result};
use crate::base::text::format_name_list;
use crate::procedures::study::Results;

/// The contents of one shard's directory.
struct ShardContents<'a> {
    directory: &'a Path,
    manifest: Manifest,
    entries: Vec<JournalEntry>,
}

/// A finished condition, with the location of its rows.
struct StoredCondition<'a> {
    directory: &'a Path,
    /// The byte offset of its rows in each of [`ROW_FILES`].
    offsets: [u64; 2],
    entry: JournalEntry,
}

/// Merges the directories of all of a study's shards, in any order, into the directory that a single run would write.
///
/// ```
/// use esem::study::{Design, Shard, merge};
///
/// # let scratch = tempfile::tempdir()?;
/// # let path = |name: &str| scratch.path().join(name);
/// let design = Design::from_path("examples/designs/first.toml")?.replications(5);
/// design.run_in(path("1"), Shard::new(1, 2)?)?;
/// design.run_in(path("2"), Shard::new(2, 2)?)?;
/// assert!(!merge(&[path("2"), path("1")], path("all"))?.is_partial());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If a shard is missing, unfinished, listed twice or of another design, or if `output_directory` holds other results.
/// Nothing is written then.
pub fn merge(shards: &[impl AsRef<Path>], output_directory: impl AsRef<Path>) -> Result<Results> {
    let read_shard =
        |directory| read_directory(directory).map(|(manifest, entries)| ShardContents { directory, manifest, entries });
    let mut shards = shards.iter().map(AsRef::as_ref).map(read_shard).collect::<Result<Vec<_>>>()?;
    shards.sort_by_key(|shard| shard.manifest.shard.number);
    validate_shards(&shards)?;
    let first = &shards[0].manifest;
    let manifest = Manifest { shard: Shard::WHOLE, condition_count: first.design.condition_count(), ..first.clone() };

    let stored_conditions = locate_conditions(shards, &format_headers(&manifest))?;
    let conditions: Vec<usize> = (0..manifest.condition_count).collect();
    if !stored_conditions.iter().map(|stored| &stored.entry.condition).eq(&conditions) {
        return Err(Error::argument(
            "shards",
            "they do not hold each condition once; run them again into new directories",
        ));
    }

    let mut journal = Journal::open(output_directory.as_ref(), manifest, &conditions)?;
    for StoredCondition { directory, offsets, entry } in stored_conditions.into_iter().skip(journal.entries.len()) {
        for (index, file) in journal.row_files.iter_mut().enumerate() {
            if let Some(file) = file {
                file.append_from(&directory.join(ROW_FILES[index]), offsets[index], entry.byte_counts[index])?;
            }
        }
        journal.commit(entry.outcomes)?;
    }
    journal.finish()
}

/// Returns the conditions of all `shards` in ascending order, after validating the lengths of their row files.
fn locate_conditions<'a>(
    shards: Vec<ShardContents<'a>>,
    headers: &[Option<Vec<u8>>; 2],
) -> Result<Vec<StoredCondition<'a>>> {
    let mut conditions = Vec::new();
    for ShardContents { directory, entries, .. } in shards {
        let mut offsets = [0; 2];
        for (index, header) in headers.iter().enumerate() {
            if let Some(header) = header {
                validate_length(&directory.join(ROW_FILES[index]), index, header, &entries, true)?;
                offsets[index] = header.len() as u64;
            }
        }
        for entry in entries {
            let end_offsets = [0, 1].map(|index| offsets[index].saturating_add(entry.byte_counts[index]));
            conditions.push(StoredCondition { directory, offsets, entry });
            offsets = end_offsets;
        }
    }
    conditions.sort_by_key(|stored| stored.entry.condition);
    Ok(conditions)
}

/// Requires exactly one finished copy of each shard of one study. `shards` are sorted by number.
fn validate_shards(shards: &[ShardContents<'_>]) -> Result<()> {
    let ShardContents { directory: first_directory, manifest: first, .. } =
        shards.first().ok_or_else(|| Error::argument("shards", "expected at least one directory"))?;
    let first_directory = first_directory.display();
    for ShardContents { directory, manifest, entries } in shards {
        let Manifest { shard, condition_count, .. } = *manifest;
        let message = if let Some(difference) = first.describe_difference(manifest) {
            format!("it is incompatible with {first_directory}, as it was made {difference}")
        } else if shard.count != first.shard.count {
            format!("it is shard {shard}, and {first_directory} is {}; merge the shards of one split", first.shard)
        } else if entries.len() != condition_count {
            format!(
                "shard {shard} has {} of its {condition_count} conditions; run it again, and it will resume",
                entries.len()
            )
        } else {
            continue;
        };
        return Err(invalid_directory_error(directory, message));
    }
    for [earlier, later] in shards.array_windows() {
        let shard = later.manifest.shard;
        if earlier.manifest.shard == shard {
            let message =
                format!("shard {shard} is given twice, here and in {}; remove one", earlier.directory.display());
            return Err(invalid_directory_error(later.directory, message));
        }
    }
    let is_missing = |number: &usize| shards.binary_search_by_key(number, |shard| shard.manifest.shard.number).is_err();
    let numbers = 1..=first.shard.count.min(first.design.condition_count());
    let missing: Vec<String> = numbers.filter(is_missing).map(|number| number.to_string()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::argument(
        "shards",
        format!("of the {}, these are missing: {}", first.shard.count, format_name_list(&missing)),
    ))
}
