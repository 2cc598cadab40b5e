//! Simulated questionnaires whose covariances satisfy an independent-clusters factor model exactly.
//!
//! All items share one loading and one margin, so discretising them keeps that structure.

use esem::nalgebra::DMatrix;
use esem::{Analysis, Data, Result, Spec};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};
use statrs::distribution::{ContinuousCDF, Normal};

pub const LOADING: f64 = 0.7;

/// The distribution of the items.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Margin {
    Normal,
    /// Five categories with the proportions 5, 10, 20, 35 and 30%.
    Likert,
    /// Four categories with 70, 17, 8 and 5%.
    Floor,
    /// Seven categories, with a lognormal scale for each respondent.
    ResponseStyle,
    /// Multivariate t on 6 degrees of freedom.
    HeavyTails,
}

impl Margin {
    fn category_proportions(self) -> &'static [f64] {
        match self {
            Self::Likert => &[0.05, 0.10, 0.20, 0.35, 0.30],
            Self::Floor => &[0.70, 0.17, 0.08, 0.05],
            Self::ResponseStyle => &[0.06, 0.11, 0.20, 0.26, 0.20, 0.11, 0.06],
            Self::Normal | Self::HeavyTails => &[],
        }
    }

    fn compute_thresholds(self) -> Vec<f64> {
        let proportions = self.category_proportions();
        (1..proportions.len()).map(|count| Normal::standard().inverse_cdf(proportions[..count].iter().sum())).collect()
    }

    fn draw_row_scale(self, rng: &mut ChaCha8Rng) -> f64 {
        match self {
            Self::ResponseStyle => (0.35 * rng.sample::<f64, _>(StandardNormal)).exp(),
            Self::HeavyTails => (6.0 / rng.sample::<f64, _>(ChiSquared::new(6.0).expect("6 is positive"))).sqrt(),
            _ => 1.0,
        }
    }
}

/// Which values are missing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Deletion {
    None,
    /// Each value with this probability.
    CompletelyAtRandom(f64),
    /// Where the first item's latent response is in its top 30%, each other value with probability .5.
    AtRandom,
}

/// A kind of data, and how it is declared to the analysis.
#[derive(Debug, Clone, Copy)]
pub struct DataKind {
    pub name: &'static str,
    pub margin: Margin,
    pub deletion: Deletion,
    pub is_ordinal: bool,
}

impl DataKind {
    pub const fn new(name: &'static str, margin: Margin, deletion: Deletion) -> Self {
        Self { name, margin, deletion, is_ordinal: false }
    }

    pub const fn ordinal(self) -> Self {
        Self { is_ordinal: true, ..self }
    }
}

/// The factor structure of a population.
#[derive(Debug, Clone, Copy)]
pub struct FactorStructure {
    pub factor_count: usize,
    pub items_per_factor: usize,
    pub correlation: f64,
}

impl FactorStructure {
    pub const fn new(factor_count: usize, items_per_factor: usize) -> Self {
        Self { factor_count, items_per_factor, correlation: 0.3 }
    }

    pub fn list_items(&self) -> Vec<String> {
        (1..=self.factor_count * self.items_per_factor).map(|number| format!("y{number}")).collect()
    }

    pub fn create_cfa(&self) -> Spec {
        let items = self.list_items();
        let factors = items.chunks(self.items_per_factor).enumerate();
        factors.fold(Spec::new(), |spec, (index, items)| spec.factor(format!("f{}", index + 1), items))
    }

    pub fn create_esem(&self, factor_count: usize) -> Spec {
        Spec::efa(factor_count, self.list_items())
    }

    /// The correlations of the items' latent responses.
    pub fn compute_correlations(&self) -> DMatrix<f64> {
        let p = self.factor_count * self.items_per_factor;
        DMatrix::from_fn(p, p, |i, j| match (i == j, i / self.items_per_factor == j / self.items_per_factor) {
            (true, _) => 1.0,
            (false, true) => LOADING * LOADING,
            (false, false) => LOADING * LOADING * self.correlation,
        })
    }
}

/// Returns the analysis with every default, but for the declaration of ordinal items.
pub fn create_analysis(spec: Spec, kind: DataKind) -> Analysis {
    if kind.is_ordinal { Analysis::new(spec).all_ordered() } else { Analysis::new(spec) }
}

