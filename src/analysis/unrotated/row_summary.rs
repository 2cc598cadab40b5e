//! The results of a fit that require the raw data: marginal distributions and tails (`SampleShape`), the studentised
//! test statistic and residual standard errors. Each is computed on first use, and a saved fit stores them.

use std::sync::OnceLock;

use super::{ResidualAnalysis, StandardisedResiduals, UnrotatedFit};
use crate::analysis::Workspace;
use crate::data::sample::{SampleShape, SamplingDesign};
use crate::estimation::inference::{Correction, compute_cluster_statistic, compute_studentised_statistic};
use crate::moments::GroupStatistics;
use crate::moments::exact_fit::StudentisedStatistic;

#[derive(Clone, Default)]
pub(crate) struct RowSummary {
    /// Set with the fit, if the rows are a complex sample.
    pub design: Option<SamplingDesign>,
    /// One element per group.
    pub shapes: OnceLock<Option<Vec<SampleShape>>>,
    pub studentised: OnceLock<Option<StudentisedStatistic>>,
    pub residuals: OnceLock<Option<ResidualAnalysis>>,
}

impl RowSummary {
    /// Whether the shapes agree with `groups`, which a corrupt file may violate.
    pub fn is_consistent(&self, groups: &[GroupStatistics]) -> bool {
        let are_shapes_valid = self.shapes.get().and_then(Option::as_ref).is_none_or(|shapes| {
            shapes.len() == groups.len()
                && shapes.iter().zip(groups).all(|(shape, group)| shape.is_consistent(&group.layout, group.n))
        });
        let are_residuals_valid = self.residuals.get().and_then(Option::as_ref).is_none_or(|analysis| {
            let has_shape = |(residuals, group): (&StandardisedResiduals, &GroupStatistics)| {
                [&residuals.values, &residuals.standard_errors].into_iter().all(|matrix| {
                    matrix.is_consistent() && matrix.rows == group.layout.variables() && matrix.columns == matrix.rows
                })
            };
            analysis.groups.len() == groups.len() && analysis.groups.iter().zip(groups).all(has_shape)
        });
        are_shapes_valid && are_residuals_valid
    }
}

impl UnrotatedFit {
    pub fn sampling_design(&self) -> Option<SamplingDesign> {
        self.row_summary.design
    }

    /// Returns the shape of each group's rows, if the fit converged and its data were rows.
    pub fn get_sample_shapes(&self) -> Option<&[SampleShape]> {
        let compute = || {
            let groups = self.prepared.as_ref()?.samples().iter().zip(&self.statistics()?.groups);
            groups.map(|(sample, group)| SampleShape::from_sample(sample, &group.implied)).collect()
        };
        self.row_summary.shapes.get_or_init(compute).as_deref()
    }

    /// Returns the studentised statistic of a complex sample, or of continuous rows unless the estimator assumes normality.
    pub fn get_studentised_statistic(&self) -> Option<StudentisedStatistic> {
        let compute = || {
            let prepared = self.prepared.as_ref()?;
            let analysis = prepared.analysis();
            let is_normal_theory =
                analysis.correction() == Correction::None && !analysis.create_estimator().info().needs_rows;
            let has_design = self.sampling_design().is_some();
            let is_continuous = prepared.samples()[0].row_moments().is_some();
            if self.statistics()?.test.df == 0 || is_normal_theory || !(is_continuous || has_design) {
                return None;
            }
            let Workspace { mut fitter, mut discrepancy, .. } = self.workspace_at_estimates().ok()?;
            if has_design {
                return compute_cluster_statistic(&mut fitter, &mut discrepancy, prepared.samples());
            }
            compute_studentised_statistic(&mut fitter, prepared.samples(), prepared.is_unrestricted_efa())
        };
        *self.row_summary.studentised.get_or_init(compute)
    }

    /// Computes every result of the [`RowSummary`], before the fit is saved.
    pub fn complete_row_summary(&self) {
        self.get_sample_shapes();
        self.get_studentised_statistic();
        self.get_residual_analysis();
    }
}
