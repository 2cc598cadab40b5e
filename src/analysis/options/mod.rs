//! The options of an analysis as plain values, which flags, design files and keyword arguments all fill.

mod rotation;

pub use rotation::{BlockCriterion, RotationOptions, TargetSource};

use serde::{Deserialize, Serialize};

use super::{Analysis, Method};
use crate::base::error::Result;
use crate::base::options::{as_text, require};
use crate::data::sample::Missing;
use crate::model::spec::{Spec, Term};
use crate::model::{Defaults, Equal, FactorScale, Parameterization};
use crate::moments::Convention;

/// The choices of an [`Analysis`] as serialisable values. Each field's name is the option's identifier.
///
/// ```
/// use esem::analysis::AnalysisOptions;
/// use esem::{Data, Spec};
///
/// let options: AnalysisOptions = serde_json::from_str(r#"{"estimator": "ML", "std_lv": true}"#)?;
/// let analysis = options.build(Spec::parse("visual =~ x1 + x2 + x3")?)?;
/// let fit = analysis.fit(&Data::from_path("tests/data/hs.csv")?)?;
/// assert_eq!(fit.estimate("visual ~~ visual").unwrap().estimate.value, 1.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Model and estimator"))]
#[serde(default)]
#[non_exhaustive]
pub struct AnalysisOptions {
    /// ml, mlm, mlr, gls, uls, wls, dwls, wlsmv or ulsmv (default: mlr; ml for a matrix; wlsmv for ordinal items)
    #[cfg_attr(feature = "cli", arg(long, value_name = "E"))]
    #[serde(with = "as_text")]
    pub estimator: Option<Method>,

    /// The ordinal items, or `all`
    #[cfg_attr(feature = "cli", arg(long, value_name = "all|a,b,c", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub ordered: Vec<String>,

    /// The factors or exploratory blocks of one measure on successive occasions; one entry for each measure
    #[cfg_attr(feature = "cli", arg(long, value_name = "t1,t2"))]
    #[serde(with = "as_text")]
    pub repeated: Vec<String>,

    /// The scaling of ordinal items: delta or theta (default: delta)
    #[cfg_attr(feature = "cli", arg(long, value_name = "P"))]
    #[serde(with = "as_text")]
    pub parameterization: Option<Parameterization>,

    /// The treatment of missing values: fiml, impute, pairwise or listwise (default: fiml under ml and mlr; for ordinal
    /// items impute, or pairwise if very few are missing)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    #[serde(with = "as_text")]
    pub missing: Option<Missing>,

    /// The column that numbers stacked imputed tables, whose fits are pooled; rows numbered 0 are dropped
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    #[serde(with = "as_text")]
    pub imputation: Option<String>,

    /// The variables outside the model that inform FIML about the missing values
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub auxiliary: Vec<String>,

    /// Omit the residual covariances of each repeated item with itself on other occasions
    #[cfg_attr(feature = "cli", arg(long))]
    pub uncorrelated_repeats: bool,

    /// The parameters added to the model, as by lavaan's sem(), growth() and lavaan(): sem, growth or none (default: sem)
    #[cfg_attr(feature = "cli", arg(long, value_name = "D"))]
    #[serde(with = "as_text")]
    pub defaults: Option<Defaults>,

    /// Fix the unspecified covariances of factors at 0, except within an exploratory block
    #[cfg_attr(feature = "cli", arg(long))]
    pub uncorrelated_factors: bool,

    /// Estimate a mean structure
    #[cfg_attr(feature = "cli", arg(long))]
    pub means: bool,

    /// Fix factor variances to 1, not the first loadings
    #[cfg_attr(feature = "cli", arg(long))]
    pub std_lv: bool,

    /// The column whose values define the groups
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    #[serde(with = "as_text")]
    pub group: Option<String>,

    /// The order of the groups; the first is the reference, and unlisted ones follow (default: first appearance)
    #[cfg_attr(feature = "cli", arg(long, value_name = "b,a", value_delimiter = ',', allow_hyphen_values = true))]
    #[serde(with = "as_text")]
    pub group_order: Vec<String>,

    /// The column of sampling weights, or `none` to analyse the rows unweighted although the file declares a weight
    /// variable
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN|none"))]
    #[serde(with = "as_text")]
    pub weights: Option<String>,

    /// The column whose values define the clusters in which the rows were sampled
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    #[serde(with = "as_text")]
    pub cluster: Option<String>,

