//! The fit indices of each level of a two-level model (Ryu and West, 2009).

use serde::{Deserialize, Serialize};

use super::{ChiSquares, IndexSet, Version, keep_finite};
use crate::moments::{ClusterLevel, FitStatistics, GroupStatistics};

/// The fit of one level of a two-level model, with the other level saturated.
///
/// The overall indices depend mostly on level 1, which has most of the information, so report these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LevelIndices {
    /// The level.
    pub level: ClusterLevel,
    /// The root mean square of the level's saturated minus implied correlations. `None` if a variance is not positive.
    pub srmr: Option<f64>,
    /// The indices of the unscaled statistic. `None` if a constraint connects the levels.
    pub plain: Option<IndexSet>,
    /// The scaled test and the robust indices, under MLR.
    pub robust: Option<IndexSet>,
}

impl LevelIndices {
    /// Returns the indices of both levels, or none for a model of one level.
    pub(super) fn from_statistics(statistics: &FitStatistics) -> Vec<Self> {
        let compute = |level: ClusterLevel| {
            let levels = statistics.levels.as_ref()?;
            let srmr = compute_level_srmr(statistics, level);
            let n = if level == ClusterLevel::Within { statistics.n() } else { levels.cluster_count() };
            let tests = levels.test(level).map(|tests| ChiSquares {
                test: tests.test,
                baseline: tests.baseline,
                n,
                ..ChiSquares::from(statistics)
            });
            let create_set = |tests: ChiSquares, version| IndexSet::new(&tests, version, srmr);
            let scaled_tests = tests.filter(|tests| tests.test.scaling.is_some());
            Some(Self {
                level,
                srmr,
                plain: tests.map(|tests| create_set(tests, Version::Plain)),
                robust: scaled_tests.map(|tests| create_set(tests, Version::Robust)),
            })
        };
        ClusterLevel::BOTH.into_iter().filter_map(compute).collect()
    }

    /// The set that suits the estimator. `None` if a constraint connects the levels.
    pub fn leading(&self) -> Option<&IndexSet> {
        self.robust.as_ref().or(self.plain.as_ref())
    }

    /// Every value under its flat key, such as `cfi_within`. The robust ones are listed if `is_scaled`.
    pub(super) fn entries(&self, is_scaled: bool) -> Vec<(String, Option<f64>)> {
        let plain = |get: fn(&IndexSet) -> Option<f64>| self.plain.as_ref().and_then(get);
        let robust = |get: fn(&IndexSet) -> Option<f64>| self.robust.as_ref().and_then(get);
        let mut entries = vec![
            ("srmr", self.srmr),
            ("chisq", plain(|set| set.chisq)),
            ("df", plain(|set| set.df)),
            ("pvalue", plain(|set| set.pvalue)),
            ("baseline_chisq", plain(|set| set.baseline_chisq)),
            ("baseline_df", plain(|set| set.baseline_df)),
            ("cfi", plain(|set| set.cfi)),
            ("tli", plain(|set| set.tli)),
            ("rmsea", plain(|set| set.rmsea)),
        ];
        if is_scaled {
            entries.extend([
                ("chisq_scaled", robust(|set| set.chisq)),
                ("pvalue_scaled", robust(|set| set.pvalue)),
                ("cfi_robust", robust(|set| set.cfi)),
                ("tli_robust", robust(|set| set.tli)),
                ("rmsea_robust", robust(|set| set.rmsea)),
            ]);
        }
        entries.into_iter().map(|(key, value)| (format!("{key}_{}", self.level), value)).collect()
    }
}

/// Computes the SRMR of the correlations of `level`, averaged over the groups in proportion to their rows.
pub(crate) fn compute_level_srmr(statistics: &FitStatistics, level: ClusterLevel) -> Option<f64> {
    let compute_weighted = |GroupStatistics { layout, sample, implied, n, .. }: &GroupStatistics| {
        if !(sample.has_shape(layout) && implied.has_shape(layout)) {
            return None;
        }
        let variables = layout.list_level_variables(level);
        let mut sum = 0.0;
        for (position, &i) in variables.iter().enumerate() {
            for &j in &variables[..position] {
                let [sample, implied] = [&sample.covariance, &implied.covariance]
                    .map(|covariance| covariance[(i, j)] / (covariance[(i, i)].sqrt() * covariance[(j, j)].sqrt()));
                sum += (sample - implied).powi(2);
            }
        }
        let count = variables.len() * (variables.len() + 1) / 2;
        Some(*n as f64 * (sum / count as f64).sqrt())
    };
    keep_finite(statistics.groups.iter().map(compute_weighted).sum::<Option<f64>>()? / statistics.n() as f64)
}
