//! The schedule of the imputation's Gibbs sampler: burn-in, thinning and the number of imputations.

use nalgebra::DMatrix;

use super::between::BATCH_COUNT;
use crate::moments::Layout;
use crate::numeric::matrix::column;

/// The number of latent responses that a full chain draws after its burn-in, within `SWEEP_RANGE`.
const DRAW_BUDGET: usize = 8_000_000;
const SWEEP_RANGE: [usize; 2] = [80, 200];
const BURN_IN_SWEEPS: usize = 50;
const SHORT_SWEEPS: usize = 32;
const SHORT_BURN_IN_SWEEPS: usize = 25;
/// Every imputed value of a continuous item is a separate case in each of its pairs. This is the number of such values
/// per item, within `CONTINUOUS_IMPUTATION_RANGE`.
const CONTINUOUS_VALUE_BUDGET: usize = 6_400;
const CONTINUOUS_IMPUTATION_RANGE: [usize; 2] = [24, 200];

/// The length of a chain, which determines its Monte Carlo error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ChainLength {
    /// For estimates that are reported.
    Full,
    /// For one of many resamples, whose errors average out.
    Short,
}

pub(super) struct ChainSchedule {
    pub(super) burn_in_sweeps: usize,
    pub(super) sweeps_per_imputation: usize,
    /// A multiple of [`BATCH_COUNT`].
    pub(super) imputation_count: usize,
}

impl ChainSchedule {
    pub(super) fn new(layout: &Layout, codes: &DMatrix<f64>, length: ChainLength) -> Self {
        let item_count = layout.variables().len();
        let (burn_in_sweeps, sweep_count) = match length {
            ChainLength::Short => (SHORT_BURN_IN_SWEEPS, SHORT_SWEEPS),
            ChainLength::Full => {
                (BURN_IN_SWEEPS, (DRAW_BUDGET / (codes.nrows() * item_count)).clamp(SWEEP_RANGE[0], SWEEP_RANGE[1]))
            }
        };
        let continuous_items = (0..item_count).filter(|&j| layout.threshold_counts()[j] == 0);
        let missing_counts = continuous_items.map(|j| column(codes, j).iter().filter(|value| value.is_nan()).count());
        let [min_count, max_count] = CONTINUOUS_IMPUTATION_RANGE;
        let limit = (CONTINUOUS_VALUE_BUDGET / missing_counts.max().unwrap_or(0).max(1)).clamp(min_count, max_count);
        let imputation_count = sweep_count.min(limit).next_multiple_of(BATCH_COUNT);
        Self { burn_in_sweeps, sweeps_per_imputation: (sweep_count / imputation_count).max(1), imputation_count }
    }
}
