//! SIMD scalars and matrices, which hold the value of a different start in each lane.
//!
//! Everything here is inlined into a caller that runs under [`Simd::vectorize`].

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, Div, Index, IndexMut, Mul, Sub};

use pulp::{Simd, bytemuck};

/// One number for each start. The alignment keeps it within one cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lanes<S: Simd> {
    simd: S,
    values: S::f64s,
}

/// One boolean for each start.
pub(super) type Mask<S> = <S as Simd>::m64s;

macro_rules! operator {
    ($name:ident, $method:ident, $instruction:ident) => {
        impl<S: Simd> $name for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with_values(self.simd.$instruction(self.values, other.values))
            }
        }

        impl<S: Simd> $name<f64> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.broadcast(other))
            }
        }
    };
}

operator!(Add, add, add_f64s);
operator!(Sub, sub, sub_f64s);
operator!(Mul, mul, mul_f64s);
operator!(Div, div, div_f64s);

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self { simd, values: simd.splat_f64s(value) }
    }

    /// Returns `value` in every lane, for the instruction set of `self`.
    #[inline(always)]
    pub fn broadcast(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    fn with_values(self, values: S::f64s) -> Self {
        Self { simd: self.simd, values }
    }

    #[inline(always)]
    pub fn get(&self, lane: usize) -> f64 {
        bytemuck::cast_slice(std::slice::from_ref(&self.values))[lane]
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: f64) {
        bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.values))[lane] = value;
    }

    /// `self` × `factor` + `term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        self.with_values(self.simd.mul_add_e_f64s(self.values, factor.values, term.values))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with_values(self.simd.sqrt_f64s(self.values))
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.broadcast(1.0) / self
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with_values(self.simd.abs_f64s(self.values))
    }

    /// The smaller of the two, and `other` where either is NaN.
    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.select(self.less_than(other), other)
    }

    /// The larger of the two, and `other` where either is NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.select(other.less_than(self), other)
    }

    /// False where either side is NaN.
    #[inline(always)]
    pub fn less_than(self, other: Self) -> Mask<S> {
        self.simd.less_than_f64s(self.values, other.values)
    }

    /// `self` where `mask` holds, and `other` elsewhere.
    #[inline(always)]
    pub fn select(self, mask: Mask<S>, other: Self) -> Self {
        self.with_values(self.simd.select_f64s(mask, self.values, other.values))
    }

    /// Raises a positive, normal number to an `exponent` from 0 to 1, with a relative error near 1e-15 per unit of ln x.
    #[inline(always)]
    pub fn power(self, exponent: f64) -> Self {
        (self.log2() * exponent).exp2()
    }

    /// Applies `transform` to the bits of each lane. The compiler turns the loop into vector instructions.
    #[inline(always)]
    fn map_bits(mut self, transform: impl Fn(u64) -> u64) -> Self {
        for bits in bytemuck::cast_slice_mut(std::slice::from_mut(&mut self.values)) {
            *bits = transform(*bits);
        }
        self
    }

    #[inline(always)]
    fn log2(self) -> Self {
        // Split x into 2ᵉf with f in [√½, √2).
        const MIN_FRACTION_BITS: u64 = FRAC_1_SQRT_2.to_bits();
        let shifted = self.map_bits(|bits| bits.wrapping_add(1f64.to_bits() - MIN_FRACTION_BITS));
        let fraction = shifted.map_bits(|bits| bits % (1 << MANTISSA_BITS) + MIN_FRACTION_BITS);
        let exponent = shifted.map_bits(|bits| bits >> MANTISSA_BITS | ROUNDING_OFFSET.to_bits())
            - (ROUNDING_OFFSET + EXPONENT_BIAS);
        // ln f = 2 artanh z.
        let z = (fraction - 1.0) / (fraction + 1.0);
        (z * z).evaluate_polynomial(&ARTANH_COEFFICIENTS).mul_add(z * (2.0 * LOG2_E), exponent)
    }

    #[inline(always)]
    fn exp2(self) -> Self {
        let rounded = self + (ROUNDING_OFFSET + EXPONENT_BIAS);
        let remainder = self - (rounded - (ROUNDING_OFFSET + EXPONENT_BIAS));
        (remainder * LN_2).evaluate_polynomial(&EXP_COEFFICIENTS) * rounded.map_bits(|bits| bits << MANTISSA_BITS)
    }

    /// Horner's rule on the even and odd terms separately, which halves the length of the dependency chain.
    #[inline(always)]
    fn evaluate_polynomial<const PAIRS: usize>(self, coefficients: &[[f64; 2]; PAIRS]) -> Self {
        let square = self * self;
        let mut even = self.broadcast(coefficients[PAIRS - 1][0]);
        let mut odd = self.broadcast(coefficients[PAIRS - 1][1]);
        for pair in coefficients[..PAIRS - 1].iter().rev() {
            even = even.mul_add(square, self.broadcast(pair[0]));
            odd = odd.mul_add(square, self.broadcast(pair[1]));
        }
        odd.mul_add(self, even)
    }
}

const MANTISSA_BITS: u32 = 52;
const EXPONENT_BIAS: f64 = 1023.0;
/// Adding this to a small positive number rounds it, and leaves it as an integer in the lowest bits.
const ROUNDING_OFFSET: f64 = (1u64 << MANTISSA_BITS) as f64;
/// The series of artanh(z)/z in z².
const ARTANH_COEFFICIENTS: [[f64; 2]; 5] = [
    [1.0, 1.0 / 3.0],
    [1.0 / 5.0, 1.0 / 7.0],
    [1.0 / 9.0, 1.0 / 11.0],
    [1.0 / 13.0, 1.0 / 15.0],
    [1.0 / 17.0, 1.0 / 19.0],
];
/// The series of eˣ.
const EXP_COEFFICIENTS: [[f64; 2]; 7] = {
    let mut terms = [[0.0; 2]; 7];
    let mut order = 0;
    let mut term = 1.0;
    while order < 14 {
        terms[order / 2][order % 2] = term;
        order += 1;
        term /= order as f64;
    }
    terms
};

