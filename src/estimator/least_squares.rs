//! The least-squares estimators: F = (s − σ)ᵀW(s − σ), where W depends only on the sample (Browne, 1984).

use std::sync::Arc;

use nalgebra::DMatrix;

use super::kronecker::KroneckerOperator;
use super::{Estimator, EstimatorInfo, KroneckerWeight, isolate_moment, validate_directions};
use crate::base::error::{Error, Infeasible, Result, SampleError};
use crate::data::sample::Sample;
use crate::moments::{Family, Layout, Moment, Moments};
use crate::numeric::linalg::{cholesky, dot, into_inverse, multiply};
use crate::numeric::matrix::Precision;

/// A moment's sampling variance, marginal or conditional, counts as zero below this fraction of its typical size.
const MIN_VARIANCE_RATIO: f64 = 1e-10;

/// GLS, ULS, DWLS and WLS, which differ only in how they weight the residual moments.
///
/// ```
/// use esem::estimator::{Estimator, LeastSquares};
/// use esem::moments::{Layout, Moments};
/// use esem::nalgebra::DMatrix;
/// use esem::sample::Sample;
///
/// let covariance = DMatrix::from_row_slice(2, 2, &[1.0, 0.5, 0.5, 1.0]);
/// let sample = Sample::from_moments(Layout::new(["x", "y"]), Moments::from_covariance(covariance), 200)?;
/// let mut uls = LeastSquares::unweighted();
/// uls.bind(&sample)?;
/// let uncorrelated = Moments::from_covariance(DMatrix::identity(2, 2));
/// assert_eq!(uls.evaluate(&sample, &uncorrelated, None), Ok(0.25));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct LeastSquares {
    weighting: Weighting,
    weight: WeightMatrix,
    /// The matrix P whose Kronecker product P ⊗ P equals or approximates the weight of continuous moments.
    kronecker: Option<DMatrix<f64>>,
    /// The sample moments s, as one column.
    observed: DMatrix<f64>,
    /// The residuals σ − s, where σ are the implied moments.
    residuals: DMatrix<f64>,
    /// The weight matrix times `residuals`.
    weighted: DMatrix<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Weighting {
    Generalised,
    Unweighted,
    Diagonal,
    Full,
}

#[derive(Debug, Clone)]
enum WeightMatrix {
    Diagonal(Vec<f64>),
    Kronecker(DMatrix<f64>, Box<KroneckerOperator>),
    Dense(Arc<DMatrix<f64>>),
}

impl LeastSquares {
    /// GLS: the normal-theory weight of the sample's covariance matrix. For continuous items.
    pub fn generalised() -> Self {
        Self::new(Weighting::Generalised)
    }

    /// ULS: every distinct moment has the weight 1.
    pub fn unweighted() -> Self {
        Self::new(Weighting::Unweighted)
    }

    /// DWLS: each squared residual is divided by its moment's sampling variance. Requires raw data.
    pub fn diagonal() -> Self {
        Self::new(Weighting::Diagonal)
    }

    /// WLS: the inverse of the moments' sampling covariance matrix. Requires more rows than moments.
    pub fn full() -> Self {
        Self::new(Weighting::Full)
    }

    fn new(weighting: Weighting) -> Self {
        let empty = DMatrix::zeros(0, 1);
        let weight = WeightMatrix::Diagonal(Vec::new());
        Self { weighting, weight, kronecker: None, observed: empty.clone(), residuals: empty.clone(), weighted: empty }
    }

    fn compute_kronecker_factor(&self, sample: &Sample) -> Option<DMatrix<f64>> {
        let covariance = &sample.moments().covariance;
        match self.weighting {
            _ if sample.layout().is_ordinal() => None,
            Weighting::Generalised | Weighting::Full => {
                Precision::from_covariance(covariance).ok().map(|precision| precision.matrix)
            }
            Weighting::Unweighted => Some(DMatrix::identity(covariance.nrows(), covariance.nrows())),
            Weighting::Diagonal => Some(DMatrix::from_diagonal(&covariance.diagonal().map(f64::recip))),
        }
    }

