//! Starting values of the RAM model. They are equivariant under changes of the items' units, order and keying.

mod exploratory;
mod means;
mod negative;
mod standardised;

use nalgebra::DMatrix;

use super::group::GroupModel;
use crate::base::error::Result;
use crate::data::sample::{Sample, to_correlations};
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::model::{Attempt, Start};
use crate::numeric::linalg::cholesky;
use exploratory::BlockMinima;
use standardised::StandardisedStart;

#[derive(Clone)]
pub(super) struct StartValueBuilder {
    is_unrestricted_efa: bool,
    /// Whether extraction alone solves the ML problem.
    is_solved_by_extraction: bool,
    /// Whether groups share loadings. All groups then start from the pooled correlations.
    is_pooled: bool,
    /// For each block in each group, group by group.
    minima: Vec<BlockMinima>,
}

impl StartValueBuilder {
    pub fn new(table: &ParameterTable) -> Self {
        let is_unrestricted = is_unrestricted_efa(table);
        let is_bounded_at_zero = |row: &TableRow| match (row.entry.variance_variable(), &row.value) {
            (Some(_), &ParameterValue::Free(index)) => {
                let parameter = &table.parameters[index];
                (parameter.lower, parameter.upper) == (Some(0.0), None)
            }
            _ => true,
        };
        let first = &table.groups[0];
        let last = &table.groups[table.groups.len() - 1];
        let is_shared_path = |(a, b): (&TableRow, &TableRow)| {
            matches!(a.entry, RamEntry::Path { .. }) && a.value.is_estimated() && a.value == b.value
        };
        Self {
            is_unrestricted_efa: is_unrestricted,
            is_solved_by_extraction: is_unrestricted
                && !table.layouts[0].is_ordinal()
                && table.groups.iter().flatten().all(is_bounded_at_zero),
            is_pooled: table.groups.len() > 1 && first.iter().zip(last).any(is_shared_path),
            minima: (table.groups.iter())
                .flat_map(|_| table.blocks.iter().map(|block| BlockMinima::new(block.items.len(), block.factors.len())))
                .collect(),
        }
    }

    pub fn is_unrestricted_efa(&self) -> bool {
        self.is_unrestricted_efa
    }

    pub fn compute_start_values(
        &mut self,
        table: &ParameterTable,
        groups: &mut [GroupModel],
        samples: &[Sample],
        attempt: Attempt,
        theta: &mut [f64],
    ) -> Result<Start> {
        if self.is_solved_by_extraction
            && let Some(start) = self.extract_factors(table, samples, attempt, theta)
        {
            return Ok(start);
        }
        // Odd attempts may start from negative variances. `theta` holds the result of the previous attempt.
        let previous_theta = (attempt.number % 2 == 1).then(|| theta.to_vec());
        let mut values = PartialStartValues { theta, is_assigned: &mut vec![false; table.parameters.len()] };
        values.theta.fill(0.0);
        for row in table.groups.iter().flatten() {
            if let Some(start) = row.start {
                values.assign(row, start);
            }
        }
        let pooled_matrix = self.is_pooled.then(|| pool_correlations(samples));
        let block_count = table.blocks.len();
        let mut has_more = false;
        for (group, sample) in samples.iter().enumerate() {
            let observed_correlations =
                pooled_matrix.clone().unwrap_or_else(|| to_correlations(&sample.moments().covariance));
            let minima = &mut self.minima[if self.is_pooled { 0 } else { group * block_count }..][..block_count];
            let mut standardised = StandardisedStart::new(table, group, sample, observed_correlations);
            if let Some(previous) = &previous_theta {
                let rows = &table.groups[group];
                standardised.allow_negative_variances(negative::find_divergent_indicators(
                    table,
                    rows,
                    &mut groups[group],
                    previous,
                ));
            }
            // Pooled correlations are searched only once.
            has_more |= standardised.estimate_paths(minima, attempt, group == 0 || !self.is_pooled, &values);
            standardised.assign_values(&mut values);
            clamp_to_bounds(table, values.theta);
            make_positive_definite(table, group, &mut groups[group], values.theta);
            means::assign_means_and_thresholds(table, group, &mut groups[group], sample, &mut values);
        }
        clamp_to_bounds(table, theta);
        Ok(Start { more: has_more, normal_minimum: None })
    }

    /// Writes a minimum of each group's ML discrepancy, found by factor extraction, to `theta`.
    fn extract_factors(
        &mut self,
        table: &ParameterTable,
        samples: &[Sample],
        attempt: Attempt,
        theta: &mut [f64],
    ) -> Option<Start> {
        let mut start = Start::default();
        let mut converged = true;
        for ((minima, sample), rows) in self.minima.iter_mut().zip(samples).zip(&table.groups) {
            let moments = sample.moments();
            if attempt.number == 0 {
                minima.search(
                    &moments.covariance,
                    sample.log_determinant()?,
                    sample.precision_diagonal()?,
                    sample.n(),
                    attempt,
                );
            }
            start.more |= minima.has_more(attempt);
            let minimum = minima.select_minimum(attempt)?;
            let first_factor = table.factors().start;
            for row in rows {
                if let ParameterValue::Free(index) = row.value {
                    theta[index] = match row.entry {
                        RamEntry::Path { to, from } => minimum.loadings[(to, from - first_factor)],
                        RamEntry::Intercept(item) => moments.means[item],
                        entry => minimum.residuals[entry.variables().0],
                    };
                }
            }
            converged &= minimum.converged;
            start.normal_minimum.get_or_insert(minimum.value);
        }
        if !converged {
            start.normal_minimum = None;
        }
        Some(start)
    }
}

