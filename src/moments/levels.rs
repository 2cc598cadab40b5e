//! The representation of a two-level model as one set of moments.
//!
//! A variable that both levels name is split into a within part and a between part. The parts are separate variables
//! of the [`Layout`], and the names of level 2 end in `.l2`. The covariance matrix is block diagonal, and a column's
//! mean is the sum of its parts' means.

use std::fmt;

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::{Layout, Moments};

/// The suffix of the names of level 2.
pub(crate) const BETWEEN_SUFFIX: &str = ".l2";

/// A level of a two-level model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterLevel {
    /// Level 1: the variation of rows within clusters.
    Within,
    /// Level 2: the variation between clusters.
    Between,
}

impl ClusterLevel {
    /// Both levels, in ascending order.
    pub const BOTH: [Self; 2] = [Self::Within, Self::Between];

    /// The number after `level:` in model syntax.
    pub fn number(self) -> usize {
        self as usize + 1
    }

    /// Returns the name that identifies this level's variable `name` in the model as a whole.
    ///
    /// ```
    /// use esem::moments::ClusterLevel;
    ///
    /// assert_eq!(ClusterLevel::Within.qualify_name("y1"), "y1");
    /// assert_eq!(ClusterLevel::Between.qualify_name("y1"), "y1.l2");
    /// ```
    pub fn qualify_name(self, name: &str) -> String {
        match self {
            Self::Within => name.to_owned(),
            Self::Between => name.replace(':', &format!("{BETWEEN_SUFFIX}:")) + BETWEEN_SUFFIX,
        }
    }

    /// The level of a qualified `name` of a two-level model.
    pub(crate) fn from_name(name: &str) -> Self {
        if name.ends_with(BETWEEN_SUFFIX) { Self::Between } else { Self::Within }
    }

    /// Describes the level for a heading, as in "level 1 (within clusters)".
    pub(crate) fn describe(self) -> String {
        format!("level {} ({self} clusters)", self.number())
    }
}

/// Prints as `within` or `between`.
impl fmt::Display for ClusterLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Within => "within",
            Self::Between => "between",
        })
    }
}

/// The inverse of [`ClusterLevel::qualify_name`].
pub(crate) fn strip_level_suffix(name: &str) -> String {
    match name.strip_suffix(BETWEEN_SUFFIX) {
        Some(stem) => stem.replace(&format!("{BETWEEN_SUFFIX}:"), ":"),
        None => name.to_owned(),
    }
}

impl Layout {
    /// The layout of a two-level model with these qualified names, of which the last `covariate_count` are fixed.
    pub(crate) fn from_levels(variables: Vec<String>, covariate_count: usize) -> Self {
        let level = |i: usize| ClusterLevel::from_name(&variables[i]);
        let p = variables.len();
        let pairs = (0..p).flat_map(|j| (j + 1..p).map(move |i| (i, j)));
        let cross_level_pairs = pairs.filter(|&(i, j)| level(i) != level(j)).collect();
        let layout = Self::new(variables).with_means(true).with_fixed(covariate_count);
        Self { has_levels: true, ..layout.with_unobserved_pairs(cross_level_pairs) }
    }

    /// Whether a two-level layout that was read from a file is one that [`from_levels`](Self::from_levels) returns.
    pub(super) fn is_two_level_consistent(&self) -> bool {
        let distinct: std::collections::HashSet<&String> = self.variables.iter().collect();
        let modelled_count = self.variables.len() - self.fixed;
        self.variables.len() <= crate::base::limits::TWO_LEVEL_VARIABLES
            && distinct.len() == self.variables.len()
            && *self == Self::from_levels(self.variables.clone(), self.fixed)
            && ClusterLevel::BOTH.iter().all(|&level| !self.list_level_variables(level).is_empty())
            && self.list_split_variables().iter().all(|&(within, between)| within.max(between) < modelled_count)
    }

    /// Whether the variables are those of a two-level model, in which the names of level 2 end in `.l2`.
    pub fn has_levels(&self) -> bool {
        self.has_levels
    }

    /// The indices of the variables of `level` in a two-level layout, in ascending order.
    pub(crate) fn list_level_variables(&self, level: ClusterLevel) -> Vec<usize> {
        (0..self.variables.len()).filter(|&i| ClusterLevel::from_name(&self.variables[i]) == level).collect()
    }

    /// The index of the between part of `variable`, if that is the within part of a column that both levels name.
    pub(crate) fn find_between_part(&self, variable: usize) -> Option<usize> {
        if !self.has_levels {
            return None;
        }
        let name = ClusterLevel::Between.qualify_name(self.variables.get(variable)?);
        self.variables.iter().position(|other| *other == name)
    }

