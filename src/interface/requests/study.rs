//! The requests and responses of `study` and `merge`, which run a Monte Carlo study and merge its shards.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::options::ApplyOption;
use crate::base::options::{as_text, require};
use crate::interface::context::Context;
use crate::interface::input::Input;
use crate::interface::input::Inputs;
use crate::interface::response::{Request, Response};
use crate::interface::value::{Record, ResultTable};
use crate::procedures::study::{Design, DesignSummary, Results, Shard, merge};
use crate::report::Report;
use crate::report::Table;

/// Runs a Monte Carlo study from a design.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct StudyRequest {
    /// The directory for the results: rates.csv, other tables, and plots
    #[cfg_attr(feature = "cli", arg(long, value_name = "DIR", required_unless_present = "check"))]
    pub out: Option<PathBuf>,

    /// The number of samples in each condition (default: the design's)
    #[cfg_attr(feature = "cli", arg(long, value_name = "R"))]
    pub replications: Option<usize>,

    /// Run only the Ith of K parts of equal cost, to be merged later
    #[cfg_attr(feature = "cli", arg(long, value_name = "I/K"))]
    #[serde(with = "as_text")]
    pub shard: Option<Shard>,

    /// Also write each replication's indices, decisions and estimates
    #[cfg_attr(feature = "cli", arg(long))]
    pub each_replication: bool,

    /// Validate and list every condition and model, without running the study
    #[cfg_attr(feature = "cli", arg(long))]
    pub check: bool,
}

/// Merges the shards of a study into the directory that a single run would have written.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct MergeRequest {
    /// The directory for the merged results
    #[cfg_attr(feature = "cli", arg(long, value_name = "DIR", required = true))]
    pub out: Option<PathBuf>,
}

impl Request for StudyRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let mut design = (inputs.require_model()?.load_design()?)
            .apply_option(context.seed, Design::seed)
            .apply_option(self.replications, Design::replications);
        if self.each_replication {
            design = design.keep_replications();
        }
        if self.check {
            let summary = design.check()?;
            if let Some(shard) = self.shard {
                shard.check(summary.condition_count())?;
            }
            return Ok(Box::new(summary));
        }
        require("shard", self.shard.is_some(), "option `out`", self.out.is_some())?;
        require("each_replication", self.each_replication, "option `out`", self.out.is_some())?;
        let progress = context.track_progress("Simulating");
        let results = match &self.out {
            Some(directory) => design.run_in_with(directory, self.shard.unwrap_or(Shard::WHOLE), progress)?,
            None => design.run_with(progress)?,
        };
        context.warn(results.warnings());
        Ok(Box::new(results))
    }
}

impl Request for MergeRequest {
    fn run(&self, inputs: &Inputs, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        let directory = self.out.as_ref().ok_or_else(|| Error::argument("out", "specify the output directory"))?;
        let shards: Option<Vec<&Path>> = inputs.models.iter().map(Input::path).collect();
        let results = merge(&shards.ok_or_else(|| Error::argument("shards", "expected directories"))?, directory)?;
        context.warn(results.warnings());
        Ok(Box::new(results))
    }
}

impl Response for Results {
    fn values(&self) -> Result<Record> {
        Ok(Record::from_serialize(self))
    }

    /// The tables of a study directory: `rates`, `indices` and `parameters`.
    fn tables(&self) -> Result<Record> {
        Ok(Record::default()
            .with("rates", ResultTable::from(&self.rates_table()))
            .with("indices", ResultTable::from(&self.indices_table()))
            .with("parameters", ResultTable::from(&self.parameters_table())))
    }

    fn report(&self) -> Report {
        Self::report(self)
    }
}

impl Response for DesignSummary {
    fn values(&self) -> Result<Record> {
        Ok(Record::from_serialize(self))
    }

    fn report(&self) -> Report {
        let factors = self.factors.iter().map(|factor| {
            [factor.name.clone(), factor.levels.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")]
        });
        let fit_count = self.condition_count() * self.models.len() * self.replications;
        Report::new(&self.title)
            .facts([
                ["Conditions", &self.condition_count().to_string()],
                ["Replications of each", &self.replications.to_string()],
                ["Fits", &fit_count.to_string()],
            ])
            .table(Table::new("Factors", ["Factor", "Levels"]).rows(factors))
            .paragraph(format!("Models: {}.", self.models.join(", ")))
            .paragraph(format!("Decisions: {}.", self.decisions().collect::<Vec<_>>().join(", ")))
    }
}
