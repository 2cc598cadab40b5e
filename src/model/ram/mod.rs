//! The built-in model, which evaluates any parameter table as a reticular action model (RAM).

mod echelon;
mod group;
mod jacobian;
mod link;
mod response_scale;
mod start;
#[cfg(all(test, feature = "csv"))]
mod tests;

use std::any::Any;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Attempt, Derivatives, Model, Start};
use crate::base::error::{Infeasible, Result};
use crate::data::sample::Sample;
use crate::model::parameter_table::{Parameter, ParameterTable};
use crate::moments::{Layout, Moments};
use echelon::EchelonConstraints;
use group::GroupModel;
use start::StartValueBuilder;

/// The [`Model`] of a parameter table.
#[derive(Clone)]
pub(crate) struct RamModel {
    table: Arc<ParameterTable>,
    groups: Vec<GroupModel>,
    echelon_constraints: EchelonConstraints,
    start_value_builder: StartValueBuilder,
}

impl RamModel {
    pub fn new(table: Arc<ParameterTable>) -> Self {
        Self {
            groups: (0..table.groups.len()).map(|group| GroupModel::new(&table, group)).collect(),
            echelon_constraints: EchelonConstraints::new(&table),
            start_value_builder: StartValueBuilder::new(&table),
            table,
        }
    }

    /// Whether the model is a separate, unrestricted exploratory factor analysis in each group.
    pub fn is_unrestricted_efa(&self) -> bool {
        self.start_value_builder.is_unrestricted_efa()
    }

    /// Sets the matrices of `group` from `theta`, and returns that group's model.
    fn update_group(&mut self, theta: &[f64], group: usize) -> Result<&mut GroupModel, Infeasible> {
        self.groups[group].set_theta(&self.table.groups[group], theta)?;
        Ok(&mut self.groups[group])
    }
}

impl Model for RamModel {
    fn layouts(&self) -> &[Layout] {
        &self.table.layouts
    }

    fn parameters(&self) -> &[Parameter] {
        &self.table.parameters
    }

    fn fork(&self) -> Box<dyn Model> {
        Box::new(self.clone())
    }

    fn bind(&mut self, samples: &[Sample]) {
        if self.table.layouts[0].fixed_covariates() > 0 {
            for ((group, rows), sample) in self.groups.iter_mut().zip(&self.table.groups).zip(samples) {
                group.matrices.set_covariates(rows, sample.moments(), 0);
            }
        }
    }

    fn start(&mut self, samples: &[Sample], attempt: Attempt, theta: &mut [f64]) -> Result<Start> {
        let start_samples: Option<Vec<Sample>> =
            self.table.layouts[0].has_levels().then(|| samples.iter().map(Sample::to_start_sample).collect());
        let samples = start_samples.as_deref().unwrap_or(samples);
        self.start_value_builder.compute_start_values(&self.table, &mut self.groups, samples, attempt, theta)
    }

    fn implied(&mut self, theta: &[f64], group: usize, out: &mut Moments) -> Result<(), Infeasible> {
        self.update_group(theta, group)?.compute_implied_moments(out)
    }

    fn group_parameters(&self, group: usize) -> Vec<usize> {
        self.groups[group].parameters.clone()
    }

    fn jacobian(&mut self, theta: &[f64], group: usize, out: &mut DMatrix<f64>) -> Result<(), Infeasible> {
        self.update_group(theta, group)?;
        self.groups[group].compute_jacobian(&self.table.layouts[group], out)
    }

    fn pullback(&mut self, theta: &[f64], group: usize, gradient: &Moments, out: &mut [f64]) -> Result<(), Infeasible> {
        self.update_group(theta, group)?.pullback(gradient, out)
    }

    fn derivatives(&mut self, theta: &[f64], group: usize) -> Option<&Derivatives> {
        self.update_group(theta, group).ok()?.continuous_derivatives()
    }

    fn compute_normal_discrepancy(
        &mut self,
        theta: &[f64],
        group: usize,
        sample: &Sample,
        weight: f64,
        out: &mut [f64],
    ) -> Option<f64> {
        self.update_group(theta, group).ok()?.compute_ml_discrepancy(sample, weight, out)
    }

    fn anchors(&mut self, theta: &[f64], out: &mut Vec<usize>) {
        self.echelon_constraints.select_indices(theta, out);
    }
}

impl dyn Model {
    /// The parameter table, which rotation and standardisation require. Only the built-in model has one.
    pub(crate) fn parameter_table(&self) -> Option<&Arc<ParameterTable>> {
        (self as &dyn Any).downcast_ref().map(|model: &RamModel| &model.table)
    }
}
