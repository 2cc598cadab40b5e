//! Changes in CFI, RMSEA and SRMR between two steps of a measurement invariance analysis, and Chen's (2007) cutoffs.

use serde::{Deserialize, Serialize};

use super::InvarianceLevel;
use crate::fit_index::IndexSet;
use crate::procedures::comparison::ComparedModel;

/// Chen's stricter cutoffs apply up to this total sample size, in groups of unequal size.
const MAX_SMALL_SAMPLE_SIZE: usize = 300;

/// A step's indices minus those of the step that it is tested against. `None` means undefined.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexChange {
    /// The change in CFI.
    pub cfi: Option<f64>,
    /// The change in RMSEA.
    pub rmsea: Option<f64>,
    /// The change in SRMR.
    pub srmr: Option<f64>,
    /// Whether the rule of thumb of Chen (2007) rejects the step. It covers the metric, scalar and strict steps.
    pub exceeds_rule_of_thumb: Option<bool>,
}

/// The cutoffs of Chen (2007): a step is rejected if CFI decreases by `cfi` and RMSEA or SRMR increases by its cutoff.
#[derive(Clone, Copy)]
pub(super) struct ChenCutoffs {
    pub cfi: f64,
    pub rmsea: f64,
    pub metric_srmr: f64,
    pub srmr: f64,
}

impl ChenCutoffs {
    pub fn from_group_sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        let sizes: Vec<usize> = sizes.into_iter().collect();
        if sizes.iter().sum::<usize>() <= MAX_SMALL_SAMPLE_SIZE && sizes.iter().any(|&size| size != sizes[0]) {
            Self { cfi: 0.005, rmsea: 0.010, metric_srmr: 0.025, srmr: 0.005 }
        } else {
            Self { cfi: 0.010, rmsea: 0.015, metric_srmr: 0.030, srmr: 0.010 }
        }
    }
}

impl IndexChange {
    pub(super) fn new(
        level: InvarianceLevel,
        previous: &ComparedModel,
        model: &ComparedModel,
        cutoffs: ChenCutoffs,
    ) -> Self {
        let (Some(from), Some(to)) = (previous.shown_indices(), model.shown_indices()) else { return Self::default() };
        let change = Self::from_index_sets(from, to);
        let srmr_cutoff = match level {
            _ if from.df == to.df => return change,
            InvarianceLevel::Metric => cutoffs.metric_srmr,
            InvarianceLevel::Scalar | InvarianceLevel::Strict => cutoffs.srmr,
            _ => return change,
        };
        let is_at_least = |value: Option<f64>, cutoff: f64| value.is_some_and(|value| value >= cutoff);
        let has_rmsea_or_srmr_increase =
            is_at_least(change.rmsea, cutoffs.rmsea) || is_at_least(change.srmr, srmr_cutoff);
        Self {
            exceeds_rule_of_thumb: change.cfi.map(|cfi| cfi <= -cutoffs.cfi && has_rmsea_or_srmr_increase),
            ..change
        }
    }

    /// Returns `to` minus `from`. The CFI and RMSEA changes are `None` if the sets use different statistic types
    /// (`version`: unscaled, scaled or robust).
    fn from_index_sets(from: &IndexSet, to: &IndexSet) -> Self {
        let subtract = |index: fn(&IndexSet) -> Option<f64>| Some(index(to)? - index(from)?);
        let is_same_version = from.version == to.version;
        Self {
            cfi: if is_same_version { subtract(|set| set.cfi) } else { None },
            rmsea: if is_same_version { subtract(|set| set.rmsea) } else { None },
            srmr: subtract(|set| set.srmr),
            exceeds_rule_of_thumb: None,
        }
    }
}
