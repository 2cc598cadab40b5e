//! Mechanisms that delete values from a simulated sample.

use std::sync::Arc;

use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::validation::find_item_index;
use crate::base::error::{Error, Result};
use crate::base::stored::{canonical_enum, canonical_struct};

/// A missing-data mechanism, for [`Population::with_missing`](super::Population::with_missing).
///
/// ```
/// use esem::simulation::{Missingness, Pattern};
///
/// let population = Pattern::new(1, 4).population(1)?.with_missing(Missingness::completely_at_random(["x2"], 0.5))?;
/// assert!(population.draw(100, 1)?.numeric("x2")?.iter().any(|value| value.is_nan()));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Missingness(MissingRule<String>);

/// A mechanism and the items that it applies to, which `Item` identifies by name or by index.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct MissingRule<Item> {
    items: Vec<Item>,
    /// The item on which the probability of a missing value depends.
    cause: Option<Item>,
    deletion: Deletion,
}

/// The selection of the values to delete.
#[derive(Debug, Clone, PartialEq)]
enum Deletion {
    /// At random, with this mean probability.
    Rate(f64),
    Mask(Arc<DMatrix<bool>>),
}

impl Missingness {
    /// Each value of `items` is missing with probability `rate`, independently of the data.
    pub fn completely_at_random(items: impl IntoIterator<Item = impl AsRef<str>>, rate: f64) -> Self {
        Self::new(items, None, Deletion::Rate(rate))
    }

    /// Values of `items` are more often missing where `cause`, which must stay complete, is high.
    ///
    /// The probability is linear in the row's rank on `cause` within the sample, with the steepest slope that its mean,
    /// `rate`, allows: from 0 to twice the rate, if `rate` is at most 0.5. Tied rows share their mean rank.
    pub fn at_random(items: impl IntoIterator<Item = impl AsRef<str>>, rate: f64, cause: impl Into<String>) -> Self {
        Self::new(items, Some(cause.into()), Deletion::Rate(rate))
    }

    /// Values are missing where `mask`, which has a column for each of `items`, is true.
    ///
    /// A sample of another size uses evenly spaced rows of the mask.
    pub fn from_mask(items: impl IntoIterator<Item = impl AsRef<str>>, mask: DMatrix<bool>) -> Self {
        Self::new(items, None, Deletion::Mask(Arc::new(mask)))
    }

    fn new(items: impl IntoIterator<Item = impl AsRef<str>>, cause: Option<String>, deletion: Deletion) -> Self {
        let items = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
        Self(MissingRule { items, cause, deletion })
    }

    /// Validates this rule and adds it to `rules`, with its items as indices into `names`.
    pub(super) fn add_to(&self, rules: &mut Vec<MissingRule<usize>>, names: &[String]) -> Result<()> {
        let MissingRule { items, cause, deletion } = &self.0;
        match deletion {
            Deletion::Rate(rate) if !(0.0..1.0).contains(rate) => {
                return Err(Error::argument("missing_rate", format!("it must be at least 0 and below 1, got {rate}")));
            }
            Deletion::Mask(mask) if mask.nrows() == 0 || mask.ncols() != items.len() => {
                let (row_count, column_count) = mask.shape();
                let message =
                    format!("expected at least 1 row and {} columns, got {row_count} by {column_count}", items.len());
                return Err(Error::argument("mask", message));
            }
            _ => {}
        }
        let items: Vec<_> = items.iter().map(|item| find_item_index(names, item)).collect::<Result<_>>()?;
        if let Some(duplicate) = (1..items.len()).find(|&index| items[..index].contains(&items[index])) {
            let message = format!("`{}` is listed twice; list it once", names[items[duplicate]]);
            return Err(Error::argument("missing_items", message));
        }
        let cause = cause.as_ref().map(|cause| find_item_index(names, cause)).transpose()?;
        rules.push(MissingRule { items, cause, deletion: deletion.clone() });
        for cause in rules.iter().filter_map(|rule| rule.cause) {
            if rules.iter().any(|rule| rule.can_delete(cause)) {
                let message = format!("`{}` decides which values are missing, so it must stay complete", names[cause]);
                return Err(Error::argument("missing_items", message));
            }
        }
        Ok(())
    }
}

impl MissingRule<usize> {
    fn can_delete(&self, item: usize) -> bool {
        let Some(column) = self.items.iter().position(|&listed| listed == item) else { return false };
        match &self.deletion {
            Deletion::Rate(rate) => *rate > 0.0,
            Deletion::Mask(mask) => mask.column(column).iter().any(|&is_missing| is_missing),
        }
    }

    /// Replaces the deleted values by NaN. `ranking` is a scratch buffer, which grows to the number of rows.
    pub fn apply(&self, rows: &mut DMatrix<f64>, ranking: &mut Vec<(f64, usize)>, rng: &mut impl Rng) {
        match &self.deletion {
            Deletion::Rate(rate) => self.delete_at_rate(rows, *rate, ranking, rng),
            Deletion::Mask(mask) => self.delete_by_mask(rows, mask),
        }
    }

    fn delete_by_mask(&self, rows: &mut DMatrix<f64>, mask: &DMatrix<bool>) {
        let n = rows.nrows();
        for (&item, item_mask) in self.items.iter().zip(mask.column_iter()) {
            for row in 0..n {
                if item_mask[(row as u64 * item_mask.len() as u64 / n as u64) as usize] {
                    rows[(row, item)] = f64::NAN;
                }
            }
        }
    }

    fn delete_at_rate(&self, rows: &mut DMatrix<f64>, rate: f64, ranking: &mut Vec<(f64, usize)>, rng: &mut impl Rng) {
        let n = rows.nrows();
        // Without a cause all rows are tied at the middle rank, whose probability is `rate`.
        ranking.clear();
        ranking.extend((0..n).map(|row| (self.cause.map_or(0.0, |cause| rows[(row, cause)]), row)));
        ranking.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut lower_count = 0;
        for tied_rows in ranking.chunk_by(|a, b| a.0 == b.0) {
            let centred_rank = (2 * lower_count + tied_rows.len()) as f64 / n as f64 - 1.0;
            let probability = rate + rate.min(1.0 - rate) * centred_rank;
            lower_count += tied_rows.len();
            for &item in &self.items {
                for &(_, row) in tied_rows {
                    if rng.random::<f64>() < probability {
                        rows[(row, item)] = f64::NAN;
                    }
                }
            }
        }
    }
}

canonical_struct! {
    MissingRule<usize> as "Rule" {
        "items" => items,
        "cause" => cause,
        "cells" => deletion,
    };
}

canonical_enum! {
    Deletion {
        "Share" => Rate(rate),
        "Mask" => Mask(mask),
    };
}
