//! Selection of a two-level model's variables from a table, into one [`Sample`] of clusters per group.

use std::borrow::Cow;

use nalgebra::DMatrix;

use super::ClusteredRows;
use crate::base::diagnostic::{Diagnostic, DropReason};
use crate::base::error::{Error, Result, SampleError};
use crate::base::limits;
use crate::data::sample::select::{GroupRows, split_groups};
use crate::data::sample::{Missing, Sample, SampleRequirements, SampleSet, value_checks};
use crate::data::{Data, Grouping};
use crate::moments::{Layout, LevelColumns};

/// Below this intraclass correlation, the between part of a variable is too small to model reliably.
const MIN_INTRACLASS_CORRELATION: f64 = 0.02;

/// Selects the columns of the variables of `request`, whose names are qualified by level, in the clusters of the
/// column `cluster`.
pub(crate) fn select_two_level_samples(data: &Data, request: &SampleRequirements, cluster: &str) -> Result<SampleSet> {
    let variables = [request.variables, request.covariates].concat();
    Error::check_limit("variables of both levels", variables.len(), limits::TWO_LEVEL_VARIABLES)?;
    let layout = Layout::from_levels(variables, request.covariates.len());
    let columns = LevelColumns::new(&layout);
    if columns.names.iter().any(|name| data.find_source_columns(name).contains(&cluster)) {
        return Err(Error::argument("cluster", format!("{cluster} labels the clusters, so the model cannot name it")));
    }
    let mut selector = RowSelector {
        data,
        values: columns.names.iter().map(|name| data.read_variable(name)).collect::<Result<_>>()?,
        is_covariate: (columns.names.iter().enumerate())
            .map(|(column, _)| is_covariate(&layout, &columns, column))
            .collect(),
        columns: &columns,
        clusters: data.grouping(cluster)?,
        missing: request.missing,
        drop_reasons: Vec::new(),
    };
    let GroupRows { labels, mut source_rows } = split_groups(data, request.group)?;
    let value_diagnostics = value_checks::validate_columns(data, &Layout::new(&columns.names), request.group)?;
    let ungrouped_count = data.rows().unwrap_or(0) - source_rows.iter().map(Vec::len).sum::<usize>();
    selector.drop_reasons.resize(ungrouped_count, DropReason::NoGroup);
    selector.validate_clusters(cluster, &source_rows)?;

    let mut samples = Vec::new();
    for (label, rows) in labels.into_iter().zip(&mut source_rows) {
        let clustered = selector.collect_clusters(rows)?;
        samples.push(Sample::from_clustered_rows(layout.clone(), clustered, label)?);
    }
    let mut diagnostics = Vec::new();
    for reason in [DropReason::NoGroup, DropReason::NothingObserved, DropReason::MissingCovariate, DropReason::Listwise]
    {
        let count = selector.drop_reasons.iter().filter(|&&other| other == reason).count();
        diagnostics.extend((count > 0).then_some(Diagnostic::RowsDropped { count, reason }));
    }
    // Two levels have no ordinal items to suggest instead.
    diagnostics
        .extend(value_diagnostics.into_iter().filter(|other| !matches!(other, Diagnostic::FewCategories { .. })));
    diagnostics.extend(samples.iter().flat_map(diagnose_saturated_model));
    Ok(SampleSet { samples, diagnostics, source_rows })
}

/// Whether `column` is a fixed covariate, which belongs to one level.
fn is_covariate(layout: &Layout, columns: &LevelColumns, column: usize) -> bool {
    let between = || columns.between.iter().find(|&&(other, _)| other == column).map(|&(_, variable)| variable);
    let variable = columns.within.get(column).copied().or_else(between);
    variable.is_some_and(|variable| variable + layout.fixed_covariates() >= layout.variables().len())
}

struct RowSelector<'a> {
    data: &'a Data,
    columns: &'a LevelColumns,
    values: Vec<Cow<'a, [f64]>>,
    is_covariate: Vec<bool>,
    clusters: Grouping,
    missing: Option<Missing>,
    /// The reason for each row that has been dropped.
    drop_reasons: Vec<DropReason>,
}

