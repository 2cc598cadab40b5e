//! Improving a model: modification indices, specification search and validation.
//!
//! Start from [`Fit::modification_indices`](crate::Fit::modification_indices), [`Search`] or [`Validation`].

mod candidates;
mod indices;
mod specification;
mod validation;

pub use candidates::CandidateKind;
pub use indices::{Misspecification, ModificationIndex, ModificationIndices};
pub use specification::{Addition, Criterion, Search, SearchResult, SearchStep, SearchedModel, Strategy};
pub use validation::{Measure, ModelScore, Validated, Validation};

/// Returns the cells of a table `row` whose columns are marked in `is_shown`.
fn select_columns<T, const N: usize>(row: [T; N], is_shown: [bool; N]) -> impl Iterator<Item = T> {
    row.into_iter().zip(is_shown).filter_map(|(cell, is_shown)| is_shown.then_some(cell))
}
