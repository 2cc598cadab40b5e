//! Parallel analysis and the empirical Kaiser criterion, which compare eigenvalues with reference values.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::null::{NullSamples, compute_descending_eigenvalues};

/// An eigenvalue of the correlation matrix, with the reference values that it must exceed to indicate a factor.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Eigenvalue {
    /// The eigenvalue.
    pub value: f64,
    /// The 95th percentile of the eigenvalue of its rank in uncorrelated samples.
    pub parallel: Option<f64>,
    /// The empirical Kaiser criterion.
    pub empirical_kaiser: Option<f64>,
}

pub(super) fn compute_eigenvalue_rows(
    correlations: &DMatrix<f64>,
    null_samples: &NullSamples,
    n: usize,
) -> Vec<Eigenvalue> {
    let p = correlations.nrows() as f64;
    // The criterion is derived for Pearson correlations of complete rows. Others have a smaller effective sample size.
    let sample_size = if null_samples.is_shuffled { null_samples.compute_effective_size() } else { Some(n as f64) };
    let marchenko_pastur_bound = sample_size.map(|sample_size| (1.0 + (p / sample_size).sqrt()).powi(2));
    let mut remaining_variance = p;
    let row = |(rank, value): (usize, f64)| {
        let empirical_kaiser = marchenko_pastur_bound
            .map(|marchenko_pastur_bound| (marchenko_pastur_bound * remaining_variance / (p - rank as f64)).max(1.0));
        remaining_variance -= value;
        Eigenvalue { value, parallel: null_samples.compute_percentile(rank), empirical_kaiser }
    };
    compute_descending_eigenvalues(correlations).into_iter().flatten().enumerate().map(row).collect()
}

/// The number of eigenvalues that exceed their `reference`, up to the first that does not.
pub(super) fn count_retained(
    eigenvalues: &[Eigenvalue],
    reference: impl Fn(&Eigenvalue) -> Option<f64>,
) -> Option<usize> {
    reference(eigenvalues.first()?)?;
    Some(eigenvalues.iter().take_while(|row| reference(row).is_some_and(|reference| row.value > reference)).count())
}
