//! The results of a cutoff simulation: the levels, the cutoffs, and their Monte Carlo errors and error rates.

use serde::{Deserialize, Serialize};

use super::{CutoffMethod, CutoffRule};
use crate::base::error::{Error, Result};
use crate::fit_index::{Direction, Version};
use crate::model::spec::Term;

/// The cutoffs of each index at each level of misspecification. It prints as a report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cutoffs {
    /// The method that defined the populations.
    pub method: CutoffMethod,
    /// The rule for the cutoffs above level 0, unless the method is [`CutoffMethod::Roc`].
    pub rule: CutoffRule,
    /// The proportion of true models that a level-0 cutoff rejects.
    pub alpha: f64,
    /// The number of cases in each sample, over all groups.
    pub n: usize,
    /// The label of the fit's reference group, if it has several groups.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference_group: Option<String>,
    /// The model's degrees of freedom.
    pub df: usize,
    /// The estimator of the observed fit and of every replication.
    pub estimator: String,
    /// The one version of the indices that the observed fit and every replication use.
    pub version: Version,
    /// The requested number of replications at each level.
    pub replications: usize,
    /// Whether the run was stopped before all of them were done.
    pub is_partial: bool,
    /// The seed.
    pub seed: u64,
    /// A description of the distribution of the samples.
    pub samples: String,
    /// The multiplier of the model's communalities that corrects for overfitting, if one was applied.
    pub deflation: Option<f64>,
    /// The indices, in the order of each level's cutoffs.
    pub indices: Vec<ObservedIndex>,
    /// Level 0, where the model is true, and then the misspecified levels.
    pub levels: Vec<MisfitLevel>,
    pub(crate) warnings: Vec<String>,
}

/// An index with its observed value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObservedIndex {
    /// Its key, such as `rmsea`.
    pub name: String,
    /// Its heading in a report.
    pub label: String,
    /// Whether lower or higher values indicate better fit.
    pub direction: Direction,
    /// Its value, unless it is undefined or was not published.
    pub value: Option<f64>,
    /// The proportion of level-0 samples that fit no better. Under the bootstrap, chi-square's is the Bollen-Stine p-value.
    pub pvalue: Option<f64>,
    /// The conventional cutoff: Hu and Bentler's (1999), or the 95th percentile of the chi-square distribution.
    pub fixed_cutoff: Option<f64>,
}

/// One population, and the cutoffs derived from its samples.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MisfitLevel {
    /// 0 where the model is true.
    pub level: usize,
    /// A description of the population.
    pub description: String,
    /// The loadings or residual correlations that it has and the model lacks.
    pub omitted: Vec<OmittedParameter>,
    /// The misfit of the model to the population itself, unless that fit failed.
    pub misfit: Option<PopulationMisfit>,
    /// The replications that were run.
    pub replications: usize,
    /// The replications without a converged fit, which are excluded.
    pub failed: usize,
    /// The replications with a variance at or below zero, which are included.
    pub heywood_cases: usize,
    /// One for each index.
    pub cutoffs: Vec<Cutoff>,
}

/// A parameter of a level's population that the model lacks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OmittedParameter {
    /// The parameter.
    pub term: Term,
    /// Its standardised value, in the largest group.
    pub value: f64,
}

/// The misfit of the model to a level's population. Under direct discrepancy it is the mean over 100 populations.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PopulationMisfit {
    /// F₀, the minimum of the maximum-likelihood discrepancy between the model and the population.
    pub discrepancy: f64,
    /// The population RMSEA that corresponds to F₀.
    pub rmsea: f64,
    /// The population's SRMR over the mean communality, as in [`MisfitSize`](super::MisfitSize); `None` without factors.
    pub size: Option<f64>,
    /// The mean absolute error in the correlations that direct discrepancy achieved.
    pub mean_absolute_discrepancy: Option<f64>,
}

