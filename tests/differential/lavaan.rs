//! Fits the cases with lavaan, and reads the results.

use std::path::Path;
use std::process::Command;

use crate::outcome::Statistics;

/// Runs `call.txt` of each case that has no `answer.txt`. The file that it writes is empty unless lavaan converged.
pub fn fit_all(root: &Path, count: u64) {
    let script = format!(
        "suppressMessages(library(lavaan)); options(warn = -1); root <- commandArgs(TRUE); for (seed in 0:{}) {{ \
           setwd(file.path(root, seed)); if (file.exists('answer.txt')) next; \
           answer <- tryCatch({{ eval(parse('call.txt')); stopifnot(lavInspect(fit, 'converged')); \
             tests <- lavInspect(fit, 'test'); rows <- parTable(fit); \
             scaled <- Filter(function(test) !is.null(test$scaling.factor), tests); \
             c(tests$standard$stat, tests$standard$df, if (length(scaled)) scaled[[1]]$stat else NA, \
               rows$se[rows$op == op & rows$rhs == rhs][1]) }}, error = function(e) NULL); \
           writeLines(format(answer, digits = 12, trim = TRUE), 'answer.txt') }}",
        count - 1
    );
    let mut r = Command::new(std::env::var_os("RSCRIPT").unwrap_or("Rscript".into()));
    assert!(r.env("OPENBLAS_NUM_THREADS", "1").args(["-e", &script]).arg(root).status().expect("R starts").success());
}

/// Returns `None` if lavaan did not converge.
pub fn read_statistics(directory: &Path) -> Option<Statistics> {
    let text = std::fs::read_to_string(directory.join("answer.txt")).unwrap();
    let numbers: Vec<Option<f64>> =
        text.lines().map(|line| line.parse().ok().filter(|number: &f64| number.is_finite())).collect();
    let [chisq, df, scaled_chisq, standard_error] = numbers[..] else { return None };
    Some(Statistics { chisq: chisq?, df: df? as u64, scaled_chisq, standard_error })
}
