//! Specification search: adding the parameters that minimise a penalised test statistic.

mod criterion;
mod moves;
mod report;
mod result;
mod space;
mod strategy;
mod syntax;

pub use criterion::Criterion;
pub use result::{Addition, SearchResult, SearchStep, SearchedModel};
pub use strategy::Strategy;

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::validation::{DataSplit, HeldOutScore, ScoreAccumulator};
use super::{CandidateKind, Validation};
use crate::analysis::{Analysis, Prepared};
use crate::base::error::{Error, Result};
use crate::base::parallel::Progress;
use crate::base::rng::create_rng;
use crate::data::Data;
use crate::model::spec::Term;
use moves::Move;
use space::SearchSpace;
use strategy::{SearchPath, Searcher};

/// A search for the parameters that a model lacks.
///
/// By default it is a forward search over all cross-loadings and residual covariances under the Bonferroni
/// criterion. With raw data it is then rerun in each of five folds, to measure how well its result predicts new rows.
/// The analysis's seed determines the folds and the ant colony's draws. Results do not depend on the thread count.
///
/// ```
/// use esem::search::{Search, Strategy};
/// use esem::{Analysis, Data, Spec};
///
/// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let found = Search::new(Analysis::new(spec)).strategy(Strategy::Tabu).run(&data)?;
/// assert_eq!(found.chosen.added[0].to_string(), "visual =~ x9");
/// println!("{found}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Search {
    analysis: Analysis,
    strategy: Strategy,
    criterion: Criterion,
    steps: Option<usize>,
    kinds: Vec<CandidateKind>,
    terms: Vec<Term>,
    across_groups: bool,
    is_screened: bool,
    validation: ValidationMode,
}

#[derive(Debug, Clone)]
enum ValidationMode {
    /// With the default folds, if the data have rows.
    IfPossible,
    Never,
    By(Validation),
}

/// The progress of the search on all rows and of those on each training part.
struct ProgressTracker<'a> {
    progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    /// The expected number of steps of each search.
    step_count: usize,
    search_count: usize,
    is_stopped: bool,
}

impl ProgressTracker<'_> {
    /// Reports that `step` of `search` is about to start, and returns whether to continue.
    fn report_step(&mut self, search: usize, step: usize) -> bool {
        let done = search * self.step_count + step.min(self.step_count - 1);
        let total = self.search_count * self.step_count;
        self.is_stopped = self.is_stopped || (self.progress)(Progress { done, total }).is_break();
        !self.is_stopped
    }
}

impl Search {
    /// Creates a search that starts from the model of `analysis`, and fits every model with its options.
    pub fn new(analysis: Analysis) -> Self {
        Self {
            analysis,
            strategy: Strategy::default(),
            criterion: Criterion::default(),
            steps: None,
            kinds: vec![CandidateKind::Loadings, CandidateKind::ResidualCovariances],
            terms: Vec::new(),
            across_groups: false,
            is_screened: true,
            validation: ValidationMode::IfPossible,
        }
    }

    /// Sets the search algorithm.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// Sets the criterion to minimise.
    pub fn criterion(self, criterion: Criterion) -> Self {
        Self { criterion, ..self }
    }

