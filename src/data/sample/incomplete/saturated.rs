//! The unrestricted ML means and covariances of incomplete data, by accelerated EM.

use std::collections::VecDeque;

use nalgebra::{DMatrix, DVector};

use super::completion::maximise_determinant;
use super::{ExpectationStep, MissingPatterns};
use crate::data::sample::definiteness::is_dependent;
use crate::moments::Moments;
use crate::numeric::matrix::Precision;

const MAX_ITERATIONS: usize = 3_000;
/// The largest change of a standardised moment in the last step.
const STEP_TOLERANCE: f64 = 1e-11;
/// The number of earlier steps that the extrapolation uses.
const HISTORY_LENGTH: usize = 10;

/// The result of EM. The covariance matrix is always positive definite.
pub(crate) struct SaturatedEstimate {
    pub moments: Moments,
    /// The deviance per case at `moments`.
    pub deviance: f64,
    pub converged: bool,
    /// The singular covariance matrix at which EM stopped, if the likelihood has no maximum.
    pub singular_covariance: Option<DMatrix<f64>>,
}

/// Estimates the saturated model, in which the `unobserved_pairs` have partial correlations of zero.
///
/// If `has_constant_pairs`, some of those pairs have joint rows in which one item is constant. Other moments then
/// depend on the restriction, so every step imposes it.
pub(crate) fn estimate_saturated_model(
    patterns: &MissingPatterns,
    unobserved_pairs: &[(usize, usize)],
    has_constant_pairs: bool,
) -> SaturatedEstimate {
    let mut em = EmMap::new(patterns, if has_constant_pairs { unobserved_pairs } else { &[] });
    let mut history = AndersonHistory::default();
    let mut current = em.create_start();
    let mut singular_covariance = None;
    for _ in 0..MAX_ITERATIONS {
        if current.change.amax() < STEP_TOLERANCE {
            break;
        }
        // Rounding error dominates the changes of the deviance long before the moments converge.
        let max_deviance = current.deviance + 1e-12 * (current.deviance.abs() + patterns.centre.len() as f64);
        let extrapolated = history
            .extrapolate(&current)
            .and_then(|point| em.step(point).filter(|extrapolated| extrapolated.deviance <= max_deviance));
        let Some(next) = extrapolated.or_else(|| em.step(&current.point + &current.change)) else {
            singular_covariance = Some(em.moments.covariance.clone());
            break;
        };
        history.record(&current, &next);
        current = next;
    }
    em.unpack(&current.point);
    maximise_determinant(&mut em.moments.covariance, unobserved_pairs);
    SaturatedEstimate {
        moments: em.moments,
        deviance: current.deviance,
        converged: current.change.amax() < STEP_TOLERANCE,
        singular_covariance,
    }
}

/// A point, its deviance, and the change that one step of EM makes to it.
struct Iterate {
    point: DVector<f64>,
    deviance: f64,
    change: DVector<f64>,
}

/// The EM map on points that hold the means and the lower triangle, standardised by the observed values.
struct EmMap<'a> {
    patterns: &'a MissingPatterns,
    /// The pairs whose partial correlations each step sets to zero.
    restricted_pairs: &'a [(usize, usize)],
    /// The standard deviations of the observed values.
    standard_deviations: Vec<f64>,
    moments: Moments,
    precision: Precision,
    expectation: ExpectationStep,
}

impl<'a> EmMap<'a> {
    fn new(patterns: &'a MissingPatterns, restricted_pairs: &'a [(usize, usize)]) -> Self {
        let p = patterns.centre.len();
        let mut observed_counts = vec![patterns.n as f64; p];
        for pattern in patterns.iter() {
            for &j in pattern.missing.iter() {
                // With very unequal weights, rounding could leave nothing.
                observed_counts[j] = (observed_counts[j] - pattern.count).max(f64::EPSILON);
            }
        }
        let standard_deviations =
            (0..p).map(|j| (patterns.products[(j, j)] * patterns.n as f64 / observed_counts[j]).sqrt()).collect();
        let mut moments = Moments::from_covariance(DMatrix::zeros(p, p));
        moments.means = DVector::zeros(p);
        let mut expectation = ExpectationStep::default();
        expectation.bind(patterns);
        Self { patterns, restricted_pairs, standard_deviations, moments, precision: Precision::new(p), expectation }
    }

