//! Text helpers for messages and names: lists, sanitising, Unicode normalization and shell quoting.

use std::borrow::Cow;
use std::fmt::Display;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Returns " in group a", or an empty string in an analysis of one group.
pub(crate) fn format_group_suffix(group: &Option<String>) -> String {
    group.as_ref().map_or_default(|label| format!(" in group {}", truncate_text(label)))
}

/// Joins `names` with commas. A long list is truncated, and ends with the count of the omitted names.
pub(crate) fn format_name_list(names: &[String]) -> String {
    const MAX_NAMES: usize = 12;
    sanitize_text(&match names.len().checked_sub(MAX_NAMES) {
        Some(omitted_count @ 2..) => format!("{} and {omitted_count} more", names[..MAX_NAMES].join(", ")),
        _ => names.join(", "),
    })
}

/// Joins `names` as "a, b and c".
pub(crate) fn join_with_and(names: &[impl Display]) -> String {
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", join_items(others, ", ")),
        _ => join_items(names, ""),
    }
}

/// Joins the `Display` forms of `items` with `separator`.
pub(crate) fn join_items(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Replaces line breaks and tabs by spaces, and control characters, bidirectional overrides and characters that XML
/// forbids by U+FFFD.
pub(crate) fn sanitize_text(text: &str) -> String {
    text.chars()
        .map(|character| match character {
            '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
            '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER,
            _ if character.is_control() => char::REPLACEMENT_CHARACTER,
            _ => character,
        })
        .collect()
}

/// Sanitises `text`, and truncates it with an ellipsis if it is long.
pub(crate) fn truncate_text(text: &str) -> String {
    const MAX_LENGTH: usize = 100;
    match text.char_indices().nth(MAX_LENGTH) {
        Some((end, _)) => sanitize_text(&text[..end]) + "…",
        None => sanitize_text(text),
    }
}

/// Returns `text` in Unicode normalization form C, in which all names and labels are compared.
///
/// An accent may be part of its letter or, as macOS often writes it, a combining mark after it.
pub(crate) fn normalize_text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}

/// Converts `name` to an owned string in the form of [`normalize_text`].
pub(crate) fn normalize_name(name: impl Into<String>) -> String {
    let name = name.into();
    match normalize_text(&name) {
        Cow::Borrowed(_) => name,
        Cow::Owned(normalized) => normalized,
    }
}

/// Quotes `word` so that a POSIX shell passes it on unchanged.
pub(crate) fn quote_shell_word(word: &str) -> String {
    let is_safe = |character: char| character.is_alphanumeric() || "_-.,/:=+@%".contains(character);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_safe) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Returns the operands of a product such as `age:dose`, or `None` if `name` does not have that form.
pub(crate) fn split_product(name: &str) -> Option<impl Iterator<Item = &str> + Clone> {
    let operands = name.split(':');
    (name.contains(':') && !operands.clone().any(str::is_empty)).then_some(operands)
}
