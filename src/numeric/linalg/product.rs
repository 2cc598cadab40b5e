//! Matrix products. With β = 0, the previous contents of C are ignored, even NaN.

use super::inner::InnerProductKernel;
use super::simd::dispatch;
use super::tile::{Operands, ProductOptions, TileKernel};
use super::{View, ViewMut};

/// A panel of A, copied to the stack, fills most of the first-level cache.
const PANEL_ROWS: usize = 32;
const PANEL_DEPTH: usize = 128;
/// The number of columns of B that are multiplied by one panel. They fit in the second-level cache.
const BLOCK_COLUMNS: usize = 384;
/// Packing panels is faster if A has more elements than this, and C has at least [`MIN_PACKED_COLUMNS`] columns.
const MAX_UNPACKED_ELEMENTS: usize = 128 * 128;
const MIN_PACKED_COLUMNS: usize = 24;

/// Which operand is transposed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Transpose {
    Neither,
    Left,
    Right,
}

/// C = αAB + βC.
#[inline(always)]
pub(crate) fn multiply<'a>(
    c: impl Into<ViewMut<'a>>,
    alpha: f64,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    beta: f64,
) {
    compute_product(c.into(), a.into(), b.into(), Transpose::Neither, ProductOptions::new(alpha, beta));
}

/// C = αABᵀ + βC.
#[inline(always)]
pub(crate) fn multiply_transposed<'a>(
    c: impl Into<ViewMut<'a>>,
    alpha: f64,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    beta: f64,
) {
    compute_product(c.into(), a.into(), b.into(), Transpose::Right, ProductOptions::new(alpha, beta));
}

/// C = αAᵀB + βC.
#[inline(always)]
pub(crate) fn transposed_multiply<'a>(
    c: impl Into<ViewMut<'a>>,
    alpha: f64,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    beta: f64,
) {
    compute_product(c.into(), a.into(), b.into(), Transpose::Left, ProductOptions::new(alpha, beta));
}

/// C = αABᵀ + βC, where the result is known to be symmetric. The lower triangle is computed and mirrored.
#[inline(always)]
pub(crate) fn symmetric_product<'a>(
    c: impl Into<ViewMut<'a>>,
    alpha: f64,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    beta: f64,
) {
    compute_symmetric_product(c.into(), a.into(), b.into(), Transpose::Right, ProductOptions::new(alpha, beta));
}

/// C = αAᵀB + βC, where the result is known to be symmetric. The lower triangle is computed and mirrored.
#[inline(always)]
pub(crate) fn symmetric_transposed_product<'a>(
    c: impl Into<ViewMut<'a>>,
    alpha: f64,
    a: impl Into<View<'a>>,
    b: impl Into<View<'a>>,
    beta: f64,
) {
    compute_symmetric_product(c.into(), a.into(), b.into(), Transpose::Left, ProductOptions::new(alpha, beta));
}

/// C = αAᵀA + βC for a symmetric C. The lower triangle is computed and mirrored.
#[inline(always)]
pub(crate) fn gram<'a>(c: impl Into<ViewMut<'a>>, alpha: f64, a: impl Into<View<'a>>, beta: f64) {
    let a = a.into();
    compute_symmetric_product(c.into(), a, a, Transpose::Left, ProductOptions::new(alpha, beta));
}

#[inline(always)]
pub(super) fn compute_symmetric_product(
    mut c: ViewMut,
    a: View,
    b: View,
    transpose: Transpose,
    options: ProductOptions,
) {
    assert_eq!(c.shape.rows, c.shape.cols);
    compute_product(c.reborrow(), a, b, transpose, options.with_lower_triangle());
    mirror_lower(c);
}

/// Copies the lower triangle to the upper, in bands narrow enough for their rows to stay in cache.
pub(crate) fn mirror_lower(square: ViewMut) {
    const BAND_WIDTH: usize = 64;
    let data = square.data;
    let size = square.shape.rows;
    let stride = square.shape.stride;
    for first in (0..size).step_by(BAND_WIDTH) {
        for col in first + 1..size {
            let (left, right) = data.split_at_mut(col * stride);
            for (target, row) in right[first..col.min(first + BAND_WIDTH)].iter_mut().zip(first..) {
                *target = left[row * stride + col];
            }
        }
    }
}

