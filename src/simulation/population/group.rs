//! One group of a population, with the true values of its parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::pattern::PatternMatrices;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::stored::canonical_struct;
use crate::model::spec::{Op, Term};
use crate::simulation::margin::Margin;
use crate::simulation::missing::MissingRule;
use crate::simulation::validation::{ROUNDING_TOLERANCE, validate_covariance, validate_names};

/// One group of a [`Population`](super::Population).
#[derive(Debug, Clone, PartialEq)]
pub struct PopulationGroup {
    pub(super) label: String,
    pub(super) names: Arc<[String]>,
    pub(super) means: DVector<f64>,
    covariance: DMatrix<f64>,
    pub(super) margins: Vec<Margin>,
    pub(super) missing: Vec<MissingRule<usize>>,
    /// Present if the small random cross-loadings (*minor loadings*) are redrawn for each sample.
    pub(super) pattern: Option<Arc<PatternMatrices>>,
    factors: Vec<String>,
    /// Keyed by [`canonicalise_term`]. It is empty if the group was defined by its moments, and otherwise omits only
    /// zeros.
    pub(super) values: BTreeMap<Term, f64>,
}

/// Returns the canonical form of `term`, which all notations of the same parameter share.
pub(super) fn canonicalise_term(term: &Term) -> Term {
    let Term { lhs, op, rhs } = term;
    match op {
        Op::Loading => Term::new(rhs, Op::Regression, lhs),
        Op::Covariance => Term::new(lhs.min(rhs), *op, lhs.max(rhs)),
        Op::Defined => Term::new(lhs, *op, ""),
        _ => term.clone(),
    }
}

impl PopulationGroup {
    pub(super) fn new(names: Vec<String>, mut covariance: DMatrix<f64>) -> Result<Self> {
        Error::check_limit("items", names.len(), limits::ITEMS)?;
        validate_names(&names)?;
        validate_covariance("the population's covariance matrix", &covariance, &names, -ROUNDING_TOLERANCE)?;
        covariance.fill_upper_triangle_with_lower_triangle();
        Ok(Self {
            label: "1".into(),
            means: DVector::zeros(names.len()),
            margins: vec![Margin::NORMAL; names.len()],
            names: names.into(),
            covariance,
            missing: Vec::new(),
            pattern: None,
            factors: Vec::new(),
            values: BTreeMap::new(),
        })
    }

    /// Records the model that implies the moments. Omitted paths, covariances and intercepts are 0.
    pub(super) fn with_model(mut self, factors: Vec<String>, values: impl IntoIterator<Item = (Term, f64)>) -> Self {
        self.values = values.into_iter().map(|(term, value)| (canonicalise_term(&term), value)).collect();
        Self { factors, ..self }
    }

    /// The group's label, by default its number from 1.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The items' means.
    pub fn means(&self) -> &DVector<f64> {
        &self.means
    }

    /// The items' covariance matrix.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }

    /// The factors, if the group was made from a model.
    pub fn factors(&self) -> &[String] {
        &self.factors
    }

    /// The true value of a parameter, on the scale on which the population was written.
    ///
    /// A loading, path, covariance or intercept that its model omits is 0. Returns `None` for an unknown name, for a
    /// parameter that is redrawn for each sample, and, if the group has no model, for all parameters but thresholds.
    ///
    /// ```
    /// use esem::{simulation::Population, spec::{Op, Term}};
    ///
    /// let population = Population::from_spec(&"f =~ 0.5*x1 + 0.5*x2".parse()?)?;
    /// assert_eq!(population.groups()[0].value(&Term::new("x1", Op::Covariance, "x1")), Some(0.75));
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn value(&self, term: &Term) -> Option<f64> {
        let term = canonicalise_term(term);
        let find_index = |names: &[String], name: &String| names.iter().position(|other| other == name);
        let item = find_index(&self.names, &term.lhs);
        if let Some(index) = term.threshold_index() {
            return self.compute_thresholds(item?).get(index).copied();
        }
        let is_redrawn = self.pattern.as_ref().zip(item).is_some_and(|(pattern, item)| match term.op {
            Op::Regression => find_index(&self.factors, &term.rhs).is_some_and(|factor| pattern.is_minor(item, factor)),
            Op::Covariance => term.lhs == term.rhs && pattern.has_varying_residuals(),
            _ => false,
        });
        if is_redrawn || self.values.is_empty() {
            return None;
        }
        let is_variable = |name| self.names.contains(name) || self.factors.contains(name);
        self.values.get(&term).copied().or_else(|| match term.op {
            Op::Regression | Op::Covariance => (is_variable(&term.lhs) && is_variable(&term.rhs)).then_some(0.0),
            Op::Intercept => is_variable(&term.lhs).then_some(0.0),
            Op::Scale => item.map(|i| self.covariance[(i, i)].sqrt().recip()),
            _ => None,
        })
    }

    /// An item's thresholds on its own scale. A continuous item has none.
    pub(crate) fn compute_thresholds(&self, item: usize) -> Vec<f64> {
        self.margins[item].compute_thresholds(self.means[item], self.covariance[(item, item)].sqrt())
    }

    pub(super) fn is_complete_normal(&self) -> bool {
        self.missing.is_empty() && self.margins.iter().all(|margin| *margin == Margin::NORMAL)
    }

    /// Sets the means, and adjusts the intercepts to imply them.
    pub(super) fn set_means(&mut self, means: &DVector<f64>) {
        let shifts = means - &self.means;
        self.means.copy_from(means);
        if self.values.is_empty() {
            return;
        }
        let item_shifts: BTreeMap<_, _> = self.names.iter().zip(shifts.iter().copied()).collect();
        let mut changes: Vec<_> = item_shifts.iter().map(|(&item, &shift)| (item.clone(), shift)).collect();
        // Part of an outcome's shift is the indirect effect of the shifts of its predictors.
        let paths = self.values.iter().filter(|(term, _)| term.op == Op::Regression);
        changes
            .extend(paths.filter_map(|(term, slope)| Some((term.lhs.clone(), -slope * item_shifts.get(&term.rhs)?))));
        for (variable, change) in changes {
            *self.values.entry(Term::new(variable, Op::Intercept, "")).or_default() += change;
        }
        // A defined parameter may have depended on an intercept.
        self.values.retain(|term, _| term.op != Op::Defined);
    }
}

canonical_struct! {
    PopulationGroup as "PopulationGroup" {
        "label" => label,
        "names" => names,
        "means" => means,
        "covariance" => covariance,
        "margins" => margins,
        "missing" => missing,
        "pattern" => pattern,
        "factors" => factors,
        "values" => values,
    };
}
