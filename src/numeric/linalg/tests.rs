//! Tests of every kernel against nalgebra, at every vector width, and the matrix helpers of other unit tests.

use super::*;
use crate::base::rng::create_rng;
use approx::assert_abs_diff_eq;
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use std::cell::Cell;

thread_local! {
    /// Makes this thread's kernels use narrower vectors than the processor has.
    pub(super) static FORCED_LANES: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Runs `test` with scalars, with NEON's width, with AVX2 where there is one, and with the widest vectors.
pub(crate) fn run_at_every_simd_width(mut test: impl FnMut()) {
    for lanes in [Some(1), Some(2), Some(4), None] {
        FORCED_LANES.set(lanes);
        test();
    }
}

/// Uniform numbers between −1 and 1.
pub(crate) fn create_random_matrix(rows: usize, cols: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = create_rng(seed, b"matrices", rows as u64, cols as u64);
    DMatrix::from_fn(rows, cols, |_, _| rng.random_range(-1.0..1.0))
}

pub(crate) fn create_positive_definite_matrix(size: usize, seed: u64) -> DMatrix<f64> {
    let root = create_random_matrix(size, size, seed);
    &root * root.transpose() / size as f64 + DMatrix::identity(size, size) * 0.3
}

#[track_caller]
pub(crate) fn assert_close(actual: &DMatrix<f64>, expected: &DMatrix<f64>, tolerance: f64) {
    assert_eq!(actual.shape(), expected.shape());
    let error = (actual - expected).norm();
    assert!(error <= tolerance * (1.0 + expected.norm()), "error norm {error} for shape {:?}", actual.shape());
}

fn list_product_shapes() -> impl Iterator<Item = (usize, usize, usize)> {
    let small = (0..=42).flat_map(|rows| {
        [0, 1, 2, 3, 6, 9].into_iter().flat_map(move |cols| [0, 1, 5, 16, 19].map(|depth| (rows, cols, depth)))
    });
    small.chain([(131, 67, 150), (401, 397, 131), (30, 30, 700)])
}

#[test]
fn products_match_nalgebra() {
    for (rows, cols, depth) in list_product_shapes() {
        let a = create_random_matrix(rows, depth, 1);
        let b = create_random_matrix(depth, cols, 2);
        let initial = create_random_matrix(rows, cols, 3);
        let a_transposed = a.transpose();
        let b_transposed = b.transpose();
        for (beta, start) in [(0.0, initial.map(|_| f64::NAN)), (-0.5, initial.clone())] {
            let expected = &a * &b * 1.5 + &initial * beta;
            run_at_every_simd_width(|| {
                let mut results = [start.clone(), start.clone(), start.clone()];
                multiply(&mut results[0], 1.5, &a, &b, beta);
                multiply_transposed(&mut results[1], 1.5, &a, &b_transposed, beta);
                transposed_multiply(&mut results[2], 1.5, &a_transposed, &b, beta);
                for result in &results {
                    assert_close(result, &expected, 1e-14);
                }
            });
        }
    }
}

#[test]
fn symmetric_products_match_nalgebra_and_are_exactly_symmetric() {
    for (size, _, depth) in list_product_shapes().filter(|&(_, cols, _)| cols >= 9) {
        let a = create_random_matrix(size, depth, 1);
        let initial = create_positive_definite_matrix(size, 2);
        for (beta, start) in [(0.0, initial.map(|_| f64::NAN)), (2.0, initial.clone())] {
            let expected = &a * a.transpose() * -0.5 + &initial * beta;
            run_at_every_simd_width(|| {
                let mut results = [start.clone(), start.clone(), start.clone()];
                symmetric_product(&mut results[0], -0.25, &a, &(&a * 2.0), beta);
                symmetric_transposed_product(&mut results[2], 0.5, &a.transpose(), &-a.transpose(), beta);
                gram(&mut results[1], -0.5, &a.transpose(), beta);
                for result in &results {
                    assert_close(result, &expected, 1e-14);
                    assert_eq!(result, &result.transpose());
                }
            });
        }
    }
}

#[test]
fn block_product_ignores_and_preserves_entries_outside_the_blocks() {
    let mut a = DMatrix::from_element(20, 9, f64::NAN);
    a.view_mut((2, 1), (11, 5)).copy_from(&create_random_matrix(11, 5, 1));
    let b = create_random_matrix(7, 8, 2);
    let initial = create_random_matrix(15, 6, 3);
    let mut expected = initial.clone();
    expected.view_mut((3, 2), (11, 3)).copy_from(&(a.view((2, 1), (11, 5)) * b.view((1, 4), (5, 3))));
    run_at_every_simd_width(|| {
        let mut c = initial.clone();
        let right = View::new(&b.as_slice()[29..], 5, 3, 7);
        multiply(
            ViewMut::new(c.as_mut_slice(), 15, 6, 15).block(3, 2, 11, 3),
            1.0,
            View::from(&a).block(2, 1, 11, 5),
            right,
            0.0,
        );
        assert_close(&c, &expected, 1e-14);
    });
}

#[test]
fn vector_operations_match_nalgebra() {
    for length in 0..80 {
        let x = create_random_matrix(length, 1, 1);
        let y = create_random_matrix(length, 1, 2);
        run_at_every_simd_width(|| {
            assert_abs_diff_eq!(dot(x.as_slice(), y.as_slice()), x.dot(&y), epsilon = 1e-13);
            let mut sum = y.clone();
            axpy(sum.as_mut_slice(), 0.3, x.as_slice());
            assert_close(&sum, &(&y + &x * 0.3), 1e-15);
        });
    }
}

#[test]
fn cholesky_factors_solutions_and_inverses_match_nalgebra() {
    for size in (0..=40).chain([63, 64, 65, 97, 130, 421]) {
        let a = create_positive_definite_matrix(size, 1);
        let reference = a.clone().cholesky().unwrap();
        let inverse = reference.inverse();
        let b = DVector::from_column_slice(create_random_matrix(size, 1, 2).as_slice());
        run_at_every_simd_width(|| {
            let mut l = a.clone();
            l.fill_upper_triangle(f64::NAN, 1);
            assert_abs_diff_eq!(cholesky(&mut l).unwrap(), reference.ln_determinant(), epsilon = 1e-11);
            assert_close(&l, &reference.l(), 1e-14);

            let mut x = b.clone();
            solve_cholesky(&l, x.as_mut_slice());
            assert!((x - reference.solve(&b)).norm() < 1e-12);

            let mut root = a.map(|_| f64::NAN);
            let mut out = a.map(|_| f64::NAN);
            invert_cholesky(&l, &mut root, &mut out);
            assert_close(&out, &inverse, 1e-13);
            assert_close(&into_inverse(l.clone()), &inverse, 1e-13);
            assert_close(&(root * l.transpose()), &DMatrix::identity(size, size), 1e-13);
        });
    }
}

#[test]
fn cholesky_error_is_the_index_of_the_first_invalid_pivot() {
    for (pivot, value) in [(0, 0.0), (5, -1.0), (70, f64::NAN), (99, f64::INFINITY)] {
        let mut a = create_positive_definite_matrix(100, 1);
        a[(pivot, pivot)] = value;
        assert_eq!(cholesky(&mut a), Err(pivot));
    }
}

#[test]
fn log_determinant_is_accurate_for_extreme_variances() {
    for variance in [1e-300, 1e-12, 1e12, 1e300_f64] {
        let mut a = DMatrix::from_diagonal_element(200, 200, variance);
        assert_abs_diff_eq!(cholesky(&mut a).unwrap(), 200.0 * variance.ln(), epsilon = 1e-8);
    }
}
