//! Measurement invariance across groups or occasions.

mod change;
mod level;
mod means;
mod nesting;
mod permutation;
mod report;
mod score_tests;
mod sequence;

pub use change::IndexChange;
pub use level::InvarianceLevel;
pub use means::MeanDifference;
pub use permutation::{Permutation, PermutationResult, Permuted, PermutedStep};
pub use score_tests::ItemScoreTest;

use serde::{Deserialize, Serialize};

use super::{ComparedModel, DifferenceTest, NoTest};
use crate::analysis::{Analysis, Fit, FitPlan};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::data::Data;
use crate::model::spec::Term;
use change::ChenCutoffs;
use sequence::InvarianceSequence;

/// The significance level of the difference tests and of the permutation cutoffs.
const ALPHA: f64 = 0.05;

/// A sequence of models with more and more parameters equal across groups, occasions or both.
///
/// The [`Analysis`] specifies the model, the estimator, the [groups](Analysis::group), the factors that are
/// [repeated](Analysis::repeated), and the parameters that stay [free](Analysis::partial).
///
/// ```
/// use esem::comparison::{Invariance, InvarianceLevel};
/// use esem::{Analysis, Data, Spec};
///
/// let analysis = Analysis::new(Spec::from_path("examples/models/hs_cfa.lav")?).group("school");
/// let invariance = Invariance::new(analysis).run(&Data::from_path("tests/data/hs.csv")?)?;
/// assert_eq!(invariance.first_failure(), Some(InvarianceLevel::Scalar));
/// println!("{invariance}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Invariance {
    analysis: Analysis,
    levels: Option<Vec<InvarianceLevel>>,
}

/// The result of an [`Invariance`] analysis. It prints as a report.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InvarianceResult {
    /// The steps in order, from the configural one.
    pub steps: Vec<InvarianceStep>,
    /// With ordinal items, the metric step in two parts: the thresholds, and then the loadings.
    pub metric_parts: Vec<InvarianceStep>,
    /// The differences in factor means, from the scalar step.
    pub mean_differences: Vec<MeanDifference>,
    /// Each repeated item's or factor's name on every occasion.
    pub repeated: Vec<Vec<String>>,
    /// The parameters that the analysis left free.
    pub partial: Vec<Term>,
    /// Sentences that describe the identification of the steps of ordinal items.
    pub identification: Vec<String>,
}

/// One model of an [`Invariance`] analysis.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InvarianceStep {
    /// The level of invariance.
    pub level: InvarianceLevel,
    /// The fit.
    pub fit: Fit,
    /// The step that it is tested against: the last earlier one that converged.
    pub against: Option<InvarianceLevel>,
    /// Its indices and its difference test.
    pub model: ComparedModel,
    /// The change in the indices from that step.
    pub change: IndexChange,
    /// If it [fails](Self::fails), the score tests of each variable's new equalities, in ascending order of p-value.
    pub suspects: Vec<ItemScoreTest>,
}

impl InvarianceStep {
    fn new(level: InvarianceLevel, fit: Fit, previous: Option<&Self>) -> Result<Self> {
        if let Some(previous) = previous {
            nesting::validate_nesting(level, &fit, previous.level, &previous.fit)?;
        }
        let difference = previous.map(|previous| {
            // User-specified restrictions can mean different things in the two parameterizations, so verify the nesting.
            let [from, to] = [&previous.fit, &fit].map(|fit| fit.settings().model.parameterization);
            if from == to {
                DifferenceTest::from_nested_fits(&previous.fit, &fit)
            } else {
                DifferenceTest::new(&previous.fit, &fit)
            }
        });
        let mut model = ComparedModel::new(level.to_string(), &fit, difference);
        // The notes on identification already state what the metric step of binary items tests.
        model.diagnostics.retain(|diagnostic| !matches!(diagnostic, Diagnostic::IdleEqualities { .. }));
        let cutoffs = ChenCutoffs::from_group_sizes(fit.groups().iter().map(|group| group.n()));
        Ok(Self {
            level,
            against: previous.map(|previous| previous.level),
            change: previous
                .map(|previous| IndexChange::new(level, &previous.model, &model, cutoffs))
                .unwrap_or_default(),
            suspects: Vec::new(),
            model,
            fit,
        })
    }

