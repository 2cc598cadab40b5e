//! A random model with simulated data, and the equivalent options of `esem fit` and of lavaan's `sem`.

use std::fmt::Write;
use std::path::Path;

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const STRUCTURES: [&str; 9] = ["cfa", "cfa", "cross", "second order", "bifactor", "paths", "efa", "efa", "esem"];
const ESTIMATORS: [&str; 10] = ["ml", "ml", "ml", "mlm", "mlr", "fiml", "gls", "dwls", "wlsmv", "wlsmv"];

pub struct Case {
    model: String,
    data: String,
    pub flags: Vec<String>,
    /// The additional arguments of lavaan's `sem`, each preceded by a comma.
    options: String,
    /// The operator and right-hand side of a rotation-invariant parameter, whose standard error is compared.
    pub probe: (&'static str, &'static str),
}

/// The size of the population model and the type of its data.
struct PopulationDesign {
    factor_count: usize,
    items_per_factor: usize,
    group_count: usize,
    is_ordinal: bool,
    has_missing_values: bool,
    has_specific_factors: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let structure = *STRUCTURES.choose(rng).unwrap();
        let estimator = *ESTIMATORS.choose(rng).unwrap();
        let design = PopulationDesign {
            factor_count: rng.random_range(if matches!(structure, "second order" | "bifactor") {
                3..=4
            } else {
                2..=3
            }),
            items_per_factor: rng.random_range(3..=4),
            group_count: if rng.random_bool(0.25) { 2 } else { 1 },
            is_ordinal: estimator == "wlsmv",
            has_missing_values: estimator == "fiml",
            has_specific_factors: structure == "bifactor",
        };
        let probe = if design.is_ordinal { ("|", "t1") } else { ("~~", "y2") };
        let mut case = Self {
            model: design.create_syntax(structure, rng),
            data: design.simulate_csv(rng),
            flags: Vec::new(),
            options: String::new(),
            probe,
        };
        match estimator {
            "fiml" => case.add_option("--estimator ml --missing fiml", "missing = 'fiml'"),
            "wlsmv" => case.add_option("--ordered all", "ordered = grep('^y', names(data), value = TRUE)"),
            "dwls" => case.add_option(
                "--estimator dwls",
                "estimator = 'DWLS', ordered = FALSE, fixed.x = TRUE, se = 'robust.sem', test = 'scaled.shifted'",
            ),
            "gls" => case.add_option("--estimator gls", "estimator = 'GLS', fixed.x = TRUE"),
            other => case.add_option(&format!("--estimator {other}"), &format!("estimator = '{other}'")),
        }
        if rng.random_bool(0.3) {
            case.add_option("--std-lv", "std.lv = TRUE");
        }
        if design.group_count > 1 {
            case.add_option("--group site", "group = 'site'");
            let equal = match (rng.random_range(0..3), design.is_ordinal) {
                (0, _) => &[][..],
                _ if structure == "second order" => &[],
                (_, true) => &["thresholds", "loadings", "intercepts"],
                (1, false) => &["loadings"],
                (_, false) => &["loadings", "intercepts"],
            };
            if !equal.is_empty() {
                case.add_option(
                    &format!("--equal {}", equal.join(",")),
                    &format!("group.equal = c('{}')", equal.join("', '")),
                );
            }
        }
        case
    }

    fn add_option(&mut self, flags: &str, option: &str) {
        self.flags.extend(flags.split(' ').map(str::to_owned));
        write!(self.options, ", {option}").unwrap();
    }

    pub fn write_files(&self, directory: &Path) {
        let call = format!(
            "data <- read.csv('data.csv'); op <- '{}'; rhs <- '{}'\n\
             fit <- sem(readLines('model.lav'), data = data, rotation = 'none', baseline = FALSE, control = list(iter.max = 300){})\n",
            self.probe.0, self.probe.1, self.options
        );
        std::fs::create_dir_all(directory).unwrap();
        for (name, text) in [
            ("model.lav", &self.model),
            ("data.csv", &self.data),
            ("call.txt", &call),
            ("flags.txt", &self.flags.join(" ")),
        ] {
            std::fs::write(directory.join(name), text).unwrap();
        }
    }
}

