//! Selection of a model's variables from a table or covariance matrices, into one validated [`Sample`] per group.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};

use super::categories::find_categories;
use super::definiteness::to_correlations;
use super::deletion::ListwiseDeletion;
use super::design::DesignTable;
use super::imputed::select_ordinal_missing_method;
use super::ordinal::ChainLength;
use super::screen::{ScreenedCases, screen_cases};
use super::uninformative::{UninformativeCause, find_uninformative_pairs};
use super::{Cases, DesignColumns, Missing, Sample, SampleKind, SampleOptions, value_checks};
use crate::base::diagnostic::{Diagnostic, DropReason};
use crate::base::error::{Error, Result, SampleError};
use crate::base::limits;
use crate::data::{Data, Summary};
use crate::moments::{Convention, Family, Layout, Moments};
use crate::numeric::matrix::column;

/// The variables and the kind of sample that an analysis requires.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SampleRequirements<'a> {
    /// The model's observed variables, with or without the covariates.
    pub variables: &'a [String],
    /// The exogenous observed variables.
    pub covariates: &'a [String],
    /// The ordinal items. Covariates and columns outside the model are ignored.
    pub ordered: &'a [String],
    pub group: Option<&'a str>,
    pub design: DesignColumns<'a>,
    /// `None` selects a method for ordinal items by the number of missing values, and otherwise makes those an error.
    pub missing: Option<Missing>,
    /// The seed of an imputation.
    pub seed: u64,
    pub means: bool,
    pub family: Family,
    pub convention: Convention,
    pub requires_rows: bool,
    pub requires_definite: bool,
}

/// The samples of all groups, with the diagnostics about their data.
#[derive(Debug, Clone)]
pub(crate) struct SampleSet {
    pub samples: Vec<Sample>,
    pub diagnostics: Vec<Diagnostic>,
    /// For each group, the index in the data of each of the sample's rows.
    pub source_rows: Vec<Vec<usize>>,
}

/// Selects the model's variables from `data`, splits the rows into groups and validates each group.
pub(crate) fn select_samples(data: &Data, requirements: &SampleRequirements) -> Result<SampleSet> {
    let layout = requirements.create_layout()?;
    requirements.design.validate(data)?;
    if layout.is_ordinal() {
        // Every estimator of ordinal data needs Γ, so the polychorics would be computed for nothing.
        Error::check_limit("sample moments for this estimator", layout.moment_count(), limits::MOMENTS)?;
    }
    let mut selection = match data.summaries() {
        Some(summaries) => build_from_summaries(summaries, layout, requirements)?,
        None => build_from_table(data, layout, requirements)?,
    };
    selection.diagnostics.extend(selection.samples.iter().flat_map(diagnose_moments));
    Ok(selection)
}

impl SampleRequirements<'_> {
    /// Returns the layout, with a placeholder of one threshold per ordinal item until the categories are known.
    fn create_layout(&self) -> Result<Layout> {
        Error::check_limit("observed variables", self.variables.len().max(self.covariates.len()), limits::ITEMS)?;
        let items: Vec<&String> = self.variables.iter().filter(|name| !self.covariates.contains(name)).collect();
        Error::check_limit("observed variables", items.len() + self.covariates.len(), limits::ITEMS)?;
        if items.is_empty() {
            return Err(Error::argument(
                "variables",
                "the model requires an observed variable that is not a covariate",
            ));
        }
        let thresholds: Vec<usize> = items.iter().map(|item| usize::from(self.ordered.contains(item))).collect();
        Ok(if thresholds.contains(&1) {
            Layout::new(items).with_thresholds(thresholds).with_conditioning(self.covariates.to_vec())
        } else {
            Layout::new(items.into_iter().chain(self.covariates)).with_fixed(self.covariates.len())
        })
    }

    fn create_options(&self, label: Option<String>, layout: &Layout) -> SampleOptions {
        let is_continuous_least_squares = self.family != Family::Likelihood && !layout.is_ordinal();
        SampleOptions {
            label,
            categories: Vec::new(),
            missing: self.missing.filter(|&missing| !(missing == Missing::Fiml && is_continuous_least_squares)),
            seed: self.seed,
            chain_length: ChainLength::Full,
            family: self.family,
            convention: self.convention,
            requires_definite: self.requires_definite,
        }
    }
}

