//! One group's sample description and residuals, which do not depend on the rotation.

use nalgebra::DMatrix;

use crate::data::sample::{Coverage, Sample};
use crate::moments::{LabelledMatrix, Moments};

/// The part of a [`GroupFit`](crate::analysis::GroupFit) that all rotations share. Its getters document the fields.
#[derive(Debug, PartialEq)]
pub(crate) struct GroupSummary {
    pub label: Option<String>,
    pub n: usize,
    pub coverage: Option<Coverage>,
    pub categories: Vec<Vec<f64>>,
    pub had_rows: bool,
    pub sample_means: Vec<f64>,
    pub residuals: LabelledMatrix,
    pub correlation_residuals: Option<LabelledMatrix>,
    pub mean_residuals: Vec<f64>,
}

impl GroupSummary {
    pub(in crate::analysis) fn new(sample: &Sample, implied: &Moments) -> Self {
        let moments = sample.moments();
        let names = sample.layout().variables();
        let correlation_residuals = try_convert_to_correlations(&moments.covariance)
            .zip(try_convert_to_correlations(&implied.covariance))
            .map(|(sample, implied)| LabelledMatrix::new_square(names, sample - implied));
        Self {
            label: sample.label().map(str::to_owned),
            n: sample.n(),
            coverage: if sample.is_complete() { None } else { sample.coverage() },
            categories: (0..names.len()).map(|variable| sample.categories(variable).to_vec()).collect(),
            had_rows: sample.rows().is_some() || sample.two_level().is_some(),
            sample_means: sample.row_moments().unwrap_or(moments).means.as_slice().to_vec(),
            residuals: LabelledMatrix::new_square(names, &moments.covariance - &implied.covariance),
            correlation_residuals,
            mean_residuals: (&moments.means - &implied.means).data.into(),
        }
    }

    /// The patterns of missing values, if there are any.
    pub fn coverage(&self) -> Option<&Coverage> {
        self.coverage.as_ref()
    }
}

/// Converts `covariance` to a correlation matrix, if all its variances are positive.
pub(crate) fn try_convert_to_correlations(covariance: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    covariance
        .diagonal()
        .iter()
        .all(|&variance| variance > 0.0)
        .then(|| crate::data::sample::to_correlations(covariance))
}
