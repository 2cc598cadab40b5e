//! The replication step: draw a sample for each group, and refit the model to them.

use super::corrections::FixedCorrections;
use super::{ReplicationSampler, ReplicationTemplate, SamplingOptions};
use crate::analysis::{OutputLevel, Refit, Workspace};
use crate::base::error::Result;
use crate::base::rng::ReplicationRng;
use crate::data::sample::Sample;

/// A source of simulated or resampled data.
pub(crate) trait DrawSamples {
    /// Replaces each group's entry of `samples` by a new sample with the layout of its entry in `observed`.
    fn draw_samples(&mut self, observed: &[Sample], samples: &mut [Sample], rng: &mut ReplicationRng) -> Result<()>;
}

impl DrawSamples for ReplicationSampler {
    fn draw_samples(&mut self, _: &[Sample], samples: &mut [Sample], rng: &mut ReplicationRng) -> Result<()> {
        self.draw(samples, rng)
    }
}

/// The settings of a replication's draw and refit.
#[derive(Clone, Copy)]
pub(crate) struct RefitPlan {
    pub options: SamplingOptions,
    /// `None` if each refit computes its own.
    pub(super) corrections: Option<FixedCorrections>,
    pub(super) output: OutputLevel,
}

impl RefitPlan {
    /// Returns the plan of refits that compute `output` without fixed corrections.
    pub fn uncalibrated(options: SamplingOptions, output: OutputLevel) -> Self {
        Self { options, corrections: None, output }
    }

    /// Returns the plan of replications that are analysed exactly as the data were.
    pub fn with_recomputed_corrections(template: &ReplicationTemplate) -> Self {
        Self::uncalibrated(template.default_options(), OutputLevel::Tests)
    }

    /// The output that the refits compute.
    pub fn output(&self) -> OutputLevel {
        self.output
    }
}

/// One thread's buffers for the replications of a fit.
pub(crate) struct Replicator<S = ReplicationSampler> {
    sampler: S,
    plan: RefitPlan,
    /// The samples of the last replication.
    pub samples: Vec<Sample>,
    /// The state of the last refit.
    pub workspace: Workspace,
}

impl<S: DrawSamples> Replicator<S> {
    pub fn new(template: &ReplicationTemplate, sampler: S, plan: RefitPlan) -> Result<Self> {
        let workspace = template.create_workspace(plan.output())?;
        Ok(Self { sampler, plan, samples: template.prepared().samples().to_vec(), workspace })
    }

    /// Draws new samples and refits the model, starting from the estimates of the original fit.
    pub fn replicate(&mut self, rng: &mut ReplicationRng) -> Result<Refit<'_>> {
        self.sampler.draw_samples(self.workspace.prepared.samples(), &mut self.samples, rng)?;
        self.workspace.refit(&self.samples)?;
        if let Some(corrections) = self.plan.corrections {
            corrections.apply(&mut self.workspace, &self.samples);
        }
        Ok(self.workspace.last_refit(&self.samples))
    }
}
