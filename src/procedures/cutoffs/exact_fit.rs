//! The test of exact fit, calibrated by simulation where the sample is small for the model.
//!
//! Each statistic is referred to a chi-square distribution and turned into a normal score. In a small sample that
//! score has a positive mean. Where the mean is expected to matter, it is estimated, with the score's standard
//! deviation, from samples of the fitted model, and the p-value is that of a t prediction interval.

use std::cell::RefCell;
use std::ops::ControlFlow;

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::{Fit, Method, OutputLevel, Prepared, Workspace};
use crate::base::diagnostic::Diagnostic;
use crate::base::parallel::run_large_jobs;
use crate::base::rng::{ReplicationRng, create_rng};
use crate::data::sample::SampleShape;
use crate::estimation::inference::{MAX_IGNORED_MISSING, compute_studentised_statistic, estimate_scaling_from_rows};
use crate::moments::exact_fit::{ExactFit, ExactFitMethod, StudentisedStatistic};
use crate::moments::{ClusterLevel, FitStatistics, Test};
use crate::numeric::distribution::chi_square_sf;
use crate::simulation::{
    OPERATIONS_PER_NANOSECOND, RefitPlan, ReplicationTemplate, Replicator, SamplingOptions, TwoLevelTemplate,
    compute_deflation, compute_row_deficit, deflate_implied,
};

/// Up to this expected bias, in standard deviations of the statistic, nothing is simulated.
const MAX_IGNORED_BIAS: f64 = 0.1;
/// The bias of the studentised statistic is predictable enough to be subtracted, up to this size.
const MAX_SUBTRACTED_BIAS: f64 = 0.2;
/// A normal score that is this far above `BIAS_SAFETY_FACTOR` times the expected bias needs no simulation.
const DECISIVE_SCORE: f64 = 6.0;
const BIAS_SAFETY_FACTOR: f64 = 4.0;
const MIN_REPLICATIONS: usize = 10;
/// The replications never stop early before this many.
const MIN_SEQUENTIAL_REPLICATIONS: usize = 20;
const MAX_REPLICATIONS: usize = 200;
/// The replications stop once the score is this many Monte Carlo errors outside `CRITICAL_SCORES`.
const STOPPING_ERRORS: f64 = 3.0;
/// The normal scores of the p-values .10 and .01.
const CRITICAL_SCORES: (f64, f64) = (1.282, 2.326);
/// From this many clusters, an indefinite saturated Σ_B at an interior maximum is no sign of a small sample.
const MIN_REGULAR_CLUSTERS: usize = 200;
/// The estimated nanoseconds that all replications may take, unless `MIN_REPLICATIONS` take more.
const COST_BUDGET: f64 = 5e8;

/// A statistic that is approximately chi-square on `df`, which need not be an integer.
#[derive(Debug, Clone, Copy)]
struct ChiSquareValue {
    value: f64,
    df: f64,
}

impl ChiSquareValue {
    fn from_test(test: &Test) -> Self {
        Self { value: test.chi_square().max(0.0), df: test.df as f64 }
    }

    /// Matches the mean and the variance (Satterthwaite, 1946).
    fn from_studentised(studentised: StudentisedStatistic) -> Self {
        let scale = studentised.trace / studentised.squared_trace;
        Self { value: scale * studentised.statistic, df: scale * studentised.trace }
    }

    /// Returns the value after subtracting `bias` standard deviations.
    fn subtract_bias(self, bias: f64) -> f64 {
        self.value / (1.0 + bias * (2.0 / self.df).sqrt())
    }

    /// Returns the upper tail after subtracting `bias` standard deviations.
    fn compute_pvalue(self, bias: f64) -> f64 {
        chi_square_sf(self.subtract_bias(bias), self.df)
    }

    /// The cube-root transformation of Wilson and Hilferty (1931).
    fn compute_normal_score(self) -> f64 {
        let variance = 2.0 / (9.0 * self.df);
        ((self.value / self.df).cbrt() - 1.0 + variance) / variance.sqrt()
    }
}

