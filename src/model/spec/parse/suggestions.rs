//! Parser errors that suggest a correction, for common syntax errors and for the syntax of other programs.

use super::{Parser, Token, TokenKind};
use crate::base::error::Error;
use crate::model::spec::Op;

const TRAILING_OPERATOR_MESSAGE: &str = "the statement is unfinished; complete it or remove this last operator";

impl Parser<'_> {
    fn peek_behind(&self, distance: usize) -> Option<&Token<'_>> {
        self.tokens.get(self.position.checked_sub(distance)?)
    }

    /// The error for a next token that differs from the `expected` one.
    pub(super) fn unexpected_token_error(&self, expected: &str) -> Error {
        let token = self.peek();
        let is_operator = |token: &&Token<'_>| {
            matches!(token.kind, TokenKind::Symbol('+' | '-' | '*' | '/') | TokenKind::Op(_) | TokenKind::Relation(_))
        };
        match token.kind {
            TokenKind::End | TokenKind::Symbol(';') => match self.peek_behind(1).filter(is_operator) {
                Some(operator) => self.error_at(operator, TRAILING_OPERATOR_MESSAGE),
                None => self.error_at(token, format!("expected {expected} before the end of the statement")),
            },
            // The first name of this line was parsed as the last operand of the previous line.
            TokenKind::Op(_) | TokenKind::Relation(_)
                if self.peek_behind(1).is_some_and(|name| name.starts_line) && self.position > 1 =>
            {
                self.error_at(self.peek_behind(2).filter(is_operator).unwrap_or(token), TRAILING_OPERATOR_MESSAGE)
            }
            _ => match self.suggest_correction() {
                Some(suggestion) => self.error_at(token, suggestion),
                None => self.error_at(token, format!("expected {expected} but found `{}`", token.text.escape_debug())),
            },
        }
    }

    fn suggest_correction(&self) -> Option<&'static str> {
        let token = self.peek();
        let previous = self.peek_behind(1);
        let is_after_name = previous.is_some_and(Token::is_name);
        let previous_word = previous.map_or_default(|token| token.text.to_lowercase());
        Some(match token.kind {
            TokenKind::Name if is_after_name => match token.text.to_lowercase().as_str() {
                "by" => "`BY` is Mplus syntax; write `f =~ x1 + x2 + x3`",
                "on" | "pon" => "`ON` is Mplus syntax; write `y ~ x1 + x2`",
                "with" | "pwith" => "`WITH` is Mplus syntax; write `x1 ~~ x2`",
                _ => "a `+` is missing before this name; if the space is part of one name, put that in backquotes",
            },
            TokenKind::Backquoted | TokenKind::Number(_) if is_after_name => "a `+` is missing before this",
            TokenKind::Symbol(':') => match previous_word.as_str() {
                "group" | "block" => "start each group's section with `group: name` on a line of its own",
                "level" => "start each level's section with `level: 1` or `level: 2` on a line of its own",
                "class" => "mixture models are not supported; write a model of one class",
                "model" | "title" | "data" | "variable" | "analysis" => {
                    "this is a heading of an Mplus input file; give only the model, as in `f =~ x1 + x2 + x3`"
                }
                _ => "`:` multiplies two observed variables, as in `y ~ age:dose`; it is not valid here",
            },
            TokenKind::Symbol('-') if is_after_name => {
                "ranges such as `x1-x9` are not supported; list the names with `+`. Write a negative value as \
                 `+ -0.5*x`, and a name with a hyphen in backquotes"
            }
            TokenKind::Symbol('@') => "`@` is Mplus syntax; fix a value with `1*x`",
            TokenKind::Symbol('[' | '$') => {
                "this is Mplus syntax; write `x ~ 1` for an intercept, `x | t1` for a threshold"
            }
            TokenKind::Symbol('=') => {
                "`=` is not an operator; write `=~` for loadings, `==` to constrain or `:=` to define"
            }
            TokenKind::Symbol(',') => "a comma is not valid here; join names with `+`",
            TokenKind::Text => "quotes are for labels and blocks; put an unusual name in backquotes",
            TokenKind::Op(_) | TokenKind::Relation(_) if is_after_name => {
                "a statement has only one operator; start the next on a new line or after `;`"
            }
            _ => return None,
        })
    }

    /// The error for a left-hand side that is not followed by an operator.
    pub(super) fn missing_operator_error(&self) -> Error {
        let ends_statement = self.peek().starts_line || self.peek().kind == TokenKind::Symbol(';');
        match self.peek_behind(1) {
            Some(last) if ends_statement => self.error_at(
                last,
                "this statement has no operator such as `=~`, `~` or `~~`; if it continues the line before, add a `+`",
            ),
            _ => self.unexpected_token_error("an operator such as `=~`, `~` or `~~`"),
        }
    }

    /// The error for a number where a variable is expected.
    pub(super) fn unexpected_number_error(&self, op: Op) -> Error {
        let message = match (op, self.peek_ahead(1).kind) {
            (_, TokenKind::Symbol(',')) => "write decimals with a point, as in `0.5*x`",
            (Op::Loading, _) if self.peek().kind == TokenKind::Number(0.0) => {
                "`f =~ 0` declares a phantom factor and takes no other term; fix a loading with `0*x1`"
            }
            (Op::Regression, _) => "a number needs `*` and a variable, as in `0.5*x`, or `0.5*1` for an intercept",
            _ => "a number needs `*` and a variable, as in `0.5*x`",
        };
        self.error_at(self.peek(), message)
    }

    /// The error for a call of a function that is not a modifier.
    pub(super) fn unknown_modifier_error(&self, function: &str) -> Error {
        let message = match function {
            "efa" => "`efa()` belongs before the factor, as in `efa(\"block\")*f1 =~ x1 + x2`".into(),
            _ => format!(
                "`{function}()` is not a modifier; those are c(), rep(), start(), lower(), upper(), label() and \
                 equal(). A label goes before its variable, as in `a*x`"
            ),
        };
        self.error_at(self.peek(), message)
    }
}
