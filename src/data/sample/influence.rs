//! The sampling covariance Γ of the moments, from each case's influence on them.

use std::ops::Range;

use nalgebra::DMatrix;

use super::columns::{centre_rows, scale_rows, split_rows_for_width};
use super::ordinal::OrdinalMoments;
use super::{RawData, Sample, SampleKind, ScoreProducts, SharedTotals};
use crate::base::error::{Error, Result, SampleError};
use crate::base::limits;
use crate::moments::{Layout, Moment, Moments, compute_covariate_slopes};
use crate::numeric::linalg::{dot, gram, multiply};
use crate::numeric::matrix::{column, column_mut};

impl Sample {
    /// A row zᵢ for each case in `rows` and a column for each moment, such that Γ = Σ zᵢzᵢᵀ / n. In a complex sample, Γ
    /// is instead the design covariance of Σ wᵢzᵢ over n, for the [`weights`](Self::weights) w.
    ///
    /// With fixed covariates it is the influence that remains when their moments are fixed. `None`
    /// without rows, for incomplete continuous or imputed data, or if `rows` reaches past the last case.
    pub fn influence(&self, rows: Range<usize>) -> Option<DMatrix<f64>> {
        if !self.contains_range(&rows) {
            return None;
        }
        let raw = self.raw.as_ref()?;
        match &raw.kind {
            SampleKind::Complete(estimates) => {
                compute_continuous_influence(raw.cases.rows(), rows, estimates, &self.layout)
            }
            SampleKind::Incomplete { .. } | SampleKind::Ordinal { between: Some(_), .. } => None,
            SampleKind::Ordinal { codes, estimates, between: None } => Some(estimates.compute_influence(codes, rows)),
        }
    }

    /// Γ, the asymptotic covariance matrix of √n times the moments, without assuming normality.
    ///
    /// # Errors
    /// Without rows, for incomplete continuous data, or past [`limits::MOMENTS`].
    pub fn moment_covariance(&self) -> Result<&DMatrix<f64>> {
        self.get_influence_products().map(|products| &products.within)
    }

    /// The terms of the covariance of the moments with those of other groups, if there are any.
    pub(crate) fn shared_influence(&self) -> Option<&SharedTotals> {
        self.design().filter(|design| design.links_groups())?;
        self.get_influence_products().ok()?.shared.as_ref()
    }

    fn get_influence_products(&self) -> Result<&ScoreProducts> {
        let raw = self.require_complete_raw_data()?;
        let count = self.layout.moment_count();
        Error::check_limit("sample moments for this estimator", count, limits::MOMENTS)?;
        Ok(raw.moment_covariance.get_or_init(|| {
            if let SampleKind::Ordinal { codes, estimates, between: Some(between) } = &raw.kind {
                let mut covariance = compute_within_covariance(codes, estimates);
                between.covariance().add_to(&mut covariance);
                return ScoreProducts { within: covariance, shared: None };
            }
            let covariance = raw.cases.sum_score_products(count, 1.0 / self.n as f64, |range, scores| {
                *scores = self.influence(range)?;
                Some(())
            });
            covariance.unwrap_or_else(|| ScoreProducts { within: DMatrix::zeros(count, count), shared: None })
        }))
    }

    /// The diagonal of Γ, computed without the rest of it. It reflects sampling weights, but no clusters or strata.
    ///
    /// # Errors
    /// Without rows, or for incomplete continuous data.
    pub fn moment_variances(&self) -> Result<&[f64]> {
        let raw = self.require_complete_raw_data()?;
        Ok(raw.moment_variances.get_or_init(|| {
            let weights = raw.cases.weights();
            if let (SampleKind::Ordinal { estimates, between, .. }, []) = (&raw.kind, weights) {
                let mut variances = estimates.moment_variances();
                if let Some(between) = between {
                    for (moment, variance) in variances.iter_mut().enumerate() {
                        *variance += between.covariance().compute_variance(moment);
                    }
                }
                return variances;
            }
            let mut variances = vec![0.0; self.layout.moment_count()];
            for range in split_rows_for_width(0..self.n, variances.len()) {
                let Some(mut block) = self.influence(range.clone()) else { continue };
                if !weights.is_empty() {
                    scale_rows(&mut block, &weights[range]);
                }
                for (k, variance) in variances.iter_mut().enumerate() {
                    *variance += dot(column(&block, k), column(&block, k)) / self.n as f64;
                }
            }
            variances
        }))
    }

