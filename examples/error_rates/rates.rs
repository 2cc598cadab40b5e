//! Means over seeded replications, and their tables.

use rayon::prelude::*;

pub const ALPHA: f64 = 0.05;

/// Runs `replicate` with `count` seeds derived from `condition`, and returns the mean of each outcome where it is defined.
pub fn simulate_rates<const N: usize>(
    condition: &str,
    count: usize,
    replicate: impl Fn(u64) -> Option<[Option<f64>; N]> + Sync,
) -> [Option<f64>; N] {
    let first_seed = condition.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(1_000_003).wrapping_add(byte.into()));
    let seeds = (0..count as u64).into_par_iter().map(|number| (first_seed << 20).wrapping_add(number));
    let results: Vec<[Option<f64>; N]> = seeds.filter_map(&replicate).collect();
    std::array::from_fn(|outcome| {
        let values: Vec<f64> = results.iter().filter_map(|result| result[outcome]).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    })
}

/// Returns 1 if `pvalue` rejects at `ALPHA`, and otherwise 0.
pub fn indicate_rejection(pvalue: Option<f64>) -> Option<f64> {
    pvalue.map(|pvalue| f64::from(pvalue <= ALPHA))
}

/// Formats a rate without its leading zero.
fn format_rate(rate: Option<f64>, decimals: usize) -> String {
    rate.map_or("–".to_owned(), |rate| format!("{rate:.decimals$}").trim_start_matches('0').to_owned())
}

/// Prints the header of a table whose first `label_count` columns are text.
pub fn print_header(title: &str, label_count: usize, columns: &[&str]) {
    let alignments: Vec<&str> =
        (0..columns.len()).map(|index| if index < label_count { "---" } else { "---:" }).collect();
    println!("\n{title}\n\n| {} |\n| {} |", columns.join(" | "), alignments.join(" | "));
}

pub fn print_row(labels: &[&str], rates: impl IntoIterator<Item = Option<f64>>) {
    let rates: Vec<String> = rates.into_iter().map(|rate| format_rate(rate, 2)).collect();
    println!("| {} | {} |", labels.join(" | "), rates.join(" | "));
}
