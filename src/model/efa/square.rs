//! Small padded square matrices, with one row per factor, and their inversion.

use super::padded::{PaddedMatrix, as_registers, as_registers_mut, lane_indices};
use crate::numeric::linalg::{AlignedBuffer, CACHE_LINE_LENGTH, LogProduct, View, ViewMut};
use pulp::Simd;

#[derive(Debug, Clone)]
pub(super) struct SquareMatrix {
    pub(super) matrix: PaddedMatrix,
    size: usize,
    pivot_column: AlignedBuffer,
}

impl SquareMatrix {
    /// A zero matrix. `size` is also the maximum for [`resize`](Self::resize).
    pub(super) fn zeros(size: usize) -> Self {
        Self { matrix: PaddedMatrix::zeros(size, size), size, pivot_column: AlignedBuffer::zeros(size) }
    }

    /// Changes the size. The caller must then overwrite the elements.
    #[inline(always)]
    pub(super) fn resize(&mut self, size: usize) {
        if size != self.size {
            self.size = size;
            self.matrix.height = size.next_multiple_of(CACHE_LINE_LENGTH);
            self.matrix.data[..size * self.matrix.height].fill(0.0);
        }
    }

    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        View::new(&self.matrix.data, self.size, self.size, self.matrix.height)
    }

    #[inline(always)]
    pub(super) fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut::new(&mut self.matrix.data, self.size, self.size, self.matrix.height)
    }

    /// Replaces −A by A⁻¹ with the sweep operator (Goodnight, 1979), and returns |det A|.
    ///
    /// A is symmetric. Returns `None` unless its first `positive_count` pivots are positive and the rest negative.
    #[inline(always)]
    pub(super) fn invert_negated<S: Simd>(&mut self, simd: S, positive_count: usize) -> Option<LogProduct> {
        let size = self.size;
        let height = self.matrix.height;
        let register_count = height / S::F64_LANES;
        let matrix = &mut self.matrix.data[..size * height];
        let pivot_column = &mut self.pivot_column[..height];
        let mut determinant = LogProduct::ONE;
        for k in 0..size {
            let pivot = matrix[k * height + k];
            let magnitude = if k < positive_count { -pivot } else { pivot };
            if !(magnitude > 0.0 && magnitude.is_finite()) {
                return None;
            }
            determinant = determinant.multiply(magnitude);
            let reciprocal = simd.splat_f64s(1.0 / pivot);
            for (target, &source) in as_registers_mut::<S>(pivot_column, register_count)
                .iter_mut()
                .zip(as_registers::<S>(&matrix[k * height..], register_count))
            {
                *target = source;
            }
            let matrix = as_registers_mut::<S>(matrix, size * register_count);
            for (register, &column) in as_registers::<S>(pivot_column, register_count).iter().enumerate() {
                let in_pivot_row =
                    simd.equal_f64s(lane_indices::<S>(), simd.splat_f64s(k as f64 - (register * S::F64_LANES) as f64));
                let scaled = simd.mul_f64s(simd.select_f64s(in_pivot_row, simd.splat_f64s(-1.0), column), reciprocal);
                for (j, &weight) in pivot_column[..size].iter().enumerate() {
                    let target = &mut matrix[j * register_count + register];
                    let masked = simd.select_f64s(in_pivot_row, simd.splat_f64s(0.0), *target);
                    *target = simd.negate_mul_add_e_f64s(scaled, simd.splat_f64s(weight), masked);
                }
                matrix[k * register_count + register] = scaled;
            }
        }
        Some(determinant)
    }
}
