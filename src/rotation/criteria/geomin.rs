//! Geomin (Yates, 1987), with the constant of Browne (2001).

use nalgebra::DMatrix;

use crate::base::error::{Error, Result};
use crate::rotation::RotationCriterion;

/// Geomin: the sum over items of the geometric mean of λᵢⱼ² + ε. The default ε is .001.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Geomin {
    pub(in crate::rotation) epsilon: f64,
}

impl Geomin {
    /// Geomin with this ε, above 0. A larger one gives fewer local minima and less correlated factors.
    pub fn new(epsilon: f64) -> Self {
        Self { epsilon }
    }

    /// Returns the value and writes the gradient, ignoring the columns before `first_column`.
    pub(super) fn evaluate_from(
        self,
        loadings: &DMatrix<f64>,
        gradient: &mut DMatrix<f64>,
        first_column: usize,
    ) -> f64 {
        let (item_count, factor_count) = loadings.shape();
        gradient.fill(0.0);
        if first_column >= factor_count {
            return 0.0;
        }
        let column_count = (factor_count - first_column) as f64;
        let mut value = 0.0;
        for item in 0..item_count {
            let offset_square = |factor| loadings[(item, factor)].powi(2) + self.epsilon;
            let geometric_mean = ((first_column..factor_count).map(|factor| offset_square(factor).ln()).sum::<f64>()
                / column_count)
                .exp();
            for factor in first_column..factor_count {
                gradient[(item, factor)] =
                    2.0 * geometric_mean / column_count * loadings[(item, factor)] / offset_square(factor);
            }
            value += geometric_mean;
        }
        value
    }
}

impl Default for Geomin {
    fn default() -> Self {
        Self::new(0.001)
    }
}

impl RotationCriterion for Geomin {
    fn name(&self) -> &str {
        "Geomin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        self.evaluate_from(loadings, gradient, 0)
    }

    fn check(&self, _items: usize, _factors: usize) -> Result<()> {
        if self.epsilon > 0.0 && self.epsilon.is_finite() {
            return Ok(());
        }
        Err(Error::argument("epsilon", format!("must be a number above 0, such as 0.001, not {}", self.epsilon)))
    }

    fn constants(&self) -> Vec<(&str, f64)> {
        vec![("epsilon", self.epsilon)]
    }
}
