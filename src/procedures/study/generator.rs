//! Draws one replication's data from the population, and converts them to each model's samples.

use nalgebra::DMatrix;

use crate::analysis::{Analysis, Prepared};
use crate::base::error::{Error, Result};
use crate::base::rng::ReplicationRng;
use crate::data::Data;
use crate::data::sample::{Missing, Sample};
use crate::estimation::inference::Correction;
use crate::moments::{Convention, Family, Moments};
use crate::simulation::{Population, PopulationSampler, combine_level_parts};

/// Whether `analysis` of complete data depends on more than their means and covariances.
pub(super) fn requires_rows(analysis: &Analysis) -> bool {
    let settings = &analysis.settings;
    let is_ordinal = settings.all_ordered || !settings.ordered.is_empty();
    let correction = if analysis.estimator.is_none() && (settings.method.is_none() || settings.has_default_method) {
        settings.select_default_method(is_ordinal, true).correction()
    } else {
        analysis.correction()
    };
    is_ordinal || correction != Correction::None || analysis.create_estimator().info().needs_rows
}

/// The conversion of drawn data to a model's samples. Models with equivalent views share their samples.
#[derive(Clone)]
pub(super) struct SampleView {
    /// For each group, a sample with the model's layout and options.
    pub templates: Vec<Sample>,
    /// The index of the population's item for each variable, and then for each covariate that is conditioned on.
    pub columns: Vec<usize>,
    settings: ViewSettings,
    /// The sizes of successive clusters of a two-level population.
    cluster_sizes: Vec<usize>,
}

/// The settings of an analysis that affect its samples.
#[derive(Clone, PartialEq)]
struct ViewSettings {
    family: Family,
    convention: Convention,
    missing: Option<Missing>,
    is_efficient: bool,
    requires_definite: bool,
}

impl SampleView {
    pub fn new(prepared: &Prepared, population: &Population) -> Self {
        let analysis = prepared.analysis();
        let templates = prepared.samples().to_vec();
        let layout = templates[0].layout();
        let info = analysis.create_estimator().info();
        let find_item = |name| population.names().iter().position(|item| item == name);
        Self {
            columns: layout.variables().iter().chain(layout.conditioned_on()).filter_map(find_item).collect(),
            settings: ViewSettings {
                family: info.family,
                convention: analysis.settings.convention,
                missing: analysis.settings.missing,
                is_efficient: info.efficient,
                requires_definite: info.needs_definite,
            },
            templates,
            cluster_sizes: population.cluster_sizes().to_vec(),
        }
    }

    pub fn is_equivalent(&self, other: &Self) -> bool {
        self.settings == other.settings && self.templates[0].layout() == other.templates[0].layout()
    }

    /// Returns the sample of `group` that has this view's variables of the drawn `rows`.
    fn create_sample(&self, group: usize, rows: &DMatrix<f64>) -> Result<Sample> {
        let template = &self.templates[group];
        let rows = rows.select_columns(&self.columns);
        let Some(data) = template.two_level() else { return template.with_rows(rows) };
        let rows = combine_level_parts(&rows, &data.columns, &self.cluster_sizes);
        Sample::from_clustered_rows(template.layout().clone(), rows, template.owned_label())
    }

    /// Copies this view's variables from `sample_moments`, the moments of `n` rows with divisor `n` − 1, to `sample`.
    fn copy_moments(&self, sample_moments: &Moments, n: usize, sample: &mut Sample) -> Result<()> {
        let scale = (n - 1) as f64 / self.settings.convention.multiplier(self.settings.family, n);
        let columns = &self.columns;
        let p = sample_moments.covariance.nrows();
        sample.replace_moments(|moments| {
            for (column, &j) in moments.covariance.as_mut_slice().chunks_exact_mut(columns.len()).zip(columns) {
                let source_column = &sample_moments.covariance.as_slice()[j * p..][..p];
                for (entry, &i) in column.iter_mut().zip(columns) {
                    *entry = scale * source_column[i];
                }
            }
            for (mean, &i) in moments.means.iter_mut().zip(columns) {
                *mean = sample_moments.means[i];
            }
        })
    }
}

/// One view's samples of the last replication.
struct ViewSamples {
    samples: Vec<Sample>,
    /// The reason why they could not be built.
    error: Option<Error>,
}

/// One thread's samplers, and the data that they drew last.
pub(super) struct SampleGenerator {
    pub samplers: Vec<PopulationSampler>,
    /// Each group's rows. It is empty if moments are drawn directly.
    rows: Vec<DMatrix<f64>>,
    outputs: Vec<ViewSamples>,
}

impl SampleGenerator {
    /// `rows` has a buffer for each group, or is empty to draw moments.
    pub fn new(samplers: &[PopulationSampler], views: &[SampleView], rows: Vec<DMatrix<f64>>) -> Self {
        let outputs = views.iter().map(|view| ViewSamples { samples: view.templates.clone(), error: None }).collect();
        Self { samplers: samplers.to_vec(), rows, outputs }
    }

    /// Draws `sizes[i]` cases from group `i`. The failure of a single view is reported by [`samples`](Self::samples).
    pub fn draw(&mut self, views: &[SampleView], sizes: &[usize], rng: &mut ReplicationRng) -> Result<()> {
        for output in &mut self.outputs {
            output.error = None;
        }
        for (group, (sampler, &n)) in self.samplers.iter_mut().zip(sizes).enumerate() {
            let valid_views = views.iter().zip(&mut self.outputs).filter(|(_, output)| output.error.is_none());
            if let Some(rows) = self.rows.get_mut(group) {
                sampler.draw_rows(rows, rng)?;
                for (view, output) in valid_views {
                    match view.create_sample(group, rows) {
                        Ok(sample) => output.samples[group] = sample,
                        Err(error) => output.error = Some(error),
                    }
                }
            } else {
                let sample_moments = sampler.draw_moments(n, rng)?;
                for (view, output) in valid_views {
                    output.error = view.copy_moments(sample_moments, n, &mut output.samples[group]).err();
                }
            }
        }
        Ok(())
    }

    /// The last samples of the view with index `view`.
    pub fn samples(&self, view: usize) -> Result<&[Sample], &Error> {
        match &self.outputs[view] {
            ViewSamples { error: Some(error), .. } => Err(error),
            ViewSamples { samples, .. } => Ok(samples),
        }
    }

    /// Returns the last rows as a data set.
    pub fn to_data(&self, population: &Population) -> Result<Data> {
        population.concatenate_rows(&self.rows)
    }
}
