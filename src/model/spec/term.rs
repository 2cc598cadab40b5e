//! Parameter names in model syntax: [`Term`] and its operator, [`Op`].

use std::fmt;

use serde::{Deserialize, Serialize};

use super::characters::is_unquoted_name;
use super::literal::NameLiteral;
use crate::base::text::split_product;

/// The kind of a parameter. It is serialised as its [`symbol`](Self::symbol).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Op {
    /// `f =~ x`: the loading of `x` on the factor `f`.
    #[serde(rename = "=~")]
    Loading,
    /// `y ~ x`: the regression of `y` on `x`.
    #[serde(rename = "~")]
    Regression,
    /// `x ~~ y`: a variance or covariance, which is residual for a variable that has predictors.
    #[serde(rename = "~~")]
    Covariance,
    /// `x ~ 1`: an intercept or mean. The right-hand side is empty.
    #[serde(rename = "~1")]
    Intercept,
    /// `x | t1`: a threshold of an ordinal item.
    #[serde(rename = "|")]
    Threshold,
    /// `x ~*~ x`: the scale factor of an ordinal item.
    #[serde(rename = "~*~")]
    Scale,
    /// `name := expression`: a defined parameter. It occurs only in results.
    #[serde(rename = ":=")]
    Defined,
}

impl Op {
    /// The operator as lavaan's tables show it.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Loading => "=~",
            Self::Regression => "~",
            Self::Covariance => "~~",
            Self::Intercept => "~1",
            Self::Threshold => "|",
            Self::Scale => "~*~",
            Self::Defined => ":=",
        }
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.symbol())
    }
}

/// The name of a parameter, such as `visual =~ x1`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Term {
    /// The name before the operator.
    pub lhs: String,
    /// The kind of parameter.
    pub op: Op,
    /// The name after the operator: empty for an intercept, and `t1`, `t2`, ... for thresholds.
    pub rhs: String,
}

impl Term {
    /// The parameter `lhs op rhs`.
    pub fn new(lhs: impl Into<String>, op: Op, rhs: impl Into<String>) -> Self {
        Self { lhs: lhs.into(), op, rhs: rhs.into() }
    }

    /// Returns the term with `rename` applied to the name of each variable.
    pub(crate) fn rename_variables(&self, rename: impl Fn(&str) -> String) -> Self {
        let is_variable = matches!(self.op, Op::Loading | Op::Regression | Op::Covariance | Op::Scale);
        Self::new(rename(&self.lhs), self.op, if is_variable { rename(&self.rhs) } else { self.rhs.clone() })
    }

    /// Whether both name one parameter, as `a ~~ b` and `b ~~ a` do.
    pub fn same_parameter(&self, other: &Self) -> bool {
        let is_transposed = self.op == Op::Covariance && self.lhs == other.rhs && self.rhs == other.lhs;
        self.op == other.op && (is_transposed || (self.lhs == other.lhs && self.rhs == other.rhs))
    }

    /// The index of a threshold among its item's, 0 for `t1`. It is `None` for any other term.
    pub(crate) fn threshold_index(&self) -> Option<usize> {
        if self.op != Op::Threshold {
            return None;
        }
        let digits = self.rhs.strip_prefix('t').filter(|digits| !digits.starts_with(['0', '+']))?;
        digits.parse::<usize>().ok()?.checked_sub(1)
    }

    /// The sides that name variables.
    pub(super) fn variables(&self) -> impl Iterator<Item = &str> {
        let is_rhs_variable = matches!(self.op, Op::Loading | Op::Regression | Op::Covariance);
        std::iter::once(self.lhs.as_str()).chain(is_rhs_variable.then_some(self.rhs.as_str()))
    }
}

/// Formats a variable's name as an operand of an operator. A product has no backquotes where the parser accepts one.
pub(super) struct VariableLiteral<'a>(pub &'a str, pub Op);

impl fmt::Display for VariableLiteral<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(name, op) = *self;
        let is_unquoted_product = matches!(op, Op::Regression | Op::Covariance | Op::Intercept)
            && split_product(name).is_some_and(|mut operands| operands.all(is_unquoted_name));
        if is_unquoted_product { f.write_str(name) } else { NameLiteral(name).fmt(f) }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lhs = VariableLiteral(&self.lhs, self.op);
        f.pad(&match self.op {
            Op::Intercept => format!("{lhs} ~ 1"),
            Op::Defined if self.rhs.is_empty() => lhs.to_string(),
            Op::Defined => format!("{lhs} := {}", self.rhs),
            op => format!("{lhs} {op} {}", VariableLiteral(&self.rhs, op)),
        })
    }
}
