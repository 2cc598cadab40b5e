//! Exploratory bifactor criteria (Jennrich and Bentler, 2011, 2012).

use nalgebra::DMatrix;

use super::Geomin;
use super::quartic::Quartic;
use crate::base::error::{Error, Result};
use crate::rotation::RotationCriterion;

/// [`Geomin`] on all factors but the first, which is general and uncorrelated with the others.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct BiGeomin(pub(in crate::rotation) Geomin);

impl BiGeomin {
    /// Bi-Geomin with this ε. The default is .001.
    pub fn new(epsilon: f64) -> Self {
        Self(Geomin::new(epsilon))
    }
}

impl RotationCriterion for BiGeomin {
    fn name(&self) -> &str {
        "bi-Geomin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        self.0.evaluate_from(loadings, gradient, 1)
    }

    fn check(&self, items: usize, factors: usize) -> Result<()> {
        self.0.check(items, factors)
    }

    fn constants(&self) -> Vec<(&str, f64)> {
        self.0.constants()
    }

    fn general_factor(&self) -> Option<usize> {
        Some(0)
    }
}

/// [`Quartimin`](super::Quartimin) on all factors but the first, which is general and uncorrelated
/// with the others.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct BiQuartimin;

impl RotationCriterion for BiQuartimin {
    fn name(&self) -> &str {
        "bi-quartimin"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        Quartic::QUARTIMIN.evaluate(loadings, gradient, 1)
    }

    fn check(&self, _items: usize, factors: usize) -> Result<()> {
        if factors == 2 {
            let reason =
                "bi-quartimin is zero for every rotation of two factors. Use three or more, or another criterion";
            return Err(Error::argument("rotation", reason));
        }
        Ok(())
    }

    fn general_factor(&self) -> Option<usize> {
        Some(0)
    }
}
