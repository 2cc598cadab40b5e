//! The classification of a modification index by its significance and power (Saris, Satorra and van der Veld, 2009).

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::spec::Op;
use crate::numeric::distribution::{chi_square_quantile, noncentral_sf, normal_cdf};

const ALPHA: f64 = 0.05;
const HIGH_POWER_THRESHOLD: f64 = 0.8;
/// The normal deviate of a two-sided test at level `ALPHA`.
const CRITICAL_DEVIATE: f64 = 1.959_963_984_540_054;

/// Whether a parameter is wrongly fixed, judged by its index, its expected change and the power of its test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Misspecification {
    /// Significant although power is low.
    Misspecified,
    /// Significant with high power, and the expected change is large enough to matter.
    MisspecifiedByEpc,
    /// Not significant although power is high.
    Fine,
    /// Significant with high power, but the expected change is too small to matter.
    FineByEpc,
    /// Not significant, and power is low.
    Inconclusive,
}

impl Misspecification {
    pub(super) fn new(statistic: f64, df: usize, power: f64, is_change_substantial: bool) -> Self {
        match (statistic > compute_critical_value(df), power > HIGH_POWER_THRESHOLD) {
            (true, false) => Self::Misspecified,
            (true, true) if is_change_substantial => Self::MisspecifiedByEpc,
            (true, true) => Self::FineByEpc,
            (false, true) => Self::Fine,
            (false, false) => Self::Inconclusive,
        }
    }

    /// Whether the parameter is judged to be wrongly fixed, on either ground.
    pub fn is_misspecified(self) -> bool {
        matches!(self, Self::Misspecified | Self::MisspecifiedByEpc)
    }
}

impl fmt::Display for Misspecification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Misspecified => "misspecified",
            Self::MisspecifiedByEpc => "misspecified (EPC)",
            Self::Fine => "fine",
            Self::FineByEpc => "fine (EPC)",
            Self::Inconclusive => "inconclusive",
        })
    }
}

/// Returns the smallest substantial standardised change of a parameter with the operator `op`.
pub(super) fn get_min_substantial_change(op: Op) -> f64 {
    if op == Op::Loading { 0.4 } else { 0.1 }
}

fn compute_critical_value(df: usize) -> f64 {
    if df == 1 { CRITICAL_DEVIATE.powi(2) } else { chi_square_quantile(1.0 - ALPHA, df as f64) }
}

pub(super) fn compute_power(df: usize, noncentrality: f64) -> f64 {
    if df > 1 {
        return noncentral_sf(compute_critical_value(df), df as f64, noncentrality);
    }
    let shift = noncentrality.sqrt();
    normal_cdf(shift - CRITICAL_DEVIATE) + normal_cdf(-shift - CRITICAL_DEVIATE)
}
