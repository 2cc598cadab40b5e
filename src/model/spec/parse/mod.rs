//! lavaan's model syntax (Rosseel, 2012), by recursive descent.
//!
//! A line break is not a token. A statement extends as far as possible, and the next must start a line or follow a
//! `;`. An operator at the end of a line or at the start of the next therefore continues a statement.

mod arithmetic;
mod formula;
mod levels;
mod modifiers;
mod r_code;
mod suggestions;
mod tokens;

use std::collections::HashMap;
use std::str::FromStr;

pub(super) use formula::validate_parameter_count;
use levels::LevelSections;
use tokens::{Token, TokenKind};

use super::{AutomaticLabel, Constraint, Definition, Expression, Modifier, Op, Spec, Term, characters};
use crate::base::error::{Error, Result, SyntaxError};
use crate::base::text::normalize_text;

/// Parses a complete model, without validating it.
pub(super) fn parse_model(text: &str) -> Result<Spec> {
    run_parser(text, |parser| {
        let mut spec = parser.parse_statements(&[';'])?;
        parser.validate_equal_targets(&spec)?;
        resolve_pi(&mut spec);
        spec.sort_definitions();
        Ok(spec)
    })
    .map_err(|error| r_code::attribute_error(text, error))
}

/// Makes `pi` the constant in all expressions, unless the model has a label or a definition of that name.
fn resolve_pi(spec: &mut Spec) {
    if spec.labelled_statements().any(|(_, label)| label == "pi")
        || spec.definitions.iter().any(|definition| definition.name == "pi")
    {
        return;
    }
    let defined = spec.definitions.iter_mut().map(|definition| &mut definition.expression);
    let constrained = spec.constraints.iter_mut().flat_map(|constraint| [&mut constraint.left, &mut constraint.right]);
    for expression in defined.chain(constrained) {
        expression.substitute_constant("pi", std::f64::consts::PI);
    }
}

impl Term {
    /// Parses names of parameters, separated by commas, semicolons or line breaks.
    ///
    /// ```
    /// use esem::spec::{Op, Term};
    ///
    /// let terms = Term::parse_list("f =~ x2, x3 ~ 1")?;
    /// assert_eq!(terms, [Term::new("f", Op::Loading, "x2"), Term::new("x3", Op::Intercept, "")]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `text` contains anything else, such as a modifier.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let text = normalize_text(text);
        let spec = run_parser(&text, |parser| parser.parse_statements(&[';', ',']))?;
        let has_modifiers = spec.statements().iter().any(|statement| statement.modifiers != [Modifier::default()]);
        let has_declarations = !spec.phantom_factors.is_empty() || !spec.sections.is_empty() || spec.has_levels;
        let has_expressions = !spec.definitions.is_empty() || !spec.constraints.is_empty();
        if has_modifiers || has_declarations || has_expressions {
            let message = format!("`{text}` should only name parameters, as `f =~ x2, x3 ~ 1` does; remove the rest");
            return Err(SyntaxError::new(message).into());
        }
        Ok(spec.terms().cloned().collect())
    }
}

impl Expression {
    /// Parses an expression in R's notation: numbers, labels, `+ - * / ^`, parentheses,
    /// [`Function`](super::Function)s, and `sum`, `prod`, `mean`, `max` and `min`.
    ///
    /// # Errors
    /// If `text` contains anything else.
    pub fn parse(text: &str) -> Result<Self> {
        run_parser(text, |parser| {
            let expression = parser.parse_sum(0)?;
            if parser.peek().kind == TokenKind::End {
                Ok(expression)
            } else {
                Err(parser.unexpected_token_error("an operator"))
            }
        })
    }
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

fn run_parser<T>(text: &str, rule: impl FnOnce(&mut Parser<'_>) -> Result<T>) -> Result<T> {
    let lines = characters::split_lines(text);
    let tokens = tokens::tokenize(&lines)?;
    rule(&mut Parser {
        lines: &lines,
        tokens: &tokens,
        position: 0,
        parameter_count: 0,
        equal_targets: Vec::new(),
        products: HashMap::new(),
    })
}

struct Parser<'a> {
    lines: &'a [&'a str],
    /// The last token is [`TokenKind::End`], and the parser never advances beyond it.
    tokens: &'a [Token<'a>],
    /// The index of the next token.
    position: usize,
    /// The number of parameters specified so far, counting every group and repetition.
    parameter_count: usize,
    /// Each argument of `equal()`, with the token of its call.
    equal_targets: Vec<(&'a Token<'a>, &'a str)>,
    /// The first name used for each product, keyed by its sorted operands, so that `a:b` and `b:a` are one variable.
    products: HashMap<Vec<&'a str>, String>,
}

impl<'a> Parser<'a> {
    fn peek_ahead(&self, distance: usize) -> &'a Token<'a> {
        &self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &'a Token<'a> {
        self.peek_ahead(0)
    }

    fn advance(&mut self) -> &'a Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != TokenKind::End);
        token
    }

