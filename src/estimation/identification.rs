//! Identification checks: the rank of the information, and the uniqueness of a minimum.

use rand::RngExt;

use super::{Discrepancy, Fitter, OptimizerOptions};
use crate::base::error::{ModelError, Result};
use crate::base::rng::{DEFAULT_SEED, create_rng};
use crate::data::sample::Sample;
use crate::model::Attempt;
use crate::moments::Moments;

/// The size of each test point's random perturbation of the start, in standard errors of a single case.
const JITTERS: [f64; 5] = [0.0, 0.1, 0.1, 0.03, 0.01];
/// The number of further starts in the search for a second minimum with the same value.
const TIED_MINIMUM_STARTS: usize = 12;

impl Fitter {
    /// Rejects a model whose information is singular everywhere.
    ///
    /// The rank of the information is the same almost everywhere (Shapiro, 1985), so one point of full rank
    /// proves local identification. The start is tried first, then random points around it.
    pub fn validate_identification(&mut self, discrepancy: &mut Discrepancy, samples: &[Sample]) -> Result<()> {
        self.model.bind(samples);
        let mut start = vec![0.0; self.theta.len()];
        let attempt = Attempt { number: 0, exploratory_starts: 1, seed: DEFAULT_SEED, tolerance: 1e-6 };
        self.model.start(samples, attempt, &mut start)?;
        let mut rng = create_rng(DEFAULT_SEED, b"identify", 0, 0);
        let mut factor = self.information.create_factor();
        let active_set = vec![false; start.len()];
        let mut undetermined = None;
        for jitter in JITTERS {
            let perturb =
                |(value, information): (&f64, &f64)| value + jitter * rng.random_range(-1.0..1.0) / information.sqrt();
            let theta: Vec<f64> = start.iter().zip(factor.diagonal()).map(perturb).collect();
            if self.information.compute_approximate(self.model.as_mut(), discrepancy, samples, &theta).is_ok() {
                let mut anchors = Vec::new();
                self.model.anchors(&theta, &mut anchors);
                match factor.factor_definite(self.information.blocks(), &active_set, &anchors) {
                    Ok(()) => return Ok(()),
                    Err(indices) => undetermined = Some(indices),
                }
            }
        }
        let Some(indices) = undetermined else { return Ok(()) };
        let table = self.model.parameter_table().map(AsRef::as_ref);
        Err(ModelError::from_undetermined(table, &indices, self.get_parameter_names(&indices)).into())
    }

    /// Whether another start reaches the value of the last fit with different implied moments, as happens for a
    /// misspecified model in a population with exchangeable items. Overwrites `theta`.
    pub fn has_tied_minimum(
        &mut self,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
        options: OptimizerOptions,
    ) -> bool {
        let scale = discrepancy.scale();
        let (mut problem, optimiser, [theta, _]) = self.bind_problem(discrepancy, samples);
        let Ok(min_value) = problem.compute_value(theta) else { return false };
        let fitted_moments = problem.implied.to_vec();
        let differs =
            |(a, b): (&Moments, &Moments)| (&a.covariance - &b.covariance).amax() > 1e-3 * a.covariance.amax();
        let reaches_tied_minimum = |number| {
            problem.model.start(samples, options.create_attempt(number), theta).is_ok()
                && optimiser
                    .minimise(&mut problem, theta, options, None)
                    .is_ok_and(|outcome| outcome.converged && (outcome.value - min_value).abs() < 1e-9 * scale)
                && problem.compute_value(theta).is_ok()
                && problem.implied.iter().zip(&fitted_moments).any(differs)
        };
        min_value > 1e-8 * scale && (1..=TIED_MINIMUM_STARTS).any(reaches_tied_minimum)
    }

    /// Returns the names of the parameters along the flattest direction of the information at `theta`.
    pub fn find_least_determined_parameters(
        &mut self,
        discrepancy: &mut Discrepancy,
        samples: &[Sample],
    ) -> Vec<String> {
        let mut factor = self.information.create_factor();
        let active_set = self.find_active_set();
        let anchors = self.find_anchors();
        let is_factored =
            self.information.compute_approximate(self.model.as_mut(), discrepancy, samples, &self.theta).is_ok()
                && factor.factor_damped(self.information.blocks(), &active_set, &anchors, 1e-12);
        if is_factored { self.get_parameter_names(&factor.estimate_min_eigenvalue().1) } else { Vec::new() }
    }

    /// Returns the names of the parameters at `indices`.
    pub fn get_parameter_names(&self, indices: &[usize]) -> Vec<String> {
        indices.iter().map(|&index| self.model.parameters()[index].name.clone()).collect()
    }
}
