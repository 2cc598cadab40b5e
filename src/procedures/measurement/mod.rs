//! Selecting, evaluating and scoring a measurement model.
//!
//! | Question | Start from |
//! | --- | --- |
//! | How many factors? | [`Retention`] |
//! | CFA, ESEM or bifactor? | [`Key`] and [`KeyedModels`] |
//! | Which rotated factor is which? | [`Fit::named_by`](crate::Fit::named_by) |
//! | How reliable are the scales? | [`Fit::reliability`](crate::Fit::reliability) |
//! | What are each respondent's factor scores? | [`Fit::scores`](crate::Fit::scores) |

mod factor_model;
mod key;
mod models;
mod reliability;
mod retention;
mod scores;

pub use key::{FactorName, Key, NamedFit};
pub use models::{KeyedFit, KeyedFits, KeyedModels, LoadingSummary, ModelForm};
pub use reliability::{FactorReliability, FactorRole, Omegas, Reliability};
pub use retention::{Adequacy, Eigenvalue, FactorCounts, GroupCounts, Retention, Sphericity, Suggested, TriedModel};
#[cfg(feature = "csv")]
pub use scores::ScoreFile;
pub use scores::{ScoreMethod, Scores};
