//! An [`Analysis`] that is validated and compiled for one data layout, and is reusable across refits.

use std::sync::Arc;

use super::validation::{compute_degrees_of_freedom, validate_layouts, validate_linked_groups, validate_settings};
use super::{Analysis, Method, ModelSource};
use crate::base::error::{Error, Result, format_nearest_hint};
use crate::base::limits;
use crate::base::text::normalize_text;
use crate::data::Data;
use crate::data::sample::{Missing, Sample, SampleRequirements, SampleSet, select_samples};
use crate::estimation::inference::Correction;
use crate::estimator::{Estimator, TwoLevelLikelihood};
use crate::model::parameter_table::ParameterTable;
use crate::model::{Equal, Model, RamModel, VariableRoles, compile_spec};

/// A validated and compiled analysis with its samples. It is cheap to clone and can be shared between threads.
///
/// ```
/// use esem::{Analysis, Data, Spec};
///
/// let data = Data::from_path("tests/data/hs.csv")?;
/// let prepared = Analysis::new(Spec::parse("visual =~ x1 + x2 + x3 + x9")?).prepare(&data)?;
/// let mut workspace = prepared.workspace();
/// let first_half: Vec<usize> = (0..150).collect();
/// let samples = prepared.samples_of(&data.select_rows(&first_half)?)?;
/// let statistics = workspace.refit(&samples)?.statistics().expect("it converges");
/// assert_eq!((statistics.n(), statistics.test.df), (150, 2));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Clone)]
pub struct Prepared {
    /// The analysis, with its default method and ordered items resolved.
    pub(crate) analysis: Arc<Analysis>,
    pub(crate) selection: Arc<SampleSet>,
    pub(crate) model: Arc<dyn Model>,
    /// The baseline model, if it is not that of uncorrelated variables.
    pub(super) baseline: Option<Arc<ParameterTable>>,
    /// Whether the model is an unrestricted EFA, which is identified if its degrees of freedom are not negative.
    is_unrestricted_efa: bool,
}

impl Analysis {
    pub(crate) fn create_estimator(&self) -> Box<dyn Estimator> {
        match &self.estimator {
            Some(estimator) => estimator.fork(),
            None if self.has_levels() => Box::new(TwoLevelLikelihood),
            None => self.settings.method.unwrap_or(Method::Ml).create_estimator(),
        }
    }

    pub(crate) fn correction(&self) -> Correction {
        match (&self.estimator, self.settings.method) {
            (Some(estimator), _) if !estimator.info().efficient => Correction::MeanAndVariance,
            (_, method) => method.map_or(Correction::None, Method::correction),
        }
    }

    /// Returns the [correction](Self::correction), or `Correction::None` if it requires rows that `samples` lack.
    pub(crate) fn select_correction(&self, samples: &[Sample]) -> Correction {
        let correction = self.correction();
        let lacks_rows = samples.iter().any(|sample| sample.rows().is_none());
        if correction.needs_rows() && lacks_rows && !self.has_levels() { Correction::None } else { correction }
    }

    fn assign_roles(&self, data: &Data) -> Result<VariableRoles> {
        match &self.subject {
            ModelSource::Spec(spec) => {
                spec.validate()?;
                let options = &self.settings.model;
                if spec.has_levels() {
                    self.validate_two_level_options(data)?;
                    return VariableRoles::from_levels(spec, options.defaults, data);
                }
                let roles = VariableRoles::new(spec, options.defaults, data)?;
                // Repeated measures and summary data do not imply a mean structure, which these equalities require.
                let has_copies =
                    !options.repeated.is_empty() || data.summaries().is_some_and(|groups| groups.len() > 1);
                let equates_means = options.equal.iter().any(|class| matches!(class, Equal::Intercepts | Equal::Means));
                Ok(VariableRoles { means: roles.means || (has_copies && equates_means), ..roles })
            }
            ModelSource::Model(model) => {
                let layout = model
                    .layouts()
                    .first()
                    .ok_or_else(|| Error::argument("model", "`layouts` returned no layout; expected one per group"))?;
                Ok(VariableRoles {
                    variables: layout.variables().to_vec(),
                    covariates: Vec::new(),
                    means: layout.has_means(),
                })
            }
        }
    }

