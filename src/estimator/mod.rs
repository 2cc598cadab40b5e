//! Estimators: discrepancy functions between a model's implied moments and a sample's moments.

mod check;
mod differences;
mod kronecker;
mod least_squares;
mod likelihood;
#[cfg(test)]
mod tests;
mod two_level;

pub use check::check_estimator;
pub(crate) use kronecker::KroneckerOperator;
pub use least_squares::LeastSquares;
pub use likelihood::MaximumLikelihood;
pub(crate) use likelihood::compute_row_scores;
pub(crate) use two_level::TwoLevelLikelihood;

use std::borrow::Cow;
use std::ops::Range;

use nalgebra::DMatrix;

use crate::base::error::{Infeasible, Result, SampleError};
use crate::data::sample::Sample;
use crate::moments::{Family, Layout, Moments};

/// A discrepancy function F of one group. It depends on the implied moments, never on a model's parameters.
///
/// F is 0 at the saturated fit, and near it is (s − σ)ᵀW(s − σ) for a weight matrix W. Flat
/// vectors, and the rows of `x`, `out` and `basis`, follow the sample's
/// [`Layout`].
///
/// An estimator owns its buffers. Each group on each thread gets a [`fork`](Self::fork), which is
/// [bound](Self::bind) to a sample before any other method is called with that sample.
pub trait Estimator: Send + Sync {
    /// The estimator's name, properties and requirements.
    fn info(&self) -> EstimatorInfo;

    /// Returns a copy with separate buffers.
    fn fork(&self) -> Box<dyn Estimator>;

    /// Validates `sample`, and caches the quantities that depend only on it.
    ///
    /// # Errors
    /// If the estimator cannot use the sample.
    fn bind(&mut self, sample: &Sample) -> Result<()>;

    /// Returns F at the moments `implied`, and writes its gradient in them to `gradient` if that is `Some`.
    ///
    /// # Errors
    /// [`Infeasible`] where F is undefined, which makes the optimiser shorten its step.
    fn evaluate(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        gradient: Option<&mut Moments>,
    ) -> Result<f64, Infeasible>;

    /// Sets `out` to Wx, where W is half the expected Hessian of F at `implied`. `out` has the shape of `x`.
    ///
    /// # Errors
    /// [`Infeasible`] where W is undefined.
    fn weight(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible>;

    /// The matrix P for which residuals E and d of the covariances and means have the weighted
    /// square ½ tr(PEPE) + dᵀPd. With it, the information needs no Jacobian.
    fn kronecker_weight(&mut self, _sample: &Sample, _implied: &Moments) -> Option<KroneckerWeight<'_>> {
        None
    }

    /// Like [`weight`](Self::weight), but with half the observed Hessian of F. Unless it is
    /// overridden, it takes central differences of the gradient.
    ///
    /// # Errors
    /// [`Infeasible`] where F is undefined.
    fn curvature(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        differences::approximate_curvature(self, sample, implied, x, out)
    }

    /// Returns the group's log-likelihood at `implied`, conditional on any fixed covariates.
    fn log_likelihood(&mut self, _sample: &Sample, _implied: &Moments) -> Option<f64> {
        None
    }

    /// Returns a row for each case in `rows`: the derivative in the moments of its log-likelihood, conditional on any
    /// fixed covariates, times `basis` if that is `Some`.
    fn case_scores(
        &mut self,
        _sample: &Sample,
        _implied: &Moments,
        _rows: Range<usize>,
        _basis: Option<&DMatrix<f64>>,
    ) -> Option<DMatrix<f64>> {
        None
    }
}

/// Lets a function accept an `Estimator` either boxed or unboxed.
impl<T: Estimator + 'static> From<T> for Box<dyn Estimator> {
    fn from(estimator: T) -> Self {
        Box::new(estimator)
    }
}

/// A weight matrix of the normal-theory form.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct KroneckerWeight<'a> {
    /// The matrix P of [`Estimator::kronecker_weight`], which is the inverse covariance matrix under ML.
    pub matrix: &'a DMatrix<f64>,
    /// Whether P determines the weight matrix exactly. If not, it is used only to precondition the optimiser.
    pub exact: bool,
}

