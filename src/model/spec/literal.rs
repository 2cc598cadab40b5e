//! Formatting of names, quoted text and numbers, such that the parser reads back the same value.

use std::fmt::{self, Display, Write};

use super::characters::{is_quote, is_unquoted_name};

/// A name, in backquotes if it requires them.
pub(super) struct NameLiteral<'a>(pub &'a str);

impl Display for NameLiteral<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_unquoted_name(self.0) { f.write_str(self.0) } else { QuotedLiteral('`', self.0).fmt(f) }
    }
}

/// Text between two quote characters, with R's escapes.
pub(super) struct QuotedLiteral<'a>(pub char, pub &'a str);

impl Display for QuotedLiteral<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(quote, text) = *self;
        f.write_char(quote)?;
        for character in text.chars() {
            match character {
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                _ if character == '\\' || is_quote(character, quote) => write!(f, "\\{character}")?,
                _ if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') => {
                    write!(f, "{}", character.escape_unicode())?;
                }
                _ => f.write_char(character)?,
            }
        }
        f.write_char(quote)
    }
}

/// The shortest text that parses to the same number.
pub(super) struct NumberLiteral(pub f64);

impl Display for NumberLiteral {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{:?}", self.0);
        f.write_str(text.strip_suffix(".0").unwrap_or(&text))
    }
}
