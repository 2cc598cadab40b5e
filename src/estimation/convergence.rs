//! The convergence status of an estimation.

use serde::{Deserialize, Serialize};

/// The outcome of the search for a minimum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Convergence {
    /// Whether the norm of the gradient, in the metric of the inverse information, is below the tolerance.
    pub converged: bool,
    /// The optimiser's iterations from the best start. It is 0 if EFA extraction alone found the minimum.
    pub iterations: usize,
    /// The number of starts that were tried.
    pub starts: usize,
    /// The chi-square of the second-lowest local minimum minus that of the lowest, if a second was found.
    pub rival_gap: Option<f64>,
}
