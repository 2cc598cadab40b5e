//! One [`Request`](super::Request) for each procedure. A field's name is its option's identifier, and its
//! documentation is the command's help.
//!
//! | request | [`models`](super::Inputs::models) | [`data`](super::Inputs::data) |
//! | --- | --- | --- |
//! | [`FitRequest`], [`InvarianceRequest`], [`SearchRequest`] | syntax | required |
//! | [`ReportRequest`], [`RotateRequest`] | a fit | none |
//! | [`BootstrapRequest`], [`WithinCfaRequest`] | syntax, or a fit | with syntax |
//! | [`CompareRequest`] | two or more of either | with syntax |
//! | [`CutoffsRequest`] | syntax, a fit, or syntax with published values | with syntax |
//! | [`AssessRequest`] | the same, or none for published statistics | with syntax; alone, a table of published statistics |
//! | [`ScoresRequest`] | syntax, or a fit | the rows to score |
//! | [`FactorsRequest`] | none | required |
//! | [`ModelsRequest`] | a key, as a table or as syntax | required |
//! | [`SimulateRequest`] | syntax with values, a fit, or a design | none |
//! | [`StudyRequest`] | a design | none |
//! | [`MergeRequest`] | study directories | none |
//! | [`PowerRequest`] | none | none |

mod assess;
mod bootstrap;
mod compare;
mod cutoffs;
mod factors;
mod fit;
mod fit_options;
mod invariance;
mod models;
mod power;
mod scores;
mod search;
mod simulate;
mod study;
mod within_cfa;

pub use assess::{AssessRequest, ReportedStatistics};
pub use bootstrap::BootstrapRequest;
pub use compare::CompareRequest;
pub use cutoffs::{CutoffOptions, CutoffsRequest, ItemDistribution};
pub use factors::FactorsRequest;
pub use fit::{FitRequest, ReportRequest, RotateRequest};
pub use fit_options::FitOptions;
pub use invariance::InvarianceRequest;
pub use models::ModelsRequest;
pub use power::PowerRequest;
pub use scores::ScoresRequest;
pub use search::SearchRequest;
pub use simulate::SimulateRequest;
pub use study::{MergeRequest, StudyRequest};
pub use within_cfa::WithinCfaRequest;