impl Fit {
    /// The test of exact fit that reports show first. `None` if the fit did not converge or has no degrees of freedom.
    ///
    /// Unlike the chi-square test, it holds its level with non-normal data, and with few rows for the size of the model.
    /// In that case the first call simulates up to 200 samples, from the fit's seed.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let data = Data::from_path("tests/data/f6i10_n100.csv")?; // 100 rows from a model of 60 items and 6 factors
    /// let fit = Analysis::new(Spec::efa(6, data.names())).fit(&data)?;
    /// assert!(fit.indices().unwrap().leading().pvalue.unwrap() < 0.001);
    /// assert!(fit.exact_fit().unwrap().pvalue > 0.05);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn exact_fit(&self) -> Option<ExactFit> {
        *self.exact_fit.get_or_init(|| test_exact_fit(self))
    }
}

fn test_exact_fit(fit: &Fit) -> Option<ExactFit> {
    let statistics = fit.statistics().filter(|statistics| statistics.test.df > 0)?;
    if let Some((bordered, _)) = fit.bordered() {
        return bordered.exact_fit();
    }
    let studentised = fit.unrotated().get_studentised_statistic();
    let has_design = fit.sampling_design().is_some();
    let (method, observed) = match studentised {
        Some(studentised) if has_design => (ExactFitMethod::DesignBased, ChiSquareValue::from_studentised(studentised)),
        Some(studentised) => (ExactFitMethod::Studentised, ChiSquareValue::from_studentised(studentised)),
        None if statistics.test.scaling.is_some() => {
            (ExactFitMethod::ScaledChiSquare, ChiSquareValue::from_test(&statistics.test))
        }
        None if has_design => return None,
        None => (ExactFitMethod::ChiSquare, ChiSquareValue::from_test(&statistics.test)),
    };
    let bias = match studentised {
        Some(studentised) => predict_studentised_bias(fit, statistics, studentised),
        None if fit.has_levels() => predict_two_level_bias(fit, statistics),
        None => (0.5 * observed.df).sqrt() * compute_row_deficit(statistics) / statistics.n() as f64,
    };
    if let Some(pooling) = fit.pooling() {
        let chisq = observed.subtract_bias(if bias <= MAX_IGNORED_BIAS { 0.0 } else { bias });
        let pvalue = Some(pooling.test().compute_pvalue(chisq)).filter(|pvalue| pvalue.is_finite())?;
        return Some(ExactFit { method: ExactFitMethod::Pooled, pvalue, replications: 0, is_outlier_sensitive: false });
    }
    let create_analytic_test = |subtracted_bias: f64| {
        let pvalue = Some(observed.compute_pvalue(subtracted_bias)).filter(|pvalue| pvalue.is_finite())?;
        Some(ExactFit { method, pvalue, replications: 0, is_outlier_sensitive: false })
    };
    if bias <= MAX_IGNORED_BIAS {
        return create_analytic_test(0.0);
    }
    // The bias of a scaled two-level chi-square exceeds its prediction, so it is simulated and not subtracted.
    let is_predictable =
        method == ExactFitMethod::Studentised || (fit.has_levels() && method == ExactFitMethod::ChiSquare);
    // A complex sample cannot be simulated.
    if has_design || (is_predictable && bias <= MAX_SUBTRACTED_BIAS) {
        return create_analytic_test(bias);
    }
    let score = observed.compute_normal_score();
    if score > DECISIVE_SCORE + BIAS_SAFETY_FACTOR * bias {
        return create_analytic_test(bias);
    }
    let scores = if fit.has_levels() {
        simulate_two_level_scores(fit, score)
    } else {
        simulate_scores(fit, statistics, method, score)
    };
    let Some(scores) = scores else { return create_analytic_test(bias) };
    Some(ExactFit {
        method,
        pvalue: scores.compute_pvalue(score)?,
        replications: scores.count,
        is_outlier_sensitive: method == ExactFitMethod::Studentised && is_outlier_sensitive(fit),
    })
}

