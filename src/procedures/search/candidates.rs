//! The candidates for modification indices and searches: the parameters that could be added to a model.

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::parameter_table::{ParameterTable, RamEntry};
use crate::model::spec::{Op, Term};

/// A kind of parameter that could be added to a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CandidateKind {
    /// An indicator's loading on another factor.
    Loadings,
    /// The covariance of two observed variables' residuals.
    ResidualCovariances,
    /// The covariance of a factor with another, or with an observed outcome.
    FactorCovariances,
    /// In a model with regressions: a path among the factors and the variables that take part in them, or from
    /// a covariate to an indicator.
    Regressions,
}

const KIND_NAMES: [(CandidateKind, &str); 4] = [
    (CandidateKind::Loadings, "loadings"),
    (CandidateKind::ResidualCovariances, "residual-covariances"),
    (CandidateKind::FactorCovariances, "factor-covariances"),
    (CandidateKind::Regressions, "regressions"),
];

crate::base::named_enum::impl_named_enum!(CandidateKind, "kind of candidate", KIND_NAMES);

/// The parameters that are freed together. There is one, unless it involves an exploratory factor: rotation mixes the
/// factors of a block, so the candidate then has the corresponding parameter of each.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub kind: CandidateKind,
    pub entries: Vec<RamEntry>,
}

impl Candidate {
    pub fn op(&self) -> Op {
        match self.kind {
            CandidateKind::Loadings => Op::Loading,
            CandidateKind::Regressions => Op::Regression,
            CandidateKind::ResidualCovariances | CandidateKind::FactorCovariances => Op::Covariance,
        }
    }

    pub fn terms(&self, parameter_table: &ParameterTable) -> Vec<Term> {
        self.entries.iter().map(|&entry| parameter_table.term(entry, self.op())).collect()
    }
}

/// Lists every candidate among the variables of `parameter_table`, including those that are already free.
pub(super) fn list_candidates(parameter_table: &ParameterTable) -> Result<Vec<Candidate>> {
    let variable_count = parameter_table.names.len();
    let pair_count = variable_count * (variable_count - 1) / 2;
    Error::check_limit(
        "pairs of variables over all groups",
        pair_count * parameter_table.groups.len(),
        limits::CANDIDATES,
    )?;
    let mut is_indicator = vec![false; parameter_table.names.len()];
    let mut is_regressed = vec![false; parameter_table.names.len()];
    for row in &parameter_table.groups[0] {
        match row.entry {
            RamEntry::Path { to, .. } if row.op == Op::Loading => is_indicator[to] = true,
            RamEntry::Path { to, from } => {
                is_regressed[to] = true;
                is_regressed[from] = true;
            }
            _ => {}
        }
    }
    // A block's first factor represents all its factors.
    let efa_positions = parameter_table.locate_efa_factors();
    let factors: Vec<usize> =
        parameter_table.factors().filter(|&v| efa_positions[v].is_none_or(|(_, position)| position == 0)).collect();
    let get_block_factors =
        |v: usize| efa_positions[v].map_or(vec![v], |(block, _)| parameter_table.blocks[block].factors.clone());
    let mut candidates = Vec::new();
    let mut add = |kind: CandidateKind, entry: RamEntry| {
        let (row, Some(column)) = entry.variables() else { return };
        let entries = if efa_positions[row].or(efa_positions[column]).is_none() {
            vec![entry]
        } else {
            let pairs = get_block_factors(row)
                .into_iter()
                .flat_map(|a| get_block_factors(column).into_iter().map(move |b| (a, b)));
            pairs.map(|(a, b)| entry.with_variables(a, Some(b))).collect()
        };
        candidates.push(Candidate { kind, entries });
    };

    let items = 0..parameter_table.covariates().start;
    let indicators = || items.clone().filter(|&item| is_indicator[item]);
    for &from in &factors {
        for to in indicators() {
            add(CandidateKind::Loadings, RamEntry::Path { to, from });
        }
    }
    for a in items.clone() {
        for b in a + 1..items.end {
            add(CandidateKind::ResidualCovariances, RamEntry::Covariance(a, b));
        }
    }
    let outcomes = || items.clone().filter(|&item| is_regressed[item] && !is_indicator[item]);
    for (k, &a) in factors.iter().enumerate() {
        let others = factors[k + 1..].iter().copied().chain(outcomes());
        for b in others {
            add(CandidateKind::FactorCovariances, RamEntry::Covariance(a, b));
        }
    }
    if is_regressed.contains(&true) {
        let structural = || factors.iter().copied().chain(outcomes());
        for to in structural() {
            let others = structural().filter(|&from| from != to).chain(parameter_table.covariates());
            for from in others {
                add(CandidateKind::Regressions, RamEntry::Path { to, from });
            }
        }
        for from in parameter_table.covariates() {
            for to in indicators() {
                add(CandidateKind::Regressions, RamEntry::Path { to, from });
            }
        }
    }
    Ok(candidates)
}
