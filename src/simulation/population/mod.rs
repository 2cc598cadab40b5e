//! [`Population`]: the joint distribution that samples are drawn from, and its constructors.

mod factors;
mod fitted;
mod group;
mod levels;
mod paths;
mod pattern;
mod sampler;
mod syntax;
mod true_values;

use nalgebra::{DMatrix, DVector};

pub use group::PopulationGroup;
pub(crate) use levels::{CLUSTER_COLUMN, combine_level_parts};
#[cfg(feature = "study")]
pub(crate) use pattern::create_numbered_names;
pub use pattern::{MinorDraw, Pattern};
pub(crate) use sampler::PopulationSampler;
pub(crate) use true_values::TrueValues;

use super::fleishman::FleishmanCubic;
use super::margin::{Discretisation, Margin};
use super::missing::Missingness;
use super::validation::{find_item_index, validate_matrix};
use crate::base::error::{Error, Result, SimulationError};
use crate::base::limits;
use crate::base::rng::create_rng;
use crate::base::stored::canonical_struct;
use crate::data::{Data, OutlierPolicy};
use crate::numeric::matrix;

/// The name of the column of group labels in drawn data.
pub(crate) const GROUP_COLUMN: &str = "group";

/// The joint distribution of named items, in one group or several.
///
/// It is multivariate normal and complete, until the `with_` methods change that. Those apply to every group; groups
/// that differ in such ways are made one by one and joined with [`from_groups`](Self::from_groups).
#[derive(Debug, Clone, PartialEq)]
pub struct Population {
    /// Never empty, and all with the same items.
    groups: Vec<PopulationGroup>,
    has_levels: bool,
    /// The sizes of successive clusters of a two-level population.
    cluster_sizes: Vec<usize>,
}

impl Population {
    /// One group with this covariance matrix and means of 0.
    ///
    /// ```
    /// use esem::{nalgebra::DMatrix, simulation::Population};
    ///
    /// let covariance = DMatrix::from_row_slice(2, 2, &[1.0, 0.5, 0.5, 2.0]);
    /// let population = Population::from_covariance(["x", "y"], covariance)?.with_means([10.0, 20.0])?;
    /// assert_eq!(population.draw(50, 1)?.names(), ["x", "y"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the names are not distinct, or the matrix is not symmetric, positive definite and of their size.
    pub fn from_covariance(
        names: impl IntoIterator<Item = impl Into<String>>,
        covariance: DMatrix<f64>,
    ) -> Result<Self> {
        let names = names.into_iter().map(Into::into).collect();
        Ok(Self::from_valid_groups(vec![PopulationGroup::new(names, covariance)?]))
    }

    fn from_valid_groups(groups: Vec<PopulationGroup>) -> Self {
        Self { groups, has_levels: false, cluster_sizes: Vec::new() }
    }

    /// Joins populations of one group each, which have the same items in the same order, under these labels.
    ///
    /// ```
    /// use esem::simulation::{Pattern, Population};
    ///
    /// let (young, old) = (Pattern::new(1, 4).population(1)?, Pattern::new(1, 4).loading(0.5).population(1)?);
    /// let data = Population::from_groups([("young", young), ("old", old)])?.draw_groups(&[30, 20], 1)?;
    /// assert_eq!(data.text("group")?[30], "old");
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are none, a label is empty or repeated, or the items differ.
    pub fn from_groups(populations: impl IntoIterator<Item = (impl Into<String>, Self)>) -> Result<Self> {
        let reject = |message: String| Err(Error::argument("groups", message));
        let mut groups: Vec<PopulationGroup> = Vec::new();
        let mut first_levels = None;
        for (label, population) in populations {
            let label = label.into();
            let levels = (population.has_levels, population.cluster_sizes);
            if *first_levels.get_or_insert_with(|| levels.clone()) != levels {
                return reject(format!("`{label}` must have the first group's levels and cluster sizes"));
            }
            let Ok([mut group]) = <[_; 1]>::try_from(population.groups) else {
                return reject(format!(
                    "`{label}` has several groups; specify a population of one group for each label"
                ));
            };
            if label.trim().is_empty() || groups.iter().any(|other| other.label == label) {
                return reject(format!("the label `{label}` is empty or repeated; label each group uniquely"));
            }
            if groups.first().is_some_and(|first| first.names != group.names) {
                return reject(format!("`{label}` must have the first group's items, in the same order"));
            }
            group.label = label;
            groups.push(group);
            Error::check_limit("groups", groups.len(), limits::GROUPS)?;
        }
        let Some((has_levels, cluster_sizes)) = first_levels else { return reject("expected at least one".into()) };
        Ok(Self { groups, has_levels, cluster_sizes })
    }

