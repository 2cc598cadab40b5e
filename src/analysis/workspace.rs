//! Refits: estimates and fit statistics, with no standard errors or rotation.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::Prepared;
use super::validation::{
    MAX_COVARIATE_OFFSET, compute_covariate_moments, compute_degrees_of_freedom, validate_covariate_offsets,
    validate_layouts,
};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::data::sample::Sample;
use crate::estimation::inference::{Correction, Inference, ThetaCovariance};
use crate::estimation::{Convergence, Discrepancy, Fitter, OptimizerOptions};
use crate::model::parameter_table::Solution;
use crate::model::{RamModel, build_baseline_table, compute_baseline_ml_discrepancy};
use crate::moments::{
    Convention, Family, FitStatistics, GroupStatistics, LevelStatistics, Moments, REPRODUCTION_TOLERANCE, Test,
};

/// One thread's buffers for fitting a [`Prepared`] model to many samples.
///
/// No refit depends on an earlier one, so results do not depend on how samples are distributed over threads.
pub struct Workspace {
    pub(crate) prepared: Prepared,
    pub(crate) optimizer_options: OptimizerOptions,
    pub(crate) output_level: OutputLevel,
    pub(crate) discrepancy: Discrepancy,
    pub(crate) fitter: Fitter,
    /// Created on first use, since the baseline of complete-data ML has a closed form.
    baseline: Option<Fitter>,
    pub(crate) statistics: FitStatistics,
    pub(crate) convergence: Convergence,
}

/// The results that a refit computes. Each level can cost more than all lower levels together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OutputLevel {
    /// No scaling and no baseline.
    Estimates,
    /// The tests of the model and the baseline, with no scaling or other correction.
    UncorrectedTests,
    /// Everything that the primary fit indices require.
    Tests,
}

/// The result of a refit, borrowed from its [`Workspace`].
#[derive(Clone, Copy)]
pub struct Refit<'a> {
    workspace: &'a Workspace,
    samples: &'a [Sample],
}

impl Prepared {
    /// Creates the buffers for refits on one thread. Each refit computes its own start values;
    /// [`Fit::workspace`](super::Fit::workspace) starts from the estimates, which is faster for similar samples.
    pub fn workspace(&self) -> Workspace {
        let settings = &self.analysis.settings;
        Workspace::new(self.clone(), OptimizerOptions::quick(settings.starts.unwrap_or(1), settings.seed))
    }

    /// Fails if the model is not identified.
    pub(crate) fn check_identified(&self) -> Result<()> {
        if self.is_unrestricted_efa() {
            return Ok(());
        }
        let mut workspace = self.workspace();
        workspace.discrepancy.bind(self.samples())?;
        let result = workspace.fitter.validate_identification(&mut workspace.discrepancy, self.samples());
        if result.is_err() {
            // A covariate far from zero is the more specific cause.
            validate_covariate_offsets(self.samples(), MAX_COVARIATE_OFFSET)?;
        }
        result
    }
}

impl Workspace {
    pub(crate) fn new(prepared: Prepared, optimizer_options: OptimizerOptions) -> Self {
        let analysis = &prepared.analysis;
        let layouts = prepared.model.layouts();
        let discrepancy =
            Discrepancy::new(analysis.create_estimator().as_ref(), layouts.len(), analysis.settings.convention);
        let groups = layouts.iter().map(|layout| GroupStatistics {
            layout: layout.clone(),
            n: 0,
            discrepancy: 0.0,
            sample: Moments::zeros(layout),
            implied: Moments::zeros(layout),
            total_discrepancy: None,
        });
        let statistics = FitStatistics {
            convention: discrepancy.convention,
            family: discrepancy.info.family,
            free_parameters: prepared.count_free_parameters(),
            test: Test::new(0.0, 0),
            baseline: None,
            log_likelihood: None,
            saturated_log_likelihood: None,
            groups: groups.collect(),
            levels: None,
        };
        Self {
            fitter: Fitter::new(prepared.model.fork()),
            prepared,
            optimizer_options,
            output_level: OutputLevel::Tests,
            discrepancy,
            baseline: None,
            statistics,
            convergence: Convergence::default(),
        }
    }

    /// Estimates the model, and its baseline, on a sample of each group.
    ///
    /// # Errors
    /// If the samples do not have the model's groups and variables, the estimator rejects one, or no start values are
    /// feasible. A refit that does not converge is not an error.
    pub fn refit<'a>(&'a mut self, samples: &'a [Sample]) -> Result<Refit<'a>> {
        self.run(samples, false)?;
        Ok(self.last_refit(samples))
    }

