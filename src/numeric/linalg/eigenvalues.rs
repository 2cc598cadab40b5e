//! All eigenvalues of a symmetric matrix, without eigenvectors.
//!
//! Householder reflections reduce the matrix to tridiagonal form, and the root-free QL algorithm of Pal, Walker and
//! Kahan finishes (Parlett, 1998, chapters 7 and 8).

use nalgebra::DMatrix;
use pulp::Simd;

use super::simd::define_simd_kernel;
use super::{AlignedBuffer, CACHE_LINE_LENGTH, View, axpy, dot};

/// The number of columns that share each load of the vectors.
const PANEL_WIDTH: usize = 4;
/// An off-diagonal entry below this fraction of the largest entry counts as zero.
const DEFLATION_TOLERANCE: f64 = 1e-13;
/// The maximum number of QL sweeps for one eigenvalue. Two or three are typical.
const MAX_SWEEPS: usize = 100;

/// Returns the eigenvalues of the symmetric `matrix` in descending order, or `None` if an entry is not finite.
pub(crate) fn compute_eigenvalues(matrix: &DMatrix<f64>) -> Option<Vec<f64>> {
    if !matrix.iter().all(|value| value.is_finite()) {
        return None;
    }
    let (mut diagonal, mut squared_subdiagonal) = tridiagonalise(matrix);
    diagonalise(&mut diagonal, &mut squared_subdiagonal)?;
    diagonal.sort_unstable_by(|a, b| b.total_cmp(a));
    Some(diagonal)
}

/// Returns the diagonal and the squared subdiagonal, padded with a zero, of a tridiagonal matrix similar to `matrix`.
///
/// The reflection I − τvvᵀ turns A into A − vwᵀ − wvᵀ. That update is deferred to the pass that multiplies by the next
/// v, which halves the memory traffic.
fn tridiagonalise(matrix: &DMatrix<f64>) -> (Vec<f64>, Vec<f64>) {
    let size = matrix.nrows();
    let stride = size.next_multiple_of(CACHE_LINE_LENGTH);
    let mut storage = AlignedBuffer::zeros(stride * stride);
    for index in 0..size {
        storage[index * stride..][..size].copy_from_slice(View::from(matrix).column(index));
    }
    let [mut v, mut w, mut next_v, mut next_w] = [(); 4].map(|()| AlignedBuffer::zeros(stride));
    let mut diagonal = Vec::with_capacity(size);
    let mut squared_subdiagonal = Vec::with_capacity(size);
    for step in 0..size {
        let pivot_column = &mut storage[step * stride..][step..size];
        axpy(pivot_column, -w[step], &v[step..size]);
        axpy(pivot_column, -v[step], &w[step..size]);
        let subdiagonal_column = &pivot_column[1..];
        let squared_norm = dot(subdiagonal_column, subdiagonal_column);
        diagonal.push(pivot_column[0]);
        squared_subdiagonal.push(squared_norm);

        next_v[..=step].fill(0.0);
        next_v[step + 1..size].copy_from_slice(subdiagonal_column);
        let mut tau = 0.0;
        if squared_norm > f64::MIN_POSITIVE / f64::EPSILON {
            let norm = squared_norm.sqrt();
            tau = (squared_norm + norm * subdiagonal_column[0].abs()).recip();
            next_v[step + 1] += norm.copysign(subdiagonal_column[0]);
        }

        next_w.fill(0.0);
        update_and_multiply(&mut storage, step + 1, &v, &w, &next_v, &mut next_w);
        next_w[..=step].fill(0.0);
        for value in next_w.iter_mut() {
            *value *= tau;
        }
        let correction = -0.5 * tau * dot(&next_v, &next_w);
        axpy(&mut next_w, correction, &next_v);
        std::mem::swap(&mut v, &mut next_v);
        std::mem::swap(&mut w, &mut next_w);
    }
    (diagonal, squared_subdiagonal)
}

define_simd_kernel! {
    /// From `first_column` on, subtracts vwᵀ + wvᵀ from `matrix` and adds `matrix` × `x` to `product`.
    ///
    /// Only the lower triangle and the diagonal blocks of order [`CACHE_LINE_LENGTH`] are accessed. `x` is zero before
    /// `first_column`, where the entries of `product` are unspecified.
    fn update_and_multiply<'a>(
        matrix: &'a mut [f64],
        first_column: usize,
        v: &'a [f64],
        w: &'a [f64],
        x: &'a [f64],
        product: &'a mut [f64],
    ) -> () = update_and_multiply_with
}

