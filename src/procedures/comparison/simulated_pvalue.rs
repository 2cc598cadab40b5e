//! The Monte Carlo p-value of a chi-square difference between nested models, for cases where the difference has no
//! chi-square distribution, as when the unrestricted model has an additional factor.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::pair::FitPair;
use crate::analysis::{Analysis, Method, OutputLevel, Prepared};
use crate::base::parallel::run_large_jobs;
use crate::base::rng::create_rng;
use crate::moments::Test;
use crate::numeric::empirical::compute_monte_carlo_pvalue;
use crate::simulation::{RefitPlan, ReplicationTemplate, Replicator, compute_deflation, deflate_implied};

/// The simulation stops once this many samples have reached the observed statistic (Besag and Clifford, 1991).
const MAX_EXCEEDANCES: usize = 25;
const MIN_REPLICATIONS: usize = 100;
const MAX_REPLICATIONS: usize = 1_000;
/// The estimated nanoseconds that all replications may take, unless `MIN_REPLICATIONS` take more.
const TIME_BUDGET_NS: f64 = 5e8;
/// A surplus factor has many local minima, so each refit of the unrestricted model gets this many starts.
const EXTRACTION_STARTS: usize = 5;

/// A Monte Carlo p-value.
pub(super) struct SimulatedPvalue {
    pub pvalue: f64,
    pub replications: usize,
}

/// Divides the difference of the statistics by the mean of the restricted one per degree of freedom.
fn scale_difference(restricted: &Test, unrestricted: &Test) -> f64 {
    let df = restricted.df as f64;
    let factor = restricted.scaling.map_or(1.0, |scaling| scaling.factor * (df - scaling.shift.unwrap_or(0.0)) / df);
    (restricted.statistic - unrestricted.statistic) / factor
}

/// Fits both models to samples from the restricted one. Returns `None` if most cannot be drawn or fitted.
pub(super) fn simulate_pvalue(pair: &FitPair) -> Option<SimulatedPvalue> {
    let restricted = pair.restricted;
    let observed = scale_difference(&restricted.statistics.test, &pair.unrestricted.statistics.test);
    let seed = restricted.fit.seed();
    let template = ReplicationTemplate::new(restricted.fit.unrotated()).ok()?;
    let deflation = compute_deflation(template.prepared(), restricted.statistics).unwrap_or(1.0);
    let population = deflate_implied(restricted.statistics, deflation);
    let is_normal_theory = matches!(restricted.fit.method(), Some(Method::Ml | Method::Gls));
    let plan = RefitPlan::new(&template, &population, template.has_shape() && !is_normal_theory, seed).ok()?;
    let sampler = template.create_sampler(&population, plan.options).ok()?;

    let analysis = Analysis::clone(pair.unrestricted.fit.unrotated().prepare_with_or_without_rows().ok()?.analysis());
    let sample_set = Arc::clone(&template.prepared().selection);
    let unrestricted = Prepared::from_selection(analysis.extraction_starts(EXTRACTION_STARTS), sample_set).ok()?;
    let create_state = || {
        let mut unrestricted_workspace = unrestricted.workspace();
        unrestricted_workspace.output_level = OutputLevel::Estimates;
        Some((Replicator::new(&template, sampler.clone(), plan).ok()?, unrestricted_workspace))
    };
    let replication_time_ns = 2.0 * template.estimate_refit_cost(plan.options, plan.output());
    let max_count = ((TIME_BUDGET_NS / replication_time_ns) as usize).clamp(MIN_REPLICATIONS, MAX_REPLICATIONS);

    let mut replications = 0;
    let exceedances = Cell::new(0);
    let progress = run_large_jobs(
        max_count,
        2 * template.estimate_thread_bytes(),
        create_state,
        |state, replication_index| {
            let (replicator, unrestricted_workspace) = state.as_mut()?;
            let mut rng = create_rng(seed, b"surplus ", 0, replication_index as u64);
            let restricted_test = replicator.replicate(&mut rng).ok()?.statistics()?.test;
            // A model that is not identified often stops short of convergence, but near its minimum statistic.
            unrestricted_workspace.refit(&replicator.samples).ok()?;
            Some(scale_difference(&restricted_test, &unrestricted_workspace.statistics.test))
        },
        |_, statistic| {
            if let Some(statistic) = statistic {
                replications += 1;
                exceedances.set(exceedances.get() + usize::from(statistic >= observed));
            }
            Ok(())
        },
        &mut |_| if exceedances.get() < MAX_EXCEEDANCES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) },
    );
    if 2 * replications < progress.ok()?.done {
        return None;
    }
    let pvalue = match exceedances.get() {
        MAX_EXCEEDANCES => MAX_EXCEEDANCES as f64 / replications as f64,
        count => compute_monte_carlo_pvalue(count, replications),
    };
    Some(SimulatedPvalue { pvalue, replications })
}
