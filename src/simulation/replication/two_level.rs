//! Samples from a fitted two-level model with the observed cluster sizes, and their refits.

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::analysis::{Method, OutputLevel, Prepared, UnrotatedFit, Workspace};
use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;
use crate::data::sample::{ClusteredRows, Sample};
use crate::moments::{FitStatistics, LevelColumns, LevelMoments, Test};
use crate::numeric::linalg::{axpy, multiply};
use crate::numeric::matrix::column_mut;

/// A normal population of one group. Each cluster's means are drawn apart from the deviations of its rows, which also
/// works for the indefinite Σ_B of an inadmissible solution.
struct ClusterSampler {
    means: Vec<f64>,
    /// The Cholesky factor of Σ_W, padded with zeros.
    within_root: DMatrix<f64>,
    /// For each cluster size, the Cholesky factor of the covariance matrix of the cluster's means.
    mean_roots: BTreeMap<usize, DMatrix<f64>>,
    sizes: Vec<usize>,
}

impl ClusterSampler {
    fn new(moments: &LevelMoments, within_count: usize, sizes: &[usize]) -> Option<Self> {
        let p = moments.means.len();
        let within = moments.within.view((0, 0), (within_count, within_count)).into_owned();
        let mut mean_roots = BTreeMap::new();
        for &size in sizes {
            if let std::collections::btree_map::Entry::Vacant(entry) = mean_roots.entry(size) {
                entry.insert(moments.compute_mean_covariance(size as f64).cholesky()?.l());
            }
        }
        let within_root = within.cholesky()?.l().resize(p, p, 0.0);
        Some(Self { means: moments.means.as_slice().to_vec(), within_root, mean_roots, sizes: sizes.to_vec() })
    }

    fn draw_rows(&self, rng: &mut Xoshiro256PlusPlus) -> ClusteredRows {
        let p = self.means.len();
        let row_count = self.sizes.iter().sum();
        let normals = DMatrix::from_fn(p, row_count, |_, _| rng.sample(StandardNormal));
        let mut values = DMatrix::zeros(p, row_count);
        multiply(&mut values, 1.0, &self.within_root, &normals, 0.0);
        let mut first = 0;
        for &size in &self.sizes {
            let mut shift = self.means.clone();
            for direction in self.mean_roots[&size].as_slice().chunks_exact(p) {
                axpy(&mut shift, rng.sample(StandardNormal), direction);
            }
            axpy(&mut shift, -1.0, values.columns(first, size).column_mean().as_slice());
            for row in first..first + size {
                axpy(column_mut(&mut values, row), 1.0, &shift);
            }
            first += size;
        }
        ClusteredRows::new(values, self.sizes.iter().copied())
    }
}

/// The state that all replications of a two-level fit share.
pub(crate) struct TwoLevelTemplate<'a> {
    fit: &'a UnrotatedFit,
    prepared: Prepared,
    samplers: Vec<ClusterSampler>,
    /// Whether each sample has the missing values of the observed rows.
    pub copies_missing: bool,
}

impl<'a> TwoLevelTemplate<'a> {
    /// The samples have the observed missing values if `copies_missing` is set and `fit` has its rows.
    pub fn new(fit: &'a UnrotatedFit, copies_missing: bool) -> Result<Self> {
        let statistics = fit.statistics().ok_or_else(|| Error::not_converged("the model", "simulated samples"))?;
        let prepared = fit.prepare_two_levels()?;
        let cluster_sizes = statistics.levels.iter().flat_map(|levels| &levels.cluster_sizes);
        let samplers = statistics.groups.iter().zip(cluster_sizes).map(|(group, sizes)| {
            let columns = LevelColumns::new(&group.layout);
            ClusterSampler::new(&columns.gather(&group.implied), columns.within.len(), sizes)
        });
        let message = "its estimates imply no distribution of the largest cluster; remove the negative variances";
        let samplers = samplers.collect::<Option<_>>().ok_or_else(|| Error::argument("fit", message))?;
        let cell_count = statistics.n().saturating_mul(statistics.groups[0].layout.variables().len());
        Error::check_limit("cells in a simulated table", cell_count, crate::base::limits::SIMULATED_CELLS)?;
        let copies_missing = copies_missing && !prepared.samples().iter().all(Sample::is_complete);
        Ok(Self { fit, prepared, samplers, copies_missing })
    }

    fn is_robust(&self) -> bool {
        self.fit.method() == Some(Method::Mlr)
    }

    /// Creates one thread's buffers.
    pub fn create_workspace(&self) -> Result<Workspace> {
        self.fit.create_warm_workspace(self.prepared.clone())
    }

    /// Estimates the bytes of one thread's samples.
    pub fn estimate_thread_bytes(&self) -> usize {
        let sample_bytes = |sample: &Sample| 32 * sample.n() * sample.layout().variables().len();
        self.prepared.samples().iter().map(sample_bytes).sum()
    }

    /// Estimates the nanoseconds of drawing a sample and fitting `model_count` models to it.
    pub fn estimate_cost(&self, model_count: usize) -> f64 {
        let estimate = |(sample, sampler): (&Sample, &ClusterSampler)| {
            let p = sampler.means.len() as f64;
            let factorisation_count = if self.copies_missing { sampler.sizes.len() as f64 / 4.0 } else { 1.0 };
            let evaluation = (2000.0 + 20.0 * p * p * p) * factorisation_count;
            let evaluation_count = if self.is_robust() { 20.0 + 2.0 * p * p } else { 20.0 };
            let rows = sample.n() as f64 * p * if self.is_robust() { 100.0 } else { 30.0 };
            rows + (model_count + 1) as f64 * evaluation * evaluation_count
        };
        self.prepared.samples().iter().zip(&self.samplers).map(estimate).sum()
    }

    fn draw_samples(&self, rng: &mut ReplicationRng) -> Result<Vec<Sample>> {
        let mut rng = Xoshiro256PlusPlus::from_rng(rng);
        let draw = |(observed, sampler): (&Sample, &ClusterSampler)| {
            let mut rows = sampler.draw_rows(&mut rng);
            if self.copies_missing
                && let Some(observed_rows) = observed.two_level().and_then(|data| data.rows.as_ref())
            {
                rows.values.zip_apply(&observed_rows.values, |value, observed| {
                    if observed.is_nan() {
                        *value = f64::NAN;
                    }
                });
            }
            Sample::from_clustered_rows(observed.layout().clone(), rows, observed.owned_label())
        };
        self.prepared.samples().iter().zip(&self.samplers).map(draw).collect()
    }

    /// Returns the overall test of one simulated sample, if its refit converges.
    pub fn replicate_test(&self, workspace: &mut Workspace, rng: &mut ReplicationRng) -> Option<Test> {
        let samples = self.draw_samples(rng).ok()?;
        workspace.output_level = OutputLevel::Estimates;
        workspace.refit(&samples).ok()?.statistics()?;
        if self.is_robust() {
            workspace.scale_two_level_test(&samples);
        }
        Some(workspace.statistics.test)
    }

    /// Returns all statistics of one simulated sample, if its refit converges.
    pub fn replicate_statistics(&self, workspace: &mut Workspace, rng: &mut ReplicationRng) -> Option<FitStatistics> {
        let samples = self.draw_samples(rng).ok()?;
        workspace.output_level = OutputLevel::Tests;
        workspace.refit(&samples).ok()?.statistics().cloned()
    }
}
