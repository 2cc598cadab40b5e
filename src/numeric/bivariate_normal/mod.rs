//! The standard bivariate normal distribution, at many points for one correlation.
//!
//! The distribution function F(h, k) is computed as its *excess* over independence, F(h, k) − Φ(h)Φ(k). That is
//! zero wherever a bound is infinite, so only the inner corners of a contingency table are evaluated.

pub(crate) mod lanes;
#[cfg(test)]
mod tests;

use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

use lanes::{Lanes, PointBatch, add_to_lanes, cdf, density, exp, fill_lanes, mills_ratio};

/// From this absolute correlation on, the integral starts from ±1 instead of 0.
const HIGH_CORRELATION_THRESHOLD: f64 = 0.925;
const MAX_NODES: usize = 20;

/// The distribution for one correlation strictly between −1 and 1. All points must be finite.
///
/// The excess is the integral of the density over the correlation (Drezner and Wesolowsky, 1990), with the
/// numbers of nodes and the expansion near ±1 of Genz (2004). Its absolute error is below 1e-15.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BivariateNormal {
    rho: f64,
    /// 1 − ρ².
    conditional_variance: f64,
}

impl BivariateNormal {
    pub(crate) fn new(rho: f64) -> Self {
        Self { rho, conditional_variance: (1.0 - rho) * (1.0 + rho) }
    }

    /// Returns, for each point (h, k), the excess and its first (the density) and second derivatives in ρ.
    pub(crate) fn compute_excess(&self, points: &PointBatch<2>) -> PointBatch<3> {
        if self.rho.abs() < HIGH_CORRELATION_THRESHOLD {
            let integral = LowCorrelationIntegral::new(self.rho);
            points.map_lanes(
                #[inline(always)]
                |[h, k]| self.append_derivatives(integral.compute_excess(h, k), h, k),
            )
        } else {
            let integral = HighCorrelationIntegral::new(self);
            points.map_lanes(
                #[inline(always)]
                |[h, k]| self.append_derivatives(integral.compute_excess(h, k), h, k),
            )
        }
    }

    /// Returns the derivatives of the excess with respect to h and k, at each point (h, k).
    pub(crate) fn compute_excess_gradient(&self, points: &PointBatch<2>) -> PointBatch<2> {
        let rho = self.rho;
        let scale = self.conditional_variance.sqrt().recip();
        points.map(
            #[inline(always)]
            |[h, k]| {
                [density(h) * (cdf((k - rho * h) * scale) - cdf(k)), density(k) * (cdf((h - rho * k) * scale) - cdf(h))]
            },
        )
    }

    /// Returns the density at each point (h, k), and its derivative with respect to ρ.
    pub(crate) fn compute_densities(&self, points: &PointBatch<2>) -> PointBatch<2> {
        points.map_lanes(
            #[inline(always)]
            |[h, k]| self.compute_lane_densities(h, k),
        )
    }

    #[inline(always)]
    fn append_derivatives(&self, excess: Lanes, h: &Lanes, k: &Lanes) -> [Lanes; 3] {
        let [density, density_derivative] = self.compute_lane_densities(h, k);
        [excess, density, density_derivative]
    }

    #[inline(always)]
    fn compute_lane_densities(&self, h: &Lanes, k: &Lanes) -> [Lanes; 2] {
        let rho = self.rho;
        let precision = self.conditional_variance.recip();
        let peak = precision.sqrt() / TAU;
        let h_given_k = fill_lanes(|i| (h[i] - rho * k[i]) * precision);
        // The exponential is vectorised only in a separate loop.
        let exponent = fill_lanes(|i| -0.5 * (h_given_k[i] * (h[i] - rho * k[i]) + k[i] * k[i]));
        let mut density = Lanes::default();
        add_to_lanes(
            &mut density,
            #[inline(always)]
            |i| peak * exp(exponent[i]),
        );
        [density, fill_lanes(|i| density[i] * precision * (rho + h_given_k[i] * (k[i] - rho * h[i])))]
    }
}

/// The integral from 0 to ρ, over t with ρ = 2t/(1 + t²). Like the substitution ρ = sin θ, this removes the square
/// root from the density, but it needs no trigonometric function.
struct LowCorrelationIntegral {
    /// The weight, then the coefficients of hk and h² + k² in the exponent.
    nodes: [[f64; 3]; MAX_NODES],
    node_count: usize,
}

impl LowCorrelationIntegral {
    fn new(rho: f64) -> Self {
        let rule = get_gauss_legendre_rule(rho);
        let upper_limit = rho / (1.0 + (1.0 - rho * rho).sqrt());
        let mut nodes = [[0.0; 3]; MAX_NODES];
        for (node, &(abscissa, weight)) in nodes.iter_mut().zip(rule) {
            let t = upper_limit * abscissa;
            let one_plus_square = 1.0 + t * t;
            let one_minus_square = 1.0 - t * t;
            let scale = one_plus_square / (one_minus_square * one_minus_square);
            *node = [weight * upper_limit / (PI * one_plus_square), 2.0 * t * scale, -0.5 * one_plus_square * scale];
        }
        Self { nodes, node_count: rule.len() }
    }

