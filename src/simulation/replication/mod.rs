//! Replications of a fitted analysis: samples like the observed one from a specified population, and their refits.

mod calibration;
mod copula;
mod corrections;
mod group;
mod margin_table;
mod population;
mod replicator;
mod template;
mod two_level;

pub(crate) use calibration::compute_row_deficit;
pub(crate) use population::{
    PopulationFit, compute_deflation, create_population_sample, deflate_implied, fit_population,
};
pub(crate) use replicator::{DrawSamples, RefitPlan, Replicator};
pub(crate) use template::{
    NO_DESIGN_SIMULATION, OPERATIONS_PER_NANOSECOND, ReplicationTemplate, create_missing_shape_error,
};

pub(crate) use two_level::TwoLevelTemplate;

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::rng::ReplicationRng;
use crate::data::sample::Sample;
use crate::moments::Moments;
use group::{GroupSampler, GroupTemplate};

/// The properties of the observed rows that simulated samples have.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SamplingOptions {
    /// Whether samples need rows even where complete normal data could be drawn as a matrix.
    pub requires_rows: bool,
    /// Whether continuous items get the observed margins and joint tails, or are normal.
    pub copies_shape: bool,
    /// Whether samples get the observed patterns of missing values.
    pub copies_missing: bool,
    /// If set, at most this many rows are drawn for a group, and the sample keeps only moments, which have the
    /// sampling covariance of the full size.
    pub max_rows: Option<usize>,
}

/// Draws the samples of all groups from one population.
#[derive(Clone)]
pub(crate) struct ReplicationSampler {
    templates: Arc<[GroupTemplate]>,
    groups: Vec<GroupSampler>,
}

impl ReplicationSampler {
    /// Returns the buffers that [`draw`](Self::draw) fills.
    pub fn create_samples(&self) -> Vec<Sample> {
        self.templates.iter().map(|template| template.sample.clone()).collect()
    }

    /// Changes the population of `group`, which must keep its thresholds.
    pub fn set_population(&mut self, group: usize, population: &Moments) -> Result<()> {
        self.groups[group].set_population(&self.templates[group], population)
    }

    /// Replaces the sample of `group`.
    pub fn draw_group(&mut self, group: usize, sample: &mut Sample, rng: &mut ReplicationRng) -> Result<()> {
        self.groups[group].draw(&self.templates[group], sample, rng)
    }

    /// Replaces `samples`, which came from [`create_samples`](Self::create_samples).
    pub fn draw(&mut self, samples: &mut [Sample], rng: &mut ReplicationRng) -> Result<()> {
        for (group, sample) in samples.iter_mut().enumerate() {
            self.draw_group(group, sample, rng)?;
        }
        Ok(())
    }
}
