//! The covariances between groups that share clusters or strata, and their terms in sandwiches and traces.
//!
//! Γ of the stacked groups has the off-diagonal blocks Γ_gh = S_g J S_hᵀ, for the [`SharedTotals`] S. Everything here
//! is added to the result that treats the groups as independent.

use nalgebra::DMatrix;

use super::compute_trace_of_square;
use crate::base::error::Infeasible;
use crate::data::sample::{Sample, ScoreProducts, SharedTotals};
use crate::numeric::arrow::{BlockInverse, Partition};
use crate::numeric::linalg::multiply_transposed;
use crate::numeric::matrix::{add_rows, concat_columns};

/// The off-diagonal blocks of a covariance matrix of stacked groups.
pub(crate) struct BetweenGroups(Vec<SharedTotals>);

impl BetweenGroups {
    /// Returns `None` if the groups, which have these `totals`, are independent.
    pub fn new(totals: impl IntoIterator<Item = Option<SharedTotals>>) -> Option<Self> {
        totals.into_iter().collect::<Option<Vec<_>>>().filter(|totals| totals.len() > 1).map(Self)
    }

    /// The blocks of Γ of complete continuous or of ordinal data.
    pub fn from_samples(samples: &[Sample]) -> Option<Self> {
        Self::new(samples.iter().map(|sample| sample.shared_influence().cloned()))
    }

    /// Returns the block of `group` and another group.
    pub fn compute_block(&self, group: usize, other_group: usize) -> DMatrix<f64> {
        multiply_signed(&self.0[group], &self.0[other_group].values)
    }

    /// Returns the off-diagonal blocks times `x`, which has one block of rows per group.
    pub fn multiply(&self, x: &[DMatrix<f64>]) -> Vec<DMatrix<f64>> {
        let projections: Vec<_> = self.0.iter().zip(x).map(|(totals, x)| totals.project(1.0, x).values).collect();
        let sum = projections.iter().skip(1).fold(projections[0].clone(), |sum, projection| sum + projection);
        self.0
            .iter()
            .zip(projections)
            .map(|(totals, projection)| multiply_signed(totals, &(&sum - projection)))
            .collect()
    }

    /// Sums the blocks into a matrix of the order `size`, in which a group's totals have the rows `get_indices`.
    pub fn sum_blocks<'a>(&self, size: usize, get_indices: impl Fn(usize) -> &'a [usize]) -> DMatrix<f64> {
        let sum = self.sum_totals(size, &get_indices);
        let mut matrix = multiply_signed(&self.0[0].with_values(sum.clone()), &sum);
        for (group, totals) in self.0.iter().enumerate() {
            let indices = get_indices(group);
            let diagonal_block = multiply_signed(totals, &totals.values);
            for (values, &j) in diagonal_block.column_iter().zip(indices) {
                for (value, &i) in values.iter().zip(indices) {
                    matrix[(i, j)] -= value;
                }
            }
        }
        matrix
    }

    fn sum_totals<'a>(&self, size: usize, get_indices: &impl Fn(usize) -> &'a [usize]) -> DMatrix<f64> {
        let mut sum = DMatrix::zeros(size, self.0[0].values.ncols());
        for (group, totals) in self.0.iter().enumerate() {
            add_rows(&mut sum, get_indices(group), 1.0, &totals.values);
        }
        sum
    }
}

/// Returns S J `right`ᵀ for the `totals` S.
fn multiply_signed(totals: &SharedTotals, right: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(totals.values.nrows(), right.nrows());
    multiply_transposed(&mut product, 1.0, &totals.to_signed(), right, 0.0);
    product
}

/// The covariance matrix B of the scores in theta.
pub(crate) struct ScoreCovariance {
    /// Each group's term, in its own parameters.
    pub blocks: Vec<DMatrix<f64>>,
    /// The sum of the terms between groups, in all parameters. `None` if the groups are independent.
    pub between: Option<DMatrix<f64>>,
}

impl ScoreCovariance {
    /// Combines the products of the `groups`, for a theta of `size` elements.
    pub fn new(groups: Vec<ScoreProducts>, partition: &Partition, size: usize) -> Self {
        let (blocks, shared): (Vec<_>, Vec<_>) = groups.into_iter().map(|group| (group.within, group.shared)).unzip();
        let between =
            BetweenGroups::new(shared).map(|between| between.sum_blocks(size, |group| partition.indices(group)));
        Self { blocks, between }
    }

