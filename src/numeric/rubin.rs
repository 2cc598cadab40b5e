//! The mean and the between-table variance of one quantity over imputed tables (Rubin, 1987).

/// Returns the mean of `values`, which is exact if they are all equal, and NaN if there are none.
pub(crate) fn compute_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = values.into_iter();
    let first = values.next().unwrap_or(f64::NAN);
    let mut count = 1.0;
    let mut deviation_sum = 0.0;
    for value in values {
        count += 1.0;
        deviation_sum += value - first;
    }
    first + deviation_sum / count
}

/// Returns (1 + 1/m)B, where B is the variance of the m `values` with the divisor m − 1.
pub(crate) fn compute_between_variance(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let count = values.clone().count() as f64;
    let mean = compute_mean(values.clone());
    (1.0 + count.recip()) * values.map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0)
}
