//! The inverse of I − B for a matrix B of path coefficients.

use nalgebra::DMatrix;

use crate::base::error::Infeasible;

/// A pivot of smaller magnitude counts as zero.
const MIN_PIVOT: f64 = 1e-12;

/// Writes (I − `paths`)⁻¹ to `inverse` by Gauss-Jordan elimination. It does not pivot, so that it does not depend on
/// the units of the variables; without feedback loops every pivot is exactly 1.
pub(super) fn invert_identity_minus(paths: &DMatrix<f64>, inverse: &mut DMatrix<f64>) -> Result<(), Infeasible> {
    let size = paths.nrows();
    inverse.zip_apply(paths, |entry, path| *entry = -path);
    for k in 0..size {
        inverse[(k, k)] += 1.0;
    }
    for k in 0..size {
        let pivot = std::mem::replace(&mut inverse[(k, k)], 1.0);
        if !pivot.is_normal() || pivot.abs() < MIN_PIVOT {
            return Err(Infeasible);
        }
        inverse.column_mut(k).unscale_mut(pivot);
        for j in (0..size).filter(|&j| j != k) {
            let multiplier = std::mem::take(&mut inverse[(k, j)]);
            if multiplier != 0.0 {
                let (mut column, pivot_column) = inverse.columns_range_pair_mut(j, k);
                column.axpy(-multiplier, &pivot_column, 1.0);
            }
        }
    }
    Ok(())
}
