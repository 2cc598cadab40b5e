//! The lexer. It discards comments, whitespace and R's quotes around the model.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::error::{Result, SyntaxError};
use crate::model::spec::characters::{
    continues_name, is_invisible, is_quote, normalize_character, starts_name, starts_number,
};
use crate::model::spec::{Op, Relation};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum TokenKind {
    Name,
    Backquoted,
    /// Text in single or double quotes.
    Text,
    Number(f64),
    Op(Op),
    Relation(Relation),
    /// `group: name`. The token's text is the name.
    Section,
    /// `level: 1`. The token's text is the level.
    Level,
    /// Any other character, as its ASCII equivalent.
    Symbol(char),
    End,
}

#[derive(Debug, Clone)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    /// The source text, without quotes, escapes and invisible characters.
    pub text: Cow<'a, str>,
    /// Counted from 1.
    pub line: usize,
    /// The byte range within the line.
    pub span: Range<usize>,
    pub starts_line: bool,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Name | TokenKind::Backquoted)
    }
}

/// The state of R's quotes around the model, as in `model <- '...'`.
#[derive(Clone, Copy, PartialEq)]
enum OuterQuote {
    Absent,
    Open(char),
    Closed,
}

/// Returns the tokens of all lines, followed by [`TokenKind::End`].
pub(super) fn tokenize<'a>(lines: &[&'a str]) -> Result<Vec<Token<'a>>> {
    let mut lexer =
        Lexer { tokens: Vec::new(), outer_quote: OuterQuote::Absent, text: "", line: 0, offset: 0, starts_line: true };
    for (index, text) in lines.iter().enumerate() {
        lexer.text = text;
        lexer.line = index + 1;
        lexer.offset = 0;
        lexer.starts_line = true;
        lexer.read_line()?;
    }
    let mut tokens = lexer.tokens;
    let (line, end) = tokens.last().map_or((1, 0), |last| (last.line, last.span.end));
    tokens.push(Token { kind: TokenKind::End, text: "".into(), line, span: end..end, starts_line: true });
    Ok(tokens)
}