    /// Resolves the list of ordered items and the default method for `data`.
    fn resolve_defaults(&mut self, roles: &VariableRoles, data: &Data) -> Result<()> {
        let settings = &mut self.settings;
        let is_known = |name: &String| roles.variables.contains(name) || data.names().contains(name);
        if let Some(unknown) = settings.ordered.iter().find(|name| !is_known(name)) {
            let hint = format_nearest_hint(unknown, roles.variables.iter().map(String::as_str));
            return Err(Error::argument(
                "ordered",
                format!("`{unknown}` is not a variable of the model or the data{hint}"),
            ));
        }
        let is_all_ordered = std::mem::take(&mut settings.all_ordered);
        let is_listed = |name: &str| settings.ordered.iter().any(|item| normalize_text(item) == normalize_text(name));
        settings.ordered = roles.select_ordered(data, |name| is_all_ordered || is_listed(name))?;
        if self.estimator.is_none() && (settings.method.is_none() || settings.has_default_method) {
            let has_rows = data.summaries().is_none();
            settings.method = Some(settings.select_default_method(!settings.ordered.is_empty(), has_rows));
            settings.has_default_method = true;
        }
        Error::check_limit("extraction starts", settings.starts.unwrap_or(0), limits::STARTS)
    }

    fn select_samples(&self, roles: &VariableRoles, data: &Data) -> Result<SampleSet> {
        let settings = &self.settings;
        let info = self.create_estimator().info();
        let correction = self.correction();
        let is_ordinal = !settings.ordered.is_empty();
        if is_ordinal && !info.ordinal {
            let message = format!(
                "{} does not fit ordered items; use WLSMV, or treat the items as continuous",
                settings.format_estimator_name(&info)
            );
            return Err(Error::argument("estimator", message));
        }
        let allows_fiml = info.full_information && matches!(correction, Correction::None | Correction::Casewise);
        let missing = match settings.missing {
            None if is_ordinal && settings.is_format_1_design => Some(Missing::Pairwise),
            None | Some(Missing::Fiml) if !is_ordinal => allows_fiml.then_some(Missing::Fiml),
            specified => specified,
        };
        let request = SampleRequirements {
            variables: &roles.variables,
            covariates: &roles.covariates,
            ordered: &settings.ordered,
            group: settings.group.as_deref(),
            design: settings.design_columns(),
            missing,
            seed: settings.seed,
            means: settings.means || roles.means,
            family: info.family,
            convention: settings.convention,
            requires_rows: info.needs_rows || (correction.needs_rows() && !settings.has_default_method),
            requires_definite: info.needs_definite,
        };
        if self.has_levels() {
            return self.select_two_level_samples(data, &request);
        }
        select_samples(data, &request)
    }
}

impl Prepared {
    /// Prepares `analysis` without checking identification, which [`fit`](Self::fit) does where it is in doubt.
    pub(crate) fn new(mut analysis: Analysis, data: &Data) -> Result<Self> {
        analysis.settings.require_direct_fit()?;
        let roles = analysis.assign_roles(data)?;
        analysis.resolve_defaults(&roles, data)?;
        analysis.adapt_to_design(data)?;
        let mut selection = analysis.select_samples(&roles, data)?;
        analysis.sort_groups(&mut selection)?;
        validate_settings(&analysis.settings, &selection.samples)?;
        if selection.samples.iter().any(Sample::is_imputed) {
            analysis.settings.missing = Some(Missing::Impute);
        }
        Self::from_selection(analysis, Arc::new(selection))
    }

