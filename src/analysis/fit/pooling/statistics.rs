//! The pooled tests, moments and log-likelihoods.

use std::sync::Arc;

use super::Pooling;
use crate::analysis::unrotated::GroupSummary;
use crate::analysis::{Fit, Method, UnrotatedFit};
use crate::base::error::{ModelError, Result};
use crate::data::sample::Sample;
use crate::model::parameter_table::Solution;
use crate::model::{Model, RamModel};
use crate::moments::{FitStatistics, GroupStatistics, Moments, PooledTest, Test};
use crate::numeric::rubin::compute_mean;

impl Pooling {
    /// The pooled test of the model.
    pub fn test(&self) -> PooledTest {
        let tests: Vec<Test> = self.iter_statistics().map(|statistics| statistics.test).collect();
        self.pool_tests(&tests, self.stacked_statistic())
    }

    /// The model's statistic for all tables fitted as one, over their number, if D4 applies.
    pub(crate) fn stacked_statistic(&self) -> Option<f64> {
        self.stacked.map(|stacked| stacked.model)
    }

    /// Pools one test of each table: by D4 if there is a `stacked_statistic`, and otherwise by D2.
    pub(crate) fn pool_tests(&self, tests: &[Test], stacked_statistic: Option<f64>) -> PooledTest {
        let has_arbitrary_unit = matches!(self.tables[0].method(), None | Some(Method::Uls | Method::Ulsmv));
        match stacked_statistic {
            Some(statistic) => PooledTest::pool_by_d4(tests, statistic),
            None => PooledTest::pool_by_d2(tests, has_arbitrary_unit),
        }
    }

    fn iter_statistics(&self) -> impl ExactSizeIterator<Item = &FitStatistics> {
        self.tables.iter().map(Fit::unchecked_statistics)
    }

    /// Returns the statistics and the groups' summaries of the pooled `solution`, whose sample moments are the means of
    /// the tables'.
    pub(super) fn pool_statistics(&self, solution: &Solution) -> Result<(FitStatistics, Vec<Arc<GroupSummary>>)> {
        let first = &self.tables[0].unrotated;
        let mut samples = Vec::new();
        for (index, group) in first.statistics.groups.iter().enumerate() {
            let moments = Moments::compute_mean(self.iter_statistics().map(|table| &table.groups[index].sample));
            samples.push(Sample::from_moments(group.layout.clone(), moments, group.n)?);
        }
        let mut model = RamModel::new(Arc::clone(&solution.table));
        model.bind(&samples);

        let test = self.test().test;
        // The groups' discrepancies are scaled to sum to the pooled statistic.
        let mean_statistic = compute_mean(self.iter_statistics().map(|table| table.test.statistic));
        let scale = if mean_statistic > 0.0 { test.statistic / mean_statistic } else { 1.0 };
        let mut groups = Vec::new();
        let mut summaries = Vec::new();
        for (index, (sample, summary)) in samples.iter().zip(&first.groups).enumerate() {
            let mut implied = Moments::zeros(sample.layout());
            model.implied(&solution.theta, index, &mut implied).map_err(|_| ModelError::NoFeasibleStart)?;
            let compute_mean_of_means = |variable: usize| {
                compute_mean(
                    self.tables.iter().filter_map(|table| table.groups[index].sample_means().get(variable)).copied(),
                )
            };
            summaries.push(Arc::new(GroupSummary {
                label: summary.label.clone(),
                coverage: summary.coverage.clone(),
                categories: summary.categories.clone(),
                had_rows: true,
                sample_means: (0..summary.sample_means.len()).map(compute_mean_of_means).collect(),
                ..GroupSummary::new(sample, &implied)
            }));
            let tables = || self.iter_statistics().map(|table| &table.groups[index]);
            let total_discrepancies = tables().map(|table| table.total_discrepancy).collect::<Option<Vec<_>>>();
            groups.push(GroupStatistics {
                discrepancy: scale * compute_mean(tables().map(|table| table.discrepancy)),
                total_discrepancy: total_discrepancies.map(|values| scale * compute_mean(values)),
                sample: sample.moments().clone(),
                implied,
                ..first.statistics.groups[index].clone()
            });
        }

        let baselines = self.iter_statistics().map(|table| table.baseline).collect::<Option<Vec<_>>>();
        let stacked_baseline = self.stacked.and_then(|stacked| stacked.baseline);
        let (log_likelihood, saturated_log_likelihood) = self.compute_mean_log_likelihoods(&groups).unzip();
        let statistics = FitStatistics {
            test,
            baseline: baselines.map(|tests| self.pool_tests(&tests, stacked_baseline).test),
            log_likelihood,
            saturated_log_likelihood,
            groups,
            ..first.statistics.clone()
        };
        Ok((statistics, summaries))
    }

    /// Returns the tables' mean log-likelihoods at the implied moments of `groups`, and at their sample moments.
    fn compute_mean_log_likelihoods(&self, groups: &[GroupStatistics]) -> Option<(f64, f64)> {
        let compute_log_likelihoods = |table: &UnrotatedFit| {
            table.statistics.log_likelihood?;
            let prepared = table.prepare().ok()?;
            let mut estimator = prepared.analysis().create_estimator();
            let mut fitted = 0.0;
            let mut saturated = 0.0;
            for (sample, group) in prepared.samples().iter().zip(groups) {
                estimator.bind(sample).ok()?;
                fitted += estimator.log_likelihood(sample, &group.implied)?;
                saturated += estimator.log_likelihood(sample, &group.sample)?;
            }
            Some((fitted, saturated))
        };
        let tables = self.tables.iter().map(|table| compute_log_likelihoods(&table.unrotated));
        let (fitted, saturated): (Vec<f64>, Vec<f64>) = tables.collect::<Option<_>>()?;
        Some((compute_mean(fitted), compute_mean(saturated)))
    }
}
