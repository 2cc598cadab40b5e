//! The assessment of a two-level fit: a verdict and simulated cutoffs for each level.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::size::estimate_size_from_simulation;
use super::{MisfitSize, Verdict, decide_verdict};
use crate::analysis::{Fit, create_two_level_error};
use crate::base::error::{Error, Result};

use crate::base::parallel::{Progress, run_large_jobs};
use crate::base::rng::create_rng;
use crate::fit_index::{FitIndex, FitIndices, LevelIndices};
use crate::model::spec::Op;
use crate::moments::ClusterLevel;
use crate::numeric::empirical::EmpiricalDistribution;
use crate::procedures::cutoffs::simulated::rule::{MIN_VALUE_COUNT, compute_null_cutoff};
use crate::procedures::cutoffs::simulated::{create_default_indices, validate_settings};
use crate::procedures::cutoffs::{CutoffMethod, CutoffRule, CutoffSimulation, ExactFit, ExactFitMethod};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};
use crate::simulation::TwoLevelTemplate;

const MIN_DEFAULT_REPLICATIONS: usize = 100;
const MAX_DEFAULT_REPLICATIONS: usize = 500;
/// The estimated nanoseconds that the default replications may take, unless their minimum takes more.
const COST_BUDGET: f64 = 5e9;
/// The model, the baseline, and both of them at each level.
const MODELS_PER_REPLICATION: usize = 6;
/// The size of a level's misfit is estimated only if this proportion of the simulated samples has an SRMR.
const MIN_SRMR_PROPORTION: f64 = 0.9;

/// An index's name, the sign that makes larger values worse, and its value at a level.
type LevelIndex = (&'static str, f64, fn(&LevelIndices) -> Option<f64>);

const INDICES: [LevelIndex; 4] = [
    ("chisq", 1.0, |indices| indices.leading()?.chisq),
    ("cfi", -1.0, |indices| indices.leading()?.cfi),
    ("rmsea", 1.0, |indices| indices.leading()?.rmsea),
    ("srmr", 1.0, |indices| indices.srmr),
];

/// The verdicts on a two-level fit, from samples of the fitted model with the observed cluster sizes. It prints as a
/// report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TwoLevelAssessment {
    /// The test of exact fit of both levels together.
    pub exact_fit: ExactFit,
    /// Whether the solution is admissible.
    pub is_admissible: bool,
    /// Each level that has degrees of freedom.
    pub levels: Vec<LevelAssessment>,
    /// The number of simulated samples that converged.
    pub replications: usize,
    /// The number that did not.
    pub failures: usize,
    /// Whether the samples had the observed missing values. Otherwise they were complete.
    pub has_missing_values: bool,
}

/// The verdict on one level.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelAssessment {
    /// The level.
    pub level: ClusterLevel,
    /// The verdict on its fit.
    pub verdict: Verdict,
    /// The Monte Carlo test of its chi-square or, if a constraint connects the levels, of its SRMR.
    pub exact_fit: ExactFit,
    /// The size of its misfit, if that can be estimated.
    pub misfit: Option<MisfitSize>,
    /// Its indices with their cutoffs.
    pub cutoffs: Vec<LevelCutoff>,
}

/// One index of one level, with the value that a true model exceeds at the rate alpha.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelCutoff {
    /// `chisq`, `cfi`, `rmsea` or `srmr`.
    pub index: String,
    /// The value of the fit.
    pub observed: f64,
    /// The cutoff.
    pub cutoff: f64,
    /// Its Monte Carlo standard error.
    pub standard_error: f64,
    /// The Monte Carlo p-value of `observed`.
    pub pvalue: f64,
}

impl Fit {
    /// Assesses each level of a two-level fit. [`CutoffSimulation`] has the options.
    ///
    /// ```
    /// use esem::{Analysis, Data, Method, Spec};
    ///
    /// let spec = Spec::parse("level: 1; f =~ y1 + y2 + y3 + y4; level: 2; f =~ y1 + y2 + y3 + y4")?;
    /// let analysis = Analysis::new(spec).cluster("class").method(Method::Ml);
    /// let assessment = analysis.fit(&Data::from_path("tests/data/classes.csv")?)?.assess_levels()?;
    /// assert_eq!(assessment.levels.len(), 2);
    /// println!("{assessment}");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model has one level or no degrees of freedom, the fit did not converge, or most simulated samples cannot
    /// be fitted.
    pub fn assess_levels(&self) -> Result<TwoLevelAssessment> {
        CutoffSimulation::new(self).assess_levels_with(|_| ControlFlow::Continue(()))
    }
}

