//! The arguments that name each subcommand's input files.

use std::path::PathBuf;

use clap::Args;
use esem::interface::{Input, Inputs};

pub trait InputFiles: Args {
    fn into_inputs(self) -> Inputs;
}

fn create_inputs(models: impl IntoIterator<Item = PathBuf>, data: Option<PathBuf>) -> Inputs {
    let models = models.into_iter().map(Input::from_path).collect();
    Inputs { models, data: data.map(Input::from_path), rivals: Vec::new() }
}

/// Defines the arguments, and the expression that converts them to [`Inputs`].
macro_rules! input_files {
    ($($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* } => $inputs:expr;)*) => {$(
        #[derive(Args)]
        pub struct $name {
            $($(#[$attribute])* $field: $type,)*
        }

        impl InputFiles for $name {
            fn into_inputs(self) -> Inputs {
                let Self { $($field),* } = self;
                $inputs
            }
        }
    )*};
}

const DATA_HELP: &str = "A table with a header row (CSV, Excel, SPSS or Stata), or - for standard input";
const MODEL_HELP: &str = "A file in lavaan model syntax";
const CUTOFF_MODEL_HELP: &str =
    "A file in lavaan model syntax; without DATA, a saved fit or syntax with standardised values as in 0.7*x1";
const RIVAL_HELP: &str = "The rival model of the method roc, which is read like MODEL";

input_files! {
    NoFiles {} => Inputs::default();

    ModelAndData {
        #[arg(help = MODEL_HELP)]
        model: PathBuf,
        #[arg(help = DATA_HELP)]
        data: PathBuf,
    } => create_inputs([model], Some(data));

    SavedFit {
        /// A file from `esem fit --save`
        saved: PathBuf,
    } => create_inputs([saved], None);

    CompareFiles {
        /// Two or more files in lavaan model syntax
        #[arg(required = true, num_args = 2..)]
        models: Vec<PathBuf>,
        #[arg(help = DATA_HELP)]
        data: PathBuf,
    } => create_inputs(models, Some(data));

    CutoffFiles {
        #[arg(help = CUTOFF_MODEL_HELP)]
        model: PathBuf,
        #[arg(help = DATA_HELP)]
        data: Option<PathBuf>,
        #[arg(long, value_name = "FILE", help = RIVAL_HELP)]
        rival: Option<PathBuf>,
    } => Inputs { rivals: rival.into_iter().map(Input::from_path).collect(), ..create_inputs([model], data) };

    AssessFiles {
        #[arg(help = CUTOFF_MODEL_HELP, required_unless_present_any = ["chisq", "results"])]
        model: Option<PathBuf>,
        #[arg(help = DATA_HELP)]
        data: Option<PathBuf>,
        /// A table of many published results, with the columns chisq, df and n
        #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "n"])]
        results: Option<PathBuf>,
        #[arg(long, value_name = "FILE", help = RIVAL_HELP)]
        rival: Option<PathBuf>,
    } => Inputs { rivals: rival.into_iter().map(Input::from_path).collect(), ..create_inputs(model, data.or(results)) };

    DataFile {
        #[arg(help = DATA_HELP)]
        data: PathBuf,
    } => create_inputs([], Some(data));

    KeyAndData {
        /// A table with the columns item, factor and perhaps reversed; or a plain CFA in lavaan syntax
        key: PathBuf,
        #[arg(help = DATA_HELP)]
        data: PathBuf,
    } => create_inputs([key], Some(data));

    SearchFiles {
        /// The model to start from, in lavaan syntax
        model: PathBuf,
        #[arg(help = DATA_HELP)]
        data: PathBuf,
        /// Do not search: score MODEL and this one on held-out rows. It can be repeated
        #[arg(long, value_name = "FILE", help_heading = "Validation")]
        against: Vec<PathBuf>,
    } => Inputs { rivals: against.into_iter().map(Input::from_path).collect(), ..create_inputs([model], Some(data)) };

    ScoreFiles {
        /// A file in lavaan model syntax, which is fitted to DATA; or a saved fit
        model: PathBuf,
        #[arg(help = DATA_HELP)]
        data: PathBuf,
    } => create_inputs([model], Some(data));

    PopulationFile {
        /// Model syntax with values, a file from `esem fit --save`, or a .toml design
        population: PathBuf,
    } => create_inputs([population], None);

    DesignFile {
        /// A design in TOML
        design: PathBuf,
    } => create_inputs([design], None);

    ShardDirectories {
        /// The directory of every shard, in any order
        #[arg(value_name = "DIR", required = true)]
        shards: Vec<PathBuf>,
    } => create_inputs(shards, None);
}
