//! The maximum sizes of models, data and simulations. A larger job fails with
//! [`Error::TooLarge`](crate::Error::TooLarge) before its memory is allocated.

/// Observed variables in one model.
pub const ITEMS: usize = 2_000;
/// Factors in one model.
pub const FACTORS: usize = 200;
/// Free parameters of one group.
pub const PARAMETERS: usize = 12_000;
/// Groups in one analysis.
pub const GROUPS: usize = 1_000;
/// Categories of one ordinal item.
pub const CATEGORIES: usize = 50;
/// Distinct sample moments of one group, where the estimator needs their covariance matrix.
pub const MOMENTS: usize = 16_000;
/// Variables up to which the scaled test and robust indices of incomplete data invert the saturated model's
/// information. A larger model gets approximations that need no such matrix.
pub const ROBUST_FIML_ITEMS: usize = 100;
/// The observed variables of a two-level model, counted once at each level that names them.
pub const TWO_LEVEL_VARIABLES: usize = 120;
/// Sample moments times free parameters, summed over the groups, for the standard errors of residuals and the tests
/// that depend on them. Their matrices then take about 1.5 GB.
pub const RESIDUAL_DERIVATIVES: usize = 30_000_000;
/// Sample moments of all groups, or rows if those are fewer, for the tests that factor a matrix of that order.
pub const TEST_MATRIX_ORDER: usize = 3_500;
/// Pairs of variables, over all groups, that are candidates for modification indices or a search.
pub const CANDIDATES: usize = 1_000_000;
/// Depth of brackets and calls in one expression.
pub const NESTING: usize = 100;
/// Cells of one study design.
pub const DESIGN_CELLS: usize = 1_000_000;
/// Models that one study fits to each sample.
pub const STUDY_MODELS: usize = 1_000;
/// Replications of one simulation or cell.
pub const REPLICATIONS: usize = 10_000_000;
/// Starts of one extraction or rotation, and steps of one search.
pub const STARTS: usize = 100_000;
/// Estimates times replications of one bootstrap, which then holds 2 GB.
pub const BOOTSTRAP_VALUES: usize = 250_000_000;
/// Cases of one simulated sample. With more, a refit's convergence error would affect its chi-square.
pub const SIMULATED_CASES: usize = 100_000_000;
/// Values of one simulated data set, or of the indices in one simulation of cutoffs. They then take 800 MB.
pub const SIMULATED_CELLS: usize = 100_000_000;
/// The memory budget of all threads of one simulation of cutoffs. A larger model runs on fewer threads.
pub(crate) const THREAD_BYTES: usize = 1_000_000_000;
