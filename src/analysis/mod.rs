//! Fitting a model: an [`Analysis`] and data produce a [`Fit`].
//!
//! For many fits of one model, [`Analysis::prepare`] validates and compiles it once, and each thread refits in
//! a [`Workspace`].

pub(crate) mod alignment;
mod auxiliary;
mod canonical;
mod estimates;
mod fit;
mod group_order;
mod imputed_tables;
mod method;
mod options;
mod plan;
mod prepared;
mod rotations;
mod sampling_design;
mod score_tests;
mod two_level;
pub(crate) mod unrotated;
mod validation;
mod workspace;

pub use estimates::{Estimate, ParameterEstimate};
pub use fit::{Fit, GroupFit, IntraclassCorrelation, Origin, ParameterRow, Pooling};
pub use method::Method;
pub use options::{AnalysisOptions, BlockCriterion, RotationOptions, TargetSource};
pub(crate) use plan::FitPlan;
pub use prepared::Prepared;
pub use rotations::BlockRotation;
pub(crate) use rotations::RotationSettings;
pub(crate) use two_level::create_two_level_error;
pub(crate) use unrotated::{ResidualAnalysis, StandardisedResiduals, UnrotatedFit, try_convert_to_correlations};
pub(crate) use workspace::OutputLevel;
pub use workspace::{Refit, Workspace};

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::rng::DEFAULT_SEED;
use crate::base::text::{normalize_name, split_product};
use crate::data::Data;
use crate::data::sample::Missing;
use crate::estimator::Estimator;
use crate::model::spec::{Spec, Term};
use crate::model::{Defaults, Equal, FactorScale, Model, ModelOptions, Parameterization};
use crate::moments::Convention;
use crate::rotation::Rotation;

/// A model with the options for fitting it.
///
/// The default method is [`Method::Mlr`] for rows, [`Method::Ml`] for a covariance matrix and [`Method::Wlsmv`] with
/// ordered items. The other defaults are full information where values are missing, marker scaling and oblique Geomin.
///
/// ```
/// use esem::{Analysis, Data, Spec, rotation::Quartimin};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let spec = Spec::efa(3, ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"]);
/// let fit = Analysis::new(spec).rotation(Quartimin).fit(&data)?;
/// assert!(fit.is_admissible());
/// println!("{fit}");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Analysis {
    pub(crate) subject: ModelSource,
    /// A user-defined estimator, which replaces the method's.
    pub(crate) estimator: Option<Arc<dyn Estimator>>,
    pub(crate) rotations: RotationSettings,
    pub(crate) settings: Settings,
}

/// The model of an analysis: a specification to compile, or a user-defined implementation.
#[derive(Clone)]
pub(crate) enum ModelSource {
    Spec(Arc<Spec>),
    Model(Arc<dyn Model>),
}

/// The options of an analysis other than its model, estimator and rotations. A saved fit stores them.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Settings {
    /// `None` until the default is resolved for the data, and for a user-defined estimator.
    pub method: Option<Method>,
    /// Whether `method` is the default for the data, and so is resolved again for other data.
    pub has_default_method: bool,
    /// Whether the analysis belongs to a study design of format 1, whose defaults are fixed.
    pub is_format_1_design: bool,
    pub convention: Convention,
    pub missing: Option<Missing>,
    pub ordered: Vec<String>,
    /// Resolved into `ordered` when the analysis is prepared.
    pub all_ordered: bool,
    pub group: Option<String>,
    /// The labels of the first groups, in order.
    pub group_order: Vec<String>,
    /// The column of sampling weights.
    pub weights: Option<String>,
    /// Whether the rows are analysed unweighted although their file declares a weight variable.
    pub ignores_declared_weights: bool,
    /// The column of cluster labels.
    pub cluster: Option<String>,
    /// The column of stratum labels.
    pub strata: Option<String>,
    /// The column that numbers stacked imputed tables.
    pub imputation: Option<String>,
    /// The columns outside the model that inform full-information ML.
    pub auxiliary: Vec<String>,
    pub means: bool,
    pub model: ModelOptions,
    pub starts: Option<usize>,
    pub seed: u64,
}

impl Analysis {
    /// An analysis of the model that `spec` describes.
    pub fn new(spec: Spec) -> Self {
        Self::from_subject(ModelSource::Spec(Arc::new(spec)))
    }

