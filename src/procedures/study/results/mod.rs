//! The results of a Monte Carlo study, with lookups by model and condition. A *cell* is one model in one condition.

mod effects;
#[cfg(feature = "report")]
mod figures;
mod outcome;
mod report;
mod tables;

pub use effects::{EtaSquared, Response};
pub use outcome::{Accuracy, IndexSummary, Misfit, Outcome, Rate, Recovery, StudyParameter};
#[cfg(feature = "study")]
pub(super) use tables::{ESTIMATE_COLUMNS, get_parameter_fields};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Condition, DesignSummary, FactorLevel};
use crate::base::error::{Error, Result};
use crate::model::spec::Term;

/// The outcome of each model in each condition. It prints as a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UnvalidatedResults")]
pub struct Results {
    #[serde(rename = "outline")]
    summary: DesignSummary,
    /// Sorted by condition and then by model.
    outcomes: Vec<Outcome>,
}

#[derive(Deserialize)]
struct UnvalidatedResults {
    #[serde(rename = "outline")]
    summary: DesignSummary,
    outcomes: Vec<Outcome>,
}

impl TryFrom<UnvalidatedResults> for Results {
    type Error = Error;

    fn try_from(UnvalidatedResults { summary, outcomes }: UnvalidatedResults) -> Result<Self> {
        Self::try_new(summary, outcomes)
    }
}

impl Results {
    pub(super) fn new(summary: DesignSummary, outcomes: Vec<Outcome>) -> Self {
        Self { summary, outcomes }
    }

    /// Like [`new`](Self::new), but validates the arguments, which were read from a file.
    pub(super) fn try_new(summary: DesignSummary, outcomes: Vec<Outcome>) -> Result<Self> {
        summary.validate()?;
        let condition_count = summary.condition_count();
        let decision_count = summary.decisions().count();
        let matches_design = |outcome: &Outcome| {
            let counts = [outcome.converged, outcome.unconverged, outcome.failed, outcome.heywood, outcome.improper];
            outcome.condition < condition_count
                && outcome.model < summary.models.len()
                && outcome.rejections.len() == decision_count
                && outcome.indices.len() == summary.indices.len()
                && outcome.indices.iter().all(|index| index.quantiles.len() == summary.quantiles.len())
                && outcome.rejections.iter().all(|rate| rate.count <= rate.of && rate.of <= outcome.converged)
                && counts.iter().all(|&count| count <= summary.replications)
        };
        let is_sorted = outcomes.is_sorted_by(|a, b| (a.condition, a.model) < (b.condition, b.model));
        if !is_sorted || !outcomes.iter().all(matches_design) {
            return Err(Error::argument("results", "they are corrupt: their cells do not match their design"));
        }
        Ok(Self::new(summary, outcomes))
    }

    /// The design's names and counts.
    pub fn design_summary(&self) -> &DesignSummary {
        &self.summary
    }

    /// Whether conditions are missing, as in the results of a shard or of an interrupted run.
    pub fn is_partial(&self) -> bool {
        self.outcomes.len() < self.summary.condition_count() * self.summary.models.len()
    }

    /// Every cell, by condition and then model.
    pub fn cells(&self) -> impl Iterator<Item = StudyCell<'_>> {
        self.outcomes.iter().map(|outcome| StudyCell { summary: &self.summary, outcome })
    }

    /// The cells of a model in the conditions that have these levels.
    pub fn select<'a>(
        &self,
        model: &str,
        levels: impl IntoIterator<Item = (&'a str, impl Into<FactorLevel>)>,
    ) -> Vec<StudyCell<'_>> {
        let levels: Vec<(&str, FactorLevel)> = levels.into_iter().map(|(name, level)| (name, level.into())).collect();
        let has_levels = |cell: &StudyCell<'_>| {
            levels.iter().all(|(name, level)| cell.levels().level(name).is_ok_and(|cell_level| cell_level == level))
        };
        self.cells().filter(|cell| cell.model_name() == model && has_levels(cell)).collect()
    }

    /// The one cell that [`select`](Self::select) finds. `None` if it finds none or several.
    pub fn cell<'a>(
        &self,
        model: &str,
        levels: impl IntoIterator<Item = (&'a str, impl Into<FactorLevel>)>,
    ) -> Option<StudyCell<'_>> {
        <[_; 1]>::try_from(self.select(model, levels)).ok().map(|[cell]| cell)
    }

    /// Groups the cells of `model` by their level indices on `factors`.
    fn group_cells(&self, model: usize, factors: &[usize]) -> BTreeMap<Vec<usize>, Vec<StudyCell<'_>>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for cell in self.iter_model_cells(model) {
            let level_indices = factors.iter().map(|&factor| cell.levels().level_index(factor)).collect();
            groups.entry(level_indices).or_default().push(cell);
        }
        groups
    }

    fn iter_model_cells(&self, model: usize) -> impl Iterator<Item = StudyCell<'_>> {
        self.cells().filter(move |cell| cell.model == model)
    }

    /// Formats one level of each of `factors`, as in `factors = 3, n = 100`.
    fn format_levels(&self, factors: &[usize], level_indices: &[usize]) -> String {
        let factors = factors.iter().map(|&factor| &self.summary.factors[factor]);
        let levels: Vec<_> = factors
            .zip(level_indices)
            .map(|(factor, &index)| format!("{} = {}", factor.name, factor.levels[index]))
            .collect();
        levels.join(", ")
    }
}

/// One model in one condition: an [`Outcome`] with lookups by name.
#[derive(Debug, Clone, Copy)]
pub struct StudyCell<'a> {
    summary: &'a DesignSummary,
    outcome: &'a Outcome,
}

impl<'a> StudyCell<'a> {
    /// The condition.
    pub fn levels(&self) -> Condition<'a> {
        self.summary.condition(self.outcome.condition)
    }

    /// The model's name.
    pub fn model_name(&self) -> &'a str {
        &self.summary.models[self.outcome.model]
    }

    /// The rejections by the decision of this name.
    pub fn rejections(&self, decision: &str) -> Option<Rate> {
        Some(self.outcome.rejections[self.summary.decisions().position(|name| name == decision)?])
    }

    /// The distribution of the index of this name.
    pub fn index(&self, name: &str) -> Option<&'a IndexSummary> {
        Some(&self.outcome.indices[self.summary.indices.iter().position(|other| other == name)?])
    }

    /// A parameter by its name in model syntax, such as `"f1 =~ x2"`, in the first group that has it.
    pub fn parameter(&self, name: &str) -> Option<&'a Recovery> {
        self.find_recovery(name, false)
    }

    /// Like [`parameter`](Self::parameter), with all variables at unit variance.
    pub fn standardised_parameter(&self, name: &str) -> Option<&'a Recovery> {
        self.find_recovery(name, true)
    }

    fn find_recovery(&self, name: &str, standardised: bool) -> Option<&'a Recovery> {
        let terms = Term::parse_list(name).unwrap_or_default();
        self.outcome.parameters.iter().find(|Recovery { parameter, .. }| {
            let is_named = match &terms[..] {
                [term] => parameter.term.same_parameter(term),
                _ => parameter.group.is_none() && parameter.term.lhs == name,
            };
            is_named && parameter.standardised == standardised
        })
    }
}

impl std::ops::Deref for StudyCell<'_> {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        self.outcome
    }
}