    /// Whether its difference test is significant at .05, or the rule of thumb rejects it.
    pub fn fails(&self) -> bool {
        self.model.test().is_some_and(|test| test.pvalue < ALPHA) || self.change.exceeds_rule_of_thumb == Some(true)
    }

    /// Whether it adds no restriction to the previous step.
    pub fn is_equivalent(&self) -> bool {
        self.model.difference == Some(Err(NoTest::Equivalent))
    }
}

impl Invariance {
    /// The configural, metric, scalar, strict, covariances and means steps. Matrices without means get neither the
    /// scalar nor the means step.
    pub fn new(analysis: Analysis) -> Self {
        Self { analysis, levels: None }
    }

    /// Fits only the configural step, `levels`, and their prerequisites.
    pub fn steps(self, levels: impl IntoIterator<Item = InvarianceLevel>) -> Self {
        Self { levels: Some(levels.into_iter().collect()), ..self }
    }

    /// Fits the steps. One that does not converge stays in the result, without a test.
    ///
    /// # Errors
    /// If the model has no factor or does not suit the data, if there is one group and one occasion, if the analysis
    /// already has a step's equalities, or if the model's restrictions keep a step from being nested in the previous one.
    pub fn run(&self, data: &Data) -> Result<InvarianceResult> {
        InvarianceResult::fit_sequence(&InvarianceSequence::new(&self.analysis, self.levels.as_deref(), data)?)
    }
}

impl InvarianceResult {
    fn fit_sequence(sequence: &InvarianceSequence) -> Result<Self> {
        // Compile all steps before fitting any, so that an invalid one fails immediately.
        let models: Vec<FitPlan> =
            sequence.levels.iter().map(|&level| sequence.compile_step(level)).collect::<Result<_>>()?;
        let mut steps: Vec<InvarianceStep> = Vec::new();
        for (&level, model) in sequence.levels.iter().zip(models) {
            let previous = steps.iter().rfind(|step| step.fit.is_converged()).or(steps.last());
            let mut step = InvarianceStep::new(level, model.fit()?, previous)?;
            if let Some(previous) = previous
                && step.fails()
            {
                step.suspects = score_tests::compute_score_tests(&previous.fit, &step.fit, &sequence.occasions)?;
            }
            steps.push(step);
        }
        let mut metric_parts = Vec::new();
        if let [configural, metric, ..] = &steps[..]
            && sequence.is_ordinal()
        {
            let thresholds = InvarianceStep::new(
                InvarianceLevel::Thresholds,
                sequence.compile_step(InvarianceLevel::Thresholds)?.fit()?,
                Some(configural),
            )?;
            let loadings = InvarianceStep::new(InvarianceLevel::Metric, metric.fit.clone(), Some(&thresholds))?;
            metric_parts = vec![thresholds, loadings];
        }
        let scalar = steps.iter().find(|step| step.level == InvarianceLevel::Scalar && step.fit.is_converged());
        let mean_differences = match scalar {
            Some(step) => means::compute_mean_differences(&step.fit, &step.fit.solution()?.table, &sequence.occasions),
            None => Vec::new(),
        };
        Ok(Self {
            repeated: sequence.occasions.series.iter().map(|series| sequence.table.variable_names(series)).collect(),
            partial: steps[0].fit.settings().model.partial.clone(),
            identification: sequence.describe_identification(),
            steps,
            metric_parts,
            mean_differences,
        })
    }

    /// The step of this level, if it was fitted.
    pub fn step(&self, level: InvarianceLevel) -> Option<&InvarianceStep> {
        self.steps.iter().chain(&self.metric_parts).find(|step| step.level == level)
    }

    /// The first step that [fails](InvarianceStep::fails).
    pub fn first_failure(&self) -> Option<InvarianceLevel> {
        self.steps.iter().find(|step| step.fails()).map(|step| step.level)
    }
}
