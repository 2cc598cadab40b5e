//! Scaling factors that are held fixed across the replications of a maximum-likelihood fit.

use crate::analysis::Workspace;
use crate::data::sample::Sample;
use crate::estimation::inference::compute_normal_discrepancy;
use crate::model::compute_baseline_ml_discrepancy;
use crate::moments::{Corrected, FitStatistics, Moments, Scaling, Test};

/// The factors of one test: those of the scaled statistic, and of the complete-data statistic of incomplete data.
#[derive(Debug, Clone, Copy)]
pub(super) struct ScalingFactors {
    pub scaling: Option<f64>,
    pub corrected: Option<f64>,
}

impl ScalingFactors {
    fn from_test(test: &Test) -> Self {
        Self {
            scaling: test.scaling.map(|scaling| scaling.factor),
            corrected: test.corrected.map(|corrected| corrected.factor),
        }
    }

    /// Replaces each factor that is present by its mean over `tests`, if any of them has it.
    pub fn average(self, tests: &[Self]) -> Self {
        let average = |observed: Option<f64>, get_factor: fn(&Self) -> Option<f64>| {
            let factors: Vec<f64> = tests.iter().filter_map(get_factor).collect();
            let mean = factors.iter().sum::<f64>() / factors.len() as f64;
            observed.map(|observed| if factors.is_empty() { observed } else { mean })
        };
        Self {
            scaling: average(self.scaling, |test| test.scaling),
            corrected: average(self.corrected, |test| test.corrected),
        }
    }

    fn apply(self, test: &mut Test, complete_data_statistic: Option<f64>) {
        test.scaling = self.scaling.map(|factor| Scaling { factor, shift: None, is_fallback: false });
        test.corrected = complete_data_statistic.zip(self.corrected).map(|(statistic, factor)| Corrected {
            statistic,
            factor,
            saturated_factor: None,
        });
    }
}

/// The scaling factors that all replications of an ML fit share.
#[derive(Debug, Clone, Copy)]
pub(super) struct FixedCorrections {
    pub model: ScalingFactors,
    pub baseline: Option<ScalingFactors>,
}

impl FixedCorrections {
    pub fn from_statistics(statistics: &FitStatistics) -> Self {
        Self {
            model: ScalingFactors::from_test(&statistics.test),
            baseline: statistics.baseline.as_ref().map(ScalingFactors::from_test),
        }
    }

    /// Applies these factors to the uncorrected tests of the refit of `samples` in `workspace`.
    pub fn apply(&self, workspace: &mut Workspace, samples: &[Sample]) {
        let mut statistics = None;
        if self.model.corrected.is_some() {
            statistics = compute_complete_data_statistics(samples, &workspace.fitter.implied);
        }
        let (model_statistic, baseline_statistic) = statistics.unzip();
        self.model.apply(&mut workspace.statistics.test, model_statistic);
        if let (Some(factors), Some(test)) = (self.baseline, &mut workspace.statistics.baseline) {
            factors.apply(test, baseline_statistic);
        }
    }
}

/// Returns the ML statistics of the model and of the baseline, as if the moments of `samples` were of complete data.
fn compute_complete_data_statistics(samples: &[Sample], implied: &[Moments]) -> Option<(f64, f64)> {
    let mut model = 0.0;
    let mut baseline = 0.0;
    for (sample, implied) in samples.iter().zip(implied) {
        model += sample.n() as f64 * compute_normal_discrepancy(sample, implied)?;
        baseline += sample.n() as f64 * compute_baseline_ml_discrepancy(sample)?;
    }
    Some((model, baseline))
}
