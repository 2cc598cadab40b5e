//! How often each search detects an omitted parameter, and how often it adds a false one.
//!
//! `cargo run --release --example search_study [REPLICATIONS]` prints the tables of `docs/evidence/simulations.md`.

use esem::report::{Cell, Table};
use esem::search::{Criterion, Search, Strategy};
use esem::simulation::Population;
use esem::spec::Term;
use esem::{Analysis, Method, Result, Spec};
use rayon::prelude::*;

const ROW_COUNT: usize = 300;
const MODEL: &str = "a =~ x1 + x2 + x3 + x4; b =~ x5 + x6 + x7 + x8; c =~ x9 + x10 + x11 + x12";
const POPULATION: &str = "a =~ 0.6*x1 + 0.6*x2 + 0.6*x3 + 0.6*x4; b =~ 0.6*x5 + 0.6*x6 + 0.6*x7 + 0.6*x8
    c =~ 0.6*x9 + 0.6*x10 + 0.6*x11 + 0.6*x12; a ~~ 0.3*b + 0.3*c; b ~~ 0.3*c";
/// The population parameters that the fitted model omits, with standardised values.
const OMISSIONS: [(&str, &str); 4] = [
    ("None", ""),
    ("Loading", "a =~ 0.35*x8"),
    ("Three", "a =~ 0.35*x8; x2 ~~ 0.2*x10; x5 ~~ 0.2*x11"),
    // A covariance of x7 and x8 mimics these two, and often has the largest index.
    ("Masked", "a =~ 0.5*x7 + 0.5*x8"),
];

/// Returns the proportion of `omitted` parameters that `search` adds, and the proportion of samples with a false addition.
fn compute_detection_rates(search: &Search, omitted: &str, replications: u64) -> Result<[Option<f64>; 2]> {
    let population = Population::from_spec(&Spec::parse(&format!("{POPULATION}\n{omitted}"))?)?;
    let omitted_spec = if omitted.is_empty() { Spec::new() } else { Spec::parse(omitted)? };
    let omitted_terms: Vec<&Term> = omitted_spec.statements().iter().map(|statement| &statement.term).collect();
    let replicate = |seed: u64| {
        let added = search.run(&population.draw(ROW_COUNT, seed)?)?.chosen.added;
        let detected_count = added
            .iter()
            .filter(|parameter| omitted_terms.iter().any(|term| term.same_parameter(&parameter.term)))
            .count();
        Ok((detected_count, added.len() > detected_count))
    };
    let outcomes: Vec<(usize, bool)> = (0..replications).into_par_iter().map(replicate).collect::<Result<_>>()?;
    let detected_count: usize = outcomes.iter().map(|outcome| outcome.0).sum();
    let false_positive_count = outcomes.iter().filter(|outcome| outcome.1).count();
    Ok([
        (!omitted_terms.is_empty()).then(|| detected_count as f64 / (omitted_terms.len() * outcomes.len()) as f64),
        Some(false_positive_count as f64 / outcomes.len() as f64),
    ])
}

fn create_table(title: &str, searches: &[(Strategy, Criterion)], replications: u64) -> Result<Table> {
    let mut table = Table::new(format!("{title}, {replications} samples each"), ["Method", "Criterion"]);
    for (name, omitted) in OMISSIONS {
        table = table.group(name, &["Found", "False"][usize::from(omitted.is_empty())..]);
    }
    for &(strategy, criterion) in searches {
        let search =
            Search::new(Analysis::new(Spec::parse(MODEL)?).method(Method::Ml)).strategy(strategy).criterion(criterion);
        let search = search.without_validation();
        let mut row = vec![Cell::text(strategy), Cell::text(criterion)];
        for (_, omitted) in OMISSIONS {
            row.extend(
                compute_detection_rates(&search, omitted, replications)?
                    .into_iter()
                    .flatten()
                    .map(|rate| Cell::percent(rate, 0)),
            );
        }
        table = table.row(row);
    }
    Ok(table)
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let replications = std::env::args().nth(1).map_or(Ok(300), |count| count.parse())?;
    let criteria = [Criterion::Bic, Criterion::ExtendedBic, Criterion::Bonferroni];
    println!(
        "{}",
        create_table("Criteria", &criteria.map(|criterion| (Strategy::Forward, criterion)), 5 * replications)?
    );
    let strategies = [Strategy::Forward, Strategy::Tabu, Strategy::AntColony, Strategy::Hybrid];
    println!(
        "{}",
        create_table("Methods", &strategies.map(|strategy| (strategy, Criterion::Bonferroni)), replications)?
    );
    Ok(())
}
