//! Rows with given covariances that have the margins and the joint tails of observed data.
//!
//! Normal rows are mapped to the margins, from latent correlations that are solved so that the mapped ones are the
//! requested ones (Cario and Nelson, 1997). Each row is then scaled to the observed Mahalanobis radius of its rank.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::margin_table::MarginTable;
use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;
use crate::data::sample::{EmpiricalMargin, to_correlations};
use crate::numeric::linalg::{cholesky, compute_inverse_factor, multiply};
use crate::numeric::matrix::{column, column_mut, reshape};
use crate::simulation::{Population, PopulationSampler};

/// The factors by which the latent correlations are shrunk, in order, until their matrix is positive definite.
const SHRINKAGE_FACTORS: [f64; 8] = [1.0, 0.99, 0.97, 0.94, 0.9, 0.8, 0.5, 0.0];
/// A mapped correlation within this of the requested one needs no linear correction.
const CORRELATION_TOLERANCE: f64 = 1e-7;

#[derive(Clone)]
pub(super) struct CopulaSampler {
    margins: Arc<[MarginTable]>,
    /// In ascending order with a mean of 1, or empty if the radii are left as drawn.
    squared_radii: Arc<[f64]>,
    latent_sampler: PopulationSampler,
    deviations: DVector<f64>,
    /// L⁻ᵀ, where LLᵀ is the requested correlation matrix.
    whitening: DMatrix<f64>,
    /// The linear map to the requested correlations, where the margins do not allow them.
    correction: Option<DMatrix<f64>>,
    product: DMatrix<f64>,
}

impl CopulaSampler {
    /// A variable whose margin is `None` is normal.
    ///
    /// # Errors
    /// If `covariance` is not positive definite.
    pub fn new<'a>(
        names: &[String],
        margins: impl Iterator<Item = Option<&'a EmpiricalMargin>>,
        squared_radii: &[f64],
        covariance: &DMatrix<f64>,
    ) -> Result<Self> {
        let p = names.len();
        let mut sampler = Self {
            margins: margins.map(|margin| margin.map_or_else(MarginTable::normal, MarginTable::from_margin)).collect(),
            squared_radii: squared_radii.into(),
            latent_sampler: Population::from_covariance(names, covariance.clone())?.create_samplers()?.remove(0),
            deviations: DVector::zeros(p),
            whitening: DMatrix::zeros(p, p),
            correction: None,
            product: DMatrix::default(),
        };
        sampler.set_covariance(covariance)?;
        Ok(sampler)
    }

    /// Replaces the covariance matrix by one of the same size.
    pub fn set_covariance(&mut self, covariance: &DMatrix<f64>) -> Result<()> {
        let create_not_definite_error =
            || Error::argument("population", "its covariance matrix is not positive definite");
        self.deviations = covariance.diagonal().map(f64::sqrt);
        let requested = to_correlations(covariance);
        let mut requested_factor = requested.clone();
        cholesky(&mut requested_factor).map_err(|_| create_not_definite_error())?;
        compute_inverse_factor(&requested_factor, &mut self.whitening);

        let solved = self.map_pairs(&requested, MarginTable::solve_latent_correlation);
        let mut shrunk = SHRINKAGE_FACTORS.into_iter().map(|factor| self.map_pairs(&solved, |_, _, r| factor * r));
        let latent =
            shrunk.find(|latent| cholesky(&mut latent.clone()).is_ok()).ok_or_else(create_not_definite_error)?;
        self.latent_sampler.set_covariance(&latent)?;

        let mut mapped = self.map_pairs(&latent, |a, b, latent| a.compute_correlation(b, latent).0);
        self.correction = None;
        if (&mapped - &requested).amax() > CORRELATION_TOLERANCE {
            cholesky(&mut mapped).map_err(|_| create_not_definite_error())?;
            let mut mapped_whitening = mapped.clone();
            compute_inverse_factor(&mapped, &mut mapped_whitening);
            self.correction = Some(mapped_whitening * requested_factor.transpose());
        }
        Ok(())
    }

    /// Applies `function` to each off-diagonal entry of a correlation matrix and the margins of its variables.
    fn map_pairs(
        &self,
        matrix: &DMatrix<f64>,
        function: impl Fn(&MarginTable, &MarginTable, f64) -> f64,
    ) -> DMatrix<f64> {
        let mut result = DMatrix::identity(matrix.nrows(), matrix.nrows());
        for (j, column_margin) in self.margins.iter().enumerate() {
            for (i, row_margin) in self.margins.iter().enumerate().skip(j + 1) {
                result[(i, j)] = function(row_margin, column_margin, matrix[(i, j)]);
                result[(j, i)] = result[(i, j)];
            }
        }
        result
    }

    /// Fills `rows`, which has a column for each variable, with rows whose population mean is 0.
    pub fn draw_rows(&mut self, rows: &mut DMatrix<f64>, rng: &mut ReplicationRng) -> Result<()> {
        self.latent_sampler.draw_rows(rows, rng)?;
        for (variable, margin) in self.margins.iter().enumerate() {
            margin.apply(column_mut(rows, variable));
        }
        reshape(&mut self.product, rows.nrows(), rows.ncols());
        if let Some(correction) = &self.correction {
            multiply(&mut self.product, 1.0, &*rows, correction, 0.0);
            std::mem::swap(rows, &mut self.product);
        }
        let row_scales =
            if self.squared_radii.is_empty() { vec![1.0; rows.nrows()] } else { self.compute_row_scales(rows, rng) };
        for (variable, standard_deviation) in self.deviations.iter().enumerate() {
            for (value, scale) in column_mut(rows, variable).iter_mut().zip(&row_scales) {
                *value *= standard_deviation * scale;
            }
        }
        Ok(())
    }

    /// Returns the factor that scales each row to the observed radius of the same rank.
    fn compute_row_scales(&mut self, rows: &DMatrix<f64>, rng: &mut ReplicationRng) -> Vec<f64> {
        let (row_count, p) = rows.shape();
        multiply(&mut self.product, 1.0, rows, &self.whitening, 0.0);
        let mut drawn_radii = vec![f64::MIN_POSITIVE; row_count];
        for variable in 0..p {
            for (radius, value) in drawn_radii.iter_mut().zip(column(&self.product, variable)) {
                *radius += value * value;
            }
        }
        // The bits of positive numbers sort as the numbers do.
        let mut ranking: Vec<(u64, usize)> = drawn_radii.iter().map(|radius| radius.to_bits()).zip(0..).collect();
        ranking.sort_unstable();

        let mut scales = vec![0.0; row_count];
        for (rank, &(_, row)) in ranking.iter().enumerate() {
            scales[row] = self.squared_radii[((rank + 1) * self.squared_radii.len() - 1) / row_count];
        }
        // Fixed radii would fix the total variance, so a common factor restores its sampling error.
        let mean = scales.iter().sum::<f64>() / row_count as f64;
        let variance = scales.iter().map(|radius| (radius / mean - 1.0).powi(2)).sum::<f64>() / row_count as f64;
        let standard_error = (variance / row_count as f64).sqrt();
        let common_factor =
            (standard_error * rng.sample::<f64, _>(StandardNormal) - 0.5 * standard_error * standard_error).exp();
        for (scale, drawn_radius) in scales.iter_mut().zip(drawn_radii) {
            *scale = (*scale * common_factor * p as f64 / mean).sqrt() / drawn_radius.sqrt();
        }
        scales
    }
}
