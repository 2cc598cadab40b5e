//! Syntax errors in a model, with an excerpt of the line in which they occur.

use std::fmt;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use crate::base::text::sanitize_text;

/// The maximum number of characters that an excerpt shows of the error's span, and on each side of it.
const MAX_CONTEXT_LENGTH: usize = 50;

/// An error in model syntax or in calls to the builder. It prints with its line and a caret, if it has a location.
///
/// ```
/// let Err(esem::Error::Syntax(error)) = esem::spec::Spec::parse("f =~ x1 + x2 x3") else { panic!() };
/// assert_eq!((error.line(), error.column()), (Some(1), Some(14)));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct SyntaxError {
    message: String,
    excerpt: Option<SourceExcerpt>,
}

/// The position of an error and the text around it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct SourceExcerpt {
    line: usize,
    column: usize,
    text: String,
    /// The line of `^` that underlines the error in `text`.
    carets: String,
}

impl SyntaxError {
    /// An error without a location.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), excerpt: None }
    }

    /// An error in the bytes `span` of `text`, which is line number `line`.
    pub(crate) fn at(message: impl Into<String>, line: usize, text: &str, span: Range<usize>) -> Self {
        let (before, rest) = text.split_at_checked(span.start).unwrap_or((text, ""));
        let span_length = rest.get(..span.len()).unwrap_or(rest).chars().count();
        let column = before.chars().count() + 1;
        let omitted_count = (column - 1).saturating_sub(MAX_CONTEXT_LENGTH);
        let mut prefix = sanitize_text(&String::from_iter(before.chars().skip(omitted_count)));
        if omitted_count > 0 {
            prefix.insert_str(0, "...");
        }
        let mut remaining = rest.chars();
        let underlined =
            sanitize_text(&String::from_iter(remaining.by_ref().take(span_length.min(MAX_CONTEXT_LENGTH))));
        let mut suffix = sanitize_text(&String::from_iter(remaining.by_ref().take(MAX_CONTEXT_LENGTH)));
        if remaining.next().is_some() {
            suffix += "...";
        }
        let carets = " ".repeat(prefix.width()) + &"^".repeat(underlined.width().max(1));
        let excerpt = SourceExcerpt { line, column, text: prefix + &underlined + &suffix, carets };
        Self { message: message.into(), excerpt: Some(excerpt) }
    }

    /// The description of the error and its remedy, without the excerpt.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.excerpt.as_ref().map(|excerpt| excerpt.line)
    }

    /// The character within the line, counted from 1.
    pub fn column(&self) -> Option<usize> {
        self.excerpt.as_ref().map(|excerpt| excerpt.column)
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.excerpt {
            None => f.write_str(&self.message),
            Some(SourceExcerpt { line, text, carets, .. }) => {
                write!(f, "line {line} of the model: {}\n    {text}\n    {carets}", self.message)
            }
        }
    }
}
