//! Tests the measurement invariance of nine ability tests across two schools, and finds a partial scalar model.
//!
//! ```text
//! cargo run --release --example invariance
//! ```

use esem::comparison::{Invariance, InvarianceLevel, Permutation};
use esem::{Analysis, Data, Spec};

/// Each factor has three tests, so freeing more intercepts than this leaves little to compare means on.
const MAX_FREED_INTERCEPTS: usize = 2;

fn main() -> esem::Result<()> {
    let data = Data::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/hs.csv"))?;
    let spec = Spec::parse("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9")?;
    let analysis = Analysis::new(spec).group("school");

    let mut invariance = Invariance::new(analysis.clone()).run(&data)?;
    println!("{invariance}");
    println!("{}", Permutation::new(&invariance).replications(500).run()?);

    // Free the intercept with the largest score test and refit, until the scalar step holds.
    let mut freed = Vec::new();
    while freed.len() < MAX_FREED_INTERCEPTS
        && let Some(largest) = invariance.step(InvarianceLevel::Scalar).and_then(|step| step.suspects.first())
    {
        println!("Freeing {} (score test: χ² = {:.2} on {} df)", largest.written(), largest.chisq, largest.df);
        freed.extend(largest.terms.clone());
        invariance =
            Invariance::new(analysis.clone().partial(freed.clone())).steps([InvarianceLevel::Scalar]).run(&data)?;
    }
    println!("\n{invariance}");
    Ok(())
}