    /// Whether the estimator is bound to a sample of this shape.
    fn is_bound_to(&self, layout: &Layout) -> bool {
        self.observed.len() == layout.moment_count()
            && !matches!(&self.weight, WeightMatrix::Kronecker(_, operator) if !operator.moments.has_shape(layout))
    }
}

impl Estimator for LeastSquares {
    fn info(&self) -> EstimatorInfo {
        let name = match self.weighting {
            Weighting::Generalised => "GLS",
            Weighting::Unweighted => "ULS",
            Weighting::Diagonal => "DWLS",
            Weighting::Full => "WLS",
        };
        let inverts_covariance = matches!(self.weighting, Weighting::Generalised | Weighting::Full);
        EstimatorInfo::new(name, Family::LeastSquares)
            .with_efficient(inverts_covariance)
            .with_needs_definite(inverts_covariance)
            .with_ordinal(self.weighting != Weighting::Generalised)
            .with_needs_rows(matches!(self.weighting, Weighting::Diagonal | Weighting::Full))
    }

    fn fork(&self) -> Box<dyn Estimator> {
        Box::new(self.clone())
    }

    fn bind(&mut self, sample: &Sample) -> Result<()> {
        self.info().validate_sample(sample)?;
        let layout = sample.layout();
        let kronecker = self.compute_kronecker_factor(sample);
        self.weight = match (self.weighting, &kronecker) {
            (Weighting::Generalised, Some(precision)) => {
                WeightMatrix::Kronecker(precision.clone(), KroneckerOperator::new(layout).into())
            }
            (Weighting::Diagonal, _) => WeightMatrix::Diagonal(compute_reciprocal_variances(sample)?),
            (Weighting::Full, _) => WeightMatrix::Dense(invert_moment_covariance(sample)?.into()),
            _ => WeightMatrix::Diagonal(find_observed_moments(layout).into_iter().map(f64::from).collect()),
        };
        self.kronecker = kronecker;
        for buffer in [&mut self.observed, &mut self.residuals, &mut self.weighted] {
            buffer.resize_vertically_mut(layout.moment_count(), 0.0);
        }
        layout.flatten(sample.moments(), self.observed.as_mut_slice());
        Ok(())
    }

    fn evaluate(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        gradient: Option<&mut Moments>,
    ) -> Result<f64, Infeasible> {
        let layout = sample.layout();
        if !(self.is_bound_to(layout)
            && implied.has_shape(layout)
            && gradient.as_ref().is_none_or(|g| g.has_shape(layout)))
        {
            return Err(Infeasible);
        }
        layout.flatten(implied, self.residuals.as_mut_slice());
        self.residuals -= &self.observed;
        self.weight.apply(layout, &self.residuals, &mut self.weighted);
        let discrepancy = dot(self.residuals.as_slice(), self.weighted.as_slice());
        if let Some(gradient) = gradient {
            // An ordinal item's mean and variance are not moments, so unflattening would not overwrite them.
            gradient.covariance.fill_diagonal(0.0);
            gradient.means.fill(0.0);
            self.weighted *= 2.0;
            layout.unflatten_gradient(self.weighted.as_slice(), gradient);
        }
        if discrepancy.is_finite() { Ok(discrepancy) } else { Err(Infeasible) }
    }

    fn weight(
        &mut self,
        sample: &Sample,
        _implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        validate_directions(sample.layout(), x, out)?;
        self.is_bound_to(sample.layout()).ok_or(Infeasible)?;
        self.weight.apply(sample.layout(), x, out);
        Ok(())
    }

    fn kronecker_weight(&mut self, _sample: &Sample, _implied: &Moments) -> Option<KroneckerWeight<'_>> {
        Some(KroneckerWeight::new(self.kronecker.as_ref()?, self.weighting == Weighting::Generalised))
    }

    fn curvature(
        &mut self,
        sample: &Sample,
        implied: &Moments,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        self.weight(sample, implied, x, out)
    }
}

