//! Splits samples into cross-validation folds, and scores a model's prediction of each fold's held-out rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::result::{HeldOutScore, Measure};
use crate::analysis::Prepared;
use crate::base::error::{Error, Result};
use crate::data::sample::columns::split_rows;
use crate::data::sample::incomplete::MarginalNormal;
use crate::data::sample::{CaseDesign, Cases, Sample, SampleSet};
use crate::estimator::{Estimator, MaximumLikelihood};
use crate::moments::Moments;

/// A model's samples, split into folds that are held out in turn.
pub(in crate::procedures::search) struct DataSplit<'a> {
    prepared: &'a Prepared,
    count: usize,
    /// For each row of each group, the fold that holds it out.
    folds: Arc<Vec<Vec<Option<usize>>>>,
}

impl<'a> DataSplit<'a> {
    pub(super) fn new(prepared: &'a Prepared, count: usize, folds: Vec<Vec<Option<usize>>>) -> Self {
        Self { prepared, count, folds: Arc::new(folds) }
    }

    /// The same split of another model's samples, which have the same rows.
    pub(super) fn for_model(&self, prepared: &'a Prepared) -> Self {
        Self { prepared, count: self.count, folds: Arc::clone(&self.folds) }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn measure(&self) -> Measure {
        if self.prepared.samples()[0].layout().is_ordinal() {
            Measure::WeightedDistance
        } else {
            Measure::LogLikelihood
        }
    }

    /// Returns the cases of `group` that `fold` holds out, or the others.
    fn select_cases(&self, group: usize, fold: usize, held_out: bool) -> Result<Cases> {
        let cases = self.prepared.samples()[group].require_cases("validation")?;
        Ok(cases.filter(|index| (self.folds[group][index] == Some(fold)) == held_out))
    }

    /// Returns the model with the rows that `fold` does not hold out.
    pub fn prepare_training(&self, fold: usize) -> Result<Prepared> {
        let samples = self.prepared.samples().iter().enumerate();
        let samples = samples.map(|(group, sample)| sample.with_cases(self.select_cases(group, fold, false)?));
        let sample_set =
            SampleSet { samples: samples.collect::<Result<_>>()?, diagnostics: Vec::new(), source_rows: Vec::new() };
        Ok(self.prepared.with_selection(Arc::new(sample_set)))
    }

    /// Scores the moments that were fitted to `prepare_training`, which are `None` if that fit did not converge.
    pub fn score_held_out(
        &self,
        fold: usize,
        training: &Prepared,
        implied: Option<&[Moments]>,
    ) -> Result<HeldOutScore> {
        let implied = implied.ok_or_else(|| Error::not_converged("the model", "its held-out score"))?;
        let mut held_out = HeldOutScore::default();
        let mut weighted_discrepancy = (self.count == 1 && self.measure() == Measure::LogLikelihood).then_some(0.0);
        // The weighted log densities of each cluster, which are independent where those of its rows are not.
        let mut by_cluster: BTreeMap<usize, f64> = BTreeMap::new();
        let groups = self.prepared.samples().iter().zip(training.samples()).zip(implied);
        for (group, ((full_sample, training), implied)) in groups.enumerate() {
            let cases = self.select_cases(group, fold, true)?;
            let count = cases.count();
            held_out.row_count += count;
            let indices = || (0..full_sample.n()).filter(|&index| self.folds[group][index] == Some(fold));
            let weights = || indices().map(|index| full_sample.weights().get(index).copied().unwrap_or(1.0));
            match self.measure() {
                _ if count == 0 => {}
                Measure::WeightedDistance => {
                    held_out.score += compute_weighted_distance(full_sample, training, weights().sum(), implied)?
                }
                Measure::LogLikelihood => {
                    let mut densities = compute_log_densities(cases.rows(), training, implied)
                        .ok_or_else(|| Error::argument("model", "its covariance matrix is not positive definite"))?;
                    for (density, weight) in densities.iter_mut().zip(weights()) {
                        *density *= weight;
                    }
                    held_out.score += densities.iter().sum::<f64>();
                    match cases.design().and_then(CaseDesign::clusters) {
                        Some(clusters) => {
                            for (&cluster, density) in clusters.iter().zip(densities) {
                                *by_cluster.entry(cluster).or_default() += density;
                            }
                        }
                        None => held_out.by_row.extend(densities),
                    }
                    weighted_discrepancy = weighted_discrepancy.and_then(|sum| {
                        Some(sum + count as f64 * compute_ml_discrepancy(full_sample, cases, implied)?)
                    });
                }
            }
        }
        held_out.by_row.extend(by_cluster.into_values());
        held_out.discrepancy = weighted_discrepancy.map(|sum| sum / held_out.row_count as f64);
        Ok(held_out)
    }
}

/// Returns the normal log density of each row's observed values, given any covariates. A model without a mean structure
/// uses the means of the training rows.
fn compute_log_densities(rows: &DMatrix<f64>, training: &Sample, implied: &Moments) -> Option<Vec<f64>> {
    let layout = training.layout();
    let means = if layout.has_means() { &implied.means } else { &training.row_moments()?.means };
    let mut densities = vec![0.0; rows.nrows()];
    for (sign, variables) in [(1.0, rows.ncols()), (-1.0, layout.fixed_covariates())] {
        if variables > 0 {
            let marginal = MarginalNormal::new(&implied.covariance, means.as_slice(), variables).ok()?;
            for range in split_rows(0..rows.nrows()) {
                let block = marginal.compute_residuals(rows, range.clone()).ok()?;
                for (sum, density) in densities[range].iter_mut().zip(block.compute_log_densities()) {
                    *sum += sign * density;
                }
            }
        }
    }
    Some(densities)
}

/// Returns F_ML of `cases` against `implied`, or `None` if their covariance matrix is not positive definite.
fn compute_ml_discrepancy(full_sample: &Sample, cases: Cases, implied: &Moments) -> Option<f64> {
    let sample = full_sample.with_cases(cases).ok()?;
    let mut estimator = MaximumLikelihood::new();
    estimator.bind(&sample).ok()?;
    estimator.evaluate(&sample, implied, None).ok()
}

/// Sums the squared differences of the held-out and implied moments, each divided by its sampling variance.
///
/// A small part often lacks a category, so its thresholds and polychoric correlations are not estimated from
/// it alone. They are jackknife pseudo-values, whose average with the training moments equals the moments of all rows.
/// `held_out_count` is the sum of the held-out rows' weights.
fn compute_weighted_distance(
    full_sample: &Sample,
    training: &Sample,
    held_out_count: f64,
    implied: &Moments,
) -> Result<f64> {
    let layout = full_sample.layout();
    let training_count = full_sample.n() as f64 - held_out_count;
    let moments = layout.moments().zip(full_sample.moment_variances()?);
    let terms = moments.filter(|&(moment, &variance)| variance > 0.0 && training.layout().is_tested(moment));
    let squares = terms.map(|(moment, variance)| {
        let full_value = full_sample.moments()[moment];
        let training_value = training.moments()[moment];
        let pseudo_value = full_value + (full_value - training_value) * training_count / held_out_count;
        (pseudo_value - implied[moment]).powi(2) / variance
    });
    Ok(held_out_count * squares.sum::<f64>())
}
