//! The nonparametric bootstrap (Efron and Tibshirani, 1993).

mod result;

pub use result::{BootstrapEstimate, BootstrapParameter, BootstrapResult};

use std::ops::ControlFlow;
use std::sync::Arc;

use super::validate_replication_count;
use crate::analysis::alignment::{Reflection, align_rotations, create_matchers};
use crate::analysis::{Fit, OutputLevel, ParameterEstimate, Prepared, UnrotatedFit, Workspace};
use crate::base::error::{Error, Result};
use crate::base::parallel::{Progress, run_jobs};
use crate::base::rng::create_rng;
use crate::data::sample::{Cases, Sample, SampleSet};
use crate::rotation::FactorMatcher;

const DEFAULT_REPLICATIONS: usize = 1000;

type UserStatistic<'a> = Arc<dyn Fn(&Fit) -> Option<f64> + Send + Sync + 'a>;

/// Refits a model to rows drawn with replacement within each group, for percentile intervals of all its estimates.
/// A sample with [clusters](crate::Analysis::cluster) or strata is resampled by whole clusters within strata.
///
/// Each replicate is rotated separately, and its factors are aligned with the order and signs of the original ones.
///
/// ```
/// use esem::{Analysis, Data, Spec, comparison::Bootstrap};
///
/// let spec = Spec::parse("x4 ~ a*x1; x7 ~ b*x4 + x1; indirect := a*b")?;
/// let fit = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?;
/// let result = Bootstrap::new(&fit)
///     .replications(200)
///     .statistic("R² of x4", |fit| Some(fit.groups()[0].r_squared().first()?.1.value))
///     .run()?;
/// let (lower, upper) = result.estimate("indirect").unwrap().estimate.interval.unwrap();
/// assert!(0.0 < lower && upper < 0.15);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Bootstrap<'a> {
    fit: &'a Fit,
    replications: usize,
    confidence: f64,
    seed: u64,
    admissible_only: bool,
    statistics: Vec<(String, UserStatistic<'a>)>,
}

/// A replicate that converged.
struct Replicate {
    /// In the order of [`Bootstrap::collect_values`].
    values: Vec<Option<f64>>,
    is_admissible: bool,
    /// Whether every rotated factor is congruent with its original.
    is_similar: bool,
}

impl<'a> Bootstrap<'a> {
    /// Creates a bootstrap of a fit to raw data, with 1,000 replicates, the fit's seed and 95% intervals.
    pub fn new(fit: &'a Fit) -> Self {
        Self {
            fit,
            replications: DEFAULT_REPLICATIONS,
            confidence: 0.95,
            seed: fit.seed(),
            admissible_only: false,
            statistics: Vec::new(),
        }
    }

    /// Sets the number of replicates.
    pub fn replications(self, replications: usize) -> Self {
        Self { replications, ..self }
    }

    /// Sets the confidence level of the intervals.
    pub fn confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// Sets the seed of the draws.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Excludes inadmissible replicates. They are kept by default, since excluding them truncates one tail.
    pub fn admissible_only(self) -> Self {
        Self { admissible_only: true, ..self }
    }

    /// Adds a user-defined statistic. The replicates passed to it are aligned, and have indices but no standard errors.
    pub fn statistic(
        mut self,
        name: impl Into<String>,
        compute: impl Fn(&Fit) -> Option<f64> + Send + Sync + 'a,
    ) -> Self {
        self.statistics.push((name.into(), Arc::new(compute)));
        self
    }

