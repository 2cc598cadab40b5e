//! The dot product and axpy on slices of equal length.

use super::simd::define_simd_kernel;
use pulp::Simd;

define_simd_kernel! {
    /// xᵀy.
    pub(crate) fn dot<'a>(x: &'a [f64], y: &'a [f64]) -> f64 = dot_with
}

define_simd_kernel! {
    /// y += αx.
    pub(crate) fn axpy<'a>(y: &'a mut [f64], alpha: f64, x: &'a [f64]) -> () = axpy_with
}

/// [`dot`], for use inside another kernel.
#[inline(always)]
pub(crate) fn dot_with<S: Simd>(simd: S, x: &[f64], y: &[f64]) -> f64 {
    assert_eq!(x.len(), y.len());
    let (x, x_tail) = S::as_simd_f64s(x);
    let (y, y_tail) = S::as_simd_f64s(y);
    let (x_chunks, x) = x.as_chunks::<4>();
    let (y_chunks, y) = y.as_chunks::<4>();
    // Four accumulators hide the latency of the additions.
    let mut sums = [simd.splat_f64s(0.0); 4];
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        for k in 0..4 {
            sums[k] = simd.mul_add_e_f64s(x[k], y[k], sums[k]);
        }
    }
    for (&x, &y) in x.iter().zip(y) {
        sums[0] = simd.mul_add_e_f64s(x, y, sums[0]);
    }
    if !x_tail.is_empty() {
        sums[1] = simd.mul_add_e_f64s(simd.partial_load_f64s(x_tail), simd.partial_load_f64s(y_tail), sums[1]);
    }
    simd.reduce_sum_f64s(simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3])))
}

/// [`axpy`], for use inside another kernel.
#[inline(always)]
pub(crate) fn axpy_with<S: Simd>(simd: S, y: &mut [f64], alpha: f64, x: &[f64]) {
    assert_eq!(x.len(), y.len());
    let (x, x_tail) = S::as_simd_f64s(x);
    let (y, y_tail) = S::as_mut_simd_f64s(y);
    let alpha = simd.splat_f64s(alpha);
    for (y, &x) in y.iter_mut().zip(x) {
        *y = simd.mul_add_e_f64s(alpha, x, *y);
    }
    if !x_tail.is_empty() {
        let sum = simd.mul_add_e_f64s(alpha, simd.partial_load_f64s(x_tail), simd.partial_load_f64s(y_tail));
        simd.partial_store_f64s(y_tail, sum);
    }
}
