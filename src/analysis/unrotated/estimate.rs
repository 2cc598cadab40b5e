//! Estimation and inference for one set of samples, and the diagnostics of the result.

use std::sync::{Arc, OnceLock};

use super::{GroupSummary, RowSummary, UnrotatedFit};
use crate::analysis::{Analysis, Workspace};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::Result;
use crate::data::sample::{Sample, SampleSet, SamplingDesign, collect_designs};
use crate::estimation::inference::Correction;
use crate::model::diagnose_parameter_table;
use crate::model::parameter_table::ParameterTable;
use crate::moments::{ClusterLevel, Family, LevelStatistics, Test, strip_level_suffix};

/// Another local minimum is reported if its chi-square exceeds the smallest by less than this.
const MAX_REPORTED_CHISQ_DIFFERENCE: f64 = 4.0;
/// With fewer clusters minus strata than this, the design covariance is imprecise.
const MIN_DESIGN_DF: usize = 30;

impl UnrotatedFit {
    /// Fits the model of `workspace` to `sample_set`.
    pub fn estimate(
        workspace: &mut Workspace,
        sample_set: &Arc<SampleSet>,
        compute_standard_errors: bool,
    ) -> Result<Self> {
        let samples = &sample_set.samples;
        let covariance = workspace.run(samples, compute_standard_errors)?;
        let solution = workspace.solution(samples);
        let convergence = workspace.convergence;
        let Workspace { prepared, fitter, discrepancy, statistics, .. } = workspace;
        let analysis = prepared.analysis();
        let is_corrected = analysis.select_correction(samples) != Correction::None;
        let design = collect_designs(samples).map(|groups| SamplingDesign::new(&groups, statistics.n()));

        let mut diagnostics = Vec::new();
        if !convergence.converged {
            let parameters = fitter.find_least_determined_parameters(discrepancy, samples);
            diagnostics.push(Diagnostic::NotConverged { iterations: convergence.iterations, parameters });
        }
        if let Some(Err(undetermined)) = &covariance {
            diagnostics.push(Diagnostic::SingularInformation { parameters: fitter.get_parameter_names(undetermined) });
        }
        if let Some(solution) = &solution {
            diagnostics.extend(solution.check_admissibility());
        }
        if let (Some(solution), Some(levels)) = (&solution, &statistics.levels) {
            let level_diagnostics = diagnose_levels(&solution.table, levels, &diagnostics);
            diagnostics.extend(level_diagnostics);
        }
        // `rival_gap` is the chi-square of the second-best local minimum minus that of the best.
        if let Some(chisq_gap) = convergence.rival_gap
            && chisq_gap < MAX_REPORTED_CHISQ_DIFFERENCE
        {
            diagnostics.push(Diagnostic::RivalMinimum { chisq_gap });
        }
        if convergence.converged {
            diagnostics.extend(diagnose_scaling(&statistics.test, is_corrected, design.is_some()));
        }
        if let Some(df) = design.map(|design| design.degrees_of_freedom())
            && df < MIN_DESIGN_DF.max(statistics.free_parameters)
        {
            diagnostics.push(Diagnostic::FewClusters { df, parameter_count: statistics.free_parameters });
        }
        if let Some(solution) = &solution {
            diagnostics.extend(diagnose_parameter_table(&solution.table, &analysis.settings.model));
            if is_orthogonal_rotation_ignored(analysis, &solution.table) {
                diagnostics.push(Diagnostic::NothingToRotate);
            }
        }
        diagnostics.extend(sample_set.diagnostics.iter().cloned());
        let info = &discrepancy.info;
        let assumes_normality = !is_corrected && (info.family == Family::Likelihood || !info.needs_rows);
        if compute_standard_errors && assumes_normality {
            diagnostics.extend(samples.iter().filter_map(Sample::diagnose_kurtosis));
        }
        if solution.is_none() {
            for (parameter, &value) in fitter.model.parameters().iter().zip(&fitter.theta) {
                if let Some(bound) = parameter.reached_bound(value) {
                    diagnostics.push(Diagnostic::AtBound { parameter: parameter.name.clone(), bound });
                }
            }
        }

        let mut settings = analysis.settings.clone();
        if !is_corrected && analysis.correction().needs_rows() {
            settings.use_normal_theory();
        }
        let groups =
            samples.iter().zip(&statistics.groups).map(|(sample, group)| GroupSummary::new(sample, &group.implied));
        Ok(Self {
            crate_version: env!("CARGO_PKG_VERSION").to_owned(),
            estimator_name: settings.format_estimator_name(info),
            settings,
            rotation_options: analysis.rotations.clone(),
            convergence,
            diagnostics,
            groups: groups.map(Arc::new).collect(),
            statistics: statistics.clone(),
            custom_theta: if solution.is_some() { Vec::new() } else { fitter.theta.clone() },
            solution,
            covariance: covariance.and_then(Result::ok),
            row_summary: RowSummary { design, ..RowSummary::default() },
            prepared: Some(prepared.with_selection(Arc::clone(sample_set))),
            warm_start: OnceLock::new(),
        })
    }
}

/// Reports too few clusters, and the remedy for those negative variances among `diagnostics` that are residual at
/// level 2.
fn diagnose_levels(table: &ParameterTable, levels: &LevelStatistics, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    /// Below this many clusters, the standard errors of level 2 are too small (Maas and Hox, 2005).
    const MIN_CLUSTER_COUNT: usize = 50;
    let count = levels.cluster_count();
    let parameter_count = table.collect_level_parameters(ClusterLevel::Between).len();
    let few_clusters = (count < MIN_CLUSTER_COUNT.max(parameter_count))
        .then_some(Diagnostic::FewLevel2Units { count, parameter_count });
    let is_negative = |name: &String| {
        diagnostics
            .iter()
            .any(|other| matches!(other, Diagnostic::NegativeVariance { variable, .. } if variable == name))
    };
    let between_parts = table.layouts[0].list_split_variables().into_iter().map(|(_, between)| &table.names[between]);
    let variables: Vec<String> =
        between_parts.filter(|name| is_negative(name)).map(|name| strip_level_suffix(name)).collect();
    let negative = (!variables.is_empty()).then_some(Diagnostic::NegativeBetweenVariances { variables });
    negative.into_iter().chain(few_clusters).collect()
}

/// Reports a scaling factor that is missing although the method `is_corrected`, or that is a fallback.
fn diagnose_scaling(test: &Test, is_corrected: bool, has_design: bool) -> Option<Diagnostic> {
    match test.scaling {
        Some(scaling) => scaling.is_fallback.then_some(Diagnostic::FallbackScaling),
        None if !is_corrected || test.df == 0 => None,
        None => Some(if has_design { Diagnostic::NoDesignScaling } else { Diagnostic::NoScaling }),
    }
}

/// Whether `analysis` specifies an orthogonal rotation for a model whose factors are all confirmatory.
fn is_orthogonal_rotation_ignored(analysis: &Analysis, parameter_table: &ParameterTable) -> bool {
    let rotation = analysis.rotations.general.describe();
    let is_confirmatory = parameter_table.blocks.is_empty() && parameter_table.factors().len() > 1;
    is_confirmatory
        && rotation.orthogonal
        && rotation.criterion.is_some()
        && !analysis.settings.model.uncorrelated_factors
}
