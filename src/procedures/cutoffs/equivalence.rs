//! Equivalence testing of model fit (Yuan, Chan, Marcoulides and Bentler, 2016): one-sided confidence bounds of the
//! RMSEA and CFI, called T-sizes, and the category of fit (`Grade`) that each falls in.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reported::{create_overflow_error, validate_alpha};
use super::{Grade, ReportedFit};
use crate::base::error::Result;
use crate::fit_index::{Direction, ScaledChiSquare, TestStatistics, keep_finite};
use crate::report::table::{Cell, Table, cells};

const FIT_CATEGORIES: [Grade; 4] = [Grade::Excellent, Grade::Close, Grade::Fair, Grade::Mediocre];
/// The conventional RMSEA cutoffs of `FIT_CATEGORIES`, before adjustment.
const RMSEA_CUTOFFS: [f64; 4] = [0.01, 0.05, 0.08, 0.10];
/// The only level for which the regression of the CFI cutoffs was fitted.
const CFI_ALPHA: f64 = 0.05;

/// A T-size: the confidence bound of one index in the direction of worse fit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TSize {
    /// The population's index is no worse than this, with confidence 1 − α.
    pub value: f64,
    /// The cutoffs for excellent, close, fair and mediocre fit, adjusted to suit a T-size at this df and N.
    pub cutoffs: Option<[f64; 4]>,
    /// The grade of `value` by those cutoffs.
    pub grade: Option<Grade>,
}

impl TSize {
    fn new(value: f64, cutoffs: Option<[f64; 4]>, direction: Direction) -> Self {
        let grade =
            cutoffs.map(|cutoffs| Grade::from_cutoffs(value, direction, cutoffs.into_iter().zip(FIT_CATEGORIES)));
        Self { value, cutoffs, grade }
    }
}

/// An equivalence test, which can support a model where the chi-square test can only fail to reject it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Equivalence {
    /// The level of the test.
    pub alpha: f64,
    /// The T-size RMSEA.
    pub rmsea: TSize,
    /// The T-size CFI, given a baseline. It has cutoffs only for one group at α = .05.
    pub cfi: Option<TSize>,
}

impl ReportedFit {
    /// Computes the T-sizes at level `alpha`, usually .05, with their adjusted cutoffs and grades.
    ///
    /// ```
    /// use esem::cutoffs::{Grade, ReportedFit};
    ///
    /// let test = ReportedFit::new(38.125, 35, 75).baseline(730.654, 55).equivalence(0.05)?;
    /// assert_eq!(test.rmsea.grade, Some(Grade::Close));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `alpha` or a reported value is out of range, or df is 0.
    pub fn equivalence(&self, alpha: f64) -> Result<Equivalence> {
        validate_alpha(alpha)?;
        let statistics = self.get_testable_statistics()?;
        let rmsea = statistics.compute_rmsea_bound(alpha).ok_or_else(create_overflow_error)?;
        let cfi_cutoffs =
            if alpha == CFI_ALPHA && self.tests.groups == 1 { compute_cfi_cutoffs(&statistics) } else { None };
        Ok(Equivalence {
            alpha,
            rmsea: TSize::new(rmsea, compute_rmsea_cutoffs(&statistics, alpha), Direction::LowerIsBetter),
            cfi: compute_t_size_cfi(&statistics, alpha)
                .map(|cfi| TSize::new(cfi, cfi_cutoffs, Direction::HigherIsBetter)),
        })
    }
}

fn compute_t_size_cfi(statistics: &TestStatistics, alpha: f64) -> Option<f64> {
    let max_noncentrality = statistics.model.compute_noncentrality_bound(0.5 * alpha)?;
    let min_baseline_noncentrality = statistics.baseline?.compute_noncentrality_bound(1.0 - 0.5 * alpha)?;
    keep_finite(1.0 - max_noncentrality / max_noncentrality.max(min_baseline_noncentrality))
}

