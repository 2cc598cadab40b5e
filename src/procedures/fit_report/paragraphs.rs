//! The methods paragraph and the results paragraph of a write-up.

use super::method::{self, ModelKind};
use super::wording::pluralize;
use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::fit_index::Version;
use crate::procedures::cutoffs::{Cutoffs, ExactFit, ExactFitMethod};
use crate::report::table::{Cell, format_pvalue_relation};

/// Describes the analysis in the past tense, as the methods section of a paper does.
pub(super) fn write_methods_paragraph(fit: &Fit, cutoffs: Option<&Cutoffs>) -> String {
    let model = match ModelKind::from_fit(fit) {
        ModelKind::Confirmatory => "a confirmatory factor model",
        ModelKind::Exploratory => "an exploratory structural equation model (Asparouhov and Muthén, 2009)",
        ModelKind::Structural => "a structural equation model",
        ModelKind::Path => "a path model",
        ModelKind::Custom => "a custom model",
    };
    let mut sentences = vec![format!(
        "We fitted {model} with {} ({}) to {}",
        method::describe_model_size(fit),
        method::describe_degrees_of_freedom(fit),
        method::describe_data(fit)
    )];
    sentences.extend(
        super::levels::describe_clusters(fit).map(|clusters| format!("The model had two levels, with {clusters}")),
    );
    sentences.extend(method::describe_groups(fit).map(|groups| format!("The groups were {groups}")));
    sentences
        .extend(method::describe_sampling_design(fit).map(|design| format!("The analysis accounted for {design}")));
    sentences
        .extend(method::describe_occasions(fit).map(|occasions| format!("The repeated measures were {occasions}")));
    let dropped = fit.diagnostics().iter().filter(|diagnostic| matches!(diagnostic, Diagnostic::RowsDropped { .. }));
    sentences.extend(dropped.map(ToString::to_string));
    sentences.push(format!("Estimation was by {} ({})", method::describe_estimator(fit), fit.estimator_name()));
    sentences.extend(
        method::describe_missing_values(fit)
            .map(|(handling, extent)| format!("Missing values were handled by {handling}: {extent}")),
    );
    sentences.extend(method::describe_pooling(fit).map(|pooling| format!("We analysed {pooling}")));
    sentences
        .extend(method::describe_auxiliary_variables(fit).map(|names| format!("The auxiliary variables were {names}")));
    sentences.extend(method::describe_ordinal_items(fit).map(|items| format!("We treated as ordinal {items}")));
    sentences.extend(method::describe_defaults(fit).map(|defaults| format!("The defaults were: {defaults}")));
    sentences.extend(method::describe_factor_scale(fit).map(|scale| format!("Units were set by {scale}")));
    sentences.extend(
        method::describe_equalities(fit).map(|(across, equal)| format!("We held equal across {across} the {equal}")),
    );
    sentences
        .extend(method::describe_rotations(fit).into_iter().map(|rotation| format!("The rotation was {rotation}")));
    sentences.extend(fit.exact_fit().and_then(describe_exact_fit_method));
    sentences.extend(describe_index_version(fit).map(str::to_owned));
    sentences.extend(method::describe_convention(fit).map(|convention| format!("We used {convention}")));
    sentences.extend(cutoffs.map(|cutoffs| {
        format!(
            "The size of misfit is the unbiased SRMR over the items' mean communality (Shi, Maydeu-Olivares and \
             DiStefano, 2018). Fit indices were compared with cutoffs simulated for this model and sample size, from {} of the true model{}. \
             Method of simulation: {}",
            pluralize(cutoffs.replications, "sample"),
            match cutoffs.levels.len() {
                ..2 => String::new(),
                levels => format!(" and as many at each of {} of misfit", pluralize(levels - 1, "level")),
            },
            cutoffs.method.title(),
        )
    }));
    sentences.push(format!("The analysis was run in esem {} with seed {}", fit.crate_version(), fit.seed()));
    sentences.extend(describe_failure(fit));
    sentences.join(". ") + "."
}