/// Draws the items y1, y2, ... from latent responses with `correlations`. The column `group` halves the rows.
pub fn draw_data(correlations: &DMatrix<f64>, kind: DataKind, row_count: usize, seed: u64) -> Result<Data> {
    const TOP_30_PERCENT: f64 = 0.524_400_512_708_041;
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let factor = correlations.clone().cholesky().expect("the population is positive definite").unpack();
    let mut rows = factor * DMatrix::from_fn(correlations.nrows(), row_count, |_, _| rng.sample(StandardNormal));
    let thresholds = kind.margin.compute_thresholds();
    for mut row in rows.column_iter_mut() {
        row *= kind.margin.draw_row_scale(&mut rng);
        let deletion_probabilities = match kind.deletion {
            Deletion::CompletelyAtRandom(probability) => [probability; 2],
            Deletion::AtRandom if row[0] > TOP_30_PERCENT => [0.0, 0.5],
            _ => [0.0; 2],
        };
        for (item, value) in row.iter_mut().enumerate() {
            if !thresholds.is_empty() {
                *value = 1.0 + thresholds.iter().filter(|&threshold| threshold < value).count() as f64;
            }
            if rng.random_bool(deletion_probabilities[item.min(1)]) {
                *value = f64::NAN;
            }
        }
    }
    let items =
        rows.row_iter().enumerate().map(|(item, values)| (format!("y{}", item + 1), values.iter().copied().collect()));
    let groups: Vec<f64> = (0..row_count).map(|row| (2 * row / row_count) as f64).collect();
    Data::from_columns(items.chain([("group".to_owned(), groups)]))
}

pub const NORMAL: DataKind = DataKind::new("normal", Margin::Normal, Deletion::None);
pub const LIKERT: DataKind = DataKind::new("Likert", Margin::Likert, Deletion::None);
pub const FLOOR: DataKind = DataKind::new("floor", Margin::Floor, Deletion::None);
pub const RESPONSE_STYLE: DataKind = DataKind::new("response style", Margin::ResponseStyle, Deletion::None);
pub const HEAVY_TAILS: DataKind = DataKind::new("t₆", Margin::HeavyTails, Deletion::None);
pub const LIKERT_MCAR: DataKind = DataKind::new("Likert, 10% MCAR", Margin::Likert, Deletion::CompletelyAtRandom(0.1));
pub const NORMAL_MAR: DataKind = DataKind::new("normal, MAR", Margin::Normal, Deletion::AtRandom);
pub const ORDINAL: DataKind = DataKind::new("ordinal Likert", Margin::Likert, Deletion::None).ordinal();
pub const ORDINAL_FLOOR: DataKind = DataKind::new("ordinal floor", Margin::Floor, Deletion::None).ordinal();
pub const ORDINAL_MAR: DataKind = DataKind::new("ordinal Likert, MAR", Margin::Likert, Deletion::AtRandom).ordinal();

/// A model of the items of a [`FactorStructure`].
#[derive(Debug, Clone, Copy)]
pub enum Model {
    Cfa(FactorStructure),
    /// With this many factors.
    Esem(FactorStructure, usize),
}

impl Model {
    pub fn structure(self) -> FactorStructure {
        match self {
            Self::Cfa(structure) | Self::Esem(structure, _) => structure,
        }
    }

    pub fn format_name(self) -> String {
        let FactorStructure { factor_count, items_per_factor, .. } = self.structure();
        format!("{} {factor_count} × {items_per_factor}", if matches!(self, Self::Cfa(_)) { "CFA" } else { "ESEM" })
    }

    /// Draws a sample and fits the model to it. Returns `None` if the sample is rejected or the fit does not converge.
    pub fn fit_sample(self, kind: DataKind, row_count: usize, seed: u64) -> Option<esem::Fit> {
        let data = draw_data(&self.structure().compute_correlations(), kind, row_count, seed).ok()?;
        let spec = match self {
            Self::Cfa(structure) => structure.create_cfa(),
            Self::Esem(structure, factor_count) => structure.create_esem(factor_count),
        };
        create_analysis(spec, kind).seed(seed).fit(&data).ok().filter(esem::Fit::is_converged)
    }
}
