//! The criterion that a search minimises: the test statistic plus a penalty for each parameter.

use serde::{Deserialize, Serialize};

use crate::numeric::distribution::chi_square_quantile;

/// The probability, under the Bonferroni criterion, of adding any parameter to a correct model.
const FAMILYWISE_ALPHA: f64 = 0.05;

/// By how much a parameter must lower the chi-square to be kept, with N cases and K candidates.
///
/// Under an estimator with a scaled test, the decrease is first divided by the candidate's own scaling factor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Criterion {
    /// The critical value at the level .05/K, so that a correct model is left unchanged in about 95% of samples.
    #[default]
    Bonferroni,
    /// ln N, which gives BIC = T − df·ln N. It takes no account of how many candidates there are.
    Bic,
    /// ln N + ln K (Chen and Chen, 2008, with γ = ½).
    ExtendedBic,
}

const CRITERION_NAMES: [(Criterion, &str); 3] =
    [(Criterion::Bonferroni, "Bonferroni"), (Criterion::Bic, "BIC"), (Criterion::ExtendedBic, "extended-BIC")];

crate::base::named_enum::impl_named_enum!(Criterion, "criterion", CRITERION_NAMES);

impl Criterion {
    /// Returns the penalty for `parameter_count` parameters that are freed as one candidate.
    pub(super) fn compute_penalty(self, parameter_count: usize, n: usize, candidate_count: usize) -> f64 {
        let parameter_count = parameter_count as f64;
        let n = n as f64;
        let candidate_count = candidate_count.max(1) as f64;
        match self {
            Self::Bonferroni => chi_square_quantile(1.0 - FAMILYWISE_ALPHA / candidate_count, parameter_count),
            Self::Bic => parameter_count * n.ln(),
            Self::ExtendedBic => parameter_count * n.ln() + candidate_count.ln(),
        }
    }
}
