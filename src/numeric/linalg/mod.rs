//! Dense linear algebra kernels on column-major matrices: products, the Cholesky factorisation and eigenvalues.
//!
//! They exist for speed, because a simulation refits small models thousands of times. With 15 to 60 variables, products
//! and the Cholesky factorisation measured 1.1 to 2.6 times as fast as those of faer 0.24, and faster than nalgebra's.
//! They have not been compared above that size.
//!
//! Each kernel is written once over [`pulp::Simd`] and compiled for several vector widths, of which the widest that
//! the processor supports is selected at run time. Only `into_inverse` and `compute_eigenvalues` allocate. Mismatched
//! shapes are a programming error, and panic.

mod aligned;
mod cholesky;
mod eigenvalues;
mod inner;
mod product;
pub(crate) mod simd;
mod tile;
mod vector;
mod view;

#[cfg(test)]
pub(crate) mod tests;

pub(crate) use aligned::{AlignedBuffer, CACHE_LINE_LENGTH};
pub(crate) use cholesky::{
    LogProduct, cholesky, compute_inverse_factor, into_inverse, invert_cholesky, solve_cholesky,
};
pub(crate) use eigenvalues::compute_eigenvalues;
pub(crate) use product::{
    gram, mirror_lower, multiply, multiply_transposed, symmetric_product, symmetric_transposed_product,
    transposed_multiply,
};
pub(crate) use vector::{axpy, axpy_with, dot, dot_with};
pub(crate) use view::{View, ViewMut};
