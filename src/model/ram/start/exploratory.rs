//! Multi-start search for the local minima of one exploratory block's ML discrepancy, which serve as starting values.

use nalgebra::DMatrix;

use crate::model::Attempt;
use crate::model::efa::FactorExtraction;

/// How many distinct minima are kept as starts.
const MAX_RETAINED_MINIMA: usize = 3;
/// Minima whose chi-squares differ by less than this count as equal.
const CHISQ_TOLERANCE: f64 = 1e-3;
/// A minimum is retained if its chi-square exceeds the lowest by less than this difference plus a fraction of the
/// lowest. The fraction is large because other estimators rank the minima of an underfactored block differently.
const MAX_CHISQ_DIFFERENCE: f64 = 10.0;
const MAX_RELATIVE_CHISQ_DIFFERENCE: f64 = 0.5;

#[derive(Clone)]
pub(super) struct BlockMinimum {
    pub value: f64,
    pub converged: bool,
    pub loadings: DMatrix<f64>,
    pub residuals: Vec<f64>,
}

#[derive(Clone)]
pub(super) struct BlockMinima {
    shape: (usize, usize),
    /// Allocated on first use, since groups that share loadings use only the first group's.
    extraction: Option<FactorExtraction>,
    /// The first `count` are the lowest minima found, in ascending order. The rest are reusable buffers.
    minima: Vec<BlockMinimum>,
    count: usize,
}

impl BlockMinima {
    pub fn new(item_count: usize, factor_count: usize) -> Self {
        Self { shape: (item_count, factor_count), extraction: None, minima: Vec::new(), count: 0 }
    }

    pub fn search(
        &mut self,
        covariance: &DMatrix<f64>,
        log_determinant: f64,
        precision_diagonal: &[f64],
        n: usize,
        attempt: Attempt,
    ) {
        let (item_count, factor_count) = self.shape;
        self.extraction.get_or_insert_with(|| FactorExtraction::new(item_count, factor_count)).bind(
            covariance,
            log_determinant,
            precision_diagonal,
        );
        self.count = 0;
        let n = n as f64;
        for start in 0..attempt.exploratory_starts.max(1) {
            // A random start runs to a coarse tolerance first, and to convergence only if it approaches a new minimum.
            let is_new = |minima: &Self| {
                let value = minima.minima[minima.count].value;
                minima.minima[..minima.count]
                    .iter()
                    .all(|other| !other.converged || n * (value - other.value).abs() > CHISQ_TOLERANCE)
                    && (minima.count == 0 || is_near_best(n * value, n * minima.minima[0].value))
            };
            let coarse_tolerance = (0.01 * CHISQ_TOLERANCE / n).max(attempt.tolerance);
            if start > 0 && !(self.run_start(start, attempt.seed, coarse_tolerance) && is_new(self)) {
                continue;
            }
            if self.run_start(start, attempt.seed, attempt.tolerance) && is_new(self) {
                self.count += 1;
                self.minima[..self.count]
                    .sort_unstable_by(|a, b| b.converged.cmp(&a.converged).then(a.value.total_cmp(&b.value)));
                let min_chisq = n * self.minima[0].value;
                self.count = self.minima[..self.count.min(MAX_RETAINED_MINIMA)]
                    .iter()
                    .take_while(|m| is_near_best(n * m.value, min_chisq))
                    .count();
            }
        }
    }

    /// Runs one start and stores its result in the first unused buffer. Returns whether it succeeded.
    fn run_start(&mut self, start: usize, seed: u64, tolerance: f64) -> bool {
        let Some(extraction) = &mut self.extraction else { return false };
        let Ok(outcome) = extraction.minimise(start, seed, tolerance) else { return false };
        let (item_count, factor_count) = self.shape;
        if self.minima.len() == self.count {
            self.minima.push(BlockMinimum {
                value: 0.0,
                converged: false,
                loadings: DMatrix::zeros(item_count, factor_count),
                residuals: vec![0.0; item_count],
            });
        }
        let minimum = &mut self.minima[self.count];
        minimum.value = outcome.value;
        minimum.converged = outcome.converged;
        for (j, column) in minimum.loadings.as_mut_slice().chunks_exact_mut(item_count).enumerate() {
            for (i, loading) in column.iter_mut().enumerate() {
                *loading = extraction.loading(i, j);
            }
        }
        for (i, residual) in minimum.residuals.iter_mut().enumerate() {
            *residual = extraction.residual_variance(i);
        }
        true
    }

    /// The minimum for `attempt`: the retained minima in order, and after those the result of a new random start.
    pub fn select_minimum(&mut self, attempt: Attempt) -> Option<&BlockMinimum> {
        if attempt.number < self.count {
            return Some(&self.minima[attempt.number]);
        }
        self.run_start(attempt.exploratory_starts + attempt.number, attempt.seed, attempt.tolerance)
            .then(|| &self.minima[self.count])
    }

    pub fn has_more(&self, attempt: Attempt) -> bool {
        attempt.number + 1 < self.count
    }
}

fn is_near_best(chisq: f64, min_chisq: f64) -> bool {
    chisq - min_chisq < MAX_CHISQ_DIFFERENCE + MAX_RELATIVE_CHISQ_DIFFERENCE * min_chisq
}
