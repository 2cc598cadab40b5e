//! The driver of a cutoff simulation: it validates the fit, plans the levels, and simulates each in turn.

use std::ops::ControlFlow;

use super::correction_set::CorrectionSet;
use super::factor_probe::{FactorProbe, FactorStatistics};
use super::level_runner::{LevelAccumulator, LevelRunner};
use super::level_sampler::LevelSampler;
use super::plan::{LevelPlan, POPULATION_STARTS};
use super::report::join_nonempty;
use super::{CutoffMethod, CutoffSimulation, Cutoffs, MisfitLevel, PopulationMisfit, validate_settings};
use crate::analysis::Fit;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::parallel::Progress;
use crate::base::rng::create_rng;
use crate::fit_index::Version;
use crate::moments::{FitStatistics, Moments};
use crate::simulation::{
    PopulationFit, RefitPlan, ReplicationTemplate, compute_deflation, create_missing_shape_error, fit_population,
};

/// The number of random populations over which the misfit of direct discrepancy is averaged.
const PERTURBED_POPULATION_COUNT: usize = 100;
/// A proportion of failed fits above this can move a 5% quantile.
const MAX_IGNORED_FAILURE_RATE: f64 = 0.05;
/// The highest level that an assessment simulates by default.
const MAX_ASSESSED_LEVEL: usize = 3;
/// The estimated nanoseconds of all replications of an assessment, unless its minimum of replications takes more.
const ASSESSMENT_TIME_BUDGET_NS: f64 = 3e9;
const MIN_ASSESSED_REPLICATIONS: usize = 100;

/// The use of a simulation. An assessment is part of every report, so it defaults to fewer levels and replications.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SimulationPurpose {
    Cutoffs,
    Assessment {
        /// Whether to fit exploratory models with additional factors to the samples of level 0, to locate the misfit.
        locates_misfit: bool,
    },
}

pub(super) struct SimulationOutput {
    pub cutoffs: Cutoffs,
    /// The squared SRMR of each sample of level 0.
    pub null_squares: Vec<f64>,
    /// The fitter of exploratory models with additional factors, if `locates_misfit` is set, and its results at level 0.
    pub probe: Option<FactorProbe>,
    pub factor_statistics: Vec<FactorStatistics>,
}

/// Returns the statistics of `fit`, or an error that calls it `model` if it did not converge.
fn require_statistics<'a>(fit: &'a Fit, model: &str) -> Result<&'a FitStatistics> {
    fit.statistics().ok_or_else(|| Error::not_converged(model, "simulated cutoffs"))
}

/// Returns whether samples reproduce the data's marginal distributions and joint tails, which they do unless
/// `requested` is `Some(false)`.
fn resolve_copy_shape(template: &ReplicationTemplate, requested: Option<bool>) -> Result<bool> {
    let is_non_normal = |diagnostic: &Diagnostic| matches!(diagnostic, Diagnostic::Kurtosis { .. });
    match requested {
        _ if template.has_shape() => Ok(requested.unwrap_or(true)),
        Some(true) => Err(Error::argument("distribution", "only raw data have margins and tails to copy")),
        // Normal samples would make the cutoffs of such a fit too strict.
        None if template.fit().diagnostics().iter().any(is_non_normal) => Err(create_missing_shape_error()),
        _ => Ok(false),
    }
}

/// Returns the statistics of a fit that converged and has degrees of freedom.
pub(super) fn require_testable_statistics(fit: &Fit) -> Result<&FitStatistics> {
    let statistics = require_statistics(fit, "the model")?;
    if statistics.test.df == 0 {
        let reason = "it has no degrees of freedom, so it fits any data and its fit cannot be judged";
        return Err(Error::argument("model", reason));
    }
    Ok(statistics)
}

