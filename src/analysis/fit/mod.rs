//! The result of an analysis: an [`UnrotatedFit`] with its rotations and reported estimates.

mod assemble;
mod bordered;
mod component_residuals;
#[cfg(any(feature = "study", feature = "report"))]
mod file;
mod group;
mod levels;
mod lookup;
mod origin;
mod parameters;
mod pooling;
mod residuals;
mod schema;
#[cfg(all(test, feature = "csv"))]
mod tests;

pub use group::GroupFit;
pub use levels::IntraclassCorrelation;
pub use origin::Origin;
pub use parameters::ParameterRow;
pub use pooling::Pooling;
pub(super) use pooling::StackedStatistics;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::{BlockRotation, Method, ParameterEstimate, Prepared, RotationSettings, Settings, UnrotatedFit, Workspace};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::estimation::Convergence;
use crate::fit_index::FitIndices;
use crate::model::parameter_table::Solution;
use crate::model::spec::Spec;
use crate::moments::exact_fit::ExactFit;
use crate::moments::{Convention, FitStatistics, Layout};
use crate::rotation::Rotation;

/// A fitted model: estimates, standard errors, fit indices and diagnostics.
///
/// It prints as a report, and round-trips through serde with a format version. A saved fit keeps
/// everything but the rows of the data.
///
/// ```
/// use esem::{Analysis, Data, Spec};
///
/// let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
/// let fit = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?;
///
/// assert_eq!(fit.parameter("visual =~ x2")?.estimate.to_string(), "0.554 (0.132)");
/// assert_eq!(format!("{:.3}", fit.index("cfi")?), "0.930");
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
pub struct Fit {
    unrotated: UnrotatedFit,
    origin: Option<Origin>,
    rotations: Vec<BlockRotation>,
    groups: Vec<GroupFit>,
    defined: Vec<ParameterEstimate>,
    /// The diagnostics of `unrotated`, followed by those of the rotations and the defined parameters.
    diagnostics: Vec<Diagnostic>,
    components: FitComponents,
    indices: OnceLock<Option<FitIndices>>,
    /// The cached result of [`Fit::exact_fit`].
    pub(crate) exact_fit: OnceLock<Option<ExactFit>>,
}

/// The fits that a [`Fit`] is derived from. If there are any, it has no samples of its own.
#[derive(Clone)]
enum FitComponents {
    None,
    Pooled(Arc<Pooling>),
    /// The fit that has the auxiliary variables among its variables.
    Bordered(Arc<Fit>),
}

impl Fit {
    /// Whether a minimum was reached. If not, there are estimates but no standard errors or indices.
    pub fn is_converged(&self) -> bool {
        self.unrotated.is_converged()
    }

    /// Whether the fit converged to a unique solution that could describe a population.
    pub fn is_admissible(&self) -> bool {
        self.is_converged() && !self.diagnostics().iter().any(Diagnostic::is_inadmissible)
    }

    /// The warnings about the data and the solution.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The convergence status of the optimiser.
    pub fn convergence(&self) -> Convergence {
        self.unrotated.convergence
    }

    /// The number of cases used, over all groups.
    pub fn n(&self) -> usize {
        self.unchecked_statistics().n()
    }

    /// Each group's estimates and matrices. There is at least one group.
    pub fn groups(&self) -> &[GroupFit] {
        &self.groups
    }

    /// The parameters defined with `:=`, or all parameters of a user-defined [`Model`](crate::Model).
    pub fn defined(&self) -> &[ParameterEstimate] {
        &self.defined
    }

    /// The label of the first group, to which the other groups' factor means and variances are relative. It is `None`
    /// for a fit of one group.
    pub fn reference_group(&self) -> Option<&str> {
        self.groups().first()?.label()
    }

    /// A parameter of the first group, or a defined one, by its name in model syntax or its label.
    ///
    /// [`parameter`](Self::parameter) returns an error that suggests a name instead of `None`.
    pub fn estimate(&self, name: &str) -> Option<&ParameterEstimate> {
        self.defined().iter().find(|row| row.term.lhs == name).or_else(|| self.groups()[0].estimate(name))
    }

    /// The fit indices, if the fit converged. [`index`](Self::index) returns one by name.
    pub fn indices(&self) -> Option<&FitIndices> {
        let compute = || {
            let indices = FitIndices::new(self.statistics()?);
            Some(match self.pooling() {
                Some(pooling) => indices.with_pooled_test(pooling.test()),
                None => indices,
            })
        };
        self.indices.get_or_init(compute).as_ref()
    }

    /// The test statistics, the log-likelihoods and each group's sample and implied moments, if the fit converged.
    /// A [`FitIndex`](crate::FitIndex) is computed from them.
    pub fn statistics(&self) -> Option<&FitStatistics> {
        self.unrotated.statistics()
    }

    /// The rotation of each exploratory block.
    pub fn rotations(&self) -> &[BlockRotation] {
        &self.rotations
    }

    /// The model's specification, unless it is a user-defined [`Model`](crate::Model).
    pub fn spec(&self) -> Option<&Spec> {
        self.unrotated.spec()
    }

    /// The estimation method, unless the [`Estimator`](crate::Estimator) is user-defined.
    pub fn method(&self) -> Option<Method> {
        self.unrotated.method()
    }

    /// The name of the method or estimator.
    pub fn estimator_name(&self) -> &str {
        &self.unrotated.estimator_name
    }

    /// The convention that selects N or N − 1 in each formula.
    pub fn convention(&self) -> Convention {
        self.unrotated.convention()
    }

