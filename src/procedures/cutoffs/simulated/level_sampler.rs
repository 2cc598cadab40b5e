//! The sampler of one misfit level: parametric draws from its population, or resampling of transformed rows.

use std::sync::Arc;

use super::bootstrap::transform_to_exact_fit;
use super::discrepancy::PerturbedPopulation;
use super::plan::PopulationKind;
use crate::base::error::Result;
use crate::base::rng::ReplicationRng;
use crate::data::sample::{Cases, Sample};
use crate::moments::Moments;
use crate::simulation::{DrawSamples, RefitPlan, ReplicationSampler, ReplicationTemplate};

/// Draws the samples of all groups at one level.
#[derive(Clone)]
pub(super) enum LevelSampler {
    /// With each group's randomly perturbed population under direct discrepancy, and an empty list otherwise.
    Parametric(ReplicationSampler, Vec<PerturbedPopulation>),
    /// With each group's rows, transformed to fit the model.
    Resampled(Arc<[Cases]>),
}

impl LevelSampler {
    pub fn new(
        template: &ReplicationTemplate,
        kind: &PopulationKind,
        population: &[Moments],
        plan: RefitPlan,
    ) -> Result<Self> {
        let perturbed = match *kind {
            PopulationKind::TransformedRows => {
                let prepared = template.fit().prepare_with_or_without_rows()?;
                let groups = prepared.samples().iter().zip(population);
                return groups
                    .map(|(sample, moments)| transform_to_exact_fit(sample, moments))
                    .collect::<Result<_>>()
                    .map(Self::Resampled);
            }
            PopulationKind::Perturbed(size, _) => {
                population.iter().map(|moments| PerturbedPopulation::new(moments, size)).collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        Ok(Self::Parametric(template.create_sampler(population, plan.options)?, perturbed))
    }
}

impl DrawSamples for LevelSampler {
    fn draw_samples(&mut self, observed: &[Sample], samples: &mut [Sample], rng: &mut ReplicationRng) -> Result<()> {
        for (group, (observed, sample)) in observed.iter().zip(samples).enumerate() {
            match self {
                Self::Parametric(sampler, perturbed) => {
                    if let Some(perturbed) = perturbed.get_mut(group) {
                        sampler.set_population(group, perturbed.redraw(rng))?;
                    }
                    sampler.draw_group(group, sample, rng)?;
                }
                Self::Resampled(cases) => *sample = observed.with_cases(cases[group].resample(rng))?,
            }
        }
        Ok(())
    }
}
