//! Maximum likelihood extraction of unrotated factors from one covariance matrix.
//!
//! The loadings and the residual variances are fitted together, on the correlations, with the variances bounded
//! below at 0. Λ has no identifying zeros, so its orientation is arbitrary.

mod factor_form;
mod hash;
mod information;
mod padded;
mod square;
mod start;
mod tridiagonal;
mod woodbury;

#[cfg(test)]
mod tests;

pub(crate) use factor_form::FactorDiscrepancy;

use crate::base::error::Infeasible;
use crate::base::rng::create_rng;
use crate::numeric::lbfgs::{MinimisationResult, Minimiser, Objective, StoppingCriteria};
use crate::numeric::linalg::{AlignedBuffer, LogProduct};
use information::InformationPreconditioner;
use nalgebra::DMatrix;
use padded::PaddedMatrix;
use rand::RngExt;
use start::Lanczos;
use woodbury::{SampleCovariance, WoodburyWorkspace};

/// The preconditioner is nearly exact, so a longer history costs more time than it saves.
const LBFGS_HISTORY_SIZE: usize = 2;
/// The preconditioner is updated in each of the first `INITIAL_UPDATE_COUNT` iterations, and then at this interval.
const PRECONDITIONER_UPDATE_INTERVAL: usize = 5;
const INITIAL_UPDATE_COUNT: usize = 2;
const MAX_ITERATIONS: usize = 5_000;
/// The maximum change of a residual variance in one step, as a fraction of the item's variance.
const MAX_RESIDUAL_STEP: f64 = 0.25;

/// The solver and its buffers, for a fixed item count and factor count.
#[derive(Debug, Clone)]
pub(crate) struct FactorExtraction {
    discrepancy: ExtractionObjective,
    minimiser: Minimiser,
    lanczos: Lanczos,
    /// ψ and Λ on the scale of the correlations, in the layout of [`WoodburyWorkspace`].
    point: AlignedBuffer,
    lower_bounds: Vec<f64>,
    standard_deviations: Vec<f64>,
    /// The fraction of each item's variance that the other items do not explain: an approximate upper bound of ψ.
    unexplained: Vec<f64>,
}

impl FactorExtraction {
    pub(crate) fn new(item_count: usize, factor_count: usize) -> Self {
        let woodbury = WoodburyWorkspace::new(item_count, factor_count, item_count);
        let point = AlignedBuffer::zeros(woodbury.height() * (factor_count + 1));
        let mut ones = AlignedBuffer::zeros(item_count);
        ones.fill(1.0);
        Self {
            discrepancy: ExtractionObjective {
                correlations: PaddedMatrix::zeros(item_count, item_count),
                ones,
                log_determinant: 0.0,
                woodbury,
                information: InformationPreconditioner::new(item_count, factor_count),
            },
            minimiser: Minimiser::new(point.len(), LBFGS_HISTORY_SIZE),
            lanczos: Lanczos::new(item_count, factor_count),
            point,
            lower_bounds: vec![0.0; item_count],
            standard_deviations: vec![1.0; item_count],
            unexplained: vec![1.0; item_count],
        }
    }

    /// Sets the sample: a positive definite S in any units, with ln|S| and the diagonal of S⁻¹.
    pub(crate) fn bind(&mut self, covariance: &DMatrix<f64>, log_determinant: f64, precision_diagonal: &[f64]) {
        let item_count = self.standard_deviations.len();
        assert!(covariance.shape() == (item_count, item_count) && precision_diagonal.len() == item_count);
        let scales = &mut self.point[..item_count];
        let mut variance_product = LogProduct::ONE;
        for (i, precision) in precision_diagonal.iter().enumerate() {
            let variance = covariance[(i, i)];
            self.standard_deviations[i] = variance.sqrt();
            self.unexplained[i] = 1.0 / (variance * precision);
            scales[i] = 1.0 / self.standard_deviations[i];
            variance_product = variance_product.multiply(variance);
        }
        self.discrepancy.log_determinant = log_determinant - variance_product.ln();
        padded::scale_symmetrically(&mut self.discrepancy.correlations, covariance.as_slice(), scales);
    }

