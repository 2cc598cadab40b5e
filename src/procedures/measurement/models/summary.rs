//! Summary statistics of a pattern of loadings.

use serde::{Deserialize, Serialize};

use crate::analysis::GroupFit;
use crate::model::spec::Op;
use crate::procedures::measurement::Key;

/// The magnitudes of one group's standardised loadings and factor correlations. `None` means not estimated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoadingSummary {
    /// The mean absolute value of the loadings that the key specifies.
    pub mean_main: Option<f64>,
    /// That of the loadings on the general factor.
    pub mean_general: Option<f64>,
    /// That of the cross-loadings.
    pub mean_cross: Option<f64>,
    /// The largest absolute cross-loading.
    pub largest_cross: Option<f64>,
    /// The mean absolute correlation among the key's factors.
    pub mean_correlation: Option<f64>,
}

fn compute_mean(magnitudes: &[Option<f64>]) -> Option<f64> {
    let sum = magnitudes.iter().copied().sum::<Option<f64>>()?;
    (!magnitudes.is_empty()).then(|| sum / magnitudes.len() as f64)
}

impl LoadingSummary {
    pub(super) fn new(group: &GroupFit, key: &Key) -> Self {
        let [mut main, mut general, mut cross, mut correlations] = [const { Vec::new() }; 4];
        for row in group.parameters().iter().filter(|row| row.free) {
            let lhs = &row.term.lhs;
            let rhs = &row.term.rhs;
            let magnitudes = match (row.term.op, key.items_of(lhs)) {
                (Op::Loading, None) => &mut general,
                (Op::Loading, Some(items)) if items.contains(rhs) => &mut main,
                (Op::Loading, Some(_)) => &mut cross,
                (Op::Covariance, Some(_)) if lhs != rhs && key.items_of(rhs).is_some() => &mut correlations,
                _ => continue,
            };
            magnitudes.push(row.standardised.map(|estimate| estimate.value.abs()));
        }
        Self {
            mean_main: compute_mean(&main),
            mean_general: compute_mean(&general),
            mean_cross: compute_mean(&cross),
            largest_cross: cross.into_iter().flatten().reduce(f64::max),
            mean_correlation: compute_mean(&correlations),
        }
    }
}
