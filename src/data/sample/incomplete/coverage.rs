//! The patterns of missing values, and the proportion of rows in which each pair of variables is observed.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::numeric::matrix::column;

/// The covariance coverage and the patterns of missing values of one group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The number of distinct patterns of missing values, the complete one included.
    pub patterns: usize,
    /// The number of rows in which nothing is missing.
    pub complete_rows: usize,
    /// The smallest proportion of the rows in which both variables of a pair are observed.
    pub lowest: f64,
    /// The pair with that proportion.
    pub lowest_pair: [String; 2],
}

/// The rows that have missing values, sorted so that equal patterns are adjacent.
pub(super) struct IncompleteRows {
    words_per_row: usize,
    /// For each row of the data, a bit for each missing value.
    masks: Vec<u64>,
    order: Vec<usize>,
}

impl IncompleteRows {
    pub fn from_rows(rows: &DMatrix<f64>) -> Self {
        let words_per_row = rows.ncols().div_ceil(64);
        let mut masks = vec![0_u64; rows.nrows() * words_per_row];
        for j in 0..rows.ncols() {
            for (mask, value) in masks.chunks_exact_mut(words_per_row).zip(column(rows, j)) {
                mask[j / 64] |= u64::from(value.is_nan()) << (j % 64);
            }
        }
        let mut sorted = Self { words_per_row, masks, order: Vec::new() };
        let mut order: Vec<usize> =
            (0..rows.nrows()).filter(|&row| sorted.mask(row).iter().any(|&word| word != 0)).collect();
        order.sort_by_key(|&row| sorted.mask(row));
        sorted.order = order;
        sorted
    }

    fn mask(&self, row: usize) -> &[u64] {
        &self.masks[row * self.words_per_row..][..self.words_per_row]
    }

    /// Iterates over the row indices of each pattern.
    pub fn group_by_pattern(&self) -> impl Iterator<Item = &[usize]> {
        self.order.chunk_by(|&a, &b| self.mask(a) == self.mask(b))
    }
}

/// Returns the coverage of the first `names.len()` columns, and appends the pairs without a joint row to `unobserved`.
pub(crate) fn compute_coverage(
    rows: &DMatrix<f64>,
    names: &[String],
    unobserved: &mut Vec<(usize, usize)>,
) -> Coverage {
    let pack_observed_bits =
        |values: &[f64]| values.iter().fold(0_u64, |word, value| word << 1 | u64::from(!value.is_nan()));
    let observed: Vec<Vec<u64>> =
        (0..names.len()).map(|j| column(rows, j).chunks(64).map(pack_observed_bits).collect()).collect();
    let mut min_joint_count = usize::MAX;
    let mut lowest_pair = [0, 0];
    for j in 0..names.len() {
        // A lone variable is paired with itself.
        for i in j + usize::from(names.len() > 1)..names.len() {
            let joint_count = observed[i].iter().zip(&observed[j]).map(|(a, b)| (a & b).count_ones() as usize).sum();
            if joint_count < min_joint_count {
                min_joint_count = joint_count;
                lowest_pair = [j, i];
            }
            if joint_count == 0 {
                unobserved.push((i, j));
            }
        }
    }
    let incomplete = IncompleteRows::from_rows(rows);
    let complete_rows = rows.nrows() - incomplete.order.len();
    Coverage {
        patterns: incomplete.group_by_pattern().count() + usize::from(complete_rows > 0),
        complete_rows,
        lowest: min_joint_count as f64 / rows.nrows() as f64,
        lowest_pair: lowest_pair.map(|index| names[index].clone()),
    }
}
