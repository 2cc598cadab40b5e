//! Validation of a model specification: the errors that can be detected without data.

use std::collections::{HashMap, HashSet};

use super::characters::continues_name;
use super::literal::{NameLiteral, NumberLiteral};
use super::{Expression, Modifier, Op, Spec, Statement, Term, Value};
use crate::base::error::{Error, Result, SyntaxError, find_nearest_name};
use crate::base::limits;

impl Spec {
    /// Rejects contradictions, non-finite values, unknown labels, factors without items and an empty model.
    ///
    /// Parsing runs it, and so does every analysis.
    ///
    /// ```
    /// let spec = esem::spec::Spec::new().factor("worry", ["worry", "panic", "dread"]);
    /// assert!(spec.validate().is_err());
    /// ```
    ///
    /// # Errors
    /// On the first of those.
    pub fn validate(&self) -> Result<()> {
        let factors = self.factors();
        Error::check_limit("factors", factors.len().max(self.requested_factor_count), limits::FACTORS)?;
        self.validate_factors(&factors)?;
        if self.statements().is_empty() {
            let message = "the model is empty; write at least one statement, such as `f =~ x1 + x2 + x3`";
            return Err(SyntaxError::new(message).into());
        }
        Error::check_limit("observed variables", self.observed().len(), limits::ITEMS)?;
        for statement in self.statements() {
            let term_error = self.find_term_error(&statement.term);
            if let Some(message) = term_error.or_else(|| statement.modifiers.iter().find_map(find_modifier_error)) {
                return Err(self.error_in_statement(statement, &message));
            }
        }
        self.validate_levels()?;
        self.validate_group_counts()?;
        self.validate_expressions(self.collect_labels()?)
    }

    fn validate_factors(&self, factors: &[&str]) -> Result<()> {
        let mut declared = self.factors_without_items.iter().chain(self.blocks.iter().flat_map(|block| &block.factors));
        if let Some(empty) = declared.find(|name| !factors.contains(&name.as_str())) {
            return Err(SyntaxError::new(format!("the factor `{empty}` has no items; give it at least one")).into());
        }
        for factor in &self.phantom_factors {
            let is_loading_on_factor =
                |statement: &&Statement| statement.term.op == Op::Loading && statement.term.lhs == *factor;
            if let Some(statement) = self.statements().iter().find(is_loading_on_factor) {
                let message = format!("adds an indicator to the phantom factor `{factor}`; remove `{factor} =~ 0`");
                return Err(self.error_in_statement(statement, &message));
            }
            if factor.is_empty() || self.map_factors_to_blocks().contains_key(factor.as_str()) {
                let message =
                    format!("the phantom factor `{factor}` requires a name and cannot be in an `efa()` block");
                return Err(SyntaxError::new(message).into());
            }
        }
        let mut factor_blocks = HashMap::new();
        for block in &self.blocks {
            if block.name.is_empty() || block.factors.is_empty() {
                return Err(self.error_at(
                    block.line,
                    "efa",
                    "an exploratory block needs a name and at least one factor",
                ));
            }
            for factor in &block.factors {
                if let Some(first) = factor_blocks.insert(factor, &block.name) {
                    let second = &block.name;
                    let message = format!("`{factor}` is in the blocks \"{first}\" and \"{second}\"; rename it in one");
                    return Err(self.error_at(block.line, factor, message));
                }
            }
        }
        Ok(())
    }

    fn find_term_error(&self, term: &Term) -> Option<String> {
        let Term { lhs, op, rhs } = term;
        Some(match op {
            _ if term.variables().any(str::is_empty) => "has an empty name".into(),
            Op::Loading if lhs == rhs => {
                format!("gives the factor `{lhs}` the name of one of its own items; rename the factor")
            }
            Op::Regression if lhs == rhs => "regresses a variable on itself; remove it".into(),
            Op::Regression if self.table.get(rhs, Op::Loading, lhs).is_some() => {
                format!("is the same path as `{}`; keep one of them", Term::new(rhs, Op::Loading, lhs))
            }
            Op::Intercept if !rhs.is_empty() => format!("takes an empty right-hand side, not `{rhs}`"),
            Op::Threshold if term.threshold_index().is_none_or(|index| index >= limits::CATEGORIES - 1) => {
                format!("names no threshold; they are t1, t2 and so on, up to t{}", limits::CATEGORIES - 1)
            }
            Op::Scale if lhs != rhs => format!("needs one item on both sides, as in `{0} ~*~ {0}`", NameLiteral(lhs)),
            Op::Defined => "is not a parameter of the model; add it with `Spec::define`".into(),
            _ => return None,
        })
    }

    fn validate_group_counts(&self) -> Result<()> {
        let section_count = self.sections.len();
        let is_mismatched = |statement: &&Statement| section_count > 0 && statement.modifiers.len() != section_count;
        if let Some(statement) = self.statements().iter().find(is_mismatched) {
            let message =
                format!("lists {} groups, but the model has {section_count} sections", statement.modifiers.len());
            return Err(self.error_in_statement(statement, &message));
        }
        let mut grouped = self.statements().iter().filter(|statement| statement.modifiers.len() > 1);
        let Some(first) = grouped.next() else { return Ok(()) };
        let expected = first.modifiers.len();
        Error::check_limit("groups", expected, limits::GROUPS)?;
        if let Some(other) = grouped.find(|statement| statement.modifiers.len() != expected) {
            let actual = other.modifiers.len();
            let first = &first.term;
            let message =
                format!("lists {actual} groups and `{first}` lists {expected}; specify one entry per group in c()");
            return Err(self.error_in_statement(other, &message));
        }
        Ok(())
    }

