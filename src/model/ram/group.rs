//! The implied moments of one group and the gradient of a function of them. The symbols are those of [`RamMatrices`].

use nalgebra::DMatrix;

use super::jacobian::JacobianBuffers;
use super::link::ParameterLink;
use super::response_scale::ResponseScale;
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::model::Derivatives;
use crate::model::efa::FactorDiscrepancy;
use crate::model::parameter_table::{MatrixElement, ParameterTable, RamMatrices, TableRow};
use crate::moments::{Layout, Moments};
use crate::numeric::linalg::{
    View, cholesky, compute_inverse_factor, multiply, multiply_transposed, transposed_multiply,
};

/// The matrices and buffers of one group.
#[derive(Clone)]
pub(super) struct GroupModel {
    pub matrices: RamMatrices,
    /// The indices of theta that the group depends on, in ascending order.
    pub parameters: Vec<usize>,
    links: Vec<ParameterLink>,
    /// Present if any variable is ordinal.
    response_scale: Option<ResponseScale>,
    jacobian_buffers: JacobianBuffers,
    gradients: MatrixGradients,
    /// Present if Σ is ZΨZᵀ plus a diagonal and there is nothing else to fit.
    factor_buffers: Option<OrthogonalFactorBuffers>,
}

/// The gradient with respect to the RAM matrices.
#[derive(Clone)]
struct MatrixGradients {
    /// GZ, where G is the gradient with respect to Σ. It determines all gradients except those of the residuals.
    gradient_times_effects: DMatrix<f64>,
    /// The gradient with respect to the means and slopes of the observed variables.
    means_and_slopes: DMatrix<f64>,
    loadings: DMatrix<f64>,
    paths: DMatrix<f64>,
    disturbances: DMatrix<f64>,
}

/// The buffers for evaluating the ML discrepancy as that of orthogonal factors.
#[derive(Clone)]
struct OrthogonalFactorBuffers {
    kernel: FactorDiscrepancy,
    /// L with LLᵀ = Ψ, and L⁻ᵀ.
    root: DMatrix<f64>,
    inverse_root: DMatrix<f64>,
    /// ZL and the gradient with respect to it.
    loadings: DMatrix<f64>,
    loading_gradient: DMatrix<f64>,
    residual_gradient: Vec<f64>,
}

impl GroupModel {
    pub fn new(table: &ParameterTable, group: usize) -> Self {
        let matrices = RamMatrices::new(table, group);
        let layout = &table.layouts[group];
        let parameters = table.group_parameters(group);
        let mut links = Vec::new();
        for (row, &element) in table.groups[group].iter().zip(&matrices.elements) {
            for (index, coefficient) in row.value.terms() {
                links.push(ParameterLink {
                    element,
                    theta_index: index,
                    local_index: parameters.partition_point(|&other| other < index),
                    coefficient,
                });
            }
        }
        let (p, source_count) = matrices.loadings.shape();
        let create_loading_matrix = || DMatrix::zeros(p, source_count);
        let create_square_matrix = || DMatrix::zeros(source_count, source_count);
        let is_factor_model = source_count > 0
            && !layout.has_means()
            && matrices.residual_pairs.is_empty()
            && matrices.source_columns[..p].iter().all(Option::is_none);
        Self {
            response_scale: layout.is_ordinal().then(|| ResponseScale::new(layout, table.parameterization)),
            jacobian_buffers: JacobianBuffers::default(),
            gradients: MatrixGradients {
                gradient_times_effects: create_loading_matrix(),
                means_and_slopes: DMatrix::zeros(p, matrices.means_and_slopes.ncols()),
                loadings: create_loading_matrix(),
                paths: create_square_matrix(),
                disturbances: create_square_matrix(),
            },
            factor_buffers: is_factor_model.then(|| OrthogonalFactorBuffers {
                kernel: FactorDiscrepancy::new(p, source_count),
                root: create_square_matrix(),
                inverse_root: create_square_matrix(),
                loadings: create_loading_matrix(),
                loading_gradient: create_loading_matrix(),
                residual_gradient: vec![0.0; p],
            }),
            matrices,
            parameters,
            links,
        }
    }

    pub fn set_theta(&mut self, rows: &[TableRow], theta: &[f64]) -> Result<(), Infeasible> {
        if self.matrices.set_theta(rows, theta)?
            && let Some(scale) = &mut self.response_scale
        {
            scale.invalidate();
        }
        Ok(())
    }

    pub fn compute_implied_moments(&mut self, out: &mut Moments) -> Result<(), Infeasible> {
        if let Some(scale) = &mut self.response_scale {
            out.copy_from(scale.compute_moments(&mut self.matrices)?);
            return Ok(());
        }
        self.matrices.compute_implied_covariance(&mut out.covariance);
        if self.matrices.has_means {
            out.means.copy_from(&self.matrices.means_and_slopes.column(0));
        }
        Ok(())
    }

