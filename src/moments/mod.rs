//! Means, thresholds and covariances: a model implies [`Moments`], and an estimator compares them with the sample's.

pub(crate) mod exact_fit;
mod labelled;
mod layout;
mod levels;
pub(crate) mod pooled_test;
mod regression;
pub(crate) mod statistics;

pub use labelled::LabelledMatrix;
pub use layout::{Layout, Moment};
pub use levels::ClusterLevel;
pub(crate) use levels::{BETWEEN_SUFFIX, LevelColumns, LevelMoments, strip_level_suffix};
pub(crate) use pooled_test::PooledTest;
pub(crate) use regression::{CovariateRegression, compute_covariate_slopes};
pub(crate) use statistics::{
    Convention, Corrected, Family, FitStatistics, GroupStatistics, LevelStatistics, LevelTest, Scaling, Test,
};

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

/// The distance from the sample's value, in standard deviations, within which a threshold or mean counts as free.
pub(crate) const REPRODUCTION_TOLERANCE: f64 = 1e-3;

/// The moments of one group's observed variables, in the sample or as a model implies them.
///
/// An ordinal variable represents its latent response, which has mean 0 and variance 1. Where the
/// [`Layout`] conditions on covariates, means are intercepts and covariances are residual ones.
///
/// The same type holds the gradient of a discrepancy F. Then `covariance` is the symmetric G with
/// dF = tr(G dΣ), and the other fields are ordinary partial derivatives.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Moments {
    /// The covariance matrix, with both triangles filled.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub covariance: DMatrix<f64>,
    /// One mean per variable, or none without a mean structure.
    pub means: DVector<f64>,
    /// The thresholds of the ordinal variables, variable by variable.
    pub thresholds: DVector<f64>,
    /// The regressions of the variables (rows) on the covariates that are conditioned on (columns).
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub slopes: DMatrix<f64>,
}

impl Moments {
    /// Zeros in the shape of `layout`.
    pub fn zeros(layout: &Layout) -> Self {
        let p = layout.variables().len();
        Self {
            covariance: DMatrix::zeros(p, p),
            means: DVector::zeros(if layout.has_means() { p } else { 0 }),
            thresholds: DVector::zeros(layout.threshold_counts().iter().sum()),
            slopes: DMatrix::zeros(p, layout.conditioned_on().len()),
        }
    }

    /// A covariance matrix and nothing else.
    pub fn from_covariance(covariance: DMatrix<f64>) -> Self {
        let slopes = DMatrix::zeros(covariance.nrows(), 0);
        Self { covariance, means: DVector::zeros(0), thresholds: DVector::zeros(0), slopes }
    }

    /// Returns the shift of each variable's intercept that makes these implied moments agree with `sample` where the
    /// covariates equal `centre`.
    ///
    /// With a diagonal weight, free thresholds and means equal the sample's, which refer to covariates of zero and to
    /// the sample's slopes. If `centre` is far from zero, other slopes would move the predictions far from the data.
    /// The shift is 0 for an intercept that the model restricts, or that a full weight matrix has moved.
    pub(crate) fn compute_intercept_shifts(
        &self,
        sample: &Self,
        layout: &Layout,
        centre: &DVector<f64>,
    ) -> DVector<f64> {
        let mut shifts = (&sample.slopes - &self.slopes) * centre;
        for moment in layout.moments() {
            if let Moment::Mean(variable) | Moment::Threshold { variable, .. } = moment
                && (self[moment] - sample[moment]).abs()
                    > REPRODUCTION_TOLERANCE * sample.covariance[(variable, variable)].sqrt()
            {
                shifts[variable] = 0.0;
            }
        }
        shifts
    }

    /// Returns the mean squared difference between these covariances and the `implied` ones, standardised by these
    /// standard deviations. Each distinct entry counts once.
    pub(crate) fn compute_mean_square_residual(&self, implied: &Self) -> f64 {
        let p = self.covariance.nrows();
        let mut sum = 0.0;
        for j in 0..p {
            for i in j..p {
                let residual = self.covariance[(i, j)] - implied.covariance[(i, j)];
                sum += residual * residual / (self.covariance[(i, i)] * self.covariance[(j, j)]);
            }
        }
        sum / (p * (p + 1) / 2) as f64
    }

    /// Whether it can be indexed by every moment of `layout`, and holds nothing more.
    pub(crate) fn has_shape(&self, layout: &Layout) -> bool {
        let p = layout.variables().len();
        self.covariance.shape() == (p, p)
            && self.means.len() == if layout.has_means() { p } else { 0 }
            && self.thresholds.len() == layout.threshold_counts().iter().sum::<usize>()
            && self.slopes.shape() == (p, layout.conditioned_on().len())
    }

    /// Describes the dimensions for an error message, as in "a 9 x 9 covariance matrix and 9 means".
    pub(crate) fn describe_shape(&self) -> String {
        let (row_count, column_count) = self.covariance.shape();
        let mut parts =
            vec![format!("a {row_count} x {column_count} covariance matrix"), format!("{} means", self.means.len())];
        for (count, name) in [(self.thresholds.len(), "thresholds"), (self.slopes.len(), "slopes")] {
            if count > 0 {
                parts.push(format!("{count} {name}"));
            }
        }
        parts.join(" and ")
    }

    /// Copies the values of `other`, which must have the same shape, without allocating.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        for (to, from) in self.parts_mut().into_iter().zip(other.parts()) {
            to.copy_from_slice(from);
        }
    }

    /// Returns the mean of one or more `terms` of one shape.
    pub(crate) fn compute_mean<'a>(mut terms: impl ExactSizeIterator<Item = &'a Self>) -> Self {
        let count = terms.len() as f64;
        let mut mean = terms.next().expect("there is at least one term").clone();
        for term in terms {
            for (sums, values) in mean.parts_mut().into_iter().zip(term.parts()) {
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum += value;
                }
            }
        }
        for value in mean.parts_mut().into_iter().flatten() {
            *value /= count;
        }
        mean
    }

    /// Sets every value to zero.
    pub(crate) fn clear(&mut self) {
        for part in self.parts_mut() {
            part.fill(0.0);
        }
    }

    /// Multiplies every value by `factor`.
    pub(crate) fn scale(&mut self, factor: f64) {
        for part in self.parts_mut() {
            for value in part.iter_mut() {
                *value *= factor;
            }
        }
    }

    pub(crate) fn parts(&self) -> [&[f64]; 4] {
        [self.covariance.as_slice(), self.means.as_slice(), self.thresholds.as_slice(), self.slopes.as_slice()]
    }

    fn parts_mut(&mut self) -> [&mut [f64]; 4] {
        [
            self.covariance.as_mut_slice(),
            self.means.as_mut_slice(),
            self.thresholds.as_mut_slice(),
            self.slopes.as_mut_slice(),
        ]
    }
}

impl std::ops::Index<Moment> for Moments {
    type Output = f64;

    fn index(&self, moment: Moment) -> &f64 {
        match moment {
            Moment::Mean(i) => &self.means[i],
            Moment::Threshold { position, .. } => &self.thresholds[position],
            Moment::Slope { variable, covariate } => &self.slopes[(variable, covariate)],
            Moment::Covariance(i, j) => &self.covariance[(i, j)],
        }
    }
}
