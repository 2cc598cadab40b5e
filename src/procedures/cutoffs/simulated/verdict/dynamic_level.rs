//! The level of the Dynamic Fit Index that a confirmatory model reaches.

use serde::{Deserialize, Serialize};

use crate::procedures::cutoffs::{CutoffMethod, Cutoffs, MisfitLevel};

/// The position of a fit among the levels of the Dynamic Fit Index, by the majority of the indices that have cutoffs.
///
/// The levels' misfit depends on the model, so they are not comparable across models. A level most of whose fits
/// failed or were Heywood cases is ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum DynamicLevel {
    /// The cutoffs of this level are met, and those of no lower one.
    Met {
        /// 0 for the model itself.
        level: usize,
    },
    /// No level's cutoffs are met.
    Exceeded {
        /// The highest level that was evaluated.
        level: usize,
    },
}

impl Cutoffs {
    pub(super) fn find_dynamic_level(&self) -> Option<DynamicLevel> {
        if self.method != CutoffMethod::Dynamic {
            return None;
        }
        let mut highest = None;
        for level in self.levels.iter().filter(|level| level.is_usable()) {
            match self.is_met_by_majority(level) {
                Some(true) => return Some(DynamicLevel::Met { level: level.level }),
                Some(false) => highest = Some(DynamicLevel::Exceeded { level: level.level }),
                None => {}
            }
        }
        highest
    }

    /// Returns `None` if no index has both a value and a cutoff at `level`.
    fn is_met_by_majority(&self, level: &MisfitLevel) -> Option<bool> {
        let outcomes = self.indices.iter().zip(&level.cutoffs).filter_map(|(index, cutoff)| index.meets(cutoff.value));
        let outcomes: Vec<bool> = outcomes.collect();
        (!outcomes.is_empty()).then(|| 2 * outcomes.iter().filter(|&&is_met| is_met).count() > outcomes.len())
    }
}
