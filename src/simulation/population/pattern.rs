//! [`Pattern`]: builds factor-model populations with equal numbers of items per factor, as used in simulation studies.
//! *Minor loadings* are small random values in place of the zero loadings.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::Population;
use crate::base::error::{Error, Result, SimulationError};
use crate::base::limits;
use crate::base::rng::create_rng;
use crate::base::stored::{canonical_enum, canonical_struct};
use crate::numeric::linalg::{multiply, symmetric_product};

/// When a [`Pattern`]'s minor loadings are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MinorDraw {
    /// Independently for every sample, so that results do not depend on a single draw.
    #[default]
    PerSample,
    /// Once, when the population is created.
    PerCondition,
}

/// A builder of populations with factors `f1`, `f2`, ... of variance 1, and items `x1`, `x2`, ... in factor order.
///
/// ```
/// use esem::simulation::Pattern;
///
/// let pattern = Pattern::new(3, 5)
///     .factor_correlation(0.3)
///     .residual_variance(0.5)
///     .cross_loadings(0.15, 0.2)
///     .minor_loadings(0.05, 0.1);
/// assert_eq!(pattern.population(1)?.draw(200, 1)?.names().len(), 15);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct Pattern {
    factors: usize,
    items_per_factor: usize,
    loading: f64,
    factor_correlation: f64,
    residual_variance: Option<f64>,
    cross_size: f64,
    cross_proportion: f64,
    minor_deviation: f64,
    minor_limit: f64,
    minor_draw: MinorDraw,
}

impl Pattern {
    /// Uncorrelated factors, each with its own items of variance 1 that load 0.7 on it and on nothing else.
    pub fn new(factors: usize, items_per_factor: usize) -> Self {
        Self {
            factors,
            items_per_factor,
            loading: 0.7,
            factor_correlation: 0.0,
            residual_variance: None,
            cross_size: 0.0,
            cross_proportion: 0.0,
            minor_deviation: 0.0,
            minor_limit: 0.0,
            minor_draw: MinorDraw::default(),
        }
    }

    /// Sets each item's loading on its own factor.
    pub fn loading(self, loading: f64) -> Self {
        Self { loading, ..self }
    }

    /// Sets the correlation of every two factors.
    pub fn factor_correlation(self, factor_correlation: f64) -> Self {
        Self { factor_correlation, ..self }
    }

    /// Sets the residual variance of every item. By default it is the one that makes the item's variance 1.
    pub fn residual_variance(self, variance: f64) -> Self {
        Self { residual_variance: Some(variance), ..self }
    }

    /// Lets the first `proportion` of each factor's items load `size` on the next factor, cyclically.
    ///
    /// The proportion must correspond to a whole number of items.
    pub fn cross_loadings(self, size: f64, proportion: f64) -> Self {
        Self { cross_size: size, cross_proportion: proportion, ..self }
    }

    /// Draws all other loadings from a normal distribution with this standard deviation, truncated at ±`limit`.
    pub fn minor_loadings(self, deviation: f64, limit: f64) -> Self {
        Self { minor_deviation: deviation, minor_limit: limit, ..self }
    }

    /// Sets when the minor loadings are drawn.
    pub fn minor_draw(self, minor_draw: MinorDraw) -> Self {
        Self { minor_draw, ..self }
    }

    /// Builds the population. `seed` determines the minor loadings that are drawn per condition.
    ///
    /// If they are drawn per sample, the population's covariance matrix is that with minor loadings of 0, it reports no
    /// true values for them, and each sample is drawn from its own covariance matrix.
    ///
    /// # Errors
    /// If a setting is out of range, or the loadings leave an item a negative residual variance.
    pub fn population(&self, seed: u64) -> Result<Population> {
        let mut matrices = PatternMatrices::new(*self)?;
        let items = create_numbered_names("x", matrices.loadings.nrows());
        let factors = create_numbered_names("f", self.factors);
        let is_per_sample = self.minor_draw == MinorDraw::PerSample && !matrices.minor_entries.is_empty();
        if !is_per_sample {
            matrices.draw_minor_loadings(&mut create_rng(seed, b"loadings", 0, 0));
        }
        matrices.write_covariance(&items, &mut DMatrix::zeros(items.len(), items.len()))?;
        let PatternMatrices { loadings, correlations, residuals, .. } = &matrices;
        let mut population = Population::from_factors(items, factors, loadings, correlations, residuals.as_slice())?;
        if is_per_sample {
            population.groups[0].pattern = Some(Arc::new(matrices));
        }
        Ok(population)
    }