/// Partially assigned starting values. The first value assigned to an element of theta is kept.
struct PartialStartValues<'a> {
    theta: &'a mut [f64],
    is_assigned: &'a mut [bool],
}

impl PartialStartValues<'_> {
    fn assign(&mut self, row: &TableRow, value: f64) {
        if value.is_finite()
            && let Some(index) = self.unassigned_index(row)
        {
            self.theta[index] = value;
            self.is_assigned[index] = true;
        }
    }

    /// The row's element of theta, if that has no value yet.
    fn unassigned_index(&self, row: &TableRow) -> Option<usize> {
        match row.value {
            ParameterValue::Free(index) if !self.is_assigned[index] => Some(index),
            _ => None,
        }
    }

    /// The row's value, if it is fixed or assigned.
    fn assigned_value(&self, row: &TableRow) -> Option<f64> {
        let is_assigned = row.value.terms().all(|(index, _)| self.is_assigned[index]);
        if is_assigned { row.value.evaluate(self.theta) } else { None }
    }
}

/// Whether the table specifies a separate exploratory factor analysis in each group, without any restriction.
fn is_unrestricted_efa(table: &ParameterTable) -> bool {
    let [block] = &table.blocks[..] else { return false };
    let p = table.observed_count();
    let is_unrestricted = |row: &TableRow| {
        let (variable, _) = row.entry.variables();
        let should_be_free = match row.entry {
            RamEntry::Path { from, .. } if from < p => return false,
            RamEntry::Covariance(a, b) if a != b && a.min(b) < p => return false,
            RamEntry::Path { .. } | RamEntry::Threshold { .. } => true,
            _ => variable < p && !table.is_ordinal(variable),
        };
        let is_unbounded = |index: usize| table.parameters[index].lower.or(table.parameters[index].upper).is_none();
        match row.value {
            ParameterValue::Free(index) => {
                should_be_free
                    && row.start.is_none()
                    && (row.entry.variance_variable().is_some() || is_unbounded(index))
            }
            ParameterValue::Linear(..) => false,
            _ => !should_be_free,
        }
    };
    let rows = || table.groups.iter().flatten();
    table.names.len() == p + block.factors.len()
        && block.items.iter().copied().eq(0..p)
        && rows().all(is_unrestricted)
        && rows().filter(|row| row.value.is_estimated()).count() == table.parameters.len()
}

/// The mean of the samples' correlation matrices, weighted by sample size.
fn pool_correlations(samples: &[Sample]) -> DMatrix<f64> {
    let total: usize = samples.iter().map(Sample::n).sum();
    let p = samples[0].layout().variables().len();
    let mut pooled = DMatrix::zeros(p, p);
    for sample in samples {
        pooled += to_correlations(&sample.moments().covariance) * (sample.n() as f64 / total as f64);
    }
    pooled
}

fn clamp_to_bounds(table: &ParameterTable, theta: &mut [f64]) {
    for (value, parameter) in theta.iter_mut().zip(&table.parameters) {
        *value = value.max(parameter.lower.unwrap_or(f64::MIN)).min(parameter.upper.unwrap_or(f64::MAX));
    }
}

/// Increases the free variances, and shrinks the free covariances and negative variances, until Σ is positive definite.
/// Fixed values or pooled correlations can make the initial Σ indefinite.
fn make_positive_definite(table: &ParameterTable, group_index: usize, group: &mut GroupModel, theta: &mut [f64]) {
    if table.layouts[group_index].is_ordinal() {
        return;
    }
    let rows = &table.groups[group_index];
    let mut covariance = DMatrix::zeros(table.observed_count(), table.observed_count());
    for _ in 0..30 {
        if group.set_theta(rows, theta).is_ok() {
            group.matrices.compute_implied_covariance(&mut covariance);
            // The between parts need only be semidefinite.
            for (within, between) in table.layouts[group_index].list_split_variables() {
                covariance[(between, between)] += 1e-6 * covariance[(within, within)];
            }
            if cholesky(&mut covariance).is_ok() {
                return;
            }
        }
        for row in rows {
            if let ParameterValue::Free(index) = row.value {
                theta[index] *= match row.entry {
                    RamEntry::Covariance(a, b) if a == b && theta[index] >= 0.0 => 2.0,
                    RamEntry::Covariance(..) => 0.5,
                    RamEntry::Path { to, .. } if to >= table.observed_count() => 0.9,
                    _ => 1.0,
                };
            }
        }
        clamp_to_bounds(table, theta);
    }
}
