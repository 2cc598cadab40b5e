//! The expected and the observed information in the moments, applied to directions.
//!
//! With P = Σ⁻¹, a direction (E, d) in the covariances and means is first mapped to A = PEP and b = Pd. Half the
//! complete-data Hessian then maps it to sym(A(½I + XP) + b(Pr)ᵀ) and b + Ar, where X is the scatter minus Σ and r the
//! mean residual; both have the expectation zero. The missing information is subtracted from the result.

use nalgebra::{DMatrix, DVector};

use super::MaximumLikelihood;
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::data::sample::incomplete::{LANES, Lanes, MissingInformation};
use crate::estimator::kronecker::KroneckerOperator;
use crate::estimator::validate_directions;
use crate::moments::Moments;
use crate::numeric::linalg::multiply;
use crate::numeric::matrix::{column, column_mut};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum InformationKind {
    /// Conditional on the patterns of missing values.
    Expected,
    Observed,
}

impl MaximumLikelihood {
    /// Sets `out` to the information at the cached point times `x`.
    pub(super) fn apply_information(
        &self,
        kind: InformationKind,
        sample: &Sample,
        x: &DMatrix<f64>,
        out: &mut DMatrix<f64>,
    ) -> Result<(), Infeasible> {
        let layout = sample.layout();
        let precision = &self.precision.matrix;
        validate_directions(layout, x, out)?;
        let mut operator = KroneckerOperator::new(layout);
        let missing_information =
            sample.patterns().map(|(patterns, _)| MissingInformation { patterns, expectation: &self.expectation });
        let adjustment = match (kind, &missing_information) {
            (InformationKind::Observed, _) => InformationAdjustment::Residuals {
                scatter: &self.scatter_residual * precision,
                residual: &self.mean_residual,
                weighted_residual: precision * &self.mean_residual,
            },
            (InformationKind::Expected, Some(missing_information)) => InformationAdjustment::MissingValues(
                precision * missing_information.compute_mean_conditional_covariance(),
            ),
            (InformationKind::Expected, None) => {
                for k in 0..x.ncols() {
                    operator.apply_weight(layout, precision, column(x, k), column_mut(out, k));
                }
                return Ok(());
            }
        };

        let p = precision.nrows();
        let entry_count = if missing_information.is_some() { p * (p + 1) } else { 0 };
        let mut directions = vec![[0.0; LANES]; entry_count];
        let mut missing_terms = vec![[0.0; LANES]; entry_count];
        let mut result = Moments::zeros(layout);
        let mut missing_term_values = vec![0.0; x.nrows()];
        for first in (0..x.ncols()).step_by(LANES) {
            let batch = first..x.ncols().min(first + LANES);
            for (lane, k) in batch.clone().enumerate() {
                operator.transform_direction(layout, precision, column(x, k));
                adjustment.apply(&operator.moments, &mut result);
                layout.flatten_gradient(&result, column_mut(out, k));
                write_lane(&mut directions, lane, &operator.moments);
            }
            let Some(missing_information) = &missing_information else { continue };
            missing_terms.fill([0.0; LANES]);
            missing_information.add_pattern_part(&directions, &mut missing_terms);
            if kind == InformationKind::Observed {
                missing_information.add_row_part(&directions, &mut missing_terms);
            }
            // For the expected information the adjustment has subtracted this part twice.
            let sign = if kind == InformationKind::Observed { -1.0 } else { 1.0 };
            for (lane, k) in batch.enumerate() {
                read_lane(&missing_terms, lane, &mut operator.moments);
                operator.transform_moments(precision);
                layout.flatten_gradient(&operator.moments, &mut missing_term_values);
                for (entry, term) in column_mut(out, k).iter_mut().zip(&missing_term_values) {
                    *entry += sign * term;
                }
            }
        }
        Ok(())
    }
}

/// The terms that are added to (½A, b) by products with p × p matrices.
enum InformationAdjustment<'a> {
    /// XP, r and Pr.
    Residuals { scatter: DMatrix<f64>, residual: &'a DVector<f64>, weighted_residual: DVector<f64> },
    /// PV̄, where V̄ is the mean conditional covariance matrix of the missing values.
    MissingValues(DMatrix<f64>),
}

impl InformationAdjustment<'_> {
    fn apply(&self, direction: &Moments, result: &mut Moments) {
        let has_means = !direction.means.is_empty();
        result.copy_from(direction);
        match self {
            Self::Residuals { scatter, residual, weighted_residual } => {
                multiply(&mut result.covariance, 1.0, &direction.covariance, scatter, 0.5);
                if has_means {
                    result.covariance.ger(1.0, &direction.means, weighted_residual, 1.0);
                    multiply(&mut result.means, 1.0, &direction.covariance, *residual, 1.0);
                }
            }
            Self::MissingValues(product) => {
                multiply(&mut result.covariance, -1.0, product, &direction.covariance, 0.5);
                multiply(&mut result.means, -1.0, product, &direction.means, 1.0);
            }
        }
        // Flattening reads the lower triangle only.
        for j in 0..result.covariance.ncols() {
            for i in j + 1..result.covariance.nrows() {
                result.covariance[(i, j)] = 0.5 * (result.covariance[(i, j)] + result.covariance[(j, i)]);
            }
        }
    }
}

fn write_lane(entries: &mut [Lanes], lane: usize, direction: &Moments) {
    let p = direction.covariance.nrows();
    for (i, row) in entries.chunks_exact_mut(p + 1).enumerate() {
        for (entry, &value) in row.iter_mut().zip(column(&direction.covariance, i)) {
            entry[lane] = value;
        }
        row[p][lane] = direction.means[i];
    }
}

/// Reads `direction` from `lane`, keeping the symmetric part of its covariance matrix.
fn read_lane(entries: &[Lanes], lane: usize, direction: &mut Moments) {
    let p = direction.covariance.nrows();
    for i in 0..p {
        for j in 0..=i {
            let value = 0.5 * (entries[i * (p + 1) + j][lane] + entries[j * (p + 1) + i][lane]);
            direction.covariance[(i, j)] = value;
            direction.covariance[(j, i)] = value;
        }
        direction.means[i] = entries[i * (p + 1) + p][lane];
    }
}
