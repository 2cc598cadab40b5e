//! The multi-start search for the global minimum: coarse descent from random starts, then refinement of the distinct minima.

use nalgebra::DMatrix;
use rand_distr::{Distribution, StandardNormal};
use rayon::prelude::*;

use super::ColumnConstraint;
use super::descent::{Endpoint, MAX_INFLATION, descend};
use super::echelon::Echelon;
use super::problem::RotationProblem;
use crate::base::rng::{ReplicationRng, create_rng};

/// The search continues until this many starts have reached the best minimum.
pub(super) const MIN_CONVERGENCE_COUNT: usize = 3;
/// Minima within this fraction of the best value are evidence that a lower one may exist.
const NEAR_BEST_TOLERANCE: f64 = 0.03;
/// The number of starts in each batch after the minimum number.
const EXTRA_BATCH_SIZE: usize = 30;
/// The maximum number of starts, and of minima, in memory at once.
const MAX_BATCH_SIZE: usize = 256;
/// The step-norm tolerance of the first pass, which assigns each start to a local minimum.
const COARSE_STEP_TOLERANCE: f64 = 1e-3;
/// The step-norm tolerance to which a minimum is refined.
const FINE_STEP_TOLERANCE: f64 = 1e-11;
/// The number of minima that are refined and reported.
const MAX_REPORTED_MINIMA: usize = 8;
/// Two end points are the same minimum if each column differs by less than this fraction of its norm.
const SAME_MINIMUM_TOLERANCE: f64 = 0.01;
/// The value of items × factors² from which a batch is run in parallel.
const MIN_PARALLEL_COST: usize = 8_000;
/// The number of starts in one parallel task.
const CHUNK_SIZE: usize = 16;

/// A local minimum, and the number of starts that reached it.
pub(super) struct LocalMinimum {
    pub end: Endpoint,
    pub convergence_count: usize,
    is_refined: bool,
}

pub(super) struct MultiStartResult {
    /// The lowest minima, best first. It is empty if the criterion is not finite at any start.
    pub minima: Vec<LocalMinimum>,
    pub starts: usize,
}

/// Descends from at least `min_starts` random starts, and adds more, up to `max_starts`, while a lower minimum is likely.
pub(super) fn find_local_minima(
    problem: &RotationProblem,
    min_starts: usize,
    max_starts: usize,
    seed: u64,
) -> MultiStartResult {
    if problem.factor_count() == 1 {
        return MultiStartResult { minima: solve_single_factor(problem).into_iter().collect(), starts: 1 };
    }
    let mut rng = create_rng(seed, b"rotation", 0, 0);
    // Starting from the echelon form makes the search independent of the basis of the unrotated loadings.
    let basis = Echelon::from_loadings(&problem.weighted).basis;
    let mut minima = Vec::new();
    let mut starts = 0;
    loop {
        let batch_size = if starts < min_starts {
            (min_starts - starts).min(MAX_BATCH_SIZE)
        } else if !is_explored(&minima, starts) && starts < max_starts {
            (max_starts - starts).min(EXTRA_BATCH_SIZE)
        } else {
            minima.truncate(MAX_REPORTED_MINIMA);
            return MultiStartResult { minima, starts };
        };
        starts += batch_size;
        let batch =
            (0..batch_size).map(|_| &basis * draw_orthogonal_matrix(problem.factor_count(), &mut rng)).collect();
        let mut endpoints = descend_in_parallel(problem, batch, COARSE_STEP_TOLERANCE);
        if problem.constraints.contains(&ColumnConstraint::FixedIndexAndSign) {
            endpoints = descend_in_parallel(
                problem,
                endpoints.into_iter().map(|end| optimise_signs(problem, end).transformation).collect(),
                COARSE_STEP_TOLERANCE,
            );
        }
        minima.extend(endpoints.into_iter().map(|end| LocalMinimum { end, convergence_count: 1, is_refined: false }));
        minima = merge_duplicates(problem, minima);
        while refine_minima(problem, &mut minima) {
            minima = merge_duplicates(problem, minima);
        }
        minima.truncate(MAX_BATCH_SIZE);
    }
}

/// Whether enough starts have reached the best minimum, and a lower one is unlikely to exist.
///
/// After n starts have found w minima, w(n − 1)/(n − w − 2) are expected to exist (Boender and
/// Rinnooy Kan, 1987). That is below w + ½ once n > 2w² + 3w + 2. Only minima near the best count.
fn is_explored(minima: &[LocalMinimum], starts: usize) -> bool {
    let Some(best) = minima.first() else { return false };
    let max_near_value = best.end.value + NEAR_BEST_TOLERANCE * best.end.value.abs();
    let near_count = minima.iter().filter(|minimum| minimum.end.value <= max_near_value).count();
    best.convergence_count >= MIN_CONVERGENCE_COUNT && starts > 2 * near_count * near_count + 3 * near_count + 2
}

