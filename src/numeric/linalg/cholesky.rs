//! The Cholesky factorisation A = LLᵀ, and linear solves and inverses from it.
//!
//! The factor and its inverse are both computed from left to right. A wide range of columns is split recursively, so
//! that most of the work is in large products; a narrow one is processed four columns at a time.

use super::product::{Transpose, compute_product, compute_symmetric_product};
use super::simd::{define_simd_kernel, load, store};
use super::tile::{ProductOptions, TILE_COLUMNS};
use super::{View, ViewMut, axpy_with, dot_with, multiply, multiply_transposed, symmetric_transposed_product};
use nalgebra::{DMatrix, DMatrixView};
use pulp::Simd;
use std::ops::Range;

/// The widest range of columns that is not split.
const MAX_LEAF_WIDTH: usize = 64;
const SUBTRACT: ProductOptions = ProductOptions::new(-1.0, 1.0);

/// The logarithm of a product of positive numbers, with few calls of `ln` and no overflow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct LogProduct {
    logarithm: f64,
    product: f64,
}

impl LogProduct {
    pub(crate) const ONE: Self = Self { logarithm: 0.0, product: 1.0 };

    #[inline(always)]
    pub(crate) fn multiply(self, factor: f64) -> Self {
        let product = self.product * factor;
        if (1e-280..1e280).contains(&product) {
            Self { product, ..self }
        } else {
            Self { logarithm: self.ln() + factor.ln(), product: 1.0 }
        }
    }

    #[inline(always)]
    pub(crate) fn ln(self) -> f64 {
        self.logarithm + self.product.ln()
    }
}

/// Replaces the lower triangle of `a` by L, with zeros above, and returns ln|A|.
///
/// The error is the index of the first pivot that is not positive and finite; `a` is then unspecified.
pub(crate) fn cholesky(a: &mut DMatrix<f64>) -> Result<f64, usize> {
    assert!(a.is_square());
    let size = a.nrows();
    let mut a = ViewMut::from(a);
    factor_columns(&mut a, 0..size)?;
    let mut determinant = LogProduct::ONE;
    for j in 0..size {
        let column = a.column(j);
        column[..j].fill(0.0);
        determinant = determinant.multiply(column[j]);
    }
    Ok(2.0 * determinant.ln())
}

/// Replaces `b` by A⁻¹b, given A's factor `l`.
pub(crate) fn solve_cholesky(l: &DMatrix<f64>, b: &mut [f64]) {
    assert_eq!(l.shape(), (b.len(), b.len()));
    substitute(l.into(), b);
}

/// Sets `out` to the upper triangular L⁻ᵀ, so that A⁻¹ = out·outᵀ.
pub(crate) fn compute_inverse_factor(l: &DMatrix<f64>, out: &mut DMatrix<f64>) {
    assert!(l.is_square() && l.shape() == out.shape());
    out.as_mut_slice().fill(0.0);
    out.fill_diagonal(1.0);
    solve_columns(&mut out.into(), l.into(), 0..l.nrows());
}

/// Sets `out` to A⁻¹ and `scratch` to L⁻ᵀ, given A's factor `l`.
pub(crate) fn invert_cholesky(l: &DMatrix<f64>, scratch: &mut DMatrix<f64>, out: &mut DMatrix<f64>) {
    compute_inverse_factor(l, scratch);
    let root = View::from(&*scratch);
    compute_symmetric_product(
        out.into(),
        root,
        root,
        Transpose::Right,
        ProductOptions::new(1.0, 0.0).with_dense_rows(0),
    );
}

