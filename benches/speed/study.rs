//! The model-size study through the command, compared with `factanal` on one sample of each condition.

use esem::study::Design;

use crate::runner::{BenchmarkRunner, ReferenceJob};
use crate::timing::measure_command;

const DESIGN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/model_size.toml");
const MODEL_COUNT: usize = 4;
const REPLICATIONS: usize = 1000;

pub fn run_jobs(runner: &BenchmarkRunner) {
    runner.run_job("model-size study, 640000 fits", || {
        let cost = measure_command(&["study", DESIGN, "--out", &runner.resolve_path("study"), "--json"]);
        let design = Design::from_path(DESIGN).unwrap().replications(1);
        let pilot = design.run().unwrap();
        let samples = pilot.cells().step_by(MODEL_COUNT).enumerate().map(|(condition, cell)| {
            let factors = cell.levels().number("factors").unwrap();
            runner.write_file(&format!("{condition}-{factors}"), |out| design.draw(condition).unwrap().write_csv(out).map_err(std::io::Error::other))
        });
        let setup = "samples <- lapply(files, function(file) { rows <- read.csv(file); \
                     list(cov = cov(rows), n.obs = nrow(rows), unit = as.numeric(sub('.*-', '', file)) / 3) })";
        let call = format!("for (m in samples) for (k in 1:{MODEL_COUNT}) try(factanal(covmat = m, factors = k * m$unit, rotation = 'none'), silent = TRUE)");
        (cost, Some(ReferenceJob { name: "factanal", files: samples.collect(), setup: setup.into(), call, jobs: 1.0 / REPLICATIONS as f64 }))
    });
}
