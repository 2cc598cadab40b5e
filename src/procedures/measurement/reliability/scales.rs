//! The items of each factor's scale, and each factor's role in a bifactor or higher-order structure.

use nalgebra::DMatrix;

use super::FactorRole;
use crate::analysis::BlockRotation;
use crate::model::parameter_table::ParameterTable;
use crate::procedures::measurement::factor_model::FactorModel;

/// A correlation below this in magnitude counts as zero.
const CORRELATION_TOLERANCE: f64 = 1e-8;

pub(super) struct Scale {
    pub factor: usize,
    pub role: FactorRole,
    /// The variables that are summed.
    pub items: Vec<usize>,
    /// The variables and factors that load on it directly.
    pub indicators: Vec<usize>,
    /// The general factor over a specific one.
    pub general: Option<usize>,
}

/// The builder of one group's scales.
pub(super) struct ScaleBuilder<'a> {
    parameter_table: &'a ParameterTable,
    indicators: Vec<Vec<usize>>,
    general_factors: Vec<Option<usize>>,
}

impl<'a> ScaleBuilder<'a> {
    pub fn new(table: &'a ParameterTable, indicators: Vec<Vec<usize>>) -> Self {
        Self { parameter_table: table, general_factors: vec![None; indicators.len()], indicators }
    }

    /// Assigns each item of an exploratory block to one factor, and to the general factor if there is one.
    pub fn assign_exploratory_items(
        &mut self,
        rotations: &[BlockRotation],
        group: usize,
        model: &FactorModel,
        find_keyed_items: &dyn Fn(&str) -> Option<Vec<String>>,
    ) {
        let table = self.parameter_table;
        let first_factor = self.parameter_table.factors().start;
        for (set, block_rotation) in table.rotation_sets.iter().zip(rotations) {
            for block in set.iter().filter(|member| member.group == group).map(|member| &table.blocks[member.block]) {
                let general = block_rotation
                    .rotated
                    .general
                    .and_then(|index| block.factors.get(index))
                    .map(|factor| factor - first_factor);
                let specific_factors: Vec<usize> = block
                    .factors
                    .iter()
                    .map(|factor| factor - first_factor)
                    .filter(|&factor| Some(factor) != general)
                    .collect();
                let find_primary_factor = |&item: &usize| {
                    let magnitude = |factor: usize| model.standardised_loading(item, factor).abs();
                    specific_factors.iter().copied().max_by(|&a, &b| magnitude(a).total_cmp(&magnitude(b)))
                };
                let primary_factors: Vec<_> = block.items.iter().map(find_primary_factor).collect();
                for &factor in &specific_factors {
                    let keyed_items = find_keyed_items(&table.names[first_factor + factor]);
                    let belongs = |item: usize, primary_factor| match &keyed_items {
                        Some(keyed_items) => keyed_items.contains(&table.names[item]),
                        None => primary_factor == Some(factor),
                    };
                    let items = block
                        .items
                        .iter()
                        .zip(&primary_factors)
                        .filter(|&(&item, &primary_factor)| belongs(item, primary_factor));
                    self.indicators[factor] = items.map(|(&item, _)| item).collect();
                    self.general_factors[factor] = general;
                }
            }
        }
    }

    /// `covariance` is that of the factors in the first group, since equal loadings free it in the others.
    pub fn build(mut self, covariance: &DMatrix<f64>) -> Vec<Scale> {
        let first_factor = self.parameter_table.factors().start;
        let factor_count = self.indicators.len();
        let efa_positions = self.parameter_table.locate_efa_factors();
        for factor in (0..factor_count).filter(|factor| efa_positions[first_factor + factor].is_none()) {
            let candidates = (0..factor_count).filter(|&general| self.is_general_over(general, factor, covariance));
            self.general_factors[factor] = candidates.max_by_key(|&general| self.indicators[general].len());
        }
        let scale = |factor: usize| Scale {
            factor,
            role: self.classify_factor(factor),
            items: self.collect_items(factor),
            indicators: self.indicators[factor].clone(),
            general: self.general_factors[factor],
        };
        (0..factor_count).map(scale).collect()
    }

    fn is_general_over(&self, general: usize, factor: usize, covariance: &DMatrix<f64>) -> bool {
        let general_indicators = &self.indicators[general];
        let factor_indicators = &self.indicators[factor];
        let sd_product = (covariance[(general, general)] * covariance[(factor, factor)]).abs().sqrt();
        (1..general_indicators.len()).contains(&factor_indicators.len())
            && covariance[(general, factor)].abs() <= CORRELATION_TOLERANCE * sd_product
            && factor_indicators.iter().all(|item| general_indicators.contains(item))
    }

    fn classify_factor(&self, factor: usize) -> FactorRole {
        let first_factor = self.parameter_table.factors().start;
        if self.indicators[factor].iter().any(|&indicator| indicator >= first_factor) {
            FactorRole::HigherOrder
        } else if self.general_factors[factor].is_some() {
            FactorRole::Specific
        } else if self.general_factors.contains(&Some(factor)) {
            FactorRole::General
        } else if self.indicators.iter().any(|indicators| indicators.contains(&(first_factor + factor))) {
            FactorRole::FirstOrder
        } else {
            FactorRole::Plain
        }
    }

    /// The variables that load on a factor, directly or through other factors.
    fn collect_items(&self, factor: usize) -> Vec<usize> {
        let first_factor = self.parameter_table.factors().start;
        let mut is_visited = vec![false; self.parameter_table.names.len()];
        let mut queue = vec![first_factor + factor];
        let mut next = 0;
        while let Some(&variable) = queue.get(next) {
            let direct_indicators =
                variable.checked_sub(first_factor).map_or(&[][..], |factor| &self.indicators[factor]);
            queue.extend(
                direct_indicators.iter().filter(|&&indicator| !std::mem::replace(&mut is_visited[indicator], true)),
            );
            next += 1;
        }
        queue.retain(|&variable| variable < first_factor);
        queue
    }
}
