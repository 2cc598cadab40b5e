//! Defined parameters, bounds and linear equality constraints.

use std::collections::{BTreeMap, HashMap};

use super::ParameterTableBuilder;
use crate::base::error::{ModelError, Result, SyntaxLocation, format_nearest_hint};
use crate::model::parameter_table::ParameterValue;
use crate::model::spec::{Constraint, Expression, Relation};

/// A sum of coefficients counts as zero below this fraction of the added term's magnitude.
const CANCELLATION_TOLERANCE: f64 = 1e-12;
/// An equation without parameters is contradictory if its constant exceeds this in magnitude.
const CONTRADICTION_TOLERANCE: f64 = 1e-10;

/// An affine function of theta. `terms` maps indices of theta to coefficients.
#[derive(Clone, Default)]
struct AffineFunction {
    constant: f64,
    terms: BTreeMap<usize, f64>,
    /// An exploratory block whose factors the function involves.
    block: Option<usize>,
}

impl AffineFunction {
    fn from_value(value: &ParameterValue) -> Option<Self> {
        let constant = match value {
            ParameterValue::Fixed(constant) | ParameterValue::Linear(constant, _) => *constant,
            ParameterValue::Free(_) => 0.0,
            ParameterValue::Sample | ParameterValue::Derived => return None,
        };
        Some(Self { constant, terms: value.terms().collect(), block: None })
    }

    fn add(&mut self, weight: f64, other: &Self) {
        self.constant += weight * other.constant;
        self.block = self.block.or(other.block);
        for (&index, &coefficient) in &other.terms {
            let sum = self.terms.remove(&index).unwrap_or(0.0) + weight * coefficient;
            if sum.abs() > CANCELLATION_TOLERANCE * (weight * coefficient).abs() {
                self.terms.insert(index, sum);
            }
        }
    }

    fn substitute(&mut self, index: usize, replacement: &Self) {
        if let Some(coefficient) = self.terms.remove(&index) {
            self.add(coefficient, replacement);
        }
    }
}

/// The value of each label and defined name; `None` if it is not linear in theta.
type ValuesByName<'a> = HashMap<&'a str, Option<AffineFunction>>;

fn locate_constraint(constraint: &Constraint) -> SyntaxLocation {
    SyntaxLocation::new(constraint.line, constraint)
}

impl<'a> ParameterTableBuilder<'a> {
    /// The row IDs of `a` and `b` in a constraint `a == b`, which is equivalent to a shared label.
    fn find_equated_rows(&self, constraint: &Constraint) -> Option<(usize, usize)> {
        if constraint.relation != Relation::Equal {
            return None;
        }
        let find_row_id = |side: &Expression| {
            let (constant, coefficients) = side.to_affine()?;
            let is_single_label = constant == 0.0 && coefficients == [1.0];
            if is_single_label { self.labels.get(side.labels()[0]).copied() } else { None }
        };
        find_row_id(&constraint.left).zip(find_row_id(&constraint.right))
    }

    pub(super) fn tie_equal_labels(&mut self) {
        for constraint in self.spec.constraints() {
            if let Some((a, b)) = self.find_equated_rows(constraint) {
                self.equality_classes.union(a, b);
            }
        }
    }

    pub(super) fn apply_constraints(&mut self) -> Result<()> {
        if self.spec.definitions().is_empty() && self.spec.constraints().is_empty() {
            return Ok(());
        }
        let names = self.resolve_names()?;
        let mut equations = Vec::new();
        for constraint in self.spec.constraints() {
            if self.find_equated_rows(constraint).is_some() {
                continue;
            }
            let difference = self.subtract_sides(constraint, &names)?;
            match constraint.relation {
                Relation::Equal => equations.push((constraint, difference)),
                relation => self
                    .apply_inequality(&difference, relation == Relation::Greater)
                    .map_err(|message| locate_constraint(constraint).into_error(message))?,
            }
        }
        let solved = self.solve_equations(equations)?;
        self.eliminate_parameters(&solved);
        Ok(())
    }

