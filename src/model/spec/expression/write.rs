//! Formatting of an expression with the minimum number of parentheses.

use std::fmt;

use super::{Expression, ExpressionNode, Operator};
use crate::model::spec::literal::{NameLiteral, NumberLiteral};

/// Operator precedence, from lowest to highest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

/// Output that is still to be written. An explicit stack of these replaces recursion.
enum PendingOutput {
    Text(&'static str),
    /// A node, in parentheses if its precedence is below the given one.
    Node(usize, Precedence),
    /// A node as the first arguments of `max` or `min`. A nested call of the same function is flattened.
    Arguments(usize, Operator),
}

impl Operator {
    /// The symbol, its precedence, and the minimum precedence of its left and right operands.
    fn notation(self) -> (&'static str, Precedence, [Precedence; 2]) {
        use Precedence::*;
        match self {
            Self::Add => (" + ", Sum, [Sum, Product]),
            Self::Subtract => (" - ", Sum, [Sum, Product]),
            Self::Multiply => (" * ", Product, [Product, Sign]),
            Self::Divide => (" / ", Product, [Product, Sign]),
            Self::Power => ("^", Power, [Atom, Sign]),
            Self::Max => ("max(", Atom, [Sum, Sum]),
            Self::Min => ("min(", Atom, [Sum, Sum]),
        }
    }
}

impl ExpressionNode {
    fn precedence(self) -> Precedence {
        match self {
            Self::Binary(operator, _) => operator.notation().1,
            Self::Negate => Precedence::Sign,
            _ => Precedence::Atom,
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.labels();
        let mut pending = vec![PendingOutput::Node(self.nodes.len() - 1, Precedence::Sum)];
        while let Some(next) = pending.pop() {
            let (index, min_precedence) = match next {
                PendingOutput::Node(index, min_precedence) => (index, min_precedence),
                PendingOutput::Arguments(index, operator) => match self.nodes[index] {
                    ExpressionNode::Binary(nested, left_offset) if nested == operator => {
                        pending.push(PendingOutput::Node(index - 1, Precedence::Sum));
                        pending.extend([
                            PendingOutput::Text(", "),
                            PendingOutput::Arguments(index - left_offset, operator),
                        ]);
                        continue;
                    }
                    _ => (index, Precedence::Sum),
                },
                PendingOutput::Text(text) => {
                    f.write_str(text)?;
                    continue;
                }
            };
            if self.nodes[index].precedence() < min_precedence {
                f.write_str("(")?;
                pending.push(PendingOutput::Text(")"));
            }
            match self.nodes[index] {
                ExpressionNode::Number(number) => NumberLiteral(number).fmt(f)?,
                ExpressionNode::Label(label) => NameLiteral(labels[label]).fmt(f)?,
                ExpressionNode::Negate => {
                    pending.extend([PendingOutput::Node(index - 1, Precedence::Sign), PendingOutput::Text("-")])
                }
                ExpressionNode::Call(function) => {
                    write!(f, "{}(", function.name())?;
                    pending.extend([PendingOutput::Text(")"), PendingOutput::Node(index - 1, Precedence::Sum)]);
                }
                ExpressionNode::Binary(operator @ (Operator::Max | Operator::Min), _) => {
                    f.write_str(operator.notation().0)?;
                    pending.extend([PendingOutput::Text(")"), PendingOutput::Arguments(index, operator)]);
                }
                ExpressionNode::Binary(operator, left_offset) => {
                    let (symbol, _, [left, right]) = operator.notation();
                    pending.extend([
                        PendingOutput::Node(index - 1, right),
                        PendingOutput::Text(symbol),
                        PendingOutput::Node(index - left_offset, left),
                    ]);
                }
            }
        }
        Ok(())
    }
}
