//! Casewise scores: the derivative of each case's log-likelihood in the moments.
//!
//! Let rₒ be a case's residuals on its observed variables, and u = Σₒₒ⁻¹rₒ. Its score is u in the means and
//! ½(uuᵀ − Σₒₒ⁻¹) in the covariances. Padded with zeros, Σₒₒ⁻¹ is P − P·ₘVPₘ·, where P = Σ⁻¹, m are the missing
//! variables and V is their conditional covariance matrix.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::data::sample::Sample;
use crate::data::sample::columns::split_rows;
use crate::data::sample::incomplete::{MarginalNormal, ResidualBlock};
use crate::moments::{Layout, Moment, Moments};
use crate::numeric::linalg::{View, ViewMut, axpy, multiply, multiply_transposed};
use crate::numeric::matrix::{column, column_mut};

/// A basis is applied as a sparse matrix if the proportion of its non-zero entries is below this.
const MAX_SPARSE_DENSITY: f64 = 0.15;

pub(super) fn compute_case_scores(
    sample: &Sample,
    implied: &Moments,
    range: Range<usize>,
    basis: Option<&DMatrix<f64>>,
) -> Option<DMatrix<f64>> {
    let layout = sample.layout();
    let rows = sample.rows()?;
    let estimates = sample.row_moments()?;
    let is_basis_valid = basis.is_none_or(|basis| basis.nrows() == layout.moment_count());
    if !sample.contains_range(&range) || !implied.has_shape(layout) || !is_basis_valid {
        return None;
    }
    let means = if layout.has_means() { &implied.means } else { &estimates.means };
    compute_row_scores(layout, &implied.covariance, means.as_slice(), rows, range, basis)
}

/// Returns the scores of the `range` of `rows` at `covariance` and `means`, times `basis` if there is one.
pub(crate) fn compute_row_scores(
    layout: &Layout,
    covariance: &DMatrix<f64>,
    means: &[f64],
    rows: &DMatrix<f64>,
    range: Range<usize>,
    basis: Option<&DMatrix<f64>>,
) -> Option<DMatrix<f64>> {
    let moment_count = layout.moment_count();
    // The conditional log-likelihood is the joint one minus that of the covariates.
    let mut terms = Vec::new();
    for (sign, variable_count) in [(1.0, rows.ncols()), (-1.0, layout.fixed_covariates())] {
        if variable_count > 0 {
            terms.push((sign, MarginalNormal::new(covariance, means, variable_count).ok()?));
        }
    }

    let sparse_entries = basis.and_then(list_sparse_entries);
    let mut result = DMatrix::zeros(range.len(), basis.map_or(moment_count, DMatrix::ncols));
    let mut scores = DMatrix::zeros(0, 0);
    for block in split_rows(range.clone()) {
        if scores.nrows() == block.len() {
            scores.as_mut_slice().fill(0.0);
        } else {
            scores = DMatrix::zeros(block.len(), moment_count);
        }
        for (sign, marginal) in &terms {
            let residuals = marginal.compute_residuals(rows, block.clone()).ok()?;
            add_scores(&mut scores, *sign, &residuals, &marginal.precision.matrix, layout);
        }
        let width = result.ncols();
        let mut target = ViewMut::from(&mut result).block(block.start - range.start, 0, block.len(), width);
        match (basis, &sparse_entries) {
            (_, Some(entries)) => {
                for &(k, j, value) in entries {
                    axpy(target.column(j), value, column(&scores, k));
                }
            }
            (Some(basis), None) => multiply(target, 1.0, &scores, basis, 0.0),
            (None, None) => {
                for k in 0..moment_count {
                    target.column(k).copy_from_slice(column(&scores, k));
                }
            }
        }
    }
    Some(result)
}

/// Returns the row, column and value of each non-zero entry, if `basis` is sparse.
fn list_sparse_entries(basis: &DMatrix<f64>) -> Option<Vec<(usize, usize, f64)>> {
    let entries = || basis.as_slice().iter().enumerate().filter(|&(_, &value)| value != 0.0);
    let to_triplet = |(index, &value): (usize, &f64)| (index % basis.nrows(), index / basis.nrows(), value);
    ((entries().count() as f64) < MAX_SPARSE_DENSITY * basis.len() as f64).then(|| entries().map(to_triplet).collect())
}

/// Adds `sign` times the scores of the marginal distribution of the last variables, whose Σ⁻¹ is `precision`.
fn add_scores(
    scores: &mut DMatrix<f64>,
    sign: f64,
    residuals: &ResidualBlock,
    precision: &DMatrix<f64>,
    layout: &Layout,
) {
    let p = precision.nrows();
    let first = layout.variables().len() - p;
    let weighted = &residuals.weighted;
    // For each covariance: its moment index, its index in a p × p matrix, and its weight, which is halved for a variance.
    let mut covariances = Vec::with_capacity(p * (p + 1) / 2);
    for (k, moment) in layout.moments().enumerate() {
        match moment {
            Moment::Mean(i) if i >= first => axpy(column_mut(scores, k), sign, column(weighted, i - first)),
            Moment::Covariance(i, j) if j >= first => {
                let i = i - first;
                let j = j - first;
                let weight = if i == j { 0.5 * sign } else { sign };
                let expected = precision[(i, j)];
                let factors = column(weighted, i).iter().zip(column(weighted, j));
                for (score, (a, b)) in column_mut(scores, k).iter_mut().zip(factors) {
                    *score += weight * (a * b - expected);
                }
                covariances.push((k, j * p + i, weight));
            }
            _ => {}
        }
    }

    let mut missing_columns = Vec::new();
    let mut left_product = Vec::new();
    let mut missing_term = DMatrix::zeros(p, p);
    let row_count = scores.nrows();
    for (row, missing, conditional_covariance) in residuals.iterate_incomplete_rows() {
        let k = missing.len();
        missing_columns.clear();
        for &j in missing {
            missing_columns.extend_from_slice(column(precision, j));
        }
        left_product.resize(p * k, 0.0);
        let columns = View::new(&missing_columns, p, k, p);
        multiply(
            ViewMut::new(&mut left_product, p, k, p),
            1.0,
            columns,
            View::new(conditional_covariance, k, k, k),
            0.0,
        );
        multiply_transposed(&mut missing_term, 1.0, View::new(&left_product, p, k, p), columns, 0.0);
        let scores = &mut scores.as_mut_slice()[row..];
        let missing_term = missing_term.as_slice();
        for &(moment_index, index, weight) in &covariances {
            scores[moment_index * row_count] += weight * missing_term[index];
        }
    }
}
