//! The compiled model, samples and workspaces of an existing fit, for refits and for evaluations at its estimates.

use std::sync::Arc;

use super::UnrotatedFit;
use crate::analysis::{Analysis, Method, Prepared, Workspace, create_two_level_error};
use crate::base::error::{Error, ModelError, Result};
use crate::data::sample::{Missing, Sample, SampleSet};
use crate::estimation::inference::TwoLevelInference;

impl UnrotatedFit {
    /// Returns the analysis with its samples. Fails for a loaded fit whose method requires more than the moments.
    pub fn prepare(&self) -> Result<Prepared> {
        self.require_one_level()?;
        self.settings.require_direct_fit()?;
        let are_moments_sufficient =
            matches!(self.method(), Some(Method::Ml | Method::Mlm | Method::Mlr | Method::Gls))
                && self.groups.iter().all(|group| group.coverage.is_none());
        if self.is_loaded() && !are_moments_sufficient {
            return Err(create_missing_rows_error());
        }
        self.prepare_with_or_without_rows()
    }

    /// Like [`prepare`](Self::prepare), but returns samples of moments for any loaded fit of a built-in model and
    /// method.
    pub fn prepare_with_or_without_rows(&self) -> Result<Prepared> {
        self.require_one_level()?;
        self.settings.require_direct_fit()?;
        let rotations = self.rotation_options.clone();
        if let Some(prepared) = &self.prepared {
            let analysis = Analysis { rotations, ..prepared.analysis().clone() };
            return Ok(prepared.with_analysis(analysis));
        }
        let (Some(spec), Some(_)) = (self.spec(), self.method()) else { return Err(create_missing_rows_error()) };
        let statistics = &self.statistics;
        let default_missing = if statistics.groups[0].layout.is_ordinal() { Missing::Pairwise } else { Missing::Fiml };
        let missing = self.settings.missing.unwrap_or(default_missing);
        let samples = statistics.groups.iter().zip(&self.groups).map(|(group, summary)| {
            Sample::restore(statistics, group, summary.label.as_deref(), &summary.categories, missing)
        });
        let selection =
            SampleSet { samples: samples.collect::<Result<_>>()?, diagnostics: Vec::new(), source_rows: Vec::new() };
        let analysis = Analysis { settings: self.settings.clone(), rotations, ..Analysis::new(spec.clone()) };
        Prepared::from_parameter_table(analysis, Arc::new(selection), Arc::clone(&self.solution()?.table))
    }

    /// Protects the procedures that read a sample's rows or moments as those of independent cases.
    fn require_one_level(&self) -> Result<()> {
        match self.statistics.levels {
            Some(_) if self.is_loaded() => Err(create_missing_rows_error()),
            Some(_) => Err(create_two_level_error("model", "this procedure")),
            None => Ok(()),
        }
    }

    /// Returns the analysis of a two-level fit with its samples. Those of a loaded fit reproduce its implied moments.
    pub fn prepare_two_levels(&self) -> Result<Prepared> {
        if let Some(prepared) = &self.prepared {
            return Ok(prepared
                .with_analysis(Analysis { rotations: self.rotation_options.clone(), ..prepared.analysis().clone() }));
        }
        let (Some(spec), Some(levels)) = (self.spec(), &self.statistics.levels) else {
            return Err(create_missing_rows_error());
        };
        let mut samples = Vec::new();
        for ((group, summary), sizes) in self.statistics.groups.iter().zip(&self.groups).zip(&levels.cluster_sizes) {
            samples.push(Sample::from_level_moments(
                group.layout.clone(),
                &group.implied,
                sizes,
                summary.label.clone(),
            )?);
        }
        let selection = SampleSet { samples, diagnostics: Vec::new(), source_rows: Vec::new() };
        let analysis = Analysis {
            settings: self.settings.clone(),
            rotations: self.rotation_options.clone(),
            ..Analysis::new(spec.clone())
        };
        Prepared::from_parameter_table(analysis, Arc::new(selection), Arc::clone(&self.solution()?.table))
    }

    /// Returns tr(A⁻¹B) of a two-level model at `theta`, for the observed information A and the scores' cross-product B.
    pub fn compute_two_level_trace(&self, theta: &[f64]) -> Option<f64> {
        let prepared = self.prepare_two_levels().ok()?;
        let Workspace { mut fitter, mut discrepancy, .. } = self.bind_estimates(&prepared).ok()?;
        fitter.theta.copy_from_slice(theta);
        TwoLevelInference::from_samples(&mut discrepancy, prepared.samples()).compute_trace(&mut fitter)
    }

    /// Creates a workspace whose refits start from the estimates. `prepared` has the fitted samples or similar ones.
    pub fn create_warm_workspace(&self, prepared: Prepared) -> Result<Workspace> {
        let mut workspace = self.bind_estimates(&prepared)?;
        // Extraction solves an unrestricted EFA faster than any warm start.
        let is_extracted = workspace.discrepancy.is_normal() && prepared.is_unrestricted_efa();
        if self.is_converged() && !is_extracted {
            let warm_start = self.warm_start.get_or_init(|| {
                workspace.fitter.create_warm_start(&mut workspace.discrepancy, prepared.samples()).map(Arc::new)
            });
            workspace.fitter.warm_start = warm_start.clone();
        }
        Ok(workspace)
    }

    /// Creates a workspace that is bound to the fitted samples and holds the estimates and their implied moments.
    pub fn workspace_at_estimates(&self) -> Result<Workspace> {
        self.bind_estimates(&self.prepare()?)
    }

    fn bind_estimates(&self, prepared: &Prepared) -> Result<Workspace> {
        let mut workspace = prepared.workspace();
        let samples = prepared.samples();
        workspace.discrepancy.bind(samples)?;
        workspace.fitter.model.bind(samples);
        workspace.fitter.theta.copy_from_slice(self.theta());
        workspace
            .fitter
            .compute_mean_discrepancy(&mut workspace.discrepancy, samples)
            .map_err(|_| ModelError::NoFeasibleStart)?;
        Ok(workspace)
    }
}

fn create_missing_rows_error() -> Error {
    Error::argument("fit", "this needs the rows of the data, which a saved fit does not keep; fit the model again")
}
