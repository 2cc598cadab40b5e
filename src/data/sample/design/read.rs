//! Reads and validates the columns of a sampling design.

use std::collections::HashMap;
use std::sync::Arc;

use super::frame::{SamplingFrame, renumber_keys};
use super::{CaseDesign, gather};
use crate::base::error::{Error, ReadError, Result, SampleError};
use crate::base::text::{format_group_suffix, normalize_text, truncate_text};
use crate::data::{Data, Grouping};
use crate::moments::Layout;

/// The largest ratio of two weights of a group. Beyond it, the smaller one is lost in the rounding of their sum.
const MAX_WEIGHT_RATIO: f64 = 1e15;

/// The names of the columns that hold the sampling design.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct DesignColumns<'a> {
    pub weights: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub strata: Option<&'a str>,
    /// Whether the rows are analysed unweighted although their file declares a weight variable.
    pub ignores_declared_weights: bool,
}

impl<'a> DesignColumns<'a> {
    /// Returns the identifier and the column of each option that is set.
    pub fn iter(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let options = [("weights", self.weights), ("cluster", self.cluster), ("strata", self.strata)];
        options.into_iter().filter_map(|(option, column)| Some((option, column?)))
    }

    /// Whether any column is named.
    pub fn is_specified(self) -> bool {
        self.iter().next().is_some()
    }

    /// Whether clusters or strata are named.
    pub fn has_frame(self) -> bool {
        self.cluster.is_some() || self.strata.is_some()
    }

    /// Rejects a design of summary statistics, and a weight variable that the file declares and no option addresses.
    pub(in crate::data::sample) fn validate(self, data: &Data) -> Result<()> {
        if self.is_specified() && data.summaries().is_some() {
            return Err(SampleError::RawDataNeeded { purpose: "a sampling design".into() }.into());
        }
        match data.weight_column() {
            Some(column) if self.weights.is_none() && !self.ignores_declared_weights => {
                Err(ReadError::DeclaredWeight { column: column.to_owned() }.into())
            }
            _ => Ok(()),
        }
    }
}

/// The values of the design's columns in every row of a table.
pub(in crate::data::sample) struct DesignTable<'a> {
    data: &'a Data,
    columns: DesignColumns<'a>,
    /// Empty without weights.
    weights: &'a [f64],
    clusters: Option<Grouping>,
    strata: Option<Grouping>,
}

impl<'a> DesignTable<'a> {
    /// Reads `columns`, none of which may be a variable of `layout`. Returns `None` if no column is named.
    pub fn read(data: &'a Data, columns: DesignColumns<'a>, layout: &Layout) -> Result<Option<Self>> {
        for (option, column) in columns.iter() {
            if layout.column_names().any(|name| normalize_text(name) == normalize_text(column)) {
                let message =
                    format!("`{column}` is a variable of the model; name a column that the model does not use");
                return Err(Error::argument(option, message));
            }
        }
        let read_labels = |column: Option<&str>| column.map(|column| data.grouping(column)).transpose();
        let table = Self {
            data,
            columns,
            weights: columns.weights.map(|column| data.numeric(column)).transpose()?.unwrap_or_default(),
            clusters: read_labels(columns.cluster)?,
            strata: read_labels(columns.strata)?,
        };
        Ok(columns.is_specified().then_some(table))
    }

    /// Removes the rows of weight 0 from the groups with these `labels`, and returns their number.
    pub fn drop_zero_weights(&self, source_rows: &mut [Vec<usize>], labels: &[Option<String>]) -> Result<usize> {
        let mut count = 0;
        for (rows, label) in source_rows.iter_mut().zip(labels).filter(|(rows, _)| !rows.is_empty()) {
            count += rows.extract_if(.., |row| self.weights.get(*row) == Some(&0.0)).count();
            if rows.is_empty() {
                let message = format!("every row{} has the weight 0, so none is left", format_group_suffix(label));
                return Err(Error::argument("weights", message));
            }
        }
        Ok(count)
    }

