//! Construction and validation of a [`Sample`] from screened cases or from moments.

use std::ops::RangeInclusive;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::columns::{ColumnStatistics, compute_complete_moments};
use super::definiteness::{Definiteness, diagnose_covariance, find_dependent_items, require_rows};
use super::incomplete::{MissingPatterns, compute_coverage, estimate_saturated_model};
use super::ordinal::{Imputation, OrdinalFailure, OrdinalMoments};
use super::screen::ScreenedCases;
use super::uninformative::find_uninformative_pairs;
use super::{Cases, ImputationCovariance, Missing, RawData, Sample, SampleKind, SampleOptions, categories};
use crate::base::error::{Error, Result, SampleError};
use crate::base::limits;
use crate::moments::{FitStatistics, GroupStatistics, Layout, Moments};
use crate::numeric::matrix::{column, copy_trailing_block};

/// The ranges and standard deviations for which products of fourth moments neither overflow nor underflow.
pub(super) const VALID_SCALES: RangeInclusive<f64> = 1e-30..=1e30;

impl Sample {
    /// Restores the sample of `group` in a loaded fit. It has no cases, but has the options to build samples from
    /// cases.
    pub(crate) fn restore(
        statistics: &FitStatistics,
        group: &GroupStatistics,
        label: Option<&str>,
        categories: &[Vec<f64>],
        missing: Missing,
    ) -> Result<Self> {
        let options = SampleOptions {
            label: label.map(str::to_owned),
            categories: if group.layout.is_ordinal() { categories.to_vec() } else { Vec::new() },
            missing: Some(missing),
            family: statistics.family,
            convention: statistics.convention,
            ..SampleOptions::default()
        };
        Self::from_moments_and_options(group.layout.clone(), group.sample.clone(), group.n, options)
    }

    pub(super) fn from_moments_and_options(
        layout: Layout,
        moments: Moments,
        n: usize,
        options: SampleOptions,
    ) -> Result<Self> {
        validate_moments(&layout, &moments, &options.label)?;
        require_rows(n, layout.variables().len(), 2, &options.label)?;
        Self::assemble(layout, n, moments, options, None)
    }

    pub(super) fn from_screened(screened: ScreenedCases, layout: Layout, options: SampleOptions) -> Result<Self> {
        let (n, p) = screened.cases.rows().shape();
        let incomplete_items = screened.list_incomplete_items(&layout);
        let requires_inverse = options.requires_definite || !incomplete_items.is_empty();
        let min_row_count = if requires_inverse && !layout.is_ordinal() { p + 1 } else { 2 };
        require_rows(n, p, min_row_count, &options.label)?;
        validate_ranges(&screened, &layout, &options.label)?;

        let ScreenedCases { cases, column_statistics, .. } = screened;
        let rows = cases.rows();
        let mut coverage = None;
        let mut unobserved = Vec::new();
        let mut uninformative = Vec::new();
        if !incomplete_items.is_empty() {
            coverage = Some(compute_coverage(rows, layout.variables(), &mut unobserved));
            uninformative = find_uninformative_pairs(rows, &layout);
        }
        unobserved.extend(uninformative.iter().map(|&(pair, _)| pair));
        unobserved.sort_unstable_by_key(|&(i, j)| (j, i));
        let layout = layout.with_unobserved_pairs(unobserved);
        let (moments, kind) = if layout.is_ordinal() {
            let (codes, estimates, between) = estimate_ordinal_moments(&cases, &column_statistics, &layout, &options)?;
            (estimates.moments().clone(), SampleKind::Ordinal { codes, estimates, between })
        } else if incomplete_items.is_empty() {
            estimate_complete_moments(&cases, &column_statistics, &layout, &options)
        } else if layout.has_means() {
            estimate_incomplete_moments(&cases, &column_statistics, &layout, &options, !uninformative.is_empty())?
        } else {
            return Err(Error::argument("means", "data with missing values require a mean structure; enable it"));
        };
        Self::assemble(layout, n, moments, options, Some(Arc::new(RawData::new(cases, coverage, kind))))
    }

