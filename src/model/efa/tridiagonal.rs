//! The largest eigenpairs of a positive definite tridiagonal matrix, computed with one eigenpair per SIMD lane.
//!
//! Starting values require only four digits, so this uses a short bisection and two steps of inverse iteration
//! (Parlett, 1998, chapters 3 and 4).

use super::hash::hash_to_signed_unit;
use super::padded::{PaddedMatrix, as_registers_mut, lane_indices};
use crate::numeric::linalg::{AlignedBuffer, CACHE_LINE_LENGTH};
use pulp::Simd;

const BISECTION_COUNT: usize = 16;
/// Terms of the Sturm sequence between two rescalings against overflow.
const RESCALE_INTERVAL: usize = 8;

#[derive(Debug, Clone)]
pub(super) struct TridiagonalEigensolver {
    pub(super) diagonal: Vec<f64>,
    /// Element k joins rows k − 1 and k; the first is 0.
    pub(super) off_diagonal: Vec<f64>,
    /// The eigenvalues in descending order.
    pub(super) values: AlignedBuffer,
    /// One eigenvector per row.
    pub(super) vectors: PaddedMatrix,
    eigenpair_count: usize,
    reciprocal_pivots: AlignedBuffer,
}

impl TridiagonalEigensolver {
    pub(super) fn new(size: usize, eigenpair_count: usize) -> Self {
        Self {
            diagonal: vec![0.0; size],
            off_diagonal: vec![0.0; size],
            values: AlignedBuffer::zeros(eigenpair_count),
            vectors: PaddedMatrix::zeros(eigenpair_count, size),
            eigenpair_count,
            reciprocal_pivots: AlignedBuffer::zeros(size * CACHE_LINE_LENGTH),
        }
    }

    /// Computes the eigenpairs. `lower_bound` is positive and below all eigenvalues.
    #[inline(always)]
    pub(super) fn decompose<S: Simd>(&mut self, simd: S, lower_bound: f64) {
        let block_count = self.eigenpair_count.div_ceil(S::F64_LANES);
        for block in 0..block_count {
            S::as_mut_simd_f64s(&mut self.values).0[block] = self.bisect(simd, block, lower_bound);
        }
        for (i, element) in self.vectors.data.iter_mut().enumerate() {
            *element = hash_to_signed_unit(i);
        }
        for _ in 0..2 {
            for block in 0..block_count {
                self.solve_shifted(simd, block);
            }
            self.orthonormalise(simd, block_count);
        }
    }

    /// Bisects on a logarithmic scale, so that every eigenvalue has the same relative error.
    #[inline(always)]
    fn bisect<S: Simd>(&self, simd: S, block: usize, lower_bound: f64) -> S::f64s {
        let zero = simd.splat_f64s(0.0);
        let one = simd.splat_f64s(1.0);
        let trace: f64 = self.diagonal.iter().sum();
        let rank = simd.add_f64s(lane_indices::<S>(), simd.splat_f64s((block * S::F64_LANES) as f64));
        let mut lower = simd.splat_f64s(lower_bound);
        let mut ratio = 1.01 * trace / lower_bound;
        for _ in 0..BISECTION_COUNT {
            ratio = ratio.sqrt();
            let middle = simd.mul_f64s(lower, simd.splat_f64s(ratio));
            // The leading minors of (middle·I − T) change sign once for each eigenvalue above `middle`.
            let mut previous_minor = zero;
            let mut minor = one;
            let mut count_above = zero;
            for (k, (&diagonal, &off_diagonal)) in self.diagonal.iter().zip(&self.off_diagonal).enumerate() {
                if k % RESCALE_INTERVAL == RESCALE_INTERVAL - 1 {
                    let scale = simd.div_f64s(one, simd.add_f64s(simd.abs_f64s(previous_minor), simd.abs_f64s(minor)));
                    (previous_minor, minor) = (simd.mul_f64s(previous_minor, scale), simd.mul_f64s(minor, scale));
                }
                let off_diagonal_term = simd.mul_f64s(simd.splat_f64s(-off_diagonal * off_diagonal), previous_minor);
                (previous_minor, minor) = (
                    minor,
                    simd.mul_add_e_f64s(simd.sub_f64s(middle, simd.splat_f64s(diagonal)), minor, off_diagonal_term),
                );
                count_above = simd.select_f64s(
                    simd.less_than_f64s(simd.mul_f64s(previous_minor, minor), zero),
                    simd.add_f64s(count_above, one),
                    count_above,
                );
            }
            lower = simd.select_f64s(simd.greater_than_f64s(count_above, rank), middle, lower);
        }
        simd.mul_f64s(lower, simd.splat_f64s(ratio.sqrt()))
    }

