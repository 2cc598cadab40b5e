//! Maximum likelihood for two-level data, as a function of the block-diagonal moments of both levels.

use nalgebra::DMatrix;

use super::{Estimator, EstimatorInfo, validate_directions};
use crate::base::error::{Error, Infeasible, Result};
use crate::data::sample::Sample;
use crate::moments::{Family, LevelMoments, Moments};
use crate::numeric::matrix::{Precision, column, column_mut, compute_congruence};

/// F is the deviance minus that of the saturated model, per row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TwoLevelLikelihood;

impl Estimator for TwoLevelLikelihood {
    fn info(&self) -> EstimatorInfo {
        let info = EstimatorInfo::new("ML", Family::Likelihood);
        info.with_efficient(true).with_full_information(true).with_needs_definite(false)
    }

    fn fork(&self) -> Box<dyn Estimator> {
        Box::new(*self)
    }

    fn bind(&mut self, sample: &Sample) -> Result<()> {
        let message = "a two-level model requires samples of clustered rows, as `Prepared::samples_of` returns";
        sample.two_level().map(drop).ok_or_else(|| Error::argument("samples", message))
    }

    fn evaluate(&mut self, sample: &Sample, at: &Moments, gradient: Option<&mut Moments>) -> Result<f64, Infeasible> {
        let data = sample.two_level().ok_or(Infeasible)?;
        let (deviance, level_gradient) = data.compute_deviance(&data.columns.gather(at))?;
        let n = sample.n() as f64;
        if let Some(gradient) = gradient {
            gradient.clear();
            data.columns.scatter(&level_gradient, n.recip(), gradient);
        }
        Ok((deviance - data.saturated_deviance) / n)
    }

    /// The weight of complete data in clusters of the mean size. It preconditions the optimiser and has the rank of the
    /// exact weight; inference uses the observed information instead.
    fn weight(
        &mut self,
        sample: &Sample,
        at: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        let layout = sample.layout();
        validate_directions(layout, x, out)?;
        let data = sample.two_level().ok_or(Infeasible)?;
        let size = sample.n() as f64 / data.cluster_sizes.len() as f64;
        let mut levels = data.columns.gather(at);
        let mean_precision = Precision::from_covariance(&levels.compute_mean_covariance(size))?.matrix;
        // Unit variances make Σ_W invertible. No direction changes them, so they have no effect.
        for cluster_column in data.columns.within.len()..data.columns.names.len() {
            levels.within[(cluster_column, cluster_column)] = 1.0;
        }
        let within_precision = Precision::from_covariance(&levels.within)?.matrix;
        let mut direction = Moments::zeros(layout);
        let mut weighted = Moments::zeros(layout);
        for index in 0..x.ncols() {
            layout.unflatten(column(x, index), &mut direction);
            let change = data.columns.gather(&direction);
            let between = compute_congruence(&mean_precision, &change.compute_mean_covariance(size)) * 0.5;
            let mut within = compute_congruence(&within_precision, &change.within);
            within.zip_apply(&between, |within, between| *within = 0.5 * (size - 1.0) * *within + between / size);
            let product = LevelMoments { within, between, means: &mean_precision * change.means };
            data.columns.scatter(&product, size.recip(), &mut weighted);
            layout.flatten_gradient(&weighted, column_mut(out, index));
        }
        Ok(())
    }
}