    /// An analysis of a user-defined [`Model`]. Its parameters are reported under [`Fit::defined`].
    pub fn from_model(model: impl Into<Box<dyn Model>>) -> Self {
        Self::from_subject(ModelSource::Model(model.into().into()))
    }

    fn from_subject(subject: ModelSource) -> Self {
        let settings = Settings {
            method: None,
            has_default_method: false,
            is_format_1_design: false,
            convention: Convention::default(),
            missing: None,
            ordered: Vec::new(),
            all_ordered: false,
            group: None,
            group_order: Vec::new(),
            weights: None,
            ignores_declared_weights: false,
            cluster: None,
            strata: None,
            imputation: None,
            auxiliary: Vec::new(),
            means: false,
            model: ModelOptions::default(),
            starts: None,
            seed: DEFAULT_SEED,
        };
        Self { subject, estimator: None, rotations: RotationSettings::default(), settings }
    }

    /// Replaces the model and keeps the options.
    pub fn with_spec(mut self, spec: Spec) -> Self {
        self.subject = ModelSource::Spec(Arc::new(spec));
        self
    }

    /// The model's specification, unless it came from [`from_model`](Self::from_model).
    pub fn spec(&self) -> Option<&Spec> {
        match &self.subject {
            ModelSource::Spec(spec) => Some(spec),
            ModelSource::Model(_) => None,
        }
    }

    /// Sets the estimator, its standard errors and its test, in place of any [`estimator`](Self::estimator).
    pub fn method(mut self, method: Method) -> Self {
        self.settings.method = Some(method);
        self.settings.has_default_method = false;
        self.estimator = None;
        self
    }

    /// Uses a user-defined [`Estimator`], in place of any [`method`](Self::method). Unless it declares itself
    /// efficient, it gets sandwich standard errors and a mean-and-variance adjusted test.
    pub fn estimator(mut self, estimator: impl Into<Box<dyn Estimator>>) -> Self {
        self.settings.method = None;
        self.settings.has_default_method = false;
        self.estimator = Some(Arc::from(estimator.into()));
        self
    }

    /// Sets the rotation of exploratory factors. A target rotates the blocks whose factors it names, and
    /// leaves the others to Geomin.
    pub fn rotation(mut self, rotation: impl Into<Rotation>) -> Self {
        self.rotations.general = rotation.into();
        self
    }

    /// Sets the rotation of the block `efa("block")` alone.
    pub fn block_rotation(mut self, block: impl Into<String>, rotation: impl Into<Rotation>) -> Self {
        self.rotations.by_block.insert(block.into(), rotation.into());
        self
    }

    /// Sets where N − 1 is used.
    pub fn convention(mut self, convention: Convention) -> Self {
        self.settings.convention = convention;
        self
    }

    /// Sets how missing values are handled. By default ML and MLR use full information, ordinal data are
    /// imputed (or taken pairwise, if very few values are missing), and otherwise a missing value is an error.
    pub fn missing(mut self, missing: Missing) -> Self {
        self.settings.missing = Some(missing);
        self
    }

    /// Treats these items as ordinal.
    pub fn ordered(mut self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.ordered = items.into_iter().map(normalize_name).collect();
        self
    }

    /// Treats every observed variable but the covariates as ordinal.
    pub fn all_ordered(mut self) -> Self {
        self.settings.all_ordered = true;
        self
    }

    /// Sets the constraint that scales the latent responses of ordinal items.
    pub fn parameterization(mut self, parameterization: Parameterization) -> Self {
        self.settings.model.parameterization = parameterization;
        self
    }

    /// Fits each value of `column` as a group, in order of first appearance unless a
    /// [`group_order`](Self::group_order) is set.
    pub fn group(mut self, column: impl Into<String>) -> Self {
        self.settings.group = Some(column.into());
        self
    }

    /// Puts the groups with these labels first, in this order. The others follow in order of first appearance.
    ///
    /// The first group is the reference: factor means are relative to it, a shared rotation is found in it, and `c()`
    /// modifiers start with it.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let analysis = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).group("school").group_order(["Grant-White"]);
    /// let fit = analysis.fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// assert_eq!(fit.reference_group(), Some("Grant-White"));
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn group_order(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.group_order = labels.into_iter().map(normalize_name).collect();
        self
    }

    /// Declares that these factors, or these exploratory blocks, are one measure on successive occasions. Call it once
    /// for each such measure.
    ///
    /// Their items are matched in the written order. [`equal`](Self::equal) then holds across occasions, and each
    /// item's residuals covary across them.
    pub fn repeated(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.model.repeated.push(names.into_iter().map(normalize_name).collect());
        self
    }

