//! A population from a fitted model.

use super::group::canonicalise_term;
use super::{Population, add_group_context};
use crate::analysis::{Fit, GroupFit};
use crate::base::error::{Error, Result};
use crate::model::spec::{Modifier, Op, Spec};
use crate::moments::Moments;

impl Population {
    /// The population in which a fit's estimates, after rotation, are the true values.
    ///
    /// It has the fit's groups and any clusters' sizes.
    /// Ordinal items are discretised at their thresholds into the categories 1, 2 and so on.
    /// All other variables, including covariates and products `a:b`, are normal and complete, whatever the data were.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, simulation::Population};
    ///
    /// let fit = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// assert_eq!(Population::from_fit(&fit)?.draw(100, 1)?.names(), ["x4", "x5", "x6"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the fit did not converge, or has a negative variance or other values that no population can have.
    pub fn from_fit(fit: &Fit) -> Result<Self> {
        let statistics = fit.statistics().ok_or_else(|| Error::not_converged("the model", "a population"))?;
        let groups = fit.groups().iter().zip(&statistics.groups).map(|(group, statistics)| {
            let label = group.label().unwrap_or("1");
            let population = match group.parameters() {
                [] => Self::from_implied(statistics.layout.variables(), &statistics.implied),
                _ => Self::from_estimates(group, fit),
            };
            Ok((label, population.map_err(|error| add_group_context(error, label, fit.groups().len()))?))
        });
        let population = Self::from_groups(groups.collect::<Result<Vec<_>>>()?)?;
        let cluster_sizes = statistics.levels.as_ref().map_or_default(|levels| levels.cluster_sizes.concat());
        Ok(Self { has_levels: fit.has_levels(), cluster_sizes, ..population })
    }

    fn from_estimates(group: &GroupFit, fit: &Fit) -> Result<Self> {
        // Scale factors follow from the residual variances, which are all listed.
        let rows = group.parameters().iter().filter(|row| row.term.op != Op::Scale);
        let phantom_factors = fit.spec().into_iter().flat_map(Spec::phantom_factors);
        let spec = phantom_factors.fold(Spec::new(), Spec::phantom_factor);
        let spec = rows.fold(spec, |spec, row| spec.with(row.term.clone(), Modifier::fixed(row.estimate.value)));
        let mut population = Self::from_linear_spec(&spec)?;
        let defined = fit.defined().iter().map(|row| (canonicalise_term(&row.term), row.estimate.value));
        population.groups[0].values.extend(defined);
        Ok(population)
    }

    /// For a user-defined model, which has no parameter table.
    fn from_implied(names: &[String], implied: &Moments) -> Result<Self> {
        let population = Self::from_covariance(names, implied.covariance.clone())?;
        if implied.means.is_empty() { Ok(population) } else { population.with_means(implied.means.as_slice()) }
    }
}
