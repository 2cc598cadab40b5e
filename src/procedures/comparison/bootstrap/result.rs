//! The result of a bootstrap: percentile intervals and standard errors, with their report.

use serde::{Deserialize, Serialize};

use crate::base::parallel::Progress;
use crate::model::spec::Term;
use crate::numeric::empirical::EmpiricalDistribution;
use crate::procedures::comparison::display_as_report;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// An estimate whose replicates have a smaller range, relative to their magnitude, is constant up to rounding.
const MIN_RELATIVE_RANGE: f64 = 1e-12;
/// An interval's limit is unstable with fewer replicates than this beyond it.
const MIN_TAIL_REPLICATES: f64 = 5.0;

/// The result of a [`Bootstrap`](super::Bootstrap).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BootstrapResult {
    /// Every group's parameters, fixed ones too, and then the defined ones.
    pub parameters: Vec<BootstrapParameter>,
    /// The user-defined statistics by name. `None` for one that is undefined in the original fit.
    pub statistics: Vec<(String, Option<BootstrapEstimate>)>,
    /// The confidence level of the intervals.
    pub confidence: f64,
    /// The seed of the draws.
    pub seed: u64,
    /// The numbers of completed and of requested replicates.
    pub progress: Progress,
    /// The replicates that are excluded, because they had no usable sample or did not converge.
    pub failed: usize,
    /// The replicates that converged to an inadmissible solution.
    pub inadmissible: usize,
    /// Whether the inadmissible replicates are excluded too.
    pub admissible_only: bool,
    /// The replicates with a rotated factor whose congruence with its original is below .85. They are kept.
    pub dissimilar: usize,
}

/// One row of a fit's parameter table, bootstrapped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BootstrapParameter {
    /// The index of its group, or `None` for a defined parameter.
    pub group: Option<usize>,
    /// The label of its group, if there are several.
    pub group_label: Option<String>,
    /// The parameter.
    pub term: Term,
    /// Its label in the model.
    pub label: Option<String>,
    /// Whether it is estimated.
    pub free: bool,
    /// The estimate.
    pub estimate: BootstrapEstimate,
    /// The estimate with all variables at unit variance, if that is defined.
    pub standardised: Option<BootstrapEstimate>,
}

/// A value with its bootstrap summary. The optional fields are `None` if it is constant or has under two replicates.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BootstrapEstimate {
    /// The value in the original fit.
    pub value: f64,
    /// The standard deviation of the replicates.
    pub standard_error: Option<f64>,
    /// The mean of the replicates minus `value`.
    pub bias: Option<f64>,
    /// The percentile interval.
    pub interval: Option<(f64, f64)>,
    /// The number of replicates that were used and in which it is defined.
    pub replicates: usize,
}

impl BootstrapEstimate {
    pub(super) fn new(value: f64, replicate_values: Vec<f64>, confidence: f64) -> Self {
        let replicates = replicate_values.len();
        let constant = Self { value, standard_error: None, bias: None, interval: None, replicates };
        let Some(distribution) = EmpiricalDistribution::new(replicate_values) else { return constant };
        let tail = 0.5 * (1.0 - confidence);
        let [min, lower, upper, max] =
            [0.0, tail, 1.0 - tail, 1.0].map(|probability| distribution.compute_quantile(probability));
        let varies = max - min > MIN_RELATIVE_RANGE * max.abs().max(min.abs());
        if !varies {
            return constant;
        }
        let mean = distribution.values().iter().sum::<f64>() / replicates as f64;
        let sum_of_squares: f64 = distribution.values().iter().map(|draw| (draw - mean).powi(2)).sum();
        Self {
            value,
            standard_error: Some((sum_of_squares / (replicates - 1) as f64).sqrt()),
            bias: Some(mean - value),
            interval: Some((lower, upper)),
            replicates,
        }
    }

    fn format_cells(estimate: Option<Self>) -> [Cell; 3] {
        let (lower, upper) = estimate.and_then(|estimate| estimate.interval).unzip();
        cells![
            estimate.map(|estimate| estimate.value),
            estimate.and_then(|estimate| estimate.standard_error),
            Cell::interval(lower, upper, 3)
        ]
    }
}

impl BootstrapResult {
    pub(super) fn new(confidence: f64, seed: u64, admissible_only: bool) -> Self {
        Self {
            parameters: Vec::new(),
            statistics: Vec::new(),
            confidence,
            seed,
            progress: Progress { done: 0, total: 0 },
            failed: 0,
            inadmissible: 0,
            admissible_only,
            dissimilar: 0,
        }
    }

