//! Starting values from an approximate standardised solution, which is estimated factor by factor and then converted
//! to the model's units.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;

use super::PartialStartValues;
use super::exploratory::BlockMinima;
use super::negative::has_negative_triads;
use crate::base::rng::{ReplicationRng, create_rng};
use crate::data::sample::Sample;
use crate::model::Attempt;
use crate::model::parameter_table::{EfaBlock, ParameterTable, ParameterValue, Parameterization, RamEntry, TableRow};
use crate::model::spec::Op;
use crate::numeric::linalg::{cholesky, compute_inverse_factor};

/// The range of the magnitude of a starting loading. Near zero, a factor's scale is not identified.
const LOADING_MAGNITUDE_RANGE: std::ops::RangeInclusive<f64> = 0.03..=0.95;

pub(super) struct StandardisedStart<'a> {
    table: &'a ParameterTable,
    rows: &'a [TableRow],
    /// The correlations of all variables, with zeros for factors that are not yet estimated.
    correlations: DMatrix<f64>,
    /// The correlations minus the part that the estimated factors explain.
    unexplained: DMatrix<f64>,
    is_estimated: Vec<bool>,
    standard_deviations: Vec<f64>,
    /// For each variable, the rows of its loadings if it is a factor, and the row of its variance.
    loading_rows: Vec<Vec<usize>>,
    variance_rows: Vec<Option<usize>>,
    /// For each row that is a path, its standardised value.
    paths: Vec<f64>,
    /// The fraction of each variable's variance that paths explain.
    explained: Vec<f64>,
    /// For each variable, whether its variance starts below zero.
    is_negative: Vec<bool>,
    /// For each factor, the indicator at which the previous attempt diverged. `None` if all variances start positive.
    divergent_indicators: Option<Vec<Option<usize>>>,
    sample: &'a Sample,
}

impl<'a> StandardisedStart<'a> {
    pub fn new(
        table: &'a ParameterTable,
        group: usize,
        sample: &'a Sample,
        observed_correlations: DMatrix<f64>,
    ) -> Self {
        let rows = &table.groups[group];
        let variable_count = table.names.len();
        let p = table.observed_count();
        let mut correlations = DMatrix::identity(variable_count, variable_count);
        correlations.view_mut((0, 0), (p, p)).copy_from(&observed_correlations);
        let mut loading_rows = vec![Vec::new(); variable_count];
        let mut variance_rows = vec![None; variable_count];
        for (index, row) in rows.iter().enumerate() {
            match row.entry {
                RamEntry::Path { from, .. } if row.op == Op::Loading && row.value != ParameterValue::Fixed(0.0) => {
                    loading_rows[from].push(index)
                }
                RamEntry::Covariance(a, b) if a == b => variance_rows[a] = Some(index),
                _ => {}
            }
        }
        // A phantom factor's outcomes serve as its indicators, because zero paths from it would be a stationary point.
        for factor in table.factors() {
            if loading_rows[factor].is_empty() {
                let is_outgoing = |row: &TableRow| {
                    matches!(row.entry, RamEntry::Path { from, .. } if from == factor)
                        && row.value != ParameterValue::Fixed(0.0)
                };
                loading_rows[factor] = (0..rows.len()).filter(|&index| is_outgoing(&rows[index])).collect();
            }
        }
        let covariance = &sample.moments().covariance;
        Self {
            unexplained: correlations.clone(),
            is_estimated: (0..variable_count).map(|v| v < table.factors().start).collect(),
            standard_deviations: (0..variable_count)
                .map(|v| if v < p { covariance[(v, v)].sqrt() } else { 1.0 })
                .collect(),
            paths: vec![0.0; rows.len()],
            explained: vec![0.0; variable_count],
            is_negative: vec![false; variable_count],
            divergent_indicators: None,
            table,
            rows,
            correlations,
            loading_rows,
            variance_rows,
            sample,
        }
    }

    fn indicator(&self, row: usize) -> usize {
        self.rows[row].entry.variables().0
    }

