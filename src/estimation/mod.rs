//! Estimation: minimising an estimator's discrepancy over a model's parameters, and inference at the minimum.
//!
//! A [`Fitter`] owns a model and its buffers. For each fit it binds them to a [`Discrepancy`] and the samples as a
//! [`Problem`], which the [`Optimiser`] minimises from one or more starts.

pub(crate) mod convergence;
mod discrepancy;
mod gram;
mod identification;
pub(crate) mod inference;
mod information;
mod markers;
mod multi_start;
mod optimiser;
mod problem;
#[cfg(all(test, feature = "csv"))]
mod tests;

pub(crate) use convergence::Convergence;
pub(crate) use discrepancy::Discrepancy;
pub(crate) use gram::Gram;
pub(crate) use information::Information;
pub(crate) use optimiser::{OptimizerOptions, WarmStart};

use std::sync::Arc;

use crate::base::error::{Infeasible, ModelError, Result};
use crate::data::sample::Sample;
use crate::model::Model;
use crate::moments::Moments;
use multi_start::MultiStartSearch;
use optimiser::Optimiser;
use problem::{Capabilities, Problem};

/// A model with its current estimates and the buffers for fitting it.
pub(crate) struct Fitter {
    pub model: Box<dyn Model>,
    pub theta: Vec<f64>,
    /// Each group's implied moments at `theta`, after a fit.
    pub implied: Vec<Moments>,
    /// Each group's discrepancy at `theta`, after a fit.
    pub discrepancies: Vec<f64>,
    pub information: Information,
    pub warm_start: Option<Arc<WarmStart>>,
    moment_gradients: Vec<Moments>,
    optimiser: Optimiser,
    /// The end point of the current start, kept here so that a refit allocates nothing.
    trial_theta: Vec<f64>,
}

impl Fitter {
    pub fn new(model: Box<dyn Model>) -> Self {
        let implied: Vec<Moments> = model.layouts().iter().map(Moments::zeros).collect();
        Self {
            theta: vec![0.0; model.parameters().len()],
            discrepancies: vec![0.0; implied.len()],
            information: Information::new(model.as_ref()),
            warm_start: None,
            moment_gradients: implied.clone(),
            optimiser: Optimiser::new(model.parameters()),
            trial_theta: vec![0.0; model.parameters().len()],
            implied,
            model,
        }
    }

    /// Minimises `discrepancy`, which must be bound to `samples`, and keeps the lowest minimum over the starts.
    pub fn fit(
        &mut self,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        options: OptimizerOptions,
    ) -> Result<Convergence> {
        self.model.bind(samples);
        let warm_start = self.warm_start.clone();
        let (mut problem, optimiser, [theta, trial_theta]) = self.bind_problem(discrepancy, samples);
        let search = MultiStartSearch::new(&mut problem, optimiser, options, trial_theta, theta);
        let (value, convergence) = search.run(warm_start.as_deref())?;
        problem.record_minimum(theta, value).map_err(|Infeasible| ModelError::NoFeasibleStart)?;
        Ok(convergence)
    }

    /// Updates `implied` and `discrepancies` for `theta`, and returns the mean discrepancy.
    pub fn compute_mean_discrepancy(
        &mut self,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
    ) -> Result<f64, Infeasible> {
        let (mut problem, _, [theta, _]) = self.bind_problem(discrepancy, samples);
        problem.compute_value(theta)
    }

    /// Whether a free variance is at or below zero.
    pub fn has_improper_variance(&self) -> bool {
        self.model.parameter_table().is_some_and(|table| table.has_improper_variance(&self.theta))
    }

    /// Returns the active set: whether each element of `theta` is on a bound.
    pub fn find_active_set(&self) -> Vec<bool> {
        self.optimiser.find_active_set(&self.theta)
    }

    /// Returns the indices of the elements of `theta` that identify the rotation of exploratory factors.
    pub fn find_anchors(&mut self) -> Vec<usize> {
        let mut anchors = Vec::new();
        self.model.anchors(&self.theta, &mut anchors);
        anchors
    }

    /// Returns a warm start for refits at the current `theta`, or `None` if the information cannot be inverted.
    pub fn create_warm_start(&mut self, discrepancy: &mut Discrepancy, samples: &[Sample]) -> Option<WarmStart> {
        self.information.compute_approximate(self.model.as_mut(), discrepancy, samples, &self.theta).ok()?;
        let anchors = self.find_anchors();
        WarmStart::new(&self.theta, &self.information, &anchors)
    }

    /// Splits the fitter into the problem for these samples, the optimiser and `[theta, trial_theta]`.
    fn bind_problem<'a>(
        &'a mut self,
        discrepancy: &'a mut Discrepancy,
        samples: &'a [Sample],
    ) -> (Problem<'a>, &'a mut Optimiser, [&'a mut [f64]; 2]) {
        let problem = Problem {
            model: self.model.as_mut(),
            capabilities: Capabilities::from_discrepancy(discrepancy),
            discrepancy,
            samples,
            implied: &mut self.implied,
            discrepancies: &mut self.discrepancies,
            moment_gradients: &mut self.moment_gradients,
            information: &mut self.information,
        };
        (problem, &mut self.optimiser, [&mut self.theta, &mut self.trial_theta])
    }
}