impl WeightMatrix {
    fn apply(&mut self, layout: &Layout, x: &DMatrix<f64>, out: &mut DMatrix<f64>) {
        let moment_count = x.nrows().max(1);
        let inputs = x.as_slice().chunks_exact(moment_count);
        match self {
            Self::Dense(weight) => multiply(out, 1.0, &**weight, x, 0.0),
            Self::Diagonal(weights) => {
                for (x, out) in inputs.zip(out.as_mut_slice().chunks_exact_mut(moment_count)) {
                    for ((out, x), weight) in out.iter_mut().zip(x).zip(&*weights) {
                        *out = weight * x;
                    }
                }
            }
            Self::Kronecker(precision, operator) => {
                for (x, out) in inputs.zip(out.as_mut_slice().chunks_exact_mut(moment_count)) {
                    operator.apply_weight(layout, precision, x, out);
                }
            }
        }
    }
}

/// Returns, for each moment, whether any row has all of its variables.
fn find_observed_moments(layout: &Layout) -> Vec<bool> {
    let mut unobserved = Moments::zeros(layout);
    for &pair in layout.unobserved_pairs() {
        unobserved.covariance[pair] = 1.0;
    }
    layout.moments().map(|moment| unobserved[moment] == 0.0).collect()
}

/// Returns the indices of the variables of `moment`, the larger first.
fn get_variables(moment: Moment) -> (usize, usize) {
    match moment {
        Moment::Mean(variable) | Moment::Threshold { variable, .. } | Moment::Slope { variable, .. } => {
            (variable, variable)
        }
        Moment::Covariance(i, j) => (i, j),
    }
}

/// Returns each moment that has sampling error, with its index. Those of fixed covariates and unobserved pairs have none.
fn list_random_moments(layout: &Layout) -> Vec<(usize, Moment)> {
    let item_count = layout.variables().len() - layout.fixed_covariates();
    let is_observed = find_observed_moments(layout);
    layout.moments().enumerate().filter(|&(k, moment)| is_observed[k] && get_variables(moment).1 < item_count).collect()
}

fn create_singular_weight_error(sample: &Sample, moment: Moment) -> Error {
    let (i, j) = get_variables(moment);
    let mut items = [j, i].map(|variable| sample.layout().variables()[variable].clone()).to_vec();
    items.dedup();
    SampleError::SingularWeight { items, group: sample.owned_label() }.into()
}

fn compute_reciprocal_variances(sample: &Sample) -> Result<Vec<f64>> {
    let variances = sample.moment_variances()?;
    let covariance = &sample.moments().covariance;
    let mut weights = vec![0.0; variances.len()];
    for (k, moment) in list_random_moments(sample.layout()) {
        let min_variance = match moment {
            // A polychoric correlation on its bound legitimately has almost no variance.
            Moment::Covariance(i, j) if !sample.layout().is_ordinal() => {
                MIN_VARIANCE_RATIO * covariance[(i, i)] * covariance[(j, j)]
            }
            _ => 0.0,
        };
        weights[k] = variances[k].recip();
        if variances[k] <= min_variance || !weights[k].is_finite() {
            return Err(create_singular_weight_error(sample, moment));
        }
    }
    Ok(weights)
}

fn invert_moment_covariance(sample: &Sample) -> Result<DMatrix<f64>> {
    let random_moments = list_random_moments(sample.layout());
    if sample.n() <= random_moments.len() {
        return Err(SampleError::TooFewRowsForWeight {
            rows: sample.n(),
            moments: random_moments.len(),
            group: sample.owned_label(),
        }
        .into());
    }
    let mut factor = sample.moment_covariance()?.clone();
    let reciprocal_variances = compute_reciprocal_variances(sample)?;
    // A moment with zero weight is isolated for the inversion, and its unit variance is removed afterwards.
    let iterate_zero_weight_indices = || (0..reciprocal_variances.len()).filter(|&k| reciprocal_variances[k] == 0.0);
    for k in iterate_zero_weight_indices() {
        isolate_moment(&mut factor, k);
    }
    let failed_pivot = cholesky(&mut factor).err();
    let is_singular = |k: usize| {
        failed_pivot.map_or(factor[(k, k)].powi(2) * reciprocal_variances[k] < MIN_VARIANCE_RATIO, |pivot| pivot == k)
    };
    if let Some(&(_, moment)) = random_moments.iter().find(|&&(k, _)| is_singular(k)) {
        return Err(create_singular_weight_error(sample, moment));
    }
    let mut inverse = into_inverse(factor);
    for k in iterate_zero_weight_indices() {
        inverse[(k, k)] = 0.0;
    }
    Ok(inverse)
}
