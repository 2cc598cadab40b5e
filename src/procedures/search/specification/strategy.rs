//! The search algorithms: forward, tabu, ant colony and all subsets.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::space::{FittedState, SearchSpace, State};
use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;

/// How many additions, ranked by their score tests, a step of tabu search or a round of ants considers.
const SHORTLIST_LENGTH: usize = 16;
/// How many a forward step fits at a time. The first that is admissible is taken, and the rest are runners-up.
const FORWARD_BATCH_SIZE: usize = 3;
const TABU_ITERATIONS: usize = 30;
/// The number of iterations for which a toggled move may not be toggled again.
const TABU_TENURE: usize = 5;
const ANT_COUNT: usize = 20;
/// The proportion of a pheromone weight that remains after a round.
const PHEROMONE_PERSISTENCE: f64 = 0.9;
/// The minimum probability that an ant makes the choice with the lower pheromone weight.
const MIN_EXPLORATION_PROBABILITY: f64 = 0.05;
/// The number of rounds without improvement after which the ant colony stops.
const MAX_STALLED_ROUNDS: usize = 50;
/// The maximum number of candidates in a search of all subsets.
const MAX_SUBSET_CANDIDATES: usize = 16;
const SUBSET_BATCH_SIZE: usize = 256;

/// The algorithm of a specification search.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Strategy {
    /// Frees the parameter with the largest modification index and refits, for as long as the criterion falls.
    #[default]
    Forward,
    /// Frees or fixes one parameter at a time, even if that is worse, and does not undo the last five moves
    /// (Marcoulides, Drezner and Schumacker, 1998).
    Tabu,
    /// Draws 20 models per round, with probabilities that shift towards the best model so far.
    AntColony,
    /// The ant colony, with a tabu search from each round's best model.
    Hybrid,
    /// Fits every subset of up to 16 candidates.
    AllSubsets,
}

const STRATEGY_NAMES: [(Strategy, &str); 5] = [
    (Strategy::Forward, "forward"),
    (Strategy::Tabu, "tabu"),
    (Strategy::AntColony, "ant-colony"),
    (Strategy::Hybrid, "hybrid"),
    (Strategy::AllSubsets, "all-subsets"),
];

crate::base::named_enum::impl_named_enum!(Strategy, "search method", STRATEGY_NAMES);

impl Strategy {
    /// The approximate number of steps if none is specified, for progress reports.
    pub(super) fn estimate_step_count(self) -> usize {
        match self {
            Self::Forward => 10,
            Self::Tabu => TABU_ITERATIONS,
            Self::AntColony | Self::Hybrid => 2 * MAX_STALLED_ROUNDS,
            Self::AllSubsets => (1 << MAX_SUBSET_CANDIDATES) / SUBSET_BATCH_SIZE,
        }
    }
}

/// The models that a search visited, starting with the initial one, and the index of the chosen model.
pub(super) struct SearchPath {
    pub models: Vec<Arc<FittedState>>,
    chosen: usize,
}

impl SearchPath {
    fn new(start: &Arc<FittedState>) -> Self {
        Self { models: vec![Arc::clone(start)], chosen: 0 }
    }

    pub fn chosen(&self) -> &Arc<FittedState> {
        &self.models[self.chosen]
    }

    /// The index of the chosen model in the path.
    pub fn selected_index(&self) -> usize {
        self.chosen
    }

    /// The chosen model's moves, in the order in which they were last made.
    pub fn list_chosen_moves(&self) -> Vec<usize> {
        let mut order = self.chosen().state.clone();
        order.sort_by_key(|k| self.models[..self.chosen].iter().rposition(|model| !model.state.contains(k)));
        order
    }

    fn choose(&mut self, model: Arc<FittedState>) {
        self.chosen = self.models.len();
        self.models.push(model);
    }

    /// Chooses `model` if it is the best so far, and returns whether it is.
    fn select_if_better(&mut self, model: &Arc<FittedState>) -> bool {
        let is_best = model.is_better_than(self.chosen());
        if is_best {
            self.choose(Arc::clone(model));
        }
        is_best
    }
}

