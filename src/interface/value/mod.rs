//! The values of a result, in the shapes that JSON, R and Python share.

mod serialize;
mod table;

pub use table::{Column, ColumnValues, ResultTable};

use std::fmt::Display;

use serde::Serialize;

use crate::base::error::{Error, Result};
use crate::moments::LabelledMatrix;

/// One value of a result. It serialises as the command's JSON.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value {
    /// An undefined value.
    #[default]
    Null,
    /// A truth value.
    Bool(bool),
    /// A count, an index or a seed.
    Integer(i128),
    /// A real number.
    Number(f64),
    /// A name or a sentence.
    Text(String),
    /// A sequence of values.
    List(Vec<Value>),
    /// A sequence of values of one type.
    Vector(ColumnValues),
    /// Named values.
    Record(Record),
    /// A table, which is a list of records in JSON and a data frame in R and Python.
    Table(ResultTable),
    /// A matrix with named rows and columns.
    Matrix(Box<LabelledMatrix>),
}

/// Named values, in a fixed order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record(Vec<(String, Value)>);

impl Record {
    /// Returns the value called `name`.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is none.
    pub fn get(&self, name: &str) -> Result<&Value> {
        let field = self.iter().find(|(key, _)| *key == name);
        field.map(|(_, value)| value).ok_or_else(|| Error::not_found("field", name, self.iter().map(|(key, _)| key)))
    }

    /// Returns the table called `name`.
    ///
    /// # Errors
    /// [`Error::NotFound`], with the names of the tables, if there is none.
    pub fn table(&self, name: &str) -> Result<&ResultTable> {
        if let Ok(Value::Table(table)) = self.get(name) {
            return Ok(table);
        }
        let tables = self.iter().filter(|(_, value)| matches!(value, Value::Table(_)));
        Err(Error::not_found("table", name, tables.map(|(key, _)| key)))
    }

    /// Iterates over the names and values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Sets the field `name`, which keeps its position if it exists.
    pub(super) fn with(self, name: &str, value: impl Into<Value>) -> Self {
        self.with_value(name, value.into())
    }

    fn with_value(mut self, name: &str, value: Value) -> Self {
        match self.0.iter_mut().find(|(key, _)| key == name) {
            Some((_, existing)) => *existing = value,
            None => self.0.push((name.to_owned(), value)),
        }
        self
    }

    /// Sets every field of `other`.
    pub(super) fn merge(self, other: Self) -> Self {
        other.0.into_iter().fold(self, |record, (name, value)| record.with_value(&name, value))
    }

    /// Removes the field `name`.
    pub(super) fn without(mut self, name: &str) -> Self {
        self.0.retain(|(key, _)| key != name);
        self
    }

    /// Returns the fields that `source` serialises.
    pub(super) fn from_serialize(source: &impl Serialize) -> Self {
        match Value::from_serialize(source) {
            Value::Record(record) => record,
            _ => Self::default(),
        }
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Record {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(fields: I) -> Self {
        Self(fields.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl IntoIterator for Record {
    type Item = (String, Value);
    type IntoIter = std::vec::IntoIter<(String, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Value {
    /// Converts the serialised form of `source`. A list of structs becomes a table.
    pub(super) fn from_serialize(source: &impl Serialize) -> Self {
        serde_json::to_value(source).map_or(Self::Null, Self::from_json)
    }

    fn from_json(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        let to_record = |fields: serde_json::Map<String, Json>| -> Record {
            fields.into_iter().map(|(name, value)| (name, Self::from_json(value))).collect()
        };
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Self::Integer),
            Json::String(text) => Self::Text(text),
            Json::Array(items) if !items.is_empty() && items.iter().all(Json::is_object) => {
                let rows = items.into_iter().filter_map(|item| match item {
                    Json::Object(fields) => Some(to_record(fields)),
                    _ => None,
                });
                Self::Table(rows.collect())
            }
            Json::Array(items) => Self::List(items.into_iter().map(Self::from_json).collect()),
            Json::Object(fields) => Self::Record(to_record(fields)),
        }
    }

    /// Returns a list of the texts of `items`.
    pub(super) fn from_texts(items: impl IntoIterator<Item: Display>) -> Self {
        Self::Vector(ColumnValues::Text(items.into_iter().map(|item| Some(item.to_string())).collect()))
    }
}

macro_rules! impl_from {
    ($($type:ty => |$source:ident| $value:expr,)*) => {$(
        impl From<$type> for Value {
            fn from($source: $type) -> Self {
                $value
            }
        }
    )*};
}

impl_from! {
    bool => |flag| Self::Bool(flag),
    usize => |count| Self::Integer(count as i128),
    u64 => |seed| Self::Integer(seed.into()),
    f64 => |number| if number.is_nan() { Self::Null } else { Self::Number(number) },
    &str => |text| Self::Text(text.to_owned()),
    &String => |text| Self::Text(text.clone()),
    String => |text| Self::Text(text),
    Record => |record| Self::Record(record),
    ColumnValues => |values| Self::Vector(values),
    ResultTable => |table| Self::Table(table),
    LabelledMatrix => |matrix| Self::Matrix(Box::new(matrix)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
