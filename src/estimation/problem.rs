//! The estimation problem: the mean discrepancy of a model from its samples, as a function of theta.

use super::{Discrepancy, Information};
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::model::{Model, Start};
use crate::moments::Moments;

/// The shortcuts that are valid for a [`Problem`]. Code that adds a prior, a penalty or a constraint to the function
/// turns off those that it invalidates.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Capabilities {
    /// [`Model::compute_normal_discrepancy`] may replace the estimator, as it does for a model in factor form.
    pub factor_form: bool,
    /// A start that minimises the complete-data ML function, as EFA extraction does, needs no further optimisation.
    pub exact_start: bool,
}

impl Capabilities {
    /// Both shortcuts are valid only for the complete-data ML function.
    pub fn from_discrepancy(discrepancy: &Discrepancy) -> Self {
        Self { factor_form: discrepancy.is_normal(), exact_start: discrepancy.is_normal() }
    }
}

/// A model, the groups' estimators and their samples, with the buffers for evaluating the mean discrepancy.
///
/// The model and the estimators must be bound to `samples`. The problem only borrows, so creating one allocates nothing.
pub(crate) struct Problem<'a> {
    pub model: &'a mut dyn Model,
    pub discrepancy: &'a mut Discrepancy,
    pub samples: &'a [Sample],
    pub capabilities: Capabilities,
    pub(super) implied: &'a mut [Moments],
    pub(super) discrepancies: &'a mut [f64],
    pub(super) moment_gradients: &'a mut [Moments],
    pub(super) information: &'a mut Information,
}

impl Problem<'_> {
    /// Returns the mean discrepancy at `theta`, and records each group's implied moments and discrepancy.
    pub fn compute_value(&mut self, theta: &[f64]) -> Result<f64, Infeasible> {
        let mut mean = 0.0;
        for (group, sample) in self.samples.iter().enumerate() {
            let implied = &mut self.implied[group];
            self.model.implied(theta, group, implied)?;
            self.discrepancies[group] = self.discrepancy.estimators[group].evaluate(sample, implied, None)?;
            mean += self.discrepancy.group_weight(group) * self.discrepancies[group];
        }
        Ok(mean)
    }

    /// Returns the mean discrepancy at `theta`, and writes its gradient to `gradient`.
    pub fn compute_value_and_gradient(&mut self, theta: &[f64], gradient: &mut [f64]) -> Result<f64, Infeasible> {
        gradient.fill(0.0);
        let mut mean = 0.0;
        for group in 0..self.samples.len() {
            let weight = self.discrepancy.group_weight(group);
            mean += weight * self.evaluate_group(theta, group, weight, gradient)?;
        }
        if mean.is_finite() { Ok(mean) } else { Err(Infeasible) }
    }

    /// Returns the discrepancy of `group`, and adds `weight` times its gradient to `gradient`.
    fn evaluate_group(
        &mut self,
        theta: &[f64],
        group: usize,
        weight: f64,
        gradient: &mut [f64],
    ) -> Result<f64, Infeasible> {
        let sample = &self.samples[group];
        if self.capabilities.factor_form
            && let Some(value) = self.model.compute_normal_discrepancy(theta, group, sample, weight, gradient)
        {
            return Ok(value);
        }
        let implied = &mut self.implied[group];
        let moment_gradient = &mut self.moment_gradients[group];
        self.model.implied(theta, group, implied)?;
        let value = self.discrepancy.estimators[group].evaluate(sample, implied, Some(moment_gradient))?;
        moment_gradient.scale(weight);
        self.model.pullback(theta, group, moment_gradient, gradient)?;
        Ok(value)
    }

    /// Updates `information` to an approximation of half the Hessian at `theta`.
    pub fn approximate_information(&mut self, theta: &[f64]) -> Result<(), Infeasible> {
        self.information.compute_approximate(self.model, self.discrepancy, self.samples, theta)
    }

    /// Whether `start` is already a minimum of this problem.
    pub fn is_solved_by(&self, start: Start) -> bool {
        self.capabilities.exact_start && start.normal_minimum.is_some()
    }

    /// Returns the mean discrepancy at `theta` if `start`, which describes it, solves this problem.
    pub fn compute_exact_start_value(&mut self, start: Start, theta: &[f64]) -> Option<f64> {
        if !self.is_solved_by(start) {
            return None;
        }
        // The start reports the discrepancy of the first group only.
        if self.samples.len() == 1 { start.normal_minimum } else { self.compute_value(theta).ok() }
    }

    /// Records each group's implied moments and discrepancy at the minimum `theta`, whose mean discrepancy is `value`.
    pub(super) fn record_minimum(&mut self, theta: &[f64], value: f64) -> Result<(), Infeasible> {
        if self.samples.len() == 1 {
            self.discrepancies[0] = value;
            self.model.implied(theta, 0, &mut self.implied[0])?;
        } else {
            self.compute_value(theta)?;
        }
        // Rounding can leave a saturated fit just below zero.
        for discrepancy in &mut *self.discrepancies {
            *discrepancy = discrepancy.max(0.0);
        }
        Ok(())
    }
}
