//! Factor matching: the signed permutation that aligns the columns of a loading matrix with those of a reference.

use nalgebra::{DMatrix, DVectorView};
use serde::{Deserialize, Serialize};

use super::{ColumnConstraint, validate_loadings};
use crate::base::error::{Error, Result};

/// The matching of the columns of a loading matrix to those of a reference.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alignment {
    /// One entry for each column of the reference. `None` where the loadings have too few columns.
    pub matches: Vec<Option<FactorMatch>>,
    columns: usize,
}

/// The column of the loadings that is matched to one column of the reference.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FactorMatch {
    /// The index of the column in the loadings.
    pub column: usize,
    /// −1 if it must be reflected, and otherwise 1.
    pub sign: f64,
    /// Tucker's congruence after that reflection. `None` if either column is all zeros.
    pub congruence: Option<f64>,
}

impl Alignment {
    /// The matrix P for which loadings × P is aligned with the reference, as is PᵀΦP for the correlations.
    ///
    /// With equal numbers of columns it is a signed permutation. Otherwise it drops the surplus
    /// columns, or puts zeros for the missing ones.
    pub fn matrix(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.columns, self.matches.len(), |row, column| match self.matches[column] {
            Some(factor) if factor.column == row => factor.sign,
            _ => 0.0,
        })
    }
}

impl FactorMatch {
    /// Matches `column` of `loadings` to `reference_column`, given the inner `product` of the two.
    fn new(
        loadings: &DMatrix<f64>,
        column: usize,
        reference_column: DVectorView<f64>,
        product: f64,
        constraint: ColumnConstraint,
    ) -> Self {
        let sign = if product < 0.0 && constraint != ColumnConstraint::FixedIndexAndSign { -1.0 } else { 1.0 };
        let norm_product = reference_column.norm() * loadings.column(column).norm();
        let congruence = (norm_product > 0.0).then(|| (sign * product / norm_product).min(1.0));
        Self { column, sign, congruence }
    }
}

/// Matches rotated factors to a reference of the same shape, by only those permutations and reflections that leave
/// the rotation criterion unchanged.
pub(crate) struct FactorMatcher {
    reference: DMatrix<f64>,
    /// The criterion's constraint on each column.
    constraints: Vec<ColumnConstraint>,
    is_pattern: bool,
}

impl FactorMatcher {
    /// A matcher that minimises the squared distance to the `reference` loadings.
    pub fn new(reference: DMatrix<f64>, constraints: Vec<ColumnConstraint>) -> Self {
        Self { reference, constraints, is_pattern: false }
    }

    /// A matcher that orders the factors as [`match_columns_to_pattern`] does, and takes their signs from `pattern`.
    /// Its zero columns receive the remaining factors in their original order.
    pub fn from_pattern(pattern: DMatrix<f64>, constraints: Vec<ColumnConstraint>) -> Self {
        Self { reference: pattern, constraints, is_pattern: true }
    }

    /// Returns the alignment of `loadings`, in which every column of the reference has a match.
    pub fn match_factors(&self, loadings: &DMatrix<f64>) -> Result<Alignment> {
        validate_loadings("loadings", loadings)?;
        let source_columns = self.find_source_columns(loadings)?;
        let matches = source_columns.into_iter().enumerate().map(|(index, column)| {
            let reference_column = self.reference.column(index);
            let product = reference_column.dot(&loadings.column(column));
            Some(FactorMatch::new(loadings, column, reference_column, product, self.constraints[index]))
        });
        Ok(Alignment { matches: matches.collect(), columns: loadings.ncols() })
    }

    /// Returns the column of `loadings` for each column of the reference. A constrained column is matched to itself.
    fn find_source_columns(&self, loadings: &DMatrix<f64>) -> Result<Vec<usize>> {
        let mut source_columns: Vec<usize> = (0..self.constraints.len()).collect();
        let free_columns: Vec<usize> =
            (0..self.constraints.len()).filter(|&column| self.constraints[column] == ColumnConstraint::Free).collect();
        let (targets, empty_targets): (Vec<usize>, Vec<usize>) =
            free_columns.iter().partition(|&&column| !self.is_pattern || self.reference.column(column).amax() > 0.0);
        let assign = if self.is_pattern { match_columns_to_pattern } else { match_columns };
        let assignment = assign(&loadings.select_columns(&free_columns), &self.reference.select_columns(&targets))?;
        let assigned: Vec<usize> = assignment.into_iter().flatten().map(|index| free_columns[index]).collect();
        let remaining = free_columns.iter().filter(|column| !assigned.contains(column));
        for (&target, &source) in targets.iter().chain(&empty_targets).zip(assigned.iter().chain(remaining)) {
            source_columns[target] = source;
        }
        Ok(source_columns)
    }
}

