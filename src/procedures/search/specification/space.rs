//! The search space of a specification search: the models that result from freeing candidate parameters, each fitted
//! at most once. A `Move` frees one candidate, and T is the chi-square test statistic.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use super::Criterion;
use super::moves::Move;
use crate::analysis::{Fit, Prepared};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::base::parallel::collect_jobs;
use crate::estimation::inference::{Correction, ScoreTest, ScoreTester};
use crate::estimation::{Discrepancy, Fitter, OptimizerOptions};
use crate::model::RamModel;
use crate::model::parameter_table::{ParameterTable, Solution};
use crate::moments::Moments;

/// Criteria that differ by less than this are tied, as those of equivalent models are up to rounding.
const CRITERION_TOLERANCE: f64 = 1e-5;

/// A model of the search space, as the indices of its moves in ascending order.
pub(super) type State = Vec<usize>;

/// A state with its fit.
pub(super) struct FittedState {
    pub state: State,
    /// The first model's parameters, then those of each move.
    theta: Vec<f64>,
    pub statistic: f64,
    pub df: usize,
    pub criterion: f64,
}

/// The search space of one set of samples, with a cache of the fitted models.
pub(super) struct SearchSpace<'a> {
    pub moves: &'a [Move],
    /// The moves that would be identified in the first model.
    pub usable: Vec<usize>,
    pub start: Arc<FittedState>,
    /// `None` for a state that is unconverged, unidentified or inadmissible.
    pub fitted: BTreeMap<State, Option<Arc<FittedState>>>,
    /// The increase in the criterion for each usable move.
    penalties: Vec<f64>,
    /// The divisor of the test statistic in the criterion.
    scaling: f64,
    /// The value that each move's generalised score test must exceed, which is its penalty before scaling.
    thresholds: Vec<f64>,
    prepared: Prepared,
    solution: &'a Solution,
    /// A pool of discrepancy functions that are bound to the samples and not in use.
    pool: Mutex<Vec<Discrepancy>>,
}

impl<'a> SearchSpace<'a> {
    /// Creates the space whose initial model is `fit`.
    ///
    /// If T needs scaling, a candidate's contribution to it has the mean c instead of 1. Its penalty is multiplied by
    /// c, as in the composite-likelihood BIC of Gao and Song (2010), with c taken from its score test at `fit`.
    pub fn new(fit: &'a Fit, moves: &'a [Move], criterion: Criterion) -> Result<Self> {
        let test =
            fit.statistics().ok_or_else(|| Error::not_converged("the initial model", "a specification search"))?.test;
        let tests =
            fit.compute_score_tests(&moves.iter().map(|search_move| &search_move.releases).collect::<Vec<_>>())?;
        let usable: Vec<usize> = (0..moves.len())
            .filter(|&k| tests[k].df == moves[k].releases.len() && tests[k].uncorrected_mean > 0.0)
            .collect();
        let compute_scaling_factor = |test: &ScoreTest| test.uncorrected_mean / test.df as f64;
        let scaling_factors = usable.iter().map(|&k| compute_scaling_factor(&tests[k]));
        let scaling = if usable.is_empty() { 1.0 } else { scaling_factors.sum::<f64>() / usable.len() as f64 };

        let mut penalty_by_df = HashMap::new();
        let mut get_penalty = |df: usize| {
            *penalty_by_df.entry(df).or_insert_with(|| criterion.compute_penalty(df, fit.n(), usable.len()))
        };
        let thresholds: Vec<f64> = moves.iter().map(|search_move| get_penalty(search_move.releases.len())).collect();
        let penalties = thresholds
            .iter()
            .zip(&tests)
            .map(|(threshold, test)| threshold * compute_scaling_factor(test) / scaling)
            .collect();
        let start = Arc::new(FittedState {
            state: State::new(),
            theta: fit.theta().to_vec(),
            statistic: test.statistic,
            df: test.df,
            criterion: test.statistic / scaling - test.df as f64 * get_penalty(1),
        });
        Ok(Self {
            fitted: BTreeMap::from([(State::new(), Some(Arc::clone(&start)))]),
            prepared: fit.prepared()?,
            solution: fit.solution()?,
            pool: Mutex::default(),
            moves,
            usable,
            start,
            penalties,
            scaling,
            thresholds,
        })
    }

    /// Returns the fits of the `states` that are not rejected, in order. New fits start from `neighbour`'s estimates.
    pub fn fit_states(&mut self, states: &[State], neighbour: &FittedState) -> Vec<Arc<FittedState>> {
        let unfitted: BTreeSet<&State> = states.iter().filter(|&state| !self.fitted.contains_key(state)).collect();
        let unfitted: Vec<&State> = unfitted.into_iter().collect();
        let job = |(): &mut (), index: usize| self.fit_state(unfitted[index], neighbour).map(Arc::new);
        let (fits, _) = collect_jobs(unfitted.len(), || (), job, &mut |_| ControlFlow::Continue(()));
        self.fitted.extend(unfitted.into_iter().cloned().zip(fits));
        states.iter().filter_map(|state| self.fitted[state].clone()).collect()
    }

