//! The sampler of one group, whose samples match the observed one in everything but their population moments.
//!
//! Covariates are held fixed, so the items are drawn as a regression on them plus residuals.

use nalgebra::DMatrix;

use super::SamplingOptions;
use super::copula::CopulaSampler;
use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;
use crate::data::sample::{Sample, SampleShape};
use crate::moments::{CovariateRegression, Moments};
use crate::numeric::linalg::multiply_transposed;
use crate::numeric::matrix::column_mut;
use crate::simulation::{Population, PopulationSampler};

/// One group's size, layout, shape and covariates.
#[derive(Clone)]
pub(super) struct GroupTemplate {
    /// The observed sample or, for a loaded fit, one with its moments.
    pub sample: Sample,
    /// `None` if the data were a matrix.
    pub shape: Option<SampleShape>,
    /// The rows of the covariates that are held fixed.
    pub covariates: DMatrix<f64>,
    /// The divisor of the sample's sums of squares.
    pub divisor: f64,
}

/// Draws the samples of one group.
#[derive(Clone)]
pub(crate) struct GroupSampler {
    residual_sampler: ResidualSampler,
    population: Moments,
    regression: CovariateRegression,
    options: SamplingOptions,
}

#[derive(Clone)]
enum ResidualSampler {
    /// Complete normal data, of which only the moments are needed.
    Wishart(Box<PopulationSampler>),
    Rows(Box<CopulaSampler>),
}

fn create_dependent_covariates_error() -> Error {
    Error::argument("covariates", "they are linearly dependent; remove one")
}

fn regress_items(template: &GroupTemplate, population: &Moments) -> Result<CovariateRegression> {
    let observed = &template.sample;
    let layout = observed.layout();
    let item_count = template.shape.as_ref().map(|shape| shape.item_margins.len());
    let covariate_count = item_count.map_or(layout.fixed_covariates(), |count| layout.variables().len() - count);
    let mut regression =
        population.regress_on_covariates(covariate_count).ok_or_else(create_dependent_covariates_error)?;
    if !layout.conditioned_on().is_empty() {
        let centre = template.covariates.row_mean_tr();
        regression.intercepts += population.compute_intercept_shifts(observed.moments(), layout, &centre);
    }
    Ok(regression)
}

impl GroupSampler {
    pub(super) fn new(template: &GroupTemplate, population: &Moments, options: SamplingOptions) -> Result<Self> {
        let regression = regress_items(template, population)?;
        let covariance = &regression.residual_covariance;
        let layout = template.sample.layout();
        let names = &layout.variables()[..covariance.nrows()];
        let requires_rows = |shape: &&SampleShape| {
            options.requires_rows || options.copies_shape || shape.incomplete_row_count > 0 || layout.is_ordinal()
        };
        let residual_sampler = match template.shape.as_ref().filter(requires_rows) {
            Some(shape) if options.copies_shape => {
                let margins = shape.item_margins.iter().map(Option::as_ref);
                ResidualSampler::Rows(CopulaSampler::new(names, margins, &shape.squared_radii, covariance)?.into())
            }
            Some(_) => {
                ResidualSampler::Rows(CopulaSampler::new(names, names.iter().map(|_| None), &[], covariance)?.into())
            }
            None => {
                let normal = Population::from_covariance(names, covariance.clone())?;
                ResidualSampler::Wishart(normal.create_samplers()?.remove(0).into())
            }
        };
        Ok(Self { residual_sampler, population: population.clone(), regression, options })
    }

    /// Replaces the population by one with the same thresholds.
    pub(super) fn set_population(&mut self, template: &GroupTemplate, population: &Moments) -> Result<()> {
        self.regression = regress_items(template, population)?;
        self.population.copy_from(population);
        match &mut self.residual_sampler {
            ResidualSampler::Wishart(sampler) => sampler.set_covariance(&self.regression.residual_covariance),
            ResidualSampler::Rows(sampler) => sampler.set_covariance(&self.regression.residual_covariance),
        }
    }

