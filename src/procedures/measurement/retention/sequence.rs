//! Exploratory models with increasing factor counts, and the retention rules that use their fit.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::analysis::{Analysis, Prepared};
use crate::base::error::Result;
use crate::base::limits;
use crate::data::sample::{Sample, SampleSet};
use crate::fit_index::{FitIndices, Version};
use crate::model::spec::Spec;
use crate::moments::{Family, FitStatistics};

const ALPHA: f64 = 0.05;
const CLOSE_RMSEA: f64 = 0.05;
/// BIC has passed its minimum once this many later models have not improved on it.
const MODELS_PAST_MIN_BIC: usize = 2;
/// The number of extraction starts, unless the analysis sets it. Models with too many factors have local minima.
const DEFAULT_STARTS: usize = 20;

/// The exploratory model with some number of factors. The statistics are those that suit the estimator, and `None`
/// if it did not converge.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TriedModel {
    /// The number of factors.
    pub factors: usize,
    /// The degrees of freedom.
    pub df: usize,
    /// Whether a minimum was reached.
    pub converged: bool,
    /// Whether a residual variance is zero or negative.
    pub heywood: bool,
    /// The test statistic.
    pub chisq: Option<f64>,
    /// Its p-value.
    pub pvalue: Option<f64>,
    /// The root mean square error of approximation.
    pub rmsea: Option<f64>,
    /// The lower end of its 90% interval.
    pub rmsea_ci_lower: Option<f64>,
    /// The comparative fit index.
    pub cfi: Option<f64>,
    /// T − df·ln N. T is the likelihood ratio or, under least squares, `chisq`.
    pub bic: Option<f64>,
    /// The gain in CFI per degree of freedom before this model over that after it, if it is an inner point of the
    /// convex hull. It is also `None` where nothing is gained after it, which makes the ratio infinite.
    pub hull_ratio: Option<f64>,
}

impl TriedModel {
    fn new(factors: usize, statistics: &FitStatistics, version: Version, heywood: bool) -> Self {
        let indices = FitIndices::new(statistics);
        let df = statistics.test.df;
        let set = indices.set(version).unwrap_or(indices.leading());
        let statistic = if statistics.family == Family::Likelihood { indices.plain.chisq } else { set.chisq };
        Self {
            factors,
            df,
            converged: true,
            heywood,
            chisq: set.chisq,
            pvalue: set.pvalue,
            rmsea: set.rmsea,
            rmsea_ci_lower: set.rmsea_ci_lower,
            cfi: if factors == 0 { Some(0.0) } else { set.cfi },
            bic: statistic.map(|statistic| statistic - df as f64 * (statistics.n() as f64).ln()),
            hull_ratio: None,
        }
    }
}

/// Fits 0 to `min_factors` factors, and then more until every rule has selected a count, up to `max_factors`.
pub(super) fn fit_models(
    sample: &Sample,
    analysis: &Analysis,
    min_factors: usize,
    max_factors: usize,
) -> Result<Vec<TriedModel>> {
    let layout = sample.layout();
    let items = layout.variables();
    let compute_df = |m: usize| {
        ((items.len() - m).pow(2).checked_sub(items.len() + m + 2 * layout.unobserved_pairs().len()))
            .map(|doubled_df| doubled_df / 2)
    };
    let create_unfitted_model =
        |factors| Some(TriedModel { factors, df: compute_df(factors)?, ..TriedModel::default() });
    let mut analysis = analysis.clone();
    analysis.settings.starts.get_or_insert(DEFAULT_STARTS);
    analysis.rotations = Default::default();
    let sample_set =
        Arc::new(SampleSet { samples: vec![sample.clone()], diagnostics: Vec::new(), source_rows: Vec::new() });

    let mut models: Vec<TriedModel> = create_unfitted_model(0).into_iter().collect();
    // All models use the first one's statistic type (unscaled, scaled or robust), so that they are comparable.
    let mut first_version = None;
    for unfitted_model in (1..=max_factors.min(limits::FACTORS)).map_while(create_unfitted_model) {
        let factors = unfitted_model.factors;
        if factors > min_factors && is_search_complete(&models) {
            break;
        }
        let spec = Spec::efa(factors, items);
        let prepared = Prepared::from_selection(analysis.clone().with_spec(spec), Arc::clone(&sample_set))?;
        let mut workspace = prepared.workspace();
        let refit = workspace.refit(prepared.samples())?;
        let Some(statistics) = refit.statistics() else {
            models.push(unfitted_model);
            continue;
        };
        let version = *first_version.get_or_insert_with(|| Version::leading(statistics));
        if !models[0].converged
            && let Some(test) = statistics.baseline
        {
            models[0] = TriedModel::new(0, &FitStatistics { test, ..statistics.clone() }, version, false);
        }
        models.push(TriedModel::new(factors, statistics, version, refit.is_heywood_case()));
    }
    Ok(models)
}

fn is_search_complete(models: &[TriedModel]) -> bool {
    // If several consecutive models fail, or the estimator has no test, further models cannot decide a rule.
    let has_repeated_failures = models.len() > MODELS_PAST_MIN_BIC
        && models.iter().rev().take(MODELS_PAST_MIN_BIC + 1).all(|model| !model.converged);
    let has_test = models.iter().any(|model| model.pvalue.is_some());
    has_repeated_failures
        || (select_by_chi_square(models).is_some() || !has_test)
            && select_by_rmsea(models).is_some()
            && find_min_bic(models).is_some_and(|best| best + MODELS_PAST_MIN_BIC < models.len())
}

pub(super) fn select_by_chi_square(models: &[TriedModel]) -> Option<usize> {
    models.iter().position(|model| model.pvalue.is_some_and(|p| p > ALPHA))
}

pub(super) fn select_by_rmsea(models: &[TriedModel]) -> Option<usize> {
    models.iter().position(|model| model.rmsea_ci_lower.is_some_and(|bound| bound < CLOSE_RMSEA))
}

fn find_min_bic(models: &[TriedModel]) -> Option<usize> {
    let scored = models.iter().filter_map(|model| Some((model.factors, model.bic?)));
    scored.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(factors, _)| factors)
}

/// Returns `None` if BIC is still decreasing and the degrees of freedom allow another factor.
pub(super) fn select_by_bic(models: &[TriedModel]) -> Option<usize> {
    // The factor after m costs p − m degrees of freedom, so the first costs p.
    let compute_next_df_decrease = |best: usize| Some((models[0].df - models.get(1)?.df).saturating_sub(best));
    find_min_bic(models).filter(|&best| {
        models[best + 1..].iter().any(|model| model.bic.is_some())
            || compute_next_df_decrease(best).is_some_and(|df_decrease| df_decrease > models[best].df)
    })
}
