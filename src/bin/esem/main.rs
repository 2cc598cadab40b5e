//! The `esem` command: it parses flags into a request of `esem::interface`, and prints the response.

mod commands;
mod inputs;
mod invocation;
mod output;
mod paths;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{Args, Command};
use esem::interface::RunOptions;

use invocation::Invocation;

const EXAMPLES: &str = "Examples:
  esem fit model.lav data.csv
  esem fit model.lav data.csv --report fit.html
  esem help fit";

fn build_command() -> Command {
    RunOptions::augment_args(Command::new("esem"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Exploratory structural equation modelling and confirmatory factor analysis")
        .long_about(None)
        .after_help(EXAMPLES)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(commands::COMMANDS.iter().map(commands::Subcommand::to_clap))
}

/// Keeps glibc from returning each replication's matrices to the system, only to fault them in again, which takes a
/// third of some simulations' time. It retains up to twice the largest freed block under 32 MB (mallopt(3)).
fn retain_freed_memory() {
    let mut block = Vec::<u8>::new();
    std::hint::black_box((block.try_reserve_exact(30 << 20).is_ok(), block));
}

fn main() -> ExitCode {
    retain_freed_memory();
    let mut command = build_command();
    let matches = command.get_matches_mut();
    let Some(invocation) = Invocation::new(&command, &matches) else { return ExitCode::FAILURE };
    let Some(subcommand) = commands::COMMANDS.iter().find(|entry| entry.name == invocation.subcommand_name()) else {
        return ExitCode::FAILURE;
    };
    match invocation.prepare().and_then(|()| (subcommand.run)(&invocation)) {
        Ok(status) => status,
        // The reader has closed the pipe, as with `esem ... | head`.
        Err(esem::Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            // A failure of standard error cannot be reported.
            let _ = writeln!(std::io::stderr(), "error: {}", invocation.format_error(&error));
            ExitCode::FAILURE
        }
    }
}
