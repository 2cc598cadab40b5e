//! Parsing of modifiers, which precede a `*` or a `?`, and merging of those of a parameter that is mentioned twice.

use std::fmt::Display;

use super::arithmetic::is_function_name;
use super::{Parser, Token, TokenKind};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::spec::literal::NumberLiteral;
use crate::model::spec::{Modifier, Value};

/// The argument of a modifier for one group.
#[derive(Clone, Copy)]
enum ModifierEntry<'a> {
    Number(f64),
    /// `NA`
    Missing,
    Label(&'a str),
}

impl<'a> Parser<'a> {
    /// Parses the next modifier, for all groups or for each, and its `*` or `?`. Returns `None` at the variable.
    pub(super) fn parse_modifier(&mut self) -> Result<Option<Vec<Modifier>>> {
        let first = self.peek();
        let (mut function, entries) = match self.peek_function_name() {
            Some(function @ ("start" | "lower" | "upper" | "label" | "equal" | "fixed")) => {
                (function, self.parse_arguments(0)?)
            }
            Some(function) if !matches!(function, "c" | "rep") && !is_function_name(function) => {
                return Err(self.unknown_modifier_error(function));
            }
            None if !matches!(first.kind, TokenKind::Symbol('-' | '('))
                && !matches!(self.peek_ahead(1).kind, TokenKind::Symbol('*' | '?' | '/' | '^')) =>
            {
                return Ok(None);
            }
            _ => ("", self.parse_entries(0)?),
        };
        if function == "equal" {
            function = "label";
            for entry in &entries {
                if let ModifierEntry::Label(label) = *entry {
                    self.equal_targets.push((first, label));
                }
            }
        }
        if function.is_empty() && self.consume_symbol('?') {
            function = "start";
        } else if !self.consume_symbol('*') {
            return Err(self.unexpected_token_error("`*` and a variable"));
        }
        // In a list of labels, as in `c(a, NA)`, lavaan interprets NA as no label and does not free the parameter.
        let has_label = entries.iter().any(|entry| matches!(entry, ModifierEntry::Label(label) if !label.is_empty()));
        if function.is_empty() && has_label && !entries.iter().any(|entry| matches!(entry, ModifierEntry::Number(_))) {
            function = "label";
        }
        entries.into_iter().map(|entry| self.create_modifier(first, function, entry)).collect::<Result<_>>().map(Some)
    }

