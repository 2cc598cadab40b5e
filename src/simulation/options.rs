//! Options that change the means, margins and missing values of a population.

use serde::{Deserialize, Serialize};

use super::{Missingness, Population};
use crate::base::error::{Error, Result};
use crate::base::named_enum::impl_named_enum;
use crate::moments::ClusterLevel;

/// The alternative ways to discretise items.
const CATEGORY_OPTIONS: [&str; 3] = ["categories", "proportions", "thresholds"];
/// Each option, with the options of which it requires at least one.
const REQUIREMENTS: [(&str, &[&str]); 5] = [
    ("shaped_items", &["skewness", "kurtosis"]),
    ("ordinal_items", &CATEGORY_OPTIONS),
    ("missing_mechanism", &["missing_rate"]),
    ("missing_cause", &["missing_rate"]),
    ("missing_items", &["missing_rate"]),
];

/// The dependence of missing values on the data (Rubin, 1976).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MissingMechanism {
    /// Missing completely at random, as in [`Missingness::completely_at_random`].
    Mcar,
    /// Missing at random, as in [`Missingness::at_random`].
    Mar,
}

impl_named_enum!(
    MissingMechanism,
    "missing_mechanism",
    [(MissingMechanism::Mcar, "mcar"), (MissingMechanism::Mar, "mar")]
);

/// Changes to the means, margins and missing values of a [`Population`].
///
/// A list of items that is `["all"]` selects the default items.
///
/// ```
/// use esem::simulation::{Pattern, PopulationOptions};
///
/// let options = PopulationOptions { categories: Some(5), missing_rate: Some(0.1), ..Default::default() };
/// let population = options.apply(Pattern::new(1, 4).population(1)?)?;
/// assert!(!population.is_complete_normal());
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Changes to the population"))]
pub struct PopulationOptions {
    /// The mean of each item (default: the population's)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M,M", value_delimiter = ',', allow_hyphen_values = true))]
    pub means: Option<Vec<f64>>,

    /// The items' skewness
    #[cfg_attr(feature = "cli", arg(long, value_name = "S", allow_negative_numbers = true))]
    pub skewness: Option<f64>,

    /// The items' excess kurtosis
    #[cfg_attr(feature = "cli", arg(long, value_name = "K", allow_negative_numbers = true))]
    pub kurtosis: Option<f64>,

    /// The items with that skewness and kurtosis (default: all)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    pub shaped_items: Option<Vec<String>>,

    /// Discretise the items into this many equally likely categories; 0 leaves them continuous
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    pub categories: Option<usize>,

    /// Discretise the items into categories with these proportions
    #[cfg_attr(feature = "cli", arg(long, value_name = "P,P", value_delimiter = ','))]
    pub proportions: Option<Vec<f64>>,

    /// Discretise the items at these thresholds
    #[cfg_attr(feature = "cli", arg(long, value_name = "T,T", value_delimiter = ',', allow_hyphen_values = true))]
    pub thresholds: Option<Vec<f64>>,

    /// The items to discretise (default: all)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    pub ordinal_items: Option<Vec<String>>,

    /// The proportion of values that are missing
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub missing_rate: Option<f64>,

    /// The mechanism, mcar or mar (default: mar if a cause is specified, otherwise mcar)
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub missing_mechanism: Option<MissingMechanism>,

    /// Under mar, values are more often missing where this item is high (default: the first item)
    #[cfg_attr(feature = "cli", arg(long, value_name = "ITEM"))]
    pub missing_cause: Option<String>,

    /// The items with missing values (default: all but the cause)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    pub missing_items: Option<Vec<String>>,

    /// The number of rows in each cluster of a population with `level:` sections
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    pub cluster_size: Option<usize>,
}

impl PopulationOptions {
    /// Returns `population` with these changes in every group.
    ///
    /// # Errors
    /// If two options are incompatible, an option lacks another that it requires, an item is unknown, or a value is
    /// out of range.
    pub fn apply(&self, population: Population) -> Result<Population> {
        self.apply_with_context(population, |_, error| error)
    }

    /// As [`apply`](Self::apply). `add_context` receives an error with the options that can have caused it, the
    /// likeliest first.
    pub(crate) fn apply_with_context(
        &self,
        mut population: Population,
        add_context: impl Fn(&[&str], Error) -> Error,
    ) -> Result<Population> {
        Self::validate_combination(|option| self.is_set(option))?;
        if let Some(size) = self.cluster_size {
            population =
                population.with_cluster_sizes([size]).map_err(|error| add_context(&["cluster_size"], error))?;
        }
        if let Some(means) = &self.means {
            population = population.with_means(means.clone()).map_err(|error| add_context(&["means"], error))?;
        }
        population = self
            .apply_shape(population)
            .map_err(|error| add_context(&["shaped_items", "kurtosis", "skewness"], error))?;
        population = self
            .apply_categories(population)
            .map_err(|error| add_context(&["ordinal_items", "categories", "proportions", "thresholds"], error))?;
        self.apply_missing(population)
            .map_err(|error| add_context(&["missing_items", "missing_cause", "missing_rate"], error))
    }

