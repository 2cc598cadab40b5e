//! Explanations of why a model is not identified or has negative degrees of freedom.

use std::collections::HashSet;

use crate::base::error::ModelError;
use crate::base::text::format_name_list;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::spec::Op;

const GENERAL_REMEDY: &str = "Fix one of them, or set two equal";

impl ModelError {
    /// The error for `parameters` free parameters and fewer `moments`. `table` is `None` for a custom model.
    pub(crate) fn from_negative_df(table: Option<&ParameterTable>, parameters: usize, moments: usize) -> Self {
        let rows = table.map(|table| FreeRows::new(table, |_| true));
        let added_by_defaults = rows.as_ref().map_or_default(FreeRows::describe_defaults);
        let remedy = rows.and_then(|rows| rows.suggest_fewer_factors().or_else(|| rows.suggest_remedy()));
        let remedy =
            remedy.unwrap_or_else(|| format!("Fix or equate at least {} of the parameters", parameters - moments));
        Self::NegativeDf { parameters, moments, added_by_defaults, remedy }
    }

    /// The error for the elements `indices` of theta, which are named `parameters` and are not determined.
    pub(crate) fn from_undetermined(
        table: Option<&ParameterTable>,
        indices: &[usize],
        parameters: Vec<String>,
    ) -> Self {
        let indices: HashSet<usize> = indices.iter().copied().collect();
        let rows = table.map(|table| FreeRows::new(table, |index| indices.contains(&index)));
        let added_by_defaults = rows.as_ref().map_or_default(FreeRows::describe_defaults);
        let remedy = rows.and_then(|rows| rows.suggest_remedy()).unwrap_or_else(|| GENERAL_REMEDY.to_owned());
        Self::NotIdentified { parameters, added_by_defaults, remedy }
    }
}

/// The rows that depend on selected elements of theta, in the first group where each does.
struct FreeRows<'a> {
    table: &'a ParameterTable,
    rows: Vec<FreeRow<'a>>,
}

struct FreeRow<'a> {
    row: &'a TableRow,
    group: usize,
    is_specified: bool,
}

impl<'a> FreeRows<'a> {
    fn new(table: &'a ParameterTable, is_selected: impl Fn(usize) -> bool) -> Self {
        let find_row = |index: usize| {
            let rows = table.groups.iter().map(|rows| &rows[index]);
            let (group, row) =
                rows.enumerate().find(|(_, row)| row.value.terms().any(|(index, _)| is_selected(index)))?;
            let statement = table.spec.as_ref().and_then(|spec| spec.statement(&table.term(row.entry, row.op)));
            Some(FreeRow { row, group, is_specified: statement.is_some_and(|statement| !statement.is_omitted(group)) })
        };
        Self { table, rows: (0..table.groups[0].len()).filter_map(find_row).collect() }
    }

    fn is_factor(&self, variable: usize) -> bool {
        self.table.factors().contains(&variable)
    }

    /// One phrase per kind of parameter that the defaults added, such as "the intercepts of x1, x2".
    fn describe_defaults(&self) -> Vec<String> {
        let mut kinds: Vec<(&str, Vec<String>)> = Vec::new();
        for FreeRow { row, .. } in self.rows.iter().filter(|free_row| !free_row.is_specified) {
            let (variable, _) = row.entry.variables();
            let mut name = self.table.names[variable].clone();
            let kind = match row.entry {
                RamEntry::Covariance(a, b) if a != b => {
                    name = self.table.term(row.entry, row.op).to_string();
                    "the covariances"
                }
                RamEntry::Covariance(..) => "the (residual) variances of",
                RamEntry::Intercept(_) if self.is_factor(variable) => "the means of",
                RamEntry::Intercept(_) => "the intercepts of",
                RamEntry::Threshold { .. } => "the thresholds of",
                RamEntry::Scale(_) => "the scale factors of",
                RamEntry::Path { .. } => continue,
            };
            match kinds.iter_mut().find(|(existing, _)| *existing == kind) {
                Some((_, names)) if names.last() == Some(&name) => {}
                Some((_, names)) => names.push(name),
                None => kinds.push((kind, vec![name])),
            }
        }
        kinds.into_iter().map(|(kind, names)| format!("{kind} {}", format_name_list(&names))).collect()
    }

    /// The remedy for an exploratory block with more parameters than its items have covariances (Ledermann's bound).
    fn suggest_fewer_factors(&self) -> Option<String> {
        self.table.blocks.iter().find_map(|block| {
            let item_count = block.items.len();
            let is_within_bound =
                |factor_count: &usize| item_count.saturating_sub(*factor_count).pow(2) >= item_count + factor_count;
            let max_factors = (1..item_count).take_while(is_within_bound).count();
            (block.factors.len() > max_factors).then(|| {
                format!(
                    "The {item_count} items of the exploratory block \"{}\" identify at most {max_factors} of its {} \
                     factors; use fewer factors or add items",
                    block.name,
                    block.factors.len()
                )
            })
        })
    }

    /// The remedy for the most specific cause that the rows show.
    fn suggest_remedy(&self) -> Option<String> {
        (self.suggest_scale())
            .or_else(|| self.suggest_origin())
            .or_else(|| self.suggest_removing_defaults())
            .or_else(|| self.suggest_indicators())
    }

