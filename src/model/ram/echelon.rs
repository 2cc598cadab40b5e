//! Identification constraints of exploratory blocks: the m(m − 1)/2 loadings that fix the rotation of m factors.
//!
//! All of a block's loadings are estimated, so the moments are invariant under rotation. Fixing the upper triangle of
//! m − 1 rows removes that invariance if the leading minors of those rows are not zero. Pivoting selects rows whose
//! minors are far from zero, regardless of the order of the items.

use std::collections::HashMap;

use nalgebra::DMatrix;

use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry};

#[derive(Clone)]
pub(super) struct EchelonConstraints {
    sets: Vec<RotationSetLoadings>,
}

#[derive(Clone)]
struct RotationSetLoadings {
    /// The index in theta of each loading, a column per item.
    indices: DMatrix<usize>,
    /// The value of each item's residual variance.
    residuals: Vec<ParameterValue>,
    scaled_loadings: DMatrix<f64>,
}

impl EchelonConstraints {
    pub fn new(table: &ParameterTable) -> Self {
        let sets = table.rotation_sets.iter().map(|set| {
            let block = &table.blocks[set[0].block];
            let values_by_entry: HashMap<RamEntry, &ParameterValue> =
                table.groups[set[0].group].iter().map(|row| (row.entry, &row.value)).collect();
            let factor_count = block.factors.len();
            let item_count = block.items.len();
            let indices = DMatrix::from_fn(factor_count, item_count, |j, i| {
                match values_by_entry[&RamEntry::Path { to: block.items[i], from: block.factors[j] }] {
                    ParameterValue::Free(index) => *index,
                    _ => usize::MAX,
                }
            });
            let residuals =
                block.items.iter().map(|&item| values_by_entry[&RamEntry::Covariance(item, item)].clone()).collect();
            RotationSetLoadings { indices, residuals, scaled_loadings: DMatrix::zeros(factor_count, item_count) }
        });
        Self { sets: sets.collect() }
    }

    /// Appends to `out` the indices of theta that identify the rotation when they are fixed at their values.
    pub fn select_indices(&mut self, theta: &[f64], out: &mut Vec<usize>) {
        for RotationSetLoadings { indices, residuals, scaled_loadings } in &mut self.sets {
            let (factor_count, item_count) = scaled_loadings.shape();
            scaled_loadings.zip_apply(&*indices, |loading, index| *loading = theta.get(index).copied().unwrap_or(0.0));
            for (mut loadings, residual) in scaled_loadings.column_iter_mut().zip(residuals.iter()) {
                // A derived residual variance belongs to an item that is standardised already.
                let variance =
                    residual.evaluate(theta).map_or(1.0, |residual| loadings.norm_squared() + residual.abs());
                loadings.unscale_mut(variance.sqrt().max(f64::MIN_POSITIVE));
            }
            for j in 0..factor_count - 1 {
                let pivot = (0..item_count)
                    .max_by(|&a, &b| scaled_loadings[(j, a)].abs().total_cmp(&scaled_loadings[(j, b)].abs()))
                    .unwrap_or(0);
                out.extend((j + 1..factor_count).map(|factor| indices[(factor, pivot)].min(theta.len() - 1)));
                for i in (0..item_count).filter(|&i| i != pivot) {
                    let multiplier = scaled_loadings[(j, i)] / scaled_loadings[(j, pivot)];
                    let (mut column, pivot_column) = scaled_loadings.columns_range_pair_mut(i, pivot);
                    column.axpy(if multiplier.is_finite() { -multiplier } else { 0.0 }, &pivot_column, 1.0);
                }
                scaled_loadings.fill_column(pivot, 0.0);
            }
        }
    }
}
