//! The projection of the Satorra (2000) test: K = (Δ₁ᵀΔ₁)⁻¹Δ₁ᵀΔ₀, the restricted model's tangent directions in the
//! unrestricted model's parameter space.
//!
//! Over many groups K is never formed. The inverse is a block for each group plus LRᵀ, whose rank is the number of
//! shared parameters. So the group-specific columns of K are A + LC, with A block-diagonal, and the work
//! is linear in the groups.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::NoTest;
use super::pair::FitPair;
use crate::analysis::Workspace;
use crate::base::error::{Error, Infeasible};
use crate::base::limits;
use crate::estimation::inference::{compute_cross_product, compute_jacobian, multiply_sparse};
use crate::numeric::arrow::{ArrowFactor, BlockInverse, Partition};
use crate::numeric::linalg::multiply_transposed;
use crate::numeric::matrix::{Precision, add_rows, concat_columns};

/// A group's block of A is used if AᵀA, scaled to a unit diagonal, has no eigenvalue below this.
const MIN_SCALED_EIGENVALUE: f64 = 1e-5;

/// The matrix K, with its group-specific columns in factored form.
pub(super) struct TangentBasis {
    blocks: Vec<GroupColumns>,
    /// L, or no columns if there are no blocks.
    coupled: DMatrix<f64>,
    /// K₂, the remaining columns of K, stored in full.
    dense: DMatrix<f64>,
}

/// One group's columns of A and C.
struct GroupColumns {
    group: usize,
    /// The rows of A for the unrestricted model's parameters that are specific to this group.
    diagonal_block: DMatrix<f64>,
    coupling: DMatrix<f64>,
}

impl TangentBasis {
    /// Computes K, without the columns that only rotate the restricted model's factors.
    pub fn new(pair: &FitPair, restricted: &mut Workspace, unrestricted: &mut Workspace) -> Result<Self, NoTest> {
        let mut cross_products = Vec::new();
        let mut gram_matrices = Vec::new();
        for group in 0..unrestricted.prepared.samples().len() {
            let unrestricted_jacobian = compute_jacobian(&mut unrestricted.fitter, group)?;
            cross_products.push(compute_cross_product(
                1.0,
                &unrestricted_jacobian,
                &compute_jacobian(&mut restricted.fitter, group)?.select_rows(&pair.moment_indices),
            ));
            gram_matrices.push(compute_cross_product(1.0, &unrestricted_jacobian, &unrestricted_jacobian));
        }
        let inverse = invert_ignoring_bounds(unrestricted, Some(&gram_matrices))?;
        // For each column of K that is not yet stored, the number of groups in which its parameter occurs.
        let mut pending_group_counts = vec![0; restricted.fitter.theta.len()];
        let identification_constraints = restricted.fitter.find_anchors();
        let [rows, columns] = [&*unrestricted, &*restricted].map(|workspace| workspace.fitter.information.partition());
        for &column in (0..cross_products.len()).flat_map(|group| columns.indices(group)) {
            pending_group_counts[column] += 1;
        }
        for column in identification_constraints.into_iter() {
            pending_group_counts[column] = 0;
        }

        // Each shared parameter adds two equations to the system, so the factored form saves work only with many groups.
        let has_blocks = pending_group_counts.iter().filter(|&&count| count == 1).count() > 2 * inverse.left.ncols();
        let mut blocks = Vec::new();
        for (group, cross_products) in cross_products.iter().enumerate().take_while(|_| has_blocks) {
            let rows = rows.indices(group);
            let columns = columns.indices(group);
            let (group_specific, block) = &inverse.blocks[group];
            let positions: Vec<usize> =
                (0..columns.len()).filter(|&position| pending_group_counts[columns[position]] == 1).collect();
            let cross_products = cross_products.select_columns(&positions);
            let diagonal_block =
                multiply_sparse(block, &cross_products.select_rows(&find_positions(rows, group_specific)));
            if has_full_rank(&diagonal_block) {
                for &position in &positions {
                    pending_group_counts[columns[position]] = 0;
                }
                let coupling = compute_cross_product(1.0, &inverse.right.select_rows(rows), &cross_products);
                blocks.push(GroupColumns { group, diagonal_block, coupling });
            }
        }

        let dense_columns: Vec<usize> =
            (0..pending_group_counts.len()).filter(|&column| pending_group_counts[column] > 0).collect();
        Error::check_limit(
            "parameters that groups share in this difference test",
            dense_columns.len(),
            limits::PARAMETERS,
        )?;
        let mut dense = DMatrix::zeros(inverse.size(), dense_columns.len());
        for (group, cross_products) in cross_products.iter().enumerate() {
            for (values, column) in cross_products.column_iter().zip(columns.indices(group)) {
                let Ok(column) = dense_columns.binary_search(column) else { continue };
                for (&row, value) in rows.indices(group).iter().zip(&values) {
                    dense[(row, column)] += value;
                }
            }
        }
        let coupled = inverse.left.columns(0, if blocks.is_empty() { 0 } else { inverse.left.ncols() }).into_owned();
        Ok(Self { blocks, coupled, dense: inverse.multiply(&dense) })
    }