    /// Returns tr(MB) for the symmetric `matrix` M.
    pub fn compute_trace(&self, matrix: &BlockInverse, partition: &Partition) -> f64 {
        let within = matrix.compute_product_trace(partition, &self.blocks);
        self.between.as_ref().map_or(within, |between| within + matrix.multiply(between).trace())
    }

    /// Returns tr(MB) and tr((MB)²) for the `matrix` M, from their dense product. `None` if the groups are independent.
    pub fn compute_dense_traces(&self, matrix: &BlockInverse, partition: &Partition) -> Option<(f64, f64)> {
        let between = self.between.as_ref()?;
        let identity = DMatrix::identity(matrix.size(), matrix.size());
        let product = matrix.multiply(&(partition.multiply_blocks(&self.blocks, &identity) + between));
        Some((product.trace(), compute_trace_of_square(&product)))
    }

    /// Returns VBV for the `bread` V.
    pub fn compute_sandwich(&self, bread: &BlockInverse, partition: &Partition) -> BlockInverse {
        let mut sandwich = bread.compute_sandwich(partition, &self.blocks);
        if let Some(between) = &self.between {
            let size = bread.size();
            sandwich.left = concat_columns(&sandwich.left, &bread.multiply(&bread.multiply(between).transpose()));
            sandwich.right = concat_columns(&sandwich.right, &DMatrix::identity(size, size));
        }
        sandwich
    }
}

/// The covariances Y of each group's moments with the scores of the other groups.
pub(super) struct BetweenGroupTerms {
    pub between: BetweenGroups,
    /// Y of each group, in its moments and all parameters.
    covariances: Vec<DMatrix<f64>>,
    /// YH⁻¹ of each group.
    pub solved: Vec<DMatrix<f64>>,
    /// The terms of B between groups.
    pub meat: DMatrix<f64>,
}

impl BetweenGroupTerms {
    /// `weighted` has each group's WΔ, scaled such that its term of B is (WΔ)ᵀΓ(WΔ), and `bread` is H⁻¹.
    pub fn new(between: BetweenGroups, weighted: &[DMatrix<f64>], bread: &BlockInverse, partition: &Partition) -> Self {
        let size = bread.size();
        let scores = BetweenGroups(between.0.iter().zip(weighted).map(|(totals, x)| totals.project(1.0, x)).collect());
        let get_indices = |group| partition.indices(group);
        let sum = scores.sum_totals(size, &get_indices);
        let mut covariances = Vec::new();
        for (group, (totals, group_scores)) in between.0.iter().zip(&scores.0).enumerate() {
            let mut other_scores = sum.clone();
            add_rows(&mut other_scores, get_indices(group), -1.0, &group_scores.values);
            covariances.push(multiply_signed(totals, &other_scores));
        }
        let solved = covariances.iter().map(|covariance| bread.multiply(&covariance.transpose()).transpose()).collect();
        Self { meat: scores.sum_blocks(size, get_indices), between, covariances, solved }
    }

    /// Returns tr(H⁻¹LᵀY), where `left` has each group's block of L, in its own parameters.
    pub fn compute_trace(&self, left: &[DMatrix<f64>], partition: &Partition) -> f64 {
        let groups = self.solved.iter().zip(left).enumerate();
        groups.map(|(group, (solved, left))| solved.select_columns(partition.indices(group)).dot(left)).sum()
    }

    /// Returns the terms between groups of tr(WΓWΓ) − 2 tr(H⁻¹ΔᵀWΓWΓWΔ).
    ///
    /// `within` has each group's Γ times its `weighted` of [`new`](Self::new), and `apply_weight` applies a group's W.
    pub fn compute_squared_trace(
        &self,
        within: &[DMatrix<f64>],
        partition: &Partition,
        mut apply_weight: impl FnMut(usize, &DMatrix<f64>) -> Result<DMatrix<f64>, Infeasible>,
    ) -> Result<f64, Infeasible> {
        let mut trace = 0.0;
        let mut weighted_within = Vec::new();
        for (group, (covariance, solved)) in self.covariances.iter().zip(&self.solved).enumerate() {
            weighted_within.push(apply_weight(group, &within[group])?);
            trace -= 2.0 * solved.dot(&apply_weight(group, covariance)?);
            for other_group in 0..group {
                let block = self.between.compute_block(group, other_group);
                trace += 2.0 * apply_weight(group, &block)?.tr_dot(&apply_weight(other_group, &block.transpose())?);
            }
        }
        Ok(trace - 4.0 * self.compute_trace(&weighted_within, partition))
    }
}
