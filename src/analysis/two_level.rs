//! The options, the samples and the statistics of an analysis whose model has `level:` sections.

use super::{Analysis, Method, Workspace};
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::data::sample::{Sample, SampleRequirements, SampleSet, select_two_level_samples};
use crate::estimation::inference::{ThetaCovariance, TwoLevelInference};
use crate::model::spec::Spec;
use crate::model::{Defaults, TwoLevelSolution};
use crate::moments::{ClusterLevel, Convention};

/// Returns the error of a procedure or an `option` that two-level models lack. `subject` names it in the message.
pub(crate) fn create_two_level_error(option: &str, subject: &str) -> Error {
    Error::argument(option, format!("{subject} is not supported with two levels"))
}

impl Analysis {
    /// Whether the model has `level:` sections.
    pub(crate) fn has_levels(&self) -> bool {
        self.spec().is_some_and(Spec::has_levels)
    }

    /// Fails if the model has two levels, which `procedure` does not support.
    pub(crate) fn require_one_level(&self, procedure: &str) -> Result<()> {
        if self.has_levels() { Err(create_two_level_error("model", procedure)) } else { Ok(()) }
    }

    /// Rejects the options and the data that a two-level model does not support, and returns its column of clusters.
    pub(super) fn validate_two_level_options(&self, data: &Data) -> Result<&str> {
        let settings = &self.settings;
        let is_other_method = !matches!(settings.method, None | Some(Method::Ml | Method::Mlr));
        let declared_weights = data.weight_column().filter(|_| !settings.ignores_declared_weights);
        let unsupported = [
            (data.summaries().is_some(), "cov", "a covariance matrix in place of the rows"),
            (settings.all_ordered || !settings.ordered.is_empty(), "ordered", "an ordinal item"),
            (is_other_method || self.estimator.is_some(), "estimator", "an estimator other than ML and MLR"),
            (settings.weights.is_some() || declared_weights.is_some(), "weights", "a sampling weight"),
            (settings.strata.is_some(), "strata", "stratification"),
            (settings.imputation.is_some(), "imputation", "a stack of imputed tables"),
            (!settings.auxiliary.is_empty(), "auxiliary", "an auxiliary variable"),
            (settings.convention == Convention::Wishart, "convention", "the Wishart likelihood"),
            (!settings.model.repeated.is_empty(), "repeated", "a repeated measure"),
            (settings.model.defaults == Defaults::Growth, "defaults", "the mean structure of `growth`"),
        ];
        if let Some((_, option, subject)) = unsupported.into_iter().find(|&(applies, ..)| applies) {
            return Err(create_two_level_error(option, subject));
        }
        let message = "a model with `level:` sections requires the column that labels the clusters; name it with \
                       option `cluster`";
        settings.cluster.as_deref().ok_or_else(|| Error::argument("cluster", message))
    }

    pub(super) fn select_two_level_samples(&self, data: &Data, request: &SampleRequirements) -> Result<SampleSet> {
        select_two_level_samples(data, request, self.validate_two_level_options(data)?)
    }
}

impl Workspace {
    /// Computes the statistics of a converged two-level fit, and the covariance of its estimates if `compute_covariance`.
    pub(super) fn infer_two_levels(
        &mut self,
        samples: &[Sample],
        is_robust: bool,
        compute_covariance: bool,
    ) -> Option<ThetaCovariance> {
        let Self { prepared, fitter, discrepancy, statistics, .. } = self;
        let table = prepared.model.parameter_table()?;
        let theta = fitter.theta.clone();
        let implied = fitter.implied.clone();
        let solution = TwoLevelSolution { table, theta: &theta, implied: &implied, samples };
        let mut inference = TwoLevelInference::new(discrepancy, &solution, is_robust);
        let covariance = inference.apply(fitter, &mut statistics.test, compute_covariance);
        statistics.baseline = inference.test_baseline(&solution);
        if table.has_separable_levels()
            && let Some(levels) = &mut statistics.levels
        {
            levels.within = inference.test_level(&solution, ClusterLevel::Within);
            levels.between = inference.test_level(&solution, ClusterLevel::Between);
        }
        // Unlike the reported statistic, this one is negative if the model exceeds a restricted saturated model.
        let statistic = fitter
            .compute_mean_discrepancy(discrepancy, samples)
            .ok()
            .map(|mean| mean * discrepancy.total_multiplier());
        let saturated: Option<f64> = samples.iter().map(Sample::compute_two_level_saturated_log_likelihood).sum();
        statistics.saturated_log_likelihood = saturated;
        statistics.log_likelihood = saturated.zip(statistic).map(|(saturated, statistic)| saturated - 0.5 * statistic);
        covariance
    }

    /// Adds the robust scaling to the test of the last refit, which was of `samples`, without testing each level.
    pub(crate) fn scale_two_level_test(&mut self, samples: &[Sample]) {
        let Self { prepared, fitter, discrepancy, statistics, .. } = self;
        let Some(table) = prepared.model.parameter_table() else { return };
        let theta = fitter.theta.clone();
        let implied = fitter.implied.clone();
        let solution = TwoLevelSolution { table, theta: &theta, implied: &implied, samples };
        TwoLevelInference::new(discrepancy, &solution, true).apply(fitter, &mut statistics.test, false);
    }
}