    #[inline(always)]
    fn compute_excess(&self, h: &Lanes, k: &Lanes) -> Lanes {
        let product = fill_lanes(|i| h[i] * k[i]);
        let squares = fill_lanes(|i| h[i] * h[i] + k[i] * k[i]);
        let mut sum = Lanes::default();
        for &[weight, product_coefficient, squares_coefficient] in &self.nodes[..self.node_count] {
            add_to_lanes(
                &mut sum,
                #[inline(always)]
                |i| weight * exp(product_coefficient * product[i] + squares_coefficient * squares[i]),
            );
        }
        sum
    }
}

/// The integral from |ρ| to 1, over x = √(1 − ρ²). The first terms of the integrand's series in x² are
/// integrated exactly and only the smooth remainder by quadrature.
struct HighCorrelationIntegral {
    sign: f64,
    /// The upper limit of x.
    upper_limit: f64,
    /// The weight, x², and the correlation √(1 − x²).
    nodes: [[f64; 3]; MAX_NODES],
}

impl HighCorrelationIntegral {
    fn new(distribution: &BivariateNormal) -> Self {
        let upper_limit = distribution.conditional_variance.sqrt();
        let mut nodes = [[0.0; 3]; MAX_NODES];
        for (node, &(abscissa, weight)) in nodes.iter_mut().zip(get_gauss_legendre_rule(distribution.rho)) {
            let square = (upper_limit * abscissa).powi(2);
            *node = [weight * upper_limit, square, (1.0 - square).sqrt()];
        }
        Self { sign: distribution.rho.signum(), upper_limit, nodes }
    }

    #[inline(always)]
    fn compute_excess(&self, h: &Lanes, k: &Lanes) -> Lanes {
        let k = fill_lanes(|i| self.sign * k[i]);
        let product = fill_lanes(|i| h[i] * k[i]);
        let distance = fill_lanes(|i| (h[i] - k[i]).abs());
        // The series is 1 + c x² + c d x⁴.
        let c = fill_lanes(|i| (4.0 - product[i]) / 8.0);
        let d = fill_lanes(|i| (12.0 - product[i]) / 16.0);

        let upper_limit = self.upper_limit;
        let squared_limit = self.upper_limit * self.upper_limit;
        let mut integral = fill_lanes(
            #[inline(always)]
            |i| {
                let squared_distance = distance[i] * distance[i];
                let series_coefficient = c[i] * (1.0 - d[i] * squared_distance / 5.0) / 3.0;
                let boundary_term = upper_limit
                    * (1.0 - series_coefficient * (squared_distance - squared_limit)
                        + c[i] * d[i] * squared_limit.powi(2) / 5.0);
                let tail = distance[i]
                    * mills_ratio(distance[i] / upper_limit)
                    * (1.0 - series_coefficient * squared_distance);
                exp(-0.5 * (squared_distance / squared_limit + product[i])) * (boundary_term - tail)
            },
        );
        for &[weight, square, rho] in &self.nodes {
            let distance_coefficient = -0.5 / square;
            let product_coefficient = -1.0 / (1.0 + rho);
            let inverse = 1.0 / rho;
            add_to_lanes(
                &mut integral,
                #[inline(always)]
                |i| {
                    let distance_exponent = distance_coefficient * distance[i] * distance[i];
                    let series =
                        exp(distance_exponent - 0.5 * product[i]) * (1.0 + c[i] * square * (1.0 + d[i] * square));
                    weight * (exp(distance_exponent + product_coefficient * product[i]) * inverse - series)
                },
            );
        }
        fill_lanes(
            #[inline(always)]
            |i| self.sign * (cdf(h[i].min(k[i])) * cdf(-h[i].max(k[i])) - integral[i] / TAU),
        )
    }
}

/// Returns the abscissas and weights of a Gauss–Legendre rule on (0, 1) that is accurate enough for `rho`.
fn get_gauss_legendre_rule(rho: f64) -> &'static [(f64, f64)] {
    static RULES: LazyLock<[Vec<(f64, f64)>; 3]> = LazyLock::new(|| {
        [6, 12, MAX_NODES].map(|count| (0..count).map(|root| compute_legendre_node(count, root)).collect())
    });
    &RULES[usize::from(rho.abs() >= 0.3) + usize::from(rho.abs() >= 0.75)]
}

/// Returns one root of the Legendre polynomial of `degree`, by Newton's method, and its weight, mapped to (0, 1).
fn compute_legendre_node(degree: usize, root: usize) -> (f64, f64) {
    let n = degree as f64;
    let mut x = (PI * (root as f64 + 0.75) / (n + 0.5)).cos();
    let mut slope = 0.0;
    for _ in 0..5 {
        let (previous, value) = (1..degree)
            .map(|j| j as f64)
            .fold((1.0, x), |(previous, value), j| (value, ((2.0 * j + 1.0) * x * value - j * previous) / (j + 1.0)));
        slope = n * (previous - x * value) / (1.0 - x * x);
        x -= value / slope;
    }
    (0.5 * (1.0 + x), 1.0 / ((1.0 - x * x) * slope * slope))
}
