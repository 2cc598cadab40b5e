//! Builds a population for simulation from model syntax in which the parameters have values.

use std::collections::{BTreeMap, HashMap};

use nalgebra::DMatrix;

use super::paths::TotalEffects;
use super::{Population, PopulationGroup, add_group_context};
use crate::base::error::{Error, Result, SimulationError};
use crate::base::text::split_product;
use crate::model::spec::{AutomaticLabel, Expression, Modifier, Op, Relation, Spec, Statement, Term, Value};
use crate::simulation::margin::Discretisation;
use crate::simulation::validation::{ROUNDING_TOLERANCE, validate_covariance, validate_matrix};

/// The relative tolerance within which the values must satisfy a constraint.
const CONSTRAINT_TOLERANCE: f64 = 1e-6;

impl Population {
    /// The population that a model with values describes. Its items are the model's observed variables.
    ///
    /// A parameter's value is its fixed value, or else its `start()`, or else that of another with its label. None of
    /// the defaults of an analysis apply:
    ///
    /// | parameter | if it is not written | if it is written without a value |
    /// | --- | --- | --- |
    /// | loading, path, covariance, intercept | 0, even between factors | an error, even for a first loading |
    /// | variance or residual variance | what makes the variable's total variance 1 | the same |
    /// | threshold | the item is continuous | an error |
    ///
    /// So without stated variances, the values are standardised ones. `x ~*~ s*x` makes the total variance 1/s².
    /// `c()` makes groups, labelled 1, 2 and so on, and `group:` sections make groups with their names.
    /// `level:` sections make a population of [clusters](Self::with_cluster_sizes), and the table applies to each level.
    /// Constraints must hold, and defined parameters get their true values.
    ///
    /// ```
    /// use esem::simulation::Population;
    ///
    /// let population = Population::from_spec(&"f =~ 0.8*x1 + 0.5*x2; f ~ c(0, 0.5)*1".parse()?)?;
    /// let second = &population.groups()[1];
    /// assert_eq!((second.covariance()[(0, 1)], second.means()[0]), (0.4, 0.4));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a value is missing, the values contradict each other, or no variables can have them. Also if the model
    /// has a product `a:b` of its variables, because populations are linear.
    pub fn from_spec(spec: &Spec) -> Result<Self> {
        let variables = [spec.observed(), spec.factors()].concat();
        let is_product = |name: &&&str| {
            split_product(name).is_some_and(|mut operands| operands.any(|operand| variables.contains(&operand)))
        };
        if let Some(product) = variables.iter().find(is_product) {
            return Err(Error::argument(
                *product,
                "simulated populations are linear and cannot contain a product; remove it",
            ));
        }
        Self::from_linear_spec(spec)
    }

    /// Like [`from_spec`](Self::from_spec), but treats a product as one more normal variable.
    pub(super) fn from_linear_spec(spec: &Spec) -> Result<Self> {
        spec.validate()?;
        let group_count = spec.statements().iter().map(|statement| statement.modifiers.len()).max().unwrap_or(1);
        let mut labels = collect_label_values(spec)?;
        let mut groups = Vec::with_capacity(group_count);
        for index in 0..group_count {
            let label = spec.group_names().get(index).map_or_else(|| (index + 1).to_string(), |&name| name.to_owned());
            let group =
                build_group(spec, index, &mut labels).map_err(|error| add_group_context(error, &label, group_count))?;
            groups.push((label, group));
        }
        let defined = evaluate_definitions(spec, labels)?;
        let factors: Vec<_> = spec.factors().into_iter().map(String::from).collect();
        let add_model = |(label, (mut group, values)): (String, (PopulationGroup, ParameterValues))| {
            group.label = label;
            group.with_model(factors.clone(), values.into_iter().chain(defined.iter().cloned()))
        };
        let has_thresholds = spec.statements().iter().any(|statement| statement.term.op == Op::Threshold);
        if spec.has_levels() && has_thresholds {
            return Err(crate::analysis::create_two_level_error("model", "an ordinal item"));
        }
        Ok(Self {
            has_levels: spec.has_levels(),
            ..Self::from_valid_groups(groups.into_iter().map(add_model).collect())
        })
    }
}

type ParameterValues = Vec<(Term, f64)>;
type LabelValues<'a> = HashMap<&'a str, f64>;

/// Returns the fixed value of `modifier`, or else its start value.
fn get_specified_value(modifier: &Modifier) -> Option<f64> {
    if let Value::Fixed(value) = modifier.value { Some(value) } else { modifier.start }
}

fn collect_label_values(spec: &Spec) -> Result<LabelValues<'_>> {
    let mut labels = LabelValues::new();
    for modifier in spec.statements().iter().flat_map(|statement| &statement.modifiers) {
        if let Some((label, value)) = modifier.label.as_deref().zip(get_specified_value(modifier)) {
            record_label(&mut labels, label, value)?;
        }
    }
    for (_, label) in spec.labelled_statements() {
        let targets = AutomaticLabel::parse_candidates(label);
        let target = targets.iter().find_map(|target| spec.statement(&target.term)?.modifier(target.group));
        let Some(target) = target else { continue };
        if let Some(value) = get_specified_value(target).or_else(|| labels.get(target.label.as_deref()?).copied()) {
            record_label(&mut labels, label, value)?;
        }
    }
    Ok(labels)
}

fn record_label<'a>(labels: &mut LabelValues<'a>, label: &'a str, value: f64) -> Result<()> {
    match labels.insert(label, value) {
        Some(other) if other != value => {
            Err(SimulationError::Contradiction { restriction: format!("{other} == {label} == {value}") }.into())
        }
        _ => Ok(()),
    }
}

