//! Errors in a rotation's target or criterion.

/// The factors cannot be rotated as specified.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message describes its fields")]
pub enum RotationError {
    /// The target has no row for an item that is rotated.
    #[error(
        "the target has no row for the item `{item}`{}. Add one, with empty cells if nothing is expected of it",
        format_similar_name(similar)
    )]
    #[non_exhaustive]
    MissingItem { item: String, similar: Option<String> },
    /// The target has no column for a factor that is rotated.
    #[error(
        "the target has no column for the factor `{factor}`{}. Name its columns as the model names the factors",
        format_similar_name(similar)
    )]
    #[non_exhaustive]
    MissingFactor { factor: String, similar: Option<String> },
    /// The target names an item that is not rotated.
    #[error(
        "the target names `{item}`, which is not an item of the rotated factors. Remove it, or add it to the model"
    )]
    #[non_exhaustive]
    UnknownItem { item: String },
    /// The target names a factor that is not rotated.
    #[error("the target names `{factor}`, which is not an exploratory factor. Remove it, or add it to the model")]
    #[non_exhaustive]
    UnknownFactor { factor: String },
    /// An item or a factor has two rows or columns.
    #[error("the target names `{name}` twice. Keep one of them")]
    #[non_exhaustive]
    RepeatedName { name: String },
    /// The target specifies too few loadings to identify the rotation.
    #[error(
        "the target does not identify the rotation: it specifies {specified} of the loadings on `{}`, \
         and needs at least {needed}. Add zeros for items that should not load there",
        factors.join("`, `")
    )]
    #[non_exhaustive]
    UnderspecifiedTarget { factors: Vec<String>, specified: usize, needed: usize },
    /// Two columns of the target are identical.
    #[error(
        "the target cannot tell `{first}` from `{second}`, because their columns are the same. Give each its own zeros"
    )]
    #[non_exhaustive]
    IdenticalColumns { first: String, second: String },
    /// The criterion or its gradient was not a finite number at any start.
    #[error("the {criterion} criterion is not finite at these loadings. Check that they are standardised")]
    #[non_exhaustive]
    Undefined { criterion: String },
}

fn format_similar_name(similar: &Option<String>) -> String {
    similar.as_ref().map_or_default(|name| format!(", but has `{name}`"))
}
