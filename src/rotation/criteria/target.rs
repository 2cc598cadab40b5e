//! Rotation to a partly specified target (Browne, 1972).

use std::collections::{BTreeSet, HashMap, HashSet};

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result, RotationError, find_nearest_name};
use crate::base::stored::{canonical_enum, canonical_struct, stored_enum, stored_struct};
use crate::base::text::{normalize_name, normalize_text};
use crate::rotation::{ColumnConstraint, RotationCriterion};

/// The sum of squared differences between the standardised loadings and the entries that a target specifies.
///
/// Items and factors are matched by name. One target may cover several blocks of factors, each of which uses the
/// columns that it names. A factor with no specified entry is general: it stays uncorrelated with the others.
///
/// ```
/// use esem::rotation::{Rotation, Target};
///
/// let key = [("calm", ["q1", "q2", "q3"]), ("drive", ["q4", "q5", "q6"])];
/// let rotation = Rotation::new(Target::from_key(key).reversed(["q2"]));
/// assert_eq!(rotation.describe().to_string(), "oblique target, at least 30 random starts");
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Target {
    items: Vec<String>,
    factors: Vec<String>,
    #[serde(rename = "cells")]
    entries: TargetEntries,
    reversed: Vec<String>,
    general: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TargetEntries {
    /// A row for each item.
    Matrix(Vec<Vec<Option<f64>>>),
    /// The row and column of each unspecified entry. All other entries are zero.
    Key(BTreeSet<(usize, usize)>),
}

impl Target {
    /// A target with a row for each item and a column for each factor. `None` leaves an entry unspecified.
    ///
    /// # Errors
    /// If the names do not match the shape, a name is repeated, or a value is not finite.
    pub fn new(
        items: impl IntoIterator<Item = impl AsRef<str>>,
        factors: impl IntoIterator<Item = impl AsRef<str>>,
        values: &DMatrix<Option<f64>>,
    ) -> Result<Self> {
        let items = normalize_names(items);
        let factors = normalize_names(factors);
        if values.shape() != (items.len(), factors.len()) {
            let (rows, columns) = values.shape();
            let reason =
                format!("is {rows} × {columns}, but names {} items and {} factors", items.len(), factors.len());
            return Err(Error::argument("target", reason));
        }
        for names in [&items, &factors] {
            let mut seen = HashSet::new();
            if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
                return Err(RotationError::RepeatedName { name: name.clone() }.into());
            }
        }
        if let Some(index) = values.iter().position(|value| value.is_some_and(|value| !value.is_finite())) {
            let item = &items[index % items.len()];
            let factor = &factors[index / items.len()];
            let reason = format!("the loading of `{item}` on `{factor}` is not finite. Give a number or leave it out");
            return Err(Error::argument("target", reason));
        }
        let entries = TargetEntries::Matrix(values.row_iter().map(|row| row.iter().copied().collect()).collect());
        Ok(Self { items, factors, entries, reversed: Vec::new(), general: None })
    }

    /// The target of a scoring key, which lists each factor's items: those loadings are free, and
    /// all others have the target zero. An item may be listed under several factors.
    pub fn from_key<I>(key: impl IntoIterator<Item = (impl AsRef<str>, I)>) -> Self
    where
        I: IntoIterator<Item: AsRef<str>>,
    {
        let mut items = Vec::new();
        let mut factors = Vec::new();
        let mut free = BTreeSet::new();
        for (factor, factor_items) in key {
            let column = find_or_append(&mut factors, factor.as_ref());
            free.extend(factor_items.into_iter().map(|item| (find_or_append(&mut items, item.as_ref()), column)));
        }
        Self { items, factors, entries: TargetEntries::Key(free), reversed: Vec::new(), general: None }
    }

    /// Reads a delimited file headed `item,f1,f2`, with a row for each item. An empty cell is unspecified.
    ///
    /// # Errors
    /// If the file cannot be read as such a table.
    #[cfg(feature = "csv")]
    pub fn from_path(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let matrix = crate::data::Reader::new().read_labelled_path(path)?;
        Self::new(matrix.rows, matrix.columns, &matrix.values.map(|value| (!value.is_nan()).then_some(value)))
    }

    /// Marks items as reverse-scored: a factor's sign is chosen so that they load negatively.
    pub fn reversed(mut self, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.reversed.extend(normalize_names(items));
        self
    }

    /// Adds a general factor, on which every item is free to load.
    pub fn general(mut self, factor: impl AsRef<str>) -> Self {
        self.general = Some(find_or_append(&mut self.factors, factor.as_ref()));
        self
    }

    /// Whether the target can be written as a file of its entries, which cannot mark reversed items.
    pub(crate) fn is_tabular(&self) -> bool {
        self.reversed.is_empty()
    }

    pub(in crate::rotation) fn covers(&self, factors: &[String]) -> bool {
        factors.iter().any(|factor| self.factors.contains(factor))
    }

    pub(in crate::rotation) fn validate_names(&self, items: &[String], factors: &[String]) -> Result<()> {
        if let Some(factor) = find_missing_name(&self.factors, factors) {
            return Err(RotationError::UnknownFactor { factor: factor.clone() }.into());
        }
        match find_missing_name(&self.items, items) {
            Some(item) => Err(RotationError::UnknownItem { item: item.clone() }.into()),
            None => Ok(()),
        }
    }

    fn get_entry(&self, row: usize, column: usize) -> Option<f64> {
        match &self.entries {
            _ if self.general == Some(column) => None,
            TargetEntries::Matrix(rows) => *rows.get(row)?.get(column)?,
            TargetEntries::Key(free) => (!free.contains(&(row, column))).then_some(0.0),
        }
    }

    /// Whether the target specifies that the item of `row` loads on the factor of `column`.
    fn expects_loading(&self, row: usize, column: usize) -> bool {
        match &self.entries {
            TargetEntries::Matrix(_) => self.get_entry(row, column).is_some_and(|value| value != 0.0),
            TargetEntries::Key(free) => free.contains(&(row, column)),
        }
    }

    /// Rejects an item of the target that is not in `rows`, unless it may belong to another block.
    fn validate_unused_rows(&self, rows: &[usize], columns: &[usize]) -> Result<(), RotationError> {
        let is_only_block = columns.len() == self.factors.len();
        let used: HashSet<_> = rows.iter().collect();
        let belongs_to_block = |row| is_only_block || columns.iter().any(|&column| self.expects_loading(row, column));
        let unknown_row = (0..self.items.len()).find(|row| !used.contains(row) && belongs_to_block(*row));
        match unknown_row.map(|row| &self.items[row]).or_else(|| find_missing_name(&self.reversed, &self.items)) {
            Some(item) => Err(RotationError::UnknownItem { item: item.clone() }),
            None => Ok(()),
        }
    }
}

