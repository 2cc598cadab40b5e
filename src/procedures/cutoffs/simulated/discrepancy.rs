//! Populations for the direct discrepancy method of simulating fit index cutoffs (McNeish and Wolf, 2024): the
//! model-implied correlations plus random errors from the LKJ distribution of correlation matrices.

use std::f64::consts::PI;

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::{Beta, StandardNormal};

use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;
use crate::moments::Moments;
use crate::numeric::linalg::{cholesky, symmetric_product};

/// The mean absolute discrepancy of each level, with the authors' label for it.
pub(super) const DISCREPANCY_LEVELS: [(f64, &str); 3] = [(0.038, "close"), (0.05, "fair"), (0.06, "mediocre")];

/// Returns the η at which the correlations of an LKJ matrix have the mean absolute value `mean_absolute_error`, if there is one.
pub(super) fn compute_lkj_concentration(mean_absolute_error: f64, item_count: usize) -> Option<f64> {
    Some(1.0 / (PI * mean_absolute_error * mean_absolute_error) + 0.75 - 0.5 * item_count as f64)
        .filter(|&eta| eta > 0.0)
}

/// One group's population, with errors that are redrawn for each sample.
#[derive(Clone)]
pub(super) struct PerturbedPopulation {
    /// The lower Cholesky factor of the model's correlations.
    model_root: DMatrix<f64>,
    /// The model's standard deviations.
    deviations: Vec<f64>,
    /// For each item after the first, the distribution of the squared length of its LKJ row, left of the diagonal.
    squared_lengths: Vec<Beta<f64>>,
    /// The lower Cholesky factor of the covariances of `population`.
    root: DMatrix<f64>,
    /// The most recently drawn population.
    pub population: Moments,
}

impl PerturbedPopulation {
    pub fn new(model: &Moments, mean_absolute_error: f64) -> Result<Self> {
        let p = model.covariance.nrows();
        let create_error =
            || Error::argument("method", "direct discrepancy cannot perturb this model; use the method null");
        let eta = compute_lkj_concentration(mean_absolute_error, p).ok_or_else(create_error)?;
        let standard_deviations: Vec<f64> =
            model.covariance.diagonal().iter().map(|variance| variance.sqrt()).collect();
        let mut model_root =
            model.covariance.map_with_location(|i, j, value| value / (standard_deviations[i] * standard_deviations[j]));
        cholesky(&mut model_root).map_err(|_| create_error())?;
        // The onion method of Lewandowski, Kurowicka and Joe (2009).
        let create_beta =
            |j: usize| Beta::new(0.5 * j as f64, eta + 0.5 * (p - 1 - j) as f64).map_err(|_| create_error());
        let squared_lengths = (1..p).map(create_beta).collect::<Result<_>>()?;
        Ok(Self {
            root: model_root.clone(),
            model_root,
            deviations: standard_deviations,
            squared_lengths,
            population: model.clone(),
        })
    }

    /// Draws a population: adds an LKJ Cholesky factor minus the identity to the model's, and restores the variances.
    pub fn redraw(&mut self, rng: &mut ReplicationRng) -> &Moments {
        self.root[(0, 0)] = self.deviations[0];
        for (i, length) in (1..).zip(&self.squared_lengths) {
            let squared_length = rng.sample(length);
            let mut row = self.root.view_mut((i, 0), (1, i + 1));
            row.apply(|value| *value = rng.sample(StandardNormal));
            row[i] = 0.0;
            row *= squared_length.sqrt() / row.norm();
            row[i] = (1.0 - squared_length).sqrt() - 1.0;
            row += self.model_root.view((i, 0), (1, i + 1));
            row *= self.deviations[i] / row.norm();
        }
        symmetric_product(&mut self.population.covariance, 1.0, &self.root, &self.root, 0.0);
        &self.population
    }

    /// Returns the mean absolute difference between the correlations of `self.population` and those of `model`.
    pub fn compute_mean_absolute_discrepancy(&self, model: &Moments) -> f64 {
        let p = self.deviations.len();
        let differences = &self.population.covariance - &model.covariance;
        let pairs = (0..p).flat_map(|i| (0..i).map(move |j| (i, j)));
        let total: f64 =
            pairs.map(|(i, j)| differences[(i, j)].abs() / (self.deviations[i] * self.deviations[j])).sum();
        total / (p * (p - 1) / 2).max(1) as f64
    }
}