    /// The indices of the within and the between part of each column that both levels name.
    pub(crate) fn list_split_variables(&self) -> Vec<(usize, usize)> {
        let count = if self.has_levels { self.variables.len() } else { 0 };
        (0..count).filter_map(|within| Some((within, self.find_between_part(within)?))).collect()
    }

    /// Returns the name of each column that both levels name, with the between part's proportion of its variance.
    pub(crate) fn compute_intraclass_correlations(&self, moments: &Moments) -> Vec<(&str, f64)> {
        let compute = |(within, between): (usize, usize)| {
            let [within_variance, between_variance] = [within, between].map(|i| moments.covariance[(i, i)]);
            (self.variables[within].as_str(), between_variance / (between_variance + within_variance))
        };
        self.list_split_variables().into_iter().map(compute).collect()
    }

    /// Moves the mean of each within part to its between part, as in a sample's moments. Only their sum is identified.
    pub(crate) fn merge_level_means(&self, moments: &mut Moments) {
        for (within, between) in self.list_split_variables() {
            moments.means[between] += std::mem::take(&mut moments.means[within]);
        }
    }
}

/// The moments of the data columns of a two-level model, or the gradient of a function of them. A covariance matrix is
/// zero in the columns that its level lacks.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LevelMoments {
    pub within: DMatrix<f64>,
    pub between: DMatrix<f64>,
    pub means: DVector<f64>,
}

impl LevelMoments {
    pub fn zeros(column_count: usize) -> Self {
        let create_matrix = || DMatrix::zeros(column_count, column_count);
        Self { within: create_matrix(), between: create_matrix(), means: DVector::zeros(column_count) }
    }

    /// Returns the covariance matrix of the means of a cluster of `size` rows.
    pub fn compute_mean_covariance(&self, size: f64) -> DMatrix<f64> {
        self.between.zip_map(&self.within, |between, within| between + within / size)
    }
}

/// The correspondence between the variables of a two-level [`Layout`] and the data columns.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct LevelColumns {
    /// The columns of level 1, followed by those that only level 2 names.
    pub names: Vec<String>,
    /// The layout's variable for each of the leading columns, which are those of level 1.
    pub within: Vec<usize>,
    /// Each column of level 2, with the layout's variable.
    pub between: Vec<(usize, usize)>,
}

impl LevelColumns {
    pub fn new(layout: &Layout) -> Self {
        let within = layout.list_level_variables(ClusterLevel::Within);
        let mut names: Vec<String> = within.iter().map(|&variable| layout.variables[variable].clone()).collect();
        let mut between = Vec::new();
        for variable in layout.list_level_variables(ClusterLevel::Between) {
            let name = strip_level_suffix(&layout.variables[variable]);
            let column = names.iter().position(|other| *other == name).unwrap_or(names.len());
            if column == names.len() {
                names.push(name);
            }
            between.push((column, variable));
        }
        Self { names, within, between }
    }

    /// Whether level 2 names `column`.
    pub fn is_between(&self, column: usize) -> bool {
        self.between.iter().any(|&(other, _)| other == column)
    }

    /// Converts the layout's `moments` to those of the columns.
    pub fn gather(&self, moments: &Moments) -> LevelMoments {
        let mut levels = LevelMoments::zeros(self.names.len());
        for (column, &variable) in self.within.iter().enumerate() {
            levels.means[column] = moments.means[variable];
            for (row, &other) in self.within.iter().enumerate() {
                levels.within[(row, column)] = moments.covariance[(other, variable)];
            }
        }
        for &(column, variable) in &self.between {
            levels.means[column] += moments.means[variable];
            for &(row, other) in &self.between {
                levels.between[(row, column)] = moments.covariance[(other, variable)];
            }
        }
        levels
    }

    /// The adjoint of [`gather`](Self::gather), times `factor`. It does not write the cross-level entries of `out`.
    pub fn scatter(&self, levels: &LevelMoments, factor: f64, out: &mut Moments) {
        for (column, &variable) in self.within.iter().enumerate() {
            out.means[variable] = factor * levels.means[column];
            for (row, &other) in self.within.iter().enumerate() {
                out.covariance[(other, variable)] = factor * levels.within[(row, column)];
            }
        }
        for &(column, variable) in &self.between {
            out.means[variable] = factor * levels.means[column];
            for &(row, other) in &self.between {
                out.covariance[(other, variable)] = factor * levels.between[(row, column)];
            }
        }
    }

    /// Converts the columns' moments to those of `layout`. A within part has the mean 0.
    pub fn to_moments(&self, levels: &LevelMoments, layout: &Layout) -> Moments {
        let mut moments = Moments::zeros(layout);
        self.scatter(levels, 1.0, &mut moments);
        for (within, _) in layout.list_split_variables() {
            moments.means[within] = 0.0;
        }
        moments
    }
}
