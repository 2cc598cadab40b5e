//! Padding and wrapping of text by its display width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::base::text::sanitize_text;

/// The width of plain-text output, in terminal columns.
pub(crate) const PAGE_WIDTH: usize = 100;

#[cfg(feature = "report")]
pub(super) const SUPERSCRIPT_DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

/// Converts a digit or a minus sign to its superscript form.
#[cfg(feature = "report")]
pub(super) fn to_superscript(character: char) -> char {
    character.to_digit(10).map_or('⁻', |digit| SUPERSCRIPT_DIGITS[digit as usize])
}

/// Appends spaces to `text` until it is `width` columns wide.
pub(crate) fn pad_right(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.width()))
}

/// Sanitises `text` and wraps it into lines of at most `width` columns, at spaces where possible.
pub(crate) fn wrap_text(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    let mut line_width = 0;
    for word in sanitize_text(text).split(' ').filter(|word| !word.is_empty()) {
        if line_width > 0 && line_width + 1 + word.width() > width {
            lines.push(std::mem::take(&mut line));
            line_width = 0;
        } else if line_width > 0 {
            line.push(' ');
            line_width += 1;
        }
        for character in word.chars() {
            let character_width = character.width().unwrap_or(0);
            if line_width > 0 && line_width + character_width > width {
                lines.push(std::mem::take(&mut line));
                line_width = 0;
            }
            line.push(character);
            line_width += character_width;
        }
    }
    if !line.is_empty() {
        lines.push(line);
    }
    lines
}

/// Writes `prefix` and then `text`, wrapped to the page with a hanging indent of the prefix's width.
pub(crate) fn write_hanging(out: &mut impl std::fmt::Write, prefix: &str, text: &str) -> std::fmt::Result {
    let lines = wrap_text(text, PAGE_WIDTH.saturating_sub(prefix.width()).max(PAGE_WIDTH / 2));
    let indent = "\n".to_owned() + &" ".repeat(prefix.width());
    writeln!(out, "{}", (prefix.to_owned() + &lines.join(&indent)).trim_end())
}