    /// Estimates the standardised paths. Returns whether an exploratory block has a further minimum to try.
    pub fn estimate_paths(
        &mut self,
        minima: &mut [BlockMinima],
        attempt: Attempt,
        should_search: bool,
        values: &PartialStartValues,
    ) -> bool {
        let mut has_more = false;
        for (block, minima) in self.table.blocks.iter().zip(minima) {
            self.estimate_block(block, minima, attempt, should_search, values);
            has_more |= minima.has_more(attempt);
        }
        let mut rng = create_rng(attempt.seed, b"starting", 0, attempt.number as u64);
        let mut order: Vec<usize> = self.table.factors().filter(|&factor| !self.is_estimated[factor]).collect();
        // A general factor precedes the specific ones, and a higher-order factor follows its indicators.
        order.sort_by_key(|&factor| std::cmp::Reverse(self.loading_rows[factor].len()));
        while !order.is_empty() {
            let is_ready =
                |&factor: &usize| self.loading_rows[factor].iter().all(|&row| self.is_estimated[self.indicator(row)]);
            let factor = order.remove(order.iter().position(is_ready).unwrap_or(0));
            self.is_negative[factor] = self.starts_negative(factor, attempt.number, values);
            self.estimate_factor(factor, attempt.number, &mut rng);
        }
        self.estimate_regressions();
        has_more
    }

    fn estimate_block(
        &mut self,
        block: &EfaBlock,
        minima: &mut BlockMinima,
        attempt: Attempt,
        should_search: bool,
        values: &PartialStartValues,
    ) {
        let p = block.items.len();
        let factor_count = block.factors.len();
        if should_search && attempt.number == 0 {
            let (matrix, log_determinant, precision_diagonal) =
                shrink_to_positive_definite(self.correlations.select_rows(&block.items).select_columns(&block.items));
            minima.search(&matrix, log_determinant, &precision_diagonal, self.sample.n(), attempt);
        }
        let mut loadings = match minima.select_minimum(attempt) {
            Some(minimum) => minimum.loadings.clone(),
            None => DMatrix::from_fn(p, factor_count, |i, j| if i % factor_count == j { 0.6 } else { 0.05 }),
        };
        let find_item_index = |item: usize| block.items.iter().position(|&other| other == item);
        let loading_positions: Vec<(usize, usize, usize)> = (block.factors.iter().enumerate())
            .flat_map(|(j, &factor)| self.loading_rows[factor].iter().map(move |&row| (row, j)))
            .filter_map(|(row, j)| Some((row, find_item_index(self.indicator(row))?, j)))
            .collect();

        // Loadings assigned in an earlier group or occasion determine the orientation (orthogonal Procrustes).
        let mut assigned_loadings = DMatrix::zeros(p, factor_count);
        for &(row, i, j) in &loading_positions {
            assigned_loadings[(i, j)] =
                values.assigned_value(&self.rows[row]).unwrap_or(0.0) / self.standard_deviations[block.items[i]];
        }
        if assigned_loadings.iter().any(|&value| value != 0.0)
            && let Some(svd) = loadings.tr_mul(&assigned_loadings).try_svd(true, true, 1e-12, 200)
            && let (Some(u), Some(v_t)) = (svd.u, svd.v_t)
        {
            loadings *= u * v_t;
        }
        for &(row, i, j) in &loading_positions {
            self.paths[row] = loadings[(i, j)];
        }
        self.record_factors(&block.factors, &block.items, &loadings);
    }

    /// Lets factors start from a negative variance. `divergent_indicators` has an element for each variable.
    pub fn allow_negative_variances(&mut self, divergent_indicators: Vec<Option<usize>>) {
        self.divergent_indicators = Some(divergent_indicators);
    }

