//! Integration tests of the public API and of the command. They share one binary, which keeps builds short.
//!
//! A plain `cargo test` runs those that need only the default features, and `--all-features` runs them all.

mod support;

mod allocation;
mod bootstrap;
#[cfg(feature = "cli")]
mod command;
mod compare;
mod cutoffs;
mod default_method;
mod fit_tests;
mod fits;
mod imputation;
mod invariance;
mod lavaan;
mod layers;
mod measurement;
mod missing_codes;
mod models;
mod populations;
mod primary_indices;
mod properties;
mod readers;
#[cfg(feature = "report")]
mod reports;
mod search;
#[cfg(feature = "study")]
mod study;
mod survey;
mod traits;
mod two_levels;
#[cfg(feature = "formats")]
mod typed_files;
