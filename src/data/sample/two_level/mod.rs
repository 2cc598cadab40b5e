//! The sample of a two-level model: rows in clusters, their likelihood, and the saturated estimates as its moments.

mod complete;
mod likelihood;
mod patterns;
mod rows;
mod saturated;
mod select;
mod validation;

pub(crate) use rows::ClusteredRows;
pub(crate) use select::select_two_level_samples;

use std::f64::consts::TAU;
use std::sync::{Arc, OnceLock};

use super::incomplete::compute_coverage;
use super::{Coverage, Sample, SampleOptions};
use crate::base::error::{Error, Infeasible, Result, SampleError};
use crate::base::text::format_group_suffix;
use crate::moments::{ClusterLevel, Layout, LevelColumns, LevelMoments, Moments};
use complete::CompleteStatistics;
use likelihood::ClusterLikelihood;
use patterns::PatternStatistics;
use saturated::SaturatedEstimates;

/// The part of a [`Sample`] that only two-level data have.
#[derive(Debug)]
pub(crate) struct TwoLevelData {
    pub columns: LevelColumns,
    /// `None` for the sample of a population or of a saved fit.
    pub rows: Option<ClusteredRows>,
    pub cluster_sizes: Vec<usize>,
    pub coverage: Option<Coverage>,
    pub saturated_deviance: f64,
    /// Whether the saturated Σ_B is restricted to be positive semidefinite, since it has no interior maximum.
    pub is_restricted: bool,
    is_converged: bool,
    /// The saturated estimates, with a positive definite substitute for any other Σ_B.
    pub start_moments: Moments,
    likelihood: ClusterLikelihood,
    /// The statistics for the scores of complete data, computed on first use.
    score_statistics: OnceLock<PatternStatistics>,
}

impl TwoLevelData {
    /// Returns minus twice the joint log-likelihood of all columns at `at`, and its gradient.
    pub fn compute_deviance(&self, at: &LevelMoments) -> Result<(f64, LevelMoments), Infeasible> {
        self.likelihood.compute_deviance(at)
    }

    /// Calls `visit` with the gradient of each cluster's deviance at `at`. Fails without rows.
    pub fn visit_cluster_gradients(
        &self,
        at: &LevelMoments,
        visit: impl FnMut(&LevelMoments),
    ) -> Result<(), Infeasible> {
        let rows = self.rows.as_ref().ok_or(Infeasible)?;
        let statistics = match &self.likelihood {
            ClusterLikelihood::Incomplete(statistics) => statistics,
            ClusterLikelihood::Complete(_) => {
                self.score_statistics.get_or_init(|| PatternStatistics::from_rows(rows, self.columns.within.len()))
            }
        };
        statistics.visit_cluster_gradients(rows, at, visit)
    }
}

impl Sample {
    /// Validates `rows`, whose variables are the [`LevelColumns`] of `layout`, and fits the saturated model to them.
    pub(crate) fn from_clustered_rows(layout: Layout, rows: ClusteredRows, label: Option<String>) -> Result<Self> {
        let columns = LevelColumns::new(&layout);
        validation::validate_rows(&rows, &columns, &label)?;
        let mut unobserved = Vec::new();
        let coverage =
            (!rows.is_complete()).then(|| compute_coverage(&rows.values.transpose(), &columns.names, &mut unobserved));
        validation::reject_unobserved_pairs(&unobserved, &columns, &label)?;
        let mut start = saturated::compute_start(&rows, &columns);
        validation::validate_start(&start, &columns, &label)?;
        let likelihood = ClusterLikelihood::from_rows(&rows, columns.within.len());
        let estimates = saturated::estimate_saturated(&likelihood, &rows, &columns, &start)
            .map_err(|Infeasible| create_singular_error(&label))?;
        let SaturatedEstimates { moments: saturated, deviance, converged, is_restricted } = estimates;

        // The start has the exact moments of the fixed covariates, which the iterations only approach.
        let mut moments = columns.to_moments(&saturated, &layout);
        let exact = columns.to_moments(&start, &layout);
        let covariates = layout.variables().len() - layout.fixed_covariates()..layout.variables().len();
        for j in covariates.clone() {
            moments.means[j] = exact.means[j];
            for i in covariates.clone() {
                moments.covariance[(i, j)] = exact.covariance[(i, j)];
            }
        }
        let start_moments = if !is_restricted && moments.covariance.clone().cholesky().is_some() {
            moments.clone()
        } else {
            start.within = saturated.within;
            columns.to_moments(&start, &layout)
        };
        let data = TwoLevelData {
            columns,
            cluster_sizes: rows.clusters().map(|cluster| cluster.len()).collect(),
            rows: Some(rows),
            coverage,
            saturated_deviance: deviance,
            is_restricted,
            is_converged: converged,
            start_moments,
            likelihood,
            score_statistics: OnceLock::new(),
        };
        Self::from_two_level_data(layout, moments, data, label)
    }

