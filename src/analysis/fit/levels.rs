//! The results of a two-level fit by level.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Fit, GroupFit};
use crate::analysis::unrotated::GroupSummary;
use crate::analysis::{ParameterEstimate, create_two_level_error, try_convert_to_correlations};
use crate::base::error::{Error, Result};
use crate::model::spec::Term;
use crate::moments::{ClusterLevel, GroupStatistics, LabelledMatrix, strip_level_suffix};

/// The proportion of one variable's variance that lies between clusters, in the saturated model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IntraclassCorrelation {
    /// The index in [`Fit::groups`].
    pub group: usize,
    /// The variable, which both levels name.
    pub variable: String,
    /// The between variance over the total variance. It is negative if the estimate of the between variance is.
    pub value: f64,
}

impl Fit {
    /// Whether the model has `level:` sections. In [`groups`](Self::groups), the names of level 2 then end in `.l2`.
    pub fn has_levels(&self) -> bool {
        self.layout().has_levels()
    }

    /// Returns each group's estimates and residuals at one level of a two-level model, under the names in its syntax.
    ///
    /// # Errors
    /// If the model has one level.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, moments::ClusterLevel};
    ///
    /// let spec = Spec::parse("level: 1; f =~ y1 + y2 + y3; level: 2; f =~ y1 + y2 + y3")?;
    /// let fit = Analysis::new(spec).cluster("class").fit(&Data::from_path("tests/data/classes.csv")?)?;
    /// let between = &fit.level(ClusterLevel::Between)?[0];
    /// assert_eq!(between.parameter("f =~ y2")?.estimate, fit.parameter("f.l2 =~ y2.l2")?.estimate);
    /// println!("{}", between.loadings());
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn level(&self, level: ClusterLevel) -> Result<Vec<GroupFit>> {
        if !self.has_levels() {
            return Err(Error::argument("level", "the model has no `level:` sections; use `groups` instead"));
        }
        let groups = self.groups.iter().zip(&self.unchecked_statistics().groups);
        Ok(groups.map(|(group, statistics)| extract_level(group, statistics, level)).collect())
    }

    /// Returns the intraclass correlation of each variable that both levels name, in each group. A model of one level
    /// has none.
    pub fn intraclass_correlations(&self) -> Vec<IntraclassCorrelation> {
        let mut rows = Vec::new();
        for (group, GroupStatistics { layout, sample, .. }) in self.unchecked_statistics().groups.iter().enumerate() {
            for (variable, value) in layout.compute_intraclass_correlations(sample) {
                rows.push(IntraclassCorrelation { group, variable: variable.to_owned(), value });
            }
        }
        rows
    }

    /// Fails if the model has two levels, which `procedure` does not support.
    pub(crate) fn require_one_level(&self, procedure: &str) -> Result<()> {
        if self.has_levels() { Err(create_two_level_error("model", procedure)) } else { Ok(()) }
    }

    /// Returns the level of a parameter of a two-level fit, and its name within that level.
    pub(crate) fn split_term(&self, term: &Term) -> (Option<ClusterLevel>, Term) {
        if !self.has_levels() {
            return (None, term.clone());
        }
        (Some(ClusterLevel::from_name(&term.lhs)), term.rename_variables(strip_level_suffix))
    }
}

fn extract_level(group: &GroupFit, statistics: &GroupStatistics, level: ClusterLevel) -> GroupFit {
    let select_level = |matrix: &LabelledMatrix| {
        let indices: Vec<usize> =
            (0..matrix.rows.len()).filter(|&i| ClusterLevel::from_name(&matrix.rows[i]) == level).collect();
        let names: Vec<String> = indices.iter().map(|&i| strip_level_suffix(&matrix.rows[i])).collect();
        LabelledMatrix::new_square(&names, matrix.values.select_rows(&indices).select_columns(&indices))
    };
    let variables = statistics.layout.list_level_variables(level);
    let select_values = |values: &[f64]| variables.iter().filter_map(|&i| values.get(i).copied()).collect();
    let [sample, implied] = [&statistics.sample, &statistics.implied].map(|moments| {
        try_convert_to_correlations(&moments.covariance.select_rows(&variables).select_columns(&variables))
    });
    let residuals = select_level(group.residuals());
    let summary = GroupSummary {
        label: group.summary.label.clone(),
        n: group.n(),
        coverage: group.summary.coverage.clone(),
        categories: vec![Vec::new(); variables.len()],
        had_rows: true,
        sample_means: select_values(group.sample_means()),
        correlation_residuals: (sample.zip(implied))
            .map(|(sample, implied)| LabelledMatrix::new_square(&residuals.rows, sample - implied)),
        residuals,
        mean_residuals: select_values(group.mean_residuals()),
    };
    let parameters = group.parameters().iter().filter(|row| ClusterLevel::from_name(&row.term.lhs) == level);
    let rename = |row: &ParameterEstimate| ParameterEstimate {
        term: row.term.rename_variables(strip_level_suffix),
        ..row.clone()
    };
    GroupFit {
        summary: Arc::new(summary),
        parameters: parameters.map(rename).collect(),
        factor_covariances: select_level(group.factor_covariances()),
    }
}
