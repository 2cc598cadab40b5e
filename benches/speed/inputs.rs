//! Seeded data, drawn without the library: factors that correlate .4, main loadings from .5 to .8, and
//! small cross-loadings on every item, so that confirmatory models fit only roughly.

use std::io::{Result, Write};

use esem::nalgebra::DMatrix;
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

#[derive(Clone, Copy)]
pub struct DataDesign {
    pub item_count: usize,
    pub factor_count: usize,
    pub row_count: usize,
    pub group_count: usize,
    /// Whether the items are discretised into five categories.
    pub is_ordinal: bool,
    /// The proportion of missing values.
    pub missing_rate: f64,
    /// Predictors of the confirmatory factors, whose effects are zero.
    pub covariate_count: usize,
    /// If it is not 0, each row has a cluster in the column `c` and a sampling weight in `w`.
    pub cluster_count: usize,
}

impl DataDesign {
    pub fn new(item_count: usize, factor_count: usize, row_count: usize) -> Self {
        Self {
            item_count,
            factor_count,
            row_count,
            group_count: 1,
            is_ordinal: false,
            missing_rate: 0.0,
            covariate_count: 0,
            cluster_count: 0,
        }
    }

    pub fn list_items(&self) -> Vec<String> {
        (1..=self.item_count).map(|item| format!("y{item}")).collect()
    }

    fn find_main_factor(&self, item: usize) -> usize {
        item * self.factor_count / self.item_count
    }

    pub fn format_cfa(&self) -> String {
        let names = self.list_items();
        let list_indicators = |factor| {
            (0..self.item_count)
                .filter(|&item| self.find_main_factor(item) == factor)
                .map(|item| names[item].as_str())
                .collect::<Vec<_>>()
        };
        let loadings = (0..self.factor_count)
            .map(|factor| format!("f{} =~ {}\n", factor + 1, list_indicators(factor).join(" + ")));
        let factors: Vec<String> = (1..=self.factor_count).map(|factor| format!("f{factor}")).collect();
        loadings
            .chain((1..=self.covariate_count).map(|covariate| format!("{} ~ x{covariate}\n", factors.join(" + "))))
            .collect()
    }

    pub fn format_esem(&self) -> String {
        let factors: Vec<String> = (1..=self.factor_count).map(|factor| format!("efa(\"e\")*f{factor}")).collect();
        format!("{} =~ {}\n", factors.join(" + "), self.list_items().join(" + "))
    }

    /// One sample. All samples of a design come from one population.
    pub fn draw(&self, sample: u64) -> DMatrix<f64> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let loadings = DMatrix::from_fn(self.factor_count, self.item_count, |factor, item| {
            if self.find_main_factor(item) == factor {
                rng.random_range(0.5..0.8)
            } else {
                rng.random_range(-0.08..0.08)
            }
        });
        let mut rng = ChaCha8Rng::seed_from_u64(1 + sample);
        let mut normal = |columns| DMatrix::<f64>::from_fn(self.row_count, columns, |_, _| rng.sample(StandardNormal));
        let factors = normal(1) * DMatrix::repeat(1, self.factor_count, 0.4_f64.sqrt())
            + normal(self.factor_count) * 0.6_f64.sqrt();
        let mut values = factors * loadings + normal(self.item_count) * 0.7;
        values.apply(|value| {
            if self.is_ordinal {
                *value = 1.0 + [-1.3, -0.5, 0.3, 1.1].iter().filter(|&&threshold| *value > threshold).count() as f64;
            }
            if rng.random_bool(self.missing_rate) {
                *value = f64::NAN;
            }
        });
        values
    }

    pub fn draw_covariance(&self, sample: u64) -> DMatrix<f64> {
        let values = self.draw(sample);
        let means = values.row_mean();
        let centred = values.map_with_location(|_, column, value| value - means[column]);
        centred.tr_mul(&centred) / self.row_count as f64
    }

    /// A sample as CSV, with each row's group in the column `g`.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let covariates: String = (1..=self.covariate_count).map(|covariate| format!(",x{covariate}")).collect();
        let design_columns = if self.cluster_count > 0 { ",c,w" } else { "" };
        writeln!(out, "g{design_columns}{covariates},{}", self.list_items().join(","))?;
        let mut rng = ChaCha8Rng::seed_from_u64(u64::MAX);
        for (row, values) in self.draw(0).row_iter().enumerate() {
            write!(out, "{}", row % self.group_count)?;
            if self.cluster_count > 0 {
                write!(out, ",{},{:.3}", row % self.cluster_count, rng.random_range(0.5..3.0))?;
            }
            for _ in 0..self.covariate_count {
                write!(out, ",{:.4}", rng.sample::<f64, _>(StandardNormal))?;
            }
            for value in &values {
                if value.is_nan() {
                    write!(out, ",NA")?;
                } else {
                    write!(out, ",{value:.*}", if self.is_ordinal { 0 } else { 4 })?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
