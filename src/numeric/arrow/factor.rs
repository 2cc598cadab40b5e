//! The block Cholesky factorisation of an arrowhead matrix, through the Schur complement of its shared indices.

use std::borrow::Cow;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::{BlockInverse, GroupIndices, Partition};
use crate::numeric::linalg::{
    View, axpy, cholesky, compute_inverse_factor, dot, gram, into_inverse, multiply, solve_cholesky,
    transposed_multiply,
};

/// Scaled to a unit diagonal, a matrix with an eigenvalue below this counts as singular. Rounding
/// leaves about 1e-14, and weakly identified models reach about 1e-7.
const SINGULARITY_TOLERANCE: f64 = 1e-11;

/// A Cholesky factorisation that can be recomputed and applied without allocating.
#[derive(Debug, Clone)]
pub(crate) struct ArrowFactor {
    partition: Arc<Partition>,
    groups: Vec<GroupFactor>,
    /// The Cholesky factor of the shared indices' Schur complement.
    schur: DMatrix<f64>,
    /// The absolute diagonal of the matrix, with 1 in place of 0.
    diagonal: Vec<f64>,
    /// The amount that is added to each diagonal entry.
    diagonal_increments: Vec<f64>,
    /// Flags the indices whose rows and columns are excluded.
    is_fixed: Vec<bool>,
}

/// One group's part of the factorisation, with A its local block and B its block of local by shared indices.
#[derive(Debug, Clone)]
struct GroupFactor {
    /// The Cholesky factor L of A.
    local_factor: DMatrix<f64>,
    /// A⁻¹B after the factorisation, and B before it.
    coupling: DMatrix<f64>,
    /// L⁻ᵀ.
    inverse_factor: DMatrix<f64>,
    /// L⁻¹B.
    whitened_coupling: DMatrix<f64>,
    /// BᵀA⁻¹B.
    schur_update: DMatrix<f64>,
}

impl ArrowFactor {
    pub fn new(partition: Arc<Partition>) -> Self {
        let groups = partition
            .groups
            .iter()
            .map(|group| {
                let local_count = group.local.len();
                let shared_count = group.shared.len();
                let coupled_count = if shared_count == 0 { 0 } else { local_count };
                GroupFactor {
                    local_factor: DMatrix::default(),
                    coupling: DMatrix::zeros(local_count, shared_count),
                    inverse_factor: DMatrix::zeros(coupled_count, coupled_count),
                    whitened_coupling: DMatrix::zeros(local_count, shared_count),
                    schur_update: DMatrix::zeros(shared_count, shared_count),
                }
            })
            .collect();
        let size = partition.size;
        let shared_count = partition.shared.len();
        Self {
            partition,
            groups,
            schur: DMatrix::zeros(shared_count, shared_count),
            diagonal: vec![1.0; size],
            diagonal_increments: vec![0.0; size],
            is_fixed: vec![false; size],
        }
    }

    /// Factors the sum of `blocks` without the fixed indices, and returns whether it is positive definite.
    ///
    /// The diagonal is increased by the fraction `ridge`, and doubled at `pinned_indices`. With one pinned index for
    /// each null direction, the inverse is a generalised inverse of the sum.
    pub fn factor(&mut self, blocks: &[DMatrix<f64>], is_fixed: &[bool], pinned_indices: &[usize], ridge: f64) -> bool {
        self.load_blocks(blocks.iter().map(Cow::Borrowed), is_fixed);
        self.decompose(pinned_indices, ridge)
    }

    /// Factors the sum of `blocks` in their memory. Returns `None` if it is singular or indefinite.
    pub fn factor_in_place(
        mut self,
        blocks: Vec<DMatrix<f64>>,
        is_fixed: &[bool],
        pinned_indices: &[usize],
    ) -> Option<Self> {
        self.load_blocks(blocks.into_iter().map(Cow::Owned), is_fixed);
        (self.decompose(pinned_indices, 0.0) && self.estimate_min_eigenvalue().0 > SINGULARITY_TOLERANCE)
            .then_some(self)
    }

