//! Writes the prose summary of an assessment of model fit: the category of fit (`Verdict`), the test of exact fit,
//! and the size and source of the misfit. Numbers are formatted by `Cell::bounded`, which omits the leading zero.

use super::location::TOP_RESIDUAL_COUNT;
use super::{Assessment, MisfitLocation, MisfitSize, MisfitSource, ResidualCorrelation, Verdict};
use crate::procedures::cutoffs::simulated::misfit_scale::FIT_CATEGORY_THRESHOLDS;
use crate::procedures::cutoffs::simulated::report::join_nonempty;
use crate::report::table::Cell;

/// A residual correlation is listed as a cause of misfit if its absolute z statistic exceeds this.
const MIN_REPORTED_RESIDUAL_Z: f64 = 3.0;

pub(super) fn format_summary(assessment: &Assessment) -> String {
    let mut sentences = Vec::new();
    if !assessment.is_admissible {
        sentences.push("The solution is not admissible, and no degree of fit makes up for that.".to_owned());
    }
    sentences.push(describe_fit_category(assessment));
    sentences.push(describe_exact_fit(assessment));
    sentences.push(describe_misfit_size(assessment));
    sentences.extend(assessment.location.map(|location| describe_misfit_source(assessment, &location)));
    sentences.join(" ")
}

fn is_exact_fit_rejected(assessment: &Assessment) -> bool {
    assessment.exact_fit.pvalue <= assessment.cutoffs.alpha
}

fn describe_fit_category(assessment: &Assessment) -> String {
    let lacks_factor = assessment.location.is_some_and(|location| location.source == MisfitSource::MissingFactor);
    match assessment.verdict {
        Verdict::Consistent => "The data are consistent with exact fit.".to_owned(),
        Verdict::Inconclusive => "These data cannot decide whether the model fits.".to_owned(),
        Verdict::Approximate { level } if lacks_factor => {
            format!(
                "The model lacks a factor, although its fit is {} on average.",
                FIT_CATEGORY_THRESHOLDS[level - 1].1
            )
        }
        Verdict::Approximate { level } => {
            format!("The fit is {}, but not exact.", FIT_CATEGORY_THRESHOLDS[level - 1].1)
        }
        Verdict::Poor if lacks_factor => "The model fits poorly, and lacks a factor.".to_owned(),
        Verdict::Poor => "The model fits poorly.".to_owned(),
        Verdict::Inexact => "The model does not fit exactly.".to_owned(),
    }
}

fn describe_exact_fit(assessment: &Assessment) -> String {
    let test = assessment.exact_fit;
    let alpha = assessment.cutoffs.alpha;
    let decision = if is_exact_fit_rejected(assessment) { "rejected" } else { "not rejected" };
    let monte_carlo_error = (alpha * (1.0 - alpha) / test.replications as f64).sqrt();
    let caveat = if is_exact_fit_rejected(assessment) && test.is_outlier_sensitive {
        ", but with so few rows for the model a few outlying ones can cause that; inspect them, or collect more data"
    } else if test.replications > 0 && (test.pvalue - alpha).abs() < 2.0 * monte_carlo_error {
        ", though that decision is within the Monte Carlo error"
    } else {
        ""
    };
    format!("Exact fit is {decision} ({}){caveat}.", test.describe())
}

fn describe_misfit_size(assessment: &Assessment) -> String {
    let Some(misfit) = assessment.misfit else {
        return "The size of the misfit cannot be estimated, since that needs factors and an SRMR.".to_owned();
    };
    let interval = Cell::interval(misfit.ci_lower, misfit.ci_upper, 3).without_leading_zero();
    let estimate = format!("The size of the misfit is {}, 90% CI {interval}", Cell::bounded(misfit.size, 3));
    match assessment.verdict {
        Verdict::Consistent => format!("{estimate}, which excludes poor fit."),
        Verdict::Inconclusive if !is_exact_fit_rejected(assessment) => {
            format!("{estimate}, which does not exclude poor fit.")
        }
        _ => match list_other_categories(&misfit) {
            Some(categories) => format!("{estimate}, so {categories} fit is not excluded."),
            None => format!("{estimate}."),
        },
    }
}

/// Lists the categories of fit that the confidence interval reaches, other than that of the estimate.
fn list_other_categories(misfit: &MisfitSize) -> Option<String> {
    let categorise = |size: f64| FIT_CATEGORY_THRESHOLDS.iter().take_while(|&&(bound, _)| size > bound).count();
    let categories = categorise(misfit.ci_lower)..=categorise(misfit.ci_upper);
    let other_categories = categories.filter(|&category| category != categorise(misfit.size));
    let names: Vec<&str> = other_categories
        .map(|category| FIT_CATEGORY_THRESHOLDS.get(category).map_or("poor", |&(_, name)| name))
        .collect();
    (!names.is_empty()).then(|| names.join(" or "))
}

fn describe_misfit_source(assessment: &Assessment, location: &MisfitLocation) -> String {
    let format_percent = |proportion: Option<f64>| Cell::percent(proportion, 0).to_string();
    let describe_added_factors = || {
        let two_factor_text =
            location.two_factor_proportion.map(|two| format!(", and one with two more {}", format_percent(Some(two))));
        let one_factor_text = format_percent(location.one_factor_proportion);
        format!("An ESEM with one more factor removes {one_factor_text} of it{}.", two_factor_text.unwrap_or_default())
    };
    match location.source {
        MisfitSource::MissingFactor => describe_added_factors(),
        MisfitSource::CrossLoadings => format!(
            "It lies in cross-loadings or other restrictions on the factors: an ESEM with as many factors removes {}.",
            format_percent(location.esem_proportion)
        ),
        MisfitSource::ResidualCorrelations => {
            let largest = assessment.residuals.iter().take(TOP_RESIDUAL_COUNT);
            let significant =
                largest.filter(|residual| residual.estimate.z().is_some_and(|z| z.abs() > MIN_REPORTED_RESIDUAL_Z));
            let pairs = join_nonempty(significant.map(format_pair)).map(|pairs| format!(" ({pairs})"));
            format!(
                "It is local: the three largest residual correlations hold {} of it{}.",
                format_percent(location.residual_proportion),
                pairs.unwrap_or_default()
            )
        }
        MisfitSource::MeanStructure => format!(
            "It lies in the restrictions on intercepts, thresholds or means, which hold {} of it.",
            format_percent(assessment.misfit.map(|misfit| misfit.mean_structure_proportion))
        ),
        MisfitSource::Diffuse if location.one_factor_proportion.is_some_and(|proportion| proportion >= 0.5) => {
            format!("No single change accounts for it. {}", describe_added_factors())
        }
        MisfitSource::Diffuse => "It is diffuse: no single change removes most of it.".to_owned(),
    }
}

/// Formats a residual's variables in model syntax, with its group.
pub(super) fn format_pair(residual: &ResidualCorrelation) -> String {
    let [first, second] = &residual.items;
    format!("{first} ~~ {second}{}", crate::base::text::format_group_suffix(&residual.group))
}
