//! One group's model augmented with the parameters of a score test, and its derivatives where they are zero.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::base::error::Infeasible;
use crate::data::sample::{Sample, ScoreProducts, SharedTotals};
use crate::estimation::Gram;
use crate::estimation::inference::casewise::{compute_dyad_score_products, compute_estimator_score_products};
use crate::estimation::inference::{compute_cross_product, multiply_sparse};
use crate::estimator::Estimator;
use crate::model::parameter_table::{Parameter, ParameterTable, ParameterValue, RamEntry};
use crate::model::spec::Op;
use crate::model::{Model, RamModel};
use crate::moments::Moments;
use crate::numeric::matrix::column_mut;

/// The source of the covariance matrix of the scores.
#[derive(Clone, Copy)]
pub(super) enum MeatSource<'a> {
    /// It equals the information.
    None,
    /// From the asymptotic covariance matrix Γ of the moments.
    Moments(&'a DMatrix<f64>),
    /// From the casewise scores.
    Cases,
}

/// One group of a fit.
pub(super) struct FittedGroup<'a> {
    pub sample: &'a Sample,
    pub estimator: &'a mut dyn Estimator,
    pub implied: &'a Moments,
    pub group_weight: f64,
    pub meat: MeatSource<'a>,
}

/// A group's weighted derivatives, with a row for each of its parameters and a column for each of a subset.
pub(super) struct DerivativeColumns {
    /// Half the gradient of the discrepancy.
    pub scores: Vec<f64>,
    pub information: DMatrix<f64>,
    pub meat: Option<DMatrix<f64>>,
    /// The totals of the scores in all its parameters, if the group is correlated with others.
    pub shared: Option<SharedTotals>,
}

pub(super) struct AugmentedModel {
    model: RamModel,
    /// The group's parameters, followed by a zero for each freed entry.
    theta: Vec<f64>,
}

impl AugmentedModel {
    /// `indices` are those of the elements of `theta` that `group` depends on, and `entries` are the entries to free.
    pub fn new(table: &ParameterTable, group: usize, indices: &[usize], theta: &[f64], entries: &[RamEntry]) -> Self {
        let to_local_index = |index: usize| indices.partition_point(|&other| other < index);
        let mut rows = table.groups[group].clone();
        for row in &mut rows {
            match &mut row.value {
                ParameterValue::Free(index) => *index = to_local_index(*index),
                ParameterValue::Linear(_, terms) => {
                    for (index, _) in terms {
                        *index = to_local_index(*index);
                    }
                }
                _ => {}
            }
        }
        let mut group_table = ParameterTable {
            names: table.names.clone(),
            layouts: vec![table.layouts[group].clone()],
            group_labels: vec![None],
            parameterization: table.parameterization,
            groups: vec![rows],
            parameters: vec![Parameter::new(""); indices.len() + entries.len()],
            blocks: Vec::new(),
            rotation_sets: Vec::new(),
            spec: None,
        };
        let mut row_indices = group_table.index_rows_by_entry();
        for (index, &entry) in (indices.len()..).zip(entries) {
            // The moments do not depend on a row's operator.
            let row = group_table.get_or_insert_row(&mut row_indices, entry, Op::Regression);
            group_table.add_parameter_to_row(0, row, index);
        }
        let theta = indices.iter().map(|&index| theta[index]).chain(entries.iter().map(|_| 0.0)).collect();
        Self { model: RamModel::new(Arc::new(group_table)), theta }
    }

    /// Returns the derivatives in the parameters from `first_parameter` on.
    pub fn compute_columns(
        mut self,
        group: FittedGroup,
        first_parameter: usize,
    ) -> Result<DerivativeColumns, Infeasible> {
        let FittedGroup { sample, estimator, implied, group_weight, meat } = group;
        let model = &mut self.model;
        let theta = &self.theta[..];
        let size = theta.len();
        let count = theta.len() - first_parameter;
        let select_columns = |matrix: &DMatrix<f64>| matrix.columns(first_parameter, count).into_owned();
        let split_products = |products: Option<ScoreProducts>| match products {
            Some(ScoreProducts { within, shared }) => (Some(select_columns(&within)), shared),
            None => (None, None),
        };
        model.bind(std::slice::from_ref(sample));

        let mut gradient = implied.clone();
        let mut scores = vec![0.0; size];
        estimator.evaluate(sample, implied, Some(&mut gradient))?;
        gradient.scale(0.5 * group_weight);
        model.pullback(theta, 0, &gradient, &mut scores)?;
        scores.drain(..first_parameter);

        if !matches!(meat, MeatSource::Moments(_))
            && let Some(weight) = estimator.kronecker_weight(sample, implied).filter(|weight| weight.exact)
            && let Some(derivatives) = model.derivatives(theta, 0)
        {
            let mut gram = Gram::default();
            let mut information = DMatrix::zeros(size, count);
            gram.update(weight.matrix, derivatives);
            for dyad in derivatives.dyads.iter().filter(|dyad| dyad.parameter >= first_parameter) {
                let form = gram.bind_information(dyad);
                let column = column_mut(&mut information, dyad.parameter - first_parameter);
                for other in &derivatives.dyads {
                    column[other.parameter] += group_weight * form(other);
                }
            }
            let meat = matches!(meat, MeatSource::Cases).then(|| {
                compute_dyad_score_products(sample, implied, derivatives, size, group_weight).ok_or(Infeasible)
            });
            let (meat, shared) = split_products(meat.transpose()?);
            return Ok(DerivativeColumns { scores, information, meat, shared });
        }

        let mut jacobian = DMatrix::zeros(sample.layout().moment_count(), size);
        model.jacobian(theta, 0, &mut jacobian)?;
        let mut weighted_jacobian = jacobian.clone();
        estimator.weight(sample, implied, &jacobian, &mut weighted_jacobian)?;
        let weighted_columns = select_columns(&weighted_jacobian);
        let (meat, shared) = match meat {
            MeatSource::None => (None, None),
            MeatSource::Moments(gamma) => (
                Some(compute_cross_product(
                    group_weight,
                    &weighted_jacobian,
                    &multiply_sparse(gamma, &weighted_columns),
                )),
                sample.shared_influence().map(|totals| totals.project(group_weight.sqrt(), &weighted_jacobian)),
            ),
            MeatSource::Cases => split_products(compute_estimator_score_products(
                estimator,
                sample,
                implied,
                Some(&jacobian),
                group_weight,
            )),
        };
        Ok(DerivativeColumns {
            scores,
            information: compute_cross_product(group_weight, &jacobian, &weighted_columns),
            meat,
            shared,
        })
    }
}
