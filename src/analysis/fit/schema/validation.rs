//! Validation of a deserialised fit. The rest of the crate assumes that its indices are in range and that its matrices
//! have matching shapes.

use crate::analysis::fit::FitComponents;
use crate::analysis::{BlockRotation, Fit, GroupFit, Pooling};
use crate::base::limits;
use crate::model::parameter_table::Solution;
use crate::moments::GroupStatistics;

/// The largest size of a group, which keeps sums and multiples of sample sizes from overflowing.
const MAX_GROUP_SIZE: usize = usize::MAX >> 24;

pub(super) fn is_consistent(fit: &Fit) -> bool {
    let unrotated = &fit.unrotated;
    let statistics = &unrotated.statistics.groups;
    (1..=limits::GROUPS).contains(&fit.groups.len())
        && fit.groups.len() == statistics.len()
        && fit.groups.iter().zip(statistics).all(|(group, statistics)| {
            is_group_consistent(group, statistics) && statistics.layout.has_same_moments(fit.layout())
        })
        && unrotated.solution.as_ref().map_or(fit.rotations.is_empty(), |solution| {
            is_solution_consistent(solution, statistics) && are_rotations_consistent(solution, &fit.rotations)
        })
        && unrotated.row_summary.is_consistent(statistics)
        && are_levels_consistent(fit)
        && match &fit.components {
            FitComponents::None => true,
            FitComponents::Pooled(pooling) => is_pooling_consistent(fit, pooling),
            FitComponents::Bordered(bordered) => is_border_consistent(fit, bordered),
        }
        && unrotated
            .covariance
            .as_ref()
            .is_none_or(|covariance| covariance.is_consistent() && covariance.size() == fit.theta().len())
}

/// Whether `component` is a consistent fit of its own samples, with the groups of `fit`.
fn is_component_consistent(fit: &Fit, component: &Fit) -> bool {
    matches!(component.components, FitComponents::None)
        && is_consistent(component)
        && component.groups.len() == fit.groups.len()
}

fn is_pooling_consistent(fit: &Fit, pooling: &Pooling) -> bool {
    let Ok(Solution { table: parameter_table, .. }) = fit.solution() else { return false };
    let list_shapes =
        |fit: &Fit| fit.rotations.iter().map(|rotation| rotation.rotated.loadings.shape()).collect::<Vec<_>>();
    let row_count = parameter_table.groups[0].len();
    let is_table_consistent = |table: &Fit| {
        is_component_consistent(fit, table)
            && table.is_converged()
            && table.layout().has_same_moments(fit.layout())
            && list_shapes(table) == list_shapes(fit)
            && table.solution().is_ok_and(|solution| solution.table.groups[0].len() == row_count)
            && table.theta().len() == fit.theta().len()
            && table.groups.iter().all(|group| group.parameters().len() == row_count)
    };
    pooling.tables.len() >= 2
        && pooling.tables.len() == pooling.table_numbers.len()
        && fit.settings().imputation.is_some()
        && pooling.tables.iter().all(is_table_consistent)
}

fn is_border_consistent(fit: &Fit, bordered: &Fit) -> bool {
    let (Ok(solution), Ok(bordered_solution)) = (fit.solution(), bordered.solution()) else { return false };
    let auxiliary_count = fit.auxiliary_variables().len();
    auxiliary_count > 0
        && is_component_consistent(fit, bordered)
        && bordered.layout().fixed_covariates() == fit.layout().fixed_covariates()
        && bordered.layout().variables().len() == fit.layout().variables().len() + auxiliary_count
        && bordered_solution.table.names.len() == solution.table.names.len() + auxiliary_count
}

/// Whether the cluster sizes sum to the groups' sizes, and the model has levels exactly if the moments do.
fn are_levels_consistent(fit: &Fit) -> bool {
    let statistics = &fit.unrotated.statistics;
    let has_level_sections = fit.spec().is_some_and(|spec| spec.has_levels());
    let Some(levels) = &statistics.levels else { return !fit.has_levels() && !has_level_sections };
    let has_valid_sizes = |(sizes, group): (&Vec<usize>, &GroupStatistics)| {
        !sizes.contains(&0) && sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) == Some(group.n)
    };
    fit.has_levels()
        && has_level_sections
        && levels.cluster_sizes.len() == statistics.groups.len()
        && levels.cluster_sizes.iter().zip(&statistics.groups).all(has_valid_sizes)
}

fn is_group_consistent(group: &GroupFit, statistics: &GroupStatistics) -> bool {
    let layout = &statistics.layout;
    layout.is_consistent()
        && statistics.sample.has_shape(layout)
        && statistics.implied.has_shape(layout)
        && group.is_consistent(layout.variables().len())
        && group.n() == statistics.n
        && (1..=MAX_GROUP_SIZE).contains(&statistics.n)
}

fn is_solution_consistent(solution: &Solution, statistics: &[GroupStatistics]) -> bool {
    let layouts = &solution.table.layouts;
    solution.is_consistent()
        && layouts.len() == statistics.len()
        && layouts.iter().zip(statistics).all(|(layout, group)| layout.has_same_moments(&group.layout))
}

fn are_rotations_consistent(solution: &Solution, rotations: &[BlockRotation]) -> bool {
    let table = &solution.table;
    table.rotation_sets.len() == rotations.len()
        && table.rotation_sets.iter().zip(rotations).all(|(set, rotation)| {
            let p = table.blocks[set[0].block].items.len();
            let m = table.blocks[set[0].block].factors.len();
            rotation.group == set[0].group
                && rotation.items.len() == p
                && rotation.factors.len() == m
                && rotation.rotated.loadings.shape() == (p, m)
                && rotation.rotated.transformation.shape() == (m, m)
                && rotation.rotated.correlations.shape() == (m, m)
        })
}