#[inline(always)]
pub(super) fn compute_product(c: ViewMut, a: View, b: View, transpose: Transpose, options: ProductOptions) {
    let get_dimensions = |view: View, operand| {
        if transpose == operand { (view.shape.cols, view.shape.rows) } else { (view.shape.rows, view.shape.cols) }
    };
    let (rows, depth) = get_dimensions(a, Transpose::Left);
    let (b_depth, cols) = get_dimensions(b, Transpose::Right);
    assert!(rows == c.shape.rows && cols == c.shape.cols && depth == b_depth, "the shapes in a product do not agree");
    let mut operands = Operands { c, a, b, options };
    if rows * depth > MAX_UNPACKED_ELEMENTS && cols >= MIN_PACKED_COLUMNS {
        multiply_by_panels(&mut operands, transpose, depth)
    } else {
        multiply_in_cache(&mut operands, transpose)
    }
}

#[inline(never)]
fn multiply_in_cache(operands: &mut Operands, transpose: Transpose) {
    match transpose {
        Transpose::Neither => dispatch(TileKernel::<false>(operands)),
        Transpose::Right => dispatch(TileKernel::<true>(operands)),
        Transpose::Left => dispatch(InnerProductKernel(operands)),
    }
}

#[repr(align(64))]
struct PackedPanel([f64; PANEL_ROWS * PANEL_DEPTH]);

impl PackedPanel {
    /// Copies `block`, or its transpose, to contiguous and aligned columns.
    fn pack(&mut self, block: View, transposed: bool) -> View<'_> {
        let rows = block.shape.rows;
        let cols = block.shape.cols;
        let (columns, _) = self.0.as_chunks_mut::<PANEL_ROWS>();
        for j in 0..cols {
            if transposed {
                for (column, &value) in columns.iter_mut().zip(block.column(j)) {
                    column[j] = value;
                }
            } else {
                columns[j][..rows].copy_from_slice(block.column(j));
            }
        }
        if transposed { View::new(&self.0, cols, rows, PANEL_ROWS) } else { View::new(&self.0, rows, cols, PANEL_ROWS) }
    }
}

/// The cache blocking of Goto and van de Geijn (2008), with only A packed.
#[inline(never)]
fn multiply_by_panels(operands: &mut Operands, transpose: Transpose, depth: usize) {
    let Operands { ref mut c, a, b, options } = *operands;
    let rows = c.shape.rows;
    let cols = c.shape.cols;
    let mut panel = PackedPanel([0.0; PANEL_ROWS * PANEL_DEPTH]);
    for col in (0..cols).step_by(BLOCK_COLUMNS) {
        for k in (0..depth).step_by(PANEL_DEPTH) {
            let panel_depth = PANEL_DEPTH.min(depth - k);
            let panel_options = ProductOptions::new(options.alpha, if k == 0 { options.beta } else { 1.0 });
            for row in (if options.lower { col } else { 0 }..rows).step_by(PANEL_ROWS) {
                if panel_options.beta == 1.0 && row.saturating_sub(options.dense_rows) >= k + panel_depth {
                    break;
                }
                let height = PANEL_ROWS.min(rows - row);
                let width = BLOCK_COLUMNS.min(if options.lower { cols.min(row + height) } else { cols } - col);
                let packed = match transpose {
                    Transpose::Left => panel.pack(a.block(k, row, panel_depth, height), true),
                    _ => panel.pack(a.block(row, k, height, panel_depth), false),
                };
                let target = c.reborrow().block(row, col, height, width);
                let (b, transpose) = match transpose {
                    Transpose::Right => (b.block(col, k, width, panel_depth), transpose),
                    _ => (b.block(k, col, panel_depth, width), Transpose::Neither),
                };
                multiply_in_cache(&mut Operands { c: target, a: packed, b, options: panel_options }, transpose);
            }
        }
    }
}
