//! Derivatives of the moments as sums of symmetric rank-2 matrices.

use nalgebra::DMatrix;

/// One symmetric rank-2 term of a parameter's derivative. It contributes `scale`·(abᵀ + baᵀ) to the derivative of Σ,
/// and `scale`·a times the mean of b to that of the means.
///
/// `a` and `b` are indices of vectors: first the p unit vectors, whose mean is 0, then the columns of
/// [`Derivatives::basis`], whose means are [`Derivatives::levels`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the formula above defines the fields")]
pub struct Dyad {
    /// The index among the group's [parameters](super::Model::group_parameters).
    pub parameter: usize,
    pub a: usize,
    pub b: usize,
    pub scale: f64,
}

impl Dyad {
    /// Creates a term from its fields.
    pub fn new(parameter: usize, a: usize, b: usize, scale: f64) -> Self {
        Self { parameter, a, b, scale }
    }
}

/// The derivatives of one group's continuous moments.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Derivatives {
    /// A row per variable and a column per vector.
    pub basis: DMatrix<f64>,
    /// The mean that belongs to each column of `basis`; all zero without a mean structure.
    pub levels: Vec<f64>,
    /// The rank-2 terms of the derivatives with respect to all parameters.
    pub dyads: Vec<Dyad>,
}

impl Derivatives {
    /// Creates the derivatives from their fields.
    pub fn new(basis: DMatrix<f64>, levels: Vec<f64>, dyads: Vec<Dyad>) -> Self {
        Self { basis, levels, dyads }
    }
}
