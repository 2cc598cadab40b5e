//! Validates a Monte Carlo design in every condition, estimates each condition's running time, and hashes the design.

use std::ops::ControlFlow;

use super::compiled::CompiledCondition;
use super::fingerprint::Digest;
use super::measures::Measures;
use super::{Design, DesignSummary, RuleSummary};
use crate::base::error::Result;
use crate::base::parallel::run_jobs;

/// A validated design.
pub(super) struct StudyPlan {
    pub summary: DesignSummary,
    /// The approximate nanoseconds per replication of each condition. They come from operation counts and not from a
    /// clock, so that all shards agree on them.
    pub costs: Vec<u128>,
    /// A hash of everything that the results depend on.
    #[cfg(feature = "study")]
    pub fingerprint: String,
}

impl StudyPlan {
    pub fn new(design: &Design) -> Result<Self> {
        let summary = design.summarise()?;
        let mut digest = Digest::default();
        let hashed_summary = DesignSummary { title: String::new(), eta_squared_within: Vec::new(), ..summary.clone() };
        digest.add_tuple(&[&hashed_summary, &design.raw_rows, &design.keeps_replications, &design.encoded_targets]);

        let validate_condition = |(): &mut (), index| {
            let compiled = CompiledCondition::new(design, &summary, index)?;
            compiled.validate_sizes(design, &summary.condition(index))?;
            Ok((compiled.estimate_cost(&summary), compiled.compute_digest()))
        };
        let mut costs = Vec::new();
        let collect = |_, result: Result<(u128, Digest)>| {
            let (cost, condition_digest) = result?;
            costs.push(cost);
            digest.add(&condition_digest.value());
            Ok(())
        };
        run_jobs(summary.condition_count(), || (), validate_condition, collect, &mut |_| ControlFlow::Continue(()))?;
        Ok(Self {
            summary,
            costs,
            #[cfg(feature = "study")]
            fingerprint: format!("{:032x}", digest.value()),
        })
    }
}

impl Design {
    /// Returns the validated summary of the design, without building its populations or compiling its models.
    pub(super) fn summarise(&self) -> Result<DesignSummary> {
        let Measures { rules, indices } = Measures::new(self, 1)?;
        let summary = DesignSummary {
            title: self.title.clone(),
            seed: self.seed,
            replications: self.replications,
            factors: self.factors.clone(),
            models: self.models.iter().map(|model| model.name.clone()).collect(),
            rules: rules
                .iter()
                .map(|(rule, _)| RuleSummary { names: rule.names(), description: rule.description() })
                .collect(),
            indices: indices.iter().map(|index| index.name().to_owned()).collect(),
            quantiles: self.quantiles.clone(),
            confidence: self.confidence,
            eta_squared_within: self.eta_squared_within.clone(),
        };
        summary.validate()?;
        Ok(summary)
    }
}
