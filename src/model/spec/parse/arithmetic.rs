//! Parsing of expressions, with R's precedence: `^` (right-associative), signs, `*` and `/`, then `+` and `-`.

use super::{Parser, TokenKind};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::spec::expression::Operator;
use crate::model::spec::{Expression, Function};

/// The functions of any number of arguments, with the operator that combines them.
const REDUCTIONS: [(&str, Operator); 5] = [
    ("sum", Operator::Add),
    ("prod", Operator::Multiply),
    ("mean", Operator::Add),
    ("max", Operator::Max),
    ("min", Operator::Min),
];

pub(super) fn is_function_name(name: &str) -> bool {
    Function::from_name(name).is_some() || REDUCTIONS.iter().any(|&(reduction, _)| reduction == name)
}

impl Parser<'_> {
    /// Parses a complete expression at nesting level `depth`.
    pub(super) fn parse_sum(&mut self, depth: usize) -> Result<Expression> {
        let mut sum = self.parse_product(depth)?;
        loop {
            let operator = match self.peek().kind {
                TokenKind::Symbol('+') => Operator::Add,
                TokenKind::Symbol('-') if !self.starts_constraint() => Operator::Subtract,
                _ => return Ok(sum),
            };
            self.advance();
            sum = sum.combine(operator, self.parse_product(depth)?);
        }
    }

    /// Whether the next token, a minus, starts a line with a constraint. Otherwise it continues the previous line.
    fn starts_constraint(&self) -> bool {
        let mut line = self.tokens[self.position + 1..]
            .iter()
            .take_while(|token| !token.starts_line && token.kind != TokenKind::Symbol(';'));
        self.peek().starts_line && line.any(|token| matches!(token.kind, TokenKind::Relation(_)))
    }

    fn parse_product(&mut self, depth: usize) -> Result<Expression> {
        let mut product = self.parse_unary(depth)?;
        loop {
            let operator = match self.peek().kind {
                TokenKind::Symbol('*') => Operator::Multiply,
                TokenKind::Symbol('/') => Operator::Divide,
                _ => return Ok(product),
            };
            self.advance();
            product = product.combine(operator, self.parse_unary(depth)?);
        }
    }

    /// Parses a power with optional signs. All recursion passes through here, so this function limits `depth`.
    pub(super) fn parse_unary(&mut self, depth: usize) -> Result<Expression> {
        Error::check_limit("levels of brackets, signs and powers in an expression", depth, limits::NESTING)?;
        if self.consume_symbol('-') {
            return Ok(-self.parse_unary(depth + 1)?);
        }
        if self.consume_symbol('+') {
            return self.parse_unary(depth + 1);
        }
        let base = self.parse_atom(depth)?;
        Ok(if self.consume_symbol('^') { base.pow(self.parse_unary(depth + 1)?) } else { base })
    }

    /// Parses a call of the function `name`, which is the next token.
    fn parse_call(&mut self, name: &str, depth: usize) -> Result<Expression> {
        let token = self.advance();
        if !is_function_name(name) {
            let unary = Function::ALL.map(Function::name).join(", ");
            let variadic = REDUCTIONS.map(|(name, _)| name).join(", ");
            return Err(
                self.error_at(token, format!("there is no function `{name}`; the functions are {unary}, {variadic}"))
            );
        }
        self.advance();
        let lists = self.parse_separated(',', |parser| parser.parse_vector(depth + 1))?;
        self.expect_symbol(')')?;
        // R evaluates `mean(a, b)` to `a`, because its second argument is the trimming fraction.
        if name == "mean" && lists.len() > 1 {
            return Err(self.error_at(token, "`mean` takes one vector; write `mean(c(a, b))`"));
        }
        let mut arguments = lists.into_iter().flatten();
        let first = arguments.next().expect("a list has at least one element");
        let mut others: Vec<Expression> = arguments.collect();
        if let Some(&(_, operator)) = REDUCTIONS.iter().find(|&&(reduction, _)| reduction == name) {
            let argument_count = others.len() + 1;
            let total = others.into_iter().fold(first, |total, argument| total.combine(operator, argument));
            return Ok(if name == "mean" { total / argument_count as f64 } else { total });
        }
        match (Function::from_name(name), others.pop()) {
            (Some(function), None) => Ok(first.apply(function)),
            (Some(Function::Log), Some(base)) if others.is_empty() => {
                Ok(first.apply(Function::Log) / base.apply(Function::Log))
            }
            _ => Err(self.error_at(token, format!("`{name}` takes one argument here; rescale that argument instead"))),
        }
    }

    /// Parses one argument: an expression, or the elements of `c()`.
    fn parse_vector(&mut self, depth: usize) -> Result<Vec<Expression>> {
        if self.peek_function_name() != Some("c") {
            return Ok(vec![self.parse_sum(depth)?]);
        }
        self.position += 2;
        let elements = self.parse_separated(',', |parser| parser.parse_sum(depth))?;
        self.expect_symbol(')').map(|()| elements)
    }

    fn parse_atom(&mut self, depth: usize) -> Result<Expression> {
        if let Some(name) = self.peek_function_name() {
            return self.parse_call(name, depth);
        }
        if self.consume_symbol('(') {
            let inner = self.parse_sum(depth + 1)?;
            return self.expect_symbol(')').map(|()| inner);
        }
        let atom = match self.peek().kind {
            TokenKind::Number(number) => number.into(),
            TokenKind::Name | TokenKind::Backquoted => Expression::label(self.peek().text.as_ref()),
            _ => return Err(self.unexpected_token_error("a number, a label or `(`")),
        };
        self.advance();
        Ok(atom)
    }
}
