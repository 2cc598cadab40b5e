//! Arithmetic on labelled parameters, with exact derivatives.

mod function;
mod write;

pub use function::Function;
use std::collections::HashMap;

/// A function of labelled parameters, such as `a*b + c`.
///
/// Parse it, or build it from labels and numbers with Rust's operators.
///
/// ```
/// use esem::spec::Expression;
///
/// let expression = Expression::parse("a*b + 1")?;
/// assert_eq!(expression, Expression::label("a") * Expression::label("b") + 1.0);
/// assert_eq!(expression.labels(), ["a", "b"]);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Expression {
    /// In postfix order, and never empty. A flat list lets every pass be a loop, however long the expression.
    nodes: Vec<ExpressionNode>,
    /// The index of each label, in order of first use.
    labels: HashMap<String, usize>,
}

/// A node of the expression tree. Its only operand, or its right operand, ends at the preceding node.
#[derive(Debug, Clone, Copy, PartialEq)]
enum ExpressionNode {
    Number(f64),
    Label(usize),
    Negate,
    Call(Function),
    /// The operator, and the offset back to the last node of the left operand.
    Binary(Operator, usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Max,
    Min,
}

impl Operator {
    /// Returns the value and its partial derivatives with respect to `a` and `b`.
    fn evaluate_with_derivatives(self, a: f64, b: f64) -> (f64, [f64; 2]) {
        match self {
            Self::Add => (a + b, [1.0, 1.0]),
            Self::Subtract => (a - b, [1.0, -1.0]),
            Self::Multiply => (a * b, [b, a]),
            Self::Divide => (a / b, [1.0 / b, -a / b / b]),
            Self::Power => {
                let value = a.powf(b);
                let base_derivative = if b == 0.0 { 0.0 } else { b * a.powf(b - 1.0) };
                (value, [base_derivative, if value == 0.0 { 0.0 } else { value * a.ln() }])
            }
            Self::Max | Self::Min if a.is_nan() || b.is_nan() => (f64::NAN, [f64::NAN; 2]),
            Self::Max if b > a => (b, [0.0, 1.0]),
            Self::Min if b < a => (b, [0.0, 1.0]),
            Self::Max | Self::Min => (a, [1.0, 0.0]),
        }
    }
}

impl Expression {
    /// The value of a labelled or defined parameter.
    pub fn label(name: impl Into<String>) -> Self {
        Self { nodes: vec![ExpressionNode::Label(0)], labels: HashMap::from([(name.into(), 0)]) }
    }

    /// This expression to a power.
    #[must_use]
    pub fn pow(self, exponent: impl Into<Self>) -> Self {
        self.combine(Operator::Power, exponent.into())
    }

