//! The encodings that later releases must reproduce: stored files, and the text that a study's fingerprint hashes.
//!
//! Every key and label is a string literal in a schema, so renaming a type or field changes no file. The schemas
//! destructure each type exhaustively, so a new field or variant does not compile until its schema lists it.

pub(crate) mod canonical;
mod storable;

pub(crate) use canonical::{Canonical, canonical_enum, canonical_struct};
pub(crate) use storable::{Storable, stored_as_self, stored_enum, stored_struct};
