//! All fit indices of one fit, grouped by the version of the test statistic.

use serde::{Deserialize, Serialize};

use super::goodness::GfiVariants;
use super::{Aic, Bic, ChiSquares, FitIndex, IndexSet, LevelIndices, Sabic, Version, goodness, keep_finite, residual};
use crate::base::error::{Error, Result};
use crate::moments::{ClusterLevel, FitStatistics, PooledTest};

/// Every index of one fit. `None` means undefined.
///
/// The chi-square and the indices derived from it come in up to three sets. Report [`leading`](Self::leading), which is
/// the one that suits the estimator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FitIndices {
    /// The indices of the unscaled statistic.
    pub plain: IndexSet,
    /// The indices of the scaled statistic, if the estimator has one.
    pub scaled: Option<IndexSet>,
    /// The robust indices, if the estimator has them.
    pub robust: Option<IndexSet>,
    leading: Version,
    /// The number of free parameters, net of all constraints.
    pub free_parameters: usize,
    /// The standardised root mean square residual, which is the same in every set.
    pub srmr: Option<f64>,
    /// The root mean square residual.
    pub rmr: Option<f64>,
    /// The weighted root mean square residual of an ordinal model.
    pub wrmr: Option<f64>,
    /// The classic goodness-of-fit index.
    pub gfi: Option<f64>,
    /// `gfi` adjusted for degrees of freedom.
    pub agfi: Option<f64>,
    /// `gfi` times the ratio of the degrees of freedom to the number of moments.
    pub pgfi: Option<f64>,
    /// The GFI of Maydeu-Olivares and others (2024), which lavaan 0.7 calls `gfi`. Plain ML only.
    pub gfi_rls: Option<f64>,
    /// The model's log-likelihood.
    pub log_likelihood: Option<f64>,
    /// The saturated model's log-likelihood.
    pub saturated_log_likelihood: Option<f64>,
    /// Akaike's information criterion.
    pub aic: Option<f64>,
    /// The Bayesian information criterion.
    pub bic: Option<f64>,
    /// The sample-size-adjusted BIC.
    pub sabic: Option<f64>,
    /// The fit of each level of a two-level model. It is empty for one level.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<LevelIndices>,
    /// The test as it was pooled over imputed tables, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pooled_test: Option<PooledTest>,
}

impl FitIndices {
    /// Computes every index from `statistics`.
    pub fn new(statistics: &FitStatistics) -> Self {
        let srmr = residual::compute_srmr(statistics);
        let GfiVariants { classic: gfi, reweighted: gfi_rls } = GfiVariants::new(statistics);
        let tests = ChiSquares::from(statistics);
        let set = |version| IndexSet::new(&tests, version, srmr);
        let leading = tests.version();
        Self {
            plain: set(Version::Plain),
            scaled: statistics.test.scaling.map(|_| set(Version::Scaled)),
            robust: (leading == Version::Robust || statistics.test.corrected.is_some()).then(|| set(Version::Robust)),
            leading,
            free_parameters: statistics.free_parameters,
            srmr,
            rmr: residual::compute_rmr(statistics),
            wrmr: residual::compute_wrmr(statistics),
            gfi,
            agfi: gfi.and_then(|gfi| goodness::compute_agfi(statistics, gfi)),
            pgfi: gfi.and_then(|gfi| goodness::compute_pgfi(statistics, gfi)),
            gfi_rls,
            log_likelihood: statistics.log_likelihood.and_then(keep_finite),
            saturated_log_likelihood: statistics.saturated_log_likelihood.and_then(keep_finite),
            aic: Aic.compute(statistics),
            bic: Bic.compute(statistics),
            sabic: Sabic.compute(statistics),
            levels: LevelIndices::from_statistics(statistics),
            pooled_test: None,
        }
    }

    /// Adds the `test` of imputed tables, and removes `gfi_rls`, whose statistic is not pooled.
    pub(crate) fn with_pooled_test(self, test: PooledTest) -> Self {
        Self { pooled_test: Some(test), gfi_rls: None, ..self }
    }

    /// The set that suits the estimator. Its `version` identifies it.
    pub fn leading(&self) -> &IndexSet {
        self.set(self.leading).unwrap_or(&self.plain)
    }