impl RotationCriterion for Target {
    fn name(&self) -> &str {
        "target"
    }

    /// Takes the rows and columns in the target's own order.
    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        let entries = DMatrix::from_fn(loadings.nrows(), loadings.ncols(), |row, column| self.get_entry(row, column));
        evaluate_squared_distance(&entries, loadings, gradient)
    }

    fn arrange(
        &self,
        items: &[String],
        factors: &[String],
        orthogonal: bool,
    ) -> Result<Option<Box<dyn RotationCriterion>>> {
        let columns = find_indices(factors, &self.factors)
            .map_err(|(factor, similar)| RotationError::MissingFactor { factor, similar })?;
        let rows =
            find_indices(items, &self.items).map_err(|(item, similar)| RotationError::MissingItem { item, similar })?;
        self.validate_unused_rows(&rows, &columns)?;
        let arranged = ArrangedTarget {
            entries: DMatrix::from_fn(rows.len(), columns.len(), |row, column| {
                self.get_entry(rows[row], columns[column])
            }),
            reversed: items.iter().map(|item| self.reversed.contains(item)).collect(),
        };
        arranged.validate_identification(factors, orthogonal)?;
        Ok(Some(Box::new(arranged)))
    }
}

/// A target in the order of the loadings that it rotates.
struct ArrangedTarget {
    entries: DMatrix<Option<f64>>,
    reversed: Vec<bool>,
}

impl ArrangedTarget {
    fn count_specified(&self, factor: usize) -> usize {
        self.entries.column(factor).iter().flatten().count()
    }

