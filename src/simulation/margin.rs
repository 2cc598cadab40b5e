//! The marginal distribution of one simulated item: its skewness and kurtosis (`shape`), and its discretisation.

use super::fleishman::FleishmanCubic;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::stored::{canonical_enum, canonical_struct};
use crate::numeric::distribution::normal_quantile;

/// The permitted distance of the sum of category proportions from 1, since published proportions are rounded.
const PROPORTION_SUM_TOLERANCE: f64 = 0.011;

/// The distribution of one item, given its mean and variance.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Margin {
    pub shape: FleishmanCubic,
    pub discretisation: Discretisation,
}

/// The thresholds between an item's categories 1, 2 and so on.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Discretisation {
    Continuous,
    /// On the item's own scale.
    Thresholds(Vec<f64>),
    /// On the underlying standard normal variable, so that the proportions hold for any moments and shape.
    Quantiles(Vec<f64>),
}

impl Discretisation {
    /// An error names the argument `argument_name`.
    pub fn from_thresholds(argument_name: &str, thresholds: Vec<f64>) -> Result<Self> {
        Error::check_limit("categories", thresholds.len() + 1, limits::CATEGORIES)?;
        let is_ascending = thresholds.is_sorted_by(|a, b| a < b);
        if thresholds.is_empty() || !is_ascending || !thresholds.iter().all(|value| value.is_finite()) {
            let message = format!("expected one or more finite numbers in ascending order, got {thresholds:?}");
            return Err(Error::argument(argument_name, message));
        }
        Ok(Self::Thresholds(thresholds))
    }

    pub fn from_proportions(proportions: &[f64]) -> Result<Self> {
        Error::check_limit("categories", proportions.len(), limits::CATEGORIES)?;
        let total: f64 = proportions.iter().sum();
        let sums_to_one = (total - 1.0).abs() <= PROPORTION_SUM_TOLERANCE;
        if proportions.len() < 2 || !sums_to_one || proportions.iter().any(|&proportion| proportion <= 0.0) {
            let message = format!("expected two or more positive numbers that add up to 1, got {proportions:?}");
            return Err(Error::argument("proportions", message));
        }
        let cumulative = (1..proportions.len()).map(|count| proportions[..count].iter().sum::<f64>() / total);
        Ok(Self::Quantiles(cumulative.map(normal_quantile).collect()))
    }
}

impl Margin {
    pub const NORMAL: Self = Self { shape: FleishmanCubic::NORMAL, discretisation: Discretisation::Continuous };

    /// Transforms normal `values`, which have mean 0 and this `standard_deviation`, to the item's distribution.
    pub fn apply(&self, values: &mut [f64], mean: f64, standard_deviation: f64) {
        let scale = standard_deviation.recip();
        let to_response = |value: f64| mean + standard_deviation * self.shape.evaluate(value * scale);
        match &self.discretisation {
            Discretisation::Continuous => {
                for value in values {
                    *value = to_response(*value);
                }
            }
            Discretisation::Thresholds(thresholds) => {
                for value in values {
                    *value = find_category(thresholds, to_response(*value));
                }
            }
            Discretisation::Quantiles(quantiles) => {
                for value in values {
                    *value = find_category(quantiles, *value * scale);
                }
            }
        }
    }

    /// Returns the thresholds on the item's own scale.
    pub fn compute_thresholds(&self, mean: f64, standard_deviation: f64) -> Vec<f64> {
        match &self.discretisation {
            Discretisation::Continuous => Vec::new(),
            Discretisation::Thresholds(thresholds) => thresholds.clone(),
            Discretisation::Quantiles(quantiles) => {
                quantiles.iter().map(|&z| mean + standard_deviation * self.shape.evaluate(z)).collect()
            }
        }
    }
}

/// Returns the category of `value`, counted from 1.
#[inline]
fn find_category(thresholds: &[f64], value: f64) -> f64 {
    (1 + thresholds.iter().filter(|&&threshold| threshold < value).count()) as f64
}

canonical_struct! {
    Margin as "Margin" {
        "shape" => shape,
        "cuts" => discretisation,
    };
}

canonical_enum! {
    Discretisation {
        "Continuous" => Continuous,
        "Thresholds" => Thresholds(thresholds),
        "Quantiles" => Quantiles(quantiles),
    };
}
