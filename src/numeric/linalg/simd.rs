//! Run-time selection of the vector width, and loads and stores between slices and registers.
//!
//! A function that takes a `simd` token must be `#[inline(always)]`: only what is inlined into the dispatched
//! function is compiled with the wider instructions.

use pulp::{Simd, WithSimd};

/// Runs `kernel` with the widest vectors of this processor.
#[inline(always)]
pub(crate) fn dispatch<K: WithSimd>(kernel: K) -> K::Output {
    #[cfg(test)]
    match super::tests::FORCED_LANES.get() {
        Some(1) => return Simd::vectorize(pulp::Scalar, kernel),
        Some(2) => return Simd::vectorize(pulp::Scalar128b, kernel),
        #[cfg(target_arch = "x86_64")]
        Some(4) => {
            if let Some(avx2) = pulp::x86::V3::try_new() {
                return Simd::vectorize(avx2, kernel);
            }
        }
        _ => {}
    }
    pulp::Arch::new().dispatch(kernel)
}

/// Defines a function that dispatches to a generic kernel, which takes a `simd` token before the same arguments.
macro_rules! define_simd_kernel {
    ($(#[$meta:meta])* $visibility:vis fn $name:ident<$life:lifetime>($($argument:ident: $kind:ty),* $(,)?) -> $output:ty = $kernel:path) => {
        $(#[$meta])*
        $visibility fn $name<$life>($($argument: $kind),*) -> $output {
            struct Call<$life> {
                $($argument: $kind),*
            }
            impl pulp::WithSimd for Call<'_> {
                type Output = $output;

                #[inline(always)]
                fn with_simd<S: pulp::Simd>(self, simd: S) -> $output {
                    $kernel(simd, $(self.$argument),*)
                }
            }
            $crate::numeric::linalg::simd::dispatch(Call { $($argument),* })
        }
    };
}
pub(crate) use define_simd_kernel;

/// Loads the first register of `values`, padded with zeros if `values` is shorter.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f64]) -> S::f64s {
    match S::as_simd_f64s(values).0.first() {
        Some(&register) => register,
        None => simd.partial_load_f64s(values),
    }
}

/// Writes as much of `register` as fits to the start of `values`.
#[inline(always)]
pub(crate) fn store<S: Simd>(simd: S, values: &mut [f64], register: S::f64s) {
    match S::as_mut_simd_f64s(values).0.first_mut() {
        Some(target) => *target = register,
        None => simd.partial_store_f64s(values, register),
    }
}
