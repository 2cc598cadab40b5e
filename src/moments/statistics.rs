//! The test statistics and moments of a converged fit, from which fit indices are computed.

use serde::{Deserialize, Serialize};

use crate::moments::{ClusterLevel, Layout, Moments};

/// The convention for using N or N − 1. Least squares use N − 1 per group under all three.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Convention {
    /// T = N·F, and N − 1 in RMSEA, Mc and gamma hat.
    #[default]
    Standard,
    /// N throughout, as in lavaan and Mplus.
    Lavaan,
    /// N − 1 throughout, as in LISREL, EQS and Amos.
    Wishart,
}

const CONVENTION_NAMES: [(Convention, &str); 3] =
    [(Convention::Standard, "standard"), (Convention::Lavaan, "lavaan"), (Convention::Wishart, "wishart")];

crate::base::named_enum::impl_named_enum!(Convention, "convention", CONVENTION_NAMES);

/// The kind of discrepancy that an estimator minimises.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Family {
    /// Minus twice a mean log-likelihood ratio.
    Likelihood,
    /// A weighted sum of squared residuals.
    LeastSquares,
}

impl Convention {
    /// [`FitStatistics::noncentrality_divisor`] from the counts alone.
    pub(crate) fn noncentrality_divisor(self, family: Family, n: usize, groups: usize) -> f64 {
        if (self, family) == (Self::Lavaan, Family::Likelihood) { n as f64 } else { n.saturating_sub(groups) as f64 }
    }

    /// Returns n or n − 1: the factor of a group's discrepancy and information, and the divisor of its continuous
    /// covariances.
    pub fn multiplier(self, family: Family, n: usize) -> f64 {
        n as f64 - f64::from(self == Self::Wishart || family == Family::LeastSquares)
    }
}

/// A chi-square test of a model against the saturated one.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Test {
    /// T, the groups' discrepancies times their multipliers.
    pub statistic: f64,
    /// The degrees of freedom.
    pub df: usize,
    /// The correction of T for non-normality or an inefficient weight matrix, if the estimator has one.
    pub scaling: Option<Scaling>,
    /// The statistic from which the robust indices of incomplete or ordinal data are computed.
    pub corrected: Option<Corrected>,
}

/// The scaled statistic is T / `factor` + `shift`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scaling {
    /// The scaling correction factor.
    pub factor: f64,
    /// `Some` if the variance is matched as well as the mean (Asparouhov and Muthén, 2010).
    pub shift: Option<f64>,
    /// Whether `factor` is the saturated model's, because the model's own estimate of it was not positive.
    #[serde(default)]
    pub is_fallback: bool,
}

/// The complete-data ML statistic between the saturated and the fitted moments, whose expectation
/// under the model is `factor` times df (Savalei, 2021; Zhang and Savalei, 2023).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Corrected {
    /// The statistic.
    pub statistic: f64,
    /// Its scaling factor.
    pub factor: f64,
    /// For ordinal items, the mean factor of the sample correlations, which is the same for every model of the data.
    #[serde(default)]
    pub saturated_factor: Option<f64>,
}

impl Test {
    /// An unscaled test.
    pub fn new(statistic: f64, df: usize) -> Self {
        Self { statistic, df, scaling: None, corrected: None }
    }

    /// The statistic to compare with the chi-square distribution: the scaled one, if there is one.
    pub fn chi_square(&self) -> f64 {
        self.scaled().unwrap_or(self.statistic)
    }

    /// The scaled statistic, if the test has a scaling.
    pub fn scaled(&self) -> Option<f64> {
        self.scaling.map(|scaling| self.statistic / scaling.factor + scaling.shift.unwrap_or(0.0))
    }
}

/// One group's part of [`FitStatistics`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupStatistics {
    /// The variables and which moments they have.
    pub layout: Layout,
    /// The number of cases.
    pub n: usize,
    /// The discrepancy F at the estimates.
    pub discrepancy: f64,
    /// The sample's moments; for incomplete data, their unrestricted estimates.
    pub sample: Moments,
    /// The moments that the model implies.
    pub implied: Moments,
    /// The discrepancy of moments that are all zero except for the implied means. Least squares only.
    pub total_discrepancy: Option<f64>,
}

/// The tests of one level of a two-level model, with the other level saturated (Ryu and West, 2009).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelTest {
    /// The test of the level's model.
    pub test: Test,
    /// The test of the model in which the level's variables are uncorrelated.
    pub baseline: Option<Test>,
}

/// The part of [`FitStatistics`] that only a two-level fit has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelStatistics {
    /// For each group, the number of rows in each of its clusters.
    pub cluster_sizes: Vec<Vec<usize>>,
    /// The tests of level 1. `None` if a constraint connects the levels, or the refit did not converge.
    pub within: Option<LevelTest>,
    /// The tests of level 2, likewise.
    pub between: Option<LevelTest>,
}

impl LevelStatistics {
    /// The number of clusters in all groups.
    pub fn cluster_count(&self) -> usize {
        self.cluster_sizes.iter().map(Vec::len).sum()
    }

    /// The tests of `level`.
    pub fn test(&self, level: ClusterLevel) -> Option<LevelTest> {
        match level {
            ClusterLevel::Within => self.within,
            ClusterLevel::Between => self.between,
        }
    }
}

/// The results of a converged fit that fit indices are computed from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FitStatistics {
    /// The convention for using N or N − 1.
    pub convention: Convention,
    /// The kind of estimator.
    pub family: Family,
    /// The number of free parameters, net of all constraints.
    pub free_parameters: usize,
    /// The test of the model.
    pub test: Test,
    /// The test of the model in which all variables are uncorrelated.
    pub baseline: Option<Test>,
    /// The model's log-likelihood, given any covariates.
    pub log_likelihood: Option<f64>,
    /// The saturated model's log-likelihood, given any covariates.
    pub saturated_log_likelihood: Option<f64>,
    /// Each group's size and moments.
    pub groups: Vec<GroupStatistics>,
    /// The clusters and the tests of each level, if the model has two levels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub levels: Option<LevelStatistics>,
}

impl FitStatistics {
    /// The number of cases in all groups.
    pub fn n(&self) -> usize {
        self.groups.iter().map(|group| group.n).sum()
    }

    /// The divisor of T − df in RMSEA, Mc and gamma hat: N, or N minus the number of groups.
    pub fn noncentrality_divisor(&self) -> f64 {
        self.convention.noncentrality_divisor(self.family, self.n(), self.groups.len())
    }

    /// Each group's contribution to the unscaled chi-square, in the order of [`groups`](Self::groups).
    pub fn group_chi_squares(&self) -> impl Iterator<Item = f64> + '_ {
        self.groups.iter().map(|group| self.convention.multiplier(self.family, group.n) * group.discrepancy)
    }
}