/// Returns the mean of the studentised normal score under the model, to first order in 1/N.
///
/// With normal data it is about k·√(df/2)/N, where k is the number of loadings and paths per item. Joint tails
/// multiply it by about the square of tr(UΓ)/df, and missing values divide N by about the coverage of a pair.
fn predict_studentised_bias(fit: &Fit, statistics: &FitStatistics, studentised: StudentisedStatistic) -> f64 {
    let df = statistics.test.df as f64;
    let group_df = df / statistics.groups.len() as f64;
    let mut bias = 0.0;
    let mut mean_coverage = 0.0;
    for (index, group) in statistics.groups.iter().enumerate() {
        let p = group.layout.variables().len() as f64;
        let parameters_per_item = (0.5 * (p - 1.0) - group_df / p).max(1.0);
        let coverage = (1.0 - compute_missing_proportion(fit, index)).powi(2);
        bias += parameters_per_item * group_df / (coverage * group.n as f64) / (2.0 * df).sqrt();
        mean_coverage += coverage / statistics.groups.len() as f64;
    }
    let inflation = (studentised.trace / (mean_coverage * df)).max(1.0);
    // A design effect only divides the effective number of rows.
    bias * if fit.sampling_design().is_some() { inflation } else { inflation.powi(2) }
}

/// Returns the mean of a two-level chi-square's normal score under the model, to first order.
///
/// Each level is like a sample of its units, whose chi-square is too large by the fraction (2.4 + .36p)/n (Yuan, Tian
/// and Yanagihara, 2015). The scaling factor is too small by about 2/J. Where the saturated Σ_B is not positive
/// definite the approximation fails, so the result is large enough to require simulation.
fn predict_two_level_bias(fit: &Fit, statistics: &FitStatistics) -> f64 {
    let Some(levels) = &statistics.levels else { return 0.0 };
    let df = statistics.test.df as f64;
    let mut excess = 0.0;
    let mut is_regular =
        !fit.diagnostics().iter().any(|other| matches!(other, Diagnostic::SingularBetweenCovariance { .. }));
    for (group, sizes) in statistics.groups.iter().zip(&levels.cluster_sizes) {
        let counts = ClusterLevel::BOTH.map(|level| group.layout.list_level_variables(level).len() as f64);
        let total_pairs: f64 = counts.iter().map(|p| p * p).sum();
        let group_df = df / statistics.groups.len() as f64;
        for (p, unit_count) in counts.into_iter().zip([group.n - sizes.len(), sizes.len()]) {
            excess += group_df * p * p / total_pairs * (2.4 + 0.36 * p) / unit_count as f64;
        }
        if statistics.test.scaling.is_some() {
            excess += 2.0 * group_df / sizes.len() as f64;
        }
        is_regular &= group.sample.covariance.clone().cholesky().is_some() || sizes.len() >= MIN_REGULAR_CLUSTERS;
    }
    let bias = excess / (2.0 * df).sqrt();
    if is_regular { bias } else { bias.max(MAX_SUBTRACTED_BIAS.next_up()) }
}

fn compute_missing_proportion(fit: &Fit, group: usize) -> f64 {
    let group_fit = &fit.groups()[group];
    // The shape of complete rows is not computed for this.
    let shapes = group_fit.coverage().and_then(|_| fit.unrotated().get_sample_shapes());
    shapes.map_or(0.0, |shapes| shapes[group].compute_missing_proportion(group_fit.n()))
}

/// Whether some row's squared Mahalanobis distance is so large, relative to the number of rows, that a factor can fit
/// that row alone.
fn is_outlier_sensitive(fit: &Fit) -> bool {
    const MIN_RELATIVE_RADIUS: f64 = 3.0;
    const MIN_LEVERAGE: f64 = 1.5;
    let has_dominant_row = |(shape, group): (&SampleShape, &crate::analysis::GroupFit)| {
        let radius = shape.squared_radii.last().copied().unwrap_or(0.0);
        radius > MIN_RELATIVE_RADIUS && radius * shape.item_margins.len() as f64 > MIN_LEVERAGE * group.n() as f64
    };
    fit.unrotated().get_sample_shapes().is_some_and(|shapes| shapes.iter().zip(fit.groups()).any(has_dominant_row))
}