/// Describes the test of exact fit, unless it is the uncalibrated chi-square test.
fn describe_exact_fit_method(test: ExactFit) -> Option<String> {
    let statistic = match (test.method, test.replications) {
        (ExactFitMethod::Studentised, _) => {
            "the studentised test of esem, a reweighted-least-squares statistic with its mean and variance estimated \
             from the rows"
        }
        (ExactFitMethod::DesignBased, _) => {
            "the design-based test of esem, a statistic with its mean and variance estimated from the weighted totals of \
             the sampling units"
        }
        (ExactFitMethod::Pooled, _) => "the F test of the pooled chi-square",
        (_, 0) => return None,
        (ExactFitMethod::ScaledChiSquare, _) => "the scaled chi-square",
        _ => "the chi-square",
    };
    let calibration = match test.replications {
        0 => String::new(),
        count => format!(", calibrated by {count} samples simulated from the fitted model"),
    };
    Some(format!("Exact fit was tested by {statistic}{calibration}"))
}

fn describe_index_version(fit: &Fit) -> Option<&'static str> {
    let test = fit.statistics().map(|statistics| statistics.test).filter(|test| test.df > 0)?;
    Some(match fit.indices()?.leading().version {
        Version::Plain => return None,
        Version::Scaled => "CFI, TLI and RMSEA were computed from the scaled statistic",
        Version::Robust if test.corrected.is_none() => {
            "CFI and TLI (Brosseau-Liard and Savalei, 2014) and RMSEA (Brosseau-Liard, Savalei and Li, 2012) are the robust versions"
        }
        Version::Robust if fit.layout().is_ordinal() => "CFI, TLI and RMSEA are the robust versions (Savalei, 2021)",
        Version::Robust => "CFI, TLI and RMSEA are the robust versions (Zhang and Savalei, 2023)",
    })
}

/// Reports non-convergence or inadmissibility, since the paragraph may be copied without the report's warnings.
fn describe_failure(fit: &Fit) -> Option<String> {
    if !fit.is_converged() {
        return Some("The estimation did not converge".to_owned());
    }
    (!fit.is_admissible()).then(|| "The solution was not admissible".to_owned())
}

/// Reports the tests and the main indices in one or two sentences, if the model has degrees of freedom.
pub(super) fn write_results_paragraph(fit: &Fit) -> Option<String> {
    let set = fit.indices()?.leading();
    let chisq = Cell::fixed(set.chisq?, 2);
    let df = set.df.filter(|&df| df > 0.0)?;
    let p = format_pvalue_relation(set.pvalue?);
    let version = if set.version == Version::Plain { String::new() } else { format!("{} ", set.version) };
    let scaled = if set.scaling_factor.is_some() { "scaled " } else { "" };
    let mut parts = vec![format!("{scaled}χ²({df}, N = {}) = {chisq}, {p}", fit.n())];
    for (name, value) in [("CFI", set.cfi), ("TLI", set.tli), ("RMSEA", set.rmsea)] {
        parts.extend(value.map(|value| format!("{version}{name} = {}", Cell::bounded(value, 3))));
    }
    let interval = set.rmsea_ci_lower.zip(set.rmsea_ci_upper);
    parts.extend(
        interval.map(|(lower, upper)| format!("90% CI {}", Cell::interval(lower, upper, 3).without_leading_zero())),
    );
    parts.extend(set.srmr.map(|value| format!("SRMR = {}", Cell::bounded(value, 3))));
    let subject = if fit.is_admissible() { "model's" } else { "inadmissible solution's" };
    let exact_fit = fit.exact_fit().filter(|&test| describe_exact_fit_method(test).is_some());
    let exact_fit = exact_fit.map(|test| format!(" The test of exact fit gave {}.", test.describe()));
    Some(format!(
        "The {subject} fit was {}.{}{}",
        parts.join(", "),
        super::levels::describe_level_fit(fit),
        exact_fit.unwrap_or_default()
    ))
}
