//! The inverse of an arrowhead matrix, stored as a block-diagonal matrix plus a low-rank term.

use std::borrow::Cow;

use nalgebra::DMatrix;

use super::Partition;
use crate::numeric::linalg::{View, ViewMut, dot, multiply, symmetric_product, transposed_multiply};
use crate::numeric::matrix::{add_rows, concat_columns};

/// A symmetric matrix stored as diagonal blocks plus `left` × `right`ᵀ.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct BlockInverse {
    /// Each group's local indices, with their diagonal block.
    pub blocks: Vec<(Vec<usize>, DMatrix<f64>)>,
    pub left: DMatrix<f64>,
    pub right: DMatrix<f64>,
}

impl BlockInverse {
    /// The order of the matrix.
    pub fn size(&self) -> usize {
        self.left.nrows()
    }

    /// Whether the dimensions and indices are consistent, which a corrupt file can violate.
    pub fn is_consistent(&self) -> bool {
        self.left.shape() == self.right.shape()
            && self.blocks.iter().all(|(indices, block)| {
                block.shape() == (indices.len(), indices.len()) && indices.iter().all(|&index| index < self.size())
            })
    }

    pub fn scale(&mut self, factor: f64) {
        for (_, block) in &mut self.blocks {
            *block *= factor;
        }
        self.left *= factor;
    }

    /// Returns the submatrix of the first `size` rows and columns.
    pub fn select_leading(&self, size: usize) -> Self {
        let select_block = |(indices, block): &(Vec<usize>, DMatrix<f64>)| {
            let positions: Vec<usize> = (0..indices.len()).filter(|&position| indices[position] < size).collect();
            let selected = positions.iter().map(|&position| indices[position]).collect();
            (selected, block.select_rows(&positions).select_columns(&positions))
        };
        Self {
            blocks: self.blocks.iter().map(select_block).collect(),
            left: self.left.rows(0, size).into_owned(),
            right: self.right.rows(0, size).into_owned(),
        }
    }

    /// Negates the row and the column of each index that `is_negated` marks.
    pub fn negate_variables(&mut self, is_negated: &[bool]) {
        for (indices, block) in &mut self.blocks {
            for position in (0..indices.len()).filter(|&position| is_negated[indices[position]]) {
                block.row_mut(position).neg_mut();
                block.column_mut(position).neg_mut();
            }
        }
        for index in (0..is_negated.len()).filter(|&index| is_negated[index]) {
            self.left.row_mut(index).neg_mut();
            self.right.row_mut(index).neg_mut();
        }
    }

    /// This matrix times `x`.
    pub fn multiply(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        let mut inner = DMatrix::zeros(self.right.ncols(), x.ncols());
        transposed_multiply(&mut inner, 1.0, &self.right, x, 0.0);
        let mut product = DMatrix::zeros(x.nrows(), x.ncols());
        multiply(&mut product, 1.0, &self.left, &inner, 0.0);
        for (indices, block) in &self.blocks {
            add_block_product(&mut product, indices, block, x);
        }
        product
    }

    /// Multiplies `vector` by this matrix without allocating. `scratch` is three times as long as `vector`.
    pub fn multiply_in_place(&self, vector: &mut [f64], scratch: &mut [f64]) {
        fn multiply_vector(out: &mut [f64], matrix: &DMatrix<f64>, x: &[f64]) {
            multiply(ViewMut::new(out, out.len(), 1, out.len()), 1.0, matrix, View::new(x, x.len(), 1, x.len()), 0.0);
        }
        let (input, scratch) = scratch.split_at_mut(vector.len());
        input.copy_from_slice(vector);
        let inner = &mut scratch[..self.right.ncols()];
        for (j, sum) in inner.iter_mut().enumerate() {
            *sum = dot(View::from(&self.right).column(j), input);
        }
        multiply_vector(vector, &self.left, inner);
        for (indices, block) in &self.blocks {
            let (local, product) = scratch[..2 * indices.len()].split_at_mut(indices.len());
            for (value, &index) in local.iter_mut().zip(indices) {
                *value = input[index];
            }
            multiply_vector(product, block, local);
            for (value, &index) in product.iter().zip(indices) {
                vector[index] += value;
            }
        }
    }

    /// The trace of this matrix times the transpose of the sum of `blocks`.
    pub fn compute_product_trace(&self, partition: &Partition, blocks: &[DMatrix<f64>]) -> f64 {
        let traces = blocks
            .iter()
            .enumerate()
            .map(|(group, block)| dot(self.submatrix(partition.indices(group)).as_slice(), block.as_slice()));
        traces.sum()
    }

    /// The sandwich VBV, where V is this inverse of a matrix over `partition`, and B is the sum of the `meat` blocks.
    ///
    /// With V = D + LRᵀ that is DBD + (DBL)Rᵀ + L(VBR)ᵀ, and DBD has the blocks of D.
    pub fn compute_sandwich(&self, partition: &Partition, meat: &[DMatrix<f64>]) -> Self {
        let blocks = self.blocks.iter().zip(meat).zip(&partition.groups).map(|(((indices, bread), meat), group)| {
            let size = group.local.len();
            let mut local_block = DMatrix::from_fn(size, size, |i, j| meat[(group.local[i], group.local[j])]);
            let mut bread_meat = DMatrix::zeros(size, size);
            multiply(&mut bread_meat, 1.0, bread, &local_block, 0.0);
            symmetric_product(&mut local_block, 1.0, &bread_meat, bread, 0.0);
            (indices.clone(), local_block)
        });
        let multiply_by_meat = |x| partition.multiply_blocks(meat, x);
        let mut diagonal_meat_left = DMatrix::zeros(self.size(), self.left.ncols());
        let meat_left = multiply_by_meat(&self.left);
        for (indices, block) in &self.blocks {
            add_block_product(&mut diagonal_meat_left, indices, block, &meat_left);
        }
        Self {
            blocks: blocks.collect(),
            left: concat_columns(&diagonal_meat_left, &self.left),
            right: concat_columns(&self.right, &self.multiply(&multiply_by_meat(&self.right))),
        }
    }

