//! The request and response of `cutoffs`, which simulates fit index cutoffs for one model and sample size.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit_options::FitOptions;
use crate::analysis::{Analysis, Fit};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Error, Result};
use crate::base::options::ApplyOption;
use crate::base::options::as_text;
use crate::fit_index::{NAMES, by_name};
use crate::interface::context::Context;
use crate::interface::input::Input;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::{Record, ResultTable, Value};
use crate::procedures::cutoffs::{
    Cutoff, CutoffMethod, CutoffRule, CutoffSimulation, Cutoffs, MisfitLevel, ObservedIndex, Published,
};
use crate::report::Report;

/// A quantity of one index at one level: its key, and the function that reads it.
type CutoffField = (&'static str, fn(&Cutoff) -> Option<f64>);

const CUTOFF_FIELDS: [CutoffField; 7] = [
    ("cutoff", |cutoff| cutoff.value),
    ("standard_error", |cutoff| cutoff.standard_error),
    ("sensitivity", |cutoff| cutoff.sensitivity),
    ("false_positive_rate", |cutoff| cutoff.false_positive_rate),
    ("power", |cutoff| cutoff.power),
    ("auc", |cutoff| cutoff.auc),
    ("fixed_rejection_rate", |cutoff| cutoff.fixed_rejection_rate),
];

/// Simulates cutoffs of fit indices for one model and sample size.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct CutoffsRequest {
    /// How the cutoffs are simulated.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub simulation: CutoffOptions,

    /// How the model is fitted.
    #[cfg_attr(feature = "cli", command(flatten))]
    #[serde(flatten)]
    pub options: FitOptions,
}

/// The choices of a [`CutoffSimulation`] as serialisable values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(next_help_heading = "Simulation"))]
#[serde(default)]
#[non_exhaustive]
pub struct CutoffOptions {
    /// null, dynamic, discrepancy, omitted-factor, omitted-residuals, roc or bootstrap (default: dynamic;
    /// omitted-factor for exploratory models)
    #[cfg_attr(feature = "cli", arg(long, value_name = "M"))]
    #[serde(with = "as_text")]
    pub method: Option<CutoffMethod>,

    /// The number of samples at each level (default: 500; 1000 for null, roc and bootstrap)
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub replications: Option<usize>,

    /// The rule for cutoffs above level 0: 2024 or original (default: 2024)
    #[cfg_attr(feature = "cli", arg(long, value_name = "RULE"))]
    #[serde(with = "as_text")]
    pub rule: Option<CutoffRule>,

    /// The indices (default: chisq,cfi,tli,rmsea,srmr)
    #[cfg_attr(feature = "cli", arg(long, value_name = "a,b", value_delimiter = ','))]
    #[serde(with = "as_text")]
    pub indices: Vec<String>,

    /// The highest level to simulate
    #[cfg_attr(feature = "cli", arg(long, value_name = "K"))]
    pub max_level: Option<usize>,

    /// The false-positive rate (default: 0.05)
    #[cfg_attr(feature = "cli", arg(long, value_name = "A"))]
    pub alpha: Option<f64>,

    /// The distribution of continuous items: normal, or observed, which copies their margins and joint tails (default:
    /// observed)
    #[cfg_attr(feature = "cli", arg(long, value_name = "D"))]
    #[serde(with = "as_text")]
    pub distribution: Option<ItemDistribution>,

    /// Simulate from the estimates as they are, even where chance has inflated the loadings
    #[cfg_attr(feature = "cli", arg(long))]
    pub undeflated: bool,
}

/// The distribution from which continuous items are simulated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemDistribution {
    /// Multivariate normal.
    Normal,
    /// The margins and joint tails of the data.
    Observed,
}

crate::base::named_enum::impl_named_enum!(
    ItemDistribution,
    "distribution",
    [(ItemDistribution::Normal, "normal"), (ItemDistribution::Observed, "observed")]
);