    /// The fit of one `level` of a two-level model.
    pub fn level(&self, level: ClusterLevel) -> Option<&LevelIndices> {
        self.levels.iter().find(|indices| indices.level == level)
    }

    /// The set of one version, if the estimator has it.
    pub fn set(&self, version: Version) -> Option<&IndexSet> {
        std::iter::once(&self.plain).chain(&self.scaled).chain(&self.robust).find(|set| set.version == version)
    }

    /// The set that lavaan and Mplus print as CFI, TLI and RMSEA, if the robust one leads instead: the scaled set, or
    /// the plain one under ML of incomplete data. Reports print it beside the leading one.
    pub fn conventional(&self) -> Option<&IndexSet> {
        (self.leading == Version::Robust).then(|| self.scaled.as_ref().unwrap_or(&self.plain))
    }

    /// Returns the value called `name`, in any case and with `.` or `_` between words.
    ///
    /// The names are those of [`entries`](Self::entries). Unlike there, a name without the suffix `_scaled` or
    /// `_robust` selects the [`leading`](Self::leading) set, so `rmsea` is the value that reports print.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is no such name, and [`Error::Argument`] if the value is undefined for this fit.
    pub fn get(&self, name: &str) -> Result<f64> {
        let key = name.to_ascii_lowercase().replace('.', "_");
        let leading = self.leading();
        let entries = self.entries();
        let (_, value) = leading
            .test_entries()
            .into_iter()
            .chain(leading.index_entries())
            .chain(entries.iter().map(|(key, value)| (key.as_str(), *value)))
            .find(|&(candidate, _)| candidate == key)
            .ok_or_else(|| Error::not_found("fit index", name, entries.iter().map(|(key, _)| key)))?;
        value.ok_or_else(|| Error::argument("name", format!("`{key}` is undefined for this model and estimator")))
    }

    /// Every value under lavaan's name, with `_` for `.`, as in `rmsea_ci_lower` and `cfi_robust`.
    ///
    /// The exceptions are `mc` (lavaan's `mfi`), and `gfi` and `agfi` (its `gfi_lisrel` and `agfi_lisrel`).
    /// `sabic` is also given under lavaan's name, `bic2`.
    pub fn entries(&self) -> Vec<(String, Option<f64>)> {
        let mut entries = Vec::new();
        let mut add = |values: &[(&str, Option<f64>)], suffix: &str| {
            entries.extend(values.iter().map(|&(key, value)| (format!("{key}{suffix}"), value)));
        };
        add(&[("npar", Some(self.free_parameters as f64))], "");
        add(&self.plain.test_entries(), "");
        add(&self.plain.index_entries(), "");
        add(&self.unversioned_entries(), "");
        if let Some(test) = &self.pooled_test {
            add(&[("ariv", Some(test.ariv)), ("pvalue_f", test.pvalue_f())], "");
        }
        if let Some(scaled) = &self.scaled {
            add(
                &[("chisq", scaled.scaling_factor), ("baseline_chisq", scaled.baseline_scaling_factor)],
                "_scaling_factor",
            );
            add(&[("chisq_shift", scaled.shift)], "");
            add(&scaled.test_entries(), "_scaled");
            add(&scaled.index_entries(), "_scaled");
        }
        if let Some(robust) = &self.robust {
            add(&robust.index_entries(), "_robust");
        }
        entries.extend(self.levels.iter().flat_map(|level| level.entries(self.scaled.is_some())));
        entries
    }

    fn unversioned_entries(&self) -> [(&'static str, Option<f64>); 13] {
        [
            ("srmr", self.srmr),
            ("rmr", self.rmr),
            ("wrmr", self.wrmr),
            ("gfi", self.gfi),
            ("agfi", self.agfi),
            ("pgfi", self.pgfi),
            ("gfi_rls", self.gfi_rls),
            ("logl", self.log_likelihood),
            ("unrestricted_logl", self.saturated_log_likelihood),
            ("aic", self.aic),
            ("bic", self.bic),
            ("sabic", self.sabic),
            ("bic2", self.sabic),
        ]
    }
}
