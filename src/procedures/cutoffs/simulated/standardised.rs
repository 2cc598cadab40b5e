//! One group's standardised solution, from which the omitted parameters of each level are selected and sized.

use nalgebra::DMatrix;

use crate::analysis::Fit;
use crate::base::error::{ModelError, Result};
use crate::model::parameter_table::{ParameterValue, Parameterization, RamEntry};
use crate::model::spec::Op;

/// An observed variable that loads on factors, predicts nothing, and has a positive residual variance.
#[derive(Debug, Clone)]
pub(super) struct StandardisedItem {
    /// Its index among the observed variables.
    pub variable: usize,
    /// The index of each factor that it loads on, with the standardised loading.
    pub loadings: Vec<(usize, f64)>,
    /// The proportion of its variance that is residual.
    pub uniqueness: f64,
    pub has_residual_covariance: bool,
    /// The factor that it loads on most, after rotation.
    pub main_factor: usize,
    /// 1, or −1 if it is reverse-keyed. Omissions are multiplied by this sign, so that keying changes no cutoff.
    pub keying_sign: f64,
}

#[derive(Debug, Clone)]
pub(super) struct StandardisedSolution {
    pub items: Vec<StandardisedItem>,
    /// For each factor, its loadings on observed variables.
    pub loadings: Vec<Vec<f64>>,
    pub factor_correlations: DMatrix<f64>,
    /// The correlations of the observed variables (rows) with the factors.
    pub structure_matrix: DMatrix<f64>,
}

impl StandardisedSolution {
    /// Standardises the solution of `group`, with the common part of every variance multiplied by `deflation`.
    pub fn new(fit: &Fit, group: usize, deflation: f64) -> Result<Self> {
        let solution = fit.solution()?;
        let table = &solution.table;
        let ram_matrices = solution.conditional_form(group).map_err(|_| ModelError::NoFeasibleStart)?;
        let p = table.observed_count();
        let factors = table.factors();
        let is_scaled = |v: usize| table.is_ordinal(v) && table.parameterization == Parameterization::Delta;
        let variance =
            |v: usize| if is_scaled(v) { ram_matrices.scales[v].powi(-2) } else { ram_matrices.covariance(v, v) };
        let standard_deviations: Vec<f64> = (0..table.names.len()).map(|v| variance(v).sqrt()).collect();
        let correlation =
            |a: usize, b: usize| ram_matrices.covariance(a, b) / (standard_deviations[a] * standard_deviations[b]);

        let mut loadings = vec![Vec::new(); p];
        let mut has_covariance = vec![false; table.names.len()];
        for (row, value) in table.groups[group]
            .iter()
            .zip(&ram_matrices.values)
            .filter(|(row, _)| row.value != ParameterValue::Fixed(0.0))
        {
            match row.entry {
                RamEntry::Path { to, from } if row.op == Op::Loading && to < p => {
                    loadings[to].push((
                        from - factors.start,
                        deflation.sqrt() * value * standard_deviations[from] / standard_deviations[to],
                    ));
                }
                RamEntry::Covariance(a, b) if a != b => {
                    has_covariance[a] = true;
                    has_covariance[b] = true;
                }
                _ => {}
            }
        }
        let mut loadings_by_factor = vec![Vec::new(); factors.len()];
        for &(factor, loading) in loadings.iter().flatten() {
            loadings_by_factor[factor].push(loading);
        }

        let rotated = fit.groups()[group].standardised_loadings();
        let factor_signs =
            compute_factor_signs(fit.groups()[group].factor_correlations().map(|named| named.values), factors.len());
        let create_item = |(variable, loadings): (usize, Vec<(usize, f64)>)| {
            let communality = (ram_matrices.covariance(variable, variable) - ram_matrices.residual_variances[variable])
                / variance(variable);
            let is_eligible = ram_matrices.source_columns[variable].is_none()
                && loadings.iter().all(|(_, loading)| loading.is_finite());
            if !is_eligible || !(0.0..1.0).contains(&(deflation * communality)) {
                return None;
            }
            let first_loading = *loadings.first()?;
            let largest_loading = rotated.as_ref().and_then(|matrix| {
                let row = matrix.rows.iter().position(|name| *name == table.names[variable])?;
                let factor = matrix.values.row(row).transpose().iamax();
                Some((factor, matrix.values[(row, factor)]))
            });
            let (main_factor, main_loading) = largest_loading.unwrap_or(first_loading);
            Some(StandardisedItem {
                variable,
                loadings,
                uniqueness: 1.0 - deflation * communality,
                has_residual_covariance: has_covariance[variable],
                main_factor,
                keying_sign: main_loading.signum() * factor_signs[main_factor],
            })
        };
        let m = factors.len();
        let first_factor = factors.start;
        Ok(Self {
            items: loadings.into_iter().enumerate().filter_map(create_item).collect(),
            loadings: loadings_by_factor,
            factor_correlations: DMatrix::from_fn(m, m, |k, l| correlation(first_factor + k, first_factor + l)),
            structure_matrix: DMatrix::from_fn(p, m, |i, k| deflation.sqrt() * correlation(i, first_factor + k)),
        })
    }

    pub fn find_item(&self, variable: usize) -> Option<&StandardisedItem> {
        self.items.binary_search_by_key(&variable, |item| item.variable).ok().map(|index| &self.items[index])
    }

    /// The factors that have observed indicators.
    pub fn measured_factors(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.loadings.len()).filter(|&factor| !self.loadings[factor].is_empty())
    }

    /// Hancock and Mueller's (2001) coefficient H.
    pub fn compute_construct_reliability(&self, factor: usize) -> f64 {
        let sum: f64 =
            self.loadings[factor].iter().map(|loading| loading * loading / (1.0 - loading * loading).max(1e-12)).sum();
        sum / (1.0 + sum)
    }
}

/// Returns a sign for each factor that makes the sum of its correlations with the earlier factors non-negative.
fn compute_factor_signs(correlations: Option<DMatrix<f64>>, count: usize) -> Vec<f64> {
    let mut signs = vec![1.0; count];
    if let Some(correlations) = correlations {
        for factor in 1..count {
            let correlation_sum: f64 =
                (0..factor).map(|earlier| signs[earlier] * correlations[(factor, earlier)]).sum();
            signs[factor] = if correlation_sum < 0.0 { -1.0 } else { 1.0 };
        }
    }
    signs
}