    /// The names of the items.
    pub fn names(&self) -> &[String] {
        &self.groups[0].names
    }

    /// The groups, of which there is at least one.
    pub fn groups(&self) -> &[PopulationGroup] {
        &self.groups
    }

    /// Whether all items are normal, continuous and complete, so that means and covariances are sufficient statistics.
    pub fn is_complete_normal(&self) -> bool {
        !self.has_levels && self.groups.iter().all(PopulationGroup::is_complete_normal)
    }

    /// Sets the items' means, in the order of [`names`](Self::names). Intercepts are adjusted to match, and the values
    /// of defined parameters are discarded.
    ///
    /// # Errors
    /// Unless there is one finite mean for each item.
    pub fn with_means(mut self, means: impl Into<Vec<f64>>) -> Result<Self> {
        let means = DVector::from_vec(means.into());
        validate_matrix("means", &means, (self.names().len(), 1))?;
        for group in &mut self.groups {
            group.set_means(&means);
        }
        Ok(self)
    }

    /// Sets the skewness and the excess kurtosis of `items`, and preserves all means and covariances.
    ///
    /// The method is that of Fleishman (1978) and Vale and Maurelli (1983).
    ///
    /// # Errors
    /// If an item is unknown, or no cubic of a normal variable has this shape.
    pub fn with_shape(
        self,
        items: impl IntoIterator<Item = impl AsRef<str>>,
        skewness: f64,
        kurtosis: f64,
    ) -> Result<Self> {
        let shape = FleishmanCubic::from_shape(skewness, kurtosis);
        self.with_margins(items, |item, margin| {
            margin.shape =
                shape.ok_or_else(|| SimulationError::ImpossibleShape { item: item.to_owned(), skewness, kurtosis })?;
            Ok(())
        })
    }

    /// Discretises `items` into the categories 1, 2, ... at `thresholds` on their own scale.
    ///
    /// The population's means and covariances are then those of the latent responses.
    ///
    /// # Errors
    /// If an item is unknown, or the thresholds are not in ascending order.
    pub fn with_thresholds(
        self,
        items: impl IntoIterator<Item = impl AsRef<str>>,
        thresholds: impl Into<Vec<f64>>,
    ) -> Result<Self> {
        self.with_discretisation(items, &Discretisation::from_thresholds("thresholds", thresholds.into())?)
    }

    /// Discretises `items` into the categories 1, 2, ..., which have these `proportions` in every group.
    ///
    /// # Errors
    /// If an item is unknown, or the proportions are not positive or do not add up to 1.
    pub fn with_proportions(
        self,
        items: impl IntoIterator<Item = impl AsRef<str>>,
        proportions: impl AsRef<[f64]>,
    ) -> Result<Self> {
        self.with_discretisation(items, &Discretisation::from_proportions(proportions.as_ref())?)
    }

    /// Discretises `items` into `count` categories that are equally likely.
    ///
    /// # Errors
    /// If an item is unknown, or `count` is below 2 or above the limit.
    pub fn with_categories(self, items: impl IntoIterator<Item = impl AsRef<str>>, count: usize) -> Result<Self> {
        Error::check_limit("categories", count, limits::CATEGORIES)?;
        if count < 2 {
            return Err(Error::argument("categories", format!("an ordinal item requires at least 2, got {count}")));
        }
        self.with_proportions(items, vec![1.0 / count as f64; count])
    }

    /// Adds a missing-data mechanism. The mechanisms of several calls act independently.
    ///
    /// # Errors
    /// If an item is unknown, the rate is out of range, or a cause could itself be missing.
    pub fn with_missing(mut self, missing: Missingness) -> Result<Self> {
        for group in &mut self.groups {
            missing.add_to(&mut group.missing, &group.names)?;
        }
        Ok(self)
    }

