//! The reference models of a two-level fit, in which a level is saturated or has uncorrelated variables.

use std::collections::HashSet;

use super::parameter_table::{GroupBlock, ParameterTable, ParameterValue, RamEntry, TableRow};
use super::spec::Op;
use crate::data::sample::Sample;
use crate::moments::{ClusterLevel, Moments, strip_level_suffix};

/// The model of one level in a reference model. Except in `Fitted`, the level's own means are free.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LevelModel {
    /// The model that the user specified.
    Fitted,
    /// All variances and covariances are free.
    Saturated,
    /// All variances and covariances are fixed at their saturated estimates.
    FixedAtSaturated,
    /// The variances are free, and only covariates covary.
    Uncorrelated,
}

/// A two-level model at its estimates.
pub(crate) struct TwoLevelSolution<'a> {
    pub table: &'a ParameterTable,
    pub theta: &'a [f64],
    pub implied: &'a [Moments],
    pub samples: &'a [Sample],
}

/// A reference model with its starting values.
pub(crate) struct ReferenceModel {
    pub table: ParameterTable,
    pub start: Vec<f64>,
}

impl ParameterTable {
    /// The level of a variable. In a model of one level, that is level 1.
    pub(crate) fn find_level(&self, variable: usize) -> ClusterLevel {
        if self.layouts[0].has_levels() { ClusterLevel::from_name(&self.names[variable]) } else { ClusterLevel::Within }
    }

    /// The names of `variables` in the syntax of their level.
    pub(crate) fn list_local_names(&self, variables: &[usize]) -> Vec<String> {
        let names = self.variable_names(variables);
        if self.layouts[0].has_levels() { names.iter().map(|name| strip_level_suffix(name)).collect() } else { names }
    }

    /// Whether `variable` is the within part of a column that both levels name.
    pub(crate) fn is_within_part(&self, variable: usize) -> bool {
        self.layouts[0].find_between_part(variable).is_some()
    }

    /// The elements of theta that the rows of `level` depend on.
    pub(crate) fn collect_level_parameters(&self, level: ClusterLevel) -> HashSet<usize> {
        let rows = self.groups.iter().flatten().filter(|row| self.find_level(row.entry.variables().0) == level);
        rows.flat_map(|row| row.value.terms().map(|(index, _)| index)).collect()
    }

    /// Whether each level can be saturated alone. That requires that no parameter belongs to both, and that level 1
    /// estimates no part of the means of level 2.
    pub(crate) fn has_separable_levels(&self) -> bool {
        let estimates_between_mean = |row: &TableRow| match row.entry {
            RamEntry::Intercept(variable) if row.value.is_estimated() => {
                let is_factor = self.factors().contains(&variable);
                self.is_within_part(variable) || (is_factor && self.find_level(variable) == ClusterLevel::Within)
            }
            _ => false,
        };
        let [within, between] = ClusterLevel::BOTH.map(|level| self.collect_level_parameters(level));
        within.is_disjoint(&between) && !self.groups.iter().flatten().any(estimates_between_mean)
    }
}

