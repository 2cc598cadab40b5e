//! A model that is known only by its published standardised estimates and fit indices.

use std::collections::{BTreeMap, HashSet};

use super::CutoffSimulation;
use crate::analysis::{Analysis, Fit};
use crate::base::error::{Error, Result, SimulationError};
use crate::data::Data;
use crate::model::FactorScale;
use crate::model::spec::{Modifier, Op, Spec, Term, Value};
use crate::procedures::cutoffs::ReportedFit;
use crate::procedures::cutoffs::reported::{validate_index, validate_sample_size, validate_statistic};
use crate::simulation::Population;

/// Residual covariances and variances depend on each other only through paths, so their iteration converges quickly.
const MAX_VARIANCE_ITERATIONS: usize = 20;
/// The largest difference between a specified variance and the implied one that rounding to two decimals explains.
const VARIANCE_TOLERANCE: f64 = 0.03;

/// A model given by its standardised loadings, paths and correlations, and its number of cases.
///
/// Every listed parameter is assumed to have been free, except those listed as 0. Each pair of exogenous factors needs
/// its correlation. Factors that are marked `efa()`, or that all have every item, are exploratory.
///
/// ```
/// use esem::cutoffs::{Published, Verdict};
/// use esem::{Analysis, Spec};
///
/// let table = Spec::parse(
///     "anxiety =~ 0.78*a1 + 0.71*a2 + 0.66*a3 + 0.55*a4
///      worry   =~ 0.81*w1 + 0.74*w2 + 0.62*w3 + 0.58*w4
///      anxiety ~~ 0.42*worry",
/// )?;
/// let published = Published::new(Analysis::new(table), 450)?.index("chisq", 21.4)?.index("srmr", 0.024)?;
/// assert_eq!(published.simulation().assess()?.verdict, Verdict::Consistent);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Published {
    /// The model fitted to its own implied correlations, so that it has the published estimates and no misfit.
    pub(super) fit: Fit,
    reported: BTreeMap<String, f64>,
}

impl Published {
    /// Reads the model of `analysis`, whose syntax contains the standardised values, as in `f =~ 0.7*x1`.
    ///
    /// # Errors
    /// If a value or a factor correlation is missing, or if the values leave a residual variance that is not positive
    /// or a correlation matrix that is not positive definite, as rounding can.
    pub fn new(analysis: Analysis, n: usize) -> Result<Self> {
        validate_sample_size(n, 1)?;
        let spec = analysis.spec().ok_or_else(|| Error::argument("model", "it must be given as model syntax"))?;
        let estimates = PublishedEstimates::from_spec(spec)?;
        let population = estimates.build_population()?;
        let data = Data::from_covariance(population.names(), population.groups()[0].covariance().clone(), n)?;
        let model = estimates.build_model(spec);
        let fit = analysis.with_spec(model).factor_scale(FactorScale::UnitVariance).fit(&data)?;
        Ok(Self { fit, reported: BTreeMap::new() })
    }

    /// Adds a reported value: `chisq`, `baseline_chisq`, or an index that [`ReportedFit::index`] accepts. An index that
    /// was not reported is computed from the chi-squares, where they suffice.
    ///
    /// # Errors
    /// If the name is none of these, or the value is out of its range.
    pub fn index(mut self, name: &str, value: f64) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        match name.as_str() {
            "chisq" | "baseline_chisq" => validate_statistic(&name, value)?,
            _ => validate_index(&name, value)?,
        }
        self.reported.insert(name, value);
        Ok(self)
    }

    /// The degrees of freedom of the model as it was read, to check against the publication's.
    pub fn df(&self) -> usize {
        self.fit.unchecked_statistics().test.df
    }

    /// Creates a simulation of normal samples from this model, with the reported values as the observed ones.
    pub fn simulation(&self) -> CutoffSimulation<'_> {
        CutoffSimulation { published: Some(self), ..CutoffSimulation::new(&self.fit) }
    }

    pub(super) fn get_index_value(&self, index: &str) -> Option<f64> {
        self.reported.get(index).copied().or_else(|| self.to_reported_fit()?.value(index))
    }

    /// Returns the reported statistics for the tests that need no simulation, if the chi-square was reported.
    pub(super) fn to_reported_fit(&self) -> Option<ReportedFit> {
        let mut reported = ReportedFit::from_tests(self.fit.statistics()?);
        reported.tests.test.statistic = *self.reported.get("chisq")?;
        let baseline = reported.tests.baseline.take();
        reported.indices = self.reported.clone();
        reported.indices.retain(|name, _| !name.ends_with("chisq"));
        if let (Some(baseline), Some(&chisq)) = (baseline, self.reported.get("baseline_chisq")) {
            reported = reported.baseline(chisq, baseline.df);
        }
        Some(reported)
    }
}

/// Returns an error about the parameter `term` of a published model.
fn create_term_error(term: &Term, message: &str) -> Error {
    Error::argument("model", format!("{term}: {message}"))
}

