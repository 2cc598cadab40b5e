//! Validated settings of a design file's tables. Each is either a constant or depends on a factor of the design.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::node::{TableEntry, TomlNode, TomlValue, create_excerpt, format_choices};
use super::read_text;
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::base::stored::Canonical;
use crate::base::stored::canonical::Encoder;
use crate::base::text::sanitize_text;
use crate::model::spec::Spec;
use crate::procedures::study::condition::find_factor_index;
use crate::procedures::study::location::SourceLine;
use crate::procedures::study::{Condition, Factor};
use crate::rotation::Target;
use crate::simulation::Population;

/// The type of a key's value.
#[derive(Clone, Copy)]
pub(super) enum ValueType {
    /// An integer with this minimum.
    Count(usize),
    Number,
    Flag,
    Text,
    /// A string that this function validates.
    Choice(fn(&str) -> Result<()>),
    SyntaxFile,
    FitFile,
    TargetFile,
    Syntax,
    Numbers,
    Matrix,
    Names,
    Choices(fn(&str) -> Result<()>),
}

/// The valid keys of a table, with their types.
pub(super) type KeySchema = [(&'static str, ValueType)];

impl ValueType {
    /// Whether a list specifies the levels of a factor, and is not itself one value.
    fn is_crossable(self) -> bool {
        !matches!(self, Self::Syntax | Self::Numbers | Self::Matrix | Self::Names | Self::Choices(_))
    }

    /// Requires `node`, the value of `key`, to have this type.
    pub fn validate_value(self, key: &str, node: &TomlNode) -> Result<()> {
        let is_number_list = |node: &TomlNode| node.is_list() && node.numbers().len() == node.items().len();
        let items = node.items();
        let (is_valid, expected) = match self {
            Self::Count(_) if node.number().is_some_and(|number| number > f64::from(u32::MAX)) => {
                (false, "far smaller; check it for a typing error".into())
            }
            Self::Count(min) => {
                (node.count().is_some_and(|count| count >= min), format!("a whole number, {min} or more"))
            }
            Self::Number => (node.number().is_some(), "a finite number, without quotes".into()),
            Self::Flag => (node.flag().is_some(), "true or false, without quotes".into()),
            Self::Numbers => (is_number_list(node), "a list of finite numbers, such as [0.2, 0.5]".into()),
            Self::Matrix => {
                let is_row = |row: &TomlNode| is_number_list(row) && row.items().len() == items[0].items().len();
                (
                    !items.is_empty() && items.iter().all(is_row),
                    "rows of equal length, such as [[1, 0.3], [0.3, 1]]".into(),
                )
            }
            Self::Names | Self::Choices(_) => {
                (node.texts().len() == items.len(), r#"a list of names in quotes, such as ["a", "b"]"#.into())
            }
            _ => (node.text().is_some(), "one string in quotes".into()),
        };
        if !is_valid {
            return Err(node.create_error(key, format!("it must be {expected}")));
        }
        if let Self::Choice(validate) | Self::Choices(validate) = self {
            for item in items {
                validate(item.text().unwrap_or_default()).map_err(|error| item.line.add_location(error))?;
            }
        }
        Ok(())
    }

    /// Requires each item of the list `node` to have this type.
    pub fn validate_items(self, key: &str, node: &TomlNode) -> Result<()> {
        node.items().iter().try_for_each(|item| self.validate_value(key, item))
    }
}

/// Validates an entry of a table whose values cannot depend on factors, and returns its key.
pub(super) fn validate_entry(entry: &TableEntry, table_name: &str, keys: &KeySchema) -> Result<&'static str> {
    match keys.iter().find(|(key, _)| *key == entry.key) {
        Some(&(key, value_type)) => value_type.validate_value(key, &entry.node).map(|()| key),
        None => Err(entry.create_unknown_key_error(table_name, &keys.iter().map(|&(key, _)| key).collect::<Vec<_>>())),
    }
}

/// A key's value, or its value at each level of a factor.
#[derive(Clone)]
pub(super) struct Setting {
    pub nodes: Vec<TomlNode>,
    factor: Option<String>,
    /// The values of a list as levels, before any files that they name were read.
    pub levels: Option<Factor>,
}

/// The settings of one table, by key.
#[derive(Clone, Default)]
pub(super) struct TableSettings(pub BTreeMap<&'static str, Setting>);

/// Reads tables, and collects the design's factors from them.
pub(super) struct DesignReader<'a> {
    /// The directory that file paths are relative to.
    pub directory: &'a Path,
    pub factors: Vec<Factor>,
    /// The names of the factors that a setting depends on.
    pub used_factors: BTreeSet<String>,
    /// The encoding of the rotation targets that were read.
    pub encoded_targets: String,
}

impl DesignReader<'_> {
    /// Adds a factor whose levels are the items of `node`.
    pub fn add_factor(&mut self, name: &str, node: &TomlNode) -> Result<()> {
        if self.factors.iter().any(|factor| factor.name == name) {
            return Err(node.create_error(name, "the design has another factor of this name; rename one of them"));
        }
        self.factors.push(read_factor(name, node)?);
        Ok(())
    }

    /// Adds a factor for each of `entries` that is a list of levels. Its name is `prefix` followed by the key.
    pub fn add_list_factors(&mut self, entries: &[TableEntry], keys: &KeySchema, prefix: &str) -> Result<()> {
        for entry in entries.iter().filter(|entry| entry.node.is_list()) {
            if let Some(&(key, value_type)) =
                keys.iter().find(|(key, value_type)| *key == entry.key && value_type.is_crossable())
            {
                value_type.validate_items(key, &entry.node)?;
                self.add_factor(&format!("{prefix}{key}"), &entry.node)?;
            }
        }
        Ok(())
    }

    /// Reads the settings of `table`, skipping `ignored_keys`. With a `prefix`, its lists are the factors that
    /// [`add_list_factors`](Self::add_list_factors) added under it. Without one, the caller expands the lists.
    pub fn read_settings(
        &mut self,
        (table_name, table): (&str, &TomlNode),
        keys: &KeySchema,
        ignored_keys: &[&str],
        prefix: Option<&str>,
    ) -> Result<TableSettings> {
        let mut settings = TableSettings::default();
        for entry in table.entries(table_name)?.iter().filter(|entry| !ignored_keys.contains(&entry.key.as_str())) {
            let Some(&(key, value_type)) = keys.iter().find(|(key, _)| *key == entry.key) else {
                let choices: Vec<&str> = keys.iter().map(|&(key, _)| key).chain(ignored_keys.iter().copied()).collect();
                return Err(entry.create_unknown_key_error(&format!("[{table_name}]"), &choices));
            };
            let node = &entry.node;
            let (nodes, factor, listed_levels) = match node.value {
                TomlValue::Table(_) => {
                    self.read_dependency(key, node).map(|(nodes, factor)| (nodes, Some(factor), None))?
                }
                TomlValue::List(_) if value_type.is_crossable() => {
                    value_type.validate_items(key, node)?;
                    (node.items(), prefix.map(|prefix| format!("{prefix}{key}")), Some(read_factor(key, node)?))
                }
                _ => (std::slice::from_ref(node), None, None),
            };
            self.used_factors.extend(factor.clone());
            let nodes = nodes
                .iter()
                .map(|node| value_type.validate_value(key, node).and_then(|()| self.load_value(value_type, node)));
            settings.0.insert(key, Setting { nodes: nodes.collect::<Result<_>>()?, factor, levels: listed_levels });
        }
        Ok(settings)
    }

    /// Reads `{ by = "factor", values = [...] }`, and returns the values and the factor's name.
    fn read_dependency<'n>(&self, key: &str, node: &'n TomlNode) -> Result<(&'n [TomlNode], String)> {
        const KEYS: [&str; 2] = ["by", "values"];
        if let Some(unknown) = node.entries(key)?.iter().find(|entry| !KEYS.contains(&entry.key.as_str())) {
            return Err(unknown.create_unknown_key_error(&format!("the table of {key}"), &KEYS));
        }
        let (Some(name), Some(values)) = (node.get("by").and_then(TomlNode::text), node.get("values")) else {
            return Err(node
                .create_error(key, r#"to follow a factor, write { by = "its name", values = [one for each level] }"#));
        };
        let Some(factor) = self.factors.iter().find(|factor| factor.name == name) else {
            let names: Vec<&str> = self.factors.iter().map(|factor| factor.name.as_str()).collect();
            let message = format!("the design does not vary {}{}", sanitize_text(name), format_choices(name, &names));
            return Err(node.create_error(key, message));
        };
        if !values.is_list() || values.items().len() != factor.levels.len() {
            let message = format!("expected a list of {} values, one for each level of {name}", factor.levels.len());
            return Err(values.create_error(key, message));
        }
        Ok((values.items(), name.to_owned()))
    }

    /// Replaces a file path by the file's contents. It is read only once, so later changes cannot affect a running
    /// study.
    fn load_value(&mut self, value_type: ValueType, node: &TomlNode) -> Result<TomlNode> {
        let path = self.directory.join(node.text().unwrap_or_default());
        let value = match value_type {
            ValueType::SyntaxFile => read_text(&path).map(|text| TomlValue::Text(text.into(), None)),
            ValueType::FitFile => {
                Fit::load(&path).and_then(|fit| Population::from_fit(&fit)).map(Arc::new).map(TomlValue::Population)
            }
            ValueType::TargetFile => Target::from_path(&path).map(|target| {
                target.encode(&mut Encoder::new(&mut self.encoded_targets, None));
                TomlValue::Target(Arc::new(target))
            }),
            _ => Ok(node.value.clone()),
        };
        let node = TomlNode { value: value.map_err(|error| node.line.add_location(error))?, line: node.line.clone() };
        if let (ValueType::Syntax | ValueType::SyntaxFile, Some(text)) = (value_type, node.text()) {
            let names = self.factors.iter().map(|factor| &factor.name);
            self.used_factors.extend(names.filter(|name| text.contains(&format_placeholder(name))).cloned());
        }
        Ok(node)
    }
}

fn format_placeholder(factor: &str) -> String {
    format!("{{{factor}}}")
}

fn read_factor(name: &str, node: &TomlNode) -> Result<Factor> {
    let read_level = |item: &TomlNode| {
        item.level().ok_or_else(|| item.create_error(name, "its levels must be finite numbers or strings"))
    };
    let factor = Factor::new(name, node.items().iter().map(read_level).collect::<Result<Vec<_>>>()?);
    factor.validate().map_err(|error| node.line.add_location(error))?;
    Ok(factor)
}

impl TableSettings {
    /// Returns these settings merged with `overrides`, which take precedence.
    pub fn with_overrides(&self, overrides: Self) -> Self {
        Self(self.0.clone().into_iter().chain(overrides.0).collect())
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn create_error(&self, key: &str, message: String) -> Error {
        self.0[key].nodes[0].create_error(key, message)
    }

    /// Returns the one of `keys` that is present, if any. More than one is an error.
    pub fn find_exclusive_key<'k>(&self, keys: &[&'k str]) -> Result<Option<&'k str>> {
        let mut present = keys.iter().copied().filter(|key| self.has(key));
        match (present.next(), present.next()) {
            (Some(first), Some(second)) => {
                Err(self.create_error(second, format!("it is incompatible with {first}; keep one of them")))
            }
            (first, _) => Ok(first),
        }
    }

    /// Rejects a key that would have no effect, because none of the keys that it requires is present.
    pub fn validate_requirements(&self, requirements: &[(&[&str], &[&str])]) -> Result<()> {
        for (keys, required) in requirements {
            if let Some(key) = keys.iter().find(|key| self.has(key))
                && !required.iter().any(|key| self.has(key))
            {
                return Err(self.create_error(key, format!("it requires {}, which is missing", required.join(" or "))));
            }
        }
        Ok(())
    }

    pub fn for_condition<'a>(&'a self, condition: &'a Condition<'a>) -> ConditionSettings<'a> {
        ConditionSettings { settings: self, condition }
    }
}

