//! The construction of a [`Fit`]: estimation, then rotation, then the reported estimates.

use std::sync::{Arc, OnceLock};

use super::{Fit, FitComponents, GroupFit};
use crate::analysis::estimates::{EstimateCalculator, Estimates, GroupEstimates};
use crate::analysis::validation::{MAX_COVARIATE_OFFSET, MAX_ORDINAL_COVARIATE_OFFSET, validate_covariate_offsets};
use crate::analysis::{BlockRotation, Estimate, ParameterEstimate, Prepared, UnrotatedFit, Workspace};
use crate::base::error::Result;
use crate::data::sample::{Sample, SampleSet};
use crate::estimation::OptimizerOptions;
use crate::estimation::inference::uses_observed_information;
use crate::model::spec::{Op, Term};

/// The default number of extraction starts of a fit. Overfactored models have local minima in a fifth of samples.
const DEFAULT_EXTRACTION_STARTS: usize = 20;

impl Prepared {
    /// Returns the optimiser's options for a fit that is reported.
    pub(in crate::analysis) fn create_thorough_options(&self) -> OptimizerOptions {
        let settings = &self.analysis.settings;
        OptimizerOptions::thorough(settings.starts.unwrap_or(DEFAULT_EXTRACTION_STARTS), settings.seed)
    }

    /// Fits the prepared samples.
    ///
    /// # Errors
    /// If no start values are feasible, or the rotation is undefined.
    pub fn fit(&self) -> Result<Fit> {
        let mut workspace = Workspace::new(self.clone(), self.create_thorough_options());
        let fit = Fit::new(&mut workspace, &self.selection)?;
        // Just short of a minimum, the observed information of a model that is not identified is not quite singular.
        let correction = self.analysis.select_correction(self.samples());
        if !fit.has_standard_errors()
            || fit.has_levels()
            || uses_observed_information(correction, &workspace.discrepancy, self.samples())
        {
            self.check_identified()?;
        }
        if !fit.has_standard_errors() {
            let max_offset =
                if fit.layout().is_ordinal() { MAX_ORDINAL_COVARIATE_OFFSET } else { MAX_COVARIATE_OFFSET };
            validate_covariate_offsets(self.samples(), max_offset)?;
        }
        Ok(fit)
    }
}

impl Workspace {
    /// Like [`refit`](Self::refit), but also computes standard errors and rotates.
    ///
    /// # Errors
    /// As [`refit`](Self::refit), and if the rotation is undefined.
    pub fn fit(&mut self, samples: Vec<Sample>) -> Result<Fit> {
        Fit::new(self, &Arc::new(SampleSet { samples, diagnostics: Vec::new(), source_rows: Vec::new() }))
    }
}

impl UnrotatedFit {
    /// Finds the rotations and computes the reported estimates.
    pub fn rotate(self) -> Result<Fit> {
        self.rotate_and_align(|rotations| rotations)
    }

    /// Like [`rotate`](Self::rotate), but `align` may change the order and signs of the rotated factors.
    pub fn rotate_and_align(self, align: impl FnOnce(Vec<BlockRotation>) -> Vec<BlockRotation>) -> Result<Fit> {
        let seed = self.seed();
        self.build_fit(|calculator| calculator.find_rotations(seed).map(align))
    }

    /// Computes the reported estimates under `rotations`, which were found for the same solution.
    pub fn apply_rotations(self, rotations: Vec<BlockRotation>) -> Result<Fit> {
        self.build_fit(|_| Ok(rotations))
    }

    fn build_fit(self, get_rotations: impl FnOnce(&EstimateCalculator) -> Result<Vec<BlockRotation>>) -> Result<Fit> {
        let (rotations, estimates) = match &self.solution {
            Some(solution) => {
                let calculator = EstimateCalculator::new(solution, self.covariance.as_ref(), &self.rotation_options)?;
                let rotations = get_rotations(&calculator)?;
                let estimates = calculator.compute_estimates(&rotations, self.statistics.n());
                (rotations, estimates)
            }
            None => (Vec::new(), self.list_custom_estimates()),
        };
        let groups = self.groups.iter().zip(estimates.groups);
        Ok(Fit {
            origin: None,
            rotations,
            groups: groups.map(|(summary, estimates)| GroupFit::new(Arc::clone(summary), estimates)).collect(),
            defined: estimates.defined,
            diagnostics: self.diagnostics.iter().cloned().chain(estimates.diagnostics).collect(),
            components: FitComponents::None,
            indices: OnceLock::new(),
            exact_fit: OnceLock::new(),
            unrotated: self,
        })
    }

    /// Lists theta of a user-defined model as defined parameters.
    fn list_custom_estimates(&self) -> Estimates {
        let parameters = self.prepared.as_ref().map_or_default(|prepared| prepared.model.parameters());
        let defined = parameters.iter().zip(self.theta()).enumerate().map(|(index, (parameter, &value))| {
            let error = self.covariance.as_ref().map(|covariance| covariance.select(&[index])[0].sqrt());
            ParameterEstimate {
                term: Term::new(&parameter.name, Op::Defined, ""),
                label: None,
                free: true,
                estimate: Estimate::new(value, error),
                standardised: None,
            }
        });
        let groups = self.groups.iter().map(|_| GroupEstimates::default()).collect();
        Estimates { groups, defined: defined.collect(), diagnostics: Vec::new() }
    }
}

impl Fit {
    /// Fits the model of `workspace` to `selection`, with standard errors and rotation.
    pub(crate) fn new(workspace: &mut Workspace, selection: &Arc<SampleSet>) -> Result<Self> {
        UnrotatedFit::estimate(workspace, selection, true)?.rotate()
    }
}