    /// Returns the result of the last fit or refit, which must have been of `samples`.
    pub(crate) fn last_refit<'a>(&'a self, samples: &'a [Sample]) -> Refit<'a> {
        Refit { workspace: self, samples }
    }

    /// Estimates the model and, if it converges, computes the statistics and any requested covariance of the estimates.
    pub(crate) fn run(&mut self, samples: &[Sample], compute_covariance: bool) -> Result<Option<ThetaCovariance>> {
        validate_layouts(self.fitter.model.as_ref(), samples)?;
        let df = compute_degrees_of_freedom(self.prepared.model.as_ref(), self.statistics.free_parameters, samples)?;
        self.discrepancy.bind(samples)?;
        self.convergence = self.fitter.fit(&mut self.discrepancy, samples, self.optimizer_options)?;
        self.record_groups(samples);
        // With no degrees of freedom the statistic is zero up to rounding, unless a bound is active.
        let statistic = self.discrepancy.compute_statistic(&self.fitter.discrepancies);
        self.statistics.test = Test::new(if df == 0 && statistic < 1e-6 { 0.0 } else { statistic }, df);
        if !self.convergence.converged || self.output_level == OutputLevel::Estimates {
            return Ok(None);
        }
        let analysis = &self.prepared.analysis;
        let is_format_1_design = analysis.settings.is_format_1_design;
        let is_corrected = self.output_level == OutputLevel::Tests;
        let correction = if is_corrected { analysis.select_correction(samples) } else { Correction::None };
        if analysis.has_levels() {
            return Ok(self.infer_two_levels(samples, correction == Correction::Casewise, compute_covariance));
        }
        let inference =
            Inference::new(correction, &mut self.discrepancy, samples, is_corrected && !is_format_1_design)?;
        let covariance =
            inference.apply(&mut self.fitter, &mut self.discrepancy, &mut self.statistics.test, compute_covariance);
        self.statistics.baseline = self.fit_baseline(samples, &inference);
        if is_format_1_design {
            apply_format_1_index_rule(&mut self.statistics);
        }
        (self.statistics.log_likelihood, self.statistics.saturated_log_likelihood) =
            self.compute_log_likelihoods(samples).unzip();
        Ok(covariance)
    }

    fn record_groups(&mut self, samples: &[Sample]) {
        for (index, (group, sample)) in self.statistics.groups.iter_mut().zip(samples).enumerate() {
            if group.layout.unobserved_pairs() != sample.layout().unobserved_pairs() {
                group.layout = sample.layout().clone();
            }
            group.n = sample.n();
            group.discrepancy = self.fitter.discrepancies[index];
            group.sample.copy_from(sample.moments());
            if self.statistics.family == Family::LeastSquares {
                group.implied.clear();
                group.implied.means.copy_from(&self.fitter.implied[index].means);
                group.total_discrepancy =
                    self.discrepancy.estimators[index].evaluate(sample, &group.implied, None).ok();
            }
            group.implied.copy_from(&self.fitter.implied[index]);
            group.layout.merge_level_means(&mut group.implied);
        }
        if samples[0].layout().has_levels() {
            let sizes = samples.iter().filter_map(Sample::two_level).map(|data| data.cluster_sizes.clone());
            self.statistics.levels =
                Some(LevelStatistics { cluster_sizes: sizes.collect(), within: None, between: None });
        }
    }

    fn fit_baseline(&mut self, samples: &[Sample], inference: &Inference) -> Option<Test> {
        if self.discrepancy.is_normal() && !inference.corrects_tests() && self.prepared.baseline.is_none() {
            let mut mean = 0.0;
            let mut df = 0;
            for (group, sample) in samples.iter().enumerate() {
                let p = sample.layout().variables().len();
                let fixed = sample.layout().fixed_covariates();
                mean += self.discrepancy.group_weight(group) * compute_baseline_ml_discrepancy(sample)?;
                df += (p * (p - 1) - fixed * fixed.saturating_sub(1)) / 2;
            }
            return Some(Test::new(self.discrepancy.total_multiplier() * mean, df));
        }
        let fitter = self.baseline.get_or_insert_with(|| {
            let build_default = || Arc::new(build_baseline_table(self.prepared.model.layouts()));
            Fitter::new(Box::new(RamModel::new(self.prepared.baseline.clone().unwrap_or_else(build_default))))
        });
        if !fitter.fit(&mut self.discrepancy, samples, self.optimizer_options).ok()?.converged {
            return None;
        }
        let df = compute_degrees_of_freedom(fitter.model.as_ref(), fitter.theta.len(), samples).ok()?;
        let mut test = Test::new(self.discrepancy.compute_statistic(&fitter.discrepancies), df);
        inference.apply(fitter, &mut self.discrepancy, &mut test, false);
        Some(test)
    }