    /// Runs all replicates, on the threads of the current rayon pool.
    ///
    /// # Errors
    /// If the fit has no rows or did not converge, or an option is out of range.
    pub fn run(&self) -> Result<BootstrapResult> {
        self.run_with(|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), but calls `progress`, which can end the run early with `Break`.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<BootstrapResult> {
        let prepared = self.prepare()?;
        let original = self.collect_values(self.fit);
        self.validate(prepared.samples(), original.len())?;
        let reflections = self.fit.solution().map(Reflection::list_from_solution).unwrap_or_default();
        let matchers = create_matchers(self.fit, self.fit.rotations())?;

        let mut result = BootstrapResult::new(self.confidence, self.seed, self.admissible_only);
        let mut draws = vec![Vec::new(); original.len()];
        let record = |_, replicate: Option<Replicate>| {
            let Some(Replicate { values, is_admissible, is_similar }) = replicate else {
                result.failed += 1;
                return Ok(());
            };
            result.inadmissible += usize::from(!is_admissible);
            result.dissimilar += usize::from(!is_similar);
            if is_admissible || !self.admissible_only {
                for (draws, value) in draws.iter_mut().zip(values) {
                    draws.extend(value);
                }
            }
            Ok(())
        };
        let replicate = |workspace: &mut Result<Workspace>, index: usize| {
            self.fit_replicate(
                workspace.as_mut().ok()?,
                self.resample(prepared.samples(), index).ok()?,
                &reflections,
                &matchers,
            )
        };
        self.create_workspace()?;
        result.progress = run_jobs(self.replications, || self.create_workspace(), replicate, record, &mut progress)?;

        let mut summaries = original
            .into_iter()
            .zip(draws)
            .map(|(value, draws)| Some(BootstrapEstimate::new(value?, draws, self.confidence)));
        for (group, row) in list_parameters(self.fit) {
            let estimate = summaries.next().flatten();
            let standardised = summaries.next().flatten();
            result.parameters.extend(estimate.map(|estimate| BootstrapParameter {
                group,
                group_label: group.and_then(|group| self.fit.groups()[group].label().map(str::to_owned)),
                term: row.term.clone(),
                label: row.label.clone(),
                free: row.free,
                estimate,
                standardised,
            }));
        }
        for ((name, _), summary) in self.statistics.iter().zip(summaries) {
            result.statistics.push((name.clone(), summary));
        }
        Ok(result)
    }

    fn validate(&self, samples: &[Sample], estimate_count: usize) -> Result<()> {
        validate_replication_count("replications", self.replications, 2)?;
        Error::check_limit(
            "estimates times replications",
            estimate_count.saturating_mul(self.replications),
            crate::base::limits::BOOTSTRAP_VALUES,
        )?;
        if !(self.confidence > 0.0 && self.confidence < 1.0) {
            return Err(Error::argument(
                "confidence",
                format!("must be a proportion between 0 and 1, such as 0.95, not {}", self.confidence),
            ));
        }
        for sample in samples.iter().filter(|sample| sample.two_level().is_none()) {
            sample.require_cases("the bootstrap")?;
        }
        if !self.fit.is_converged() {
            return Err(Error::not_converged("the model", "bootstrap intervals"));
        }
        Ok(())
    }

    fn prepare(&self) -> Result<Prepared> {
        if self.fit.has_levels() && !self.fit.is_loaded() {
            self.fit.unrotated().prepare_two_levels()
        } else {
            self.fit.prepared()
        }
    }

    fn create_workspace(&self) -> Result<Workspace> {
        let mut workspace = self.fit.unrotated().create_warm_workspace(self.prepare()?)?;
        // Only a user-defined statistic can read a test.
        workspace.output_level = if self.statistics.is_empty() { OutputLevel::Estimates } else { OutputLevel::Tests };
        Ok(workspace)
    }

    fn resample(&self, samples: &[Sample], index: usize) -> Result<Vec<Sample>> {
        let mut rng = create_rng(self.seed, b"resample", 0, index as u64);
        if self.fit.has_levels() {
            return samples.iter().map(|sample| sample.resample_two_levels(&mut rng)).collect();
        }
        let groups = samples.iter().map(|sample| sample.require_cases("the bootstrap")).collect::<Result<Vec<_>>>()?;
        let resampled = Cases::resample_groups(&groups, &mut rng);
        samples.iter().zip(resampled).map(|(sample, cases)| sample.with_resampled_cases(cases)).collect()
    }

    fn fit_replicate(
        &self,
        workspace: &mut Workspace,
        samples: Vec<Sample>,
        reflections: &[Reflection],
        matchers: &[FactorMatcher],
    ) -> Option<Replicate> {
        let selection = Arc::new(SampleSet { samples, diagnostics: Vec::new(), source_rows: Vec::new() });
        let mut unrotated =
            UnrotatedFit::estimate(workspace, &selection, false).ok().filter(UnrotatedFit::is_converged)?;
        for reflection in reflections {
            reflection.apply(unrotated.theta_mut());
        }
        let mut is_similar = true;
        let align = |mut rotations: Vec<_>| {
            is_similar = align_rotations(&mut rotations, matchers);
            rotations
        };
        let fit = unrotated.rotate_and_align(align).ok()?;
        Some(Replicate { values: self.collect_values(&fit), is_admissible: fit.is_admissible(), is_similar })
    }

    /// Returns the unstandardised and standardised value in `fit` of each of the original fit's [`list_parameters`], and
    /// then the user-defined statistics.
    fn collect_values(&self, fit: &Fit) -> Vec<Option<f64>> {
        // A definition that has no value in a replicate is missing from its list.
        let defined =
            self.fit.defined().iter().map(|original| fit.defined().iter().find(|row| row.term == original.term));
        let rows = fit.groups().iter().flat_map(|group| group.parameters()).map(Some).chain(defined);
        let estimates = rows.flat_map(|row| [row.map(|row| row.estimate), row.and_then(|row| row.standardised)]);
        let estimates = estimates.map(|estimate| estimate.map(|estimate| estimate.value));
        let values = estimates.chain(self.statistics.iter().map(|(_, compute)| compute(fit)));
        values.map(|value| value.filter(|value| value.is_finite())).collect()
    }
}

/// Lists every parameter with the index of its group, and then the defined ones.
fn list_parameters(fit: &Fit) -> impl Iterator<Item = (Option<usize>, &ParameterEstimate)> {
    let groups = fit.groups().iter().enumerate();
    let parameters = groups.flat_map(|(index, group)| group.parameters().iter().map(move |row| (Some(index), row)));
    parameters.chain(fit.defined().iter().map(|row| (None, row)))
}

impl std::fmt::Debug for Bootstrap<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Bootstrap");
        fields.field("replications", &self.replications).field("confidence", &self.confidence).finish_non_exhaustive()
    }
}
