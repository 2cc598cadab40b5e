//! A TOML document as a tree in which every value has its source line.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::error::{Error, Result, find_nearest_name};
use crate::base::text;
use crate::base::text::sanitize_text;
use crate::procedures::study::FactorLevel;
use crate::procedures::study::location::SourceLine;
use crate::rotation::Target;
use crate::simulation::Population;

/// A value and its line.
#[derive(Clone)]
pub(super) struct TomlNode {
    pub value: TomlValue,
    pub line: SourceLine,
}

#[derive(Clone)]
pub(super) enum TomlValue {
    Integer(i128),
    Float(f64),
    Flag(bool),
    /// With the number of its first line, if its line breaks are those of the file.
    Text(Arc<str>, Option<usize>),
    List(Arc<[TomlNode]>),
    /// In the order of the file.
    Table(Arc<[TableEntry]>),
    /// The contents of a file that the design refers to.
    Population(Arc<Population>),
    Target(Arc<Target>),
    /// A date, or a number out of range.
    Other,
}

/// A key of a table, with its line and its value.
#[derive(Clone)]
pub(super) struct TableEntry {
    pub key: String,
    pub line: SourceLine,
    pub node: TomlNode,
}

/// Returns `text`, shortened for an error message.
pub(super) fn create_excerpt(text: &str) -> Arc<str> {
    text::truncate_text(text.trim()).into()
}

/// The text of a TOML document, indexed by line.
struct SourceText<'a> {
    text: &'a str,
    /// The byte offset and the excerpt of each line.
    lines: Vec<(usize, Arc<str>)>,
}

impl SourceText<'_> {
    fn find_line(&self, offset: usize) -> SourceLine {
        let number = self.lines.partition_point(|&(start, _)| start <= offset).max(1);
        SourceLine { number, text: self.lines.get(number - 1).map_or_else(Arc::default, |(_, text)| Arc::clone(text)) }
    }

    fn convert_table(&self, table: &DeTable<'_>) -> TomlValue {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        let entries = entries.into_iter().map(|(key, value)| TableEntry {
            key: key.get_ref().to_string(),
            line: self.find_line(key.span().start),
            node: self.convert_value(value),
        });
        TomlValue::Table(entries.collect())
    }

    fn convert_value(&self, spanned: &Spanned<DeValue<'_>>) -> TomlNode {
        let line = self.find_line(spanned.span().start);
        let value = match spanned.get_ref() {
            DeValue::String(text) => {
                let raw_text = self.text.get(spanned.span()).unwrap_or_default();
                // TOML drops a line break that directly follows the opening quotes.
                let dropped = raw_text.matches('\n').count().checked_sub(text.matches('\n').count());
                TomlValue::Text(
                    text.as_ref().into(),
                    dropped.filter(|&count| count <= 1).map(|count| line.number + count),
                )
            }
            DeValue::Integer(integer) => {
                i128::from_str_radix(integer.as_str(), integer.radix()).map_or(TomlValue::Other, TomlValue::Integer)
            }
            DeValue::Float(float) => float.as_str().parse().map_or(TomlValue::Other, TomlValue::Float),
            DeValue::Boolean(flag) => TomlValue::Flag(*flag),
            DeValue::Array(items) => TomlValue::List(items.iter().map(|item| self.convert_value(item)).collect()),
            DeValue::Table(table) => self.convert_table(table),
            DeValue::Datetime(_) => TomlValue::Other,
        };
        TomlNode { value, line }
    }
}

impl TomlNode {
    pub fn parse(text: &str) -> Result<Self> {
        let mut lines = Vec::new();
        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            lines.push((offset, create_excerpt(line)));
            offset += line.len();
        }
        let source = SourceText { text, lines };
        match DeTable::parse(text) {
            Ok(table) => Ok(Self { value: source.convert_table(table.get_ref()), line: source.find_line(0) }),
            Err(error) => {
                let line = source.find_line(error.span().map_or(0, |span| span.start));
                Err(line.add_location(Error::argument("not valid TOML", sanitize_text(error.message().trim()))))
            }
        }
    }

    /// Returns an error for `key` at this value's line.
    pub fn create_error(&self, key: &str, message: impl Into<String>) -> Error {
        self.line.add_location(Error::argument(key, message))
    }

    pub fn number(&self) -> Option<f64> {
        match self.value {
            TomlValue::Integer(integer) => Some(integer as f64),
            TomlValue::Float(float) => Some(float).filter(|float| float.is_finite()),
            _ => None,
        }
    }

    pub fn count(&self) -> Option<usize> {
        FactorLevel::Number(self.number()?).to_count()
    }

    pub fn flag(&self) -> Option<bool> {
        if let TomlValue::Flag(flag) = self.value { Some(flag) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let TomlValue::Text(text, _) = &self.value { Some(text) } else { None }
    }

    /// A list's items, or else this value as the only item.
    pub fn items(&self) -> &[TomlNode] {
        if let TomlValue::List(items) = &self.value { items } else { std::slice::from_ref(self) }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, TomlValue::List(_))
    }

    pub fn numbers(&self) -> Vec<f64> {
        self.items().iter().filter_map(Self::number).collect()
    }

    pub fn texts(&self) -> Vec<&str> {
        self.items().iter().filter_map(Self::text).collect()
    }

    pub fn level(&self) -> Option<FactorLevel> {
        let text = || self.text().map(str::to_owned).or_else(|| self.flag().map(|flag| flag.to_string()));
        self.number().map(FactorLevel::Number).or_else(|| text().map(FactorLevel::Text))
    }

    /// A table's entries. An error refers to the table as `name`.
    pub fn entries(&self, name: &str) -> Result<&[TableEntry]> {
        match &self.value {
            TomlValue::Table(entries) => Ok(entries),
            _ => Err(self.create_error(name, format!("it must be a table: write [{name}] on a line above its keys"))),
        }
    }

    pub fn get(&self, key: &str) -> Option<&TomlNode> {
        self.entries("").ok()?.iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }
}

impl TableEntry {
    pub fn create_error(&self, message: impl Into<String>) -> Error {
        self.line.add_location(Error::argument(sanitize_text(&self.key), message))
    }

    /// Returns the error for a key of the table `table_name` that is none of `valid_keys`.
    pub fn create_unknown_key_error(&self, table_name: &str, valid_keys: &[&str]) -> Error {
        self.create_error(format!("{table_name} has no such key{}", format_choices(&self.key, valid_keys)))
    }
}

/// Returns the end of the error message for an invalid `name`: the nearest of `choices`, and their list.
pub(super) fn format_choices(name: &str, choices: &[&str]) -> String {
    let nearest = find_nearest_name(name, choices.iter().copied())
        .map_or_default(|nearest| format!(" (did you mean {nearest}?)"));
    format!("{nearest}; choose from {}", choices.join(", "))
}
