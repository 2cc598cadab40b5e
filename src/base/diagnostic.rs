//! Warnings about the data or the solution, which accompany a result.

use serde::{Deserialize, Serialize};

use crate::base::text::{format_group_suffix, format_name_list};

/// A property of the data or the solution that affects the validity of the result.
///
/// It prints as a sentence that names the cause and the remedy. `group` is the group's label, and
/// `None` in an analysis of one group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Diagnostic {
    /// The optimiser did not reach a minimum; `parameters` were still changing most.
    #[non_exhaustive]
    NotConverged { iterations: usize, parameters: Vec<String> },
    /// A variance or residual variance is estimated below zero (a Heywood case).
    #[non_exhaustive]
    NegativeVariance { variable: String, group: Option<String>, value: f64 },
    /// The residual variance of an exploratory item is on its bound of zero (a Heywood case).
    #[non_exhaustive]
    VarianceAtZero { variable: String, group: Option<String> },
    /// A parameter's estimate is on a bound that the model specifies.
    #[non_exhaustive]
    AtBound { parameter: String, bound: f64 },
    /// The covariance matrix of these factors or residuals is not positive semidefinite.
    #[non_exhaustive]
    ImproperCovariances { variables: Vec<String>, group: Option<String> },
    /// The thresholds of an ordinal item are not ascending, so an observed category has no positive probability.
    #[non_exhaustive]
    DisorderedThresholds { item: String, group: Option<String> },
    /// The equal thresholds and loadings of these binary items restrict nothing, because intercepts and scales are free.
    #[non_exhaustive]
    IdleEqualities { items: Vec<String> },
    /// Each of these labels applies to all groups and so holds its parameter equal, although no option requests that.
    #[non_exhaustive]
    LabelsEqualAcrossGroups { labels: Vec<String> },
    /// The `equal` option applies to these parameters, but their labels, fixed values or sections differ between groups.
    #[non_exhaustive]
    EqualityOverridden { parameters: Vec<String> },
    /// These exogenous factors and observed variables are predictors, and their covariances are 0 by default.
    #[non_exhaustive]
    UncorrelatedPredictors { factors: Vec<String>, covariates: Vec<String> },
    /// The `growth` or `none` defaults fix the intercepts of these variables at 0, although they measure no factor.
    #[non_exhaustive]
    InterceptsFixedAtZero { variables: Vec<String> },
    /// The data do not determine these parameters at this solution.
    #[non_exhaustive]
    SingularInformation { parameters: Vec<String> },
    /// Another start ended at a higher minimum of the discrepancy, `chisq_gap` above this one.
    #[non_exhaustive]
    RivalMinimum { chisq_gap: f64 },
    /// Only `hits` of the `starts` reached the best rotation of these factors, or another local minimum is almost as low.
    #[non_exhaustive]
    RivalRotation { factors: Vec<String>, group: Option<String>, hits: usize, starts: usize },
    /// The rotation of these factors did not converge or is not locally unique.
    #[non_exhaustive]
    UnstableRotation { factors: Vec<String>, group: Option<String> },
    /// A defined parameter has no finite value at the estimates.
    #[non_exhaustive]
    Undefined { name: String },
    /// The test's scaling factor is not positive, so only the unscaled statistic is reported.
    NoScaling,
    /// The model's estimate of the scaling factor is not positive, so the test is scaled by the saturated model's.
    FallbackScaling,
    /// MLR's scaling factor for a complex sample is not positive or not available, so there are no scaled statistics.
    NoDesignScaling,
    /// A complex sample has only `df` clusters minus strata, which is below 30 or below `parameter_count`.
    #[non_exhaustive]
    FewClusters { df: usize, parameter_count: usize },
    /// The fit has no robust indices for its incomplete data, which have over `limit` variables. It occurs only in fits
    /// that were saved in format 1.
    #[non_exhaustive]
    NoRobustIndices { limit: usize },
    /// An orthogonal rotation was requested, but the model has no exploratory factors.
    NothingToRotate,
    /// The input matrix contains correlations, without standard deviations.
    #[non_exhaustive]
    CorrelationMatrix { group: Option<String> },
    /// Rows were excluded from the analysis.
    #[non_exhaustive]
    RowsDropped { count: usize, reason: DropReason },
    /// `count` rows have a value that looks like a missing code, and that the caller chose to keep as a score.
    #[non_exhaustive]
    SuspectValue { item: String, value: f64, count: usize },
    /// No row has both items, so their covariance counts for no degree of freedom.
    #[non_exhaustive]
    NeverObservedTogether { items: [String; 2], group: Option<String> },
    /// `constant_item` has a single value in the rows that have both `items`, as when the other is a follow-up
    /// question. Their covariance has no weight and counts for no degree of freedom.
    #[non_exhaustive]
    ConstantInJointRows { items: [String; 2], constant_item: String, group: Option<String> },
    /// Only `count` rows have both items, too few for a latent correlation. It has no weight and counts for no degree
    /// of freedom.
    #[non_exhaustive]
    FewJointRows { items: [String; 2], count: usize, group: Option<String> },
    /// These items have at most `categories` values but are treated as continuous.
    #[non_exhaustive]
    FewCategories { items: Vec<String>, categories: usize },
    /// Mardia's multivariate kurtosis, with its z statistic, indicates that normal-theory tests are inaccurate.
    #[non_exhaustive]
    Kurtosis { kurtosis: f64, z: f64, group: Option<String> },
    /// The matrix of polychoric or pairwise correlations is not positive definite.
    #[non_exhaustive]
    IndefiniteCorrelations { smallest_eigenvalue: f64, group: Option<String> },
    /// The latent correlation of two ordinal items is estimated at plus or minus one.
    #[non_exhaustive]
    PerfectCorrelation { items: [String; 2], group: Option<String> },
    /// The unrestricted means and covariances of incomplete data did not converge.
    #[non_exhaustive]
    SaturatedNotConverged { group: Option<String> },
    /// A two-level model has `count` clusters, which is below 50 or below its `parameter_count` at level 2.
    #[non_exhaustive]
    FewLevel2Units { count: usize, parameter_count: usize },
    /// These variables of both levels have an intraclass correlation below .02.
    #[non_exhaustive]
    LowIntraclassCorrelation { variables: Vec<String>, group: Option<String> },
    /// The unrestricted between covariances have no interior maximum, so they are restricted to be positive semidefinite.
    #[non_exhaustive]
    SingularBetweenCovariance { group: Option<String> },
    /// The residual variances of these variables at level 2 are estimated below zero.
    #[non_exhaustive]
    NegativeBetweenVariances { variables: Vec<String> },
    /// The rows that are numbered 0 among imputed tables, which are the original data, were excluded.
    #[non_exhaustive]
    OriginalRowsDropped { count: usize },
    /// The fits of the imputed tables with these numbers did not converge, and are not pooled.
    #[non_exhaustive]
    TablesNotConverged { tables: Vec<usize> },
    /// The solutions of the imputed tables with these numbers are inadmissible, and are pooled with the others.
    #[non_exhaustive]
    InadmissibleTables { tables: Vec<usize> },
    /// In the imputed tables with these numbers, a matched factor has a congruence below .9 with the first table's.
    #[non_exhaustive]
    DissimilarFactors { tables: Vec<usize> },
    /// All imputed tables have the same sample moments.
    IdenticalTables,
    /// The analysis has auxiliary variables, but the model's variables have no missing values.
    AuxiliaryWithoutEffect,
}

