//! The RAM entries of a model: those that its statements specify, followed by those that the defaults add.

use std::collections::HashMap;

use super::{EntrySpec, ParameterTableBuilder};
use crate::base::error::{Error, Result, SyntaxLocation};
use crate::base::limits;
use crate::base::text::split_product;
use crate::model::Defaults;
use crate::model::parameter_table::{EfaBlock, ParameterTable, Parameterization, RamEntry};
use crate::model::spec::{Op, Statement, Value};

/// The entries that hold the sample moments of the covariates.
pub(in crate::model) fn list_covariate_entries(table: &ParameterTable) -> impl Iterator<Item = (RamEntry, Op)> + use<> {
    let covariates = table.covariates();
    let has_means = table.layouts[0].has_means();
    let end = covariates.end;
    let covariances =
        covariates.clone().flat_map(move |a| (a..end).map(move |b| (RamEntry::Covariance(a, b), Op::Covariance)));
    covariances.chain(covariates.filter(move |_| has_means).map(|a| (RamEntry::Intercept(a), Op::Intercept)))
}

/// The roles of a variable in the paths of one group.
#[derive(Clone, Copy, Default)]
pub(super) struct PathRoles {
    is_indicator: bool,
    is_outcome: bool,
    pub is_predictor: bool,
}

impl PathRoles {
    pub fn is_exogenous(self) -> bool {
        !self.is_indicator && !self.is_outcome
    }
}

