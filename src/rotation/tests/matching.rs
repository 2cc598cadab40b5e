//! Factor matching, against exhaustive search and with constrained columns.

use super::*;

/// Returns the maximum sum of absolute products over all partial assignments of the rows from `row` on.
fn find_max_total(products: &DMatrix<f64>, row: usize, used_mask: u32) -> f64 {
    if row == products.nrows() {
        return 0.0;
    }
    let unused = (0..products.ncols()).filter(|column| used_mask & 1 << column == 0);
    unused
        .map(|column| products[(row, column)].abs() + find_max_total(products, row + 1, used_mask | 1 << column))
        .fold(find_max_total(products, row + 1, used_mask), f64::max)
}

#[test]
fn assignment_matches_exhaustive_search() {
    for seed in 0..108 {
        let columns = 1 + seed as usize % 6;
        let reference_columns = 1 + seed as usize / 6 % 6;
        let loadings = create_random_matrix(7, columns, seed);
        let reference = create_random_matrix(7, reference_columns, seed + 1000);
        let alignment = align(&loadings, &reference).unwrap();
        let total = (&loadings * alignment.matrix()).dot(&reference);
        assert!((total - find_max_total(&reference.tr_mul(&loadings), 0, 0)).abs() < 1e-12, "seed {seed}");
        assert_eq!(alignment.matches.iter().flatten().count(), columns.min(reference_columns));
    }
}

#[test]
fn congruence_is_the_cosine_and_undefined_for_zeros() {
    let alignment = align(&dmatrix![0.0, -3.0; 0.0, -4.0], &dmatrix![1.0, 0.0; 0.0, 0.1]).unwrap();
    assert_eq!(alignment.matches[0], Some(FactorMatch { column: 1, sign: -1.0, congruence: Some(0.6) }));
    assert_eq!(alignment.matches[1], Some(FactorMatch { column: 0, sign: 1.0, congruence: None }));
    assert!(align(&holzinger(), &harman()).is_err());
}

#[test]
fn matcher_moves_and_reflects_only_the_columns_that_the_constraints_allow() {
    let reference = DMatrix::<f64>::identity(4, 4);
    // Each column is opposed to its own reference column, and closest to another.
    let loadings = DMatrix::from_fn(4, 4, |row, column| match row ^ column {
        0 => -0.1,
        1 => -0.8,
        _ => 0.0,
    });
    let matcher = FactorMatcher::new(
        reference,
        vec![
            ColumnConstraint::FixedIndex,
            ColumnConstraint::FixedIndexAndSign,
            ColumnConstraint::Free,
            ColumnConstraint::Free,
        ],
    );
    let matches: Vec<_> = matcher.match_factors(&loadings).unwrap().matches.into_iter().flatten().collect();
    let actual: Vec<_> = matches.iter().map(|factor| (factor.column, factor.sign)).collect();
    assert_eq!(actual, [(0, -1.0), (1, 1.0), (3, -1.0), (2, -1.0)]);
    assert!(matches[1].congruence.unwrap() < 0.0);
}
