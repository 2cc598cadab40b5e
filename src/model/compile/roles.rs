//! The data columns that a specification requires, divided into modelled variables and covariates.

use std::collections::{HashMap, HashSet};

use crate::base::error::{Result, SyntaxLocation};
use crate::base::text::split_product;
use crate::data::Data;
use crate::model::Defaults;
use crate::model::spec::{Op, Spec, Statement};

pub(crate) struct VariableRoles {
    /// The observed variables whose moments are modelled.
    pub variables: Vec<String>,
    /// The observed variables that only predict.
    pub covariates: Vec<String>,
    /// Whether a statement or the defaults require a mean structure.
    pub means: bool,
}

/// The names in a set of statements, by role.
#[derive(Default)]
struct NameOccurrences<'a> {
    predictors: HashSet<&'a str>,
    /// Factors, indicators and outcomes.
    explained: HashSet<&'a str>,
    /// Variables with a written variance, covariance, intercept, threshold or scale factor.
    described: HashSet<&'a str>,
}

impl<'a> NameOccurrences<'a> {
    fn from_statements(statements: impl IntoIterator<Item = &'a Statement>) -> Self {
        let mut occurrences = Self::default();
        for Statement { term, .. } in statements {
            match term.op {
                Op::Loading => occurrences.explained.extend([term.lhs.as_str(), &term.rhs]),
                Op::Regression => {
                    occurrences.explained.insert(&term.lhs);
                    occurrences.predictors.insert(&term.rhs);
                }
                Op::Covariance => occurrences.described.extend([term.lhs.as_str(), &term.rhs]),
                _ => occurrences.described.extend([term.lhs.as_str()]),
            }
        }
        occurrences
    }

    fn is_exogenous_predictor(&self, name: &str) -> bool {
        self.predictors.contains(name) && !self.explained.contains(name)
    }
}

impl VariableRoles {
    pub fn new(spec: &Spec, defaults: Defaults, data: &Data) -> Result<Self> {
        let observed = spec.observed();
        validate_names(spec, data)?;
        validate_regression_labels(spec, data)?;

        let occurrences = NameOccurrences::from_statements(spec.statements());
        let (mut covariates, mut variables): (Vec<&str>, Vec<&str>) =
            observed.iter().partition(|name| occurrences.is_exogenous_predictor(name));
        let is_described = |name: &&str| occurrences.described.contains(name);
        if defaults == Defaults::None {
            variables.extend(covariates.extract_if(.., |name| is_described(name)));
        } else {
            let has_endogenous_operand = |name: &&str| {
                split_product(name)
                    .is_some_and(|mut operands| operands.any(|operand| occurrences.explained.contains(operand)))
            };
            let is_exogenous_in_one_section = (0..spec.group_names().len()).any(|group| {
                let statements = spec.statements().iter().filter(|statement| !statement.is_omitted(group));
                let section = NameOccurrences::from_statements(statements);
                variables.iter().any(|name| section.is_exogenous_predictor(name))
            });
            // Modelling one covariate while the rest stay fixed would force it to be uncorrelated with them.
            if is_exogenous_in_one_section
                || covariates.iter().any(|name| is_described(name) || has_endogenous_operand(name))
            {
                variables.append(&mut covariates);
            }
        }
        let has_intercept = spec.statements().iter().any(|statement| statement.term.op == Op::Intercept);
        let to_strings = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        Ok(Self {
            variables: to_strings(variables),
            covariates: to_strings(covariates),
            means: has_intercept || defaults == Defaults::Growth,
        })
    }

    /// Returns the modelled variables that `is_ordered` accepts. A product is never ordinal.
    ///
    /// Fails if an operand of a product is ordinal, because the model's variable is then its latent response.
    pub fn select_ordered(&self, data: &Data, is_ordered: impl Fn(&String) -> bool) -> Result<Vec<String>> {
        let is_product = |name: &&String| data.is_product(name);
        let ordered: Vec<String> =
            self.variables.iter().filter(|name| is_ordered(name) && !is_product(name)).cloned().collect();
        for product in self.variables.iter().chain(&self.covariates).filter(is_product) {
            let operands = data.find_source_columns(product);
            if let Some(operand) = ordered.iter().find(|name| operands.contains(&name.as_str())) {
                return Err(SyntaxLocation::new(None, product).into_error(format!(
                    "{operand} is modelled as ordinal, so it has no values to multiply; omit it from the ordered \
                     variables, or add the product to the data as a column"
                )));
            }
        }
        Ok(ordered)
    }
}

/// Rejects an indicator that is both a factor and a column, and a product with a factor among its operands.
fn validate_names(spec: &Spec, data: &Data) -> Result<()> {
    let factors = spec.factors();
    let is_column = |name: &str| data.names().iter().any(|column| column == name);
    let shadowed: Vec<&str> = factors.iter().copied().filter(|factor| is_column(factor)).collect();
    for Statement { term, line, .. } in spec.statements() {
        if term.op == Op::Loading && shadowed.contains(&term.rhs.as_str()) {
            let message =
                format!("{} is both a factor and a column of the data; give the factor another name", term.rhs);
            return Err(SyntaxLocation::new(*line, term).into_error(message));
        }
        for name in [term.lhs.as_str(), &term.rhs] {
            let factor =
                split_product(name).and_then(|mut operands| operands.find(|operand| factors.contains(operand)));
            if let Some(factor) = factor
                && !is_column(name)
                && !factors.contains(&name)
            {
                return Err(SyntaxLocation::new(*line, term).into_error(format!(
                    "{factor} is a factor, and latent interactions are not supported; multiply observed variables \
                     only, or fit the moderator's levels as groups"
                )));
            }
        }
    }
    Ok(())
}

/// Rejects `y ~ age*dose` where `age` is a variable. R's model formulas make that a product, but here it is a label.
///
/// A label counts as intended if an expression uses it, or if it names no variable of the model and equates paths that
/// share neither their outcome nor their predictor.
fn validate_regression_labels(spec: &Spec, data: &Data) -> Result<()> {
    let mut uses: HashMap<&str, Vec<&Statement>> = HashMap::new();
    for (statement, label) in spec.labelled_statements() {
        uses.entry(label).or_default().push(statement);
    }
    if uses.is_empty() {
        return Ok(());
    }
    let variables: HashSet<&str> = spec.observed().into_iter().chain(spec.factors()).collect();
    for (Statement { term, line, modifiers, .. }, label) in spec.labelled_statements() {
        if term.op != Op::Regression
            || label == term.rhs
            || label == term.lhs
            || (modifiers.len() > 1 && spec.group_names().is_empty())
        {
            continue;
        }
        let is_like_product =
            |other: &&Statement| other.term.op == term.op && (other.term.lhs == term.lhs || other.term.rhs == term.rhs);
        let is_variable =
            variables.contains(label) || (data.has_column(label) && uses[label].iter().all(is_like_product));
        if is_variable && !spec.is_used_in_expression(label) {
            let predictor = &term.rhs;
            return Err(SyntaxLocation::new(*line, term).into_error(format!(
                "`{label}*{predictor}` uses the variable {label} as a label, and adds no product. For an interaction, \
                 write `{label} + {predictor} + {label}:{predictor}`; for a label, choose a name that no variable has"
            )));
        }
    }
    Ok(())
}
