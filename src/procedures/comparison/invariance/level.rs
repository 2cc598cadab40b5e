//! The levels of measurement invariance and their equality constraints.

use serde::{Deserialize, Serialize};

use crate::model::Equal;

/// A step of an invariance analysis. Each keeps the equalities of the steps before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum InvarianceLevel {
    /// `configural`: the same pattern, with no equalities.
    Configural,
    /// `thresholds`: equal thresholds of ordinal items. It is the first part of `Metric`.
    Thresholds,
    /// `metric`: equal loadings, and thresholds.
    Metric,
    /// `scalar`: equal intercepts.
    Scalar,
    /// `strict`: equal residual variances.
    Strict,
    /// `covariances`: equal variances and covariances of the factors.
    Covariances,
    /// `means`: equal factor means.
    Means,
}

const LEVEL_NAMES: [(InvarianceLevel, &str); 7] = [
    (InvarianceLevel::Configural, "configural"),
    (InvarianceLevel::Thresholds, "thresholds"),
    (InvarianceLevel::Metric, "metric"),
    (InvarianceLevel::Scalar, "scalar"),
    (InvarianceLevel::Strict, "strict"),
    (InvarianceLevel::Covariances, "covariances"),
    (InvarianceLevel::Means, "means"),
];

crate::base::named_enum::impl_named_enum!(InvarianceLevel, "step", LEVEL_NAMES);

impl InvarianceLevel {
    /// The steps that follow the configural one by default.
    pub(super) const DEFAULT_LEVELS: [Self; 5] =
        [Self::Metric, Self::Scalar, Self::Strict, Self::Covariances, Self::Means];

    /// The classes of parameters that this step adds to those held equal by earlier steps.
    pub(super) fn equality_classes(self) -> &'static [Equal] {
        match self {
            Self::Configural => &[],
            Self::Thresholds => &[Equal::Thresholds],
            Self::Metric => &[Equal::Thresholds, Equal::Loadings],
            Self::Scalar => &[Equal::Intercepts],
            Self::Strict => &[Equal::Residuals],
            Self::Covariances => &[Equal::FactorVariances, Equal::FactorCovariances],
            Self::Means => &[Equal::Means],
        }
    }

    /// Returns the step that holds `class` equal on request, or `None` if a step holds it equal by default.
    pub(super) fn from_optional_class(class: Equal) -> Option<Self> {
        match class {
            Equal::ResidualCovariances => Some(Self::Strict),
            Equal::Regressions => Some(Self::Covariances),
            _ => None,
        }
    }

    /// The steps without which this one's parameters are not on a common scale.
    pub(super) fn prerequisites(self) -> &'static [Self] {
        match self {
            Self::Configural | Self::Metric => &[],
            Self::Means => &[Self::Metric, Self::Scalar],
            _ => &[Self::Metric],
        }
    }

    pub(super) fn requires_means(self) -> bool {
        matches!(self, Self::Scalar | Self::Means)
    }
}