    /// Returns the labels. Fails if parameters that share a label are fixed at different values.
    fn collect_labels(&self) -> Result<HashSet<&str>> {
        let mut labels = HashSet::new();
        let mut fixed = HashMap::new();
        for statement in self.statements() {
            for modifier in &statement.modifiers {
                let Some(label) = modifier.label.as_deref() else { continue };
                labels.insert(label);
                let Value::Fixed(value) = modifier.value else { continue };
                if let Some(other) = fixed.insert(label, value).filter(|&other| other != value) {
                    let value = NumberLiteral(value);
                    let other = NumberLiteral(other);
                    let message = format!("is fixed at {value}, but its label `{label}` at {other}; change one");
                    return Err(self.error_in_statement(statement, &message));
                }
            }
        }
        Ok(labels)
    }

    fn validate_expressions<'a>(&'a self, mut known_labels: HashSet<&'a str>) -> Result<()> {
        for definition in &self.definitions {
            let name = definition.name.as_str();
            let line = definition.line;
            self.validate_expression(&definition.expression, line, &known_labels)?;
            if name.is_empty() || !known_labels.insert(name) {
                return Err(self.error_at(line, name, format!("a definition needs a name of its own, not `{name}`")));
            }
        }
        for constraint in &self.constraints {
            self.validate_expression(&constraint.left, constraint.line, &known_labels)?;
            self.validate_expression(&constraint.right, constraint.line, &known_labels)?;
            if constraint.left.labels().is_empty() && constraint.right.labels().is_empty() {
                let message = format!("`{constraint}` restricts no parameter; use a label in it");
                return Err(self.error_at(constraint.line, "", message));
            }
        }
        Ok(())
    }

    fn validate_expression(
        &self,
        expression: &Expression,
        line: Option<usize>,
        known_labels: &HashSet<&str>,
    ) -> Result<()> {
        if let Some(label) = expression.labels().into_iter().find(|label| !known_labels.contains(label)) {
            let mut candidates: Vec<_> = known_labels.iter().copied().collect();
            candidates.sort_unstable();
            let message = if self.definitions.iter().any(|definition| definition.name == label) {
                format!("the definition of `{label}` is circular: it depends on itself, directly or through another")
            } else if label
                .strip_prefix(".p")
                .and_then(|rest| rest.strip_suffix('.'))
                .is_some_and(|digits| digits.parse::<usize>().is_ok())
            {
                format!(
                    "`{label}` is a row number of lavaan's parameter table; label the parameter, as in `a*x2`, and use \
                     that"
                )
            } else if let Some(nearest) = find_nearest_name(label, candidates) {
                format!("no parameter has the label `{label}`; did you mean `{nearest}`?")
            } else {
                format!("no parameter has the label `{label}`; give it to one, as in `y ~ {label}*x`")
            };
            return Err(self.error_at(line, label, message));
        }
        if !expression.is_finite() {
            return Err(self.error_at(line, "", format!("`{expression}` contains a number that is not finite")));
        }
        // A built expression may exceed the nesting limit, which only the parser checks.
        if line.is_none() { Expression::parse(&expression.to_string()).map(drop) } else { Ok(()) }
    }

    /// An error at `statement`, with `message` appended to the statement's term.
    pub(super) fn error_in_statement(&self, statement: &Statement, message: &str) -> Error {
        let term = &statement.term;
        let word = if term.op == Op::Intercept { &term.lhs } else { &term.rhs };
        self.error_at(statement.line, word, format!("`{term}` {message}"))
    }

    /// An error that points at the last occurrence of `word` before any comment, or else at the start of the line.
    pub(super) fn error_at(&self, line: Option<usize>, word: &str, message: impl Into<String>) -> Error {
        let Some((line, text)) = line.and_then(|line| Some((line, self.source_line(line)?))) else {
            return SyntaxError::new(message).into();
        };
        let code = text.split(['#', '!']).next().unwrap_or(text);
        let mut spans = code.rmatch_indices(word).map(|(start, _)| start..start + word.len());
        let word_span = spans.find(|span| {
            !span.is_empty()
                && !code[..span.start].ends_with(continues_name)
                && !code[span.end..].starts_with(continues_name)
        });
        SyntaxError::at(message, line, text, word_span.unwrap_or(0..0)).into()
    }
}

fn find_modifier_error(modifier: &Modifier) -> Option<String> {
    let fixed = if let Value::Fixed(value) = modifier.value { Some(value) } else { None };
    let mut numbers = [fixed, modifier.start, modifier.lower, modifier.upper].into_iter().flatten();
    let lower = modifier.lower.unwrap_or(f64::NEG_INFINITY);
    let upper = modifier.upper.unwrap_or(f64::INFINITY);
    if let Some(number) = numbers.find(|number| !number.is_finite()) {
        Some(format!("is given {number}; use a finite number"))
    } else if lower > upper {
        Some(format!(
            "has the lower bound {} above its upper bound {}; change one",
            NumberLiteral(lower),
            NumberLiteral(upper)
        ))
    } else if let Some(value) = fixed.filter(|value| !(lower..=upper).contains(value)) {
        Some(format!("is fixed at {}, outside its bounds; remove the value or the bounds", NumberLiteral(value)))
    } else {
        (modifier.label.as_deref() == Some("")).then(|| "has an empty label; give it a name or none".into())
    }
}
