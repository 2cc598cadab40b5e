//! The chi-square difference test of two nested fits.

use serde::{Deserialize, Serialize};

use super::nesting::{self, Embedding};
use super::pair::FitPair;
use super::simulated_pvalue::simulate_pvalue;
use super::{NoTest, scaling};
use crate::analysis::Fit;
use crate::estimation::inference::Correction;
use crate::moments::{PooledTest, Scaling, Test};
use crate::numeric::distribution::chi_square_sf;

/// A difference of chi-squares within this distance of zero is attributed to rounding.
const ROUNDING_TOLERANCE: f64 = 1e-4;

/// The scaling of a difference of chi-squares. It parses from and prints as lavaan's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestKind {
    /// `standard`: the unscaled difference. For ML, GLS and WLS.
    Standard,
    /// `satorra.bentler.2001`: scaled by the two models' scaling factors. For MLM and MLR, if specified explicitly.
    SatorraBentler2001,
    /// `satorra.bentler.2010`: scaled at the restricted model's estimates, which keeps the factor positive. For the
    /// default method of continuous rows.
    SatorraBentler2010,
    /// `satorra.2000`: scaled and shifted. For WLSMV and ULSMV.
    Satorra2000,
}

const KIND_NAMES: [(TestKind, &str); 4] = [
    (TestKind::Standard, "standard"),
    (TestKind::SatorraBentler2001, "satorra.bentler.2001"),
    (TestKind::SatorraBentler2010, "satorra.bentler.2010"),
    (TestKind::Satorra2000, "satorra.2000"),
];

crate::base::named_enum::impl_named_enum!(TestKind, "test", KIND_NAMES);

impl TestKind {
    /// The test's name in a sentence.
    pub fn description(self) -> &'static str {
        match self {
            Self::Standard => "the chi-square difference test",
            Self::SatorraBentler2001 => "the scaled difference test of Satorra and Bentler (2001)",
            Self::SatorraBentler2010 => "the strictly positive scaled difference test of Satorra and Bentler (2010)",
            Self::Satorra2000 => {
                "the difference test of Satorra (2000), scaled and shifted (Asparouhov and Muthén, 2010)"
            }
        }
    }
}

/// The test of a restricted model against an unrestricted one in which it is nested.
///
/// ```
/// use esem::comparison::{DifferenceTest, NoTest};
/// use esem::{Analysis, Data, Spec};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let fit = |spec| Analysis::new(spec).fit(&data);
/// let cfa = fit(Spec::from_path("examples/models/hs_cfa.lav")?)?;
/// let esem = fit(Spec::from_path("examples/models/hs_esem.lav")?)?;
/// let test = DifferenceTest::new(&cfa, &esem).unwrap();
/// assert_eq!(format!("{:.2} on {} df", test.chisq, test.df), "56.90 on 12 df");
///
/// let crossed = fit(Spec::parse("a =~ x1 + x4 + x7 + x2; b =~ x5 + x8 + x3 + x6 + x9")?)?;
/// assert_eq!(DifferenceTest::new(&cfa, &crossed), Err(NoTest::NotNested));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DifferenceTest {
    /// The scaling of the statistic.
    pub kind: TestKind,
    /// The statistic, scaled if the estimator needs that.
    pub chisq: f64,
    /// The number of restrictions.
    pub df: usize,
    /// The probability of a larger statistic if the restrictions hold.
    pub pvalue: f64,
    /// The difference of the unscaled chi-squares.
    pub unscaled: f64,
    /// Whether the unrestricted model is identified under the restrictions. If not, as when it has one more exploratory
    /// factor, the statistic is not chi-square (Hayashi, Bentler and Yuan, 2007), and `pvalue` is simulated.
    pub is_regular: bool,
    /// The number of samples from the restricted model that `pvalue` was simulated from; 0 if it is that of `chisq`.
    #[serde(default)]
    pub replications: usize,
    /// For fits of imputed tables, the tables' difference tests pooled. `pvalue` is then that of the F test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pooled: Option<PooledTest>,
}

impl DifferenceTest {
    /// Verifies that one fit is nested in the other, in either order, and computes the test that suits the estimator.
    ///
    /// # Errors
    /// A [`NoTest`] with the reason, if the fits have no valid test.
    pub fn new(a: &Fit, b: &Fit) -> Result<Self, NoTest> {
        Self::from_fits(a, b, None)
    }