/// Replaces A's factor `l` by A⁻¹ in place, which saves both time and memory for a large A.
///
/// The inverse Z grows from the last band of columns to the first. With W = L₂₁L₁₁⁻¹ for the band,
/// Z₂₁ = −Z₂₂W and Z₁₁ = (L₁₁L₁₁ᵀ)⁻¹ − WᵀZ₂₁ (Takahashi, Fagan and Chin, 1973).
pub(crate) fn into_inverse(mut l: DMatrix<f64>) -> DMatrix<f64> {
    let size = l.nrows();
    // Wide enough for efficient products, and narrow enough that those within a band add little.
    let band_width = (size / 16).next_multiple_of(TILE_COLUMNS).clamp(MAX_LEAF_WIDTH / 2, 192);
    let mut w = vec![0.0; size * band_width];
    let mut z = vec![0.0; size * band_width];
    for first in (0..size).step_by(band_width).rev() {
        let end = size.min(first + band_width);
        let width = end - first;
        let trailing_size = size - end;
        let [mut root, mut diagonal_block] = [(); 2].map(|()| DMatrix::zeros(width, width));
        invert_cholesky(&l.view((first, first), (width, width)).into_owned(), &mut root, &mut diagonal_block);
        let full = View::from(&l);
        let entry_count = trailing_size * width;
        let w = &mut w[..entry_count];
        let z = &mut z[..entry_count];
        multiply_transposed(
            ViewMut::new(w, trailing_size, width, trailing_size),
            1.0,
            full.block(end, first, trailing_size, width),
            &root,
            0.0,
        );
        let w = View::new(w, trailing_size, width, trailing_size);
        multiply(
            ViewMut::new(z, trailing_size, width, trailing_size),
            -1.0,
            full.block(end, end, trailing_size, trailing_size),
            w,
            0.0,
        );
        symmetric_transposed_product(
            &mut diagonal_block,
            -1.0,
            w,
            View::new(z, trailing_size, width, trailing_size),
            1.0,
        );
        let z = DMatrixView::from_slice(z, trailing_size, width);
        l.view_mut((first, first), (width, width)).copy_from(&diagonal_block);
        l.view_mut((end, first), (trailing_size, width)).copy_from(&z);
        l.view_mut((first, end), (width, trailing_size)).tr_copy_from(&z);
    }
    l
}

/// The column at which the recursion splits `columns`.
fn find_split(columns: &Range<usize>) -> usize {
    columns.start + (columns.len() / 2).next_multiple_of(MAX_LEAF_WIDTH / 2)
}

/// Factors `columns`, from which all earlier columns have been eliminated.
fn factor_columns(a: &mut ViewMut, columns: Range<usize>) -> Result<(), usize> {
    if columns.len() > MAX_LEAF_WIDTH {
        let middle = find_split(&columns);
        factor_columns(a, columns.start..middle)?;
        eliminate_columns(a, columns.start, middle..columns.end);
        return factor_columns(a, middle..columns.end);
    }
    for first in columns.clone().step_by(TILE_COLUMNS) {
        let end = columns.end.min(first + TILE_COLUMNS);
        if first > columns.start {
            eliminate_columns(a, columns.start, first..end);
        }
        let rows = a.shape.rows - first;
        factor_panel(a.reborrow().block(first, first, rows, end - first)).map_err(|pivot| first + pivot)?;
    }
    Ok(())
}

/// Subtracts from `columns` the contribution of the factored columns `first_factored..columns.start`.
fn eliminate_columns(a: &mut ViewMut, first_factored: usize, columns: Range<usize>) {
    let first = columns.start;
    let rows = a.shape.rows - columns.start;
    let (factored, rest) = a.split_at_column(first);
    let lower_block = factored.block(first, first_factored, rows, first - first_factored);
    let multipliers = lower_block.block(0, 0, columns.len(), first - first_factored);
    compute_product(
        rest.block(first, 0, rows, columns.len()),
        lower_block,
        multipliers,
        Transpose::Right,
        SUBTRACT.with_lower_triangle(),
    );
}

/// Multiplies `columns` of the upper triangular `x` by L⁻ᵀ. The contribution of earlier columns is already subtracted.
fn solve_columns(x: &mut ViewMut, l: View, columns: Range<usize>) {
    let subtract = |x: &mut ViewMut, first: usize, end: usize| {
        let first_factored = columns.start;
        let depth = first - columns.start;
        let (factored, rest) = x.split_at_column(first);
        let upper_block = factored.block(0, first_factored, first, depth);
        let multipliers = l.block(first, first_factored, end - first, depth);
        compute_product(
            rest.block(0, 0, first, end - first),
            upper_block,
            multipliers,
            Transpose::Right,
            SUBTRACT.with_dense_rows(first_factored),
        );
    };
    if columns.len() > MAX_LEAF_WIDTH {
        let middle = find_split(&columns);
        solve_columns(x, l, columns.start..middle);
        subtract(x, middle, columns.end);
        return solve_columns(x, l, middle..columns.end);
    }
    for first in columns.clone().step_by(TILE_COLUMNS) {
        let width = TILE_COLUMNS.min(columns.end - first);
        if first > columns.start {
            subtract(x, first, first + width);
        }
        solve_panel(x.reborrow().block(0, first, first + width, width), l.block(first, first, width, width));
    }
}

