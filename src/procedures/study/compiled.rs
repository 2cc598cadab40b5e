//! One condition of a Monte Carlo study, compiled for its replications: the population, its samplers and the models.

use nalgebra::DMatrix;

use super::fingerprint::Digest;
use super::generator::{SampleGenerator, SampleView, requires_rows};
use super::measures::Measures;
use super::pseudo_true::ModelContext;
use super::recovery::RecoveryEvaluator;
use super::{Condition, Design, DesignSummary, Misfit, StudyParameter};
use crate::analysis::{Analysis, Prepared};
use crate::base::error::{Error, Result, SampleError};
use crate::base::rng::create_rng;
use crate::base::text::split_product;
use crate::data::sample::Sample;
use crate::data::{Data, Summary};
use crate::estimation::inference::Correction;
use crate::moments::{Family, strip_level_suffix};
use crate::simulation::{CLUSTER_COLUMN, GROUP_COLUMN, Population, PopulationSampler, find_item_index};

/// Models are compiled on a pilot sample with at least this many rows per group, so that it has every category.
const MIN_PILOT_GROUP_ROWS: usize = 2_000;
/// The total number of rows beyond which the pilot sample of very unequal groups is not enlarged.
const MAX_PILOT_ROWS: usize = 50_000;

/// The immutable state that all replications of one condition share.
pub(super) struct CompiledCondition {
    /// The condition's index in the design.
    pub index: usize,
    /// The key of the condition's random streams.
    pub rng_key: u64,
    pub population: Population,
    /// The size of each group.
    pub sizes: Vec<usize>,
    samplers: Vec<PopulationSampler>,
    pub views: Vec<SampleView>,
    pub models: Vec<CompiledModel>,
    draws_rows: bool,
}

/// One model, compiled for one condition.
pub(super) struct CompiledModel {
    pub prepared: Prepared,
    /// The index of its view in [`CompiledCondition::views`].
    pub view: usize,
    /// `None` for a user-defined model.
    pub factor_count: Option<usize>,
    pub measures: Measures,
    /// The index of the first model whose likelihood is comparable with this one's, which may be its own.
    pub comparison_set: usize,
    /// Present if the design reports parameters.
    pub evaluator: Option<RecoveryEvaluator>,
}

impl CompiledModel {
    /// The parameters whose recovery is reported.
    pub fn parameters(&self) -> &[StudyParameter] {
        self.evaluator.as_ref().map_or(&[], |evaluator| &evaluator.parameters)
    }
}

impl CompiledCondition {
    pub fn new(design: &Design, summary: &DesignSummary, index: usize) -> Result<Self> {
        let condition = summary.condition(index);
        let add_population_context = |error| design.add_population_context(error, &condition);
        let (population, sizes) = design.build_population(&condition)?;
        let samplers = population.create_samplers().map_err(add_population_context)?;

        let mut analyses = Vec::new();
        for model in &design.models {
            let analysis =
                (model.analysis)(&condition, &population).and_then(|analysis| adapt_analysis(analysis, &population));
            analyses.push(analysis.map_err(|error| model.add_error_context(error, &condition))?);
        }
        let draws_rows = design.raw_rows || !population.is_complete_normal() || analyses.iter().any(requires_rows);
        let pilot_sample =
            if draws_rows { draw_pilot_rows(&population, &sizes) } else { create_pilot_summary(&population, &sizes) };
        let pilot_sample = pilot_sample.map_err(add_population_context)?;

        let rng_key = condition.compute_rng_key();
        let mut compiled =
            Self { index, rng_key, population, sizes, samplers, views: Vec::new(), models: Vec::new(), draws_rows };
        for (model, analysis) in design.models.iter().zip(&analyses) {
            compiled
                .add_model(design, summary, analysis, &pilot_sample)
                .map_err(|error| model.add_error_context(error, &condition))?;
        }
        if summary.confidence.is_some() {
            for (index, model) in design.models.iter().enumerate() {
                let evaluator =
                    RecoveryEvaluator::new(compiled.create_context(&compiled.models[index], &compiled.samplers));
                compiled.models[index].evaluator =
                    Some(evaluator.map_err(|error| model.add_error_context(error, &condition))?);
            }
        }
        Ok(compiled)
    }

