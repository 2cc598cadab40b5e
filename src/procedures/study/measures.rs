//! The decision rules and fit indices that a Monte Carlo study evaluates for one model in each replication.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Design, DesignSummary};
use crate::base::error::{Error, Result};
use crate::fit_index::FitIndex;
use crate::simulation::{Decision, DecisionRule, Replication};

/// A design's rules and indices for a model with a certain number of factors.
pub(super) struct Measures {
    /// Each rule, with the number of its decisions.
    pub rules: Vec<(Arc<dyn DecisionRule>, usize)>,
    pub indices: Vec<Arc<dyn FitIndex>>,
}

impl Measures {
    pub fn new(design: &Design, factor_count: usize) -> Result<Self> {
        let mut rules = Vec::new();
        let mut indices = Vec::new();
        for create_rule in &design.rules {
            let rule = create_rule(factor_count)?;
            let decision_count = rule.names().len();
            indices.extend(rule.indices());
            rules.push((rule, decision_count));
        }
        for create_index in &design.indices {
            indices.push(create_index(factor_count)?);
        }
        let mut seen = HashSet::new();
        indices.retain(|index| seen.insert(index.name().to_owned()));
        Ok(Self { rules, indices })
    }

    /// Requires the names of the decisions and indices to be those of the result columns in `summary`.
    pub fn validate_names(&self, summary: &DesignSummary) -> Result<()> {
        let rules_match =
            self.rules.iter().zip(&summary.rules).all(|((rule, _), expected)| rule.names() == expected.names);
        if rules_match && self.indices.iter().map(|index| index.name()).eq(&summary.indices) {
            return Ok(());
        }
        Err(Error::argument("rules", "their names, and those of their indices, must be the same for every model"))
    }

    /// Returns the decisions of all rules, in order.
    pub fn apply_rules(&self, replication: &Replication<'_>) -> Vec<Decision> {
        let mut decisions = vec![Decision::Undefined; self.rules.iter().map(|(_, count)| count).sum()];
        let mut start = 0;
        for (rule, count) in &self.rules {
            rule.decide(replication, &mut decisions[start..start + count]);
            start += count;
        }
        decisions
    }
}
