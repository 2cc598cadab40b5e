//! Optional tests of fit and unbiased indices that are based on the sampling distribution of the residuals.

mod compute;
mod report;

pub use crate::analysis::unrotated::{ResidualAnalysis, StandardisedResiduals};
pub use crate::estimation::inference::residuals::UnbiasedIndex;

use std::fmt;

use crate::analysis::Fit;
use crate::base::text::join_with_and;

/// One statistic of [`FitTests`]. It prints as its name in reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FitTest {
    /// [`FitTests::browne_nt`].
    BrowneNt,
    /// [`FitTests::browne_adf`].
    BrowneAdf,
    /// [`FitTests::rls`].
    Rls,
    /// [`FitTests::peba4`].
    Peba4,
    /// [`FitTests::peba4_rls`].
    Peba4Rls,
    /// [`FitTests::peba4_unbiased_rls`].
    Peba4UnbiasedRls,
    /// [`FitTests::crmr`].
    Crmr,
    /// [`FitTests::unbiased_srmr`].
    UnbiasedSrmr,
    /// [`FitTests::unbiased_crmr`].
    UnbiasedCrmr,
}

impl FitTest {
    /// Every statistic.
    pub const ALL: &[Self] = &[
        Self::BrowneNt,
        Self::BrowneAdf,
        Self::Rls,
        Self::Peba4,
        Self::Peba4Rls,
        Self::Peba4UnbiasedRls,
        Self::Crmr,
        Self::UnbiasedSrmr,
        Self::UnbiasedCrmr,
    ];
}

impl fmt::Display for FitTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BrowneNt => "Browne's normal-theory test",
            Self::BrowneAdf => "Browne's distribution-free test",
            Self::Rls => "RLS",
            Self::Peba4 => "pEBA4",
            Self::Peba4Rls => "pEBA4 of RLS",
            Self::Peba4UnbiasedRls => "pEBA4 of RLS with unbiased Γ",
            Self::Crmr => "CRMR",
            Self::UnbiasedSrmr => "Unbiased SRMR",
            Self::UnbiasedCrmr => "Unbiased CRMR",
        })
    }
}

/// Why a [`FitTest`] has no value. It prints as a clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum NoFitTest {
    /// The fit did not converge.
    #[error("the fit did not converge")]
    NotConverged,
    /// The model has no degrees of freedom.
    #[error("the model has no degrees of freedom")]
    Saturated,
    /// The model has two levels.
    #[error("the statistics are defined for independent rows, not for two levels")]
    TwoLevels,
    /// The data have missing values.
    #[error(
        "the data have missing values, and the statistics are defined for complete rows, as after listwise deletion"
    )]
    MissingValues,
    /// The statistic assumes independent rows of equal weight.
    #[error("the statistic assumes a simple random sample, without weights, clusters or strata")]
    ComplexSample,
    /// The fit pools imputed tables, or has auxiliary variables.
    #[error("the statistics are not defined for pooled imputed tables or with auxiliary variables")]
    ImputedOrAuxiliary,
    /// The data are a matrix, or the fit was loaded from a file.
    #[error("the rows of the data are required, which a covariance matrix or a saved fit does not have")]
    RowsRequired,
    /// The statistic assumes continuous items.
    #[error("normal theory does not apply to ordinal items")]
    OrdinalItems,
    /// The estimator has no eigenvalue p-value of this kind.
    #[error("pEBA4 requires the estimator MLM or MLR or, without RLS, WLSMV or ULSMV")]
    UnsupportedEstimator,
    /// A matrix that the statistic inverts is singular, or a variance is not positive.
    #[error("a covariance matrix is not positive definite, as with fewer rows than degrees of freedom")]
    Singular,
    /// The residuals are so far below their expectation that the standard error of an unbiased index is undefined.
    #[error("the residuals are far below their expectation under exact fit, so the standard error is undefined")]
    ResidualsBelowExpectation,
    /// The model exceeds one of the [`limits`](crate::limits).
    #[error("too many {quantity}: {count}, where the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The quantity that is limited.
        quantity: &'static str,
        /// Its value for this model.
        count: usize,
        /// Its maximum.
        limit: usize,
    },
}

/// A test statistic with its p-value.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TestStatistic {
    /// The statistic.
    pub chisq: f64,
    /// The model's degrees of freedom.
    pub df: usize,
    /// The probability of a larger statistic if the model is true.
    pub pvalue: f64,
}

