//! One group's rotations and variances, which convert score tests to the rotated and standardised metrics.

use nalgebra::DMatrix;

use crate::analysis::Fit;
use crate::base::error::{ModelError, Result};
use crate::estimation::inference::ScoreTest;
use crate::model::parameter_table::{ParameterValue, RamEntry};

/// The matrices of one block's rotation.
struct RotationMatrices {
    /// W, which multiplies the paths from the factors.
    loadings_map: DMatrix<f64>,
    /// T = W⁻¹, which multiplies the factors.
    factors_map: DMatrix<f64>,
}

/// The variables of one group, after rotation.
pub(super) struct RotatedVariables {
    /// For each exploratory factor, its index in `rotations` and its index in the block.
    efa_positions: Vec<Option<(usize, usize)>>,
    rotations: Vec<RotationMatrices>,
    variances: Vec<f64>,
    residual_variances: Vec<f64>,
}

impl RotatedVariables {
    pub fn new(fit: &Fit, group: usize) -> Result<Self> {
        let solution = fit.solution()?;
        let group_fit = &fit.groups()[group];
        let parameter_table = &solution.table;
        let ram_matrices = solution.form(group).map_err(|_| ModelError::NoFeasibleStart)?;
        let mut variances: Vec<f64> =
            (0..parameter_table.factors().start).map(|v| ram_matrices.covariance(v, v)).collect();
        variances.extend(group_fit.factor_covariances().values.diagonal().iter());
        let mut residual_variances = variances.clone();
        for (index, (row, parameter)) in parameter_table.groups[group].iter().zip(group_fit.parameters()).enumerate() {
            let Some(variable) = row.entry.variance_variable() else { continue };
            residual_variances[variable] = parameter.estimate.value;
            if row.value == ParameterValue::Derived && !ram_matrices.mediator_system.contains_row(index) {
                variances[variable] += parameter.estimate.value;
            }
        }
        let mut efa_positions = vec![None; variances.len()];
        let mut rotations = Vec::new();
        for (set, rotation) in parameter_table.rotation_sets.iter().zip(fit.rotations()) {
            for member in set.iter().filter(|member| member.group == group) {
                let factors = &parameter_table.blocks[member.block].factors;
                let map = &rotation.rotated.transformation;
                for (index, &factor) in factors.iter().enumerate() {
                    efa_positions[factor] = Some((rotations.len(), index));
                }
                let factors_map = map.clone().try_inverse().unwrap_or_else(|| map.transpose());
                rotations.push(RotationMatrices { loadings_map: map.clone(), factors_map });
            }
        }
        Ok(Self { efa_positions, rotations, variances, residual_variances })
    }

    /// Expresses the score test of a candidate's `entries` in the rotated factors: paths become TAW, and covariances TSTᵀ.
    pub fn rotate(&self, entries: &[RamEntry], test: &mut ScoreTest) {
        let (row, column) = get_row_and_column(entries[0]);
        if self.efa_positions[row].or(self.efa_positions[column]).is_none() {
            return;
        }
        let weight =
            |new: usize, old: usize, is_predictor: bool| match self.efa_positions[new].zip(self.efa_positions[old]) {
                Some(((rotation, new), (_, old))) if is_predictor => self.rotations[rotation].loadings_map[(old, new)],
                Some(((rotation, new), (_, old))) => self.rotations[rotation].factors_map[(new, old)],
                None => 1.0,
            };
        let map = DMatrix::from_fn(entries.len(), entries.len(), |i, j| {
            let new = get_row_and_column(entries[i]);
            let old = get_row_and_column(entries[j]);
            weight(new.0, old.0, false) * weight(new.1, old.1, matches!(entries[i], RamEntry::Path { .. }))
        });
        test.changes = &map * &test.changes;
        if let Some(inverse) = map.try_inverse() {
            test.precision = inverse.tr_mul(&test.precision) * inverse;
        }
    }

    /// Returns the value of `entry` that corresponds to 1 when its variables have unit variance.
    pub fn compute_unit(&self, entry: RamEntry) -> Option<f64> {
        compute_unit(entry, &self.variances)
    }

    /// Like [`compute_unit`](Self::compute_unit), but the unit of a covariance is a perfect correlation of the
    /// residuals.
    pub fn compute_standardising_unit(&self, entry: RamEntry) -> Option<f64> {
        compute_unit(
            entry,
            if matches!(entry, RamEntry::Path { .. }) { &self.variances } else { &self.residual_variances },
        )
    }
}

fn get_row_and_column(entry: RamEntry) -> (usize, usize) {
    let (row, column) = entry.variables();
    (row, column.unwrap_or(row))
}

fn compute_unit(entry: RamEntry, variances: &[f64]) -> Option<f64> {
    let (row, column) = get_row_and_column(entry);
    let a = variances[row].sqrt();
    let b = variances[column].sqrt();
    (a > 0.0 && b > 0.0).then(|| if matches!(entry, RamEntry::Path { .. }) { a / b } else { a * b })
}
