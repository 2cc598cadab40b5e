//! Reads a [`Design`] from a TOML file.

mod models;
mod node;
mod population;
mod rules;
mod settings;

use std::path::Path;
use std::sync::Arc;

use super::condition::{SAMPLE_SIZE, find_factor_index};
use super::design::CandidateModel;
use super::{Condition, Design};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::simulation::Population;
use node::{TableEntry, TomlNode, TomlValue};
use settings::{DesignReader, ValueType, validate_entry};

/// The latest format of design files. It differs from format 1, which a file without a `format` key has, in its
/// defaults.
const FORMAT: usize = 2;

const TOP_LEVEL_KEYS: [&str; 12] = [
    "format",
    "title",
    "seed",
    "replications",
    "n",
    "vary",
    "population",
    "analysis",
    "model",
    "cutoffs",
    "tailored",
    "outcomes",
];
const OUTCOME_KEYS: [(&str, ValueType); 6] = [
    ("indices", ValueType::Choices(|name| rules::find_index(name, 1).map(drop))),
    ("quantiles", ValueType::Numbers),
    ("parameters", ValueType::Flag),
    ("confidence", ValueType::Number),
    ("each_replication", ValueType::Flag),
    ("eta_squared_within", ValueType::Names),
];

impl Design {
    /// Reads a design file. The file paths in it are relative to its directory.
    ///
    /// # Errors
    /// If the file cannot be opened, and as [`from_toml`](Self::from_toml).
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        parse_design(&read_text(path)?, path.parent().unwrap_or(Path::new("")))
    }

    /// Reads a design in TOML.
    ///
    /// ```
    /// let design = esem::study::Design::from_toml(
    ///     "format = 2
    ///     n = [100, 200]
    ///     population = { factors = 2, items_per_factor = 4, correlation = [0.3, 0.6] }
    ///     model = [{ factors = [1, 2] }]",
    /// )?;
    /// assert_eq!(design.check()?.models, ["efa 1", "efa 2"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// The first error, with its line and the valid choices.
    pub fn from_toml(text: &str) -> Result<Self> {
        parse_design(text, Path::new(""))
    }
}

/// Reads a file in UTF-8, or in the encoding of its byte-order mark.
fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|source| Error::io(path, source))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err(Error::argument(path.display().to_string(), "it is not UTF-8 text; save it as plain text in UTF-8")),
    }
}

/// File paths in `text` are relative to `directory`.
fn parse_design(text: &str, directory: &Path) -> Result<Design> {
    let root = TomlNode::parse(text)?;
    let format = read_format(&root)?;
    if let Some(unknown) = root.entries("design")?.iter().find(|entry| !TOP_LEVEL_KEYS.contains(&entry.key.as_str())) {
        return Err(unknown.create_unknown_key_error("a design", &TOP_LEVEL_KEYS));
    }
    let require_key = |key: &str, example: &str| {
        root.get(key).ok_or_else(|| Error::argument(key, format!("the design has none; write, for example, {example}")))
    };
    let population = require_key("population", "[population] and below it factors = 2 and items_per_factor = 4")?;
    let mut reader = DesignReader {
        directory,
        factors: Vec::new(),
        used_factors: Default::default(),
        encoded_targets: String::new(),
    };
    let declared_factors = root.get("vary").map_or(Ok(&[][..]), |table| table.entries("vary"))?;
    population::add_factors(&mut reader, population)?;
    for entry in declared_factors {
        reader.add_factor(&entry.key, &entry.node)?;
    }
    if let Some(sizes) = root.get(SAMPLE_SIZE) {
        ValueType::Count(2).validate_items(SAMPLE_SIZE, sizes)?;
        reader.add_factor(SAMPLE_SIZE, sizes)?;
    }

    let mut design = population::create_design(&mut reader, population)?;
    let tables = require_key("model", "[[model]] and below it factors = 2")?;
    design.models = models::read(&mut reader, root.get("analysis"), tables.items())?;
    if format == 1 {
        design.models = design.models.into_iter().map(apply_format_1_defaults).collect();
    }
    design = rules::add_cutoffs(design, root.get("cutoffs"))?;
    for table in root.get("tailored").map_or_default(TomlNode::items) {
        design = rules::add_tailored(design, table)?;
    }
    if let Some(unused) = declared_factors.iter().find(|entry| !reader.used_factors.contains(&entry.key)) {
        let name = &unused.key;
        return Err(
            unused.create_error(format!("nothing depends on it; write {{{name}}} in some syntax, or by = \"{name}\""))
        );
    }
    design.factors = reader.factors;
    design.encoded_targets = reader.encoded_targets;
    design = apply_top_level_keys(design, &root)?;
    if let Some(table) = root.get("outcomes") {
        for entry in table.entries("outcomes")? {
            design = apply_outcome_key(design, entry, table)?;
        }
    }
    require_key(SAMPLE_SIZE, "n = [100, 200] above the first table")?;
    design.summarise().map_err(|error| add_key_location(error, &root))?;
    Ok(design)
}

