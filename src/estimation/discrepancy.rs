//! The multi-group discrepancy function: an estimator for each group, and the weights of their mean.

use nalgebra::DMatrix;

use crate::base::error::{Infeasible, Result};
use crate::data::sample::Sample;
use crate::estimator::{Estimator, EstimatorInfo};
use crate::moments::{Convention, Moments};

pub(crate) struct Discrepancy {
    pub estimators: Vec<Box<dyn Estimator>>,
    pub info: EstimatorInfo,
    pub convention: Convention,
    /// The multiplier of each group's discrepancy in the test statistic: n or n − 1.
    multipliers: Vec<f64>,
    total_multiplier: f64,
    is_normal: bool,
    scale: f64,
}

impl Discrepancy {
    pub fn new(estimator: &dyn Estimator, group_count: usize, convention: Convention) -> Self {
        Self {
            estimators: (0..group_count).map(|_| estimator.fork()).collect(),
            info: estimator.info(),
            convention,
            multipliers: vec![0.0; group_count],
            total_multiplier: 0.0,
            is_normal: false,
            scale: 1.0,
        }
    }

    /// Binds each group's estimator to its sample, and computes the groups' weights.
    pub fn bind(&mut self, samples: &[Sample]) -> Result<()> {
        for ((estimator, multiplier), sample) in self.estimators.iter_mut().zip(&mut self.multipliers).zip(samples) {
            estimator.bind(sample)?;
            *multiplier = self.convention.multiplier(self.info.family, sample.n());
        }
        self.total_multiplier = self.multipliers.iter().sum();
        self.is_normal = self.info.complete_ml && samples.iter().all(Sample::is_complete);
        if !self.info.efficient {
            // The discrepancy has the units of the weight matrix, so its scale is its value per item at halved covariances.
            let mut halved = samples[0].moments().clone();
            halved.covariance *= 0.5;
            let halved_discrepancy = self.estimators[0]
                .evaluate(&samples[0], &halved, None)
                .ok()
                .filter(|halved_discrepancy| halved_discrepancy.is_normal());
            self.scale = halved_discrepancy
                .map_or(1.0, |halved_discrepancy| halved_discrepancy / halved.covariance.nrows() as f64);
        }
        Ok(())
    }

    /// The multiplier that converts the mean discrepancy to the test statistic.
    pub fn total_multiplier(&self) -> f64 {
        self.total_multiplier
    }

    /// Returns the test statistic T for the groups' `discrepancies`.
    pub fn compute_statistic(&self, discrepancies: &[f64]) -> f64 {
        self.multipliers.iter().zip(discrepancies).map(|(multiplier, value)| multiplier * value).sum()
    }

    /// The weight of `group` in the mean discrepancy.
    pub fn group_weight(&self, group: usize) -> f64 {
        self.multipliers[group] / self.total_multiplier
    }

    /// Returns Wx, where W is the weight matrix of `group`, whose sample is `sample`, at the moments `implied`.
    pub fn apply_weight(
        &mut self,
        group: usize,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
    ) -> Result<DMatrix<f64>, Infeasible> {
        let mut weighted = DMatrix::zeros(x.nrows(), x.ncols());
        self.estimators[group].weight(sample, implied, x, &mut weighted)?;
        Ok(weighted)
    }

    /// Whether this is the ML function of complete data.
    pub fn is_normal(&self) -> bool {
        self.is_normal
    }

    /// The typical magnitude of F, which scales the tolerances.
    pub fn scale(&self) -> f64 {
        self.scale
    }
}