fn format_sum(prefix: &str, suffixes: impl Iterator<Item = usize>) -> String {
    suffixes.map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(" + ")
}

impl PopulationDesign {
    fn item_count(&self) -> usize {
        self.factor_count * self.items_per_factor
    }

    fn create_syntax(&self, structure: &str, rng: &mut ChaCha8Rng) -> String {
        let m = self.factor_count;
        let k = self.items_per_factor;
        let items = format_sum("y", 1..=self.item_count());
        let factors = format_sum("f", 1..=m);
        let simple: String =
            (0..m).map(|f| format!("f{} =~ {}\n", f + 1, format_sum("y", f * k + 1..=(f + 1) * k))).collect();
        let block = |count: usize| format!("{} =~ {items}\n", format_sum("efa('e')*f", 1..=count).replace('\'', "\""));
        match structure {
            "cross" => format!("{simple}f1 =~ y{}\ny1 ~~ y{}\n", k + 2, self.item_count()),
            "second order" => format!("{simple}g =~ {factors}\n"),
            "bifactor" => {
                let zero_covariances: String = (1..=m)
                    .map(|f| {
                        format!(
                            "f{f} ~~ {}\n",
                            [format_sum("0*f", f + 1..=m), "0*g".into()].join(" + ").trim_start_matches(" + ")
                        )
                    })
                    .collect();
                format!("{simple}g =~ {items}\n{zero_covariances}")
            }
            "paths" => format!("{simple}f1 ~ x1 + x2\nf{m} ~ {} + x1\n", format_sum("f", 1..m)),
            // One factor too few, the right number, or, where df allows, one too many.
            "efa" => block(rng.random_range(m - 1..=m + usize::from(self.item_count() > 6))),
            "esem" => format!("{}{factors} ~ x1 + x2\n", block(m)),
            _ => simple,
        }
    }

    /// Loadings may be weak or reversed, units may differ a thousandfold, and samples may be small.
    fn simulate_csv(&self, rng: &mut ChaCha8Rng) -> String {
        let rows = self.group_count * [80, 150, 300, 800].choose(rng).unwrap() * if self.is_ordinal { 2 } else { 1 };
        let min_loading = *[0.15, 0.4, 0.55].choose(rng).unwrap();
        let log_scale_range = *[0.01, 0.01, 1.5].choose(rng).unwrap();
        let general_loading: f64 = if self.has_specific_factors { 0.75 } else { rng.random_range(0.4..0.8) };
        let items: Vec<[f64; 3]> = (0..self.item_count())
            .map(|_| {
                let loading = rng.random_range(min_loading..0.85) * if rng.random_bool(0.2) { -1.0 } else { 1.0 };
                [
                    loading,
                    rng.random_range(-0.15..0.15),
                    10_f64.powf(rng.random_range(-log_scale_range..log_scale_range)),
                ]
            })
            .collect();
        let mut text = format!("site,x1,x2,{}\n", format_sum("y", 1..=self.item_count()).replace(" + ", ","));
        for row in 0..rows {
            let mut normal = || rng.sample::<f64, _>(StandardNormal);
            let site = row % self.group_count;
            let x1 = normal();
            let x2 = normal();
            let general = 0.3 * x1 + 0.2 * x2 + 0.9 * normal() + 0.3 * site as f64;
            let factors: Vec<f64> = (0..self.factor_count)
                .map(|_| general_loading * general + (1.0 - general_loading * general_loading).sqrt() * normal())
                .collect();
            write!(text, "s{site},{x1:.4},{x2:.4}").unwrap();
            for (item, &[loading, cross, scale]) in items.iter().enumerate() {
                let main = item / self.items_per_factor;
                let residual = (1.0 - loading * loading).sqrt() * rng.sample::<f64, _>(StandardNormal);
                let value = loading * factors[main] + cross * factors[(main + 1) % self.factor_count] + residual;
                if self.has_missing_values && rng.random_bool(0.04) {
                    text.push_str(",NA");
                } else if self.is_ordinal {
                    write!(text, ",{}", [-0.9, 0.0, 0.8].iter().filter(|&&threshold| value > threshold).count())
                        .unwrap();
                } else {
                    write!(text, ",{:.6}", scale * (value + 3.0)).unwrap();
                }
            }
            text.push('\n');
        }
        text
    }
}