    /// Draws `n` rows from each group. See [`draw_groups`](Self::draw_groups).
    ///
    /// # Errors
    /// As [`draw_groups`](Self::draw_groups).
    pub fn draw(&self, n: usize, seed: u64) -> Result<Data> {
        self.draw_groups(&vec![n; self.groups.len()], seed)
    }

    /// Draws `sizes[i]` rows from group `i`. With several groups, a column `group` holds their labels.
    ///
    /// # Errors
    /// If there is not one size for each group, the table would exceed its [limit](crate::limits), or the items' shapes
    /// do not allow their correlations.
    pub fn draw_groups(&self, sizes: &[usize], seed: u64) -> Result<Data> {
        let group_count = self.groups.len();
        if sizes.len() != group_count || sizes.contains(&0) {
            let message =
                format!("expected one size of at least 1 for each of the {group_count} groups, got {sizes:?}");
            return Err(Error::argument("n", message));
        }
        let row_count = sizes.iter().copied().fold(0, usize::saturating_add);
        let p = self.names().len();
        Error::check_limit("cells in a simulated table", row_count.saturating_mul(p), limits::SIMULATED_CELLS)?;
        let mut group_rows = Vec::with_capacity(group_count);
        for (group, mut sampler) in self.create_samplers()?.into_iter().enumerate() {
            let mut rows = DMatrix::zeros(sizes[group], p);
            sampler.draw_rows(&mut rows, &mut create_rng(seed, b"simulate", group as u64, 0))?;
            group_rows.push(rows);
        }
        self.concatenate_rows(&group_rows)
    }

    /// Concatenates the rows of all groups into one data set.
    pub(crate) fn concatenate_rows(&self, groups: &[DMatrix<f64>]) -> Result<Data> {
        let column = |item: usize| groups.iter().map(|rows| matrix::column(rows, item)).collect::<Vec<_>>().concat();
        let data = if self.has_levels {
            self.concatenate_clusters(groups)?
        } else {
            Data::from_columns(self.names().iter().enumerate().map(|(item, name)| (name, column(item))))?
        };
        let data = data.with_outlier_policy(OutlierPolicy::Unchecked);
        if self.groups.len() == 1 {
            return Ok(data);
        }
        let labels = self.groups.iter().zip(groups);
        data.with_text_column(
            GROUP_COLUMN,
            labels.flat_map(|(group, rows)| std::iter::repeat_n(&group.label, rows.nrows())),
        )
    }

    /// Returns a sampler for each group. Each thread uses a clone.
    pub(crate) fn create_samplers(&self) -> Result<Vec<PopulationSampler>> {
        self.validate_cluster_sizes()?;
        let create_sampler = |group| {
            PopulationSampler::new(group).map_err(|error| add_group_context(error, &group.label, self.groups.len()))
        };
        self.groups.iter().map(create_sampler).collect()
    }

    fn with_discretisation(
        self,
        items: impl IntoIterator<Item = impl AsRef<str>>,
        discretisation: &Discretisation,
    ) -> Result<Self> {
        if self.has_levels {
            return Err(crate::analysis::create_two_level_error("categories", "an ordinal item"));
        }
        self.with_margins(items, |_, margin| {
            margin.discretisation = discretisation.clone();
            Ok(())
        })
    }

    fn with_margins(
        mut self,
        items: impl IntoIterator<Item = impl AsRef<str>>,
        update_margin: impl Fn(&str, &mut Margin) -> Result<()>,
    ) -> Result<Self> {
        for item in items {
            let index = find_item_index(self.names(), item.as_ref())?;
            for group in &mut self.groups {
                update_margin(item.as_ref(), &mut group.margins[index])?;
            }
        }
        Ok(self)
    }
}

/// Names the group `label` in `error`, if there are several groups.
fn add_group_context(error: Error, label: &str, group_count: usize) -> Error {
    if group_count == 1 {
        error
    } else {
        SimulationError::InGroup { group: label.to_owned(), cause: error.into() }.into()
    }
}

canonical_struct! {
    Population as "Population" {
        "groups" => groups,
    } optional {
        "has_levels" => has_levels,
        "cluster_sizes" => cluster_sizes,
    };
}
