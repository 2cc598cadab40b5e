//! Fits seeded random models with both `esem` and lavaan, and classifies how the results compare.
//!
//! ```text
//! cargo test --release --features cli --test differential -- --ignored --nocapture
//! ```
//!
//! It needs R with lavaan, as `Rscript` on the PATH or in `$RSCRIPT`. `$MODELS` sets the number of models.
//! Each case and lavaan's result stay in the target directory, so a second run only refits with `esem`.

mod case;
mod lavaan;
mod outcome;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use case::Case;
use outcome::{EsemResult, Outcome, Statistics, classify};
use serde_json::Value;

/// The minimum proportion of models that must agree in every statistic, so that exempt outcomes cannot hide a regression.
const MIN_AGREEMENT_RATE: f64 = 0.7;

fn fit_with_esem(directory: &Path, case: &Case) -> EsemResult {
    let output = Command::new(env!("CARGO_BIN_EXE_esem"))
        .current_dir(directory)
        .args(["fit", "model.lav", "data.csv", "--json"])
        .args(&case.flags)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => {}
        Some(1 | 3) => return EsemResult::NotConverged { is_heywood_case: stderr.contains("Heywood") },
        _ => return EsemResult::Crashed,
    }

    let fit: Value = serde_json::from_slice(&output.stdout).unwrap();
    let has_diagnostic = |kind: &str| fit["diagnostics"].as_array().unwrap().iter().any(|entry| entry["kind"] == kind);
    let (op, rhs) = case.probe;
    let probe = fit["parameters"].as_array().unwrap().iter().find(|row| row["op"] == op && row["rhs"] == rhs).unwrap();
    EsemResult::Converged {
        statistics: Statistics {
            chisq: fit["fit"]["chisq"].as_f64().unwrap(),
            df: fit["fit"]["df"].as_u64().unwrap(),
            scaled_chisq: fit["fit"]["chisq_scaled"].as_f64(),
            standard_error: probe["se"].as_f64(),
        },
        has_variance_at_bound: has_diagnostic("variance_at_zero"),
        has_negative_variance: has_diagnostic("negative_variance"),
    }
}

#[test]
#[ignore = "needs R with lavaan, and takes minutes"]
fn random_models_match_lavaan() {
    let model_count = std::env::var("MODELS").map_or(1000, |count| count.parse().unwrap());
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential");
    let cases: Vec<_> = (0..model_count).map(|seed| (root.join(seed.to_string()), Case::new(seed))).collect();
    for (directory, case) in &cases {
        case.write_files(directory);
    }
    lavaan::fit_all(&root, model_count);

    let mut seeds_by_outcome: BTreeMap<Outcome, Vec<usize>> = BTreeMap::new();
    for (seed, (directory, case)) in cases.iter().enumerate() {
        let outcome = classify(fit_with_esem(directory, case), lavaan::read_statistics(directory));
        seeds_by_outcome.entry(outcome).or_default().push(seed);
    }
    let agreement_count = seeds_by_outcome.remove(&Outcome::Agree).map_or(0, |seeds| seeds.len());
    println!("Agree: {agreement_count}");
    for (outcome, seeds) in &seeds_by_outcome {
        println!("{outcome:?}: {} {seeds:?}", seeds.len());
    }

    seeds_by_outcome.retain(|outcome, _| outcome.is_failure());
    assert!(seeds_by_outcome.is_empty(), "failed seeds in {}: {seeds_by_outcome:?}", root.display());
    assert!(
        agreement_count as f64 >= MIN_AGREEMENT_RATE * model_count as f64,
        "only {agreement_count} of {model_count} models agree"
    );
}