    /// Whether `factor` starts from a negative variance: if it diverged in the attempt before, or, in every other
    /// attempt that allows it, if the correlations suggest one.
    fn starts_negative(&self, factor: usize, attempt: usize, values: &PartialStartValues) -> bool {
        let Some(divergent_indicators) = &self.divergent_indicators else { return false };
        let parameter = self.variance_rows[factor].and_then(|row| values.unassigned_index(&self.rows[row]));
        if parameter.is_none_or(|index| self.table.parameters[index].lower.is_some_and(|lower| lower >= 0.0)) {
            return false;
        }
        let indicators: Vec<usize> = self.loading_rows[factor].iter().map(|&row| self.indicator(row)).collect();
        let third_variables: Vec<usize> = match indicators[..] {
            [a, b] => {
                let lower_order_rows = self.loading_rows[a].iter().chain(&self.loading_rows[b]);
                let lower_order: Vec<usize> = lower_order_rows.map(|&row| self.indicator(row)).collect();
                (0..self.table.observed_count()).filter(|variable| !lower_order.contains(variable)).collect()
            }
            _ => indicators.clone(),
        };
        divergent_indicators[factor].is_some()
            || (attempt % 4 == 1 && has_negative_triads(&self.correlations, &indicators, &third_variables))
    }

    /// The sign of the starting variance of `variable`.
    fn variance_sign(&self, variable: usize) -> f64 {
        if self.is_negative[variable] { -1.0 } else { 1.0 }
    }

    fn estimate_factor(&mut self, factor: usize, attempt: usize, rng: &mut ReplicationRng) {
        let rows = &self.loading_rows[factor];
        let items: Vec<usize> = rows.iter().map(|&row| self.indicator(row)).collect();
        // Other factors are partialled out only if they cover all of these items, as in a bifactor model.
        let is_specific = items.iter().all(|&item| self.explained[item] > 0.0);
        let matrix = if is_specific { &self.unexplained } else { &self.correlations };
        let signed_correlations = matrix.select_rows(&items).select_columns(&items) * self.variance_sign(factor);
        let divergent_indicator = self.divergent_indicators.as_ref().and_then(|indicators| indicators[factor]);
        let mut loadings = estimate_one_factor_loadings(
            &signed_correlations,
            items.iter().position(|&item| Some(item) == divergent_indicator),
        );
        for (loading, &item) in loadings.iter_mut().zip(&items) {
            if !is_specific && self.explained[item] > 0.0 {
                *loading *= 0.6;
            }
            if attempt > 0 {
                *loading = *loading * rng.random_range(0.5..1.3) + rng.random_range(-0.2..0.2);
            }
            *loading = loading
                .abs()
                .clamp(*LOADING_MAGNITUDE_RANGE.start(), *LOADING_MAGNITUDE_RANGE.end())
                .copysign(*loading);
        }
        // The first fixed loading, or else the first loading, has the sign that the model gives it.
        let fixed = rows.iter().enumerate().find_map(|(index, &row)| match self.rows[row].value {
            ParameterValue::Fixed(value) => Some((index, value)),
            _ => None,
        });
        let (index, sign) = fixed.unwrap_or((0, 1.0));
        if loadings.get(index).is_some_and(|loading| loading * sign < 0.0) {
            loadings.neg_mut();
        }
        for (&row, &loading) in rows.iter().zip(&loadings) {
            self.paths[row] = loading;
        }
        self.record_factors(&[factor], &items, &DMatrix::from_column_slice(items.len(), 1, loadings.as_slice()));
    }