    /// Uncorrelated variables with the observed values' means and variances.
    fn create_start(&mut self) -> Iterate {
        let variance = |i: usize, j: usize| if i == j { self.standard_deviations[i].powi(2) } else { 0.0 };
        let point = self.pack(|_| 0.0, variance);
        self.step(point).expect("the variances were checked to be positive and finite")
    }

    fn pack(&self, offset: impl Fn(usize) -> f64, covariance: impl Fn(usize, usize) -> f64) -> DVector<f64> {
        let p = self.standard_deviations.len();
        let mut point = Vec::with_capacity(p * (p + 3) / 2);
        for (j, deviation) in self.standard_deviations.iter().enumerate() {
            point.push(offset(j) / deviation);
            point.extend((j..p).map(|i| covariance(i, j) / (self.standard_deviations[i] * deviation)));
        }
        point.into()
    }

    fn unpack(&mut self, point: &DVector<f64>) {
        let p = self.standard_deviations.len();
        let mut rest = point.as_slice();
        for (j, deviation) in self.standard_deviations.iter().enumerate() {
            self.expectation.offset[j] = rest[0] * deviation;
            self.moments.means[j] = self.patterns.centre[j] + self.expectation.offset[j];
            for (i, value) in (j..p).zip(&rest[1..]) {
                let covariance = value * self.standard_deviations[i] * deviation;
                self.moments.covariance[(i, j)] = covariance;
                self.moments.covariance[(j, i)] = covariance;
            }
            rest = &rest[1 + p - j..];
        }
    }

    /// Takes one EM step from `point`. Returns `None` if its covariance matrix is singular or nearly so.
    fn step(&mut self, point: DVector<f64>) -> Option<Iterate> {
        self.unpack(&point);
        self.precision.update(&self.moments.covariance).ok()?;
        // The factor 2 keeps an accepted matrix positive definite under the rounding of later factorisations.
        let is_singular = |j: usize| is_dependent(2.0 * self.moments.covariance[(j, j)], self.precision.matrix[(j, j)]);
        if (0..self.standard_deviations.len()).any(is_singular) {
            return None;
        }
        let deviance = self.expectation.update_at_offset(self.patterns, &self.precision).ok()?;
        let ExpectationStep { offset, residual, scatter, .. } = &self.expectation;
        let mut covariance = scatter.map_with_location(|i, j, product| product - residual[i] * residual[j]);
        maximise_determinant(&mut covariance, self.restricted_pairs);
        let next_point = self.pack(|j| offset[j] + residual[j], |i, j| covariance[(i, j)]);
        Some(Iterate { change: next_point - &point, point, deviance })
    }
}

/// Anderson's (1965) acceleration: the combination of recent steps that minimises the predicted change.
#[derive(Default)]
struct AndersonHistory {
    /// The differences between successive changes, and between successive results of the EM map.
    differences: VecDeque<(DVector<f64>, DVector<f64>)>,
}

impl AndersonHistory {
    fn record(&mut self, from: &Iterate, to: &Iterate) {
        let change = &to.change - &from.change;
        let next_point_difference = &to.point - &from.point + &change;
        let change_norm = change.norm();
        if change_norm > 0.0 {
            self.differences.truncate(HISTORY_LENGTH - 1);
            self.differences.push_front((change / change_norm, next_point_difference / change_norm));
        }
    }

    fn extrapolate(&self, current: &Iterate) -> Option<DVector<f64>> {
        const RIDGE: f64 = 1e-10;
        let count = self.differences.len();
        if count == 0 {
            return None;
        }
        let change = |k: usize| &self.differences[k].0;
        let compute_lower_entry = |i, j| if i > j { change(i).dot(change(j)) } else { 1.0 + RIDGE };
        let products = DMatrix::from_fn(count, count, compute_lower_entry);
        let weights = products.cholesky()?.solve(&DVector::from_fn(count, |k, _| change(k).dot(&current.change)));
        let mut point = &current.point + &current.change;
        for (weight, (_, next_point_difference)) in weights.iter().zip(&self.differences) {
            point.axpy(-weight, next_point_difference, 1.0);
        }
        Some(point)
    }
}
