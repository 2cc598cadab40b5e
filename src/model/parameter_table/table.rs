//! The parameter table: one row for each entry of the RAM model in each group, with its fixed or free value.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::text::format_group_suffix;
use crate::model::spec::{Op, Spec, Term};
use crate::moments::Layout;

/// One element of the parameter vector, theta.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// The name in results and messages.
    pub name: String,
    /// The lower bound.
    pub lower: Option<f64>,
    /// The upper bound.
    pub upper: Option<f64>,
}

impl Parameter {
    /// A parameter without bounds.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), lower: None, upper: None }
    }

    /// Sets the bounds.
    #[must_use]
    pub fn bounded(self, lower: Option<f64>, upper: Option<f64>) -> Self {
        Self { lower, upper, ..self }
    }

    /// The bound that `value` has reached, if any.
    pub(crate) fn reached_bound(&self, value: f64) -> Option<f64> {
        self.lower.filter(|&lower| value <= lower).or(self.upper.filter(|&upper| value >= upper))
    }
}

/// The parameter that sets the scale of an ordinal item's latent response.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Parameterization {
    /// Its total variance, through a scale factor. The residual variance is derived from it.
    #[default]
    Delta,
    /// Its residual variance.
    Theta,
}

const PARAMETERIZATION_NAMES: [(Parameterization, &str); 2] =
    [(Parameterization::Delta, "delta"), (Parameterization::Theta, "theta")];

crate::base::named_enum::impl_named_enum!(Parameterization, "parameterization", PARAMETERIZATION_NAMES);

/// A model with every default resolved, in RAM notation: v = Av + u, where u has means M and covariances S.
///
/// Rotation and standardisation require it. Only the built-in model has one.
#[derive(Debug, Clone)]
pub(crate) struct ParameterTable {
    /// The layouts' variables, then the covariates that are conditioned on, then the factors.
    pub(crate) names: Vec<String>,
    /// Each group's layout and label.
    pub(crate) layouts: Vec<Layout>,
    pub(crate) group_labels: Vec<Option<String>>,
    pub(crate) parameterization: Parameterization,
    /// Each group's rows. All groups have the same entries in the same order.
    pub(crate) groups: Vec<Vec<TableRow>>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) blocks: Vec<EfaBlock>,
    /// The sets of blocks that share one rotation. The factors of each set's first member are estimated as orthonormal.
    pub(crate) rotation_sets: Vec<Vec<GroupBlock>>,
    pub(crate) spec: Option<Arc<Spec>>,
}

/// A block of exploratory factors with their items, as indices of variables.
#[derive(Debug, Clone)]
pub(crate) struct EfaBlock {
    pub name: String,
    pub factors: Vec<usize>,
    pub items: Vec<usize>,
}

/// One block in one group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct GroupBlock {
    pub group: usize,
    pub block: usize,
}

/// One entry of the RAM model in one group.
#[derive(Debug, Clone)]
pub(crate) struct TableRow {
    pub entry: RamEntry,
    /// Distinguishes a loading from a regression.
    pub op: Op,
    pub value: ParameterValue,
    pub label: Option<String>,
    pub start: Option<f64>,
}

/// An entry of the RAM matrices, a threshold or a scale factor. Variables are indices into [`ParameterTable::names`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum RamEntry {
    Path {
        to: usize,
        from: usize,
    },
    Covariance(usize, usize),
    Intercept(usize),
    /// `position` is the index among the thresholds of all variables.
    Threshold {
        variable: usize,
        position: usize,
    },
    Scale(usize),
}

/// The value of a row: a constant, a function of theta, or a quantity computed elsewhere.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ParameterValue {
    Fixed(f64),
    /// An element of theta.
    Free(usize),
    /// The result of a linear constraint: a constant, and indices of theta with their coefficients.
    Linear(f64, Vec<(usize, f64)>),
    /// A covariate's sample moment.
    Sample,
    /// The residual variance of an ordinal item under the delta parameterization.
    Derived,
}

impl RamEntry {
    /// The entry with a covariance's variables in ascending order, for use as a lookup key.
    pub fn key(self) -> Self {
        match self {
            Self::Covariance(a, b) => Self::Covariance(a.min(b), a.max(b)),
            other => other,
        }
    }

    /// The variable, if the entry is a variance.
    pub fn variance_variable(self) -> Option<usize> {
        match self {
            Self::Covariance(a, b) if a == b => Some(a),
            _ => None,
        }
    }

    /// The variable of the entry's row, and that of its column if it has one.
    pub fn variables(self) -> (usize, Option<usize>) {
        match self {
            Self::Path { to: a, from: b } | Self::Covariance(a, b) => (a, Some(b)),
            Self::Intercept(a) | Self::Threshold { variable: a, .. } | Self::Scale(a) => (a, None),
        }
    }

    /// The entry of the same kind for the variables `row` and `column`.
    pub fn with_variables(self, row: usize, column: Option<usize>) -> Self {
        match (self, column) {
            (Self::Path { .. }, Some(from)) => Self::Path { to: row, from },
            (Self::Covariance(..), Some(column)) => Self::Covariance(row, column),
            (Self::Intercept(_), _) => Self::Intercept(row),
            _ => self,
        }
    }
}

