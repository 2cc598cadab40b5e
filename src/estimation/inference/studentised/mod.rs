//! The studentised statistic of exact fit: a U-statistic of the rows' residual scores, over its standard error.
//!
//! Let uᵢ be the score of row i in its group's saturated model, A the information of one complete row, J the expected
//! derivative of the scores in theta, bᵢ = JᵀA⁻¹uᵢ, and V the inverse of the sum of JᵀA⁻¹J over all rows. Then
//!
//! hᵢⱼ = uᵢᵀA⁻¹uⱼ/n − bᵢᵀVbⱼ,
//!
//! where the first term is 0 for rows of different groups. The sum of h over all pairs is the reweighted-least-squares
//! statistic. Its diagonal estimates the mean tr(UΓ), and the squares of the other entries estimate tr((UΓ)²) without
//! the upward bias that the diagonal adds. With complete data J = AΔ, so bᵢ is the row's score in theta.

mod clusters;
mod completion;
mod least_squares;
mod moment_space;
mod row_space;
#[cfg(all(test, feature = "csv"))]
mod tests;

use nalgebra::{DMatrix, DVector};
use rand::seq::SliceRandom;

use super::Bread;
use crate::base::rng::create_rng;
use crate::data::sample::Sample;
use crate::estimation::Fitter;
use crate::moments::exact_fit::StudentisedStatistic;
use crate::numeric::linalg::{dot, gram, multiply, symmetric_product};
use crate::numeric::matrix::{Precision, column, reshape};
pub(crate) use clusters::compute_cluster_statistic;
pub(crate) use least_squares::estimate_scaling_from_rows;
use moment_space::MomentSpaceScorer;
use row_space::RowSpaceScorer;

/// Bounds on the rows of one block. Only the pairs within a block enter the estimate of tr((UΓ)²).
const MIN_BLOCK_ROWS: usize = 64;
const MAX_BLOCK_ROWS: usize = 256;
/// The number of multiplications for one group's pairs beyond which its blocks are smaller than `MAX_BLOCK_ROWS`.
const PAIR_COST_BUDGET: usize = 6_000_000;

/// With at most this proportion of values missing, J is taken to be that of complete data. The error is of the order of
/// the proportion's square.
pub(crate) const MAX_IGNORED_MISSING: f64 = 0.03;
/// J is also taken to be that of complete data if the exact J would cost more operations than this.
const MOMENT_SPACE_COST_BUDGET: f64 = 3e10;

/// Computes the two terms of h for blocks of one group's rows.
trait RowScorer {
    /// Whether the blocks must be the sample's rows in their own order.
    fn requires_consecutive_rows(&self) -> bool {
        false
    }

    /// Sets `kernel` to the products uᵢᵀA⁻¹uⱼ of `rows`, and `scores` to their bᵢ, one row each.
    fn score_block(&mut self, rows: &DMatrix<f64>, kernel: &mut DMatrix<f64>, scores: &mut DMatrix<f64>) -> Option<()>;

    /// Returns the sum of uᵢᵀA⁻¹uⱼ over all pairs of the group's rows, once all have been scored.
    fn sum_kernel(&mut self, row_count: usize) -> f64;
}

/// A group's scorer, and the mean of JᵀA⁻¹J over its rows.
struct GroupScorer<'a> {
    scorer: Box<dyn RowScorer + 'a>,
    information: DMatrix<f64>,
}

/// Sums over the rows of one group.
struct GroupSums {
    /// Σ uᵢᵀA⁻¹uⱼ/n over all pairs.
    kernel_total: f64,
    /// Σ hᵢᵢ.
    trace: f64,
    /// Σ hᵢᵢ².
    squared_diagonal: f64,
    /// Σ hᵢⱼ² over pairs of different rows.
    squared_trace: f64,
    /// Σ bᵢ.
    score_sum: DVector<f64>,
    /// Σ bᵢbᵢᵀ, or an empty matrix unless it was requested.
    score_products: DMatrix<f64>,
}

/// Computes the statistic at the estimates in `fitter`, which may come from any consistent estimator.
///
/// `is_unrestricted` specifies that each group is an exploratory factor model with no restriction. Returns `None`
/// without continuous rows, or if the information or the estimated variance is not positive.
pub(crate) fn compute_studentised_statistic(
    fitter: &mut Fitter,
    samples: &[Sample],
    is_unrestricted: bool,
) -> Option<StudentisedStatistic> {
    let unrestricted_totals = if is_unrestricted { sum_unrestricted_groups(fitter, samples) } else { None };
    let KernelTotals { total, trace, squared_trace, .. } =
        unrestricted_totals.or_else(|| sum_groups(fitter, samples))?;
    let row_count: usize = samples.iter().map(Sample::n).sum();
    // The part of the diagonal that the mean score accounts for.
    let centring = total * samples.len() as f64 / row_count as f64;
    StudentisedStatistic::new(total - centring, trace - centring, squared_trace)
}

