//! The methods that define the simulated populations, and the rules that derive a cutoff from their samples.

use serde::{Deserialize, Serialize};

/// The method that defines the populations to sample from. Each method has the fitted model as its level 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CutoffMethod {
    /// Level 0 alone, as in ezCutoffs (Schmalbach, Irmer and Schultze, 2019).
    Null,
    /// The Dynamic Fit Index (McNeish and Wolf, 2023) for confirmatory models: omitted cross-loadings or, with one
    /// factor, omitted residual correlations.
    Dynamic,
    /// Random errors in all correlations, of three sizes (McNeish and Wolf, 2024).
    Discrepancy,
    /// An omitted factor of increasing strength, which free cross-loadings cannot absorb. Not a published method.
    OmittedFactor,
    /// Omitted residual correlations between items of different factors. Not a published method.
    OmittedResiduals,
    /// The cutoff that best separates the model from a specified alternative model (Groskurth, Bhaktha and Lechner).
    Roc,
    /// Level 0 from the observed rows, transformed to fit the model (Bollen and Stine, 1992).
    Bootstrap,
}

const METHOD_NAMES: [(CutoffMethod, &str); 7] = [
    (CutoffMethod::Null, "null"),
    (CutoffMethod::Dynamic, "dynamic"),
    (CutoffMethod::Discrepancy, "discrepancy"),
    (CutoffMethod::OmittedFactor, "omitted-factor"),
    (CutoffMethod::OmittedResiduals, "omitted-residuals"),
    (CutoffMethod::Roc, "roc"),
    (CutoffMethod::Bootstrap, "bootstrap"),
];

crate::base::named_enum::impl_named_enum!(CutoffMethod, "method", METHOD_NAMES);

impl CutoffMethod {
    pub(super) fn default_replications(self) -> usize {
        match self {
            Self::Null | Self::Roc | Self::Bootstrap => 1000,
            Self::Dynamic | Self::Discrepancy | Self::OmittedFactor | Self::OmittedResiduals => 500,
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Null => "the model alone (Schmalbach, Irmer and Schultze, 2019)",
            Self::Dynamic => "Dynamic Fit Index (McNeish and Wolf, 2023)",
            Self::Discrepancy => "direct discrepancy (McNeish and Wolf, 2024)",
            Self::OmittedFactor => "an omitted factor (not a published method)",
            Self::OmittedResiduals => "omitted residual correlations (not a published method)",
            Self::Roc => "ROC analysis against a rival (Groskurth, Bhaktha and Lechner)",
            Self::Bootstrap => "bootstrap (Bollen and Stine, 1992)",
        }
    }
}

/// The rule that derives the cutoff of a misspecified level from its samples and those of level 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CutoffRule {
    /// `2024`: the highest sensitivity, from 95% down to 50%, at which at most 5% of true models are rejected.
    #[default]
    #[serde(rename = "2024")]
    Revised,
    /// `original`: a sensitivity of 95% with under 5% of true models rejected, or else 90% with under 10%.
    Original,
}

const RULE_NAMES: [(CutoffRule, &str); 2] = [(CutoffRule::Revised, "2024"), (CutoffRule::Original, "original")];

crate::base::named_enum::impl_named_enum!(CutoffRule, "rule", RULE_NAMES);
