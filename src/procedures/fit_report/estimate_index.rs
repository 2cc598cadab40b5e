//! One group's estimates, indexed by parameter name for the report's tables, and the formatting of an estimate.

use std::collections::{HashMap, HashSet};

use crate::analysis::{Estimate, Fit, GroupFit, ParameterEstimate};
use crate::model::spec::Op;
use crate::moments::{ClusterLevel, GroupStatistics, strip_level_suffix};
use crate::procedures::measurement::{FactorReliability, FactorRole};
use crate::report::table::Cell;

/// One group's estimates, with lookups by parameter and by the role of a variable.
pub(super) struct GroupEstimateIndex<'a> {
    pub fit: &'a Fit,
    /// The index of the group in `fit`.
    pub index: usize,
    pub group: &'a GroupFit,
    /// The level of a two-level model that `group` is restricted to.
    pub level: Option<ClusterLevel>,
    /// The general factors of bifactor models. Empty until [`with_roles`](Self::with_roles) is called.
    pub general_factors: Vec<String>,
    rows: HashMap<(&'a str, Op, &'a str), &'a ParameterEstimate>,
    indicators: HashSet<&'a str>,
    outcomes: HashSet<&'a str>,
}

impl<'a> GroupEstimateIndex<'a> {
    pub fn from_groups(fit: &'a Fit) -> impl Iterator<Item = Self> {
        fit.groups().iter().enumerate().map(move |(index, group)| Self::new(fit, index, group, None))
    }

    pub fn new(fit: &'a Fit, index: usize, group: &'a GroupFit, level: Option<ClusterLevel>) -> Self {
        let mut rows = HashMap::new();
        let mut indicators = HashSet::new();
        let mut outcomes = HashSet::new();
        for row in group.parameters() {
            let lhs = row.term.lhs.as_str();
            let rhs = row.term.rhs.as_str();
            rows.insert((lhs, row.term.op, rhs), row);
            match row.term.op {
                Op::Loading => indicators.extend([rhs]),
                Op::Regression => outcomes.extend([lhs]),
                Op::Covariance => rows.extend([((rhs, Op::Covariance, lhs), row)]),
                _ => {}
            }
        }
        Self { fit, index, group, level, general_factors: Vec::new(), rows, indicators, outcomes }
    }

    pub fn with_roles(self, factors: &[FactorReliability]) -> Self {
        let general_rows = factors.iter().filter(|row| row.group == self.index && row.role == FactorRole::General);
        Self { general_factors: general_rows.filter_map(|row| self.find_local_name(&row.factor)).collect(), ..self }
    }

    /// Returns the name in `group` of the fit's variable `name`, unless it belongs to another level.
    pub fn find_local_name(&self, name: &str) -> Option<String> {
        match self.level {
            Some(level) => (ClusterLevel::from_name(name) == level).then(|| strip_level_suffix(name)),
            None => Some(name.to_owned()),
        }
    }

    /// The inverse of [`find_local_name`](Self::find_local_name).
    fn qualify_name(&self, name: &str) -> String {
        self.level.unwrap_or(ClusterLevel::Within).qualify_name(name)
    }

    /// Returns `base_title`, followed by the group's label if there are several groups.
    pub fn format_title(&self, base_title: &str) -> String {
        let level = self.level.map_or_default(|level| format!(" at {}", level.describe()));
        format!("{base_title}{level}{}", crate::base::text::format_group_suffix(&self.group.label().map(str::to_owned)))
    }

    pub fn statistics(&self) -> &'a GroupStatistics {
        &self.fit.unchecked_statistics().groups[self.index]
    }

    pub fn get(&self, lhs: &str, op: Op, rhs: &str) -> Option<&'a ParameterEstimate> {
        self.rows.get(&(lhs, op, rhs)).copied()
    }

    pub fn filter_by_operator(&self, op: Op) -> impl Iterator<Item = &'a ParameterEstimate> + use<'a> {
        self.group.parameters().iter().filter(move |row| row.term.op == op)
    }

    pub fn factors(&self) -> &'a [String] {
        &self.group.factor_covariances().rows
    }

    pub fn is_factor(&self, name: &str) -> bool {
        self.factors().iter().any(|factor| factor == name)
    }

    pub fn is_exploratory(&self, factor: &str) -> bool {
        let factor = self.qualify_name(factor);
        self.fit.spec().is_some_and(|spec| spec.blocks().iter().any(|block| block.factors.contains(&factor)))
    }

    pub fn is_indicator(&self, name: &str) -> bool {
        self.indicators.contains(name)
    }

    /// Whether the variable is endogenous, so that its variance and covariances are residual.
    pub fn is_endogenous(&self, name: &str) -> bool {
        self.is_indicator(name) || self.outcomes.contains(name)
    }

    /// Whether the variable's moments are copied from the sample.
    pub fn is_covariate(&self, name: &str) -> bool {
        self.fit
            .solution()
            .is_ok_and(|solution| solution.table.names[solution.table.covariates()].contains(&self.qualify_name(name)))
    }

    /// The table note that explains the standard errors in the cells of estimates.
    pub fn standard_error_note(&self) -> &'static str {
        if self.fit.has_standard_errors() {
            "Standard errors are in brackets."
        } else {
            "There are no standard errors."
        }
    }
}

/// Formats an unstandardised estimate with its standard error, or an empty cell if the parameter does not exist.
pub(super) fn format_unstandardised(row: Option<&ParameterEstimate>, decimals: usize) -> Cell {
    let Some(&ParameterEstimate { estimate, .. }) = row else { return Cell::empty() };
    Cell::estimate(estimate.value, estimate.standard_error, select_decimals(estimate, decimals))
}

/// Returns `default_decimals`, or more if the estimate is so small that only one significant digit would be shown.
pub(super) fn select_decimals(estimate: Estimate, default_decimals: usize) -> usize {
    const MAX_DECIMALS: usize = 6;
    let magnitude = estimate.value.abs().max(estimate.standard_error.unwrap_or(1.0));
    if magnitude >= 0.01 {
        default_decimals
    } else {
        (default_decimals..MAX_DECIMALS)
            .find(|&decimals| magnitude * 10_f64.powi(decimals as i32) >= 10.0)
            .unwrap_or(MAX_DECIMALS)
    }
}

/// Formats a standardised estimate with its standard error, or a dash if it is undefined.
pub(super) fn format_standardised(estimate: Option<Estimate>, decimals: usize) -> Cell {
    let value = estimate.map(|estimate| estimate.value);
    let standard_error = estimate.and_then(|estimate| estimate.standard_error);
    Cell::estimate(value, standard_error, decimals).without_leading_zero()
}

/// Returns the number of decimals that keeps a table with `column_count` columns of estimates within the page width.
pub(super) fn select_table_decimals(column_count: usize) -> usize {
    if column_count > 4 { 2 } else { 3 }
}