impl ParameterTableBuilder<'_> {
    pub(super) fn collect_entries(&mut self) -> Result<()> {
        Error::check_limit("parameters in one group", self.spec.statements().len(), limits::PARAMETERS)?;
        let variable_indices: HashMap<&str, usize> = self.table.names.iter().map(String::as_str).zip(0..).collect();
        let mut entry_indices = HashMap::with_capacity(self.spec.statements().len());
        let section_count = self.spec.group_names().len();
        for statement in self.spec.statements() {
            let create_error =
                |message: String| SyntaxLocation::new(statement.line, &statement.term).into_error(message);
            let entry = self.resolve_entry(statement, &variable_indices).map_err(create_error)?;
            if entry_indices.insert(entry.key(), self.entries.len()).is_some() {
                return Err(create_error(
                    "this path is written both as a loading and as a regression; keep one".into(),
                ));
            }
            let absent_groups = (0..section_count).filter(|&group| statement.is_omitted(group)).collect();
            self.entries.push(EntrySpec::new(entry, statement.term.op, Some(statement), absent_groups));
        }
        let blocks = self.spec.blocks().iter().map(|block| {
            let factors: Vec<usize> = block.factors.iter().map(|factor| variable_indices[factor.as_str()]).collect();
            let items = self.entries.iter().filter_map(|entry_spec| match entry_spec.entry {
                RamEntry::Path { to, from }
                    if entry_spec.op == Op::Loading && from == factors[0] && !entry_spec.is_zero() =>
                {
                    Some(to)
                }
                _ => None,
            });
            EfaBlock { name: block.name.clone(), items: items.collect(), factors }
        });
        self.table.blocks = blocks.collect();
        // Without sections, all groups have the same default entries.
        for group in 0..section_count.max(1) {
            for (entry, op) in self.list_default_entries(group)? {
                let index = *entry_indices.entry(entry.key()).or_insert(self.entries.len());
                if index == self.entries.len() {
                    self.entries.push(EntrySpec::new(entry, op, None, (0..section_count).collect()));
                }
                self.entries[index].absent_groups.retain(|&absent| absent != group);
            }
        }
        Error::check_limit("parameters in one group", self.entries.len(), limits::PARAMETERS)
    }

    /// Returns the entry that `statement` specifies, or an error message.
    fn resolve_entry(
        &self,
        statement: &Statement,
        variable_indices: &HashMap<&str, usize>,
    ) -> Result<RamEntry, String> {
        let table = &self.table;
        let term = &statement.term;
        let modifier_count = statement.modifiers.len();
        let group_count = self.group_count();
        if modifier_count != 1 && modifier_count != group_count {
            return Err(format!(
                "c() has {modifier_count} entries, one per group, but the data have {group_count}; check the grouping \
                 column"
            ));
        }
        let find_variable = |name: &str| {
            variable_indices.get(name).copied().ok_or_else(|| format!("{name} is not a variable of the model"))
        };
        let lhs = find_variable(&term.lhs)?;
        let is_delta = table.parameterization == Parameterization::Delta;
        let entry = match term.op {
            Op::Loading => RamEntry::Path { to: find_variable(&term.rhs)?, from: lhs },
            Op::Regression => RamEntry::Path { to: lhs, from: find_variable(&term.rhs)? },
            Op::Covariance => RamEntry::Covariance(lhs, find_variable(&term.rhs)?),
            Op::Intercept if table.layouts[0].has_means() => RamEntry::Intercept(lhs),
            Op::Intercept => return Err("the data have no means; supply raw data or a row of means".into()),
            _ if !table.is_ordinal(lhs) => {
                return Err(format!("{} is not ordinal; declare it as ordered", term.lhs));
            }
            Op::Scale if is_delta && term.lhs == term.rhs => RamEntry::Scale(lhs),
            Op::Threshold => {
                let mut positions = table.threshold_positions(lhs);
                let count = positions.len();
                let position = term.threshold_index().and_then(|index| positions.nth(index));
                RamEntry::Threshold {
                    variable: lhs,
                    position: position.ok_or_else(|| format!("{} has the thresholds t1 to t{count}", term.lhs))?,
                }
            }
            _ => return Err("only the delta parameterization has scale factors, written `x ~*~ x`".into()),
        };
        let has_scale_factor = |variable: usize| is_delta && table.is_ordinal(variable);
        let sets_value = || statement.modifiers.iter().any(|modifier| modifier.value != Value::Default);
        match entry {
            RamEntry::Path { to, from } if to == from => Err("a variable cannot predict itself".into()),
            RamEntry::Covariance(a, b) if a == b && has_scale_factor(a) && sets_value() => {
                Err("an ordinal item's residual variance is a parameter only in the theta parameterization".into())
            }
            _ => Ok(entry),
        }
    }

    /// Returns the entries that the defaults add in `group`.
    fn list_default_entries(&self, group: usize) -> Result<Vec<(RamEntry, Op)>> {
        let table = &self.table;
        let modelled = || (0..table.covariates().start).chain(table.factors());
        let mut entries = Vec::new();
        for variable in (0..table.observed_count()).filter(|&variable| table.is_ordinal(variable)) {
            entries.extend(
                table
                    .threshold_positions(variable)
                    .map(|position| (RamEntry::Threshold { variable, position }, Op::Threshold)),
            );
        }
        entries.extend(modelled().map(|v| (RamEntry::Covariance(v, v), Op::Covariance)));
        for variables in self.find_covarying_sets(group) {
            Error::check_limit("parameters in one group", variables.len() * variables.len() / 2, limits::PARAMETERS)?;
            for (index, &a) in variables.iter().enumerate() {
                entries.extend(variables[index + 1..].iter().map(|&b| (RamEntry::Covariance(a, b), Op::Covariance)));
            }
        }
        if self.options.defaults != Defaults::None {
            entries.extend(self.find_product_covariances().into_iter().map(|entry| (entry, Op::Covariance)));
        }
        if !self.options.uncorrelated_repeats {
            entries.extend(
                self.occasions.list_residual_covariances(table).into_iter().map(|entry| (entry, Op::Covariance)),
            );
        }
        if table.parameterization == Parameterization::Delta {
            entries.extend(modelled().filter(|&v| table.is_ordinal(v)).map(|v| (RamEntry::Scale(v), Op::Scale)));
        }
        if table.layouts[0].has_means() {
            entries.extend(modelled().map(|v| (RamEntry::Intercept(v), Op::Intercept)));
        }
        entries.extend(list_covariate_entries(table));
        entries.retain(|(entry, _)| {
            let (a, b) = entry.variables();
            b.is_none_or(|b| table.find_level(a) == table.find_level(b))
        });
        Ok(entries)
    }

    /// The covariances of each modelled product with its modelled operands. A product depends on the residual of an
    /// endogenous operand, so a covariance of 0 would be a misspecification.
    fn find_product_covariances(&self) -> Vec<RamEntry> {
        let modelled = &self.table.names[..self.table.covariates().start];
        let mut entries = Vec::new();
        for (product, name) in modelled.iter().enumerate() {
            let Some(operands) = split_product(name) else { continue };
            let is_predictor =
                |entry_spec: &EntrySpec| matches!(entry_spec.entry, RamEntry::Path { from, .. } if from == product);
            if self.entries.iter().any(is_predictor) {
                let operands = operands.filter_map(|operand| modelled.iter().position(|name| name == operand));
                entries.extend(operands.map(|operand| RamEntry::Covariance(operand, product)));
            }
        }
        entries
    }

    /// Returns the roles of each variable in the paths that are specified for `group`.
    pub(super) fn compute_path_roles(&self, group: usize) -> Vec<PathRoles> {
        let mut path_roles = vec![PathRoles::default(); self.table.names.len()];
        for entry_spec in self.entries.iter().filter(|entry_spec| entry_spec.is_specified(group)) {
            match (entry_spec.entry, entry_spec.op) {
                (RamEntry::Path { to, .. }, Op::Loading) => path_roles[to].is_indicator = true,
                (RamEntry::Path { to, from }, _) => {
                    path_roles[to].is_outcome = true;
                    path_roles[from].is_predictor = true;
                }
                _ => {}
            }
        }
        path_roles
    }

    /// The sets of variables that covary by default in `group`.
    fn find_covarying_sets(&self, group: usize) -> Vec<Vec<usize>> {
        let table = &self.table;
        let path_roles = self.compute_path_roles(group);
        let is_exogenous = |v: &usize| path_roles[*v].is_exogenous();
        let is_terminal_outcome =
            |v: &usize| path_roles[*v].is_outcome && !path_roles[*v].is_indicator && !path_roles[*v].is_predictor;
        let observed = || 0..table.covariates().start;
        let mut sets = Vec::new();
        if self.options.defaults != Defaults::None {
            sets.push(table.factors().filter(is_exogenous).collect());
            sets.push(table.factors().chain(observed()).filter(is_terminal_outcome).collect());
            sets.push(observed().filter(is_exogenous).filter(|&v| path_roles[v].is_predictor).collect());
        }
        sets.extend(table.blocks.iter().map(|block| block.factors.clone()));
        sets
    }
}
