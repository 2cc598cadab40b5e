//! Formats the optional tests of model fit (RLS, Browne, pEBA) and the unbiased SRMR and CRMR as a report.

use std::fmt;

use super::{FitTest, FitTests};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};

impl FitTests {
    /// A table of the tests, a table of the indices, and the reason for each omission.
    pub fn report(&self) -> Report {
        let report =
            Report::new("Further tests of fit").tables(self.build_test_table()).tables(self.build_index_table());
        self.describe_omissions().into_iter().fold(report, Report::paragraph)
    }

    fn build_test_table(&self) -> Option<Table> {
        let tests = [
            (FitTest::Rls, self.rls),
            (FitTest::BrowneNt, self.browne_nt),
            (FitTest::BrowneAdf, self.browne_adf),
            (FitTest::Peba4, self.peba4),
            (FitTest::Peba4Rls, self.peba4_rls),
            (FitTest::Peba4UnbiasedRls, self.peba4_unbiased_rls),
        ];
        let mut table = Table::new("Residual and eigenvalue tests", ["Test", "Statistic", "df", "p"]);
        for (kind, test) in tests {
            if let Some(test) = test {
                table = table.row(cells![kind.to_string(), Cell::fixed(test.chisq, 3), test.df, Cell::p(test.pvalue)]);
            }
        }
        if self.rls.or(self.browne_nt).is_some() {
            table = table.note("RLS (reweighted least squares) and Browne's normal-theory test assume normal data.");
        }
        if self.browne_adf.is_some() {
            table = table.note("Browne's (1984) distribution-free test rejects too often below thousands of rows.");
        }
        if self.peba4.or(self.peba4_rls).or(self.peba4_unbiased_rls).is_some() {
            table = table.note(
                "pEBA4 refers a statistic to a weighted sum of chi-squares by penalised eigenvalue block averaging \
                 (Foldnes, Moss and Grønneberg, 2025).",
            );
        }
        tests.iter().any(|(_, test)| test.is_some()).then_some(table)
    }

    fn build_index_table(&self) -> Option<Table> {
        let mut table = Table::new("Size of the residuals", ["Index", "Value", "SE", "90% CI", "p (≤ .05)"]);
        let indices = [(FitTest::UnbiasedSrmr, self.unbiased_srmr), (FitTest::UnbiasedCrmr, self.unbiased_crmr)];
        for (kind, index) in indices {
            if let Some(index) = index {
                let (lower, upper) = index.interval().unzip();
                table = table.row(cells![
                    kind.to_string(),
                    Cell::bounded(index.value, 3),
                    Cell::bounded(index.standard_error, 3),
                    Cell::interval(lower, upper, 3).without_leading_zero(),
                    Cell::p(index.close_fit_pvalue()),
                ]);
            }
        }
        if self.crmr.is_some() {
            table = table.row(cells![FitTest::Crmr.to_string(), Cell::bounded(self.crmr, 3)]);
        }
        let has_unbiased_index = indices.iter().any(|(_, index)| index.is_some());
        if has_unbiased_index {
            table = table.note(
                "The unbiased indices estimate the population values (Maydeu-Olivares, 2017). p tests the hypothesis \
                 that the population value is at most .05.",
            );
        }
        (has_unbiased_index || self.crmr.is_some()).then_some(table)
    }
}

impl fmt::Display for FitTests {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(f)
    }
}
