//! The SIMD kernel that evaluates Geomin for several starts at once.

use pulp::Simd;

use super::lanes::{LaneMatrix, Lanes};
use crate::rotation::criterion::downcast;
use crate::rotation::{BiGeomin, Geomin, RotationCriterion};

/// If a row's product could leave this range, the criterion's scalar sum of logarithms is used.
const SAFE_PRODUCT_RANGE: [f64; 2] = [1e-280, 1e280];

/// The vectorised form of [`Geomin`], which takes one root for each row
/// in place of a logarithm for each loading.
#[derive(Debug, Clone, Copy)]
pub(super) struct GeominKernel {
    epsilon: f64,
    /// The first column that the criterion depends on: 1 for bi-Geomin, and otherwise 0.
    first_column: usize,
}

impl GeominKernel {
    /// The kernel that computes `criterion`, if there is one.
    pub(super) fn from_criterion(criterion: &dyn RotationCriterion) -> Option<Self> {
        if let Some(&Geomin { epsilon }) = downcast(criterion) {
            return Some(Self { epsilon, first_column: 0 });
        }
        downcast(criterion).map(|&BiGeomin(Geomin { epsilon })| Self { epsilon, first_column: 1 })
    }

    /// Whether a product of `factor_count` terms λ² + ε is always representable, if no λ² exceeds `max_square`.
    pub(super) fn is_safe(self, factor_count: usize, max_square: f64) -> bool {
        let product = |term: f64| term.powi(factor_count as i32);
        product(self.epsilon) > SAFE_PRODUCT_RANGE[0] && product(max_square + self.epsilon) < SAFE_PRODUCT_RANGE[1]
    }

    pub(super) fn epsilon(self) -> f64 {
        self.epsilon
    }

    /// Returns the criterion's value. Writes each gradient entry divided by its loading to `ratios`, which is the
    /// curvature of a majorising quadratic. `geometric_means` is a scratch buffer with one element per item.
    #[inline(always)]
    pub(super) fn evaluate<S: Simd>(
        self,
        loadings: &LaneMatrix<S>,
        gradient: &mut LaneMatrix<S>,
        ratios: &mut LaneMatrix<S>,
        geometric_means: &mut [Lanes<S>],
    ) -> Lanes<S> {
        let factor_count = loadings.columns;
        let epsilon = geometric_means[0].broadcast(self.epsilon);
        let exponent = 1.0 / (factor_count - self.first_column) as f64;
        for (item, mean) in geometric_means.iter_mut().enumerate() {
            let mut product = epsilon.broadcast(1.0);
            for &loading in &loadings.entries[item * factor_count..][self.first_column..factor_count] {
                product = product * loading.mul_add(loading, epsilon);
            }
            *mean = product;
        }
        let mut value = epsilon.broadcast(0.0);
        for mean in geometric_means.iter_mut() {
            *mean = mean.power(exponent);
            value = value + *mean;
        }
        for (item, &mean) in geometric_means.iter().enumerate() {
            let row = item * factor_count + self.first_column..(item + 1) * factor_count;
            let outputs = gradient.entries[row.clone()].iter_mut().zip(&mut ratios.entries[row.clone()]);
            let weight = mean * (2.0 * exponent);
            for (&loading, (derivative, ratio)) in loadings.entries[row].iter().zip(outputs) {
                *ratio = weight / loading.mul_add(loading, epsilon);
                *derivative = *ratio * loading;
            }
        }
        value
    }
}