    /// Like [`new`](Self::new), but computes the test `kind`.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if the test does not suit the estimator.
    pub fn of_kind(kind: TestKind, a: &Fit, b: &Fit) -> Result<Self, NoTest> {
        Self::from_fits(a, b, Some(kind))
    }

    pub(super) fn from_fits(a: &Fit, b: &Fit, kind: Option<TestKind>) -> Result<Self, NoTest> {
        let pair = FitPair::new(a, b)?;
        let components = pair.list_components()?;
        let embedding = nesting::find_embedding(&components[0])?;
        Self::from_components(&pair, &components, Some(&embedding), kind)
    }

    /// Computes the test of fits that are nested by construction, without verifying that.
    pub(super) fn from_nested_fits(a: &Fit, b: &Fit) -> Result<Self, NoTest> {
        let pair = FitPair::new(a, b)?;
        Self::from_components(&pair, &pair.list_components()?, None, None)
    }

    /// Tests each of the `components` of `pair`, and pools the tests of imputed tables. `embedding` is the first's.
    fn from_components(
        pair: &FitPair,
        components: &[FitPair],
        embedding: Option<&Embedding>,
        requested: Option<TestKind>,
    ) -> Result<Self, NoTest> {
        let (kind, mut test) = test_difference(&components[0], embedding, requested)?;
        let mut pooled = None;
        if let (Some(restricted), Some(unrestricted)) = (pair.restricted.fit.pooling(), pair.unrestricted.fit.pooling())
        {
            let mut tests = vec![test];
            for component in &components[1..] {
                tests.push(test_difference(component, None, requested)?.1);
            }
            let stacked = restricted.stacked_statistic().zip(unrestricted.stacked_statistic());
            test = pooled.insert(restricted.pool_tests(&tests, stacked.map(|(larger, smaller)| larger - smaller))).test;
        }
        let chisq = test.chi_square();
        let is_regular = embedding.is_none_or(|embedding| embedding.is_regular);
        let simulated = if is_regular { None } else { simulate_pvalue(pair) };
        let (pvalue, replications) = match (simulated, pooled) {
            (Some(simulated), _) => (simulated.pvalue, simulated.replications),
            (None, Some(pooled)) => (pooled.compute_pvalue(chisq), 0),
            (None, None) => (chi_square_sf(chisq, test.df as f64), 0),
        };
        Ok(Self { kind, chisq, df: test.df, pvalue, unscaled: test.statistic, is_regular, replications, pooled })
    }
}

/// Returns the difference of the chi-squares of one pair of nested fits, with the kind of its scaling.
fn test_difference(
    pair: &FitPair,
    embedding: Option<&Embedding>,
    requested: Option<TestKind>,
) -> Result<(TestKind, Test), NoTest> {
    let restricted = pair.restricted.statistics.test;
    let unrestricted = pair.unrestricted.statistics.test;
    let df = restricted.df - unrestricted.df;
    // A two-level statistic is cut off at zero where the model exceeds a restricted saturated model.
    let difference = match (pair.restricted.statistics.log_likelihood, pair.unrestricted.statistics.log_likelihood) {
        (Some(lower), Some(higher)) if pair.restricted.fit.has_levels() => 2.0 * (higher - lower),
        _ => restricted.statistic - unrestricted.statistic,
    };
    let tolerance = ROUNDING_TOLERANCE + 1e-7 * restricted.statistic;
    if difference < -tolerance || (df == 0 && difference > tolerance) {
        return Err(NoTest::LocalMinimum);
    } else if df == 0 {
        return Err(NoTest::Equivalent);
    }
    let (kind, scaling) = compute_difference_scaling(pair, embedding, requested, df)?;
    Ok((kind, Test { scaling, ..Test::new(difference.max(0.0), df) }))
}

