//! Deserialising the matrices of public types from input that may be corrupt.

use nalgebra::DMatrix;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::base::stored::Storable;

/// Reads nalgebra's serialised form of a matrix. Nalgebra's own deserialiser multiplies the dimensions unchecked.
pub(crate) fn deserialize_matrix<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DMatrix<f64>, D::Error> {
    DMatrix::from_stored(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)
}
