//! The pooled estimates, and their standard errors and covariances by Rubin's rules.

use nalgebra::DMatrix;

use super::Pooling;
use crate::analysis::estimates::EstimateCalculator;
use crate::analysis::{BlockRotation, Estimate, Fit, ParameterEstimate};
use crate::base::error::{Error, Result};
use crate::model::parameter_table::{ParameterValue, Solution};
use crate::moments::{LabelledMatrix, Moments};
use crate::numeric::rubin::compute_mean;

impl Pooling {
    /// Returns a solution and its rotations whose rotated values are the means of the tables' rotated values.
    ///
    /// Any T with TTᵀ equal to the mean factor correlations serves as the rotation, and theta is then the mean values
    /// rotated by T⁻¹.
    pub(super) fn pool_solutions(&self) -> Result<(Solution, Vec<BlockRotation>)> {
        let first = &self.tables[0];
        let solutions = self.tables.iter().map(Fit::solution).collect::<Result<Vec<_>>>()?;
        let mut solution = solutions[0].clone();
        for (group, covariates) in solution.covariates.iter_mut().enumerate() {
            *covariates = Moments::compute_mean(solutions.iter().map(|solution| &solution.covariates[group]));
        }
        assign_theta(&mut solution, |group, row| {
            compute_mean(self.tables.iter().map(|table| table.groups[group].parameters[row].estimate.value))
        });
        if first.rotations.is_empty() {
            return Ok((solution, Vec::new()));
        }

        let mut rotations = first.rotations.clone();
        let mut inverse_rotations = first.rotations.clone();
        for (set, (rotation, inverse)) in rotations.iter_mut().zip(&mut inverse_rotations).enumerate() {
            let tables = || self.tables.iter().map(|table| &table.rotations[set].rotated);
            let rotated = &mut rotation.rotated;
            rotated.loadings = compute_mean_matrix(tables().map(|table| &table.loadings));
            rotated.correlations = compute_mean_matrix(tables().map(|table| &table.correlations));
            let create_error =
                || Error::argument("rotation", "the mean factor correlations of the tables are singular");
            let root = rotated.correlations.clone().cholesky().ok_or_else(create_error)?.unpack();
            rotated.transformation = root.clone().try_inverse().ok_or_else(create_error)?;
            inverse.rotated.transformation = root;
        }
        let unrotated = EstimateCalculator::new(&solution, None, first.rotation_options())?
            .compute_estimates(&inverse_rotations, first.n());
        assign_theta(&mut solution, |group, row| unrotated.groups[group].parameters[row].estimate.value);
        Ok((solution, rotations))
    }

    /// Adds the standard errors to `fit`, which has the pooled solution. Derived variances and standardised values keep
    /// the values that follow from that solution.
    pub(super) fn pool_estimates(&self, fit: &mut Fit) -> Result<()> {
        let parameter_table = &self.tables[0].solution()?.table;
        for (group, (group_fit, rows)) in fit.groups.iter_mut().zip(&parameter_table.groups).enumerate() {
            for (index, (parameter, row)) in group_fit.parameters.iter_mut().zip(rows).enumerate() {
                let implied_value = parameter.estimate.value;
                let tables: Vec<_> = self.tables.iter().map(|table| &table.groups[group].parameters[index]).collect();
                pool_parameter(parameter, &tables);
                if row.value == ParameterValue::Derived {
                    parameter.estimate.value = implied_value;
                }
            }
        }
        fit.defined.retain_mut(|parameter| {
            let tables =
                self.tables.iter().map(|table| table.defined.iter().find(|other| other.term == parameter.term));
            let Some(tables) = tables.collect::<Option<Vec<_>>>() else { return false };
            pool_parameter(parameter, &tables);
            true
        });
        Ok(())
    }

    /// Returns W̄ + (1 + 1/m)B for the free parameters.
    pub(in crate::analysis::fit) fn pool_parameter_covariances(&self) -> Result<LabelledMatrix> {
        let mut total = self.tables[0].parameter_covariance()?;
        for table in &self.tables[1..] {
            let within = table.parameter_covariance()?;
            if within.rows != total.rows {
                let message = "the covariance matrix of the estimates is undefined, since the tables differ in their \
                    free parameters";
                return Err(Error::argument("fit", message));
            }
            total.values += within.values;
        }
        let free_rows = self.tables.iter().flat_map(|table| table.parameters().into_iter().filter(|row| row.free));
        let values = free_rows.map(|row| row.estimate.value).collect();
        let mut deviations = DMatrix::from_vec(total.rows.len(), self.tables.len(), values);
        let means = deviations.column_mean();
        for mut column in deviations.column_iter_mut() {
            column -= &means;
        }
        let table_count = self.tables.len() as f64;
        let between_weight = (1.0 + table_count.recip()) / (table_count - 1.0);
        total.values.gemm(between_weight, &deviations, &deviations.transpose(), table_count.recip());
        Ok(total)
    }
}

/// Sets each element of theta to `get_value(group, row)` of a row that it is the value of.
fn assign_theta(solution: &mut Solution, get_value: impl Fn(usize, usize) -> f64) {
    for (group, rows) in solution.table.groups.iter().enumerate() {
        for (row_index, row) in rows.iter().enumerate() {
            if let ParameterValue::Free(index) = row.value {
                solution.theta[index] = get_value(group, row_index);
            }
        }
    }
}

/// Returns the mean of one or more matrices of one shape.
fn compute_mean_matrix<'a>(matrices: impl ExactSizeIterator<Item = &'a DMatrix<f64>>) -> DMatrix<f64> {
    let count = matrices.len() as f64;
    matrices.sum::<DMatrix<f64>>() / count
}

/// Replaces the estimate of `parameter` with the pooled one of `tables`, and adds its standardised standard error.
fn pool_parameter(parameter: &mut ParameterEstimate, tables: &[&ParameterEstimate]) {
    parameter.free = tables.iter().any(|table| table.free);
    parameter.estimate = Estimate::pool(&tables.iter().map(|table| table.estimate).collect::<Vec<_>>());
    let estimates: Vec<Estimate> = tables.iter().filter_map(|table| table.standardised).collect();
    if let Some(standardised) = &mut parameter.standardised
        && estimates.len() > 1
    {
        let pooled = Estimate::pool(&estimates);
        // A structural zero of the rotation stays exact.
        *standardised = if pooled.value == 0.0 { pooled } else { Estimate { value: standardised.value, ..pooled } };
    }
}
