//! The studentised statistic's scores as vectors of moments, for data with many missing values and for models that
//! provide only a Jacobian.
//!
//! As in the parent module, uᵢ is the saturated score of row i, A the information of a complete row, and J the
//! expected derivative of the scores in theta. J is exact here, also where values are missing at random.

use nalgebra::{DMatrix, DVector};

use super::{GroupScorer, RowScorer};
use crate::data::sample::Sample;
use crate::estimator::{KroneckerOperator, MaximumLikelihood, compute_row_scores};
use crate::moments::{Layout, Moments};
use crate::numeric::linalg::{multiply, symmetric_transposed_product};
use crate::numeric::matrix::{column, column_mut};

pub(super) struct MomentSpaceScorer<'a> {
    layout: &'a Layout,
    covariance: DMatrix<f64>,
    means: DVector<f64>,
    /// The derivatives of the scores, weighted by the inverse information: A⁻¹J.
    weighted_derivatives: DMatrix<f64>,
    /// The sum of the uᵢ scored so far, as one column.
    score_sum: DMatrix<f64>,
}

impl<'a> MomentSpaceScorer<'a> {
    pub fn from_jacobian(sample: &'a Sample, implied: &Moments, jacobian: &DMatrix<f64>) -> Option<GroupScorer<'a>> {
        let layout = sample.layout();
        let means = if layout.has_means() { &implied.means } else { &sample.row_moments()?.means };
        let derivatives = MaximumLikelihood::compute_score_derivatives(sample, implied, jacobian)?;
        let weighted_derivatives = divide_by_information(layout, &implied.covariance, &derivatives);
        let mut information = DMatrix::zeros(jacobian.ncols(), jacobian.ncols());
        symmetric_transposed_product(&mut information, 1.0, &derivatives, &weighted_derivatives, 0.0);
        let scorer = Self {
            layout,
            covariance: implied.covariance.clone(),
            means: means.clone(),
            weighted_derivatives,
            score_sum: DMatrix::zeros(layout.moment_count(), 1),
        };
        Some(GroupScorer { scorer: Box::new(scorer), information })
    }
}

impl RowScorer for MomentSpaceScorer<'_> {
    fn score_block(&mut self, rows: &DMatrix<f64>, kernel: &mut DMatrix<f64>, scores: &mut DMatrix<f64>) -> Option<()> {
        let saturated_scores =
            compute_row_scores(self.layout, &self.covariance, self.means.as_slice(), rows, 0..rows.nrows(), None)?;
        multiply(scores, 1.0, &saturated_scores, &self.weighted_derivatives, 0.0);
        let score_columns = saturated_scores.transpose();
        let weighted_columns = divide_by_information(self.layout, &self.covariance, &score_columns);
        symmetric_transposed_product(kernel, 1.0, &score_columns, &weighted_columns, 0.0);
        self.score_sum += score_columns.column_sum();
        Some(())
    }

    fn sum_kernel(&mut self, _: usize) -> f64 {
        divide_by_information(self.layout, &self.covariance, &self.score_sum).dot(&self.score_sum)
    }
}

/// Returns A⁻¹ times `gradients`, whose columns are flat gradients (G, g): 2ΣGΣ in the covariances and Σg in the means.
pub(super) fn divide_by_information(
    layout: &Layout,
    covariance: &DMatrix<f64>,
    gradients: &DMatrix<f64>,
) -> DMatrix<f64> {
    let mut operator = KroneckerOperator::new(layout);
    let mut directions = DMatrix::zeros(gradients.nrows(), gradients.ncols());
    for index in 0..gradients.ncols() {
        operator.apply_gamma(layout, covariance, column(gradients, index), column_mut(&mut directions, index));
    }
    directions
}
