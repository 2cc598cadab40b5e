//! Phrases that describe a fit's model, data and method, for the report's first section and the methods paragraph.

use super::wording::pluralize;
use crate::analysis::{BlockRotation, Fit, GroupFit, Method, ParameterEstimate};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{format_group_suffix, format_name_list, join_with_and};
use crate::data::sample::Missing;
use crate::model::spec::Op;
use crate::model::{Defaults, FactorScale, Parameterization};
use crate::moments::{Convention, Family};
use crate::report::Report;
use crate::report::table::Cell;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ModelKind {
    Confirmatory,
    Exploratory,
    Structural,
    Path,
    Custom,
}

impl ModelKind {
    pub fn from_fit(fit: &Fit) -> Self {
        let Some(spec) = fit.spec() else { return Self::Custom };
        if !spec.blocks().is_empty() {
            Self::Exploratory
        } else if spec.factors().is_empty() {
            Self::Path
        } else if spec.statements().iter().any(|statement| statement.term.op == Op::Regression) {
            Self::Structural
        } else {
            Self::Confirmatory
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Confirmatory => "Confirmatory factor analysis",
            Self::Exploratory => "Exploratory structural equation model",
            Self::Structural => "Structural equation model",
            Self::Path => "Path model",
            Self::Custom => "Custom model",
        }
    }
}

pub(super) fn build_section(fit: &Fit) -> Report {
    let mut facts = vec![
        ("Estimator", format!("{}: {}", fit.estimator_name(), describe_estimator(fit))),
        ("Data", describe_data(fit)),
    ];
    facts.extend(describe_sampling_design(fit).map(|text| ("Sampling design", text)));
    facts.extend(super::levels::describe_clusters(fit).map(|text| ("Level 2", text)));
    facts.extend(describe_groups(fit).map(|text| ("Groups", text)));
    facts.extend(describe_occasions(fit).map(|text| ("Occasions", text)));
    facts.extend(
        describe_missing_values(fit).map(|(handling, extent)| ("Missing values", format!("{handling}; {extent}"))),
    );
    facts.extend(describe_pooling(fit).map(|text| ("Imputation", text)));
    facts.extend(describe_auxiliary_variables(fit).map(|text| ("Auxiliary variables", text)));
    facts.extend(describe_ordinal_items(fit).map(|text| ("Ordinal items", text)));
    facts.push(("Model", format!("{}; {}", describe_model_size(fit), describe_degrees_of_freedom(fit))));
    facts.extend(describe_defaults(fit).map(|text| ("Defaults", text)));
    facts.extend(describe_factor_scale(fit).map(|text| ("Factor scale", text)));
    let equal = describe_equalities(fit).map(|(across, text)| (format!("Equal in all {across}"), text));
    facts.extend(equal.iter().map(|(name, text)| (name.as_str(), text.clone())));
    facts.extend(describe_rotations(fit).into_iter().map(|text| ("Rotation", text)));
    facts.extend(describe_convention(fit).map(|text| ("Convention", text.to_owned())));
    Report::new("Data and method").facts(facts.into_iter().map(|(name, text)| [name.to_owned(), text]))
}

pub(super) fn describe_estimator(fit: &Fit) -> String {
    let (fitted, errors) = match fit.method() {
        Some(Method::Ml) => ("maximum likelihood", ""),
        Some(Method::Mlm) => ("maximum likelihood", " with sandwich standard errors and the Satorra-Bentler test"),
        Some(Method::Mlr) => ("maximum likelihood", " with Huber-White standard errors and the Yuan-Bentler test"),
        Some(Method::Gls) => ("generalised least squares", ""),
        Some(Method::Wls) => ("weighted least squares", ""),
        Some(Method::Dwls | Method::Wlsmv) => ("diagonally weighted least squares", ADJUSTED_TEST_PHRASE),
        Some(Method::Uls | Method::Ulsmv) => ("unweighted least squares", ADJUSTED_TEST_PHRASE),
        None => (
            "a custom estimator",
            if fit.unchecked_statistics().test.scaling.is_some() { ADJUSTED_TEST_PHRASE } else { "" },
        ),
    };
    format!("{fitted}{errors}")
}

