//! The values that one sample was generated from, raw and standardised.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};

use super::group::PopulationGroup;
use super::paths::TotalEffects;
use super::sampler::PopulationSampler;
use crate::model::spec::{Op, Term};

/// One group's model as RAM matrices, over its items and then its factors.
#[derive(Debug, Clone)]
pub(crate) struct TrueValues {
    group: PopulationGroup,
    positions: HashMap<String, usize>,
    paths: DMatrix<f64>,
    residuals: DMatrix<f64>,
    variances: DVector<f64>,
}

impl TrueValues {
    /// Returns `None` if the group was defined by its moments.
    pub fn from_group(group: &PopulationGroup) -> Option<Self> {
        if group.values.is_empty() {
            return None;
        }
        let positions: HashMap<_, _> = group.names.iter().chain(group.factors()).cloned().zip(0..).collect();
        let mut paths = DMatrix::zeros(positions.len(), positions.len());
        let mut residuals = paths.clone();
        for (term, &value) in &group.values {
            match (term.op, positions.get(&term.lhs), positions.get(&term.rhs)) {
                (Op::Regression, Some(&i), Some(&j)) => paths[(i, j)] = value,
                (Op::Covariance, Some(&i), Some(&j)) => {
                    residuals[(i, j)] = value;
                    residuals[(j, i)] = value;
                }
                _ => {}
            }
        }
        let variances = TotalEffects::from_paths(&paths).ok()?.compute_covariance(&residuals).diagonal();
        Some(Self { group: group.clone(), positions, paths, residuals, variances })
    }

    /// Copies the loadings of the sampler's last sample, if they are redrawn for each sample.
    pub fn update_loadings(&mut self, sampler: &PopulationSampler) {
        let Some(loadings) = sampler.redrawn_loadings() else { return };
        let (p, m) = loadings.shape();
        self.paths.view_mut((0, p), (p, m)).copy_from(loadings);
        let structure = loadings * self.residuals.view((p, p), (m, m));
        for item in 0..p {
            self.variances[item] = sampler.covariance()[(item, item)];
            self.residuals[(item, item)] = self.variances[item] - structure.row(item).dot(&loadings.row(item));
        }
    }

    /// Returns the value of `term` on the population's own scale, or with every variable at unit variance.
    pub fn get_value(&self, term: &Term, is_standardised: bool) -> Option<f64> {
        let position = |name| self.positions.get(name).copied();
        let standard_deviation = |variable: usize| self.variances[variable].sqrt();
        let path =
            |to: usize, from: usize| (Some(self.paths[(to, from)]), standard_deviation(from) / standard_deviation(to));
        let (value, scale) = match (term.op, position(&term.lhs), position(&term.rhs)) {
            (Op::Loading, Some(factor), Some(item)) => path(item, factor),
            (Op::Regression, Some(to), Some(from)) => path(to, from),
            (Op::Covariance, Some(a), Some(b)) if a == b => (Some(self.residuals[(a, a)]), self.variances[a].recip()),
            (Op::Covariance, Some(a), Some(b)) => {
                (Some(self.residuals[(a, b)]), (self.residuals[(a, a)] * self.residuals[(b, b)]).sqrt().recip())
            }
            (Op::Intercept | Op::Threshold, Some(a), _) => (self.group.value(term), standard_deviation(a).recip()),
            _ if is_standardised => return None,
            _ => return self.group.value(term),
        };
        if is_standardised { Some(value? * scale).filter(|value| value.is_finite()) } else { value }
    }
}
