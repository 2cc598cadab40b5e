//! The model's own part of a fit whose moments have a border of auxiliary variables.

use std::sync::Arc;

use super::{Fit, FitComponents};
use crate::analysis::UnrotatedFit;
use crate::analysis::unrotated::{GroupSummary, RowSummary};
use crate::base::error::Result;
use crate::data::sample::Sample;
use crate::model::parameter_table::{ParameterTable, Solution};
use crate::model::{Border, diagnose_parameter_table};
use crate::moments::{FitStatistics, GroupStatistics};

impl Fit {
    /// The names of the [auxiliary variables](crate::Analysis::auxiliary).
    pub fn auxiliary_variables(&self) -> &[String] {
        &self.settings().auxiliary
    }

    /// The fit that has the auxiliary variables among its variables, if there are any, and their indices in it.
    pub(crate) fn bordered(&self) -> Option<(&Self, Border)> {
        let FitComponents::Bordered(bordered) = &self.components else { return None };
        Some((bordered, Border::new(self.layout(), bordered.layout())))
    }

    /// Returns the fit of the model `table` within `bordered`, whose further variables are `auxiliary`. The tests, the
    /// log-likelihoods and the number of free parameters remain those of `bordered`.
    pub(in crate::analysis) fn from_bordered(
        bordered: UnrotatedFit,
        table: &Arc<ParameterTable>,
        auxiliary: &[String],
    ) -> Result<Self> {
        let solution = bordered.solution()?;
        let border = Border::new(&table.layouts[0], &solution.table.layouts[0]);
        let parameter_count = table.parameters.len();
        let mut groups = Vec::new();
        let mut summaries = Vec::new();
        for ((group, summary), layout) in bordered.statistics.groups.iter().zip(&bordered.groups).zip(&table.layouts) {
            let moments = border.remove_from_moments(&group.sample);
            let implied = border.remove_from_moments(&group.implied);
            summaries.push(Arc::new(GroupSummary {
                label: summary.label.clone(),
                coverage: summary.coverage.clone(),
                had_rows: true,
                ..GroupSummary::new(&Sample::from_moments(layout.clone(), moments.clone(), group.n)?, &implied)
            }));
            groups.push(GroupStatistics { layout: layout.clone(), sample: moments, implied, ..group.clone() });
        }

        let mut unrotated = UnrotatedFit {
            groups: summaries,
            statistics: FitStatistics { groups, ..bordered.statistics.clone() },
            solution: Some(Solution {
                table: Arc::clone(table),
                theta: solution.theta[..parameter_count].to_vec(),
                covariates: solution.covariates.clone(),
            }),
            covariance: bordered.covariance.as_ref().map(|covariance| covariance.select_leading(parameter_count)),
            row_summary: RowSummary { design: bordered.sampling_design(), ..RowSummary::default() },
            prepared: None,
            ..bordered.clone()
        };
        unrotated.settings.auxiliary = auxiliary.to_vec();
        let options = &bordered.settings.model;
        let bordered_table_diagnostics = diagnose_parameter_table(&solution.table, options);
        unrotated.diagnostics.retain(|diagnostic| !bordered_table_diagnostics.contains(diagnostic));
        unrotated.diagnostics.extend(diagnose_parameter_table(table, options));
        let fit = unrotated.rotate()?;
        let components = FitComponents::Bordered(Arc::new(bordered.apply_rotations(fit.rotations.clone())?));
        Ok(Self { components, ..fit })
    }
}