    /// Returns the number of each factor's items that have a cross-loading, before rounding.
    fn count_cross_loaded_items(&self) -> f64 {
        self.cross_proportion * self.items_per_factor as f64
    }

    fn validate_settings(&self) -> Result<()> {
        /// The relative rounding error allowed in the number of cross-loaded items, so that 0.33 of 3 items is 1.
        const COUNT_TOLERANCE: f64 = 0.011;
        Error::check_limit("factors", self.factors, limits::FACTORS)?;
        Error::check_limit("items", self.factors.saturating_mul(self.items_per_factor), limits::ITEMS)?;
        if self.factors == 0 || self.items_per_factor == 0 {
            return Err(Error::argument("pattern", "it requires at least one factor and one item"));
        }
        let validate_setting = |is_valid: bool, name: &str, requirement: &str, value: f64| {
            is_valid.ok_or_else(|| Error::argument(name, format!("{requirement}, got {value}")))
        };
        let is_non_negative = |value: f64| value.is_finite() && value >= 0.0;
        validate_setting(self.loading.is_finite(), "loading", "it must be a finite number", self.loading)?;

        let correlation = self.factor_correlation;
        let min_correlation = -1.0 / (self.factors.max(2) - 1) as f64;
        let is_in_range = min_correlation < correlation && correlation < 1.0;
        validate_setting(
            is_in_range,
            "factor_correlation",
            "it must be below 1 and above −1 / (factors − 1)",
            correlation,
        )?;
        if let Some(variance) = self.residual_variance {
            validate_setting(
                is_non_negative(variance),
                "residual_variance",
                "it must be finite and not negative",
                variance,
            )?;
        }

        validate_setting(
            self.cross_size.is_finite(),
            "cross_loadings",
            "their size must be a finite number",
            self.cross_size,
        )?;
        let count = self.count_cross_loaded_items();
        let is_integer = (count - count.round()).abs() <= COUNT_TOLERANCE * count;
        validate_setting(
            is_integer && (0.0..=1.0).contains(&self.cross_proportion),
            "cross_loadings",
            "their proportion must be from 0 to 1 and correspond to a whole number of a factor's items",
            self.cross_proportion,
        )?;
        validate_setting(
            self.factors > 1 || count == 0.0,
            "cross_loadings",
            "they require at least two factors",
            self.factors as f64,
        )?;

        let deviation = self.minor_deviation;
        validate_setting(
            is_non_negative(deviation),
            "minor_loadings",
            "their deviation must be finite and not negative",
            deviation,
        )?;
        validate_setting(
            self.minor_limit >= 0.0,
            "minor_loadings",
            "their limit must not be negative",
            self.minor_limit,
        )
    }
}

/// Returns `prefix` followed by each number from 1 to `count`.
pub(crate) fn create_numbered_names(prefix: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{prefix}{number}")).collect()
}

/// A pattern's matrices, with the buffers to redraw its minor loadings without allocating.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct PatternMatrices {
    pattern: Pattern,
    pub loadings: DMatrix<f64>,
    /// The indices of the minor loadings in the column-major `loadings`, in ascending order.
    minor_entries: Vec<usize>,
    correlations: DMatrix<f64>,
    residuals: DVector<f64>,
    /// The structure matrix ΛΦ.
    structure: DMatrix<f64>,
}