/// Returns one group and its parameter values. Labelled variances that are solved for are added to `labels`.
fn build_group<'a>(
    spec: &'a Spec,
    group: usize,
    labels: &mut LabelValues<'a>,
) -> Result<(PopulationGroup, ParameterValues)> {
    let items = spec.observed();
    let variables: Vec<String> = items.iter().copied().chain(spec.factors()).map(String::from).collect();
    let positions: HashMap<_, _> = variables.iter().map(String::as_str).zip(0..).collect();
    let p = items.len();
    let size = variables.len();
    let mut paths = DMatrix::zeros(size, size);
    let mut residual = DMatrix::zeros(size, size);
    let mut intercepts = DMatrix::zeros(size, 1);
    let mut total_variances = vec![Some(1.0); size];
    let mut values = ParameterValues::new();
    let mut solved_variance_labels = Vec::new();
    let mut scales = Vec::new();
    let mut thresholds = vec![BTreeMap::new(); p];

    for statement @ Statement { term, .. } in spec.statements().iter().filter(|statement| !statement.is_omitted(group))
    {
        let modifier = statement.modifier(group);
        let label = modifier.and_then(|modifier| modifier.label.as_deref());
        let i = positions[term.lhs.as_str()];
        let j = positions.get(term.rhs.as_str()).copied().unwrap_or(0);
        let is_variance = term.op == Op::Covariance && i == j;
        let Some(value) = modifier.and_then(get_specified_value).or_else(|| labels.get(label?).copied()) else {
            if !is_variance {
                return Err(SimulationError::NoValue { term: term.to_string() }.into());
            }
            solved_variance_labels.extend(label.map(|label| (label, i)));
            continue;
        };
        match (term.op, term.threshold_index()) {
            (Op::Loading, _) => paths[(j, i)] = value,
            (Op::Regression, _) => paths[(i, j)] = value,
            (Op::Covariance, _) => {
                residual[(i, j)] = value;
                residual[(j, i)] = value;
            }
            (Op::Intercept, _) => intercepts[i] = value,
            _ if i >= p => {
                return Err(Error::argument(term.to_string(), "this operator is for items, not for factors"));
            }
            (_, Some(index)) => {
                thresholds[i].insert(index, value);
            }
            _ if value <= 0.0 => return Err(Error::argument(term.to_string(), "a scale factor must be positive")),
            _ => scales.push((term, i, value)),
        }
        if is_variance {
            total_variances[i] = None;
        }
        values.push((term.clone(), value));
    }
    for &(_, i, scale) in &scales {
        if let Some(target) = &mut total_variances[i] {
            *target = scale.powi(-2);
        }
    }

    let effects = TotalEffects::from_paths(&paths)?;
    effects.solve_residual_variances(&mut residual, &total_variances)?;
    validate_covariance("the matrix of variances and covariances (`~~`)", &residual, &variables, ROUNDING_TOLERANCE)?;
    let covariance = effects.compute_covariance(&residual).view((0, 0), (p, p)).into_owned();
    if let Some((term, ..)) =
        scales.iter().find(|&&(_, i, scale)| !is_approximately_equal(covariance[(i, i)] * scale * scale, 1.0))
    {
        return Err(SimulationError::Contradiction { restriction: term.to_string() }.into());
    }
    for (label, i) in solved_variance_labels {
        record_label(labels, label, residual[(i, i)])?;
    }
    values.extend(variables.iter().zip(0..).map(|(name, i)| (Term::new(name, Op::Covariance, name), residual[(i, i)])));

    let mut population = PopulationGroup::new(variables[..p].to_vec(), covariance)?;
    population.means = effects.propagate(&intercepts).column(0).rows(0, p).into_owned();
    validate_matrix("the population's means", &population.means, (p, 1))?;
    for (i, item_thresholds) in thresholds.iter().enumerate() {
        if !item_thresholds.is_empty() {
            population.margins[i].discretisation = build_discretisation(items[i], item_thresholds)?;
        }
    }
    Ok((population, values))
}

fn build_discretisation(item: &str, thresholds: &BTreeMap<usize, f64>) -> Result<Discretisation> {
    if let Some(absent_index) = (0..thresholds.len()).find(|index| !thresholds.contains_key(index)) {
        let term = Term::new(item, Op::Threshold, format!("t{}", absent_index + 1));
        return Err(SimulationError::NoValue { term: term.to_string() }.into());
    }
    Discretisation::from_thresholds(&format!("the thresholds of `{item}`"), thresholds.values().copied().collect())
}

fn is_approximately_equal(a: f64, b: f64) -> bool {
    (a - b).abs() <= CONSTRAINT_TOLERANCE * a.abs().max(b.abs()).max(1.0)
}

/// Returns the defined parameters that have a finite value, and validates the constraints.
fn evaluate_definitions<'a>(spec: &'a Spec, mut labels: LabelValues<'a>) -> Result<ParameterValues> {
    let evaluate = |expression: &Expression, labels: &LabelValues<'_>| {
        expression.evaluate(&expression.labels().iter().map(|label| labels[label]).collect::<Vec<_>>()).0
    };
    let mut values = ParameterValues::new();
    for definition in spec.definitions() {
        let value = evaluate(&definition.expression, &labels);
        labels.insert(&definition.name, value);
        if value.is_finite() {
            values.push((Term::new(&definition.name, Op::Defined, ""), value));
        }
    }
    for constraint in spec.constraints() {
        let left = evaluate(&constraint.left, &labels);
        let right = evaluate(&constraint.right, &labels);
        let holds_strictly = match constraint.relation {
            Relation::Equal => false,
            Relation::Less => left < right,
            Relation::Greater => left > right,
        };
        if !(holds_strictly || is_approximately_equal(left, right)) {
            return Err(SimulationError::Contradiction { restriction: constraint.to_string() }.into());
        }
    }
    Ok(values)
}