/// Returns the `requested` test, or else the one that suits the estimator, with its scaling of the difference.
fn compute_difference_scaling(
    pair: &FitPair,
    embedding: Option<&Embedding>,
    requested: Option<TestKind>,
    df: usize,
) -> Result<(TestKind, Option<Scaling>), NoTest> {
    let scale_by = |factor: f64| Some(Scaling { factor, shift: None, is_fallback: false });
    let factor_2001 = compute_factor_2001(pair, df);
    let default_kind = match get_correction(pair.restricted.fit, pair.restricted.statistics.test) {
        Correction::None => TestKind::Standard,
        Correction::MeanAndVariance => TestKind::Satorra2000,
        _ if factor_2001.is_some() => TestKind::SatorraBentler2001,
        _ => TestKind::SatorraBentler2010,
    };
    if requested.is_none()
        && default_kind == TestKind::SatorraBentler2001
        && has_default_method(pair)
        && !pair.restricted.fit.has_levels()
        && let Ok(factor_2010) = compute_factor_2010(pair, embedding, df)
        && (is_complete(pair) || factor_2001.is_some_and(|factor_2001| factor_2010 > factor_2001))
    {
        return Ok((TestKind::SatorraBentler2010, scale_by(factor_2010)));
    }
    let kind = requested.unwrap_or(default_kind);
    if (kind == TestKind::Standard) != (default_kind == TestKind::Standard) {
        return Err(NoTest::Unsuited);
    }
    let scaling = match kind {
        TestKind::Standard => None,
        TestKind::SatorraBentler2001 => scale_by(factor_2001.ok_or(NoTest::NoScaling)?),
        TestKind::SatorraBentler2010 => scale_by(compute_factor_2010(pair, embedding, df)?),
        TestKind::Satorra2000 => {
            require_rows(pair)?;
            pair.restricted.fit.require_one_level("the test of Satorra (2000)")?;
            Some(scaling::compute_scaling_2000(pair, df)?)
        }
    };
    Ok((kind, scaling))
}

/// Computes the scaling factor of Satorra and Bentler (2001), if it is positive.
fn compute_factor_2001(pair: &FitPair, df: usize) -> Option<f64> {
    let restricted_mean = estimate_null_mean(pair.restricted.statistics.test)?;
    let unrestricted_mean = estimate_null_mean(pair.unrestricted.statistics.test)?;
    let factor = (restricted_mean - unrestricted_mean) / df as f64;
    (factor > 0.0).then_some(factor)
}

/// Computes the scaling factor of Satorra and Bentler (2010), finding the `embedding` if it is not known.
fn compute_factor_2010(pair: &FitPair, embedding: Option<&Embedding>, df: usize) -> Result<f64, NoTest> {
    require_rows(pair)?;
    let embedding = match embedding {
        Some(embedding) => embedding,
        None => &nesting::find_embedding(pair)?,
    };
    if pair.restricted.fit.has_levels() {
        let restricted = pair.restricted.fit.unrotated().compute_two_level_trace(pair.restricted.fit.theta());
        let unrestricted = pair.unrestricted.fit.unrotated().compute_two_level_trace(&embedding.theta);
        let factor =
            restricted.zip(unrestricted).map(|(restricted, unrestricted)| (unrestricted - restricted) / df as f64);
        return factor.filter(|&factor| factor > 0.0).ok_or(NoTest::NoScaling);
    }
    Ok(scaling::compute_scaling_2010(pair, &embedding.theta, df)?.factor)
}

fn require_rows(pair: &FitPair) -> Result<(), NoTest> {
    if pair.restricted.fit.is_loaded() || pair.unrestricted.fit.is_loaded() {
        let message = "this test needs the rows of the data, which a saved fit does not keep; fit the models again";
        return Err(NoTest::Unavailable(message.to_owned()));
    }
    Ok(())
}

/// Whether neither fit names its method. Such fits prefer the test of 2010, since the factor of 2001 is a difference of
/// noisy estimates, and is often near zero in small samples. `docs/evidence/simulations.md` has the rejection rates.
fn has_default_method(pair: &FitPair) -> bool {
    pair.restricted.fit.settings().has_default_method && pair.unrestricted.fit.settings().has_default_method
}

/// Whether no value is missing. Otherwise the expected information of the test of 2010 is biased unless the values are
/// missing completely at random, so that test is preferred only where it is the more conservative one.
fn is_complete(pair: &FitPair) -> bool {
    pair.unrestricted.fit.groups().iter().all(|group| group.coverage().is_none())
}

/// Estimates the mean of the unscaled statistic under the model from the model's own scaling.
fn estimate_null_mean(test: Test) -> Option<f64> {
    if test.df == 0 {
        return Some(0.0);
    }
    let scaling = test.scaling.filter(|scaling| !scaling.is_fallback)?;
    Some(scaling.factor * (test.df as f64 - scaling.shift.unwrap_or(0.0)))
}

fn get_correction(fit: &Fit, test: Test) -> Correction {
    match fit.method() {
        Some(method) => method.correction(),
        None if test.scaling.is_some() => Correction::MeanAndVariance,
        None => fit.prepared().map_or(Correction::None, |prepared| prepared.analysis().correction()),
    }
}
