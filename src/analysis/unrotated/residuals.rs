//! The size and the location of misfit: the unbiased SRMR, and a z-test of each standardised residual.

use super::UnrotatedFit;
use crate::analysis::{Estimate, Workspace};
use crate::estimation::inference::residuals::{
    ResidualCovariance, ResidualKind, UnbiasedIndex, linearise_fit, summarise_residuals,
};
use crate::moments::LabelledMatrix;

/// The standardised residuals of a fit with their standard errors, from
/// [`Fit::analyse_residuals`](crate::Fit::analyse_residuals).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ResidualAnalysis {
    /// The unbiased SRMR, pooled over the groups.
    pub unbiased_srmr: UnbiasedIndex,
    /// The residuals of each group, in the order of [`Fit::groups`](crate::Fit::groups).
    pub groups: Vec<StandardisedResiduals>,
}

/// One group's sample minus implied covariances, divided by the sample standard deviations.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct StandardisedResiduals {
    /// The residuals. A pair of variables that was never observed together has 0.
    pub values: LabelledMatrix,
    /// Their standard errors. A residual that the model fixes, or that is not observed, has 0.
    pub standard_errors: LabelledMatrix,
}

impl StandardisedResiduals {
    /// The residual of two variables, with its z-test. `None` if either name is not a variable of the model.
    pub fn get(&self, first: &str, second: &str) -> Option<Estimate> {
        Some(Estimate::new(self.values.get(first, second)?, self.standard_errors.get(first, second)))
    }
}

impl UnrotatedFit {
    /// Returns the residual analysis, which is computed on first use.
    pub fn get_residual_analysis(&self) -> Option<&ResidualAnalysis> {
        self.row_summary.residuals.get_or_init(|| self.compute_residual_analysis()).as_ref()
    }

    fn compute_residual_analysis(&self) -> Option<ResidualAnalysis> {
        let df = self.statistics()?.test.df;
        if self.lacks_rows_for_correction() {
            return None;
        }
        let Workspace { prepared, mut fitter, mut discrepancy, .. } = self.workspace_at_estimates().ok()?;
        let samples = prepared.samples();
        let (projection, moment_covariances) =
            linearise_fit(prepared.analysis.correction(), &mut fitter, &mut discrepancy, samples)?;
        let covariance = ResidualCovariance::new(&projection, moment_covariances);
        let summary = summarise_residuals(ResidualKind::Standardised, &covariance, samples, &fitter.implied, df)?;
        let names = samples[0].layout().variables();
        let groups = summary.groups.into_iter().map(|group| StandardisedResiduals {
            values: LabelledMatrix::new_square(names, group.values),
            standard_errors: LabelledMatrix::new_square(names, group.standard_errors),
        });
        Some(ResidualAnalysis { unbiased_srmr: summary.index, groups: groups.collect() })
    }
}
