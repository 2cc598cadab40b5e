//! The set of moments of a group, and their order in a flat vector.

use serde::{Deserialize, Serialize};

use super::Moments;

/// One distinct moment. The indices refer to [`Layout::variables`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Moment {
    /// The mean of a continuous variable.
    Mean(usize),
    /// A threshold of an ordinal variable.
    Threshold {
        /// The variable.
        variable: usize,
        /// The index in [`Moments::thresholds`].
        position: usize,
    },
    /// The regression of a variable on a covariate.
    Slope {
        /// The variable.
        variable: usize,
        /// The index in [`Layout::conditioned_on`].
        covariate: usize,
    },
    /// A variance or covariance; the first index is never below the second.
    Covariance(usize, usize),
}

/// The variables of one group and the moments that describe them.
///
/// The flat order is means, thresholds, slopes (covariate by covariate), then the lower triangle
/// of the covariances by columns. Ordinal variables have no mean or variance in it.
///
/// ```
/// use esem::moments::Layout;
///
/// let layout = Layout::new(["x1", "x2", "x3"]).with_means(true);
/// assert_eq!(layout.moment_count(), 3 + 6);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub(crate) variables: Vec<String>,
    pub(crate) threshold_counts: Vec<usize>,
    pub(crate) means: bool,
    pub(crate) fixed: usize,
    pub(crate) conditioned_on: Vec<String>,
    pub(crate) unobserved_pairs: Vec<(usize, usize)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) has_levels: bool,
}

impl Layout {
    /// The covariances of continuous variables.
    pub fn new(variables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let variables: Vec<String> = variables.into_iter().map(Into::into).collect();
        Self {
            threshold_counts: vec![0; variables.len()],
            variables,
            means: false,
            fixed: 0,
            conditioned_on: Vec::new(),
            unobserved_pairs: Vec::new(),
            has_levels: false,
        }
    }

    /// Adds or removes the mean structure.
    #[must_use]
    pub fn with_means(mut self, means: bool) -> Self {
        self.means = means;
        self
    }

    /// Makes the variables with a count above zero ordinal, which implies a mean structure.
    pub(crate) fn with_thresholds(mut self, counts: Vec<usize>) -> Self {
        debug_assert_eq!(counts.len(), self.variables.len());
        self.threshold_counts = counts;
        self.means |= self.is_ordinal();
        self
    }

    /// Makes the last `count` variables fixed covariates.
    pub(crate) fn with_fixed(mut self, count: usize) -> Self {
        self.fixed = count;
        self
    }

    /// Conditions on covariates, which are not among the variables.
    pub(crate) fn with_conditioning(mut self, covariates: Vec<String>) -> Self {
        self.conditioned_on = covariates;
        self
    }

    /// Records the pairs (larger index first) that are never observed together.
    pub(crate) fn with_unobserved_pairs(mut self, pairs: Vec<(usize, usize)>) -> Self {
        self.unobserved_pairs = pairs;
        self
    }

    /// The names of the variables, in the order of the rows of the covariance matrix.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// The number of thresholds of each variable, which is 0 if it is continuous.
    pub fn threshold_counts(&self) -> &[usize] {
        &self.threshold_counts
    }

    /// Whether any variable is ordinal.
    pub fn is_ordinal(&self) -> bool {
        self.threshold_counts.iter().any(|&count| count > 0)
    }

    /// Whether there is a mean structure.
    pub fn has_means(&self) -> bool {
        self.means
    }

    /// The number of trailing variables that are covariates whose moments a model copies from the sample.
    pub fn fixed_covariates(&self) -> usize {
        self.fixed
    }

    /// The covariates that all moments are conditional on, as they are with ordinal items.
    pub fn conditioned_on(&self) -> &[String] {
        &self.conditioned_on
    }

    /// The names of the columns of a sample's rows: the variables, then the covariates that are conditioned on.
    pub(crate) fn column_names(&self) -> impl Iterator<Item = &String> {
        self.variables.iter().chain(&self.conditioned_on)
    }

    /// The pairs of variables, larger index first, about whose covariance the data have no information.
    pub fn unobserved_pairs(&self) -> &[(usize, usize)] {
        &self.unobserved_pairs
    }