/// Runs a [`Strategy`] on a search space.
pub(super) struct Searcher<'a, 'b> {
    pub space: &'a mut SearchSpace<'b>,
    /// Whether each step considers only the moves with the best score tests.
    pub is_screened: bool,
    /// Called before each step.
    pub should_continue: &'a mut dyn FnMut() -> bool,
    /// The best-ranked additions to each state that was screened.
    pub rankings: HashMap<State, Vec<usize>>,
}

impl Searcher<'_, '_> {
    pub fn run(&mut self, strategy: Strategy, steps: Option<usize>, rng: ReplicationRng) -> Result<SearchPath> {
        let start = Arc::clone(&self.space.start);
        Ok(match strategy {
            Strategy::Forward => self.run_forward(steps),
            Strategy::Tabu => self.run_tabu(&start, steps.unwrap_or(TABU_ITERATIONS), true),
            Strategy::AntColony | Strategy::Hybrid => self.run_ant_colony(steps, strategy == Strategy::Hybrid, rng),
            Strategy::AllSubsets => self.run_all_subsets()?,
        })
    }

    /// If `steps` is specified, takes that many steps whether or not they lower the criterion.
    fn run_forward(&mut self, steps: Option<usize>) -> SearchPath {
        let mut path = SearchPath::new(&self.space.start);
        while steps.is_none_or(|steps| path.chosen < steps) && (self.should_continue)() {
            let current = Arc::clone(path.chosen());
            let ranked = self.space.rank_moves(&current, true);
            // A score test can underestimate the gain, so the first batch is fitted even if no gain is predicted.
            let batches = ranked.chunks(FORWARD_BATCH_SIZE).enumerate();
            let mut batches = batches.take_while(|(number, batch)| *number == 0 || steps.is_some() || batch[0].1 > 0.0);
            let next = batches.find_map(|(_, batch)| {
                let states: Vec<State> = batch.iter().map(|&(k, _)| current.toggle_move(k)).collect();
                self.space.fit_states(&states, &current).into_iter().next()
            });
            match next {
                Some(next) if steps.is_some() || next.is_better_than(&current) => path.choose(next),
                _ => break,
            }
        }
        path
    }

    fn run_tabu(&mut self, start: &Arc<FittedState>, iterations: usize, reports_progress: bool) -> SearchPath {
        let mut path = SearchPath::new(start);
        let mut current = Arc::clone(start);
        let mut tabu = VecDeque::new();
        for _ in 0..iterations {
            if reports_progress && !(self.should_continue)() {
                break;
            }
            let additions: Vec<usize> =
                self.list_additions(&current).into_iter().filter(|k| !tabu.contains(k)).collect();
            let (shortlisted_moves, fallback_moves) = additions.split_at(self.count_shortlisted(additions.len()));
            let removals = current.state.iter().filter(|k| !tabu.contains(k));
            let toggled_moves: Vec<usize> = removals.chain(shortlisted_moves).copied().collect();
            let next = [&toggled_moves[..], fallback_moves].into_iter().find_map(|toggled_moves| {
                let states: Vec<State> = toggled_moves.iter().map(|&k| current.toggle_move(k)).collect();
                select_best(self.space.fit_states(&states, &current))
            });
            let Some(next) = next else { break };
            if path.select_if_better(&next) {
                tabu.clear();
            } else {
                let mut moves_of_both_states = current.state.iter().chain(&next.state);
                tabu.extend(moves_of_both_states.find(|k| current.state.contains(k) != next.state.contains(k)));
                tabu.drain(..tabu.len().saturating_sub(TABU_TENURE));
                path.models.push(Arc::clone(&next));
            }
            current = next;
        }
        path
    }

