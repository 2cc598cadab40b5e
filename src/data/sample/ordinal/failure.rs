//! The errors of estimating the moments of ordinal data.

/// The cause of a failure. `variable` is an index in the layout's variables, and `covariate` one in the covariates
/// that it conditions on. A pair never fails: at worst its correlation ends at the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum OrdinalFailure {
    /// A value is infinite or no category's index, or the variable's units make its moments overflow.
    OutOfRange { variable: usize },
    /// No row has this category.
    EmptyCategory { variable: usize, category: usize },
    /// A continuous variable is constant, never observed, or an exact linear function of the covariates.
    NoVariance { variable: usize },
    /// A covariate has a missing or infinite value.
    IncompleteCovariate { covariate: usize },
    /// In the rows that have the variable, the covariate is constant or a linear function of those before it.
    CollinearCovariate { variable: usize, covariate: usize },
    /// The covariates separate the variable's categories perfectly, so a slope is infinite.
    /// `covariate` is the one whose slope grows fastest.
    Separation { variable: usize, covariate: usize },
}
