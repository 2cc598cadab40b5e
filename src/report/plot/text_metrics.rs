//! Estimates of the width of text without access to a font, and truncating and wrapping to a width in pixels.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::base::text::sanitize_text;
use crate::report::table::text::wrap_text;

/// Fonts that share Helvetica's widths.
pub(super) const FONTS: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

/// A character's advance width in Helvetica as a fraction of the font size, rounded up to that of its class.
fn estimate_advance(character: char) -> f64 {
    match character {
        'i' | 'j' | 'l' | '\'' | '|' => 0.24,
        ' ' | '.' | ',' | ':' | ';' | '!' | '/' | 'f' | 't' | 'I' | '[' | ']' => 0.28,
        'r' | '(' | ')' | '-' => 0.34,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' | '—' => 1.0,
        'A'..='Z' | '&' => 0.74,
        'a'..='z' | '0'..='9' | '_' => 0.56,
        '!'..='~' | '−' => 0.6,
        _ => match character.width() {
            Some(0) => 0.0,
            Some(2) => 1.05,
            _ if character.is_uppercase() => 0.85,
            _ => 0.68,
        },
    }
}

pub(super) fn estimate_width(text: &str, font_size: f64) -> f64 {
    sanitize_text(text).chars().map(estimate_advance).sum::<f64>() * font_size
}

pub(super) fn estimate_max_width(texts: impl IntoIterator<Item = impl AsRef<str>>, font_size: f64) -> f64 {
    texts.into_iter().map(|text| estimate_width(text.as_ref(), font_size)).fold(0.0, f64::max)
}

/// Elides the middle of `text` if it is wider than `max_width`: item names of one scale tend to differ at their ends.
pub(super) fn elide_text(text: &str, font_size: f64, max_width: f64) -> String {
    let text = sanitize_text(text);
    if estimate_width(&text, font_size) <= max_width {
        return text;
    }
    let count_fitting_bytes = |characters: &mut dyn Iterator<Item = char>, fraction: f64| {
        let mut remaining_width = fraction * (max_width / font_size - estimate_advance('…'));
        let fits = |&character: &char| {
            remaining_width -= estimate_advance(character);
            remaining_width >= 0.0
        };
        characters.take_while(fits).map(char::len_utf8).sum::<usize>()
    };
    let head = count_fitting_bytes(&mut text.chars(), 0.6);
    let tail = count_fitting_bytes(&mut text.chars().rev(), 0.4);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// Wraps `text` into at most `max_lines` lines that are no wider than `max_width`.
pub(super) fn wrap_lines(text: &str, font_size: f64, max_width: f64, max_lines: usize) -> Vec<String> {
    let text = elide_text(text, font_size, max_width * max_lines as f64);
    let mut lines = (1..=text.width().max(1))
        .rev()
        .map(|columns| wrap_text(&text, columns))
        .find(|lines| estimate_max_width(lines, font_size) <= max_width)
        .unwrap_or_default();
    if lines.len() > max_lines {
        let rest = lines.split_off(max_lines - 1).join(" ");
        lines.push(elide_text(&rest, font_size, max_width));
    }
    lines
}
