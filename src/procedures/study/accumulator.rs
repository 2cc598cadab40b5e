//! Accumulates the per-replication results (`Record`) of one condition of a Monte Carlo study into summary statistics
//! (`Outcome`), one replication at a time and in order.

use std::sync::Arc;

use super::compiled::{CompiledCondition, CompiledModel};
use super::{
    Accuracy, DesignSummary, EstimateWithReference, IndexSummary, Misfit, Outcome, Rate, Record, Recovery, Status,
    StudyParameter,
};
use crate::numeric::distribution::normal_quantile;
use crate::numeric::empirical::EmpiricalDistribution;
use crate::simulation::Decision;

/// A running mean and variance (Welford, 1962).
#[derive(Clone, Copy, Default)]
struct RunningMoments {
    count: usize,
    mean: f64,
    sum_of_squares: f64,
}

impl RunningMoments {
    fn add(&mut self, value: f64) {
        self.count += 1;
        let deviation = value - self.mean;
        self.mean += deviation / self.count as f64;
        self.sum_of_squares += deviation * (value - self.mean);
    }

    fn mean(&self) -> Option<f64> {
        (self.count > 0 && self.mean.is_finite()).then_some(self.mean)
    }

    fn standard_deviation(&self) -> Option<f64> {
        let value = (self.sum_of_squares / (self.count as f64 - 1.0)).sqrt();
        (self.count > 1 && value.is_finite()).then_some(value)
    }
}

/// The errors of a parameter's estimates from one kind of reference value.
#[derive(Clone, Copy, Default)]
struct AccuracyAccumulator {
    reference: RunningMoments,
    error: RunningMoments,
    coverage: Rate,
}

impl AccuracyAccumulator {
    /// `half_width` is that of the confidence interval around `estimate`.
    fn add(&mut self, estimate: f64, half_width: Option<f64>, reference: Option<f64>) {
        let Some(reference) = reference else { return };
        self.reference.add(reference);
        self.error.add(estimate - reference);
        if let Some(half_width) = half_width {
            self.coverage.add((estimate - reference).abs() <= half_width);
        }
    }

    fn finish(&self) -> Option<Accuracy> {
        let bias = self.error.mean()?;
        let count = self.error.count as f64;
        let rmse = (bias * bias + self.error.sum_of_squares / count).sqrt();
        rmse.is_finite().then_some(Accuracy {
            value: self.reference.mean()?,
            bias,
            bias_standard_error: self.error.standard_deviation().map(|deviation| deviation / count.sqrt()),
            rmse,
            coverage: self.coverage,
        })
    }
}

#[derive(Clone, Copy, Default)]
struct ParameterAccumulator {
    estimate: RunningMoments,
    standard_error: RunningMoments,
    significant: Rate,
    /// Accuracy relative to the value that the data were generated from.
    generating: AccuracyAccumulator,
    /// Accuracy relative to the model's estimate from the population's exact moments, which the API calls `limit`.
    pseudo_true: AccuracyAccumulator,
}

impl ParameterAccumulator {
    fn add(
        &mut self,
        &EstimateWithReference { estimate, generating: generating_value, limit: pseudo_true_value }: &EstimateWithReference,
        critical_value: f64,
    ) {
        self.estimate.add(estimate.value);
        if let Some(standard_error) = estimate.standard_error {
            self.standard_error.add(standard_error);
            self.significant.add(estimate.value.abs() > critical_value * standard_error);
        }
        let half_width = estimate.standard_error.map(|standard_error| critical_value * standard_error);
        self.generating.add(estimate.value, half_width, generating_value);
        self.pseudo_true.add(estimate.value, half_width, pseudo_true_value);
    }

    fn finish(&self, parameter: &StudyParameter) -> Recovery {
        Recovery {
            parameter: parameter.clone(),
            count: self.estimate.count,
            mean: self.estimate.mean(),
            standard_deviation: self.estimate.standard_deviation(),
            mean_standard_error: self.standard_error.mean(),
            significant: self.significant,
            generating: self.generating.finish(),
            limit: self.pseudo_true.finish(),
        }
    }
}

#[derive(Clone, Default)]
struct IndexAccumulator {
    moments: RunningMoments,
    /// Empty unless quantiles are requested.
    values: Vec<f64>,
}

impl IndexAccumulator {
    fn finish(self, probabilities: &[f64]) -> IndexSummary {
        let distribution = EmpiricalDistribution::new(self.values);
        let compute_quantile = |&probability: &f64| Some(distribution.as_ref()?.compute_quantile(probability));
        IndexSummary {
            count: self.moments.count,
            mean: self.moments.mean(),
            standard_deviation: self.moments.standard_deviation(),
            quantiles: probabilities.iter().map(compute_quantile).collect(),
        }
    }
}

