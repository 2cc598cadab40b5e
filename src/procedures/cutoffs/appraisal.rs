//! [`Appraisal`]: the evaluation of model fit without simulation, by fixed cutoffs for fit indices and by tests of
//! close fit and equivalence.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    BalancedTest, CloseFit, CorrectedFit, Correction, Effect, Equivalence, FixedRule, FixedVerdict, ReportedFit,
};
use crate::base::error::Result;
use crate::fit_index::{Direction, IndexSet, Version, by_name};
use crate::moments::Family;
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

/// The largest difference between a reported index and its formula that rounding, or N for N − 1, can explain.
const REPORTING_TOLERANCE: f64 = 0.01;

/// The results of all rules and tests that need no simulation, each at its default settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Appraisal {
    /// The number of cases.
    pub n: usize,
    /// The test and the indices that follow from the chi-squares, in the version that suits the estimator.
    pub indices: IndexSet,
    /// The grades under each [`FixedRule`].
    pub fixed: Vec<FixedVerdict>,
    /// The tests of the RMSEA against .05 and .08; none for a saturated model.
    pub close_fit: Vec<CloseFit>,
    /// The equivalence test at α = .05.
    pub equivalence: Option<Equivalence>,
    /// The test against an RMSEA of .05, with equal Type I and Type II error rates.
    pub balanced: Option<BalancedTest>,
    /// The small-sample corrections that apply.
    pub corrections: Vec<CorrectedFit>,
    pub(crate) warnings: Vec<String>,
}

impl ReportedFit {
    /// Applies every rule and test for which the reported values suffice.
    ///
    /// # Errors
    /// If a reported value is out of range.
    pub fn appraise(&self) -> Result<Appraisal> {
        self.validate()?;
        let mut appraisal = Appraisal {
            n: self.tests.n,
            indices: IndexSet::new(&self.tests, self.tests.version(), self.value("srmr")),
            fixed: Vec::new(),
            close_fit: Vec::new(),
            equivalence: None,
            balanced: None,
            corrections: Vec::new(),
            warnings: Vec::new(),
        };
        if self.tests.test.df == 0 {
            appraisal.warnings.push("The model has no degrees of freedom, so its fit cannot be judged.".to_owned());
            return Ok(appraisal);
        }
        for rule in FixedRule::ALL {
            appraisal.fixed.extend(self.fixed_verdicts(rule)?);
        }
        appraisal.close_fit = vec![self.close_fit(0.05)?, self.close_fit(0.08)?];
        appraisal.equivalence = Some(self.equivalence(0.05)?);
        appraisal.balanced = Some(self.balanced_test(Effect::Rmsea(0.05), 1.0)?);
        appraisal.corrections =
            Correction::all(self.factors).flat_map(|correction| self.corrected(correction)).collect();
        appraisal.warnings = self.list_warnings();
        Ok(appraisal)
    }

    fn list_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, &reported) in &self.indices {
            let Some(computed) = self.compute_index(name) else { continue };
            let tolerance = REPORTING_TOLERANCE * computed.abs().max(1.0);
            // Mplus and others print a TLI above 1 as 1.
            let is_capped = reported == 1.0 && computed > 1.0;
            if (computed - reported).abs() > tolerance && !is_capped {
                let label = find_index_label(name);
                warnings.push(format!("The reported {label} is {reported}, but the chi-square gives {computed:.3}."));
            }
        }
        let test = &self.tests.test;
        if self.tests.baseline.is_some_and(|baseline| baseline.df < test.df) {
            warnings
                .push("The baseline has fewer degrees of freedom than the model, so CFI and TLI mean little.".into());
        }
        if test.scaling.is_some() || self.tests.family != Family::Likelihood {
            let version = self.tests.version();
            warnings.push(format!(
                "These rules, tests and corrections were made for maximum likelihood with normal data. \
                 Here they are applied to the {version} statistics of another estimator."
            ));
        }
        warnings
    }
}

fn find_index_label(index: &str) -> String {
    by_name(index).map_or_else(|| index.to_owned(), |index| index.label().to_owned())
}

impl Appraisal {
    /// Returns the warnings about the reported values and the applicability of the tests.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// Returns a report with the tables and the warnings.
    pub fn report(&self) -> Report {
        Report::new("Fit judged without simulation").tables(self.tables()).warnings(&self.warnings)
    }

    /// Returns the non-empty tables of the report.
    pub fn tables(&self) -> Vec<Table> {
        let mut tables = vec![self.tabulate_indices(), self.tabulate_fixed_rules(), self.tabulate_close_fit()];
        tables.extend(self.equivalence.map(|test| test.table()));
        tables.extend(self.balanced.map(|test| test.table()));
        tables.retain(|table| !table.is_empty());
        tables
    }

    fn tabulate_indices(&self) -> Table {
        let create_row = |name: String, set: &IndexSet| {
            let interval = Cell::interval(set.rmsea_ci_lower, set.rmsea_ci_upper, 3).without_leading_zero();
            let [cfi, tli, rmsea] = [set.cfi, set.tli, set.rmsea].map(|value| Cell::bounded(value, 3));
            cells![
                name,
                Cell::fixed(set.chisq, 2),
                Cell::fixed(set.df, 0),
                Cell::p(set.pvalue),
                cfi,
                tli,
                rmsea,
                interval
            ]
        };
        let title = match self.indices.version {
            Version::Plain => format!("Fit (N = {})", self.n),
            version => format!("Fit ({version} indices, N = {})", self.n),
        };
        Table::new(title, ["Correction", "χ²", "df", "p", "CFI", "TLI", "RMSEA", "90% interval"])
            .row(create_row("None".to_owned(), &self.indices))
            .rows(self.corrections.iter().map(|fit| create_row(fit.correction.to_string(), &fit.indices)))
    }

    fn tabulate_fixed_rules(&self) -> Table {
        let create_row = |classification: &FixedVerdict| {
            let is_higher_better =
                by_name(&classification.index).is_some_and(|index| index.direction() == Direction::HigherIsBetter);
            let sign = if is_higher_better { '≥' } else { '≤' };
            let cutoffs = classification.rule.cutoffs(&classification.index).iter();
            let cutoffs = cutoffs.map(|&(cutoff, grade)| format!("{grade} {sign} {}", Cell::bounded(cutoff, 2)));
            let cutoffs = cutoffs.collect::<Vec<_>>().join(", ");
            cells![
                find_index_label(&classification.index),
                Cell::bounded(classification.value, 3),
                Cell::text(classification.grade),
                cutoffs
            ]
        };
        let mut table = Table::new("Rules of thumb", ["Index", "Value", "Fit", "Cutoffs"]).note(
            "Fixed cutoffs ignore the size of the model and of the sample, so they can reject a correct model \
             and pass a wrong one. Cutoffs simulated for this model are a better guide.",
        );
        for classifications in self.fixed.chunk_by(|a, b| a.rule == b.rule) {
            table = table.section(classifications[0].rule.to_string()).rows(classifications.iter().map(create_row));
        }
        table
    }

    fn tabulate_close_fit(&self) -> Table {
        let create_row = |test: &CloseFit| {
            cells![test.describe_conclusion(), Cell::p(test.close_pvalue), Cell::p(test.not_close_pvalue)]
        };
        Table::new("Tests of close fit", ["At the 5% level", "p (close)", "p (not close)"])
            .rows(self.close_fit.iter().map(create_row))
    }
}

impl fmt::Display for Appraisal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
