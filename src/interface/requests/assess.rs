//! The request and responses of `assess`, which evaluates model fit from data, a saved fit or published statistics.
//! An `Assessment` uses simulated cutoffs. An `Appraisal` needs no simulation, only the reported statistics.

use serde::{Deserialize, Serialize};

use super::cutoffs::{CutoffOptions, SimulatedModel, describe_cutoffs, tabulate_cutoffs};
use super::fit_options::FitOptions;
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::base::options::ApplyOption;
use crate::base::options::{reject_options, require};
use crate::interface::context::Context;
use crate::interface::input::Input;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response, Status};
use crate::interface::value::{Record, ResultTable, Value};
use crate::procedures::cutoffs::{
    Appraisal, Appraisals, Assessment, Published, ReportedFit, ResidualCorrelation, TwoLevelAssessment,
};
use crate::report::Report;

/// Judges a model's fit in plain words, from its data or from a publication.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct AssessRequest {
    /// Add the error rates of the cutoffs, every residual's z-test, and the tests that need no simulation
    #[cfg_attr(feature = "cli", arg(long))]
    pub details: bool,

    /// The statistics of a published fit.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub reported: ReportedStatistics,

    /// How the cutoffs are simulated.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub simulation: CutoffOptions,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

/// The statistics of a published fit. Its number of cases is the option `n`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "A published fit"))]
#[serde(default)]
#[non_exhaustive]
pub struct ReportedStatistics {
    /// The maximum-likelihood chi-square
    #[cfg_attr(feature = "cli", arg(long, value_name = "T"))]
    pub chisq: Option<f64>,

    /// Its degrees of freedom
    #[cfg_attr(feature = "cli", arg(long, value_name = "D"))]
    pub df: Option<usize>,

    /// The chi-square of the baseline model
    #[cfg_attr(feature = "cli", arg(long, value_name = "T0"))]
    pub baseline_chisq: Option<f64>,

    /// Its degrees of freedom
    #[cfg_attr(feature = "cli", arg(long, value_name = "D0"))]
    pub baseline_df: Option<usize>,

    /// The CFI
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    pub cfi: Option<f64>,

    /// The TLI
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    pub tli: Option<f64>,

    /// The RMSEA
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    pub rmsea: Option<f64>,

    /// The SRMR
    #[cfg_attr(feature = "cli", arg(long, value_name = "X"))]
    pub srmr: Option<f64>,

    /// The number of items, which the small-sample corrections need
    #[cfg_attr(feature = "cli", arg(long, value_name = "P"))]
    pub items: Option<usize>,

    /// The number of factors, which two of them need
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    pub factors: Option<usize>,

    /// The number of free parameters
    #[cfg_attr(feature = "cli", arg(long, value_name = "Q"))]
    pub npar: Option<usize>,

    /// The number of groups (default: 1)
    #[cfg_attr(feature = "cli", arg(long, value_name = "G"))]
    pub groups: Option<usize>,
}

