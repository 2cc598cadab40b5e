//! The ML discrepancy F of the factor model Σ = ΛΛᵀ + Ψ from a sample covariance matrix S, and its gradient, with one
//! product of order p²m and no p × p inverse.
//!
//! Woodbury's identity loses two digits for each that a residual variance ψᵢ loses, and fails at 0. So a small ψᵢ is
//! shifted up to the item's variance, and the shift δ is subtracted by one more column √δ·eᵢ of Λ with a negative
//! sign: Σ = ΛJΛᵀ + Ψ, where J is 1 for the factors and −1 for those columns. Then, with lower-case letters for rows,
//!
//! ```text
//! U = Ψ⁻¹Λ    C = (J + ΛᵀU)⁻¹    B = UC    Σ⁻¹ = Ψ⁻¹ − BUᵀ    Z = SB    E = U(BᵀZ)
//! F = Σᵢ(ln ψᵢ + sᵢᵢ/ψᵢ − uᵢ·zᵢ) − ln|det C| − ln|S| − p
//! ∂F/∂Λ = 2(B + E − Ψ⁻¹Z)    ∂F/∂ψᵢ = (1 − sᵢᵢ/ψᵢ + 2uᵢ·zᵢ)/ψᵢ − uᵢ·(bᵢ + eᵢ)
//! ```

use super::padded::{PaddedMatrix, as_registers, as_registers_mut};
use super::square::SquareMatrix;
use crate::numeric::linalg::simd::define_simd_kernel;
use crate::numeric::linalg::{AlignedBuffer, View, multiply, symmetric_transposed_product};
use pulp::Simd;

/// The fraction of an item's variance below which its residual variance is shifted.
const MIN_RESIDUAL_FRACTION: f64 = 0.005;

/// A covariance matrix S, whose rows may be padded.
#[derive(Debug, Clone, Copy)]
pub(super) struct SampleCovariance<'a> {
    pub(super) covariance: View<'a>,
    /// The diagonal, padded with ones.
    pub(super) variances: &'a [f64],
    pub(super) log_determinant: f64,
}

/// The buffers of an evaluation. A point is ψ, padded with ones, followed by the padded columns of Λ. A gradient has
/// the same layout.
#[derive(Debug, Clone)]
pub(super) struct WoodburyWorkspace {
    pub(super) item_count: usize,
    pub(super) factor_count: usize,
    /// The factor count plus the number of shifted residual variances at the last point.
    pub(super) column_count: usize,
    /// The diagonal of Ψ⁻¹, after shifting.
    pub(super) reciprocals: AlignedBuffer,
    /// U = Ψ⁻¹Λ.
    pub(super) u: PaddedMatrix,
    /// B = UC.
    pub(super) b: PaddedMatrix,
    /// C = (J + ΛᵀU)⁻¹.
    pub(super) c: SquareMatrix,
    /// Z = SB.
    z: PaddedMatrix,
    /// Λ with its additional columns, and later E.
    e: PaddedMatrix,
    /// BᵀZ.
    bz: SquareMatrix,
}

impl WoodburyWorkspace {
    /// Allocates for up to `max_shifted_count` small residual variances.
    pub(super) fn new(item_count: usize, factor_count: usize, max_shifted_count: usize) -> Self {
        let create_tall_matrix = || PaddedMatrix::zeros(item_count, factor_count + max_shifted_count);
        let create_square_matrix = || SquareMatrix::zeros(factor_count + max_shifted_count);
        Self {
            item_count,
            factor_count,
            column_count: factor_count,
            reciprocals: AlignedBuffer::zeros(item_count),
            u: create_tall_matrix(),
            b: create_tall_matrix(),
            c: create_square_matrix(),
            z: create_tall_matrix(),
            e: create_tall_matrix(),
            bz: create_square_matrix(),
        }
    }

    /// The length of a padded column.
    pub(super) fn height(&self) -> usize {
        self.u.height
    }

    /// Sets Ψ⁻¹, U and any additional columns of Λ. Returns `None` if those exceed the capacity.
    #[inline(always)]
    fn compute_weighted_loadings<S: Simd>(&mut self, simd: S, variances: &[f64], point: &[f64]) -> Option<()> {
        let height = self.height();
        let register_count = self.height() / S::F64_LANES;
        let (residual_variances, loadings) = point.split_at(height);
        let reciprocals = &mut self.reciprocals[..height];
        let variances = &variances[..height];
        let mut margin = simd.splat_f64s(1.0);
        for ((target, &residual), &variance) in as_registers_mut::<S>(reciprocals, register_count)
            .iter_mut()
            .zip(as_registers::<S>(residual_variances, register_count))
            .zip(as_registers::<S>(variances, register_count))
        {
            *target = simd.div_f64s(simd.splat_f64s(1.0), residual);
            margin =
                simd.min_f64s(margin, simd.mul_add_e_f64s(simd.splat_f64s(-MIN_RESIDUAL_FRACTION), variance, residual));
        }
        self.column_count = self.factor_count;
        if simd.reduce_min_f64s(margin) < 0.0 {
            self.e.data[..loadings.len()].copy_from_slice(loadings);
            for (i, (&residual, &variance)) in residual_variances.iter().zip(variances).enumerate() {
                if residual < MIN_RESIDUAL_FRACTION * variance {
                    let column = self.e.data.get_mut(self.column_count * height..(self.column_count + 1) * height)?;
                    column.fill(0.0);
                    column[i] = (variance - residual).sqrt();
                    reciprocals[i] = 1.0 / variance;
                    self.column_count += 1;
                }
            }
        }
        let loadings = if self.column_count > self.factor_count { &self.e.data[..] } else { loadings };
        let u = as_registers_mut::<S>(&mut self.u.data, self.column_count * register_count);
        let loadings = as_registers::<S>(loadings, self.column_count * register_count);
        for (register, &reciprocal) in as_registers::<S>(reciprocals, register_count).iter().enumerate() {
            for index in (0..self.column_count).map(|j| j * register_count + register) {
                u[index] = simd.mul_f64s(reciprocal, loadings[index]);
            }
        }
        Some(())
    }

