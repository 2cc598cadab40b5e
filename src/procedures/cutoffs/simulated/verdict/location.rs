//! Attributes a model's misfit to one source: a missing factor, cross-loadings, residual correlations or the mean
//! structure.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::MisfitSize;
use crate::analysis::{Estimate, Fit};
use crate::numeric::distribution::normal_quantile;
use crate::procedures::cutoffs::simulated::factor_probe::{FactorProbe, FactorStatistics, MAX_ADDED_FACTORS};
use crate::procedures::cutoffs::simulated::misfit_scale::FIT_CATEGORY_THRESHOLDS;

/// A source of misfit is reported if it accounts for at least this proportion.
const MIN_SOURCE_PROPORTION: f64 = 0.5;
/// The number of largest residual correlations whose proportion of the misfit is reported.
pub(super) const TOP_RESIDUAL_COUNT: usize = 3;
/// Further factors must lower the statistic by this many standard deviations more than they do under the model,
/// on the cube-root scale, where a chi-square is nearly normal.
const MIN_ADDED_FACTOR_Z: f64 = 3.0;
/// Further factors are uninformative if they remove more than this proportion even of sampling error.
const MAX_CHANCE_PROPORTION: f64 = 0.85;
/// Several factors are missing if `MAX_ADDED_FACTORS` factors remove this multiple of the proportion that they remove
/// of pure sampling error.
const MIN_RATIO_TO_CHANCE: f64 = 1.5;
/// Where the fit is close, further factors must remove this proportion, because they also fit much diffuse misfit.
const MIN_REMOVED_PROPORTION_IF_CLOSE_FIT: f64 = 0.85;
/// Misfit that further factors remove is attributed to residual correlations if the largest account for this
/// proportion of it. The loadings absorb part of a residual correlation, and spread the rest over other pairs.
const MIN_TOP_RESIDUAL_PROPORTION: f64 = 0.3;

/// The change of the model that would remove most of its misfit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MisfitSource {
    /// One or more further factors.
    MissingFactor,
    /// An ESEM with the same number of factors, which frees all loadings and the relations among the factors.
    CrossLoadings,
    /// Up to three residual correlations.
    ResidualCorrelations,
    /// Free intercepts or thresholds.
    MeanStructure,
    /// None of these.
    Diffuse,
}

/// The source of the misfit. Each proportion is of the misfit beyond sampling error, and `None` if it is not known.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MisfitLocation {
    /// The source that accounts for most of the misfit.
    pub source: MisfitSource,
    /// The proportion that an ESEM with the same number of factors removes; `None` if the model is that ESEM.
    pub esem_proportion: Option<f64>,
    /// The proportion that an ESEM with one more factor removes.
    pub one_factor_proportion: Option<f64>,
    /// The proportion that an ESEM with two more factors removes.
    pub two_factor_proportion: Option<f64>,
    /// The proportion that the three largest residual correlations account for.
    pub residual_proportion: Option<f64>,
}

/// The sample covariance of two variables minus the fitted one, over their sample standard deviations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ResidualCorrelation {
    /// The group's label, or `None` in an analysis of one group.
    pub group: Option<String>,
    /// The two variables.
    pub items: [String; 2],
    /// The residual, with the standard error of its z-test.
    pub estimate: Estimate,
}

/// Lists the residuals that the model leaves free to vary, largest first.
pub(super) fn list_residual_correlations(fit: &Fit) -> Vec<ResidualCorrelation> {
    let mut correlations = Vec::new();
    let groups = fit.get_residual_analysis().into_iter().flat_map(|analysis| &analysis.groups);
    for (residuals, group) in groups.zip(fit.groups()) {
        let names = &residuals.values.rows;
        for j in 0..names.len() {
            for i in (j + 1..names.len()).filter(|&i| residuals.standard_errors.values[(i, j)] > 0.0) {
                correlations.push(ResidualCorrelation {
                    group: group.label().map(str::to_owned),
                    items: [names[j].clone(), names[i].clone()],
                    estimate: Estimate::new(
                        residuals.values.values[(i, j)],
                        Some(residuals.standard_errors.values[(i, j)]),
                    ),
                });
            }
        }
    }
    correlations.sort_by(|a, b| b.estimate.value.abs().total_cmp(&a.estimate.value.abs()));
    correlations
}