    /// Returns the design of each group, whose cases are the `source_rows` of the table.
    pub fn assign(&self, source_rows: &[Vec<usize>], labels: &[Option<String>]) -> Result<Vec<CaseDesign>> {
        let mut frame = None;
        let mut group_clusters = vec![Vec::new(); source_rows.len()];
        if self.columns.has_frame() {
            frame = Some(Arc::new(self.build_frame(source_rows, &mut group_clusters)?));
        }
        let mut designs = Vec::new();
        for ((rows, clusters), label) in source_rows.iter().zip(group_clusters).zip(labels) {
            if clusters.len() > 1 && clusters.iter().all(|&cluster| cluster == clusters[0]) {
                let message = format!(
                    "all rows{} are in one cluster, so their sampling variance is unknown; each group needs at least 2",
                    format_group_suffix(label)
                );
                return Err(Error::argument("cluster", message));
            }
            designs.push(CaseDesign::new(self.select_weights(rows)?, clusters, frame.clone()));
        }
        Ok(designs)
    }

    fn select_weights(&self, rows: &[usize]) -> Result<Vec<f64>> {
        let weights = gather(self.weights, rows);
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        for (&row, &weight) in rows.iter().zip(&weights) {
            let reason = if weight.is_nan() {
                "the weight is missing; specify one, or 0 to leave the row out".to_owned()
            } else if weight < 0.0 {
                format!("the weight {weight} is negative; specify a positive one, or 0 to leave the row out")
            } else if weight < max_weight / MAX_WEIGHT_RATIO {
                format!("the weight {weight:e} is negligible beside {max_weight:e}; correct one, or set it to 0")
            } else {
                continue;
            };
            return Err(self.create_cell_error("weights", row, &reason));
        }
        Ok(weights)
    }

    /// Numbers the clusters and strata of `source_rows`, and appends each case's cluster to `group_clusters`.
    fn build_frame(&self, source_rows: &[Vec<usize>], group_clusters: &mut [Vec<usize>]) -> Result<SamplingFrame> {
        let get_label = |option: &'static str, grouping: &Grouping, row: usize| {
            let reason = "the label is missing; specify one, or remove the row";
            grouping.rows[row].ok_or_else(|| self.create_cell_error(option, row, reason))
        };
        // Surveys often number their clusters within strata, so a cluster is a pair of labels.
        let mut cluster_indices = HashMap::new();
        let mut stratum_labels = Vec::new();
        for (rows, clusters) in source_rows.iter().zip(group_clusters.iter_mut()) {
            for &row in rows {
                let stratum = self.strata.as_ref().map_or(Ok(0), |strata| get_label("strata", strata, row))?;
                let mut index = stratum_labels.len();
                if let Some(labels) = &self.clusters {
                    index = *cluster_indices.entry((stratum, get_label("cluster", labels, row)?)).or_insert(index);
                }
                if index == stratum_labels.len() {
                    stratum_labels.push(stratum);
                }
                clusters.push(index);
            }
        }
        let label_count = self.strata.as_ref().map_or(1, |strata| strata.labels.len());
        let (strata, labels) = renumber_keys(&stratum_labels, label_count);
        let frame = SamplingFrame::new(self.clusters.is_some(), strata, group_clusters);
        if let (Some(strata), Some(index)) = (&self.strata, frame.stratum_sizes.iter().position(|&size| size == 1)) {
            let message = format!(
                "the stratum `{}` has only one {}, so its sampling variance is unknown; merge it with a similar stratum",
                truncate_text(&strata.labels[labels[index]]),
                if frame.has_clusters { "cluster" } else { "row" }
            );
            return Err(Error::argument("strata", message));
        }
        Ok(frame)
    }

    fn create_cell_error(&self, option: &'static str, row: usize, reason: &str) -> Error {
        let column = self.columns.iter().find(|&(name, _)| name == option).map_or("", |(_, column)| column);
        Error::argument(option, format!("{}, column `{column}`: {reason}", self.data.locate_row(row)))
    }
}