impl TwoLevelSolution<'_> {
    /// Builds the model with `models` at levels 1 and 2. The factors of a replaced level remain, without loadings.
    pub fn build_reference(&self, models: [LevelModel; 2]) -> ReferenceModel {
        let source = self.table;
        let is_fitted = |variable: usize| models[source.find_level(variable) as usize] == LevelModel::Fitted;
        let table = ParameterTable {
            names: source.names.clone(),
            layouts: source.layouts.clone(),
            group_labels: source.group_labels.clone(),
            parameterization: source.parameterization,
            groups: Vec::new(),
            parameters: Vec::new(),
            blocks: Vec::new(),
            rotation_sets: Vec::new(),
            spec: None,
        };
        let mut reference = ReferenceModel { table, start: Vec::new() };
        let mut new_indices = vec![None; self.theta.len()];
        for (group, source_rows) in source.groups.iter().enumerate() {
            let mut renumber = |index: usize| {
                *new_indices[index].get_or_insert_with(|| {
                    reference.table.parameters.push(source.parameters[index].clone());
                    reference.start.push(self.theta[index]);
                    reference.start.len() - 1
                })
            };
            let mut rows = Vec::new();
            for row in source_rows.iter().filter(|row| is_fitted(row.entry.variables().0)) {
                let value = match &row.value {
                    ParameterValue::Free(index) => ParameterValue::Free(renumber(*index)),
                    ParameterValue::Linear(constant, terms) => ParameterValue::Linear(
                        *constant,
                        terms.iter().map(|&(i, slope)| (renumber(i), slope)).collect(),
                    ),
                    value => value.clone(),
                };
                rows.push(TableRow::new(row.entry, row.op, value));
            }
            for level in ClusterLevel::BOTH.into_iter().filter(|&level| models[level as usize] != LevelModel::Fitted) {
                self.append_level_rows(&mut reference, &mut rows, group, level, models);
            }
            for factor in source.factors().filter(|&factor| !is_fitted(factor)) {
                rows.push(TableRow::new(
                    RamEntry::Covariance(factor, factor),
                    Op::Covariance,
                    ParameterValue::Fixed(1.0),
                ));
            }
            reference.table.groups.push(rows);
        }

        let is_kept = |block: usize| is_fitted(source.blocks[block].factors[0]);
        let kept: Vec<usize> = (0..source.blocks.len()).filter(|&block| is_kept(block)).collect();
        reference.table.blocks = kept.iter().map(|&block| source.blocks[block].clone()).collect();
        let renumber =
            |member: &GroupBlock| GroupBlock { block: kept.partition_point(|&block| block < member.block), ..*member };
        let sets = source.rotation_sets.iter().filter(|set| is_kept(set[0].block));
        reference.table.rotation_sets = sets.map(|set| set.iter().map(renumber).collect()).collect();
        reference
    }

    /// Appends the variances, covariances and means of the observed variables of a `level` that is not `Fitted`.
    fn append_level_rows(
        &self,
        reference: &mut ReferenceModel,
        rows: &mut Vec<TableRow>,
        group: usize,
        level: ClusterLevel,
        models: [LevelModel; 2],
    ) {
        let model = models[level as usize];
        let sample = &self.samples[group];
        let start = sample.two_level().map_or(sample.moments(), |data| &data.start_moments);
        let mut create_free = |entry: RamEntry, op: Op, value: f64| {
            reference.start.push(value);
            reference.table.add_parameter(entry, op, group)
        };
        // The within parts keep their fitted means beside a fitted level, so that the fitted model stays nested.
        let within_mean = |variable: usize| {
            if models.contains(&LevelModel::Fitted) { self.implied[group].means[variable] } else { 0.0 }
        };
        let split_variables = sample.layout().list_split_variables();
        let is_covariate = |variable: usize| self.table.covariates().contains(&variable);
        let variables = sample.layout().list_level_variables(level);
        for (position, &a) in variables.iter().enumerate() {
            for &b in &variables[position..] {
                let entry = RamEntry::Covariance(a, b);
                let value = match model {
                    _ if is_covariate(a) => ParameterValue::Sample,
                    LevelModel::FixedAtSaturated => ParameterValue::Fixed(sample.moments().covariance[(a, b)]),
                    LevelModel::Uncorrelated if a != b => continue,
                    _ => create_free(entry, Op::Covariance, start.covariance[(a, b)]),
                };
                rows.push(TableRow::new(entry, Op::Covariance, value));
            }
            let entry = RamEntry::Intercept(a);
            let value = if is_covariate(a) {
                ParameterValue::Sample
            } else if self.table.is_within_part(a) {
                ParameterValue::Fixed(within_mean(a))
            } else {
                let within_part = split_variables.iter().find(|&&(_, between)| between == a);
                let offset = within_part.map_or(0.0, |&(within, _)| within_mean(within));
                create_free(entry, Op::Intercept, start.means[a] - offset)
            };
            rows.push(TableRow::new(entry, Op::Intercept, value));
        }
    }
}

impl ReferenceModel {
    /// Sets the starting values of a model that is saturated at both levels to its estimates.
    pub fn move_to_sample_moments(&mut self, samples: &[Sample]) {
        for (rows, sample) in self.table.groups.iter().zip(samples) {
            for row in rows {
                let ParameterValue::Free(index) = row.value else { continue };
                self.start[index] = match row.entry.variables() {
                    (a, Some(b)) => sample.moments().covariance[(a, b)],
                    (a, None) => sample.moments().means[a],
                };
            }
        }
    }
}
