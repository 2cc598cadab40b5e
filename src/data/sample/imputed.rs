//! Samples whose missing ordinal values are imputed: when that is the default, and their replications.

use std::sync::Arc;

use nalgebra::DMatrix;
use rand::Rng;

use super::build::estimate_ordinal_moments;
use super::columns::ColumnStatistics;
use super::ordinal::{BetweenRoot, ChainLength};
use super::screen::ScreenedCases;
use super::{Cases, ImputationCovariance, Missing, RawData, Sample, SampleKind, SampleOptions};
use crate::base::error::{Error, Result};

/// Pairwise deletion is the default while no item of a group of n rows has more than this times √n missing values.
///
/// Deleting m rows selectively moves an estimate by a multiple of m/n, and its standard error is a multiple of 1/√n.
const MAX_PAIRWISE_MISSING_FACTOR: f64 = 0.2;

/// The default for models with ordinal items, which is the same in all groups.
pub(super) fn select_ordinal_missing_method(groups: &[ScreenedCases]) -> Missing {
    // The imputation model assumes independent rows of equal weight.
    if groups.iter().any(|group| group.cases.design().is_some()) {
        return Missing::Pairwise;
    }
    let exceeds_limit = |group: &ScreenedCases| {
        let row_count = group.cases.count();
        let limit = MAX_PAIRWISE_MISSING_FACTOR * (row_count as f64).sqrt();
        group.column_statistics.iter().any(|statistics| (row_count - statistics.observed_count) as f64 > limit)
    };
    if groups.iter().any(exceeds_limit) { Missing::Impute } else { Missing::Pairwise }
}

impl Sample {
    /// Whether missing values were imputed, as [`Missing::Impute`] does if there are any.
    pub fn is_imputed(&self) -> bool {
        self.between().is_some()
    }

    pub(super) fn between(&self) -> Option<&ImputationCovariance> {
        match &self.raw.as_ref()?.kind {
            SampleKind::Ordinal { between, .. } => between.as_ref(),
            _ => None,
        }
    }

    /// The square-root factor of the between-imputation part of Γ, if that part has Monte Carlo error.
    pub(crate) fn between_root(&self) -> Option<BetweenRoot> {
        match self.between()? {
            ImputationCovariance::Estimated(covariance) => Some(covariance.to_root()),
            ImputationCovariance::Known(_) => None,
        }
    }

    /// As [`with_cases`](Self::with_cases), for one of many resamples: an imputation uses a shorter chain.
    pub(crate) fn with_resampled_cases(&self, cases: Cases) -> Result<Self> {
        self.with_cases_and_options(cases, SampleOptions { chain_length: ChainLength::Short, ..self.options.clone() })
    }

    /// As [`with_rows`](Self::with_rows), for rows whose items are independent. Other items then predict nothing, so
    /// pairwise deletion estimates the correlations as precisely as an imputation would.
    pub(crate) fn with_independent_rows(&self, rows: DMatrix<f64>) -> Result<Self> {
        let missing =
            self.options.missing.map(|missing| if missing == Missing::Impute { Missing::Pairwise } else { missing });
        self.with_cases_and_options(Cases::new(rows), SampleOptions { missing, ..self.options.clone() })
    }

    /// A replication of an imputed sample, from simulated `rows` without missing values. It runs no chain.
    ///
    /// An imputed estimate is the complete-data estimate plus an independent error, whose covariance is the part of Γ
    /// between imputations. Drawing that error reproduces the sample's own mechanism of missingness, whereas a copy of
    /// its pattern would make the values missing completely at random.
    pub(crate) fn with_complete_rows(&self, rows: DMatrix<f64>, rng: &mut impl Rng) -> Result<Self> {
        let is_valid = self.rows().is_some_and(|observed| observed.shape() == rows.shape())
            && rows.iter().all(|value| value.is_finite());
        let (Some(between), true) = (self.between(), is_valid) else {
            return Err(Error::argument("rows", "expected finite values in the shape of an imputed sample's rows"));
        };
        let covariance = between.covariance();
        let options = SampleOptions { missing: None, ..self.options.clone() };
        let cases = Cases::new(rows);
        let column_statistics = ColumnStatistics::from_columns(cases.rows());
        let (codes, mut estimates, _) = estimate_ordinal_moments(&cases, &column_statistics, &self.layout, &options)?;
        estimates.shift_moments(&self.layout, covariance.draw_deviations(rng).as_slice());
        let moments = estimates.moments().clone();
        let kind = SampleKind::Ordinal {
            codes,
            estimates,
            between: Some(ImputationCovariance::Known(Arc::clone(covariance))),
        };
        let raw = Some(Arc::new(RawData::new(cases, None, kind)));
        Self::assemble(self.layout.clone(), self.n, moments, self.options.clone(), raw)
    }
}
