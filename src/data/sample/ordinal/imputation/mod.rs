//! Multiple imputation of ordinal and mixed items, for moments that are consistent when values are missing at random.
//!
//! A Markov chain imputes the missing values from the multivariate probit model (`chain`). The moments are those of all
//! completed tables together (`pooling`), and Γ is that of complete data plus the covariance between tables
//! (`between`).

mod between;
mod chain;
mod imputed_column;
mod item_state;
mod normal_table;
mod pooling;
mod schedule;

use nalgebra::DMatrix;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub(crate) use between::{BetweenCovariance, BetweenRoot};
pub(crate) use schedule::ChainLength;

use super::factor_approximation::FactorApproximation;
use super::{OrdinalFailure, OrdinalMoments};
use crate::base::rng::create_rng;
use crate::data::sample::to_correlations;
use crate::moments::{Layout, Moment};
use crate::numeric::matrix::{column, column_mut};
use chain::GibbsChain;
use imputed_column::ImputedColumn;
use item_state::ItemKind;
use schedule::ChainSchedule;

/// Sweeps that draw latent responses alone, so that they have the initial correlations before those are updated.
const INITIAL_SWEEPS: usize = 3;
/// The maximum number of completed tables for the complete-data part of Γ. Its diagonal comes from all tables.
const MAX_KEPT_TABLES: usize = 8;
/// The number of multiplications that the complete-data part of Γ may cost, if it uses more than one table.
const GAMMA_COST_BUDGET: usize = 4_000_000_000;
/// The cost of one row's influence on one moment, in multiplications.
const INFLUENCE_COST: usize = 2_000;

pub(crate) struct Imputation {
    /// The pooled moments, whose variances and influences are those of complete data.
    pub(crate) estimates: OrdinalMoments,
    pub(crate) between: BetweenCovariance,
    /// Some of the completed tables, stacked, with the columns of the input.
    pub(crate) completed_codes: DMatrix<f64>,
}

impl Imputation {
    /// Imputes the missing values of `codes`, which has the form that [`OrdinalMoments::estimate`] takes.
    ///
    /// The result depends on `seed`, and neither on the order of the rows nor on that of the variables.
    pub(crate) fn run(
        layout: &Layout,
        codes: &DMatrix<f64>,
        seed: u64,
        length: ChainLength,
    ) -> Result<Self, OrdinalFailure> {
        let column_order = sort_columns_by_name(layout);
        let codes = sort_rows(codes, &column_order);
        let schedule = ChainSchedule::new(layout, &codes, length);
        let chain = create_chain(layout, &codes, &column_order, seed)?;
        let (columns, drawn_covariances) = draw_imputations(chain, layout, &codes, &column_order, &schedule);

        let imputation_count = schedule.imputation_count;
        let (mut estimates, series) = pooling::pool_imputations(layout, &codes, &columns, imputation_count)?;
        let row_count = codes.nrows() as f64;
        let mut between = BetweenCovariance::zeros(series.len(), codes.nrows(), imputation_count);
        let scale = estimate_parameter_scale(layout, &estimates.moments.covariance, &drawn_covariances);
        let mut changes = vec![0.0; series.len()];
        for (index, (moment, series)) in layout.moments().zip(series).enumerate() {
            if series.influence_sums.is_empty() {
                continue;
            }
            let pooled = estimates.moments[moment];
            let mean_sum = series.influence_sums.iter().sum::<f64>() / imputation_count as f64;
            let values: Vec<f64> =
                series.influence_sums.iter().map(|sum| pooled + (sum - mean_sum) / row_count).collect();
            match moment {
                Moment::Covariance(i, j) if i != j && !estimates.extreme_pairs.contains(&(i, j)) => {
                    let drawn: Vec<f64> =
                        drawn_covariances.iter().map(|covariance| scale * covariance[(i, j)]).collect();
                    let within_variance = estimates.variances[index];
                    let corrected =
                        between.set_covariance(index, &values, &drawn, series.imputed_fraction, within_variance);
                    changes[index] = corrected - pooled;
                }
                _ => between.set_moment(index, &values, &values),
            }
        }
        estimates.shift_moments(layout, &changes);
        let completed_codes = stack_completed_tables(&codes, &columns, imputation_count, changes.len());
        Ok(Self { estimates, between, completed_codes })
    }
}

/// The slope of the `pooled` correlations on the chain's mean ones, through the origin.
///
/// With few rows and binary items all of the chain's correlations are up to a tenth too large. Imputations are
/// insensitive to such a common factor, so it must not be mistaken for shrinkage and corrected.
fn estimate_parameter_scale(layout: &Layout, pooled: &DMatrix<f64>, drawn_covariances: &[DMatrix<f64>]) -> f64 {
    let mut drawn = to_correlations(&drawn_covariances.iter().sum());
    drawn.fill_upper_triangle(0.0, 0);
    for &pair in layout.unobserved_pairs() {
        drawn[pair] = 0.0;
    }
    let sum_of_squares = drawn.norm_squared();
    if sum_of_squares > 0.0 { drawn.dot(&to_correlations(pooled)) / sum_of_squares } else { 1.0 }
}

/// The column indices of the items in the order of their names, then those of the covariates likewise.
fn sort_columns_by_name(layout: &Layout) -> Vec<usize> {
    let item_count = layout.variables().len();
    let names: Vec<&String> = layout.variables().iter().chain(layout.conditioned_on()).collect();
    let mut order: Vec<usize> = (0..names.len()).collect();
    order.sort_by_key(|&j| (j >= item_count, names[j]));
    order
}

