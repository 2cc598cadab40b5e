//! The models of a design: the tables `[[model]]`, and the table `[analysis]` of their shared options.

use std::collections::HashSet;
use std::sync::Arc;

use super::node::{TomlNode, TomlValue};
use super::settings::{ConditionSettings, DesignReader, KeySchema, TableSettings, ValueType};
use crate::analysis::{Analysis, AnalysisOptions, BlockCriterion, Method, RotationOptions};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::options::from_keywords;
use crate::data::sample::Missing;
use crate::model::spec::{Spec, Term};
use crate::model::{Defaults, Equal, Parameterization};
use crate::moments::Convention;
use crate::procedures::study::Condition;
use crate::procedures::study::design::CandidateModel;
use crate::rotation::RotationName;
use crate::simulation::Population;

/// The keys that define a model. A table has exactly one of [`SOURCE_KEYS`].
const MODEL_KEYS: &KeySchema = &[
    ("factors", ValueType::Count(1)),
    ("syntax", ValueType::Syntax),
    ("syntax_file", ValueType::SyntaxFile),
    ("simple_structure", ValueType::Flag),
    ("items", ValueType::Names),
];
const SOURCE_KEYS: [&str; 4] = ["factors", "syntax", "syntax_file", "simple_structure"];

/// The keys of [`AnalysisOptions`], in the order in which their lists are crossed.
const ANALYSIS_KEYS: &KeySchema = &[
    ("estimator", ValueType::Choice(|name| name.parse::<Method>().map(drop))),
    ("ordered", ValueType::Names),
    ("parameterization", ValueType::Choice(|name| name.parse::<Parameterization>().map(drop))),
    ("missing", ValueType::Choice(|name| name.parse::<Missing>().map(drop))),
    ("defaults", ValueType::Choice(|name| name.parse::<Defaults>().map(drop))),
    ("uncorrelated_factors", ValueType::Flag),
    ("means", ValueType::Flag),
    ("std_lv", ValueType::Flag),
    ("equal", ValueType::Choices(|name| name.parse::<Equal>().map(drop))),
    ("partial", ValueType::Choices(|terms| Term::parse_list(terms).map(drop))),
    ("convention", ValueType::Choice(|name| name.parse::<Convention>().map(drop))),
    ("unbounded", ValueType::Flag),
    ("extraction_starts", ValueType::Count(1)),
    ("rotation", ValueType::Choice(|name| name.parse::<RotationName>().map(drop))),
    ("orthogonal", ValueType::Flag),
    ("epsilon", ValueType::Number),
    ("gamma", ValueType::Number),
    ("kappa", ValueType::Number),
    ("kaiser", ValueType::Flag),
    ("target", ValueType::TargetFile),
    ("rotation_starts", ValueType::Count(1)),
    ("block_rotation", ValueType::Choices(|entry| entry.parse::<BlockCriterion>().map(drop))),
    ("repeated", ValueType::Names),
    ("uncorrelated_repeats", ValueType::Flag),
];

pub(super) fn read(
    reader: &mut DesignReader<'_>,
    shared_table: Option<&TomlNode>,
    tables: &[TomlNode],
) -> Result<Vec<CandidateModel>> {
    let shared = match shared_table {
        Some(table) => reader.read_settings(("analysis", table), ANALYSIS_KEYS, &[], None)?,
        None => TableSettings::default(),
    };
    let keys = [MODEL_KEYS, ANALYSIS_KEYS].concat();
    let mut table_settings = Vec::new();
    for table in tables {
        table_settings.push(shared.with_overrides(reader.read_settings(("[model]", table), &keys, &["name"], None)?));
    }
    let all_criteria: Vec<RotationName> = table_settings.iter().flat_map(list_criteria).collect();

    let mut models = Vec::<CandidateModel>::new();
    let mut names = HashSet::new();
    for (table, settings) in tables.iter().zip(table_settings) {
        let Some(source) = settings.find_exclusive_key(&SOURCE_KEYS)? else {
            return Err(table.create_error("model", format!("describe it by one of {}", SOURCE_KEYS.join(", "))));
        };
        settings.validate_requirements(&[(&["items"], &["factors"])])?;
        if let Some(name) = table.get("name") {
            ValueType::Text.validate_value("name", name)?;
        }
        let name =
            table.get("name").and_then(TomlNode::text).unwrap_or(if source == "factors" { "efa" } else { "model" });

        // A constant or target may be meant for only some of the models that share it.
        let table_criteria = list_criteria(&settings);
        let is_used = |key: &&str| {
            let criteria = if table.get(key).is_some() { &table_criteria } else { &all_criteria };
            criteria.iter().any(|&criterion| !RotationOptions::is_unused_by(key, criterion))
        };
        let used_keys: Arc<[&str]> = ANALYSIS_KEYS.iter().map(|(key, _)| *key).filter(is_used).collect();

        for (name, settings) in expand_lists(name, settings).map_err(|error| table.line.add_location(error))? {
            if name.trim().is_empty() || !names.insert(name.clone()) {
                return Err(table
                    .get("name")
                    .unwrap_or(table)
                    .create_error("name", "give each model a name of its own"));
            }
            let used_keys = Arc::clone(&used_keys);
            let analysis = Arc::new(move |condition: &Condition<'_>, population: &Population| {
                build_analysis(settings.for_condition(condition), population, &used_keys)
            });
            models.push(CandidateModel { name, analysis, line: Some(table.line.clone()) });
        }
    }
    Ok(models)
}

