//! The serialisable summary of a design, which results and study directories store.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::condition::find_factor_index;
use super::{Condition, Factor};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::stored::canonical_struct;

/// The names and counts of a design, without its populations and analyses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DesignSummary {
    /// The title of the report.
    pub title: String,
    /// The seed of all samples.
    pub seed: u64,
    /// The number of samples in each condition.
    pub replications: usize,
    /// The crossed factors. The last is the sample size, `n`.
    pub factors: Vec<Factor>,
    /// The names of the models.
    pub models: Vec<String>,
    /// The rules whose rejections are counted.
    pub rules: Vec<RuleSummary>,
    /// The names of the indices whose distributions are reported.
    pub indices: Vec<String>,
    /// The probabilities of the reported quantiles.
    pub quantiles: Vec<f64>,
    /// The level of the intervals, if parameters are reported.
    pub confidence: Option<f64>,
    /// The factors for each of whose levels eta-squared is reported separately.
    pub eta_squared_within: Vec<String>,
}

/// The names and description of a [`DecisionRule`](crate::simulation::DecisionRule).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RuleSummary {
    /// The names of its decisions.
    pub names: Vec<String>,
    /// Its rejection criterion.
    pub description: String,
}

impl DesignSummary {
    pub(super) fn validate(&self) -> Result<()> {
        for factor in &self.factors {
            factor.validate()?;
        }
        Error::check_limit("replications", self.replications, limits::REPLICATIONS)?;
        Error::check_limit("models", self.models.len(), limits::STUDY_MODELS)?;
        let cell_count = self.condition_count().saturating_mul(self.models.len());
        Error::check_limit("cells in the design", cell_count, limits::DESIGN_CELLS)?;
        for (name, count) in
            [("n", self.factors.len()), ("replications", self.replications), ("models", self.models.len())]
        {
            if count == 0 {
                return Err(Error::argument(name, "expected at least one"));
            }
        }
        if let Some(probability) = self.quantiles.iter().find(|probability| !(0.0..=1.0).contains(*probability)) {
            return Err(Error::argument("quantiles", format!("they must be from 0 to 1, got {probability}")));
        }
        if let Some(level) = self.confidence
            && !(level > 0.0 && level < 1.0)
        {
            return Err(Error::argument(
                "confidence",
                format!("it must be between 0 and 1, such as 0.95, got {level}"),
            ));
        }
        for name in &self.eta_squared_within {
            find_factor_index(&self.factors, name)?;
        }
        validate_unique_names("models", &self.models)?;
        for columns in self.list_table_headers() {
            validate_unique_names("columns of the results", &columns)?;
        }
        Ok(())
    }

    /// The number of conditions.
    pub fn condition_count(&self) -> usize {
        self.factors.iter().fold(1, |count, factor| count.saturating_mul(factor.levels.len()))
    }

    /// The names of all rules' decisions.
    pub fn decisions(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().flat_map(|rule| &rule.names).map(String::as_str)
    }

    pub(super) fn condition(&self, index: usize) -> Condition<'_> {
        Condition { factors: &self.factors, index, study_seed: self.seed }
    }
}

/// Requires the `names` of some `kind` of item, which is in the plural, to be non-empty and distinct.
fn validate_unique_names(kind: &str, names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if name.trim().is_empty() {
            return Err(Error::argument("names", format!("one of the {kind} has an empty name")));
        }
        if !seen.insert(name) {
            return Err(Error::argument(name, format!("two {kind} would have this name; choose another")));
        }
    }
    Ok(())
}

canonical_struct! {
    DesignSummary as "Outline" {
        "title" => title,
        "seed" => seed,
        "replications" => replications,
        "factors" => factors,
        "models" => models,
        "rules" => rules,
        "indices" => indices,
        "quantiles" => quantiles,
        "confidence" => confidence,
        "eta_squared_within" => eta_squared_within,
    };

    RuleSummary as "RuleOutline" {
        "names" => names,
        "description" => description,
    };
}
