//! The error rates of the default tests, intervals and verdicts, as the Markdown tables of docs/evidence/error-rates.md.
//!
//! ```text
//! cargo run --release --example error_rates [level] [rivals] [power] [coverage] [verdict] [location] [sources] [differences]
//!     [clusters] [two-levels]
//! ```

mod clusters;
mod differences;
mod exact_fit;
mod generator;
mod rates;
mod two_levels;
mod verdicts;

use std::process::ExitCode;

const SECTIONS: [(&str, fn()); 10] = [
    ("level", exact_fit::print_levels),
    ("rivals", exact_fit::print_test_comparison),
    ("power", exact_fit::print_power),
    ("coverage", exact_fit::print_coverage),
    ("verdict", verdicts::print_verdict_rates),
    ("location", verdicts::print_location_rates),
    ("sources", verdicts::print_other_sources),
    ("differences", differences::print_levels),
    ("two-levels", two_levels::print_levels),
    ("clusters", clusters::print_levels),
];

fn main() -> ExitCode {
    let requested: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = requested.iter().find(|name| SECTIONS.iter().all(|(section, _)| section != name)) {
        eprintln!("`{unknown}` is not a section; choose from {}", SECTIONS.map(|(section, _)| section).join(", "));
        return ExitCode::FAILURE;
    }
    for (section, print_section) in SECTIONS {
        if requested.is_empty() || requested.iter().any(|name| name == section) {
            print_section();
        }
    }
    ExitCode::SUCCESS
}