fn build_from_summaries(
    summaries: &[(String, Summary)],
    layout: Layout,
    requirements: &SampleRequirements,
) -> Result<SampleSet> {
    let has_groups = summaries.len() > 1;
    let raw_data_uses = [
        (layout.is_ordinal(), "an ordered item"),
        (requirements.requires_rows, "this estimator"),
        (requirements.group.is_some() && !has_groups, "a grouping column"),
    ];
    if let Some((_, purpose)) = raw_data_uses.into_iter().find(|&(applies, _)| applies) {
        return Err(SampleError::RawDataNeeded { purpose: purpose.into() }.into());
    }
    Error::check_limit("groups", summaries.len(), limits::GROUPS)?;
    let all_have_means = summaries.iter().all(|(_, summary)| summary.means().is_some());
    let layout = layout.with_means(requirements.means || (has_groups && all_have_means));
    let samples = summaries
        .iter()
        .map(|(label, summary)| {
            build_from_summary(
                summary,
                &layout,
                requirements.create_options(has_groups.then(|| label.clone()), &layout),
            )
        })
        .collect::<Result<Vec<_>>>()?;
    let correlation_matrices = summaries.iter().zip(&samples).filter(|((_, summary), _)| summary.is_correlation());
    let diagnostics =
        correlation_matrices.map(|(_, sample)| Diagnostic::CorrelationMatrix { group: sample.owned_label() }).collect();
    Ok(SampleSet { source_rows: vec![Vec::new(); samples.len()], samples, diagnostics })
}

fn build_from_summary(summary: &Summary, layout: &Layout, options: SampleOptions) -> Result<Sample> {
    let indices = layout.variables().iter().map(|name| summary.position(name)).collect::<Result<Vec<_>>>()?;
    let n = summary.n();
    let p = indices.len();
    let rescaling = if n > 1 { (n - 1) as f64 / options.convention.multiplier(options.family, n) } else { 1.0 };
    if options.requires_definite {
        super::definiteness::require_rows(n, p, p + 1, &options.label)?;
    }
    let covariance = summary.covariance();
    let mut moments =
        Moments::from_covariance(DMatrix::from_fn(p, p, |i, j| covariance[(indices[i], indices[j])] * rescaling));
    if layout.has_means() {
        let means = summary.means().ok_or_else(|| SampleError::MeansNeeded { group: options.label.clone() })?;
        moments.means = DVector::from_fn(p, |i, _| means[indices[i]]);
    }
    Sample::from_moments_and_options(layout.clone(), moments, n, options)
}

fn build_from_table(data: &Data, mut layout: Layout, requirements: &SampleRequirements) -> Result<SampleSet> {
    let columns = layout.column_names().map(|name| data.read_variable(name)).collect::<Result<Vec<_>>>()?;
    // A misspelt name would otherwise silently leave its item continuous.
    for name in requirements.ordered.iter().filter(|name| !layout.variables().contains(name)) {
        data.numeric(name)?;
    }
    let GroupRows { labels, mut source_rows } = split_groups(data, requirements.group)?;
    let value_diagnostics = value_checks::validate_columns(data, &layout, requirements.group)?;
    let ungrouped_count = data.rows().unwrap_or(0) - source_rows.iter().map(Vec::len).sum::<usize>();
    let design = DesignTable::read(data, requirements.design, &layout)?;
    let zero_weight_count =
        design.as_ref().map_or(Ok(0), |design| design.drop_zero_weights(&mut source_rows, &labels))?;
    let group_options: Vec<SampleOptions> =
        labels.iter().map(|label| requirements.create_options(label.clone(), &layout)).collect();
    let mut groups = (group_options.iter().zip(&source_rows))
        .map(|(options, rows)| screen_cases(Cases::from_columns(&columns, rows), &layout, options))
        .collect::<Result<Vec<_>>>()?;
    for (rows, group) in source_rows.iter_mut().zip(&groups).filter(|(_, group)| !group.drop_reasons.is_empty()) {
        let mut drop_reasons = group.drop_reasons.iter();
        rows.retain(|_| drop_reasons.next() == Some(&None));
    }
    if let Some(design) = design {
        for (group, design) in groups.iter_mut().zip(design.assign(&source_rows, &labels)?) {
            group.cases.set_design(design);
        }
    }

    let is_incomplete = groups.iter().any(|group| !group.list_incomplete_items(&layout).is_empty());
    let means = requirements.means
        || requirements.design.has_frame()
        || groups.len() > 1
        || is_incomplete
        || layout.is_ordinal();
    layout = layout.with_means(means);
    let categories = find_all_categories(&groups, &layout)?;
    if layout.is_ordinal() {
        // An item with fewer than two categories stays ordinal, and is rejected as constant.
        let counts = categories.iter().zip(layout.threshold_counts());
        let counts = counts.map(|(values, &min_count)| values.len().saturating_sub(1).max(min_count)).collect();
        layout = layout.with_thresholds(counts);
    }

    let mut diagnostics = count_dropped_rows(ungrouped_count, zero_weight_count, &groups);
    diagnostics.extend(value_diagnostics);
    let default_missing = layout.is_ordinal().then(|| select_ordinal_missing_method(&groups));
    let samples = (groups.into_iter().zip(group_options))
        .map(|(group, options)| {
            let deletion = ListwiseDeletion::from_drop_reasons(&group.drop_reasons);
            let missing = options.missing.or(default_missing);
            Sample::from_screened(
                group,
                layout.clone(),
                SampleOptions { categories: categories.clone(), missing, ..options },
            )
            .map_err(|error| deletion.add_context(error))
        })
        .collect::<Result<_>>()?;
    Ok(SampleSet { samples, diagnostics, source_rows })
}

