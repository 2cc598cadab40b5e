//! [`Design`]: the builder that specifies a study's populations, models and recorded outcomes.

use std::sync::Arc;

use super::condition::SAMPLE_SIZE;
use super::location::{SourceLine, add_error_context};
use super::{Condition, Factor, FactorLevel};
use crate::analysis::{Analysis, Method};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::rng::DEFAULT_SEED;
use crate::fit_index::FitIndex;
use crate::model::spec::Spec;
use crate::simulation::{DecisionRule, Population};

const DEFAULT_CONFIDENCE: f64 = 0.95;

type ConditionFn<T> = Arc<dyn Fn(&Condition<'_>) -> Result<T> + Send + Sync>;
type AnalysisFn = Arc<dyn Fn(&Condition<'_>, &Population) -> Result<Analysis> + Send + Sync>;
/// Creates a rule or an index for a fitted model with the given number of factors.
type FactorCountFn<T> = Arc<dyn Fn(usize) -> Result<Arc<T>> + Send + Sync>;

/// A model that is fitted to every sample.
#[derive(Clone)]
pub(super) struct CandidateModel {
    pub name: String,
    pub analysis: AnalysisFn,
    /// Its line in the design file, if there is one.
    pub line: Option<SourceLine>,
}

impl CandidateModel {
    /// Adds this model, its line and `condition` to `error`.
    pub fn add_error_context(&self, error: Error, condition: &Condition<'_>) -> Error {
        add_error_context(error, condition, Some(&self.name), self.line.as_ref())
    }
}

/// A Monte Carlo study: populations, sample sizes, models and the outcomes to record for each fit.
///
/// By default it has 1,000 replications and reports the 5%, 50% and 95% quantiles of its indices.
///
/// ```
/// use esem::simulation::{FixedCutoff, Population};
/// use esem::{Analysis, Method, Spec, study::Design};
///
/// let skewed = Population::from_spec(&Spec::parse("f =~ 0.8*x1 + 0.7*x2 + 0.6*x3 + 0.5*x4")?)?
///     .with_shape(["x1", "x2", "x3", "x4"], 1.5, 4.0)?;
/// let model = Analysis::new(Spec::parse("f =~ x1 + x2 + x3 + x4")?);
/// let results = Design::new(skewed)
///     .sample_sizes([400])
///     .model("ML", model.clone().method(Method::Ml))
///     .model("MLR", model.method(Method::Mlr))
///     .rule(FixedCutoff::chi_square_test(0.05)?)
///     .parameters()
///     .replications(40)
///     .run()?;
/// assert_eq!(results.cells().count(), 2);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Design {
    pub(super) title: String,
    pub(super) seed: u64,
    pub(super) replications: usize,
    /// The sample size is the last.
    pub(super) factors: Vec<Factor>,
    pub(super) population: ConditionFn<Population>,
    pub(super) population_line: Option<SourceLine>,
    pub(super) group_sizes: Option<ConditionFn<Vec<usize>>>,
    pub(super) models: Vec<CandidateModel>,
    pub(super) rules: Vec<FactorCountFn<dyn DecisionRule>>,
    pub(super) indices: Vec<FactorCountFn<dyn FitIndex>>,
    pub(super) quantiles: Vec<f64>,
    pub(super) confidence: Option<f64>,
    pub(super) raw_rows: bool,
    pub(super) keeps_replications: bool,
    pub(super) eta_squared_within: Vec<String>,
    /// The encoded rotation targets, which the fingerprint must cover and the encoding of an analysis omits.
    pub(super) encoded_targets: String,
}

impl Design {
    /// A design whose conditions all have this population.
    pub fn new(population: Population) -> Self {
        Self::varying(move |_| Ok(population.clone()))
    }

    /// A design whose population depends on the condition, and on nothing else.
    pub fn varying(population: impl Fn(&Condition<'_>) -> Result<Population> + Send + Sync + 'static) -> Self {
        Self {
            title: "Monte Carlo study".to_owned(),
            seed: DEFAULT_SEED,
            replications: 1000,
            factors: vec![Factor { name: SAMPLE_SIZE.to_owned(), levels: Vec::new() }],
            population: Arc::new(population),
            population_line: None,
            group_sizes: None,
            models: Vec::new(),
            rules: Vec::new(),
            indices: Vec::new(),
            quantiles: vec![0.05, 0.5, 0.95],
            confidence: None,
            raw_rows: false,
            keeps_replications: false,
            eta_squared_within: Vec::new(),
            encoded_targets: String::new(),
        }
    }

    /// Sets the title of the report.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Sets the seed of all samples.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Sets the number of samples in each condition.
    pub fn replications(mut self, replications: usize) -> Self {
        self.replications = replications;
        self
    }

    /// Crosses the design with a factor, or replaces the levels of an existing factor.
    pub fn factor(mut self, name: impl Into<String>, levels: impl IntoIterator<Item = impl Into<FactorLevel>>) -> Self {
        let factor = Factor::new(name, levels);
        match self.factors.iter_mut().find(|existing| existing.name == factor.name) {
            Some(existing) => *existing = factor,
            None => self.factors.insert(self.factors.len() - 1, factor),
        }
        self
    }

    /// Sets the levels of the factor `n`: the number of cases in each group.
    pub fn sample_sizes(self, sizes: impl IntoIterator<Item = usize>) -> Self {
        self.factor(SAMPLE_SIZE, sizes)
    }

    /// Sets each group's size, in place of `n` for all.
    pub fn group_sizes(mut self, sizes: impl Fn(&Condition<'_>) -> Result<Vec<usize>> + Send + Sync + 'static) -> Self {
        self.group_sizes = Some(Arc::new(sizes));
        self
    }

    /// Adds a model to fit to every sample. If the population has groups, it is fitted in those.
    pub fn model(self, name: impl Into<String>, analysis: Analysis) -> Self {
        self.varying_model(name, move |_, _| Ok(analysis.clone()))
    }

    /// Adds an exploratory factor analysis of all items, by normal-theory maximum likelihood ([`Method::Ml`]).
    pub fn exploratory(self, name: impl Into<String>, factors: usize) -> Self {
        self.varying_model(name, move |_, population| {
            Ok(Analysis::new(Spec::efa(factors, population.names())).method(Method::Ml))
        })
    }

    /// Adds a model that depends on the condition and its population, and on nothing else.
    pub fn varying_model(
        mut self,
        name: impl Into<String>,
        analysis: impl Fn(&Condition<'_>, &Population) -> Result<Analysis> + Send + Sync + 'static,
    ) -> Self {
        self.models.push(CandidateModel { name: name.into(), analysis: Arc::new(analysis), line: None });
        self
    }

    /// Adds a rule whose rejections are counted, such as a [`FixedCutoff`](crate::simulation::FixedCutoff).
    pub fn rule(mut self, rule: impl Into<Box<dyn DecisionRule>>) -> Self {
        let rule: Arc<dyn DecisionRule> = rule.into().into();
        self.rules.push(Arc::new(move |_| Ok(Arc::clone(&rule))));
        self
    }

    /// Adds a rule that depends on the fitted model's number of factors, as Bartlett's correction does. The names of
    /// its decisions must not.
    pub fn rule_by_factors<R: DecisionRule + 'static>(
        mut self,
        rule: impl Fn(usize) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        self.rules.push(Arc::new(move |factors| Ok(Arc::new(rule(factors)?) as Arc<dyn DecisionRule>)));
        self
    }

    /// Reports the distribution of an index that no rule uses.
    pub fn index(mut self, index: impl FitIndex + 'static) -> Self {
        let index: Arc<dyn FitIndex> = Arc::new(index);
        self.indices.push(Arc::new(move |_| Ok(Arc::clone(&index))));
        self
    }

    /// Sets which quantiles of the indices are reported. With none, memory does not grow with the replications.
    pub fn quantiles(mut self, probabilities: impl IntoIterator<Item = f64>) -> Self {
        self.quantiles = probabilities.into_iter().collect();
        self
    }

    /// Also reports the bias and RMSE of every parameter, and the coverage of its intervals.
    pub fn parameters(mut self) -> Self {
        self.confidence.get_or_insert(DEFAULT_CONFIDENCE);
        self
    }

    /// Enables [`parameters`](Self::parameters), with intervals at this level in place of .95.
    pub fn confidence(mut self, confidence: f64) -> Self {
        self.confidence = Some(confidence);
        self
    }

    /// Draws rows even where a covariance matrix is sufficient, for rules that read them.
    pub fn raw_rows(mut self) -> Self {
        self.raw_rows = true;
        self
    }

    /// Makes a run into a directory also write each replication's values. In memory, use [`run_each`](Self::run_each).
    pub fn keep_replications(mut self) -> Self {
        self.keeps_replications = true;
        self
    }

    /// Reports an eta-squared table for each level of these factors, in place of one over all conditions.
    pub fn eta_squared_within(mut self, factors: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.eta_squared_within = factors.into_iter().map(Into::into).collect();
        self
    }

    /// Returns the population of `condition` and the sizes of its groups.
    pub(super) fn build_population(&self, condition: &Condition<'_>) -> Result<(Population, Vec<usize>)> {
        let add_context = |error| self.add_population_context(error, condition);
        let population = (self.population)(condition).map_err(add_context)?;
        let sizes = self.compute_group_sizes(condition, population.groups().len()).map_err(add_context)?;
        Ok((population, sizes))
    }

    /// Adds the population's line and `condition` to `error`.
    pub(super) fn add_population_context(&self, error: Error, condition: &Condition<'_>) -> Error {
        add_error_context(error, condition, None, self.population_line.as_ref())
    }

    fn compute_group_sizes(&self, condition: &Condition<'_>, group_count: usize) -> Result<Vec<usize>> {
        let sizes = match &self.group_sizes {
            Some(compute_sizes) => compute_sizes(condition)?,
            None => vec![condition.count(SAMPLE_SIZE)?; group_count],
        };
        if sizes.len() != group_count || sizes.iter().any(|&n| n < 2) {
            let message =
                format!("expected 2 or more cases for each of the population's {group_count} groups, got {sizes:?}");
            return Err(Error::argument("group_sizes", message));
        }
        for &n in &sizes {
            Error::check_limit("cases in a simulated sample", n, limits::SIMULATED_CASES)?;
        }
        Ok(sizes)
    }
}

impl std::fmt::Debug for Design {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let models: Vec<&str> = self.models.iter().map(|model| model.name.as_str()).collect();
        f.debug_struct("Design")
            .field("factors", &self.factors)
            .field("models", &models)
            .field("replications", &self.replications)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
