//! The result of a permutation test of invariance: cutoffs and p-values, with their report and plot.

use serde::{Deserialize, Serialize};

use crate::base::parallel::Progress;
use crate::fit_index::Direction;
use crate::numeric::empirical::EmpiricalDistribution;
use crate::procedures::comparison::display_as_report;
use crate::procedures::comparison::invariance::{ALPHA, InvarianceLevel};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// With fewer permutations, no p-value can reach .05.
pub(super) const MIN_PERMUTATIONS: usize = 19;

/// The result of a [`Permutation`](super::Permutation): cutoffs and p-values for the steps of an invariance analysis.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PermutationResult {
    /// The steps that converged on the observed groups.
    pub steps: Vec<PermutedStep>,
    /// The numbers of completed and of requested permutations.
    pub progress: Progress,
    /// The seed of the permutations.
    pub seed: u64,
}

/// One step of a [`PermutationResult`]. The configural step has the statistics, and the others their changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PermutedStep {
    /// The step.
    pub level: InvarianceLevel,
    /// The permutations that are excluded, because a group's sample or one of the two fits failed.
    pub failed: usize,
    /// The unscaled chi-square.
    pub chisq: Option<Permuted>,
    /// The CFI, in the version that the analysis reports.
    pub cfi: Option<Permuted>,
    /// The RMSEA, in the version that the analysis reports.
    pub rmsea: Option<Permuted>,
}

/// One statistic with its permutation distribution.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permuted {
    /// Its value on the observed groups.
    pub observed: f64,
    /// The value that 5% of permutations are worse than.
    pub cutoff: f64,
    /// The Monte Carlo standard error of `cutoff`.
    pub cutoff_error: f64,
    /// The proportion of permutations, counting the observed groups as one, that are no better than `observed`.
    pub pvalue: f64,
    /// The Monte Carlo standard error of `pvalue`.
    pub pvalue_error: f64,
    /// Its values in the permutations where it is defined, from best to worst.
    pub values: Vec<f64>,
}

impl Permuted {
    /// Returns `None` if there are fewer than `MIN_PERMUTATIONS` `values`.
    pub(super) fn new(observed: f64, values: impl Iterator<Item = f64>, direction: Direction) -> Option<Self> {
        let distribution = EmpiricalDistribution::new(values.map(|value| direction.orient(value)).collect())?;
        if distribution.len() < MIN_PERMUTATIONS {
            return None;
        }
        let pvalue = distribution.compute_test_pvalue(direction.orient(observed));
        Some(Self {
            observed,
            cutoff: direction.orient(distribution.compute_quantile(1.0 - ALPHA)),
            cutoff_error: distribution.compute_quantile_half_width(1.0 - ALPHA),
            pvalue,
            pvalue_error: distribution.compute_proportion_error(pvalue),
            values: distribution.values().iter().map(|&value| direction.orient(value)).collect(),
        })
    }
}

impl PermutedStep {
    /// Lists the chi-square, CFI and RMSEA with their labels.
    fn list_statistics(&self) -> [(String, Option<&Permuted>); 3] {
        let prefix = if self.level == InvarianceLevel::Configural { "" } else { "Δ" };
        [("χ²", &self.chisq), ("CFI", &self.cfi), ("RMSEA", &self.rmsea)]
            .map(|(name, statistic)| (format!("{prefix}{name}"), statistic.as_ref()))
    }

    /// Formats a table row per statistic. The first row also has the step's name and its count of failures.
    fn format_rows(&self) -> [[Cell; 6]; 3] {
        let [(chisq_label, chisq), cfi, rmsea] = self.list_statistics();
        let format_cutoff = |statistic: Option<&Permuted>, decimals| {
            let (cutoff, monte_carlo_error) =
                statistic.map(|statistic| (statistic.cutoff, statistic.cutoff_error)).unzip();
            Cell::estimate(cutoff, monte_carlo_error, decimals)
        };
        let format_pvalue = |statistic: Option<&Permuted>| {
            let (pvalue, monte_carlo_error) =
                statistic.map(|statistic| (statistic.pvalue, statistic.pvalue_error)).unzip();
            Cell::estimate(pvalue, monte_carlo_error, 3).without_leading_zero()
        };
        let format_index_row = |(label, index): (String, Option<&Permuted>)| {
            let observed = Cell::bounded(index.map(|index| index.observed), 4);
            let cutoff = format_cutoff(index, 4).without_leading_zero();
            cells![Cell::empty(), label, observed, cutoff, format_pvalue(index), Cell::empty()]
        };
        let chisq_row = cells![
            Cell::text(self.level),
            chisq_label,
            Cell::fixed(chisq.map(|chisq| chisq.observed), 2),
            format_cutoff(chisq, 2),
            format_pvalue(chisq),
            Cell::count(self.failed)
        ];
        [chisq_row, format_index_row(cfi), format_index_row(rmsea)]
    }
}

impl PermutationResult {
    /// Returns warnings if the run was stopped early, or if more than 10% of a step's permutations failed.
    pub fn warnings(&self) -> Vec<String> {
        let Progress { done, total, .. } = self.progress;
        let mut warnings = Vec::new();
        if self.progress.is_partial() {
            warnings.push(format!("the run was stopped after {done} of {total} permutations"));
        }
        let failure_count = self.steps.iter().map(|step| step.failed).max().unwrap_or(0);
        if 10 * failure_count > done {
            warnings.push(format!(
                "up to {failure_count} of {done} permutations failed, so the cutoffs describe only the others. \
                 Merge rare categories or small groups, or simplify the model"
            ));
        }
        warnings
    }

    /// Returns a report of the cutoffs and p-values.
    pub fn report(&self) -> Report {
        let note = format!(
            "From {} permutations of the group labels (seed {}), with Monte Carlo errors in brackets. 5% of them are \
             worse than the cutoff. χ² is unscaled.",
            self.progress.done, self.seed
        );
        let columns = ["Step", "Statistic", "Observed", "Cutoff", "p", "Failed"];
        let rows = self.steps.iter().flat_map(PermutedStep::format_rows);
        let table = Table::new("Cutoffs from shuffled groups", columns).rows(rows).note(note);
        let report = Report::new("Permutation test").warnings(self.warnings()).table(table);
        #[cfg(feature = "report")]
        let report = {
            let result = self.clone();
            report.figure(move || result.figure())
        };
        report
    }

    /// Plots the permutation distributions, with the observed values and the cutoffs marked.
    #[cfg(feature = "report")]
    pub fn figure(&self) -> crate::report::plot::Figure {
        use crate::report::plot::{DistributionPanel, Distributions};

        let panels = self.steps.iter().flat_map(|step| {
            step.list_statistics().map(|(label, statistic)| {
                let values = statistic.map_or_default(|statistic| statistic.values.as_slice());
                DistributionPanel::new(format!("{label}, {}", step.level))
                    .values("Shuffled groups", values.iter().copied())
                    .observed(statistic.map(|statistic| statistic.observed))
                    .cutoff("Cutoff", statistic.map(|statistic| statistic.cutoff))
            })
        });
        Distributions::new("Permutation distributions").panels(panels).figure()
    }
}

display_as_report!(PermutationResult);