impl ReportedStatistics {
    fn iter_indices(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let indices = [("cfi", self.cfi), ("tli", self.tli), ("rmsea", self.rmsea), ("srmr", self.srmr)];
        indices.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    fn to_reported_fit(&self, sample_sizes: &[usize]) -> Result<ReportedFit> {
        let (Some(chisq), Some(df), &[n]) = (self.chisq, self.df, sample_sizes) else {
            let message = "without a model, specify it with option `df` and one option `n`, the cases in all groups";
            return Err(Error::argument("chisq", message));
        };
        require("baseline_chisq", self.baseline_chisq.is_some(), "option `baseline_df`", self.baseline_df.is_some())?;
        let fit = ReportedFit::new(chisq, df, n)
            .apply_option(self.baseline_chisq.zip(self.baseline_df), |fit, (chisq, df)| fit.baseline(chisq, df))
            .apply_option(self.items, ReportedFit::items)
            .apply_option(self.factors, ReportedFit::factors)
            .apply_option(self.npar, ReportedFit::free_parameters)
            .apply_option(self.groups, ReportedFit::groups);
        Ok(self.iter_indices().fold(fit, |fit, (name, value)| fit.index(name, value)))
    }

    fn add_to(&self, mut published: Published) -> Result<Published> {
        reject_options(
            self,
            |name| ["items", "factors", "npar", "groups"].contains(&name),
            "a model, which determines it",
        )?;
        if let Some(df) = self.df.filter(|&df| df != published.df()) {
            let message = format!(
                "the model as written has {}, not {df}; check for a parameter that is not listed",
                published.df()
            );
            return Err(Error::argument("df", message));
        }
        let tests = [("chisq", self.chisq), ("baseline_chisq", self.baseline_chisq)];
        for (name, value) in
            tests.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(self.iter_indices())
        {
            published = published.index(name, value)?;
        }
        Ok(published)
    }
}

impl Request for AssessRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let reported = &self.reported;
        require(
            "baseline_df",
            reported.baseline_df.is_some(),
            "option `baseline_chisq`",
            reported.baseline_chisq.is_some(),
        )?;
        let has_model = !inputs.models.is_empty();
        if reported.chisq.is_some() || !has_model {
            let is_unsupported = |name: &str| ["estimator", "ordered", "group"].contains(&name);
            reject_options(
                &self.options,
                is_unsupported,
                "a published chi-square, which must be of maximum likelihood",
            )?;
        }
        if has_model {
            return self.assess_model(inputs, context);
        }
        require("details", self.details, "a model", false)?;
        require("rival", !inputs.rivals.is_empty(), "a model", false)?;
        reject_options(&self.simulation, |_| true, "published statistics without a model")?;
        if let Some(table) = &inputs.data {
            return self.appraise_table(table, context);
        }
        let fit = reported.to_reported_fit(&self.options.reader.n)?;
        let appraisal = fit.convention(self.options.analysis.convention.unwrap_or_default()).appraise()?;
        context.warn(appraisal.warnings());
        Ok(Box::new(appraisal))
    }
}

impl AssessRequest {
    fn assess_model(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        if inputs.data.is_some() {
            reject_options(&self.reported, |_| true, "data, from which it is computed")?;
        }
        let (mut model, rival) = SimulatedModel::load(&self.options, inputs, context)?;
        if let SimulatedModel::Published(published) = model {
            model = SimulatedModel::Published(Box::new(self.reported.add_to(*published)?));
        } else {
            reject_options(&self.reported, |_| true, "a saved fit, which has its own statistics")?;
        }
        let simulation = self.simulation.build(&model, rival.as_ref(), context)?;
        context.warn(model.diagnostics());
        if let SimulatedModel::Fitted(fit) = &model
            && fit.has_levels()
        {
            let assessment = simulation.assess_levels_with(context.track_progress("Simulating"))?;
            return Ok(Box::new(TwoLevelResponse { assessment, diagnostics: fit.diagnostics().to_vec() }));
        }
        let assessment = simulation.assess_with(context.track_progress("Simulating"))?;
        context.warn(assessment.cutoffs.warnings());
        let diagnostics = model.diagnostics().to_vec();
        Ok(Box::new(AssessResponse { assessment, diagnostics, has_details: self.details }))
    }

    fn appraise_table(&self, table: &Input, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        reject_options(&self.reported, |_| true, "a table of results")?;
        let convention = self.options.analysis.convention.unwrap_or_default();
        let appraisals = Appraisals::from_data(&*self.options.reader.read(table, None)?, convention)?;
        context.warn(appraisals.warnings());
        Ok(Box::new(appraisals))
    }
}

struct AssessResponse {
    assessment: Assessment,
    diagnostics: Vec<Diagnostic>,
    has_details: bool,
}

impl Response for AssessResponse {
    fn values(&self) -> Result<Record> {
        let assessment = &self.assessment;
        Ok(describe_cutoffs(&assessment.cutoffs)
            .with("verdict", Value::from_serialize(&assessment.verdict))
            .with("admissible", assessment.is_admissible)
            .with("summary", Value::from_serialize(&assessment.summary))
            .with("exact_fit", Value::from_serialize(&assessment.exact_fit))
            .with("misfit", Value::from_serialize(&assessment.misfit))
            .with("location", Value::from_serialize(&assessment.location))
            .with("residuals", tabulate_residuals(&assessment.residuals))
            .with("dynamic_level", Value::from_serialize(&assessment.dynamic_level))
            .with("fixed_rules", Value::from_serialize(&assessment.fixed_rules))
            .merge(describe_appraisal(assessment.appraisal.as_ref())))
    }

