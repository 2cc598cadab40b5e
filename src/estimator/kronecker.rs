//! Products with the normal-theory weight matrix, whose Kronecker structure makes forming it unnecessary.

use nalgebra::{DMatrix, DVector};

use crate::moments::{Layout, Moments};
use crate::numeric::linalg::{multiply, symmetric_product};

/// The buffers for mapping a direction (E, d) in the covariances and means to (PEP, Pd), for a precision matrix P.
#[derive(Debug, Clone)]
pub(crate) struct KroneckerOperator {
    pub moments: Moments,
    product: DMatrix<f64>,
    means: DVector<f64>,
}

impl KroneckerOperator {
    pub fn new(layout: &Layout) -> Self {
        let moments = Moments::zeros(layout);
        Self { product: moments.covariance.clone(), means: moments.means.clone(), moments }
    }

    /// Sets `moments` to (PEP, Pd), where `direction` is (E, d) as a vector in the order of `layout`.
    pub fn transform_direction(&mut self, layout: &Layout, precision: &DMatrix<f64>, direction: &[f64]) {
        layout.unflatten(direction, &mut self.moments);
        self.transform_moments(precision);
    }

    /// Replaces (E, d) in `moments` by (PEP, Pd).
    pub fn transform_moments(&mut self, precision: &DMatrix<f64>) {
        multiply(&mut self.product, 1.0, precision, &self.moments.covariance, 0.0);
        symmetric_product(&mut self.moments.covariance, 1.0, &self.product, precision, 0.0);
        if !self.means.is_empty() {
            multiply(&mut self.means, 1.0, precision, &self.moments.means, 0.0);
            std::mem::swap(&mut self.means, &mut self.moments.means);
        }
    }

    /// Sets `out` to Wx for the direction `x` = (E, d), where the weight matrix W has xᵀWx = ½ tr(PEPE) + dᵀPd.
    pub fn apply_weight(&mut self, layout: &Layout, precision: &DMatrix<f64>, x: &[f64], out: &mut [f64]) {
        self.transform_direction(layout, precision, x);
        self.moments.covariance *= 0.5;
        layout.flatten_gradient(&self.moments, out);
    }

    /// Sets `out` to Γ times `gradient` = (G, g), which is (2ΣGΣ, Σg). Γ is the asymptotic covariance matrix of the
    /// moments of normal data with the `covariance` matrix Σ.
    pub fn apply_gamma(&mut self, layout: &Layout, covariance: &DMatrix<f64>, gradient: &[f64], out: &mut [f64]) {
        layout.unflatten_gradient(gradient, &mut self.moments);
        self.transform_moments(covariance);
        self.moments.covariance *= 2.0;
        layout.flatten(&self.moments, out);
    }
}