impl ParameterValue {
    /// The elements of theta that the value depends on, each with its coefficient.
    pub fn terms(&self) -> impl Iterator<Item = (usize, f64)> + '_ {
        let (single, multiple) = match self {
            Self::Free(index) => (Some((*index, 1.0)), &[][..]),
            Self::Linear(_, terms) => (None, &terms[..]),
            _ => (None, &[][..]),
        };
        single.into_iter().chain(multiple.iter().copied())
    }

    /// The value at `theta`, or `None` for a sample moment or a derived variance.
    pub fn evaluate(&self, theta: &[f64]) -> Option<f64> {
        match self {
            Self::Fixed(value) => Some(*value),
            Self::Free(index) => Some(theta[*index]),
            Self::Linear(constant, terms) => Some(terms.iter().fold(*constant, |sum, &(i, c)| sum + c * theta[i])),
            Self::Sample | Self::Derived => None,
        }
    }

    pub fn is_estimated(&self) -> bool {
        matches!(self, Self::Free(_) | Self::Linear(..))
    }
}

impl TableRow {
    pub fn new(entry: RamEntry, op: Op, value: ParameterValue) -> Self {
        Self { entry, op, value, label: None, start: None }
    }
}

impl ParameterTable {
    /// The number of variables in the layouts.
    pub(crate) fn observed_count(&self) -> usize {
        self.layouts[0].variables().len()
    }

    /// The observed covariates, whether fixed or conditioned on.
    pub(crate) fn covariates(&self) -> Range<usize> {
        let layout = &self.layouts[0];
        self.observed_count() - layout.fixed_covariates()..self.observed_count() + layout.conditioned_on().len()
    }

    pub(crate) fn factors(&self) -> Range<usize> {
        self.covariates().end..self.names.len()
    }

    pub(crate) fn is_ordinal(&self, variable: usize) -> bool {
        self.layouts[0].threshold_counts().get(variable).is_some_and(|&count| count > 0)
    }

    /// For each variable that is an exploratory factor: the index of its block, and its index in that block.
    pub(crate) fn locate_efa_factors(&self) -> Vec<Option<(usize, usize)>> {
        let mut positions = vec![None; self.names.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            for (factor_index, &factor) in block.factors.iter().enumerate() {
                positions[factor] = Some((index, factor_index));
            }
        }
        positions
    }

    pub(crate) fn variable_names(&self, variables: &[usize]) -> Vec<String> {
        variables.iter().map(|&variable| self.names[variable].clone()).collect()
    }

    /// The elements of theta that a group's rows depend on, in ascending order.
    pub(crate) fn group_parameters(&self, group: usize) -> Vec<usize> {
        let mut indices: Vec<usize> =
            self.groups[group].iter().flat_map(|row| row.value.terms().map(|(index, _)| index)).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// The number of directions in theta that only rotate exploratory factors.
    pub(crate) fn rotational_redundancy(&self) -> usize {
        self.rotation_sets.iter().map(|set| self.blocks[set[0].block].factors.len()).map(|m| m * (m - 1) / 2).sum()
    }

    /// Whether an estimated variance is at or below zero.
    pub(crate) fn has_improper_variance(&self, theta: &[f64]) -> bool {
        let mut variances = self
            .groups
            .iter()
            .flatten()
            .filter(|row| row.entry.variance_variable().is_some() && row.value.is_estimated());
        variances.any(|row| row.value.evaluate(theta).is_some_and(|value| value <= 0.0))
    }

    /// An entry's name in model syntax.
    pub(crate) fn term(&self, entry: RamEntry, op: Op) -> Term {
        let name = |variable: usize| self.names[variable].as_str();
        match entry {
            RamEntry::Path { to, from } if op == Op::Loading => Term::new(name(from), op, name(to)),
            RamEntry::Path { to: a, from: b } | RamEntry::Covariance(a, b) => Term::new(name(a), op, name(b)),
            RamEntry::Intercept(a) => Term::new(name(a), op, ""),
            RamEntry::Scale(a) => Term::new(name(a), op, name(a)),
            RamEntry::Threshold { variable, position } => {
                Term::new(name(variable), op, format!("t{}", position + 1 - self.threshold_positions(variable).start))
            }
        }
    }

    /// The indices of a variable's thresholds among those of all variables.
    pub(crate) fn threshold_positions(&self, variable: usize) -> Range<usize> {
        let counts = self.layouts[0].threshold_counts();
        let first = counts.iter().take(variable).sum();
        first..first + counts.get(variable).unwrap_or(&0)
    }

    /// Adds an element of theta for an entry of one group, and returns the value that refers to it.
    pub(crate) fn add_parameter(&mut self, entry: RamEntry, op: Op, group: usize) -> ParameterValue {
        let name = format!("{}{}", self.term(entry, op), format_group_suffix(&self.group_labels[group]));
        self.parameters.push(Parameter::new(name));
        ParameterValue::Free(self.parameters.len() - 1)
    }
}
