//! Reads the `[population]` table of a design file, and builds each condition's population from it.

use nalgebra::DMatrix;

use super::node::{TomlNode, TomlValue};
use super::settings::{ConditionSettings, DesignReader, KeySchema, TableSettings, ValueType};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::named_enum::parse_variant;
use crate::procedures::study::condition::SAMPLE_SIZE;
use crate::procedures::study::{Condition, Design};
use crate::simulation::{MinorDraw, MissingMechanism, Pattern, Population, PopulationOptions, create_numbered_names};

const MINOR_DRAWS: [(MinorDraw, &str); 2] =
    [(MinorDraw::PerSample, "per_sample"), (MinorDraw::PerCondition, "per_condition")];

const KEYS: &KeySchema = &[
    ("factors", ValueType::Count(1)),
    ("items_per_factor", ValueType::Count(1)),
    ("loading", ValueType::Number),
    ("correlation", ValueType::Number),
    ("residual_variance", ValueType::Number),
    ("cross_size", ValueType::Number),
    ("cross_share", ValueType::Number),
    ("minor_sd", ValueType::Number),
    ("minor_limit", ValueType::Number),
    ("minor_draw", ValueType::Choice(|name| parse_variant("minor_draw", name, &MINOR_DRAWS).map(drop))),
    ("syntax", ValueType::Syntax),
    ("syntax_file", ValueType::SyntaxFile),
    ("fit", ValueType::FitFile),
    ("covariance", ValueType::Matrix),
    ("loadings", ValueType::Matrix),
    ("factor_covariance", ValueType::Matrix),
    ("residual_variances", ValueType::Numbers),
    ("items", ValueType::Names),
    ("means", ValueType::Numbers),
    ("skewness", ValueType::Number),
    ("kurtosis", ValueType::Number),
    ("shaped_items", ValueType::Names),
    ("categories", ValueType::Count(0)),
    ("proportions", ValueType::Numbers),
    ("thresholds", ValueType::Numbers),
    ("ordinal_items", ValueType::Names),
    ("missing_rate", ValueType::Number),
    ("missing_mechanism", ValueType::Choice(|name| name.parse::<MissingMechanism>().map(drop))),
    ("missing_cause", ValueType::Text),
    ("missing_items", ValueType::Names),
    ("cluster_size", ValueType::Count(1)),
];
/// The alternative keys that define the population's moments.
const SOURCE_KEYS: [&str; 6] = ["factors", "syntax", "syntax_file", "fit", "covariance", "loadings"];
/// Keys, with the keys of which they require at least one.
const REQUIREMENTS: [(&[&str], &[&str]); 7] = [
    (&["factors"], &["items_per_factor"]),
    (&["items_per_factor", "loading", "correlation", "residual_variance", "cross_size", "minor_sd"], &["factors"]),
    (&["cross_size"], &["cross_share"]),
    (&["cross_share"], &["cross_size"]),
    (&["minor_limit", "minor_draw"], &["minor_sd"]),
    (&["factor_covariance", "residual_variances"], &["loadings"]),
    (&["items"], &["covariance", "loadings"]),
];
/// The design key for each argument name in the errors of a [`Pattern`], the builder of a regular factor structure.
const PATTERN_KEYS: [(&str, &str); 5] = [
    ("loading", "loading"),
    ("factor_correlation", "correlation"),
    ("residual_variance", "residual_variance"),
    ("cross_loadings", "cross_share"),
    ("minor_loadings", "minor_sd"),
];

/// Returns the label and the table of each `[[population.group]]`.
fn list_groups(table: &TomlNode) -> Result<Vec<(String, &TomlNode)>> {
    let mut groups = Vec::new();
    for (index, group) in table.get("group").map_or_default(TomlNode::items).iter().enumerate() {
        let mut label = (index + 1).to_string();
        if let Some(node) = group.get("label") {
            ValueType::Text.validate_value("label", node)?;
            label = node.text().unwrap_or_default().to_owned();
        }
        groups.push((label, group));
    }
    Ok(groups)
}

/// Adds a design factor for each list of levels in the population's `table`.
pub(super) fn add_factors(reader: &mut DesignReader<'_>, table: &TomlNode) -> Result<()> {
    reader.add_list_factors(table.entries("population")?, KEYS, "")?;
    for (label, group) in list_groups(table)? {
        reader.add_list_factors(group.entries("[population.group]")?, KEYS, &format!("{label}_"))?;
    }
    Ok(())
}

/// Returns a design with the population of `table`, and with defaults for everything else.
pub(super) fn create_design(reader: &mut DesignReader<'_>, table: &TomlNode) -> Result<Design> {
    let keys = [KEYS, &[("relative_sizes", ValueType::Numbers)]].concat();
    let shared = reader.read_settings(("population", table), &keys, &["group"], Some(""))?;
    let mut groups = Vec::new();
    for (label, group) in list_groups(table)? {
        let overrides =
            reader.read_settings(("[population.group]", group), KEYS, &["label"], Some(&format!("{label}_")))?;
        let settings = shared.with_overrides(overrides);
        validate_settings(&settings, group)?;
        groups.push((label, settings));
    }
    let mut design = if groups.is_empty() {
        validate_settings(&shared, table)?;
        let settings = shared.clone();
        Design::varying(move |condition| build_population(settings.for_condition(condition)))
    } else {
        Design::varying(move |condition| {
            let populations = groups
                .iter()
                .map(|(label, settings)| Ok((label, build_population(settings.for_condition(condition))?)));
            Population::from_groups(populations.collect::<Result<Vec<_>>>()?)
        })
    };
    if shared.has("relative_sizes") {
        design = design.group_sizes(move |condition| compute_group_sizes(&shared, condition));
    }
    design.population_line = Some(table.line.clone());
    Ok(design)
}