/// The proportions of the misfit that unrestricted models remove.
#[derive(Default)]
struct FactorEvidence {
    /// With 0, 1 and 2 more factors.
    removed: [Option<f64>; MAX_ADDED_FACTORS + 1],
    is_factor_missing: bool,
}

/// The effect of further factors on the misfit of an ESEM with the model's number of factors.
struct FactorGain {
    /// The reduction of the statistic, beyond sampling error.
    gain: f64,
    /// The proportion that they remove of sampling error, and so of diffuse misfit.
    chance_proportion: f64,
}

/// Compares the `observed` statistics with those of samples `simulated` from the model.
fn compute_factor_evidence(
    probe: &FactorProbe,
    observed: &FactorStatistics,
    simulated: &[FactorStatistics],
    residual_proportion: f64,
) -> Option<FactorEvidence> {
    let count = simulated.len() as f64;
    let compute_null_mean = |value: &dyn Fn(&FactorStatistics) -> Option<f64>| {
        Some(simulated.iter().map(value).sum::<Option<f64>>()? / count).filter(|mean| mean.is_finite())
    };
    let model_excess =
        Some(observed.model - compute_null_mean(&|sample| Some(sample.model))?).filter(|&excess| excess > 0.0)?;
    let unrestricted_mean = compute_null_mean(&|sample| sample.unrestricted[0])?;
    // The remaining misfit: a statistic minus its mean if that model is true.
    let compute_excess = |added_count: usize| {
        let expected = unrestricted_mean * probe.compute_df(added_count) as f64 / probe.compute_df(0) as f64;
        Some((observed.unrestricted[added_count]? - expected).clamp(0.0, model_excess))
    };
    let removed = std::array::from_fn(|added_count| Some(1.0 - compute_excess(added_count)? / model_excess));

    let compute_significant_gain = |added_count: usize| {
        let compute_reduction =
            |sample: &FactorStatistics| Some(sample.unrestricted[0]? - sample.unrestricted[added_count]?);
        let mean_reduction = compute_null_mean(&compute_reduction)?;
        let cube_root_mean = compute_null_mean(&|sample| Some(compute_reduction(sample)?.cbrt()))?;
        let cube_root_sd =
            compute_null_mean(&|sample| Some((compute_reduction(sample)?.cbrt() - cube_root_mean).powi(2)))?.sqrt();
        let chance_proportion = mean_reduction / unrestricted_mean;
        let gain = compute_excess(0)? - compute_excess(added_count)?;
        let is_significant = compute_reduction(observed)?.cbrt() > cube_root_mean + MIN_ADDED_FACTOR_Z * cube_root_sd;
        (is_significant && chance_proportion <= MAX_CHANCE_PROPORTION).then_some(FactorGain { gain, chance_proportion })
    };
    let is_factor_missing = (1..=MAX_ADDED_FACTORS).any(|added_count| {
        let Some(FactorGain { gain, chance_proportion }) = compute_significant_gain(added_count) else { return false };
        let Some(excess) = compute_excess(0) else { return false };
        let removes_most =
            gain >= chance_proportion.midpoint(1.0) * excess && gain >= MIN_SOURCE_PROPORTION * model_excess;
        // If many factors are missing, the added ones remove only part of the misfit. So they would with scattered residual
        // correlations, but then the largest of those account for as much.
        let removes_part = added_count == MAX_ADDED_FACTORS
            && gain >= MIN_RATIO_TO_CHANCE * chance_proportion * excess
            && MIN_SOURCE_PROPORTION * gain >= residual_proportion * model_excess;
        removes_most || removes_part
    });
    Some(FactorEvidence { removed, is_factor_missing })
}