/// One matrix for each start, in row-major order. It has at least one entry.
#[derive(Clone)]
pub(super) struct LaneMatrix<S: Simd> {
    pub entries: Vec<Lanes<S>>,
    pub columns: usize,
}

impl<S: Simd> LaneMatrix<S> {
    pub fn filled(simd: S, rows: usize, columns: usize, value: f64) -> Self {
        Self { entries: vec![Lanes::splat(simd, value); rows * columns], columns }
    }

    /// The Frobenius inner product.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> Lanes<S> {
        dot(&self.entries, &other.entries)
    }

    /// Adds `factor` × `other`.
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: Lanes<S>, other: &Self) {
        add_scaled(&mut self.entries, factor, &other.entries);
    }

    /// Copies the entries of `other` in the lanes where `mask` is set.
    #[inline(always)]
    pub fn copy_masked(&mut self, other: &Self, mask: Mask<S>) {
        for (entry, &new) in self.entries.iter_mut().zip(&other.entries) {
            *entry = new.select(mask, *entry);
        }
    }

    /// Sets `self` to aᵀb.
    pub fn set_cross_product(&mut self, a: &Self, b: &Self) {
        self.entries[0].simd.vectorize(
            #[inline(always)]
            || match a.columns.min(b.columns) {
                1 => self.fill_tiles::<1>(a, b),
                2 => self.fill_tiles::<2>(a, b),
                3 | 5 | 6 | 9 => self.fill_tiles::<3>(a, b),
                _ => self.fill_tiles::<4>(a, b),
            },
        );
    }

    /// Accumulates each N × N tile in registers. The last tiles overlap their neighbours, so none is partial.
    #[inline(always)]
    fn fill_tiles<const N: usize>(&mut self, a: &Self, b: &Self) {
        let zero = self.entries[0].broadcast(0.0);
        let depth = a.entries.len() / a.columns;
        for top in 0..a.columns.div_ceil(N) {
            let top = (top * N).min(a.columns - N);
            for left in 0..b.columns.div_ceil(N) {
                let left = (left * N).min(b.columns - N);
                let mut sums = [[zero; N]; N];
                for row in 0..depth {
                    let a = &a.entries[row * a.columns + top..][..N];
                    let b = &b.entries[row * b.columns + left..][..N];
                    for i in 0..N {
                        for j in 0..N {
                            sums[i][j] = a[i].mul_add(b[j], sums[i][j]);
                        }
                    }
                }
                for (i, sums) in sums.iter().enumerate() {
                    self.entries[(top + i) * self.columns + left..][..N].copy_from_slice(sums);
                }
            }
        }
    }
}

impl<S: Simd> Index<(usize, usize)> for LaneMatrix<S> {
    type Output = Lanes<S>;

    #[inline(always)]
    fn index(&self, (row, column): (usize, usize)) -> &Lanes<S> {
        &self.entries[row * self.columns + column]
    }
}

impl<S: Simd> IndexMut<(usize, usize)> for LaneMatrix<S> {
    #[inline(always)]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Lanes<S> {
        &mut self.entries[row * self.columns + column]
    }
}

#[inline(always)]
pub(super) fn dot<S: Simd>(a: &[Lanes<S>], b: &[Lanes<S>]) -> Lanes<S> {
    // Three accumulators hide the latency of the additions.
    let mut sums = [a[0].broadcast(0.0); 3];
    let (a, a_rest) = a.as_chunks::<3>();
    let (b, b_rest) = b.as_chunks::<3>();
    for (a, b) in a.iter().zip(b) {
        sums = [a[0].mul_add(b[0], sums[0]), a[1].mul_add(b[1], sums[1]), a[2].mul_add(b[2], sums[2])];
    }
    for (a, &b) in a_rest.iter().zip(b_rest) {
        sums[0] = a.mul_add(b, sums[0]);
    }
    sums[0] + sums[1] + sums[2]
}

#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sum: &mut [Lanes<S>], factor: Lanes<S>, terms: &[Lanes<S>]) {
    for (sum, term) in sum.iter_mut().zip(terms) {
        *sum = term.mul_add(factor, *sum);
    }
}

#[cfg(test)]
mod tests {
    use pulp::WithSimd;

    use super::*;
    use crate::numeric::linalg::simd::dispatch;
    use crate::numeric::linalg::tests::run_at_every_simd_width;

    struct MaxPowerError;

    impl WithSimd for MaxPowerError {
        type Output = f64;

        fn with_simd<S: Simd>(self, simd: S) -> f64 {
            let cases =
                (-4000..4000).flat_map(|step| [1.0, 0.5, 1.0 / 7.0].map(|exponent| (1.17f64.powi(step), exponent)));
            let errors = cases.map(|(x, exponent)| {
                let actual = Lanes::splat(simd, x).power(exponent).get(S::F64_LANES - 1);
                (actual / x.powf(exponent) - 1.0).abs() / (1.0 + x.ln().abs())
            });
            errors.max_by(f64::total_cmp).unwrap()
        }
    }

    #[test]
    fn power_agrees_with_the_standard_library() {
        run_at_every_simd_width(|| assert!(dispatch(MaxPowerError) < 1e-15));
    }
}
