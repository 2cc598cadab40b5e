//! Information matrices from a model's symmetric rank-2 derivatives ([`Dyad`]s), without forming the Jacobian.

use nalgebra::{DMatrix, DVector};

use crate::model::{Derivatives, Dyad};
use crate::moments::Moments;
use crate::numeric::linalg::{mirror_lower, multiply, symmetric_product, transposed_multiply};
use crate::numeric::matrix::{column, column_mut, reshape};

/// The Gram matrix aᵀPb of all vectors a and b of the [`Dyad`]s (the p unit vectors, then the basis) for a precision
/// matrix P. It determines the information under the weight ½ tr(PEPE) + dᵀPd of a direction (E, d) in the covariances
/// and means.
#[derive(Default)]
pub(crate) struct Gram {
    products: DMatrix<f64>,
    /// `products` plus the products of the vectors' means.
    products_with_means: DMatrix<f64>,
    weighted_basis: DMatrix<f64>,
    basis_products: DMatrix<f64>,
}

impl Gram {
    /// Computes the Gram matrix of `derivatives` for the matrix P in `weight`.
    pub fn update(&mut self, weight: &DMatrix<f64>, derivatives: &Derivatives) {
        let (p, k) = derivatives.basis.shape();
        reshape(&mut self.products, p + k, p + k);
        reshape(&mut self.products_with_means, p + k, p + k);
        reshape(&mut self.weighted_basis, p, k);
        reshape(&mut self.basis_products, k, k);
        multiply(&mut self.weighted_basis, 1.0, weight, &derivatives.basis, 0.0);
        transposed_multiply(&mut self.basis_products, 1.0, &derivatives.basis, &self.weighted_basis, 0.0);
        self.products.view_mut((0, 0), (p, p)).copy_from(weight);
        self.products.view_mut((0, p), (p, k)).copy_from(&self.weighted_basis);
        self.products.view_mut((p, 0), (k, p)).tr_copy_from(&self.weighted_basis);
        self.products.view_mut((p, p), (k, k)).copy_from(&self.basis_products);
        self.products_with_means.as_mut_slice().copy_from_slice(self.products.as_slice());
        for (j, column_mean) in derivatives.levels.iter().enumerate() {
            for (i, row_mean) in derivatives.levels.iter().enumerate() {
                self.products_with_means[(p + i, p + j)] += row_mean * column_mean;
            }
        }
    }

    /// Returns aᵀPb for the vectors with the indices `a` and `b`.
    pub fn product(&self, a: usize, b: usize) -> f64 {
        self.products[(a, b)]
    }

    /// Returns a function that computes the information between `dyad` and its argument.
    pub fn bind_information(&self, dyad: &Dyad) -> impl Fn(&Dyad) -> f64 + use<'_> {
        let [a, b] = [dyad.a, dyad.b].map(|vector| column(&self.products, vector));
        let b_uncentred = column(&self.products_with_means, dyad.b);
        let scale = dyad.scale;
        move |other| scale * other.scale * (a[other.a] * b_uncentred[other.b] + a[other.b] * b[other.a])
    }

    /// Sets `block` to `group_weight` times the expected information.
    pub fn compute_expected_information(&self, dyads: &[Dyad], group_weight: f64, block: &mut DMatrix<f64>) {
        sum_bilinear_form(block, dyads, group_weight, |dyad| self.bind_information(dyad));
    }

    /// Sets `block` to `group_weight` times ΔᵀHΔ, where Δ is the Jacobian of the moments and H is half the Hessian of
    /// the complete-data ML function in them. P must be the inverse of the covariance matrix of `implied`.
    ///
    /// With d = m − μ, r = Pd and R = P(S + ddᵀ)P − ½P, the directions (E₁, μ₁) and (E₂, μ₂) have the curvature
    /// tr(PE₁RE₂) + μ₁ᵀPμ₂ + μ₁ᵀPE₂r + μ₂ᵀPE₁r.
    pub(super) fn compute_normal_curvature(
        &self,
        [sample, implied]: [&Moments; 2],
        derivatives: &Derivatives,
        group_weight: f64,
        block: &mut DMatrix<f64>,
    ) {
        let p = derivatives.basis.nrows();
        let precision = self.products.view((0, 0), (p, p)).into_owned();
        let residuals = if implied.means.is_empty() { DVector::zeros(p) } else { &sample.means - &implied.means };
        let mut left_product = DMatrix::zeros(p, p);
        let mut r_matrix = precision.clone();
        multiply(&mut left_product, 1.0, &precision, &(&sample.covariance + &residuals * residuals.transpose()), 0.0);
        symmetric_product(&mut r_matrix, 1.0, &left_product, &precision, -0.5);
        let mut r_gram = Self::default();
        r_gram.update(&r_matrix, derivatives);
        let r: &[f64] = &Vec::from(self.products.rows(0, p).tr_mul(&residuals).data);
        let vector_means: &[f64] =
            &std::iter::repeat_n(0.0, p).chain(derivatives.levels.iter().copied()).collect::<Vec<_>>();
        sum_bilinear_form(block, &derivatives.dyads, group_weight, |&Dyad { a, b, scale, .. }| {
            let [precision_a, precision_b] = [a, b].map(|vector| column(&self.products, vector));
            let [r_matrix_a, r_matrix_b] = [a, b].map(|vector| column(&r_gram.products, vector));
            let mean_of_b = vector_means[b];
            move |other: &Dyad| {
                let c = other.a;
                let d = other.b;
                let covariance_term = precision_a[c] * r_matrix_b[d]
                    + precision_a[d] * r_matrix_b[c]
                    + precision_b[c] * r_matrix_a[d]
                    + precision_b[d] * r_matrix_a[c];
                let mean_term = mean_of_b * (precision_a[c] * (vector_means[d] + r[d]) + precision_a[d] * r[c])
                    + vector_means[d] * (precision_a[c] * r[b] + precision_b[c] * r[a]);
                scale * other.scale * (covariance_term + mean_term)
            }
        });
    }
}

/// Sets `block` to the sums of a symmetric bilinear form over all pairs of dyads. `bind_form` fixes its first argument.
fn sum_bilinear_form<F: Fn(&Dyad) -> f64>(
    block: &mut DMatrix<f64>,
    dyads: &[Dyad],
    group_weight: f64,
    bind_form: impl Fn(&Dyad) -> F,
) {
    block.as_mut_slice().fill(0.0);
    let is_sorted = dyads.is_sorted_by_key(|dyad| dyad.parameter);
    for dyad in dyads {
        let form = bind_form(dyad);
        let column = column_mut(block, dyad.parameter);
        let first = if is_sorted { dyads.partition_point(|other| other.parameter < dyad.parameter) } else { 0 };
        for other in &dyads[first..] {
            column[other.parameter] += group_weight * form(other);
        }
    }
    mirror_lower(block.into());
}
