//! Pairs of items that are observed together, yet whose joint rows cannot estimate their covariance.

use nalgebra::DMatrix;

use crate::moments::Layout;
use crate::numeric::matrix::column;

/// The minimum number of rows with both items. With fewer, a latent correlation is often near ±1, where its estimated
/// variance is tiny and its least-squares weight is excessive.
const MIN_JOINT_ROWS: usize = 10;

/// The reason that the joint rows of a pair have no information.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UninformativeCause {
    /// The variable at this index has a single value in them.
    ConstantItem(usize),
    /// The number of joint rows, which is below [`MIN_JOINT_ROWS`].
    FewJointRows(usize),
}

/// The uninformative pairs of the layout's variables, larger index first. Pairs without joint rows are not listed.
pub(super) fn find_uninformative_pairs(
    rows: &DMatrix<f64>,
    layout: &Layout,
) -> Vec<((usize, usize), UninformativeCause)> {
    let variable_count = layout.variables().len();
    let is_complete: Vec<bool> = (0..variable_count).map(|j| !column(rows, j).iter().any(|x| x.is_nan())).collect();
    let find_cause = if layout.is_ordinal() { find_pairwise_cause } else { find_likelihood_cause };
    let pairs = (0..variable_count).flat_map(|j| (j + 1..variable_count).map(move |i| (i, j)));
    let incomplete_pairs = pairs.filter(|&(i, j)| !(is_complete[i] && is_complete[j]));
    incomplete_pairs.filter_map(|(i, j)| Some(((i, j), find_cause(rows, [j, i])?))).collect()
}

/// Returns why `items` are uninformative with ordinal data, where each correlation is estimated from its joint rows.
/// If one item is constant there, only the selection of those rows would determine the estimate.
fn find_pairwise_cause(rows: &DMatrix<f64>, items: [usize; 2]) -> Option<UninformativeCause> {
    let values = column(rows, items[0]).iter().zip(column(rows, items[1]));
    let joint = values.map(|(&a, &b)| [a, b]).filter(|[a, b]| !(a.is_nan() || b.is_nan()));
    let first = joint.clone().next()?;
    let min_count = MIN_JOINT_ROWS.min(rows.nrows() / 2);
    let count = joint.clone().take(min_count).count();
    if count < min_count {
        return Some(UninformativeCause::FewJointRows(count));
    }
    let constant_side = (0..2).find(|&side| joint.clone().all(|row| row[side] == first[side]))?;
    Some(UninformativeCause::ConstantItem(items[constant_side]))
}

/// Returns why a pair is uninformative under FIML. That holds exactly if one item has the same value in every row
/// that has the other: the other's regression on it then cannot be separated from the intercept.
fn find_likelihood_cause(rows: &DMatrix<f64>, [first, second]: [usize; 2]) -> Option<UninformativeCause> {
    let is_constant_given = |&[item, other]: &[usize; 2]| {
        let both = column(rows, item).iter().zip(column(rows, other));
        let mut values = both.filter(|(_, other)| !other.is_nan()).map(|(value, _)| value);
        values.next().is_some_and(|first| values.all(|value| value == first))
    };
    [[first, second], [second, first]]
        .into_iter()
        .find(is_constant_given)
        .map(|[item, _]| UninformativeCause::ConstantItem(item))
}
