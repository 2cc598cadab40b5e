//! Validation of a command's output paths, before it does any work.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use clap::builder::{PathBufValueParser, TypedValueParser};
use esem::analysis::TargetSource;
use esem::report::Report;
use esem::{Error, Result};

/// The flags, of any command, that name something to write. Every other path is an input.
const OUTPUT_FLAGS: [&str; 4] = ["report", "export", "save", "out"];

fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn validate_output_file(path: PathBuf) -> Result<PathBuf, String> {
    if path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator) {
        Err("this is a directory; name a file in it".to_owned())
    } else if !get_directory(&path).is_dir() {
        Err(format!("there is no directory {}; create it first", get_directory(&path).display()))
    } else {
        validate_writable_file(&path).map(|()| path)
    }
}

/// Checks that `path` can be written as a temporary file in its directory and then renamed.
fn validate_writable_file(path: &Path) -> Result<(), String> {
    match path.metadata() {
        // A device or a pipe is written directly, and opening it here could block or end its reader.
        Ok(metadata) if !metadata.is_file() => Ok(()),
        Ok(metadata) if metadata.permissions().readonly() => Err(format!("the file {} is read-only", path.display())),
        Ok(_) => validate_writable_directory(get_directory(&path.canonicalize().map_err(|error| error.to_string())?)),
        Err(error) if error.kind() == ErrorKind::NotFound => validate_writable_directory(get_directory(path)),
        Err(error) => Err(format!("cannot write this file: {error}")),
    }
}

/// Writes one byte to a temporary file, since permission bits do not show a read-only mount, an ACL or a full disk.
fn validate_writable_directory(directory: &Path) -> Result<(), String> {
    tempfile::tempfile_in(directory).and_then(|mut file| file.write_all(&[0])).map_err(|error| {
        format!("cannot write in the directory {} ({}); choose a writable one", directory.display(), error.kind())
    })
}

/// Checks that `path` is a writable directory, or can be created as one.
fn validate_output_directory(path: &Path) -> Result<(), String> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok()).unwrap_or(Path::new("."));
    if !existing.is_dir() {
        return Err(format!("{} is a file, and not a directory", existing.display()));
    }
    match path.metadata() {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(format!("cannot create this directory: {error}")),
        _ => validate_writable_directory(existing),
    }
}

/// Checks also the files in `directory` that an export would replace.
fn validate_export_directory(directory: &Path) -> Result<(), String> {
    validate_output_directory(directory)?;
    let paths = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| Report::may_export(path)).try_for_each(|path| validate_writable_file(&path))
}

/// Parses the name of a file to write.
pub fn parse_output_file() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(validate_output_file)
}

/// Parses the name of a report to write.
pub fn parse_report_file() -> impl TypedValueParser<Value = PathBuf> {
    parse_output_file().try_map(|path| Report::check_extension(&path).map(|()| path))
}

/// Parses the name of a directory to write into, which need not exist yet.
pub fn parse_output_directory() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| validate_output_directory(&path).map(|()| path))
}

/// Parses the name of a directory to export a report into.
pub fn parse_export_directory() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| validate_export_directory(&path).map(|()| path))
}

/// Returns the canonical name of a file, through links and `..`, even if it is yet to be written.
fn resolve_path(path: &Path) -> Option<PathBuf> {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    path.canonicalize().ok().or_else(|| Some(get_directory(path).canonicalize().ok()?.join(path.file_name()?)))
}

/// Returns each path among the arguments, with its argument's identifier.
fn collect_paths(matches: &ArgMatches) -> Vec<(&str, &PathBuf)> {
    let mut paths = Vec::new();
    for id in matches.ids().map(clap::Id::as_str) {
        if let Ok(Some(values)) = matches.try_get_many::<PathBuf>(id) {
            paths.extend(values.map(|path| (id, path)));
        } else if let Ok(Some(TargetSource::Path(path))) = matches.try_get_one(id) {
            paths.push((id, path));
        }
    }
    paths
}

/// Rejects a command that would overwrite one of its inputs, or write one file twice.
pub fn protect_inputs(matches: &ArgMatches) -> Result<()> {
    let paths = collect_paths(matches);
    for &(flag, output) in paths.iter().filter(|(id, _)| OUTPUT_FLAGS.contains(id)) {
        let Some(output_path) = resolve_path(output) else { continue };
        for &(id, path) in paths.iter().filter(|(id, _)| *id != flag) {
            let Some(other) = resolve_path(path).filter(|other| other.is_file() || !other.exists()) else { continue };
            let is_exported = flag == "export" && get_directory(&other) == output_path && Report::may_export(&other);
            if other == output_path || is_exported {
                let role = if OUTPUT_FLAGS.contains(&id) { format!("--{id} writes") } else { "is an input".to_owned() };
                let message = format!("it would write over {}, which {role}; choose another name", path.display());
                return Err(Error::argument(flag, message));
            }
        }
    }
    Ok(())
}
