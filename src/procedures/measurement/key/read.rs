//! Reads a scoring key (each factor's items, and which are reverse-scored) from a table or from model syntax.

use std::collections::HashMap;
use std::path::Path;

use super::Key;
use crate::base::error::{Error, Result, find_nearest_name};
use crate::base::limits;
use crate::base::text::{format_name_list, normalize_name, sanitize_text};
use crate::data::{Data, Reader};
use crate::model::spec::Spec;

const ITEM_HEADINGS: &[&str] = &["item", "items", "variable", "indicator"];
const FACTOR_HEADINGS: &[&str] = &["factor", "factors", "scale", "subscale", "dimension"];
/// Headings under which 1 means reversed, and those under which it means not reversed.
const REVERSED_HEADINGS: &[&str] =
    &["reversed", "reverse", "rev", "reversescored", "reversecoded", "reversekeyed", "isreversed"];
const SIGN_HEADINGS: &[&str] = &["sign", "keying", "keyed", "key", "direction"];

const TRUE_VALUES: &[&str] = &["yes", "y", "true", "t", "1", "x", "r", "reversed", "reverse"];
const FALSE_VALUES: &[&str] = &["", "no", "n", "false", "f", "0"];
const NEGATIVE_VALUES: &[&str] = &["-1", "-", "negative", "reversed", "reverse"];
const POSITIVE_VALUES: &[&str] = &["", "1", "+", "positive"];

fn return_key_error<T>(message: String) -> Result<T> {
    Err(Error::argument("key", sanitize_text(&message)))
}

impl Key {
    /// Reads a table with the columns `item`, `factor` and perhaps `reversed`, or a plain CFA in model syntax.
    ///
    /// # Errors
    /// If the file cannot be read, and as for [`from_table`](Self::from_table) or [`from_spec`](Self::from_spec).
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|source| Error::io(path, source))?;
        // A workbook is not UTF-8, and could contain these two bytes by chance.
        match std::str::from_utf8(&bytes) {
            Ok(text) if text.contains("=~") => Self::from_spec(&Spec::parse(text)?),
            // The caller reads a data file too, so the error must name the key.
            _ => {
                Self::from_table(&Reader::new().read(&bytes[..]).or_else(|error| return_key_error(error.to_string()))?)
            }
        }
    }

    /// The key in a table with a row for each item of each factor, and the columns `item` and `factor`.
    ///
    /// An optional column `reversed` has yes or no, 1 or 0, or `x` or nothing. Alternatively, `sign` has 1 or −1.
    ///
    /// ```
    /// use esem::{data::Reader, measurement::Key};
    ///
    /// let table = Reader::new().read("item,factor,reversed\nq1,calm,no\nq2,calm,yes\n".as_bytes())?;
    /// assert_eq!(Key::from_table(&table)?, Key::new().factor("calm", ["q1", "q2"]).reversed(["q2"]));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a column or a value is missing, a reversal flag is not recognised, or a factor has only one item.
    pub fn from_table(table: &Data) -> Result<Self> {
        let (Some(items), Some(factors)) = (read_column(table, ITEM_HEADINGS)?, read_column(table, FACTOR_HEADINGS)?)
        else {
            return return_key_error(format!(
                "its header must name the columns item and factor, but reads: {}",
                format_name_list(table.names())
            ));
        };
        let (flags, reversed_values, unreversed_values, remedy) =
            match (read_column(table, REVERSED_HEADINGS)?, read_column(table, SIGN_HEADINGS)?) {
                (Some(_), Some(_)) => {
                    return return_key_error("two columns say which items are reversed; keep one".into());
                }
                (None, Some(signs)) => (signs, NEGATIVE_VALUES, POSITIVE_VALUES, "write 1, or -1 for a reversed item"),
                (flags, None) => (
                    flags.map_or_else(|| create_empty_flags(table), Ok)?,
                    TRUE_VALUES,
                    FALSE_VALUES,
                    "under reversed, write yes or no",
                ),
            };
        let mut key = Self::new();
        let mut is_reversed_by_item = HashMap::new();
        let mut factor_by_lowercase = HashMap::new();
        for ((item, factor), flag) in items.iter().zip(&factors).zip(&flags) {
            match (item.is_empty(), factor.is_empty()) {
                (true, true) => continue,
                (true, false) => {
                    return return_key_error(format!("a row of {factor} names no item; fill it in or remove the row"));
                }
                (false, true) => {
                    return return_key_error(format!("{item} has no factor; fill it in or remove the row"));
                }
                (false, false) => {}
            }
            let normalized = normalize_flag(flag);
            let is_reversed = reversed_values.contains(&normalized.as_str());
            if !is_reversed && !unreversed_values.contains(&normalized.as_str()) {
                return return_key_error(format!("`{flag}` does not say whether {item} is reversed; {remedy}"));
            }
            if is_reversed_by_item.insert(item, is_reversed) == Some(!is_reversed) {
                return return_key_error(format!("{item} is reversed in one row and not in another; make them agree"));
            }
            if let Some(other) =
                factor_by_lowercase.insert(factor.to_lowercase(), factor).filter(|&other| other != factor)
            {
                return return_key_error(format!(
                    "{other} and {factor} differ only in case; spell each factor one way"
                ));
            }
            Error::check_limit("items", is_reversed_by_item.len(), limits::ITEMS)?;
            Error::check_limit("factors", factor_by_lowercase.len(), limits::FACTORS)?;
            key = key.factor(factor, [item]).reversed(is_reversed.then_some(item));
        }
        // A misspelt factor name would otherwise create a new factor silently.
        match key.factors.iter().find(|(_, items)| items.len() == 1) {
            Some((factor, items)) => return_key_error(format!(
                "`{factor}` has only the item {}; check the spelling, since a factor needs at least two",
                items[0]
            )),
            None => key.into_validated(),
        }
    }
}

/// A heading in lower case, without spaces or punctuation.
fn normalize_heading(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn normalize_flag(flag: &str) -> String {
    let flag = flag.to_lowercase().replace(['−', '–'], "-");
    flag.replace(',', ".").parse::<f64>().map_or(flag, |number| number.to_string())
}

/// Returns the values in the column with the first of `headings` that the table has.
fn read_column(table: &Data, headings: &[&str]) -> Result<Option<Vec<String>>> {
    let name =
        headings.iter().find_map(|heading| table.names().iter().find(|name| normalize_heading(name) == *heading));
    name.map(|name| Ok(table.text(name)?.iter().map(|value| normalize_name(value.trim())).collect())).transpose()
}

/// Returns an empty flag for each row. Fails if a heading resembles `reversed`.
fn create_empty_flags(table: &Data) -> Result<Vec<String>> {
    let is_similar =
        |name: &&String| find_nearest_name(name, ["reversed"]).is_some() || normalize_heading(name).contains("revers");
    match table.names().iter().find(is_similar) {
        Some(name) => return_key_error(format!(
            "if the column `{name}` marks the reversed items, call it reversed; if not, remove it"
        )),
        None => Ok(vec![String::new(); table.rows().unwrap_or(0)]),
    }
}
