//! The weight matrix and the covariance matrix of the moments under normality, as dense matrices (Browne, 1974).

use nalgebra::DMatrix;

use crate::moments::{Layout, Moment};

/// Returns the asymptotic covariance matrix Γ of the moments of normal data with this `covariance` matrix. Fixed
/// covariates are treated as random.
pub(super) fn form_gamma(layout: &Layout, covariance: &DMatrix<f64>) -> DMatrix<f64> {
    form_pair_products(layout, covariance, 1.0)
}

/// Returns the weight matrix of maximum likelihood for Σ⁻¹ = `precision`. Thresholds and slopes have zero weight.
pub(super) fn form_weight_matrix(layout: &Layout, precision: &DMatrix<f64>) -> DMatrix<f64> {
    form_pair_products(layout, precision, 0.5)
}

/// Returns a moments-by-moments matrix from the entries of `a`. The entry of the covariances (i, j) and (k, l) is
/// aᵢₖaⱼₗ + aᵢₗaⱼₖ, times `variance_weight` for each that is a variance. That of the means i and k is aᵢₖ.
fn form_pair_products(layout: &Layout, a: &DMatrix<f64>, variance_weight: f64) -> DMatrix<f64> {
    let mut means = Vec::new();
    let mut pairs = Vec::new();
    for moment in layout.moments() {
        match moment {
            Moment::Mean(i) => means.push(i),
            Moment::Covariance(i, j) => pairs.push((i, j, if i == j { variance_weight } else { 1.0 })),
            _ => {}
        }
    }
    let size = layout.moment_count();
    let p = a.nrows();
    let first_pair = size - pairs.len();
    let mut products = DMatrix::zeros(size, size);
    products.view_mut((0, 0), (means.len(), means.len())).copy_from(&a.select_rows(&means).select_columns(&means));
    for (column, &(k, l, column_weight)) in products.as_mut_slice().chunks_exact_mut(size).skip(first_pair).zip(&pairs)
    {
        let [column_k, column_l] = [k, l].map(|variable| &a.as_slice()[variable * p..][..p]);
        for (product, &(i, j, row_weight)) in column[first_pair..].iter_mut().zip(&pairs) {
            *product = column_weight * row_weight * (column_k[i] * column_l[j] + column_l[i] * column_k[j]);
        }
    }
    products
}
