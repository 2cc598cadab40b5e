//! Starting loadings for EFA extraction that are optimal for given residual variances Ψ: Λ = Ψ^½ W(Θ − I)^½, from the
//! largest eigenvalues Θ and their eigenvectors W of Ψ^−½ R Ψ^−½, where R is the correlation matrix (Jöreskog, 1967).
//! A few Lanczos iterations approximate the full decomposition.

use super::hash::hash_to_signed_unit;
use super::padded::PaddedMatrix;
use super::tridiagonal::TridiagonalEigensolver;
use crate::numeric::linalg::simd::define_simd_kernel;
use crate::numeric::linalg::{
    AlignedBuffer, View, ViewMut, axpy_with, dot_with, multiply, multiply_transposed, transposed_multiply,
};
use pulp::Simd;

/// The minimum of an eigenvalue minus 1, which keeps a column of loadings away from the stationary point at zero.
const MIN_EIGENVALUE_EXCESS: f64 = 0.05;
/// A Lanczos vector shorter than this, relative to the matrix, indicates that the basis spans an invariant subspace.
const BREAKDOWN_TOLERANCE: f64 = 1e-9;
/// The Lanczos iteration can miss copies of a repeated eigenvalue. Noise of this size moves Λ off the saddle point.
const JITTER: f64 = 1e-3;

#[derive(Debug, Clone)]
pub(super) struct Lanczos {
    items: usize,
    factors: usize,
    basis: PaddedMatrix,
    jitter: PaddedMatrix,
    projected: TridiagonalEigensolver,
    /// The diagonal of Ψ^−½.
    scales: AlignedBuffer,
    next: AlignedBuffer,
    scratch: AlignedBuffer,
}

impl Lanczos {
    pub(super) fn new(item_count: usize, factor_count: usize) -> Self {
        let step_count = item_count.min(2 * factor_count + 10);
        let vector = AlignedBuffer::zeros(item_count);
        let mut jitter = PaddedMatrix::zeros(item_count, factor_count);
        for j in 0..factor_count {
            for (i, element) in jitter.column_mut(j)[..item_count].iter_mut().enumerate() {
                *element = JITTER * hash_to_signed_unit((step_count + j) * item_count + i);
            }
        }
        Self {
            items: item_count,
            jitter,
            factors: factor_count,
            basis: PaddedMatrix::zeros(item_count, step_count),
            projected: TridiagonalEigensolver::new(step_count, factor_count),
            scales: vector.clone(),
            next: vector.clone(),
            scratch: vector,
        }
    }

    /// Orthogonalises the next vector against the first `vector_count` basis vectors, and returns its norm.
    #[inline(always)]
    fn orthogonalise<S: Simd>(&mut self, simd: S, vector_count: usize) -> f64 {
        let basis = self.basis.view(vector_count);
        let height = self.basis.height;
        transposed_multiply(
            ViewMut::new(&mut self.scratch, vector_count, 1, vector_count),
            1.0,
            basis,
            View::new(&self.next, height, 1, height),
            0.0,
        );
        multiply(
            ViewMut::new(&mut self.next, height, 1, height),
            -1.0,
            basis,
            View::new(&self.scratch, vector_count, 1, vector_count),
            1.0,
        );
        dot_with(simd, &self.next, &self.next).sqrt()
    }

    #[inline(always)]
    fn tridiagonalise<S: Simd>(&mut self, simd: S, correlations: View) {
        let item_count = self.items;
        let height = self.basis.height;
        let mut max_diagonal = 0.0_f64;
        for k in 0..self.projected.diagonal.len() {
            let mut norm = if k == 0 { 0.0 } else { self.orthogonalise(simd, k) };
            if norm > BREAKDOWN_TOLERANCE * max_diagonal {
                self.projected.off_diagonal[k] = norm;
            } else {
                self.projected.off_diagonal[k] = 0.0;
                self.next.fill(0.0);
                for (i, element) in self.next[..item_count].iter_mut().enumerate() {
                    *element = hash_to_signed_unit(k * item_count + i);
                }
                norm = self.orthogonalise(simd, k);
            }
            let reciprocal = 1.0 / norm;
            let current = self.basis.column_mut(k);
            for (((current, scaled), next), scale) in
                current.iter_mut().zip(self.scratch.iter_mut()).zip(self.next.iter()).zip(self.scales.iter())
            {
                *current = next * reciprocal;
                *scaled = *current * scale;
            }
            multiply(
                ViewMut::new(&mut self.next, height, 1, height),
                1.0,
                correlations,
                View::new(&self.scratch, item_count, 1, item_count),
                0.0,
            );
            for (next, scale) in self.next.iter_mut().zip(self.scales.iter()) {
                *next *= scale;
            }
            // The three-term step comes first: one pass of orthogonalisation alone loses orthogonality.
            let diagonal = dot_with(simd, &self.next, self.basis.column(k));
            axpy_with(simd, &mut self.next, -diagonal, self.basis.column(k));
            axpy_with(simd, &mut self.next, -self.projected.off_diagonal[k], self.basis.column(k.saturating_sub(1)));
            self.projected.diagonal[k] = diagonal;
            max_diagonal = max_diagonal.max(diagonal);
        }
    }
}

define_simd_kernel! {
    /// Computes the loadings of `point`, whose residual variances must not exceed 1/(R⁻¹)ᵢᵢ, and then moves the
    /// residual variances towards the variances that the loadings leave unexplained.
    pub(super) fn initialize_loadings<'a>(lanczos: &'a mut Lanczos, correlations: View<'a>, point: &'a mut [f64]) -> () = initialize_loadings_with
}

#[inline(always)]
fn initialize_loadings_with<S: Simd>(simd: S, lanczos: &mut Lanczos, correlations: View, point: &mut [f64]) {
    let item_count = lanczos.items;
    let factor_count = lanczos.factors;
    let height = lanczos.basis.height;
    let (residual_variances, loadings) = point.split_at_mut(height);
    for (scale, residual) in lanczos.scales.iter_mut().zip(&*residual_variances) {
        *scale = 1.0 / residual.sqrt();
    }
    lanczos.tridiagonalise(simd, correlations);
    // The inverse matrix has no diagonal element above 1, so no eigenvalue above p.
    lanczos.projected.decompose(simd, 1.0 / item_count as f64);

    let Lanczos { basis, projected, scales, jitter, scratch: unexplained, .. } = lanczos;
    let step_count = projected.diagonal.len();
    let weights = projected.vectors.view(step_count).block(0, 0, factor_count, step_count);
    multiply_transposed(
        ViewMut::new(loadings, height, factor_count, height),
        1.0,
        basis.view(step_count),
        weights,
        0.0,
    );
    unexplained.fill(1.0);
    for j in 0..factor_count {
        let loading_scale = (projected.values[j] - 1.0).max(MIN_EIGENVALUE_EXCESS).sqrt();
        let column = &mut loadings[j * height..][..height];
        let jitter = jitter.column(j);
        let scales = &scales[..height];
        let residual_variances = &residual_variances[..height];
        let unexplained = &mut unexplained[..height];
        for i in 0..height {
            column[i] = scales[i] * residual_variances[i] * (loading_scale * column[i] + jitter[i]);
            unexplained[i] -= column[i] * column[i];
        }
    }
    for (residual, unexplained) in residual_variances.iter_mut().zip(unexplained.iter()) {
        *residual = unexplained.max(0.5 * *residual);
    }
}