const ADJUSTED_TEST_PHRASE: &str = " with sandwich standard errors and a mean-and-variance adjusted test";

pub(super) fn describe_data(fit: &Fit) -> String {
    if !fit.groups()[0].had_rows() {
        return format!("the summary statistics of {}", pluralize(fit.n(), "case"));
    }
    let count_dropped =
        |diagnostic: &Diagnostic| if let Diagnostic::RowsDropped { count, .. } = diagnostic { *count } else { 0 };
    match fit.diagnostics().iter().map(count_dropped).fold(0, usize::saturating_add) {
        0 => format!("all {}", pluralize(fit.n(), "row")),
        dropped => format!("{} ({dropped} more left out)", pluralize(fit.n(), "row")),
    }
}

/// Describes the clusters, strata and weights of a complex sample, each with its column.
pub(super) fn describe_sampling_design(fit: &Fit) -> Option<String> {
    let design = fit.sampling_design()?;
    let columns = fit.settings().design_columns();
    let strata = if design.stratum_count == 1 { "stratum" } else { "strata" };
    let parts = [
        columns.cluster.map(|column| format!("{} clusters ({column})", design.cluster_count)),
        columns.strata.map(|column| format!("{} {strata} ({column})", design.stratum_count)),
        columns
            .weights
            .map(|column| format!("sampling weights ({column}; Kish's effective size {:.0})", design.effective_size)),
    ];
    Some(join_with_and(&parts.into_iter().flatten().collect::<Vec<_>>()))
}

pub(super) fn describe_groups(fit: &Fit) -> Option<String> {
    let sizes = fit.groups().iter().enumerate().filter_map(|(index, group)| {
        let role = if index == 0 { "the reference group, " } else { "" };
        Some(format!("{} ({role}n = {})", group.label()?, group.n()))
    });
    let column_phrase = fit.settings().group.as_ref().map_or_default(|column| format!(", by {column}"));
    (fit.groups().len() > 1).then(|| format!("{}{column_phrase}", join_with_and(&sizes.collect::<Vec<_>>())))
}

/// Describes the repeated factors or blocks, and whether their items' residuals correlate.
pub(super) fn describe_occasions(fit: &Fit) -> Option<String> {
    let options = &fit.settings().model;
    let measures: Vec<String> = options.repeated.iter().map(|names| join_with_and(names)).collect();
    let residuals = if options.uncorrelated_repeats { "uncorrelated unless written" } else { "correlated" };
    (!measures.is_empty()).then(|| format!("{}, with each item's residuals {residuals}", measures.join("; ")))
}

/// Describes the handling of missing values in the rows that were used, and their extent.
pub(super) fn describe_missing_values(fit: &Fit) -> Option<(&'static str, String)> {
    let incomplete = fit.groups().iter().filter_map(|group| Some((group, group.coverage()?)));
    let (group, lowest) = incomplete.min_by(|a, b| a.1.lowest.total_cmp(&b.1.lowest))?;
    let sum_over_groups = |count: fn(&GroupFit) -> usize| fit.groups().iter().map(count).fold(0, usize::saturating_add);
    let complete = sum_over_groups(|group| group.coverage().map_or(group.n(), |coverage| coverage.complete_rows));
    let patterns = sum_over_groups(|group| group.coverage().map_or(1, |coverage| coverage.patterns));
    let [first, second] = &lowest.lowest_pair;
    let extent = format!(
        "{}, {}{}, lowest coverage {} ({first} with {second}{})",
        pluralize(complete, "complete row"),
        pluralize(patterns, "pattern"),
        if fit.groups().len() > 1 { " over the groups" } else { "" },
        Cell::percent(lowest.lowest, 1),
        format_group_suffix(&group.label().map(str::to_owned)),
    );
    let handling = match fit.settings().missing {
        Some(Missing::Impute) => {
            "multiple imputation from a multivariate probit model, with the thresholds and correlations pooled before \
             the fit"
        }
        _ if fit.layout().is_ordinal() => "pairwise deletion",
        _ => "full-information maximum likelihood",
    };
    Some((handling, extent))
}

