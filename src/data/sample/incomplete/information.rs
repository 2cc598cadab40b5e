//! The missing information: the loss of information due to missing values (Orchard and Woodbury, 1972; Louis, 1982).
//!
//! P is the precision matrix, m the missing variables of a row and V their conditional covariance matrix. A direction
//! (E, d) in the covariances and means enters as A = [PEP, Pd]. With a the expected residuals of a row followed by a 1,
//! the row loses the information (Aa)ₘᵀV(Aa)ₘ + ½tr(VAₘₘVAₘₘ). That is applied as an operator, so no matrix of the
//! size moments × moments is stored.

use nalgebra::DMatrix;

use super::{ExpectationStep, MissingPatterns};

/// The number of directions that are processed in parallel.
pub(crate) const LANES: usize = 16;

/// One entry of each direction.
pub(crate) type Lanes = [f64; LANES];

/// The missing information at the point where `expectation` was computed.
///
/// Directions and results are p × (p + 1) matrices in row-major order.
pub(crate) struct MissingInformation<'a> {
    pub patterns: &'a MissingPatterns,
    pub expectation: &'a ExpectationStep,
}

impl MissingInformation<'_> {
    /// The mean of V over the rows, with zeros for the observed values.
    pub fn compute_mean_conditional_covariance(&self) -> DMatrix<f64> {
        let p = self.patterns.centre.len();
        let mut mean = DMatrix::zeros(p, p);
        let mut values = self.expectation.conditional_covariances.iter();
        for pattern in self.patterns.iter() {
            for &j in pattern.missing {
                for (&i, v) in pattern.missing.iter().zip(&mut values) {
                    mean[(i, j)] += pattern.count * v;
                }
            }
        }
        mean / self.patterns.n as f64
    }

    /// Adds the mean of ½VAₘₘV, the part that does not depend on the observed values.
    pub fn add_pattern_part(&self, directions: &[Lanes], out: &mut [Lanes]) {
        let width = self.patterns.centre.len() + 1;
        let mut partial_products = vec![[0.0; LANES]; self.patterns.max_missing_count()];
        let mut conditional_covariances = self.expectation.conditional_covariances.as_slice();
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for pattern in self.patterns.iter() {
                    let missing = pattern.missing;
                    let k = pattern.missing.len();
                    let conditional;
                    (conditional, conditional_covariances) = conditional_covariances.split_at(k * k);
                    let weight = 0.5 * pattern.count / self.patterns.n as f64;
                    for (a, &i) in missing.iter().enumerate() {
                        for (sum, &j) in partial_products.iter_mut().zip(missing) {
                            let row = &directions[j * width..];
                            *sum = sum_weighted(&conditional[a * k..][..k], missing.iter().map(|&l| &row[l]));
                        }
                        // Only the symmetric part of the result is used, so one triangle receives both entries.
                        for (b, &j) in missing[..=a].iter().enumerate() {
                            let sum = sum_weighted(&conditional[b * k..][..k], partial_products.iter());
                            add_scaled(&mut out[i * width + j], if a == b { weight } else { 2.0 * weight }, &sum);
                        }
                    }
                }
            },
        );
    }

    /// Adds the mean of V(Aa)ₘaᵀ.
    pub fn add_row_part(&self, directions: &[Lanes], out: &mut [Lanes]) {
        let p = self.patterns.centre.len();
        let width = p + 1;
        let mut projections = vec![[0.0; LANES]; self.patterns.max_missing_count()];
        let mut residuals = vec![0.0; width];
        let mut conditional_covariances = self.expectation.conditional_covariances.as_slice();
        let mut conditional_means = self.expectation.conditional_means.iter();
        let weight = 1.0 / self.patterns.n as f64;
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for pattern in self.patterns.iter() {
                    let missing = pattern.missing;
                    let k = pattern.missing.len();
                    let conditional;
                    (conditional, conditional_covariances) = conditional_covariances.split_at(k * k);
                    for record in pattern.records.chunks_exact(width) {
                        residuals.copy_from_slice(record);
                        for (&j, &mean) in missing.iter().zip(&mut conditional_means) {
                            residuals[j] = mean;
                        }
                        let offsets = self.expectation.offset.as_slice();
                        for (value, offset) in residuals.iter_mut().zip(offsets) {
                            *value -= record[p] * offset;
                        }
                        for (projection, &i) in projections.iter_mut().zip(missing) {
                            *projection = sum_weighted(&residuals, directions[i * width..].iter());
                        }
                        for (a, &i) in missing.iter().enumerate() {
                            let shift = sum_weighted(&conditional[a * k..][..k], projections.iter());
                            for (entry, residual) in out[i * width..].iter_mut().zip(&residuals) {
                                add_scaled(entry, weight * residual, &shift);
                            }
                        }
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn add_scaled(sum: &mut Lanes, weight: f64, term: &Lanes) {
    for lane in 0..LANES {
        sum[lane] += weight * term[lane];
    }
}

#[inline(always)]
fn sum_weighted<'a>(weights: &[f64], terms: impl Iterator<Item = &'a Lanes>) -> Lanes {
    let mut sum = [0.0; LANES];
    for (&weight, term) in weights.iter().zip(terms) {
        add_scaled(&mut sum, weight, term);
    }
    sum
}
