//! The elements of a [`Spec`](super::Spec): statements and their modifiers, blocks, definitions and constraints.

use std::fmt;

use super::{Expression, Term};

/// The specification of one parameter.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Statement {
    /// The parameter.
    pub term: Term,
    /// One modifier for all groups, or one for each group. It is never empty.
    pub modifiers: Vec<Modifier>,
    /// For a parsed statement: the first line with a modifier for it, or else the first line that names it.
    pub line: Option<usize>,
    /// The groups whose `group:` sections do not mention the parameter, in ascending order.
    pub(super) omitted_groups: Vec<usize>,
}

impl Statement {
    pub(super) fn new(term: Term, modifiers: Vec<Modifier>, line: Option<usize>) -> Self {
        Self { term, modifiers, line, omitted_groups: Vec::new() }
    }

    /// Whether the `group:` section of a group, counted from 0, does not mention the parameter.
    pub fn is_omitted(&self, group: usize) -> bool {
        self.omitted_groups.binary_search(&group).is_ok()
    }

    /// The modifier that applies to a group, counted from 0. It is `None` if `c()` lists too few, or if the parameter
    /// [is omitted](Self::is_omitted) there.
    pub fn modifier(&self, group: usize) -> Option<&Modifier> {
        if self.is_omitted(group) {
            return None;
        }
        self.modifiers.get(if self.modifiers.len() == 1 { 0 } else { group })
    }
}

/// Whether a parameter is estimated.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub enum Value {
    /// It is unspecified, so the analysis applies its default.
    #[default]
    Default,
    /// It is estimated, even where the default would fix it: `NA*`.
    Free,
    /// It is fixed at this value.
    Fixed(f64),
}

/// The specification of one parameter in one group. The default value specifies nothing.
///
/// ```
/// use esem::spec::{Modifier, Spec};
///
/// let spec = Spec::parse("x ~~ NA*v*start(0.5)*lower(0)*x")?;
/// assert_eq!(spec.statements()[0].modifiers, [Modifier::free().labelled("v").starting_at(0.5).at_least(0.0)]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Default)]
#[non_exhaustive]
pub struct Modifier {
    /// Whether it is fixed or free.
    pub value: Value,
    /// Its name in expressions. Parameters with one label are equal. A label that names another parameter, such as
    /// `f=~x2` or, in the second group, `f=~x2.g2`, makes it equal to that one.
    pub label: Option<String>,
    /// The starting value.
    pub start: Option<f64>,
    /// The lower bound.
    pub lower: Option<f64>,
    /// The upper bound.
    pub upper: Option<f64>,
}

impl Modifier {
    /// Fixes the parameter: `0.5*`.
    pub fn fixed(value: f64) -> Self {
        Self { value: Value::Fixed(value), ..Self::default() }
    }

    /// Frees the parameter: `NA*`.
    pub fn free() -> Self {
        Self { value: Value::Free, ..Self::default() }
    }

    /// Sets the label: `a*`.
    #[must_use]
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Sets the starting value: `start(0.5)*`.
    #[must_use]
    pub fn starting_at(self, start: f64) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Sets the lower bound: `lower(0)*`. Negative infinity removes it.
    #[must_use]
    pub fn at_least(self, lower: f64) -> Self {
        Self { lower: (lower != f64::NEG_INFINITY).then_some(lower), ..self }
    }

    /// Sets the upper bound: `upper(1)*`. Infinity removes it.
    #[must_use]
    pub fn at_most(self, upper: f64) -> Self {
        Self { upper: (upper != f64::INFINITY).then_some(upper), ..self }
    }
}

/// Exploratory factors that are rotated together: those with one `efa("name")*`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// The name of the block.
    pub name: String,
    /// Its factors, in the written order.
    pub factors: Vec<String>,
    /// The line that first names the block, if it was parsed.
    pub line: Option<usize>,
}

/// A function of other parameters: `name := expression`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Definition {
    /// The name of the new parameter.
    pub name: String,
    /// Its value.
    pub expression: Expression,
    /// The line on which it starts, if it was parsed.
    pub line: Option<usize>,
}

/// How the sides of a [`Constraint`] compare.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Relation {
    /// `==`
    Equal,
    /// `<`, which allows equality.
    Less,
    /// `>`, which allows equality.
    Greater,
}

/// A restriction on labelled parameters, such as `a == 2*b`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Constraint {
    /// The left-hand side.
    pub left: Expression,
    /// How the sides compare.
    pub relation: Relation,
    /// The right-hand side.
    pub right: Expression,
    /// The line on which it starts, if it was parsed.
    pub line: Option<usize>,
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let symbol = match self.relation {
            Relation::Equal => "==",
            Relation::Less => "<",
            Relation::Greater => ">",
        };
        write!(f, "{} {symbol} {}", self.left, self.right)
    }
}