    /// The distinct moments, in the flat order that [`Layout`] describes.
    pub fn moments(&self) -> impl Iterator<Item = Moment> + '_ {
        let p = self.variables.len();
        let is_continuous = |i: usize| self.threshold_counts[i] == 0;
        let means = (0..p).filter(move |&i| self.means && is_continuous(i)).map(Moment::Mean);
        let thresholds = (0..p)
            .flat_map(|i| std::iter::repeat_n(i, self.threshold_counts[i]))
            .enumerate()
            .map(|(position, variable)| Moment::Threshold { variable, position });
        let slopes = (0..self.conditioned_on.len())
            .flat_map(move |covariate| (0..p).map(move |variable| Moment::Slope { variable, covariate }));
        let covariances =
            (0..p).flat_map(move |j| (j + usize::from(!is_continuous(j))..p).map(move |i| Moment::Covariance(i, j)));
        means.chain(thresholds).chain(slopes).chain(covariances)
    }

    /// The number of distinct moments.
    pub fn moment_count(&self) -> usize {
        let p = self.variables.len();
        let continuous_count = self.threshold_counts.iter().filter(|&&count| count == 0).count();
        let threshold_count: usize = self.threshold_counts.iter().sum();
        continuous_count * (1 + usize::from(self.means))
            + threshold_count
            + p * self.conditioned_on.len()
            + p * p.saturating_sub(1) / 2
    }

    /// The number of moments that count for degrees of freedom: all but those of fixed covariates and unobserved pairs.
    pub fn tested_count(&self) -> usize {
        let covariate_count = self.fixed;
        let unobserved =
            self.unobserved_pairs.iter().filter(|&&(_, j)| j + covariate_count < self.variables.len()).count();
        // The two parts of a variable of both levels have one mean between them.
        let merged_means = self.list_split_variables().len();
        self.moment_count()
            - covariate_count * (covariate_count + 1) / 2
            - covariate_count * usize::from(self.means)
            - unobserved
            - merged_means
    }

    /// Whether `other` has the same variables and kinds of moments.
    pub(crate) fn has_same_moments(&self, other: &Self) -> bool {
        self.variables == other.variables
            && self.threshold_counts == other.threshold_counts
            && self.conditioned_on == other.conditioned_on
            && (self.means, self.fixed, self.has_levels) == (other.means, other.fixed, other.has_levels)
    }

    /// Whether the fields are consistent, which those read from a file may not be.
    pub(crate) fn is_consistent(&self) -> bool {
        let p = self.variables.len();
        (1..=crate::base::limits::ITEMS).contains(&p)
            && self.threshold_counts.len() == p
            && self.threshold_counts.iter().all(|&count| count < crate::base::limits::CATEGORIES)
            && (self.means || !self.is_ordinal())
            && (self.is_ordinal() || self.conditioned_on.is_empty())
            && self.fixed < if self.is_ordinal() { 1 } else { p }
            && self.unobserved_pairs.len() <= p * (p - 1) / 2
            && (!self.has_levels || self.is_two_level_consistent())
            && self.unobserved_pairs.iter().all(|&(i, j)| j < i && i < p)
    }

    /// Whether a moment counts for degrees of freedom.
    pub(crate) fn is_tested(&self, moment: Moment) -> bool {
        let modelled_count = self.variables.len() - self.fixed;
        match moment {
            Moment::Mean(i) => i < modelled_count,
            Moment::Covariance(i, j) => j < modelled_count && !self.unobserved_pairs.contains(&(i, j)),
            _ => true,
        }
    }

    /// Writes the distinct moments to `values`, in the order of [`moments`](Self::moments).
    pub fn flatten(&self, moments: &Moments, values: &mut [f64]) {
        self.visit_moments(values.iter_mut(), |moment, value| *value = moments[moment]);
    }

    /// Writes to `values` the derivatives with respect to the distinct moments, which doubles the off-diagonal entries.
    pub fn flatten_gradient(&self, gradient: &Moments, values: &mut [f64]) {
        self.visit_moments(values.iter_mut(), |moment, value| *value = gradient[moment] * moment.multiplicity());
    }

    /// The inverse of [`flatten`](Self::flatten). Entries that are not moments stay as they are.
    pub fn unflatten(&self, values: &[f64], moments: &mut Moments) {
        self.visit_moments(values.iter(), |moment, &value| moment.write(value, moments));
    }

    /// The inverse of [`flatten_gradient`](Self::flatten_gradient). Entries that are not moments stay as they are.
    pub fn unflatten_gradient(&self, values: &[f64], gradient: &mut Moments) {
        self.visit_moments(values.iter(), |moment, &value| moment.write(value / moment.multiplicity(), gradient));
    }

    /// Calls `visit` with each moment and the next of `values`.
    ///
    /// This uses internal iteration: stepping the chained iterator with `zip` or `for` is several times
    /// slower.
    fn visit_moments<T>(&self, mut values: impl Iterator<Item = T>, mut visit: impl FnMut(Moment, T)) {
        self.moments().for_each(|moment| {
            if let Some(value) = values.next() {
                visit(moment, value);
            }
        });
    }
}

impl Moment {
    /// The number of entries of [`Moments`] that hold this moment.
    fn multiplicity(self) -> f64 {
        if matches!(self, Self::Covariance(i, j) if i != j) { 2.0 } else { 1.0 }
    }

    fn write(self, value: f64, moments: &mut Moments) {
        match self {
            Self::Mean(i) => moments.means[i] = value,
            Self::Threshold { position, .. } => moments.thresholds[position] = value,
            Self::Slope { variable, covariate } => moments.slopes[(variable, covariate)] = value,
            Self::Covariance(i, j) => {
                moments.covariance[(i, j)] = value;
                moments.covariance[(j, i)] = value;
            }
        }
    }
}
