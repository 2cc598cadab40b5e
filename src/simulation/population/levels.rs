//! Populations of two levels. Their items are the within and between parts of the data columns.

use nalgebra::DMatrix;

use super::Population;
use crate::base::error::{Error, Result};
use crate::data::Data;
use crate::data::sample::ClusteredRows;
use crate::moments::{Layout, LevelColumns};
use crate::numeric::matrix::column;

/// The name of the column of cluster numbers in drawn data.
pub(crate) const CLUSTER_COLUMN: &str = "cluster";

impl Population {
    /// Whether the population came from a model with `level:` sections. The [`names`](Self::names) of level 2 then end
    /// in `.l2`, and a drawn column is the sum of its parts.
    pub fn has_levels(&self) -> bool {
        self.has_levels
    }

    /// Sets the numbers of rows in successive clusters of a two-level population. The list repeats until a sample has
    /// its rows, so the last cluster can be smaller. Drawn data have a column `cluster`.
    ///
    /// ```
    /// use esem::simulation::Population;
    ///
    /// let spec = "level: 1; f =~ 0.8*y1 + 0.7*y2; level: 2; f =~ 0.4*y1 + 0.3*y2; y1 ~~ 0.1*y1; y2 ~~ 0.1*y2".parse()?;
    /// let data = Population::from_spec(&spec)?.with_cluster_sizes([5, 15])?.draw(200, 1)?;
    /// assert_eq!(data.names(), ["y1", "y2", "cluster"]);
    /// assert_eq!(data.grouping("cluster")?.labels.len(), 20);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the population has one level, or `sizes` is empty or contains 0.
    pub fn with_cluster_sizes(self, sizes: impl Into<Vec<usize>>) -> Result<Self> {
        let cluster_sizes = sizes.into();
        if !self.has_levels {
            return Err(Error::argument("cluster_size", "it requires a population with `level:` sections"));
        }
        if cluster_sizes.is_empty() || cluster_sizes.contains(&0) {
            return Err(Error::argument(
                "cluster_size",
                format!("expected sizes of at least 1, got {cluster_sizes:?}"),
            ));
        }
        Ok(Self { cluster_sizes, ..self })
    }

    /// Rejects a two-level population without cluster sizes.
    pub(super) fn validate_cluster_sizes(&self) -> Result<()> {
        if self.has_levels && self.cluster_sizes.is_empty() {
            return Err(Error::argument("cluster_size", "a population with `level:` sections requires it"));
        }
        Ok(())
    }

    /// The sizes of successive clusters. It is empty for a population of one level.
    pub(crate) fn cluster_sizes(&self) -> &[usize] {
        &self.cluster_sizes
    }

    /// Concatenates the groups' independent draws of all parts into one data set of clusters.
    pub(super) fn concatenate_clusters(&self, groups: &[DMatrix<f64>]) -> Result<Data> {
        let level_columns = LevelColumns::new(&Layout::from_levels(self.names().to_vec(), 0));
        let mut columns = vec![Vec::new(); level_columns.names.len()];
        let mut cluster_numbers = Vec::new();
        let mut cluster_count = 0.0;
        for parts in groups {
            let rows = combine_level_parts(parts, &level_columns, &self.cluster_sizes);
            for (values, row) in columns.iter_mut().zip(rows.values.row_iter()) {
                values.extend(row.iter().copied());
            }
            for cluster in rows.clusters() {
                cluster_count += 1.0;
                cluster_numbers.extend(std::iter::repeat_n(cluster_count, cluster.len()));
            }
        }
        let names = level_columns.names.iter().map(String::as_str);
        Data::from_columns(names.zip(columns).chain([(CLUSTER_COLUMN, cluster_numbers)]))
    }
}

/// Adds each row's within parts to the between parts of its cluster's first row. `parts` has a column for each variable
/// of the layout of `columns`, and `cluster_sizes` repeats.
pub(crate) fn combine_level_parts(
    parts: &DMatrix<f64>,
    columns: &LevelColumns,
    cluster_sizes: &[usize],
) -> ClusteredRows {
    let row_count = parts.nrows();
    let mut values = DMatrix::zeros(columns.names.len(), row_count);
    for (index, &variable) in columns.within.iter().enumerate() {
        values.row_mut(index).copy_from_slice(column(parts, variable));
    }
    let mut sizes = Vec::new();
    let mut first = 0;
    for &size in cluster_sizes.iter().cycle() {
        let size = size.min(row_count - first);
        if size == 0 {
            break;
        }
        for &(index, variable) in &columns.between {
            values.view_mut((index, first), (1, size)).add_scalar_mut(parts[(first, variable)]);
        }
        sizes.push(size);
        first += size;
    }
    ClusteredRows::new(values, sizes)
}