/// A model whose cutoffs are simulated.
pub(super) enum SimulatedModel {
    Fitted(Arc<Fit>),
    /// Syntax with standardised values.
    Published(Box<Published>),
}

impl SimulatedModel {
    /// Returns the model of `inputs`, and the alternative model (`Inputs::rivals`) if there is one.
    pub fn load(options: &FitOptions, inputs: &Inputs, context: &Context<'_>) -> Result<(Self, Option<Self>)> {
        let model = inputs.require_model()?;
        let alternative = match &inputs.rivals[..] {
            [] => None,
            [alternative] if alternative.is_fit() == model.is_fit() => Some(alternative),
            [_] => {
                return Err(Error::argument(
                    "rival",
                    "only one of the two models is a saved fit; specify two of one kind",
                ));
            }
            alternatives => {
                return Err(Error::argument("rival", format!("expected one model, got {}", alternatives.len())));
            }
        };
        if model.is_fit() {
            let load_fit = |input: &Input| options.load_fit(input, inputs).map(Self::Fitted);
            return Ok((load_fit(model)?, alternative.map(load_fit).transpose()?));
        }

        let build_analysis = |input: &Input| options.build_analysis(input.load_spec()?, inputs, context);
        let model = build_analysis(model)?;
        let alternative = alternative.map(build_analysis).transpose()?;
        let columns = alternative.iter().chain([&model]).flat_map(Analysis::columns).collect();
        let data = inputs.data.is_some().then(|| options.read_data(inputs, columns)).transpose()?;
        let resolve = |analysis: Analysis| match (&data, &options.reader.n[..]) {
            (Some(data), _) => Ok(Self::Fitted(Arc::new(analysis.fit(data)?))),
            (None, &[n]) if !options.reader.cov => Ok(Self::Published(Box::new(Published::new(analysis, n)?))),
            (None, _) => {
                Err(Error::argument("data", "specify data, or for a published model one sample size with option `n`"))
            }
        };
        Ok((resolve(model)?, alternative.map(resolve).transpose()?))
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        match self {
            Self::Fitted(fit) => fit.diagnostics(),
            Self::Published(_) => &[],
        }
    }
}

impl CutoffOptions {
    pub(super) fn build<'a>(
        &self,
        model: &'a SimulatedModel,
        alternative: Option<&'a SimulatedModel>,
        context: &Context<'_>,
    ) -> Result<CutoffSimulation<'a>> {
        let mut simulation = match model {
            SimulatedModel::Fitted(fit) => CutoffSimulation::new(fit),
            SimulatedModel::Published(published) => published.simulation(),
        };
        simulation = match alternative {
            Some(SimulatedModel::Fitted(fit)) => simulation.rival(fit),
            Some(SimulatedModel::Published(published)) => simulation.published_rival(published),
            None => simulation,
        };
        if !self.indices.is_empty() {
            let find_index =
                |name: &String| by_name(name.trim()).ok_or_else(|| Error::not_found("fit index", name, NAMES));
            simulation = simulation.indices(self.indices.iter().map(find_index).collect::<Result<Vec<_>>>()?);
        }
        if self.undeflated {
            simulation = simulation.undeflated();
        }
        let copies_shape = self.distribution.map(|distribution| distribution == ItemDistribution::Observed);
        Ok(simulation
            .apply_option(self.method, CutoffSimulation::method)
            .apply_option(self.replications, CutoffSimulation::replications)
            .apply_option(self.rule, CutoffSimulation::rule)
            .apply_option(self.max_level, CutoffSimulation::max_level)
            .apply_option(self.alpha, CutoffSimulation::alpha)
            .apply_option(copies_shape, CutoffSimulation::copy_shape)
            .apply_option(context.seed, CutoffSimulation::seed))
    }
}

