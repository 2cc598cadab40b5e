//! Standardised residual covariances e, and their Jacobian D with respect to the sample moments.

use nalgebra::DMatrix;

use crate::data::sample::Sample;
use crate::moments::{Moment, Moments};
use crate::numeric::linalg::{axpy, dot};
use crate::numeric::matrix::{column, column_mut};

/// How residual covariances are standardised.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResidualKind {
    /// Divided by the sample standard deviations, which count as constants. The diagonal is included, as in SRMR.
    Standardised,
    /// Sample minus implied correlations, as in CRMR.
    Correlation,
}

/// One non-zero entry of the Jacobian D.
#[derive(Debug, Clone, Copy)]
struct DerivativeEntry {
    residual: usize,
    moment: usize,
    value: f64,
}

/// One group's standardised residuals and their Jacobian D. Pairs that were never observed together have no residual.
pub(super) struct Standardisation {
    /// The variables of each residual, the larger index first.
    pub pairs: Vec<(usize, usize)>,
    pub residuals: Vec<f64>,
    /// Sorted by residual. The variance of an ordinal item is not a moment, so its residual has no entry.
    entries: Vec<DerivativeEntry>,
    moment_count: usize,
}

impl Standardisation {
    /// Returns `None` if `kind` divides by an implied variance that is not positive.
    pub fn new(kind: ResidualKind, sample: &Sample, implied: &Moments) -> Option<Self> {
        let layout = sample.layout();
        let observed = &sample.moments().covariance;
        let implied = &implied.covariance;
        let variable_count = observed.nrows();
        let mut moment_indices = DMatrix::from_element(variable_count, variable_count, None);
        for (index, moment) in layout.moments().enumerate() {
            if let Moment::Covariance(i, j) = moment {
                moment_indices[(i, j)] = Some(index);
            }
        }
        let mut is_observed = DMatrix::from_element(variable_count, variable_count, true);
        for &pair in layout.unobserved_pairs() {
            is_observed[pair] = false;
        }

        let first_offset = usize::from(kind == ResidualKind::Correlation);
        let pairs: Vec<(usize, usize)> = (0..variable_count)
            .flat_map(|j| (j + first_offset..variable_count).map(move |i| (i, j)))
            .filter(|&pair| is_observed[pair])
            .collect();
        let mut residuals = Vec::with_capacity(pairs.len());
        let mut entries = Vec::new();
        for (residual, &(i, j)) in pairs.iter().enumerate() {
            let mut push_entry = |pair: (usize, usize), value: f64| {
                entries.extend(moment_indices[pair].map(|moment| DerivativeEntry { residual, moment, value }));
            };
            let scale = (observed[(i, i)].sqrt() * observed[(j, j)].sqrt()).recip();
            let correlation = scale * observed[(i, j)];
            push_entry((i, j), scale);
            match kind {
                ResidualKind::Standardised => residuals.push(correlation - scale * implied[(i, j)]),
                ResidualKind::Correlation => {
                    residuals.push(correlation - implied[(i, j)] / (implied[(i, i)].sqrt() * implied[(j, j)].sqrt()));
                    push_entry((i, i), -0.5 * correlation / observed[(i, i)]);
                    push_entry((j, j), -0.5 * correlation / observed[(j, j)]);
                }
            }
        }
        let is_defined = residuals.iter().all(|residual| residual.is_finite());
        is_defined.then(|| Self { pairs, residuals, entries, moment_count: layout.moment_count() })
    }

    /// Returns D × `x`.
    pub fn multiply(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(self.residuals.len(), x.ncols());
        for index in 0..x.ncols() {
            let source = column(x, index);
            let target = column_mut(&mut product, index);
            for entry in &self.entries {
                target[entry.residual] += entry.value * source[entry.moment];
            }
        }
        product
    }

    /// Returns Dᵀ × `x`.
    pub fn multiply_transposed(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(self.moment_count, x.ncols());
        for index in 0..x.ncols() {
            let source = column(x, index);
            let target = column_mut(&mut product, index);
            for entry in &self.entries {
                target[entry.moment] += entry.value * source[entry.residual];
            }
        }
        product
    }

    /// Returns the diagonal of DADᵀ, where `get_entry` returns the entries of A.
    pub fn transform_diagonal(&self, get_entry: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let mut diagonal = vec![0.0; self.residuals.len()];
        for row in self.entries.chunk_by(|a, b| a.residual == b.residual) {
            for a in row {
                diagonal[a.residual] +=
                    row.iter().map(|b| a.value * b.value * get_entry(a.moment, b.moment)).sum::<f64>();
            }
        }
        diagonal
    }

    /// Returns the squared Frobenius norm of DAEᵀ, where E is the derivative of `other` and A the block of `matrix`
    /// whose first entry is at `origin`.
    pub fn compute_squared_norm(&self, other: &Self, matrix: &DMatrix<f64>, origin: (usize, usize)) -> f64 {
        let mut combined = vec![0.0; self.moment_count];
        let mut transformed = vec![0.0; self.residuals.len()];
        let mut sum = 0.0;
        for row in other.entries.chunk_by(|a, b| a.residual == b.residual) {
            combined.fill(0.0);
            for entry in row {
                let source = &column(matrix, origin.1 + entry.moment)[origin.0..][..self.moment_count];
                axpy(&mut combined, entry.value, source);
            }
            transformed.fill(0.0);
            for entry in &self.entries {
                transformed[entry.residual] += entry.value * combined[entry.moment];
            }
            sum += dot(&transformed, &transformed);
        }
        sum
    }
}