/// The settings' values in one condition.
#[derive(Clone, Copy)]
pub(super) struct ConditionSettings<'a> {
    settings: &'a TableSettings,
    pub condition: &'a Condition<'a>,
}

impl<'a> ConditionSettings<'a> {
    pub fn node(&self, key: &str) -> Option<&'a TomlNode> {
        let setting = self.settings.0.get(key)?;
        let factor = setting.factor.as_ref().and_then(|name| find_factor_index(self.condition.factors, name).ok());
        setting.nodes.get(factor.map_or(0, |factor| self.condition.level_index(factor)))
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.node(key)?.number()
    }

    pub fn count(&self, key: &str) -> Option<usize> {
        self.node(key)?.count()
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.node(key)?.text()
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.node(key).and_then(TomlNode::flag).unwrap_or(false)
    }

    /// Returns the items that `key` lists, or `all_items` if it is absent or `"all"`.
    pub fn items(&self, key: &str, all_items: &[String]) -> Vec<String> {
        match self.node(key).filter(|node| node.text() != Some("all")) {
            Some(node) => node.texts().into_iter().map(str::to_owned).collect(),
            None => all_items.to_vec(),
        }
    }

    /// Adds the line of the first of `keys` that is present to `error`.
    pub fn add_location(&self, keys: &[&str], error: Error) -> Error {
        match keys.iter().find_map(|key| self.node(key)) {
            Some(node) => node.line.add_location(error),
            None => error,
        }
    }

    /// Applies [`add_location`](Self::add_location) to the error of `result`.
    pub fn locate_error<T>(&self, keys: &[&str], result: Result<T>) -> Result<T> {
        result.map_err(|error| self.add_location(keys, error))
    }

    /// Parses the model under `syntax` or `syntax_file`, with each `{factor}` replaced by its level.
    pub fn parse_spec(&self) -> Option<Result<Spec>> {
        let node = self.node("syntax").or_else(|| self.node("syntax_file"))?;
        let TomlValue::Text(template, first_line) = &node.value else { return None };
        let mut text = template.to_string();
        for (name, level) in self.condition.levels() {
            text = text.replace(&format_placeholder(name), &level.to_string());
        }
        Some(Spec::parse(&text).map_err(|error| {
            // Where possible, a syntax error is reported at its own line of the design file.
            if let Error::Syntax(syntax_error) = &error
                && let Some(first_line) = first_line
                && let Some(offset) = syntax_error.line().and_then(|line| line.checked_sub(1))
                && let Some(line_text) = template.lines().nth(offset)
            {
                let line = SourceLine { number: first_line + offset, text: create_excerpt(line_text) };
                return line.add_location(Error::argument("syntax", syntax_error.message()));
            }
            node.line.add_location(error)
        }))
    }
}
