//! The result of a specification search.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::moves::Move;
use super::space::{FittedState, SearchSpace};
use super::strategy::SearchPath;
use super::{Criterion, Search, Strategy};
use crate::analysis::Fit;
use crate::model::parameter_table::ParameterTable;
use crate::model::spec::{Spec, Term};
use crate::procedures::search::Validated;

const MAX_RUNNERS_UP: usize = 5;

/// A parameter that a search adds to the initial model.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Addition {
    /// The parameter.
    pub term: Term,
    /// The index of its group, from 0, or `None` if it is freed in every group that there is.
    pub group: Option<usize>,
    /// That group's label.
    pub group_label: Option<String>,
}

fn list_additions(search_move: &Move, parameter_table: &ParameterTable) -> Vec<Addition> {
    let group = (search_move.groups.len() < parameter_table.groups.len()).then_some(search_move.groups.start);
    let group_label = group.and_then(|group| parameter_table.group_labels[group].clone());
    let terms = search_move.candidate.terms(parameter_table).into_iter();
    terms.map(|term| Addition { term, group, group_label: group_label.clone() }).collect()
}

impl fmt::Display for Addition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group_label {
            Some(label) => f.pad(&format!("{} in group {label}", self.term)),
            None => self.term.fmt(f),
        }
    }
}

/// A model that a search fitted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchedModel {
    /// The parameters that it adds to the initial model.
    pub added: Vec<Addition>,
    /// The test statistic, unscaled.
    pub chisq: f64,
    /// The degrees of freedom.
    pub df: usize,
    /// The value of the [`Criterion`]. Lower is better.
    pub criterion: f64,
}

/// A move along the path of a search, and the fit that it led to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchStep {
    /// The parameters that it freed.
    pub freed: Vec<Addition>,
    /// The parameters that it fixed at zero again.
    pub fixed: Vec<Addition>,
    /// The test statistic, unscaled.
    pub chisq: f64,
    /// The degrees of freedom.
    pub df: usize,
    /// The value of the [`Criterion`].
    pub criterion: f64,
}

/// The outcome of a [`Search`]. It prints as a report.
///
/// Everything but the validation comes from all rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchResult {
    /// The search algorithm.
    pub strategy: Strategy,
    /// The criterion that was minimised.
    pub criterion: Criterion,
    /// The number of candidates.
    pub candidates: usize,
    /// The number of fitted models, including the initial one.
    pub fitted: usize,
    /// The number of fitted models that were rejected as unconverged, unidentified or inadmissible.
    pub rejected: usize,
    /// The first model, then each move of a forward or tabu search, or each new best model of the others.
    pub path: Vec<SearchStep>,
    /// The index in `path` of the chosen model.
    pub chosen_step: usize,
    /// The chosen model, with its additions in the order in which they were freed.
    pub chosen: SearchedModel,
    /// The best five of the other models that were fitted.
    pub runners_up: Vec<SearchedModel>,
    /// The chosen model's fit. Its p-values and standard errors ignore the search, so they are not valid.
    pub fit: Fit,
    /// How well the first model, and the one that the search chose in each training part, predict held-out rows.
    pub validation: Option<Validated>,
    /// For each of the chosen model's additions, the training parts that chose it too. Empty without validation.
    pub recurrences: Vec<usize>,
    /// Whether the run was stopped before its end.
    pub partial: bool,
}

impl SearchResult {
    /// The warning that must accompany the chosen model's tests.
    pub const CAVEAT: &str = "P-values, standard errors and fit indices after a search are not valid: the same data \
        chose the model. Keep only parameters that have a meaning, report the search, and test the model on new data.";

    pub(super) fn new(
        search: &Search,
        parameter_table: &ParameterTable,
        space: &SearchSpace,
        search_path: &SearchPath,
        fit: Fit,
    ) -> Self {
        let additions = |moves: &[usize], except: &[usize]| -> Vec<Addition> {
            moves
                .iter()
                .filter(|k| !except.contains(k))
                .flat_map(|&k| list_additions(&space.moves[k], parameter_table))
                .collect()
        };
        let describe = |model: &FittedState, order: &[usize]| SearchedModel {
            added: additions(order, &[]),
            chisq: model.statistic,
            df: model.df,
            criterion: model.criterion,
        };
        let steps = search_path.models.iter().enumerate().map(|(position, model)| {
            let previous_state = &search_path.models[position.saturating_sub(1)].state;
            SearchStep {
                freed: additions(&model.state, previous_state),
                fixed: additions(previous_state, &model.state),
                chisq: model.statistic,
                df: model.df,
                criterion: model.criterion,
            }
        });
        let mut unselected_models: Vec<_> =
            space.fitted.values().flatten().filter(|model| model.state != search_path.chosen().state).collect();
        unselected_models.sort_by(|a, b| a.criterion.total_cmp(&b.criterion));
        Self {
            strategy: search.strategy,
            criterion: search.criterion,
            candidates: space.usable.len(),
            fitted: space.fitted.len(),
            rejected: space.fitted.values().filter(|model| model.is_none()).count(),
            path: steps.collect(),
            chosen_step: search_path.selected_index(),
            chosen: describe(search_path.chosen(), &search_path.list_chosen_moves()),
            runners_up: unselected_models
                .into_iter()
                .take(MAX_RUNNERS_UP)
                .map(|model| describe(model, &model.state))
                .collect(),
            fit,
            validation: None,
            recurrences: Vec::new(),
            partial: false,
        }
    }

    /// The chosen model in lavaan syntax, to be fitted with the options of the first.
    pub fn syntax(&self) -> String {
        self.fit.spec().map_or_default(Spec::to_string)
    }
}
