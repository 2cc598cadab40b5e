//! Computes a scale's omega coefficients, explained common variance (ECV), average variance extracted (AVE) and factor
//! determinacy.

use nalgebra::DMatrix;

use super::scales::Scale;
use super::sum_score::SumScore;
use super::{FactorReliability, FactorRole, Omegas};
use crate::model::parameter_table::ParameterTable;
use crate::numeric::linalg::{cholesky, dot, multiply, solve_cholesky};
use crate::procedures::measurement::factor_model::FactorModel;

/// The amount by which a proportion may exceed 1 through rounding.
const PROPORTION_TOLERANCE: f64 = 1e-9;

/// The intermediate results that the coefficients of one group's scales share.
pub(super) struct ReliabilityCalculator<'a> {
    parameter_table: &'a ParameterTable,
    model: &'a FactorModel,
    /// The values that each ordinal item takes.
    categories: &'a [Vec<f64>],
    /// ΛΦ.
    structure_coefficients: DMatrix<f64>,
    /// The loadings on each factor, direct or through the factors below it (Schmid and Leiman, 1957).
    total_loadings: DMatrix<f64>,
    /// The proportion of each variable's variance that its loadings explain.
    communalities: Vec<f64>,
    determinacies: Vec<Option<f64>>,
}

/// Proportions of the variance of a scale's sum.
#[derive(Clone, Copy)]
struct VarianceProportions {
    /// The proportion explained by the factor if it is in no bifactor or higher-order structure (`FactorRole::Plain`),
    /// and otherwise by all factors.
    omega: Option<f64>,
    /// That explained by the scale's factor alone.
    factor_specific: Option<f64>,
}

/// Returns `numerator / total`, or `None` if that is outside [0, 1].
fn compute_proportion(numerator: f64, total: f64) -> Option<f64> {
    let proportion = numerator / total;
    (total > 0.0 && (0.0..=1.0 + PROPORTION_TOLERANCE).contains(&proportion)).then_some(proportion.min(1.0))
}

impl<'a> ReliabilityCalculator<'a> {
    pub fn new(table: &'a ParameterTable, model: &'a FactorModel, categories: &'a [Vec<f64>], items: &[usize]) -> Self {
        let (variable_count, factor_count) = model.loadings.shape();
        let total_loadings = model.compute_total_effects(&model.loadings);
        let mut structure_coefficients = DMatrix::zeros(variable_count, factor_count);
        multiply(&mut structure_coefficients, 1.0, &model.loadings, &model.factor_covariance, 0.0);
        let communalities = (0..variable_count)
            .map(|i| structure_coefficients.row(i).dot(&model.loadings.row(i)) / model.covariance[(i, i)])
            .collect();
        let determinacies = compute_determinacies(model, items);
        Self {
            parameter_table: table,
            model,
            categories,
            structure_coefficients,
            total_loadings,
            communalities,
            determinacies,
        }
    }

    pub fn compute_reliability(&self, group: usize, scale: &Scale) -> FactorReliability {
        let model = self.model;
        let factor = scale.factor;
        let items = &scale.items;
        let weights = self.compute_weights(scale);
        let variance = self.compute_unique_variance(scale);
        let to_omegas = |proportions: VarianceProportions| Omegas {
            omega: proportions.omega,
            omega_h: if scale.role.is_superordinate() { proportions.factor_specific } else { None },
            omega_hs: if scale.role.is_subordinate() { proportions.factor_specific } else { None },
        };
        let Omegas { omega, omega_h, omega_hs } = to_omegas(self.compute_latent_proportions(scale, &weights));
        let is_ordinal = items.iter().any(|&item| self.parameter_table.is_ordinal(item));

        let squares =
            items.iter().map(|&i| self.total_loadings[(i, factor)].powi(2) * variance / model.covariance[(i, i)]);
        let ecv = compute_proportion(squares.sum(), items.iter().map(|&item| self.communalities[item]).sum());
        let names = &self.parameter_table.names;
        let reversed = items.iter().zip(&weights).filter(|(_, weight)| **weight < 0.0);
        FactorReliability {
            group,
            factor: names[self.parameter_table.factors().start + factor].clone(),
            role: scale.role,
            items: self.parameter_table.variable_names(items),
            reversed: reversed.map(|(&item, _)| names[item].clone()).collect(),
            omega,
            omega_h,
            omega_hs,
            of_answers: is_ordinal.then(|| to_omegas(self.compute_observed_proportions(scale, &weights))),
            ecv: if scale.role == FactorRole::Plain { None } else { ecv },
            ave: self.compute_ave(scale),
            determinacy: self.determinacies[factor],
        }
    }

    /// For the weighted sum of continuous items and latent responses.
    fn compute_latent_proportions(&self, scale: &Scale, weights: &[f64]) -> VarianceProportions {
        let model = self.model;
        let weighted = || scale.items.iter().zip(weights);
        let sum = |values: &DMatrix<f64>, column: usize| -> f64 {
            weighted().map(|(&item, weight)| weight * values[(item, column)]).sum()
        };
        let total = weighted().map(|(&item, weight)| weight * sum(&model.covariance, item)).sum();
        let factor_specific = compute_proportion(
            sum(&self.total_loadings, scale.factor).powi(2) * self.compute_unique_variance(scale),
            total,
        );
        let common =
            (0..model.loadings.ncols()).map(|k| sum(&self.structure_coefficients, k) * sum(&model.loadings, k));
        VarianceProportions {
            omega: if scale.role == FactorRole::Plain {
                factor_specific
            } else {
                compute_proportion(common.sum(), total)
            },
            factor_specific,
        }
    }