    fn load_blocks<'a>(&mut self, blocks: impl Iterator<Item = Cow<'a, DMatrix<f64>>>, is_fixed: &[bool]) {
        self.is_fixed.copy_from_slice(is_fixed);
        self.diagonal.fill(0.0);
        self.schur.fill(0.0);
        for ((factor, group), block) in self.groups.iter_mut().zip(&self.partition.groups).zip(blocks) {
            for (position, &index) in group.indices.iter().enumerate() {
                self.diagonal[index] += block[(position, position)];
            }
            factor.load_block(group, block, is_fixed, &mut self.schur);
        }
    }

    fn decompose(&mut self, pinned_indices: &[usize], ridge: f64) -> bool {
        for ((diagonal, increment), &is_fixed) in
            self.diagonal.iter_mut().zip(&mut self.diagonal_increments).zip(&self.is_fixed)
        {
            *diagonal = if *diagonal == 0.0 { 1.0 } else { diagonal.abs() };
            *increment = if is_fixed { 1.0 } else { ridge * *diagonal };
        }
        for &index in pinned_indices {
            self.diagonal_increments[index] += self.diagonal[index];
        }
        for (position, &index) in self.partition.shared.iter().enumerate() {
            self.schur[(position, position)] += self.diagonal_increments[index];
        }
        let mut groups = self.groups.iter_mut().zip(&self.partition.groups);
        groups.all(|(factor, group)| factor.eliminate_local_indices(group, &self.diagonal_increments, &mut self.schur))
            && cholesky(&mut self.schur).is_ok()
    }

    /// Factors without a ridge. The error lists the indices involved in a direction of zero or negative curvature.
    pub fn factor_definite(
        &mut self,
        blocks: &[DMatrix<f64>],
        is_fixed: &[bool],
        pinned_indices: &[usize],
    ) -> Result<(), Vec<usize>> {
        let is_definite = self.factor(blocks, is_fixed, pinned_indices, 0.0);
        if !is_definite && !self.factor_damped(blocks, is_fixed, pinned_indices, 0.1 * SINGULARITY_TOLERANCE) {
            return Err((0..is_fixed.len()).filter(|&index| !is_fixed[index]).collect());
        }
        let (eigenvalue, indices) = self.estimate_min_eigenvalue();
        if is_definite && eigenvalue > SINGULARITY_TOLERANCE { Ok(()) } else { Err(indices) }
    }

    /// The diagonal of the matrix last factored, with 1 in place of 0.
    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// Factors with the first ridge in a geometric sequence from `ridge` that makes the matrix positive definite.
    pub fn factor_damped(
        &mut self,
        blocks: &[DMatrix<f64>],
        is_fixed: &[bool],
        pinned_indices: &[usize],
        ridge: f64,
    ) -> bool {
        std::iter::successors(Some(ridge), |ridge| Some(ridge * 30.0))
            .take_while(|&ridge| ridge < 1e3)
            .any(|ridge| self.factor(blocks, is_fixed, pinned_indices, ridge))
    }

    /// Estimates, by inverse iteration, the smallest eigenvalue of the matrix scaled to a unit diagonal. Also returns
    /// the indices at which its eigenvector is not negligible.
    pub fn estimate_min_eigenvalue(&self) -> (f64, Vec<usize>) {
        let size = self.diagonal.len();
        let mut direction: Vec<f64> = (0..size).map(|index| (index as f64 * 2.399_963 + 0.7).sin() + 0.2).collect();
        let mut scratch = vec![0.0; 2 * size];
        let rescale = |vector: &mut [f64]| {
            for (value, diagonal) in vector.iter_mut().zip(&self.diagonal) {
                *value *= diagonal.sqrt();
            }
        };
        let mut inverse_eigenvalue = 0.0;
        for _ in 0..3 {
            rescale(&mut direction);
            self.solve(&mut direction, &mut scratch);
            rescale(&mut direction);
            inverse_eigenvalue = dot(&direction, &direction).sqrt();
            if inverse_eigenvalue == 0.0 {
                break;
            }
            for value in &mut direction {
                *value /= inverse_eigenvalue;
            }
        }
        let largest = direction.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        (inverse_eigenvalue.recip(), (0..size).filter(|&index| direction[index].abs() > 0.02 * largest).collect())
    }

    /// Multiplies `vector` by the inverse, with zeros at the fixed indices. `scratch` is twice as long as `vector`.
    pub fn solve(&self, vector: &mut [f64], scratch: &mut [f64]) {
        for (value, _) in vector.iter_mut().zip(&self.is_fixed).filter(|(_, is_fixed)| **is_fixed) {
            *value = 0.0;
        }
        let (shared, local) = scratch.split_at_mut(self.partition.shared.len());
        for (value, &index) in shared.iter_mut().zip(&self.partition.shared) {
            *value = vector[index];
        }
        let groups = || self.groups.iter().zip(&self.partition.groups);
        for (factor, group) in groups().filter(|(_, group)| !group.shared.is_empty()) {
            let local = group.gather(vector, local);
            for (column, &(_, position)) in group.shared.iter().enumerate() {
                shared[position] -= dot(View::from(&factor.coupling).column(column), local);
            }
        }
        solve_cholesky(&self.schur, shared);
        for (factor, group) in groups() {
            let local = group.gather(vector, local);
            solve_cholesky(&factor.local_factor, local);
            for (column, &(_, position)) in group.shared.iter().enumerate() {
                axpy(local, -shared[position], View::from(&factor.coupling).column(column));
            }
            for (index, value) in group.local_indices().zip(local) {
                vector[index] = *value;
            }
        }
        for (value, &index) in shared.iter().zip(&self.partition.shared) {
            vector[index] = *value;
        }
    }

    /// The inverse, with zeros in the rows and columns of the fixed indices.
    pub fn into_inverse(self) -> BlockInverse {
        let invert = |factor: DMatrix<f64>, indices: &[usize]| {
            let mut inverse = into_inverse(factor);
            for position in (0..indices.len()).filter(|&position| self.is_fixed[indices[position]]) {
                inverse[(position, position)] = 0.0;
            }
            inverse
        };
        let size = self.partition.size;
        let shared = &self.partition.shared;
        let mut right = DMatrix::zeros(size, shared.len());
        for (position, &index) in shared.iter().enumerate() {
            right[(index, position)] = 1.0;
        }
        let mut blocks = Vec::new();
        for (factor, group) in self.groups.into_iter().zip(&self.partition.groups) {
            let indices: Vec<usize> = group.local_indices().collect();
            for (column, &(_, position)) in group.shared.iter().enumerate() {
                for (&index, value) in indices.iter().zip(View::from(&factor.coupling).column(column)) {
                    right[(index, position)] = -value;
                }
            }
            let inverse = invert(factor.local_factor, &indices);
            blocks.push((indices, inverse));
        }
        let mut left = DMatrix::zeros(size, shared.len());
        multiply(&mut left, 1.0, &right, &invert(self.schur, shared), 0.0);
        BlockInverse { blocks, left, right }
    }
}