/// The sums of h, of its diagonal, of the diagonal's squares, and of the squares of its other entries.
#[derive(Default)]
struct KernelTotals {
    total: f64,
    trace: f64,
    squared_diagonal: f64,
    squared_trace: f64,
}

impl KernelTotals {
    fn add(&mut self, sums: &GroupSums) {
        self.total += sums.kernel_total;
        self.trace += sums.trace;
        self.squared_diagonal += sums.squared_diagonal;
        self.squared_trace += sums.squared_trace;
    }
}

/// Whether the group has so many missing values that J must account for them, and the cost is within the budget.
fn requires_exact_derivatives(fitter: &Fitter, sample: &Sample, group: usize) -> bool {
    let p = sample.layout().variables().len() as f64;
    let parameter_count = fitter.information.partition().indices(group).len() as f64;
    let cost = sample.n() as f64 * p * p * (4.0 * p + parameter_count);
    let missing_proportion = sample.patterns().map_or(0.0, |(patterns, _)| patterns.missing_per_row() / p);
    missing_proportion > MAX_IGNORED_MISSING && cost <= MOMENT_SPACE_COST_BUDGET
}

/// Sums h over groups with unrestricted EFA models. Their loadings are projected out in closed form, which leaves
/// only the residual variances as parameters.
fn sum_unrestricted_groups(fitter: &mut Fitter, samples: &[Sample]) -> Option<KernelTotals> {
    let mut totals = KernelTotals::default();
    for (group, sample) in samples.iter().enumerate() {
        if requires_exact_derivatives(fitter, sample, group) {
            return None;
        }
        let factor_count = fitter.model.parameter_table()?.factors().len();
        let loadings = fitter.model.derivatives(&fitter.theta, group)?.basis.columns(0, factor_count).into_owned();
        let mut group_scorer = RowSpaceScorer::from_loadings(sample, &fitter.implied[group], &loadings)?;
        let inverse = Precision::from_covariance(&group_scorer.information).ok()?.matrix / sample.n() as f64;
        let sums = sum_rows(group_scorer.scorer.as_mut(), sample, &inverse, false)?;
        totals.add(&sums);
        totals.total -= (&inverse * &sums.score_sum).dot(&sums.score_sum);
    }
    Some(totals)
}

fn sum_groups(fitter: &mut Fitter, samples: &[Sample]) -> Option<KernelTotals> {
    let mut scorers = Vec::new();
    for (group, sample) in samples.iter().enumerate() {
        let parameter_count = fitter.information.partition().indices(group).len();
        let is_exact = requires_exact_derivatives(fitter, sample, group);
        let derivatives = if is_exact { None } else { fitter.model.derivatives(&fitter.theta, group) };
        let scorer = match derivatives {
            Some(derivatives) => {
                RowSpaceScorer::from_derivatives(sample, &fitter.implied[group], derivatives, parameter_count)?
            }
            None => {
                let jacobian = super::compute_jacobian(fitter, group).ok()?;
                MomentSpaceScorer::from_jacobian(sample, &fitter.implied[group], &jacobian)?
            }
        };
        scorers.push(scorer);
    }
    sum_scored_groups(fitter, samples, scorers)
}

fn sum_scored_groups(fitter: &mut Fitter, samples: &[Sample], group_scorers: Vec<GroupScorer>) -> Option<KernelTotals> {
    let mut scorers = Vec::new();
    let mut blocks = Vec::new();
    for (GroupScorer { scorer, information }, sample) in group_scorers.into_iter().zip(samples) {
        scorers.push(scorer);
        blocks.push(information * sample.n() as f64);
    }
    let inverse = Bread::new(fitter, Some(&blocks)).ok()?.inverse;
    let partition = fitter.information.partition();
    let has_cross_pairs = samples.len() > 1;

    let mut totals = KernelTotals::default();
    let mut score_sum = DMatrix::zeros(fitter.theta.len(), 1);
    let mut score_products = Vec::new();
    for (group, (scorer, sample)) in scorers.iter_mut().zip(samples).enumerate() {
        let indices = partition.indices(group);
        let group_inverse = inverse.submatrix(indices);
        let sums = sum_rows(scorer.as_mut(), sample, &group_inverse, has_cross_pairs)?;
        totals.add(&sums);
        for (&index, value) in indices.iter().zip(&sums.score_sum) {
            score_sum[index] += value;
        }
        if has_cross_pairs {
            let mut product = group_inverse.clone().into_owned();
            multiply(&mut product, 1.0, group_inverse.as_ref(), &sums.score_products, 0.0);
            totals.squared_trace -= super::compute_trace_of_square(&product);
            score_products.push(sums.score_products);
        }
    }
    if has_cross_pairs {
        // tr((VB)²) sums (bᵢᵀVbⱼ)² over all pairs. The pairs within each group were subtracted above.
        totals.squared_trace +=
            inverse.compute_sandwich(partition, &score_products).compute_product_trace(partition, &score_products);
    }
    totals.total -= inverse.multiply(&score_sum).dot(&score_sum);
    Some(totals)
}