#[inline(always)]
fn update_and_multiply_with<S: Simd>(
    simd: S,
    matrix: &mut [f64],
    first_column: usize,
    v: &[f64],
    w: &[f64],
    x: &[f64],
    product: &mut [f64],
) {
    let stride = v.len();
    let diagonal_registers = CACHE_LINE_LENGTH / S::F64_LANES;
    for panel in (first_column / PANEL_WIDTH * PANEL_WIDTH..stride).step_by(PANEL_WIDTH) {
        let first_row = panel / CACHE_LINE_LENGTH * CACHE_LINE_LENGTH;
        let register_count = (stride - first_row) / S::F64_LANES;
        let v_rows = &S::as_simd_f64s(&v[first_row..]).0[..register_count];
        let w_rows = &S::as_simd_f64s(&w[first_row..]).0[..register_count];
        let x_rows = &S::as_simd_f64s(&x[first_row..]).0[..register_count];
        let product_rows = &mut S::as_mut_simd_f64s(&mut product[first_row..]).0[..register_count];

        let zero = simd.splat_f64s(0.0);
        let mut scalars = [[zero; 3]; PANEL_WIDTH];
        let mut columns: [&mut [S::f64s]; PANEL_WIDTH] = Default::default();
        for (offset, values) in matrix[panel * stride..].chunks_exact_mut(stride).take(PANEL_WIDTH).enumerate() {
            let index = panel + offset;
            scalars[offset] = [simd.splat_f64s(v[index]), simd.splat_f64s(w[index]), simd.splat_f64s(x[index])];
            columns[offset] = &mut S::as_mut_simd_f64s(&mut values[first_row..]).0[..register_count];
        }
        let mut sums = [zero; PANEL_WIDTH];
        for row in 0..register_count {
            let [v_row, w_row, x_row] = [v_rows[row], w_rows[row], x_rows[row]];
            let mut row_sum = product_rows[row];
            for offset in 0..PANEL_WIDTH {
                let [v_column, w_column, x_column] = scalars[offset];
                let entry = simd.negate_mul_add_e_f64s(v_row, w_column, columns[offset][row]);
                let entry = simd.negate_mul_add_e_f64s(w_row, v_column, entry);
                columns[offset][row] = entry;
                sums[offset] = simd.mul_add_e_f64s(entry, x_row, sums[offset]);
                row_sum = simd.mul_add_e_f64s(entry, x_column, row_sum);
            }
            // A diagonal block holds both triangles, so the column sums alone cover it.
            if row >= diagonal_registers {
                product_rows[row] = row_sum;
            }
        }
        for offset in 0..PANEL_WIDTH {
            product[panel + offset] += simd.reduce_sum_f64s(sums[offset]);
        }
    }
}

/// Replaces `diagonal` by the eigenvalues of the tridiagonal matrix. Returns `None` if the iteration does not converge.
fn diagonalise(diagonal: &mut [f64], squared_subdiagonal: &mut [f64]) -> Option<()> {
    let squares = diagonal.iter().map(|value| value * value).chain(squared_subdiagonal.iter().copied());
    let threshold = DEFLATION_TOLERANCE * DEFLATION_TOLERANCE * squares.fold(0.0, f64::max);
    let mut sweep_count = 0;
    let mut first = 0;
    while first < diagonal.len() {
        let block_size = 1 + squared_subdiagonal[first..].iter().position(|&square| square <= threshold)?;
        if block_size == 1 {
            first += 1;
            sweep_count = 0;
        } else if sweep_count == MAX_SWEEPS {
            return None;
        } else {
            apply_ql_sweep(&mut diagonal[first..][..block_size], &mut squared_subdiagonal[first..][..block_size]);
            sweep_count += 1;
        }
    }
    Some(())
}

/// One QL transformation of an unreduced tridiagonal block, with Wilkinson's shift.
fn apply_ql_sweep(diagonal: &mut [f64], squared_subdiagonal: &mut [f64]) {
    let last = diagonal.len() - 1;
    let half_difference = 0.5 * (diagonal[1] - diagonal[0]);
    let radius = (half_difference * half_difference + squared_subdiagonal[0]).sqrt();
    let shift = diagonal[0] - squared_subdiagonal[0] / (half_difference + radius.copysign(half_difference));

    let mut squared_cosine = 1.0;
    let mut squared_sine = 0.0;
    let mut gamma = diagonal[last] - shift;
    let mut squared_pivot = gamma * gamma;
    for index in (0..last).rev() {
        let coupling = squared_subdiagonal[index];
        let squared_radius = squared_pivot + coupling;
        squared_subdiagonal[index + 1] = squared_sine * squared_radius;
        let previous_cosine = squared_cosine;
        let previous_gamma = gamma;
        // The divisions are independent, which keeps all but one out of the loop's dependency chain.
        let reciprocal_cosine = squared_radius / squared_pivot;
        squared_cosine = squared_pivot / squared_radius;
        squared_sine = coupling / squared_radius;
        gamma = squared_cosine * (diagonal[index] - shift) - squared_sine * previous_gamma;
        diagonal[index + 1] = previous_gamma + diagonal[index] - gamma;
        squared_pivot =
            if reciprocal_cosine.is_finite() { gamma * gamma * reciprocal_cosine } else { previous_cosine * coupling };
    }
    squared_subdiagonal[0] = squared_sine * squared_pivot;
    diagonal[0] = shift + gamma;
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::numeric::linalg::tests::{create_random_matrix, run_at_every_simd_width};

    #[test]
    fn eigenvalues_match_nalgebra_at_any_size_and_rank() {
        for (size, rank) in [(1, 1), (2, 2), (3, 1), (8, 8), (9, 0), (13, 13), (37, 5), (70, 70)] {
            let factor = create_random_matrix(size, rank, 1);
            let indefinite = create_random_matrix(size, size, 2);
            for matrix in [&factor * factor.transpose(), &indefinite + indefinite.transpose()] {
                let mut expected: Vec<f64> = matrix.symmetric_eigenvalues().data.into();
                expected.sort_unstable_by(|a, b| b.total_cmp(a));
                run_at_every_simd_width(|| {
                    assert_abs_diff_eq!(compute_eigenvalues(&matrix).unwrap()[..], expected[..], epsilon = 1e-10);
                });
            }
        }
        assert_eq!(compute_eigenvalues(&DMatrix::from_element(2, 2, f64::NAN)), None);
    }
}
