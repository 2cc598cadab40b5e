//! Thresholds, slopes and latent correlations of ordinal and mixed items, and each row's influence on them.
//!
//! Each item is fitted alone (`margin`), then each pair with its margins fixed (`pair`), as in Muthén (1984).
//! Ordinal items without covariates are handled through counts, and everything else row by row.

mod covariates;
mod factor_approximation;
mod failure;
mod imputation;
mod item;
mod item_data;
mod likelihood;
mod margin;
mod pair;
mod pearson;
mod polychoric;
mod polyserial;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;

use nalgebra::DMatrix;

pub(crate) use failure::OrdinalFailure;
pub(crate) use imputation::{BetweenCovariance, BetweenRoot, ChainLength, Imputation};

use crate::data::sample::to_correlations;
use crate::moments::{Layout, Moment, Moments};
use crate::numeric::empirical::EmpiricalDistribution;
use crate::numeric::matrix::column;
use covariates::{ColumnScaling, CovariateMatrix};
use factor_approximation::FactorApproximation;
use item_data::ItemData;
use likelihood::MAX_LATENT_CORRELATION;
use margin::FittedMargin;
use pair::{PairData, PairEstimate, PairInfluence};

/// The largest number of influences of rows on pairs that are cached (64 MB). The others are recomputed for Γ.
const MAX_CACHED_INFLUENCES: usize = 1 << 23;
/// The smallest ratio of a shifted variance to the estimated one.
const MIN_VARIANCE_RATIO: f64 = 0.1;

/// The sample moments of one group with ordinal items.
#[derive(Debug, Clone)]
pub(crate) struct OrdinalMoments {
    moments: Moments,
    scalings: Vec<ColumnScaling>,
    margins: Vec<FittedMargin>,
    /// One for each moment, in the layout's flat order, like `variances`.
    influences: Vec<MomentInfluence>,
    variances: Vec<f64>,
    extreme_pairs: Vec<(usize, usize)>,
}

/// The data from which a row's influence on one moment is computed.
#[derive(Debug, Clone)]
enum MomentInfluence {
    /// The variable's own scores times these weights.
    Item(usize, Vec<f64>),
    Pair(usize, usize, PairInfluence),
}

impl OrdinalMoments {
    /// Estimates the moments of `layout`.
    ///
    /// The columns of `rows` are the layout's variables, then the covariates that it conditions on. An ordinal
    /// variable holds category indices from 0. NaN is missing, and each estimate uses all the rows that it can.
    /// The sampling `weights` have a mean of 1, or are empty.
    pub(crate) fn estimate(layout: &Layout, rows: &DMatrix<f64>, weights: &[f64]) -> Result<Self, OrdinalFailure> {
        Self::estimate_with_cache_capacity(layout, rows, weights, MAX_CACHED_INFLUENCES)
    }

    fn estimate_with_cache_capacity(
        layout: &Layout,
        rows: &DMatrix<f64>,
        weights: &[f64],
        mut cache_capacity: usize,
    ) -> Result<Self, OrdinalFailure> {
        let counts = layout.threshold_counts();
        debug_assert_eq!(rows.ncols(), counts.len() + layout.conditioned_on().len());
        let scalings = CovariateMatrix::compute_scalings(rows, layout.conditioned_on().len())?;
        let design = CovariateMatrix::new(&scalings, rows, 0..rows.nrows());
        let fit = |(variable, &count)| FittedMargin::fit(variable, count, column(rows, variable), weights, &design);
        let margins = counts.iter().enumerate().map(fit).collect::<Result<Vec<_>, _>>()?;
        let item_data = ItemData::from_rows(&margins, &design, rows, weights, 0..rows.nrows());
        Self::from_margins(layout, &scalings, &item_data, |i, j| {
            PairData::new(&item_data[i], &item_data[j]).fit(&mut cache_capacity)
        })
    }

    /// Calls `fit_pair` in flat order for each pair that is not among the layout's unobserved ones.
    fn from_margins(
        layout: &Layout,
        scalings: &[ColumnScaling],
        item_data: &[ItemData],
        mut fit_pair: impl FnMut(usize, usize) -> Option<PairEstimate>,
    ) -> Result<Self, OrdinalFailure> {
        let counts = layout.threshold_counts();
        let margins: Vec<FittedMargin> = item_data.iter().map(|item_data| item_data.margin.clone()).collect();
        let excluded_pairs: HashSet<_> = layout.unobserved_pairs().iter().collect();
        let size = layout.moment_count();
        let mut values = Vec::with_capacity(size);
        let mut variances = Vec::with_capacity(size);
        let mut influences = Vec::with_capacity(size);
        let mut extreme_pairs = Vec::new();
        for moment in layout.moments() {
            let (Moment::Mean(variable)
            | Moment::Threshold { variable, .. }
            | Moment::Slope { variable, .. }
            | Moment::Covariance(variable, _)) = moment;
            let (value, variance, influence) = match moment {
                Moment::Covariance(i, j) if i != j => {
                    if !excluded_pairs.contains(&(i, j))
                        && let Some(pair) = fit_pair(i, j)
                    {
                        if pair.at_limit {
                            extreme_pairs.push((i, j));
                        }
                        (pair.covariance, pair.variance, MomentInfluence::Pair(i, j, pair.influence))
                    } else {
                        (0.0, 0.0, MomentInfluence::Pair(i, j, PairInfluence::Zero))
                    }
                }
                _ => {
                    let (value, weights) =
                        margins[variable].compute_moment(moment, counts[..variable].iter().sum(), scalings);
                    (
                        value,
                        item_data[variable].compute_influence_variance(&weights),
                        MomentInfluence::Item(variable, weights),
                    )
                }
            };
            if !(value.is_finite() && variance.is_finite()) {
                return Err(OrdinalFailure::OutOfRange { variable });
            }
            values.push(value);
            variances.push(variance);
            influences.push(influence);
        }

        let mut moments = Moments::zeros(layout);
        moments.covariance.fill_diagonal(1.0);
        layout.unflatten(&values, &mut moments);
        Ok(Self { moments, scalings: scalings.to_vec(), margins, influences, variances, extreme_pairs })
    }

