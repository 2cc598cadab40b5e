//! The result of a rotation, and the description of its method.

use std::fmt;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::align;
use super::search::MIN_CONVERGENCE_COUNT;

/// A local minimum competes with the best if its value exceeds the best by at most this fraction.
const COMPETING_VALUE_TOLERANCE: f64 = 0.005;
/// Two solutions differ materially if some loading differs by more than this.
const MIN_LOADING_DIFFERENCE: f64 = 0.2;

/// The best rotation found of an unrotated matrix A.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rotated {
    /// The transformation W, including the reordering and reflection of the factors.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub transformation: DMatrix<f64>,
    /// The pattern loadings, AW.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub loadings: DMatrix<f64>,
    /// The factor correlations, (WᵀW)⁻¹.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub correlations: DMatrix<f64>,
    /// The column of the general factor, under a bifactor criterion or target.
    pub general: Option<usize>,
    /// The criterion, at the weighted loadings if rows are weighted. Zero for the echelon form.
    pub value: f64,
    /// Whether the descent ended at a stationary point.
    pub converged: bool,
    /// The number of starts. It is 1 for a single factor and for the echelon form.
    pub starts: usize,
    /// The number of starts that reached this minimum.
    pub hits: usize,
    /// Up to seven other local minima, lowest first.
    pub rivals: Vec<Rival>,
}

/// A local minimum other than the best.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rival {
    /// The value of the criterion.
    pub value: f64,
    /// The number of starts that reached it.
    pub hits: usize,
    /// Its pattern loadings.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub loadings: DMatrix<f64>,
    /// Its factor correlations.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub correlations: DMatrix<f64>,
}

impl Rotated {
    /// Reorders and reflects the factors of this and of the other local minima by a signed `permutation`.
    pub(crate) fn permute(&mut self, permutation: &DMatrix<f64>) {
        self.transformation *= permutation;
        let rivals = self.rivals.iter_mut().map(|rival| (&mut rival.loadings, &mut rival.correlations));
        for (loadings, correlations) in rivals.chain([(&mut self.loadings, &mut self.correlations)]) {
            *loadings *= permutation;
            *correlations = permutation.tr_mul(correlations) * permutation;
        }
    }

    /// Whether the solution is ambiguous: fewer than three starts reached it, or another local minimum within 0.5% of
    /// its value differs from it by more than .2 in some loading.
    pub fn is_doubtful(&self) -> bool {
        let competes = |rival: &Rival| {
            rival.value - self.value <= COMPETING_VALUE_TOLERANCE * self.value.abs() + 1e-12
                && align(&rival.loadings, &self.loadings).is_ok_and(|aligned| {
                    (&rival.loadings * aligned.matrix() - &self.loadings).amax() > MIN_LOADING_DIFFERENCE
                })
        };
        self.hits < MIN_CONVERGENCE_COUNT.min(self.starts) || self.rivals.iter().any(competes)
    }
}

/// The criterion and options of a rotation, as a methods section reports them.
///
/// ```
/// let method = esem::rotation::Rotation::default().kaiser().describe();
/// assert_eq!(method.to_string(), "oblique Geomin (epsilon = 0.001), Kaiser weights, at least 30 random starts");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RotationMethod {
    /// The criterion's name, or `None` for the echelon form.
    pub criterion: Option<String>,
    /// Its constants, by name.
    pub constants: Vec<(String, f64)>,
    /// Whether the factors are kept uncorrelated.
    pub orthogonal: bool,
    /// Whether rows have Kaiser's weights.
    pub kaiser: bool,
    /// The minimum number of random starts. Zero for the echelon form.
    pub starts: usize,
}

impl fmt::Display for RotationMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(criterion) = &self.criterion else {
            return f.write_str("none (echelon form)");
        };
        write!(f, "{} {criterion}", if self.orthogonal { "orthogonal" } else { "oblique" })?;
        if !self.constants.is_empty() {
            let constants: Vec<_> = self.constants.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            write!(f, " ({})", constants.join(", "))?;
        }
        if self.kaiser {
            f.write_str(", Kaiser weights")?;
        }
        write!(f, ", at least {} random start{}", self.starts, if self.starts == 1 { "" } else { "s" })
    }
}
