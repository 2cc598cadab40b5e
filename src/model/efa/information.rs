//! The preconditioner of EFA extraction: the inverse of the expected information in the loadings Λ and the residual
//! variances ψ, applied in time of order pm² for p items and m factors.
//!
//! It is exact, except that the Schur complement for ψ is reduced to its diagonal. For the gradient G in Λ and g in ψ,
//! and P = Σ⁻¹, the step is
//!
//! ```text
//! A = (ΛᵀPΛ)⁻¹    V = PΛA    φᵢ = Pᵢᵢ − (PΛ)ᵢ·vᵢ    N = ΛᵀG
//! for ψ:  dᵢ = (gᵢ − (G − ½VN)ᵢ·vᵢ)/φᵢ²
//! for Λ:  ½ΨGA − DV + ½Λ((I − ½A)NA + VᵀDV),  with D = diag(d)
//! ```

use super::padded::{PaddedMatrix, as_registers, as_registers_mut};
use super::square::SquareMatrix;
use super::woodbury::WoodburyWorkspace;
use crate::numeric::linalg::simd::define_simd_kernel;
use crate::numeric::linalg::{
    AlignedBuffer, View, ViewMut, multiply, symmetric_transposed_product, transposed_multiply,
};
use pulp::Simd;

/// Added to the diagonal of ΛᵀPΛ, which is singular when a factor vanishes.
const FACTOR_RIDGE: f64 = 1e-6;
/// Added to φᵢ², which is 0 when a factor belongs to item i alone.
const RESIDUAL_RIDGE: f64 = 0.02;

#[derive(Debug, Clone)]
pub(super) struct InformationPreconditioner {
    factors: usize,
    /// The point at which the information was computed.
    point: AlignedBuffer,
    /// A = (ΛᵀPΛ)⁻¹.
    a: SquareMatrix,
    /// V = PΛA.
    v: PaddedMatrix,
    /// 1/φᵢ², or 0 for a residual variance whose bound is active.
    weights: AlignedBuffer,
    /// Buffers for N = ΛᵀG and its product with A.
    n: SquareMatrix,
    na: SquareMatrix,
    /// A p × m buffer.
    scratch: PaddedMatrix,
}

impl InformationPreconditioner {
    pub(super) fn new(item_count: usize, factor_count: usize) -> Self {
        let scratch = PaddedMatrix::zeros(item_count, factor_count);
        let square = SquareMatrix::zeros(factor_count);
        Self {
            factors: factor_count,
            point: AlignedBuffer::zeros(scratch.height * (factor_count + 1)),
            a: square.clone(),
            v: scratch.clone(),
            weights: AlignedBuffer::zeros(item_count),
            n: square.clone(),
            na: square,
            scratch,
        }
    }
}

define_simd_kernel! {
    /// Computes the information at `point`, which must be the last point that `woodbury` evaluated.
    pub(super) fn update<'a>(information: &'a mut InformationPreconditioner, woodbury: &'a WoodburyWorkspace, point: &'a [f64], is_active: &'a [bool]) -> () = update_with
}

#[inline(always)]
fn update_with<S: Simd>(
    simd: S,
    information: &mut InformationPreconditioner,
    woodbury: &WoodburyWorkspace,
    point: &[f64],
    is_active: &[bool],
) {
    let InformationPreconditioner { factors, a, v, weights, .. } = information;
    let factors = *factors;
    let register_count = v.height / S::F64_LANES;
    information.point.copy_from_slice(point);

    // In `woodbury`, the factors' columns of B are PΛ, and their block of C is I − ΛᵀPΛ. Only rounding can make the
    // inversion fail.
    for ridge in [FACTOR_RIDGE, 1e-2, 1.0] {
        for j in 0..factors {
            let column = &mut a.matrix.column_mut(j)[..factors];
            column.copy_from_slice(&woodbury.c.matrix.column(j)[..factors]);
            column[j] -= 1.0 + ridge;
        }
        if a.invert_negated(simd, factors).is_some() {
            break;
        }
    }
    multiply(v.view_mut(factors), 1.0, woodbury.b.view(factors), a.view(), 0.0);

    let u = as_registers::<S>(&woodbury.u.data, woodbury.column_count * register_count);
    let b = as_registers::<S>(&woodbury.b.data, woodbury.column_count * register_count);
    let v = as_registers::<S>(&v.data, factors * register_count);
    let reciprocals = as_registers::<S>(&woodbury.reciprocals, register_count);
    for (row, weight) in as_registers_mut::<S>(weights, register_count).iter_mut().enumerate() {
        let mut phi = reciprocals[row];
        for index in (0..woodbury.column_count).map(|j| j * register_count + row) {
            let sum = if index < v.len() { simd.add_f64s(u[index], v[index]) } else { u[index] };
            phi = simd.negate_mul_add_e_f64s(b[index], sum, phi);
        }
        *weight = simd.div_f64s(simd.splat_f64s(1.0), simd.mul_add_e_f64s(phi, phi, simd.splat_f64s(RESIDUAL_RIDGE)));
    }
    for (weight, &is_active) in weights.iter_mut().zip(is_active) {
        *weight = if is_active { 0.0 } else { *weight };
    }
}

