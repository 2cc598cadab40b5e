//! Whole processes that fit a model with two factors at each of two levels.

use esem::simulation::{Population, PopulationOptions};

use crate::runner::{BenchmarkRunner, ReferenceJob};
use crate::timing::measure_command;

/// The estimator, the proportion of missing values, and the numbers of items, clusters and rows of each job.
const JOBS: [(&str, f64, usize, usize, usize); 7] = [
    ("ML", 0.0, 6, 120, 1200),
    ("MLR", 0.0, 6, 120, 1200),
    ("ML", 0.05, 6, 120, 1200),
    ("ML", 0.0, 12, 200, 3400),
    ("ML", 0.0, 12, 5000, 100_000),
    ("MLR", 0.0, 12, 5000, 100_000),
    ("ML", 0.01, 12, 5000, 100_000),
];

/// Returns the model's syntax, with the population's values if `has_values`.
fn format_model(item_count: usize, has_values: bool) -> String {
    let mut syntax = String::new();
    for (level, loading, residual) in [(1, 0.7, 0.5), (2, 0.4, 0.15)] {
        syntax += &format!("level: {level}\n");
        for item in 0..item_count {
            let factor = format!("f{level}{}", 2 * item / item_count);
            syntax += &match has_values {
                true => format!("{factor} =~ {loading}*y{item}\ny{item} ~~ {residual}*y{item}\n"),
                false => format!("{factor} =~ y{item}\n"),
            };
        }
    }
    syntax
}

fn draw_data(missing_rate: f64, item_count: usize, mean_size: usize, row_count: usize) -> esem::Result<esem::Data> {
    let sizes: Vec<usize> = (mean_size / 2..=mean_size + mean_size.div_ceil(2)).collect();
    let population = Population::from_spec(&format_model(item_count, true).parse()?)?.with_cluster_sizes(sizes)?;
    PopulationOptions { missing_rate: Some(missing_rate), ..Default::default() }.apply(population)?.draw(row_count, 1)
}

pub fn run_jobs(runner: &BenchmarkRunner) {
    for (estimator, missing_rate, item_count, cluster_count, row_count) in JOBS {
        let values = if missing_rate > 0.0 { "incomplete" } else { "complete" };
        let name = format!(
            "two levels: {estimator}, {values}, {item_count} items, {cluster_count} clusters, {row_count} rows"
        );
        runner.run_job(&name, || {
            let data = draw_data(missing_rate, item_count, row_count / cluster_count, row_count).expect("it is valid");
            let model = runner.write_file("model.lav", |out| out.write_all(format_model(item_count, false).as_bytes()));
            let data = runner.write_file("data.csv", |out| data.write_csv(out).map_err(std::io::Error::other));
            let cost = measure_command(&["fit", &model, &data, "--cluster", "cluster", "--estimator", estimator, "--json"]);
            let missing = if missing_rate > 0.0 { "fiml" } else { "listwise" };
            let reference = ReferenceJob {
                name: "lavaan",
                files: vec![model, data],
                setup: "model <- readLines(files[1]); data <- read.csv(files[2])".to_owned(),
                call: format!(
                    "fitMeasures(sem(model, data, cluster = 'cluster', estimator = '{estimator}', missing = '{missing}'))"
                ),
                jobs: 1.0,
            };
            // lavaan takes minutes for the largest jobs.
            (cost, (row_count < 100_000).then_some(reference))
        });
    }
}
