//! Non-normal variables as cubics in normal ones (Fleishman, 1978), and their correlations (Vale and Maurelli, 1983).

use nalgebra::{Matrix3, Vector3};

use crate::base::stored::canonical_struct;

const MAX_NEWTON_ITERATIONS: usize = 60;
const NEWTON_TOLERANCE: f64 = 1e-11;

/// −c + bz + cz² + dz³, which has mean 0 and variance 1 for a standard normal z.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct FleishmanCubic {
    pub b: f64,
    pub c: f64,
    pub d: f64,
}

impl FleishmanCubic {
    pub const NORMAL: Self = Self { b: 1.0, c: 0.0, d: 0.0 };

    /// Returns the cubic with this skewness and excess kurtosis. Of several, it is the one most correlated with z.
    pub fn from_shape(skewness: f64, kurtosis: f64) -> Option<Self> {
        let target = Vector3::new(1.0, skewness, kurtosis);
        let starts = [0.0, -0.1, 0.1, 0.25, 0.4].into_iter().flat_map(|d| [(d, 0.0), (d, 0.4 * skewness.signum())]);
        let roots = starts.filter_map(|(d, c)| Self { b: 1.0 - 3.3 * d, c, d }.solve_coefficients(target));
        // The first start is exact for the normal, and must not lose to the same root with rounding errors.
        roots
            .reduce(|best, root| if root.normal_correlation() > best.normal_correlation() + 1e-6 { root } else { best })
    }

    pub fn evaluate(self, z: f64) -> f64 {
        -self.c + z * (self.b + z * (self.c + z * self.d))
    }

    /// Returns the correlation of two normal variables at which their cubics have the correlation `target`.
    pub fn solve_intermediate_correlation(self, other: Self, target: f64) -> Option<f64> {
        let linear = self.normal_correlation() * other.normal_correlation();
        let quadratic = 2.0 * self.c * other.c;
        let cubic = 6.0 * self.d * other.d;
        let mut rho = target / linear;
        for _ in 0..MAX_NEWTON_ITERATIONS {
            let residual = rho * (linear + rho * (quadratic + rho * cubic)) - target;
            if residual.abs() < NEWTON_TOLERANCE {
                return (rho.abs() < 1.0).then_some(rho);
            }
            rho -= residual / (linear + rho * (2.0 * quadratic + 3.0 * rho * cubic));
        }
        None
    }

    /// The correlation with z.
    fn normal_correlation(self) -> f64 {
        self.b + 3.0 * self.d
    }

    /// Solves for the cumulants `target` by Newton's method, starting from `self`.
    fn solve_coefficients(mut self, target: Vector3<f64>) -> Option<Self> {
        for _ in 0..MAX_NEWTON_ITERATIONS {
            let (cumulants, jacobian) = self.compute_cumulants();
            if (cumulants - target).norm() < NEWTON_TOLERANCE {
                return (self.normal_correlation() > 0.0).then_some(self);
            }
            let step = (jacobian.try_inverse()? * (target - cumulants)).cap_magnitude(0.2);
            self = Self { b: self.b + step.x, c: self.c + step.y, d: self.d + step.z };
        }
        None
    }

    /// The variance and the third and fourth cumulants, and their derivatives in b, c and d.
    fn compute_cumulants(self) -> (Vector3<f64>, Matrix3<f64>) {
        let Self { b, c, d } = self;
        let bb = b * b;
        let bd = b * d;
        let cc = c * c;
        let dd = d * d;
        let skewness_term = bb + 24.0 * bd + 105.0 * dd + 2.0;
        let cc_coefficient = 1.0 + bb + 28.0 * bd;
        let dd_coefficient = 12.0 + 48.0 * bd + 141.0 * cc + 225.0 * dd;
        let cumulants = Vector3::new(
            bb + 6.0 * bd + 2.0 * cc + 15.0 * dd,
            2.0 * c * skewness_term,
            24.0 * (bd + cc * cc_coefficient + dd * dd_coefficient),
        );
        let variance = Vector3::new(2.0 * b + 6.0 * d, 4.0 * c, 6.0 * b + 30.0 * d);
        let skewness = 2.0 * Vector3::new(c * (2.0 * b + 24.0 * d), skewness_term, c * (24.0 * b + 210.0 * d));
        let kurtosis = 24.0
            * Vector3::new(
                d + cc * (2.0 * b + 28.0 * d) + 48.0 * d * dd,
                2.0 * c * (cc_coefficient + 141.0 * dd),
                b + 28.0 * b * cc + 2.0 * d * dd_coefficient + dd * (48.0 * b + 450.0 * d),
            );
        (cumulants, Matrix3::from_columns(&[variance, skewness, kurtosis]).transpose())
    }
}

canonical_struct! {
    FleishmanCubic as "Cubic" {
        "b" => b,
        "c" => c,
        "d" => d,
    };
}
