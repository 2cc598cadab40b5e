//! Model specifications, parsed from lavaan's syntax or built with typed methods.
//!
//! Both produce a [`Spec`]. It contains no defaults: those are added when the model is compiled for a data set.
//!
//! ```
//! use esem::spec::{Modifier, Op, Spec, Term};
//!
//! let written = Spec::parse("visual =~ x1 + x2 + 0.5*x3; x1 ~~ x2")?;
//! let built = Spec::new()
//!     .factor("visual", ["x1", "x2", "x3"])
//!     .covariance("x1", "x2")
//!     .with(Term::new("visual", Op::Loading, "x3"), Modifier::fixed(0.5));
//! assert_eq!(written, built);
//! # Ok::<(), esem::Error>(())
//! ```

mod automatic_label;
mod builder;
mod characters;
mod definition_order;
mod expression;
mod levels;
mod literal;
mod parse;
mod sections;
mod statement;
mod statement_table;
mod term;
#[cfg(test)]
mod tests;
mod validate;
mod write;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::str::FromStr;

pub use expression::{Expression, Function};
pub use statement::{Block, Constraint, Definition, Modifier, Relation, Statement, Value};
pub use term::{Op, Term};

pub(crate) use automatic_label::AutomaticLabel;

use crate::base::error::{Error, Result, SyntaxError};
use crate::base::text::normalize_text;
use sections::GroupSection;
use statement_table::StatementTable;

/// A model specification: the user's statements, without defaults.
///
/// It prints, and is serialised, as syntax that parses back to an equal `Spec`. Two are equal if they have the same
/// statements in the same order, regardless of layout and comments.
#[derive(Debug, Clone, Default)]
pub struct Spec {
    table: StatementTable,
    blocks: Vec<Block>,
    definitions: Vec<Definition>,
    constraints: Vec<Constraint>,
    /// Factors without indicators: `f =~ 0`.
    phantom_factors: Vec<String>,
    sections: Vec<GroupSection>,
    /// Whether the model has `level:` sections, in which case the names of level 2 end in `.l2`.
    has_levels: bool,
    /// The lines of the parsed text, for error messages.
    source_lines: Vec<String>,
    /// Factors that were passed to the builder without items. They leave no statement for `validate` to reject.
    factors_without_items: Vec<String>,
    /// The factor count passed to [`Spec::efa`], which builds no factors if the count exceeds the limit.
    requested_factor_count: usize,
}