    /// The sample that reproduces the two-level `moments` exactly, in clusters of the mean of `cluster_sizes`.
    pub(crate) fn from_level_moments(
        layout: Layout,
        moments: &Moments,
        cluster_sizes: &[usize],
        label: Option<String>,
    ) -> Result<Self> {
        let columns = LevelColumns::new(&layout);
        let levels = columns.gather(moments);
        let cluster_count = cluster_sizes.len() as f64;
        let size = cluster_sizes.iter().sum::<usize>() as f64 / cluster_count;
        let likelihood = CompleteStatistics::from_moments(&levels, columns.within.len(), cluster_count, size)
            .map(ClusterLikelihood::Complete)
            .map_err(|Infeasible| create_singular_error(&label))?;
        let (saturated_deviance, _) =
            likelihood.compute_deviance(&levels).map_err(|Infeasible| create_singular_error(&label))?;
        let moments = columns.to_moments(&levels, &layout);
        let start_moments = if moments.covariance.clone().cholesky().is_some() {
            moments.clone()
        } else {
            columns.to_moments(&LevelMoments { between: levels.compute_mean_covariance(size), ..levels }, &layout)
        };
        let data = TwoLevelData {
            columns,
            rows: None,
            cluster_sizes: cluster_sizes.to_vec(),
            coverage: None,
            saturated_deviance,
            is_restricted: false,
            is_converged: true,
            start_moments,
            likelihood,
            score_statistics: OnceLock::new(),
        };
        Self::from_two_level_data(layout, moments, data, label)
    }

    fn from_two_level_data(
        layout: Layout,
        moments: Moments,
        data: TwoLevelData,
        label: Option<String>,
    ) -> Result<Self> {
        let options = SampleOptions { label, requires_definite: false, ..SampleOptions::default() };
        let sample = Self::assemble(layout, data.cluster_sizes.iter().sum(), moments, options, None)?;
        Ok(Self { two_level: Some(Arc::new(data)), ..sample })
    }

    /// The clusters and the likelihood of a two-level sample.
    pub(crate) fn two_level(&self) -> Option<&TwoLevelData> {
        self.two_level.as_deref()
    }

    /// Draws a bootstrap sample of whole clusters from a two-level sample.
    pub(crate) fn resample_two_levels(&self, rng: &mut impl rand::Rng) -> Result<Self> {
        let rows = self.two_level().and_then(|data| data.rows.as_ref());
        let rows = rows.ok_or_else(|| SampleError::RawDataNeeded { purpose: "the bootstrap".into() })?;
        Self::from_clustered_rows(self.layout.clone(), rows.resample(rng), self.owned_label())
    }

    /// Returns the sample with moments that suit the computation of starting values.
    pub(crate) fn to_start_sample(&self) -> Self {
        self.two_level().map_or_else(|| self.clone(), |data| self.with_moments(data.start_moments.clone()))
    }

    /// Returns the saturated log-likelihood of a two-level sample, given its fixed covariates.
    pub(crate) fn compute_two_level_saturated_log_likelihood(&self) -> Option<f64> {
        let data = self.two_level()?;
        let first_covariate = self.layout.variables().len() - self.layout.fixed_covariates();
        let mut deviance = data.saturated_deviance;
        for (level, count) in ClusterLevel::BOTH.into_iter().zip([self.n, data.cluster_sizes.len()]) {
            let mut covariates = self.layout.list_level_variables(level);
            covariates.retain(|&variable| variable >= first_covariate);
            if !covariates.is_empty() {
                let factor = self.moments.covariance.select_rows(&covariates).select_columns(&covariates).cholesky()?;
                deviance -= count as f64 * (covariates.len() as f64 * (TAU.ln() + 1.0) + factor.ln_determinant());
            }
        }
        Some(-0.5 * deviance)
    }
}

fn create_singular_error(label: &Option<String>) -> Error {
    let message = format!(
        "the covariance matrix of the cluster means{} is singular; use fewer variables at level 2, or more clusters",
        format_group_suffix(label)
    );
    Error::argument("cluster", message)
}
