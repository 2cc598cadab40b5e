//! The level of the tests of a two-level model, by the number of clusters.

use esem::simulation::Population;
use esem::{Analysis, Method, Spec};

use crate::rates::{indicate_rejection, print_header, print_row, simulate_rates};

const REPLICATIONS: usize = 200;
/// The sizes of successive clusters, whose mean is `MEAN_CLUSTER_SIZE`.
const CLUSTER_SIZES: [usize; 5] = [4, 7, 10, 13, 16];
const MEAN_CLUSTER_SIZE: usize = 10;
const LEVEL_MODEL: &str = "f =~ y1 + y2 + y3; g =~ y4 + y5 + y6";

/// Returns two factors of three items at each level, with loadings of .7 and the intraclass correlation `correlation`.
fn create_population(correlation: f64, is_skewed: bool) -> esem::Result<Population> {
    let mut syntax = String::new();
    for (level, variance) in [(1, 1.0 - correlation), (2, correlation)] {
        syntax += &format!("level: {level}\nf ~~ 0.3*g\n");
        for item in 1..=6 {
            let factor = if item <= 3 { "f" } else { "g" };
            syntax +=
                &format!("{factor} =~ {}*y{item}; y{item} ~~ {}*y{item}\n", 0.7 * variance.sqrt(), 0.51 * variance);
        }
    }
    let population = Population::from_spec(&syntax.parse()?)?.with_cluster_sizes(CLUSTER_SIZES)?;
    let parts = if is_skewed { population.names().to_vec() } else { Vec::new() };
    population.with_shape(parts, 2.0, 7.0)
}

pub fn print_levels() {
    let columns = ["data", "ICC", "clusters", "estimator", "converged", "`exact_fit`", "χ²", "within χ²", "between χ²"];
    print_header("True two-level models rejected, for six items in clusters of 4 to 16 rows", 4, &columns);
    let spec = Spec::parse(&format!("level: 1; {LEVEL_MODEL}; level: 2; {LEVEL_MODEL}")).expect("the syntax is valid");
    for (kind, correlation, method) in
        [("normal", 0.3, Method::Mlr), ("skewed", 0.3, Method::Mlr), ("normal", 0.3, Method::Ml)]
    {
        let population = create_population(correlation, kind == "skewed").expect("the population is valid");
        for cluster_count in [30, 100, 300] {
            let labels = [kind.to_owned(), correlation.to_string(), cluster_count.to_string(), method.to_string()];
            let rates = simulate_rates(&labels.join(" "), REPLICATIONS, |seed| {
                let data = population.draw(cluster_count * MEAN_CLUSTER_SIZE, seed).ok()?;
                let fit = Analysis::new(spec.clone()).cluster("cluster").method(method).seed(seed).fit(&data).ok()?;
                let Some(indices) = fit.indices() else { return Some([Some(0.0), None, None, None, None]) };
                let [within, between] = [0, 1].map(|index| indices.levels[index].leading().and_then(|set| set.pvalue));
                let [exact, overall, within, between] =
                    [fit.exact_fit().map(|test| test.pvalue), indices.leading().pvalue, within, between]
                        .map(indicate_rejection);
                Some([Some(1.0), exact, overall, within, between])
            });
            print_row(&labels.each_ref().map(String::as_str), rates);
        }
    }
}
