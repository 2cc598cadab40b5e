//! The level of the tests, and the coverage of the intervals, in clustered and weighted samples.

use esem::comparison::DifferenceTest;
use esem::{Analysis, Data, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::rates::{indicate_rejection, print_header, print_row, simulate_rates};

const REPLICATIONS: usize = 1000;
const ITEM_COUNT: usize = 10;
const CLUSTER_SIZE: usize = 15;
const INTRACLASS_CORRELATION: f64 = 0.2;
const MODEL: &str = "f1 =~ y0 + y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8 + y9";
/// The population value of `f1 =~ y1`.
const LOADING_RATIO: f64 = 1.0;

#[derive(Clone, Copy, PartialEq)]
enum SampleKind {
    Clustered,
    /// With lognormal weights, and two clusters in each stratum.
    Stratified,
    /// With five categories.
    Ordinal,
}

pub fn print_levels() {
    let columns =
        ["data", "clusters", "`exact_fit`", "scaled χ²", "χ² without the design", "difference", "95% interval misses"];
    let title = "True models rejected, for two factors of five items, in clusters of 15 rows with an ICC of .2";
    print_header(title, 2, &columns);
    let kinds = [
        ("clustered", SampleKind::Clustered),
        ("weighted, 2 clusters a stratum", SampleKind::Stratified),
        ("ordinal", SampleKind::Ordinal),
    ];
    for (name, kind) in kinds {
        for cluster_count in [30, 100, 300] {
            let condition = format!("clusters {name} {cluster_count}");
            let rates = simulate_rates(&condition, REPLICATIONS, |seed| replicate(kind, cluster_count, seed));
            print_row(&[name, &cluster_count.to_string()], rates);
        }
    }
}

fn replicate(kind: SampleKind, cluster_count: usize, seed: u64) -> Option<[Option<f64>; 5]> {
    let data = draw_data(kind, cluster_count, seed).ok()?;
    let fit_model = |syntax: &str, has_design: bool| {
        let mut analysis = Analysis::new(Spec::parse(syntax).ok()?);
        if kind == SampleKind::Ordinal {
            analysis = analysis.all_ordered();
        }
        if has_design {
            analysis = analysis.cluster("cluster");
        }
        if has_design && kind == SampleKind::Stratified {
            analysis = analysis.weights("weight").strata("stratum");
        }
        analysis.fit(&data).ok()
    };
    let fit = fit_model(MODEL, true)?;
    let wider = fit_model(&format!("{MODEL}; f1 =~ y6 + y7; f2 =~ y2 + y3"), true)?;
    let (lower, upper) = fit.estimate("f1 =~ y1")?.estimate.interval(0.95)?;
    Some([
        indicate_rejection(fit.exact_fit().map(|test| test.pvalue)),
        indicate_rejection(fit.indices()?.leading().pvalue),
        indicate_rejection(fit_model(MODEL, false)?.indices()?.leading().pvalue),
        indicate_rejection(DifferenceTest::new(&fit, &wider).ok().map(|test| test.pvalue)),
        Some(f64::from(!(lower..=upper).contains(&LOADING_RATIO))),
    ])
}

/// Draws standardised items with loadings of .7 on factors that correlate .36.
fn draw_items(rng: &mut ChaCha8Rng) -> [f64; ITEM_COUNT] {
    let mut draw = || rng.sample::<f64, _>(StandardNormal);
    let general = draw();
    let factors = [(); 2].map(|()| 0.6 * general + 0.8 * draw());
    std::array::from_fn(|item| 0.7 * factors[2 * item / ITEM_COUNT] + 0.51_f64.sqrt() * draw())
}

/// The model holds both within and between clusters, and so in the population of rows.
fn draw_data(kind: SampleKind, cluster_count: usize, seed: u64) -> esem::Result<Data> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut columns = vec![Vec::new(); ITEM_COUNT + 3];
    for cluster in 0..cluster_count {
        let between = draw_items(&mut rng);
        for _ in 0..CLUSTER_SIZE {
            let items = draw_items(&mut rng).into_iter().zip(between).map(|(within, between)| {
                let value = (1.0 - INTRACLASS_CORRELATION).sqrt() * within + INTRACLASS_CORRELATION.sqrt() * between;
                if kind == SampleKind::Ordinal { (1.25 * value).round().clamp(-2.0, 2.0) } else { value }
            });
            let weight = (0.5 * rng.sample::<f64, _>(StandardNormal)).exp();
            for (column, value) in columns.iter_mut().zip(items.chain([weight, cluster as f64, (cluster / 2) as f64])) {
                column.push(value);
            }
        }
    }
    let names =
        (0..ITEM_COUNT).map(|item| format!("y{item}")).chain(["weight", "cluster", "stratum"].map(String::from));
    Data::from_columns(names.zip(columns))
}
