//! Statistical procedures that start from an analysis or a fit. The crate root re-exports the public ones.

pub mod comparison;
pub mod cutoffs;
pub(crate) mod fit_report;
pub mod fit_tests;
pub mod measurement;
pub mod search;
pub mod study;