/// The reason that rows were excluded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DropReason {
    /// The grouping column is empty.
    NoGroup,
    /// None of the model's variables is observed.
    NothingObserved,
    /// A value is missing, and listwise deletion was requested.
    Listwise,
    /// A covariate that ordinal items are conditioned on is missing.
    MissingCovariate,
    /// The sampling weight is 0.
    ZeroWeight,
}

impl Diagnostic {
    /// Whether the solution cannot describe any population, or is not unique.
    pub fn is_inadmissible(&self) -> bool {
        matches!(
            self,
            Self::NegativeVariance { .. }
                | Self::VarianceAtZero { .. }
                | Self::ImproperCovariances { .. }
                | Self::DisorderedThresholds { .. }
                | Self::SingularInformation { .. }
        )
    }
}

/// Formats the numbers of imputed tables, as in "tables 2, 5".
fn format_table_numbers(numbers: &[usize]) -> String {
    let noun = if numbers.len() == 1 { "table" } else { "tables" };
    format!("{noun} {}", format_name_list(&numbers.iter().map(ToString::to_string).collect::<Vec<_>>()))
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotConverged { iterations, parameters } => write!(
                f,
                "no minimum was reached in {iterations} iterations, so there are no standard errors or fit indices; \
                 still moving: {}. Check that these parameters are identified, or simplify the model there",
                format_name_list(parameters)
            ),
            Self::NegativeVariance { variable, group, value } => write!(
                f,
                "the (residual) variance of {variable}{} is negative, {value:.4} (a Heywood case). \
                 Look for a misspecification, a factor with too few items, or too small a sample",
                format_group_suffix(group)
            ),
            Self::VarianceAtZero { variable, group } => write!(
                f,
                "the residual variance of {variable}{} is on its bound of zero (a Heywood case). \
                 This often means too many factors",
                format_group_suffix(group)
            ),
            Self::AtBound { parameter, bound } => {
                write!(f, "{parameter} is on its bound of {bound}, so it has no standard error")
            }
            Self::ImproperCovariances { variables, group } => write!(
                f,
                "the (residual) covariances of {}{} are not positive semidefinite, as with a correlation beyond 1. \
                 Consider merging factors or dropping a covariance",
                format_name_list(variables),
                format_group_suffix(group)
            ),
            Self::DisorderedThresholds { item, group } => write!(
                f,
                "the thresholds of {item}{} are not in ascending order, which no population can have. \
                 Check their fixed values and equalities",
                format_group_suffix(group)
            ),
            Self::IdleEqualities { items } => write!(
                f,
                "equal thresholds and loadings restrict nothing in binary items whose intercepts and scales are \
                 free: {}. To test them, hold the intercepts equal as well (scalar invariance)",
                format_name_list(items)
            ),
            Self::LabelsEqualAcrossGroups { labels } => write!(
                f,
                "a single label holds its parameter equal across groups: {}. To let the groups differ, specify one \
                 label per group, as in `c(a1, a2)*x`; to confirm the equality, write `c(a, a)*x`",
                format_name_list(labels)
            ),
            Self::EqualityOverridden { parameters } => write!(
                f,
                "not equal in all groups, because the model specifies different labels, values or sections: {}. \
                 Remove those differences, or confirm them with option `partial`",
                format_name_list(parameters)
            ),
            Self::UncorrelatedPredictors { factors, covariates } => write!(
                f,
                "the covariances of the latent predictors ({}) with the observed predictors ({}) are 0 by default, \
                 which biases their effects if they are related. Free each with `f ~~ x`, or confirm it with `f ~~ 0*x`",
                format_name_list(factors),
                format_name_list(covariates)
            ),
            Self::InterceptsFixedAtZero { variables } => write!(
                f,
                "these defaults fix the intercepts of {} at 0. Free each with `y ~ 1`, or confirm it with `y ~ 0`",
                format_name_list(variables)
            ),
            Self::SingularInformation { parameters } => write!(
                f,
                "the data do not determine {} at this solution, so there are no standard errors. \
                 Fix or equate one of them, or add items",
                format_name_list(parameters)
            ),
            Self::RivalMinimum { chisq_gap } => write!(
                f,
                "another start ended at a local minimum whose chi-square is higher by {chisq_gap:.3}; \
                 the lowest one is reported"
            ),
            Self::RivalRotation { factors, group, hits, starts } => write!(
                f,
                "the best rotation of {}{} was reached from {hits} of {starts} starts, and there are other local \
                 minima. Compare them, or use a target",
                format_name_list(factors),
                format_group_suffix(group)
            ),
            Self::UnstableRotation { factors, group } => write!(
                f,
                "the rotation of {}{} has no sharp minimum, so its estimates have no standard errors. \
                 Try fewer factors, another criterion or a fuller target",
                format_name_list(factors),
                format_group_suffix(group)
            ),
            Self::Undefined { name } => {
                write!(f, "{name} has no finite value at these estimates; check its definition")
            }
            Self::NoScaling => f.write_str(
                "the test's scaling factor is undefined, so the chi-square is not robust. \
                 This happens with small samples and improper solutions",
            ),
            Self::FallbackScaling => f.write_str(
                "the Yuan-Bentler scaling factor is not positive, so the chi-square is scaled by the multivariate \
                 kurtosis of the data. This happens with few degrees of freedom, small samples and improper solutions",
            ),
            Self::NoDesignScaling => f.write_str(
                "the test's scaling factor is undefined, so the chi-square and its indices ignore the sampling design. \
                 Use the test of exact fit or, with complete data, option `estimator = \"mlm\"`",
            ),
            Self::FewClusters { df, parameter_count } => write!(
                f,
                "clusters minus strata number only {df}, for {parameter_count} parameters, so standard errors may be too \
                 small, and no joint test of over {df} restrictions is valid"
            ),
            Self::NoRobustIndices { limit } => write!(
                f,
                "with over {limit} variables, RMSEA, CFI and TLI are not corrected for the missing values, so they \
                 overstate the fit if many are missing. Fit the model again to correct them"
            ),
            Self::NothingToRotate => f.write_str(
                "an orthogonal rotation does nothing to confirmatory factors. \
                 To make them uncorrelated, use option `uncorrelated_factors = true`",
            ),
            Self::CorrelationMatrix { group } => write!(
                f,
                "the matrix{} holds correlations, so read the standardised estimates: the others' standard errors, \
                 and any test of equal parameters, need the standard deviations too",
                format_group_suffix(group)
            ),
            Self::RowsDropped { count, reason } => {
                let rows = if *count == 1 { "row was" } else { "rows were" };
                let reason = match reason {
                    DropReason::NoGroup => "the grouping column is empty",
                    DropReason::NothingObserved => "none of the model's variables is observed",
                    DropReason::Listwise => "a value is missing (listwise deletion)",
                    DropReason::MissingCovariate => "a covariate is missing",
                    DropReason::ZeroWeight => "the weight is 0",
                };
                write!(f, "{count} {rows} left out because {reason}")
            }
            Self::SuspectValue { item, value, count } => write!(
                f,
                "{item} has the value {value} in {count} of its rows, which looks like a code for a missing value \
                 but was analysed as a score"
            ),
            Self::NeverObservedTogether { items: [a, b], group } => write!(
                f,
                "nobody{} has both {a} and {b}, so their covariance is not tested and df is one lower",
                format_group_suffix(group)
            ),
            Self::ConstantInJointRows { items: [a, b], constant_item, group } => write!(
                f,
                "{constant_item} is constant in the rows{} that have both {a} and {b}, as when one is a follow-up \
                 question, so their covariance is not tested and df is one lower",
                format_group_suffix(group)
            ),
            Self::FewJointRows { items: [a, b], count, group } => write!(
                f,
                "too few rows{} have both {a} and {b} ({count}), so their covariance is not tested and df is one lower",
                format_group_suffix(group)
            ),
            Self::FewCategories { items, categories } => write!(
                f,
                "treated as continuous, but with at most {categories} categories: {}. \
                 Consider declaring them ordered",
                format_name_list(items)
            ),
            Self::Kurtosis { kurtosis, z, group } => write!(
                f,
                "Mardia's multivariate kurtosis{} is {kurtosis:.1} (z = {z:.1}), so normal-theory tests and \
                 standard errors may be off. Consider MLR",
                format_group_suffix(group)
            ),
            Self::IndefiniteCorrelations { smallest_eigenvalue, group } => write!(
                f,
                "the correlation matrix{} is not positive definite (smallest eigenvalue {smallest_eigenvalue:.4}). \
                 Merging sparse categories may help",
                format_group_suffix(group)
            ),
            Self::PerfectCorrelation { items: [a, b], group } => write!(
                f,
                "the latent correlation of {a} and {b}{} is estimated at its limit. \
                 Drop one of them or merge sparse categories",
                format_group_suffix(group)
            ),
            Self::OriginalRowsDropped { count } => {
                write!(f, "the rows numbered 0 ({count}) were left out, as the original data of the imputed tables")
            }
            Self::TablesNotConverged { tables } => write!(
                f,
                "the fit did not converge in imputed {}. Only the other tables are pooled, and that requires at \
                 least two",
                format_table_numbers(tables)
            ),
            Self::InadmissibleTables { tables } => write!(
                f,
                "the solution is inadmissible in imputed {}, and is pooled nevertheless. Look for a misspecification \
                 of the model or of the imputation model",
                format_table_numbers(tables)
            ),
            Self::DissimilarFactors { tables } => write!(
                f,
                "a factor in imputed {} has a congruence below .9 with its match in the first table, so the pooled \
                 loadings may mix local minima. Use a target rotation or fewer factors",
                format_table_numbers(tables)
            ),
            Self::IdenticalTables => f.write_str(
                "the imputed tables are identical in the model's variables, so the results are those of one table. \
                 If values were imputed, the standard errors are too small",
            ),
            Self::AuxiliaryWithoutEffect => f.write_str(
                "the model's variables have no missing values, so the auxiliary variables change no estimate",
            ),
            Self::FewLevel2Units { count, parameter_count } => write!(
                f,
                "{count} clusters are few for a level 2 with {parameter_count} parameters, so its standard errors and \
                 chi-square are unreliable. Rely on the test of exact fit, and simplify level 2"
            ),
            Self::LowIntraclassCorrelation { variables, group } => write!(
                f,
                "the intraclass correlation of {}{} is below .02, so there is little to model between clusters. \
                 Consider naming such a variable at level 1 only",
                format_name_list(variables),
                format_group_suffix(group)
            ),
            Self::SingularBetweenCovariance { group } => write!(
                f,
                "the unrestricted between covariances{} are singular, as is common with few clusters or low \
                 intraclass correlations, so the chi-squares tend to be too small. Rely on the test of exact fit",
                format_group_suffix(group)
            ),
            Self::NegativeBetweenVariances { variables } => write!(
                f,
                "residual variances at level 2 are often near zero. If the negative one of {} is small for its \
                 standard error, fix it at 0 under `level: 2`, as in `y ~~ 0*y`",
                format_name_list(variables)
            ),
            Self::SaturatedNotConverged { group } => write!(
                f,
                "the unrestricted covariances{} did not converge, so the chi-square may be too small. \
                 Drop the items that few people answered",
                format_group_suffix(group)
            ),
        }
    }
}