/// The running mean and variance of simulated normal scores.
#[derive(Default)]
struct ScoreAccumulator {
    count: usize,
    mean: f64,
    sum_of_squares: f64,
}

impl ScoreAccumulator {
    fn add(&mut self, score: f64) {
        self.count += 1;
        let deviation = score - self.mean;
        self.mean += deviation / self.count as f64;
        self.sum_of_squares += deviation * (score - self.mean);
    }

    /// Returns the t statistic of `score` as one more draw.
    fn standardise(&self, score: f64) -> f64 {
        let count = self.count as f64;
        (score - self.mean) / (self.sum_of_squares / (count - 1.0) * (1.0 + 1.0 / count)).sqrt()
    }

    fn compute_pvalue(&self, score: f64) -> Option<f64> {
        let statistic = Some(self.standardise(score)).filter(|statistic| statistic.is_finite())?;
        Some(StudentsT::new(0.0, 1.0, self.count as f64 - 1.0).ok()?.sf(statistic))
    }

    /// Whether more replications could hardly bring the p-value of `score` between .01 and .10.
    fn is_decided(&self, score: f64) -> bool {
        let statistic = self.standardise(score);
        let nearest = statistic.clamp(CRITICAL_SCORES.0, CRITICAL_SCORES.1);
        let error = ((1.0 + 0.5 * nearest * nearest) / self.count as f64).sqrt();
        self.count >= MIN_SEQUENTIAL_REPLICATIONS && (statistic - nearest).abs() > STOPPING_ERRORS * error
    }
}

/// The computation by which a replication obtains the statistic of an [`ExactFitMethod`].
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReplicatedStatistic {
    Studentised,
    /// The scaled chi-square of a diagonal weight, with its traces from the rows.
    ScaledFromRows,
    Scaled,
    Unscaled,
}

/// Simulates the normal score under the fitted model. Returns `None` if too few samples can be drawn and fitted.
fn simulate_scores(
    fit: &Fit,
    statistics: &FitStatistics,
    method: ExactFitMethod,
    observed_score: f64,
) -> Option<ScoreAccumulator> {
    let template = ReplicationTemplate::new(fit.unrotated()).ok()?;
    let deflation = compute_deflation(template.prepared(), statistics).unwrap_or(1.0);
    let missing_proportion =
        (0..fit.groups().len()).map(|group| compute_missing_proportion(fit, group)).fold(0.0, f64::max);
    let is_normal_theory = matches!(fit.method(), Some(Method::Ml | Method::Gls));
    let replicated = match method {
        ExactFitMethod::Studentised => ReplicatedStatistic::Studentised,
        ExactFitMethod::ScaledChiSquare if fit.method().is_some() && statistics.groups[0].layout.is_ordinal() => {
            ReplicatedStatistic::ScaledFromRows
        }
        ExactFitMethod::ScaledChiSquare => ReplicatedStatistic::Scaled,
        _ => ReplicatedStatistic::Unscaled,
    };
    // Complete samples approximate nearly complete and imputed data, at a fraction of the cost.
    let is_nearly_complete =
        replicated == ReplicatedStatistic::Studentised && missing_proportion <= MAX_IGNORED_MISSING;
    let options = SamplingOptions {
        copies_shape: template.has_shape() && !is_normal_theory,
        copies_missing: missing_proportion > 0.0 && !is_nearly_complete && !template.is_imputed(),
        ..template.default_options()
    };
    let sampler = template.create_sampler(&deflate_implied(statistics, deflation), options).ok()?;
    let output = if replicated == ReplicatedStatistic::Scaled { OutputLevel::Tests } else { OutputLevel::Estimates };
    let cost = template.estimate_refit_cost(options, output)
        + estimate_statistic_cost(template.prepared(), replicated, options.copies_missing);
    accumulate_scores(
        fit.seed(),
        observed_score,
        cost,
        template.estimate_thread_bytes(),
        || Replicator::new(&template, sampler.clone(), RefitPlan::uncalibrated(options, output)).ok(),
        |replicator, rng| replicate_score(replicator, rng, replicated),
    )
}

