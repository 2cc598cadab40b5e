//! Block arrowhead matrices: symmetric sums of one dense block per group, such as a multi-group information matrix.
//!
//! An index is *local* if exactly one group has it, and *shared* otherwise. Local indices are eliminated within their
//! group, so the cost grows linearly with the number of groups.

mod factor;
mod inverse;

pub(crate) use factor::ArrowFactor;
pub(crate) use inverse::BlockInverse;

/// The sparsity pattern of an arrowhead matrix: the indices that each group's block covers.
#[derive(Debug)]
pub(crate) struct Partition {
    size: usize,
    groups: Vec<GroupIndices>,
    /// The indices that do not belong to exactly one group.
    shared: Vec<usize>,
}

/// The indices of one group's block.
#[derive(Debug)]
struct GroupIndices {
    indices: Vec<usize>,
    /// The positions in `indices` of the local indices.
    local: Vec<usize>,
    /// For each shared index, its position in `indices` and in the list of all shared indices.
    shared: Vec<(usize, usize)>,
}

impl Partition {
    pub fn new(size: usize, group_indices: Vec<Vec<usize>>) -> Self {
        let mut group_counts = vec![0_usize; size];
        for &index in group_indices.iter().flatten() {
            group_counts[index] += 1;
        }
        let shared: Vec<usize> = (0..size).filter(|&index| group_counts[index] != 1).collect();
        let groups = group_indices
            .into_iter()
            .map(|indices| {
                let mut local = Vec::new();
                let mut group_shared = Vec::new();
                for (position, index) in indices.iter().enumerate() {
                    match shared.binary_search(index) {
                        Ok(shared_position) => group_shared.push((position, shared_position)),
                        Err(_) => local.push(position),
                    }
                }
                GroupIndices { indices, local, shared: group_shared }
            })
            .collect();
        Self { size, groups, shared }
    }

    /// The indices of a group's block, in the order of its rows.
    pub fn indices(&self, group: usize) -> &[usize] {
        &self.groups[group].indices
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use approx::assert_relative_eq;
    use nalgebra::{DMatrix, DVector};

    use super::*;

    /// Three overlapping blocks, and their sum.
    fn create_example() -> (Arc<Partition>, Vec<DMatrix<f64>>, DMatrix<f64>) {
        let groups = vec![vec![0, 1, 2, 3], vec![4, 1, 0, 5], vec![6, 5, 0]];
        let mut dense = DMatrix::zeros(7, 7);
        let mut blocks = Vec::new();
        for (g, indices) in groups.iter().enumerate() {
            let root = DMatrix::from_fn(9, indices.len(), |i, j| ((i * i + 3 * j * i + j + g) as f64).sin());
            let block = root.transpose() * root;
            for (a, &i) in indices.iter().enumerate() {
                for (b, &j) in indices.iter().enumerate() {
                    dense[(i, j)] += block[(a, b)];
                }
            }
            blocks.push(block);
        }
        (Arc::new(Partition::new(7, groups)), blocks, dense)
    }

    #[test]
    fn solution_and_inverse_match_the_dense_matrix() {
        let (partition, blocks, dense) = create_example();
        let expected = dense.try_inverse().unwrap();
        let mut factor = ArrowFactor::new(partition);
        assert!(factor.factor(&blocks, &[false; 7], &[], 0.0));

        let right = DVector::from_fn(7, |i, _| i as f64 - 2.0);
        let mut solved = right.clone();
        factor.solve(solved.as_mut_slice(), &mut [0.0; 14]);
        assert_relative_eq!(solved.as_slice(), (&expected * &right).as_slice(), epsilon = 1e-10);

        let inverse = factor.into_inverse();
        assert_relative_eq!(
            inverse.multiply(&DMatrix::identity(7, 7)).as_slice(),
            expected.as_slice(),
            epsilon = 1e-10
        );
        let mut applied = right.clone();
        inverse.multiply_in_place(applied.as_mut_slice(), &mut [f64::NAN; 21]);
        assert_relative_eq!(applied.as_slice(), solved.as_slice(), epsilon = 1e-10);
        let rows = [5, 2, 0, 6];
        let columns = [3, 1, 2];
        let submatrix = inverse.multiply_submatrix(&rows, &columns, &DMatrix::identity(3, 3));
        assert_relative_eq!(
            submatrix.as_slice(),
            expected.select_rows(&rows).select_columns(&columns).as_slice(),
            epsilon = 1e-10
        );
        assert_relative_eq!(
            inverse.select(&rows).as_slice(),
            expected.select_rows(&rows).select_columns(&rows).as_slice(),
            epsilon = 1e-10
        );
    }

    #[test]
    fn sandwich_and_trace_match_the_dense_matrix() {
        let (partition, blocks, dense) = create_example();
        let mut factor = ArrowFactor::new(Arc::clone(&partition));
        assert!(factor.factor(&blocks, &[false; 7], &[], 0.5));
        let bread = (&dense + DMatrix::from_diagonal(&dense.diagonal()) * 0.5).try_inverse().unwrap();
        let sandwich = factor.clone().into_inverse().compute_sandwich(&partition, &blocks);
        assert_relative_eq!(
            sandwich.multiply(&DMatrix::identity(7, 7)).as_slice(),
            (&bread * &dense * &bread).as_slice(),
            epsilon = 1e-12
        );
        assert_relative_eq!(
            factor.into_inverse().compute_product_trace(&partition, &blocks),
            (bread * dense).trace(),
            epsilon = 1e-12
        );
    }

    #[test]
    fn fixed_indices_are_excluded() {
        let (partition, blocks, dense) = create_example();
        let free_indices = [0, 3, 4, 5, 6];
        let mut factor = ArrowFactor::new(partition);
        assert!(factor.factor(&blocks, &[false, true, true, false, false, false, false], &[], 0.0));
        let inverse = factor.into_inverse();
        let expected = dense.select_rows(&free_indices).select_columns(&free_indices).try_inverse().unwrap();
        assert_relative_eq!(inverse.select(&free_indices).as_slice(), expected.as_slice(), epsilon = 1e-10);
        assert_eq!(inverse.select(&[1, 2]), DMatrix::zeros(2, 2));
    }

    #[test]
    fn singular_matrix_error_lists_the_indices_of_the_null_vector() {
        let root = DMatrix::from_row_slice(3, 3, &[1.0, 0.0, 0.0, 0.3, 1e4, 2e-3, 0.5, 2e4, 4e-3]);
        let mut factor = ArrowFactor::new(Arc::new(Partition::new(3, vec![vec![0, 1, 2]])));
        assert_eq!(factor.factor_definite(&[root.transpose() * root], &[false; 3], &[]), Err(vec![1, 2]));
    }
}