impl CutoffSimulation<'_> {
    /// Like [`Fit::assess_levels`], with the replications, alpha and seed of this simulation. It calls `progress` after
    /// each sample, and `Break` uses the samples so far.
    ///
    /// # Errors
    /// As [`Fit::assess_levels`], and if another option is set.
    pub fn assess_levels_with(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<TwoLevelAssessment> {
        let fit = self.fit;
        self.validate_level_options()?;
        let template = TwoLevelTemplate::new(fit.unrotated(), true)?;
        let (Some(exact_fit), Some(observed)) = (fit.exact_fit(), fit.indices()) else {
            return Err(Error::argument("model", "it has no degrees of freedom, so its fit cannot be assessed"));
        };
        let affordable_count = (COST_BUDGET / template.estimate_cost(MODELS_PER_REPLICATION)) as usize;
        let count =
            self.replications.unwrap_or(affordable_count.clamp(MIN_DEFAULT_REPLICATIONS, MAX_DEFAULT_REPLICATIONS));
        let mut samples: Vec<Vec<LevelIndices>> = Vec::new();
        let outcome = run_large_jobs(
            count,
            template.estimate_thread_bytes(),
            || template.create_workspace().ok(),
            |workspace, index| {
                let mut rng = create_rng(self.seed, b"twolevel", 0, index as u64);
                Some(FitIndices::new(&template.replicate_statistics(workspace.as_mut()?, &mut rng)?).levels)
            },
            |_, levels| {
                samples.extend(levels);
                Ok(())
            },
            &mut progress,
        )?;
        if samples.len() < MIN_VALUE_COUNT.max(outcome.done / 2) {
            let message = format!(
                "only {} of {} simulated samples could be fitted; simplify level 2, or simulate more samples",
                samples.len(),
                outcome.done
            );
            return Err(Error::argument("replications", message));
        }
        Ok(TwoLevelAssessment {
            exact_fit,
            is_admissible: fit.is_admissible(),
            levels: observed.levels.iter().filter_map(|indices| self.assess_level(indices, &samples)).collect(),
            replications: samples.len(),
            failures: outcome.done - samples.len(),
            has_missing_values: template.copies_missing,
        })
    }

    fn validate_level_options(&self) -> Result<()> {
        if !self.fit.has_levels() {
            return Err(Error::argument("model", "it has no `level:` sections; use `assess` instead"));
        }
        validate_settings(&self.indices, self.replications.unwrap_or(MIN_DEFAULT_REPLICATIONS), self.alpha)?;
        let list_names =
            |indices: &[Arc<dyn FitIndex>]| indices.iter().map(|index| index.name().to_owned()).collect::<Vec<_>>();
        let unsupported = [
            (self.rival.is_some(), "rival"),
            (self.method.is_some_and(|method| method != CutoffMethod::Null), "method"),
            (self.rule != CutoffRule::default(), "rule"),
            (self.max_level.is_some_and(|level| level > 0), "max_level"),
            (self.copy_shape == Some(true), "copy_shape"),
            (list_names(&self.indices) != list_names(&create_default_indices()), "indices"),
        ];
        match unsupported.into_iter().find(|&(applies, _)| applies) {
            Some((_, option)) => Err(create_two_level_error(option, "this option of the cutoffs")),
            None => Ok(()),
        }
    }

    fn assess_level(&self, observed: &LevelIndices, samples: &[Vec<LevelIndices>]) -> Option<LevelAssessment> {
        let level = observed.level;
        if observed.leading().is_some_and(|set| set.df == Some(0.0)) {
            return None;
        }
        let simulated = || samples.iter().filter_map(|levels| levels.get(level as usize));
        let mut test = None;
        let mut cutoffs = Vec::new();
        for (name, sign, get_value) in INDICES {
            let values: Vec<f64> = simulated().filter_map(get_value).map(|value| sign * value).collect();
            let null = EmpiricalDistribution::new(values).filter(|null| null.len() >= MIN_VALUE_COUNT);
            let (Some(value), Some(null)) = (get_value(observed), null) else { continue };
            let cutoff = compute_null_cutoff(&null, self.alpha);
            let pvalue = null.compute_test_pvalue(sign * value);
            let method = match name {
                "chisq" if observed.robust.is_some() => ExactFitMethod::ScaledChiSquare,
                "chisq" => ExactFitMethod::ChiSquare,
                _ => ExactFitMethod::ReportedIndex,
            };
            test.get_or_insert(ExactFit { method, pvalue, replications: null.len(), is_outlier_sensitive: false });
            cutoffs.push(LevelCutoff {
                index: name.to_owned(),
                observed: value,
                cutoff: sign * cutoff.value,
                standard_error: cutoff.standard_error,
                pvalue,
            });
        }
        let exact_fit = test?;
        let null_squares: Vec<f64> = simulated().filter_map(|indices| Some(indices.srmr?.powi(2))).collect();
        let has_null_squares = null_squares.len() as f64 >= MIN_SRMR_PROPORTION * samples.len() as f64;
        let misfit = match (observed.srmr, compute_level_communality(self.fit, level)) {
            (Some(srmr), Some(communality)) if has_null_squares => {
                estimate_size_from_simulation(srmr * srmr, &null_squares, communality)
            }
            _ => None,
        };
        let verdict = decide_verdict(&exact_fit, misfit.as_ref(), self.alpha);
        Some(LevelAssessment { level, verdict, exact_fit, misfit, cutoffs })
    }
}

