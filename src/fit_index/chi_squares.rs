//! The chi-square tests of a model and its baseline, and the choice of statistic ([`Version`]) that fit indices are
//! computed from: unscaled (`Plain`), scaled or robust. The *leading* one is the default for the estimator.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::basis::{ScaledChiSquare, TestStatistics};
use super::keep_finite;
use crate::moments::{Convention, Family, FitStatistics, Test};

/// With fewer effective cases for each ordinal item, the usual cutoffs of the robust indices reject many true models.
/// `docs/evidence/simulations.md` has the rates.
const MIN_CASES_PER_ITEM: f64 = 6.0;

/// The test statistic that a set of indices is computed from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Version {
    /// The unscaled statistic T.
    Plain,
    /// The scaled statistic, in the usual formulas.
    Scaled,
    /// T − c·df in place of T − df, which estimates what the plain indices do with complete normal data
    /// (Brosseau-Liard, Savalei and Li, 2012).
    Robust,
}

impl Version {
    /// The version that suits the estimator.
    pub fn leading(statistics: &FitStatistics) -> Self {
        ChiSquares::from(statistics).version()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Plain => "plain",
            Self::Scaled => "scaled",
            Self::Robust => "robust",
        })
    }
}

/// A function that computes an index from the chi-squares.
pub(crate) type Formula = fn(&ChiSquares) -> Option<f64>;

/// The part of [`FitStatistics`] that publications also report.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChiSquares {
    pub(crate) test: Test,
    pub(crate) baseline: Option<Test>,
    pub(crate) convention: Convention,
    pub(crate) family: Family,
    pub(crate) n: usize,
    pub(crate) groups: usize,
    /// The number of observed variables, including covariates.
    pub(crate) variables: Option<usize>,
}

impl From<&FitStatistics> for ChiSquares {
    fn from(statistics: &FitStatistics) -> Self {
        // The formulas that count variables assume one level.
        let layout = statistics.groups.first().map(|group| &group.layout).filter(|layout| !layout.has_levels());
        Self {
            test: statistics.test,
            baseline: statistics.baseline,
            convention: statistics.convention,
            family: statistics.family,
            n: statistics.n(),
            groups: statistics.groups.len(),
            variables: layout.map(|layout| layout.variables().len() + layout.conditioned_on().len()),
        }
    }
}

impl ChiSquares {
    /// The indices that depend only on the chi-squares, by name.
    pub(crate) const FORMULAS: [(&str, Formula); 9] = [
        ("chisq", Self::chisq),
        ("pvalue", Self::pvalue),
        ("chisq_ratio", Self::chisq_ratio),
        ("cfi", Self::cfi),
        ("tli", Self::tli),
        ("nfi", Self::nfi),
        ("rmsea", Self::rmsea),
        ("mc", Self::mc),
        ("gamma_hat", Self::gamma_hat),
    ];

    pub(crate) fn find_formula(name: &str) -> Option<Formula> {
        Self::FORMULAS.iter().find(|&&(candidate, _)| candidate == name).map(|&(_, formula)| formula)
    }

    /// The version that suits the estimator and the data. It does not depend on the model, if that is admissible.
    pub(crate) fn version(&self) -> Version {
        match (self.test.scaling, self.test.corrected) {
            (None, Some(_)) if self.family == Family::Likelihood => Version::Robust,
            (None, _) => Version::Plain,
            (Some(scaling), None) if scaling.shift.is_some() => Version::Scaled,
            (Some(_), _) if self.is_sparse() => Version::Scaled,
            (Some(_), _) => Version::Robust,
        }
    }

    /// Whether ordinal responses are too uninformative about the latent correlations for the robust indices. The
    /// corrected statistic is c times a chi-square, so it is as variable as that of N/c continuous cases.
    fn is_sparse(&self) -> bool {
        let (Some(corrected), Some(item_count), Family::LeastSquares) =
            (self.test.corrected, self.variables, self.family)
        else {
            return false;
        };
        let factor = corrected.saturated_factor.unwrap_or(corrected.factor);
        self.n as f64 / factor < MIN_CASES_PER_ITEM * item_count as f64 * self.groups as f64
    }

    /// Returns the version of the chi-square test that is reported with `indices`. There is no robust test.
    pub(super) fn select_test_version(&self, indices: Version) -> Version {
        if indices == Version::Plain || self.test.scaling.is_none() { Version::Plain } else { Version::Scaled }
    }

    /// Returns the statistics of `version`, or `None` if the tests do not have it.
    pub(crate) fn select_statistics(&self, version: Version) -> Option<TestStatistics> {
        let is_corrected = |test: &Test| version == Version::Robust && test.corrected.is_some();
        // A corrected statistic is an ML statistic under any estimator, and is comparable only with another one.
        let family = if is_corrected(&self.test) { Family::Likelihood } else { self.family };
        let baseline = self.baseline.filter(|baseline| is_corrected(baseline) == is_corrected(&self.test));
        Some(TestStatistics {
            model: select_statistic(&self.test, version)?,
            baseline: baseline.and_then(|test| select_statistic(&test, version)),
            divisor: self.convention.noncentrality_divisor(family, self.n, self.groups),
            group_count: self.groups as f64,
            variable_count: self.variables,
        })
    }

    /// Returns the statistics of the version that suits the estimator.
    pub(crate) fn select_leading_statistics(&self) -> Option<TestStatistics> {
        self.select_statistics(self.version())
    }

    fn select_leading_test(&self) -> Option<TestStatistics> {
        self.select_statistics(self.select_test_version(self.version()))
    }

    pub(super) fn chisq(&self) -> Option<f64> {
        Some(self.select_leading_test()?.model.statistic)
    }

    pub(super) fn pvalue(&self) -> Option<f64> {
        self.select_leading_test()?.model.pvalue()
    }

    pub(super) fn chisq_ratio(&self) -> Option<f64> {
        self.select_leading_test()?.chi_square_ratio()
    }

    pub(super) fn nfi(&self) -> Option<f64> {
        self.select_leading_test()?.nfi()
    }

    pub(super) fn cfi(&self) -> Option<f64> {
        self.select_leading_statistics()?.cfi()
    }

    pub(super) fn tli(&self) -> Option<f64> {
        self.select_leading_statistics()?.tli()
    }

    pub(super) fn rmsea(&self) -> Option<f64> {
        self.select_leading_statistics()?.rmsea()
    }

    pub(super) fn mc(&self) -> Option<f64> {
        self.select_leading_statistics()?.mc()
    }

    pub(super) fn gamma_hat(&self) -> Option<f64> {
        self.select_leading_statistics()?.gamma_hat()
    }
}

fn select_statistic(test: &Test, version: Version) -> Option<ScaledChiSquare> {
    let (statistic, factor) = match (version, test.corrected) {
        (Version::Plain, _) => (test.statistic, 1.0),
        (Version::Scaled, _) => (test.scaled()?, 1.0),
        (Version::Robust, Some(corrected)) => (corrected.statistic, corrected.factor),
        (Version::Robust, None) => (test.statistic, test.scaling.filter(|scaling| scaling.shift.is_none())?.factor),
    };
    (keep_finite(factor)? > 0.0).then_some(ScaledChiSquare {
        statistic: keep_finite(statistic)?,
        df: test.df as f64,
        factor,
    })
}
