//! Constructors of the errors that name a Monte Carlo study's output directory or a file in it.

use std::path::Path;

use crate::base::error::{Error, StudyError};

/// Returns the error for an output directory, or a file in it, whose contents cannot be used.
pub(super) fn invalid_directory_error(path: &Path, message: impl Into<String>) -> Error {
    StudyError::Directory { path: path.to_owned(), reason: message.into() }.into()
}

/// Returns a function for `map_err` that adds `path` to an I/O error.
pub(super) fn map_io_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |source| Error::io(path, source)
}