impl GroupIndices {
    fn local_indices(&self) -> impl Iterator<Item = usize> + '_ {
        self.local.iter().map(|&position| self.indices[position])
    }

    /// Copies the local elements of `vector` to the start of `buffer`, and returns that part.
    fn gather<'a>(&self, vector: &[f64], buffer: &'a mut [f64]) -> &'a mut [f64] {
        let buffer = &mut buffer[..self.local.len()];
        for (value, index) in buffer.iter_mut().zip(self.local_indices()) {
            *value = vector[index];
        }
        buffer
    }
}

impl GroupFactor {
    /// Splits a group's `block` into A and B, and adds its shared part to `schur`. Fixed rows and columns become zero.
    fn load_block(
        &mut self,
        group: &GroupIndices,
        block: Cow<'_, DMatrix<f64>>,
        is_fixed: &[bool],
        schur: &mut DMatrix<f64>,
    ) {
        let is_fixed_at = |position: usize| is_fixed[group.indices[position]];
        let entry = |a: usize, b: usize| if is_fixed_at(a) || is_fixed_at(b) { 0.0 } else { block[(a, b)] };
        for (j, &(b, column)) in group.shared.iter().enumerate() {
            for (i, &a) in group.local.iter().enumerate() {
                self.coupling[(i, j)] = entry(a, b);
            }
            for &(a, row) in &group.shared {
                schur[(row, column)] += entry(a, b);
            }
        }
        let size = group.local.len();
        match block {
            Cow::Owned(block) if group.shared.is_empty() => self.local_factor = block,
            block => {
                if self.local_factor.nrows() != size {
                    self.local_factor = DMatrix::zeros(size, size);
                }
                let columns = self.local_factor.as_mut_slice().chunks_exact_mut(size.max(1));
                for (j, (column, &b)) in columns.zip(&group.local).enumerate() {
                    let source = View::from(&*block).column(b);
                    for (target, &a) in column[j..].iter_mut().zip(&group.local[j..]) {
                        *target = source[a];
                    }
                }
            }
        }
        for j in (0..size).filter(|&j| is_fixed_at(group.local[j])) {
            self.local_factor.fill_row(j, 0.0);
            self.local_factor.fill_column(j, 0.0);
        }
    }

    /// Factors A, and subtracts BᵀA⁻¹B from `schur`. Returns whether A is positive definite.
    fn eliminate_local_indices(&mut self, group: &GroupIndices, increments: &[f64], schur: &mut DMatrix<f64>) -> bool {
        for (j, index) in group.local_indices().enumerate() {
            self.local_factor[(j, j)] += increments[index];
        }
        if cholesky(&mut self.local_factor).is_err() {
            return false;
        }
        if group.shared.is_empty() {
            return true;
        }
        compute_inverse_factor(&self.local_factor, &mut self.inverse_factor);
        transposed_multiply(&mut self.whitened_coupling, 1.0, &self.inverse_factor, &self.coupling, 0.0);
        multiply(&mut self.coupling, 1.0, &self.inverse_factor, &self.whitened_coupling, 0.0);
        gram(&mut self.schur_update, 1.0, &self.whitened_coupling, 0.0);
        for (j, &(_, column)) in group.shared.iter().enumerate() {
            for (i, &(_, row)) in group.shared.iter().enumerate() {
                schur[(row, column)] -= self.schur_update[(i, j)];
            }
        }
        true
    }
}
