//! A parameter table with its estimates.

use std::sync::Arc;

use super::{ParameterTable, RamMatrices};
use crate::base::error::Infeasible;
use crate::moments::Moments;

/// A parameter table with its estimates, before rotation.
#[derive(Debug, Clone)]
pub(crate) struct Solution {
    pub table: Arc<ParameterTable>,
    pub theta: Vec<f64>,
    /// The sample moments of each group's covariates.
    pub covariates: Vec<Moments>,
}

impl Solution {
    /// A group's matrices conditional on any covariates that are conditioned on.
    pub fn conditional_form(&self, group: usize) -> Result<RamMatrices, Infeasible> {
        self.form_with(group, self.table.layouts[group].fixed_covariates() > 0)
    }

    /// A group's matrices, with the covariates' moments set to those of the sample.
    pub fn form(&self, group: usize) -> Result<RamMatrices, Infeasible> {
        self.form_with(group, true)
    }

    fn form_with(&self, group: usize, has_random_covariates: bool) -> Result<RamMatrices, Infeasible> {
        let mut matrices = RamMatrices::new(&self.table, group);
        let rows = &self.table.groups[group];
        if has_random_covariates {
            matrices.set_covariates(rows, &self.covariates[group], self.table.covariates().start);
        }
        matrices.set_theta(rows, &self.theta)?;
        matrices.update_covariances();
        Ok(matrices)
    }
}