fn validate_settings(settings: &TableSettings, table: &TomlNode) -> Result<()> {
    if settings.find_exclusive_key(&SOURCE_KEYS)?.is_none() {
        return Err(table.create_error("population", format!("specify one of {}", SOURCE_KEYS.join(", "))));
    }
    settings.validate_requirements(&REQUIREMENTS)?;
    PopulationOptions::validate_combination(|key| settings.has(key)).map_err(|error| match &error {
        Error::Argument { name, reason } => settings.create_error(name, reason.clone()),
        _ => error,
    })
}

fn compute_group_sizes(settings: &TableSettings, condition: &Condition<'_>) -> Result<Vec<usize>> {
    let n = condition.number(SAMPLE_SIZE)?;
    let ratios = settings.for_condition(condition).node("relative_sizes").map_or_default(TomlNode::numbers);
    Ok(ratios.iter().map(|ratio| (ratio * n).round() as usize).collect())
}

fn build_population(settings: ConditionSettings<'_>) -> Result<Population> {
    let population = settings.locate_error(&SOURCE_KEYS, build_base_population(settings))?;
    read_options(settings)?.apply_with_context(population, |keys, error| settings.add_location(keys, error))
}

fn read_options(settings: ConditionSettings<'_>) -> Result<PopulationOptions> {
    let get_numbers = |key| settings.node(key).map(TomlNode::numbers);
    let get_items = |key| {
        let node = settings.node(key).filter(|node| node.text() != Some("all"))?;
        Some(node.texts().into_iter().map(str::to_owned).collect())
    };
    Ok(PopulationOptions {
        means: get_numbers("means"),
        skewness: settings.number("skewness"),
        kurtosis: settings.number("kurtosis"),
        shaped_items: get_items("shaped_items"),
        categories: settings.count("categories"),
        proportions: get_numbers("proportions"),
        thresholds: get_numbers("thresholds"),
        ordinal_items: get_items("ordinal_items"),
        missing_rate: settings.number("missing_rate"),
        missing_mechanism: settings.text("missing_mechanism").map(str::parse).transpose()?,
        missing_cause: settings.text("missing_cause").map(str::to_owned),
        missing_items: get_items("missing_items"),
        cluster_size: settings.count("cluster_size"),
    })
}

/// Builds the population that one of [`SOURCE_KEYS`] defines, before its [`PopulationOptions`] are applied.
fn build_base_population(settings: ConditionSettings<'_>) -> Result<Population> {
    if let Some(spec) = settings.parse_spec() {
        return Population::from_spec(&spec?);
    }
    if let Some(TomlValue::Population(population)) = settings.node("fit").map(|node| &node.value) {
        return Ok(Population::clone(population));
    }
    if let Some(covariance) = read_matrix(settings, "covariance") {
        let items = settings.items("items", &create_numbered_names("x", covariance.nrows()));
        return Population::from_covariance(items, covariance);
    }
    match read_matrix(settings, "loadings") {
        Some(loadings) => build_from_loadings(settings, &loadings),
        None => build_from_pattern(settings),
    }
}

fn read_matrix(settings: ConditionSettings<'_>, key: &str) -> Option<DMatrix<f64>> {
    let rows = settings.node(key)?.items();
    Some(DMatrix::from_row_iterator(rows.len(), rows[0].items().len(), rows.iter().flat_map(TomlNode::numbers)))
}

fn build_from_loadings(settings: ConditionSettings<'_>, loadings: &DMatrix<f64>) -> Result<Population> {
    let (p, m) = loadings.shape();
    Error::check_limit("factors", m, limits::FACTORS)?;
    let factor_covariance = read_matrix(settings, "factor_covariance").unwrap_or_else(|| DMatrix::identity(m, m));
    if factor_covariance.shape() != (m, m) {
        let message = format!("expected {m} rows of {m} numbers, as the loadings have {m} columns");
        return Err(settings.add_location(&["factor_covariance"], Error::argument("factor_covariance", message)));
    }
    // By default every item has variance 1.
    let residual_variances = match settings.node("residual_variances") {
        Some(node) => node.numbers(),
        None => loadings.row_iter().map(|row| 1.0 - (row * &factor_covariance).dot(&row)).collect(),
    };
    let items = settings.items("items", &create_numbered_names("x", p));
    Population::from_factors(items, create_numbered_names("f", m), loadings, &factor_covariance, &residual_variances)
}

fn build_from_pattern(settings: ConditionSettings<'_>) -> Result<Population> {
    let get_number = |key| settings.number(key).unwrap_or(0.0);
    let mut pattern =
        Pattern::new(settings.count("factors").unwrap_or(0), settings.count("items_per_factor").unwrap_or(0))
            .factor_correlation(get_number("correlation"))
            .cross_loadings(get_number("cross_size"), get_number("cross_share"))
            .minor_loadings(get_number("minor_sd"), settings.number("minor_limit").unwrap_or(f64::INFINITY));
    if let Some(loading) = settings.number("loading") {
        pattern = pattern.loading(loading);
    }
    if let Some(variance) = settings.number("residual_variance") {
        pattern = pattern.residual_variance(variance);
    }
    if let Some(name) = settings.text("minor_draw") {
        pattern = pattern.minor_draw(parse_variant("minor_draw", name, &MINOR_DRAWS)?);
    }
    pattern.population(settings.condition.seed()).map_err(|error| {
        let key = match &error {
            Error::Argument { name, .. } => {
                PATTERN_KEYS.iter().find(|(argument, _)| argument == name).map(|&(_, key)| key)
            }
            Error::Simulation(_) => Some("loading"),
            _ => None,
        };
        settings.add_location(key.as_slice(), error)
    })
}