/// The label and the row indices of each group. A single group has no label.
pub(super) struct GroupRows {
    pub labels: Vec<Option<String>>,
    pub source_rows: Vec<Vec<usize>>,
}

pub(super) fn split_groups(data: &Data, group: Option<&str>) -> Result<GroupRows> {
    let Some(name) = group else {
        return Ok(GroupRows { labels: vec![None], source_rows: vec![(0..data.rows().unwrap_or(0)).collect()] });
    };
    let grouping = data.grouping(name)?;
    let count = grouping.labels.len();
    Error::check_limit("groups", count, limits::GROUPS)?;
    if count == 0 {
        return Err(Error::argument("group", format!("the column {name} is empty; name one that holds the groups")));
    }
    let mut rows = vec![Vec::new(); count];
    for (row, group) in grouping.rows.iter().enumerate() {
        if let Some(group) = *group {
            rows[group].push(row);
        }
    }
    let labels = grouping.labels.iter().map(|label| (count > 1).then(|| label.clone())).collect();
    Ok(GroupRows { labels, source_rows: rows })
}

/// Returns the categories of each variable in all groups together. Empty without ordinal items.
fn find_all_categories(groups: &[ScreenedCases], layout: &Layout) -> Result<Vec<Vec<f64>>> {
    if !layout.is_ordinal() {
        return Ok(Vec::new());
    }
    let find_variable_categories = |(j, name): (usize, &String)| match layout.threshold_counts()[j] {
        0 => Ok(Vec::new()),
        _ => find_categories(name, groups.iter().map(|group| column(group.cases.rows(), j))),
    };
    layout.variables().iter().enumerate().map(find_variable_categories).collect()
}

fn count_dropped_rows(ungrouped_count: usize, zero_weight_count: usize, groups: &[ScreenedCases]) -> Vec<Diagnostic> {
    let count = |reason| {
        groups.iter().flat_map(|group| &group.drop_reasons).filter(|&&drop_reason| drop_reason == Some(reason)).count()
    };
    let screened = [DropReason::NothingObserved, DropReason::MissingCovariate, DropReason::Listwise];
    [(ungrouped_count, DropReason::NoGroup), (zero_weight_count, DropReason::ZeroWeight)]
        .into_iter()
        .chain(screened.map(|reason| (count(reason), reason)))
        .filter(|&(count, _)| count > 0)
        .map(|(count, reason)| Diagnostic::RowsDropped { count, reason })
        .collect()
}

fn diagnose_moments(sample: &Sample) -> Vec<Diagnostic> {
    let names = sample.layout.variables();
    let name_pair = |&(i, j): &(usize, usize)| [names[i.min(j)].clone(), names[i.max(j)].clone()];
    let causes: HashMap<_, _> = match sample.rows() {
        Some(rows) if !sample.layout.unobserved_pairs().is_empty() => {
            find_uninformative_pairs(rows, &sample.layout).into_iter().collect()
        }
        _ => HashMap::new(),
    };
    let describe_pair = |indices: &(usize, usize)| {
        let items = name_pair(indices);
        let group = sample.owned_label();
        match causes.get(indices) {
            None => Diagnostic::NeverObservedTogether { items, group },
            Some(&UninformativeCause::FewJointRows(count)) => Diagnostic::FewJointRows { items, count, group },
            Some(&UninformativeCause::ConstantItem(index)) => {
                Diagnostic::ConstantInJointRows { items, constant_item: names[index].clone(), group }
            }
        }
    };
    let mut diagnostics: Vec<_> = sample.layout.unobserved_pairs().iter().map(describe_pair).collect();
    match sample.raw.as_ref().map(|raw| &raw.kind) {
        Some(SampleKind::Ordinal { estimates, .. }) => diagnostics.extend(
            (estimates.extreme_pairs().iter())
                .map(|items| Diagnostic::PerfectCorrelation { items: name_pair(items), group: sample.owned_label() }),
        ),
        Some(SampleKind::Incomplete { converged: false, .. }) => {
            diagnostics.push(Diagnostic::SaturatedNotConverged { group: sample.owned_label() });
        }
        _ => {}
    }
    // The value that was filled in for an unobserved pair may itself make the matrix indefinite.
    if sample.log_determinant().is_none() && sample.layout.unobserved_pairs().is_empty() {
        let smallest_eigenvalue = to_correlations(&sample.moments.covariance).symmetric_eigenvalues().min();
        diagnostics.push(Diagnostic::IndefiniteCorrelations { smallest_eigenvalue, group: sample.owned_label() });
    }
    diagnostics
}