    /// Adds `changes`, which are in the layout's flat order, to the moments, as far as variances stay positive,
    /// correlations within their limit and thresholds in order.
    pub(crate) fn shift_moments(&mut self, layout: &Layout, changes: &[f64]) {
        let original_covariance = self.moments.covariance.clone();
        let values: Vec<f64> =
            layout.moments().zip(changes).map(|(moment, change)| self.moments[moment] + change).collect();
        layout.unflatten(&values, &mut self.moments);

        let mut thresholds = self.moments.thresholds.as_mut_slice();
        for &count in layout.threshold_counts() {
            let (item_thresholds, rest) = thresholds.split_at_mut(count);
            item_thresholds.sort_by(f64::total_cmp);
            thresholds = rest;
        }
        let covariance = &mut self.moments.covariance;
        covariance.set_diagonal(&covariance.diagonal().sup(&(original_covariance.diagonal() * MIN_VARIANCE_RATIO)));
        let standard_deviations = covariance.map_diagonal(f64::sqrt);
        let limits =
            to_correlations(&original_covariance).map(|correlation| correlation.abs().max(MAX_LATENT_CORRELATION));
        *covariance = covariance.map_with_location(|i, j, value| {
            let limit = limits[(i, j)] * (standard_deviations[i] * standard_deviations[j]);
            if i == j { value } else { value.max(-limit).min(limit) }
        });
    }

    /// Sets the covariances of the layout's unobserved pairs to those that a factor model of the other pairs implies.
    /// No estimator gives them weight, but start values and eigenvalues require a complete matrix.
    pub(crate) fn fill_unobserved_pairs(&mut self, layout: &Layout, row_count: usize) {
        let pairs = layout.unobserved_pairs();
        if pairs.is_empty() {
            return;
        }
        let sampling_variance = self.compute_median_correlation_variance(layout) / row_count as f64;
        let covariance = &mut self.moments.covariance;
        let mut filled = to_correlations(covariance);
        FactorApproximation::new(&filled, pairs, sampling_variance).fill_excluded_pairs(&mut filled, 1.0);
        for &(i, j) in pairs {
            covariance[(i, j)] = filled[(i, j)] * covariance[(i, i)].sqrt() * covariance[(j, j)].sqrt();
            covariance[(j, i)] = covariance[(i, j)];
        }
    }

    /// The median of the pairs' diagonal entries of Γ on the scale of correlations, or 1 if no pair has one.
    fn compute_median_correlation_variance(&self, layout: &Layout) -> f64 {
        let covariance = &self.moments.covariance;
        let standardise = |(moment, &variance): (Moment, &f64)| match moment {
            Moment::Covariance(i, j) if i != j && variance > 0.0 => {
                Some(variance / covariance[(i, i)] / covariance[(j, j)])
            }
            _ => None,
        };
        let variances = layout.moments().zip(&self.variances).filter_map(standardise).collect();
        EmpiricalDistribution::new(variances).map_or(1.0, |distribution| distribution.compute_quantile(0.5))
    }

    /// The estimates. A pair without information has a covariance of 0 until it is filled.
    pub(crate) fn moments(&self) -> &Moments {
        &self.moments
    }

    /// The influence zᵢ of the rows in `range` on the moments (columns, in flat order), so that Γ = Σ zᵢzᵢᵀ / n.
    /// `rows` must be those that the moments were estimated from, or completed tables that were pooled.
    pub(crate) fn compute_influence(&self, rows: &DMatrix<f64>, range: Range<usize>) -> DMatrix<f64> {
        let design = CovariateMatrix::new(&self.scalings, rows, range.clone());
        let item_data = ItemData::from_rows(&self.margins, &design, rows, &[], range.clone());
        let mut column_major_values = Vec::with_capacity(range.len() * self.influences.len());
        for influence in &self.influences {
            match influence {
                MomentInfluence::Item(variable, weights) => {
                    item_data[*variable].append_influence(weights, &mut column_major_values)
                }
                MomentInfluence::Pair(i, j, pair) => PairData::new(&item_data[*i], &item_data[*j]).append_influence(
                    pair,
                    range.clone(),
                    &mut column_major_values,
                ),
            }
        }
        DMatrix::from_vec(range.len(), self.influences.len(), column_major_values)
    }

    /// The diagonal of Γ of unweighted rows. It is 0 for a moment about which the data have no information.
    pub(crate) fn moment_variances(&self) -> Vec<f64> {
        self.variances.clone()
    }

    /// The pairs, larger index first, whose correlation ended at its limit.
    pub(crate) fn extreme_pairs(&self) -> &[(usize, usize)] {
        &self.extreme_pairs
    }
}
