//! The covariance matrix Ω = RCRᵀ of the residual moments.
//!
//! C is the covariance matrix of the sample moments, and R = I − ΔH⁻¹ΔᵀW is the [`ResidualProjection`]. With Y = CWΔ
//! and the sandwich V = H⁻¹(ΔᵀWY)H⁻¹, Ω = C − ΔLᵀ − LΔᵀ for L = YH⁻¹ − ½ΔV. So its diagonal and its products need no
//! moments-by-moments matrix.

use std::cell::OnceCell;

use nalgebra::DMatrix;

use super::moment_covariance::MomentCovariance;
use super::projection::ResidualProjection;
use super::standardisation::Standardisation;
use crate::estimation::inference::ScoreCovariance;
use crate::estimation::inference::between_groups::{BetweenGroupTerms, BetweenGroups};
use crate::numeric::arrow::BlockInverse;
use crate::numeric::linalg::{
    ViewMut, mirror_lower, multiply, multiply_transposed, symmetric_product, symmetric_transposed_product,
};
use crate::numeric::matrix::{column, concat_columns};

/// The covariance matrix Ω of the residual moments, in factored form.
pub(crate) struct ResidualCovariance<'a> {
    pub(super) projection: &'a ResidualProjection,
    moment_covariances: Vec<MomentCovariance<'a>>,
    /// Y of each group: the covariances of its moments with its scores.
    score_covariances: Vec<DMatrix<f64>>,
    /// The rest of C and Y, if the groups are correlated.
    between_groups: Option<BetweenGroupTerms>,
    /// The mean ratio of V to H⁻¹.
    sandwich_scale: f64,
    /// The sandwich covariance matrix V of the estimates.
    sandwich: BlockInverse,
    /// Each group's block of L, in its own moments and parameters.
    corrections: OnceCell<Vec<DMatrix<f64>>>,
    matrix: OnceCell<Option<DMatrix<f64>>>,
}

impl<'a> ResidualCovariance<'a> {
    pub fn new(projection: &'a ResidualProjection, moment_covariances: Vec<MomentCovariance<'a>>) -> Self {
        let mut score_covariances = Vec::new();
        let mut meat = Vec::new();
        for (covariance, weighted_jacobian) in moment_covariances.iter().zip(&projection.weighted_jacobians) {
            let product = covariance.multiply(weighted_jacobian);
            let mut block = DMatrix::zeros(weighted_jacobian.ncols(), weighted_jacobian.ncols());
            symmetric_transposed_product(&mut block, 1.0, weighted_jacobian, &product, 0.0);
            meat.push(block);
            score_covariances.push(product);
        }
        let ResidualProjection { partition, weighted_jacobians, bread, .. } = projection;
        let between = BetweenGroups::new(moment_covariances.iter().map(MomentCovariance::compute_shared_totals));
        let between_groups =
            between.map(|between| BetweenGroupTerms::new(between, weighted_jacobians, bread, partition));
        let meat = ScoreCovariance { blocks: meat, between: between_groups.as_ref().map(|terms| terms.meat.clone()) };
        let sandwich = meat.compute_sandwich(bread, partition);
        Self {
            projection,
            moment_covariances,
            score_covariances,
            between_groups,
            sandwich_scale: meat.compute_trace(bread, partition) / sandwich.size().max(1) as f64,
            sandwich,
            corrections: OnceCell::new(),
            matrix: OnceCell::new(),
        }
    }

    /// The index of each group's first moment among all, followed by the number of moments.
    pub(super) fn compute_offsets(&self) -> Vec<usize> {
        let mut offsets = vec![0];
        for jacobian in &self.projection.jacobians {
            offsets.push(offsets[offsets.len() - 1] + jacobian.nrows());
        }
        offsets
    }

    /// Returns Ωx for an `x` with one block of rows per group.
    pub(super) fn multiply(&self, mut x: Vec<DMatrix<f64>>) -> Vec<DMatrix<f64>> {
        self.projection.apply_transposed(&mut x);
        let between_products = self.between_groups.as_ref().map_or_default(|terms| terms.between.multiply(&x));
        for (block, covariance) in x.iter_mut().zip(&self.moment_covariances) {
            *block = covariance.multiply(block);
        }
        for (block, product) in x.iter_mut().zip(between_products) {
            *block += product;
        }
        self.projection.apply(&mut x);
        x
    }