/// Describes the imputed tables and the rules by which their results are pooled.
pub(super) fn describe_pooling(fit: &Fit) -> Option<String> {
    let pooling = fit.pooling()?;
    let matching = if fit.rotations().is_empty() { "" } else { " after each was rotated and its factors matched" };
    Some(format!(
        "{} imputed tables, pooled{matching}: the estimates by Rubin's rules with t tests, and χ² by {}",
        pooling.tables().len(),
        pooling.test().rule
    ))
}

pub(super) fn describe_auxiliary_variables(fit: &Fit) -> Option<String> {
    let names = fit.auxiliary_variables();
    (!names.is_empty())
        .then(|| format!("{}, as saturated correlates that count among the free parameters", join_with_and(names)))
}

/// Describes the ordinal items and the constraints that identify their latent responses.
pub(super) fn describe_ordinal_items(fit: &Fit) -> Option<String> {
    let layout = fit.layout();
    let settings = fit.settings();
    let counts = || layout.threshold_counts().iter().filter(|&&count| count > 0).map(|count| count + 1);
    let min_count = counts().min()?;
    let max_count = counts().max()?;
    let categories = if min_count == max_count { max_count.to_string() } else { format!("{min_count} to {max_count}") };
    let items = match counts().count() {
        all if all == layout.variables().len() => format!("all {all} items"),
        _ => format_name_list(&settings.ordered),
    };
    let (unit, unit_op) = match settings.model.parameterization {
        Parameterization::Delta => ("scale factor", Op::Scale),
        Parameterization::Theta => ("residual variance", Op::Covariance),
    };
    let count_free = |op: Op| {
        let rows = fit.groups().iter().flat_map(|group| group.parameters()).filter(|row| row.free && row.term.op == op);
        rows.filter(|row| {
            settings.ordered.contains(&row.term.lhs) && (op == Op::Intercept || row.term.lhs == row.term.rhs)
        })
        .count()
    };
    let freed: Vec<String> = [(count_free(Op::Intercept), "intercept"), (count_free(unit_op), unit)]
        .into_iter()
        .filter(|&(count, _)| count > 0)
        .map(|(count, noun)| pluralize(count, noun))
        .collect();
    let is_freed = |row: &ParameterEstimate| {
        let is_location_or_unit =
            row.term.op == Op::Intercept || (row.term.op == unit_op && row.term.lhs == row.term.rhs);
        row.free && is_location_or_unit && settings.ordered.contains(&row.term.lhs)
    };
    let exceptions = if freed.is_empty() {
        String::new()
    } else if fit.groups()[0].parameters().iter().any(is_freed) {
        format!(", but for {} that the model frees", join_with_and(&freed))
    } else {
        format!(", but for {} estimated after the first group", join_with_and(&freed))
    };
    Some(format!(
        "{items}, with {categories} categories, in the {} parameterization: each latent response has intercept 0 and \
         {unit} 1{exceptions}",
        settings.model.parameterization
    ))
}

pub(super) fn describe_model_size(fit: &Fit) -> String {
    let layout = fit.layout();
    let count = layout.variables().len() + layout.conditioned_on().len() - layout.list_split_variables().len();
    let variables = pluralize(count, "observed variable");
    match fit.groups()[0].factor_covariances().rows.len() {
        0 => variables,
        factors => format!("{} and {variables}", pluralize(factors, "factor")),
    }
}

pub(super) fn describe_degrees_of_freedom(fit: &Fit) -> String {
    let statistics = fit.unchecked_statistics();
    format!("{}, df = {}", pluralize(statistics.free_parameters, "free parameter"), statistics.test.df)
}

/// Describes the default parameters that were added to the model, unless they are the standard ones.
pub(super) fn describe_defaults(fit: &Fit) -> Option<String> {
    let options = &fit.settings().model;
    let defaults = match options.defaults {
        Defaults::Sem => None,
        Defaults::Growth => Some("factor means free and intercepts of observed variables 0"),
        Defaults::None => Some("variances and covariances 0, and no loading fixed"),
    };
    let phrases: Vec<&str> =
        defaults.into_iter().chain(options.uncorrelated_factors.then_some("factors uncorrelated")).collect();
    (!phrases.is_empty()).then(|| format!("{}, unless the model specifies otherwise", phrases.join("; ")))
}