    pub(super) fn assemble(
        layout: Layout,
        n: usize,
        moments: Moments,
        mut options: SampleOptions,
        raw: Option<Arc<RawData>>,
    ) -> Result<Self> {
        // No estimator inverts polychoric correlations.
        options.requires_definite &= !layout.is_ordinal();
        let sample = Self {
            definiteness: Definiteness::from_covariance(&moments.covariance),
            layout,
            n,
            moments,
            options,
            raw,
            two_level: None,
        };
        if sample.options.requires_definite {
            sample.require_definite()?;
        } else if let count @ 1.. = sample.layout.fixed_covariates() {
            let names = &sample.layout.variables()[sample.layout.variables().len() - count..];
            validate_covariates(&copy_trailing_block(&sample.moments.covariance, count), names, &sample.options)?;
        }
        Ok(sample)
    }
}

fn estimate_complete_moments(
    cases: &Cases,
    column_statistics: &[ColumnStatistics],
    layout: &Layout,
    options: &SampleOptions,
) -> (Moments, SampleKind) {
    let n = cases.count();
    let estimates = compute_complete_moments(cases.rows(), cases.weights(), column_statistics);
    let rescaling = n as f64 / options.convention.multiplier(options.family, n);
    let mut moments = Moments::from_covariance(&estimates.covariance * rescaling);
    if layout.has_means() {
        moments.means = estimates.means.clone();
    }
    (moments, SampleKind::Complete(estimates))
}

fn estimate_incomplete_moments(
    cases: &Cases,
    column_statistics: &[ColumnStatistics],
    layout: &Layout,
    options: &SampleOptions,
    has_constant_pairs: bool,
) -> Result<(Moments, SampleKind)> {
    let rows = cases.rows();
    let centre = column_statistics.iter().map(|statistics| statistics.mean).collect();
    let patterns = MissingPatterns::new(rows, cases.weights(), centre);
    let saturated = estimate_saturated_model(&patterns, layout.unobserved_pairs(), has_constant_pairs);
    if let Some(items) = saturated.singular_covariance.as_ref().and_then(find_dependent_items) {
        // No more rows than items are always linearly dependent, so they are no evidence about the items.
        let joint_row_count =
            (0..rows.nrows()).filter(|&row| items.iter().all(|&j| !column(rows, j)[row].is_nan())).count();
        if joint_row_count > items.len() && !items.is_empty() {
            let items = items.into_iter().map(|j| layout.variables()[j].clone()).collect();
            return Err(SampleError::LinearlyDependent { items, group: options.label.clone() }.into());
        }
    }
    Ok((
        saturated.moments,
        SampleKind::Incomplete { patterns, deviance: saturated.deviance, converged: saturated.converged },
    ))
}

/// Returns the fields of [`SampleKind::Ordinal`].
pub(super) fn estimate_ordinal_moments(
    cases: &Cases,
    column_statistics: &[ColumnStatistics],
    layout: &Layout,
    options: &SampleOptions,
) -> Result<(DMatrix<f64>, OrdinalMoments, Option<ImputationCovariance>)> {
    let rows = cases.rows();
    if !layout.conditioned_on().is_empty() {
        let covariates =
            compute_complete_moments(rows, cases.weights(), &column_statistics[layout.variables().len()..]);
        validate_covariates(&covariates.covariance, layout.conditioned_on(), options)?;
    }
    let codes = categories::encode_categories(rows, layout, options)?;
    let convert_failure = |failure| convert_ordinal_failure(failure, layout, options);
    let has_missing_values = column_statistics.iter().any(|statistics| statistics.observed_count < rows.nrows());
    let (codes, mut estimates, between) = if has_missing_values && options.missing == Some(Missing::Impute) {
        let imputation =
            Imputation::run(layout, &codes, options.seed, options.chain_length).map_err(convert_failure)?;
        (
            imputation.completed_codes,
            imputation.estimates,
            Some(ImputationCovariance::Estimated(Arc::new(imputation.between))),
        )
    } else {
        let estimates = OrdinalMoments::estimate(layout, &codes, cases.weights()).map_err(convert_failure)?;
        (codes, estimates, None)
    };
    estimates.fill_unobserved_pairs(layout, rows.nrows());
    Ok((codes, estimates, between))
}