/// Sorts the rows lexicographically by the columns in `column_order`, with missing values last.
fn sort_rows(codes: &DMatrix<f64>, column_order: &[usize]) -> DMatrix<f64> {
    let get_key = |row: usize, j: usize| codes[(row, j)].min(f64::INFINITY);
    let mut rows: Vec<usize> = (0..codes.nrows()).collect();
    rows.sort_unstable_by(|&a, &b| {
        let mut comparisons = column_order.iter().map(|&j| get_key(a, j).total_cmp(&get_key(b, j)));
        comparisons.find(|ordering| ordering.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    });
    codes.select_rows(&rows)
}

/// A chain over the columns in `column_order`, which starts from the pairwise estimates.
fn create_chain(
    layout: &Layout,
    codes: &DMatrix<f64>,
    column_order: &[usize],
    seed: u64,
) -> Result<GibbsChain, OrdinalFailure> {
    let item_order = &column_order[..layout.variables().len()];
    let pairwise = OrdinalMoments::estimate(layout, codes, &[])?;
    // The last digits of the estimates depend on the order of the variables, and must not reach the chain.
    let initial = to_correlations(&pairwise.moments.covariance).map(|value| (1e3 * value).round() / 1e3);
    let initial = initial.select_rows(item_order).select_columns(item_order);
    let positions = invert_permutation(item_order);
    let excluded_pairs: Vec<_> = layout.unobserved_pairs().iter().map(|&(i, j)| (positions[i], positions[j])).collect();
    let sampling_variance = pairwise.compute_median_correlation_variance(layout) / codes.nrows() as f64;
    let target = FactorApproximation::new(&initial, &excluded_pairs, sampling_variance);

    let threshold_counts: Vec<usize> = item_order.iter().map(|&j| layout.threshold_counts()[j]).collect();
    let ordered_codes = codes.select_columns(column_order);
    let key = hash_ordinal_columns(&ordered_codes, &threshold_counts);
    let rng = Xoshiro256PlusPlus::from_rng(&mut create_rng(seed, b"imputing", key, 0));
    Ok(GibbsChain::new(&ordered_codes, &threshold_counts, target, rng))
}

fn invert_permutation(order: &[usize]) -> Vec<usize> {
    let mut positions = vec![0; order.len()];
    for (position, &index) in order.iter().enumerate() {
        positions[index] = position;
    }
    positions
}

/// The FNV-1a hash of the category indices. As the key of the random stream it makes the Monte Carlo errors of groups
/// and of resamples independent, whatever their order.
fn hash_ordinal_columns(codes: &DMatrix<f64>, threshold_counts: &[usize]) -> u64 {
    let ordinal_columns = threshold_counts.iter().enumerate().filter(|&(_, &count)| count > 0);
    let bytes = ordinal_columns.flat_map(|(j, &count)| super::item::encode_values(column(codes, j), count));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Returns the imputed columns and the covariance matrix behind each imputation, in the layout's order and units.
fn draw_imputations(
    mut chain: GibbsChain,
    layout: &Layout,
    codes: &DMatrix<f64>,
    column_order: &[usize],
    schedule: &ChainSchedule,
) -> (Vec<ImputedColumn>, Vec<DMatrix<f64>>) {
    let item_count = layout.variables().len();
    let positions = invert_permutation(&column_order[..item_count]);
    let create_column = |(j, &count)| ImputedColumn::new(column(codes, j), count, schedule.imputation_count);
    let mut columns: Vec<_> = layout.threshold_counts().iter().enumerate().map(create_column).collect();
    let get_unit = |&position: &usize| match chain.items[position].kind {
        ItemKind::Ordinal { .. } => 1.0,
        ItemKind::Continuous { scaling } => scaling.spread,
    };
    let units: Vec<f64> = positions.iter().map(get_unit).collect();

    for _ in 0..INITIAL_SWEEPS {
        chain.draw_items(false);
    }
    let mut sweep_index = 0;
    let mut run_sweeps = |chain: &mut GibbsChain, count: usize| {
        for _ in 0..count {
            chain.draw_parameters();
            // Thresholds mix faster than correlations, and drawing them costs as much as the rest of a sweep.
            chain.draw_items(sweep_index % 2 == 0);
            sweep_index += 1;
        }
    };
    run_sweeps(&mut chain, schedule.burn_in_sweeps);
    let mut drawn_covariances = Vec::with_capacity(schedule.imputation_count);
    for imputation in 0..schedule.imputation_count {
        run_sweeps(&mut chain, schedule.sweeps_per_imputation);
        for (imputed, &position) in columns.iter_mut().zip(&positions) {
            imputed.record(imputation, &chain.items[position], column(&chain.variables, position));
        }
        drawn_covariances.push(DMatrix::from_fn(item_count, item_count, |i, j| {
            chain.covariance[(positions[i], positions[j])] * units[i] * units[j]
        }));
    }
    (columns, drawn_covariances)
}

/// Stacks as many evenly spaced completed tables as `GAMMA_COST_BUDGET` allows.
fn stack_completed_tables(
    codes: &DMatrix<f64>,
    columns: &[ImputedColumn],
    imputation_count: usize,
    moment_count: usize,
) -> DMatrix<f64> {
    let row_count = codes.nrows();
    let table_count =
        (GAMMA_COST_BUDGET / row_count / moment_count / (moment_count + INFLUENCE_COST)).clamp(1, MAX_KEPT_TABLES);
    let mut stacked = DMatrix::zeros(table_count * row_count, codes.ncols());
    for j in 0..codes.ncols() {
        for (table, completed) in column_mut(&mut stacked, j).chunks_exact_mut(row_count).enumerate() {
            match columns.get(j) {
                Some(imputed) => imputed.write_completed((table + 1) * imputation_count / table_count - 1, completed),
                None => completed.copy_from_slice(column(codes, j)),
            }
        }
    }
    stacked
}