    /// Multiplies each vector by (T − θI)⁻¹, for the tridiagonal matrix T and its eigenvalue θ, through LDLᵀ factors.
    #[inline(always)]
    fn solve_shifted<S: Simd>(&mut self, simd: S, block: usize) {
        let size = self.diagonal.len();
        let register_count = self.vectors.height / S::F64_LANES;
        let vectors = as_registers_mut::<S>(&mut self.vectors.data, size * register_count);
        let reciprocals = as_registers_mut::<S>(&mut self.reciprocal_pivots, size);
        let shift = S::as_simd_f64s(&self.values).0[block];
        let zero = simd.splat_f64s(0.0);
        let min_pivot = simd.splat_f64s(1e-12);
        let mut reciprocal = zero;
        let mut previous_term = zero;
        for k in 0..size {
            let off_diagonal = simd.splat_f64s(self.off_diagonal[k]);
            let multiplier = simd.mul_f64s(off_diagonal, reciprocal);
            let pivot = simd.negate_mul_add_e_f64s(
                multiplier,
                off_diagonal,
                simd.sub_f64s(simd.splat_f64s(self.diagonal[k]), shift),
            );
            reciprocal =
                simd.div_f64s(simd.splat_f64s(1.0), simd.select_f64s(simd.equal_f64s(pivot, zero), min_pivot, pivot));
            previous_term = simd.negate_mul_add_e_f64s(multiplier, previous_term, vectors[k * register_count + block]);
            reciprocals[k] = reciprocal;
            vectors[k * register_count + block] = previous_term;
        }
        previous_term = zero;
        for k in (0..size).rev() {
            let element = &mut vectors[k * register_count + block];
            *element = simd.mul_f64s(simd.sub_f64s(*element, previous_term), reciprocals[k]);
            previous_term = simd.mul_f64s(simd.splat_f64s(self.off_diagonal[k]), *element);
        }
    }

    /// Gram-Schmidt orthonormalisation, which separates the vectors of equal eigenvalues.
    #[inline(always)]
    fn orthonormalise<S: Simd>(&mut self, simd: S, block_count: usize) {
        let height = self.vectors.height;
        let zero = simd.splat_f64s(0.0);
        let vectors = &mut self.vectors.data[..];
        let size = self.diagonal.len();
        for j in 0..self.eigenpair_count {
            // From the last block down, so that vector j itself is changed last.
            let squared_norm: f64 = (0..size).map(|k| vectors[k * height + j].powi(2)).sum();
            for block in (j / S::F64_LANES..block_count).rev() {
                let mut products = zero;
                for row in vectors.chunks_exact(height) {
                    products = simd.mul_add_e_f64s(S::as_simd_f64s(row).0[block], simd.splat_f64s(row[j]), products);
                }
                let pivot_lane = simd.splat_f64s(j as f64 - (block * S::F64_LANES) as f64);
                let projection = simd.select_f64s(
                    simd.greater_than_f64s(lane_indices::<S>(), pivot_lane),
                    simd.mul_f64s(products, simd.splat_f64s(1.0 / squared_norm)),
                    zero,
                );
                let scale = simd.select_f64s(
                    simd.equal_f64s(lane_indices::<S>(), pivot_lane),
                    simd.splat_f64s(1.0 / squared_norm.sqrt()),
                    simd.splat_f64s(1.0),
                );
                for row in vectors.chunks_exact_mut(height) {
                    let element = simd.splat_f64s(row[j]);
                    let register = &mut S::as_mut_simd_f64s(row).0[block];
                    *register = simd.negate_mul_add_e_f64s(projection, element, simd.mul_f64s(scale, *register));
                }
            }
        }
    }
}
