//! The contingency table of two ordinal items.

use super::likelihood::PairCase;

/// Counts by the two items' codes, row by row. The last row and column hold the missing responses.
pub(super) struct ContingencyTable {
    pub(super) counts: Vec<f64>,
    width: usize,
}

/// Iterates over the index of each row's cell in a table with `width` columns.
pub(super) fn iterate_cell_indices<'a>(codes: [&'a [u8]; 2], width: usize) -> impl Iterator<Item = usize> + 'a {
    codes[0].iter().zip(codes[1]).map(move |(&row, &column)| usize::from(row) * width + usize::from(column))
}

impl ContingencyTable {
    pub(super) fn from_codes(codes: [&[u8]; 2], [height, width]: [usize; 2]) -> Self {
        let mut counts = vec![0_u32; height * width];
        for cell in iterate_cell_indices(codes, width) {
            counts[cell] += 1;
        }
        Self { counts: counts.into_iter().map(f64::from).collect(), width }
    }

    /// As [`from_codes`](Self::from_codes), where each row counts as its element of `weights`.
    pub(super) fn from_weighted_codes(codes: [&[u8]; 2], weights: &[f64], [height, width]: [usize; 2]) -> Self {
        let mut counts = vec![0.0; height * width];
        for (cell, weight) in iterate_cell_indices(codes, width).zip(weights) {
            counts[cell] += weight;
        }
        Self { counts, width }
    }

    /// Replaces the rows with missing values by the mean of the tables in `imputed_counts`, which are concatenated.
    pub(super) fn pool(mut self, imputed_counts: &[u32]) -> Self {
        let cell_count = self.counts.len();
        let mut sums = vec![0_u64; cell_count];
        for counts in imputed_counts.chunks_exact(cell_count) {
            for (sum, &count) in sums.iter_mut().zip(counts) {
                *sum += u64::from(count);
            }
        }
        let table_count = (imputed_counts.len() / cell_count) as f64;
        for (cell, (count, sum)) in self.counts.iter_mut().zip(sums).enumerate() {
            let is_missing = cell % self.width == self.width - 1 || cell + self.width >= cell_count;
            *count = if is_missing { 0.0 } else { *count + sum as f64 / table_count };
        }
        self
    }

    pub(super) fn cell_index(&self, case: &PairCase) -> usize {
        case.response_indices[0] * self.width + case.response_indices[1]
    }

    /// Returns the occupied cells of the rows in which both items are observed.
    pub(super) fn list_cases(&self) -> Vec<PairCase> {
        let mut cases = Vec::with_capacity(self.counts.len());
        for (row, counts) in self.counts.chunks(self.width).rev().skip(1).rev().enumerate() {
            let occupied = counts[..self.width - 1].iter().enumerate().filter(|&(_, &count)| count > 0.0);
            cases.extend(occupied.map(|(column, &count)| PairCase { response_indices: [row, column], count }));
        }
        cases
    }

    /// A 2 × 2 table with one empty cell would give a correlation of ±1. This moves half a case into that cell
    /// and its diagonal partner from the other two, which keeps the margins (Brown and Benedetti, 1977).
    /// A cell of a pooled table that has less than half a case is raised to that.
    pub(super) fn with_empty_cell_filled(&self) -> Option<[PairCase; 4]> {
        let &[a, b, _, c, d, _, _, _, _] = self.counts.as_slice() else { return None };
        let change = match [a, b, c, d].map(|count| count < 0.5) {
            [true, false, false, false] | [false, false, false, true] => 0.5 - a.min(d),
            [false, true, false, false] | [false, false, true, false] => b.min(c) - 0.5,
            _ => return None,
        };
        let case = |responses, count: f64, change: f64| PairCase { response_indices: responses, count: count + change };
        Some([case([0, 0], a, change), case([0, 1], b, -change), case([1, 0], c, -change), case([1, 1], d, change)])
    }
}