/// A diagonal block of L by columns, with reciprocals on its diagonal.
type DiagonalBlock = [[f64; TILE_COLUMNS]; TILE_COLUMNS];

define_simd_kernel!(fn factor_panel<'a>(a: ViewMut<'a>) -> Result<(), usize> = factor_panel_with);

#[inline(always)]
fn factor_panel_with<S: Simd>(simd: S, mut a: ViewMut) -> Result<(), usize> {
    let rows = a.shape.rows;
    let width = a.shape.cols;
    let mut diagonal_block: DiagonalBlock = [[0.0; TILE_COLUMNS]; TILE_COLUMNS];
    for j in 0..TILE_COLUMNS {
        if j == width {
            break;
        }
        let column = &mut a.column(j)[..width];
        let mut values = [0.0; TILE_COLUMNS];
        for i in j..TILE_COLUMNS {
            values[i] = diagonal_block[..j]
                .iter()
                .fold(column.get(i).copied().unwrap_or(0.0), |remainder, earlier| remainder - earlier[i] * earlier[j]);
        }
        let pivot = values[j];
        if !(pivot >= f64::MIN_POSITIVE && pivot.is_finite()) {
            return Err(j);
        }
        // The square root and the division are independent, so they run in parallel.
        let root = pivot.sqrt();
        let reciprocal = root * (1.0 / pivot);
        for i in j + 1..TILE_COLUMNS {
            diagonal_block[j][i] = values[i] * reciprocal;
            if let Some(target) = column.get_mut(i) {
                *target = diagonal_block[j][i];
            }
        }
        column[j] = root;
        diagonal_block[j][j] = reciprocal;
    }
    solve_rows(simd, a.block(width, 0, rows - width, width), &diagonal_block);
    Ok(())
}

define_simd_kernel!(fn solve_panel<'a>(x: ViewMut<'a>, l: View<'a>) -> () = solve_panel_with);

#[inline(always)]
fn solve_panel_with<S: Simd>(simd: S, x: ViewMut, l: View) {
    let mut diagonal_block: DiagonalBlock = [[0.0; TILE_COLUMNS]; TILE_COLUMNS];
    for (j, column) in diagonal_block.iter_mut().enumerate().take(l.shape.cols) {
        for (i, (target, &value)) in column.iter_mut().zip(l.column(j)).enumerate() {
            *target = if i == j { 1.0 / value } else { value };
        }
    }
    solve_rows(simd, x, &diagonal_block);
}

/// Multiplies `x` by the inverse transpose of `diagonal_block`.
#[inline(always)]
fn solve_rows<S: Simd>(simd: S, mut x: ViewMut, diagonal_block: &DiagonalBlock) {
    for row in (0..x.shape.rows).step_by(S::F64_LANES) {
        let mut solved = [simd.splat_f64s(0.0); TILE_COLUMNS];
        for j in 0..TILE_COLUMNS {
            if j < x.shape.cols {
                let target = &mut x.column(j)[row..];
                let mut remainder = load(simd, target);
                for k in 0..j {
                    remainder = simd.negate_mul_add_e_f64s(solved[k], simd.splat_f64s(diagonal_block[k][j]), remainder);
                }
                solved[j] = simd.mul_f64s(remainder, simd.splat_f64s(diagonal_block[j][j]));
                store(simd, target, solved[j]);
            }
        }
    }
}

// Forward substitution with L, then back substitution with Lᵀ.
define_simd_kernel!(fn substitute<'a>(l: View<'a>, b: &'a mut [f64]) -> () = substitute_with);

#[inline(always)]
fn substitute_with<S: Simd>(simd: S, l: View, b: &mut [f64]) {
    for j in 0..b.len() {
        let column = l.column(j);
        let (head, tail) = b.split_at_mut(j + 1);
        head[j] /= column[j];
        axpy_with(simd, tail, -head[j], &column[j + 1..]);
    }
    for j in (0..b.len()).rev() {
        let column = l.column(j);
        b[j] = (b[j] - dot_with(simd, &column[j + 1..], &b[j + 1..])) / column[j];
    }
}
