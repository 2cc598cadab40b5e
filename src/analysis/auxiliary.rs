//! Full-information maximum likelihood with auxiliary variables: the samples, and the fit of the bordered model.

use std::sync::Arc;

use super::{Analysis, Fit, Method, OutputLevel, Prepared, UnrotatedFit, Workspace};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result, SampleError};
use crate::base::text::{format_group_suffix, normalize_name};
use crate::data::Data;
use crate::data::sample::{Missing, Sample, SampleSet};
use crate::model::{Border, build_baseline_table};
use crate::moments::Layout;

/// The samples of a model's variables together with its auxiliary variables.
pub(super) struct AuxiliarySamples {
    names: Vec<String>,
    selection: Arc<SampleSet>,
    border: Border,
}

impl Analysis {
    /// Adds auxiliary variables: columns outside the model that predict its missing values, or why they are missing.
    ///
    /// They enter the likelihood as saturated correlates (Graham, 2003), which leaves the degrees of freedom and the
    /// list of parameters unchanged. They require [`Method::Ml`] or [`Method::Mlr`].
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let data = Data::from_path("tests/data/auxiliary.csv")?;
    /// let analysis = Analysis::new(Spec::parse("f1 =~ y1 + y2 + y3; f2 =~ y4 + y5 + y6")?);
    /// let fit = analysis.auxiliary(["a1", "a2"]).fit(&data)?;
    /// assert_eq!((fit.n(), fit.index("df")?), (400, 8.0));
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn auxiliary(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.settings.auxiliary = columns.into_iter().map(normalize_name).collect();
        self
    }
}

fn create_error(message: impl Into<String>) -> Error {
    Error::argument("auxiliary", message.into())
}

/// Rejects options that exclude full-information ML, and `names` that are repeated or that `analysis` already uses.
fn validate_options(analysis: &Analysis, names: &[String]) -> Result<()> {
    let settings = &analysis.settings;
    if analysis.spec().is_none() {
        return Err(create_error("auxiliary variables require a model that was created from a `Spec`"));
    }
    if analysis.estimator.is_some()
        || !matches!(settings.method, None | Some(Method::Ml | Method::Mlr))
        || settings.all_ordered
        || !settings.ordered.is_empty()
    {
        return Err(create_error("auxiliary variables require continuous items and the estimator ML or MLR"));
    }
    if settings.missing.is_some_and(|missing| missing != Missing::Fiml) {
        return Err(create_error("auxiliary variables require option `missing = \"fiml\"`, which is the default"));
    }
    let columns = analysis.columns();
    for (index, name) in names.iter().enumerate() {
        if columns.contains(name) {
            return Err(create_error(format!("{name} is already in the analysis; list only variables outside it")));
        } else if names[..index].contains(name) {
            return Err(create_error(format!("{name} is listed twice; list each variable once")));
        }
    }
    Ok(())
}

impl AuxiliarySamples {
    /// Prepares `analysis` for the model's own variables, and selects the samples that also have the columns `names`.
    pub fn prepare(mut analysis: Analysis, names: Vec<String>, data: &Data) -> Result<(Prepared, Self)> {
        validate_options(&analysis, &names)?;
        if data.summaries().is_some() {
            return Err(SampleError::RawDataNeeded { purpose: "an auxiliary variable".into() }.into());
        }
        analysis.settings.means = true;
        let prepared = Prepared::new(analysis, data)?;
        let mut selection = prepared.select_like(data, &names)?;
        let border = Border::new(prepared.samples()[0].layout(), selection.samples[0].layout());
        for sample in &selection.samples {
            let layout = sample.layout();
            let mut pairs = layout.unobserved_pairs().iter();
            if let Some(&(i, j)) = pairs.find(|&&(i, j)| border.contains(i) || border.contains(j)) {
                return Err(create_error(format!(
                    "the rows{} do not determine the covariance of {} and {}; omit the auxiliary variable",
                    format_group_suffix(&sample.owned_label()),
                    layout.variables()[j],
                    layout.variables()[i]
                )));
            }
        }
        // An auxiliary variable cannot be declared ordinal, so that advice does not apply to it.
        selection.diagnostics.retain_mut(|diagnostic| {
            let Diagnostic::FewCategories { items, .. } = diagnostic else { return true };
            items.retain(|item| !names.contains(item));
            !items.is_empty()
        });
        let mut groups = prepared.samples().iter().zip(&selection.samples);
        if groups.all(|(sample, bordered)| sample.is_complete() && sample.n() == bordered.n()) {
            selection.diagnostics.push(Diagnostic::AuxiliaryWithoutEffect);
        }
        Ok((prepared, Self { names, selection: Arc::new(selection), border }))
    }

    /// Fits the model of `prepared` with the border, and reports the model's own part.
    pub fn fit(&self, prepared: &Prepared) -> Result<Fit> {
        prepared.check_identified()?;
        let table = prepared.model.parameter_table().expect("a Spec compiles to a parameter table");
        let samples = &self.selection.samples;
        let layouts: Vec<Layout> = samples.iter().map(|sample| sample.layout().clone()).collect();
        let bordered_table = Arc::new(self.border.extend_table(table, &layouts));
        let mut bordered =
            Prepared::from_parameter_table(prepared.analysis().clone(), Arc::clone(&self.selection), bordered_table)?;
        bordered.baseline = Some(Arc::new(self.border.extend_table(&build_baseline_table(&table.layouts), &layouts)));

        let mut workspace = Workspace::new(bordered, prepared.create_thorough_options());
        if let Some(theta) = self.compute_start(prepared) {
            workspace.discrepancy.bind(samples)?;
            workspace.fitter.model.bind(samples);
            workspace.fitter.theta = theta;
            workspace.fitter.warm_start =
                workspace.fitter.create_warm_start(&mut workspace.discrepancy, samples).map(Arc::new);
        }
        Fit::from_bordered(UnrotatedFit::estimate(&mut workspace, &self.selection, true)?, table, &self.names)
    }

    /// Returns theta of the model fitted to the saturated estimates as if they were complete data, followed by the
    /// border's parameters at those estimates.
    fn compute_start(&self, prepared: &Prepared) -> Option<Vec<f64>> {
        let mut samples = Vec::new();
        let mut border_theta = Vec::new();
        for (sample, bordered) in prepared.samples().iter().zip(&self.selection.samples) {
            let layout = sample.layout().clone().with_unobserved_pairs(Vec::new());
            let moments = self.border.remove_from_moments(bordered.moments());
            samples.push(Sample::from_moments(layout, moments, bordered.n()).ok()?);
            border_theta.extend(self.border.compute_parameters(bordered.moments())?);
        }
        let mut workspace = Workspace::new(prepared.clone(), prepared.create_thorough_options());
        workspace.output_level = OutputLevel::Estimates;
        workspace.run(&samples, false).ok()?;
        workspace.convergence.converged.then(|| [workspace.fitter.theta, border_theta].concat())
    }
}