    /// The seed of the random starts.
    pub fn seed(&self) -> u64 {
        self.unrotated.seed()
    }

    /// The same fit under another rotation, with no refitting.
    ///
    /// # Errors
    /// If the model has no exploratory factors, or the rotation does not suit them.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, rotation::Varimax};
    ///
    /// let spec = Spec::efa(2, ["x1", "x2", "x3", "x4", "x5", "x6"]);
    /// let geomin = Analysis::new(spec).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let varimax = geomin.rotate(Varimax)?;
    /// assert_eq!(varimax.estimate("f1 ~~ f2").unwrap().estimate.value, 0.0);
    /// assert_eq!(varimax.indices(), geomin.indices());
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn rotate(&self, rotation: impl Into<Rotation>) -> Result<Self> {
        self.rotate_blocks(rotation, [])
    }

    /// Like [`rotate`](Self::rotate), but each block that is named in `by_block` gets the rotation listed there.
    ///
    /// # Errors
    /// As [`rotate`](Self::rotate), and if the model has no block with one of the names.
    pub fn rotate_blocks(
        &self,
        rotation: impl Into<Rotation>,
        by_block: impl IntoIterator<Item = (String, Rotation)>,
    ) -> Result<Self> {
        let table = match self.solution() {
            Ok(solution) if !solution.table.blocks.is_empty() => &solution.table,
            _ => return Err(Error::argument("rotation", "the model has no exploratory factors to rotate")),
        };
        let rotation_options = RotationSettings { general: rotation.into(), by_block: by_block.into_iter().collect() };
        rotation_options.validate(table)?;
        if let Some(pooling) = self.pooling() {
            return Ok(Self { origin: self.origin.clone(), ..pooling.rotate(&rotation_options)? });
        }
        let fit = UnrotatedFit { rotation_options, ..self.unrotated.clone() }.rotate()?;
        let fit = Self { components: self.components.clone(), ..fit };
        Ok(Self { origin: self.origin.clone(), exact_fit: self.exact_fit.clone(), ..fit })
    }

    /// Returns the fit with each factor that is a key of `names` renamed, and under `rotations`, which reorder and
    /// reflect its own.
    pub(crate) fn relabel_factors(
        &self,
        names: &HashMap<String, String>,
        rotations: Vec<BlockRotation>,
    ) -> Result<Self> {
        if let Some(pooling) = self.pooling() {
            return pooling.relabel_factors(names, &rotations);
        }
        let mut unrotated = self.unrotated.clone();
        unrotated.rename_factors(names)?;
        Ok(Self { components: self.components.clone(), ..unrotated.apply_rotations(rotations)? })
    }

    /// The analysis with its samples.
    ///
    /// # Errors
    /// A loaded fit has no rows, so it supports this only under ML, MLM, MLR or GLS on complete data. Refits of its
    /// samples then have normal-theory standard errors and tests. A fit with imputed tables or auxiliary variables does
    /// not support it.
    pub fn prepared(&self) -> Result<Prepared> {
        self.unrotated.prepare()
    }

    /// Creates the buffers for refits on one thread that start from these estimates.
    ///
    /// # Errors
    /// As [`prepared`](Self::prepared).
    pub fn workspace(&self) -> Result<Workspace> {
        self.unrotated.create_warm_workspace(self.prepared()?)
    }

    /// The results that do not depend on the rotation.
    pub(crate) fn unrotated(&self) -> &UnrotatedFit {
        &self.unrotated
    }

    pub(crate) fn into_unrotated(self) -> UnrotatedFit {
        self.unrotated
    }

    /// See [`UnrotatedFit::workspace_at_estimates`].
    pub(crate) fn workspace_at_estimates(&self) -> Result<Workspace> {
        self.unrotated.workspace_at_estimates()
    }

    /// See [`UnrotatedFit::unchecked_statistics`].
    pub(crate) fn unchecked_statistics(&self) -> &FitStatistics {
        self.unrotated.unchecked_statistics()
    }

    /// The layout of the first group's moments. All groups have the same variables.
    pub(crate) fn layout(&self) -> &Layout {
        &self.unchecked_statistics().groups[0].layout
    }

    /// The version of the crate that computed the fit.
    pub(crate) fn crate_version(&self) -> &str {
        &self.unrotated.crate_version
    }

    /// Whether the fit was deserialised, and so has no rows.
    pub(crate) fn is_loaded(&self) -> bool {
        self.unrotated.is_loaded()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.unrotated.settings
    }

    pub(crate) fn rotation_options(&self) -> &RotationSettings {
        &self.unrotated.rotation_options
    }

    /// Returns the rotation options of the set of blocks with index `set`.
    pub(crate) fn resolve_set_rotation(&self, set: usize) -> Result<Rotation> {
        let table = &self.solution()?.table;
        Ok(self.rotation_options().resolve_for_block(table, &table.blocks[table.rotation_sets[set][0].block]))
    }

    /// The estimates before rotation.
    pub(crate) fn theta(&self) -> &[f64] {
        self.unrotated.theta()
    }

    pub(crate) fn solution(&self) -> Result<&Solution> {
        self.unrotated.solution()
    }

    pub(crate) fn has_standard_errors(&self) -> bool {
        match self.pooling() {
            Some(pooling) => pooling.tables().iter().any(Self::has_standard_errors),
            None => self.unrotated.covariance.is_some(),
        }
    }
}

impl std::fmt::Debug for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Fit");
        fields
            .field("convergence", &self.convergence())
            .field("diagnostics", &self.diagnostics())
            .field("groups", &self.groups())
            .finish_non_exhaustive()
    }
}