impl<'a> KroneckerWeight<'a> {
    /// The weight for P = `matrix`, which is `exact` or an approximation.
    pub fn new(matrix: &'a DMatrix<f64>, exact: bool) -> Self {
        Self { matrix, exact }
    }
}

/// The properties and requirements of an [`Estimator`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct EstimatorInfo {
    /// The name in reports. Include any constants, since a study's fingerprint identifies the estimator only by it.
    pub name: Cow<'static, str>,
    /// Likelihood or least squares.
    pub family: Family,
    /// Whether T is chi-square, and the inverse information the estimates' covariance, with no
    /// correction. If not, both come from the sample's covariance of moments.
    pub efficient: bool,
    /// Whether it uses the rows of incomplete data, and not only their moments.
    pub full_information: bool,
    /// Whether it fits thresholds and polychoric correlations.
    pub ordinal: bool,
    /// Whether it needs raw data, as for fourth moments.
    pub needs_rows: bool,
    /// Whether the covariance matrix of continuous data must be positive definite.
    pub needs_definite: bool,
    /// Whether F is the normal-theory ML function, for which models have shortcuts if the data are complete.
    pub(crate) complete_ml: bool,
}

impl EstimatorInfo {
    /// An estimator of complete continuous data with a positive definite covariance matrix, which is
    /// not efficient and needs no rows.
    ///
    /// ```
    /// use esem::estimator::EstimatorInfo;
    /// use esem::solution::Family;
    ///
    /// let info = EstimatorInfo::new("RLS", Family::LeastSquares).with_efficient(true);
    /// assert!(info.efficient && !info.ordinal);
    /// ```
    pub fn new(name: impl Into<Cow<'static, str>>, family: Family) -> Self {
        Self {
            name: name.into(),
            family,
            efficient: false,
            full_information: false,
            ordinal: false,
            needs_rows: false,
            needs_definite: true,
            complete_ml: false,
        }
    }

    /// Sets [`efficient`](Self::efficient).
    #[must_use]
    pub fn with_efficient(self, efficient: bool) -> Self {
        Self { efficient, ..self }
    }

    /// Sets [`full_information`](Self::full_information).
    #[must_use]
    pub fn with_full_information(self, full_information: bool) -> Self {
        Self { full_information, ..self }
    }

    /// Sets [`ordinal`](Self::ordinal).
    #[must_use]
    pub fn with_ordinal(self, ordinal: bool) -> Self {
        Self { ordinal, ..self }
    }

    /// Sets [`needs_rows`](Self::needs_rows).
    #[must_use]
    pub fn with_needs_rows(self, needs_rows: bool) -> Self {
        Self { needs_rows, ..self }
    }

    /// Sets [`needs_definite`](Self::needs_definite).
    #[must_use]
    pub fn with_needs_definite(self, needs_definite: bool) -> Self {
        Self { needs_definite, ..self }
    }

    /// Rejects a sample that does not meet these requirements.
    fn validate_sample(&self, sample: &Sample) -> Result<()> {
        if sample.layout().is_ordinal() && !self.ordinal {
            return Err(SampleError::ContinuousOnly { estimator: self.name.clone() }.into());
        }
        if !self.full_information {
            sample.require_complete()?;
        }
        if self.needs_rows && sample.rows().is_none() {
            return Err(SampleError::RawDataNeeded { purpose: self.name.clone() }.into());
        }
        if self.needs_definite && !sample.layout().is_ordinal() { sample.require_definite() } else { Ok(()) }
    }
}

/// Rejects `x` and `out` unless they have the same shape and a row for each moment.
fn validate_directions(layout: &Layout, x: &DMatrix<f64>, out: &DMatrix<f64>) -> Result<(), Infeasible> {
    (x.nrows() == layout.moment_count() && out.shape() == x.shape()).ok_or(Infeasible)
}

/// Replaces row and column `index` of `matrix` by those of the identity, so that inverting the matrix inverts the
/// submatrix of the other moments.
pub(crate) fn isolate_moment(matrix: &mut DMatrix<f64>, index: usize) {
    matrix.fill_row(index, 0.0);
    matrix.fill_column(index, 0.0);
    matrix[(index, index)] = 1.0;
}