    /// Records orthogonal `factors`, with least-squares estimates of their correlations with the estimated variables.
    fn record_factors(&mut self, factors: &[usize], items: &[usize], loadings: &DMatrix<f64>) {
        let ridge = DMatrix::identity(factors.len(), factors.len()) * 0.05;
        let weights = (loadings.tr_mul(loadings) + ridge)
            .try_inverse()
            .map_or_else(|| loadings.clone(), |inverse| loadings * inverse);
        let sign = self.variance_sign(factors[0]);
        let mut implied = self.correlations.select_columns(items) * weights;
        for (i, &item) in items.iter().enumerate() {
            implied.set_row(item, &loadings.row(i));
            implied.row_mut(item).scale_mut(sign);
            self.explained[item] += sign * loadings.row(i).norm_squared();
            for (k, &other) in items.iter().enumerate() {
                self.unexplained[(other, item)] -= sign * loadings.row(i).dot(&loadings.row(k));
            }
        }
        for (j, &factor) in factors.iter().enumerate() {
            for other in (0..self.is_estimated.len()).filter(|&other| self.is_estimated[other]) {
                let correlation = implied[(other, j)].clamp(-0.9, 0.9);
                for matrix in [&mut self.correlations, &mut self.unexplained] {
                    matrix[(other, factor)] = correlation;
                    matrix[(factor, other)] = correlation;
                }
            }
        }
        for &factor in factors {
            self.is_estimated[factor] = true;
        }
    }

    /// Ridge regressions of each outcome on its predictors. Direct effects on indicators start at zero.
    fn estimate_regressions(&mut self) {
        let mut paths_by_outcome = vec![Vec::new(); self.is_estimated.len()];
        for (index, row) in self.rows.iter().enumerate() {
            if let RamEntry::Path { to, from } = row.entry
                && row.op == Op::Regression
                && row.value.is_estimated()
            {
                paths_by_outcome[to].push((index, from));
            }
        }
        for (outcome, paths) in paths_by_outcome.iter().enumerate().filter(|(_, paths)| !paths.is_empty()) {
            if self.explained[outcome] > 0.0 {
                continue;
            }
            let predictors: Vec<usize> = paths.iter().map(|&(_, from)| from).collect();
            let mut predictor_correlations = self.correlations.select_rows(&predictors).select_columns(&predictors);
            predictor_correlations.fill_diagonal(1.2);
            let outcome_correlations = self.correlations.column(outcome).select_rows(&predictors);
            if let Some(factor) = predictor_correlations.cholesky() {
                let slopes = factor.solve(&outcome_correlations);
                for (&(row, _), &slope) in paths.iter().zip(&slopes) {
                    self.paths[row] = slope;
                }
                self.explained[outcome] = slopes.dot(&outcome_correlations).min(0.8);
            }
        }
    }

    fn residual_fraction(&self, variable: usize) -> f64 {
        (1.0 - self.explained[variable]).max(0.1)
    }

    /// Sets the standard deviations of latent responses and factors from the fixed or assigned values that scale them.
    fn set_standard_deviations(&mut self, values: &PartialStartValues) {
        let table = self.table;
        let sd_from_variance = |this: &Self, variable: usize| {
            let variance =
                values.assigned_value(&this.rows[this.variance_rows[variable]?]).filter(|&variance| variance > 0.0)?;
            Some((variance / this.residual_fraction(variable)).sqrt())
        };
        for item in (0..table.observed_count()).filter(|&item| table.is_ordinal(item)) {
            if table.parameterization == Parameterization::Theta {
                self.standard_deviations[item] =
                    sd_from_variance(self, item).unwrap_or(self.residual_fraction(item).powf(-0.5));
            }
        }
        let sd_from_loadings = |this: &Self, factor: usize| {
            let mut products = 0.0;
            let mut squares = 0.0;
            for &row in &this.loading_rows[factor] {
                let loading = values.assigned_value(&this.rows[row]).unwrap_or(0.0)
                    / this.standard_deviations[this.indicator(row)];
                products += loading * this.paths[row];
                squares += loading * loading;
            }
            Some((products / squares).abs()).filter(|deviation| deviation.is_normal())
        };
        // Each pass resolves one more order of factors.
        let has_higher_order = table
            .factors()
            .any(|factor| self.loading_rows[factor].iter().any(|&row| self.indicator(row) >= table.observed_count()));
        for _ in 0..if has_higher_order { 4 } else { 1 } {
            for factor in table.factors() {
                self.standard_deviations[factor] =
                    sd_from_variance(self, factor).or_else(|| sd_from_loadings(self, factor)).unwrap_or(1.0);
            }
        }
    }

