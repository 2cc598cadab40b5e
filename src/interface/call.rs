//! [`Call`]: runs a procedure that is selected by name, with options from keyword arguments, as R and Python pass them.

use nalgebra::DMatrix;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::context::Context;
use super::input::Inputs;
use super::requests::{
    AssessRequest, BootstrapRequest, CompareRequest, CutoffsRequest, FactorsRequest, FitRequest, InvarianceRequest,
    MergeRequest, ModelsRequest, PowerRequest, ReportRequest, RotateRequest, ScoresRequest, SearchRequest,
    SimulateRequest, StudyRequest, WithinCfaRequest,
};
use super::response::{Request, Response};
use crate::analysis::TargetSource;
use crate::base::error::{Error, Result};
use crate::base::options::{from_keywords, to_keywords};
use crate::rotation::Target;

const MAX_THREADS: usize = 1024;

type Keywords = Map<String, Value>;

/// One request type, with its type erased.
struct Procedure {
    name: &'static str,
    parse: fn(Keywords) -> Result<Box<dyn Request>>,
    get_defaults: fn() -> Keywords,
}

impl Procedure {
    const fn new<R: Request + Default + Serialize + DeserializeOwned + 'static>(name: &'static str) -> Self {
        Self {
            name,
            parse: |keywords| Ok(Box::new(from_keywords::<R>(keywords)?)),
            get_defaults: || to_keywords(&R::default()),
        }
    }

    fn find(name: &str) -> Result<&'static Self> {
        let procedure = PROCEDURES.iter().find(|procedure| procedure.name == name);
        procedure.ok_or_else(|| Error::not_found("procedure", name, PROCEDURES.iter().map(|procedure| procedure.name)))
    }
}

static PROCEDURES: &[Procedure] = &[
    Procedure::new::<FitRequest>("fit"),
    Procedure::new::<ReportRequest>("report"),
    Procedure::new::<RotateRequest>("rotate"),
    Procedure::new::<CompareRequest>("compare"),
    Procedure::new::<InvarianceRequest>("invariance"),
    Procedure::new::<BootstrapRequest>("bootstrap"),
    Procedure::new::<WithinCfaRequest>("within_cfa"),
    Procedure::new::<CutoffsRequest>("cutoffs"),
    Procedure::new::<AssessRequest>("assess"),
    Procedure::new::<PowerRequest>("power"),
    Procedure::new::<FactorsRequest>("factors"),
    Procedure::new::<ModelsRequest>("models"),
    Procedure::new::<SearchRequest>("search"),
    Procedure::new::<ScoresRequest>("scores"),
    Procedure::new::<SimulateRequest>("simulate"),
    Procedure::new::<StudyRequest>("study"),
    Procedure::new::<MergeRequest>("merge"),
];

/// The options that every procedure has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default)]
#[non_exhaustive]
pub struct RunOptions {
    /// The seed of all random choices (default: 1)
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "S", help_heading = "Run"))]
    pub seed: Option<u64>,

    /// The number of threads; results never depend on it (default: all cores)
    #[cfg_attr(feature = "cli", arg(long, global = true, value_name = "T", help_heading = "Run"))]
    pub threads: Option<usize>,
}

impl RunOptions {
    /// Returns the number of threads, where 0 selects rayon's default.
    ///
    /// # Errors
    /// If `threads` is not from 1 to 1,024.
    pub fn resolve_threads(&self) -> Result<usize> {
        match self.threads {
            Some(count) if !(1..=MAX_THREADS).contains(&count) => {
                Err(Error::argument("threads", format!("expected a number from 1 to {MAX_THREADS}, got {count}")))
            }
            count => Ok(count.unwrap_or(0)),
        }
    }
}

/// A procedure with its options and inputs.
pub struct Call {
    request: Box<dyn Request>,
    /// The seed and the threads.
    pub run_options: RunOptions,
    /// The models and data, which are empty at first.
    pub inputs: Inputs,
}

impl Call {
    /// Returns the call of `procedure`, which is a command's name with `_` for `-`.
    ///
    /// A null keyword has its default, and a single value denotes a list of one.
    ///
    /// # Errors
    /// [`Error::NotFound`] for an unknown procedure or option, and [`Error::Argument`] for a value of the wrong type.
    pub fn new(procedure: &str, mut keywords: Map<String, Value>) -> Result<Self> {
        let run_keywords = ["seed", "threads"].into_iter().filter_map(|name| keywords.shift_remove_entry(name));
        let run_options = from_keywords(run_keywords.collect())?;
        let request = (Procedure::find(procedure)?.parse)(keywords)?;
        Ok(Self { request, run_options, inputs: Inputs::default() })
    }

    /// Returns every option of `procedure` with its default, which is null where it depends on the inputs.
    ///
    /// # Errors
    /// [`Error::NotFound`] for an unknown procedure.
    pub fn list_options(procedure: &str) -> Result<Map<String, Value>> {
        let mut defaults = (Procedure::find(procedure)?.get_defaults)();
        defaults.extend(to_keywords(&RunOptions::default()));
        Ok(defaults)
    }

    /// As [`Request::list_columns`]. The models must be set.
    pub fn list_columns(&self) -> Option<Vec<String>> {
        self.request.list_columns(&self.inputs)
    }

    /// Runs the procedure with the call's seed, in the current rayon pool.
    ///
    /// # Errors
    /// As [`Request::run`].
    pub fn run(&self, context: &mut Context<'_>) -> Result<Box<dyn Response>> {
        context.seed = self.run_options.seed;
        self.request.run(&self.inputs, context)
    }
}

/// Returns the value of the keyword `target` for a matrix of items by factors. NaN leaves a loading unspecified.
///
/// # Errors
/// If there is not one value for each item and factor, and as [`Target::new`].
pub fn encode_target(items: Vec<String>, factors: Vec<String>, column_major_values: &[f64]) -> Result<Value> {
    if column_major_values.len() != items.len() * factors.len() {
        let message = format!("expected a name for each row and column, got {} and {}", items.len(), factors.len());
        return Err(Error::argument("target", message));
    }
    let loadings = column_major_values.iter().map(|&value| (!value.is_nan()).then_some(value));
    let loadings = DMatrix::from_iterator(items.len(), factors.len(), loadings);
    let target = TargetSource::Matrix(Target::new(items, factors, &loadings)?);
    serde_json::to_value(target).map_err(|error| Error::Other(error.into()))
}
