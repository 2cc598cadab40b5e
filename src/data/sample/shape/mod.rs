//! The marginal distributions, joint tails and missing-data patterns of one group, for simulating similar samples.

mod margin;
mod radii;

pub(crate) use margin::EmpiricalMargin;

use nalgebra::DMatrix;

use super::Sample;
use super::columns::centre_rows;
use crate::moments::{CovariateRegression, Moments};
use crate::numeric::linalg::multiply_transposed;
use crate::numeric::matrix::column;
use radii::{compute_row_radii, compute_winsorising_scales, split_into_runs, summarise_radii};

/// The number of incomplete rows whose patterns are kept. With more, they are a systematic sample.
const MAX_PATTERNS: usize = 2_000;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SampleShape {
    /// The distribution of each item's residual from the covariates; `None` for an ordinal item. Fixed covariates with
    /// missing values count as items.
    pub item_margins: Vec<Option<EmpiricalMargin>>,
    /// The distribution of each covariate that simulated samples hold fixed.
    pub covariate_margins: Vec<EmpiricalMargin>,
    /// The means and covariances of those covariates.
    pub covariate_moments: Moments,
    /// The squared Mahalanobis distances of the items' residuals under the fitted model, in ascending order and
    /// scaled to a mean of 1. Empty with ordinal items.
    pub squared_radii: Vec<f64>,
    /// The number of rows with a missing value.
    pub incomplete_row_count: usize,
    /// The missing columns of each such row, in lexicographic order.
    pub missing_patterns: Vec<Vec<usize>>,
}

impl SampleShape {
    /// Summarises the rows of `sample`, whose fitted moments are `implied`. Returns `None` without rows.
    pub fn from_sample(sample: &Sample, implied: &Moments) -> Option<Self> {
        let rows = sample.rows()?;
        let layout = sample.layout();
        let fixed_count = layout.fixed_covariates();
        let has_complete_covariates = !rows.columns(rows.ncols() - fixed_count, fixed_count).iter().any(|x| x.is_nan());
        let regression = implied.regress_on_covariates(if has_complete_covariates { fixed_count } else { 0 })?;
        let (item_count, covariate_count) = regression.slopes.shape();

        let residuals = compute_residuals(sample, rows, &regression);
        let row_radii = if layout.is_ordinal() {
            Vec::new()
        } else {
            compute_row_radii(&residuals, &regression.residual_covariance)?
        };
        let row_scales = compute_winsorising_scales(&row_radii, item_count);
        let item_margin = |item: usize| {
            let is_continuous = sample.categories(item).is_empty();
            is_continuous.then(|| EmpiricalMargin::from_scaled_column(column(&residuals, item), &row_scales))
        };
        let covariates = rows.columns(item_count, covariate_count).into_owned();
        let squared_radii = summarise_radii(row_radii, item_count);
        let missing_patterns = if sample.is_complete() { Vec::new() } else { list_missing_patterns(rows) };
        Some(Self {
            item_margins: (0..item_count).map(item_margin).collect(),
            covariate_margins: (0..covariate_count)
                .map(|covariate| EmpiricalMargin::from_scaled_column(column(&covariates, covariate), &[]))
                .collect(),
            covariate_moments: compute_moments(&covariates),
            squared_radii,
            incomplete_row_count: missing_patterns.len(),
            missing_patterns: split_into_runs(&missing_patterns, MAX_PATTERNS).map(|run| run[0].clone()).collect(),
        })
    }

    /// The proportion of the items' values that are missing in a sample of `row_count` rows.
    pub fn compute_missing_proportion(&self, row_count: usize) -> f64 {
        let missing_count: usize = self.missing_patterns.iter().map(Vec::len).sum();
        let mean_count = missing_count as f64 / self.missing_patterns.len().max(1) as f64;
        mean_count * self.incomplete_row_count as f64 / (row_count * self.item_margins.len()) as f64
    }

    /// Whether the fields are consistent with each other and with a group of `row_count` rows that has `layout`.
    pub fn is_consistent(&self, layout: &crate::moments::Layout, row_count: usize) -> bool {
        let item_count = self.item_margins.len();
        let covariate_count = self.covariate_margins.len();
        let is_ordinal = |item: usize| layout.threshold_counts().get(item).is_some_and(|&count| count > 0);
        let fixed_count = if layout.is_ordinal() { layout.conditioned_on().len() } else { layout.fixed_covariates() };
        item_count + covariate_count == layout.variables().len() + layout.conditioned_on().len()
            && (covariate_count == fixed_count || (covariate_count == 0 && !layout.is_ordinal()))
            && self.item_margins.iter().enumerate().all(|(item, margin)| margin.is_none() == is_ordinal(item))
            && self.item_margins.iter().flatten().chain(&self.covariate_margins).all(EmpiricalMargin::is_consistent)
            && self.covariate_moments.covariance.shape() == (covariate_count, covariate_count)
            && self.covariate_moments.means.len() == covariate_count
            && self.squared_radii.iter().all(|radius| radius.is_finite() && *radius >= 0.0)
            && self.incomplete_row_count <= row_count
            && self.missing_patterns.is_empty() == (self.incomplete_row_count == 0)
            && self.missing_patterns.iter().flatten().all(|&item| item < item_count)
    }
}

/// Returns the items' residuals from the covariates, centred if they are continuous.
fn compute_residuals(sample: &Sample, rows: &DMatrix<f64>, regression: &CovariateRegression) -> DMatrix<f64> {
    let (item_count, covariate_count) = regression.slopes.shape();
    let deviations = match sample.row_moments() {
        Some(moments) => centre_rows(rows, 0..rows.nrows(), moments.means.as_slice()),
        None => rows.clone(),
    };
    if covariate_count == 0 {
        return deviations;
    }
    let mut residuals = deviations.columns(0, item_count).into_owned();
    let covariates = deviations.columns(item_count, covariate_count).into_owned();
    multiply_transposed(&mut residuals, -1.0, &covariates, &regression.slopes, 1.0);
    residuals
}

fn compute_moments(rows: &DMatrix<f64>) -> Moments {
    let means = rows.row_mean_tr();
    let deviations = centre_rows(rows, 0..rows.nrows(), means.as_slice());
    Moments { means, ..Moments::from_covariance(deviations.tr_mul(&deviations) / rows.nrows() as f64) }
}

fn list_missing_patterns(rows: &DMatrix<f64>) -> Vec<Vec<usize>> {
    let mut patterns = vec![Vec::new(); rows.nrows()];
    for variable in 0..rows.ncols() {
        for (pattern, value) in patterns.iter_mut().zip(column(rows, variable)) {
            if value.is_nan() {
                pattern.push(variable);
            }
        }
    }
    patterns.retain(|pattern| !pattern.is_empty());
    patterns.sort_unstable();
    patterns
}
