//! Rewriting the options that a message names in the syntax of a front end.
//!
//! The library writes an option as ``option `skip` ``, or with a JSON value as ``option `skip = 3` ``.

use serde_json::Value;

use crate::base::error::Error;

const REFERENCE_PREFIX: &str = "option `";

/// Returns the command-line flag that sets the option `name` to `value`, quoted for a POSIX shell.
pub fn format_flag(name: &str, value: Option<&Value>) -> String {
    crate::base::options::format_flag(name, value.unwrap_or(&Value::Null))
}

/// Replaces each reference to an option in `message` by the result of `spell` for its identifier and value. A reference
/// for which `spell` returns `None` stays.
///
/// ```
/// use esem::interface::{format_flag, respell_options};
///
/// let message = respell_options("skip them (option `skip = [2, 3]`)", &|name, value| Some(format_flag(name, value)));
/// assert_eq!(message, "skip them (--skip 2,3)");
/// ```
pub fn respell_options(message: &str, spell: &dyn Fn(&str, Option<&Value>) -> Option<String>) -> String {
    let mut output = String::new();
    let mut remainder = message;
    while let Some((before, after)) = remainder.split_once(REFERENCE_PREFIX) {
        output += before;
        match parse_reference(after).and_then(|(name, value, rest)| Some((spell(name, value.as_ref())?, rest))) {
            Some((formatted, rest)) => {
                output += &formatted;
                remainder = rest;
            }
            None => {
                output += REFERENCE_PREFIX;
                remainder = after;
            }
        }
    }
    output + remainder
}

/// Splits the text after [`REFERENCE_PREFIX`] into the identifier, the value and the rest of the message.
fn parse_reference(text: &str) -> Option<(&str, Option<Value>, &str)> {
    let (name, rest) = text.split_at(text.find(|symbol: char| !symbol.is_ascii_alphanumeric() && symbol != '_')?);
    let Some(json) = rest.strip_prefix(" = ") else { return Some((name, None, rest.strip_prefix('`')?)) };
    // A string may contain backticks, so the value ends at the first one that follows valid JSON.
    json.match_indices('`')
        .find_map(|(end, _)| Some((name, Some(serde_json::from_str(&json[..end]).ok()?), &json[end + 1..])))
}

/// Returns the message of `error` with its options rewritten as by [`respell_options`], including the one that an
/// [`Error::Argument`] is about.
pub fn format_error(error: &Error, spell: &dyn Fn(&str, Option<&Value>) -> Option<String>) -> String {
    match error {
        Error::Argument { name, reason } => {
            format!("{}: {}", spell(name, None).as_ref().unwrap_or(name), respell_options(reason, spell))
        }
        _ => respell_options(&error.to_string(), spell),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_known_flag(name: &str, value: Option<&Value>) -> Option<String> {
        (name != "unknown").then(|| format_flag(name, value))
    }

    #[test]
    fn references_become_flags() {
        let message = r#"option `na = ["a`b", "q1=9"]`, option `std_lv = true` or option `skip`"#;
        assert_eq!(respell_options(message, &format_known_flag), "--na 'a`b' --na q1=9, --std-lv or --skip");
        let error = Error::argument("group_order", "it requires option `group`");
        assert_eq!(format_error(&error, &format_known_flag), "--group-order: it requires --group");
    }

    #[test]
    fn unknown_or_malformed_references_are_unchanged() {
        for message in ["option `unknown`", "option `", "option `a = {`", "option `é`"] {
            assert_eq!(respell_options(message, &format_known_flag), message);
        }
    }
}