/// Returns the mean proportion of the observed indicators' variance at `level` that the model explains.
fn compute_level_communality(fit: &Fit, level: ClusterLevel) -> Option<f64> {
    let mut proportions = Vec::new();
    for group in fit.level(level).ok()? {
        let is_item = |name: &str| {
            group.residuals().rows.iter().any(|variable| variable == name)
                && group.parameters().iter().any(|row| row.term.op == Op::Loading && row.term.rhs == name)
        };
        let items = group.r_squared().into_iter().filter(|(name, _)| is_item(name));
        proportions.extend(items.map(|(_, proportion)| proportion.value.clamp(0.0, 1.0)));
    }
    Some(proportions.iter().sum::<f64>() / proportions.len() as f64).filter(|&mean| mean > 0.0)
}

impl LevelAssessment {
    /// Returns the verdict and its evidence, in a sentence or two.
    pub fn summary(&self) -> String {
        let conclusion = match self.verdict {
            Verdict::Consistent => "the data are consistent with the model",
            Verdict::Inconclusive => "exact fit is not rejected, but the data cannot exclude poor fit",
            Verdict::Approximate { level: 1 } => "exact fit is rejected, but the fit is close",
            Verdict::Approximate { .. } => "exact fit is rejected, but the fit is adequate",
            Verdict::Poor => "exact fit is rejected, and the fit is poor",
            Verdict::Inexact => "exact fit is rejected",
        };
        let size = match self.misfit {
            Some(misfit) => format!(
                "The size of the misfit is {}, 90% CI {}",
                Cell::bounded(misfit.size, 3),
                Cell::interval(misfit.ci_lower, misfit.ci_upper, 3).without_leading_zero()
            ),
            None => "The size of the misfit cannot be estimated".to_owned(),
        };
        let pvalue = crate::report::table::format_pvalue_relation(self.exact_fit.pvalue);
        format!("At {}, {conclusion} ({pvalue}). {size}.", self.level.describe())
    }
}

impl TwoLevelAssessment {
    /// The assessment of `level`, unless it has no degrees of freedom.
    pub fn level(&self, level: ClusterLevel) -> Option<&LevelAssessment> {
        self.levels.iter().find(|assessment| assessment.level == level)
    }

    /// Returns the verdicts and the cutoffs.
    pub fn report(&self) -> Report {
        let mut report = Report::new("Assessment of fit");
        if !self.is_admissible {
            report = report.warning("The solution is not admissible, so a good verdict does not support the model.");
        }
        let mut table = Table::new("Cutoffs for this model and these clusters", ["Index", "Observed", "Cutoff", "p"]);
        for level in &self.levels {
            report = report.paragraph(level.summary());
            table = table.section(format!("Level {}", level.level.number())).rows(level.cutoffs.iter().map(|row| {
                let is_chi_square = row.index == "chisq";
                let format = |value: f64| if is_chi_square { Cell::fixed(value, 2) } else { Cell::bounded(value, 3) };
                let name = if is_chi_square { "χ²".to_owned() } else { row.index.to_uppercase() };
                cells![name, format(row.observed), format(row.cutoff), Cell::p(row.pvalue)]
            }));
        }
        let values = if self.has_missing_values { "the observed missing values" } else { "no missing values" };
        let table = table
            .note(format!(
                "From {} normal samples of the fitted model, with the observed cluster sizes and {values}; {} more did \
                 not converge.",
                self.replications, self.failures
            ))
            .note("The size is the level's SRMR, corrected for sampling error, over its items' mean communality.");
        report
            .paragraph(format!("For both levels together, the test of exact fit gives {}.", self.exact_fit.describe()))
            .tables((!self.levels.is_empty()).then_some(table))
    }
}

impl fmt::Display for TwoLevelAssessment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