    /// Returns a defined parameter or one of the first group, by its name in model syntax or its label.
    pub fn estimate(&self, name: &str) -> Option<&BootstrapParameter> {
        let terms = Term::parse_list(name).unwrap_or_default();
        self.parameters.iter().find(|row| match &terms[..] {
            [term] => row.term.same_parameter(term),
            _ => row.label.as_deref() == Some(name) || (row.group.is_none() && row.term.lhs == name),
        })
    }

    /// Returns the user-defined statistic `name`.
    pub fn statistic(&self, name: &str) -> Option<&BootstrapEstimate> {
        self.statistics.iter().find(|(statistic_name, _)| statistic_name == name)?.1.as_ref()
    }

    /// The number of replicates from which the intervals are computed.
    pub fn used(&self) -> usize {
        self.progress.done.saturating_sub(self.failed + if self.admissible_only { self.inadmissible } else { 0 })
    }

    /// Returns the warnings about the reliability of the intervals.
    pub fn warnings(&self) -> Vec<String> {
        let Progress { done, total, .. } = self.progress;
        let used_count = self.used();
        let mut warnings = Vec::new();
        if self.progress.is_partial() {
            warnings.push(format!("the run was stopped after {done} of {total} replicates"));
        }
        if 20 * used_count < 19 * done {
            warnings.push(format!(
                "{} of {done} replicates are left out, so the intervals may be too narrow. Simplify the model, or \
                 merge rare categories",
                done - used_count
            ));
        }
        if 20 * self.dissimilar > done {
            warnings.push(format!(
                "in {} of {done} replicates a rotated factor does not resemble its original, so the intervals mix \
                 different solutions. Try fewer factors or a target rotation",
                self.dissimilar
            ));
        }
        if used_count as f64 * 0.5 * (1.0 - self.confidence) < MIN_TAIL_REPLICATES {
            warnings
                .push(format!("{used_count} replicates are too few for steady intervals at this level; ask for more"));
        }
        let user_defined = self.statistics.iter().filter_map(|(name, estimate)| Some((name, estimate.as_ref()?)));
        let defined_parameters =
            self.parameters.iter().filter(|row| row.group.is_none()).map(|row| (&row.term.lhs, &row.estimate));
        for (name, estimate) in
            defined_parameters.chain(user_defined).filter(|(_, estimate)| estimate.replicates < used_count)
        {
            warnings.push(format!(
                "{name} is undefined in {} of {used_count} replicates",
                used_count - estimate.replicates
            ));
        }
        warnings
    }

    /// Returns a report of the intervals.
    pub fn report(&self) -> Report {
        let treatment = if self.admissible_only { "left out" } else { "kept" };
        let summary_rows = [
            cells!["Replicates", self.progress.done],
            cells!["Failed, left out", self.failed],
            cells![format!("Inadmissible, {treatment}"), self.inadmissible],
            cells!["Seed", Cell::text(self.seed)],
        ];
        let columns =
            ["Estimate".to_owned(), "SE".to_owned(), format!("{}% CI", (1e8 * self.confidence).round() / 1e6)];
        let mut table = Table::new("Percentile intervals", ["Parameter"])
            .group("Unstandardised", &columns)
            .group("Standardised", &columns)
            .note("SE is the standard deviation of the replicates.");
        let is_reported = |row: &&BootstrapParameter| {
            row.free
                || (row.estimate.interval.is_none() && row.standardised.is_some_and(|value| value.interval.is_some()))
        };
        for rows in self.parameters.chunk_by(|a, b| a.group == b.group) {
            match (rows[0].group, &rows[0].group_label) {
                (None, _) => table = table.section("Defined"),
                (_, Some(label)) => table = table.section(format!("Group {label}")),
                _ => {}
            }
            for row in rows.iter().filter(is_reported) {
                let values = [Some(row.estimate), row.standardised].map(BootstrapEstimate::format_cells);
                table = table.named_row(row.term.to_string(), values.into_iter().flatten());
            }
        }
        let mut statistics_table = Table::new("Other statistics", ["Statistic"]).columns(&columns);
        for (name, estimate) in &self.statistics {
            statistics_table = statistics_table.named_row(name, BootstrapEstimate::format_cells(*estimate));
        }
        Report::new("Bootstrap")
            .facts(summary_rows)
            .reference_group(self.parameters.first().and_then(|row| row.group_label.as_deref()))
            .warnings(self.warnings())
            .table(table)
            .tables((!statistics_table.is_empty()).then_some(statistics_table))
    }
}

display_as_report!(BootstrapResult);
