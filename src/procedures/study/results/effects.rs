//! Eta-squared: the proportion of the variation between conditions that each factor and interaction accounts for.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{Results, StudyCell};
use crate::base::error::{Error, Result};
use crate::procedures::study::FactorLevel;
use crate::procedures::study::condition::find_factor_index;

/// Interactions of up to this many factors are listed.
const MAX_INTERACTION_ORDER: usize = 3;
/// Values whose relative spread is below this differ only by rounding errors.
const ROUNDING_TOLERANCE: f64 = 1e-12;

/// The number that each condition contributes to an analysis of variance.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Response {
    /// The rejection rate of the decision of this name.
    RejectionRate(String),
    /// The mean of the index of this name.
    Mean(String),
}

/// One entry of an eta-squared table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EtaSquared {
    /// The levels of the factors that are held constant.
    pub within: Vec<FactorLevel>,
    /// The model.
    pub model: String,
    /// The dependent variable.
    pub response: Response,
    /// One factor, or those of an interaction, in the design's order.
    pub factors: Vec<String>,
    /// Its proportion of the sum of squares. `None` if the response does not vary, or is undefined in some condition.
    pub eta_squared: Option<f64>,
}

impl Results {
    /// Eta-squared of every rejection rate and mean index, for each factor and each interaction of two or three.
    ///
    /// Each model has its own analysis of variance, with one value per condition, and so has each combination of the
    /// levels of the factors `within`.
    ///
    /// # Errors
    /// If a factor is unknown, or the results are partial and therefore unbalanced.
    pub fn eta_squared(&self, within: &[impl AsRef<str>]) -> Result<Vec<EtaSquared>> {
        let summary = &self.summary;
        let stratifying_factors =
            within.iter().map(|name| find_factor_index(&summary.factors, name.as_ref())).collect::<Result<Vec<_>>>()?;
        if self.is_partial() {
            return Err(Error::argument(
                "eta_squared",
                "it requires every condition; finish the study or merge its shards",
            ));
        }
        let is_varied =
            |factor: &usize| !stratifying_factors.contains(factor) && summary.factors[*factor].levels.len() > 1;
        let terms = list_terms(&(0..summary.factors.len()).filter(is_varied).collect::<Vec<_>>());
        let rates = summary.decisions().map(|name| Response::RejectionRate(name.to_owned()));
        let responses: Vec<_> = rates.chain(summary.indices.iter().cloned().map(Response::Mean)).collect();

        let mut effects = Vec::new();
        for (model, name) in summary.models.iter().enumerate() {
            for (level_indices, cells) in self.group_cells(model, &stratifying_factors) {
                let get_level = |(&factor, &index): (&usize, &usize)| summary.factors[factor].levels[index].clone();
                let class_indices: Vec<_> = terms.iter().map(|term| classify_cells(&cells, term)).collect();
                for response in &responses {
                    let values: Option<Vec<f64>> = cells.iter().map(|cell| response.get_value(cell)).collect();
                    let proportions = values.and_then(|values| decompose_variance(values, &class_indices));
                    effects.extend(terms.iter().enumerate().map(|(index, term)| EtaSquared {
                        within: stratifying_factors.iter().zip(&level_indices).map(get_level).collect(),
                        model: name.clone(),
                        response: response.clone(),
                        factors: term.iter().map(|&factor| summary.factors[factor].name.clone()).collect(),
                        eta_squared: proportions.as_ref().map(|proportions| proportions[index]),
                    }));
                }
            }
        }
        Ok(effects)
    }
}

impl Response {
    fn get_value(&self, cell: &StudyCell<'_>) -> Option<f64> {
        match self {
            Self::RejectionRate(name) => cell.rejections(name)?.value(),
            Self::Mean(name) => cell.index(name)?.mean,
        }
    }
}

/// Returns the main effects and interactions of `factors`, each after all terms that it contains.
fn list_terms(factors: &[usize]) -> Vec<Vec<usize>> {
    let mut terms: Vec<Vec<usize>> = factors.iter().map(|&factor| vec![factor]).collect();
    let mut next = 0;
    while let Some(term) = terms.get(next).filter(|term| term.len() < MAX_INTERACTION_ORDER).cloned() {
        let later = factors.iter().filter(|&factor| Some(factor) > term.last());
        terms.extend(later.map(|&factor| [&term[..], &[factor]].concat()));
        next += 1;
    }
    terms
}

/// Returns a class number for each cell, which is equal for cells that have the same levels of the factors of `term`.
fn classify_cells(cells: &[StudyCell<'_>], term: &[usize]) -> Vec<u32> {
    let mut class_indices: HashMap<Vec<usize>, u32> = HashMap::new();
    let classify = |cell: &StudyCell<'_>| {
        let next_class = class_indices.len() as u32;
        *class_indices
            .entry(term.iter().map(|&factor| cell.levels().level_index(factor)).collect())
            .or_insert(next_class)
    };
    cells.iter().map(classify).collect()
}

/// Returns each term's proportion of the sum of squares of `values`, or `None` if they do not vary.
///
/// In a balanced design, a term's effects are the class means of the residuals of the earlier terms.
fn decompose_variance(mut values: Vec<f64>, term_classes: &[Vec<u32>]) -> Option<Vec<f64>> {
    let count = values.len() as f64;
    let uncentred_total = values.iter().map(|value| value * value).sum::<f64>();
    let mean = values.iter().sum::<f64>() / count;
    for value in &mut values {
        *value -= mean;
    }
    let total = values.iter().map(|value| value * value).sum::<f64>();
    if !(total.is_finite() && total > ROUNDING_TOLERANCE * ROUNDING_TOLERANCE * uncentred_total) {
        return None;
    }
    let mut proportions = Vec::new();
    for class_indices in term_classes {
        let mut sums: BTreeMap<u32, f64> = BTreeMap::new();
        for (&class, value) in class_indices.iter().zip(&values) {
            *sums.entry(class).or_default() += value;
        }
        let class_size = count / sums.len() as f64;
        for (class, value) in class_indices.iter().zip(&mut values) {
            *value -= sums[class] / class_size;
        }
        let proportion = sums.values().map(|sum| sum * sum / class_size).sum::<f64>() / total;
        proportions.push(if proportion < ROUNDING_TOLERANCE { 0.0 } else { proportion.min(1.0) });
    }
    Some(proportions)
}