impl PatternMatrices {
    fn new(pattern: Pattern) -> Result<Self> {
        pattern.validate_settings()?;
        let cross_loaded_count = pattern.count_cross_loaded_items().round() as usize;
        let m = pattern.factors;
        let k = pattern.items_per_factor;
        let fixed_loadings = DMatrix::from_fn(m * k, m, |item, factor| {
            if factor == item / k {
                Some(pattern.loading)
            } else if item % k < cross_loaded_count && factor == (item / k + 1) % m {
                Some(pattern.cross_size)
            } else {
                None
            }
        });
        let has_minor_loadings = pattern.minor_deviation > 0.0 && pattern.minor_limit > 0.0;
        Ok(Self {
            pattern,
            loadings: fixed_loadings.map(Option::unwrap_or_default),
            minor_entries: (0..fixed_loadings.len())
                .filter(|&entry| has_minor_loadings && fixed_loadings[entry].is_none())
                .collect(),
            correlations: DMatrix::from_fn(m, m, |i, j| if i == j { 1.0 } else { pattern.factor_correlation }),
            residuals: DVector::zeros(m * k),
            structure: DMatrix::zeros(m * k, m),
        })
    }

    /// Whether each sample has its own value of this loading.
    pub fn is_minor(&self, item: usize, factor: usize) -> bool {
        self.minor_entries.binary_search(&(factor * self.loadings.nrows() + item)).is_ok()
    }

    /// Whether each sample has its own residual variances.
    pub fn has_varying_residuals(&self) -> bool {
        self.pattern.residual_variance.is_none()
    }

    pub fn draw_minor_loadings(&mut self, rng: &mut impl Rng) {
        let Pattern { minor_deviation, minor_limit, .. } = self.pattern;
        for &entry in &self.minor_entries {
            self.loadings[entry] = minor_deviation * draw_truncated_normal(minor_limit / minor_deviation, rng);
        }
    }

    /// Writes Σ = ΛΦΛᵀ + Θ to `covariance`.
    pub fn write_covariance(&mut self, items: &[String], covariance: &mut DMatrix<f64>) -> Result<()> {
        multiply(&mut self.structure, 1.0, &self.loadings, &self.correlations, 0.0);
        symmetric_product(&mut *covariance, 1.0, &self.structure, &self.loadings, 0.0);
        for (i, residual) in self.residuals.iter_mut().enumerate() {
            *residual = self.pattern.residual_variance.unwrap_or(1.0 - covariance[(i, i)]);
            if *residual < 0.0 {
                return Err(
                    SimulationError::NegativeVariance { variable: items[i].clone(), variance: *residual }.into()
                );
            }
            covariance[(i, i)] += *residual;
        }
        Ok(())
    }
}

/// Draws a standard normal value within ±`bound`, by rejection. A narrow range uses uniform proposals (Robert, 1995),
/// so that most proposals are accepted at any limit.
fn draw_truncated_normal(bound: f64, rng: &mut impl Rng) -> f64 {
    loop {
        let (z, accepted) = if bound >= 1.0 {
            let z: f64 = rng.sample(StandardNormal);
            (z, z.abs() <= bound)
        } else {
            let z = bound * rng.random_range(-1.0..1.0);
            (z, rng.random::<f64>() < (-0.5 * z * z).exp())
        };
        if accepted {
            return z;
        }
    }
}

canonical_struct! {
    Pattern as "Pattern" {
        "factors" => factors,
        "items_per_factor" => items_per_factor,
        "loading" => loading,
        "factor_correlation" => factor_correlation,
        "residual_variance" => residual_variance,
        "cross_size" => cross_size,
        "cross_share" => cross_proportion,
        "minor_deviation" => minor_deviation,
        "minor_limit" => minor_limit,
        "minor_draw" => minor_draw,
    };

    PatternMatrices as "PatternMatrices" {
        "pattern" => pattern,
        "loadings" => loadings,
        "minor_cells" => minor_entries,
        "correlations" => correlations,
        "residuals" => residuals,
        "structure" => structure,
    };
}

canonical_enum! {
    MinorDraw {
        "PerSample" => PerSample,
        "PerCondition" => PerCondition,
    };
}