    /// Prepares an `analysis` whose defaults are resolved, for a `selection` that has exactly the model's variables.
    pub(crate) fn from_selection(analysis: Analysis, selection: Arc<SampleSet>) -> Result<Self> {
        match &analysis.subject {
            ModelSource::Spec(spec) => {
                let table = compile_spec(spec, &analysis.settings.model, &selection.samples)?;
                Self::from_parameter_table(analysis, selection, Arc::new(table))
            }
            ModelSource::Model(model) => Self {
                model: Arc::clone(model),
                analysis: Arc::new(analysis),
                selection,
                baseline: None,
                is_unrestricted_efa: false,
            }
            .validate(),
        }
    }

    pub(crate) fn from_parameter_table(
        analysis: Analysis,
        selection: Arc<SampleSet>,
        table: Arc<ParameterTable>,
    ) -> Result<Self> {
        analysis.rotations.validate(&table)?;
        let model = RamModel::new(table);
        Self {
            is_unrestricted_efa: model.is_unrestricted_efa(),
            model: Arc::new(model),
            baseline: None,
            analysis: Arc::new(analysis),
            selection,
        }
        .validate()
    }

    fn validate(self) -> Result<Self> {
        validate_layouts(self.model.as_ref(), self.samples())?;
        let size = self.model.parameters().len();
        validate_linked_groups(self.samples(), size)?;
        for group in 0..self.samples().len() {
            let indices = self.model.group_parameters(group);
            Error::check_limit("parameters in one group", indices.len(), limits::PARAMETERS)?;
            if let Some(index) = indices.iter().find(|&&index| index >= size) {
                let message = format!("`group_parameters` returned index {index}, but theta has {size} elements");
                return Err(Error::argument("model", message));
            }
        }
        compute_degrees_of_freedom(self.model.as_ref(), self.count_free_parameters(), self.samples())?;
        Ok(self)
    }

    /// Replaces the analysis with one whose options change neither the model nor the samples.
    pub(crate) fn with_analysis(&self, analysis: Analysis) -> Self {
        Self { analysis: Arc::new(analysis), ..self.clone() }
    }

    /// Replaces the samples with others of the same layout.
    pub(crate) fn with_selection(&self, selection: Arc<SampleSet>) -> Self {
        Self { selection, ..self.clone() }
    }

    pub(crate) fn is_unrestricted_efa(&self) -> bool {
        self.is_unrestricted_efa
    }

    pub(crate) fn count_free_parameters(&self) -> usize {
        let size = self.model.parameters().len();
        let redundancy = self.model.parameter_table().map(|table| table.rotational_redundancy()).unwrap_or_else(|| {
            let mut anchors = Vec::new();
            self.model.fork().anchors(&vec![1.0; size], &mut anchors);
            anchors.len()
        });
        size.saturating_sub(redundancy)
    }

    /// The analysis, with its default method and ordered items resolved.
    pub fn analysis(&self) -> &Analysis {
        &self.analysis
    }

    /// Each group's sample.
    pub fn samples(&self) -> &[Sample] {
        &self.selection.samples
    }

    /// Selects the analysis's samples from other `data`.
    ///
    /// # Errors
    /// If the data lack a variable or do not suit the method.
    pub fn samples_of(&self, data: &Data) -> Result<Vec<Sample>> {
        Ok(self.select_like(data, &[])?.samples)
    }

    /// Selects the model's variables and `extra_variables` from `data`, with the groups in the prepared order.
    pub(super) fn select_like(&self, data: &Data, extra_variables: &[String]) -> Result<SampleSet> {
        let mut roles = self.analysis.assign_roles(data)?;
        roles.variables.extend_from_slice(extra_variables);
        let mut selection = self.analysis.select_samples(&roles, data)?;
        selection.source_rows.clear();
        let samples = &mut selection.samples;
        // Groups come in order of first appearance, which other data need not share.
        samples.sort_by_key(|sample| self.samples().iter().position(|prepared| prepared.label() == sample.label()));
        Ok(selection)
    }
}

impl std::fmt::Debug for Prepared {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prepared").field("analysis", &self.analysis).finish_non_exhaustive()
    }
}