    /// Writes the gradient, and returns tr(Σ⁻¹S) − p.
    #[inline(always)]
    fn compute_gradient<S: Simd>(&self, simd: S, variances: &[f64], gradient: &mut [f64]) -> f64 {
        let register_count = self.height() / S::F64_LANES;
        let total_register_count = self.column_count * register_count;
        let u = as_registers::<S>(&self.u.data, total_register_count);
        let b = as_registers::<S>(&self.b.data, total_register_count);
        let z = as_registers::<S>(&self.z.data, total_register_count);
        let e = as_registers::<S>(&self.e.data, total_register_count);
        let reciprocals = as_registers::<S>(&self.reciprocals, register_count);
        let variances = as_registers::<S>(variances, register_count);
        let (residual_gradient, loading_gradient) = S::as_mut_simd_f64s(gradient).0.split_at_mut(register_count);
        let zero = simd.splat_f64s(0.0);
        let one = simd.splat_f64s(1.0);
        let mut trace = zero;
        for register in 0..register_count {
            let mut u_dot_z = zero;
            let mut u_dot_b_plus_e = zero;
            for index in (0..self.column_count).map(|j| j * register_count + register) {
                let b_plus_e = simd.add_f64s(b[index], e[index]);
                u_dot_z = simd.mul_add_e_f64s(u[index], z[index], u_dot_z);
                u_dot_b_plus_e = simd.mul_add_e_f64s(u[index], b_plus_e, u_dot_b_plus_e);
                if let Some(target) = loading_gradient.get_mut(index) {
                    let half_derivative = simd.negate_mul_add_e_f64s(reciprocals[register], z[index], b_plus_e);
                    *target = simd.add_f64s(half_derivative, half_derivative);
                }
            }
            let trace_term =
                simd.sub_f64s(simd.mul_f64s(variances[register], reciprocals[register]), simd.add_f64s(one, u_dot_z));
            trace = simd.add_f64s(trace, trace_term);
            residual_gradient[register] =
                simd.sub_f64s(simd.mul_f64s(simd.sub_f64s(u_dot_z, trace_term), reciprocals[register]), u_dot_b_plus_e);
        }
        simd.reduce_sum_f64s(trace)
    }
}

define_simd_kernel! {
    /// F and its gradient; `None` if Σ is not positive definite or too many residual variances require shifting.
    pub(super) fn evaluate<'a>(woodbury: &'a mut WoodburyWorkspace, target: SampleCovariance<'a>, point: &'a [f64], gradient: &'a mut [f64]) -> Option<f64> = evaluate_with
}

#[inline(always)]
fn evaluate_with<S: Simd>(
    simd: S,
    woodbury: &mut WoodburyWorkspace,
    target: SampleCovariance,
    point: &[f64],
    gradient: &mut [f64],
) -> Option<f64> {
    woodbury.compute_weighted_loadings(simd, target.variances, point)?;
    let height = woodbury.height();
    let columns = woodbury.column_count;
    let WoodburyWorkspace { item_count: items, factor_count: factors, u, b, c, z, e, bz, reciprocals, .. } = woodbury;
    let loadings =
        if columns > *factors { e.view(columns) } else { View::new(&point[height..], height, columns, height) };
    c.resize(columns);
    bz.resize(columns);

    symmetric_transposed_product(c.view_mut(), -1.0, loadings, u.view(columns), 0.0);
    for j in 0..columns {
        c.matrix.column_mut(j)[j] -= if j < *factors { 1.0 } else { -1.0 };
    }
    let core_determinant = c.invert_negated(simd, *factors)?;
    multiply(b.view_mut(columns), 1.0, u.view(columns), c.view(), 0.0);
    let rows = target.covariance.rows();
    multiply(
        z.view_mut(columns).block(0, 0, rows, columns),
        1.0,
        target.covariance,
        b.view(columns).block(0, 0, *items, columns),
        0.0,
    );
    symmetric_transposed_product(bz.view_mut(), 1.0, b.view(columns), z.view(columns), 0.0);
    multiply(e.view_mut(columns), 1.0, u.view(columns), bz.view(), 0.0);

    // Each register's product is computed with SIMD, unless the units are so extreme that it overflows.
    let mut determinant = core_determinant;
    for (lanes, registers) in reciprocals.chunks_exact(S::F64_LANES).zip(S::as_simd_f64s(reciprocals).0) {
        let product = simd.reduce_product_f64s(*registers);
        determinant = if (1e-150..1e150).contains(&product) {
            determinant.multiply(1.0 / product)
        } else {
            lanes.iter().fold(determinant, |total, reciprocal| total.multiply(1.0 / reciprocal))
        };
    }
    let value = woodbury.compute_gradient(simd, target.variances, gradient) + determinant.ln() - target.log_determinant;
    value.is_finite().then_some(value)
}
