//! Model misspecifications for simulating fit index cutoffs: cross-loadings, residual correlations or factors that
//! the population has and the fitted model omits.
//!
//! Adding an omission to a population leaves each item's variance unchanged.

use nalgebra::DMatrix;

use super::standardised::{StandardisedItem, StandardisedSolution};

/// The correlation of two residuals in McNeish and Wolf (2023).
const RESIDUAL_CORRELATION: f64 = 0.3;
const MIN_FACTOR_ITEMS: usize = 4;
/// The largest residual correlation that a level is scaled to.
const MAX_RESIDUAL_CORRELATION: f64 = 0.9;
/// An omitted factor's correlation with each residual, before it is scaled to a size of misfit.
const INITIAL_FACTOR_STRENGTH: f64 = 0.35;

/// A set of omitted parameters. Items are identified by their index among the observed variables.
#[derive(Debug, Clone)]
pub(super) enum Omission {
    /// Pairs of an item and the additional factor that it loads on.
    CrossLoadings(Vec<(usize, usize)>),
    /// The size of the correlations, and the pairs of items whose residuals have them.
    ResidualCorrelations(f64, Vec<(usize, usize)>),
    /// Each factor's correlation with its items' residuals (`strength`), and its items with the signs of their loadings.
    Factors(f64, Vec<Vec<(usize, f64)>>),
}

impl Omission {
    /// Creates the levels of the Dynamic Fit Index (McNeish and Wolf, 2023). Ties are broken by the order in the model.
    pub fn create_dynamic_levels(solution: &StandardisedSolution) -> Vec<Self> {
        let is_eligible = |item: &&StandardisedItem| item.loadings.len() == 1 && !item.has_residual_covariance;
        let mut eligible: Vec<&StandardisedItem> = solution.items.iter().filter(is_eligible).collect();
        eligible.sort_by(|a, b| a.loadings[0].1.abs().total_cmp(&b.loadings[0].1.abs()));
        match solution.measured_factors().count() {
            0 | 1 => Self::create_residual_levels(eligible),
            _ => Self::create_cross_loading_levels(solution, &eligible),
        }
    }

    /// Adds one cross-loading per level, from a factor's weakest item to the most reliable other factor.
    ///
    /// `eligible` is in ascending order of the absolute loadings.
    fn create_cross_loading_levels(solution: &StandardisedSolution, eligible: &[&StandardisedItem]) -> Vec<Self> {
        let get_factor = |rank: usize| eligible[rank].loadings[0].0;
        let find_lowest_loading_item = |factor: usize| (0..eligible.len()).find(|&rank| get_factor(rank) == factor);
        let mut ranks: Vec<usize> = solution.measured_factors().filter_map(find_lowest_loading_item).collect();
        ranks.sort_by_key(|&rank| (solution.loadings[get_factor(rank)].len() <= 2, rank));
        ranks.truncate(solution.measured_factors().count() - 1);
        ranks.sort_unstable();

        let mut targets: Vec<usize> = solution.measured_factors().collect();
        targets.retain(|&factor| solution.factor_correlations[(factor, factor)].is_finite());
        targets.sort_by(|&a, &b| {
            solution.compute_construct_reliability(b).total_cmp(&solution.compute_construct_reliability(a))
        });
        let mut used_factor_pairs = Vec::new();
        let mut cross_loadings = Vec::new();
        for rank in ranks {
            let is_available = |&&target: &&usize| {
                target != get_factor(rank) && !used_factor_pairs.contains(&(target, get_factor(rank)))
            };
            if let Some(&target) = targets.iter().find(is_available) {
                used_factor_pairs.push((get_factor(rank), target));
                cross_loadings.push((eligible[rank].variable, target));
            }
        }
        (1..=cross_loadings.len()).map(|count| Self::CrossLoadings(cross_loadings[..count].to_vec())).collect()
    }

    /// Pairs the items by their communalities, across factors, since a factor would absorb a correlation among its items.
    pub fn create_residual_correlations(solution: &StandardisedSolution) -> Option<Self> {
        let mut eligible: Vec<&StandardisedItem> =
            solution.items.iter().filter(|item| !item.has_residual_covariance).collect();
        eligible.sort_by(|a, b| b.uniqueness.total_cmp(&a.uniqueness));
        let has_several_factors = eligible.iter().any(|item| item.main_factor != eligible[0].main_factor);
        (eligible.len() >= 4)
            .then(|| Self::ResidualCorrelations(RESIDUAL_CORRELATION, pair_items(eligible, has_several_factors)))
    }

    /// Pairs the items in their order, and returns a third, two thirds and all of the pairs.
    fn create_residual_levels(items: Vec<&StandardisedItem>) -> Vec<Self> {
        let item_count = items.len();
        let pairs = pair_items(items, false);
        let mut pair_counts = match item_count {
            0..4 => Vec::new(),
            4 => vec![1],
            _ => vec![pairs.len() / 3, 2 * pairs.len() / 3, pairs.len()],
        };
        pair_counts.retain(|&pair_count| pair_count > 0);
        pair_counts
            .into_iter()
            .map(|pair_count| Self::ResidualCorrelations(RESIDUAL_CORRELATION, pairs[..pair_count].to_vec()))
            .collect()
    }