    /// Returns the log-likelihoods of the model and of the saturated model.
    fn compute_log_likelihoods(&mut self, samples: &[Sample]) -> Option<(f64, f64)> {
        let mut fitted = 0.0;
        let mut saturated = 0.0;
        for (group, sample) in samples.iter().enumerate() {
            let layout = sample.layout();
            let estimator = &mut self.discrepancy.estimators[group];
            if self.discrepancy.info.complete_ml
                && sample.is_complete()
                && layout.fixed_covariates() == 0
                && self.statistics.convention != Convention::Wishart
            {
                // ln|S| and F are known, which saves each refit two decompositions.
                let half_n = 0.5 * sample.n() as f64;
                let p = layout.variables().len() as f64;
                let max_log_likelihood = -half_n * (p * TAU.ln() + sample.log_determinant()? + p);
                saturated += max_log_likelihood;
                fitted += max_log_likelihood - half_n * self.fitter.discrepancies[group];
            } else {
                saturated += estimator.log_likelihood(sample, sample.moments())?;
                fitted += estimator.log_likelihood(sample, &self.fitter.implied[group])?;
            }
        }
        Some((fitted, saturated))
    }

    /// The last estimates with their parameter table, if the model has one.
    pub(crate) fn solution(&self, samples: &[Sample]) -> Option<Solution> {
        let table = Arc::clone(self.fitter.model.parameter_table()?);
        Some(Solution {
            table,
            theta: self.fitter.theta.clone(),
            covariates: samples.iter().map(compute_covariate_moments).collect(),
        })
    }
}

/// In a design of format 1, the scaled indices of ordinal items are primary if the model restricts the thresholds, and
/// sparseness is judged by the model's own scaling factor.
fn apply_format_1_index_rule(statistics: &mut FitStatistics) {
    let restricts_thresholds = statistics
        .groups
        .iter()
        .any(|group| (&group.sample.thresholds - &group.implied.thresholds).amax() > REPRODUCTION_TOLERANCE);
    let corrected = &mut statistics.test.corrected;
    if restricts_thresholds {
        *corrected = None;
    } else if let Some(corrected) = corrected {
        corrected.saturated_factor = None;
    }
}

impl<'a> Refit<'a> {
    /// The convergence status of the optimiser.
    pub fn convergence(&self) -> Convergence {
        self.workspace.convergence
    }

    /// The estimates of the model's [parameters](crate::model::Model::parameters), before rotation.
    pub fn theta(&self) -> &'a [f64] {
        &self.workspace.fitter.theta
    }

    /// The statistics that fit indices are computed from, if the refit converged.
    pub fn statistics(&self) -> Option<&'a FitStatistics> {
        self.workspace.convergence.converged.then_some(&self.workspace.statistics)
    }

    /// Whether a variance or residual variance is negative or at its bound of zero.
    pub fn is_heywood_case(&self) -> bool {
        let fitter = &self.workspace.fitter;
        let is_negative = |diagnostic: &Diagnostic| matches!(diagnostic, Diagnostic::NegativeVariance { .. });
        // The residual variances of ordinal items are derived, so theta does not show them.
        fitter.has_improper_variance()
            || (self.samples[0].layout().is_ordinal() && self.check_admissibility().iter().any(is_negative))
    }

    /// Whether there is no Heywood case and the covariances of factors and residuals are positive semidefinite.
    pub fn is_admissible(&self) -> bool {
        !self.check_admissibility().iter().any(Diagnostic::is_inadmissible)
    }

    fn check_admissibility(&self) -> Vec<Diagnostic> {
        self.workspace.solution(self.samples).map_or_default(|solution| solution.check_admissibility())
    }
}

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Workspace").field("prepared", &self.prepared).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Refit<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Refit")
            .field("convergence", &self.convergence())
            .field("theta", &self.theta())
            .finish_non_exhaustive()
    }
}