impl RowSelector<'_> {
    /// Rejects a row without a cluster, and a cluster with rows in several groups.
    fn validate_clusters(&self, column: &str, group_rows: &[Vec<usize>]) -> Result<()> {
        let mut cluster_groups = vec![None; self.clusters.labels.len()];
        for (group, rows) in group_rows.iter().enumerate() {
            for &row in rows {
                let Some(cluster) = self.clusters.rows[row] else {
                    let location = self.data.locate_row(row);
                    let message = format!("{column} is missing in {location}; specify its cluster, or remove the row");
                    return Err(Error::argument("cluster", message));
                };
                if *cluster_groups[cluster].get_or_insert(group) != group {
                    let message = format!(
                        "cluster {} has rows in several groups, but the groups of a two-level model must consist of \
                         whole clusters; use a level-1 covariate instead, or make the labels unique across groups",
                        self.clusters.labels[cluster]
                    );
                    return Err(Error::argument("group", message));
                }
            }
        }
        Ok(())
    }

    /// Returns the usable `rows` by cluster, and leaves their indices in `rows` in that order.
    fn collect_clusters(&mut self, rows: &mut Vec<usize>) -> Result<ClusteredRows> {
        let mut members = vec![Vec::new(); self.clusters.labels.len()];
        for row in rows.drain(..) {
            if let Some(cluster) = self.clusters.rows[row] {
                members[cluster].push(row);
            }
        }
        let p = self.values.len();
        let within_count = self.columns.within.len();
        let mut values = Vec::new();
        let mut sizes = Vec::new();
        for (cluster, members) in members.iter().enumerate() {
            let cluster_values = (within_count..p).map(|column| self.find_cluster_value(column, cluster, members));
            let cluster_values: Vec<f64> = cluster_values.collect::<Result<_>>()?;
            let previous_count = rows.len();
            for &row in members {
                let start = values.len();
                values.extend(self.values[..within_count].iter().map(|column| column[row]));
                values.extend_from_slice(&cluster_values);
                match self.find_drop_reason(&values[start..]) {
                    Some(reason) => {
                        self.drop_reasons.push(reason);
                        values.truncate(start);
                    }
                    None => rows.push(row),
                }
            }
            sizes.extend((rows.len() > previous_count).then_some(rows.len() - previous_count));
        }
        let clustered = ClusteredRows::new(DMatrix::from_vec(p, rows.len(), values), sizes);
        match self.missing {
            Some(Missing::Pairwise) if !clustered.is_complete() => Err(SampleError::PairwiseNeedsOrdinal.into()),
            Some(Missing::Impute) if !clustered.is_complete() => Err(SampleError::ImputationNeedsOrdinal.into()),
            _ => Ok(clustered),
        }
    }

    /// Returns the one value that a variable of level 2 alone has in the `rows` of `cluster`, or NaN if it has none.
    fn find_cluster_value(&self, column: usize, cluster: usize, rows: &[usize]) -> Result<f64> {
        let values = &self.values[column];
        let mut observed = rows.iter().copied().filter(|&row| !values[row].is_nan());
        let Some(first) = observed.next() else { return Ok(f64::NAN) };
        let Some(other) = observed.find(|&row| values[row] != values[first]) else { return Ok(values[first]) };
        let message = format!(
            "{} is named at level 2 only, but varies within cluster {}: it is {} in {} and {} in {}; correct the data, \
             or name it at both levels",
            self.columns.names[column],
            self.clusters.labels[cluster],
            values[first],
            self.data.locate_row(first),
            values[other],
            self.data.locate_row(other)
        );
        Err(Error::argument("cluster", message))
    }

    fn find_drop_reason(&self, row: &[f64]) -> Option<DropReason> {
        match row.iter().filter(|value| value.is_nan()).count() {
            0 => None,
            count if count == row.len() => Some(DropReason::NothingObserved),
            _ if self.missing == Some(Missing::Listwise) => Some(DropReason::Listwise),
            _ => {
                let lacks_covariate = row.iter().zip(&self.is_covariate).any(|(value, &flag)| flag && value.is_nan());
                lacks_covariate.then_some(DropReason::MissingCovariate)
            }
        }
    }
}

fn diagnose_saturated_model(sample: &Sample) -> Vec<Diagnostic> {
    let Some(data) = sample.two_level() else { return Vec::new() };
    let mut diagnostics = Vec::new();
    let correlations = sample.layout().compute_intraclass_correlations(sample.moments());
    let low = correlations.into_iter().filter(|&(_, correlation)| correlation < MIN_INTRACLASS_CORRELATION);
    let variables: Vec<String> = low.map(|(name, _)| name.to_owned()).collect();
    if !variables.is_empty() {
        diagnostics.push(Diagnostic::LowIntraclassCorrelation { variables, group: sample.owned_label() });
    }
    if data.is_restricted {
        diagnostics.push(Diagnostic::SingularBetweenCovariance { group: sample.owned_label() });
    }
    if !data.is_converged {
        diagnostics.push(Diagnostic::SaturatedNotConverged { group: sample.owned_label() });
    }
    diagnostics
}