    /// For the sum of the observed responses, which uses only the signs of `weights`.
    fn compute_observed_proportions(&self, scale: &Scale, weights: &[f64]) -> VarianceProportions {
        let model = self.model;
        let variance = self.compute_unique_variance(scale);
        let signed = scale.items.iter().copied().zip(weights.iter().map(|weight| weight.signum()));
        let sum = SumScore::new(self.parameter_table, model, self.categories, signed);
        let total = sum.variance(|i, j| model.covariance[(i, j)]);
        let loading = |item: usize| self.total_loadings[(item, scale.factor)];
        let proportion_of_total = |numerator: Option<f64>| compute_proportion(numerator?, total?);
        let factor_specific = proportion_of_total(sum.variance(|i, j| loading(i) * loading(j) * variance));
        let common =
            || proportion_of_total(sum.variance(|i, j| self.structure_coefficients.row(i).dot(&model.loadings.row(j))));
        VarianceProportions {
            omega: if scale.role == FactorRole::Plain { factor_specific } else { common() },
            factor_specific,
        }
    }

    /// The factor's variance. For a first-order factor, the part that higher-order factors do not explain.
    fn compute_unique_variance(&self, scale: &Scale) -> f64 {
        let covariance = &self.model.factor_covariance;
        let variance = covariance[(scale.factor, scale.factor)];
        if scale.role != FactorRole::FirstOrder {
            return variance;
        }
        let higher_order = self.model.higher_order_loadings.row(scale.factor);
        variance - higher_order.dot(&(higher_order * covariance))
    }

    /// Each item's sign, divided by its standard deviation if the items are standardised before summing. They are in a
    /// bifactor model, by convention, and if one is a latent response, whose unit is arbitrary.
    fn compute_weights(&self, scale: &Scale) -> Vec<f64> {
        let reference_factor = scale.general.unwrap_or(scale.factor);
        let sign = |&item: &usize| if self.total_loadings[(item, reference_factor)] < 0.0 { -1.0 } else { 1.0 };
        let mut weights: Vec<f64> = scale.items.iter().map(sign).collect();
        if matches!(scale.role, FactorRole::General | FactorRole::Specific)
            || scale.items.iter().any(|&item| self.parameter_table.is_ordinal(item))
        {
            for (weight, &i) in weights.iter_mut().zip(&scale.items) {
                *weight /= self.model.covariance[(i, i)].sqrt();
            }
        }
        if scale.role == FactorRole::Specific {
            self.align_signs_with_rest_score(&scale.items, &mut weights);
        }
        weights
    }

    /// Reverses each item that covaries negatively with the sum of the others. A subscale requires this, since its
    /// items' general and specific loadings can both be too small to have a reliable sign.
    fn align_signs_with_rest_score(&self, items: &[usize], weights: &mut [f64]) {
        for _ in 0..4 * items.len() {
            let compute_rest_covariance = |k: usize| -> f64 {
                let others = (0..items.len()).filter(|&l| l != k);
                others.map(|l| weights[k] * weights[l] * self.model.covariance[(items[l], items[k])]).sum()
            };
            let min_covariance =
                (0..items.len()).map(|k| (compute_rest_covariance(k), k)).min_by(|a, b| a.0.total_cmp(&b.0));
            let Some((_, k)) = min_covariance.filter(|(covariance, _)| *covariance < 0.0) else { return };
            weights[k] = -weights[k];
        }
    }

    fn compute_ave(&self, scale: &Scale) -> Option<f64> {
        let model = self.model;
        let factor = scale.factor;
        let explained = |&indicator: &usize| match indicator.checked_sub(self.parameter_table.factors().start) {
            None => model.standardised_loading(indicator, factor).powi(2),
            Some(lower) => {
                model.higher_order_loadings[(lower, factor)].powi(2) * model.factor_covariance[(factor, factor)]
                    / model.factor_covariance[(lower, lower)]
            }
        };
        compute_proportion(scale.indicators.iter().map(explained).sum(), scale.indicators.len() as f64)
    }
}

/// Each factor's determinacy: the square root of cᵀΣ⁻¹c / ψ, where c has its covariances with the items.
fn compute_determinacies(model: &FactorModel, items: &[usize]) -> Vec<Option<f64>> {
    let mut cholesky_factor = DMatrix::from_fn(items.len(), items.len(), |i, j| model.covariance[(items[i], items[j])]);
    let is_definite = !items.is_empty() && cholesky(&mut cholesky_factor).is_ok();
    let determinacy = |factor: usize| {
        let covariances: Vec<f64> = items.iter().map(|&item| model.cross_covariance[(item, factor)]).collect();
        let mut weights = covariances.clone();
        solve_cholesky(&cholesky_factor, &mut weights);
        compute_proportion(dot(&weights, &covariances), model.factor_covariance[(factor, factor)]).map(f64::sqrt)
    };
    (0..model.loadings.ncols()).map(|factor| if is_definite { determinacy(factor) } else { None }).collect()
}
