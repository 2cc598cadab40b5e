//! The register-tiled microkernel for AB and ABᵀ, with operands that fit in cache.

use super::simd::{load, store};
use super::{View, ViewMut};
use pulp::{Simd, WithSimd};

/// Columns of C in one tile.
pub(super) const TILE_COLUMNS: usize = 4;

/// The scalars of C = αAB + βC, and the triangular structure that lets a kernel skip work.
#[derive(Debug, Clone, Copy)]
pub(super) struct ProductOptions {
    pub(super) alpha: f64,
    pub(super) beta: f64,
    /// Only the lower triangle of C is required; the other entries are unspecified afterwards.
    pub(super) lower: bool,
    /// Row `dense_rows + k` of A starts with k zeros.
    pub(super) dense_rows: usize,
}

impl ProductOptions {
    pub(super) const fn new(alpha: f64, beta: f64) -> Self {
        Self { alpha, beta, lower: false, dense_rows: usize::MAX }
    }

    pub(super) const fn with_lower_triangle(self) -> Self {
        Self { lower: true, ..self }
    }

    pub(super) const fn with_dense_rows(self, dense_rows: usize) -> Self {
        Self { dense_rows, ..self }
    }
}

/// The operands of one product. Kernels take them by reference, since copying them costs as much as a small product.
pub(super) struct Operands<'a> {
    pub(super) c: ViewMut<'a>,
    pub(super) a: View<'a>,
    pub(super) b: View<'a>,
    pub(super) options: ProductOptions,
}

/// The kernel for C = αAB + βC, or αABᵀ + βC if `TRANSPOSED`.
pub(super) struct TileKernel<'a, 'b, const TRANSPOSED: bool>(pub(super) &'b mut Operands<'a>);

impl<const TRANSPOSED: bool> WithSimd for TileKernel<'_, '_, TRANSPOSED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Operands { ref mut c, a, b, options } = *self.0;
        let cols = c.shape.cols;
        let mut col = 0;
        let mut product = TiledProduct::<TRANSPOSED> { c: c.reborrow(), a, b, options };
        while col < cols {
            col += match cols - col {
                1 => product.compute_columns::<S, 1>(simd, col),
                2 => product.compute_columns::<S, 2>(simd, col),
                3 | 5 | 6 => product.compute_columns::<S, 3>(simd, col),
                _ => product.compute_columns::<S, TILE_COLUMNS>(simd, col),
            };
        }
    }
}

/// The operands by value, so that the inlined loops do not read them through a reference.
struct TiledProduct<'a, const TRANSPOSED: bool> {
    c: ViewMut<'a>,
    a: View<'a>,
    b: View<'a>,
    options: ProductOptions,
}

