//! Direct oblimin (Jennrich and Sampson, 1966).

use nalgebra::DMatrix;

use super::quartic::Quartic;
use crate::base::error::{Error, Result};
use crate::rotation::RotationCriterion;

/// Quartimin: ¼ Σᵢ Σⱼ≠ₖ λᵢⱼ² λᵢₖ², which is zero when each item loads on one factor.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quartimin;

impl RotationCriterion for Quartimin {
    fn name(&self) -> &str {
        "quartimin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        Quartic::QUARTIMIN.evaluate(loadings, gradient, 0)
    }
}

/// Direct oblimin. Its default, γ = 0, is [`Quartimin`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Oblimin {
    gamma: f64,
}

impl Oblimin {
    /// Oblimin with this γ (δ in SPSS). A larger one makes the factors more correlated, and above
    /// 0 they may collapse into one, so that the rotation does not converge.
    pub fn new(gamma: f64) -> Self {
        Self { gamma }
    }
}

impl RotationCriterion for Oblimin {
    fn name(&self) -> &str {
        "oblimin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        let weight = self.gamma / loadings.nrows() as f64;
        Quartic { column: weight, total: -weight, ..Quartic::QUARTIMIN }.evaluate(loadings, gradient, 0)
    }

    fn check(&self, _items: usize, _factors: usize) -> Result<()> {
        if self.gamma.is_finite() {
            Ok(())
        } else {
            Err(Error::argument("gamma", format!("must be a finite number, such as 0, not {}", self.gamma)))
        }
    }

    fn constants(&self) -> Vec<(&str, f64)> {
        vec![("gamma", self.gamma)]
    }
}