    fn resolve_names(&self) -> Result<ValuesByName<'a>> {
        let efa_positions = self.table.locate_efa_factors();
        let mut names: ValuesByName = HashMap::new();
        for (&label, &row_id) in &self.labels {
            let (row, column) = self.locate_row(row_id).1.entry.variables();
            let block = efa_positions[row].or(column.and_then(|column| efa_positions[column])).map(|(block, _)| block);
            names.insert(
                label,
                AffineFunction::from_value(&self.values[row_id]).map(|affine| AffineFunction { block, ..affine }),
            );
        }
        for definition in self.spec.definitions() {
            let locate_definition =
                || SyntaxLocation::new(definition.line, format!("{} := {}", definition.name, definition.expression));
            let affine = expand_expression(&definition.expression, &names)
                .map_err(|message| locate_definition().into_error(message))?;
            if names.insert(&definition.name, affine).is_some() {
                return Err(locate_definition()
                    .into_error(format!("{} is already a label or a defined name; choose another", definition.name)));
            }
        }
        Ok(names)
    }

    /// Returns the left side of `constraint` minus its right side.
    fn subtract_sides(&self, constraint: &Constraint, names: &ValuesByName) -> Result<AffineFunction> {
        let expand_side = |expression| {
            expand_expression(expression, names)
                .and_then(|affine| {
                    affine.ok_or_else(|| "only constraints that are linear in the parameters are supported".into())
                })
                .map_err(|message| locate_constraint(constraint).into_error(message))
        };
        let mut difference = expand_side(&constraint.left)?;
        difference.add(-1.0, &expand_side(&constraint.right)?);
        match difference.block {
            None => Ok(difference),
            Some(block) => {
                let block = self.table.blocks[block].name.clone();
                Err(ModelError::NotRotatable {
                    location: locate_constraint(constraint),
                    block,
                    remedy: "Drop the constraint".into(),
                }
                .into())
            }
        }
    }

    /// Adds the bound that keeps `difference` at or above zero if `is_positive`, and otherwise at or below zero.
    fn apply_inequality(&mut self, difference: &AffineFunction, is_positive: bool) -> Result<(), &'static str> {
        let terms: Vec<_> = difference.terms.iter().collect();
        if terms.is_empty() {
            let is_satisfied = difference.constant == 0.0 || (difference.constant > 0.0) == is_positive;
            return if is_satisfied {
                Ok(())
            } else {
                Err("this puts a fixed value outside its bounds; change one of them")
            };
        }
        let [(&index, &coefficient)] = terms[..] else {
            return Err("an inequality must compare one free parameter with a number");
        };
        let bound = Some(-difference.constant / coefficient + 0.0);
        let (lower, upper) = if is_positive == (coefficient > 0.0) { (bound, None) } else { (None, bound) };
        if self.tighten_bounds(index, lower, upper) {
            Ok(())
        } else {
            Err("this contradicts the parameter's other bound")
        }
    }

    /// Solves each equation for one element of theta in terms of the remaining ones, by Gauss-Jordan elimination.
    fn solve_equations(
        &mut self,
        equations: Vec<(&Constraint, AffineFunction)>,
    ) -> Result<BTreeMap<usize, AffineFunction>> {
        let mut solved: BTreeMap<usize, AffineFunction> = BTreeMap::new();
        for (constraint, mut equation) in equations {
            for (&index, replacement) in solved.iter() {
                equation.substitute(index, replacement);
            }
            if equation.terms.is_empty() {
                if equation.constant.abs() > CONTRADICTION_TOLERANCE {
                    return Err(locate_constraint(constraint)
                        .into_error("this contradicts the fixed values or the other constraints"));
                }
                continue;
            }
            let is_unbounded = |index: usize| {
                let parameter = &self.table.parameters[index];
                parameter.lower.is_none() && parameter.upper.is_none()
            };
            // A bounded element can be eliminated only if its bounds transfer to one other element or to a constant.
            let pivot = (equation.terms.iter())
                .filter(|(index, _)| is_unbounded(**index) || equation.terms.len() <= 2)
                .max_by(|a, b| is_unbounded(*a.0).cmp(&is_unbounded(*b.0)).then(a.1.abs().total_cmp(&b.1.abs())));
            let Some((&index, &coefficient)) = pivot else {
                return Err(locate_constraint(constraint).into_error(
                    "every parameter in this constraint has a bound, as the residual variances of exploratory items \
                     do by default; lift one of the bounds",
                ));
            };
            equation.terms.remove(&index);
            let mut replacement = AffineFunction::default();
            replacement.add(-coefficient.recip(), &equation);
            let parameter = &self.table.parameters[index];
            for (bound, is_lower) in [(parameter.lower, true), (parameter.upper, false)] {
                let Some(bound) = bound else { continue };
                let margin = AffineFunction { constant: replacement.constant - bound, ..replacement.clone() };
                self.apply_inequality(&margin, is_lower)
                    .map_err(|message| locate_constraint(constraint).into_error(message))?;
            }
            for earlier in solved.values_mut() {
                earlier.substitute(index, &replacement);
            }
            solved.insert(index, replacement);
        }
        Ok(solved)
    }

    /// Removes the solved elements from theta and renumbers the others.
    fn eliminate_parameters(&mut self, solved: &BTreeMap<usize, AffineFunction>) {
        let removed: Vec<usize> = solved.keys().copied().collect();
        let renumbered = |index: usize| index - removed.partition_point(|&other| other < index);
        for row in self.table.groups.iter_mut().flatten() {
            if let ParameterValue::Free(index) = row.value {
                row.value = match solved.get(&index) {
                    None => ParameterValue::Free(renumbered(index)),
                    Some(affine) if affine.terms.is_empty() => ParameterValue::Fixed(affine.constant),
                    Some(affine) => ParameterValue::Linear(
                        affine.constant,
                        affine.terms.iter().map(|(&i, &c)| (renumbered(i), c)).collect(),
                    ),
                };
            }
        }
        let mut indices = 0..;
        self.table.parameters.retain(|_| indices.next().is_some_and(|index| !solved.contains_key(&index)));
    }
}

/// Returns `expression` as a function of theta, or `None` if it is not linear. Fails on an unknown name.
fn expand_expression(expression: &Expression, names: &ValuesByName) -> Result<Option<AffineFunction>, String> {
    let mut operands = Vec::new();
    for label in expression.labels() {
        let Some(operand) = names.get(label) else {
            let mut known_names: Vec<&str> = names.keys().copied().collect();
            known_names.sort_unstable();
            let hint = format_nearest_hint(label, known_names);
            return Err(format!("{label} is neither a label, as in `{label}*x1`, nor a defined parameter{hint}"));
        };
        operands.push(operand);
    }
    Ok(expression.to_affine().and_then(|(constant, coefficients)| {
        let mut affine = AffineFunction { constant, ..AffineFunction::default() };
        for (coefficient, operand) in coefficients.into_iter().zip(operands) {
            affine.add(coefficient, operand.as_ref()?);
        }
        Some(affine)
    }))
}
