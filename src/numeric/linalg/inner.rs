//! The kernel for AᵀB as inner products of columns, for products so small that transposing A would dominate.

use super::tile::{Operands, ProductOptions};
use super::{View, ViewMut};
use pulp::{Simd, WithSimd};

/// The kernel for C = αAᵀB + βC.
pub(super) struct InnerProductKernel<'a, 'b>(pub(super) &'b mut Operands<'a>);

impl WithSimd for InnerProductKernel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Operands { ref mut c, a, b, options } = *self.0;
        let cols = c.shape.cols;
        let mut c = c.reborrow();
        for col in (0..cols).step_by(3) {
            match cols - col {
                1 => compute_columns::<S, 1>(simd, &mut c, a, b, options, col),
                2 => compute_columns::<S, 2>(simd, &mut c, a, b, options, col),
                _ => compute_columns::<S, 3>(simd, &mut c, a, b, options, col),
            }
        }
    }
}

#[inline(always)]
fn compute_columns<S: Simd, const COLS: usize>(
    simd: S,
    c: &mut ViewMut,
    a: View,
    b: View,
    options: ProductOptions,
    col: usize,
) {
    let rows = c.shape.rows;
    for row in (if options.lower { col } else { 0 }..rows).step_by(3) {
        match rows - row {
            1 => store_tile(c, compute_tile::<S, 1, COLS>(simd, a, b, row, col), options, row, col),
            2 => store_tile(c, compute_tile::<S, 2, COLS>(simd, a, b, row, col), options, row, col),
            _ => store_tile(c, compute_tile::<S, 3, COLS>(simd, a, b, row, col), options, row, col),
        }
    }
}

#[inline(always)]
fn compute_tile<S: Simd, const ROWS: usize, const COLS: usize>(
    simd: S,
    a: View,
    b: View,
    row: usize,
    col: usize,
) -> [[f64; ROWS]; COLS] {
    let depth = a.shape.rows;
    let left = split_columns::<S, ROWS>(a, row, depth);
    let right = split_columns::<S, COLS>(b, col, depth);
    let mut sums = [[simd.splat_f64s(0.0); ROWS]; COLS];
    if !depth.is_multiple_of(S::F64_LANES) {
        let mut tails = sums[0];
        for i in 0..ROWS {
            tails[i] = simd.partial_load_f64s(left[i].1);
        }
        for j in 0..COLS {
            let tail = simd.partial_load_f64s(right[j].1);
            for i in 0..ROWS {
                sums[j][i] = simd.mul_f64s(tails[i], tail);
            }
        }
    }
    for k in 0..depth / S::F64_LANES {
        for j in 0..COLS {
            for i in 0..ROWS {
                sums[j][i] = simd.mul_add_e_f64s(left[i].0[k], right[j].0[k], sums[j][i]);
            }
        }
    }
    let mut products = [[0.0; ROWS]; COLS];
    for j in 0..COLS {
        for i in 0..ROWS {
            products[j][i] = simd.reduce_sum_f64s(sums[j][i]);
        }
    }
    products
}

/// Splits each of `N` columns from `first` on into full registers and a remainder.
#[inline(always)]
fn split_columns<S: Simd, const N: usize>(matrix: View<'_>, first: usize, depth: usize) -> [(&[S::f64s], &[f64]); N] {
    let mut columns = [S::as_simd_f64s(&[]); N];
    for (j, column) in columns.iter_mut().enumerate() {
        *column = S::as_simd_f64s(&matrix.column(first + j)[..depth]);
    }
    columns
}

#[inline(always)]
fn store_tile<const ROWS: usize, const COLS: usize>(
    c: &mut ViewMut,
    products: [[f64; ROWS]; COLS],
    options: ProductOptions,
    row: usize,
    col: usize,
) {
    for (j, products) in products.iter().enumerate() {
        for (target, product) in c.column(col + j)[row..row + ROWS].iter_mut().zip(products) {
            *target = options.alpha * product + if options.beta == 0.0 { 0.0 } else { options.beta * *target };
        }
    }
}