struct Lexer<'a> {
    tokens: Vec<Token<'a>>,
    outer_quote: OuterQuote,
    /// The current line, its number, and the byte offset of its next character.
    text: &'a str,
    line: usize,
    offset: usize,
    starts_line: bool,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn next_character(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|character| self.offset += character.len_utf8())
    }

    /// Consumes the characters of `expected`, ignoring spaces, if they come next. Returns whether they did.
    fn consume_text(&mut self, expected: &str) -> bool {
        let start = self.offset;
        let is_match = expected.chars().all(|expected| {
            std::iter::from_fn(|| self.next_character()).map(normalize_character).find(|&character| character != ' ')
                == Some(expected)
        });
        if !is_match {
            self.offset = start;
        }
        is_match
    }

    fn error_from<T>(&self, start: usize, message: impl Into<String>) -> Result<T> {
        Err(SyntaxError::at(message, self.line, self.text, start..self.offset).into())
    }

    fn read_line(&mut self) -> Result<()> {
        loop {
            let start = self.offset;
            let rest = self.rest();
            let Some(character) = self.next_character().map(normalize_character) else { return Ok(()) };
            let (kind, text) = match character {
                '#' | '!' => return Ok(()),
                ' ' => continue,
                ';' if self.outer_quote == OuterQuote::Closed => continue,
                _ if self.outer_quote == OuterQuote::Closed => {
                    let message = "text follows the quote that closes the model; remove any R code, \
                                   and put unusual names in backquotes, not quotes";
                    return self.error_from(start, message);
                }
                '\\' if self.outer_quote != OuterQuote::Absent && self.consume_text("n") => {
                    self.starts_line = true;
                    continue;
                }
                '\\' if self.consume_text("\"") => self.read_escaped_text(start)?,
                '"' | '\'' if self.consume_outer_quote(character) => continue,
                '"' | '\'' => (TokenKind::Text, self.read_quoted(start, character)?),
                '`' => (TokenKind::Backquoted, self.read_quoted(start, character)?),
                _ if starts_number(rest) => (self.read_number(start)?, self.text[start..self.offset].into()),
                _ if starts_name(rest) => self.read_name_or_section(start)?,
                _ => (self.read_operator(start, character)?, self.text[start..self.offset].into()),
            };
            let starts_line = std::mem::take(&mut self.starts_line);
            self.tokens.push(Token { kind, text, line: self.line, span: start..self.offset, starts_line });
        }
    }

    /// Updates the state if `quote` opens or closes the model, as in `model <- '...'`, and returns whether it does.
    fn consume_outer_quote(&mut self, quote: char) -> bool {
        if self.outer_quote == OuterQuote::Open(quote) {
            let is_argument = self.tokens.last().is_some_and(|last| matches!(last.kind, TokenKind::Symbol('(' | ',')));
            if !is_argument {
                self.outer_quote = OuterQuote::Closed;
            }
            return !is_argument;
        }
        let preceding_kinds: Vec<_> = self.tokens.iter().take(4).map(|token| token.kind).collect();
        let opens = self.outer_quote == OuterQuote::Absent
            && matches!(
                preceding_kinds[..],
                [] | [TokenKind::Name, TokenKind::Symbol('=')]
                    | [TokenKind::Name, TokenKind::Relation(Relation::Less), TokenKind::Symbol('-')]
            );
        if opens {
            self.tokens.clear();
            self.outer_quote = OuterQuote::Open(quote);
        }
        opens
    }

    fn read_operator(&mut self, start: usize, first: char) -> Result<TokenKind> {
        Ok(match first {
            '=' if self.consume_text("~") => TokenKind::Op(Op::Loading),
            '=' if self.consume_text("=") => TokenKind::Relation(Relation::Equal),
            '~' if self.consume_text("~") => TokenKind::Op(Op::Covariance),
            '~' if self.consume_text("*~") => TokenKind::Op(Op::Scale),
            '~' => TokenKind::Op(Op::Regression),
            '*' if self.rest().starts_with('*') && self.consume_text("*") => TokenKind::Symbol('^'),
            '|' => TokenKind::Op(Op::Threshold),
            ':' if self.consume_text("=") => TokenKind::Op(Op::Defined),
            '<' if self.consume_text("~") => {
                let message = "composites (`<~`) are not supported; regress a factor on its causes with `f ~ x1 + x2`";
                return self.error_from(start, message);
            }
            '<' | '>' => {
                self.consume_text("=");
                TokenKind::Relation(if first == '<' { Relation::Less } else { Relation::Greater })
            }
            _ => TokenKind::Symbol(first),
        })
    }

    fn skip_while(&mut self, predicate: impl Fn(char) -> bool) {
        self.offset += self.rest().find(|character| !predicate(character)).unwrap_or(self.rest().len());
    }

    /// Reads a name, or a section header: a statement that starts with `group:` or `level:` and has no operator.
    fn read_name_or_section(&mut self, start: usize) -> Result<(TokenKind, Cow<'a, str>)> {
        let name = self.read_name(start);
        let name_end = self.offset;
        let starts_statement =
            self.starts_line || self.tokens.last().is_none_or(|last| last.kind == TokenKind::Symbol(';'));
        let is_level = name.eq_ignore_ascii_case("level");
        let kind = if is_level { TokenKind::Level } else { TokenKind::Section };
        if !(starts_statement && (is_level || name.eq_ignore_ascii_case("group")) && self.consume_text(":")) {
            return Ok((TokenKind::Name, name));
        }
        self.skip_while(|character| normalize_character(character) == ' ');
        if let Some(quote) =
            ['"', '\''].into_iter().find(|quote| self.rest().starts_with(|next| is_quote(next, *quote)))
        {
            self.next_character();
            return Ok((kind, self.read_quoted(start, quote)?));
        }
        let header_start = self.offset;
        self.skip_while(|character| !matches!(normalize_character(character), '#' | '!' | ';' | '\\'));
        let header =
            self.text[header_start..self.offset].trim_end_matches(|character| normalize_character(character) == ' ');
        let is_continuation =
            self.tokens.last().is_some_and(|last| matches!(last.kind, TokenKind::Symbol('+' | '*') | TokenKind::Op(_)));
        if is_continuation
            || header.contains(|character| matches!(normalize_character(character), '~' | '|' | '=' | '<' | '>' | '+'))
        {
            self.offset = name_end;
            return Ok((TokenKind::Name, name));
        }
        Ok((kind, header.into()))
    }

    fn read_name(&mut self, start: usize) -> Cow<'a, str> {
        self.skip_while(|character| continues_name(character) || is_invisible(character));
        let name = &self.text[start..self.offset];
        if !name.contains(is_invisible) {
            return name.into();
        }
        // Between the letters of Persian and Indic words, the zero-width joiners are part of the spelling.
        let mut previous = ' ';
        let retained = name.trim_end_matches(is_invisible).chars().filter(|&character| {
            let is_joiner = matches!(character, '\u{200c}' | '\u{200d}') && !previous.is_ascii();
            previous = character;
            is_joiner || !is_invisible(character)
        });
        retained.collect()
    }

    fn read_number(&mut self, start: usize) -> Result<TokenKind> {
        self.skip_while(continues_name);
        let mut ahead = self.rest().chars();
        let has_signed_exponent = self.text[..self.offset].ends_with(['e', 'E'])
            && matches!(ahead.next().map(normalize_character), Some('+' | '-'))
            && starts_number(ahead.as_str());
        if has_signed_exponent {
            self.next_character();
            self.skip_while(continues_name);
        }
        let literal: String = self.text[start..self.offset].chars().map(normalize_character).collect();
        match literal.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(TokenKind::Number(number)),
            Ok(_) => self.error_from(start, "this number is too large; use a finite one"),
            Err(_) => self.error_from(
                start,
                "this is not a number; put `*` between a value and a name, or backquotes around a name that \
                 starts with a digit",
            ),
        }
    }

    /// Reads up to the closing `quote`. A backslash that starts no escape sequence is literal.
    fn read_quoted(&mut self, start: usize, quote: char) -> Result<Cow<'a, str>> {
        let mut text = String::new();
        while let Some(character) = self.next_character() {
            if is_quote(character, quote) {
                return Ok(text.into());
            }
            text.push(if character == '\\' { self.read_escape(quote).unwrap_or('\\') } else { character });
        }
        self.error_from(start, format!("this quotation does not end on its line; close it with {quote}"))
    }

    fn read_escape(&mut self, quote: char) -> Option<char> {
        let rest = self.rest();
        let (character, length) = match rest.chars().next()? {
            'n' => ('\n', 1),
            'r' => ('\r', 1),
            'u' => {
                let digits = rest.strip_prefix("u{")?;
                let length = digits.bytes().take(7).position(|byte| byte == b'}')?;
                (char::from_u32(u32::from_str_radix(&digits[..length], 16).ok()?)?, length + 3)
            }
            other if other == '\\' || is_quote(other, quote) => (other, other.len_utf8()),
            _ => return None,
        };
        self.offset += length;
        Some(character)
    }

    /// Reads `\"name\"`, the form that quoted text has inside an R or Python string.
    fn read_escaped_text(&mut self, start: usize) -> Result<(TokenKind, Cow<'a, str>)> {
        let Some((text, _)) = self.rest().split_once("\\\"") else {
            return self.error_from(start, "this quotation does not end on its line; close it with \\\"");
        };
        self.offset += text.len() + 2;
        Ok((TokenKind::Text, text.into()))
    }
}