fn read_format(root: &TomlNode) -> Result<usize> {
    let Some(node) = root.get("format") else { return Ok(1) };
    ValueType::Count(1).validate_value("format", node)?;
    let message = format!("this version of esem reads formats 1 to {FORMAT}; for a later one, upgrade");
    node.count().filter(|&format| format <= FORMAT).ok_or_else(|| node.create_error("format", message))
}

fn apply_format_1_defaults(candidate: CandidateModel) -> CandidateModel {
    let create_analysis = candidate.analysis;
    let analysis = Arc::new(move |condition: &Condition<'_>, population: &Population| {
        let mut analysis = create_analysis(condition, population)?;
        analysis.settings.is_format_1_design = true;
        Ok(analysis)
    });
    CandidateModel { analysis, ..candidate }
}

fn apply_top_level_keys(mut design: Design, root: &TomlNode) -> Result<Design> {
    if let Some(title) = root.get("title") {
        ValueType::Text.validate_value("title", title)?;
        design = design.title(title.text().unwrap_or_default());
    }
    if let Some(node) = root.get("seed") {
        let seed = if let TomlValue::Integer(seed) = node.value { u64::try_from(seed).ok() } else { None };
        design = design.seed(seed.ok_or_else(|| node.create_error("seed", "it must be a whole number, 0 or more"))?);
    }
    if let Some(node) = root.get("replications") {
        let count = node.count().filter(|count| (1..=limits::REPLICATIONS).contains(count));
        let message = format!("it must be a whole number from 1 to {}", limits::REPLICATIONS);
        design = design.replications(count.ok_or_else(|| node.create_error("replications", message))?);
    }
    Ok(design)
}

/// Applies one `entry` of the `[outcomes]` `table`.
fn apply_outcome_key(mut design: Design, entry: &TableEntry, table: &TomlNode) -> Result<Design> {
    let key = validate_entry(entry, "[outcomes]", &OUTCOME_KEYS)?;
    let node = &entry.node;
    match key {
        "indices" => {
            for name in node.texts().into_iter().map(str::to_owned) {
                design.indices.push(Arc::new(move |factor_count| rules::find_index(&name, factor_count)));
            }
        }
        "quantiles" => design.quantiles = node.numbers(),
        "parameters" if node.flag() == Some(true) => {
            design = match table.get("confidence").and_then(TomlNode::number) {
                Some(confidence) => design.confidence(confidence),
                None => design.parameters(),
            };
        }
        "confidence" if table.get("parameters").is_none() => {
            return Err(entry.create_error("it requires parameters = true"));
        }
        "each_replication" => design.keeps_replications = node.flag() == Some(true),
        "eta_squared_within" => {
            for name in node.texts() {
                find_factor_index(&design.factors, name).map_err(|error| entry.line.add_location(error))?;
            }
            design = design.eta_squared_within(node.texts());
        }
        _ => {}
    }
    Ok(design)
}

/// Adds the line of the key that `error` names, if the design has that key.
fn add_key_location(error: Error, root: &TomlNode) -> Error {
    let Error::Argument { name, .. } = &error else { return error };
    match ["vary", "outcomes", "cutoffs"].iter().find_map(|table| root.get(table)?.get(name)) {
        Some(node) => node.line.add_location(error),
        None => error,
    }
}