    /// Ants choose only among the best model's moves and the shortlist at that model. With a probability of 0.5 for
    /// each of hundreds of candidates, no ant's model would be identified.
    fn run_ant_colony(&mut self, rounds: Option<usize>, is_hybrid: bool, mut rng: ReplicationRng) -> SearchPath {
        let mut path = SearchPath::new(&self.space.start);
        let mut weights = vec![[1.0, 1.0]; self.space.moves.len()];
        let mut refined = BTreeSet::new();
        let mut stalled_rounds = 0;
        for _ in 0..rounds.unwrap_or(usize::MAX) {
            if stalled_rounds == MAX_STALLED_ROUNDS || !(self.should_continue)() {
                break;
            }
            let best_so_far = Arc::clone(path.chosen());
            let mut candidate_moves = self.list_additions(&best_so_far);
            candidate_moves.truncate(self.count_shortlisted(candidate_moves.len()));
            candidate_moves.extend(&best_so_far.state);
            candidate_moves.sort_unstable();
            let get_probability = |k: usize| {
                let [fixed, free]: [f64; 2] = weights[k];
                (free / (fixed + free)).clamp(MIN_EXPLORATION_PROBABILITY, 1.0 - MIN_EXPLORATION_PROBABILITY)
            };
            let sampled_states: Vec<State> = (0..ANT_COUNT)
                .map(|_| candidate_moves.iter().copied().filter(|&k| rng.random_bool(get_probability(k))).collect())
                .collect();
            let mut best = select_best(self.space.fit_states(&sampled_states, &best_so_far));
            if is_hybrid
                && let Some(start) = &best
                && refined.insert(start.state.clone())
            {
                best = Some(Arc::clone(self.run_tabu(start, TABU_ITERATIONS, false).chosen()));
            }
            stalled_rounds = if best.is_some_and(|best| path.select_if_better(&best)) { 0 } else { stalled_rounds + 1 };
            for (k, weights) in weights.iter_mut().enumerate() {
                *weights = weights.map(|weight| weight * PHEROMONE_PERSISTENCE);
                weights[usize::from(path.chosen().state.contains(&k))] += 1.0;
            }
        }
        path
    }

    fn run_all_subsets(&mut self) -> Result<SearchPath> {
        let usable = self.space.usable.clone();
        let start = Arc::clone(&self.space.start);
        Error::check_limit("candidates for a search of all subsets", usable.len(), MAX_SUBSET_CANDIDATES)?;
        let subset = |bits: usize| (0..usable.len()).filter(|k| bits >> k & 1 == 1).map(|k| usable[k]).collect();
        let states: Vec<State> = (0..1 << usable.len()).map(subset).collect();
        let batches = states.chunks(SUBSET_BATCH_SIZE).take_while(|_| (self.should_continue)());
        let best = select_best(batches.flat_map(|batch| self.space.fit_states(batch, &start)));
        let mut path = SearchPath::new(&start);
        if let Some(best) = best {
            path.select_if_better(&best);
        }
        Ok(path)
    }

    /// Returns the moves to consider adding to `model`, ranked by their score tests if the search is screened.
    fn list_additions(&mut self, model: &FittedState) -> Vec<usize> {
        let space = &*self.space;
        if !self.is_screened || space.usable.len() <= SHORTLIST_LENGTH {
            return space.usable.iter().copied().filter(|k| !model.state.contains(k)).collect();
        }
        // The moves beyond the shortlist replace those that are tabu or rejected.
        let rank = || space.rank_moves(model, false).into_iter().take(4 * SHORTLIST_LENGTH).map(|(k, _)| k).collect();
        self.rankings.entry(model.state.clone()).or_insert_with(rank).clone()
    }

    fn count_shortlisted(&self, addition_count: usize) -> usize {
        if self.is_screened { addition_count.min(SHORTLIST_LENGTH) } else { addition_count }
    }
}

/// Returns the model with the lowest criterion, or the first of several that are tied.
fn select_best(models: impl IntoIterator<Item = Arc<FittedState>>) -> Option<Arc<FittedState>> {
    models.into_iter().reduce(|best, model| if model.is_better_than(&best) { model } else { best })
}