    /// Replaces `sample`, which began as a clone of the template's.
    pub(super) fn draw(
        &mut self,
        template: &GroupTemplate,
        sample: &mut Sample,
        rng: &mut ReplicationRng,
    ) -> Result<()> {
        let observed = &template.sample;
        let sampler = match &mut self.residual_sampler {
            ResidualSampler::Rows(sampler) => sampler,
            ResidualSampler::Wishart(sampler) if self.regression.slopes.is_empty() => {
                return draw_moments(sampler, &self.regression, template, sample, rng);
            }
            ResidualSampler::Wishart(sampler) => {
                return draw_moments_given_covariates(sampler, &self.regression, template, sample, rng);
            }
        };
        let row_count = self.options.max_rows.map_or(observed.n(), |max_rows| max_rows.min(observed.n()));
        let mut rows = DMatrix::zeros(row_count, self.regression.intercepts.len());
        sampler.draw_rows(&mut rows, rng)?;
        // An imputed sample is replicated by complete rows, to whose moments the error of imputation is added.
        let adds_imputation_error = self.options.copies_missing && observed.is_imputed();
        if let Some(shape) = &template.shape
            && self.options.copies_missing
            && !adds_imputation_error
        {
            delete_values(&mut rows, shape, observed.n());
        }
        self.complete_rows(template, &mut rows);
        let drawn =
            if adds_imputation_error { observed.with_complete_rows(rows, rng)? } else { observed.with_rows(rows)? };
        if self.options.max_rows.is_none() {
            *sample = drawn;
            return Ok(());
        }
        // The moments of fewer rows, with their deviations from the population shrunk to match the full sample size.
        let weight = (row_count as f64 / observed.n() as f64).sqrt();
        sample.replace_moments(|moments| {
            moments.covariance = &self.population.covariance * (1.0 - weight) + &drawn.moments().covariance * weight;
            moments.means = &self.population.means * (1.0 - weight) + &drawn.moments().means * weight;
        })
    }

    /// Converts residuals to the items' values, and appends the covariates.
    fn complete_rows(&self, template: &GroupTemplate, rows: &mut DMatrix<f64>) {
        let (item_count, covariate_count) = self.regression.slopes.shape();
        if covariate_count > 0 {
            multiply_transposed(&mut *rows, 1.0, &template.covariates, &self.regression.slopes, 1.0);
            rows.resize_horizontally_mut(item_count + covariate_count, 0.0);
            rows.columns_mut(item_count, covariate_count).copy_from(&template.covariates);
        }
        let mut thresholds = self.population.thresholds.as_slice();
        for (item, intercept) in self.regression.intercepts.iter().enumerate() {
            let values = column_mut(rows, item);
            for value in values.iter_mut() {
                *value += intercept;
            }
            if let categories @ [_, ..] = template.sample.categories(item) {
                let (item_thresholds, remaining) = thresholds.split_at(categories.len() - 1);
                discretise(values, item_thresholds, categories);
                thresholds = remaining;
            }
        }
    }
}

/// Applies the observed missing-value patterns to evenly spaced rows, in their proportion of `observed_row_count`.
fn delete_values(rows: &mut DMatrix<f64>, shape: &SampleShape, observed_row_count: usize) {
    let row_count = rows.nrows();
    let incomplete_count = (shape.incomplete_row_count * row_count).div_ceil(observed_row_count);
    for index in 0..incomplete_count {
        for &item in &shape.missing_patterns[index * shape.missing_patterns.len() / incomplete_count] {
            rows[(index * row_count / incomplete_count, item)] = f64::NAN;
        }
    }
}