    /// Checks the counting rules for a unique rotation. An oblique factor has m − 1 rotational degrees of freedom, and
    /// any k orthogonal factors have k(k − 1)/2.
    fn validate_identification(&self, factors: &[String], orthogonal: bool) -> Result<(), RotationError> {
        let mut sorted_factors: Vec<usize> = (0..factors.len()).collect();
        sorted_factors.sort_by_key(|&factor| self.count_specified(factor));
        for (rank, &factor) in sorted_factors.iter().enumerate() {
            let (factor_subset, needed) = if orthogonal || self.general_factor() == Some(factor) {
                (&sorted_factors[..=rank], rank * (rank + 1) / 2)
            } else {
                (&sorted_factors[rank..=rank], factors.len() - 1)
            };
            let specified = factor_subset.iter().map(|&factor| self.count_specified(factor)).sum();
            if specified < needed {
                let factors = factor_subset.iter().map(|&factor| factors[factor].clone()).collect();
                return Err(RotationError::UnderspecifiedTarget { factors, specified, needed });
            }
            if let Some(&duplicate) =
                sorted_factors[..rank].iter().find(|&&other| self.entries.column(other) == self.entries.column(factor))
            {
                return Err(RotationError::IdenticalColumns {
                    first: factors[duplicate].clone(),
                    second: factors[factor].clone(),
                });
            }
        }
        Ok(())
    }
}

impl RotationCriterion for ArrangedTarget {
    fn name(&self) -> &str {
        "target"
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        evaluate_squared_distance(&self.entries, loadings, gradient)
    }

    fn column_constraint(&self, factor: usize) -> ColumnConstraint {
        let has_nonzero_value = self.entries.column(factor).iter().flatten().any(|&value| value != 0.0);
        if has_nonzero_value { ColumnConstraint::FixedIndexAndSign } else { ColumnConstraint::FixedIndex }
    }

    fn general_factor(&self) -> Option<usize> {
        (0..self.entries.ncols()).find(|&factor| self.count_specified(factor) == 0)
    }

    fn keying(&self, item: usize, factor: usize) -> f64 {
        match self.entries[(item, factor)] {
            Some(_) => 0.0,
            None if self.reversed[item] => -1.0,
            None => 1.0,
        }
    }
}

fn evaluate_squared_distance(
    entries: &DMatrix<Option<f64>>,
    loadings: &DMatrix<f64>,
    gradient: &mut DMatrix<f64>,
) -> f64 {
    for ((derivative, loading), entry) in
        gradient.as_mut_slice().iter_mut().zip(loadings.as_slice()).zip(entries.as_slice())
    {
        *derivative = entry.map_or(0.0, |target| 2.0 * (loading - target));
    }
    gradient.norm_squared() / 4.0
}

fn normalize_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| normalize_name(name.as_ref())).collect()
}

/// Returns the index of `name` in `names`, appending it if it is absent.
fn find_or_append(names: &mut Vec<String>, name: &str) -> usize {
    let name = normalize_text(name);
    names.iter().position(|known| *known == name).unwrap_or_else(|| {
        names.push(name.into_owned());
        names.len() - 1
    })
}

fn find_missing_name<'a>(names: &'a [String], known: &[String]) -> Option<&'a String> {
    names.iter().find(|name| !known.contains(name))
}

/// Returns the index in `known` of each of `names`, or else the first missing name with a similar unused one.
fn find_indices(names: &[String], known: &[String]) -> Result<Vec<usize>, (String, Option<String>)> {
    let indices: HashMap<_, _> = known.iter().zip(0..).collect();
    let unused_names = || known.iter().filter(|name| !names.contains(name)).map(String::as_str);
    names
        .iter()
        .map(|name| indices.get(name).copied().ok_or_else(|| (name.clone(), find_nearest_name(name, unused_names()))))
        .collect()
}

stored_struct! {
    Target as StoredTarget {
        "items" => items: Vec<String>,
        "factors" => factors: Vec<String>,
        "cells" => entries: TargetEntries,
        "reversed" => reversed: Vec<String>,
        "general" => general: Option<usize>,
    };
}

stored_enum! {
    TargetEntries as StoredTargetEntries {
        "matrix" => Matrix(rows: Vec<Vec<Option<f64>>>),
        "key" => Key(free_cells: BTreeSet<(usize, usize)>),
    };
}

canonical_struct! {
    Target as "Target" {
        "items" => items,
        "factors" => factors,
        "cells" => entries,
        "reversed" => reversed,
        "general" => general,
    };
}

canonical_enum! {
    TargetEntries {
        "Matrix" => Matrix(rows),
        "Key" => Key(free_cells),
    };
}