    fn add_model(
        &mut self,
        design: &Design,
        summary: &DesignSummary,
        analysis: &Analysis,
        pilot_sample: &Data,
    ) -> Result<()> {
        let prepared = analysis.prepare(pilot_sample)?;
        let expected_labels: Vec<&str> = self.population.groups().iter().map(|group| group.label()).collect();
        let mut labels = prepared.samples().iter().map(Sample::label).zip(&expected_labels);
        if labels.any(|(label, &expected)| label.is_some_and(|label| label != expected)) {
            let message =
                format!("a study fits the groups in the population's order, which is {}", expected_labels.join(", "));
            return Err(Error::argument("group_order", message));
        }
        let model_view = SampleView::new(&prepared, &self.population);
        let view = self.views.iter().position(|view| view.is_equivalent(&model_view)).unwrap_or(self.views.len());
        if view == self.views.len() {
            self.views.push(model_view);
        }
        let factor_count = prepared.model.parameter_table().map(|parameter_table| parameter_table.factors().len());
        let measures = Measures::new(design, factor_count.unwrap_or(0))?;
        measures.validate_names(summary)?;
        let first_comparable = self.models.iter().position(|other| are_comparable(&other.prepared, &prepared));
        let comparison_set = first_comparable.unwrap_or(self.models.len());
        self.models.push(CompiledModel { prepared, view, factor_count, measures, comparison_set, evaluator: None });
        Ok(())
    }

    /// Pairs `model` with the population that `samplers` last drew from.
    pub fn create_context<'a>(
        &'a self,
        model: &'a CompiledModel,
        samplers: &'a [PopulationSampler],
    ) -> ModelContext<'a> {
        ModelContext {
            prepared: &model.prepared,
            view: &self.views[model.view],
            population: &self.population,
            samplers,
        }
    }

    /// Returns each model's fit to the population.
    pub fn compute_misfits(&self) -> Vec<Option<Misfit>> {
        self.models.iter().map(|model| self.create_context(model, &self.samplers).compute_misfit()).collect()
    }

    pub fn create_generator(&self) -> SampleGenerator {
        let mut rows = Vec::new();
        if self.draws_rows {
            rows.extend(self.sizes.iter().map(|&n| DMatrix::zeros(n, self.population.names().len())));
        }
        SampleGenerator::new(&self.samplers, &self.views, rows)
    }

    /// Rejects a sample size at which every replication would fail, which compilation on the pilot sample cannot
    /// detect.
    pub fn validate_sizes(&self, design: &Design, condition: &Condition<'_>) -> Result<()> {
        let min_size = self.sizes.iter().copied().min().unwrap_or(0);
        for (candidate, CompiledModel { prepared, .. }) in design.models.iter().zip(&self.models) {
            let layout = prepared.samples()[0].layout();
            let items = layout.variables().len();
            if min_size <= items && !layout.is_ordinal() && prepared.analysis().create_estimator().info().efficient {
                let error = SampleError::TooFewRows { rows: min_size, items, needed: items + 1, group: None };
                return Err(candidate.add_error_context(error.into(), condition));
            }
        }
        let mut generator = self.create_generator();
        if !self.draws_rows || generator.draw(&self.views, &self.sizes, &mut create_rng(0, b"trialrun", 0, 0)).is_err()
        {
            return Ok(());
        }
        let to_size_error = |error: &Error| match error {
            Error::Sample(
                cause @ (SampleError::TooFewRows { needed, .. }
                | SampleError::TooFewRowsForWeight { moments: needed, .. }),
            ) if min_size < *needed => Some(Error::from(cause.clone())),
            _ => None,
        };
        for (candidate, model) in design.models.iter().zip(&self.models) {
            let size_error = match generator.samples(model.view) {
                Ok(samples) => {
                    model.prepared.workspace().discrepancy.bind(samples).err().as_ref().and_then(to_size_error)
                }
                Err(error) => to_size_error(error),
            };
            if let Some(error) = size_error {
                return Err(candidate.add_error_context(error, condition));
            }
        }
        Ok(())
    }

    /// Estimates the nanoseconds per replication. Only the ratios between conditions matter.
    pub fn estimate_cost(&self, summary: &DesignSummary) -> u128 {
        let items = self.population.names().len() as u128;
        let rows = if self.draws_rows { self.sizes.iter().map(|&n| n as u128).sum() } else { 0 };
        let groups = self.sizes.len() as u128;
        let estimate_model_cost = |CompiledModel { prepared, factor_count, .. }: &CompiledModel| {
            let p = prepared.samples()[0].layout().variables().len() as u128;
            let m = factor_count.unwrap_or(1) as u128;
            let q = prepared.count_free_parameters() as u128 / groups;
            let is_likelihood = prepared.analysis().create_estimator().info().family == Family::Likelihood;
            let is_incomplete = is_likelihood && !prepared.samples()[0].is_complete();
            let uses_factor_extraction = prepared.is_unrestricted_efa() && is_likelihood && !is_incomplete;
            let is_corrected = prepared.analysis().correction() != Correction::None;
            let fit_cost =
                if uses_factor_extraction { 25 * p * m * (m + 4) } else { 2 * p * p * p + q * q * (q + 100) / 10 };
            let row_cost = rows * p * p * (u128::from(is_corrected) + 10 * u128::from(is_incomplete));
            let recovery_cost = if summary.confidence.is_some() { q * q * (q + 100) + 2000 * p * m * m } else { 0 };
            3000 + groups * (fit_cost + recovery_cost) + row_cost
        };
        let draw_cost = groups * 8 * items * items + rows * items * (items + 100) / 10;
        draw_cost + self.models.iter().map(estimate_model_cost).sum::<u128>()
    }

    /// Hashes everything that the condition's results depend on, except the code of user-defined rules and models.
    pub fn compute_digest(&self) -> Digest {
        let mut digest = Digest::default();
        digest.add(&self.sizes);
        digest.add_rounded(&self.population);
        for model in &self.models {
            let analysis = model.prepared.analysis();
            match analysis.spec() {
                Some(spec) => digest.add(&spec.to_string()),
                None => digest.add(&model.prepared.model.parameters()),
            }
            digest.add_tuple(&[&analysis.settings, &analysis.rotations, &analysis.create_estimator().info()]);
            // The formats differ in how they treat ordinal and incomplete data under the same settings.
            let depends_on_format = |sample: &Sample| sample.layout().is_ordinal() || !sample.is_complete();
            if !analysis.settings.is_format_1_design && model.prepared.samples().iter().any(depends_on_format) {
                digest.add(&"format 2");
            }
            for (rule, _) in &model.measures.rules {
                digest.add(&rule.description());
            }
        }
        digest
    }
}

