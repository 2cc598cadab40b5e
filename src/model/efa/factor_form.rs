//! The ML discrepancy of Σ = ΛΛᵀ + Ψ and its gradient, for callers with unpadded matrices.

use super::woodbury::{self, SampleCovariance, WoodburyWorkspace};
use crate::numeric::linalg::AlignedBuffer;
use nalgebra::DMatrix;

/// The buffers for models of one size.
#[derive(Debug, Clone)]
pub(crate) struct FactorDiscrepancy {
    woodbury: WoodburyWorkspace,
    variances: AlignedBuffer,
    point: AlignedBuffer,
    gradient: AlignedBuffer,
}

impl FactorDiscrepancy {
    pub(crate) fn new(item_count: usize, factor_count: usize) -> Self {
        let woodbury = WoodburyWorkspace::new(item_count, factor_count, factor_count);
        let height = woodbury.height();
        let mut variances = AlignedBuffer::zeros(height);
        let mut point = AlignedBuffer::zeros(height * (factor_count + 1));
        variances.fill(1.0);
        point[..height].fill(1.0);
        Self { woodbury, variances, gradient: point.clone(), point }
    }

    /// F = ln|Σ| + tr(Σ⁻¹S) − ln|S| − p and its gradient, with items in any units.
    ///
    /// Returns `None` if Σ is not positive definite, or if more residual variances than there are factors are negative
    /// or nearly 0. The caller must then use the dense formula.
    pub(crate) fn evaluate(
        &mut self,
        covariance: &DMatrix<f64>,
        log_determinant: f64,
        loadings: &DMatrix<f64>,
        residual_variances: &[f64],
        loading_gradient: &mut DMatrix<f64>,
        residual_gradient: &mut [f64],
    ) -> Option<f64> {
        let item_count = self.woodbury.item_count;
        let factor_count = self.woodbury.factor_count;
        let height = self.woodbury.height();
        assert!(
            loadings.shape() == (item_count, factor_count) && loading_gradient.shape() == (item_count, factor_count)
        );
        for (i, variance) in self.variances[..item_count].iter_mut().enumerate() {
            *variance = covariance[(i, i)];
        }
        self.point[..item_count].copy_from_slice(residual_variances);
        for j in 0..factor_count {
            self.point[(j + 1) * height..][..item_count]
                .copy_from_slice(&loadings.as_slice()[j * item_count..][..item_count]);
        }
        let sample = SampleCovariance { covariance: covariance.into(), variances: &self.variances, log_determinant };
        let value = woodbury::evaluate(&mut self.woodbury, sample, &self.point, &mut self.gradient)?;
        residual_gradient.copy_from_slice(&self.gradient[..item_count]);
        for j in 0..factor_count {
            loading_gradient.as_mut_slice()[j * item_count..][..item_count]
                .copy_from_slice(&self.gradient[(j + 1) * height..][..item_count]);
        }
        Some(value)
    }
}