    /// Returns the block of L in the moments of `group` and the parameters of `other_group`.
    fn compute_correction(&self, group: usize, other_group: usize) -> DMatrix<f64> {
        let ResidualProjection { partition, jacobians, bread, .. } = self.projection;
        let [rows, columns] = [group, other_group].map(|group| partition.indices(group));
        let select_block = |matrix: &BlockInverse| {
            if group == other_group {
                return matrix.select(rows);
            }
            matrix.multiply_submatrix(rows, columns, &DMatrix::identity(columns.len(), columns.len()))
        };
        let mut correction = DMatrix::zeros(jacobians[group].nrows(), columns.len());
        multiply(&mut correction, 1.0, &self.score_covariances[group], &select_block(bread), 0.0);
        multiply(&mut correction, -0.5, &jacobians[group], &select_block(&self.sandwich), 1.0);
        if let Some(terms) = &self.between_groups {
            correction += terms.solved[group].select_columns(columns);
        }
        correction
    }

    fn get_correction(&self, group: usize) -> &DMatrix<f64> {
        let groups = 0..self.moment_covariances.len();
        &self.corrections.get_or_init(|| groups.map(|group| self.compute_correction(group, group)).collect())[group]
    }

    /// Returns the variances of the standardised residuals of `group`: the diagonal of DΩDᵀ, where D is the Jacobian
    /// of `standardisation`.
    pub(super) fn compute_variances(&self, group: usize, standardisation: &Standardisation) -> Vec<f64> {
        let mut variances = self.moment_covariances[group].compute_variances(standardisation);
        let jacobian = standardisation.multiply(&self.projection.jacobians[group]);
        let correction = standardisation.multiply(self.get_correction(group));
        for parameter in 0..jacobian.ncols() {
            let factors = column(&jacobian, parameter).iter().zip(column(&correction, parameter));
            for (variance, (derivative, correction)) in variances.iter_mut().zip(factors) {
                *variance -= 2.0 * derivative * correction;
            }
        }
        variances
    }

    /// Returns Ω, which is formed on the first call.
    pub(super) fn get_matrix(&self) -> Option<&DMatrix<f64>> {
        self.matrix.get_or_init(|| self.form_matrix()).as_ref()
    }

    /// Forms Ω + ΔMΔᵀ, where M is the multiple of H⁻¹ that has the size of V.
    pub(super) fn form_completed_matrix(&self) -> Option<DMatrix<f64>> {
        let ResidualProjection { partition, jacobians, bread, .. } = self.projection;
        let mut matrix = self.get_matrix()?.clone();
        let mut transposed_jacobian = DMatrix::zeros(bread.size(), matrix.nrows());
        for (group, (jacobian, first_moment)) in jacobians.iter().zip(self.compute_offsets()).enumerate() {
            for (derivatives, &parameter) in jacobian.column_iter().zip(partition.indices(group)) {
                transposed_jacobian
                    .view_mut((parameter, first_moment), (1, jacobian.nrows()))
                    .tr_copy_from(&derivatives);
            }
        }
        let product = bread.multiply(&transposed_jacobian);
        symmetric_transposed_product(&mut matrix, self.sandwich_scale, &transposed_jacobian, &product, 1.0);
        Some(matrix)
    }

    fn form_matrix(&self) -> Option<DMatrix<f64>> {
        let jacobians = &self.projection.jacobians;
        let offsets = self.compute_offsets();
        let size = offsets[jacobians.len()];
        let mut matrix = DMatrix::zeros(size, size);
        for (group, jacobian) in jacobians.iter().enumerate() {
            let mut block = self.moment_covariances[group].to_matrix()?;
            let correction = self.get_correction(group);
            symmetric_product(
                &mut block,
                -1.0,
                &concat_columns(jacobian, correction),
                &concat_columns(correction, jacobian),
                1.0,
            );
            if jacobians.len() == 1 {
                return Some(block);
            }
            matrix.view_mut((offsets[group], offsets[group]), block.shape()).copy_from(&block);
            for (other_group, other_jacobian) in jacobians[..group].iter().enumerate() {
                let left = concat_columns(jacobian, &self.compute_correction(group, other_group));
                let right = concat_columns(&self.compute_correction(other_group, group), other_jacobian);
                let target =
                    ViewMut::from(&mut matrix).block(offsets[group], offsets[other_group], left.nrows(), right.nrows());
                multiply_transposed(target, -1.0, &left, &right, 0.0);
                if let Some(terms) = &self.between_groups {
                    let block = terms.between.compute_block(group, other_group);
                    let mut target = matrix.view_mut((offsets[group], offsets[other_group]), block.shape());
                    target += block;
                }
            }
        }
        mirror_lower((&mut matrix).into());
        Some(matrix)
    }
}
