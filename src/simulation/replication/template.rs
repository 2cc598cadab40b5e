//! The parts of a fit that simulated replications of it reuse: the compiled model, and each group's size, covariates
//! and *shape* (marginal distributions, joint tails and missing-value patterns).

use std::sync::Arc;

use nalgebra::DMatrix;

use super::copula::CopulaSampler;
use super::group::{GroupSampler, GroupTemplate};
use super::{ReplicationSampler, SamplingOptions};
use crate::analysis::{Method, OutputLevel, Prepared, UnrotatedFit, Workspace};
use crate::base::error::{Error, Result};
use crate::base::rng::create_rng;
use crate::data::sample::{SampleSet, SampleShape};
use crate::estimation::inference::Correction;
use crate::moments::Moments;
use crate::numeric::matrix::column_mut;

/// The floating-point operations per nanosecond of the matrix kernels, for cost estimates.
pub(crate) const OPERATIONS_PER_NANOSECOND: f64 = 30.0;

/// The reason why a fit to a complex sample cannot be replicated.
pub(crate) const NO_DESIGN_SIMULATION: &str = "simulated rows would be independent and unweighted, so they would \
    not vary as those of a sample with weights, clusters or strata do";

/// A fit that is prepared for replication. A loaded fit can be replicated too, with simulated covariates.
pub(crate) struct ReplicationTemplate<'a> {
    fit: &'a UnrotatedFit,
    prepared: Prepared,
    groups: Arc<[GroupTemplate]>,
}

impl<'a> ReplicationTemplate<'a> {
    /// # Errors
    /// If the fit is of a complex sample. If it was loaded, and has a user-defined model or estimator, or needs a shape
    /// that it does not hold.
    pub fn new(fit: &'a UnrotatedFit) -> Result<Self> {
        if fit.sampling_design().is_some() {
            let message = format!("{NO_DESIGN_SIMULATION}; assess the fit instead, which needs no simulation");
            return Err(Error::argument("fit", message));
        }
        let prepared = fit.prepare_with_or_without_rows()?;
        let family = prepared.analysis().create_estimator().info().family;
        let mut groups = Vec::new();
        for (group, sample) in prepared.samples().iter().enumerate() {
            let shape = fit.get_sample_shapes().map(|shapes| shapes[group].clone());
            let covariates = match (&shape, sample.rows()) {
                (Some(shape), Some(rows)) => rows.columns_range(shape.item_margins.len()..).into_owned(),
                (Some(shape), None) => draw_covariates(shape, sample.n(), fit.seed(), group)?,
                (None, _) => DMatrix::zeros(sample.n(), 0),
            };
            let divisor = fit.convention().multiplier(family, sample.n());
            groups.push(GroupTemplate { sample: sample.clone(), shape, covariates, divisor });
        }
        let mut template = Self { fit, prepared, groups: groups.into() };
        let lacks_rows = fit.groups()[0].had_rows && template.prepared.samples()[0].rows().is_none();
        let is_complete = fit.groups().iter().all(|group| group.coverage().is_none());
        if lacks_rows && !template.has_shape() && (!is_complete || template.requires_rows()) {
            return Err(create_missing_shape_error());
        }
        if lacks_rows && !template.is_maximum_likelihood() && template.requires_rows() {
            template.substitute_rows()?;
        }
        Ok(template)
    }

    /// Adds simulated rows to the samples of a loaded fit, from which least squares computes its weights.
    fn substitute_rows(&mut self) -> Result<()> {
        let implied: Vec<Moments> =
            self.fit.unchecked_statistics().groups.iter().map(|group| group.implied.clone()).collect();
        let mut sampler = self.create_sampler(&implied, self.default_options())?;
        let mut samples = sampler.create_samples();
        sampler.draw(&mut samples, &mut create_rng(self.fit.seed(), b"template", 1, 0))?;
        let mut groups = self.groups.to_vec();
        for (group, sample) in groups.iter_mut().zip(&mut samples) {
            *sample = sample.with_moments(group.sample.moments().clone());
            group.sample = sample.clone();
        }
        self.groups = groups.into();
        self.prepared = self.prepared.with_selection(Arc::new(SampleSet {
            samples,
            diagnostics: Vec::new(),
            source_rows: Vec::new(),
        }));
        Ok(())
    }