    /// The derivatives as rank-2 terms, or `None` if the group has ordinal variables.
    pub fn continuous_derivatives(&mut self) -> Option<&Derivatives> {
        self.response_scale
            .is_none()
            .then(|| self.jacobian_buffers.compute_derivatives(&mut self.matrices, &self.links))
    }

    pub fn compute_jacobian(&mut self, layout: &Layout, out: &mut DMatrix<f64>) -> Result<(), Infeasible> {
        self.jacobian_buffers.compute_jacobian(
            &mut self.matrices,
            &self.links,
            self.response_scale.as_mut(),
            layout,
            out,
        )
    }

    pub fn pullback(&mut self, gradient: &Moments, out: &mut [f64]) -> Result<(), Infeasible> {
        let (gradient, scale_gradient) = match &mut self.response_scale {
            Some(scale) => scale.pullback(&mut self.matrices, gradient)?,
            None => (gradient, &[][..]),
        };
        let matrices = &self.matrices;
        let gradients = &mut self.gradients;
        multiply(&mut gradients.gradient_times_effects, 1.0, &gradient.covariance, &matrices.effects, 0.0);
        if matrices.has_means {
            gradients.means_and_slopes.set_column(0, &gradient.means);
            gradients.means_and_slopes.columns_mut(1, gradient.slopes.ncols()).copy_from(&gradient.slopes);
        }
        gradients.accumulate_theta_gradient(matrices, &self.links, out, |element| match element {
            MatrixElement::ResidualVariance(i) => gradient.covariance[(i, i)],
            MatrixElement::ResidualCovariance(pair) => {
                let (i, j, _) = matrices.residual_pairs[pair];
                2.0 * gradient.covariance[(i, j)]
            }
            MatrixElement::Threshold(position) => gradient.thresholds[position],
            MatrixElement::Scale(i) => scale_gradient[i],
            _ => 0.0,
        });
        Ok(())
    }

    /// The ML discrepancy and its gradient without a p × p inverse, computed for orthogonal factors with loadings ZL.
    pub fn compute_ml_discrepancy(&mut self, sample: &Sample, weight: f64, out: &mut [f64]) -> Option<f64> {
        let buffers = self.factor_buffers.as_mut()?;
        let matrices = &self.matrices;
        buffers.root.as_mut_slice().copy_from_slice(matrices.disturbances.as_slice());
        cholesky(&mut buffers.root).ok()?;
        multiply(&mut buffers.loadings, 1.0, &matrices.effects, &buffers.root, 0.0);
        let value = buffers.kernel.evaluate(
            &sample.moments().covariance,
            sample.log_determinant()?,
            &buffers.loadings,
            &matrices.residual_variances,
            &mut buffers.loading_gradient,
            &mut buffers.residual_gradient,
        )?;
        // The gradient with respect to ZL is 2GZL.
        compute_inverse_factor(&buffers.root, &mut buffers.inverse_root);
        multiply_transposed(
            &mut self.gradients.gradient_times_effects,
            0.5 * weight,
            &buffers.loading_gradient,
            &buffers.inverse_root,
            0.0,
        );
        self.gradients.accumulate_theta_gradient(matrices, &self.links, out, |element| match element {
            MatrixElement::ResidualVariance(i) => weight * buffers.residual_gradient[i],
            _ => 0.0,
        });
        Some(value)
    }
}

impl MatrixGradients {
    /// Adds each entry's derivative to `out`. `direct_derivative` returns those of residuals, thresholds and scales.
    fn accumulate_theta_gradient(
        &mut self,
        matrices: &RamMatrices,
        links: &[ParameterLink],
        out: &mut [f64],
        direct_derivative: impl Fn(MatrixElement) -> f64,
    ) {
        multiply(&mut self.loadings, 2.0, &self.gradient_times_effects, &matrices.disturbance_source_covariances, 0.0);
        if matrices.has_means {
            multiply_transposed(
                &mut self.loadings,
                1.0,
                &self.means_and_slopes,
                &matrices.source_means_and_slopes,
                1.0,
            );
        }
        let effects = View::from(&matrices.effects);
        if matrices.has_paths {
            transposed_multiply(&mut self.paths, 1.0, effects, &self.loadings, 0.0);
        }
        transposed_multiply(&mut self.disturbances, 1.0, effects, &self.gradient_times_effects, 0.0);
        for link in links {
            out[link.theta_index] += link.coefficient
                * match link.element {
                    MatrixElement::Loading(i, j) => self.loadings[(i, j)],
                    MatrixElement::Path(k, j) => self.paths[(k, j)],
                    MatrixElement::SourceCovariance(k, l) if k == l => self.disturbances[(k, k)],
                    MatrixElement::SourceCovariance(k, l) => 2.0 * self.disturbances[(k, l)],
                    MatrixElement::Intercept(i) => self.means_and_slopes[(i, 0)],
                    MatrixElement::SourceIntercept(k) => {
                        matrices.effects.column(k).dot(&self.means_and_slopes.column(0))
                    }
                    element => direct_derivative(element),
                };
        }
    }
}