    /// Omits the covariances of each [repeated](Self::repeated) item's residuals, except those that are written.
    pub fn uncorrelated_repeats(mut self) -> Self {
        self.settings.model.uncorrelated_repeats = true;
        self
    }

    /// Constrains classes of parameters to be equal across groups and [occasions](Self::repeated).
    pub fn equal(mut self, classes: impl IntoIterator<Item = Equal>) -> Self {
        self.settings.model.equal = classes.into_iter().collect();
        self
    }

    /// Exempts parameters from [`equal`](Self::equal).
    pub fn partial(mut self, terms: impl IntoIterator<Item = Term>) -> Self {
        self.settings.model.partial = terms.into_iter().collect();
        self
    }

    /// Adds a mean structure where the model, groups or missing values do not already imply one.
    pub fn means(mut self) -> Self {
        self.settings.means = true;
        self
    }

    /// Sets which parameters are added to those that the model mentions.
    pub fn defaults(mut self, defaults: Defaults) -> Self {
        self.settings.model.defaults = defaults;
        self
    }

    /// Fixes the unwritten covariances of factors at 0, as lavaan's `orthogonal = TRUE` does for a bifactor model. The
    /// covariances within an exploratory block depend on its [`rotation`](Self::rotation) instead.
    pub fn uncorrelated_factors(mut self) -> Self {
        self.settings.model.uncorrelated_factors = true;
        self
    }

    /// Sets the constraint that scales confirmatory factors.
    pub fn factor_scale(mut self, scale: FactorScale) -> Self {
        self.settings.model.factor_scale = scale;
        self
    }

    /// Lets the residual variances of exploratory items go below zero. Models with too many factors may then have no
    /// minimum.
    pub fn unbounded(mut self) -> Self {
        self.settings.model.bounded = false;
        self
    }

    /// Sets the number of starts for extracting exploratory factors: by default 20 in a fit and 1 in a refit.
    pub fn extraction_starts(mut self, starts: usize) -> Self {
        self.settings.starts = Some(starts);
        self
    }

    /// Sets the seed of the random starts.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The columns of the data that the analysis reads. A product `a:b` is listed with its operands, which are read if
    /// the data have no column of that name.
    pub fn columns(&self) -> Vec<String> {
        let mut columns: Vec<String> = match &self.subject {
            ModelSource::Spec(spec) => spec.list_columns(),
            ModelSource::Model(model) => model.layouts().first().map_or_default(|layout| layout.variables().to_vec()),
        };
        append_product_operands(&mut columns);
        columns.extend(self.settings.group.clone());
        columns.extend(self.settings.imputation.iter().chain(&self.settings.auxiliary).cloned());
        columns.extend(self.settings.design_columns().iter().map(|(_, column)| column.to_owned()));
        columns
    }

    /// Fits the model to `data`.
    ///
    /// A fit that did not converge, or whose solution is not admissible, is still a `Fit`: see its
    /// [`diagnostics`](Fit::diagnostics).
    ///
    /// # Errors
    /// If the data lack a variable or do not suit the method, the model contradicts itself or is not identified, an
    /// option is out of range, or the job exceeds a [limit](crate::limits).
    pub fn fit(&self, data: &Data) -> Result<Fit> {
        FitPlan::new(self.clone(), data)?.fit()
    }

    /// Validates the model against `data` and compiles it, for refits of samples like these.
    ///
    /// # Errors
    /// As [`fit`](Self::fit), and if the analysis has [imputed tables](Self::imputation) or
    /// [auxiliary variables](Self::auxiliary).
    pub fn prepare(&self, data: &Data) -> Result<Prepared> {
        let prepared = Prepared::new(self.clone(), data)?;
        prepared.check_identified()?;
        Ok(prepared)
    }
}

/// Appends the operands of each product among `names` that are not already there.
pub(crate) fn append_product_operands(names: &mut Vec<String>) {
    let operands: Vec<String> =
        names.iter().filter_map(|name| split_product(name)).flatten().map(str::to_owned).collect();
    for operand in operands {
        if !names.contains(&operand) {
            names.push(operand);
        }
    }
}

impl std::fmt::Debug for Analysis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Analysis");
        fields
            .field("spec", &self.spec())
            .field("rotations", &self.rotations)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
