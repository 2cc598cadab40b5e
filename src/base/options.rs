//! Conversions that all options types share: from a map of keywords, and to command-line flags.
//!
//! An option's identifier is its field name. It is also its key in a design and its keyword in Python and R, and with
//! `-` for `_` it is its flag.

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
#[cfg(feature = "study")]
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::error::{Error, Result};
use super::text::quote_shell_word;

/// The words by which serde reports that a field requires a list.
const EXPECTED_LIST: &str = "expected a sequence";

/// Returns the options as a map from identifier to value, in the order of their fields.
pub(crate) fn to_keywords(options: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(options) {
        Ok(Value::Object(keywords)) => keywords,
        _ => Map::new(),
    }
}

/// Builds options from `keywords`. A null value selects the default, and a single value denotes a list of one.
#[cfg(feature = "study")]
pub(crate) fn from_keywords<T: Default + Serialize + DeserializeOwned>(mut keywords: Map<String, Value>) -> Result<T> {
    if keywords.is_empty() {
        return Ok(T::default());
    }
    let parse = |keywords| serde_json::from_value::<T>(Value::Object(keywords)).map_err(|error| error.to_string());
    let defaults = to_keywords(&T::default());
    keywords.retain(|name, value| !value.is_null() || !defaults.contains_key(name));
    // The error of a flattened struct names no field, so each keyword is first parsed alone.
    for (name, value) in &mut keywords {
        if !defaults.contains_key(name) {
            return Err(Error::not_found("option", name, defaults.keys()));
        }
        let validate = |value: &Value| parse(Map::from_iter([(name.clone(), value.clone())])).map(drop);
        let mut result = validate(value);
        if !value.is_array() && result.as_ref().is_err_and(|message| message.contains(EXPECTED_LIST)) {
            *value = Value::Array(vec![value.take()]);
            result = validate(value);
        }
        if let Err(message) = result {
            let message = message.strip_prefix(&format!("{name}: ")).unwrap_or(&message);
            return Err(Error::argument(name, replace_type_name(message)));
        }
    }
    parse(keywords).map_err(|message| Error::argument("options", message))
}

/// Replaces the Rust type at the end of a serde message by its description.
#[cfg(feature = "study")]
fn replace_type_name(message: &str) -> String {
    match message.rsplit_once("expected ") {
        Some((start, "usize" | "u64" | "u32" | "u16")) => format!("{start}expected a non-negative integer"),
        Some((start, "f64")) => format!("{start}expected a number"),
        _ => message.to_owned(),
    }
}

/// Fails if the option `name` is set and `requirement`, which it depends on, is not met.
pub(crate) fn require(name: &str, is_set: bool, requirement: impl Display, is_met: bool) -> Result<()> {
    if is_set && !is_met { Err(Error::argument(name, format!("this option requires {requirement}"))) } else { Ok(()) }
}

/// Fails on the first option that `is_selected` accepts and that differs from its default, since it is incompatible
/// with `conflict`.
#[cfg(feature = "interface")]
pub(crate) fn reject_options<T: Default + Serialize>(
    options: &T,
    is_selected: impl Fn(&str) -> bool,
    conflict: &str,
) -> Result<()> {
    let defaults = to_keywords(&T::default());
    match to_keywords(options).into_iter().find(|(name, value)| is_selected(name) && defaults.get(name) != Some(value))
    {
        Some((name, _)) => Err(Error::argument(name, format!("this option cannot be used with {conflict}"))),
        None => Ok(()),
    }
}

