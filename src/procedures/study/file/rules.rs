//! Reads the `[cutoffs]` and `[tailored]` tables of a design file, and resolves the names of fit indices.

use std::sync::Arc;

use super::node::{TomlNode, format_choices};
use super::settings::{KeySchema, ValueType, validate_entry};
use crate::base::error::{Error, Result};
use crate::base::text::sanitize_text;
use crate::fit_index::{FitIndex, NAMES, by_name};
use crate::procedures::cutoffs::{Correction, Tailored};
use crate::procedures::study::Design;
use crate::simulation::FixedCutoff;

/// The chi-square test at the 5% level, and Hu and Bentler's (1999) cutoffs.
const DEFAULT_CUTOFFS: &str = "chisq = 0.05\ncfi = 0.95\ntli = 0.95\nrmsea = 0.06\nsrmr = 0.08";

const TAILORED_KEYS: &KeySchema = &[
    ("indices", ValueType::Choices(|name| find_index(name, 1).map(drop))),
    ("replications", ValueType::Count(1)),
    ("alpha", ValueType::Number),
    ("undeflated", ValueType::Flag),
];
const DEFAULT_TAILORED_INDICES: [&str; 5] = ["chisq", "cfi", "tli", "rmsea", "srmr"];
const DEFAULT_TAILORED_REPLICATIONS: usize = 199;
const DEFAULT_TAILORED_ALPHA: f64 = 0.05;

/// Splits a name such as `rmsea_swain` into the base index `rmsea` and Swain's correction.
fn split_correction(name: &str, factor_count: usize) -> Option<(&str, Correction)> {
    let strip_correction = |correction: Correction| name.strip_suffix(correction.name())?.strip_suffix('_');
    Correction::all(Some(factor_count)).find_map(|correction| Some((strip_correction(correction)?, correction)))
}

/// Returns a built-in index such as `rmsea`, or a corrected one such as `rmsea_swain`, for a model with `factor_count`
/// factors.
pub(super) fn find_index(name: &str, factor_count: usize) -> Result<Arc<dyn FitIndex>> {
    if let Some(index) = by_name(name) {
        return Ok(index);
    }
    if let Some((base_name, correction)) = split_correction(name, factor_count) {
        return correction.index(base_name);
    }
    let suffixes: Vec<String> = Correction::all(Some(1)).map(|correction| format!("_{}", correction.name())).collect();
    let message = format!(
        "there is no such index{}; a correction is added as {}",
        format_choices(name, NAMES),
        suffixes.join(", ")
    );
    Err(Error::argument(sanitize_text(name), message))
}

/// Creates the rule for the index `name`. The cutoff of `chisq` is the level of its test.
fn create_cutoff_rule(name: &str, cutoff: f64, factor_count: usize) -> Result<FixedCutoff> {
    let index = find_index(name, factor_count)?;
    if let Some(suffix) = index.name().strip_prefix("chisq")
        && !suffix.starts_with("_ratio")
    {
        let pvalue = find_index(&format!("pvalue{suffix}"), factor_count)?;
        return Ok(FixedCutoff::from_pvalue_index(pvalue, cutoff)?.named(index.name()));
    }
    // The cutoff of a corrected index is validated against the range of the base index.
    let base_name = split_correction(name, factor_count).map_or(name, |(base_name, _)| base_name);
    FixedCutoff::new(find_index(base_name, factor_count)?, cutoff)?;
    FixedCutoff::new(index, cutoff)
}

pub(super) fn add_cutoffs(mut design: Design, table: Option<&TomlNode>) -> Result<Design> {
    let defaults = TomlNode::parse(DEFAULT_CUTOFFS)?;
    for entry in table.unwrap_or(&defaults).entries("cutoffs")? {
        let name = find_index(&entry.key, 1).map_err(|error| entry.line.add_location(error))?.name().to_owned();
        for node in entry.node.items() {
            ValueType::Number.validate_value(&name, node)?;
            let cutoff = node.number().unwrap_or_default();
            create_cutoff_rule(&name, cutoff, 1).map_err(|error| node.line.add_location(error))?;
            let index_name = name.clone();
            let decision_name = if entry.node.is_list() { format!("{name}_{cutoff}") } else { name.clone() };
            design = design.rule_by_factors(move |factor_count| {
                Ok(create_cutoff_rule(&index_name, cutoff, factor_count)?.named(&decision_name))
            });
        }
        if name == "chisq" {
            design = design.index(crate::fit_index::ChiSquare);
        }
    }
    Ok(design)
}

/// Adds cutoffs that are simulated inside each replication.
pub(super) fn add_tailored(design: Design, table: &TomlNode) -> Result<Design> {
    for entry in table.entries("tailored")? {
        validate_entry(entry, "[tailored]", TAILORED_KEYS)?;
    }
    let names = table.get("indices").map_or(DEFAULT_TAILORED_INDICES.to_vec(), TomlNode::texts);
    let names: Vec<String> = names.into_iter().map(str::to_owned).collect();
    let replications = table.get("replications").and_then(TomlNode::count).unwrap_or(DEFAULT_TAILORED_REPLICATIONS);
    let alpha = table.get("alpha").and_then(TomlNode::number).unwrap_or(DEFAULT_TAILORED_ALPHA);
    let is_undeflated = table.get("undeflated").and_then(TomlNode::flag) == Some(true);
    let line = table.line.clone();
    Ok(design.rule_by_factors(move |factor_count| {
        let indices = names.iter().map(|name| find_index(name, factor_count)).collect::<Result<Vec<_>>>()?;
        let rule = Tailored::new(indices, replications, alpha).map_err(|error| line.add_location(error))?;
        Ok(if is_undeflated { rule.undeflated() } else { rule })
    }))
}