/// Returns the proportion of the squared residuals, beyond sampling error, that the largest few account for.
///
/// Even without misfit the largest are large, so each is reduced by the expected square at its rank.
fn compute_residual_proportion(residuals: &[ResidualCorrelation]) -> Option<f64> {
    let compute_excess = |residual: &ResidualCorrelation, expected_z: f64| {
        residual.estimate.value.powi(2) - (expected_z * residual.estimate.standard_error.unwrap_or(0.0)).powi(2)
    };
    let total: f64 = residuals.iter().map(|residual| compute_excess(residual, 1.0)).sum();
    let largest = residuals.iter().take(TOP_RESIDUAL_COUNT).enumerate().map(|(rank, residual)| {
        let tail = (rank + 1) as f64 / (residuals.len() + 1) as f64;
        compute_excess(residual, normal_quantile(0.5 * tail)).max(0.0)
    });
    (total > 0.0).then(|| (largest.sum::<f64>() / total).min(1.0))
}

/// Locates the misfit of a model whose exact fit is rejected.
pub(super) fn locate_misfit(
    fit: &Fit,
    size: Option<&MisfitSize>,
    residuals: &[ResidualCorrelation],
    probe: Option<&FactorProbe>,
    simulated: &[FactorStatistics],
) -> Option<MisfitLocation> {
    let residual_proportion = compute_residual_proportion(residuals);
    let top_residual_proportion = residual_proportion.unwrap_or(0.0);
    let factor_evidence = probe.and_then(|probe| {
        compute_factor_evidence(
            probe,
            &probe.compute_statistics(fit.statistics()?)?,
            simulated,
            top_residual_proportion,
        )
    });
    let FactorEvidence { removed, is_factor_missing } = factor_evidence.unwrap_or_default();
    let esem_proportion = if probe.is_some_and(FactorProbe::is_unrestricted) { None } else { removed[0] };
    let cross_loading_proportion = esem_proportion.unwrap_or(0.0);
    // An omitted factor of three items leaves residual correlations among exactly those three.
    let top_residual_items: HashSet<&String> =
        residuals.iter().take(TOP_RESIDUAL_COUNT).flat_map(|pair| &pair.items).collect();
    let is_among_three_items = top_residual_items.len() == TOP_RESIDUAL_COUNT;
    let is_among_four_items = top_residual_items.len() == TOP_RESIDUAL_COUNT + 1;
    let min_top_residual_proportion =
        if is_factor_missing && !is_among_four_items { MIN_TOP_RESIDUAL_PROPORTION } else { MIN_SOURCE_PROPORTION };
    let is_close_fit = size.is_some_and(|size| size.size <= FIT_CATEGORY_THRESHOLDS[0].0);
    let removes_enough_misfit =
        !is_close_fit || removed.iter().flatten().any(|&proportion| proportion >= MIN_REMOVED_PROPORTION_IF_CLOSE_FIT);

    let source = if size.is_some_and(|size| size.mean_structure_proportion >= MIN_SOURCE_PROPORTION) {
        MisfitSource::MeanStructure
    } else if cross_loading_proportion >= MIN_SOURCE_PROPORTION.max(top_residual_proportion) {
        MisfitSource::CrossLoadings
    } else if is_factor_missing
        && removes_enough_misfit
        && (top_residual_proportion < min_top_residual_proportion || is_among_three_items)
    {
        MisfitSource::MissingFactor
    } else if top_residual_proportion >= min_top_residual_proportion {
        MisfitSource::ResidualCorrelations
    } else if removed[0].is_some() || residual_proportion.is_some() {
        MisfitSource::Diffuse
    } else {
        return None;
    };
    Some(MisfitLocation {
        source,
        esem_proportion,
        one_factor_proportion: removed[1],
        two_factor_proportion: removed[2],
        residual_proportion,
    })
}
