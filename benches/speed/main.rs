//! Times the library and the command, and prints a table.
//!
//! ```text
//! cargo bench --features cli -- [--peers] [WORD...]
//! ```
//!
//! Only the jobs whose names have every WORD run. `--peers` also runs each job in R, through `Rscript` on the
//! PATH or `$RSCRIPT`, which needs lavaan and GPArotation. All times are CPU time on one thread.

#[cfg(unix)]
mod command;
#[cfg(unix)]
mod features;
#[cfg(unix)]
mod imputation;
#[cfg(unix)]
mod inputs;
#[cfg(unix)]
mod library;
#[cfg(unix)]
mod runner;
#[cfg(unix)]
mod study;
#[cfg(unix)]
mod timing;
#[cfg(unix)]
mod two_levels;

#[cfg(unix)]
fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, command @ ..] = &arguments[..]
        && flag == timing::CHILD_FLAG
    {
        return timing::report_child(command);
    }
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global().expect("no pool exists yet");
    let runner = runner::BenchmarkRunner::new(&arguments);
    library::run_jobs(&runner);
    command::run_jobs(&runner);
    features::run_jobs(&runner);
    imputation::run_jobs(&runner);
    study::run_jobs(&runner);
    two_levels::run_jobs(&runner);
}

#[cfg(not(unix))]
fn main() {
    eprintln!("the benchmarks measure CPU time with getrusage, which needs a Unix system");
}
