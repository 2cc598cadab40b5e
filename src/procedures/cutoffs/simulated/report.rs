//! Formats simulated fit index cutoffs as a report: tables of cutoffs, populations and error rates, and a plot.

use std::fmt;

use super::rule::MIN_VALUE_COUNT;
use super::{Cutoff, CutoffMethod, Cutoffs, MisfitLevel, ObservedIndex};
use crate::base::text::join_with_and;
use crate::fit_index::Version;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// The maximum number of omitted parameters that a table note lists for one level.
const MAX_LISTED_OMISSIONS: usize = 6;

/// Whether `value` is on the scale of an index such as CFI (absolute value below 1.5), and not of a chi-square.
fn is_on_unit_scale(value: Option<f64>) -> bool {
    value.is_none_or(|value| value.abs() < 1.5)
}

/// Formats an index with three decimals, or a statistic such as chi-square with two.
pub(super) fn format_index_value(value: Option<f64>) -> Cell {
    if is_on_unit_scale(value) { Cell::bounded(value, 3) } else { Cell::fixed(value, 2) }
}

/// Joins `parts` as "a, b and c", or returns `None` if there are none.
pub(super) fn join_nonempty(parts: impl Iterator<Item = String>) -> Option<String> {
    Some(join_with_and(&parts.collect::<Vec<_>>())).filter(|text| !text.is_empty())
}

impl MisfitLevel {
    fn format_heading(&self) -> String {
        format!("Level {}: {}", self.level, self.description)
    }
}

impl Cutoff {
    /// Whether the level had enough samples, and the index could not separate it from level 0.
    fn cannot_separate_levels(&self) -> bool {
        self.value.is_none() && self.simulated.len() >= MIN_VALUE_COUNT
    }

    pub(super) fn format_value(&self) -> Cell {
        if self.cannot_separate_levels() { Cell::text("NONE") } else { format_index_value(self.value) }
    }

    fn format_standard_error(&self) -> Cell {
        if is_on_unit_scale(self.value) {
            Cell::bounded(self.standard_error, 4)
        } else {
            Cell::fixed(self.standard_error, 2)
        }
    }
}

impl Cutoffs {
    /// Returns a report of the cutoffs, their errors and rates, the populations, and a plot of the distributions.
    pub fn report(&self) -> Report {
        let report = Report::new("Simulated cutoffs").reference_group(self.reference_group.as_deref());
        let report = report.warnings(&self.warnings).table(self.tabulate_cutoffs());
        self.add_details(self.add_plot(report).section("How the cutoffs were simulated").facts(self.list_facts()))
    }

    pub(super) fn add_details(&self, mut report: Report) -> Report {
        if let Some(deflation) = self.deflation {
            report = report.paragraph(format!(
                "With so few cases for its size, the model has fitted some chance. To take that out, the populations \
                 have its communalities times {}.",
                Cell::bounded(deflation, 3)
            ));
        }
        report.table(self.tabulate_levels()).table(self.tabulate_rates())
    }

    /// Returns a label and a value for each setting of the simulation.
    pub(super) fn list_facts(&self) -> Vec<[Cell; 2]> {
        let estimator = match self.version {
            Version::Plain => self.estimator.clone(),
            version => format!("{}, {version} indices", self.estimator),
        };
        let has_rule = self.levels.len() > 1 && self.method != CutoffMethod::Roc;
        let settings = [
            Some(cells!["Method", self.method.title()]),
            has_rule.then(|| cells!["Rule", self.rule.to_string()]),
            Some(cells![
                "Samples",
                format!("{} a level, of {} cases each (seed {})", self.replications, self.n, self.seed)
            ]),
            Some(cells!["Data", &self.samples]),
            Some(cells!["Estimator", estimator]),
        ];
        settings.into_iter().flatten().collect()
    }

    pub(super) fn tabulate_cutoffs(&self) -> Table {
        let format_row = |value: fn(&ObservedIndex) -> Option<f64>| {
            self.indices.iter().map(move |index| format_index_value(value(index)))
        };
        let mut table = Table::new("Cutoffs", ["Population"]).columns(self.indices.iter().map(|index| &index.label));
        for level in &self.levels {
            table = table.named_row(level.format_heading(), level.cutoffs.iter().map(Cutoff::format_value));
        }
        table = table.named_row("Usual fixed cutoff", format_row(|index| index.fixed_cutoff));
        if self.indices.iter().any(|index| index.value.is_some()) {
            table = table
                .named_row("Observed", format_row(|index| index.value))
                .named_row("Simulated p-value", self.indices.iter().map(|index| self.format_pvalue(index)));
        }
        table = table.note("A value that meets the cutoff of level 0 is consistent with exact fit.");
        if self.levels.len() > 1 {
            table = table.note("One that meets the cutoff of a higher level shows less misfit than that level has.");
        }
        if self.levels.iter().flat_map(|level| &level.cutoffs).any(Cutoff::cannot_separate_levels) {
            table = table.note(
        "NONE: at this sample size the index cannot tell that level from the true model. It is no sign of bad fit.",
        );
        }
        table
    }