/// The standardised estimates of a publication.
struct PublishedEstimates<'a> {
    /// Loadings, paths and correlations.
    values: Vec<(&'a Term, f64)>,
    variances: Vec<(&'a Term, f64)>,
    /// The variables that a loading or path leads to.
    endogenous: HashSet<&'a str>,
}

impl<'a> PublishedEstimates<'a> {
    fn from_spec(spec: &'a Spec) -> Result<Self> {
        spec.validate()?;
        let mut estimates = Self { values: Vec::new(), variances: Vec::new(), endogenous: HashSet::new() };
        for statement in spec.statements() {
            let term = &statement.term;
            let (Op::Loading | Op::Regression | Op::Covariance, [modifier]) = (term.op, &statement.modifiers[..])
            else {
                let message = "a published model has the loadings, paths and correlations of one group, and no more";
                return Err(create_term_error(term, message));
            };
            let is_variance = term.op == Op::Covariance && term.lhs == term.rhs;
            match modifier.value {
                Value::Fixed(value) if is_variance => estimates.variances.push((term, value)),
                Value::Fixed(value) => estimates.values.push((term, value)),
                _ if is_variance => {}
                _ => {
                    let message = "without data, it needs its standardised value before the name, as in `0.7*`";
                    return Err(create_term_error(term, message));
                }
            }
            match term.op {
                Op::Loading => estimates.endogenous.insert(&term.rhs),
                Op::Regression => estimates.endogenous.insert(&term.lhs),
                _ => false,
            };
        }
        let mut exogenous = [spec.factors(), spec.observed()].concat();
        exogenous.retain(|name| !estimates.endogenous.contains(name));
        let pairs = exogenous.iter().enumerate().flat_map(|(i, &a)| exogenous[i + 1..].iter().map(move |&b| (a, b)));
        for (a, b) in pairs {
            let term = Term::new(a, Op::Covariance, b);
            if spec.statement(&term).is_none() {
                let message =
                    format!("this correlation is not listed; specify it, or write `{a} ~~ 0*{b}` if it was fixed at 0");
                return Err(create_term_error(&term, &message));
            }
        }
        Ok(estimates)
    }

    /// Builds the standardised population, converting residual correlations to covariances by fixed-point iteration.
    fn build_population(&self) -> Result<Population> {
        let get_variance = |population: &Population, name: &str| {
            population.groups()[0].value(&Term::new(name, Op::Covariance, name)).unwrap_or(0.0)
        };
        let build_with_deviations = |deviation: &dyn Fn(&str) -> f64| {
            let mut spec = Spec::new();
            for &(term, value) in &self.values {
                let scale = if term.op == Op::Covariance { deviation(&term.lhs) * deviation(&term.rhs) } else { 1.0 };
                spec = spec.with(term.clone(), Modifier::fixed(value * scale));
            }
            Population::from_spec(&spec)
        };
        let mut population = build_with_deviations(&|name| f64::from(!self.endogenous.contains(name)))?;
        for _ in 0..MAX_VARIANCE_ITERATIONS {
            let next = build_with_deviations(&|name| get_variance(&population, name).sqrt())?;
            if std::mem::replace(&mut population, next) == population {
                break;
            }
        }
        if let Some(item) = population.names().iter().find(|item| get_variance(&population, item) <= 0.0) {
            return Err(SimulationError::NegativeVariance { variable: item.clone(), variance: 0.0 }.into());
        }
        for &(term, specified) in &self.variances {
            let implied = get_variance(&population, &term.lhs);
            if (specified - implied).abs() > VARIANCE_TOLERANCE {
                let message = format!(
                    "it is given as {specified}, but standardised values leave {implied:.3}; check that they are standardised"
                );
                return Err(create_term_error(term, &message));
            }
        }
        Ok(population)
    }

    /// Builds the model that was fitted. The published values are its start values, so that its factors keep their signs.
    fn build_model(&self, spec: &Spec) -> Spec {
        let loadings = || self.values.iter().filter(|(term, _)| term.op == Op::Loading);
        let factors: Vec<String> = spec.factors().into_iter().map(String::from).collect();
        let indicators: HashSet<&String> = loadings().map(|(term, _)| &term.rhs).collect();
        let has_all_loadings = factors.len() > 1 && loadings().count() == factors.len() * indicators.len();
        let mut blocks: Vec<(&str, &[String])> =
            spec.blocks().iter().map(|block| (block.name.as_str(), &block.factors[..])).collect();
        if blocks.is_empty() && has_all_loadings {
            blocks.push(("efa", &factors));
        }
        let find_block = |name: &String| blocks.iter().find(|(_, factors)| factors.contains(name));
        let mut model = Spec::new();
        for &(term, value) in &self.values {
            model = match (term.op, find_block(&term.lhs), find_block(&term.rhs)) {
                (Op::Loading, Some((block, factors)), _) => model.exploratory(block, *factors, [&term.rhs]),
                (Op::Covariance, Some(first), Some(second)) if first == second => model,
                (_, None, None) if value == 0.0 => model.with(term.clone(), Modifier::fixed(0.0)),
                (Op::Loading, None, None) => model.with(term.clone(), Modifier::free().starting_at(value)),
                _ => model.with(term.clone(), Modifier::default()),
            };
        }
        // With its disturbance variance fixed at 1, a factor would have no estimates in a sample that makes it negative.
        let endogenous_factors =
            factors.iter().filter(|factor| self.endogenous.contains(factor.as_str()) && find_block(factor).is_none());
        let markers = endogenous_factors.filter_map(|factor| {
            loadings().filter(|(term, _)| term.lhs == *factor).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))
        });
        for &(term, value) in markers {
            let disturbance = Term::new(&term.lhs, Op::Covariance, &term.lhs);
            model = model.with(term.clone(), Modifier::fixed(value)).with(disturbance, Modifier::free());
        }
        model
    }
}
