//! The subcommands, each of which combines input files, a request and an output.

use std::process::ExitCode;

use clap::{Args, Command};
use clap_complete::Shell;
use esem::Result;
use esem::interface::Request;
use esem::interface::requests::*;

use crate::inputs::*;
use crate::invocation::Invocation;
use crate::output::{DataOutput, Emit, FitOutput, Output, ScoresOutput, StudyOutput, print};

pub struct Subcommand {
    pub name: &'static str,
    summary: &'static str,
    examples: &'static str,
    add_arguments: fn(Command) -> Command,
    pub run: fn(&Invocation<'_>) -> Result<ExitCode>,
}

impl Subcommand {
    const fn new<I: InputFiles, R: Request + Args, O: Emit>(
        name: &'static str,
        summary: &'static str,
        examples: &'static str,
    ) -> Self {
        Self { name, summary, examples, add_arguments: add_arguments::<I, R, O>, run: run_request::<I, R, O> }
    }

    /// The arguments are added only when needed, since building those of every subcommand takes longer than a small fit.
    pub fn to_clap(&self) -> Command {
        Command::new(self.name).about(self.summary).after_help(self.examples).defer(self.add_arguments)
    }
}

fn add_arguments<I: Args, R: Args, O: Args>(command: Command) -> Command {
    // The documentation of a request would otherwise replace the summary.
    let summary = command.get_about().cloned().unwrap_or_default();
    O::augment_args(R::augment_args(I::augment_args(command))).about(summary).long_about(None)
}

fn run_request<I: InputFiles, R: Request + Args, O: Emit>(invocation: &Invocation<'_>) -> Result<ExitCode> {
    let inputs = invocation.parse::<I>().into_inputs();
    let output = invocation.parse::<O>();
    output.validate()?;
    let response = invocation.parse::<R>().run(&inputs, &mut invocation.create_context(output.shows_report()))?;
    output.emit(&*response, invocation)?;
    Ok(crate::output::to_exit_code(response.status()))
}

#[derive(Args)]
struct CompletionArguments {
    /// The shell
    shell: Shell,
}

fn print_completions(invocation: &Invocation<'_>) -> Result<ExitCode> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    let shell = invocation.parse::<CompletionArguments>().shell;
    clap_complete::generate(shell, &mut crate::build_command(), "esem", &mut script);
    print(|output| output.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// The subcommands in the order of the help.
pub static COMMANDS: &[Subcommand] = &[
    Subcommand::new::<ModelAndData, FitRequest, FitOutput>(
        "fit",
        "Fit a model to data",
        "Examples:
  esem fit model.lav data.csv
  esem fit model.lav data.csv --report fit.html --export tables --save fit.json
  esem fit model.lav data.sav --ordered all --group sex --equal thresholds,loadings
  esem fit model.lav matrix.csv --cov --n 213 --rotation quartimin --json",
    ),
    Subcommand::new::<SavedFit, ReportRequest, Output>(
        "report",
        "Report a saved fit",
        "Examples:
  esem report fit.json --details
  esem report fit.json --report fit.html --export tables",
    ),
    Subcommand::new::<SavedFit, RotateRequest, FitOutput>(
        "rotate",
        "Rotate a saved fit in another way, with no refitting",
        "The flags describe the new rotation in full: none carries over from the saved one.

Examples:
  esem rotate fit.json --rotation varimax
  esem rotate fit.json --target target.csv --save targeted.json --report targeted.html",
    ),
    Subcommand::new::<CompareFiles, CompareRequest, Output>(
        "compare",
        "Compare models: fit indices, information criteria and nested tests",
        "Each model is tested against the one before it, if one of the two is nested in the other.

Examples:
  esem compare cfa.lav esem.lav data.csv
  esem compare cfa.lav bifactor.lav esem.lav data.csv --json",
    ),
    Subcommand::new::<ModelAndData, InvarianceRequest, Output>(
        "invariance",
        "Test measurement invariance across groups or occasions",
        "Examples:
  esem invariance model.lav data.csv --group country
  esem invariance model.lav data.csv --group sex --ordered all --partial \"x3 ~ 1\" --show scalar
  esem invariance model.lav data.csv --group sex --permutations 1000
  esem invariance waves.lav data.csv --repeated worry1,worry2 --repeated mood1,mood2",
    ),
    Subcommand::new::<ModelAndData, BootstrapRequest, Output>(
        "bootstrap",
        "Percentile intervals of all estimates, from rows drawn with replacement",
        "Examples:
  esem bootstrap mediation.lav data.csv
  esem bootstrap esem.lav data.csv --group sex --replications 5000 --confidence 0.9 --json",
    ),
    Subcommand::new::<ModelAndData, WithinCfaRequest, Output>(
        "within-cfa",
        "Print the confirmatory model that equals a fitted ESEM (ESEM-within-CFA)",
        "The model spells out what --equal, --partial, --repeated and --defaults ask for, so fit it
without them.
With --std-lv it fixes the factor variances in place of the anchors' main loadings.

Examples:
  esem within-cfa esem.lav data.csv > within.lav
  esem within-cfa esem.lav data.csv --anchors x1,x5,x7 --report within.html
  esem within-cfa esem.lav data.csv --group sex --equal loadings,intercepts",
    ),
    Subcommand::new::<CutoffFiles, CutoffsRequest, Output>(
        "cutoffs",
        "Simulate cutoffs of fit indices for one model and sample size",
        "Examples:
  esem cutoffs model.lav data.csv
  esem cutoffs model.lav data.csv --method bootstrap --replications 5000 --report cutoffs.html
  esem cutoffs model.lav data.csv --rival bifactor.lav
  esem cutoffs fit.json
  esem cutoffs published.lav --n 301 --rule original --json",
    ),
    Subcommand::new::<AssessFiles, AssessRequest, Output>(
        "assess",
        "Judge a model's fit in plain words, from its data or from a publication",
        "Examples:
  esem assess model.lav data.csv --report assessment.html
  esem assess fit.json
  esem assess published.lav --n 301 --chisq 85.3 --cfi 0.931 --srmr 0.065
  esem assess --chisq 85.3 --df 24 --n 301 --baseline-chisq 918.9 --baseline-df 36
  esem assess --results published.csv --json",
    ),
    Subcommand::new::<NoFiles, PowerRequest, Output>(
        "power",
        "The power of a test of the RMSEA, and the cases that it needs",
        "Examples:
  esem power --df 24 --n 301                                  close fit: .05 against .08
  esem power --df 24 --n 301 --rmsea1 0.01                    not-close fit
  esem power --df 24 --n 301 --rmsea0 0 --rmsea1 0.05 --json  exact fit",
    ),
    Subcommand::new::<DataFile, FactorsRequest, Output>(
        "factors",
        "Suggest the number of factors by six rules, with a scree plot, KMO and Bartlett's test",
        "Examples:
  esem factors data.csv --items x1,x2,x3,x4,x5,x6
  esem factors data.sav --items q1:q40 --ordered all --report factors.html
  esem factors data.csv --items q1:q40 --group country
  esem factors matrix.csv --cov --n 213",
    ),
    Subcommand::new::<KeyAndData, ModelsRequest, Output>(
        "models",
        "Fit the CFA, the ESEM and their bifactor forms from an item key, side by side",
        "With --rotation, a fifth model shows the ESEM under that criterion, named by the key.

Examples:
  esem models key.csv data.csv
  esem models cfa.lav data.sav --ordered all --report models.html
  esem models key.csv data.csv --rotation geomin",
    ),
    Subcommand::new::<SearchFiles, SearchRequest, Output>(
        "search",
        "Search for the parameters that a model lacks, and validate the result on held-out rows",
        "Examples:
  esem search model.lav data.csv
  esem search model.lav data.csv --method forward --steps 3 --no-validation
  esem search model.lav data.csv --kinds loadings --ordered all --hold-out 0.3
  esem search model.lav data.csv --candidates \"visual =~ x9, x7 ~~ x8\" --method all-subsets
  esem search model.lav data.csv --against rival.lav",
    ),
    Subcommand::new::<ScoreFiles, ScoresRequest, ScoresOutput>(
        "scores",
        "Write each row's factor scores as CSV",
        "Examples:
  esem scores model.lav data.csv --id person --out scores.csv
  esem scores model.lav data.csv --method bartlett --se
  esem fit model.lav data.csv --save fit.json && esem scores fit.json new.csv",
    ),
    Subcommand::new::<PopulationFile, SimulateRequest, DataOutput>(
        "simulate",
        "Draw a data set from a population, and write it as CSV",
        "Examples:
  esem simulate population.lav --n 500 --out data.csv
  esem simulate population.lav --n 500 --skewness 2 --kurtosis 7
  esem simulate population.lav --n 500 --missing-rate 0.2 --missing-cause x1
  esem simulate fit.json --n 300,150 --proportions 0.1,0.2,0.4,0.2,0.1
  esem simulate design.toml --condition 7",
    ),
    Subcommand::new::<DesignFile, StudyRequest, StudyOutput>(
        "study",
        "Run a Monte Carlo study from a design file",
        "Examples:
  esem study examples/model_size.toml --out results
  esem study design.toml --check
  esem study design.toml --out pilot --replications 50 --report pilot.html
  esem study design.toml --out shard-3 --shard 3/8

If a run is interrupted, the same command resumes it.",
    ),
    Subcommand::new::<ShardDirectories, MergeRequest, StudyOutput>(
        "merge",
        "Join the shards of a study into what a single run would have written",
        "Example:
  esem merge shard-* --out results",
    ),
    Subcommand {
        name: "completions",
        summary: "Print a script that completes esem's commands and flags in a shell",
        examples: "Examples:
  esem completions bash > ~/.local/share/bash-completion/completions/esem
  esem completions fish > ~/.config/fish/completions/esem.fish",
        add_arguments: CompletionArguments::augment_args,
        run: print_completions,
    },
];
