//! The reported statistics of a fit, which can be evaluated without the data, and their validation.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::fit_index::{ChiSquares, FitIndex, Gfi, Srmr, TestStatistics, compute_agfi};
use crate::moments::{Convention, Family, FitStatistics, Test};

/// The indices that a fixed rule covers, with ranges that detect a percentage or a wrong sign.
pub(super) const REPORTABLE_INDICES: [(&str, RangeInclusive<f64>); 10] = [
    ("chisq_ratio", 0.0..=f64::MAX),
    ("cfi", 0.0..=1.0),
    ("tli", f64::MIN..=10.0),
    ("nfi", f64::MIN..=1.0),
    ("rmsea", 0.0..=f64::MAX),
    ("mc", 0.0..=10.0),
    ("gamma_hat", 0.0..=10.0),
    ("srmr", 0.0..=f64::MAX),
    ("gfi", f64::MIN..=1.0),
    ("agfi", f64::MIN..=1.0),
];

/// The statistics that a report of a fit contains, which suffice to evaluate it without the data.
///
/// Build one from a publication, or convert a fit's [`FitStatistics`] with `ReportedFit::from`. The values are
/// validated when a test or rule is applied.
///
/// ```
/// use esem::cutoffs::{Grade, ReportedFit};
///
/// let published = ReportedFit::new(85.306, 24, 301).baseline(918.852, 36).items(9).factors(3).index("srmr", 0.065);
/// assert_eq!(published.equivalence(0.05)?.rmsea.grade, Some(Grade::Mediocre));
/// println!("{}", published.appraise()?);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct ReportedFit {
    #[serde(flatten)]
    pub(super) tests: ChiSquares,
    pub(super) factors: Option<usize>,
    pub(super) free_parameters: Option<usize>,
    pub(super) indices: BTreeMap<String, f64>,
}

impl ReportedFit {
    /// A maximum-likelihood chi-square, its degrees of freedom, and the number of cases in all groups.
    pub fn new(chisq: f64, df: usize, n: usize) -> Self {
        let tests = ChiSquares {
            test: Test::new(chisq, df),
            baseline: None,
            convention: Convention::default(),
            family: Family::Likelihood,
            n,
            groups: 1,
            variables: None,
        };
        Self { tests, factors: None, free_parameters: None, indices: BTreeMap::new() }
    }

    /// Sets the test of the model of uncorrelated variables, which CFI, TLI and NFI require.
    pub fn baseline(mut self, chisq: f64, df: usize) -> Self {
        self.tests.baseline = Some(Test::new(chisq, df));
        self
    }

    /// Sets the number of groups; 1 by default.
    pub fn groups(mut self, groups: usize) -> Self {
        self.tests.groups = groups;
        self
    }

    /// Sets the number of observed variables, which gamma hat and the small-sample corrections require.
    pub fn items(mut self, items: usize) -> Self {
        self.tests.variables = Some(items);
        self
    }

    /// Sets the number of factors, which Bartlett's and Yuan's corrections require.
    pub fn factors(mut self, factors: usize) -> Self {
        self.factors = Some(factors);
        self
    }

    /// Sets the number of free parameters; by default, that of a model without means.
    pub fn free_parameters(mut self, count: usize) -> Self {
        self.free_parameters = Some(count);
        self
    }

    /// Sets where the software that computed the chi-square used N − 1 instead of N.
    pub fn convention(mut self, convention: Convention) -> Self {
        self.tests.convention = convention;
        self
    }

    /// Adds a reported index, which the fixed rules grade instead of the value computed from the chi-squares.
    ///
    /// The names are `cfi`, `tli`, `nfi`, `rmsea`, `mc`, `gamma_hat`, `srmr`, `gfi`, `agfi` and `chisq_ratio`.
    pub fn index(mut self, name: &str, value: f64) -> Self {
        self.indices.insert(name.to_ascii_lowercase(), value);
        self
    }

    /// Returns the index `name` as reported, or else as computed from the chi-squares.
    pub fn value(&self, name: &str) -> Option<f64> {
        self.indices.get(name).copied().or_else(|| self.compute_index(name))
    }