    /// Minimises the ML discrepancy. Start 0 is Jöreskog's (1967), which `factanal` uses; the others are random.
    pub(crate) fn minimise(
        &mut self,
        start: usize,
        seed: u64,
        tolerance: f64,
    ) -> Result<MinimisationResult, Infeasible> {
        let WoodburyWorkspace { item_count, factor_count, .. } = self.discrepancy.woodbury;
        if factor_count > item_count {
            return Err(Infeasible);
        }
        let residual_variances = &mut self.point[..self.discrepancy.woodbury.height()];
        residual_variances.fill(1.0);
        let residual_variances = residual_variances.iter_mut().zip(&self.unexplained);
        if start == 0 {
            let fraction = 1.0 - 0.5 * factor_count as f64 / item_count as f64;
            for (residual, unexplained) in residual_variances {
                *residual = fraction * unexplained;
            }
        } else {
            let mut rng = create_rng(seed, b"extracts", 0, start as u64);
            for (residual, unexplained) in residual_variances {
                *residual = rng.random_range(0.05..1.0) * unexplained;
            }
        }
        start::initialize_loadings(&mut self.lanczos, self.discrepancy.correlations.view(item_count), &mut self.point);
        let stopping_criteria = StoppingCriteria { tolerance, max_iterations: MAX_ITERATIONS };
        let outcome = self.minimiser.minimise(
            &mut self.discrepancy,
            &mut self.point,
            &self.lower_bounds,
            &[],
            stopping_criteria,
        )?;
        // Rounding can take a perfect fit just below 0.
        Ok(MinimisationResult { value: outcome.value.max(0.0), ..outcome })
    }

    /// A loading of the last run, in the units of the covariance matrix.
    #[inline]
    pub(crate) fn loading(&self, item: usize, factor: usize) -> f64 {
        self.standard_deviations[item] * self.point[(factor + 1) * self.discrepancy.woodbury.height() + item]
    }

    /// A residual variance of the last run, in the units of the covariance matrix; exactly 0 on the bound.
    #[inline]
    pub(crate) fn residual_variance(&self, item: usize) -> f64 {
        self.standard_deviations[item].powi(2) * self.point[item]
    }
}

/// The objective function: the ML discrepancy of a correlation matrix.
#[derive(Debug, Clone)]
struct ExtractionObjective {
    correlations: PaddedMatrix,
    ones: AlignedBuffer,
    log_determinant: f64,
    woodbury: WoodburyWorkspace,
    information: InformationPreconditioner,
}

impl Objective for ExtractionObjective {
    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible> {
        let sample = SampleCovariance {
            covariance: self.correlations.view(self.woodbury.item_count),
            variances: &self.ones,
            log_determinant: self.log_determinant,
        };
        woodbury::evaluate(&mut self.woodbury, sample, x, gradient).ok_or(Infeasible)
    }

    fn update(&mut self, x: &[f64], is_active: &[bool], iteration: usize) -> bool {
        let is_near_bound = self.woodbury.column_count > self.woodbury.factor_count;
        if iteration < INITIAL_UPDATE_COUNT || iteration.is_multiple_of(PRECONDITIONER_UPDATE_INTERVAL) || is_near_bound
        {
            information::update(&mut self.information, &self.woodbury, x, is_active);
        }
        false
    }

    fn precondition(&mut self, v: &[f64], out: &mut [f64]) {
        information::solve(&mut self.information, v, out);
    }

    #[inline(always)]
    fn max_step(&self, _: &[f64], direction: &[f64]) -> f64 {
        let changes = &direction[..self.woodbury.item_count];
        if changes.iter().fold(true, |is_small, change| is_small & (change.abs() <= MAX_RESIDUAL_STEP)) {
            return 1.0;
        }
        MAX_RESIDUAL_STEP / changes.iter().fold(0.0, |largest, change| change.abs().max(largest))
    }
}