fn draw_moments(
    sampler: &mut PopulationSampler,
    regression: &CovariateRegression,
    template: &GroupTemplate,
    sample: &mut Sample,
    rng: &mut ReplicationRng,
) -> Result<()> {
    let scale = (sample.n() - 1) as f64 / template.divisor;
    let drawn = sampler.draw_moments(sample.n(), rng)?;
    sample.replace_moments(|moments| {
        for (entry, value) in moments.covariance.as_mut_slice().iter_mut().zip(drawn.covariance.as_slice()) {
            *entry = scale * value;
        }
        for (index, mean) in moments.means.iter_mut().enumerate() {
            *mean = regression.intercepts[index] + drawn.means[index];
        }
    })
}

/// With LLᵀ the covariates' sums of squares, the items' coordinates in their span are BL plus normal residuals,
/// and the remainder is Wishart with as many degrees of freedom fewer.
fn draw_moments_given_covariates(
    sampler: &mut PopulationSampler,
    regression: &CovariateRegression,
    template: &GroupTemplate,
    sample: &mut Sample,
    rng: &mut ReplicationRng,
) -> Result<()> {
    let CovariateRegression { intercepts, slopes, .. } = regression;
    let observed = template.sample.moments();
    let (item_count, covariate_count) = slopes.shape();
    let sums_of_squares =
        crate::numeric::matrix::copy_trailing_block(&observed.covariance, covariate_count) * template.divisor;
    let cholesky_factor = sums_of_squares.cholesky().ok_or_else(create_dependent_covariates_error)?.unpack();
    let mut residuals = DMatrix::zeros(covariate_count, item_count);
    sampler.draw_rows(&mut residuals, rng)?;
    let explained = slopes * &cholesky_factor + residuals.transpose();
    let remaining_count = sample.n().saturating_sub(covariate_count);
    let mean_error_scale = (remaining_count as f64 / sample.n() as f64).sqrt();
    let drawn = sampler.draw_moments(remaining_count, rng)?;
    let item_squares = &explained * explained.transpose() + &drawn.covariance * (remaining_count - 1) as f64;
    let cross_covariance = explained * cholesky_factor.transpose() / template.divisor;
    sample.replace_moments(|moments| {
        moments.covariance.view_mut((0, 0), (item_count, item_count)).copy_from(&(item_squares / template.divisor));
        moments.covariance.view_mut((0, item_count), (item_count, covariate_count)).copy_from(&cross_covariance);
        moments.covariance.view_mut((item_count, 0), (covariate_count, item_count)).tr_copy_from(&cross_covariance);
        if !moments.means.is_empty() {
            let predicted = intercepts + slopes * observed.means.rows(item_count, covariate_count);
            moments.means.rows_mut(0, item_count).copy_from(&(predicted + &drawn.means * mean_error_scale));
        }
    })
}

/// Replaces latent responses by their categories.
///
/// A category that would be empty takes the nearest response from a category that has several. The model has a
/// threshold for it, so otherwise most samples of a scale with rare responses could not be fitted.
fn discretise(values: &mut [f64], thresholds: &[f64], categories: &[f64]) {
    let encode =
        |value: &f64| (!value.is_nan()).then(|| thresholds.iter().filter(|&threshold| threshold < value).count());
    let mut codes: Vec<Option<usize>> = values.iter().map(encode).collect();
    let mut counts = vec![0_usize; categories.len()];
    for &code in codes.iter().flatten() {
        counts[code] += 1;
    }
    for category in 0..counts.len() {
        if counts[category] > 0 {
            continue;
        }
        let threshold = thresholds[category.min(thresholds.len() - 1)];
        let distance = |row: usize| (values[row] - threshold).abs();
        let donors = (0..codes.len()).filter_map(|row| Some((row, codes[row].filter(|&code| counts[code] > 1)?)));
        if let Some((row, code)) = donors.min_by(|a, b| distance(a.0).total_cmp(&distance(b.0))) {
            counts[code] -= 1;
            counts[category] = 1;
            codes[row] = Some(category);
        }
    }
    for (value, code) in values.iter_mut().zip(codes) {
        *value = code.map_or(f64::NAN, |code| categories[code]);
    }
}
