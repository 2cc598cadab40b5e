//! Information matrices per case: half the Hessian of the mean discrepancy, as one block per group.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Discrepancy, Gram};
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::model::Model;
use crate::moments::Moments;
use crate::numeric::arrow::{ArrowFactor, Partition};
use crate::numeric::matrix::reshape;
use crate::numeric::sparse::transposed_multiply_sparse;

/// The step of numerical second derivatives, in standard errors of a single case.
const DIFFERENCE_STEP: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
enum InformationTerm {
    /// The expected information, or a cheaper approximation to it.
    Approximate,
    Expected,
    /// The part of the observed information that is linear in the Jacobian.
    Curvature,
}

/// The information as one block per group, with buffers that are allocated on first use.
pub(crate) struct Information {
    partition: Arc<Partition>,
    group_count: usize,
    blocks: Vec<DMatrix<f64>>,
    implied: Vec<Moments>,
    gram: Gram,
    /// The Jacobian Δ of the moments, and the weight matrix W times Δ, of one group at a time.
    jacobian: DMatrix<f64>,
    weighted_jacobian: DMatrix<f64>,
    entries: Vec<(usize, usize, f64)>,
}

impl Information {
    pub fn new(model: &dyn Model) -> Self {
        let group_count = model.layouts().len();
        Self {
            partition: Arc::new(Partition::new(
                model.parameters().len(),
                (0..group_count).map(|group| model.group_parameters(group)).collect(),
            )),
            group_count,
            blocks: Vec::new(),
            implied: Vec::new(),
            gram: Gram::default(),
            jacobian: DMatrix::default(),
            weighted_jacobian: DMatrix::default(),
            entries: Vec::new(),
        }
    }

    pub fn partition(&self) -> &Arc<Partition> {
        &self.partition
    }

    /// The most recently computed blocks.
    pub fn blocks(&self) -> &[DMatrix<f64>] {
        &self.blocks
    }

    /// Moves the blocks out, so that their memory can hold the inverse.
    pub fn take_blocks(&mut self) -> Vec<DMatrix<f64>> {
        std::mem::take(&mut self.blocks)
    }

    /// The largest number of parameters of any group.
    pub fn max_block_size(&self) -> usize {
        (0..self.group_count).map(|group| self.partition.indices(group).len()).max().unwrap_or(0)
    }

    pub fn create_factor(&self) -> ArrowFactor {
        ArrowFactor::new(Arc::clone(&self.partition))
    }

    /// Computes the expected information, or a cheaper approximation to it.
    pub fn compute_approximate(
        &mut self,
        model: &mut dyn Model,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        theta: &[f64],
    ) -> Result<(), Infeasible> {
        self.compute_blocks(InformationTerm::Approximate, model, discrepancy, samples, theta)
    }

    /// Computes the expected information ΔᵀWΔ.
    pub fn compute_expected(
        &mut self,
        model: &mut dyn Model,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        theta: &[f64],
    ) -> Result<(), Infeasible> {
        self.compute_blocks(InformationTerm::Expected, model, discrepancy, samples, theta)
    }

    /// Computes the observed information: ΔᵀHΔ for half the Hessian H of F in the moments, plus the moments' second
    /// derivatives weighted by the gradient of F. Only the second term, which does not read the data, is numerical.
    pub fn compute_observed(
        &mut self,
        model: &mut dyn Model,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        theta: &[f64],
    ) -> Result<(), Infeasible> {
        self.compute_blocks(InformationTerm::Curvature, model, discrepancy, samples, theta)?;
        let mut perturbed = theta.to_vec();
        let mut theta_gradient = vec![0.0; theta.len()];
        for (group, (block, sample)) in self.blocks.iter_mut().zip(samples).enumerate() {
            let indices = self.partition.indices(group);
            let group_weight = discrepancy.group_weight(group);
            let mut gradient = self.implied[group].clone();
            discrepancy.estimators[group].evaluate(sample, &self.implied[group], Some(&mut gradient))?;
            for (column, &index) in indices.iter().enumerate() {
                let curvature = (block[(column, column)] / group_weight).abs();
                let step = DIFFERENCE_STEP / if curvature > 0.0 { curvature.sqrt() } else { 1.0 };
                for shift in [step, -step] {
                    perturbed[index] = theta[index] + shift;
                    for &other in indices {
                        theta_gradient[other] = 0.0;
                    }
                    model.pullback(&perturbed, group, &gradient, &mut theta_gradient)?;
                    // A quarter goes to each side of the diagonal, which makes the half Hessian symmetric.
                    let weight = 0.25 * group_weight / (2.0 * shift);
                    for (row, &other) in indices.iter().enumerate() {
                        block[(row, column)] += weight * theta_gradient[other];
                        block[(column, row)] += weight * theta_gradient[other];
                    }
                }
                perturbed[index] = theta[index];
            }
        }
        Ok(())
    }

    fn compute_blocks(
        &mut self,
        kind: InformationTerm,
        model: &mut dyn Model,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        theta: &[f64],
    ) -> Result<(), Infeasible> {
        if self.blocks.is_empty() {
            let sizes = (0..self.group_count).map(|group| self.partition.indices(group).len());
            self.blocks = sizes.map(|size| DMatrix::zeros(size, size)).collect();
            self.implied = model.layouts().iter().map(Moments::zeros).collect();
        }
        for (group, sample) in samples.iter().enumerate() {
            let block = &mut self.blocks[group];
            let implied = &mut self.implied[group];
            let group_weight = discrepancy.group_weight(group);
            let is_normal = discrepancy.is_normal();
            let estimator = &mut discrepancy.estimators[group];
            model.implied(theta, group, implied)?;
            if (kind != InformationTerm::Curvature || is_normal)
                && let Some(weight) = estimator
                    .kronecker_weight(sample, implied)
                    .filter(|weight| weight.exact || kind == InformationTerm::Approximate)
                && let Some(derivatives) = model.derivatives(theta, group)
            {
                self.gram.update(weight.matrix, derivatives);
                match kind {
                    InformationTerm::Curvature => self.gram.compute_normal_curvature(
                        [sample.moments(), implied],
                        derivatives,
                        group_weight,
                        block,
                    ),
                    _ => self.gram.compute_expected_information(&derivatives.dyads, group_weight, block),
                }
                continue;
            }
            for buffer in [&mut self.jacobian, &mut self.weighted_jacobian] {
                reshape(buffer, sample.layout().moment_count(), block.nrows());
            }
            model.jacobian(theta, group, &mut self.jacobian)?;
            match kind {
                InformationTerm::Curvature => {
                    estimator.curvature(sample, implied, &self.jacobian, &mut self.weighted_jacobian)?
                }
                _ => estimator.weight(sample, implied, &self.jacobian, &mut self.weighted_jacobian)?,
            }
            transposed_multiply_sparse(block, group_weight, &self.jacobian, &self.weighted_jacobian, &mut self.entries);
        }
        Ok(())
    }
}
