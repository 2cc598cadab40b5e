//! One group's unrotated parameter values and implied covariances, with their gradients in theta.

use std::collections::HashMap;
use std::rc::Rc;

use nalgebra::DMatrix;

use crate::base::error::Infeasible;
use crate::model::parameter_table::{
    GroupBlock, ParameterTable, ParameterValue, RamEntry, RamMatrices, Solution, TableRow,
};
use crate::numeric::dual::Dual;

/// The unrotated parameter values of one group.
pub(super) struct UnrotatedGroup<'a> {
    rows: &'a [TableRow],
    /// The row of each matrix entry, which is the same in all groups.
    index: Rc<HashMap<RamEntry, usize>>,
    pub form: RamMatrices,
    /// Each row's value.
    pub values: Vec<Dual>,
    tracks_gradients: bool,
}

impl<'a> UnrotatedGroup<'a> {
    pub fn new(
        solution: &'a Solution,
        group: usize,
        index: Rc<HashMap<RamEntry, usize>>,
        tracks_gradients: bool,
    ) -> Result<Self, Infeasible> {
        let rows = &solution.table.groups[group];
        let form = solution.form(group)?;
        let values = rows.iter().zip(&form.values).map(|(row, &value)| {
            let gradient = if tracks_gradients { row.value.terms().collect() } else { Vec::new() };
            Dual { value, gradient }
        });
        let mut unrotated = Self { values: values.collect(), rows, index, form, tracks_gradients };
        if rows.iter().any(|row| row.value == ParameterValue::Derived) {
            unrotated.derive_residual_variances(&solution.conditional_form(group)?)?;
        }
        Ok(unrotated)
    }

    /// Sets the residual variances of ordinal items: first the mediators', on which the others depend.
    fn derive_residual_variances(&mut self, conditional: &RamMatrices) -> Result<(), Infeasible> {
        let system = &conditional.mediator_system;
        let remainders =
            system.mediators.iter().map(|mediator| self.compute_remaining_variance(conditional, mediator.variable));
        let remainders = remainders.collect::<Result<Vec<_>, _>>()?;
        for (k, mediator) in system.mediators.iter().enumerate() {
            for (m, remainder) in remainders.iter().enumerate() {
                self.values[mediator.row].add_gradient(system.inverse[(k, m)], remainder);
            }
        }
        for (index, row) in self.rows.iter().enumerate() {
            if row.value == ParameterValue::Derived && !system.contains_row(index) {
                self.values[index] = self.compute_remaining_variance(conditional, row.entry.variables().0)?;
            }
        }
        Ok(())
    }

    /// Returns 1/δ² minus the variance of `item` in `conditional`.
    fn compute_remaining_variance(&self, conditional: &RamMatrices, item: usize) -> Result<Dual, Infeasible> {
        let scale = self.get_value(RamEntry::Scale(item)).ok_or(Infeasible)?;
        let mut remainder = Dual::constant(1.0).multiply_by_powers(&[(scale, -2.0)]);
        remainder.add_scaled(-1.0, &self.compute_covariance_in(conditional, item, item));
        Ok(remainder.merge_duplicates())
    }

    pub fn find_row(&self, entry: RamEntry) -> Option<usize> {
        self.index.get(&entry.key()).copied()
    }

    pub fn get_value(&self, entry: RamEntry) -> Option<&Dual> {
        self.find_row(entry).map(|row| &self.values[row])
    }

    /// Returns the implied covariance of the variables `a` and `b`.
    pub fn compute_covariance(&self, a: usize, b: usize) -> Dual {
        let mut covariance = self.compute_covariance_in(&self.form, a, b);
        if let Some(row) = self.find_row(RamEntry::Covariance(a, b))
            && self.rows[row].value == ParameterValue::Derived
            && !self.form.mediator_system.contains_row(row)
        {
            covariance.add_scaled(1.0, &self.values[row]);
        }
        covariance.merge_duplicates()
    }

    /// Returns the covariance of `a` and `b` in `form`, whose only derived residual variances are the mediators'.
    fn compute_covariance_in(&self, form: &RamMatrices, a: usize, b: usize) -> Dual {
        let mut covariance = Dual::constant(form.covariance(a, b));
        if !self.tracks_gradients {
            return covariance;
        }
        let [effects_on_a, effects_on_b] = [a, b].map(|variable| {
            (0..form.source_columns.len()).map(|cause| form.total_effect(variable, cause)).collect::<Vec<_>>()
        });
        let estimated_rows = self.rows.iter().zip(&self.values).filter(|(row, _)| row.value.is_estimated());
        let mediator_rows = form
            .mediator_system
            .mediators
            .iter()
            .map(|mediator| (&self.rows[mediator.row], &self.values[mediator.row]));
        for (row, value) in estimated_rows.chain(mediator_rows) {
            let slope = match row.entry {
                RamEntry::Path { to, .. } if effects_on_a[to] == 0.0 && effects_on_b[to] == 0.0 => continue,
                RamEntry::Path { to, from } => {
                    effects_on_a[to] * form.covariance(from, b) + effects_on_b[to] * form.covariance(from, a)
                }
                RamEntry::Covariance(i, j) if i == j => effects_on_a[i] * effects_on_b[i],
                RamEntry::Covariance(i, j) => effects_on_a[i] * effects_on_b[j] + effects_on_a[j] * effects_on_b[i],
                _ => continue,
            };
            covariance.add_gradient(slope, value);
        }
        covariance
    }
}

/// Returns the input of the rotation of `set`: its first block's loadings, with each row divided by the square root of
/// its sum of squares plus the item's residual variance, averaged over the groups that share the rotation.
pub(super) fn compute_scaled_loadings(
    parameter_table: &ParameterTable,
    groups: &[UnrotatedGroup],
    set: &[GroupBlock],
) -> DMatrix<Dual> {
    let first = &groups[set[0].group];
    let block = &parameter_table.blocks[set[0].block];
    let sharing_groups: Vec<&UnrotatedGroup> =
        set.iter().filter(|member| member.block == set[0].block).map(|member| &groups[member.group]).collect();
    let mut scaled = DMatrix::from_element(block.items.len(), block.factors.len(), Dual::default());
    for (i, &item) in block.items.iter().enumerate() {
        let loadings = || {
            block
                .factors
                .iter()
                .enumerate()
                .filter_map(|(j, &from)| Some((j, first.get_value(RamEntry::Path { to: item, from })?)))
        };
        let mut variance = Dual::default();
        for (_, loading) in loadings() {
            variance.add_product(loading, loading);
        }
        for residual in sharing_groups.iter().filter_map(|group| group.get_value(RamEntry::Covariance(item, item))) {
            variance.add_scaled((sharing_groups.len() as f64).recip(), residual);
        }
        let variance = if variance.value > 0.0 { variance.merge_duplicates() } else { Dual::constant(1.0) };
        for (j, loading) in loadings() {
            scaled[(i, j)] = loading.multiply_by_powers(&[(&variance, -0.5)]);
        }
    }
    scaled
}