    /// The greater of this expression and `other`. At a tie, the derivative is this expression's.
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Max, other.into())
    }

    /// The lesser of this expression and `other`. At a tie, the derivative is this expression's.
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Min, other.into())
    }

    /// A function of this expression.
    #[must_use]
    pub fn apply(mut self, function: Function) -> Self {
        self.nodes.push(ExpressionNode::Call(function));
        self
    }

    /// The distinct labels, in the order of first use.
    pub fn labels(&self) -> Vec<&str> {
        let mut labels = vec![""; self.labels.len()];
        for (label, &index) in self.labels.iter() {
            labels[index] = label;
        }
        labels
    }

    pub(super) fn contains_label(&self, label: &str) -> bool {
        self.labels.contains_key(label)
    }

    /// Replaces `label` with a non-negative constant.
    pub(super) fn substitute_constant(&mut self, label: &str, value: f64) {
        let Some(removed) = self.labels.remove(label) else { return };
        let renumber = |index: usize| index - usize::from(index > removed);
        for index in self.labels.values_mut() {
            *index = renumber(*index);
        }
        for node in &mut self.nodes {
            if let ExpressionNode::Label(index) = *node {
                *node = if index == removed {
                    ExpressionNode::Number(value)
                } else {
                    ExpressionNode::Label(renumber(index))
                };
            }
        }
    }

    /// The value and the gradient, with `values` and the gradient in the order of [`labels`](Self::labels).
    ///
    /// The result is not finite outside a function's domain, or if `values` is too short.
    pub(crate) fn evaluate(&self, values: &[f64]) -> (f64, Vec<f64>) {
        let mut tape: Vec<(f64, [f64; 2])> = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            tape.push(match *node {
                ExpressionNode::Number(number) => (number, [0.0; 2]),
                ExpressionNode::Label(label) => (values.get(label).copied().unwrap_or(f64::NAN), [0.0; 2]),
                ExpressionNode::Negate => (-tape[index - 1].0, [0.0, -1.0]),
                ExpressionNode::Call(function) => {
                    let (value, slope) = function.evaluate_with_derivative(tape[index - 1].0);
                    (value, [0.0, slope])
                }
                ExpressionNode::Binary(operator, left_offset) => {
                    operator.evaluate_with_derivatives(tape[index - left_offset].0, tape[index - 1].0)
                }
            });
        }
        // Reverse-mode differentiation. Each node has one parent, so its adjoint is assigned once.
        let mut gradient = vec![0.0; self.labels.len()];
        let mut adjoints = vec![1.0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let [left, right] = tape[index].1.map(|slope| slope * adjoints[index]);
            match *node {
                ExpressionNode::Number(_) => {}
                ExpressionNode::Label(label) => gradient[label] += adjoints[index],
                ExpressionNode::Negate | ExpressionNode::Call(_) => adjoints[index - 1] = right,
                ExpressionNode::Binary(_, left_offset) => {
                    adjoints[index - left_offset] = left;
                    adjoints[index - 1] = right;
                }
            }
        }
        (tape[tape.len() - 1].0, gradient)
    }

    /// Returns the constant and the coefficients of the [`labels`](Self::labels), if the expression is affine in form.
    pub(crate) fn to_affine(&self) -> Option<(f64, Vec<f64>)> {
        let mut is_variable: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            is_variable.push(match *node {
                ExpressionNode::Number(_) => false,
                ExpressionNode::Label(_) => true,
                ExpressionNode::Call(_) if is_variable[index - 1] => return None,
                ExpressionNode::Negate | ExpressionNode::Call(_) => is_variable[index - 1],
                ExpressionNode::Binary(operator, left_offset) => {
                    match (operator, is_variable[index - left_offset], is_variable[index - 1]) {
                        (Operator::Multiply, true, true) | (Operator::Divide, _, true) => return None,
                        (Operator::Power | Operator::Max | Operator::Min, left, right) if left || right => return None,
                        (_, left, right) => left || right,
                    }
                }
            });
        }
        let (constant, coefficients) = self.evaluate(&vec![0.0; self.labels.len()]);
        let is_finite = constant.is_finite() && coefficients.iter().all(|number| number.is_finite());
        is_finite.then_some((constant, coefficients))
    }

    /// Whether every numeric literal is finite.
    pub(super) fn is_finite(&self) -> bool {
        self.nodes.iter().all(|node| !matches!(node, ExpressionNode::Number(number) if !number.is_finite()))
    }

    /// Returns `self operator right`, in time proportional to the length of `right`.
    pub(super) fn combine(mut self, operator: Operator, right: Self) -> Self {
        let mut label_indices = Vec::with_capacity(right.labels.len());
        for label in right.labels() {
            let next = self.labels.len();
            label_indices.push(*self.labels.entry(label.to_owned()).or_insert(next));
        }
        self.nodes.extend(right.nodes.iter().map(|&node| match node {
            ExpressionNode::Label(label) => ExpressionNode::Label(label_indices[label]),
            other => other,
        }));
        self.nodes.push(ExpressionNode::Binary(operator, right.nodes.len() + 1));
        self
    }
}

impl From<f64> for Expression {
    fn from(number: f64) -> Self {
        // A sign is an operator, as it is when the expression is parsed.
        let magnitude = Self { nodes: vec![ExpressionNode::Number(number.abs())], labels: HashMap::new() };
        if number < 0.0 { -magnitude } else { magnitude }
    }
}

impl std::ops::Neg for Expression {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.nodes.push(ExpressionNode::Negate);
        self
    }
}

macro_rules! impl_operators {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expression>> std::ops::$trait<T> for Expression {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.combine(Operator::$operator, right.into())
            }
        }
    )*};
}

impl_operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);