    /// Parses the arguments of the call that comes next, and concatenates their entries.
    fn parse_arguments(&mut self, depth: usize) -> Result<Vec<ModifierEntry<'a>>> {
        self.position += 2;
        let mut entries = self.parse_entries(depth + 1)?;
        while self.consume_symbol(',') {
            entries.extend(self.parse_entries(depth + 1)?);
            Error::check_limit("groups", entries.len(), limits::GROUPS)?;
        }
        self.expect_symbol(')').map(|()| entries)
    }

    /// Parses one entry, or those of `c()` or `rep()`, at nesting level `depth`.
    fn parse_entries(&mut self, depth: usize) -> Result<Vec<ModifierEntry<'a>>> {
        Error::check_limit("levels of brackets in a modifier", depth, limits::NESTING)?;
        match self.peek_function_name() {
            Some("c") => self.parse_arguments(depth),
            Some("rep") => self.parse_repetition(depth),
            _ => Ok(vec![self.parse_entry(depth)?]),
        }
    }

    /// Parses `rep(x, n)`, `rep(x, times = n)` or `rep(x, each = n)`.
    fn parse_repetition(&mut self, depth: usize) -> Result<Vec<ModifierEntry<'a>>> {
        self.position += 2;
        let entries = self.parse_entries(depth + 1)?;
        self.expect_symbol(',')?;
        let keyword = self.peek().text.as_ref();
        if matches!(keyword, "times" | "each") && self.peek_ahead(1).kind == TokenKind::Symbol('=') {
            self.position += 2;
        }
        let count = match self.peek().kind {
            TokenKind::Number(count) if count >= 1.0 && count.fract() == 0.0 => count as usize,
            _ => {
                return Err(self.error_at(self.peek(), "`rep()` takes a positive integer count, as in `rep(\"a\", 2)`"));
            }
        };
        self.advance();
        self.expect_symbol(')')?;
        Error::check_limit("groups", entries.len().saturating_mul(count), limits::GROUPS)?;
        Ok(match keyword {
            "each" => entries.into_iter().flat_map(|entry| std::iter::repeat_n(entry, count)).collect(),
            _ => entries.repeat(count),
        })
    }

    fn parse_entry(&mut self, depth: usize) -> Result<ModifierEntry<'a>> {
        let is_bracketed =
            self.peek().kind == TokenKind::Symbol('(') && self.peek_ahead(2).kind == TokenKind::Symbol(')');
        if is_bracketed && self.peek_ahead(1).text != "pi" {
            self.advance();
            let entry = self.parse_entry(depth + 1)?;
            return self.expect_symbol(')').map(|()| entry);
        }
        let token = self.peek();
        let starts_arithmetic =
            self.peek_function_name().is_some() || matches!(self.peek_ahead(1).kind, TokenKind::Symbol('/' | '^'));
        let entry = match (token.kind, token.text.as_ref()) {
            (TokenKind::Name, "NA" | "NA_real_") => ModifierEntry::Missing,
            (TokenKind::Name, "NaN") => ModifierEntry::Number(f64::NAN),
            (TokenKind::Name, "Inf") => ModifierEntry::Number(f64::INFINITY),
            (TokenKind::Symbol('-'), _) if self.peek_ahead(1).text == "Inf" => {
                self.advance();
                ModifierEntry::Number(f64::NEG_INFINITY)
            }
            (TokenKind::Name | TokenKind::Backquoted | TokenKind::Text, label) if !starts_arithmetic => {
                ModifierEntry::Label(label)
            }
            _ => return self.parse_constant(depth).map(ModifierEntry::Number),
        };
        self.advance();
        Ok(entry)
    }

    /// Parses a constant expression. Outside parentheses, `*` and `+` belong to the formula, so only `/` and `^` apply.
    fn parse_constant(&mut self, depth: usize) -> Result<f64> {
        let first = self.peek();
        let mut constant = if depth > 0 { self.parse_sum(depth)? } else { self.parse_unary(0)? };
        while self.consume_symbol('/') {
            constant = constant / self.parse_unary(0)?;
        }
        constant.substitute_constant("pi", std::f64::consts::PI);
        match constant.labels().first() {
            None => Ok(constant.evaluate(&[]).0),
            Some(label) => Err(self.error_at(
                first,
                format!(
                    "a modifier cannot calculate with `{label}`; use a new label and a constraint such as `b == -a`"
                ),
            )),
        }
    }

    fn create_modifier(&self, token: &Token<'_>, function: &str, entry: ModifierEntry<'_>) -> Result<Modifier> {
        let default = Modifier::default();
        Ok(match (function, entry) {
            ("" | "fixed", ModifierEntry::Number(value)) => Modifier::fixed(value),
            ("" | "fixed", ModifierEntry::Missing) => Modifier::free(),
            (_, ModifierEntry::Missing | ModifierEntry::Label("")) => default,
            ("" | "label", ModifierEntry::Label(label)) => default.labelled(label),
            ("start", ModifierEntry::Number(start)) => default.starting_at(start),
            ("lower", ModifierEntry::Number(lower)) => default.at_least(lower),
            ("upper", ModifierEntry::Number(upper)) => default.at_most(upper),
            (_, ModifierEntry::Label(label)) => {
                return Err(self.error_at(token, format!("`{function}` takes a number, not `{label}`")));
            }
            (_, ModifierEntry::Number(_)) => {
                return Err(self.error_at(token, "`label` takes a name, as in `label(\"a\")`"));
            }
        })
    }
}

/// Merges `later` into `earlier`. The error is the predicate of a sentence whose subject is the parameter.
pub(super) fn merge_modifiers(earlier: &mut Vec<Modifier>, later: &[Modifier]) -> Result<(), String> {
    if earlier.len() == 1 {
        earlier.resize(later.len(), earlier[0].clone());
    }
    if later.len() != 1 && later.len() != earlier.len() {
        return Err(format!(
            "lists both {} and {} groups; specify one entry per group in c()",
            earlier.len(),
            later.len()
        ));
    }
    for (earlier, later) in earlier.iter_mut().zip(later.iter().cycle()) {
        earlier.value = match (earlier.value, later.value) {
            (Value::Default, value) | (value, Value::Default) => value,
            (a, b) if a == b => a,
            (Value::Fixed(a), Value::Fixed(b)) => {
                return Err(format_conflict("values", NumberLiteral(a), NumberLiteral(b)));
            }
            _ => return Err("is both fixed and freed with NA; keep one".into()),
        };
        merge_field("labels", &mut earlier.label, &later.label)?;
        merge_field("starting values", &mut earlier.start, &later.start)?;
        merge_field("lower bounds", &mut earlier.lower, &later.lower)?;
        merge_field("upper bounds", &mut earlier.upper, &later.upper)?;
    }
    Ok(())
}

fn merge_field<T: Clone + PartialEq + Display>(
    kind: &str,
    earlier: &mut Option<T>,
    later: &Option<T>,
) -> Result<(), String> {
    match (&*earlier, later) {
        (Some(a), Some(b)) if a != b => return Err(format_conflict(kind, a, b)),
        (None, _) => earlier.clone_from(later),
        _ => {}
    }
    Ok(())
}

fn format_conflict(kind: &str, a: impl Display, b: impl Display) -> String {
    format!("is given two {kind}, {a} and {b}; keep one")
}
