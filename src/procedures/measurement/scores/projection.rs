//! The best linear prediction of target variables from the variables that are observed in a row.
//!
//! With P the precision of all the variables, C their covariances with the targets and W = PC, omitting the variables M
//! requires only the inverse of P's block for M, which is small if few values are missing.

use std::collections::HashMap;

use nalgebra::DMatrix;

use crate::base::error::{Error, Result};
use crate::numeric::linalg::{axpy, cholesky, dot, invert_cholesky, solve_cholesky};
use crate::numeric::matrix::{column, column_mut};

/// The capacity of the cache of missing-data patterns, in numbers. The cache is cleared when it is full.
const MAX_CACHED_VALUES: usize = 1 << 21;

/// Predicts the targets, and caches a `T` for each missing-data pattern.
pub(super) struct LinearPredictor<T> {
    precision: DMatrix<f64>,
    weights: DMatrix<f64>,
    explained: DMatrix<f64>,
    patterns: HashMap<Vec<usize>, CachedPattern<T>>,
    cached_value_count: usize,
    missing: Vec<usize>,
}

struct CachedPattern<T> {
    /// (P_MM⁻¹ W_M)ᵀ.
    corrections: DMatrix<f64>,
    derived: T,
}

fn not_positive_definite_error() -> Error {
    let message = "its covariance matrix is not positive definite, so scores cannot be computed; see its diagnostics";
    Error::argument("fit", message)
}

impl<T> LinearPredictor<T> {
    pub fn new(mut covariance: DMatrix<f64>, cross_covariance: &DMatrix<f64>) -> Result<Self> {
        let mut precision = covariance.clone();
        if !covariance.is_empty() {
            cholesky(&mut covariance).map_err(|_| not_positive_definite_error())?;
            invert_cholesky(&covariance, &mut covariance.clone(), &mut precision);
        }
        let weights = &precision * cross_covariance;
        let explained = cross_covariance.tr_mul(&weights);
        Ok(Self { precision, weights, explained, patterns: HashMap::new(), cached_value_count: 0, missing: Vec::new() })
    }

    /// Sets `prediction` to CᵀΣ⁻¹r over the `deviations` r that are not NaN, and zeroes the others.
    ///
    /// Returns the cached result of `derive` for the prediction's covariance matrix, CᵀΣ⁻¹C.
    pub fn predict(
        &mut self,
        deviations: &mut [f64],
        prediction: &mut [f64],
        derive: impl FnOnce(DMatrix<f64>) -> Result<T>,
    ) -> Result<&T> {
        self.missing.clear();
        for (variable, deviation) in deviations.iter_mut().enumerate().filter(|(_, deviation)| deviation.is_nan()) {
            self.missing.push(variable);
            *deviation = 0.0;
        }
        if !self.patterns.contains_key(&self.missing) {
            self.add_pattern(derive)?;
        }
        let pattern = &self.patterns[&self.missing];
        for (k, value) in prediction.iter_mut().enumerate() {
            *value = dot(column(&self.weights, k), deviations);
        }
        for (index, &variable) in self.missing.iter().enumerate() {
            axpy(prediction, -dot(column(&self.precision, variable), deviations), column(&pattern.corrections, index));
        }
        Ok(&pattern.derived)
    }

    fn add_pattern(&mut self, derive: impl FnOnce(DMatrix<f64>) -> Result<T>) -> Result<()> {
        let missing = &self.missing;
        let target_count = self.weights.ncols();
        let missing_weights = self.weights.select_rows(missing);
        let mut solved = missing_weights.clone();
        if !missing.is_empty() {
            let mut cholesky_factor =
                DMatrix::from_fn(missing.len(), missing.len(), |i, j| self.precision[(missing[i], missing[j])]);
            cholesky(&mut cholesky_factor).map_err(|_| not_positive_definite_error())?;
            for target in 0..target_count {
                solve_cholesky(&cholesky_factor, column_mut(&mut solved, target));
            }
        }
        let derived = derive(&self.explained - missing_weights.tr_mul(&solved))?;
        let size = (missing.len() + target_count + 8) * target_count;
        if self.cached_value_count + size > MAX_CACHED_VALUES {
            self.patterns.clear();
            self.cached_value_count = 0;
        }
        self.cached_value_count += size;
        self.patterns.insert(missing.clone(), CachedPattern { corrections: solved.transpose(), derived });
        Ok(())
    }
}
