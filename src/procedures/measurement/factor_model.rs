//! Computes the model-implied means and covariances of the observed variables and the rotated factors of a fit, from
//! which reliability coefficients and factor scores are derived.

use nalgebra::{DMatrix, DVector};

use crate::analysis::Fit;
use crate::base::error::{ModelError, Result};
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, RamMatrices, Solution};
use crate::model::spec::Op;
use crate::moments::GroupStatistics;
use crate::numeric::linalg::{multiply, multiply_transposed, symmetric_product};

/// One group's matrices, in the model's units. The *variables* are the observed variables, with each ordinal item
/// replaced by its latent response, followed by the covariates that are conditioned on.
pub(super) struct FactorModel {
    /// The loadings, variables by factors. Regression coefficients are not included.
    pub loadings: DMatrix<f64>,
    /// The loadings of factors (rows) on higher-order factors.
    pub higher_order_loadings: DMatrix<f64>,
    /// The regression coefficients of variables (rows) on factors.
    pub factor_slopes: DMatrix<f64>,
    /// The regressions of variables on other variables: outcome, predictor and coefficient.
    pub slopes: Vec<(usize, usize, f64)>,
    /// The variables' means and then the factors', if the model has a mean structure.
    pub means: Option<Vec<f64>>,
    pub thresholds: Vec<f64>,
    pub covariance: DMatrix<f64>,
    /// The covariances of the variables (rows) with the factors.
    pub cross_covariance: DMatrix<f64>,
    pub factor_covariance: DMatrix<f64>,
}

impl FactorModel {
    pub fn new(fit: &Fit, group: usize) -> Result<Self> {
        let solution = fit.solution()?;
        let table = &*solution.table;
        let mut matrices = solution.form(group).map_err(|_| ModelError::NoFeasibleStart)?;
        let variable_count = table.factors().start;
        let factor_count = table.factors().len();
        let (loading_transform, factor_transform) = compute_rotation_transforms(fit, table, group);

        let mut unrotated = DMatrix::zeros(variable_count + factor_count, factor_count);
        let mut factor_slopes = DMatrix::zeros(variable_count, factor_count);
        let mut slopes = Vec::new();
        for (row, &value) in table.groups[group].iter().zip(&matrices.values) {
            match row.entry {
                RamEntry::Path { to, from } if from >= variable_count && row.op == Op::Loading => {
                    unrotated[(to, from - variable_count)] = value
                }
                RamEntry::Path { to, from } if from >= variable_count && to < variable_count => {
                    factor_slopes[(to, from - variable_count)] = value
                }
                RamEntry::Path { to, from } if to < variable_count && value != 0.0 => slopes.push((to, from, value)),
                _ => {}
            }
        }
        let mut loadings = DMatrix::zeros(variable_count + factor_count, factor_count);
        multiply(&mut loadings, 1.0, &unrotated, &loading_transform, 0.0);
        let unrotated = DMatrix::from_fn(variable_count + factor_count, factor_count, |variable, factor| {
            matrices.covariance(variable, variable_count + factor)
        });
        let mut covariances = DMatrix::zeros(variable_count + factor_count, factor_count);
        multiply_transposed(&mut covariances, 1.0, &unrotated, &factor_transform, 0.0);
        let mut factor_covariance = DMatrix::zeros(factor_count, factor_count);
        symmetric_product(
            &mut factor_covariance,
            1.0,
            &factor_transform,
            &covariances.rows(variable_count, factor_count).transpose(),
            0.0,
        );
        let mut means = matrices.has_means.then(|| compute_means(&matrices, &factor_transform));
        if variable_count > table.observed_count()
            && let Some(means) = &mut means
        {
            for (mean, correction) in means.iter_mut().zip(compute_mean_corrections(fit, group)?) {
                *mean += correction;
            }
        }
        Ok(Self {
            higher_order_loadings: &factor_transform * loadings.rows(variable_count, factor_count),
            loadings: loadings.rows(0, variable_count).into_owned(),
            factor_slopes: factor_slopes * loading_transform,
            slopes,
            means,
            thresholds: std::mem::take(&mut matrices.thresholds),
            covariance: compute_variable_covariance(solution, group, &mut matrices)?,
            cross_covariance: covariances.rows(0, variable_count).into_owned(),
            factor_covariance,
        })
    }

    /// Returns the total effects of the factors: the `direct` effects plus those through lower-order factors.
    pub fn compute_total_effects(&self, direct: &DMatrix<f64>) -> DMatrix<f64> {
        let factor_count = direct.ncols();
        if self.higher_order_loadings.iter().any(|&loading| loading != 0.0)
            && let Some(factor_effects) =
                (DMatrix::identity(factor_count, factor_count) - &self.higher_order_loadings).try_inverse()
        {
            return direct * factor_effects;
        }
        direct.clone()
    }