    /// Whether `rows` is a range of this sample's cases.
    pub(crate) fn contains_range(&self, rows: &Range<usize>) -> bool {
        rows.start <= rows.end && rows.end <= self.n
    }

    /// Returns an error that names the incomplete items if continuous data have missing values.
    pub(crate) fn require_complete(&self) -> Result<()> {
        let Some(rows) = self.patterns().and(self.rows()) else { return Ok(()) };
        let names = self.layout.variables().iter().enumerate();
        let items = names.filter(|&(j, _)| column(rows, j).iter().any(|value| value.is_nan()));
        Err(SampleError::MissingValues { items: items.map(|(_, name)| name.clone()).collect() }.into())
    }

    fn require_complete_raw_data(&self) -> Result<&RawData> {
        self.require_complete()?;
        let create_error = || SampleError::RawDataNeeded { purpose: "the covariance of the moments".into() }.into();
        self.raw.as_deref().ok_or_else(create_error)
    }
}

/// The complete-data Γ of an imputed sample: the correlations of the influences in the stacked tables of `codes`,
/// with the variances that `estimates` has from all tables.
fn compute_within_covariance(codes: &DMatrix<f64>, estimates: &OrdinalMoments) -> DMatrix<f64> {
    let variances = estimates.moment_variances();
    let count = variances.len();
    let mut covariance = DMatrix::zeros(count, count);
    for rows in split_rows_for_width(0..codes.nrows(), count) {
        gram(&mut covariance, 1.0, &estimates.compute_influence(codes, rows), 1.0);
    }
    let get_scale = |k: usize| if covariance[(k, k)] > 0.0 { (variances[k] / covariance[(k, k)]).sqrt() } else { 0.0 };
    let scales: Vec<f64> = (0..count).map(get_scale).collect();
    for k in 0..count {
        let entries = column_mut(&mut covariance, k);
        for (entry, scale) in entries.iter_mut().zip(&scales) {
            *entry *= scale * scales[k];
        }
        entries[k] = variances[k];
    }
    covariance
}

/// The deviations of each case's products from their means (Browne, 1984), minus the same for its
/// predictions from any fixed covariates.
fn compute_continuous_influence(
    rows: &DMatrix<f64>,
    range: Range<usize>,
    estimates: &Moments,
    layout: &Layout,
) -> Option<DMatrix<f64>> {
    let deviations = centre_rows(rows, range, estimates.means.as_slice());
    let mut influence = DMatrix::zeros(deviations.nrows(), layout.moment_count());
    add_products(&mut influence, 1.0, &deviations, &estimates.covariance, layout);
    if let covariate_count @ 1.. = layout.fixed_covariates() {
        let item_count = layout.variables().len() - covariate_count;
        let covariate_rows = estimates.covariance.rows(item_count, covariate_count);
        let mut slopes = compute_covariate_slopes(&estimates.covariance, covariate_count)?;
        // Exactly the identity, so that the covariates' own moments get exactly no influence.
        slopes.columns_mut(item_count, covariate_count).fill_with_identity();
        let mut predictions = DMatrix::zeros(deviations.nrows(), item_count + covariate_count);
        multiply(&mut predictions, 1.0, &deviations.columns(item_count, covariate_count).into_owned(), &slopes, 0.0);
        add_products(&mut influence, -1.0, &predictions, &covariate_rows.tr_mul(&slopes), layout);
    }
    Some(influence)
}

/// Adds to `influence` `sign` times each case's `deviations` (for means) and their products minus `covariance`.
fn add_products(
    influence: &mut DMatrix<f64>,
    sign: f64,
    deviations: &DMatrix<f64>,
    covariance: &DMatrix<f64>,
    layout: &Layout,
) {
    for (k, moment) in layout.moments().enumerate() {
        let entries = column_mut(influence, k).iter_mut();
        match moment {
            Moment::Mean(i) => {
                for (entry, value) in entries.zip(column(deviations, i)) {
                    *entry += sign * value;
                }
            }
            Moment::Covariance(i, j) => {
                let mean = covariance[(i, j)];
                let factors = column(deviations, i).iter().zip(column(deviations, j));
                for (entry, (a, b)) in entries.zip(factors) {
                    *entry += sign * (a * b - mean);
                }
            }
            Moment::Threshold { .. } | Moment::Slope { .. } => {}
        }
    }
}
