//! Errors for data that cannot support an analysis.

use std::borrow::Cow;

use crate::base::text::{format_group_suffix, format_name_list};

const MATRIX_INPUT_HINT: &str =
    ", or, if this is a covariance or correlation matrix, read it as one (option `cov = true` with option `n`)";

/// The data cannot support the analysis.
///
/// `group` is the group's label, and `None` in an analysis of one group.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum SampleError {
    /// These items have no observed values.
    #[error(
        "no values{} for {}. Leave such items out of the model",
        format_group_suffix(group),
        format_name_list(items)
    )]
    #[non_exhaustive]
    NoValues { items: Vec<String>, group: Option<String> },
    /// These items have one value only.
    #[error(
        "no variance{} in {}. Leave constant items out of the model",
        format_group_suffix(group),
        format_name_list(items)
    )]
    #[non_exhaustive]
    Constant { items: Vec<String>, group: Option<String> },
    /// The `cause` arises in the rows that remain after `deleted_count` of `row_count` were deleted as incomplete.
    #[error(
        "after listwise deletion of {deleted_count} of {row_count} rows: {cause}. \
         If the deletion is the cause, keep the incomplete rows (option `missing`), or omit the variables that they lack"
    )]
    #[non_exhaustive]
    AfterDeletion { cause: Box<SampleError>, deleted_count: usize, row_count: usize },
    /// The values of an item are too large or too small to compute with.
    #[error(
        "the values of {item}{} are infinite or on an extreme scale. Correct or rescale them",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    ExtremeScale { item: String, group: Option<String> },
    /// Each of these items is a linear function of the others.
    #[error(
        "these items are linearly dependent{}, as a copy or a sum score is: {}. Leave one of them out",
        format_group_suffix(group),
        format_name_list(items)
    )]
    #[non_exhaustive]
    LinearlyDependent { items: Vec<String>, group: Option<String> },
    /// There are fewer usable rows than the `needed` ones.
    #[error(
        "{rows} usable rows{} are too few for {items} variables, which need at least {needed}. \
         Use more rows or fewer variables{}",
        format_group_suffix(group),
        if rows == items { MATRIX_INPUT_HINT } else { "" }
    )]
    #[non_exhaustive]
    TooFewRows { rows: usize, items: usize, needed: usize, group: Option<String> },
    /// Other variables predict an item's few observed values exactly, so the likelihood has no maximum.
    #[error(
        "{item} has only {response_count} observed values{}, which the other variables predict exactly; it needs at least \
         {needed}. Leave it out of the model",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    TooFewResponses { item: String, response_count: usize, needed: usize, group: Option<String> },
    /// There are too few rows to invert the covariance matrix of the moments.
    #[error(
        "{rows} rows{} are too few for WLS, which needs more rows than its {moments} moments. \
         Use MLR, or WLSMV for ordinal items",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    TooFewRowsForWeight { rows: usize, moments: usize, group: Option<String> },
    /// A moment of these items cannot be weighted by its sampling variance.
    #[error(
        "a moment of {}{} has no sampling variance of its own, so it cannot be weighted. \
         Declare binary items ordered, merge sparse categories, or use ULS",
        format_name_list(items),
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    SingularWeight { items: Vec<String>, group: Option<String> },
    /// The covariance matrix is not positive definite.
    #[error(
        "the matrix{} is not positive definite (the smallest eigenvalue of its correlations is \
         {smallest_eigenvalue:.4}), mostly through {}. Look for a typing error or pairwise deletion, or use ULS",
        format_group_suffix(group),
        format_name_list(items)
    )]
    #[non_exhaustive]
    Indefinite { smallest_eigenvalue: f64, items: Vec<String>, group: Option<String> },
    /// The data are summary statistics, and `purpose` requires raw data.
    #[error(
        "{purpose} needs raw data, with a row per respondent, which neither a saved fit nor a covariance matrix has. \
         A matrix allows only fits by ML, GLS or ULS"
    )]
    #[non_exhaustive]
    RawDataNeeded { purpose: Cow<'static, str> },
    /// The analysis has a mean structure, and the covariance matrix has no means.
    #[error(
        "the analysis has means, but the matrix{} came without them. Supply them, or drop the mean structure",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    MeansNeeded { group: Option<String> },
    /// These items have missing values, which the estimator does not support.
    #[error(
        "values are missing in {}, and this estimator needs complete rows. \
         Specify listwise deletion, or use ml or mlr, which use every observed value",
        format_name_list(items)
    )]
    #[non_exhaustive]
    MissingValues { items: Vec<String> },
    /// Pairwise deletion was requested without any ordinal item.
    #[error("pairwise deletion is for ordinal items only. For continuous ones use fiml with ml or mlr, or listwise")]
    PairwiseNeedsOrdinal,
    /// Imputation was requested without any ordinal item.
    #[error("impute is for models with ordinal items only. For continuous ones use fiml with ml or mlr, or listwise")]
    ImputationNeedsOrdinal,
    /// Full-information ML was requested with ordinal items.
    #[error("fiml is for continuous items only. With ordinal ones use impute, pairwise or listwise")]
    FimlNeedsContinuous,
    /// The estimator does not fit thresholds and polychoric correlations.
    #[error("{estimator} does not fit ordinal items. Use WLSMV or ULSMV, or treat the items as continuous")]
    #[non_exhaustive]
    ContinuousOnly { estimator: Cow<'static, str> },
    /// A category of an ordinal item is not observed in one group.
    #[error(
        "nobody{} chose {value} on {item}, so its thresholds cannot be estimated. \
         Merge that category with a neighbour",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    EmptyCategory { item: String, value: f64, group: Option<String> },
    /// An ordinal item has a value that is none of its categories.
    #[error("{item}{} has the value {value}, which is not one of its categories", format_group_suffix(group))]
    #[non_exhaustive]
    UnknownCategory { item: String, value: f64, group: Option<String> },
    /// An item that was declared ordered has too many distinct values.
    #[error("{item} has more than {limit} distinct values, too many for an ordered item. Treat it as continuous")]
    #[non_exhaustive]
    TooManyCategories { item: String, limit: usize },
    /// Covariates separate an ordinal item's categories perfectly, so a slope is infinite.
    #[error(
        "{covariate} predicts the responses to {item}{} perfectly, so its slope has no estimate. \
         Merge sparse categories, or leave out the item or the covariate",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    Separation { item: String, covariate: String, group: Option<String> },
    /// In the rows that have an item, a covariate is constant or a linear function of the others.
    #[error(
        "among those who answered {item}{}, {covariate} is constant or follows from the other covariates. \
         Leave out the item or the covariate",
        format_group_suffix(group)
    )]
    #[non_exhaustive]
    CollinearCovariate { item: String, covariate: String, group: Option<String> },
}
