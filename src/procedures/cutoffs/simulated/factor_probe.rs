//! Fits exploratory factor models with the tested model's number of factors, and with one and two more, to measure
//! how much of its misfit cross-loadings or additional factors would remove.

use nalgebra::DMatrix;

use crate::analysis::{Fit, GroupFit};
use crate::model::efa::FactorExtraction;
use crate::model::spec::Op;
use crate::moments::{FitStatistics, GroupStatistics, Moments};
use crate::numeric::linalg::dot;
use crate::numeric::matrix::Precision;

/// The maximum number of factors that are added to the model's.
pub(super) const MAX_ADDED_FACTORS: usize = 2;
const EXTRACTION_STARTS: usize = 2;
const EXTRACTION_TOLERANCE: f64 = 1e-8;
/// The maximum and minimum number of samples from the fitted model for which these statistics are computed.
const MAX_SAMPLE_COUNT: usize = 60;
const MIN_SAMPLE_COUNT: usize = 20;
/// The limit on samples × groups × items³.
const MAX_OPERATION_COUNT: usize = 1_000_000_000;
/// Added to the variances of latent responses, whose correlation matrix can be indefinite. It changes no loading.
const ORDINAL_RIDGE: f64 = 0.2;

/// Complete-data ML statistics of one sample.
#[derive(Debug, Clone, Copy)]
pub(super) struct FactorStatistics {
    /// The statistic of the model's fitted covariances.
    pub model: f64,
    /// The statistics of the unrestricted models with 0, 1 and 2 more factors; `None` without degrees of freedom.
    pub unrestricted: [Option<f64>; MAX_ADDED_FACTORS + 1],
}

/// Computes [`FactorStatistics`] for samples of one fit.
pub(super) struct FactorProbe {
    factor_count: usize,
    item_count: usize,
    /// Each group's addition to the items' covariances: a ridge, minus the model's residual covariances.
    adjustments: Vec<DMatrix<f64>>,
    /// Whether the model is itself the unrestricted one.
    is_unrestricted: bool,
    /// The number of simulated samples for which to compute the statistics.
    pub sample_count: usize,
}

impl FactorProbe {
    /// Returns `None` if the model has no factors, or is too large.
    pub fn new(fit: &Fit, is_unrestricted: bool) -> Option<Self> {
        let groups = &fit.statistics()?.groups;
        let layout = &groups[0].layout;
        let items = &layout.variables()[..layout.variables().len() - layout.fixed_covariates()];
        let loadings = fit.groups()[0].parameters().iter().filter(|row| row.term.op == Op::Loading);
        let mut factors: Vec<&String> =
            loadings.filter(|row| items.contains(&row.term.rhs)).map(|row| &row.term.lhs).collect();
        factors.sort_unstable();
        factors.dedup();
        let sample_count = (MAX_OPERATION_COUNT / (groups.len() * items.len().pow(3))).min(MAX_SAMPLE_COUNT);
        if factors.is_empty() || sample_count < MIN_SAMPLE_COUNT {
            return None;
        }
        let adjustments =
            groups.iter().zip(fit.groups()).map(|(group, estimates)| compute_adjustment(group, estimates, items));
        Some(Self {
            factor_count: factors.len(),
            item_count: items.len(),
            adjustments: adjustments.collect(),
            is_unrestricted,
            sample_count,
        })
    }

    pub fn is_unrestricted(&self) -> bool {
        self.is_unrestricted
    }

    /// Returns the degrees of freedom, in one group, of the unrestricted model with `added_count` more factors.
    pub fn compute_df(&self, added_count: usize) -> usize {
        let factor_count = self.factor_count + added_count;
        self.item_count.saturating_sub(factor_count).pow(2).saturating_sub(self.item_count + factor_count) / 2
    }

    /// Returns `None` if a covariance matrix is not positive definite.
    pub fn compute_statistics(&self, statistics: &FitStatistics) -> Option<FactorStatistics> {
        let mut result = FactorStatistics { model: 0.0, unrestricted: [None; MAX_ADDED_FACTORS + 1] };
        for (group, adjustment) in statistics.groups.iter().zip(&self.adjustments) {
            let adjust_covariance = |moments: &Moments| {
                Some(moments.regress_on_covariates(group.layout.fixed_covariates())?.residual_covariance + adjustment)
            };
            let covariance = adjust_covariance(&group.sample)?;
            let precision = Precision::from_covariance(&covariance).ok()?;
            let implied = Precision::from_covariance(&adjust_covariance(&group.implied)?).ok()?;
            let trace = dot(implied.matrix.as_slice(), covariance.as_slice());
            let model_discrepancy =
                implied.log_determinant - precision.log_determinant + trace - self.item_count as f64;
            result.model += group.n as f64 * model_discrepancy;

            for (added_count, sum) in result.unrestricted.iter_mut().enumerate() {
                if self.compute_df(added_count) == 0 {
                    break;
                }
                let mut extraction = FactorExtraction::new(self.item_count, self.factor_count + added_count);
                extraction.bind(&covariance, precision.log_determinant, precision.matrix.diagonal().as_slice());
                let outcomes =
                    (0..EXTRACTION_STARTS).flat_map(|start| extraction.minimise(start, 0, EXTRACTION_TOLERANCE));
                let minimum = outcomes.map(|outcome| outcome.value).reduce(f64::min)?;
                // The model itself was fitted from more starts.
                let minimum = if self.is_unrestricted { minimum.min(model_discrepancy) } else { minimum };
                *sum.get_or_insert(0.0) += group.n as f64 * minimum;
            }
        }
        Some(result)
    }
}

/// Returns a group's ridge minus its residual covariances, which an added factor would otherwise absorb.
fn compute_adjustment(group: &GroupStatistics, estimates: &GroupFit, items: &[String]) -> DMatrix<f64> {
    let mut adjustment = DMatrix::zeros(items.len(), items.len());
    if group.layout.is_ordinal() {
        let correlations = crate::data::sample::to_correlations(&group.sample.covariance);
        let ridge = ORDINAL_RIDGE - correlations.symmetric_eigenvalues().min().min(0.0);
        adjustment.set_diagonal(&(ridge * group.sample.covariance.diagonal()));
    }
    let find_item = |name: &String| items.iter().position(|item| item == name);
    let covariances = estimates.parameters().iter().filter(|row| row.term.op == Op::Covariance);
    let entries: Vec<(usize, usize, f64)> = covariances
        .filter_map(|row| Some((find_item(&row.term.lhs)?, find_item(&row.term.rhs)?, row.standardised?.value)))
        .collect();
    let mut residual_deviations = vec![0.0; items.len()];
    for &(item, _, proportion) in entries.iter().filter(|(i, j, _)| i == j) {
        residual_deviations[item] = (proportion.max(0.0) * group.implied.covariance[(item, item)]).sqrt();
    }
    for &(i, j, correlation) in entries.iter().filter(|(i, j, _)| i != j) {
        adjustment[(i, j)] = -correlation * residual_deviations[i] * residual_deviations[j];
        adjustment[(j, i)] = adjustment[(i, j)];
    }
    adjustment
}