/// A single factor cannot be rotated, so only its sign is optimised.
fn solve_single_factor(problem: &RotationProblem) -> Option<LocalMinimum> {
    let unrotated = Endpoint {
        transformation: DMatrix::identity(1, 1),
        value: problem.compute_value(&problem.weighted),
        converged: true,
    };
    let end = optimise_signs(problem, unrotated);
    end.value.is_finite().then_some(LocalMinimum { end, convergence_count: 1, is_refined: true })
}

/// A uniform draw from the orthogonal matrices, reflections included.
fn draw_orthogonal_matrix(size: usize, rng: &mut ReplicationRng) -> DMatrix<f64> {
    Echelon::from_loadings(&DMatrix::from_fn(size, size, |_, _| StandardNormal.sample(rng))).basis
}

fn descend_in_parallel(problem: &RotationProblem, starts: Vec<DMatrix<f64>>, tolerance: f64) -> Vec<Endpoint> {
    if problem.weighted.len() * problem.factor_count() < MIN_PARALLEL_COST || starts.len() <= CHUNK_SIZE {
        return descend(problem, starts, tolerance);
    }
    starts.into_par_iter().chunks(CHUNK_SIZE).flat_map_iter(|chunk| descend(problem, chunk, tolerance)).collect()
}

/// Reflects each signed column if that lowers the criterion. Descent cannot change a sign, and only one in 2ᵐ random
/// starts has the best signs for m columns.
fn optimise_signs(problem: &RotationProblem, end: Endpoint) -> Endpoint {
    let Endpoint { mut transformation, mut value, converged } = end;
    let mut loadings = &problem.weighted * &transformation;
    for factor in
        (0..problem.factor_count()).filter(|&factor| problem.constraints[factor] == ColumnConstraint::FixedIndexAndSign)
    {
        loadings.column_mut(factor).neg_mut();
        let reflected_value = problem.compute_value(&loadings);
        if reflected_value < value {
            value = reflected_value;
            transformation.column_mut(factor).neg_mut();
        } else {
            loadings.column_mut(factor).neg_mut();
        }
    }
    Endpoint { transformation, value, converged }
}

/// Sorts the end points, best first, and merges those that are the same minimum.
fn merge_duplicates(problem: &RotationProblem, mut minima: Vec<LocalMinimum>) -> Vec<LocalMinimum> {
    // A criterion without a lower bound decreases as the factors become collinear. Any true minimum ranks higher.
    let is_collapsed = |end: &Endpoint| !end.converged && end.transformation.norm_squared() > 0.1 * MAX_INFLATION;
    minima.retain(|minimum| minimum.end.value.is_finite());
    minima.sort_by(|a, b| is_collapsed(&a.end).cmp(&is_collapsed(&b.end)).then(a.end.value.total_cmp(&b.end.value)));
    let mut distinct: Vec<LocalMinimum> = Vec::with_capacity(minima.len());
    for minimum in minima {
        let is_same = |known: &&mut LocalMinimum| {
            is_same_minimum(&problem.constraints, &known.end.transformation, &minimum.end.transformation)
        };
        match distinct.iter_mut().rev().find(is_same) {
            Some(known) => known.convergence_count += minimum.convergence_count,
            None => distinct.push(minimum),
        }
    }
    distinct
}

/// Whether two transformations are equal up to the permutations and reflections that `constraints` allow.
fn is_same_minimum(constraints: &[ColumnConstraint], a: &DMatrix<f64>, b: &DMatrix<f64>) -> bool {
    let size = constraints.len();
    a.as_slice().chunks_exact(size).enumerate().all(|(j, a)| {
        b.as_slice().chunks_exact(size).enumerate().any(|(k, b)| {
            if j != k && (constraints[j] != ColumnConstraint::Free || constraints[k] != ColumnConstraint::Free) {
                return false;
            }
            let (sum_of_squares, product) =
                a.iter().zip(b).fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a * a + b * b, sums.1 + a * b));
            let product: f64 =
                if constraints[j] == ColumnConstraint::FixedIndexAndSign { product } else { product.abs() };
            sum_of_squares - 2.0 * product < SAME_MINIMUM_TOLERANCE * SAME_MINIMUM_TOLERANCE * sum_of_squares / 2.0
        })
    })
}

/// Refines those of the reported minima that are still coarse. Returns whether there were any.
fn refine_minima(problem: &RotationProblem, minima: &mut [LocalMinimum]) -> bool {
    let unrefined: Vec<_> = minima.iter_mut().take(MAX_REPORTED_MINIMA).filter(|minimum| !minimum.is_refined).collect();
    if unrefined.is_empty() {
        return false;
    }
    let starts = unrefined.iter().map(|minimum| minimum.end.transformation.clone()).collect();
    for (minimum, end) in unrefined.into_iter().zip(descend(problem, starts, FINE_STEP_TOLERANCE)) {
        minimum.end = end;
        minimum.is_refined = true;
    }
    true
}
