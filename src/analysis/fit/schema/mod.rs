//! The format of a saved fit.
//!
//! Format 2 is format 1 plus optional keys and further variants, so one schema reads both. To store a new field, list
//! it under `optional`, or with `#[serde(default)]` in this file; to store a new variant, add a line. Never change or
//! remove a key.

mod diagnostics;
mod estimates;
mod group;
mod parameter_table;
mod row_summary;
mod settings;
mod statistics;
mod validation;

use std::sync::{Arc, OnceLock};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Fit, FitComponents, GroupFit, Origin, Pooling, StackedStatistics};
use crate::analysis::unrotated::RowSummary;
use crate::analysis::{BlockRotation, ParameterEstimate, RotationSettings, Settings, UnrotatedFit};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::base::stored::{Storable, stored_struct};
use crate::estimation::Convergence;
use crate::model::parameter_table::Solution;
use crate::moments::FitStatistics;
use crate::numeric::arrow::BlockInverse;

/// The format that is written. Every earlier one is read.
const FORMAT_VERSION: u32 = 2;
/// The end of the error message for an unsupported format.
pub(super) const UPGRADE_HINT: &str = "; upgrade esem";
/// The start of the error message for a file that parses but is inconsistent.
pub(super) const CORRUPT_FIT_MESSAGE: &str = "the saved fit is corrupt";

type Stored<T> = <T as Storable>::Stored;

/// The top-level object. Its field names are the keys.
#[derive(Serialize, Deserialize)]
struct StoredFit {
    /// First, so that a later format is rejected before any other key is parsed.
    #[serde(deserialize_with = "deserialize_format_version")]
    format: u32,
    version: String,
    origin: Option<Stored<Origin>>,
    estimator: String,
    settings: Stored<Settings>,
    convergence: Stored<Convergence>,
    diagnostics: Vec<Stored<Diagnostic>>,
    groups: Vec<GroupFit>,
    defined: Vec<Stored<ParameterEstimate>>,
    rotation_options: Stored<RotationSettings>,
    rotations: Vec<Stored<BlockRotation>>,
    statistics: Stored<FitStatistics>,
    solution: Option<Stored<Solution>>,
    theta: Vec<f64>,
    covariance: Option<Stored<BlockInverse>>,
    #[serde(default)]
    row_summary: Option<Stored<RowSummary>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pooling: Option<StoredPooling>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    bordered: Option<Box<StoredFit>>,
}

/// The fits of imputed tables. Its field names are the keys.
#[derive(Serialize, Deserialize)]
struct StoredPooling {
    column: String,
    tables: Vec<StoredFit>,
    table_numbers: Vec<usize>,
    excluded_numbers: Vec<usize>,
    original_row_count: usize,
    stacked: Option<Stored<StackedStatistics>>,
}

impl StoredPooling {
    fn new(pooling: &Pooling) -> Self {
        let Pooling { column, tables, table_numbers, excluded_numbers, original_row_count, stacked } = pooling;
        Self {
            column: column.clone(),
            tables: tables.iter().map(StoredFit::new).collect(),
            table_numbers: table_numbers.clone(),
            excluded_numbers: excluded_numbers.clone(),
            original_row_count: *original_row_count,
            stacked: stacked.to_stored(),
        }
    }

    fn into_pooling(self) -> Result<Pooling> {
        Ok(Pooling {
            column: self.column,
            tables: self.tables.into_iter().map(StoredFit::into_fit).collect::<Result<_>>()?,
            table_numbers: self.table_numbers,
            excluded_numbers: self.excluded_numbers,
            original_row_count: self.original_row_count,
            stacked: Storable::from_stored(self.stacked)?,
        })
    }
}

fn deserialize_format_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        version @ 1..=FORMAT_VERSION => Ok(version),
        version => Err(D::Error::custom(format!(
            "the fit was saved in format {version}, and this version of esem reads formats 1 to {FORMAT_VERSION}{UPGRADE_HINT}"
        ))),
    }
}

