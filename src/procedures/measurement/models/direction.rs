//! Detection of reverse-scored items from their correlations.

use nalgebra::DMatrix;

use crate::data::sample::{Sample, to_correlations};
use crate::procedures::measurement::Key;

/// Returns `key` with the items marked as reversed that load negatively on the first principal component of their
/// scale. The component is oriented to agree with `key` on most items, or at a tie on the scale's first item.
pub(super) fn detect_reversed_items(key: &Key, samples: &[Sample]) -> Key {
    let names = samples[0].layout().variables();
    let pooled_correlations: DMatrix<f64> =
        samples.iter().map(|sample| to_correlations(&sample.moments().covariance) * sample.n() as f64).sum();
    let mut assigned_items = Vec::new();
    let mut reversed = Vec::new();
    for items in key.factors().into_iter().filter_map(|factor| key.items_of(factor)) {
        let indices: Vec<usize> = items.iter().filter_map(|item| names.iter().position(|name| name == item)).collect();
        let eigen = pooled_correlations.select_rows(&indices).select_columns(&indices).symmetric_eigen();
        let component = eigen.eigenvectors.column(eigen.eigenvalues.imax());
        let sign_agreements: Vec<f64> =
            items.iter().zip(component.iter()).map(|(item, weight)| key.sign(item) * weight.signum()).collect();
        let component_sign = (sign_agreements.iter().sum::<f64>() + 0.5 * sign_agreements[0]).signum();
        let negative_items = items
            .iter()
            .zip(component.iter())
            .filter(|(item, weight)| component_sign * *weight < 0.0 && !assigned_items.contains(item));
        reversed.extend(negative_items.map(|(item, _)| item.clone()));
        assigned_items.extend(items);
    }
    key.with_reversed(reversed)
}