    /// Formats the simulated p-value, with 0 as "< 1/B" for B samples.
    pub(super) fn format_pvalue(&self, index: &ObservedIndex) -> Cell {
        match (index.pvalue, self.levels.first().and_then(|level| level.index(&index.name))) {
            (Some(0.0), Some(null_cutoff)) => Cell::text(format!(
                "< {}",
                Cell::bounded((1000.0 / null_cutoff.simulated.len() as f64).ceil() / 1000.0, 3)
            )),
            (pvalue, _) => Cell::p(pvalue),
        }
    }

    fn tabulate_levels(&self) -> Table {
        let create_row = |level: &MisfitLevel| {
            cells![
                level.format_heading(),
                Cell::fixed(level.misfit.map(|misfit| misfit.discrepancy), 4),
                Cell::bounded(level.misfit.map(|misfit| misfit.rmsea), 3),
                Cell::bounded(level.misfit.and_then(|misfit| misfit.size), 3),
                level.failed,
                level.heywood_cases
            ]
        };
        let mut table = Table::new("Populations", ["Population"])
            .group("Misfit", ["F₀", "RMSEA", "Size"])
            .group("Fits", ["Failed", "Heywood"])
            .rows(self.levels.iter().map(create_row))
            .note("Failed fits are left out, and Heywood cases kept.");
        for [previous, level] in self.levels.array_windows() {
            let added = level.omitted.strip_prefix(previous.omitted.as_slice()).unwrap_or(&level.omitted);
            let terms = added
                .iter()
                .take(MAX_LISTED_OMISSIONS)
                .map(|omitted| format!("{} ({})", omitted.term, Cell::bounded(omitted.value, 2)));
            let remainder =
                (added.len() > MAX_LISTED_OMISSIONS).then(|| format!("{} more", added.len() - MAX_LISTED_OMISSIONS));
            if let Some(terms) = join_nonempty(terms.chain(remainder)) {
                table = table.note(format!("Level {} adds {terms}.", level.level));
            }
        }
        let discrepancies = self.levels.iter().filter_map(|level| level.misfit?.mean_absolute_discrepancy);
        if let Some(sizes) = join_nonempty(discrepancies.map(|size| Cell::bounded(size, 3).to_string())) {
            table = table.note(format!("The mean absolute discrepancies achieved are {sizes}."));
        }
        table
    }

    fn tabulate_rates(&self) -> Table {
        let shows_auc = self.method == CutoffMethod::Roc;
        let columns = ["Index", "Cutoff", "Error", "Sensitivity", "False positives", "Fixed rejects"];
        let mut table = Table::new("Precision and error rates", columns).columns(shows_auc.then_some("AUC")).note(
            "The error is the cutoff's Monte Carlo standard error. Sensitivity is the proportion of the level's \
             samples that it rejects, and false positives that of level 0's. The last rate is the proportion of the \
             level's samples that the usual fixed cutoff rejects.",
        );
        for level in &self.levels {
            table = table.section(format!("Level {}", level.level));
            for (index, cutoff) in self.indices.iter().zip(&level.cutoffs) {
                let rates = [cutoff.sensitivity, cutoff.false_positive_rate, cutoff.fixed_rejection_rate];
                let rates = rates.map(|rate| rate.map_or_else(Cell::empty, |rate| Cell::percent(rate, 0)));
                let auc = if shows_auc { cutoff.auc.map(|auc| Cell::bounded(auc, 3)) } else { None };
                table = table.named_row(
                    &index.label,
                    [cutoff.format_value(), cutoff.format_standard_error()].into_iter().chain(rates).chain(auc),
                );
            }
        }
        table
    }

    #[cfg(not(feature = "report"))]
    pub(super) fn add_plot(&self, report: Report) -> Report {
        report
    }

    #[cfg(feature = "report")]
    pub(super) fn add_plot(&self, report: Report) -> Report {
        let cutoffs = self.clone();
        report.figure(move || cutoffs.figure())
    }

    /// Plots each index's distribution at levels 0 and 1, with its observed value, its level-0 cutoff and the fixed one.
    #[cfg(feature = "report")]
    pub fn figure(&self) -> crate::report::plot::Figure {
        use crate::report::plot::{DistributionPanel, Distributions};

        let create_panel = |index: &ObservedIndex| {
            let mut panel = DistributionPanel::new(&index.label)
                .observed(index.value)
                .cutoff("Tailored", self.cutoff(0, &index.name))
                .fixed_cutoff("Fixed", index.fixed_cutoff);
            for level in self.levels.iter().take(2) {
                let name = if level.level == 0 { "Model true".to_owned() } else { level.format_heading() };
                let values = level.index(&index.name).map_or_default(|cutoff| cutoff.simulated.as_slice());
                panel = panel.values(name, values.iter().copied());
            }
            panel
        };
        Distributions::new("Fit indices in simulated samples")
            .panels(self.indices.iter().map(create_panel))
            .figure()
            .note("The tailored cutoff is that of level 0, and the fixed one the usual rule of thumb.")
    }
}

impl fmt::Display for Cutoffs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
