//! Residual variances of ordinal mediators under the delta parameterization.
//!
//! The latent response of an ordinal variable m has the variance 1/δₘ², given the covariates. If m predicts other
//! variables, its residual variance ψₘ enters their moments, so it must be derived before they are. With R the total
//! effects among sources and v the mediators' variances at ψ = 0, the residual variances solve the linear system
//!
//! ```text
//! Qψ = δ⁻² − v,    Qₘₖ = Rₘₖ²
//! ```
//!
//! The same Q⁻¹ maps a change of the right-hand side to the change of ψ.

use nalgebra::{DMatrix, DVector};

use super::inverse::invert_identity_minus;
use super::{ParameterValue, RamEntry, TableRow};
use crate::base::error::Infeasible;

/// An ordinal variable with a derived residual variance and an outgoing path.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mediator {
    pub variable: usize,
    /// Its index among the sources.
    pub column: usize,
    /// The index of the row of its residual variance.
    pub row: usize,
}

#[derive(Debug, Clone)]
pub(crate) struct MediatorSystem {
    pub mediators: Vec<Mediator>,
    /// The inverse Q⁻¹ of the system's matrix, and its solution ψ, as of the last call to `solve`.
    pub inverse: DMatrix<f64>,
    pub residual_variances: DVector<f64>,
    /// I − Q.
    complement: DMatrix<f64>,
    right_side: DVector<f64>,
}

impl MediatorSystem {
    /// `columns` has each variable's index among the sources.
    pub fn new(rows: &[TableRow], columns: &[Option<usize>]) -> Self {
        let to_mediator = |(index, row): (usize, &TableRow)| {
            let variable = row.entry.variance_variable()?;
            let column = columns[variable]?;
            let is_predictor =
                rows.iter().any(|row| matches!(row.entry, RamEntry::Path { from, .. } if from == variable));
            is_predictor.then_some(Mediator { variable, column, row: index })
        };
        let derived_rows = rows.iter().enumerate().filter(|(_, row)| row.value == ParameterValue::Derived);
        let mediators: Vec<Mediator> = derived_rows.filter_map(to_mediator).collect();
        let count = mediators.len();
        Self {
            mediators,
            inverse: DMatrix::zeros(count, count),
            residual_variances: DVector::zeros(count),
            complement: DMatrix::zeros(count, count),
            right_side: DVector::zeros(count),
        }
    }

    pub fn contains_row(&self, row: usize) -> bool {
        self.mediators.iter().any(|mediator| mediator.row == row)
    }

    /// Solves for ψ and writes it to the diagonal of `disturbances`. The sources in `conditioned_columns` are constant.
    pub fn solve(
        &mut self,
        source_effects: &DMatrix<f64>,
        disturbances: &mut DMatrix<f64>,
        scales: &[f64],
        conditioned_columns: &[usize],
    ) -> Result<(), Infeasible> {
        for mediator in &self.mediators {
            disturbances[(mediator.column, mediator.column)] = 0.0;
        }
        for (m, mediator) in self.mediators.iter().enumerate() {
            let effects = source_effects.row(mediator.column);
            let random_sources =
                (0..effects.len()).filter(|&source| effects[source] != 0.0 && !conditioned_columns.contains(&source));
            let variance: f64 =
                random_sources.map(|source| effects[source] * effects.tr_dot(&disturbances.column(source))).sum();
            self.right_side[m] = scales[mediator.variable].powi(-2) - variance;
            for (k, other) in self.mediators.iter().enumerate() {
                self.complement[(m, k)] = f64::from(m == k) - effects[other.column].powi(2);
            }
        }
        invert_identity_minus(&self.complement, &mut self.inverse)?;
        self.residual_variances.gemv(1.0, &self.inverse, &self.right_side, 0.0);
        for (mediator, &variance) in self.mediators.iter().zip(&self.residual_variances) {
            disturbances[(mediator.column, mediator.column)] = variance;
        }
        Ok(())
    }
}