/// Sums h over one group's rows. `inverse` is the group's part of V.
fn sum_rows(
    scorer: &mut dyn RowScorer,
    sample: &Sample,
    inverse: &DMatrix<f64>,
    compute_score_products: bool,
) -> Option<GroupSums> {
    let rows = sample.rows()?;
    let parameter_count = inverse.nrows();
    let pair_cost = rows.nrows() * (rows.ncols() + parameter_count);
    let block_count = rows.nrows().div_ceil((PAIR_COST_BUDGET / pair_cost).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS));
    let keeps_order = block_count == 1 || scorer.requires_consecutive_rows();
    let order = if keeps_order { (0..rows.nrows()).collect() } else { shuffle_rows(sample)? };

    let product_size = if compute_score_products { parameter_count } else { 0 };
    let mut sums = GroupSums {
        kernel_total: 0.0,
        trace: 0.0,
        squared_diagonal: 0.0,
        squared_trace: 0.0,
        score_sum: DVector::zeros(parameter_count),
        score_products: DMatrix::zeros(product_size, product_size),
    };
    let [mut block, mut kernel, mut scores, mut weighted_scores] = [(); 4].map(|()| DMatrix::default());
    let mut block_squares = 0.0;
    let mut block_diagonal_products = 0.0;
    for indices in order.chunks(rows.nrows().div_ceil(block_count)) {
        gather_rows(rows, indices, &mut block);
        reshape(&mut kernel, indices.len(), indices.len());
        reshape(&mut scores, indices.len(), parameter_count);
        reshape(&mut weighted_scores, indices.len(), parameter_count);
        scorer.score_block(&block, &mut kernel, &mut scores)?;
        multiply(&mut weighted_scores, 1.0, &scores, inverse, 0.0);
        symmetric_product(&mut kernel, -1.0, &weighted_scores, &scores, 1.0 / rows.nrows() as f64);

        let diagonal = kernel.diagonal();
        kernel.fill_diagonal(0.0);
        sums.trace += diagonal.sum();
        sums.squared_diagonal += diagonal.norm_squared();
        block_squares += dot(kernel.as_slice(), kernel.as_slice());
        block_diagonal_products += diagonal.sum().powi(2) - diagonal.norm_squared();
        for (parameter, sum) in sums.score_sum.iter_mut().enumerate() {
            *sum += column(&scores, parameter).iter().sum::<f64>();
        }
        if compute_score_products {
            gram(&mut sums.score_products, 1.0, &scores, 1.0);
        }
    }
    // A ratio estimator: hᵢⱼ² grows with hᵢᵢhⱼⱼ, whose sum over all pairs is known.
    if block_diagonal_products > 0.0 {
        sums.squared_trace = block_squares / block_diagonal_products * (sums.trace.powi(2) - sums.squared_diagonal);
    }
    sums.kernel_total = scorer.sum_kernel(rows.nrows()) / rows.nrows() as f64;
    Some(sums)
}

/// Returns a pseudo-random permutation of the rows that does not depend on their order, units or column order.
fn shuffle_rows(sample: &Sample) -> Option<Vec<usize>> {
    let mut keyed_rows: Vec<(u64, usize)> = Vec::with_capacity(sample.n());
    // The bits of non-negative numbers sort as the numbers do.
    sample.visit_distances(|distance, _| keyed_rows.push((distance.squared.abs().to_bits(), keyed_rows.len())))?;
    keyed_rows.sort_unstable_by_key(|&(key, _)| key);
    let mut order: Vec<usize> = keyed_rows.into_iter().map(|(_, row)| row).collect();
    order.shuffle(&mut create_rng(0, b"rowblock", 0, 0));
    Some(order)
}

fn gather_rows(rows: &DMatrix<f64>, indices: &[usize], block: &mut DMatrix<f64>) {
    reshape(block, indices.len(), rows.ncols());
    for (variable, target) in block.as_mut_slice().chunks_exact_mut(indices.len()).enumerate() {
        let values = column(rows, variable);
        for (value, &row) in target.iter_mut().zip(indices) {
            *value = values[row];
        }
    }
}