/// Requires the population to have the variables of `analysis`, and groups the analysis as the population is grouped.
fn adapt_analysis(mut analysis: Analysis, population: &Population) -> Result<Analysis> {
    analysis.settings.group = None;
    let variables = analysis
        .spec()
        .map_or_else(|| analysis.columns(), |spec| spec.observed().into_iter().map(str::to_owned).collect());
    if analysis.has_levels() != population.has_levels() {
        return Err(Error::argument("model", "it and the population must both have `level:` sections, or neither"));
    }
    if analysis.has_levels() {
        let columns = analysis.spec().map_or_default(|spec| spec.list_columns());
        let is_omitted_part = |name: &&String| columns.contains(&strip_level_suffix(name)) && !variables.contains(name);
        if let Some(name) = population.names().iter().find(is_omitted_part) {
            let message = "the population has it at both levels, so a study's model must name it at both";
            return Err(Error::argument(strip_level_suffix(name), message));
        }
        analysis = analysis.cluster(CLUSTER_COLUMN);
    }
    for name in variables {
        if !population.names().contains(&name) && split_product(&name).is_some() {
            return Err(Error::argument(
                name,
                "simulated populations are linear, so a study cannot fit a product; remove it",
            ));
        }
        find_item_index(population.names(), &name)?;
    }
    Ok(if population.groups().len() > 1 { analysis.group(GROUP_COLUMN) } else { analysis })
}

/// The groups keep their relative sizes, which weight a fit to the population.
fn draw_pilot_rows(population: &Population, sizes: &[usize]) -> Result<Data> {
    let min_size = sizes.iter().copied().min().unwrap_or(1);
    let total_size = sizes.iter().sum::<usize>();
    let multiplier = MIN_PILOT_GROUP_ROWS.div_ceil(min_size).min(MAX_PILOT_ROWS / total_size).max(1);
    population.draw_groups(&sizes.iter().map(|n| n * multiplier).collect::<Vec<_>>(), 0)
}

/// Returns the population's exact moments as summary data.
fn create_pilot_summary(population: &Population, sizes: &[usize]) -> Result<Data> {
    let summaries = population.groups().iter().zip(sizes).map(|(group, &n)| {
        let moments = Summary::new(population.names(), group.covariance().clone(), n)?;
        Ok((group.label(), moments.with_means(group.means().as_slice())?))
    });
    Data::from_summaries(summaries.collect::<Result<Vec<_>>>()?)
}

/// Whether two models have likelihoods of the same data, by the same method.
fn are_comparable(first: &Prepared, second: &Prepared) -> bool {
    let create_comparison_key = |prepared: &Prepared| {
        let layout = prepared.samples()[0].layout();
        let settings = &prepared.analysis().settings;
        let mut variables = layout.variables().to_vec();
        let (items, covariates) = variables.split_at_mut(layout.variables().len() - layout.fixed_covariates());
        items.sort();
        covariates.sort();
        (
            variables,
            layout.fixed_covariates(),
            layout.has_means(),
            settings.method,
            prepared.analysis().create_estimator().info().name,
            settings.missing,
            settings.convention,
        )
    };
    create_comparison_key(first) == create_comparison_key(second)
}
