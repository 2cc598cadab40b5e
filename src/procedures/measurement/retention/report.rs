//! The report and the scree plot of the factor retention rules.

use std::fmt;

use super::{FactorCounts, GroupCounts, Suggested, TriedModel};
use crate::base::text::{format_group_suffix, format_name_list};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// Kaiser and Rice (1974) call an adequacy below this unacceptable.
const MIN_ADEQUACY: f64 = 0.5;

const RULE_NAMES: [&str; 6] =
    ["Parallel analysis", "Empirical Kaiser", "Sequential χ²", "RMSEA lower bound", "BIC", "Hull"];

impl Suggested {
    /// The suggested counts, in the order of [`RULE_NAMES`].
    fn counts(&self) -> [Option<usize>; 6] {
        [self.parallel, self.empirical_kaiser, self.chi_square, self.rmsea, self.bic, self.hull]
    }
}

impl FactorCounts {
    /// The suggestions, the figures behind them and a scree plot, for each group.
    pub fn report(&self) -> Report {
        let mut summary_rows = vec![cells!["Items", self.items.len()], cells!["Estimator", &self.estimator]];
        let report = Report::new("Number of factors");
        if let [single_group] = &self.groups[..] {
            summary_rows.extend(single_group.list_summary_rows());
            return single_group.add_results(report.facts(summary_rows).warnings(self.warnings()), self.ordinal);
        }
        let rows = self.groups.iter().map(|group| {
            let counts = group.suggested.counts().map(|count| count.map_or(Cell::fixed(None, 0), Cell::count));
            cells![group.label.as_deref().unwrap_or_default()].into_iter().chain(counts)
        });
        let overview =
            Table::new("Factors that each rule keeps in each group", ["Group"]).columns(RULE_NAMES).rows(rows);
        self.groups.iter().fold(
            report.facts(summary_rows).warnings(self.warnings()).table(overview),
            |report, group| {
                let report = report.section(format!("Group {}", group.label.as_deref().unwrap_or_default()));
                group.add_results(report.facts(group.list_summary_rows()), self.ordinal)
            },
        )
    }

    /// The warnings about the data and the run.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<String> = self.diagnostics.iter().map(ToString::to_string).collect();
        for group in &self.groups {
            let group_suffix = format_group_suffix(&group.label);
            let used_count = group.replications_used;
            let requested_count = self.replications;
            let adequacies = group.adequacy.iter().flat_map(|adequacy| self.items.iter().zip(&adequacy.items));
            let inadequate_items = adequacies.filter(|(_, value)| value.is_none_or(|value| value < MIN_ADEQUACY));
            let inadequate_items: Vec<String> = inadequate_items.map(|(item, _)| item.clone()).collect();
            if !inadequate_items.is_empty() {
                let inadequate_items = format_name_list(&inadequate_items);
                warnings.push(format!(
                    "KMO is below .5 for {inadequate_items}{group_suffix}, so they share little with the other items."
                ));
            }
            if used_count < requested_count {
                warnings.push(format!(
                    "Parallel analysis{group_suffix} rests on {used_count} of the {requested_count} samples that were \
                     asked for."
                ));
            }
        }
        warnings
    }
}

impl GroupCounts {
    /// Returns a label and a value for the sample size, the Kaiser-Meyer-Olkin measure and Bartlett's test.
    fn list_summary_rows(&self) -> [[Cell; 2]; 3] {
        let sphericity = self.sphericity.map(|test| {
            let p = Cell::p(test.pvalue).to_string();
            let relation = if p.starts_with(['<', '>']) { "" } else { "= " };
            let source = if self.shuffled { " among the shuffled samples" } else { "" };
            format!("χ²({}) = {}, p {relation}{p}{source}", test.df, Cell::fixed(test.chisq, 2))
        });
        [
            cells!["Cases", self.n],
            cells!["KMO", Cell::bounded(self.adequacy.as_ref().map(|adequacy| adequacy.overall), 3)],
            cells!["Bartlett's test", sphericity.map_or(Cell::fixed(None, 2), Cell::text)],
        ]
    }

    fn add_results(&self, report: Report, is_ordinal: bool) -> Report {
        let ordinal_bic_note =
            "Ordinal items have no likelihood here, so BIC is only an analogue, from the adjusted χ².";
        let models =
            if is_ordinal { self.build_model_table().note(ordinal_bic_note) } else { self.build_model_table() };
        let report = report.table(self.build_suggestion_table()).table(self.build_eigenvalue_table()).table(models);
        #[cfg(feature = "report")]
        let report = {
            let chart = self.build_scree_chart();
            report.figure(move || chart.figure())
        };
        report
    }

