//! Normal-theory maximum likelihood, for complete and incomplete data.

mod information;
mod scores;

use std::f64::consts::TAU;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::{Estimator, EstimatorInfo, KroneckerWeight};
use crate::base::error::{Infeasible, Result};
use crate::data::sample::Sample;
use crate::data::sample::columns::split_rows;
use crate::data::sample::incomplete::{ExpectationStep, MarginalNormal};
use crate::moments::{Family, Moments};
use crate::numeric::linalg::{dot, multiply, symmetric_product};
use crate::numeric::matrix::{Precision, copy_trailing_block};
use information::InformationKind;
pub(crate) use scores::compute_row_scores;

/// Normal-theory maximum likelihood: F = ln|Σ| − ln|S| + tr(SΣ⁻¹) − p + (m − μ)ᵀΣ⁻¹(m − μ).
///
/// For a sample with missing values it is full-information ML, in which each row contributes the density of its
/// observed values.
///
/// ```
/// use esem::estimator::{Estimator, MaximumLikelihood};
/// use esem::moments::{Layout, Moments};
/// use esem::nalgebra::DMatrix;
/// use esem::sample::Sample;
///
/// let covariance = DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.6, 1.0]);
/// let sample = Sample::from_moments(Layout::new(["x", "y"]), Moments::from_covariance(covariance), 200)?;
/// let mut ml = MaximumLikelihood::new();
/// ml.bind(&sample)?;
/// let uncorrelated = Moments::from_covariance(DMatrix::identity(2, 2));
/// assert!((ml.evaluate(&sample, &uncorrelated, None).unwrap() + 0.64_f64.ln()).abs() < 1e-12);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct MaximumLikelihood {
    /// F at the cached point. If it is `None`, the other fields are stale.
    discrepancy: Option<f64>,
    covariance: DMatrix<f64>,
    means: Vec<f64>,
    precision: Precision,
    /// The rows' (expected) scatter about μ, minus Σ.
    scatter_residual: DMatrix<f64>,
    /// The rows' (expected) mean, minus μ.
    mean_residual: DVector<f64>,
    product: DMatrix<f64>,
    expectation: ExpectationStep,
}

impl MaximumLikelihood {
    /// The estimator, not yet bound to a sample.
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns minus the mean derivative of the rows' scores along the `directions` in the moments, where the model is
    /// true at `implied`. Unlike the expected information, it stays consistent when values are missing at random.
    pub(crate) fn compute_score_derivatives(
        sample: &Sample,
        implied: &Moments,
        directions: &DMatrix<f64>,
    ) -> Option<DMatrix<f64>> {
        let mut estimator = Self::new();
        estimator.bind(sample).ok()?;
        estimator.update_cache(sample, implied).ok()?;
        // The observed information, with the residuals replaced by their expectation.
        estimator.scatter_residual.fill(0.0);
        estimator.mean_residual.fill(0.0);
        let mut derivatives = directions.clone();
        estimator.apply_information(InformationKind::Observed, sample, directions, &mut derivatives).ok()?;
        Some(derivatives)
    }

    /// Updates the cached point to `implied`, unless it is already there, and returns F.
    fn update_cache(&mut self, sample: &Sample, implied: &Moments) -> Result<f64, Infeasible> {
        if !implied.has_shape(sample.layout()) {
            return Err(Infeasible);
        }
        if let Some(discrepancy) = self.discrepancy
            && self.covariance.as_slice() == implied.covariance.as_slice()
            && self.means == implied.means.as_slice()
        {
            return Ok(discrepancy);
        }
        self.discrepancy = None;
        self.precision.update(&implied.covariance)?;
        let discrepancy = match sample.patterns() {
            Some((patterns, saturated_deviance)) => {
                let deviance = self.expectation.update(patterns, implied.means.as_slice(), &self.precision)?;
                self.mean_residual.copy_from(&self.expectation.residual);
                subtract(&mut self.scatter_residual, &self.expectation.scatter, &implied.covariance);
                deviance - saturated_deviance
            }
            None => {
                let observed = sample.moments();
                subtract(&mut self.scatter_residual, &observed.covariance, &implied.covariance);
                if !implied.means.is_empty() {
                    observed.means.sub_to(&implied.means, &mut self.mean_residual);
                    self.scatter_residual.ger(1.0, &self.mean_residual, &self.mean_residual, 1.0);
                }
                let log_ratio = self.precision.log_determinant - sample.log_determinant().ok_or(Infeasible)?;
                log_ratio + dot(self.precision.matrix.as_slice(), self.scatter_residual.as_slice())
            }
        };
        self.covariance.as_mut_slice().copy_from_slice(implied.covariance.as_slice());
        self.means.clear();
        self.means.extend_from_slice(implied.means.as_slice());
        self.discrepancy = discrepancy.is_finite().then_some(discrepancy);
        self.discrepancy.ok_or(Infeasible)
    }

