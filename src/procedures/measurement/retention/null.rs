//! The null distribution of parallel analysis: eigenvalues of samples in which the items are independent.

use std::ops::ControlFlow;

use nalgebra::DMatrix;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::MIN_REPLICATIONS;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::parallel::{Progress, collect_jobs};
use crate::base::rng::{ReplicationRng, create_rng};
use crate::data::sample::{Sample, to_correlations};
use crate::numeric::empirical::EmpiricalDistribution;
use crate::simulation::Population;

/// The maximum number of stored eigenvalues, over all samples.
const MAX_STORED_EIGENVALUES: usize = 100_000_000;

pub(super) struct NullSamples {
    /// Each sample's eigenvalues, in descending order.
    pub eigenvalues: Vec<Vec<f64>>,
    pub is_shuffled: bool,
}

impl NullSamples {
    /// Draws Wishart matrices for complete continuous data. Other data are shuffled and then estimated like `sample`.
    pub fn draw(
        sample: &Sample,
        group: usize,
        count: usize,
        seed: u64,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Self> {
        let names = sample.layout().variables();
        Error::check_limit("replications", count, limits::REPLICATIONS.min(MAX_STORED_EIGENVALUES / names.len()))?;
        let create_rng = |index: usize| create_rng(seed, b"parallel", group as u64, index as u64);
        let compute_eigenvalues =
            |covariance: &DMatrix<f64>| compute_descending_eigenvalues(&to_correlations(covariance));
        let requires_shuffling = sample.layout().is_ordinal() || !sample.is_complete();
        let rows = if requires_shuffling { sample.rows() } else { None };
        let (sample_eigenvalues, _) = match rows {
            Some(rows) => {
                let job = |_: &mut (), index| {
                    let shuffled = sample.with_independent_rows(shuffle_columns(rows, &mut create_rng(index))).ok()?;
                    compute_eigenvalues(&shuffled.moments().covariance)
                };
                collect_jobs(count, || (), job, progress)
            }
            None => {
                let identity = DMatrix::identity(names.len(), names.len());
                let sampler = Population::from_covariance(names, identity)?.create_samplers()?.remove(0);
                collect_jobs(
                    count,
                    || sampler.clone(),
                    |sampler, index| {
                        compute_eigenvalues(&sampler.draw_moments(sample.n(), &mut create_rng(index)).ok()?.covariance)
                    },
                    progress,
                )
            }
        };
        Ok(Self { eigenvalues: sample_eigenvalues.into_iter().flatten().collect(), is_shuffled: rows.is_some() })
    }

    pub fn has_min_replications(&self) -> bool {
        self.eigenvalues.len() >= MIN_REPLICATIONS
    }

    /// The 95th percentile of the eigenvalue of this rank.
    pub fn compute_percentile(&self, rank: usize) -> Option<f64> {
        let distribution = EmpiricalDistribution::new(self.eigenvalues.iter().map(|sample| sample[rank]).collect())?;
        self.has_min_replications().then(|| distribution.compute_quantile(0.95))
    }

    /// The number of complete continuous rows whose correlations have the same sampling variance as these.
    ///
    /// There a correlation's variance is 1/(N − 1), and the squared eigenvalues sum to p plus all squared correlations.
    pub fn compute_effective_size(&self) -> Option<f64> {
        if !self.has_min_replications() {
            return None;
        }
        let p = self.eigenvalues[0].len() as f64;
        let sum_of_squares = self.eigenvalues.iter().flatten().map(|value| value * value).sum::<f64>();
        Some(1.0 + p * (p - 1.0) / (sum_of_squares / self.eigenvalues.len() as f64 - p))
    }
}

/// The eigenvalues in descending order, or `None` if `matrix` is not finite.
pub(super) fn compute_descending_eigenvalues(matrix: &DMatrix<f64>) -> Option<Vec<f64>> {
    if !matrix.iter().all(|value| value.is_finite()) {
        return None;
    }
    let mut values: Vec<f64> = matrix.symmetric_eigenvalues().data.into();
    values.sort_by(|a, b| b.total_cmp(a));
    Some(values)
}

/// Permutes each item's observed responses, which preserves its categories and its missing values.
fn shuffle_columns(rows: &DMatrix<f64>, rng: &mut ReplicationRng) -> DMatrix<f64> {
    let mut fast_rng = Xoshiro256PlusPlus::from_rng(rng);
    let mut shuffled = rows.clone();
    let mut responses = Vec::with_capacity(rows.nrows());
    for column in shuffled.as_mut_slice().chunks_exact_mut(rows.nrows()) {
        responses.extend(column.iter().copied().filter(|value| !value.is_nan()));
        responses.shuffle(&mut fast_rng);
        for (element, response) in column.iter_mut().filter(|element| !element.is_nan()).zip(responses.drain(..)) {
            *element = response;
        }
    }
    shuffled
}