    /// The eigenvalues by rank, with both sets of reference values.
    #[cfg(feature = "report")]
    pub fn scree_plot(&self) -> crate::report::plot::Figure {
        self.build_scree_chart().figure()
    }

    #[cfg(feature = "report")]
    fn build_scree_chart(&self) -> crate::report::plot::LineChart {
        use crate::report::plot::{LineChart, LineSeries};

        let line = |name: &str, value: fn(&super::Eigenvalue) -> Option<f64>| {
            LineSeries::new(name, (1..).map(f64::from).zip(self.eigenvalues.iter().map(value)))
        };
        LineChart::new(format!("Scree plot{}", format_group_suffix(&self.label)), "Rank", "Eigenvalue")
            .line(line("Observed", |row| Some(row.value)))
            .line(line("Parallel analysis, 95th percentile", |row| row.parallel).without_markers())
            .line(line("Empirical Kaiser criterion", |row| row.empirical_kaiser).without_markers())
    }

    fn build_suggestion_table(&self) -> Table {
        let no_choice_remark = format!("no choice among 0 to {}", self.models.len().saturating_sub(1));
        let none_remark = [
            "too few samples",
            "too few samples",
            &no_choice_remark,
            &no_choice_remark,
            &no_choice_remark,
            "the hull has under three points",
        ];
        let rows =
            RULE_NAMES.into_iter().zip(self.suggested.counts()).zip(none_remark).map(|((rule, count), none_remark)| {
                match count {
                    Some(count) => cells![rule, count, self.models.get(count).map_or("", format_remark)],
                    None => cells![rule, Cell::fixed(None, 0), none_remark],
                }
            });
        Table::new("Factors that each rule keeps", ["Rule", "Factors", "Remark"]).rows(rows)
    }

    fn build_eigenvalue_table(&self) -> Table {
        let suggested = &self.suggested;
        let row_count = suggested.parallel.max(suggested.empirical_kaiser).unwrap_or(0) + 3;
        let rows = (1..=row_count).zip(&self.eigenvalues).map(|(rank, row)| {
            cells![
                rank,
                Cell::fixed(row.value, 3),
                Cell::fixed(row.parallel, 3).bold_if(suggested.parallel == Some(rank)),
                Cell::fixed(row.empirical_kaiser, 3).bold_if(suggested.empirical_kaiser == Some(rank)),
            ]
        });
        let source = if self.shuffled { "shuffled" } else { "uncorrelated normal" };
        Table::new("Eigenvalues", ["Rank", "Observed", "Parallel", "Empirical Kaiser"])
            .rows(rows)
            .note(format!("Parallel is the 95th percentile in {} {source} samples.", self.replications_used))
            .bold_meaning("each rule's choice")
    }

    fn build_model_table(&self) -> Table {
        let suggested = &self.suggested;
        let rows = self.models.iter().map(|model| {
            let factor_count = Some(model.factors);
            let ratio = model.hull_ratio.or((suggested.hull == factor_count).then_some(f64::INFINITY));
            cells![
                model.factors,
                Cell::fixed(model.chisq, 2),
                model.df,
                Cell::p(model.pvalue).bold_if(suggested.chi_square == factor_count),
                Cell::bounded(model.rmsea_ci_lower, 3).bold_if(suggested.rmsea == factor_count),
                Cell::fixed(model.bic, 1).bold_if(suggested.bic == factor_count),
                Cell::bounded(model.cfi, 3),
                ratio.map_or(Cell::empty(), |ratio| Cell::fixed(ratio, 2)).bold_if(suggested.hull == factor_count),
                format_remark(model),
            ]
        });
        Table::new("Exploratory models", ["Factors", "χ²", "df", "p", "RMSEA low", "BIC", "CFI", "Hull", "Remark"])
            .rows(rows)
            .note("RMSEA low is the lower end of the 90% interval, and BIC is χ² − df·ln N.")
            .bold_meaning("each rule's choice")
    }
}

fn format_remark(model: &TriedModel) -> &'static str {
    match (model.converged, model.heywood) {
        (false, _) => "not converged",
        (true, true) => "Heywood case",
        (true, false) => "",
    }
}

impl fmt::Display for FactorCounts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}
