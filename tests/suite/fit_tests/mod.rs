//! Test statistics and indices that are based on the sampling distribution of the residuals.

mod residuals;
mod statistics;