/// Published alternatives to the standard test of exact fit and SRMR, from [`Fit::run_tests`]. It prints as a report.
///
/// A field is `None` if it was not selected, or for a reason in [`omissions`](Self::omissions).
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct FitTests {
    /// Browne's (1984) residual test under normality, at the sample covariances.
    pub browne_nt: Option<TestStatistic>,
    /// Browne's distribution-free residual test, which rejects far too often below thousands of rows.
    pub browne_adf: Option<TestStatistic>,
    /// The reweighted least squares test: the residual test under normality, at the implied covariances.
    pub rls: Option<TestStatistic>,
    /// The unscaled chi-square, with its p-value by penalised eigenvalue block averaging with four blocks.
    pub peba4: Option<TestStatistic>,
    /// The same for the RLS statistic.
    pub peba4_rls: Option<TestStatistic>,
    /// The same for the RLS statistic, with eigenvalues from the unbiased estimator of Γ.
    pub peba4_unbiased_rls: Option<TestStatistic>,
    /// The root mean square of the correlation residuals, averaged over groups.
    pub crmr: Option<f64>,
    /// The unbiased SRMR (Maydeu-Olivares, 2017).
    pub unbiased_srmr: Option<UnbiasedIndex>,
    /// The unbiased CRMR.
    pub unbiased_crmr: Option<UnbiasedIndex>,
    /// Each selected statistic that has no value, with the reason.
    pub omissions: Vec<(FitTest, NoFitTest)>,
}

impl FitTests {
    /// Every value under its key in JSON output.
    pub fn entries(&self) -> Vec<(String, Option<f64>)> {
        let mut entries = Vec::new();
        for (name, test) in [("browne_nt", self.browne_nt), ("browne_adf", self.browne_adf), ("rls", self.rls)] {
            entries.push((format!("chisq_{name}"), test.map(|test| test.chisq)));
            entries.push((format!("pvalue_{name}"), test.map(|test| test.pvalue)));
        }
        let eigenvalue_tests =
            [("peba4", self.peba4), ("peba4_rls", self.peba4_rls), ("peba4_ug_rls", self.peba4_unbiased_rls)];
        for (name, test) in eigenvalue_tests {
            entries.push((format!("pvalue_{name}"), test.map(|test| test.pvalue)));
        }
        entries.push(("crmr".to_owned(), self.crmr));
        for (name, index) in [("usrmr", self.unbiased_srmr), ("ucrmr", self.unbiased_crmr)] {
            let (lower, upper) = index.and_then(|index| index.interval()).unzip();
            entries.extend([
                (name.to_owned(), index.map(|index| index.value)),
                (format!("{name}_se"), index.and_then(|index| index.standard_error)),
                (format!("{name}_ci_lower"), lower),
                (format!("{name}_ci_upper"), upper),
                (format!("{name}_pvalue"), index.and_then(|index| index.close_fit_pvalue())),
            ]);
        }
        entries
    }

    /// One sentence for each reason in [`omissions`](Self::omissions), which names the statistics that it affects.
    pub fn describe_omissions(&self) -> Vec<String> {
        let mut groups: Vec<(NoFitTest, Vec<FitTest>)> = Vec::new();
        for &(test, reason) in &self.omissions {
            match groups.iter_mut().find(|(other, _)| *other == reason) {
                Some((_, tests)) => tests.push(test),
                None => groups.push((reason, vec![test])),
            }
        }
        let describe = |(reason, tests): (NoFitTest, Vec<FitTest>)| {
            let subject = if tests == FitTest::ALL { "any further test".to_owned() } else { join_with_and(&tests) };
            format!("No value for {subject}: {reason}.")
        };
        groups.into_iter().map(describe).collect()
    }
}

impl Fit {
    /// Computes Browne's residual tests, the eigenvalue p-values, the CRMR, and the unbiased SRMR and CRMR.
    ///
    /// ```
    /// use esem::{Analysis, Data, Method, Spec};
    ///
    /// let spec = Spec::from_path("examples/models/hs_cfa.lav")?;
    /// let tests = Analysis::new(spec).method(Method::Mlr).fit(&Data::from_path("tests/data/hs.csv")?)?.run_tests();
    /// assert_eq!(format!("{:.2}", tests.rls.unwrap().chisq), "81.37");
    /// assert!(tests.peba4_rls.unwrap().pvalue < 0.001);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn run_tests(&self) -> FitTests {
        self.run_selected_tests(FitTest::ALL)
    }

    /// Like [`run_tests`](Self::run_tests), but does only the work that `selected` requires.
    pub fn run_selected_tests(&self, selected: &[FitTest]) -> FitTests {
        compute::compute_tests(self, selected)
    }
}