    /// The non-zero loadings of `factor` in `group`.
    fn find_loadings(&self, factor: usize, group: usize) -> impl Iterator<Item = &'a TableRow> {
        self.table.groups[group].iter().filter(move |row| {
            row.op == Op::Loading && row.entry.variables().1 == Some(factor) && row.value != ParameterValue::Fixed(0.0)
        })
    }

    /// Each confirmatory factor whose variance or loading is among the rows, with the group of that row.
    fn find_confirmatory_factors(&self) -> Vec<(usize, usize)> {
        let efa_positions = self.table.locate_efa_factors();
        let mut seen = HashSet::new();
        let factors = self.rows.iter().filter_map(|free_row| match free_row.row.entry {
            RamEntry::Path { from, .. } if free_row.row.op == Op::Loading => Some((from, free_row.group)),
            entry => Some((entry.variance_variable()?, free_row.group)),
        });
        factors
            .filter(|&(factor, _)| self.is_factor(factor) && efa_positions[factor].is_none() && seen.insert(factor))
            .collect()
    }

    fn suggest_scale(&self) -> Option<String> {
        self.find_confirmatory_factors().into_iter().find_map(|(factor, _)| {
            let name = &self.table.names[factor];
            let rows = || self.table.groups.iter().flatten();
            let mut variances = rows().filter(|row| row.entry.variance_variable() == Some(factor));
            let has_predictor = rows().any(|row| matches!(row.entry, RamEntry::Path { to, .. } if to == factor));
            if !has_predictor && variances.clone().all(|row| row.value == ParameterValue::Fixed(0.0)) {
                return Some(format!(
                    "The variance of {name} is 0, so its loadings have no effect; write `{name} ~~ {name}`"
                ));
            }
            let is_fixed = |row: &TableRow| {
                matches!(row.value, ParameterValue::Fixed(value) if value != 0.0)
                    || matches!(row.value, ParameterValue::Linear(..))
            };
            let has_scale = variances.any(is_fixed)
                || rows()
                    .any(|row| matches!(row.entry, RamEntry::Path { from, .. } if from == factor) && is_fixed(row));
            (!has_scale).then(|| {
                format!("The factor {name} has no scale; fix one of its loadings, or write `{name} ~~ 1*{name}`")
            })
        })
    }

    /// The remedy for a free factor mean whose indicators all have free intercepts or thresholds.
    fn suggest_origin(&self) -> Option<String> {
        let is_location = |entry: RamEntry| matches!(entry, RamEntry::Intercept(_) | RamEntry::Threshold { .. });
        let free_location_variables: HashSet<usize> = self
            .rows
            .iter()
            .filter(|free_row| is_location(free_row.row.entry))
            .map(|free_row| free_row.row.entry.variables().0)
            .collect();
        let factors = self.rows.iter().filter_map(|free_row| {
            let RamEntry::Intercept(factor) = free_row.row.entry else { return None };
            let mut indicators =
                self.find_loadings(factor, free_row.group).map(|row| row.entry.variables().0).peekable();
            let is_confounded =
                indicators.peek().is_some() && indicators.all(|item| free_location_variables.contains(&item));
            is_confounded.then_some(factor)
        });
        let factors = self.table.variable_names(&factors.collect::<Vec<_>>());
        (!factors.is_empty()).then(|| {
            format!(
                "The means of {} cannot be separated from the intercepts or thresholds of the indicators; fix the \
                 means at 0, or restrict the indicators' intercepts, as option `defaults = \"growth\"` does for a \
                 growth model",
                format_name_list(&factors)
            )
        })
    }

    /// The remedy for default covariances of factors that share indicators, and for a model that lists its variances.
    fn suggest_removing_defaults(&self) -> Option<String> {
        let default_rows = || self.rows.iter().filter(|free_row| !free_row.is_specified);
        let spec = self.table.spec.as_ref()?;
        let has_written_variances = self.table.factors().all(|factor| {
            let term = self.table.term(RamEntry::Covariance(factor, factor), Op::Covariance);
            spec.statement(&term).is_some()
        });
        if !self.table.factors().is_empty()
            && has_written_variances
            && default_rows()
                .any(|free_row| free_row.row.op == Op::Covariance && free_row.row.entry.variance_variable().is_none())
        {
            return Some(
                "Fix those that the model should not have at 0, as in `a ~~ 0*b`. If it lists all its free parameters, \
                 as for lavaan(), use option `defaults = \"none\"`"
                    .to_owned(),
            );
        }
        let efa_positions = self.table.locate_efa_factors();
        default_rows().find_map(|free_row| {
            let RamEntry::Covariance(a, b) = free_row.row.entry else { return None };
            if a == b || !self.is_factor(a) || efa_positions[a].is_some() {
                return None;
            }
            let items: HashSet<usize> =
                self.find_loadings(a, free_row.group).map(|row| row.entry.variables().0).collect();
            let shared_count = self
                .find_loadings(b, free_row.group)
                .filter(|row| row.value.is_estimated() && items.contains(&row.entry.variables().0))
                .count();
            let [a, b] = [a, b].map(|factor| &self.table.names[factor]);
            (shared_count > 1).then(|| {
                format!(
                    "{a} and {b} share indicators and covary; write `{a} ~~ 0*{b}`, or make all factors uncorrelated, \
                     as in a bifactor model, with option `uncorrelated_factors = true`"
                )
            })
        })
    }

    fn suggest_indicators(&self) -> Option<String> {
        self.find_confirmatory_factors().into_iter().find_map(|(factor, group)| {
            let name = &self.table.names[factor];
            let loadings: Vec<&TableRow> = self.find_loadings(factor, group).collect();
            let has_free_residual = |row: &TableRow| {
                let (item, _) = row.entry.variables();
                self.rows.iter().any(|free_row| free_row.row.entry.variance_variable() == Some(item))
            };
            match loadings[..] {
                [only] if has_free_residual(only) => {
                    Some(format!("The factor {name} has one indicator; fix that indicator's residual variance"))
                }
                [first, second] if first.value.is_estimated() || second.value.is_estimated() => Some(format!(
                    "The factor {name} has two indicators; add a third, relate {name} to another variable, or set the \
                     two loadings equal"
                )),
                _ => None,
            }
        })
    }
}