/// The running outcome of one model.
struct ModelAccumulator {
    outcome: Outcome,
    indices: Vec<IndexAccumulator>,
    parameters: Vec<ParameterAccumulator>,
    /// How often AIC and BIC selected the model.
    selections: [Rate; 2],
}

/// The running outcomes of all models in one condition.
pub(super) struct ConditionAccumulator<'a> {
    summary: &'a DesignSummary,
    pub compiled: Arc<CompiledCondition>,
    models: Vec<ModelAccumulator>,
    /// The indices of the models that have comparable likelihoods, in sets of two or more.
    comparison_sets: Vec<Vec<usize>>,
    /// The normal quantile of the confidence intervals.
    critical_value: f64,
}

impl<'a> ConditionAccumulator<'a> {
    pub fn new(
        summary: &'a DesignSummary,
        compiled: Arc<CompiledCondition>,
        population_fits: Vec<Option<Misfit>>,
    ) -> Self {
        let mut models = Vec::new();
        let mut comparison_sets = vec![Vec::new(); compiled.models.len()];
        for (index, (model, misfit)) in compiled.models.iter().zip(population_fits).enumerate() {
            let moment_count: usize =
                model.prepared.samples().iter().map(|sample| sample.layout().tested_count()).sum();
            models.push(ModelAccumulator {
                outcome: Outcome {
                    condition: compiled.index,
                    model: index,
                    fitted_factors: model.factor_count,
                    df: moment_count - model.prepared.count_free_parameters(),
                    misfit,
                    rejections: vec![Rate::default(); summary.decisions().count()],
                    ..Outcome::default()
                },
                indices: vec![IndexAccumulator::default(); summary.indices.len()],
                parameters: vec![ParameterAccumulator::default(); model.parameters().len()],
                selections: Default::default(),
            });
            comparison_sets[model.comparison_set].push(index);
        }
        comparison_sets.retain(|set| set.len() > 1);
        let critical_value = normal_quantile(0.5 + 0.5 * summary.confidence.unwrap_or(0.0));
        Self { summary, compiled, models, comparison_sets, critical_value }
    }

    /// Adds one replication's records, one for each model.
    pub fn add(&mut self, records: &[Record]) {
        let keeps_values = !self.summary.quantiles.is_empty();
        for (model, record) in self.models.iter_mut().zip(records) {
            model.add(record, keeps_values, self.critical_value);
        }
        for set in &self.comparison_sets {
            for criterion in 0..2 {
                let values =
                    set.iter().filter_map(|&model| Some((model, records[model].information_criteria[criterion]?)));
                let Some((selected, _)) = values.min_by(|a, b| a.1.total_cmp(&b.1)) else { continue };
                for &model in set {
                    self.models[model].selections[criterion].add(model == selected);
                }
            }
        }
    }

    pub fn finish(self) -> Vec<Outcome> {
        let models = self.models.into_iter().zip(&self.compiled.models);
        models.map(|(accumulator, model)| accumulator.finish(model, &self.summary.quantiles)).collect()
    }
}

impl ModelAccumulator {
    fn add(&mut self, record: &Record, keeps_values: bool, critical_value: f64) {
        self.count_status(&record.status);
        for (rate, &decision) in self.outcome.rejections.iter_mut().zip(&record.decisions) {
            if decision != Decision::Undefined {
                rate.add(decision == Decision::Reject);
            }
        }
        for (index, &value) in self.indices.iter_mut().zip(&record.indices) {
            let Some(value) = value else { continue };
            index.moments.add(value);
            if keeps_values {
                index.values.push(value);
            }
        }
        for (parameter, estimate) in self.parameters.iter_mut().zip(&record.estimates) {
            if let Some(estimate) = estimate {
                parameter.add(estimate, critical_value);
            }
        }
    }

    fn finish(self, model: &CompiledModel, probabilities: &[f64]) -> Outcome {
        let [aic_choices, bic_choices] = self.selections;
        let parameters = self.parameters.iter().zip(model.parameters());
        Outcome {
            indices: self.indices.into_iter().map(|index| index.finish(probabilities)).collect(),
            aic_choices,
            bic_choices,
            parameters: parameters.map(|(accumulator, parameter)| accumulator.finish(parameter)).collect(),
            ..self.outcome
        }
    }

    fn count_status(&mut self, status: &Status) {
        let outcome = &mut self.outcome;
        outcome.converged += usize::from(status.is_converged());
        match status {
            Status::Admissible => {}
            Status::Heywood => outcome.heywood += 1,
            Status::Improper => outcome.improper += 1,
            Status::Unconverged => outcome.unconverged += 1,
            Status::Failed(reason) => {
                outcome.failed += 1;
                outcome.first_failure.get_or_insert_with(|| reason.clone());
            }
        }
    }
}
