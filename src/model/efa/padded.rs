//! Matrices whose columns fill whole cache lines, so that no loop over rows has a remainder.

use crate::numeric::linalg::simd::{define_simd_kernel, load};
use crate::numeric::linalg::{AlignedBuffer, CACHE_LINE_LENGTH, View, ViewMut};
use pulp::Simd;

/// A column-major matrix with rows of zeros added below.
#[derive(Debug, Clone)]
pub(super) struct PaddedMatrix {
    pub(super) data: AlignedBuffer,
    /// The number of rows, padding included.
    pub(super) height: usize,
}

impl PaddedMatrix {
    pub(super) fn zeros(row_count: usize, column_count: usize) -> Self {
        let height = row_count.next_multiple_of(CACHE_LINE_LENGTH);
        Self { data: AlignedBuffer::zeros(height * column_count), height }
    }

    /// The first `column_count` columns, with their padding.
    #[inline(always)]
    pub(super) fn view(&self, column_count: usize) -> View<'_> {
        View::new(&self.data, self.height, column_count, self.height)
    }

    #[inline(always)]
    pub(super) fn view_mut(&mut self, column_count: usize) -> ViewMut<'_> {
        ViewMut::new(&mut self.data, self.height, column_count, self.height)
    }

    #[inline(always)]
    pub(super) fn column(&self, col: usize) -> &[f64] {
        &self.data[col * self.height..][..self.height]
    }

    #[inline(always)]
    pub(super) fn column_mut(&mut self, col: usize) -> &mut [f64] {
        &mut self.data[col * self.height..][..self.height]
    }
}

define_simd_kernel! {
    /// Sets `out` to DSD, where S is the unpadded matrix `square` and D = diag(`scales`).
    pub(super) fn scale_symmetrically<'a>(out: &'a mut PaddedMatrix, square: &'a [f64], scales: &'a [f64]) -> () = scale_symmetrically_with
}

#[inline(always)]
fn scale_symmetrically_with<S: Simd>(simd: S, out: &mut PaddedMatrix, square: &[f64], scales: &[f64]) {
    for (j, &scale) in scales.iter().enumerate() {
        let column = &square[j * scales.len()..][..scales.len()];
        for (target, row) in
            S::as_mut_simd_f64s(out.column_mut(j)).0.iter_mut().zip((0..scales.len()).step_by(S::F64_LANES))
        {
            let scale_product = simd.mul_f64s(load(simd, &scales[row..]), simd.splat_f64s(scale));
            *target = simd.mul_f64s(load(simd, &column[row..]), scale_product);
        }
    }
}

/// The first `count` SIMD registers of `values`.
#[inline(always)]
pub(super) fn as_registers<S: Simd>(values: &[f64], count: usize) -> &[S::f64s] {
    &S::as_simd_f64s(values).0[..count]
}

#[inline(always)]
pub(super) fn as_registers_mut<S: Simd>(values: &mut [f64], count: usize) -> &mut [S::f64s] {
    &mut S::as_mut_simd_f64s(values).0[..count]
}

/// The register whose lanes hold their own indices: 0, 1, 2 and so on.
#[inline(always)]
pub(super) fn lane_indices<S: Simd>() -> S::f64s {
    const INDICES: [f64; CACHE_LINE_LENGTH] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    S::as_simd_f64s(&INDICES).0[0]
}
