//! The built-in fit indices, each a unit struct that implements [`FitIndex`], and their lookup by name.

use std::sync::Arc;

use super::goodness::GfiVariants;
use super::{ChiSquares, Direction, FitIndex, goodness, keep_finite, residual};
use crate::moments::FitStatistics;

/// Defines a unit struct for each row, and generates [`NAMES`] and [`by_name`] from the same rows.
macro_rules! indices {
    ($($(#[$doc:meta])* $index:ident($name:literal, $label:literal, $direction:ident) = $compute:expr;)*) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
            pub struct $index;

            impl FitIndex for $index {
                fn name(&self) -> &str {
                    $name
                }

                fn label(&self) -> &str {
                    $label
                }

                fn direction(&self) -> Direction {
                    Direction::$direction
                }

                fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
                    let compute: fn(&FitStatistics) -> Option<f64> = $compute;
                    compute(statistics)
                }
            }
        )*

        /// The names of the built-in indices.
        pub const NAMES: &[&str] = &[$($name),*];

        /// The built-in index with one of the [`NAMES`], in upper or lower case.
        ///
        /// ```
        /// use esem::fit_index::{Direction, by_name};
        ///
        /// assert_eq!(by_name("cfi").map(|index| index.direction()), Some(Direction::HigherIsBetter));
        /// assert!(by_name("cif").is_none());
        /// ```
        pub fn by_name(name: &str) -> Option<Arc<dyn FitIndex>> {
            match name.to_ascii_lowercase().as_str() {
                $($name => Some(Arc::new($index)),)*
                _ => None,
            }
        }
    };
}

indices! {
    /// The test statistic, scaled if the estimator scales it.
    ChiSquare("chisq", "Chi-square", LowerIsBetter) = |fit| ChiSquares::from(fit).chisq();
    /// The p-value of the test of exact fit.
    PValue("pvalue", "p-value", HigherIsBetter) = |fit| ChiSquares::from(fit).pvalue();
    /// The comparative fit index (Bentler, 1990), between 0 and 1.
    Cfi("cfi", "CFI", HigherIsBetter) = |fit| ChiSquares::from(fit).cfi();
    /// The Tucker-Lewis index (1973), which can exceed 1.
    Tli("tli", "TLI", HigherIsBetter) = |fit| ChiSquares::from(fit).tli();
    /// The root mean square error of approximation (Steiger and Lind, 1980).
    Rmsea("rmsea", "RMSEA", LowerIsBetter) = |fit| ChiSquares::from(fit).rmsea();
    /// McDonald's (1989) centrality index, which can exceed 1.
    Mc("mc", "Mc", HigherIsBetter) = |fit| ChiSquares::from(fit).mc();
    /// Steiger's (1989) gamma hat, which can exceed 1.
    GammaHat("gamma_hat", "Gamma hat", HigherIsBetter) = |fit| ChiSquares::from(fit).gamma_hat();
    /// The standardised root mean square residual (Bentler, 1995).
    Srmr("srmr", "SRMR", LowerIsBetter) = residual::compute_srmr;
    /// The root mean square residual, in the variables' own units (Jöreskog and Sörbom, 1981).
    Rmr("rmr", "RMR", LowerIsBetter) = residual::compute_rmr;
    /// The normed fit index (Bentler and Bonett, 1980).
    Nfi("nfi", "NFI", HigherIsBetter) = |fit| ChiSquares::from(fit).nfi();
    /// The classic goodness-of-fit index (Jöreskog and Sörbom, 1984), lavaan's `gfi_lisrel`.
    Gfi("gfi", "GFI", HigherIsBetter) = |fit| GfiVariants::new(fit).classic;
    /// [`Gfi`] adjusted for degrees of freedom, which can be negative.
    Agfi("agfi", "AGFI", HigherIsBetter) = |fit| goodness::compute_agfi(fit, GfiVariants::new(fit).classic?);
    /// The weighted root mean square residual of an ordinal model (Yu, 2002).
    Wrmr("wrmr", "WRMR", LowerIsBetter) = residual::compute_wrmr;
    /// Akaike's (1974) information criterion.
    Aic("aic", "AIC", LowerIsBetter) = |fit| compute_information_criterion(fit, 2.0);
    /// Schwarz's (1978) Bayesian information criterion.
    Bic("bic", "BIC", LowerIsBetter) = |fit| compute_information_criterion(fit, (fit.n() as f64).ln());
    /// The sample-size-adjusted BIC (Sclove, 1987), lavaan's `bic2`.
    Sabic("sabic", "Adjusted BIC", LowerIsBetter) =
        |fit| compute_information_criterion(fit, ((fit.n() as f64 + 2.0) / 24.0).ln());
    /// [`ChiSquare`] over its degrees of freedom.
    ChiSquareRatio("chisq_ratio", "Chi-square/df", LowerIsBetter) = |fit| ChiSquares::from(fit).chisq_ratio();
}

fn compute_information_criterion(statistics: &FitStatistics, penalty: f64) -> Option<f64> {
    keep_finite(penalty * statistics.free_parameters as f64 - 2.0 * statistics.log_likelihood?)
}
