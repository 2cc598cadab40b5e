//! The summary statistics of one model in one condition of a Monte Carlo study: convergence counts, rejection rates,
//! distributions of fit indices, and parameter recovery.

use serde::{Deserialize, Serialize};

use crate::model::spec::Term;

/// A number of events out of a number of trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The number of events.
    pub count: usize,
    /// The number of trials.
    pub of: usize,
}

impl Rate {
    /// The proportion, or `None` if there were no trials.
    pub fn value(self) -> Option<f64> {
        (self.of > 0).then(|| self.count as f64 / self.of as f64)
    }

    /// The Monte Carlo standard error of the proportion, √(p(1 − p)/n).
    pub fn standard_error(self) -> Option<f64> {
        self.value().map(|proportion| (proportion * (1.0 - proportion) / self.of as f64).sqrt())
    }

    pub(in crate::procedures::study) fn add(&mut self, has_occurred: bool) {
        self.count += usize::from(has_occurred);
        self.of += 1;
    }
}

/// Pools the counts.
impl std::iter::Sum for Rate {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        let add = |sum: Self, rate: Self| Self {
            count: sum.count.saturating_add(rate.count),
            of: sum.of.saturating_add(rate.of),
        };
        rates.fold(Self::default(), add)
    }
}

/// The summary of one model's fits in one condition.
///
/// Every replication is `converged`, `unconverged` or `failed`. The statistics cover the converged ones, admissible or
/// not.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The condition's number from 0, in the order in which the last factor changes fastest.
    pub condition: usize,
    /// The model's index in [`DesignSummary::models`](crate::study::DesignSummary::models).
    pub model: usize,
    /// The model's number of factors, unless it is user-defined.
    pub fitted_factors: Option<usize>,
    /// The model's degrees of freedom.
    pub df: usize,
    /// The fits that reached a minimum.
    pub converged: usize,
    /// The fits that did not.
    pub unconverged: usize,
    /// The samples that could not be drawn or analysed.
    pub failed: usize,
    /// The error message of the first of those.
    pub first_failure: Option<String>,
    /// The converged fits with a variance that is negative or at its lower bound of zero.
    pub heywood: usize,
    /// The other converged fits that are not admissible.
    pub improper: usize,
    /// The model's fit to the population, if it could be fitted to that.
    pub misfit: Option<Misfit>,
    /// The rejections by each of [`DesignSummary::decisions`](crate::study::DesignSummary::decisions), out of those
    /// that were defined.
    pub rejections: Vec<Rate>,
    /// The distribution of each of [`DesignSummary::indices`](crate::study::DesignSummary::indices).
    pub indices: Vec<IndexSummary>,
    /// How often it had the lowest AIC of the converged models with the same items and estimator. Undefined if there is
    /// no other such model.
    pub aic_choices: Rate,
    /// The same for BIC.
    pub bic_choices: Rate,
    /// The recovery of each parameter, if that was requested.
    pub parameters: Vec<Recovery>,
}

/// A model's fit to the population's exact moments, with no sampling error.
///
/// Ordinal items are replaced by their latent responses, and minor loadings that are drawn per sample by zero.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Misfit {
    /// The minimum of the estimator's discrepancy, which is 0 if the model is correct.
    pub discrepancy: f64,
    /// The population's RMSEA.
    pub rmsea: Option<f64>,
    /// The population's CFI.
    pub cfi: Option<f64>,
    /// The population's SRMR.
    pub srmr: Option<f64>,
}

/// The distribution of an index over the fits in which it was defined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexSummary {
    /// The number of those fits.
    pub count: usize,
    /// The mean.
    pub mean: Option<f64>,
    /// The standard deviation.
    pub standard_deviation: Option<f64>,
    /// The values at [`DesignSummary::quantiles`](crate::study::DesignSummary::quantiles).
    pub quantiles: Vec<Option<f64>>,
}

/// A parameter on one scale.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StudyParameter {
    /// The index of its group, from 0, or `None` for a defined parameter.
    pub group: Option<usize>,
    /// Its name in the fitted model.
    pub term: Term,
    /// Whether all variables are at unit variance.
    pub standardised: bool,
}

/// The distribution of one parameter's estimates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recovery {
    /// The parameter.
    pub parameter: StudyParameter,
    /// The number of fits that have an estimate.
    pub count: usize,
    /// The mean estimate.
    pub mean: Option<f64>,
    /// The standard deviation of the estimates, which their standard errors should match.
    pub standard_deviation: Option<f64>,
    /// The mean standard error.
    pub mean_standard_error: Option<f64>,
    /// The intervals that exclude zero, out of the fits that have an interval.
    pub significant: Rate,
    /// The accuracy for the generating value. `None` if the population has no such parameter, or is specified in other
    /// units than the model's.
    pub generating: Option<Accuracy>,
    /// The accuracy for the pseudo-true value: the estimate from the population's exact moments, which includes the
    /// bias of a misspecified model and of the rotation. `None` if that estimate is not unique.
    pub limit: Option<Accuracy>,
}

/// The accuracy of estimates for a reference value.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Accuracy {
    /// The reference value, or its mean if each sample has its own.
    pub value: f64,
    /// The mean of the estimate minus the reference.
    pub bias: f64,
    /// The Monte Carlo standard error of the bias.
    pub bias_standard_error: Option<f64>,
    /// The root mean square of the estimate minus the reference.
    pub rmse: f64,
    /// The intervals that contain the reference, out of the fits that have an interval.
    pub coverage: Rate,
}

impl StudyParameter {
    /// Its group's number in tables: from 1, with 0 for a defined parameter.
    pub(in crate::procedures::study) fn group_number(&self) -> usize {
        self.group.map_or(0, |group| group + 1)
    }
}
