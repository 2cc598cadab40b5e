//! Infrastructure that every other layer uses: errors, diagnostics, limits, text, random numbers, threads and files.

#[cfg(any(feature = "study", feature = "report"))]
pub(crate) mod atomic_file;
pub(crate) mod diagnostic;
pub mod error;
pub mod limits;
pub(crate) mod named_enum;
pub(crate) mod options;
pub(crate) mod parallel;
pub(crate) mod rng;
pub(crate) mod stored;
pub(crate) mod text;