impl CutoffSimulation<'_> {
    /// Returns the cutoffs of the fit before any level is simulated.
    pub(super) fn create_empty_cutoffs(&self, method: CutoffMethod, statistics: &FitStatistics) -> Cutoffs {
        Cutoffs {
            method,
            rule: self.rule,
            alpha: self.alpha,
            n: statistics.n(),
            reference_group: self.fit.reference_group().map(str::to_owned),
            df: statistics.test.df,
            estimator: self.fit.estimator_name().to_owned(),
            version: Version::leading(statistics),
            replications: 0,
            is_partial: false,
            seed: self.seed,
            samples: "none".to_owned(),
            deflation: None,
            indices: Vec::new(),
            levels: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn simulate(
        &self,
        purpose: SimulationPurpose,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SimulationOutput> {
        let fit = self.fit;
        let statistics = require_testable_statistics(fit)?;
        Error::check_limit("cases in a simulated sample", statistics.n(), limits::SIMULATED_CASES)?;
        let alternative =
            self.rival.map(|alternative| require_statistics(alternative, "the rival model")).transpose()?;
        if fit.has_levels() {
            let message = "a two-level model has cutoffs for each level; use `assess_levels` in Rust, or else `assess`";
            return Err(Error::argument("model", message));
        }
        let template = ReplicationTemplate::new(fit.unrotated())?;
        let copies_shape = resolve_copy_shape(&template, self.copy_shape)?;
        // The bootstrap is defined by the fitted moments, and an alternative model would need the same deflation.
        let deflates = self.deflate && alternative.is_none() && self.method != Some(CutoffMethod::Bootstrap);
        let deflation = if deflates { compute_deflation(template.prepared(), statistics) } else { None };
        let mut plan = LevelPlan::new(fit, statistics, self.method, alternative, deflation.unwrap_or(1.0))?;
        let default_max_level = if purpose == SimulationPurpose::Cutoffs { usize::MAX } else { MAX_ASSESSED_LEVEL };
        plan.levels.truncate(self.max_level.unwrap_or(default_max_level).saturating_add(1));

        let requested_replications = self.replications.unwrap_or(plan.method.default_replications());
        validate_settings(&self.indices, requested_replications, self.alpha)?;
        let stored_value_count =
            [requested_replications, plan.levels.len(), self.indices.len()].into_iter().fold(1, usize::saturating_mul);
        Error::check_limit("replications times levels times indices", stored_value_count, limits::SIMULATED_CELLS)?;
        let mut warnings = list_model_warnings(fit, plan.method);
        warnings.extend(plan.scale_levels(template.prepared()));
        let refit_plan = match plan.method {
            CutoffMethod::Bootstrap => RefitPlan::with_recomputed_corrections(&template),
            _ => RefitPlan::new(&template, &plan.build_population(&plan.levels[0]), copies_shape, self.seed)?,
        };
        let replications = match (self.replications, purpose) {
            (None, SimulationPurpose::Assessment { .. }) => {
                requested_replications.min(compute_replication_budget(&template, &plan, refit_plan, self.alpha))
            }
            _ => requested_replications,
        };
        let corrections = CorrectionSet::from_statistics(statistics);
        let mut correction_sets = vec![corrections, corrections.without_robust_correction()];
        correction_sets.dedup();
        let mut probe = None;
        if purpose == (SimulationPurpose::Assessment { locates_misfit: true }) {
            probe = FactorProbe::new(fit, template.prepared().is_unrestricted_efa());
        }
        let runner = LevelRunner {
            template: &template,
            refit_plan,
            probe: probe.as_ref(),
            indices: &self.indices,
            correction_sets,
            replications,
            seed: self.seed,
        };

        let mut cutoffs = Cutoffs {
            replications,
            samples: describe_samples(fit, plan.method, copies_shape),
            deflation,
            warnings,
            ..self.create_empty_cutoffs(plan.method, statistics)
        };
        let mut level_results = self.simulate_levels(&plan, &runner, &mut cutoffs, progress)?;
        let null_squares = std::mem::take(&mut level_results[0].squared_srmrs);
        let factor_statistics = std::mem::take(&mut level_results[0].factor_statistics);
        self.estimate_cutoffs(&runner, statistics, level_results, &mut cutoffs);
        Ok(SimulationOutput { cutoffs, null_squares, probe, factor_statistics })
    }

    /// Simulates each level and adds it to `cutoffs.levels`, with its cutoffs still empty.
    fn simulate_levels(
        &self,
        plan: &LevelPlan,
        runner: &LevelRunner,
        cutoffs: &mut Cutoffs,
        progress: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<LevelAccumulator>> {
        let mut level_results = Vec::new();
        let total = runner.replications * plan.levels.len();
        for (level, kind) in plan.levels.iter().enumerate() {
            let population = plan.build_population(kind);
            let sampler = match LevelSampler::new(runner.template, kind, &population, runner.refit_plan) {
                Ok(sampler) => sampler,
                Err(error) if level == 0 => return Err(error),
                Err(error) => {
                    cutoffs.warnings.push(format!("Level {level} and any above it are left out, because {error}."));
                    break;
                }
            };
            let mut is_stopped = false;
            let results = runner.run(level, &sampler, &mut |level_progress: Progress| {
                is_stopped =
                    progress(Progress { done: level * runner.replications + level_progress.done, total }).is_break();
                if is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            cutoffs.warnings.extend(check_failure_rate(level, &results)?);
            cutoffs.levels.push(MisfitLevel {
                level,
                description: kind.describe(),
                omitted: plan.list_omitted_parameters(kind),
                misfit: self.compute_misfit(level, runner.template, plan, &population, sampler),
                replications: results.replication_count,
                failed: results.failure_count,
                heywood_cases: results.heywood_count,
                cutoffs: Vec::new(),
            });
            let done = level * runner.replications + results.replication_count;
            level_results.push(results);
            if is_stopped && done < total {
                cutoffs.is_partial = true;
                cutoffs.warnings.push(format!("The simulation was stopped after {done} of {total} samples."));
                break;
            }
        }
        Ok(level_results)
    }

    /// Fits the model to a level's `population`, or to a sample of its random populations. `None` if every fit fails.
    fn compute_misfit(
        &self,
        level: usize,
        template: &ReplicationTemplate,
        plan: &LevelPlan,
        population: &[Moments],
        sampler: LevelSampler,
    ) -> Option<PopulationMisfit> {
        let prepared = template.prepared();
        let mut fits = Vec::new();
        let mut mean_absolute_discrepancy = None;
        match sampler {
            _ if level == 0 => fits.push(PopulationFit::default()),
            LevelSampler::Parametric(_, mut groups) if !groups.is_empty() => {
                let mut rng = create_rng(self.seed, b"misfit  ", level as u64, 0);
                let mut total_discrepancy = 0.0;
                for _ in 0..PERTURBED_POPULATION_COUNT {
                    let perturbed: Vec<Moments> =
                        groups.iter_mut().map(|group| group.redraw(&mut rng).clone()).collect();
                    fits.extend(fit_population(prepared, &perturbed, 1));
                    total_discrepancy += groups
                        .iter()
                        .zip(population)
                        .map(|(group, model)| group.compute_mean_absolute_discrepancy(model))
                        .sum::<f64>();
                }
                mean_absolute_discrepancy =
                    Some(total_discrepancy / (PERTURBED_POPULATION_COUNT * groups.len()) as f64);
            }
            _ => fits.extend(fit_population(prepared, population, POPULATION_STARTS)),
        }
        if fits.is_empty() {
            return None;
        }
        let discrepancy = fits.iter().map(|fit| fit.discrepancy).sum::<f64>() / fits.len() as f64;
        let srmr = fits.iter().map(|fit| fit.srmr).sum::<f64>() / fits.len() as f64;
        Some(PopulationMisfit {
            discrepancy,
            rmsea: (population.len() as f64 * discrepancy / self.fit.statistics()?.test.df as f64).sqrt(),
            size: plan.communality.map(|communality| srmr / communality),
            mean_absolute_discrepancy,
        })
    }
}

/// Returns the replications per level that fit `ASSESSMENT_TIME_BUDGET_NS`, as a multiple of 50.
fn compute_replication_budget(
    template: &ReplicationTemplate,
    plan: &LevelPlan,
    refit_plan: RefitPlan,
    alpha: f64,
) -> usize {
    let cost = template.estimate_refit_cost(refit_plan.options, refit_plan.output()) * plan.levels.len() as f64;
    let count = (ASSESSMENT_TIME_BUDGET_NS / cost) as usize / 50 * 50;
    count.max(MIN_ASSESSED_REPLICATIONS).max(alpha.recip().ceil() as usize)
}

/// Returns a warning if many fits failed or were improper, and an error if most failed at level 0.
fn check_failure_rate(level: usize, results: &LevelAccumulator) -> Result<Option<String>> {
    let LevelAccumulator { failure_count: failed, replication_count: done, heywood_count: heywood_cases, .. } = results;
    let heywood_warning = (2 * (failed + heywood_cases) > *done).then(|| {
        format!("At level {level}, most fits failed or were Heywood cases, so its cutoffs should carry no verdict.")
    });
    let Some(reason) = &results.first_failure else { return Ok(heywood_warning) };
    let failure_summary = format!("{failed} of {done} samples could not be fitted, the first because {reason}");
    if level == 0 && 2 * failed > *done {
        return Err(Error::argument(
            "model",
            format!("with the model true, {failure_summary}; it needs more cases or fewer parameters"),
        ));
    }
    let exceeds_max_rate = *failed as f64 > MAX_IGNORED_FAILURE_RATE * *done as f64;
    let warning = exceeds_max_rate
        .then(|| format!("At level {level}, {failure_summary}. Its cutoffs hold only for fits that succeed."));
    Ok(warning.or(heywood_warning))
}

fn list_model_warnings(fit: &Fit, method: CutoffMethod) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(diagnostic) = fit.diagnostics().iter().find(|diagnostic| diagnostic.is_inadmissible()) {
        warnings.push(format!(
            "The solution is not admissible, so it is a doubtful population to simulate from: {diagnostic}."
        ));
    }
    if method == CutoffMethod::Discrepancy && !fit.rotations().is_empty() {
        warnings.push(
            "In a large sample, direct discrepancy passes exploratory models that lack whole factors. Read it beside \
             level 0 and the method omitted-factor."
                .to_owned(),
        );
    }
    warnings
}

/// Describes the distribution of the samples, by the features of the data that they reproduce.
fn describe_samples(fit: &Fit, method: CutoffMethod, copies_shape: bool) -> String {
    if method == CutoffMethod::Bootstrap {
        return "resampled rows".to_owned();
    }
    let layout = fit.layout();
    let has_margins = copies_shape && layout.threshold_counts().contains(&0);
    let reproduced_features = [
        (fit.groups().len() > 1, "group sizes"),
        (layout.fixed_covariates() + layout.conditioned_on().len() > 0, "covariates"),
        (has_margins, "margins"),
        (has_margins && !layout.is_ordinal(), "joint tails"),
        (layout.is_ordinal(), "categories"),
        (fit.groups().iter().any(|group| group.coverage().is_some()), "missing values"),
    ];
    let reproduced_features =
        join_nonempty(reproduced_features.into_iter().filter(|&(applies, _)| applies).map(|(_, name)| name.to_owned()));
    match reproduced_features {
        Some(reproduced_features) if has_margins => format!("with the observed {reproduced_features}"),
        Some(reproduced_features) => format!("normal, with the observed {reproduced_features}"),
        None => "normal".to_owned(),
    }
}