    /// Subtracts K(KᵀHK)⁻¹Kᵀ from `inverse`, which is H⁻¹ for the sum H of the blocks of `information`.
    ///
    /// A vector in the span of K is Ax + Ly + K₂w with y = Cx, where K₂ holds the dense columns. Eliminating each
    /// group's x from that constrained quadratic leaves AZAᵀ + YS⁻¹Yᵀ, with Z = (AᵀHA)⁻¹. S is the system in y, w and
    /// the constraint's multipliers, and Y the `expansion` of those to the parameters.
    pub fn subtract_projection(
        &self,
        inverse: &mut BlockInverse,
        partition: &Partition,
        information: &[DMatrix<f64>],
    ) -> Result<(), Infeasible> {
        let mut expansion = concat_columns(&self.coupled, &self.dense);
        let constraint_count = self.coupled.ncols();
        let free_count = expansion.ncols();
        let weighted = partition.multiply_blocks(information, &expansion);
        let mut system = compute_cross_product(1.0, &expansion, &weighted).resize(
            free_count + constraint_count,
            free_count + constraint_count,
            0.0,
        );
        for k in 0..constraint_count {
            system[(k, free_count + k)] = -1.0;
            system[(free_count + k, k)] = -1.0;
        }
        expansion = expansion.resize_horizontally(free_count + constraint_count, 0.0);

        for GroupColumns { group, diagonal_block, coupling } in &self.blocks {
            let (rows, block) = &mut inverse.blocks[*group];
            let group_information = select_submatrix(&information[*group], partition.indices(*group), rows);
            let precision = Precision::from_covariance(&compute_cross_product(
                1.0,
                diagonal_block,
                &multiply_sparse(&group_information, diagonal_block),
            ))?
            .matrix;
            let border = concat_columns(
                &compute_cross_product(1.0, diagonal_block, &weighted.select_rows(&*rows)),
                &coupling.transpose(),
            );
            let solved = multiply_sparse(&precision, &border);
            system -= compute_cross_product(1.0, &border, &solved);
            add_rows(&mut expansion, rows, -1.0, &multiply_sparse(diagonal_block, &solved));
            multiply_transposed(block, -1.0, &multiply_sparse(diagonal_block, &precision), diagonal_block, 1.0);
        }
        if !system.is_empty() {
            // The multipliers make the system indefinite.
            let system_inverse = if constraint_count == 0 {
                Precision::from_covariance(&system)?.matrix
            } else {
                system.try_inverse().ok_or(Infeasible)?
            };
            inverse.left = concat_columns(&inverse.left, &-multiply_sparse(&expansion, &system_inverse));
            inverse.right = concat_columns(&inverse.right, &expansion);
        }
        Ok(())
    }
}

/// Inverts `blocks`, or else the information. A parameter at its bound counts as free, as in the degrees of freedom.
pub(super) fn invert_ignoring_bounds(
    workspace: &mut Workspace,
    blocks: Option<&[DMatrix<f64>]>,
) -> Result<BlockInverse, Infeasible> {
    let identification_constraints = workspace.fitter.find_anchors();
    let information = &workspace.fitter.information;
    let mut factor = information.create_factor();
    let active_set = vec![false; workspace.fitter.theta.len()];
    let is_factored =
        factor.factor_damped(blocks.unwrap_or(information.blocks()), &active_set, &identification_constraints, 1e-13);
    is_factored.then(|| factor.into_inverse()).ok_or(Infeasible)
}

/// Whether `columns` has full column rank. It does not if a parameter is group-specific in the restricted model but
/// shared in the unrestricted one, as when the two scale their factors differently.
fn has_full_rank(columns: &DMatrix<f64>) -> bool {
    let count = columns.ncols();
    let mut factor = ArrowFactor::new(Arc::new(Partition::new(count, vec![(0..count).collect()])));
    (1..=columns.nrows()).contains(&count)
        && factor.factor(&[compute_cross_product(1.0, columns, columns)], &vec![false; count], &[], 0.0)
        && factor.estimate_min_eigenvalue().0 > MIN_SCALED_EIGENVALUE
}

/// Selects the rows and columns of the parameters `subset` from a `block` that is indexed by the parameters `all_indices`.
pub(super) fn select_submatrix(block: &DMatrix<f64>, all_indices: &[usize], subset: &[usize]) -> DMatrix<f64> {
    let positions = find_positions(all_indices, subset);
    block.select_rows(&positions).select_columns(&positions)
}

/// Returns the position in `all_indices` of each element of `subset`, which must be in the same order.
fn find_positions(all_indices: &[usize], subset: &[usize]) -> Vec<usize> {
    let mut subset = subset.iter().peekable();
    (0..all_indices.len()).filter(|&position| subset.next_if_eq(&&all_indices[position]).is_some()).collect()
}
