//! Parsing of formulas: left-hand names, an operator, and right-hand names with their modifiers.

use std::borrow::Cow;

use super::modifiers::merge_modifiers;
use super::{Parser, Token, TokenKind};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::spec::{Modifier, Op, Spec, Statement, Term};

/// A formula specifies the product of its left and right name counts, so a short text could require unbounded memory.
/// This limit allows every covariance of [`limits::ITEMS`] variables.
const MAX_SPECIFIED_PARAMETERS: usize = limits::ITEMS * (limits::ITEMS + 1) / 2;

pub(in crate::model::spec) fn validate_parameter_count(count: usize) -> Result<()> {
    Error::check_limit("parameters written in the model", count, MAX_SPECIFIED_PARAMETERS)
}

/// One of the terms that `+` joins on the left.
struct LeftOperand<'a> {
    block: Option<&'a Token<'a>>,
    token: &'a Token<'a>,
    name: Cow<'a, str>,
}

/// One of the terms that `+` joins on the right.
struct RightOperand<'a> {
    token: &'a Token<'a>,
    name: Cow<'a, str>,
    op: Op,
    modifiers: Vec<Modifier>,
}

impl<'a> Parser<'a> {
    pub(super) fn parse_formula(&mut self, spec: &mut Spec) -> Result<()> {
        let left_operands = self.parse_separated('+', Self::parse_left_operand)?;
        let TokenKind::Op(op) = self.peek().kind else { return Err(self.missing_operator_error()) };
        self.advance();
        if op == Op::Loading && self.is_phantom_declaration(&left_operands) {
            return self.declare_phantom_factors(spec, &left_operands);
        }
        let operands = self.parse_separated('+', |parser| parser.parse_right_operand(op))?;

        let modifier_count: usize = operands.iter().map(|operand| operand.modifiers.len()).sum();
        self.parameter_count = self.parameter_count.saturating_add(left_operands.len().saturating_mul(modifier_count));
        validate_parameter_count(self.parameter_count)?;
        spec.table.reserve(left_operands.len() * operands.len());
        for left_operand in left_operands {
            if let Some(block) = left_operand.block {
                self.add_to_block(spec, block, left_operand.token, op)?;
            }
            if op == Op::Loading && left_operand.name != left_operand.token.text {
                return Err(self.error_at(
                    left_operand.token,
                    "a factor's name cannot contain `:`; remove the heading or rename the factor",
                ));
            }
            for RightOperand { token, name, op, modifiers } in &operands {
                let term = Term::new(left_operand.name.as_ref(), *op, if *op == Op::Intercept { "" } else { name });
                let statement = Statement::new(term, modifiers.clone(), Some(token.line));
                if let Some((earlier, later)) = spec.table.insert(statement) {
                    if earlier.modifiers == [Modifier::default()] && later.modifiers != earlier.modifiers {
                        earlier.line = later.line;
                    }
                    merge_modifiers(&mut earlier.modifiers, &later.modifiers).map_err(|conflict| {
                        let line = earlier.line.unwrap_or(token.line);
                        self.error_at(token, format!("`{}`, first written on line {line}, {conflict}", later.term))
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Whether the whole right-hand side is `0`, or `0*f` for the factor `f` on the left.
    fn is_phantom_declaration(&self, left_operands: &[LeftOperand<'_>]) -> bool {
        let is_self_loading = self.peek_ahead(1).kind == TokenKind::Symbol('*')
            && matches!(left_operands, [left_operand] if self.peek_ahead(2).is_name() && self.peek_ahead(2).text == left_operand.name);
        let next = self.peek_ahead(if is_self_loading { 3 } else { 1 });
        let ends_statement = next.kind == TokenKind::Symbol(';')
            || (next.starts_line && !matches!(next.kind, TokenKind::Symbol('+' | '*')));
        self.peek().kind == TokenKind::Number(0.0) && ends_statement
    }

    fn declare_phantom_factors(&mut self, spec: &mut Spec, left_operands: &[LeftOperand<'_>]) -> Result<()> {
        self.advance();
        if self.consume_symbol('*') {
            self.advance();
        }
        for left_operand in left_operands {
            if let Some(block) = left_operand.block {
                return Err(
                    self.error_at(block, "an exploratory factor requires indicators; remove `efa()` or list them")
                );
            }
            *spec = std::mem::take(spec).phantom_factor(left_operand.name.as_ref());
            Error::check_limit("factors", spec.phantom_factors.len(), limits::FACTORS)?;
        }
        Ok(())
    }

    /// Parses a name, or a product of names such as `age:dose`.
    fn parse_variable(&mut self) -> Result<Cow<'a, str>> {
        let first = self.expect_name()?.text.as_ref();
        if self.peek().kind != TokenKind::Symbol(':') {
            return Ok(first.into());
        }
        let mut operands = vec![first];
        while self.peek().kind == TokenKind::Symbol(':')
            && self.peek_ahead(1).is_name()
            && !self.peek_ahead(1).starts_line
        {
            self.advance();
            operands.push(self.advance().text.as_ref());
        }
        let name = operands.join(":");
        operands.sort_unstable();
        Ok(self.products.entry(operands).or_insert(name).clone().into())
    }

    /// Parses one or more occurrences of `rule`, separated by `separator`.
    pub(super) fn parse_separated<T>(
        &mut self,
        separator: char,
        rule: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut parts = vec![rule(self)?];
        while self.consume_symbol(separator) {
            parts.push(rule(self)?);
        }
        Ok(parts)
    }

    /// Parses an optional `efa("block")*` and a variable.
    fn parse_left_operand(&mut self) -> Result<LeftOperand<'a>> {
        let mut block = None;
        if self.peek_function_name() == Some("efa") {
            self.position += 2;
            if self.peek().kind != TokenKind::Text && !self.peek().is_name() {
                return Err(self.unexpected_token_error("the block's name, as in `efa(\"block\")`,"));
            }
            block = Some(self.advance());
            self.expect_symbol(')')?;
            self.expect_symbol('*')?;
        }
        if self.peek_function_name().is_some() || self.peek_ahead(1).kind == TokenKind::Symbol('*') {
            let message = "only `efa(\"block\")*` can precede a left-hand side; move other modifiers to the right, or \
                           add `+` if this continues the line before";
            return Err(self.error_at(self.peek(), message));
        }
        let token = self.peek();
        // Without an operator on its line, `level: within` or `MODEL: f BY x1` is a heading and not a product.
        let is_heading = self.peek_ahead(1).kind == TokenKind::Symbol(':') && {
            let mut line = self.tokens[self.position + 1..]
                .iter()
                .take_while(|next| !next.starts_line && next.kind != TokenKind::Symbol(';'));
            !line.any(|next| matches!(next.kind, TokenKind::Op(_) | TokenKind::Symbol('+')))
        };
        let name = if is_heading { self.expect_name()?.text.as_ref().into() } else { self.parse_variable()? };
        Ok(LeftOperand { block, token, name })
    }

    fn add_to_block(&self, spec: &mut Spec, block: &Token<'_>, factor: &Token<'_>, op: Op) -> Result<()> {
        if op != Op::Loading {
            return Err(self.error_at(block, "`efa()` belongs only before `=~`; name the factor alone here"));
        }
        let members = &mut spec.get_or_insert_block(&block.text, Some(block.line)).factors;
        if !members.iter().any(|member| *member == factor.text) {
            members.push(factor.text.to_string());
        }
        // Checked here, because both linear searches above take time proportional to these counts.
        let factor_count = members.len();
        Error::check_limit("factors", factor_count.max(spec.blocks.len()), limits::FACTORS)
    }

    fn parse_right_operand(&mut self, op: Op) -> Result<RightOperand<'a>> {
        let mut modifiers = vec![Modifier::default()];
        let mut add_modifiers = |parser: &Self, token, additional: &[Modifier]| {
            merge_modifiers(&mut modifiers, additional)
                .map_err(|conflict| parser.error_at(token, format!("this parameter {conflict}")))
        };
        // A unary plus has no effect, so a line break may have `+` on both sides.
        self.consume_symbol('+');
        let mut token = self.peek();
        while let Some(additional) = self.parse_modifier()? {
            add_modifiers(self, token, &additional)?;
            token = self.peek();
        }
        let op = match (op, token.kind) {
            (Op::Regression, TokenKind::Number(1.0)) => Op::Intercept,
            (Op::Regression, TokenKind::Number(0.0)) => {
                add_modifiers(self, token, &[Modifier::fixed(0.0)])?;
                Op::Intercept
            }
            (_, TokenKind::Number(_)) => return Err(self.unexpected_number_error(op)),
            _ if token.is_name() => op,
            _ => return Err(self.unexpected_token_error("a name")),
        };
        let name = if token.is_name() { self.parse_variable()? } else { self.advance().text.as_ref().into() };
        Ok(RightOperand { token, name, op, modifiers })
    }
}
