//! The saturated two-level model: unrestricted μ, Σ_W and Σ_B, which have no closed form if cluster sizes differ.
//!
//! Σ_B may be indefinite, like the Σ_B of a model with a negative variance. The likelihood is then unbounded where the
//! covariance matrix of the largest cluster's means becomes singular. If there is no interior maximum, Σ_B is
//! restricted to be positive semidefinite by writing it as LLᵀ.

use nalgebra::{DMatrix, DVector};

use super::likelihood::ClusterLikelihood;
use super::rows::{ClusteredRows, compute_observed_mean, sum_outer_products, zero_if_missing};
use crate::base::error::Infeasible;
use crate::moments::{LevelColumns, LevelMoments};
use crate::numeric::lbfgs::{Minimiser, Objective, StoppingCriteria};
use crate::numeric::matrix::compute_congruence;

const TOLERANCE: f64 = 1e-14;
const MAX_INTERIOR_ITERATIONS: usize = 150;
const MAX_SEMIDEFINITE_ITERATIONS: usize = 2000;
const HISTORY_LENGTH: usize = 12;
/// A maximum is interior if this fraction of Σ_W, over the largest cluster size, can be subtracted from Σ_B.
const INTERIOR_MARGIN: f64 = 1e-3;

pub(super) struct SaturatedEstimates {
    pub moments: LevelMoments,
    pub deviance: f64,
    pub converged: bool,
    /// Whether Σ_B had to be restricted to be positive semidefinite.
    pub is_restricted: bool,
}

/// Returns moment estimates from the available values. Σ_B is shrunk towards the covariance matrix of the cluster
/// means until it is positive definite, if that is.
pub(super) fn compute_start(rows: &ClusteredRows, columns: &LevelColumns) -> LevelMoments {
    let (p, n) = rows.values.shape();
    let cluster_count = rows.cluster_count();
    let cluster_means = rows.compute_cluster_means();
    let is_between: Vec<bool> = (0..p).map(|i| columns.is_between(i)).collect();
    let means = DVector::from_fn(p, |i, _| {
        compute_observed_mean(if is_between[i] { &cluster_means } else { &rows.values }.row(i).iter())
    });
    let mut deviations = DMatrix::zeros(p, n);
    let mut divisors = vec![0.0; p];
    for (index, cluster) in rows.clusters().enumerate() {
        for i in 0..columns.within.len() {
            let centre = if is_between[i] { cluster_means[(i, index)] } else { means[i] };
            divisors[i] -= f64::from(is_between[i] && !centre.is_nan());
            for row in cluster.clone().filter(|&row| !rows.values[(i, row)].is_nan()) {
                deviations[(i, row)] = rows.values[(i, row)] - centre;
                divisors[i] += 1.0;
            }
        }
    }
    let within = sum_outer_products(&deviations)
        .map_with_location(|i, j, sum| sum / (divisors[i].max(1.0) * divisors[j].max(1.0)).sqrt());
    let centred = cluster_means
        .map_with_location(|i, _, mean| if is_between[i] { zero_if_missing(mean - means[i]) } else { 0.0 });
    let mut between = sum_outer_products(&centred) / cluster_count as f64;
    let mean_inverse_size =
        rows.clusters().map(|cluster| 1.0 / cluster.len() as f64).sum::<f64>() / cluster_count as f64;
    let sampling_covariance = mask_entries(&within, &is_between) * mean_inverse_size;
    let mut candidates = [1.0, 0.7, 0.4, 0.1].into_iter().map(|weight| &between - &sampling_covariance * weight);
    if let Some(definite) = candidates.find(|candidate| compute_padded_root(candidate, &is_between).is_some()) {
        between = definite;
    }
    LevelMoments { within, between, means }
}

/// Returns `matrix` with zeros outside the rows and columns that `is_kept` marks.
fn mask_entries(matrix: &DMatrix<f64>, is_kept: &[bool]) -> DMatrix<f64> {
    matrix.map_with_location(|i, j, value| if is_kept[i] && is_kept[j] { value } else { 0.0 })
}

/// Returns the Cholesky factor of the submatrix that `is_kept` marks, padded with zeros.
fn compute_padded_root(matrix: &DMatrix<f64>, is_kept: &[bool]) -> Option<DMatrix<f64>> {
    let padded =
        matrix.map_with_location(|i, j, value| if is_kept[i] && is_kept[j] { value } else { f64::from(i == j) });
    Some(mask_entries(&padded.cholesky()?.l(), is_kept))
}

