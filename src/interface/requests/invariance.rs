//! The request and response of `invariance`, which tests measurement invariance across groups or occasions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::compare::describe_model;
use super::fit_options::FitOptions;
use crate::analysis::Fit;
use crate::base::error::{Error, Result};
use crate::base::options::as_text;
use crate::interface::context::Context;
use crate::interface::fit_values::describe_fit;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable, Value};
use crate::procedures::comparison::{
    Invariance, InvarianceLevel, InvarianceResult, InvarianceStep, MeanDifference, Permutation, PermutationResult,
    Permuted,
};
use crate::report::Report;

/// Tests measurement invariance across groups or occasions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct InvarianceRequest {
    /// The steps after the configural one (default: metric,scalar,strict,covariances,means)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub steps: Vec<InvarianceLevel>,

    /// Add cutoffs and p-values from this many permutations of the group labels
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub permutations: Option<usize>,

    /// Add the estimates of this step
    #[cfg_attr(feature = "cli", arg(long, value_name = "STEP"))]
    #[serde(with = "as_text")]
    pub show: Option<InvarianceLevel>,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

impl Request for InvarianceRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let (analysis, data) = self.options.load(inputs, context)?;
        let mut invariance = Invariance::new(analysis);
        if !self.steps.is_empty() {
            invariance = invariance.steps(self.steps.iter().copied());
        }
        let result = invariance.run(&data)?;
        if let Some(level) = self.show.filter(|&level| result.step(level).is_none()) {
            return Err(Error::argument("show", format!("this analysis has no {level} step")));
        }
        let mut permutation = None;
        if let Some(count) = self.permutations {
            let test = Permutation::new(&result).replications(count);
            permutation = Some(test.run_with(context.track_progress("Permuting"))?);
        }
        context.warn(result.warnings());
        context.warn(permutation.iter().flat_map(PermutationResult::warnings));
        Ok(Box::new(InvarianceResponse { result, permutation, shown_level: self.show }))
    }
}

struct InvarianceResponse {
    result: InvarianceResult,
    permutation: Option<PermutationResult>,
    shown_level: Option<InvarianceLevel>,
}

impl InvarianceResponse {
    fn shown_step(&self) -> Option<&InvarianceStep> {
        self.result.step(self.shown_level?)
    }
}

impl Response for InvarianceResponse {
    fn values(&self) -> Result<Record> {
        let result = &self.result;
        Ok(Record::default()
            .with("models", result.steps.iter().map(describe_step).collect::<ResultTable>())
            .with("metric_parts", result.metric_parts.iter().map(describe_step).collect::<ResultTable>())
            .with("first_failure", Value::from_serialize(&result.first_failure()))
            .with("mean_differences", tabulate_mean_differences(&result.mean_differences))
            .with("repeated", Value::from_serialize(&result.repeated))
            .with("identification", Value::from_serialize(&result.identification))
            .with("permutation", self.permutation.as_ref().map(describe_permutation))
            .with("shown", self.shown_step().map(|step| describe_fit(&step.fit)).transpose()?))
    }

    fn report(&self) -> Report {
        let mut report = self.result.report();
        if let Some(permutation) = &self.permutation {
            report = report.append(permutation.report());
        }
        if let Some(step) = self.shown_step() {
            report = report.append(step.fit.report().titled(format!("The {} model", step.level)));
        }
        report
    }

    fn fits(&self) -> Vec<(String, Arc<Fit>)> {
        self.result.steps.iter().map(|step| (step.level.to_string(), Arc::new(step.fit.clone()))).collect()
    }

    fn status(&self) -> Status {
        Status::from_convergence(self.result.steps.iter().all(|step| step.fit.is_converged()))
    }
}

fn describe_step(step: &InvarianceStep) -> Record {
    let record = describe_model(&step.model);
    let Some(comparison_level) = step.against else { return record };
    // `suspects` are the score tests of freeing one variable, and `written` lists its parameters in model syntax.
    let score_tests = ResultTable::build(&step.suspects, |table| {
        table.text("variable", |test| &test.variable);
        table.text("partial", |test| test.written());
        table.number("chisq", |test| test.chisq);
        table.integer("df", |test| test.df);
        table.number("pvalue", |test| test.pvalue);
    });
    record
        .with("against", Value::from_serialize(&comparison_level))
        .with("cfi_diff", step.change.cfi)
        .with("rmsea_diff", step.change.rmsea)
        .with("srmr_diff", step.change.srmr)
        .with("exceeds_rule_of_thumb", step.change.exceeds_rule_of_thumb)
        .with("suspects", score_tests)
}

fn tabulate_mean_differences(rows: &[MeanDifference]) -> ResultTable {
    let describe = |row: &MeanDifference| {
        Record::default()
            .with("factor", &row.factor)
            .with("group", Value::from_serialize(&row.group))
            .with("reference", Value::from_serialize(&row.reference))
            .with("est", row.difference.value)
            .with("se", row.difference.standard_error)
            .with("pvalue", row.difference.pvalue())
            .with("d", row.effect_size)
            .with("adjusted", row.is_adjusted)
    };
    rows.iter().map(describe).collect()
}

fn describe_permutation(test: &PermutationResult) -> Record {
    let describe_statistic = |statistic: &Permuted| {
        Record::default()
            .with("observed", statistic.observed)
            .with("cutoff", statistic.cutoff)
            .with("cutoff_se", statistic.cutoff_error)
            .with("pvalue", statistic.pvalue)
            .with("pvalue_se", statistic.pvalue_error)
    };
    let steps = test.steps.iter().map(|step| {
        Record::default()
            .with("name", Value::from_serialize(&step.level))
            .with("failed", step.failed)
            .with("chisq", step.chisq.as_ref().map(describe_statistic))
            .with("cfi", step.cfi.as_ref().map(describe_statistic))
            .with("rmsea", step.rmsea.as_ref().map(describe_statistic))
    });
    Record::default()
        .with("permutations", test.progress.done)
        .with("seed", test.seed)
        .with("steps", steps.collect::<ResultTable>())
}