    fn tables(&self) -> Result<Record> {
        Ok(tabulate_cutoffs(&self.assessment.cutoffs))
    }

    fn report(&self) -> Report {
        let report = if self.has_details { self.assessment.detailed_report() } else { self.assessment.report() };
        report.warnings(&self.diagnostics)
    }
}

struct TwoLevelResponse {
    assessment: TwoLevelAssessment,
    diagnostics: Vec<Diagnostic>,
}

impl Response for TwoLevelResponse {
    fn values(&self) -> Result<Record> {
        let assessment = &self.assessment;
        let levels = assessment.levels.iter().map(|level| {
            Record::default()
                .with("level", level.level.number())
                .with("verdict", Value::from_serialize(&level.verdict))
                .with("summary", level.summary())
                .with("exact_fit", Value::from_serialize(&level.exact_fit))
                .with("misfit", Value::from_serialize(&level.misfit))
        });
        Ok(Record::default()
            .with("admissible", assessment.is_admissible)
            .with("exact_fit", Value::from_serialize(&assessment.exact_fit))
            .with("verdicts", levels.collect::<ResultTable>())
            .with("replications", assessment.replications)
            .with("failures", assessment.failures)
            .merge(self.tables()?))
    }

    fn tables(&self) -> Result<Record> {
        let rows = self.assessment.levels.iter().flat_map(|level| {
            level
                .cutoffs
                .iter()
                .map(|row| Record::default().with("level", level.level.number()).merge(Record::from_serialize(row)))
        });
        Ok(Record::default().with("cutoffs", rows.collect::<ResultTable>()))
    }

    fn report(&self) -> Report {
        self.assessment.report().warnings(&self.diagnostics)
    }
}

impl Response for Appraisal {
    fn values(&self) -> Result<Record> {
        Ok(describe_appraisal(Some(self)))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }
}

impl Response for Appraisals {
    fn values(&self) -> Result<Record> {
        let rows = self.rows.iter().map(|row| {
            Record::default()
                .with("row", row.row)
                .with("label", Value::from_serialize(&row.label))
                .with("error", row.error.as_ref())
                .merge(describe_appraisal(row.appraisal.as_ref()))
        });
        Ok(Record::default()
            .with("rows", rows.collect::<ResultTable>())
            .with("ignored_columns", Value::from_texts(&self.ignored_columns)))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }

    fn status(&self) -> Status {
        if self.rows.iter().all(|row| row.error.is_none()) { Status::Success } else { Status::InvalidRows }
    }
}

/// Returns the three most used values of an appraisal, and then all of it.
fn describe_appraisal(appraisal: Option<&Appraisal>) -> Record {
    let equivalence = appraisal.and_then(|appraisal| appraisal.equivalence);
    Record::default()
        .with("rmsea_pvalue", appraisal.and_then(|appraisal| appraisal.indices.rmsea_pvalue))
        .with("t_size_rmsea", equivalence.map(|test| test.rmsea.value))
        .with("t_size_cfi", equivalence.and_then(|test| test.cfi).map(|t_size| t_size.value))
        .with("appraisal", Value::from_serialize(&appraisal))
}

fn tabulate_residuals(residuals: &[ResidualCorrelation]) -> ResultTable {
    ResultTable::build(residuals, |table| {
        table.optional_text("group", |residual| residual.group.as_ref());
        table.text("lhs", |residual| &residual.items[0]);
        table.text("rhs", |residual| &residual.items[1]);
        table.number("residual", |residual| residual.estimate.value);
        table.number("se", |residual| residual.estimate.standard_error);
        table.number("z", |residual| residual.estimate.z());
        table.number("pvalue", |residual| residual.estimate.pvalue());
    })
}