impl StoredFit {
    fn new(fit: &Fit) -> Self {
        // The patterns are exhaustive, so a new field does not compile until it is stored or ignored here.
        let Fit { unrotated, origin, rotations, groups, defined, diagnostics, components: _, indices: _, exact_fit: _ } =
            fit;
        let UnrotatedFit {
            crate_version,
            estimator_name,
            settings,
            rotation_options,
            convergence,
            statistics,
            solution,
            custom_theta,
            covariance,
            row_summary,
            diagnostics: _,
            groups: _,
            prepared: _,
            warm_start: _,
        } = unrotated;
        Self {
            format: FORMAT_VERSION,
            version: crate_version.clone(),
            origin: origin.to_stored(),
            estimator: estimator_name.clone(),
            settings: settings.to_stored(),
            convergence: convergence.to_stored(),
            diagnostics: diagnostics.to_stored(),
            groups: groups.clone(),
            defined: defined.to_stored(),
            rotation_options: rotation_options.to_stored(),
            rotations: rotations.to_stored(),
            statistics: statistics.to_stored(),
            solution: solution.to_stored(),
            theta: custom_theta.clone(),
            covariance: covariance.to_stored(),
            row_summary: Some(row_summary.to_stored()),
            pooling: fit.pooling().map(StoredPooling::new),
            bordered: fit.bordered().map(|(bordered, _)| Box::new(Self::new(bordered))),
        }
    }

    fn into_fit(self) -> Result<Fit> {
        let diagnostics = Vec::<Diagnostic>::from_stored(self.diagnostics)?;
        let unrotated = UnrotatedFit {
            crate_version: self.version,
            estimator_name: self.estimator,
            settings: Storable::from_stored(self.settings)?,
            rotation_options: Storable::from_stored(self.rotation_options)?,
            convergence: Storable::from_stored(self.convergence)?,
            diagnostics: diagnostics.iter().filter(|diagnostic| !depends_on_rotation(diagnostic)).cloned().collect(),
            groups: self.groups.iter().map(|group| Arc::clone(&group.summary)).collect(),
            statistics: Storable::from_stored(self.statistics)?,
            solution: Storable::from_stored(self.solution)?,
            custom_theta: self.theta,
            covariance: Storable::from_stored(self.covariance)?,
            row_summary: Option::from_stored(self.row_summary)?.unwrap_or_default(),
            prepared: None,
            warm_start: OnceLock::new(),
        };
        let components = match (self.pooling, self.bordered) {
            (Some(pooling), _) => FitComponents::Pooled(Arc::new(pooling.into_pooling()?)),
            (None, Some(bordered)) => FitComponents::Bordered(Arc::new(bordered.into_fit()?)),
            (None, None) => FitComponents::None,
        };
        Ok(Fit {
            unrotated,
            origin: Storable::from_stored(self.origin)?,
            rotations: Storable::from_stored(self.rotations)?,
            groups: self.groups,
            defined: Storable::from_stored(self.defined)?,
            diagnostics,
            components,
            indices: OnceLock::new(),
            exact_fit: OnceLock::new(),
        })
    }
}

fn depends_on_rotation(diagnostic: &Diagnostic) -> bool {
    matches!(
        diagnostic,
        Diagnostic::RivalRotation { .. } | Diagnostic::UnstableRotation { .. } | Diagnostic::Undefined { .. }
    )
}

impl Serialize for Fit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get_residual_analysis();
        self.bordered().map_or(self, |(bordered, _)| bordered).unrotated.complete_row_summary();
        StoredFit::new(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fit = StoredFit::deserialize(deserializer)?.into_fit().map_err(D::Error::custom)?;
        if !validation::is_consistent(&fit) {
            let message = format!("{CORRUPT_FIT_MESSAGE}: its parts do not fit together; fit the model again");
            return Err(D::Error::custom(message));
        }
        Ok(fit)
    }
}

stored_struct! {
    Origin as StoredOrigin {
        "model" => model: String,
        "data" => data: String,
        "target" => target: Option<String>,
        "missing_codes" => missing_codes: Vec<String>,
        "levels" => levels: Vec<String>,
        "layout_arguments" => layout_arguments: Vec<String>,
    };

    StackedStatistics as StoredStackedStatistics {
        "model" => model: f64,
        "baseline" => baseline: Option<f64>,
    };

    Convergence as StoredConvergence {
        "converged" => converged: bool,
        "iterations" => iterations: usize,
        "starts" => starts: usize,
        "rival_gap" => rival_gap: Option<f64>,
    };
}
