//! Atomic file writing: a reader sees either the complete new contents or the previous ones.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::base::error::{Error, Result};

/// Writes `contents` to `path` atomically.
pub(crate) fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    write_atomically(path, |out| out.write_all(contents.as_ref()))
}

/// Calls `write` on a temporary file in the directory of `path`, and then renames that file to `path`.
///
/// A file that is replaced keeps its permissions, a link keeps pointing to it, and a device or pipe is written directly.
///
/// # Errors
/// If `write` fails or the file cannot be written. An existing file is then unchanged.
pub fn write_atomically(path: impl AsRef<Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = path.as_ref();
    replace_file(path, write).map_err(|source| Error::io(path, source))
}

fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let write_contents = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        out.flush()
    };
    let existing = fs::metadata(path).ok();
    let target = match &existing {
        Some(metadata) if !metadata.is_file() => return write_contents(&File::create(path)?),
        Some(metadata) if metadata.permissions().readonly() => return Err(io::ErrorKind::PermissionDenied.into()),
        Some(_) => fs::canonicalize(path)?,
        None => path.to_owned(),
    };
    let directory = target.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened by `File`, because tempfile's own files are private to their owner.
    let temporary = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        temporary.as_file().set_permissions(metadata.permissions())?;
    }
    write_contents(temporary.as_file())?;
    temporary.as_file().sync_data()?;
    temporary.persist(target)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_write_keeps_the_old_file_and_leaves_no_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out.csv");
        write_file(&path, "old").unwrap();
        let result = write_atomically(&path, |out| out.write_all(b"new").and(Err(io::Error::other("disk full"))));
        assert!(result.unwrap_err().to_string().ends_with("out.csv: disk full"));
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
        std::assert_matches!(write_file(directory.path().join("missing/out.csv"), ""), Err(Error::Io { .. }));
    }

    #[cfg(unix)]
    #[test]
    fn write_uses_default_permissions_and_preserves_permissions_and_symlinks() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let directory = tempfile::tempdir().unwrap();
        let [atomic_path, regular_path, link] = ["atomic", "regular", "link"].map(|name| directory.path().join(name));
        let get_mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        write_file(&atomic_path, "a").unwrap();
        fs::write(&regular_path, "a").unwrap();
        assert_eq!(get_mode(&atomic_path), get_mode(&regular_path));

        fs::set_permissions(&atomic_path, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&atomic_path, &link).unwrap();
        write_file(&link, "b").unwrap();
        assert_eq!((fs::read_to_string(&atomic_path).unwrap().as_str(), get_mode(&atomic_path)), ("b", 0o640));
        assert!(link.is_symlink());
    }
}