    /// The column whose values define the strata of the sampling design; cluster labels may restart in each
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN"))]
    #[serde(with = "as_text")]
    pub strata: Option<String>,

    /// The parameters held equal across groups and occasions: loadings, intercepts, thresholds, residuals,
    /// residual.covariances, lv.variances, lv.covariances, means, regressions
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub equal: Vec<Equal>,

    /// The parameters exempt from those equalities, such as "f =~ x2, x3 ~ 1"
    #[cfg_attr(feature = "cli", arg(long, value_name = "TERMS"))]
    #[serde(with = "as_text")]
    pub partial: Vec<String>,

    /// The use of N or N - 1: standard, lavaan or wishart (default: standard)
    #[cfg_attr(feature = "cli", arg(long, value_name = "C"))]
    #[serde(with = "as_text")]
    pub convention: Option<Convention>,

    /// Allow negative residual variances of exploratory items
    #[cfg_attr(feature = "cli", arg(long))]
    pub unbounded: bool,

    /// The number of starts for extracting exploratory factors (default: 20 in a fit, 1 in a refit)
    #[cfg_attr(feature = "cli", arg(long, value_name = "K"))]
    pub extraction_starts: Option<usize>,

    /// The rotation of exploratory factors.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub rotation: RotationOptions,
}

impl AnalysisOptions {
    /// The value of option `weights` that names no column.
    pub(crate) const NO_WEIGHTS: &str = "none";

    /// Validates the options and returns the analysis of `spec`.
    ///
    /// # Errors
    /// If an option lacks another that it requires, a term of `partial` is not valid syntax, or the target cannot be read.
    pub fn build(&self, spec: Spec) -> Result<Analysis> {
        require("uncorrelated_repeats", self.uncorrelated_repeats, "option `repeated`", !self.repeated.is_empty())?;
        let is_confirmatory = spec.blocks().is_empty() && !spec.factors().is_empty();
        let partial = self.partial.iter().map(|terms| Term::parse_list(terms)).collect::<Result<Vec<_>>>()?;
        let mut analysis = Analysis::new(spec)
            .rotation(self.rotation.build_general()?)
            .convention(self.convention.unwrap_or_default())
            .defaults(self.defaults.unwrap_or_default())
            .parameterization(self.parameterization.unwrap_or_default())
            .group_order(self.group_order.iter().map(|label| label.trim()))
            .auxiliary(self.auxiliary.iter().map(|column| column.trim()))
            .equal(self.equal.iter().copied())
            .partial(partial.concat());
        for (block, rotation) in self.rotation.build_by_block()? {
            analysis = analysis.block_rotation(block, rotation);
        }
        analysis = match self.has_all_ordered() {
            true => analysis.all_ordered(),
            false => analysis.ordered(self.ordered.iter().map(|item| item.trim())),
        };
        if let Some(column) = &self.imputation {
            analysis = analysis.imputation(column);
        }
        for measure in self.list_repeated_measures() {
            analysis = analysis.repeated(measure.split(',').map(str::trim));
        }

        let settings = &mut analysis.settings;
        settings.method = self.estimator;
        settings.missing = self.missing;
        settings.group.clone_from(&self.group);
        settings.ignores_declared_weights = self.weights.as_deref() == Some(Self::NO_WEIGHTS);
        settings.weights = self.weights.clone().filter(|column| column != Self::NO_WEIGHTS);
        settings.cluster.clone_from(&self.cluster);
        settings.strata.clone_from(&self.strata);
        settings.starts = self.extraction_starts;
        settings.means = self.means;
        settings.model.bounded = !self.unbounded;
        settings.model.uncorrelated_repeats = self.uncorrelated_repeats;
        settings.model.uncorrelated_factors =
            self.uncorrelated_factors || (self.rotation.orthogonal && is_confirmatory);
        if self.std_lv {
            settings.model.factor_scale = FactorScale::UnitVariance;
        }
        Ok(analysis)
    }

    pub(crate) fn has_all_ordered(&self) -> bool {
        self.ordered == ["all"]
    }

    /// Returns each measure as names separated by commas. A list of single names denotes one measure.
    fn list_repeated_measures(&self) -> Vec<String> {
        let has_separators = self.repeated.iter().any(|entry| entry.contains(','));
        if has_separators || self.repeated.is_empty() { self.repeated.clone() } else { vec![self.repeated.join(",")] }
    }
}
