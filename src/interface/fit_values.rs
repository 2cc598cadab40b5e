//! A fit as named values and tables.

use super::value::{Record, ResultTable, Value};
use crate::analysis::{Fit, GroupFit};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::data::sample::SamplingDesign;
use crate::fit_index::FitIndices;
use crate::moments::ClusterLevel;
use crate::procedures::measurement::Reliability;
use crate::procedures::search::ModificationIndex;

/// The confidence level of the intervals in the parameter table.
const CONFIDENCE_LEVEL: f64 = 0.95;

/// A field's name, and the function that computes it.
type Field = (&'static str, fn(&Fit) -> Result<Value>);

/// The fields of the command's JSON, in order.
const SUMMARY_FIELDS: &[Field] = &[
    ("converged", |fit| Ok(fit.is_converged().into())),
    ("admissible", |fit| Ok(fit.is_admissible().into())),
    ("n", |fit| Ok(fit.n().into())),
    ("estimator", |fit| Ok(fit.estimator_name().into())),
    ("fit", |fit| Ok(fit.indices().map(describe_indices).into())),
    ("exact_fit", |fit| Ok(Value::from_serialize(&fit.exact_fit()))),
    ("leading", |fit| Ok(fit.indices().map(describe_leading_indices).into())),
    ("groups", |fit| Ok(tabulate_groups(fit).into())),
    ("reference_group", |fit| Ok(fit.reference_group().into())),
    ("sampling_design", |fit| Ok(fit.sampling_design().map(describe_sampling_design).into())),
    ("parameters", |fit| Ok(tabulate_parameters(fit).into())),
    ("rotations", |fit| Ok(tabulate_rotations(fit).into())),
    ("reliability", |fit| Ok(fit.reliability().ok().as_ref().map(tabulate_reliability).into())),
    ("diagnostics", |fit| Ok(tabulate_diagnostics(fit.diagnostics()).into())),
];

/// The fields that are computed only by name.
const DETAIL_FIELDS: &[Field] = &[
    ("icc", |fit| Ok(tabulate_intraclass_correlations(fit).into())),
    ("syntax", |fit| Ok(fit.spec().map(ToString::to_string).into())),
    ("coefficients", |fit| Ok(describe_coefficients(fit).into())),
    ("parameter_covariance", |fit| Ok(fit.parameter_covariance()?.into())),
    ("modindices", |fit| Ok(tabulate_modifications(&fit.modification_indices()?).into())),
    ("loadings", |fit| Ok(describe_groups(fit, |group| group.loadings().into()))),
    ("standardised_loadings", |fit| Ok(describe_groups(fit, |group| group.standardised_loadings().into()))),
    ("factor_covariances", |fit| Ok(describe_groups(fit, |group| group.factor_covariances().clone().into()))),
    ("factor_correlations", |fit| Ok(describe_groups(fit, |group| group.factor_correlations().into()))),
    ("residuals", |fit| Ok(describe_groups(fit, |group| group.residuals().clone().into()))),
    ("correlation_residuals", |fit| Ok(describe_groups(fit, |group| group.correlation_residuals().cloned().into()))),
    ("mean_residuals", |fit| Ok(describe_groups(fit, |group| describe_mean_residuals(group).into()))),
];

/// Returns the names that [`describe_fit_field`] accepts.
pub fn list_fit_fields() -> impl Iterator<Item = &'static str> {
    SUMMARY_FIELDS.iter().chain(DETAIL_FIELDS).map(|(name, _)| *name)
}

/// Computes one field of `fit`: a key of the command's JSON, or a further one such as `loadings`.
///
/// A matrix of a fit with several groups is a [`Record`] with a field for each group.
///
/// # Errors
/// [`Error::NotFound`] for an unknown name, or the reason why the field cannot be computed.
pub fn describe_fit_field(fit: &Fit, name: &str) -> Result<Value> {
    let field = SUMMARY_FIELDS.iter().chain(DETAIL_FIELDS).find(|(key, _)| *key == name);
    let (_, compute) = field.ok_or_else(|| Error::not_found("field", name, list_fit_fields()))?;
    compute(fit)
}

pub(super) fn describe_fit(fit: &Fit) -> Result<Record> {
    let record: Record =
        SUMMARY_FIELDS.iter().map(|(name, compute)| Ok((*name, compute(fit)?))).collect::<Result<_>>()?;
    Ok(if fit.has_levels() { record.with("icc", tabulate_intraclass_correlations(fit)) } else { record })
}

fn describe_sampling_design(design: SamplingDesign) -> Record {
    Record::default()
        .with("cluster_count", design.cluster_count)
        .with("stratum_count", design.stratum_count)
        .with("effective_size", design.effective_size)
}

fn describe_groups(fit: &Fit, describe: fn(&GroupFit) -> Value) -> Value {
    match fit.groups() {
        [group] => describe(group),
        groups => {
            Value::Record(groups.iter().map(|group| (group.label().unwrap_or_default(), describe(group))).collect())
        }
    }
}

/// Returns the free estimates, with the names and order of [`Fit::parameter_covariance`].
fn describe_coefficients(fit: &Fit) -> Record {
    fit.parameters().iter().filter(|row| row.free).map(|row| (row.name(), row.estimate.value)).collect()
}

fn describe_mean_residuals(group: &GroupFit) -> Record {
    group.residuals().rows.iter().zip(group.mean_residuals().iter().copied()).collect()
}

