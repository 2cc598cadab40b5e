//! The options that determine the parameters that a specification leaves unspecified.

use serde::{Deserialize, Serialize};

use crate::model::parameter_table::Parameterization;
use crate::model::spec::Term;

/// The constraint that sets the scale of a confirmatory factor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FactorScale {
    /// The first indicator's loading is 1.
    #[default]
    Marker,
    /// The factor's (residual) variance is 1.
    UnitVariance,
}

/// The parameters that are added to a model by default. It parses from and prints as `sem`, `growth` or `none`.
///
/// ```
/// use esem::{Analysis, Data, Spec, model::Defaults};
///
/// let spec = Spec::parse("i =~ 1*t1 + 1*t2 + 1*t3 + 1*t4; s =~ 0*t1 + 1*t2 + 2*t3 + 3*t4")?;
/// let fit = Analysis::new(spec).defaults(Defaults::Growth).fit(&Data::from_path("tests/data/growth.csv")?)?;
/// assert!(fit.estimate("s ~ 1").is_some_and(|mean| mean.free));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Defaults {
    /// Those of lavaan's `sem()` and `cfa()`: markers, (residual) variances, covariances of exogenous factors and of
    /// outcomes, and intercepts of observed variables.
    #[default]
    Sem,
    /// Those of lavaan's `growth()`: as for `Sem`, but with a mean structure in which the factors' means are free and
    /// the intercepts of observed variables are 0.
    Growth,
    /// Those of lavaan's `lavaan()`: no marker, and every unspecified variance and covariance is 0. Unspecified
    /// intercepts are 0 too, unless the model has no intercept. Thresholds and exploratory blocks keep their defaults.
    None,
}

crate::base::named_enum::impl_named_enum!(
    Defaults,
    "defaults",
    [(Defaults::Sem, "sem"), (Defaults::Growth, "growth"), (Defaults::None, "none")],
    aliases = [(Defaults::Sem, "cfa"), (Defaults::None, "lavaan")]
);

/// A class of parameters to hold equal across groups and occasions. It parses from and prints as lavaan's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Equal {
    /// `loadings`. Factor variances that are otherwise fixed at 1 become free after the first group.
    Loadings,
    /// `intercepts` of observed variables. The factor means become free after the first group.
    Intercepts,
    /// `thresholds`. Ordinal items' intercepts and scales become free after the first group, as far as identified.
    Thresholds,
    /// `residuals`: the residual variances of observed variables.
    Residuals,
    /// `residual.covariances` of observed variables.
    ResidualCovariances,
    /// `lv.variances`.
    FactorVariances,
    /// `lv.covariances`.
    FactorCovariances,
    /// `means` of factors.
    Means,
    /// `regressions`.
    Regressions,
}

const EQUAL_NAMES: [(Equal, &str); 9] = [
    (Equal::Loadings, "loadings"),
    (Equal::Intercepts, "intercepts"),
    (Equal::Thresholds, "thresholds"),
    (Equal::Residuals, "residuals"),
    (Equal::ResidualCovariances, "residual.covariances"),
    (Equal::FactorVariances, "lv.variances"),
    (Equal::FactorCovariances, "lv.covariances"),
    (Equal::Means, "means"),
    (Equal::Regressions, "regressions"),
];

crate::base::named_enum::impl_named_enum!(Equal, "equal", EQUAL_NAMES);

/// The options of a compilation.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ModelOptions {
    pub defaults: Defaults,
    /// Whether the default covariances of factors, except within an exploratory block, are fixed at 0.
    pub uncorrelated_factors: bool,
    pub factor_scale: FactorScale,
    pub parameterization: Parameterization,
    pub equal: Vec<Equal>,
    /// Parameters that `equal` leaves free.
    pub partial: Vec<Term>,
    /// Whether the residual variances of exploratory items are kept at or above zero.
    pub bounded: bool,
    /// For each factor or block that repeats, its name on every occasion.
    pub repeated: Vec<Vec<String>>,
    /// Whether a repeated item's residuals on different occasions are uncorrelated unless written.
    pub uncorrelated_repeats: bool,
    /// Whether `equal` frees a factor variance or mean that the specification fixes only to identify the model, as it
    /// frees one that a default fixes.
    pub frees_written_scales: bool,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self {
            defaults: Defaults::default(),
            uncorrelated_factors: false,
            factor_scale: FactorScale::default(),
            parameterization: Parameterization::default(),
            equal: Vec::new(),
            partial: Vec::new(),
            bounded: true,
            repeated: Vec::new(),
            uncorrelated_repeats: false,
            frees_written_scales: false,
        }
    }
}
