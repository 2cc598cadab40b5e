//! Validation that clustered rows determine a covariance matrix at each level.

use nalgebra::DMatrix;

use super::rows::{ClusteredRows, compute_observed_mean};
use crate::base::error::{Error, Result, SampleError};
use crate::base::text::format_group_suffix;
use crate::data::sample::build::VALID_SCALES;
use crate::data::sample::columns::ColumnStatistics;
use crate::data::sample::definiteness::{Definiteness, diagnose_covariance};
use crate::moments::{LevelColumns, LevelMoments};

/// Cluster means count as equal if their variance is below this fraction of that which sampling alone causes.
const MIN_RELATIVE_MEAN_VARIANCE: f64 = 1e-4;
/// A variable is constant within clusters if its deviations are below this fraction of its range.
const MIN_RELATIVE_DEVIATION: f64 = 1e-10;

/// Rejects too few clusters, and variables that do not vary at a level that names them.
pub(super) fn validate_rows(rows: &ClusteredRows, columns: &LevelColumns, group: &Option<String>) -> Result<()> {
    let suffix = format_group_suffix(group);
    let create_error = |message: String| Err(Error::argument("cluster", message));
    let cluster_count = rows.cluster_count();
    let row_count = rows.values.ncols();
    if cluster_count <= columns.between.len() {
        return create_error(format!(
            "level 2 has {} variables, which requires more clusters than that, but the data{suffix} have \
             {cluster_count}; use fewer variables at level 2",
            columns.between.len()
        ));
    }
    if row_count == cluster_count {
        return create_error(format!(
            "every cluster{suffix} has one row, so the levels cannot be separated; check the column of the clusters"
        ));
    }
    let means = rows.compute_cluster_means();
    let values = rows.values.transpose();
    for (i, (name, statistics)) in columns.names.iter().zip(ColumnStatistics::from_columns(&values)).enumerate() {
        let range = statistics.max - statistics.min;
        if statistics.observed_count == 0 {
            return Err(SampleError::NoValues { items: vec![name.clone()], group: group.clone() }.into());
        } else if range.is_finite() && statistics.is_constant() {
            return Err(SampleError::Constant { items: vec![name.clone()], group: group.clone() }.into());
        } else if !VALID_SCALES.contains(&range) {
            return Err(SampleError::ExtremeScale { item: name.clone(), group: group.clone() }.into());
        } else if i >= columns.within.len() {
            continue;
        }
        let mut within_squares = 0.0;
        for (index, cluster) in rows.clusters().enumerate() {
            let deviations = cluster.map(|row| values[(row, i)] - means[(i, index)]);
            within_squares += deviations.filter(|deviation| !deviation.is_nan()).map(|d| d * d).sum::<f64>();
        }
        if within_squares.sqrt() <= MIN_RELATIVE_DEVIATION * range {
            return create_error(format!("{name} is constant in every cluster{suffix}; name it at level 2 only"));
        }
        let centre = compute_observed_mean(means.row(i).iter());
        let mean_variance = compute_observed_mean(means.row(i).map(|mean| (mean - centre).powi(2)).iter());
        let sampling_variance = within_squares * cluster_count as f64 / (row_count as f64).powi(2);
        if columns.is_between(i) && mean_variance < MIN_RELATIVE_MEAN_VARIANCE * sampling_variance {
            return create_error(format!(
                "{name} has the same mean in every cluster{suffix}, as after centring; name it at level 1 only"
            ));
        }
    }
    Ok(())
}

/// Rejects `pairs` of columns without a joint row, whose saturated covariance would be undetermined.
pub(super) fn reject_unobserved_pairs(
    pairs: &[(usize, usize)],
    columns: &LevelColumns,
    group: &Option<String>,
) -> Result<()> {
    let Some(&(i, j)) = pairs.first() else { return Ok(()) };
    let message = format!(
        "no row{} has both {} and {}, which is not supported with two levels; omit one of them",
        format_group_suffix(group),
        columns.names[j],
        columns.names[i]
    );
    Err(Error::argument("missing", message))
}

/// Rejects variables that are linearly dependent at either level.
pub(super) fn validate_start(start: &LevelMoments, columns: &LevelColumns, group: &Option<String>) -> Result<()> {
    let validate_block = |covariance: &DMatrix<f64>, indices: Vec<usize>| {
        let block = covariance.select_rows(&indices).select_columns(&indices);
        if indices.is_empty() || Definiteness::from_covariance(&block).log_determinant().is_some() {
            return Ok(());
        }
        let names: Vec<String> = indices.iter().map(|&i| columns.names[i].clone()).collect();
        Err(Error::from(diagnose_covariance(&block, &names, group.clone())))
    };
    validate_block(&start.within, (0..columns.within.len()).collect())?;
    validate_block(&start.between, columns.between.iter().map(|&(column, _)| column).collect())
}
