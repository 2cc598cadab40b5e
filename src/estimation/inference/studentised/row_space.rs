//! The studentised statistic's kernel from the inner products of rows, without forming vectors of moments.
//!
//! As in the parent module, uᵢ is the saturated score of row i and A the information of a complete row. With rᵢ a
//! centred row, the metric M = Σ⁻¹ and aᵢⱼ = rᵢᵀMrⱼ, the covariances contribute ½(aᵢⱼ² − aᵢᵢ − aⱼⱼ + p) to uᵢᵀA⁻¹uⱼ,
//! and the means aᵢⱼ. Incomplete rows enter through their completions.

use nalgebra::{DMatrix, DVector};

use super::completion::Completions;
use super::{GroupScorer, RowScorer};
use crate::data::sample::Sample;
use crate::data::sample::columns::centre_rows;
use crate::estimation::Gram;
use crate::estimation::inference::dyad_scores::DyadScores;
use crate::model::{Derivatives, Dyad};
use crate::moments::Moments;
use crate::numeric::linalg::{multiply, symmetric_product, symmetric_transposed_product};
use crate::numeric::matrix::{Precision, column, column_mut, copy_trailing_block, reshape};

pub(super) struct RowSpaceScorer<'a> {
    /// The rows' means and covariances, if they are complete.
    complete_moments: Option<&'a Moments>,
    /// For incomplete rows, the sums of their expected deviations from `centre`, and of the products of those.
    expected_sums: Moments,
    covariance: DMatrix<f64>,
    centre: DVector<f64>,
    includes_means: bool,
    /// The metric M of the rows' inner products, and its rank.
    metric: Metric,
    /// M for the fixed covariates alone, whose moments are not tested.
    covariate_metric: Option<Metric>,
    dyad_scores: DyadScores,
    weighted_rows: DMatrix<f64>,
    inner_products: DMatrix<f64>,
}

struct Metric {
    matrix: DMatrix<f64>,
    rank: usize,
}

impl<'a> RowSpaceScorer<'a> {
    /// The scorer of any model that provides `derivatives` of its `implied` moments.
    pub fn from_derivatives(
        sample: &'a Sample,
        implied: &Moments,
        derivatives: &Derivatives,
        parameter_count: usize,
    ) -> Option<GroupScorer<'a>> {
        let p = implied.covariance.nrows();
        let metric = Metric { matrix: Precision::from_covariance(&implied.covariance).ok()?.matrix, rank: p };
        let mut covariate_metric = None;
        if let count @ 1.. = sample.layout().fixed_covariates() {
            let precision = Precision::from_covariance(&copy_trailing_block(&implied.covariance, count)).ok()?;
            let mut matrix = DMatrix::zeros(p, p);
            matrix.view_mut((p - count, p - count), (count, count)).copy_from(&precision.matrix);
            covariate_metric = Some(Metric { matrix, rank: count });
        }
        let includes_means = sample.layout().has_means();
        Self::assemble(sample, implied, includes_means, metric, covariate_metric, derivatives, parameter_count)
    }

    /// The scorer of an unrestricted factor model. M = P − PΛ(ΛᵀPΛ)⁻¹ΛᵀP, with P = Σ⁻¹, annihilates every change of
    /// the `loadings` Λ, so only the residual variances remain as parameters.
    pub fn from_loadings(sample: &'a Sample, implied: &Moments, loadings: &DMatrix<f64>) -> Option<GroupScorer<'a>> {
        if sample.layout().fixed_covariates() > 0 {
            return None;
        }
        let (p, factor_count) = loadings.shape();
        let mut matrix = Precision::from_covariance(&implied.covariance).ok()?.matrix;
        let weighted_loadings = &matrix * loadings;
        let coefficients =
            &weighted_loadings * Precision::from_covariance(&loadings.tr_mul(&weighted_loadings)).ok()?.matrix;
        symmetric_product(&mut matrix, -1.0, &coefficients, &weighted_loadings, 1.0);
        let variance_dyads = (0..p).map(|item| Dyad::new(item, item, item, 0.5)).collect();
        let derivatives = Derivatives::new(DMatrix::zeros(p, 0), Vec::new(), variance_dyads);
        Self::assemble(sample, implied, false, Metric { matrix, rank: p - factor_count }, None, &derivatives, p)
    }

    fn assemble(
        sample: &'a Sample,
        implied: &Moments,
        includes_means: bool,
        metric: Metric,
        covariate_metric: Option<Metric>,
        derivatives: &Derivatives,
        parameter_count: usize,
    ) -> Option<GroupScorer<'a>> {
        let sample_moments = sample.row_moments()?;
        let mut gram = Gram::default();
        gram.update(&metric.matrix, derivatives);
        let mut information = DMatrix::zeros(parameter_count, parameter_count);
        gram.compute_expected_information(&derivatives.dyads, 1.0, &mut information);
        let scorer = Self {
            complete_moments: sample.is_complete().then_some(sample_moments),
            expected_sums: Moments::zeros(sample.layout()),
            covariance: implied.covariance.clone(),
            includes_means,
            centre: if sample.layout().has_means() { implied.means.clone() } else { sample_moments.means.clone() },
            metric,
            covariate_metric,
            dyad_scores: DyadScores::new(&gram, derivatives),
            weighted_rows: DMatrix::default(),
            inner_products: DMatrix::default(),
        };
        Some(GroupScorer { scorer: Box::new(scorer), information })
    }
}

