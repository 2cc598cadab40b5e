//! Monte Carlo studies.

mod custom_components;
mod design_files;
mod fingerprints;
mod outcomes;
pub mod output_directory;
mod parameters;
#[cfg(target_os = "linux")]
mod slurm;

use esem::study::{Design, Rate, Results};

fn run_design(design: &str) -> Results {
    Design::from_toml(design).unwrap().run().unwrap()
}

/// Asserts that a rate is within 3.5 Monte Carlo errors of a range of probabilities.
#[track_caller]
fn assert_rate(rate: Rate, low: f64, high: f64) {
    let margin = |probability: f64| 3.5 * (probability.max(0.003) * (1.003 - probability) / rate.of as f64).sqrt();
    let value = rate.value().unwrap();
    assert!(low - margin(low) <= value, "{rate:?} is not {low} to {high}");
    assert!(value <= high + margin(high), "{rate:?} is not {low} to {high}");
}