    /// Returns the moves that could be added to `model`, each with the decrease in the criterion that its score test
    /// predicts, largest first. With `generalised`, the tests are those of the modification indices.
    pub fn rank_moves(&self, model: &FittedState, generalised: bool) -> Vec<(usize, f64)> {
        let remaining: Vec<usize> = self.usable.iter().copied().filter(|k| !model.state.contains(k)).collect();
        let releases: Vec<_> = remaining.iter().map(|&k| &self.moves[k].releases).collect();
        let correction = if generalised { self.prepared.analysis.correction() } else { Correction::None };
        let tests = self.with_fitter(&model.state, model, |fitter, discrepancy| {
            let samples = self.prepared.samples();
            fitter.compute_mean_discrepancy(discrepancy, samples).ok()?;
            ScoreTester::new(fitter, discrepancy, samples, correction).ok()?.test_candidates(&releases).ok()
        });
        let gain = |k: usize, test: &ScoreTest| {
            if generalised {
                test.statistic - self.thresholds[k]
            } else {
                test.uncorrected / self.scaling - self.penalties[k]
            }
        };
        let mut gains: Vec<(usize, f64)> = remaining
            .into_iter()
            .zip(tests.iter().flatten())
            .filter(|(k, test)| test.df == self.moves[*k].releases.len())
            .map(|(k, test)| (k, gain(k, test)))
            .collect();
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains
    }

    /// Computes each group's implied moments under `model`.
    pub fn compute_implied_moments(&self, model: &FittedState) -> Option<Vec<Moments>> {
        self.with_fitter(&model.state, model, |fitter, discrepancy| {
            fitter.compute_mean_discrepancy(discrepancy, self.prepared.samples()).ok().map(|_| fitter.implied.clone())
        })
    }

    /// The parameter table of a state.
    pub fn build_parameter_table(&self, state: &[usize]) -> ParameterTable {
        let mut parameter_table = ParameterTable::clone(&self.solution.table);
        let mut row_indices = parameter_table.index_rows_by_entry();
        for search_move in state.iter().map(|&k| &self.moves[k]) {
            for &(group, entry) in &search_move.releases {
                let row = parameter_table.get_or_insert_row(&mut row_indices, entry, search_move.candidate.op());
                parameter_table.groups[group][row].value =
                    parameter_table.add_parameter(entry, search_move.candidate.op(), group);
            }
        }
        parameter_table
    }

    /// The estimates of `neighbour` as parameters of `state`, with zero for those that it lacks.
    pub fn transfer_estimates(&self, state: &[usize], neighbour: &FittedState) -> Vec<f64> {
        let size = |k: &usize| self.moves[*k].releases.len();
        let (first, added) = neighbour.theta.split_at(self.start.theta.len());
        let mut theta = first.to_vec();
        for k in state {
            match neighbour.state.binary_search(k) {
                Ok(position) => theta.extend(&added[neighbour.state[..position].iter().map(size).sum()..][..size(k)]),
                Err(_) => theta.resize(theta.len() + size(k), 0.0),
            }
        }
        theta
    }

    /// Runs `operation` on the model of `state`, set to the estimates of `neighbour`.
    fn with_fitter<T>(
        &self,
        state: &[usize],
        neighbour: &FittedState,
        operation: impl FnOnce(&mut Fitter, &mut Discrepancy) -> Option<T>,
    ) -> Option<T> {
        let lock_pool = || self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        let pooled = lock_pool().pop();
        let mut discrepancy = pooled.or_else(|| {
            let mut discrepancy = self.prepared.workspace().discrepancy;
            discrepancy.bind(self.prepared.samples()).ok().map(|()| discrepancy)
        })?;
        let mut fitter = Fitter::new(Box::new(RamModel::new(Arc::new(self.build_parameter_table(state)))));
        fitter.model.bind(self.prepared.samples());
        fitter.theta = self.transfer_estimates(state, neighbour);
        let result = operation(&mut fitter, &mut discrepancy);
        lock_pool().push(discrepancy);
        result
    }

    fn fit_state(&self, state: &State, neighbour: &FittedState) -> Option<FittedState> {
        let df = self.start.df.checked_sub(state.iter().map(|&k| self.moves[k].releases.len()).sum())?;
        let samples = self.prepared.samples();
        // If the warm start fails, one attempt from the model's default start values follows.
        let options =
            OptimizerOptions { attempts: 1, ..OptimizerOptions::quick(1, self.prepared.analysis.settings.seed) };
        self.with_fitter(state, neighbour, |fitter, discrepancy| {
            fitter.warm_start = fitter.create_warm_start(discrepancy, samples).map(Arc::new);
            if !fitter.fit(discrepancy, samples, options).ok()?.converged {
                return None;
            }
            let solution = Solution {
                table: Arc::clone(fitter.model.parameter_table()?),
                theta: fitter.theta.clone(),
                covariates: self.solution.covariates.clone(),
            };
            if solution.check_admissibility().iter().any(Diagnostic::is_inadmissible) {
                return None;
            }
            fitter.information.compute_approximate(fitter.model.as_mut(), discrepancy, samples, &fitter.theta).ok()?;
            let active_set = fitter.find_active_set();
            let identification_constraints = fitter.find_anchors();
            fitter
                .information
                .create_factor()
                .factor_definite(fitter.information.blocks(), &active_set, &identification_constraints)
                .ok()?;

            let statistic = discrepancy.compute_statistic(&fitter.discrepancies);
            let penalty: f64 = state.iter().map(|&k| self.penalties[k]).sum();
            let criterion = self.start.criterion + (statistic - self.start.statistic) / self.scaling + penalty;
            Some(FittedState { state: state.clone(), theta: solution.theta, statistic, df, criterion })
        })
    }
}

impl FittedState {
    /// Returns the state with the move `move_index` added or removed.
    pub fn toggle_move(&self, move_index: usize) -> State {
        let mut state = self.state.clone();
        match state.binary_search(&move_index) {
            Ok(position) => drop(state.remove(position)),
            Err(position) => state.insert(position, move_index),
        }
        state
    }

    /// Whether the criterion is lower than that of `other` by more than rounding error.
    pub fn is_better_than(&self, other: &Self) -> bool {
        self.criterion < other.criterion - CRITERION_TOLERANCE
    }
}