    /// Borrows the submatrix at `indices`, if they are one group's local indices and no index is shared.
    fn as_block(&self, indices: &[usize]) -> Option<&DMatrix<f64>> {
        let (_, block) = self.blocks.iter().find(|(local, _)| local == indices)?;
        (self.left.ncols() == 0).then_some(block)
    }

    /// As [`select`](Self::select), but borrows the submatrix if possible.
    pub fn submatrix(&self, indices: &[usize]) -> Cow<'_, DMatrix<f64>> {
        self.as_block(indices).map_or_else(|| Cow::Owned(self.select(indices)), Cow::Borrowed)
    }

    /// Copies the submatrix with the rows and columns `indices`, which are distinct.
    pub fn select(&self, indices: &[usize]) -> DMatrix<f64> {
        let mut selected = DMatrix::zeros(indices.len(), indices.len());
        symmetric_product(&mut selected, 1.0, &self.left.select_rows(indices), &self.right.select_rows(indices), 0.0);
        let positions = self.map_positions(indices);
        for (local, block) in &self.blocks {
            let pairs = find_overlap(local, &positions);
            for &(source_column, target_column) in &pairs {
                let source = block.column(source_column);
                let mut target = selected.column_mut(target_column);
                for &(source_row, target_row) in &pairs {
                    target[target_row] += source[source_row];
                }
            }
        }
        selected
    }

    /// Multiplies the submatrix at `rows` and `columns`, each without duplicates, by `x`. Blocks that do not overlap
    /// both are skipped.
    pub fn multiply_submatrix(&self, rows: &[usize], columns: &[usize], x: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(rows.len(), x.ncols());
        if rows == columns
            && let Some(block) = self.as_block(rows)
        {
            multiply(&mut product, 1.0, block, x, 0.0);
            return product;
        }
        let mut inner = DMatrix::zeros(self.right.ncols(), x.ncols());
        transposed_multiply(&mut inner, 1.0, &self.right.select_rows(columns), x, 0.0);
        multiply(&mut product, 1.0, &self.left.select_rows(rows), &inner, 0.0);
        let row_positions = self.map_positions(rows);
        let column_positions = self.map_positions(columns);
        for (local, block) in &self.blocks {
            let outputs = find_overlap(local, &row_positions);
            let inputs = find_overlap(local, &column_positions);
            if outputs.is_empty() || inputs.is_empty() {
                continue;
            }
            let mut scattered_input = DMatrix::zeros(local.len(), x.ncols());
            let mut block_product = DMatrix::zeros(local.len(), x.ncols());
            for (mut target, source) in scattered_input.column_iter_mut().zip(x.column_iter()) {
                for &(in_block, in_x) in &inputs {
                    target[in_block] = source[in_x];
                }
            }
            multiply(&mut block_product, 1.0, block, &scattered_input, 0.0);
            for (mut target, source) in product.column_iter_mut().zip(block_product.column_iter()) {
                for &(in_block, in_product) in &outputs {
                    target[in_product] += source[in_block];
                }
            }
        }
        product
    }

    /// Maps each index of the matrix to its position in `indices`.
    fn map_positions(&self, indices: &[usize]) -> Vec<Option<u32>> {
        let mut positions = vec![None; self.size()];
        for (&index, position) in indices.iter().zip(0..) {
            positions[index] = Some(position);
        }
        positions
    }
}

impl Partition {
    /// The sum of the groups' `blocks`, times `x`.
    pub fn multiply_blocks(&self, blocks: &[DMatrix<f64>], x: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(x.nrows(), x.ncols());
        for (group, block) in self.groups.iter().zip(blocks) {
            add_block_product(&mut product, &group.indices, block, x);
        }
        product
    }
}

/// Returns the position in the block, and the entry of `positions`, for each of a block's `indices` that has one.
fn find_overlap(indices: &[usize], positions: &[Option<u32>]) -> Vec<(usize, usize)> {
    indices.iter().enumerate().filter_map(|(in_block, &index)| Some((in_block, positions[index]? as usize))).collect()
}

/// Adds to `product` the product of `x` and the matrix that has `block` in the rows and columns `indices`.
fn add_block_product(product: &mut DMatrix<f64>, indices: &[usize], block: &DMatrix<f64>, x: &DMatrix<f64>) {
    if indices.iter().copied().eq(0..x.nrows()) {
        return multiply(product, 1.0, block, x, 1.0);
    }
    let rows = x.select_rows(indices);
    if rows.iter().all(|&value| value == 0.0) {
        return;
    }
    let mut block_product = DMatrix::zeros(indices.len(), x.ncols());
    multiply(&mut block_product, 1.0, block, &rows, 0.0);
    add_rows(product, indices, 1.0, &block_product);
}
