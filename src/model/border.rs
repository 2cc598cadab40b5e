//! Auxiliary variables as saturated correlates (Graham, 2003).
//!
//! They form a border around the model's moments: a regression on all of its observed variables, with free intercepts
//! and residual covariances. That leaves their moments free, and keeps the covariance matrix positive definite.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::model::parameter_table::{EfaBlock, ParameterTable, RamEntry, TableRow};
use crate::model::spec::Op;
use crate::moments::{Layout, Moments};

/// The indices of the auxiliary variables, which follow the model's items and precede its covariates.
#[derive(Debug, Clone)]
pub(crate) struct Border(Range<usize>);

impl Border {
    /// Locates the variables that `bordered_layout` adds to the model's `layout`.
    pub fn new(layout: &Layout, bordered_layout: &Layout) -> Self {
        let count_items = |layout: &Layout| layout.variables().len() - layout.fixed_covariates();
        Self(count_items(layout)..count_items(bordered_layout))
    }

    pub fn contains(&self, variable: usize) -> bool {
        self.0.contains(&variable)
    }

    /// Converts the index of one of the model's variables to its index in the bordered model.
    fn shift_variable(&self, variable: usize) -> usize {
        if variable < self.0.start { variable } else { variable + self.0.len() }
    }

    /// Converts an entry of the model to the same entry of the bordered model.
    pub fn shift_entry(&self, entry: RamEntry) -> RamEntry {
        let (row, column) = entry.variables();
        entry.with_variables(self.shift_variable(row), column.map(|column| self.shift_variable(column)))
    }

    /// Returns `matrix` without the rows and columns of the auxiliary variables.
    pub fn remove_from_matrix(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        matrix.clone().remove_rows(self.0.start, self.0.len()).remove_columns(self.0.start, self.0.len())
    }

    /// Returns the means and covariances of the model's variables alone.
    pub fn remove_from_moments(&self, moments: &Moments) -> Moments {
        let means = moments.means.clone().remove_rows(self.0.start, self.0.len());
        Moments { means, ..Moments::from_covariance(self.remove_from_matrix(&moments.covariance)) }
    }

    /// Lists one group's free entries of the border, for `observed_count` variables of the model.
    fn list_entries(&self, observed_count: usize) -> Vec<(RamEntry, Op)> {
        let mut entries = Vec::new();
        for to in self.0.clone() {
            let predictors = (0..observed_count).map(|variable| self.shift_variable(variable));
            entries.extend(predictors.map(|from| (RamEntry::Path { to, from }, Op::Regression)));
            entries.extend((self.0.start..=to).map(|other| (RamEntry::Covariance(other, to), Op::Covariance)));
            entries.push((RamEntry::Intercept(to), Op::Intercept));
        }
        entries
    }

    /// Returns `table` with the border, for the bordered `layouts`. The border's parameters follow those of `table`.
    pub fn extend_table(&self, table: &ParameterTable, layouts: &[Layout]) -> ParameterTable {
        let mut bordered = ParameterTable { layouts: layouts.to_vec(), ..table.clone() };
        bordered.names = [layouts[0].variables(), &table.names[table.observed_count()..]].concat();
        for EfaBlock { factors, items, .. } in &mut bordered.blocks {
            for variable in factors.iter_mut().chain(items) {
                *variable = self.shift_variable(*variable);
            }
        }
        let entries = self.list_entries(table.observed_count());
        for group in 0..layouts.len() {
            for row in &mut bordered.groups[group] {
                row.entry = self.shift_entry(row.entry);
            }
            for &(entry, op) in &entries {
                let value = bordered.add_parameter(entry, op, group);
                bordered.groups[group].push(TableRow::new(entry, op, value));
            }
        }
        bordered
    }

    /// Returns one group's parameters of the border that reproduce the bordered `moments`, in the order of theta.
    /// Returns `None` unless the covariance matrix of the model's variables is positive definite.
    pub fn compute_parameters(&self, moments: &Moments) -> Option<Vec<f64>> {
        let first = self.0.start;
        let count = self.0.len();
        let predictors = self.remove_from_moments(moments);
        let cross_covariance = moments.covariance.columns(first, count).into_owned().remove_rows(first, count);
        let slopes = predictors.covariance.cholesky()?.solve(&cross_covariance);
        let residuals = moments.covariance.view((first, first), (count, count)) - slopes.tr_mul(&cross_covariance);
        let intercepts = moments.means.rows(first, count) - slopes.tr_mul(&predictors.means);
        let mut parameters = Vec::new();
        for index in 0..count {
            parameters.extend(slopes.column(index).iter());
            parameters.extend((0..=index).map(|other| residuals[(other, index)]));
            parameters.push(intercepts[index]);
        }
        Some(parameters)
    }
}