/// Maximises the likelihood from `start`.
pub(super) fn estimate_saturated(
    likelihood: &ClusterLikelihood,
    rows: &ClusteredRows,
    columns: &LevelColumns,
    start: &LevelMoments,
) -> Result<SaturatedEstimates, Infeasible> {
    let p = columns.names.len();
    let row_count = rows.values.ncols() as f64;
    let cluster_count = rows.cluster_count() as f64;
    let is_between: Vec<bool> = (0..p).map(|i| columns.is_between(i)).collect();
    let mean_covariance = start.compute_mean_covariance(row_count / cluster_count);
    let mut objective = SaturatedObjective {
        likelihood,
        is_within: (0..p).map(|i| i < columns.within.len()).collect(),
        row_count,
        cluster_count,
        start_deviance: likelihood.compute_deviance(start)?.0,
        within: start.within.clone(),
        between_mean_covariance: mask_entries(&mean_covariance, &is_between),
        mean_covariance,
        is_between,
        is_restricted: false,
    };
    let interior = objective.minimise(start, MAX_INTERIOR_ITERATIONS)?;
    let max_size = rows.clusters().map(|cluster| cluster.len()).max().unwrap_or(1) as f64;
    let mut shifted = interior.moments.clone();
    shifted.between -= mask_entries(&shifted.within, &objective.is_between) * (INTERIOR_MARGIN / max_size);
    if interior.converged && likelihood.compute_deviance(&shifted).is_ok() {
        return Ok(interior);
    }
    objective.is_restricted = true;
    let root = compute_padded_root(&start.between, &objective.is_between).ok_or(Infeasible)?;
    objective.minimise(&LevelMoments { between: root, ..start.clone() }, MAX_SEMIDEFINITE_ITERATIONS)
}

/// The deviance per row as a function of all entries of Σ_W, of Σ_B or its root L, and of μ.
struct SaturatedObjective<'a> {
    likelihood: &'a ClusterLikelihood,
    is_within: Vec<bool>,
    is_between: Vec<bool>,
    row_count: f64,
    cluster_count: f64,
    start_deviance: f64,
    /// At the start: Σ_W, the covariance matrix Ω of the means of an average cluster, and its block of level 2.
    within: DMatrix<f64>,
    mean_covariance: DMatrix<f64>,
    between_mean_covariance: DMatrix<f64>,
    is_restricted: bool,
}

fn flatten(moments: &LevelMoments) -> Vec<f64> {
    [moments.within.as_slice(), moments.between.as_slice(), moments.means.as_slice()].concat()
}

/// Returns the symmetric part of `matrix`, which removes the asymmetry that rounding leaves.
fn symmetrise(matrix: &DMatrix<f64>) -> DMatrix<f64> {
    (matrix + matrix.transpose()) * 0.5
}

impl SaturatedObjective<'_> {
    fn unflatten(&self, x: &[f64]) -> LevelMoments {
        let p = self.is_within.len();
        LevelMoments {
            within: DMatrix::from_column_slice(p, p, &x[..p * p]),
            between: DMatrix::from_column_slice(p, p, &x[p * p..2 * p * p]),
            means: DVector::from_column_slice(&x[2 * p * p..]),
        }
    }

    fn to_moments(&self, point: &LevelMoments) -> LevelMoments {
        let between = if self.is_restricted { sum_outer_products(&point.between) } else { symmetrise(&point.between) };
        LevelMoments { within: symmetrise(&point.within), between, means: point.means.clone() }
    }

    fn minimise(&mut self, start: &LevelMoments, max_iterations: usize) -> Result<SaturatedEstimates, Infeasible> {
        let mut x = flatten(start);
        let criteria = StoppingCriteria { tolerance: TOLERANCE, max_iterations };
        let result = Minimiser::new(x.len(), HISTORY_LENGTH).minimise(self, &mut x, &[], &[], criteria)?;
        Ok(SaturatedEstimates {
            moments: self.to_moments(&self.unflatten(&x)),
            deviance: self.start_deviance + self.row_count * result.value,
            converged: result.converged,
            is_restricted: self.is_restricted,
        })
    }
}

impl Objective for SaturatedObjective<'_> {
    fn evaluate(&mut self, x: &[f64], out: &mut [f64]) -> Result<f64, Infeasible> {
        let point = self.unflatten(x);
        let (deviance, mut gradient) = self.likelihood.compute_deviance(&self.to_moments(&point))?;
        gradient.within = mask_entries(&symmetrise(&gradient.within), &self.is_within);
        gradient.between = mask_entries(&symmetrise(&gradient.between), &self.is_between);
        if self.is_restricted {
            gradient.between = &gradient.between * point.between * 2.0;
        }
        for (entry, slope) in out.iter_mut().zip(flatten(&gradient)) {
            *entry = slope / self.row_count;
        }
        Ok((deviance - self.start_deviance) / self.row_count)
    }

    fn update(&mut self, _: &[f64], _: &[bool], _: usize) -> bool {
        false
    }

    /// Applies the inverse information of equal cluster sizes, under which Σ_W and Ω are estimated independently.
    fn precondition(&mut self, vector: &[f64], out: &mut [f64]) {
        let gradient = self.unflatten(vector);
        let mean_size = self.row_count / self.cluster_count;
        let within_scale = self.row_count / (self.row_count - self.cluster_count);
        let means = &self.mean_covariance * gradient.means * (0.5 * mean_size);
        let step = if self.is_restricted {
            let within = compute_congruence(&self.within, &gradient.within) * within_scale;
            LevelMoments {
                within,
                between: &self.between_mean_covariance * gradient.between * (0.5 * mean_size),
                means,
            }
        } else {
            let within =
                compute_congruence(&self.within, &(gradient.within - &gradient.between / mean_size)) * within_scale;
            let between = compute_congruence(&self.between_mean_covariance, &gradient.between) * mean_size
                - mask_entries(&within, &self.is_between) / mean_size;
            LevelMoments { within, between, means }
        };
        out.copy_from_slice(&flatten(&step));
    }
}