    /// Copies a fit's tests, without the indices that depend on its moments.
    pub(super) fn from_tests(statistics: &FitStatistics) -> Self {
        let mut tests = ChiSquares::from(statistics);
        // The statistic of a perfect fit can be slightly negative through rounding.
        for test in std::iter::once(&mut tests.test).chain(&mut tests.baseline) {
            test.statistic = test.statistic.clamp(0.0, f64::INFINITY);
        }
        Self { tests, factors: None, free_parameters: Some(statistics.free_parameters), indices: BTreeMap::new() }
    }

    pub(super) fn compute_index(&self, name: &str) -> Option<f64> {
        ChiSquares::find_formula(name)?(&self.tests)
    }

    pub(super) fn validate(&self) -> Result<()> {
        let ChiSquares { test, baseline, n, groups, variables, .. } = self.tests;
        validate_statistic("chisq", test.statistic)?;
        validate_group_count(groups)?;
        validate_sample_size(n, groups)?;
        if let Some(baseline) = baseline {
            validate_statistic("baseline_chisq", baseline.statistic)?;
        }
        if let Some(items) = variables {
            Error::check_limit("items", items, limits::ITEMS)?;
            validate_argument(items > 0, "items", items, "at least 1")?;
        }
        for (name, &value) in &self.indices {
            validate_index(name, value)?;
        }
        Ok(())
    }

    /// Returns the preferred test statistics, after validating the reported values and that df is positive.
    pub(super) fn get_testable_statistics(&self) -> Result<TestStatistics> {
        self.validate()?;
        validate_df(self.tests.test.df)?;
        self.tests
            .select_leading_statistics()
            .ok_or_else(|| Error::argument("chisq", "its scaling factor is not a positive number"))
    }
}

impl From<&FitStatistics> for ReportedFit {
    fn from(statistics: &FitStatistics) -> Self {
        let gfi = Gfi.compute(statistics);
        let values = [
            ("srmr", Srmr.compute(statistics)),
            ("gfi", gfi),
            ("agfi", gfi.and_then(|gfi| compute_agfi(statistics, gfi))),
        ];
        let indices = values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Self { indices: indices.collect(), ..Self::from_tests(statistics) }
    }
}

/// Returns an error for the argument `name`, stating the `requirement` and the `value`, unless `is_valid`.
pub(super) fn validate_argument(
    is_valid: bool,
    name: &str,
    value: impl std::fmt::Debug,
    requirement: &str,
) -> Result<()> {
    is_valid.ok_or_else(|| Error::argument(name, format!("must be {requirement}, not {value:?}")))
}

/// Returns the error for valid values whose distribution functions overflow.
pub(super) fn create_overflow_error() -> Error {
    Error::argument("chisq", "it, df or n is too large to compute with; check them for a typing error")
}

pub(super) fn validate_df(df: usize) -> Result<()> {
    validate_argument(df > 0, "df", df, "at least 1 for there to be a test")
}

pub(super) fn validate_group_count(groups: usize) -> Result<()> {
    validate_argument(groups > 0, "groups", groups, "at least 1")?;
    Error::check_limit("groups", groups, limits::GROUPS)
}

pub(super) fn validate_sample_size(n: usize, groups: usize) -> Result<()> {
    validate_argument(n > groups, "n", n, &format!("the number of cases, which is more than {groups}"))
}

pub(super) fn validate_rmsea(name: &str, rmsea: f64) -> Result<()> {
    validate_argument((0.0..=1.0).contains(&rmsea), name, rmsea, "an RMSEA between 0 and 1, such as 0.05")
}

pub(super) fn validate_alpha(alpha: f64) -> Result<()> {
    validate_argument((1e-12..0.5).contains(&alpha), "alpha", alpha, "at least 1e-12 and below 0.5")
}

pub(super) fn validate_statistic(name: &str, statistic: f64) -> Result<()> {
    validate_argument(statistic >= 0.0 && statistic.is_finite(), name, statistic, "a finite number of at least 0")
}

pub(super) fn validate_index(name: &str, value: f64) -> Result<()> {
    let Some((_, range)) = REPORTABLE_INDICES.iter().find(|(index_name, _)| *index_name == name) else {
        return Err(Error::not_found("reportable index", name, REPORTABLE_INDICES.map(|(index_name, _)| index_name)));
    };
    validate_argument(range.contains(&value), name, value, "within the range of that index, and not a percentage")
}