    /// Rejects incompatible options, and options that have no effect without another.
    pub(crate) fn validate_combination(is_set: impl Fn(&str) -> bool) -> Result<()> {
        let mut category_options = CATEGORY_OPTIONS.into_iter().filter(|option| is_set(option));
        if let (Some(first), Some(second)) = (category_options.next(), category_options.next()) {
            return Err(Error::argument(second, format!("it is incompatible with option `{first}`; keep one of them")));
        }
        for (option, required) in REQUIREMENTS {
            if is_set(option) && !required.iter().any(|other| is_set(other)) {
                let required: Vec<String> = required.iter().map(|other| format!("option `{other}`")).collect();
                return Err(Error::argument(option, format!("it requires {}", required.join(" or "))));
            }
        }
        Ok(())
    }

    fn is_set(&self, option: &str) -> bool {
        [
            ("skewness", self.skewness.is_some()),
            ("kurtosis", self.kurtosis.is_some()),
            ("shaped_items", self.shaped_items.is_some()),
            ("categories", self.categories.is_some()),
            ("proportions", self.proportions.is_some()),
            ("thresholds", self.thresholds.is_some()),
            ("ordinal_items", self.ordinal_items.is_some()),
            ("missing_rate", self.missing_rate.is_some()),
            ("missing_mechanism", self.missing_mechanism.is_some()),
            ("missing_cause", self.missing_cause.is_some()),
            ("missing_items", self.missing_items.is_some()),
        ]
        .contains(&(option, true))
    }

    fn apply_shape(&self, population: Population) -> Result<Population> {
        let skewness = self.skewness.unwrap_or(0.0);
        let kurtosis = self.kurtosis.unwrap_or(0.0);
        if skewness == 0.0 && kurtosis == 0.0 {
            return Ok(population);
        }
        let items = select_items(self.shaped_items.as_deref(), population.names());
        population.with_shape(items, skewness, kurtosis)
    }

    fn apply_categories(&self, population: Population) -> Result<Population> {
        let items = select_items(self.ordinal_items.as_deref(), population.names());
        match (self.categories, self.proportions.as_deref(), self.thresholds.as_deref()) {
            (Some(count @ 1..), ..) => population.with_categories(items, count),
            (_, Some(proportions @ [_, ..]), _) => population.with_proportions(items, proportions),
            (.., Some(thresholds @ [_, ..])) => population.with_thresholds(items, thresholds),
            _ => Ok(population),
        }
    }

    fn apply_missing(&self, population: Population) -> Result<Population> {
        let rate = self.missing_rate.unwrap_or(0.0);
        if rate == 0.0 {
            return Ok(population);
        }
        let cause = match self.missing_mechanism {
            Some(MissingMechanism::Mcar) => None,
            Some(MissingMechanism::Mar) => self.missing_cause.as_ref().or(population.names().first()),
            None => self.missing_cause.as_ref(),
        };
        if cause.is_some() && population.has_levels() {
            return Err(crate::analysis::create_two_level_error("missing_mechanism", "a cause of missing values"));
        }
        // A missing between part would remove the values of a whole cluster.
        let is_between = |name: &str| population.has_levels() && ClusterLevel::from_name(name) == ClusterLevel::Between;
        let other_items: Vec<String> =
            population.names().iter().filter(|&name| Some(name) != cause && !is_between(name)).cloned().collect();
        let items = select_items(self.missing_items.as_deref(), &other_items);
        let missingness = match cause {
            Some(cause) => Missingness::at_random(items, rate, cause),
            None => Missingness::completely_at_random(items, rate),
        };
        population.with_missing(missingness)
    }
}

/// Returns the `listed` items, or `default_items` if the list is absent or is the keyword `all`.
fn select_items(listed: Option<&[String]>, default_items: &[String]) -> Vec<String> {
    match listed {
        Some([name]) if name == "all" && !default_items.contains(name) => default_items.to_vec(),
        Some(names) => names.to_vec(),
        None => default_items.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::Pattern;

    fn create_population() -> Population {
        Pattern::new(1, 3).population(1).unwrap()
    }

    fn apply_json(json: &str) -> Result<Population> {
        serde_json::from_str::<PopulationOptions>(json).unwrap().apply(create_population())
    }

    #[test]
    fn missing_cause_selects_mar_unless_mechanism_is_mcar() {
        let mcar = Missingness::completely_at_random(["x1", "x2", "x3"], 0.2);
        for (options, expected) in [
            (r#""missing_cause": "x2""#, Missingness::at_random(["x1", "x3"], 0.2, "x2")),
            (r#""missing_mechanism": "mar""#, Missingness::at_random(["x2", "x3"], 0.2, "x1")),
            (r#""missing_mechanism": "mcar", "missing_cause": "x2""#, mcar.clone()),
            (r#""missing_items": ["all"]"#, mcar),
        ] {
            let actual = apply_json(&format!(r#"{{"missing_rate": 0.2, {options}}}"#)).unwrap();
            assert_eq!(actual, create_population().with_missing(expected).unwrap(), "{options}");
        }
    }

    #[test]
    fn zero_and_empty_values_leave_population_unchanged() {
        for json in ["{}", r#"{"skewness": 0, "categories": 0, "missing_rate": 0}"#, r#"{"thresholds": []}"#] {
            assert_eq!(apply_json(json).unwrap(), create_population(), "{json}");
        }
    }

    #[test]
    fn invalid_combinations_name_both_options() {
        for (json, expected) in [
            (r#"{"categories": 3, "thresholds": [0]}"#, "thresholds: it is incompatible with option `categories`"),
            (r#"{"shaped_items": ["x1"]}"#, "shaped_items: it requires option `skewness` or option `kurtosis`"),
            (r#"{"missing_cause": "x1"}"#, "missing_cause: it requires option `missing_rate`"),
        ] {
            let message = apply_json(json).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
