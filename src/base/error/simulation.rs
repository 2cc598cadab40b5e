//! Errors in the specification of a population.

/// A population cannot be simulated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimulationError {
    /// A parameter of a population's syntax has no value.
    #[error("`{term}` has no value, which a population needs; write one before the name, as in `0.5*`")]
    #[non_exhaustive]
    NoValue {
        /// The parameter.
        term: String,
    },
    /// The values of a population contradict its labels, constraints or each other.
    #[error("the population's values do not satisfy `{restriction}`; change them or remove it")]
    #[non_exhaustive]
    Contradiction {
        /// The restriction that is violated.
        restriction: String,
    },
    /// A variable's predictors explain more than all of its variance.
    #[error(
        "`{variable}` would have the negative (residual) variance {variance:.4}; lower its loadings or paths, \
         or state a positive residual variance"
    )]
    #[non_exhaustive]
    NegativeVariance {
        /// The item or factor.
        variable: String,
        /// The implied (residual) variance.
        variance: f64,
    },
    /// A covariance matrix of the population is not positive definite.
    #[error(
        "{matrix} is not positive definite: the fault lies with {}; lower their covariances or raise their variances",
        variables.join(", ")
    )]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The name of the matrix.
        matrix: &'static str,
        /// The variables that contribute most to the violation.
        variables: Vec<String>,
    },
    /// The paths form a loop that has no equilibrium.
    #[error("the population's paths form a loop that determines no variances; weaken or remove one of its paths")]
    Loop,
    /// Fleishman's polynomial cannot produce this combination of skewness and kurtosis.
    #[error(
        "`{item}` cannot be given skewness {skewness} with excess kurtosis {kurtosis}; \
         the kurtosis must lie between about 1.6 × skewness² − 1.15 and 100"
    )]
    #[non_exhaustive]
    ImpossibleShape {
        /// The item.
        item: String,
        /// The requested skewness.
        skewness: f64,
        /// The requested excess kurtosis.
        kurtosis: f64,
    },
    /// The correlation is unattainable with the skewness and kurtosis of the two items.
    #[error(
        "`{first}` and `{second}` cannot correlate {correlation:.3} with their skewness and kurtosis; lessen either"
    )]
    #[non_exhaustive]
    ImpossibleCorrelation {
        /// The first item.
        first: String,
        /// The second item.
        second: String,
        /// The requested correlation.
        correlation: f64,
    },
    /// A name is not one of the population's items.
    #[error(
        "the population has no item `{name}`{}",
        nearest.as_ref().map_or_default(|nearest| format!("; did you mean `{nearest}`?"))
    )]
    #[non_exhaustive]
    UnknownItem {
        /// The specified name.
        name: String,
        /// The most similar item name.
        nearest: Option<String>,
    },
    /// The error occurs in one of several groups.
    #[error("in group {group}: {cause}")]
    #[non_exhaustive]
    InGroup {
        /// The group's label.
        group: String,
        /// The error in that group.
        cause: Box<super::Error>,
    },
}