    /// Assigns the starting values of the paths, variances, covariances and scale factors.
    pub fn assign_values(&mut self, values: &mut PartialStartValues) {
        self.set_standard_deviations(values);
        let standard_deviations = &self.standard_deviations;
        let table = self.table;
        let efa_positions = table.locate_efa_factors();
        for (row, &path) in self.rows.iter().zip(&self.paths) {
            let value = match row.entry {
                RamEntry::Path { to, from } if from >= table.observed_count() && from < table.factors().start => {
                    let slopes = &self.sample.moments().slopes;
                    let has_only_covariate_predictors = to < slopes.nrows() && self.explained[to] == 0.0;
                    if has_only_covariate_predictors {
                        slopes[(to, from - table.observed_count())] * standard_deviations[to]
                    } else {
                        0.0
                    }
                }
                RamEntry::Path { to, from } => path * standard_deviations[to] / standard_deviations[from],
                RamEntry::Covariance(a, b) if a == b => {
                    self.variance_sign(a) * self.residual_fraction(a) * standard_deviations[a] * standard_deviations[a]
                }
                RamEntry::Covariance(a, b) => {
                    let is_within_block = efa_positions[a].zip(efa_positions[b]).is_some_and(|(a, b)| a.0 == b.0);
                    let is_exogenous = self.explained[a] + self.explained[b] == 0.0 && !is_within_block;
                    if is_exogenous {
                        0.9 * self.correlations[(a, b)] * standard_deviations[a] * standard_deviations[b]
                    } else {
                        0.0
                    }
                }
                RamEntry::Scale(_) => 1.0,
                RamEntry::Intercept(_) | RamEntry::Threshold { .. } => continue,
            };
            values.assign(row, value);
        }
    }
}

/// Estimates one factor's loadings from the off-diagonal correlations, by damped alternating least squares that start
/// from the column `seed_item`.
fn estimate_one_factor_loadings(correlations: &DMatrix<f64>, seed_item: Option<usize>) -> DVector<f64> {
    let p = correlations.nrows();
    if p < 2 {
        return DVector::repeat(p, 1.0);
    }
    let mut off_diagonal = correlations.clone();
    off_diagonal.fill_diagonal(0.0);
    // By default, the item that correlates most with the rest sets the others' signs.
    let strongest =
        (0..p).max_by(|&a, &b| off_diagonal.column(a).norm_squared().total_cmp(&off_diagonal.column(b).norm_squared()));
    let seed_item = seed_item.or(strongest).unwrap_or(0);
    let seed_loading = off_diagonal.column(seed_item).amax().sqrt().max(*LOADING_MAGNITUDE_RANGE.start());
    let mut loadings = off_diagonal.column(seed_item) / seed_loading;
    loadings[seed_item] = seed_loading;
    for _ in 0..5 {
        for i in 0..p {
            let other_squares = loadings.norm_squared() - loadings[i] * loadings[i];
            let fitted = off_diagonal.column(i).dot(&loadings) / other_squares.max(1e-3);
            loadings[i] =
                0.3 * loadings[i] + 0.7 * fitted.clamp(-LOADING_MAGNITUDE_RANGE.end(), *LOADING_MAGNITUDE_RANGE.end());
        }
    }
    loadings
}

/// A correlation matrix, shrunk until positive definite, with ln|R| and the diagonal of R⁻¹.
fn shrink_to_positive_definite(mut correlations: DMatrix<f64>) -> (DMatrix<f64>, f64, Vec<f64>) {
    correlations.apply(|value| *value = if value.is_finite() { value.clamp(-1.0, 1.0) } else { 0.0 });
    loop {
        correlations.fill_diagonal(1.0);
        let mut factor = correlations.clone();
        let mut inverse = correlations.clone();
        if let Ok(log_determinant) = cholesky(&mut factor) {
            compute_inverse_factor(&factor, &mut inverse);
            let precision = inverse.row_iter().map(|row| row.norm_squared()).collect();
            return (correlations, log_determinant, precision);
        }
        correlations *= 0.9;
    }
}
