//! The orthomax family: varimax and quartimax.

use nalgebra::DMatrix;

use super::quartic::Quartic;
use crate::rotation::RotationCriterion;

/// Varimax (Kaiser, 1958) maximises the variance of each factor's squared loadings. Always orthogonal.
///
/// SPSS and R's `varimax` also weight the rows, which here is [`Rotation::kaiser`](crate::rotation::Rotation::kaiser).
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Varimax;

impl RotationCriterion for Varimax {
    fn name(&self) -> &str {
        "varimax"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        create_orthomax(1.0 / loadings.nrows() as f64).evaluate(loadings, gradient, 0)
    }

    fn always_orthogonal(&self) -> bool {
        true
    }
}

/// Quartimax (Neuhaus and Wrigley, 1954) maximises the sum of the loadings' fourth powers. Always orthogonal.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quartimax;

impl RotationCriterion for Quartimax {
    fn name(&self) -> &str {
        "quartimax"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        create_orthomax(0.0).evaluate(loadings, gradient, 0)
    }

    fn always_orthogonal(&self) -> bool {
        true
    }
}

fn create_orthomax(column_weight: f64) -> Quartic {
    Quartic { entry: -1.0, row: 0.0, column: column_weight, total: 0.0 }
}