/// Returns the indices under their flat keys, with counts as integers.
pub(super) fn describe_indices(indices: &FitIndices) -> Record {
    let to_field = |(key, value): (String, Option<f64>)| {
        let is_count = key == "npar" || key.split('_').any(|word| word == "df");
        (key, if is_count { Value::from(value.map(|count| count as usize)) } else { Value::from(value) })
    };
    indices.entries().into_iter().map(to_field).collect()
}

pub(super) fn describe_leading_indices(indices: &FitIndices) -> Record {
    let set = indices.leading();
    Record::default()
        .with("version", Value::from_serialize(&set.version))
        .with("cfi", set.cfi)
        .with("tli", set.tli)
        .with("rmsea", set.rmsea)
        .with("rmsea_ci_lower", set.rmsea_ci_lower)
        .with("rmsea_ci_upper", set.rmsea_ci_upper)
}

/// Returns each diagnostic's fields and its message.
pub(super) fn describe_diagnostics(diagnostics: &[Diagnostic]) -> impl Iterator<Item = Record> {
    diagnostics.iter().map(|diagnostic| Record::from_serialize(diagnostic).with("message", diagnostic.to_string()))
}

pub(super) fn tabulate_diagnostics(diagnostics: &[Diagnostic]) -> ResultTable {
    describe_diagnostics(diagnostics).collect()
}

fn tabulate_groups(fit: &Fit) -> ResultTable {
    let chi_squares: Vec<f64> = fit.statistics().map_or_default(|statistics| statistics.group_chi_squares().collect());
    let describe = |(index, group): (usize, &GroupFit)| {
        let r_squared: Record = group.r_squared().into_iter().map(|(name, estimate)| (name, estimate.value)).collect();
        Record::default()
            .with("group", index + 1)
            .with("label", group.label())
            .with("n", group.n())
            .with("chisq", chi_squares.get(index).copied())
            .with("coverage", Value::from_serialize(&group.coverage()))
            .with("r_squared", r_squared)
    };
    fit.groups().iter().enumerate().map(describe).collect()
}

/// Groups count from 1, and a defined parameter has group 0.
fn tabulate_parameters(fit: &Fit) -> ResultTable {
    ResultTable::build(&fit.parameters(), |table| {
        table.integer("group", |row| row.group.map_or(0, |index| index + 1));
        if fit.has_levels() {
            table.optional_integer("level", |row| row.level.map(ClusterLevel::number));
        }
        table.text("lhs", |row| &row.term.lhs);
        table.text("op", |row| row.term.op.symbol());
        table.text("rhs", |row| &row.term.rhs);
        table.optional_text("label", |row| row.label.as_ref());
        table.flag("free", |row| row.free);
        table.number("est", |row| row.estimate.value);
        table.number("se", |row| row.estimate.standard_error);
        table.number("z", |row| row.estimate.z());
        table.number("pvalue", |row| row.estimate.pvalue());
        table.number("ci_lower", |row| row.estimate.interval(CONFIDENCE_LEVEL).unzip().0);
        table.number("ci_upper", |row| row.estimate.interval(CONFIDENCE_LEVEL).unzip().1);
        table.number("std_all", |row| row.standardised.map(|estimate| estimate.value));
        table.number("std_se", |row| row.standardised.and_then(|estimate| estimate.standard_error));
        if fit.pooling().is_some() {
            table.number("fmi", |row| row.estimate.fmi);
            table.number("df", |row| row.estimate.df);
        }
    })
}

fn tabulate_intraclass_correlations(fit: &Fit) -> ResultTable {
    ResultTable::build(&fit.intraclass_correlations(), |table| {
        table.integer("group", |row| row.group + 1);
        table.text("variable", |row| &row.variable);
        table.number("icc", |row| row.value);
    })
}

fn tabulate_rotations(fit: &Fit) -> ResultTable {
    let rows = fit.rotations().iter().map(|block| {
        let local_minima = ResultTable::build(&block.rotated.rivals, |table| {
            table.number("criterion", |minimum| minimum.value);
            table.integer("hits", |minimum| minimum.hits);
        });
        Record::default()
            .with("block", &block.block)
            .with("group", block.group + 1)
            .with("method", block.method.to_string())
            .with("criterion", block.rotated.value)
            .with("starts", block.rotated.starts)
            .with("hits", block.rotated.hits)
            .with("rivals", local_minima)
    });
    rows.collect()
}

pub(super) fn tabulate_reliability(reliability: &Reliability) -> ResultTable {
    reliability.factors().iter().map(|row| Record::from_serialize(row).with("group", row.group + 1)).collect()
}

pub(super) fn tabulate_modifications(indices: &[ModificationIndex]) -> ResultTable {
    ResultTable::build(indices, |table| {
        table.integer("group", |index| index.group + 1);
        table.text("lhs", |index| &index.term.lhs);
        table.text("op", |index| index.term.op.symbol());
        table.text("rhs", |index| &index.term.rhs);
        table.number("mi", |index| index.mi);
        table.number("mi_uncorrected", |index| index.mi_uncorrected);
        table.integer("df", |index| index.df);
        table.number("epc", |index| index.epc);
        table.number("sepc_all", |index| index.standardised_epc);
        table.number("power", |index| index.power);
        table.optional_text("verdict", |index| Some(serde_json::to_value(index.verdict).ok()?.as_str()?.to_owned()));
    })
}
