//! The options that determine how cases become a sample, including the method for missing values.

use serde::{Deserialize, Serialize};

use super::ordinal::ChainLength;
use crate::base::rng::DEFAULT_SEED;
use crate::moments::{Convention, Family};

/// The method for missing values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Missing {
    /// Full-information maximum likelihood, which uses every observed value. For continuous items.
    Fiml,
    /// Each threshold and correlation from the rows that have it. For models with ordinal items.
    Pairwise,
    /// Only the rows that have all of the model's variables.
    Listwise,
    /// Multiple imputation from the multivariate probit model, which is consistent when values are missing at random.
    /// For models with ordinal items. The model is fitted once, to the pooled thresholds and correlations.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, nalgebra::DMatrix, sample::Missing};
    ///
    /// let complete = Data::from_path("tests/data/sparse.csv")?;
    /// let items = &complete.names()[..4];
    /// let columns: Vec<&[f64]> = items.iter().map(|item| complete.numeric(item)).collect::<Result<_, _>>()?;
    /// let get_value = |row: usize, j: usize| if row % 10 == j { f64::NAN } else { columns[j][row] };
    /// let data = Data::from_matrix(items, DMatrix::from_fn(columns[0].len(), 4, get_value))?;
    ///
    /// let spec = Spec::parse(&format!("f =~ {}", items.join(" + ")))?;
    /// let prepared = Analysis::new(spec).ordered(items).missing(Missing::Impute).prepare(&data)?;
    /// assert!(prepared.samples()[0].is_imputed());
    /// println!("{}", prepared.fit()?);
    /// # Ok::<(), esem::Error>(())
    /// ```
    Impute,
}

const MISSING_NAMES: [(Missing, &str); 4] = [
    (Missing::Fiml, "fiml"),
    (Missing::Pairwise, "pairwise"),
    (Missing::Listwise, "listwise"),
    (Missing::Impute, "impute"),
];

crate::base::named_enum::impl_named_enum!(
    Missing,
    "missing",
    MISSING_NAMES,
    aliases = ["ml", "direct", "ml.x", "fiml.x", "direct.x"].map(|name| (Missing::Fiml, name))
);

/// The options, besides the layout, with which a sample is built and with which its resamples are rebuilt.
#[derive(Debug, Clone)]
pub(super) struct SampleOptions {
    pub label: Option<String>,
    /// For each variable, its category values if it is ordinal. Empty without ordinal items.
    pub categories: Vec<Vec<f64>>,
    pub missing: Option<Missing>,
    /// The seed and the length of an imputation's chain.
    pub seed: u64,
    pub chain_length: ChainLength,
    pub family: Family,
    pub convention: Convention,
    pub requires_definite: bool,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self {
            label: None,
            categories: Vec::new(),
            missing: None,
            seed: DEFAULT_SEED,
            chain_length: ChainLength::Full,
            family: Family::Likelihood,
            convention: Convention::Standard,
            requires_definite: false,
        }
    }
}