    /// Returns the marginal log-likelihood of the fixed covariates at the cached point.
    fn compute_covariate_log_likelihood(&self, sample: &Sample) -> Result<f64, Infeasible> {
        let covariate_count = sample.layout().fixed_covariates();
        if covariate_count == 0 {
            return Ok(0.0);
        }
        if let Some(rows) = sample.patterns().and(sample.rows()) {
            let covariates = MarginalNormal::new(&self.covariance, &self.means, covariate_count)?;
            let compute_block = |range: Range<usize>| {
                let weights = sample.weights().get(range.clone()).unwrap_or_default();
                Ok(covariates.compute_residuals(rows, range)?.compute_log_likelihood(weights))
            };
            return split_rows(0..sample.n()).map(compute_block).sum();
        }
        let precision = Precision::from_covariance(&copy_trailing_block(&self.covariance, covariate_count))?;
        let deviance = precision.log_determinant
            + precision.matrix.dot(&copy_trailing_block(&self.scatter_residual, covariate_count))
            + covariate_count as f64;
        Ok(convert_deviance(sample, deviance, covariate_count as f64))
    }
}

impl Estimator for MaximumLikelihood {
    fn info(&self) -> EstimatorInfo {
        let info = EstimatorInfo::new("ML", Family::Likelihood).with_efficient(true).with_full_information(true);
        EstimatorInfo { complete_ml: true, ..info }
    }

    fn fork(&self) -> Box<dyn Estimator> {
        Box::new(self.clone())
    }

    fn bind(&mut self, sample: &Sample) -> Result<()> {
        self.discrepancy = None;
        self.info().validate_sample(sample)?;
        let p = sample.layout().variables().len();
        if self.mean_residual.len() != p {
            self.mean_residual = DVector::zeros(p);
            self.means = Vec::with_capacity(p);
            self.precision = Precision::new(p);
            for buffer in [&mut self.covariance, &mut self.scatter_residual, &mut self.product] {
                *buffer = DMatrix::zeros(p, p);
            }
        }
        if let Some((patterns, _)) = sample.patterns() {
            self.expectation.bind(patterns);
        }
        Ok(())
    }

    fn evaluate(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        gradient: Option<&mut Moments>,
    ) -> Result<f64, Infeasible> {
        let discrepancy = self.update_cache(sample, implied)?;
        if let Some(gradient) = gradient {
            if !gradient.has_shape(sample.layout()) {
                return Err(Infeasible);
            }
            // By Fisher's identity, incomplete data have the gradient of their expected complete data.
            let precision = &self.precision.matrix;
            multiply(&mut self.product, 1.0, precision, &self.scatter_residual, 0.0);
            symmetric_product(&mut gradient.covariance, -1.0, &self.product, precision, 0.0);
            if !gradient.means.is_empty() {
                multiply(&mut gradient.means, -2.0, precision, &self.mean_residual, 0.0);
            }
        }
        Ok(discrepancy)
    }

    fn weight(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        self.update_cache(sample, implied)?;
        self.apply_information(InformationKind::Expected, sample, x, out)
    }

    fn kronecker_weight(&mut self, sample: &Sample, implied: &Moments) -> Option<KroneckerWeight<'_>> {
        self.update_cache(sample, implied).ok()?;
        Some(KroneckerWeight::new(&self.precision.matrix, sample.is_complete()))
    }

    fn curvature(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        self.update_cache(sample, implied)?;
        self.apply_information(InformationKind::Observed, sample, x, out)
    }

    fn log_likelihood(&mut self, sample: &Sample, implied: &Moments) -> Option<f64> {
        let discrepancy = self.update_cache(sample, implied).ok()?;
        let p = sample.layout().variables().len() as f64;
        let (saturated_deviance, observed_count) = match sample.patterns() {
            Some((patterns, deviance)) => (deviance, p - patterns.missing_per_row()),
            None => (sample.log_determinant()? + p, p),
        };
        Some(
            convert_deviance(sample, saturated_deviance + discrepancy, observed_count)
                - self.compute_covariate_log_likelihood(sample).ok()?,
        )
    }

    fn case_scores(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        rows: Range<usize>,
        basis: Option<&DMatrix<f64>>,
    ) -> Option<DMatrix<f64>> {
        scores::compute_case_scores(sample, implied, rows, basis)
    }
}

/// Returns the log-likelihood for the mean `deviance` and the mean number of observed values in a row.
fn convert_deviance(sample: &Sample, deviance: f64, observed_count: f64) -> f64 {
    -0.5 * sample.n() as f64 * (deviance + observed_count * TAU.ln())
}

fn subtract(difference: &mut DMatrix<f64>, a: &DMatrix<f64>, b: &DMatrix<f64>) {
    let terms = a.as_slice().iter().zip(b.as_slice());
    for (entry, (a, b)) in difference.as_mut_slice().iter_mut().zip(terms) {
        *entry = a - b;
    }
}
