//! The scalings of a chi-square difference that cannot be derived from the two fits' scaling factors.
//!
//! H is a model's expected information and B the covariance of its scores. A model's statistic has the mean
//! tr(WΓ) − tr(H⁻¹B), and the first term cancels in a difference.

use nalgebra::DMatrix;

use super::NoTest;
use super::pair::FitPair;
use super::projection::{TangentBasis, invert_ignoring_bounds, select_submatrix};
use crate::analysis::Workspace;
use crate::data::sample::BetweenRoot;
use crate::estimation::inference;
use crate::estimation::inference::{
    Bread, ScoreCovariance, compute_cross_product, compute_trace_of_square, multiply_sparse,
};
use crate::moments::Scaling;
use crate::numeric::arrow::{BlockInverse, Partition};

/// Updates the workspace's information blocks to its theta, and returns B there.
fn compute_information_and_scores(workspace: &mut Workspace) -> Result<ScoreCovariance, NoTest> {
    let Workspace { prepared, discrepancy, fitter, .. } = workspace;
    let samples = prepared.samples();
    let correction = prepared.analysis().correction();
    fitter.compute_mean_discrepancy(discrepancy, samples)?;
    fitter.information.compute_expected(fitter.model.as_mut(), discrepancy, samples, &fitter.theta)?;
    Ok(inference::compute_score_covariance(correction, fitter, discrepancy, samples)?)
}

/// Computes the scaling of Satorra and Bentler (2010), from both models' traces at the restricted fit's implied
/// moments, which the unrestricted model implies at `theta`.
pub(super) fn compute_scaling_2010(pair: &FitPair, theta: &[f64], df: usize) -> Result<Scaling, NoTest> {
    let compute_trace = |workspace: &mut Workspace| {
        let scores = compute_information_and_scores(workspace)?;
        let bread = Bread::new(&mut workspace.fitter, None)?;
        Ok::<_, NoTest>(scores.compute_trace(&bread.inverse, workspace.fitter.information.partition()))
    };
    let mut restricted = pair.restricted.fit.workspace_at_estimates()?;
    let mut unrestricted = pair.unrestricted.fit.workspace_at_estimates()?;
    unrestricted.fitter.theta.copy_from_slice(theta);
    inference::compute_scaling(compute_trace(&mut unrestricted)? - compute_trace(&mut restricted)?, None, df)
        .ok_or(NoTest::NoScaling)
}

/// Computes the scale and shift of Satorra (2000).
///
/// With K = Δ₁⁺Δ₀, the difference is a sum of chi-squares weighted by the eigenvalues of [H⁻¹ − K(KᵀHK)⁻¹Kᵀ]B, all at
/// the unrestricted model's estimates.
pub(super) fn compute_scaling_2000(pair: &FitPair, df: usize) -> Result<Scaling, NoTest> {
    let mut restricted = pair.restricted.fit.workspace_at_estimates()?;
    let mut unrestricted = pair.unrestricted.fit.workspace_at_estimates()?;
    let scores = compute_information_and_scores(&mut unrestricted)?;
    let directions = TangentBasis::new(pair, &mut restricted, &mut unrestricted)?;
    let mut weights = invert_ignoring_bounds(&mut unrestricted, None)?;
    let information = &unrestricted.fitter.information;
    let partition = information.partition();
    directions.subtract_projection(&mut weights, partition, information.blocks())?;
    let (trace, squared_trace) = (scores.compute_dense_traces(&weights, partition))
        .unwrap_or_else(|| compute_traces(&weights, partition, &scores.blocks));
    let inflation = estimate_monte_carlo_inflation(&mut unrestricted, &weights)?;
    let squared_trace = BetweenRoot::remove_inflation(squared_trace, inflation, trace, df);
    inference::compute_scaling(trace, Some(squared_trace), df).ok_or(NoTest::NoScaling)
}

/// Estimates the contribution of the imputations' Monte Carlo error to tr(M²), for M = `weights` times B.
fn estimate_monte_carlo_inflation(workspace: &mut Workspace, weights: &BlockInverse) -> Result<f64, NoTest> {
    let Workspace { prepared, discrepancy, fitter, .. } = workspace;
    let mut inflation = 0.0;
    for (group, sample) in prepared.samples().iter().enumerate() {
        let Some(root) = sample.between_root() else { continue };
        let mut weighted = root.matrix.clone();
        discrepancy.estimators[group].weight(sample, &fitter.implied[group], &root.matrix, &mut weighted)?;
        let scores = compute_cross_product(1.0, &inference::compute_jacobian(fitter, group)?, &weighted);
        let indices = fitter.information.partition().indices(group);
        let quadratic_form = compute_cross_product(
            discrepancy.group_weight(group),
            &scores,
            &weights.multiply_submatrix(indices, indices, &scores),
        );
        inflation += root.estimate_inflation(&quadratic_form);
    }
    Ok(inflation)
}

/// Returns tr(M) and tr(M²), for M = (D + LRᵀ)B with `weights` as the first factor and the sum of `scores` as B.
fn compute_traces(weights: &BlockInverse, partition: &Partition, scores: &[DMatrix<f64>]) -> (f64, f64) {
    let [left, right] = [&weights.left, &weights.right].map(|factor| partition.multiply_blocks(scores, factor));
    let low_rank = compute_cross_product(1.0, &weights.right, &left);
    let mut trace = low_rank.trace();
    let mut squared_trace = compute_trace_of_square(&low_rank);
    for (group, (rows, block)) in weights.blocks.iter().enumerate() {
        let product = multiply_sparse(block, &select_submatrix(&scores[group], partition.indices(group), rows));
        trace += product.trace();
        squared_trace += compute_trace_of_square(&product)
            + 2.0 * right.select_rows(rows).dot(&multiply_sparse(block, &left.select_rows(rows)));
    }
    (trace, squared_trace)
}