    /// Sets the iterations of tabu search, or the maximum number of ant-colony rounds. Forward search takes this many
    /// steps regardless of the criterion, unless no admissible step is left.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps: Some(steps), ..self }
    }

    /// Sets the kinds of parameter that may be freed.
    pub fn kinds(self, kinds: impl IntoIterator<Item = CandidateKind>) -> Self {
        Self { kinds: kinds.into_iter().collect(), terms: Vec::new(), ..self }
    }

    /// Restricts the candidates to these parameters, instead of whole kinds. A parameter of an exploratory factor is
    /// freed together with those of the block's other factors.
    pub fn candidates(self, terms: impl IntoIterator<Item = Term>) -> Self {
        Self { kinds: Vec::new(), terms: terms.into_iter().collect(), ..self }
    }

    /// Frees each candidate in all groups at once, with a value in each, and not group by group.
    pub fn across_groups(self) -> Self {
        Self { across_groups: true, ..self }
    }

    /// Lets every step consider all candidates, and not just the 16 with the best score tests.
    pub fn unscreened(self) -> Self {
        Self { is_screened: false, ..self }
    }

    /// Sets the rows that are held out. The search is rerun on each training part.
    pub fn validation(self, validation: Validation) -> Self {
        Self { validation: ValidationMode::By(validation), ..self }
    }

    /// Searches all rows, without validation on held-out rows.
    pub fn without_validation(self) -> Self {
        Self { validation: ValidationMode::Never, ..self }
    }

    /// Runs the search.
    ///
    /// # Errors
    /// If the first model cannot be fitted or does not converge, or a listed candidate cannot be freed.
    pub fn run(&self, data: &Data) -> Result<SearchResult> {
        self.run_with(data, |_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), and calls `progress` before each step. `Break` returns the result so far, marked
    /// partial.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn run_with(&self, data: &Data, mut progress: impl FnMut(Progress) -> ControlFlow<()>) -> Result<SearchResult> {
        Error::check_limit("steps of a search", self.steps.unwrap_or(0), crate::base::limits::STARTS)?;
        self.analysis.require_one_level("a specification search")?;
        let prepared = Prepared::new(self.analysis.clone(), data)?;
        let data_split = match &self.validation {
            ValidationMode::By(validation) => Some(validation.split_rows(&prepared, data)?),
            // A group with fewer rows than folds leaves the search itself possible.
            ValidationMode::IfPossible => Validation::default().split_rows(&prepared, data).ok(),
            ValidationMode::Never => None,
        };
        let initial_fit = prepared.fit()?;
        let parameter_table = &initial_fit.solution()?.table;
        let moves = self.list_moves(parameter_table)?;
        let mut space = SearchSpace::new(&initial_fit, &moves, self.criterion)?;
        self.validate_terms(parameter_table, space.usable.iter().map(|&k| &moves[k]))?;

        let search_count = 1 + data_split.as_ref().map_or(0, DataSplit::count);
        let step_count = self.steps.unwrap_or(self.strategy.estimate_step_count()).max(1);
        let mut tracker = ProgressTracker { progress: &mut progress, step_count, search_count, is_stopped: false };
        let path = self.search_space(&mut space, 0, &mut tracker)?;
        let ordered_moves = path.list_chosen_moves();
        let fit = if ordered_moves.is_empty() {
            initial_fit.clone()
        } else {
            syntax::fit_chosen_model(&prepared, &space, path.chosen(), &ordered_moves)?
        };
        let mut result = SearchResult::new(self, parameter_table, &space, &path, fit);

        if let Some(data_split) = data_split {
            let mut accumulator = ScoreAccumulator::new(data_split.measure(), data_split.count(), 2);
            let mut selection_counts = vec![0; moves.len()];
            for fold in 0..data_split.count() {
                let result = self.search_training_part(&data_split, fold, &moves, &mut tracker);
                if tracker.is_stopped {
                    break;
                }
                if let Ok((selected_moves, _)) = &result {
                    for &k in selected_moves {
                        selection_counts[k] += 1;
                    }
                }
                accumulator.add(fold, result.map(|(_, scores)| scores));
            }
            result.validation = Some(accumulator.finish(["First model", "After the search"]));
            let repeat_per_parameter =
                |&k: &usize| std::iter::repeat_n(selection_counts[k], moves[k].candidate.entries.len());
            result.recurrences = ordered_moves.iter().flat_map(repeat_per_parameter).collect();
        }
        result.partial = tracker.is_stopped;
        tracker.report_step(search_count, 0);
        Ok(result)
    }

    /// Runs the strategy on `space`. `search_index` is 0 for the search of all rows.
    fn search_space(
        &self,
        space: &mut SearchSpace,
        search_index: usize,
        tracker: &mut ProgressTracker,
    ) -> Result<SearchPath> {
        let mut steps = 0..;
        let mut should_continue = || tracker.report_step(search_index, steps.next().unwrap_or(0));
        let rng = create_rng(self.analysis.settings.seed, b"ant-walk", 0, search_index as u64);
        let mut searcher = Searcher {
            space,
            is_screened: self.is_screened,
            should_continue: &mut should_continue,
            rankings: HashMap::new(),
        };
        searcher.run(self.strategy, self.steps, rng)
    }

    /// Searches one fold's training rows. Returns the selected moves, and the held-out scores of the initial and final models.
    fn search_training_part(
        &self,
        data_split: &DataSplit,
        fold: usize,
        moves: &[Move],
        tracker: &mut ProgressTracker,
    ) -> Result<(Vec<usize>, Vec<HeldOutScore>)> {
        let training = data_split.prepare_training(fold)?;
        let initial_fit = training.fit()?;
        let mut space = SearchSpace::new(&initial_fit, moves, self.criterion)?;
        let path = self.search_space(&mut space, 1 + fold, tracker)?;
        let score = |model| data_split.score_held_out(fold, &training, space.compute_implied_moments(model).as_deref());
        Ok((path.chosen().state.clone(), vec![score(&space.start)?, score(path.chosen())?]))
    }
}
