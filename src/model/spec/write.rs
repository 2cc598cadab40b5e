//! Formatting of a [`Spec`] as syntax that parses back to the same model.

use std::fmt::{self, Display, Write};

use super::characters::is_unquoted_name;
use super::literal::{NameLiteral, NumberLiteral, QuotedLiteral};
use super::term::VariableLiteral;
use super::{Modifier, Op, Spec, Statement, Value};
use crate::moments::ClusterLevel;

/// Lines are wrapped after a `+` to stay within this many characters.
const MAX_LINE_WIDTH: usize = 100;

impl Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.sections.is_empty() {
            self.write_section(f, None)?;
        }
        for (group, name) in self.group_names().into_iter().enumerate() {
            if is_unquoted_name(name) || name.bytes().all(|byte| byte.is_ascii_digit()) {
                writeln!(f, "group: {name}")?;
            } else {
                writeln!(f, "group: {}", QuotedLiteral('"', name))?;
            }
            self.write_section(f, Some(group))?;
        }
        for definition in &self.definitions {
            writeln!(f, "{} := {}", NameLiteral(&definition.name), definition.expression)?;
        }
        for constraint in &self.constraints {
            writeln!(f, "{constraint}")?;
        }
        Ok(())
    }
}

impl Spec {
    /// Writes the statements of `group`, or of a model without `group:` sections, under any `level:` headers.
    fn write_section(&self, f: &mut fmt::Formatter<'_>, group: Option<usize>) -> fmt::Result {
        if self.has_levels {
            for level in ClusterLevel::BOTH {
                writeln!(f, "level: {}", level.number())?;
                self.extract_level(level).write_section(f, group)?;
            }
            return Ok(());
        }
        match group {
            Some(group) => self.write_statements(f, &self.extract_section(group)),
            None => self.write_statements(f, self.statements()),
        }
    }

    /// Writes a line for each run of statements with one left-hand side and operator, so their order is kept.
    fn write_statements(&self, f: &mut fmt::Formatter<'_>, statements: &[Statement]) -> fmt::Result {
        for factor in &self.phantom_factors {
            writeln!(f, "{} =~ 0", NameLiteral(factor))?;
        }
        let blocks = self.map_factors_to_blocks();
        let runs = statements.chunk_by(|a, b| a.term.lhs == b.term.lhs && a.term.op == b.term.op);
        let formulas: Vec<_> = runs
            .map(|run| {
                let term = &run[0].term;
                let block = if term.op == Op::Loading { blocks.get(term.lhs.as_str()).copied() } else { None };
                Formula { block, lhs: &term.lhs, op: term.op, operands: run.iter().map(format_operand).collect() }
            })
            .collect();
        for run in formulas.chunk_by(|a, b| a.block.is_some() && a.block == b.block && a.operands == b.operands) {
            write_formula(f, run)?;
        }
        Ok(())
    }
}

struct Formula<'a> {
    block: Option<&'a str>,
    lhs: &'a str,
    op: Op,
    operands: Vec<String>,
}

/// Writes formulas that differ only in their left-hand sides as one.
fn write_formula(f: &mut fmt::Formatter<'_>, formulas: &[Formula<'_>]) -> fmt::Result {
    let sides = formulas.iter().map(|formula| match formula.block {
        Some(block) => format!("efa({})*{}", QuotedLiteral('"', block), NameLiteral(formula.lhs)),
        None => VariableLiteral(formula.lhs, formula.op).to_string(),
    });
    let op = if formulas[0].op == Op::Intercept { Op::Regression } else { formulas[0].op };
    let words = sides.chain(formulas[0].operands.iter().cloned());
    let mut column = 0;
    for (index, word) in words.enumerate() {
        let word_width = word.chars().count();
        if index > 0 {
            let separator = if index == formulas.len() { op.symbol() } else { "+" };
            column += separator.len() + 2;
            // Three columns are reserved for the separator that may follow.
            if column + word_width + 3 > MAX_LINE_WIDTH {
                write!(f, " {separator}\n    ")?;
                column = 4;
            } else {
                write!(f, " {separator} ")?;
            }
        }
        f.write_str(&word)?;
        column += word_width;
    }
    f.write_char('\n')
}

/// Formats the right-hand side of `statement` with its modifiers.
fn format_operand(statement: &Statement) -> String {
    const EMPTY_ENTRY: &str = "\"\"";
    let modifiers = &statement.modifiers;
    let number = |value: Option<f64>| value.map(|value| NumberLiteral(value).to_string());
    let functions = [
        ("", format_by_group(modifiers, EMPTY_ENTRY, format_value)),
        ("", format_by_group(modifiers, EMPTY_ENTRY, format_label)),
        ("start", format_by_group(modifiers, "NA", |modifier| number(modifier.start))),
        ("lower", format_by_group(modifiers, "-Inf", |modifier| number(modifier.lower))),
        ("upper", format_by_group(modifiers, "Inf", |modifier| number(modifier.upper))),
    ];
    let mut text: String = functions
        .into_iter()
        .filter_map(|(function, list)| Some((function, list?)))
        .map(|(function, list)| if function.is_empty() { list + "*" } else { format!("{function}({list})*") })
        .collect();
    if text.is_empty() && modifiers.len() > 1 {
        text = format!("c({})*", vec![EMPTY_ENTRY; modifiers.len()].join(", "));
    }
    match statement.term.op {
        Op::Intercept => text + "1",
        op => text + &VariableLiteral(&statement.term.rhs, op).to_string(),
    }
}

/// Formats one entry, or `c()` with one per group. Returns `None` if no group has an entry.
fn format_by_group(
    modifiers: &[Modifier],
    placeholder: &str,
    entry: impl Fn(&Modifier) -> Option<String>,
) -> Option<String> {
    let first = modifiers.iter().find_map(&entry)?;
    if modifiers.len() == 1 {
        return Some(first);
    }
    let entries: Vec<_> =
        modifiers.iter().map(|modifier| entry(modifier).unwrap_or_else(|| placeholder.into())).collect();
    Some(format!("c({})", entries.join(", ")))
}

fn format_value(modifier: &Modifier) -> Option<String> {
    match modifier.value {
        Value::Default => None,
        Value::Free => Some("NA".into()),
        Value::Fixed(value) => Some(NumberLiteral(value).to_string()),
    }
}

fn format_label(modifier: &Modifier) -> Option<String> {
    let label = modifier.label.as_deref()?;
    let is_unquoted = is_unquoted_name(label) && !matches!(label, "NA" | "NA_real_" | "NaN" | "Inf");
    Some(if is_unquoted { label.to_owned() } else { QuotedLiteral('"', label).to_string() })
}