/// Returns each metric with the sign of its part of the kernel.
fn sign_metrics<'a>(metric: &'a Metric, covariates: &'a Option<Metric>) -> impl Iterator<Item = (f64, &'a Metric)> {
    std::iter::once((1.0, metric)).chain(covariates.iter().map(|metric| (-1.0, metric)))
}

impl RowSpaceScorer<'_> {
    /// Scores complete rows, which are given as `deviations` from the centre.
    fn score_deviations(&mut self, deviations: &DMatrix<f64>, kernel: &mut DMatrix<f64>, scores: &mut DMatrix<f64>) {
        let (row_count, p) = deviations.shape();
        self.dyad_scores.compute(deviations, scores);

        reshape(&mut self.weighted_rows, row_count, p);
        reshape(&mut self.inner_products, row_count, row_count);
        kernel.as_mut_slice().fill(0.0);
        let mean_weight = f64::from(self.includes_means);
        for (sign, metric) in sign_metrics(&self.metric, &self.covariate_metric) {
            multiply(&mut self.weighted_rows, 1.0, deviations, &metric.matrix, 0.0);
            symmetric_product(&mut self.inner_products, 1.0, &self.weighted_rows, deviations, 0.0);
            let offsets = self.inner_products.diagonal().map(|distance| 0.25 * metric.rank as f64 - 0.5 * distance);
            for (row, row_offset) in offsets.iter().enumerate() {
                let terms = column(&self.inner_products, row).iter().zip(offsets.as_slice());
                for (entry, (product, offset)) in column_mut(kernel, row).iter_mut().zip(terms) {
                    *entry += sign * (product * (0.5 * product + mean_weight) + offset + row_offset);
                }
            }
        }
    }
}

impl RowScorer for RowSpaceScorer<'_> {
    fn score_block(&mut self, rows: &DMatrix<f64>, kernel: &mut DMatrix<f64>, scores: &mut DMatrix<f64>) -> Option<()> {
        if self.complete_moments.is_some() {
            self.score_deviations(&centre_rows(rows, 0..rows.nrows(), self.centre.as_slice()), kernel, scores);
            return Some(());
        }
        let completions = Completions::new(rows, self.centre.as_slice(), &self.covariance)?;
        let deviations = &completions.deviations;
        let mut completed_kernel = DMatrix::zeros(deviations.nrows(), deviations.nrows());
        let mut completed_scores = DMatrix::zeros(deviations.nrows(), scores.ncols());
        self.score_deviations(deviations, &mut completed_kernel, &mut completed_scores);
        *kernel = completions.average_rows(&completions.average_rows(&completed_kernel).transpose());
        *scores = completions.average_rows(&completed_scores);

        let mut weighted = deviations.clone();
        for (mut row, weight) in weighted.row_iter_mut().zip(completions.list_weights()) {
            row *= weight;
        }
        self.expected_sums.means += weighted.row_sum_tr();
        symmetric_transposed_product(&mut self.expected_sums.covariance, 1.0, &weighted, deviations, 1.0);
        Some(())
    }

    fn sum_kernel(&mut self, row_count: usize) -> f64 {
        let (mean_residuals, scatter) = match self.complete_moments {
            Some(moments) => {
                let residuals = &moments.means - &self.centre;
                let scatter = &moments.covariance + &residuals * residuals.transpose();
                (residuals, scatter)
            }
            None => (&self.expected_sums.means / row_count as f64, &self.expected_sums.covariance / row_count as f64),
        };
        let mean_weight = f64::from(self.includes_means);
        let mut product = scatter.clone();
        let mut mean_entry = 0.0;
        for (sign, metric) in sign_metrics(&self.metric, &self.covariate_metric) {
            multiply(&mut product, 1.0, &metric.matrix, &scatter, 0.0);
            let squared_trace = crate::estimation::inference::compute_trace_of_square(&product);
            let covariance_term = 0.5 * (squared_trace + metric.rank as f64) - product.trace();
            mean_entry +=
                sign * (covariance_term + mean_weight * (&metric.matrix * &mean_residuals).dot(&mean_residuals));
        }
        mean_entry * (row_count as f64).powi(2)
    }
}