/// Describes the constraints that scale the confirmatory factors, inferred from the first group's estimates.
pub(super) fn describe_factor_scale(fit: &Fit) -> Option<String> {
    let spec = fit.spec()?;
    let rows = fit.groups()[0].parameters();
    let is_exploratory =
        |factor: &str| spec.blocks().iter().any(|block| block.factors.iter().any(|name| name == factor));
    let scale = |factor: &str| {
        let fixed = || rows.iter().filter(|row| row.term.lhs == factor && !row.free && row.estimate.value != 0.0);
        let has_marker = fixed().any(|row| row.term.op == Op::Loading);
        let has_unit_variance =
            fixed().any(|row| row.term.op == Op::Covariance && row.term.rhs == factor && row.estimate.value == 1.0);
        has_marker.then_some(FactorScale::Marker).or(has_unit_variance.then_some(FactorScale::UnitVariance))
    };
    let scales: Vec<_> = spec.factors().into_iter().filter(|factor| !is_exploratory(factor)).map(scale).collect();
    let first = *scales.first()?;
    let is_uniform = scales.iter().all(|&scale| scale == first);
    let text = match first {
        Some(FactorScale::Marker) if is_uniform => "a fixed loading on each",
        Some(FactorScale::UnitVariance) if is_uniform => "a (residual) variance of 1 for each",
        _ => "the model's own constraints on each",
    };
    Some(format!("{text} {}factor", if spec.blocks().is_empty() { "" } else { "confirmatory " }))
}

/// Describes whether the equality constraints apply across groups or occasions, and the parameters they apply to.
pub(super) fn describe_equalities(fit: &Fit) -> Option<(&'static str, String)> {
    let options = &fit.settings().model;
    let classes = join_with_and(&options.equal);
    let partial = join_with_and(&options.partial);
    let text = if partial.is_empty() { classes } else { format!("{classes}, except {partial}") };
    let across = match (fit.groups().len() > 1, !options.repeated.is_empty()) {
        (true, true) => "groups and occasions",
        (true, false) => "groups",
        (false, true) => "occasions",
        (false, false) => return None,
    };
    (!options.equal.is_empty()).then_some((across, text))
}

/// Returns the rotations of blocks with more than one factor.
fn filter_multifactor_rotations(fit: &Fit) -> impl Iterator<Item = &BlockRotation> {
    fit.rotations().iter().filter(|rotation| rotation.factors.len() > 1)
}

/// Describes each block's rotation, with the number of starts that reached the best solution in each group.
pub(super) fn describe_rotations(fit: &Fit) -> Vec<String> {
    let mut blocks: Vec<Vec<&BlockRotation>> = Vec::new();
    for rotation in filter_multifactor_rotations(fit) {
        match blocks.iter_mut().find(|block| block[0].block == rotation.block) {
            Some(block) => block.push(rotation),
            None => blocks.push(vec![rotation]),
        }
    }
    let describe_block = |block: &Vec<&BlockRotation>| {
        let described = block[0].method.to_string();
        let mut text = described.split(", at least").next().unwrap_or_default().to_owned();
        if blocks.len() > 1 {
            text = format!("{text} for {}", join_with_and(&block[0].factors));
        }
        if block[0].method.criterion.is_none() {
            return text;
        }
        let convergence_counts = block.iter().map(|rotation| {
            let label = if block.len() > 1 { fit.groups().get(rotation.group).and_then(GroupFit::label) } else { None };
            format!(
                "{} of {} starts{}",
                rotation.rotated.hits,
                rotation.rotated.starts,
                format_group_suffix(&label.map(str::to_owned))
            )
        });
        format!(
            "{text}, with the best solution reached from {}",
            join_with_and(&convergence_counts.collect::<Vec<_>>())
        )
    };
    blocks.iter().map(describe_block).collect()
}

/// Describes where N − 1 is used, for the estimators that have a choice.
pub(super) fn describe_convention(fit: &Fit) -> Option<&'static str> {
    (fit.unchecked_statistics().family == Family::Likelihood).then_some(match fit.convention() {
        Convention::Standard => "N in χ², and N − 1 in RMSEA",
        Convention::Lavaan => "N throughout, as in lavaan and Mplus",
        Convention::Wishart => "N − 1 throughout, as in LISREL, EQS and Amos",
    })
}