impl<const TRANSPOSED: bool> TiledProduct<'_, TRANSPOSED> {
    /// Computes `COLS` columns, and returns that number.
    #[inline(always)]
    fn compute_columns<S: Simd, const COLS: usize>(&mut self, simd: S, col: usize) -> usize {
        let rows = self.c.shape.rows;
        let mut row = if self.options.lower { col - col % S::F64_LANES } else { 0 };
        while row < rows {
            row += match (rows - row).div_ceil(S::F64_LANES) {
                1 => self.compute_tile::<S, 1, COLS>(simd, row, col),
                4 | 7.. if S::REGISTER_COUNT >= 32 => self.compute_tile::<S, 4, COLS>(simd, row, col),
                2 | 4 => self.compute_tile::<S, 2, COLS>(simd, row, col),
                // Twelve accumulators would leave too few of sixteen registers for the operands.
                _ if S::REGISTER_COUNT < 32 && COLS == TILE_COLUMNS => self.compute_tile::<S, 2, COLS>(simd, row, col),
                _ => self.compute_tile::<S, 3, COLS>(simd, row, col),
            };
        }
        COLS
    }

    /// Computes `HEIGHT` registers of `COLS` columns, and returns the number of rows that they span.
    #[inline(always)]
    fn compute_tile<S: Simd, const HEIGHT: usize, const COLS: usize>(
        &mut self,
        simd: S,
        row: usize,
        col: usize,
    ) -> usize {
        let a = self.a;
        let b = self.b;
        let span = HEIGHT * S::F64_LANES;
        let depth = a.shape.cols;
        let mut b_columns = [b.data; COLS];
        if !TRANSPOSED {
            for (j, column) in b_columns.iter_mut().enumerate() {
                *column = &b.column(col + j)[..depth];
            }
        }
        let mut sums = [[simd.splat_f64s(0.0); HEIGHT]; COLS];
        let mut k = row.saturating_sub(self.options.dense_rows);
        // A register may reach into the next column of A: those lanes are never stored. Only at the end of the slice
        // is a slower, partial load needed.
        let mut offset = k * a.shape.stride + row;
        let offset_limit = (a.data.len() + 1).saturating_sub(span);
        while k < depth && offset < offset_limit {
            let column = &a.data[offset..offset + span];
            offset += a.shape.stride;
            let registers = load_registers::<S, HEIGHT>(simd, column, HEIGHT);
            accumulate(simd, &mut sums, registers, self.load_weights(&b_columns, k, col));
            k += 1;
        }
        while k < depth {
            let column = &a.column(k)[row..];
            let mut registers = load_registers::<S, HEIGHT>(simd, column, HEIGHT - 1);
            registers[HEIGHT - 1] = load(simd, &column[span - S::F64_LANES..]);
            accumulate(simd, &mut sums, registers, self.load_weights(&b_columns, k, col));
            k += 1;
        }
        let alpha = simd.splat_f64s(self.options.alpha);
        let beta = simd.splat_f64s(self.options.beta);
        let is_full_tile = row + span <= self.c.shape.rows;
        let reads_c = self.options.beta != 0.0;
        for (j, sums) in sums.iter().enumerate() {
            let start = (col + j) * self.c.shape.stride + row;
            let column = &mut self.c.data[start..start + if is_full_tile { span } else { self.c.shape.rows - row }];
            let (head, last) = column.split_at_mut(span - S::F64_LANES);
            for (target, &sum) in S::as_mut_simd_f64s(head).0.iter_mut().zip(sums) {
                let value = simd.mul_f64s(alpha, sum);
                *target = if reads_c { simd.mul_add_e_f64s(beta, *target, value) } else { value };
            }
            let value = simd.mul_f64s(alpha, sums[HEIGHT - 1]);
            store(simd, last, if reads_c { simd.mul_add_e_f64s(beta, load(simd, last), value) } else { value });
        }
        span
    }

    /// Row `k` of the right-hand operand, from `col` on.
    #[inline(always)]
    fn load_weights<const COLS: usize>(&self, b_columns: &[&[f64]; COLS], k: usize, col: usize) -> [f64; COLS] {
        let mut weights = [0.0; COLS];
        if TRANSPOSED {
            weights.copy_from_slice(&self.b.data[k * self.b.shape.stride + col..][..COLS]);
        } else {
            for j in 0..COLS {
                weights[j] = b_columns[j][k];
            }
        }
        weights
    }
}

/// Loads the first `count` registers of `column`. The remaining registers are zero.
#[inline(always)]
fn load_registers<S: Simd, const HEIGHT: usize>(simd: S, column: &[f64], count: usize) -> [S::f64s; HEIGHT] {
    let mut registers = [simd.splat_f64s(0.0); HEIGHT];
    for (target, &register) in registers.iter_mut().zip(&S::as_simd_f64s(column).0[..count]) {
        *target = register;
    }
    registers
}

#[inline(always)]
fn accumulate<S: Simd, const HEIGHT: usize, const COLS: usize>(
    simd: S,
    sums: &mut [[S::f64s; HEIGHT]; COLS],
    registers: [S::f64s; HEIGHT],
    weights: [f64; COLS],
) {
    for j in 0..COLS {
        let weight = simd.splat_f64s(weights[j]);
        for i in 0..HEIGHT {
            sums[j][i] = simd.mul_add_e_f64s(registers[i], weight, sums[j][i]);
        }
    }
}