/// Returns the T-size of a sample whose RMSEA equals each conventional cutoff. The paper approximates it by regression.
fn compute_rmsea_cutoffs(statistics: &TestStatistics, alpha: f64) -> Option<[f64; 4]> {
    let ScaledChiSquare { df, factor, .. } = statistics.model;
    let [excellent, close, fair, mediocre] = RMSEA_CUTOFFS.map(|rmsea| {
        let statistic = factor * (df + statistics.convert_to_noncentrality(rmsea));
        TestStatistics { model: ScaledChiSquare { statistic, df, factor }, ..*statistics }.compute_rmsea_bound(alpha)
    });
    Some([excellent?, close?, fair?, mediocre?])
}

/// Evaluates the paper's regressions for the cutoffs .99, .95, .92 and .90. `None` unless they decrease within (0, 1).
fn compute_cfi_cutoffs(statistics: &TestStatistics) -> Option<[f64; 4]> {
    let df = statistics.model.df;
    let baseline_df = statistics.baseline?.df;
    let n = statistics.divisor;
    let ln_df = df.ln();
    let ln_baseline = baseline_df.ln();
    let ln_n = n.ln();
    let [df_root, baseline_root, n_root] = [df, baseline_df, n].map(|count| count.powf(0.2));
    #[rustfmt::skip]
    let exponents = [
        4.67603 - 0.50827 * ln_df + 0.87087 * df_root - 0.59613 * baseline_root
            - 1.89602 * ln_n + 0.10190 * ln_n * ln_n + 0.03729 * ln_df * ln_n,
        4.12132 - 0.46285 * ln_df + 0.52478 * df_root - 0.31832 * baseline_root
            - 1.74422 * ln_n + 0.13042 * ln_n * ln_n - 0.02360 * n.sqrt() + 0.04215 * ln_df * ln_n,
        6.31234 - 0.41762 * ln_df + 0.01554 * ln_df * ln_df - 0.00563 * ln_baseline * ln_baseline
            - 1.30229 * ln_n + 0.19999 * ln_n * ln_n - 2.17429 * n_root + 0.05342 * ln_df * ln_n - 0.01520 * ln_baseline * ln_n,
        5.96633 - 0.40425 * ln_df + 0.01384 * ln_df * ln_df - 0.00411 * ln_baseline * ln_baseline
            - 1.20242 * ln_n + 0.18763 * ln_n * ln_n - 2.06704 * n_root + 0.05245 * ln_df * ln_n - 0.01533 * ln_baseline * ln_n,
    ];
    let cutoffs = exponents.map(|exponent| 1.0 - exponent.exp());
    let is_decreasing = cutoffs.is_sorted_by(|stricter, laxer| stricter > laxer);
    (is_decreasing && cutoffs[0] < 1.0 && cutoffs[3] > 0.0).then_some(cutoffs)
}

impl Equivalence {
    /// Returns a table of the T-sizes and their cutoffs.
    pub fn table(&self) -> Table {
        let create_row = |label: &str, t_size: TSize| {
            let cutoffs =
                (0..FIT_CATEGORIES.len()).map(move |i| Cell::bounded(t_size.cutoffs.map(|cutoffs| cutoffs[i]), 3));
            let grade = t_size.grade.map_or_else(Cell::empty, Cell::text);
            cells![label, Cell::bounded(t_size.value, 3), grade].into_iter().chain(cutoffs)
        };
        let confidence = Cell::percent(1.0 - self.alpha, 1);
        let table = Table::new("Equivalence test", ["Index", "T-size", "Fit"])
            .group("Adjusted cutoffs", FIT_CATEGORIES.map(|grade| grade.to_string()))
            .row(create_row("RMSEA", self.rmsea))
            .rows(self.cfi.map(|cfi| create_row("CFI", cfi)))
            .note(format!("With {confidence} confidence the population's index is no worse than its T-size."))
            .note("The adjusted cutoffs are for T-sizes, never for the indices themselves.");
        if self.cfi.is_some_and(|cfi| cfi.cutoffs.is_none()) {
            table.note("The published formula for the CFI's cutoffs does not cover this case.")
        } else {
            table
        }
    }
}

impl fmt::Display for Equivalence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table().fmt(f)
    }
}