impl Spec {
    /// Parses lavaan model syntax.
    ///
    /// ```
    /// let spec = esem::spec::Spec::parse(r#"efa("e")*f1 + efa("e")*f2 =~ x1 + x2 + x3 + x4 + x5"#)?;
    /// assert_eq!(spec.blocks()[0].factors, ["f1", "f2"]);
    /// assert_eq!(spec.statements().len(), 10);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// On the first syntax error, or the first error that [`validate`](Self::validate) finds.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_verbatim(&normalize_text(text))
    }

    /// Like [`parse`](Self::parse), without Unicode normalisation.
    fn parse_verbatim(text: &str) -> Result<Self> {
        let spec = parse::parse_model(text)?;
        spec.validate()?;
        Ok(spec)
    }

    /// Like [`parse`](Self::parse), from a file.
    ///
    /// # Errors
    /// As [`parse`](Self::parse), and if the file cannot be read or is not UTF-8.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|source| Error::io(path, source))?;
        match std::str::from_utf8(&bytes) {
            // UTF-16 without a byte-order mark is valid UTF-8 with many zero bytes.
            Ok(text) if !text.contains('\0') => Self::parse(text),
            _ => {
                let message = format!("{} is not UTF-8 text; save the model as plain text in UTF-8", path.display());
                Err(SyntaxError::new(message).into())
            }
        }
    }

    /// One statement for each specified parameter, in the order of first mention.
    pub fn statements(&self) -> &[Statement] {
        self.table.statements()
    }

    /// The statement about a parameter, if there is one. The order of a covariance's two sides does not matter.
    pub fn statement(&self, term: &Term) -> Option<&Statement> {
        self.table.get(&term.lhs, term.op, &term.rhs)
    }

    /// The exploratory blocks. Their loadings are among the [`statements`](Self::statements).
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The defined parameters, sorted so that each uses only labels and the definitions before it.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The equalities and inequalities among labels and defined parameters.
    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// A line of the parsed text, counted from 1.
    fn source_line(&self, line: usize) -> Option<&str> {
        self.source_lines.get(line.checked_sub(1)?).map(String::as_str)
    }

    /// The factors without indicators, which are written `f =~ 0`.
    pub fn phantom_factors(&self) -> &[String] {
        &self.phantom_factors
    }

    /// The factors, in the order of their first loadings, and then the [phantom factors](Self::phantom_factors).
    pub fn factors(&self) -> Vec<&str> {
        let mut factors: Vec<_> = self.loadings().map(|term| term.lhs.as_str()).collect();
        factors.dedup();
        factors.extend(self.phantom_factors.iter().map(String::as_str));
        let mut seen = HashSet::new();
        factors.retain(|&name| seen.insert(name));
        factors
    }

    /// The observed variables: the indicators and then the others, each in the order of first mention.
    ///
    /// A product of observed variables is one variable, named `a:b`.
    pub fn observed(&self) -> Vec<&str> {
        let mut seen: HashSet<_> = self.factors().into_iter().collect();
        let indicators = self.loadings().map(|term| term.rhs.as_str());
        let others = self.terms().filter(|term| term.op != Op::Loading).flat_map(Term::variables);
        indicators.chain(others).filter(|&name| seen.insert(name)).collect()
    }

    /// Whether a definition or a constraint uses `label`.
    pub(crate) fn is_used_in_expression(&self, label: &str) -> bool {
        let defined = self.definitions.iter().map(|definition| &definition.expression);
        let constrained = self.constraints.iter().flat_map(|constraint| [&constraint.left, &constraint.right]);
        defined.chain(constrained).any(|expression| expression.contains_label(label))
    }

    /// Each statement with each of its labels, once per modifier.
    pub(crate) fn labelled_statements(&self) -> impl Iterator<Item = (&Statement, &str)> {
        self.statements().iter().flat_map(|statement| {
            statement.modifiers.iter().filter_map(move |modifier| Some((statement, modifier.label.as_deref()?)))
        })
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.statements().iter().map(|statement| &statement.term)
    }

    fn loadings(&self) -> impl Iterator<Item = &Term> {
        self.terms().filter(|term| term.op == Op::Loading)
    }

    /// The name of each exploratory factor's block.
    fn map_factors_to_blocks(&self) -> HashMap<&str, &str> {
        let members = self.blocks.iter().flat_map(|block| block.factors.iter().map(move |factor| (factor, block)));
        members.map(|(factor, block)| (factor.as_str(), block.name.as_str())).collect()
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        fn are_slices_equal<T>(a: &[T], b: &[T], equal: impl Fn(&T, &T) -> bool) -> bool {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        let is_same_statement = |a: &Statement, b: &Statement| a.term == b.term && a.modifiers == b.modifiers;
        let is_same_section =
            |group| are_slices_equal(&self.extract_section(group), &other.extract_section(group), is_same_statement);
        self.group_names() == other.group_names()
            && self.has_levels == other.has_levels
            && (0..self.sections.len()).all(is_same_section)
            && (!self.sections.is_empty() || are_slices_equal(self.statements(), other.statements(), is_same_statement))
            && self.phantom_factors == other.phantom_factors
            && are_slices_equal(&self.definitions, &other.definitions, |a, b| {
                a.name == b.name && a.expression == b.expression
            })
            && are_slices_equal(&self.constraints, &other.constraints, |a, b| {
                (&a.left, a.relation, &a.right) == (&b.left, b.relation, &b.right)
            })
            && self.map_factors_to_blocks() == other.map_factors_to_blocks()
    }
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl serde::Serialize for Spec {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Spec {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The names are not normalised, so that they match those stored beside the model.
        Self::parse_verbatim(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