    pub fn fit(&self) -> &'a UnrotatedFit {
        self.fit
    }

    pub fn prepared(&self) -> &Prepared {
        &self.prepared
    }

    /// Whether the margins and joint tails of the rows are known.
    pub fn has_shape(&self) -> bool {
        self.groups[0].shape.is_some()
    }

    /// Whether missing values were imputed.
    pub fn is_imputed(&self) -> bool {
        self.groups.iter().any(|group| group.sample.is_imputed())
    }

    /// Whether the estimates are those of the built-in ML estimator, with or without corrected tests.
    pub fn is_maximum_likelihood(&self) -> bool {
        matches!(self.fit.method(), Some(Method::Ml | Method::Mlm | Method::Mlr))
    }

    /// Whether the analysis reads rows, even of complete normal data.
    fn requires_rows(&self) -> bool {
        let analysis = self.prepared.analysis();
        analysis.correction() != Correction::None || analysis.create_estimator().info().needs_rows
    }

    /// Returns the options under which samples copy all known properties of the data, and suit the fit's analysis.
    pub fn default_options(&self) -> SamplingOptions {
        SamplingOptions {
            requires_rows: self.requires_rows(),
            copies_shape: self.has_shape(),
            copies_missing: true,
            max_rows: None,
        }
    }

    /// Returns a sampler of `population`, which has the moments of each group.
    pub fn create_sampler(&self, population: &[Moments], options: SamplingOptions) -> Result<ReplicationSampler> {
        let groups =
            self.groups.iter().zip(population).map(|(group, moments)| GroupSampler::new(group, moments, options));
        Ok(ReplicationSampler { templates: Arc::clone(&self.groups), groups: groups.collect::<Result<_>>()? })
    }

    /// Returns buffers for refits by the fit's analysis, which start from its estimates.
    pub fn create_workspace(&self, output: OutputLevel) -> Result<Workspace> {
        let mut workspace = self.fit.create_warm_workspace(self.prepared.clone())?;
        workspace.output_level = output;
        Ok(workspace)
    }

    /// Estimates the nanoseconds of drawing and refitting one sample. It counts operations and reads no clock, so that
    /// the numbers of replications that follow from it can be reproduced.
    pub fn estimate_refit_cost(&self, options: SamplingOptions, output: OutputLevel) -> f64 {
        /// The nanoseconds of drawing one value and summing its products, and those of EM for each incomplete row and
        /// item.
        const VALUE_COST_NS: f64 = 10.0;
        const INCOMPLETE_VALUE_COST_NS: f64 = 400.0;
        /// The nanoseconds of estimating one polychoric correlation from its table.
        const POLYCHORIC_COST_NS: f64 = 4_000.0;
        let mut cost = 0.0;
        for (group, template) in self.groups.iter().enumerate() {
            let layout = template.sample.layout();
            let p = layout.variables().len() as f64;
            cost += 40.0 * p.powi(3) / OPERATIONS_PER_NANOSECOND + 20_000.0;
            let Some(shape) = &template.shape else { continue };
            let n = options.max_rows.map_or(template.sample.n(), |max_rows| max_rows.min(template.sample.n())) as f64;
            let incomplete_proportion = shape.incomplete_row_count as f64 / template.sample.n() as f64;
            let is_incomplete = options.copies_missing && incomplete_proportion > 0.0;
            if is_incomplete && !layout.is_ordinal() {
                cost += INCOMPLETE_VALUE_COST_NS * incomplete_proportion * n * p;
            }
            if is_incomplete || options.copies_shape || options.requires_rows {
                cost += VALUE_COST_NS * n * p;
            }
            if !self.is_maximum_likelihood() && options.requires_rows {
                let moments = layout.moment_count() as f64;
                let parameters = self.prepared.model.group_parameters(group).len() as f64;
                cost += moments * (n + 10.0 * parameters + POLYCHORIC_COST_NS);
                if output == OutputLevel::Tests {
                    cost += 3.0 * moments * moments * (n + 4.0 * parameters) / OPERATIONS_PER_NANOSECOND;
                }
            }
        }
        cost
    }

    /// Estimates the memory of one thread: the matrices of its sampler, samples and workspace, and three matrices of
    /// the size of the information matrix.
    pub fn estimate_thread_bytes(&self) -> usize {
        let mut value_count = 0_usize;
        for (group, template) in self.groups.iter().enumerate() {
            let p = template.sample.layout().variables().len();
            let uses_factor_extraction = self.prepared.is_unrestricted_efa();
            let q = if uses_factor_extraction { 0 } else { self.prepared.model.group_parameters(group).len() };
            let row_values = if self.has_shape() { 3 * p * template.sample.n() } else { 0 };
            value_count = value_count.saturating_add(18 * p * p + 3 * q * q + row_values);
        }
        value_count.saturating_mul(size_of::<f64>())
    }
}

/// The error for a fit that was saved in format 1, which does not hold the shape of its rows.
pub(crate) fn create_missing_shape_error() -> Error {
    let reason = "simulated samples must copy the shape of its rows, which a fit saved in format 1 does not hold; \
                  fit the model again";
    Error::argument("fit", reason)
}

/// Draws covariates with the margins and moments that `shape` records.
fn draw_covariates(shape: &SampleShape, row_count: usize, seed: u64, group: usize) -> Result<DMatrix<f64>> {
    let mut rows = DMatrix::zeros(row_count, shape.covariate_margins.len());
    if rows.is_empty() {
        return Ok(rows);
    }
    let names: Vec<String> = (1..=rows.ncols()).map(|number| format!("covariate{number}")).collect();
    let margins = shape.covariate_margins.iter().map(Some);
    let mut sampler = CopulaSampler::new(&names, margins, &[], &shape.covariate_moments.covariance)?;
    sampler.draw_rows(&mut rows, &mut create_rng(seed, b"template", 0, group as u64))?;
    for (covariate, mean) in shape.covariate_moments.means.iter().enumerate() {
        for value in column_mut(&mut rows, covariate) {
            *value += mean;
        }
    }
    Ok(rows)
}
