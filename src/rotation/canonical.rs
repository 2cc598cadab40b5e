//! The canonical order and signs of rotated factors, which a criterion leaves undetermined.

use nalgebra::{DMatrix, DVectorView};

use super::ColumnConstraint;

/// Quantities whose relative difference is below this are tied, so that rounding error decides nothing.
const TIE_TOLERANCE: f64 = 1e-6;

/// Reorders and reflects the columns of `transformation` as far as `constraints` allow.
pub(super) fn canonicalise_factors(
    unrotated: &DMatrix<f64>,
    transformation: &DMatrix<f64>,
    constraints: &[ColumnConstraint],
    keying: impl Fn(usize, usize) -> f64,
) -> DMatrix<f64> {
    let loadings = unrotated * transformation;
    let free_factors: Vec<usize> =
        (0..constraints.len()).filter(|&factor| constraints[factor] == ColumnConstraint::Free).collect();
    let mut source_columns: Vec<usize> = (0..constraints.len()).collect();
    for (&target, source) in free_factors.iter().zip(sort_by_items(&loadings, &free_factors)) {
        source_columns[target] = source;
    }
    let mut canonical = transformation.select_columns(&source_columns);
    for (target, &source) in source_columns.iter().enumerate() {
        if constraints[target] != ColumnConstraint::FixedIndexAndSign
            && needs_reflection(loadings.column(source), |item| keying(item, target))
        {
            canonical.column_mut(target).neg_mut();
        }
    }
    canonical
}

/// Sorts `factors` by the median index of the items that load highest on them, which is robust to one outlying item.
/// Factors on which no item loads highest come last, by descending sum of squares.
fn sort_by_items(loadings: &DMatrix<f64>, factors: &[usize]) -> Vec<usize> {
    let mut primary_items = vec![Vec::new(); loadings.ncols()];
    let tie_tolerance = TIE_TOLERANCE * loadings.amax();
    for (item, row) in loadings.row_iter().enumerate() {
        let highest = factors.iter().map(|&factor| row[factor].abs()).fold(0.0, f64::max);
        let mut highest_factors = factors.iter().filter(|&&factor| row[factor].abs() >= highest - tie_tolerance);
        if let (Some(&primary_factor), None) = (highest_factors.next(), highest_factors.next()) {
            primary_items[primary_factor].push(item);
        }
    }
    let median = |factor: usize| {
        primary_items[factor].get(primary_items[factor].len().saturating_sub(1) / 2).copied().unwrap_or(usize::MAX)
    };
    let sum_of_squares = |factor: usize| loadings.column(factor).norm_squared();
    let mut order = factors.to_vec();
    order.sort_by(|&a, &b| median(a).cmp(&median(b)).then_with(|| sum_of_squares(b).total_cmp(&sum_of_squares(a))));
    order
}

/// Whether the keyed loadings have a negative sum or, if that is zero, the first large loading is negative.
fn needs_reflection(column: DVectorView<f64>, keying: impl Fn(usize) -> f64) -> bool {
    let sum: f64 = column.iter().enumerate().map(|(item, loading)| loading * keying(item)).sum();
    let max_magnitude = column.amax();
    if sum.abs() > TIE_TOLERANCE * max_magnitude {
        return sum < 0.0;
    }
    column
        .iter()
        .find(|loading| loading.abs() > (0.5 + TIE_TOLERANCE) * max_magnitude)
        .is_some_and(|&loading| loading < 0.0)
}
