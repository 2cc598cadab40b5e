//! The validation that an invariance step is nested in the previous one.
//!
//! A step adds equalities, and frees what identified the previous step: the factor variances with equal loadings, and
//! the factor means with equal intercepts. If the model itself restricts those loadings or intercepts, the freed
//! parameters were real restrictions, and the step is not nested.

use super::InvarianceLevel;
use crate::analysis::Fit;
use crate::base::error::{Result, SyntaxLocation};
use crate::base::text::format_name_list;
use crate::model::parameter_table::{ParameterTable, ParameterValue};
use crate::model::spec::{Op, Spec, Term, Value};
use crate::procedures::comparison::NoTest;
use crate::procedures::comparison::nesting::find_embedding;
use crate::procedures::comparison::pair::FitPair;

/// Returns an error that names the cause if `fit`, of the step `level`, is not nested in `previous_fit`.
pub(super) fn validate_nesting(
    level: InvarianceLevel,
    fit: &Fit,
    previous_level: InvarianceLevel,
    previous_fit: &Fit,
) -> Result<()> {
    let (Some(spec), Ok(pair)) = (fit.spec(), FitPair::new(fit, previous_fit)) else { return Ok(()) };
    let restrictions = list_restrictions(spec, &previous_fit.solution()?.table);
    // Without restrictions of the model's own, the steps are nested by construction.
    let has_fewer_df = !std::ptr::eq(pair.restricted.fit, fit);
    if restrictions.is_empty() || !(has_fewer_df || matches!(find_embedding(&pair), Err(NoTest::NotNested))) {
        return Ok(());
    }

    let (operators, freed_description): (&[Op], _) = match level {
        InvarianceLevel::Scalar => (&[Op::Intercept, Op::Threshold], "frees the factor means"),
        InvarianceLevel::Thresholds | InvarianceLevel::Metric => (
            &[Op::Loading, Op::Threshold, Op::Scale],
            "frees the factor variances, and the intercepts and scales of any ordinal items,",
        ),
        _ => (&[Op::Covariance, Op::Scale], "changes the parameterization"),
    };
    let mut causes: Vec<&Restriction> = restrictions.iter().filter(|cause| cause.involves(operators)).collect();
    if causes.is_empty() {
        causes = restrictions.iter().collect();
    }
    let names: Vec<String> = causes.iter().map(|cause| format!("`{}`", cause.location.text)).collect();
    Err(causes[0].location.clone().into_error(format!(
        "the {level} step is not nested in the {previous_level} step, so it has no valid test. It {freed_description} after the \
         first group or occasion, while the model already fixes or equates {}. Remove those values, labels or \
         constraints, since each step adds its own equalities; a single label holds a parameter equal in all groups, \
         and c(a1, a2) does not. To keep them, write each model and compare the fits",
        format_name_list(&names)
    )))
}

/// A fixed value, label or constraint that the model has in every step.
struct Restriction {
    location: SyntaxLocation,
    /// `None` for a constraint.
    operator: Option<Op>,
}

impl Restriction {
    fn involves(&self, operators: &[Op]) -> bool {
        self.operator.is_none_or(|operator| operators.contains(&operator))
    }
}

/// Lists the user-specified restrictions, and the intercepts of continuous variables that the defaults fix.
fn list_restrictions(spec: &Spec, table: &ParameterTable) -> Vec<Restriction> {
    let locate_term =
        |term: &Term, line| Restriction { location: SyntaxLocation::new(line, term), operator: Some(term.op) };
    let mut restrictions = Vec::new();
    for statement in spec.statements() {
        let mut modifiers = statement.modifiers.iter();
        if modifiers.any(|modifier| modifier.label.is_some() || matches!(modifier.value, Value::Fixed(_))) {
            restrictions.push(locate_term(&statement.term, statement.line));
        }
    }
    let threshold_counts = table.layouts[0].threshold_counts();
    for row in table.groups[0].iter().filter(|row| row.op == Op::Intercept) {
        let term = table.term(row.entry, row.op);
        let is_continuous = threshold_counts.get(row.entry.variables().0) == Some(&0);
        if is_continuous && matches!(row.value, ParameterValue::Fixed(_)) && spec.statement(&term).is_none() {
            restrictions.push(locate_term(&term, None));
        }
    }
    let constraints = spec.constraints().iter();
    restrictions.extend(
        constraints.map(|constraint| Restriction {
            location: SyntaxLocation::new(constraint.line, constraint),
            operator: None,
        }),
    );
    restrictions
}
