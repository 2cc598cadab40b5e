//! The stored results of one group, which are also the serde form of a [`GroupFit`].

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Stored;
use crate::analysis::unrotated::GroupSummary;
use crate::analysis::{GroupFit, ParameterEstimate};
use crate::base::error::Result;
use crate::base::stored::Storable;
use crate::data::sample::Coverage;
use crate::moments::LabelledMatrix;

/// Its field names are the keys.
#[derive(Serialize, Deserialize)]
struct StoredGroupFit {
    label: Option<String>,
    n: usize,
    coverage: Option<Stored<Coverage>>,
    categories: Vec<Vec<f64>>,
    had_rows: bool,
    sample_means: Vec<f64>,
    parameters: Vec<Stored<ParameterEstimate>>,
    factor_covariances: Stored<LabelledMatrix>,
    residuals: Stored<LabelledMatrix>,
    correlation_residuals: Option<Stored<LabelledMatrix>>,
    mean_residuals: Vec<f64>,
}

impl StoredGroupFit {
    fn new(GroupFit { summary, parameters, factor_covariances }: &GroupFit) -> Self {
        Self {
            label: summary.label.clone(),
            n: summary.n,
            coverage: summary.coverage.to_stored(),
            categories: summary.categories.clone(),
            had_rows: summary.had_rows,
            sample_means: summary.sample_means.clone(),
            parameters: parameters.to_stored(),
            factor_covariances: factor_covariances.to_stored(),
            residuals: summary.residuals.to_stored(),
            correlation_residuals: summary.correlation_residuals.to_stored(),
            mean_residuals: summary.mean_residuals.clone(),
        }
    }

    fn into_group_fit(self) -> Result<GroupFit> {
        let summary = GroupSummary {
            label: self.label,
            n: self.n,
            coverage: Storable::from_stored(self.coverage)?,
            categories: self.categories,
            had_rows: self.had_rows,
            sample_means: self.sample_means,
            residuals: Storable::from_stored(self.residuals)?,
            correlation_residuals: Storable::from_stored(self.correlation_residuals)?,
            mean_residuals: self.mean_residuals,
        };
        Ok(GroupFit {
            summary: Arc::new(summary),
            parameters: Storable::from_stored(self.parameters)?,
            factor_covariances: Storable::from_stored(self.factor_covariances)?,
        })
    }
}

impl Serialize for GroupFit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredGroupFit::new(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for GroupFit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredGroupFit::deserialize(deserializer)?.into_group_fit().map_err(D::Error::custom)
    }
}