/// Like [`simulate_scores`], from complete normal samples with the observed cluster sizes.
fn simulate_two_level_scores(fit: &Fit, observed_score: f64) -> Option<ScoreAccumulator> {
    let template = TwoLevelTemplate::new(fit.unrotated(), false).ok()?;
    accumulate_scores(
        fit.seed(),
        observed_score,
        template.estimate_cost(1),
        template.estimate_thread_bytes(),
        || template.create_workspace().ok(),
        |workspace, rng| {
            let score = ChiSquareValue::from_test(&template.replicate_test(workspace, rng)?).compute_normal_score();
            score.is_finite().then_some(score)
        },
    )
}

/// Runs replications of `cost` nanoseconds each, until the decision on `observed_score` is clear or the budget is spent.
fn accumulate_scores<S: Send>(
    seed: u64,
    observed_score: f64,
    cost: f64,
    state_bytes: usize,
    create_state: impl Fn() -> Option<S> + Sync,
    replicate: impl Fn(&mut S, &mut ReplicationRng) -> Option<f64> + Sync,
) -> Option<ScoreAccumulator> {
    let max_count = ((COST_BUDGET / cost) as usize).clamp(MIN_REPLICATIONS, MAX_REPLICATIONS);
    let scores = RefCell::new(ScoreAccumulator::default());
    let outcome = run_large_jobs(
        max_count,
        state_bytes,
        create_state,
        |state, index| replicate(state.as_mut()?, &mut create_rng(seed, b"exactfit", 0, index as u64)),
        |_, score| {
            if let Some(score) = score {
                scores.borrow_mut().add(score);
            }
            Ok(())
        },
        &mut |_| match scores.borrow().is_decided(observed_score) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        },
    );
    outcome.ok()?;
    Some(scores.into_inner()).filter(|scores| 2 * scores.count > MIN_REPLICATIONS)
}

fn replicate_score(
    replicator: &mut Replicator,
    rng: &mut ReplicationRng,
    replicated: ReplicatedStatistic,
) -> Option<f64> {
    let mut test = replicator.replicate(rng).ok()?.statistics()?.test;
    let Replicator { samples, workspace: Workspace { prepared, fitter, discrepancy, .. }, .. } = replicator;
    let value = match replicated {
        ReplicatedStatistic::Studentised => {
            let studentised = compute_studentised_statistic(fitter, samples, prepared.is_unrestricted_efa())?;
            ChiSquareValue::from_studentised(studentised)
        }
        ReplicatedStatistic::ScaledFromRows => {
            test.scaling = Some(estimate_scaling_from_rows(fitter, discrepancy, samples, test.df)?);
            ChiSquareValue::from_test(&test)
        }
        ReplicatedStatistic::Scaled if test.scaling.is_none() => return None,
        ReplicatedStatistic::Scaled | ReplicatedStatistic::Unscaled => ChiSquareValue::from_test(&test),
    };
    Some(value.compute_normal_score()).filter(|score| score.is_finite())
}

/// Estimates the nanoseconds that the statistic adds to a refit.
fn estimate_statistic_cost(prepared: &Prepared, replicated: ReplicatedStatistic, is_incomplete: bool) -> f64 {
    let mut operations = 0.0;
    for (group, sample) in prepared.samples().iter().enumerate() {
        let n = sample.n() as f64;
        let p = sample.layout().variables().len() as f64;
        let q = prepared.model.group_parameters(group).len() as f64;
        let project = |q: f64| 2.0 * q.powi(3) + n * (2.0 * q * q + 256.0 * q);
        operations += match replicated {
            ReplicatedStatistic::Studentised if is_incomplete => project(q) + n * p * p * (12.0 * p + 2.0 * q + 256.0),
            ReplicatedStatistic::Studentised => {
                project(if prepared.is_unrestricted_efa() { p } else { q }) + n * p * (12.0 * p + 256.0)
            }
            ReplicatedStatistic::ScaledFromRows => project(q) + p * p * (200.0 * n + 100.0 * q),
            ReplicatedStatistic::Scaled | ReplicatedStatistic::Unscaled => 0.0,
        };
    }
    operations / OPERATIONS_PER_NANOSECOND
}
