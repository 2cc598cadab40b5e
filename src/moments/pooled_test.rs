//! The pooling of a chi-square test over imputed tables.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Scaling, Test};
use crate::numeric::distribution::scaled_f_sf;
use crate::numeric::rubin::{compute_between_variance, compute_mean};

/// A relative increase in variance below this is the rounding error of identical tables.
const MIN_RELATIVE_INCREASE: f64 = 1e-9;

/// The rule by which the tables' statistics are pooled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PoolingRule {
    /// From the variance of the roots of the tables' statistics (Li, Meng, Raghunathan and Rubin, 1991).
    D2,
    /// From the likelihood-ratio statistic of all tables fitted as one (Chan and Meng, 2022).
    D4,
}

impl fmt::Display for PoolingRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::D2 => "D2",
            Self::D4 => "D4",
        })
    }
}

/// A chi-square test that is pooled over imputed tables.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PooledTest {
    /// The pooled statistic on the scale of a chi-square, with the tables' mean scaling.
    pub test: Test,
    /// The rule that pooled it.
    pub rule: PoolingRule,
    /// The average relative increase in variance that is due to the missing values.
    pub ariv: f64,
    /// The second degrees of freedom of the F test. `None` denotes infinity, where `ariv` is 0.
    pub denominator_df: Option<f64>,
}

impl PooledTest {
    /// Pools two or more `tests` by D4. `stacked_statistic` is that of all tables fitted as one, over their number.
    pub(crate) fn pool_by_d4(tests: &[Test], stacked_statistic: f64) -> Self {
        let table_count = tests.len() as f64;
        let numerator_df = tests[0].df as f64 * (table_count - 1.0);
        let excess = compute_mean(tests.iter().map(|test| test.statistic)) - stacked_statistic;
        Self::new(PoolingRule::D4, tests, (table_count + 1.0) * excess / numerator_df, numerator_df, |_| {
            stacked_statistic
        })
    }

    /// Pools two or more `tests` by D2. If `has_arbitrary_unit`, as under unweighted least squares, the statistics are
    /// pooled in units of their scaling factor.
    pub(crate) fn pool_by_d2(tests: &[Test], has_arbitrary_unit: bool) -> Self {
        let table_count = tests.len() as f64;
        let df = tests[0].df as f64;
        let unit = if has_arbitrary_unit { pool_scalings(tests).map_or(1.0, |scaling| scaling.factor) } else { 1.0 };
        let increase = compute_between_variance(tests.iter().map(|test| (test.statistic.max(0.0) / unit).sqrt()));
        let mean = compute_mean(tests.iter().map(|test| test.statistic));
        let base_df = df.powf(-3.0 / table_count) * (table_count - 1.0);
        Self::new(PoolingRule::D2, tests, increase, base_df, |ariv| {
            mean - unit * df * ariv * (table_count + 1.0) / (table_count - 1.0)
        })
    }

    /// The statistic is `compute_numerator(r)` / (1 + r), and the second degrees of freedom are `base_df` × (1 + 1/r)².
    fn new(
        rule: PoolingRule,
        tests: &[Test],
        relative_increase: f64,
        base_df: f64,
        compute_numerator: impl FnOnce(f64) -> f64,
    ) -> Self {
        let df = tests[0].df;
        let has_increase = df > 0 && relative_increase > MIN_RELATIVE_INCREASE;
        let ariv = if has_increase { relative_increase } else { 0.0 };
        let statistic = compute_numerator(ariv).max(0.0) / (1.0 + ariv);
        Self {
            test: Test { scaling: pool_scalings(tests), ..Test::new(statistic, df) },
            rule,
            ariv,
            denominator_df: has_increase.then(|| base_df * (1.0 + ariv.recip()).powi(2)),
        }
    }

    /// The p-value of the F test, which allows for the finite number of tables. `None` for a scaled test, and without
    /// degrees of freedom.
    pub fn pvalue_f(&self) -> Option<f64> {
        (self.test.scaling.is_none() && self.test.df > 0).then(|| self.compute_pvalue(self.test.statistic))
    }

    /// Returns the upper tail of the F distribution at `chisq` over the degrees of freedom.
    pub(crate) fn compute_pvalue(&self, chisq: f64) -> f64 {
        scaled_f_sf(chisq.max(0.0), self.test.df as f64, self.denominator_df.unwrap_or(f64::INFINITY))
    }
}

/// Returns the harmonic mean of the scaling factors and the mean of the shifts, over the tests that have them.
fn pool_scalings(tests: &[Test]) -> Option<Scaling> {
    let scalings = tests.iter().filter_map(|test| test.scaling);
    let first = scalings.clone().next()?;
    Some(Scaling {
        factor: compute_mean(scalings.clone().map(|scaling| scaling.factor.recip())).recip(),
        shift: first.shift.map(|_| compute_mean(scalings.clone().filter_map(|scaling| scaling.shift))),
        is_fallback: scalings.clone().any(|scaling| scaling.is_fallback),
    })
}