/// Finds the order and signs that bring `loadings` closest to `reference` in least squares.
///
/// The rows must be the same items in the same order. If the numbers of columns differ, the
/// narrower matrix counts as padded with zeros.
///
/// # Errors
/// If the numbers of rows differ, or a matrix is empty or not finite.
///
/// ```
/// use esem::nalgebra::DMatrix;
///
/// let reference = DMatrix::from_row_slice(3, 2, &[0.7, 0.0, 0.6, 0.1, 0.0, 0.8]);
/// let loadings = DMatrix::from_row_slice(3, 2, &[0.1, -0.7, 0.0, -0.5, 0.8, 0.0]);
/// let alignment = esem::rotation::align(&loadings, &reference)?;
/// assert_eq!(loadings * alignment.matrix(), DMatrix::from_row_slice(3, 2, &[0.7, 0.1, 0.5, 0.0, 0.0, 0.8]));
/// # Ok::<(), esem::Error>(())
/// ```
pub fn align(loadings: &DMatrix<f64>, reference: &DMatrix<f64>) -> Result<Alignment> {
    validate_loadings("loadings", loadings)?;
    validate_loadings("reference", reference)?;
    if loadings.nrows() != reference.nrows() {
        let reason = format!("has {} rows, but the loadings have {}", reference.nrows(), loadings.nrows());
        return Err(Error::argument("reference", reason));
    }
    let products = reference.tr_mul(loadings);
    let size = loadings.ncols().max(reference.ncols());
    let costs =
        DMatrix::from_fn(size, size, |row, column| products.get((row, column)).map_or(0.0, |product| -product.abs()));
    let matches = solve_assignment(&costs).into_iter().take(reference.ncols()).enumerate().map(|(index, column)| {
        let product = *products.get((index, column))?;
        Some(FactorMatch::new(loadings, column, reference.column(index), product, ColumnConstraint::Free))
    });
    Ok(Alignment { matches: matches.collect(), columns: loadings.ncols() })
}

/// Returns the column of `loadings` that [`align`] matches to each column of `reference`. Either may be empty.
fn match_columns(loadings: &DMatrix<f64>, reference: &DMatrix<f64>) -> Result<Vec<Option<usize>>> {
    if loadings.is_empty() || reference.is_empty() {
        return Ok(vec![None; reference.ncols()]);
    }
    Ok(align(loadings, reference)?.matches.iter().map(|factor| factor.map(|factor| factor.column)).collect())
}

/// Returns a distinct column of `loadings` for each column of `pattern`, maximising the sum of the congruences of
/// their absolute values. Signs are ignored, so that a key need not mark its reversed items.
pub(crate) fn match_columns_to_pattern(loadings: &DMatrix<f64>, pattern: &DMatrix<f64>) -> Result<Vec<Option<usize>>> {
    let normalise_magnitudes = |matrix: &DMatrix<f64>| {
        let mut magnitudes = matrix.abs();
        for mut column in magnitudes.column_iter_mut() {
            column /= column.norm().max(f64::MIN_POSITIVE);
        }
        magnitudes
    };
    match_columns(&normalise_magnitudes(loadings), &normalise_magnitudes(pattern))
}

/// Solves the linear assignment problem: returns the column of each row of the square matrix `costs` that minimises
/// the total cost.
///
/// The Hungarian method (Kuhn, 1955): each row is added along the shortest augmenting path, and the dual variables
/// keep the reduced costs of the assigned rows non-negative.
fn solve_assignment(costs: &DMatrix<f64>) -> Vec<usize> {
    let size = costs.nrows();
    let mut row_duals = vec![0.0; size];
    let mut column_duals = vec![0.0; size];
    let mut row_of_column: Vec<Option<usize>> = vec![None; size];
    let mut column_of_row = vec![0; size];
    for new_row in 0..size {
        let mut distances = vec![f64::INFINITY; size];
        let mut predecessors = vec![new_row; size];
        let mut unvisited: Vec<usize> = (0..size).collect();
        let mut visited = Vec::new();
        let mut row = new_row;
        let mut distance = 0.0;
        let mut column = loop {
            let mut nearest = 0;
            for (index, &column) in unvisited.iter().enumerate() {
                let distance_via_row = distance + costs[(row, column)] - row_duals[row] - column_duals[column];
                if distance_via_row < distances[column] {
                    distances[column] = distance_via_row;
                    predecessors[column] = row;
                }
                if distances[column] < distances[unvisited[nearest]] {
                    nearest = index;
                }
            }
            let column = unvisited.remove(nearest);
            distance = distances[column];
            let Some(assigned_row) = row_of_column[column] else { break column };
            visited.push((assigned_row, column));
            row = assigned_row;
        };
        row_duals[new_row] += distance;
        for (assigned_row, column) in visited {
            row_duals[assigned_row] += distance - distances[column];
            column_duals[column] -= distance - distances[column];
        }
        loop {
            let row = predecessors[column];
            row_of_column[column] = Some(row);
            std::mem::swap(&mut column_of_row[row], &mut column);
            if row == new_row {
                break;
            }
        }
    }
    column_of_row
}
