//! The derivatives of one group's moments, as symmetric rank-2 terms and as a dense Jacobian.
//!
//! The symbols are those of [`RamMatrices`], and eᵢ is a unit vector. With C the covariances of the observed variables
//! with the sources, an entry's derivative of Σ is abᵀ + baᵀ:
//!
//! | entry | a | b |
//! | --- | --- | --- |
//! | Λᵢⱼ | eᵢ | Cⱼ |
//! | Bₖⱼ | Zₖ | Cⱼ |
//! | Ψₖₗ | Zₖ | Zₗ |
//! | Θᵢⱼ | eᵢ | eⱼ |
//!
//! For a diagonal entry it is half of that. An intercept has b = 0, with a mean of 1.

use nalgebra::{DMatrix, DVector};

use super::link::ParameterLink;
use super::response_scale::ResponseScale;
use crate::base::error::Infeasible;
use crate::model::parameter_table::{MatrixElement, RamMatrices};
use crate::model::{Derivatives, Dyad};
use crate::moments::{Layout, Moment, Moments};

/// The buffers of both forms of the derivatives. Each is allocated on first use, since most fits require only one.
#[derive(Clone, Default)]
pub(super) struct JacobianBuffers {
    derivatives: Option<Derivatives>,
    dense: Option<DenseJacobianBuffers>,
}

#[derive(Clone)]
struct DenseJacobianBuffers {
    order: Vec<Moment>,
    change: Moments,
    vectors: [DVector<f64>; 2],
}

/// Returns the rank-2 term of `link`. Its indices refer to the unit vectors, then Z, C and the zero vector.
fn create_term(matrices: &RamMatrices, link: &ParameterLink) -> Option<Dyad> {
    let (p, source_count) = matrices.loadings.shape();
    let effect_index = |k: usize| p + k;
    let covariance_index = |j: usize| p + source_count + j;
    let zero_index = p + 2 * source_count;
    let (a, b) = match link.element {
        MatrixElement::Loading(i, j) => (i, covariance_index(j)),
        MatrixElement::Path(k, j) => (effect_index(k), covariance_index(j)),
        MatrixElement::SourceCovariance(k, l) => (effect_index(k), effect_index(l)),
        MatrixElement::ResidualVariance(i) => (i, i),
        MatrixElement::ResidualCovariance(pair) => (matrices.residual_pairs[pair].0, matrices.residual_pairs[pair].1),
        MatrixElement::Intercept(i) => (i, zero_index),
        MatrixElement::SourceIntercept(k) => (effect_index(k), zero_index),
        MatrixElement::Threshold(_) | MatrixElement::Scale(_) => return None,
    };
    Some(Dyad::new(link.local_index, a, b, if a == b { 0.5 } else { 1.0 } * link.coefficient))
}

/// Updates the derivatives of the unscaled moments.
fn update_derivatives<'a>(
    derivatives: &'a mut Option<Derivatives>,
    matrices: &mut RamMatrices,
    links: &[ParameterLink],
) -> &'a Derivatives {
    let (p, source_count) = matrices.loadings.shape();
    let derivatives = derivatives.get_or_insert_with(|| {
        let mut dyads: Vec<Dyad> = links.iter().filter_map(|link| create_term(matrices, link)).collect();
        dyads.sort_by_key(|dyad| dyad.parameter);
        Derivatives::new(DMatrix::zeros(p, 2 * source_count + 1), vec![0.0; 2 * source_count + 1], dyads)
    });
    matrices.update_covariances();
    derivatives.basis.columns_mut(0, source_count).copy_from(&matrices.effects);
    derivatives.basis.columns_mut(source_count, source_count).copy_from(&matrices.observed_covariances);
    derivatives.levels[source_count..2 * source_count]
        .copy_from_slice(&matrices.source_means_and_slopes.as_slice()[..source_count]);
    derivatives.levels[2 * source_count] = f64::from(matrices.has_means);
    derivatives
}

impl JacobianBuffers {
    pub fn compute_derivatives(&mut self, matrices: &mut RamMatrices, links: &[ParameterLink]) -> &Derivatives {
        update_derivatives(&mut self.derivatives, matrices, links)
    }

    /// Writes the dense Jacobian to `out`. `response_scale` is present if any variable is ordinal.
    pub fn compute_jacobian(
        &mut self,
        matrices: &mut RamMatrices,
        links: &[ParameterLink],
        mut response_scale: Option<&mut ResponseScale>,
        layout: &Layout,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        if let Some(scale) = &mut response_scale {
            scale.compute_moments(matrices)?;
        }
        let derivatives = update_derivatives(&mut self.derivatives, matrices, links);
        let dense = self.dense.get_or_insert_with(|| DenseJacobianBuffers {
            order: layout.moments().collect(),
            change: Moments::zeros(layout),
            vectors: [(); 2].map(|()| DVector::zeros(layout.variables().len())),
        });
        out.fill(0.0);
        for link in links {
            dense.set_change(matrices, derivatives, link);
            if let Some(scale) = &mut response_scale {
                let scale_change =
                    if let MatrixElement::Scale(i) = link.element { Some((i, link.coefficient)) } else { None };
                scale.push_forward(matrices, &mut dense.change, scale_change);
            }
            let column = &mut out.as_mut_slice()[link.local_index * dense.order.len()..];
            for (target, &moment) in column.iter_mut().zip(&dense.order) {
                *target += dense.change[moment];
            }
        }
        Ok(())
    }
}

impl DenseJacobianBuffers {
    /// Sets `change` to the derivative of the unscaled moments through one link.
    fn set_change(&mut self, matrices: &RamMatrices, derivatives: &Derivatives, link: &ParameterLink) {
        let change = &mut self.change;
        let (p, source_count) = matrices.loadings.shape();
        change.clear();
        if let MatrixElement::Threshold(position) = link.element {
            change.thresholds[position] = link.coefficient;
        }
        let Some(dyad) = create_term(matrices, link) else { return };
        for (vector, index) in self.vectors.iter_mut().zip([dyad.a, dyad.b]) {
            match index.checked_sub(p) {
                Some(column) => vector.copy_from(&derivatives.basis.column(column)),
                None => {
                    vector.fill(0.0);
                    vector[index] = 1.0;
                }
            }
        }
        let [a, b] = &self.vectors;
        for i in (0..p).filter(|&i| a[i] != 0.0) {
            let weight = dyad.scale * a[i];
            change.covariance.column_mut(i).axpy(weight, b, 1.0);
            for (target, b) in change.covariance.row_mut(i).iter_mut().zip(b) {
                *target += weight * b;
            }
        }
        if matrices.has_means && dyad.b >= p + source_count {
            let column = dyad.b - p;
            change.means.axpy(dyad.scale * derivatives.levels[column], a, 0.0);
            if column < 2 * source_count {
                for (covariate, mut slopes) in change.slopes.column_iter_mut().enumerate() {
                    slopes.axpy(
                        dyad.scale * matrices.source_means_and_slopes[(column - source_count, 1 + covariate)],
                        a,
                        0.0,
                    );
                }
            }
        }
    }
}
