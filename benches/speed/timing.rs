//! CPU time and memory of this process, of the command and of R.

use std::process::{Command, Stdio};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

/// Makes this program run a command and print its CPU time and peak memory. `getrusage` reports the peak memory over
/// all children of a process, so each command needs a separate parent.
pub const CHILD_FLAG: &str = "--measure-child";

/// The CPU time for which each job is repeated.
const TIME_BUDGET_SECONDS: f64 = 0.6;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub megabytes: Option<f64>,
}

fn read_usage(who: UsageWho) -> Cost {
    let usage = getrusage(who).expect("getrusage works");
    let bytes = usage.max_rss() as f64 * if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Cost {
        seconds: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        megabytes: Some(bytes / 1e6),
    }
}

/// The median cost of `run`, repeated within the budget.
fn measure_median(mut run: impl FnMut() -> Cost) -> Cost {
    let mut costs: Vec<Cost> = Vec::new();
    while costs.iter().map(|cost| cost.seconds).sum::<f64>() < TIME_BUDGET_SECONDS {
        costs.push(run());
    }
    costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    costs[costs.len() / 2]
}

/// Returns the CPU time per job after a warm-up call, where each call of `work` performs `count` jobs.
pub fn measure_in_process(count: usize, mut work: impl FnMut()) -> Cost {
    let mut batch = |calls: usize| {
        let before = read_usage(UsageWho::RUSAGE_SELF).seconds;
        for _ in 0..calls {
            work();
        }
        Cost { seconds: read_usage(UsageWho::RUSAGE_SELF).seconds - before, megabytes: None }
    };
    let calls = (0.1 * TIME_BUDGET_SECONDS / batch(1).seconds.max(1e-4)).ceil() as usize;
    Cost { seconds: measure_median(|| batch(calls)).seconds / (calls * count) as f64, megabytes: None }
}

/// Returns the median cost of running the command with `arguments` on one thread.
pub fn measure_command(arguments: &[&str]) -> Cost {
    measure_median(|| {
        let mut parent = Command::new(std::env::current_exe().expect("this program has a path"));
        parent.args([CHILD_FLAG, env!("CARGO_BIN_EXE_esem")]).args(arguments).args(["--threads", "1"]);
        let numbers = run_and_parse_numbers(&mut parent);
        Cost { seconds: numbers[0], megabytes: Some(numbers[1]) }
    })
}

pub fn report_child(command: &[String]) {
    let run = Command::new(&command[0]).args(&command[1..]).stdout(Stdio::null()).output().expect("the command starts");
    assert!(run.status.success(), "{command:?}: {}", String::from_utf8_lossy(&run.stderr));
    let cost = read_usage(UsageWho::RUSAGE_CHILDREN);
    println!("{} {}", cost.seconds, cost.megabytes.unwrap_or_default());
}

/// The time of the R expression `call`, after `setup` and one call to warm up.
pub fn measure_in_r(setup: &str, call: &str, arguments: &[&str]) -> f64 {
    let script = format!(
        "suppressMessages({{library(lavaan); library(GPArotation)}}); options(warn = -1); files <- commandArgs(TRUE); {setup}; \
         job <- function() {{ {call} }}; cpu <- function() sum(proc.time()[1:2]); invisible(job()); times <- c(); \
         while (sum(times) < 2 * {TIME_BUDGET_SECONDS}) {{ before <- cpu(); job(); times <- c(times, cpu() - before) }}; cat(median(times))"
    );
    let mut r = Command::new(std::env::var_os("RSCRIPT").unwrap_or("Rscript".into()));
    run_and_parse_numbers(r.env("OPENBLAS_NUM_THREADS", "1").args(["-e", &script]).args(arguments))[0]
}

fn run_and_parse_numbers(command: &mut Command) -> Vec<f64> {
    let run = command.output().unwrap_or_else(|error| panic!("{:?} does not start: {error}", command.get_program()));
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let text = String::from_utf8_lossy(&run.stdout);
    text.lines()
        .last()
        .unwrap_or_default()
        .split(' ')
        .map(|number| number.parse().expect("it prints numbers"))
        .collect()
}