    /// Consumes the next token if it is `symbol`, and returns whether it was.
    fn consume_symbol(&mut self, symbol: char) -> bool {
        let is_match = self.peek().kind == TokenKind::Symbol(symbol);
        self.position += usize::from(is_match);
        is_match
    }

    fn expect_symbol(&mut self, symbol: char) -> Result<()> {
        if self.consume_symbol(symbol) { Ok(()) } else { Err(self.unexpected_token_error(&format!("`{symbol}`"))) }
    }

    fn expect_name(&mut self) -> Result<&'a Token<'a>> {
        if self.peek().is_name() { Ok(self.advance()) } else { Err(self.unexpected_token_error("a name")) }
    }

    /// The name of the function, if a call comes next.
    fn peek_function_name(&self) -> Option<&'a str> {
        let name = self.peek();
        let next = self.peek_ahead(1);
        (name.kind == TokenKind::Name && next.kind == TokenKind::Symbol('(') && !next.starts_line).then_some(&name.text)
    }

    fn error_at(&self, token: &Token<'_>, message: impl Into<String>) -> Error {
        let text = self.lines.get(token.line - 1).copied().unwrap_or_default();
        SyntaxError::at(message, token.line, text, token.span.clone()).into()
    }

    fn parse_statements(&mut self, separators: &[char]) -> Result<Spec> {
        let source_lines = self.lines.iter().map(|&line| line.to_owned()).collect();
        let mut root = LevelSections::new(Spec { source_lines, ..Spec::new() });
        let mut sections: Vec<(&str, LevelSections)> = Vec::new();
        let mut current_section = None;
        let is_separator =
            |token: &Token<'_>| matches!(token.kind, TokenKind::Symbol(symbol) if separators.contains(&symbol));
        while self.peek().kind != TokenKind::End {
            if is_separator(self.peek()) {
                self.advance();
                continue;
            }
            if self.peek().kind == TokenKind::Section {
                let name = self.advance().text.as_ref();
                let index = sections.iter().position(|&(existing, _)| existing == name).unwrap_or(sections.len());
                if index == sections.len() {
                    Error::check_limit("groups", index + 1, crate::base::limits::GROUPS)?;
                    sections.push((name, LevelSections::default()));
                }
                current_section = Some(index);
            } else {
                let levels = current_section.map_or(&mut root, |index: usize| &mut sections[index].1);
                if self.peek().kind == TokenKind::Level {
                    let header = self.advance();
                    levels.start_level(self, header)?;
                } else {
                    self.parse_statement(levels.current_mut())?;
                }
            }
            let next = self.peek();
            if !(next.starts_line || is_separator(next))
                || matches!(next.kind, TokenKind::Op(_) | TokenKind::Relation(_))
            {
                return Err(self.unexpected_token_error("`+` or the end of the statement"));
            }
        }
        let mut spec = root.finish(self)?;
        for (name, section) in sections {
            spec = spec.append_section(name.to_owned(), section.finish(self)?)?;
        }
        Ok(spec)
    }

    /// Rejects `equal("a")` if no other parameter has the label `a`. Automatic labels are resolved with the data.
    fn validate_equal_targets(&self, spec: &Spec) -> Result<()> {
        if self.equal_targets.is_empty() {
            return Ok(());
        }
        let mut use_counts = HashMap::new();
        for (_, label) in spec.labelled_statements() {
            *use_counts.entry(label).or_insert(0) += 1;
        }
        for &(token, label) in &self.equal_targets {
            if use_counts.get(label) == Some(&1) && AutomaticLabel::parse_candidates(label).is_empty() {
                let message = format!(
                    "no other parameter has the label `{label}`; `equal()` takes a label or a parameter's name, as in \
                     `equal(\"f=~x2\")`"
                );
                return Err(self.error_at(token, message));
            }
        }
        Ok(())
    }

    fn parse_statement(&mut self, spec: &mut Spec) -> Result<()> {
        let line = Some(self.peek().line);
        let mut kinds = self.tokens[self.position..].iter().map(|token| token.kind);
        match kinds.find(|kind| matches!(kind, TokenKind::Op(_) | TokenKind::Relation(_) | TokenKind::Symbol(';'))) {
            Some(TokenKind::Op(Op::Defined)) => {
                let name = self.expect_name()?.text.to_string();
                self.expect_operator(TokenKind::Op(Op::Defined))?;
                spec.definitions.push(Definition { name, expression: self.parse_sum(0)?, line });
            }
            Some(TokenKind::Relation(relation)) => {
                let left = self.parse_sum(0)?;
                self.expect_operator(TokenKind::Relation(relation))?;
                spec.constraints.push(Constraint { left, relation, right: self.parse_sum(0)?, line });
            }
            _ => self.parse_formula(spec)?,
        }
        Ok(())
    }

    fn expect_operator(&mut self, kind: TokenKind) -> Result<()> {
        if self.peek().kind != kind {
            return Err(self.missing_operator_error());
        }
        self.advance();
        Ok(())
    }
}