/// Returns every criterion that `settings` use in any condition or variant.
fn list_criteria(settings: &TableSettings) -> Vec<RotationName> {
    let list_texts = |key| settings.0.get(key).into_iter().flat_map(|setting| &setting.nodes).flat_map(TomlNode::texts);
    let mut criteria: Vec<RotationName> = list_texts("rotation").filter_map(|name| name.parse().ok()).collect();
    if criteria.is_empty() {
        criteria.push(if settings.has("target") { RotationName::Target } else { RotationName::Geomin });
    }
    let by_block = list_texts("block_rotation").filter_map(|entry| entry.parse::<BlockCriterion>().ok());
    criteria.extend(by_block.map(|entry| entry.criterion));
    criteria
}

/// Returns a model for each combination of the values in lists, whose name ends in those values.
fn expand_lists(name: &str, settings: TableSettings) -> Result<Vec<(String, TableSettings)>> {
    let mut variants = vec![(name.to_owned(), settings.clone())];
    for &(key, _) in MODEL_KEYS.iter().chain(ANALYSIS_KEYS) {
        let Some(setting) = settings.0.get(key) else { continue };
        let Some(factor) = &setting.levels else { continue };
        Error::check_limit("models", variants.len().saturating_mul(setting.nodes.len()), limits::STUDY_MODELS)?;
        let mut expanded = Vec::new();
        for (name, settings) in &variants {
            for (node, level) in setting.nodes.iter().zip(&factor.levels) {
                let mut settings = settings.clone();
                settings.0.entry(key).and_modify(|setting| setting.nodes = vec![node.clone()]);
                let omits_key = key == "factors" || (node.number().is_none() && node.flag().is_none());
                let name = if omits_key { format!("{name} {level}") } else { format!("{name} {key}={level}") };
                expanded.push((name, settings));
            }
        }
        variants = expanded;
    }
    Ok(variants)
}

fn build_spec(values: ConditionSettings<'_>, population: &Population) -> Result<Spec> {
    if let Some(factor_count) = values.count("factors") {
        return Ok(Spec::efa(factor_count, values.items("items", population.names())));
    }
    if values.is_enabled("simple_structure") {
        return values.locate_error(&["simple_structure"], population.simple_structure());
    }
    values.parse_spec().unwrap_or_else(|| Err(Error::argument("simple_structure", "it can only be true")))
}

fn to_keyword_value(node: &TomlNode) -> serde_json::Value {
    match &node.value {
        TomlValue::Flag(flag) => (*flag).into(),
        TomlValue::Text(text, _) => (**text).into(),
        TomlValue::List(_) => node.texts().into(),
        TomlValue::Target(target) => serde_json::to_value(&**target).unwrap_or_default(),
        _ => node.count().map_or_else(|| node.number().into(), Into::into),
    }
}

/// `used_keys` are those that some model uses. Where this model's criteria do not, they are omitted and not rejected.
fn build_analysis(values: ConditionSettings<'_>, population: &Population, used_keys: &[&str]) -> Result<Analysis> {
    let spec = build_spec(values, population)?;
    let mut keywords = serde_json::Map::new();
    for &(key, _) in ANALYSIS_KEYS {
        keywords.extend(values.node(key).map(|node| (key.to_owned(), to_keyword_value(node))));
    }
    let add_line = |error: Error| match &error {
        Error::Argument { name, .. } => values.add_location(&[name.clone().as_str()], error),
        _ => error,
    };
    let mut options: AnalysisOptions = from_keywords(keywords).map_err(add_line)?;
    options.rotation.clear_unused(used_keys);
    let mut analysis = options.build(spec).map_err(add_line)?;
    // `[analysis]` is shared with confirmatory models, so `orthogonal` applies only to rotations.
    analysis.settings.model.uncorrelated_factors = options.uncorrelated_factors;
    Ok(analysis)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::options::to_keywords;
    use crate::procedures::study::Design;

    #[test]
    fn designs_have_every_option_except_those_that_name_columns() {
        let mut options = to_keywords(&AnalysisOptions::default());
        for (key, _) in ANALYSIS_KEYS {
            assert!(options.remove(*key).is_some(), "{key} is not an option");
        }
        options.sort_keys();
        assert_eq!(
            options.keys().collect::<Vec<_>>(),
            ["auxiliary", "cluster", "group", "group_order", "imputation", "strata", "weights"]
        );
    }

    #[test]
    fn constant_is_rejected_unless_some_model_uses_it() {
        let check = |models: &str| {
            Design::from_toml(&format!("n = 100\npopulation = {{ factors = 2, items_per_factor = 4 }}\n{models}"))?
                .check()
        };
        let error = check("[[model]]\nfactors = 2\nrotation = 'varimax'\nepsilon = 0.5").unwrap_err().to_string();
        assert!(error.contains("line 6"), "{error}");
        assert!(error.contains("epsilon: this option requires option `rotation = \"geomin\"`"), "{error}");
        let summary = check("[[model]]\nfactors = 2\nrotation = ['varimax', 'geomin']\nepsilon = 0.5").unwrap();
        assert_eq!(summary.models, ["efa varimax", "efa geomin"]);
    }
}
