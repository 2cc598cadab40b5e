//! Two fits of the same data by the same estimator, whose variables may come in different orders.

use std::collections::{HashMap, HashSet};

use super::NoTest;
use crate::analysis::Fit;
use crate::base::text::format_name_list;
use crate::moments::{FitStatistics, Layout, Moment, Moments};

/// The tolerance, relative to the standard deviations, within which the sample moments of the same rows agree.
const MOMENT_TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy)]
pub(super) struct ConvergedFit<'a> {
    pub fit: &'a Fit,
    pub statistics: &'a FitStatistics,
}

/// Two converged fits that are comparable, ordered by their degrees of freedom.
pub(super) struct FitPair<'a> {
    /// The fit with more degrees of freedom.
    pub restricted: ConvergedFit<'a>,
    pub unrestricted: ConvergedFit<'a>,
    /// For each flattened moment of the unrestricted fit, its index among the restricted fit's.
    pub moment_indices: Vec<usize>,
}

impl<'a> ConvergedFit<'a> {
    fn new(fit: &'a Fit) -> Result<Self, NoTest> {
        Ok(Self { fit, statistics: fit.statistics().ok_or(NoTest::NotConverged)? })
    }

    fn layout(&self) -> &'a Layout {
        &self.statistics.groups[0].layout
    }
}

impl<'a> FitPair<'a> {
    pub fn new(a: &'a Fit, b: &'a Fit) -> Result<Self, NoTest> {
        let a = ConvergedFit::new(a)?;
        let b = ConvergedFit::new(b)?;
        validate_estimators(a, b)?;
        if !a.fit.settings().has_same_design(b.fit.settings()) {
            return Err(NoTest::DifferentData("they name other weights, clusters or strata".into()));
        }
        validate_components(a.fit, b.fit)?;
        validate_variables(a.layout(), b.layout())?;
        let format_group_sizes =
            |side: ConvergedFit| side.statistics.groups.iter().map(|group| group.n.to_string()).collect::<Vec<_>>();
        if format_group_sizes(a) != format_group_sizes(b) {
            return Err(NoTest::DifferentData(format!(
                "n = {} against {}",
                format_name_list(&format_group_sizes(a)),
                format_name_list(&format_group_sizes(b))
            )));
        }
        let (restricted, unrestricted) = if a.statistics.test.df >= b.statistics.test.df { (a, b) } else { (b, a) };
        let indices_by_name: HashMap<_, usize> = list_named_moments(restricted.layout()).zip(0..).collect();
        let moment_indices: Option<Vec<usize>> =
            list_named_moments(unrestricted.layout()).map(|moment| indices_by_name.get(&moment).copied()).collect();
        let Some(moment_indices) = moment_indices.filter(|indices| indices.len() == indices_by_name.len()) else {
            return Err(NoTest::DifferentData("the items have other categories".into()));
        };
        let pair = Self { restricted, unrestricted, moment_indices };
        pair.validate_samples()?;
        Ok(pair)
    }

    /// Returns the pairs that were fitted to samples: those of each imputed table, the pair that has the auxiliary
    /// variables, or else this one.
    pub fn list_components(&self) -> Result<Vec<Self>, NoTest> {
        let list_fits = |fit: &'a Fit| match fit.pooling() {
            Some(pooling) => pooling.tables().iter().collect(),
            None => vec![fit.bordered().map_or(fit, |(bordered, _)| bordered)],
        };
        let pairs = list_fits(self.restricted.fit).into_iter().zip(list_fits(self.unrestricted.fit));
        pairs.map(|(restricted, unrestricted)| Self::new(restricted, unrestricted)).collect()
    }

    /// Returns `moments`, of a `group` of the restricted fit, in the order of the unrestricted fit's variables.
    pub fn reorder_moments(&self, group: usize, moments: &Moments) -> Moments {
        let mut flat = vec![0.0; self.moment_indices.len()];
        self.restricted.layout().flatten(moments, &mut flat);
        let mut reordered = self.unrestricted.statistics.groups[group].sample.clone();
        self.unrestricted
            .layout()
            .unflatten(&self.moment_indices.iter().map(|&index| flat[index]).collect::<Vec<_>>(), &mut reordered);
        reordered
    }

    fn validate_samples(&self) -> Result<(), NoTest> {
        let [a, b] = [self.restricted.statistics, self.unrestricted.statistics];
        if a.levels.is_some() || b.levels.is_some() {
            return validate_clusters(a, b);
        }
        for (index, (restricted, unrestricted)) in
            self.restricted.statistics.groups.iter().zip(&self.unrestricted.statistics.groups).enumerate()
        {
            let expected = &unrestricted.sample;
            let actual = self.reorder_moments(index, &restricted.sample);
            let deviation = |variable: usize| expected.covariance[(variable, variable)].sqrt();
            let differs = |moment: Moment| {
                let unit = match moment {
                    Moment::Mean(i) => deviation(i),
                    Moment::Covariance(i, j) => deviation(i) * deviation(j),
                    _ => 1.0 + expected[moment].abs(),
                };
                (expected[moment] - actual[moment]).abs() > MOMENT_TOLERANCE * unit
            };
            if unrestricted.layout.moments().any(differs) {
                return Err(NoTest::DifferentData("their sample moments are not the same".into()));
            }
        }
        Ok(())
    }
}

