//! Matrix products that skip the zeros of a sparse operand, such as a Jacobian.

use nalgebra::DMatrix;

use super::linalg::{axpy, multiply, transposed_multiply};

/// The maximum proportion of non-zero entries at which summing scaled columns is faster than the dense kernel.
const MAX_COLUMN_SUM_DENSITY: f64 = 0.15;
/// The maximum proportion of non-zero entries at which gathering single entries is faster than the dense kernel.
const MAX_GATHER_DENSITY: f64 = 0.04;

fn compute_density(x: &DMatrix<f64>) -> f64 {
    x.as_slice().iter().map(|&value| usize::from(value != 0.0)).sum::<usize>() as f64 / x.len() as f64
}

/// `out` = `a` × `x`.
pub(crate) fn multiply_sparse(out: &mut DMatrix<f64>, a: &DMatrix<f64>, x: &DMatrix<f64>) {
    if out.is_empty() || x.is_empty() || compute_density(x) > MAX_COLUMN_SUM_DENSITY {
        return multiply(out, 1.0, a, x, 0.0);
    }
    out.fill(0.0);
    let row_count = a.nrows();
    for (target, weights) in out.as_mut_slice().chunks_exact_mut(row_count).zip(x.as_slice().chunks_exact(x.nrows())) {
        for (column, &weight) in a.as_slice().chunks_exact(row_count).zip(weights).filter(|(_, weight)| **weight != 0.0)
        {
            axpy(target, weight, column);
        }
    }
}

/// `out` = `weight` × `x`ᵀ × `y`. `entries` is scratch space.
pub(crate) fn transposed_multiply_sparse(
    out: &mut DMatrix<f64>,
    weight: f64,
    x: &DMatrix<f64>,
    y: &DMatrix<f64>,
    entries: &mut Vec<(usize, usize, f64)>,
) {
    if out.is_empty() || x.is_empty() || compute_density(x) > MAX_GATHER_DENSITY {
        return transposed_multiply(out, weight, x, y, 0.0);
    }
    entries.clear();
    entries.reserve((MAX_GATHER_DENSITY * x.len() as f64) as usize + 1);
    for (column, values) in x.as_slice().chunks_exact(x.nrows()).enumerate() {
        for (row, value) in values.iter().enumerate() {
            if *value != 0.0 {
                entries.push((row, column, weight * value));
            }
        }
    }
    // Consecutive entries then add to different sums, which avoids a dependency chain.
    entries.sort_unstable_by_key(|&(row, column, _)| (row, column));
    out.fill(0.0);
    for (target, source) in out.as_mut_slice().chunks_exact_mut(x.ncols()).zip(y.as_slice().chunks_exact(y.nrows())) {
        for &(row, column, value) in entries.iter() {
            target[column] += value * source[row];
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn products_match_nalgebra_at_any_density() {
        for period in [1, 11, 47] {
            let x = DMatrix::from_fn(40, 9, |i, j| if (i + 40 * j) % period == 0 { 1.0 + (i * j) as f64 } else { 0.0 });
            let a = DMatrix::from_fn(40, 40, |i, j| ((i + 3 * j) as f64).cos());
            let mut out = DMatrix::repeat(40, 9, f64::NAN);
            multiply_sparse(&mut out, &a, &x);
            assert_relative_eq!(out.as_slice(), (&a * &x).as_slice(), epsilon = 1e-9);
            let mut out = DMatrix::repeat(9, 40, f64::NAN);
            transposed_multiply_sparse(&mut out, 2.0, &x, &a, &mut Vec::new());
            assert_relative_eq!(out.as_slice(), (2.0 * x.transpose() * a).as_slice(), epsilon = 1e-9);
        }
    }
}