/// Calls a builder's setter if its option is set.
#[cfg(feature = "interface")]
pub(crate) trait ApplyOption: Sized {
    fn apply_option<T>(self, option: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match option {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

#[cfg(feature = "interface")]
impl<B> ApplyOption for B {}

/// Returns a scalar as text, and a list as its items separated by commas.
fn to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if let Some(float) = number.as_f64().filter(|_| number.is_f64()) => float.to_string(),
        Value::Array(items) => items.iter().map(to_text).collect::<Vec<_>>().join(","),
        _ => value.to_string(),
    }
}

/// Returns the flag that sets the option `name` to `value`, quoted for a POSIX shell.
///
/// The flag is repeated for each item of a list whose items contain `,` or `=`.
pub(crate) fn format_flag(name: &str, value: &Value) -> String {
    let flag = format!("--{}", name.replace('_', "-"));
    match value {
        Value::Null | Value::Bool(_) => flag,
        Value::Array(items) if items.iter().any(|item| to_text(item).contains([',', '='])) => {
            items.iter().map(|item| format_flag(name, &to_text(item).into())).collect::<Vec<_>>().join(" ")
        }
        _ => {
            let text = to_text(value);
            let separator = if text.starts_with('-') && name != "na" { '=' } else { ' ' };
            format!("{flag}{separator}{}", quote_shell_word(&text))
        }
    }
}

/// An optional value or a list whose items are serialised by `Display` and `FromStr`.
pub(crate) trait TextField: Sized {
    fn to_json(&self) -> Value;

    fn from_json(value: Value) -> Result<Self, String>;
}

fn parse_item<T: FromStr<Err: Display>>(value: &Value) -> Result<T, String> {
    match value {
        Value::String(_) | Value::Number(_) => to_text(value).parse().map_err(|error: T::Err| error.to_string()),
        _ => Err(format!("expected a string, got {value}")),
    }
}

impl<T: Display + FromStr<Err: Display>> TextField for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map(ToString::to_string).into()
    }

    fn from_json(value: Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { parse_item(&value).map(Some) }
    }
}

impl<T: Display + FromStr<Err: Display>> TextField for Vec<T> {
    fn to_json(&self) -> Value {
        self.iter().map(ToString::to_string).collect()
    }

    /// An item that is a list is read as `a,b`, and each entry of an item that is a map as `key=a,b`.
    fn from_json(value: Value) -> Result<Self, String> {
        let Value::Array(items) = value else { return Err(format!("{EXPECTED_LIST}, got {value}")) };
        let mut parsed = Vec::new();
        for item in &items {
            match item {
                Value::Object(entries) => {
                    for (key, value) in entries {
                        parsed.push(parse_item(&format!("{key}={}", to_text(value)).into())?);
                    }
                }
                Value::Array(_) => parsed.push(parse_item(&to_text(item).into())?),
                _ => parsed.push(parse_item(item)?),
            }
        }
        Ok(parsed)
    }
}

/// `#[serde(with = "as_text")]` for a [`TextField`].
pub(crate) mod as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{TextField, Value};

    pub fn serialize<S: Serializer>(field: &impl TextField, serializer: S) -> Result<S::Ok, S::Error> {
        field.to_json().serialize(serializer)
    }

    pub fn deserialize<'de, T: TextField, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        T::from_json(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn flags_are_quoted_joined_or_repeated() {
        assert_eq!(format_flag("std_lv", &json!(true)), "--std-lv");
        assert_eq!(format_flag("epsilon", &json!(1e-7)), "--epsilon 0.0000001");
        assert_eq!(format_flag("gamma", &json!(-1.0)), "--gamma=-1");
        assert_eq!(format_flag("group_order", &json!(["b", "a c"])), "--group-order 'b,a c'");
        assert_eq!(format_flag("repeated", &json!(["a,b", "c,d"])), "--repeated a,b --repeated c,d");
    }

    #[test]
    fn list_items_may_be_numbers_lists_or_maps() {
        let items = Vec::<String>::from_json(json!([-99, ["a", "b"], {"q1:q6": [8, 9]}]));
        assert_eq!(items.unwrap(), ["-99", "a,b", "q1:q6=8,9"]);
        assert_eq!(Vec::<String>::from_json(json!([true])).unwrap_err(), "expected a string, got true");
    }
}