/// Rejects fits that differ in their imputed tables or auxiliary variables.
fn validate_components(a: &Fit, b: &Fit) -> Result<(), NoTest> {
    let [a_numbers, b_numbers] = [a, b].map(|fit| fit.pooling().map(|pooling| pooling.table_numbers()));
    if a_numbers != b_numbers {
        let detail = if a_numbers.and(b_numbers).is_some() {
            "other imputed tables are pooled, as when some do not converge"
        } else {
            "only one fit pools imputed tables"
        };
        return Err(NoTest::DifferentData(detail.into()));
    }
    let [a_names, b_names] = [a, b].map(|fit| fit.auxiliary_variables().iter().collect::<HashSet<_>>());
    (a_names == b_names).ok_or_else(|| NoTest::DifferentVariables("the auxiliary variables are not the same".into()))
}

/// Compares two-level samples by their saturated likelihoods, which are more precise than the saturated estimates.
fn validate_clusters(a: &FitStatistics, b: &FitStatistics) -> Result<(), NoTest> {
    let [a_sizes, b_sizes] = [a, b].map(|statistics| statistics.levels.as_ref().map(|levels| &levels.cluster_sizes));
    if a_sizes != b_sizes {
        return Err(NoTest::DifferentData("their clusters are not the same".into()));
    }
    match (a.saturated_log_likelihood, b.saturated_log_likelihood) {
        (Some(a), Some(b)) if (a - b).abs() < 1e-4 + 1e-11 * a.abs() => Ok(()),
        _ => Err(NoTest::DifferentData("their saturated likelihoods are not the same".into())),
    }
}

fn validate_estimators(a: ConvergedFit, b: ConvergedFit) -> Result<(), NoTest> {
    let multiplier = |side: ConvergedFit| side.statistics.convention.multiplier(side.statistics.family, 2);
    let detail = if a.fit.estimator_name() != b.fit.estimator_name() {
        format!("{} and {}", a.fit.estimator_name(), b.fit.estimator_name())
    } else if multiplier(a) != multiplier(b) {
        format!("the {} and {} conventions", a.statistics.convention, b.statistics.convention)
    } else {
        return Ok(());
    };
    Err(NoTest::DifferentEstimators(detail))
}

fn validate_variables(a: &Layout, b: &Layout) -> Result<(), NoTest> {
    let find_unshared = |list_names: fn(&Layout) -> Vec<String>| {
        let a = list_names(a);
        let b = list_names(b);
        let names: Vec<String> =
            a.iter().chain(&b).filter(|name| !(a.contains(name) && b.contains(name))).cloned().collect();
        (!names.is_empty()).then(|| format_name_list(&names))
    };
    let list_variables = |layout: &Layout| [layout.variables(), layout.conditioned_on()].concat();
    let list_covariates = |layout: &Layout| {
        [&layout.variables()[layout.variables().len() - layout.fixed_covariates()..], layout.conditioned_on()].concat()
    };
    let list_ordinal_items = |layout: &Layout| {
        let items = layout.variables().iter().zip(layout.threshold_counts());
        items.filter(|&(_, &count)| count > 0).map(|(name, _)| name.clone()).collect()
    };
    let detail = if let Some(names) = find_unshared(list_variables) {
        format!("only one model has {names}; keep a variable in both, and fix its paths at 0 in one")
    } else if let Some(names) = find_unshared(list_covariates) {
        format!("{names} is a fixed covariate in only one model; write its variance in both")
    } else if let Some(names) = find_unshared(list_ordinal_items) {
        format!("only one model treats {names} as ordinal")
    } else if a.has_means() != b.has_means() {
        "only one model has a mean structure; give both one".to_owned()
    } else {
        return Ok(());
    };
    Err(NoTest::DifferentVariables(detail))
}

#[derive(PartialEq, Eq, Hash)]
enum NamedMoment<'a> {
    Mean(&'a str),
    Threshold(&'a str, usize),
    Slope(&'a str, &'a str),
    Covariance(&'a str, &'a str),
}

/// Identifies each flattened moment by variable names, which do not depend on the order of the variables.
fn list_named_moments(layout: &Layout) -> impl Iterator<Item = NamedMoment<'_>> {
    let name = |variable: usize| layout.variables()[variable].as_str();
    layout.moments().map(move |moment| match moment {
        Moment::Mean(i) => NamedMoment::Mean(name(i)),
        Moment::Threshold { variable, position } => NamedMoment::Threshold(
            name(variable),
            position - layout.threshold_counts()[..variable].iter().sum::<usize>(),
        ),
        Moment::Slope { variable, covariate } => {
            NamedMoment::Slope(name(variable), &layout.conditioned_on()[covariate])
        }
        Moment::Covariance(i, j) => NamedMoment::Covariance(name(i).min(name(j)), name(i).max(name(j))),
    })
}