/// One index at one level. With fewer than 20 simulated values, nothing is estimated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cutoff {
    /// The index's name.
    pub index: String,
    /// The cutoff. `None` means that the index cannot separate this level from the true model, not that fit is poor.
    pub value: Option<f64>,
    /// The cutoff's Monte Carlo standard error.
    pub standard_error: Option<f64>,
    /// The proportion of this level's samples that the cutoff rejects; `None` at level 0.
    pub sensitivity: Option<f64>,
    /// The proportion of level-0 samples that the cutoff rejects.
    pub false_positive_rate: Option<f64>,
    /// The proportion of this level's samples that the level-0 cutoff rejects; `None` at level 0.
    pub power: Option<f64>,
    /// The area under the ROC curve between level 0 and this level.
    pub auc: Option<f64>,
    /// The proportion of this level's samples that the conventional fixed cutoff rejects.
    pub fixed_rejection_rate: Option<f64>,
    /// The index in each replication where it is defined.
    pub simulated: Vec<f64>,
}

/// Returns the item named `name`, preferring an exact match to one that differs in case.
fn find_by_name<'a, T>(items: &'a [T], name: &str, get_name: fn(&T) -> &str) -> Option<&'a T> {
    let exact_match = items.iter().find(|item| get_name(item) == name);
    exact_match.or_else(|| items.iter().find(|item| get_name(item).eq_ignore_ascii_case(name)))
}

impl Cutoffs {
    /// Returns the warnings about the reliability of these cutoffs.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// Returns the index named `name`, in any case.
    pub fn index(&self, name: &str) -> Option<&ObservedIndex> {
        find_by_name(&self.indices, name, |index| &index.name)
    }

    /// Returns the cutoff of `index`, named in any case, at `level`.
    ///
    /// It is `None` both for an unknown level or index and where the index has no cutoff.
    /// [`find_cutoff`](Self::find_cutoff) distinguishes the two.
    pub fn cutoff(&self, level: usize, index: &str) -> Option<f64> {
        self.levels.get(level)?.index(index)?.value
    }

    /// Returns the cutoff of `index`, named in any case, at `level`, with its Monte Carlo error and error rates.
    ///
    /// ```
    /// use esem::cutoffs::{CutoffMethod, CutoffSimulation};
    /// use esem::{Analysis, Data, Error, Spec};
    ///
    /// let spec = Spec::from_path("examples/models/hs_cfa.lav")?;
    /// let fit = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let cutoffs = CutoffSimulation::new(&fit).method(CutoffMethod::Null).replications(100).run()?;
    /// assert!(cutoffs.find_cutoff(0, "RMSEA")?.value.is_some_and(|cutoff| cutoff < 0.06));
    ///
    /// let error = cutoffs.find_cutoff(0, "rmsae").unwrap_err();
    /// assert_eq!(error.to_string(), "there is no simulated index `rmsae`; the nearest is `rmsea`");
    /// assert!(matches!(cutoffs.find_cutoff(1, "rmsea"), Err(Error::NotFound { .. })));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFound`] if `level` or `index` was not simulated.
    pub fn find_cutoff(&self, level: usize, index: &str) -> Result<&Cutoff> {
        let Some(results) = self.levels.get(level) else {
            // In descending order, so that the highest level is suggested.
            return Err(Error::not_found("simulated level", level, (0..self.levels.len()).rev()));
        };
        let names = self.indices.iter().map(|index| &index.name);
        results.index(index).ok_or_else(|| Error::not_found("simulated index", index, names))
    }
}

impl MisfitLevel {
    /// Whether at least half of the level's samples have a proper solution. If not, no verdict uses the level.
    pub fn is_usable(&self) -> bool {
        2 * (self.failed + self.heywood_cases) <= self.replications
    }

    /// Returns the results of the index named `name`, in any case.
    pub fn index(&self, name: &str) -> Option<&Cutoff> {
        find_by_name(&self.cutoffs, name, |cutoff| &cutoff.index)
    }
}

impl ObservedIndex {
    /// Whether the observed value is no worse than `cutoff`, if both are known.
    pub fn meets(&self, cutoff: Option<f64>) -> Option<bool> {
        Some(!self.direction.is_worse(self.value?, cutoff?))
    }
}