    /// A loading with the variable and the factor at unit variance. It is NaN if either variance is negative.
    pub fn standardised_loading(&self, variable: usize, factor: usize) -> f64 {
        self.loadings[(variable, factor)] * self.factor_covariance[(factor, factor)].sqrt()
            / self.covariance[(variable, variable)].sqrt()
    }
}

/// For each factor, the variables and factors that are free to load on it, or fixed to a loading other than zero.
pub(super) fn list_indicators(table: &ParameterTable, group: usize) -> Vec<Vec<usize>> {
    let factors = table.factors();
    let mut indicators = vec![Vec::new(); factors.len()];
    for row in table.groups[group].iter().filter(|row| row.op == Op::Loading && row.value != ParameterValue::Fixed(0.0))
    {
        if let RamEntry::Path { to, from } = row.entry
            && factors.contains(&from)
        {
            indicators[from - factors.start].push(to);
        }
    }
    indicators
}

/// The variables among `indicators`, in ascending order.
pub(super) fn list_items(table: &ParameterTable, indicators: &[Vec<usize>]) -> Vec<usize> {
    let mut is_item = vec![false; table.names.len()];
    for &indicator in indicators.iter().flatten() {
        is_item[indicator] = true;
    }
    (0..table.factors().start).filter(|&variable| is_item[variable]).collect()
}

/// Returns W, which multiplies the loadings, and T = W⁻¹, which multiplies the factors. Both cover all factors.
fn compute_rotation_transforms(fit: &Fit, table: &ParameterTable, group: usize) -> (DMatrix<f64>, DMatrix<f64>) {
    let factors = table.factors();
    let mut loading_transform = DMatrix::identity(factors.len(), factors.len());
    for (set, rotation) in table.rotation_sets.iter().zip(fit.rotations()) {
        for member in set.iter().filter(|member| member.group == group) {
            let block_factors = &table.blocks[member.block].factors;
            for (k, row) in block_factors.iter().enumerate() {
                for (l, column) in block_factors.iter().enumerate() {
                    loading_transform[(row - factors.start, column - factors.start)] =
                        rotation.rotated.transformation[(k, l)];
                }
            }
        }
    }
    let factor_transform = loading_transform.clone().try_inverse().unwrap_or_else(|| loading_transform.transpose());
    (loading_transform, factor_transform)
}

/// Returns the means of the variables, followed by those of the rotated factors.
fn compute_means(matrices: &RamMatrices, factor_transform: &DMatrix<f64>) -> Vec<f64> {
    let mean = |(variable, column): (usize, &Option<usize>)| {
        column.map_or_else(
            || matrices.means_and_slopes[(variable, 0)],
            |column| matrices.source_means_and_slopes[(column, 0)],
        )
    };
    let mut means: Vec<f64> = matrices.source_columns.iter().enumerate().map(mean).collect();
    let factor_means = factor_transform * DVector::from(means.split_off(means.len() - factor_transform.nrows()));
    means.extend(&factor_means);
    means
}

/// [`Moments::compute_intercept_shifts`](crate::moments::Moments::compute_intercept_shifts) in the model's units.
fn compute_mean_corrections(fit: &Fit, group: usize) -> Result<Vec<f64>> {
    let solution = fit.solution()?;
    let GroupStatistics { sample, implied, layout, .. } = &fit.unchecked_statistics().groups[group];
    let matrices = solution.conditional_form(group).map_err(|_| ModelError::NoFeasibleStart)?;
    let table = &solution.table;
    let response_sd = |item: usize| {
        if table.is_ordinal(item) { matrices.latent_response_sd(item, table.parameterization) } else { 1.0 }
    };
    let corrections = implied.compute_intercept_shifts(sample, layout, &solution.covariates[group].means);
    Ok(corrections.iter().enumerate().map(|(item, correction)| correction * response_sd(item)).collect())
}

fn compute_variable_covariance(solution: &Solution, group: usize, matrices: &mut RamMatrices) -> Result<DMatrix<f64>> {
    let table = &solution.table;
    let p = table.observed_count();
    let variable_count = table.factors().start;
    let mut covariance = DMatrix::zeros(p, p);
    matrices.compute_implied_covariance(&mut covariance);
    if variable_count > p {
        let element = |i: usize, j: usize| if i.max(j) < p { covariance[(i, j)] } else { matrices.covariance(i, j) };
        covariance = DMatrix::from_fn(variable_count, variable_count, element);
    }
    let mut derived_variance_rows =
        table.groups[group].iter().filter(|row| row.value == ParameterValue::Derived).peekable();
    if derived_variance_rows.peek().is_some() {
        let conditional = solution.conditional_form(group).map_err(|_| ModelError::NoFeasibleStart)?;
        for item in derived_variance_rows.filter_map(|row| row.entry.variance_variable()) {
            covariance[(item, item)] += conditional.derived_residual_variance(item);
        }
    }
    Ok(covariance)
}