/// Replaces the indices in `failure` by the names of the variables.
fn convert_ordinal_failure(failure: OrdinalFailure, layout: &Layout, options: &SampleOptions) -> SampleError {
    let items = layout.variables();
    let covariates = layout.conditioned_on();
    let group = options.label.clone();
    match failure {
        OrdinalFailure::OutOfRange { variable } => SampleError::ExtremeScale { item: items[variable].clone(), group },
        OrdinalFailure::IncompleteCovariate { covariate } => {
            SampleError::ExtremeScale { item: covariates[covariate].clone(), group }
        }
        OrdinalFailure::EmptyCategory { variable, category } => {
            let value = options.categories.get(variable).map_or(category as f64, |values| values[category]);
            SampleError::EmptyCategory { item: items[variable].clone(), value, group }
        }
        OrdinalFailure::NoVariance { variable } => {
            SampleError::LinearlyDependent { items: [&items[variable..=variable], covariates].concat(), group }
        }
        OrdinalFailure::CollinearCovariate { variable, covariate } => SampleError::CollinearCovariate {
            item: items[variable].clone(),
            covariate: covariates[covariate].clone(),
            group,
        },
        OrdinalFailure::Separation { variable, covariate } => {
            SampleError::Separation { item: items[variable].clone(), covariate: covariates[covariate].clone(), group }
        }
    }
}

/// Rejects linearly dependent covariates. Every estimator regresses on them, even one that accepts singular items.
fn validate_covariates(covariance: &DMatrix<f64>, names: &[String], options: &SampleOptions) -> Result<()> {
    match Definiteness::from_covariance(covariance).log_determinant() {
        Some(_) => Ok(()),
        None => Err(diagnose_covariance(covariance, names, options.label.clone()).into()),
    }
}

/// Rejects columns that are constant, or whose range is outside [`VALID_SCALES`].
fn validate_ranges(screened: &ScreenedCases, layout: &Layout, group: &Option<String>) -> Result<()> {
    let extreme_items = screened.list_items_where(layout, |statistics| {
        let spread = statistics.max - statistics.min;
        statistics.observed_count > 0
            && (!spread.is_finite() || !(statistics.is_constant() || VALID_SCALES.contains(&spread)))
    });
    if let Some(item) = extreme_items.into_iter().next() {
        return Err(SampleError::ExtremeScale { item, group: group.clone() }.into());
    }
    let items = screened.list_items_where(layout, ColumnStatistics::is_constant);
    if items.is_empty() { Ok(()) } else { Err(SampleError::Constant { items, group: group.clone() }.into()) }
}

fn validate_moments(layout: &Layout, moments: &Moments, group: &Option<String>) -> Result<()> {
    let names = layout.variables();
    Error::check_limit("observed variables", names.len(), limits::ITEMS)?;
    if names.is_empty() {
        return Err(Error::argument("layout", "expected at least one variable"));
    }
    if !moments.has_shape(layout) {
        let message = format!(
            "expected {} to match the layout, got {}",
            Moments::zeros(layout).describe_shape(),
            moments.describe_shape()
        );
        return Err(Error::argument("moments", message));
    }
    let covariance = &moments.covariance;
    // Folds have no early exit, so they vectorise: this runs before each refit of a user-specified matrix.
    if !moments.parts().iter().all(|part| part.iter().fold(true, |finite, value| finite & value.is_finite())) {
        return Err(Error::argument("moments", "every moment must be a finite number"));
    }
    if covariance.diagonal().min() <= 0.0 {
        return Err(diagnose_covariance(covariance, names, group.clone()).into());
    }
    let standard_deviations: Vec<f64> = covariance.diagonal().iter().map(|variance| variance.sqrt()).collect();
    for (j, name) in names.iter().enumerate() {
        let entries = column(covariance, j);
        let is_huge = entries.iter().fold(false, |any, entry| any | (entry.abs() > VALID_SCALES.end().powi(2)));
        if is_huge || !VALID_SCALES.contains(&standard_deviations[j]) {
            return Err(SampleError::ExtremeScale { item: name.clone(), group: group.clone() }.into());
        }
        let transposed_entries = covariance.as_slice()[j..].iter().step_by(names.len());
        let mut pairs = entries[..j].iter().zip(transposed_entries).zip(&standard_deviations);
        if let Some(i) = pairs.position(|((a, b), deviation)| (a - b).abs() > 1e-8 * standard_deviations[j] * deviation)
        {
            let message = format!("the two covariances of {} and {name} differ; make the matrix symmetric", names[i]);
            return Err(Error::argument("moments", message));
        }
    }
    Ok(())
}
