//! Corrections of the ML chi-square, which is too large when there are few cases for the size of the model.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ReportedFit;
use crate::base::error::{Error, Result};
use crate::fit_index::{ChiSquares, Direction, FitIndex, Formula, IndexSet, by_name};
use crate::moments::{Family, FitStatistics};

/// A small-sample correction: a multiplier of the minimum discrepancy that replaces N.
///
/// Each is for one model in one group, fitted by maximum likelihood, and not for differences between models.
/// The baseline is not corrected, as in Boomsma and Herzog's program `swain`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Correction {
    /// Bartlett (1950), derived for exploratory models.
    Bartlett {
        /// The number of factors of the fitted model.
        factors: usize,
    },
    /// Yuan (2005), which is milder, for confirmatory models.
    Yuan {
        /// The number of factors of the fitted model.
        factors: usize,
    },
    /// Swain (1975).
    Swain,
    /// Yuan, Tian and Yanagihara (2015), fitted to simulations.
    YuanTianYanagihara,
}

impl Correction {
    /// Returns all four corrections, or the two that need no number of factors if `factors` is `None`.
    pub fn all(factors: Option<usize>) -> impl Iterator<Item = Self> {
        let with_factors = factors.into_iter().flat_map(|factors| [Self::Bartlett { factors }, Self::Yuan { factors }]);
        with_factors.chain([Self::Swain, Self::YuanTianYanagihara])
    }

    /// The key in stored results: `bartlett`, `yuan`, `swain` or `yuan_tian_yanagihara`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bartlett { .. } => "bartlett",
            Self::Yuan { .. } => "yuan",
            Self::Swain => "swain",
            Self::YuanTianYanagihara => "yuan_tian_yanagihara",
        }
    }

    /// The built-in index `name`, computed from the corrected chi-square, for use in studies.
    ///
    /// It is undefined for a fit that the correction does not apply to.
    ///
    /// ```
    /// use esem::cutoffs::Correction;
    ///
    /// assert_eq!(Correction::Swain.index("rmsea")?.name(), "rmsea_swain");
    /// assert!(Correction::Swain.index("srmr").is_err());
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the index is not a function of the chi-square.
    pub fn index(self, name: &str) -> Result<Arc<dyn FitIndex>> {
        let Some(uncorrected) = by_name(name) else {
            return Err(Error::not_found("fit index", name, ChiSquares::FORMULAS.map(|(name, _)| name)));
        };
        let Some(formula) = ChiSquares::find_formula(uncorrected.name()) else {
            let formula_names = ChiSquares::FORMULAS.map(|(name, _)| name).join(", ");
            return Err(Error::argument(
                "index",
                format!("{name:?} does not follow from chi-square; choose from {formula_names}"),
            ));
        };
        Ok(Arc::new(CorrectedIndex {
            name: format!("{}_{}", uncorrected.name(), self.name()),
            label: format!("{}, corrected by {self}", uncorrected.label()),
            direction: uncorrected.direction(),
            correction: self,
            formula,
        }))
    }

    /// Returns the multiplier, or the reason why the correction does not apply.
    fn compute_multiplier(self, tests: &ChiSquares, free_parameters: Option<usize>) -> Result<f64, &'static str> {
        if tests.family != Family::Likelihood || tests.groups != 1 {
            return Err("it is for maximum likelihood in one group");
        }
        let p = tests.variables.ok_or("it needs the number of items")? as f64;
        let n = tests.n as f64;
        let df = tests.test.df as f64;
        // Swain's formula counts only the parameters of the covariance structure, even if there are means.
        let covariance_parameters = p * (p + 1.0) / 2.0 - df;
        if df == 0.0 || covariance_parameters < 0.0 {
            return Err("df must be between 1 and the number of the items' variances and covariances");
        }
        let multiplier = match self {
            Self::Bartlett { factors } => n - 1.0 - (2.0 * p + 4.0 * factors as f64 + 5.0) / 6.0,
            Self::Yuan { factors } => n - 1.0 - (2.0 * p + 2.0 * factors as f64 + 7.0) / 6.0,
            Self::Swain => {
                let cubic = |x: f64| x * (2.0 * x * x + 3.0 * x - 1.0);
                let equivalent_items = ((1.0 + 8.0 * covariance_parameters).sqrt() - 1.0) / 2.0;
                n - 1.0 - (cubic(p) - cubic(equivalent_items)) / (12.0 * df)
            }
            Self::YuanTianYanagihara => {
                n - (2.381 + 0.361 * p + 0.006 * free_parameters.map_or(covariance_parameters, |count| count as f64))
            }
        };
        if multiplier > 0.0 { Ok(multiplier) } else { Err("there are too few cases even for the correction") }
    }
}

fn apply_multiplier(mut tests: ChiSquares, multiplier: f64) -> ChiSquares {
    let ratio = multiplier / tests.convention.multiplier(tests.family, tests.n);
    tests.test.statistic *= ratio;
    if let Some(corrected) = &mut tests.test.corrected {
        corrected.statistic *= ratio;
    }
    tests
}

impl fmt::Display for Correction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bartlett { .. } => "Bartlett (1950)",
            Self::Yuan { .. } => "Yuan (2005)",
            Self::Swain => "Swain (1975)",
            Self::YuanTianYanagihara => "Yuan et al. (2015)",
        })
    }
}

struct CorrectedIndex {
    name: String,
    label: String,
    direction: Direction,
    correction: Correction,
    formula: Formula,
}

impl FitIndex for CorrectedIndex {
    fn name(&self) -> &str {
        &self.name
    }

    fn label(&self) -> &str {
        &self.label
    }

    fn direction(&self) -> Direction {
        self.direction
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        let tests = ChiSquares::from(statistics);
        let multiplier = self.correction.compute_multiplier(&tests, Some(statistics.free_parameters)).ok()?;
        (self.formula)(&apply_multiplier(tests, multiplier))
    }
}

/// A corrected chi-square and the indices computed from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CorrectedFit {
    /// The correction.
    pub correction: Correction,
    /// The multiplier of the minimum discrepancy.
    pub multiplier: f64,
    /// The test and the indices, in the version that suits the estimator.
    pub indices: IndexSet,
}

impl ReportedFit {
    /// Computes the chi-square and the indices after a small-sample correction, which requires the number of items.
    ///
    /// ```
    /// use esem::cutoffs::{Correction, ReportedFit};
    ///
    /// let corrected = ReportedFit::new(38.125, 35, 75).items(11).corrected(Correction::Swain)?;
    /// assert!(corrected.indices.chisq.is_some_and(|chisq| (chisq - 35.135).abs() < 0.001));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a reported value is out of range, or the correction does not apply to this fit.
    pub fn corrected(&self, correction: Correction) -> Result<CorrectedFit> {
        self.validate()?;
        let create_error =
            |reason| Error::argument("correction", format!("that of {correction} does not apply: {reason}"));
        let multiplier = correction.compute_multiplier(&self.tests, self.free_parameters).map_err(create_error)?;
        let tests = apply_multiplier(self.tests, multiplier);
        Ok(CorrectedFit { correction, multiplier, indices: IndexSet::new(&tests, tests.version(), self.value("srmr")) })
    }
}
