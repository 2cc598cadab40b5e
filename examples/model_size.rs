//! The study of `model_size.toml`, built in Rust, with two custom indices that the paper's results suggest it used.
//!
//! Run it with `cargo run --release --example model_size -- [REPLICATIONS [RATES.csv]]`.

use esem::fit_index::{Cfi, Direction, GammaHat, Mc, Rmsea, Srmr, Tli};
use esem::simulation::{FixedCutoff, Pattern};
use esem::solution::FitStatistics;
use esem::study::Design;
use esem::{Analysis, FitIndex, Method, Result, Spec};

/// Gamma hat with 15 in place of the number of items.
struct GammaHat15;

impl FitIndex for GammaHat15 {
    fn name(&self) -> &str {
        "gamma_hat_15"
    }

    fn direction(&self) -> Direction {
        Direction::HigherIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        let excess = statistics.test.statistic - statistics.test.df as f64;
        Some(15.0 / (15.0 + 2.0 * excess / statistics.noncentrality_divisor()))
    }
}

/// SRMR with the means, which fit exactly, counted among the moments.
struct SrmrWithMeans;

impl FitIndex for SrmrWithMeans {
    fn name(&self) -> &str {
        "srmr_means"
    }

    fn direction(&self) -> Direction {
        Direction::LowerIsBetter
    }

    fn compute(&self, statistics: &FitStatistics) -> Option<f64> {
        let p = statistics.groups[0].layout.variables().len() as f64;
        Some(Srmr.compute(statistics)? * ((p + 1.0) / (p + 3.0)).sqrt())
    }
}

fn create_design() -> Result<Design> {
    let mut design = Design::varying(|condition| {
        Pattern::new(condition.count("factors")?, condition.count("items_per_factor")?)
            .loading(0.7)
            .residual_variance(0.5)
            .factor_correlation(condition.number("correlation")?)
            .cross_loadings(condition.number("cross_size")?, condition.number("cross_share")?)
            .minor_loadings(0.05, 0.1)
            .population(condition.seed())
    })
    .factor("factors", [3, 6])
    .factor("items_per_factor", [5, 10])
    .factor("correlation", [0.3, 0.8])
    .factor("cross_size", [0.15, 0.3])
    .factor("cross_share", [0.2, 0.4])
    .sample_sizes([100, 200, 500, 1000, 2000])
    .eta_squared_within(["factors"]);

    for (name, thirds) in [("severe", 1), ("mild", 2), ("correct", 3), ("over", 4)] {
        design = design.varying_model(name, move |condition, population| {
            let spec = Spec::efa(condition.count("factors")? * thirds / 3, population.names());
            Ok(Analysis::new(spec).method(Method::Ml))
        });
    }
    Ok(design
        .rule(FixedCutoff::chi_square_test(0.05)?)
        .rule(FixedCutoff::new(Cfi, 0.95)?)
        .rule(FixedCutoff::new(Tli, 0.95)?)
        .rule(FixedCutoff::new(Rmsea, 0.06)?)
        .rule(FixedCutoff::new(Mc, 0.90)?)
        .rule(FixedCutoff::new(GammaHat, 0.90)?)
        .rule(FixedCutoff::new(Srmr, 0.06)?)
        .rule(FixedCutoff::new(GammaHat15, 0.90)?)
        .rule(FixedCutoff::new(SrmrWithMeans, 0.06)?))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let replications = arguments.next().map_or(Ok(1000), |count| count.parse())?;
    let results = create_design()?.replications(replications).run()?;
    println!("{results}");
    #[cfg(feature = "csv")]
    if let Some(path) = arguments.next() {
        std::fs::write(path, results.rates_table().to_csv())?;
    }
    Ok(())
}