impl Request for CutoffsRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let (model, alternative) = SimulatedModel::load(&self.options, inputs, context)?;
        let simulation = self.simulation.build(&model, alternative.as_ref(), context)?;
        context.warn(model.diagnostics());
        let cutoffs = simulation.run_with(context.track_progress("Simulating"))?;
        context.warn(cutoffs.warnings());
        Ok(Box::new(CutoffsResponse { cutoffs, diagnostics: model.diagnostics().to_vec() }))
    }
}

struct CutoffsResponse {
    cutoffs: Cutoffs,
    diagnostics: Vec<Diagnostic>,
}

impl Response for CutoffsResponse {
    fn values(&self) -> Result<Record> {
        Ok(describe_cutoffs(&self.cutoffs))
    }

    fn tables(&self) -> Result<Record> {
        Ok(tabulate_cutoffs(&self.cutoffs))
    }

    fn report(&self) -> Report {
        self.cutoffs.report().warnings(&self.diagnostics)
    }
}

/// Returns the table `cutoffs`, with a row for each level and index.
pub(super) fn tabulate_cutoffs(cutoffs: &Cutoffs) -> Record {
    let mut rows: Vec<(usize, &Cutoff)> = Vec::new();
    for level in &cutoffs.levels {
        rows.extend(level.cutoffs.iter().map(|cutoff| (level.level, cutoff)));
    }
    let table = ResultTable::build(&rows, |table| {
        table.integer("level", |(level, _)| *level);
        table.text("index", |(_, cutoff)| &cutoff.index);
        for (name, get_value) in CUTOFF_FIELDS {
            table.number(name, |(_, cutoff)| get_value(cutoff));
        }
    });
    Record::default().with("cutoffs", table)
}

/// Returns the cutoffs with each quantity keyed by index, and without the simulated values.
pub(super) fn describe_cutoffs(cutoffs: &Cutoffs) -> Record {
    let key_by_index = |get_value: fn(&ObservedIndex) -> Option<f64>| -> Record {
        cutoffs.indices.iter().map(|index| (&index.name, get_value(index))).collect()
    };
    Record::default()
        .with("method", Value::from_serialize(&cutoffs.method))
        .with("rule", Value::from_serialize(&cutoffs.rule))
        .with("alpha", cutoffs.alpha)
        .with("n", cutoffs.n)
        .with("df", cutoffs.df)
        .with("estimator", &cutoffs.estimator)
        .with("version", Value::from_serialize(&cutoffs.version))
        .with("replications", cutoffs.replications)
        .with("seed", cutoffs.seed)
        .with("samples", Value::from_serialize(&cutoffs.samples))
        .with("deflation", Value::from_serialize(&cutoffs.deflation))
        .with("observed", key_by_index(|index| index.value))
        .with("pvalue", key_by_index(|index| index.pvalue))
        .with("fixed_cutoff", key_by_index(|index| index.fixed_cutoff))
        .with("levels", cutoffs.levels.iter().map(describe_level).collect::<ResultTable>())
        .with("warnings", Value::from_texts(cutoffs.warnings()))
}

fn describe_level(level: &MisfitLevel) -> Record {
    let mut record = Record::default().with("level", level.level).with("description", &level.description);
    for (name, get_value) in CUTOFF_FIELDS {
        record = record
            .with(name, level.cutoffs.iter().map(|cutoff| (&cutoff.index, get_value(cutoff))).collect::<Record>());
    }
    let omitted = ResultTable::build(&level.omitted, |table| {
        table.text("lhs", |omitted| &omitted.term.lhs);
        table.text("op", |omitted| omitted.term.op.symbol());
        table.text("rhs", |omitted| &omitted.term.rhs);
        table.number("std_all", |omitted| omitted.value);
    });
    record
        .with("misfit", Value::from_serialize(&level.misfit))
        .with("omitted", omitted)
        .with("replications", level.replications)
        .with("failed", level.failed)
        .with("heywood_cases", level.heywood_cases)
}
