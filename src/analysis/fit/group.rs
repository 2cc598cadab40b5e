//! One group's estimates and residuals.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use nalgebra::DMatrix;

use crate::analysis::estimates::GroupEstimates;
use crate::analysis::unrotated::{GroupSummary, try_convert_to_correlations};
use crate::analysis::{Estimate, ParameterEstimate};
use crate::data::sample::Coverage;
use crate::model::spec::{Op, Term};
use crate::moments::LabelledMatrix;

/// One group's parameter estimates, loadings, factor covariances and residuals.
#[derive(Debug, Clone, PartialEq)]
pub struct GroupFit {
    pub(super) summary: Arc<GroupSummary>,
    pub(super) parameters: Vec<ParameterEstimate>,
    pub(super) factor_covariances: LabelledMatrix,
}

impl GroupFit {
    pub(super) fn new(summary: Arc<GroupSummary>, estimates: GroupEstimates) -> Self {
        let factor_covariances = LabelledMatrix::new_square(&estimates.factor_names, estimates.factor_covariances);
        Self { summary, parameters: estimates.parameters, factor_covariances }
    }

    /// Whether every part has the shape for `variable_count` variables, which a corrupt file may violate.
    pub(super) fn is_consistent(&self, variable_count: usize) -> bool {
        let squares = [Some(&self.factor_covariances), Some(self.residuals()), self.correlation_residuals()];
        squares.into_iter().flatten().all(|matrix| matrix.is_consistent() && matrix.rows == matrix.columns)
            && self.residuals().rows.len() == variable_count
            && self.categories().len() == variable_count
    }

    /// Each variable's categories in ascending order, which are empty unless it is ordinal.
    pub(crate) fn categories(&self) -> &[Vec<f64>] {
        &self.summary.categories
    }

    /// Whether the data were rows, and not a covariance matrix.
    pub(crate) fn had_rows(&self) -> bool {
        self.summary.had_rows
    }

    /// The variables' means, even without a mean structure. Empty if the data have none.
    pub(crate) fn sample_means(&self) -> &[f64] {
        &self.summary.sample_means
    }

    /// The group's value in the grouping column, or `None` in an analysis of one group.
    pub fn label(&self) -> Option<&str> {
        self.summary.label.as_deref()
    }

    /// The number of cases.
    pub fn n(&self) -> usize {
        self.summary.n
    }

    /// The patterns of missing values, if there are any.
    pub fn coverage(&self) -> Option<&Coverage> {
        self.summary.coverage.as_ref()
    }

    /// Every parameter, including fixed ones: first those in the model syntax, then those that defaults add.
    pub fn parameters(&self) -> &[ParameterEstimate] {
        &self.parameters
    }

    /// A parameter by its name in model syntax, such as `"visual =~ x2"`, or by its label.
    pub fn estimate(&self, name: &str) -> Option<&ParameterEstimate> {
        let terms = Term::parse_list(name).unwrap_or_default();
        self.parameters.iter().find(|row| match &terms[..] {
            [term] => row.term.same_parameter(term),
            _ => row.label.as_deref() == Some(name),
        })
    }

    /// The loadings, with a row per indicator and a column per factor.
    pub fn loadings(&self) -> LabelledMatrix {
        self.build_loading_matrix(|row| row.estimate.value)
    }

    /// The standardised loadings, unless a variance is not positive.
    pub fn standardised_loadings(&self) -> Option<LabelledMatrix> {
        let loadings =
            self.build_loading_matrix(|row| row.standardised.map_or(f64::NAN, |standardised| standardised.value));
        loadings.values.iter().all(|value| value.is_finite()).then_some(loadings)
    }

    fn build_loading_matrix(&self, get_value: impl Fn(&ParameterEstimate) -> f64) -> LabelledMatrix {
        let loadings = || self.parameters.iter().filter(|row| row.term.op == Op::Loading);
        let columns = self.factor_covariances.columns.clone();
        let mut rows = Vec::new();
        let mut row_indices = HashMap::new();
        for indicator in loadings().map(|row| &row.term.rhs) {
            row_indices.entry(indicator).or_insert_with(|| {
                rows.push(indicator.clone());
                rows.len() - 1
            });
        }
        let mut values = DMatrix::zeros(rows.len(), columns.len());
        for row in loadings() {
            if let Some(column) = columns.iter().position(|factor| *factor == row.term.lhs) {
                values[(row_indices[&row.term.rhs], column)] = get_value(row);
            }
        }
        LabelledMatrix { rows, columns, values }
    }

    /// The model-implied covariances of all factors, including endogenous ones.
    pub fn factor_covariances(&self) -> &LabelledMatrix {
        &self.factor_covariances
    }

    /// The model-implied correlations of the factors, unless a factor's variance is not positive.
    pub fn factor_correlations(&self) -> Option<LabelledMatrix> {
        try_convert_to_correlations(&self.factor_covariances.values)
            .map(|values| LabelledMatrix::new_square(&self.factor_covariances.rows, values))
    }

    /// The proportion of variance explained in each indicator and outcome for which that is defined.
    pub fn r_squared(&self) -> Vec<(&str, Estimate)> {
        let explained: HashSet<&String> = self
            .parameters
            .iter()
            .filter_map(|row| match row.term.op {
                Op::Loading => Some(&row.term.rhs),
                Op::Regression => Some(&row.term.lhs),
                _ => None,
            })
            .collect();
        let residuals = self.parameters.iter().filter(|row| {
            row.term.op == Op::Covariance && row.term.lhs == row.term.rhs && explained.contains(&row.term.lhs)
        });
        residuals
            .filter_map(|row| {
                let residual = row.standardised?;
                Some((row.term.lhs.as_str(), Estimate { value: 1.0 - residual.value, ..residual }))
            })
            .collect()
    }

    /// The sample covariances minus the implied ones.
    pub fn residuals(&self) -> &LabelledMatrix {
        &self.summary.residuals
    }

    /// The sample correlations minus the implied ones, unless an implied variance is not positive.
    pub fn correlation_residuals(&self) -> Option<&LabelledMatrix> {
        self.summary.correlation_residuals.as_ref()
    }

    /// The sample means minus the implied ones, in the order of [`residuals`](Self::residuals). Empty without a mean
    /// structure.
    pub fn mean_residuals(&self) -> &[f64] {
        &self.summary.mean_residuals
    }
}