define_simd_kernel! {
    /// Sets `out` to the inverse information times `gradient`.
    pub(super) fn solve<'a>(information: &'a mut InformationPreconditioner, gradient: &'a [f64], out: &'a mut [f64]) -> () = solve_with
}

#[inline(always)]
fn solve_with<S: Simd>(simd: S, information: &mut InformationPreconditioner, gradient: &[f64], out: &mut [f64]) {
    let InformationPreconditioner { factors, point, a, v, weights, n, na, scratch } = information;
    let factors = *factors;
    let height = v.height;
    let register_count = height / S::F64_LANES;
    let total_register_count = factors * height / S::F64_LANES;
    let (residual_variances, loadings) = point.split_at(height);
    let (residual_gradient, loading_gradient) = gradient.split_at(height);
    let loadings = View::new(loadings, height, factors, height);
    let loading_gradient_view = View::new(loading_gradient, height, factors, height);
    let (residual_step, loading_step) = out.split_at_mut(height);

    transposed_multiply(n.view_mut(), 1.0, loadings, loading_gradient_view, 0.0);
    multiply(scratch.view_mut(factors), 0.5, v.view(factors), n.view(), 0.0);
    multiply(ViewMut::new(loading_step, height, factors, height), 0.5, loading_gradient_view, a.view(), 0.0);
    {
        let v = as_registers::<S>(&v.data, total_register_count);
        let loading_gradient = as_registers::<S>(loading_gradient, total_register_count);
        let scratch = as_registers_mut::<S>(&mut scratch.data, total_register_count);
        let loading_step = as_registers_mut::<S>(loading_step, total_register_count);
        let residual_gradient = as_registers::<S>(residual_gradient, register_count);
        let weights = as_registers::<S>(weights, register_count);
        let residual_variances = as_registers::<S>(residual_variances, register_count);
        for (row, residual_step) in as_registers_mut::<S>(residual_step, register_count).iter_mut().enumerate() {
            let mut numerator = residual_gradient[row];
            for index in (0..factors).map(|j| j * register_count + row) {
                numerator =
                    simd.mul_add_e_f64s(simd.sub_f64s(scratch[index], loading_gradient[index]), v[index], numerator);
            }
            *residual_step = simd.mul_f64s(numerator, weights[row]);
            for index in (0..factors).map(|j| j * register_count + row) {
                scratch[index] = simd.mul_f64s(*residual_step, v[index]);
                loading_step[index] =
                    simd.sub_f64s(simd.mul_f64s(residual_variances[row], loading_step[index]), scratch[index]);
            }
        }
    }
    multiply(na.matrix.view_mut(factors), 1.0, n.matrix.view(factors), a.view(), 0.0);
    symmetric_transposed_product(n.view_mut(), 1.0, v.view(factors), scratch.view(factors), 0.0);
    for (sum, term) in n.matrix.data.iter_mut().zip(na.matrix.data.iter()) {
        *sum += term;
    }
    multiply(n.matrix.view_mut(factors), -0.5, a.matrix.view(factors), na.view(), 1.0);
    multiply(ViewMut::new(loading_step, height, factors, height), 0.5, loadings, n.view(), 1.0);
}