    /// Returns the omission with the residual correlations that it causes times `multiplier`, or `None` if one
    /// would exceed `MAX_RESIDUAL_CORRELATION` or the omission has no such size.
    pub fn scale(&self, multiplier: f64) -> Option<Self> {
        match self {
            Self::ResidualCorrelations(correlation, pairs) if multiplier * correlation <= MAX_RESIDUAL_CORRELATION => {
                Some(Self::ResidualCorrelations(multiplier * correlation, pairs.clone()))
            }
            Self::Factors(strength, factors) if multiplier * strength * strength <= MAX_RESIDUAL_CORRELATION => {
                Some(Self::Factors(multiplier.sqrt() * strength, factors.clone()))
            }
            _ => None,
        }
    }

    /// Returns the omission with each of its factors split in two, if they have enough items.
    ///
    /// An exploratory model absorbs an omitted factor that is stronger than its own weakest, so two weaker factors can
    /// reach a larger misfit.
    pub fn split_factors(&self) -> Option<Self> {
        let Self::Factors(strength, factors) = self else { return None };
        let mut halves = Vec::new();
        for items in factors {
            // Adjacent items have opposite signs, and stay together.
            let take_alternate_pairs =
                |first: usize| items.chunks(2).skip(first).step_by(2).flatten().copied().collect::<Vec<_>>();
            halves.extend([take_alternate_pairs(0), take_alternate_pairs(1)]);
        }
        halves.iter().all(|items| items.len() >= MIN_FACTOR_ITEMS).then_some(Self::Factors(*strength, halves))
    }

    /// Creates a factor whose signs alternate within each main factor, so that no factor of the model can absorb it.
    pub fn create_factor(solution: &StandardisedSolution) -> Option<Self> {
        let mut items: Vec<&StandardisedItem> = solution.items.iter().collect();
        items.sort_by(|a, b| a.main_factor.cmp(&b.main_factor).then(b.uniqueness.total_cmp(&a.uniqueness)));
        let items_by_factor = items.chunk_by(|a, b| a.main_factor == b.main_factor);
        let signs: Vec<(usize, f64)> = items_by_factor
            .flat_map(|factor_items| factor_items.iter().zip([1.0, -1.0].into_iter().cycle()))
            .map(|(item, sign)| (item.variable, sign * item.keying_sign))
            .collect();
        (signs.len() >= MIN_FACTOR_ITEMS).then(|| Self::Factors(INITIAL_FACTOR_STRENGTH, vec![signs]))
    }

    /// Adds the omission to the covariances of a group whose standardised solution is `solution`.
    pub fn add_to(&self, covariance: &mut DMatrix<f64>, solution: &StandardisedSolution) {
        let standard_deviations = covariance.diagonal().map(f64::sqrt);
        let mut add_correlation = |i: usize, j: usize, correlation: f64| {
            covariance[(i, j)] += correlation * standard_deviations[i] * standard_deviations[j];
            covariance[(j, i)] = covariance[(i, j)];
        };
        // An item that is eligible in one group may be a Heywood case in another.
        let residual_deviation =
            |variable: usize| solution.find_item(variable).map_or(0.0, |item| item.uniqueness.sqrt());
        match self {
            Self::CrossLoadings(loadings) => {
                let mut table = solution.structure_matrix.clone();
                for &(item, factor) in loadings {
                    let loading = compute_cross_loading(solution, item, factor);
                    for j in (0..standard_deviations.len()).filter(|&j| j != item) {
                        add_correlation(item, j, loading * table[(j, factor)]);
                    }
                    table.set_row(item, &(table.row(item) + loading * solution.factor_correlations.row(factor)));
                }
            }
            Self::ResidualCorrelations(size, pairs) => {
                for &(i, j) in pairs {
                    let correlation = sign_residual_correlation(solution, *size, i, j);
                    add_correlation(i, j, correlation * residual_deviation(i) * residual_deviation(j));
                }
            }
            Self::Factors(strength, factors) => {
                let loading = |(item, sign): (usize, f64)| sign * strength * residual_deviation(item);
                for items in factors {
                    for (index, &first) in items.iter().enumerate() {
                        for &second in &items[..index] {
                            add_correlation(first.0, second.0, loading(first) * loading(second));
                        }
                    }
                }
            }
        }
    }
}

/// Pairs each item with the next one, which must have another main factor if `across_factors` is set.
fn pair_items(mut items: Vec<&StandardisedItem>, across_factors: bool) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    while !items.is_empty() {
        let first = items.remove(0);
        if let Some(index) = items.iter().position(|item| !across_factors || item.main_factor != first.main_factor) {
            pairs.push((first.variable, items.remove(index).variable));
        }
    }
    pairs
}

/// Returns a correlation of `size` between the residuals of items `i` and `j`, signed by the items' keying.
pub(super) fn sign_residual_correlation(solution: &StandardisedSolution, size: f64, i: usize, j: usize) -> f64 {
    [i, j]
        .into_iter()
        .filter_map(|variable| solution.find_item(variable))
        .fold(size, |value, item| value * item.keying_sign)
}

/// Returns the cross-loading of `variable` on `factor`, signed like their correlation.
///
/// Its size is that of the item's main loading, but at most 95% of the size that would leave no residual variance.
pub(super) fn compute_cross_loading(solution: &StandardisedSolution, variable: usize, factor: usize) -> f64 {
    solution.find_item(variable).map_or(0.0, |item| {
        let main_loading = item.loadings[0].1;
        let structure_coefficient = solution.structure_matrix[(variable, factor)];
        let size = main_loading.abs().min(
            0.95 * ((structure_coefficient * structure_coefficient + item.uniqueness).sqrt()
                - structure_coefficient.abs()),
        );
        size.copysign(if structure_coefficient == 0.0 { main_loading } else { structure_coefficient })
    })
}
