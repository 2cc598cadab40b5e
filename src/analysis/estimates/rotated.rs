//! One group's parameters after the rotation η* = Tη: paths become TAT⁻¹, covariances TSTᵀ and intercepts TM
//! (Asparouhov and Muthén, 2009).

use nalgebra::DMatrix;

use super::standard_errors::RotationTransform;
use super::unrotated::UnrotatedGroup;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, TableRow};
use crate::numeric::dual::Dual;

/// An exploratory factor's position in its block.
#[derive(Clone, Copy)]
struct EfaPosition<'a> {
    /// The variable indices of the block's factors.
    factors: &'a [usize],
    transform: &'a RotationTransform,
    /// The index in `factors`.
    index: usize,
}

/// The rotated parameter values of one group.
pub(super) struct RotatedGroup<'a> {
    table: &'a ParameterTable,
    rows: &'a [TableRow],
    unrotated: &'a UnrotatedGroup<'a>,
    /// One element per variable, which is `None` unless it is an exploratory factor.
    positions: Vec<Option<EfaPosition<'a>>>,
    /// Each row's value.
    pub values: Vec<Dual>,
    /// Each variable's implied variance.
    variances: Vec<Dual>,
}

impl<'a> RotatedGroup<'a> {
    pub fn new(
        table: &'a ParameterTable,
        group: usize,
        unrotated: &'a UnrotatedGroup<'a>,
        transforms: &'a [RotationTransform],
    ) -> Self {
        let mut positions = vec![None; table.names.len()];
        for (set, transform) in table.rotation_sets.iter().zip(transforms) {
            for member in set.iter().filter(|member| member.group == group) {
                let factors = &table.blocks[member.block].factors;
                for (index, &factor) in factors.iter().enumerate() {
                    positions[factor] = Some(EfaPosition { factors, transform, index });
                }
            }
        }
        let mut rotated =
            Self { table, rows: &table.groups[group], unrotated, positions, values: Vec::new(), variances: Vec::new() };
        rotated.values = (0..rotated.rows.len()).map(|row| rotated.compute_value(row)).collect();
        rotated.variances = (0..table.names.len())
            .map(|v| if rotated.positions[v].is_some() { Dual::default() } else { unrotated.compute_covariance(v, v) })
            .collect();
        for block in &table.blocks {
            let factors = &block.factors;
            let covariances = DMatrix::from_fn(factors.len(), factors.len(), |k, l| {
                if k >= l { unrotated.compute_covariance(factors[k], factors[l]) } else { Dual::default() }
            });
            let index_in_block = |factor: usize| rotated.positions[factor].map_or(0, |position| position.index);
            let variances: Vec<Dual> = factors
                .iter()
                .map(|&factor| {
                    rotated.rotate_entry(RamEntry::Covariance(factor, factor), |row, column| {
                        let k = index_in_block(row);
                        let l = index_in_block(column.unwrap_or(row));
                        Some(&covariances[(k.max(l), k.min(l))])
                    })
                })
                .collect();
            for (&factor, variance) in factors.iter().zip(variances) {
                rotated.variances[factor] = variance;
            }
        }
        rotated
    }

    pub fn is_rotated(&self, row: usize) -> bool {
        let (a, b) = self.rows[row].entry.variables();
        self.positions[a].is_some() || b.is_some_and(|b| self.positions[b].is_some())
    }

    /// Whether a row is among the covariances of a block that was estimated as orthonormal and rotated obliquely.
    fn is_rotated_correlation(&self, row: usize) -> bool {
        let RamEntry::Covariance(a, b) = self.rows[row].entry else { return false };
        let (Some(first), Some(second)) = (self.positions[a], self.positions[b]) else { return false };
        a != b && first.factors == second.factors && !first.transform.is_orthogonal
    }

    pub fn is_free(&self, row: usize) -> bool {
        !matches!(self.rows[row].value, ParameterValue::Fixed(_) | ParameterValue::Sample)
            || self.is_rotated_correlation(row)
    }

    fn compute_value(&self, row: usize) -> Dual {
        if !self.is_rotated(row) || !self.is_free(row) {
            return self.unrotated.values[row].clone();
        }
        let entry = self.rows[row].entry;
        self.rotate_entry(entry, |a, b| self.unrotated.get_value(entry.with_variables(a, b)))
    }

    /// Returns the rotated value of `entry`. `get_entry` returns the unrotated entries by row and column variable.
    fn rotate_entry<'e>(&self, entry: RamEntry, get_entry: impl Fn(usize, Option<usize>) -> Option<&'e Dual>) -> Dual {
        let (row, column) = entry.variables();
        let rotate_columns = |row: usize| {
            let Some(EfaPosition { factors, transform, index }) = column.and_then(|column| self.positions[column])
            else {
                return get_entry(row, column).cloned().unwrap_or_default();
            };
            let mut sum = Dual { value: 0.0, gradient: Vec::with_capacity(2 * factors.len()) };
            for (l, &factor) in factors.iter().enumerate() {
                let weight = if matches!(entry, RamEntry::Path { .. }) {
                    &transform.loadings_map[(l, index)]
                } else {
                    &transform.factors_map[(index, l)]
                };
                if let Some(value) = get_entry(row, Some(factor)) {
                    sum.add_product(value, weight);
                }
            }
            sum
        };
        let Some(EfaPosition { factors, transform, index }) = self.positions[row] else { return rotate_columns(row) };
        let mut sum = Dual::default();
        for (k, &factor) in factors.iter().enumerate() {
            sum.add_product(&transform.factors_map[(index, k)], &rotate_columns(factor));
        }
        sum.merge_duplicates()
    }

    /// Returns a row's value with all variables at unit variance. It is not finite where that is undefined.
    pub fn standardise(&self, row: usize) -> Dual {
        let value = &self.values[row];
        let variances = &self.variances;
        if self.rows[row].value == ParameterValue::Fixed(0.0) && !self.is_free(row) {
            return Dual::default();
        }
        match self.rows[row].entry {
            RamEntry::Path { to, from } => value.multiply_by_powers(&[(&variances[from], 0.5), (&variances[to], -0.5)]),
            RamEntry::Covariance(a, b) if a == b && variances[a].value <= 0.0 => Dual::constant(f64::NAN),
            RamEntry::Covariance(a, b) if a == b => value.multiply_by_powers(&[(&variances[a], -1.0)]),
            RamEntry::Covariance(a, b) => {
                let residual = |v: usize| {
                    self.unrotated.find_row(RamEntry::Covariance(v, v)).map_or(&variances[v], |row| &self.values[row])
                };
                value.multiply_by_powers(&[(residual(a), -0.5), (residual(b), -0.5)])
            }
            RamEntry::Intercept(a) | RamEntry::Threshold { variable: a, .. } => {
                value.multiply_by_powers(&[(&variances[a], -0.5)])
            }
            RamEntry::Scale(_) => Dual::constant(1.0),
        }
    }

    /// Returns the implied covariance matrix of all factors.
    pub fn compute_factor_covariances(&self) -> DMatrix<f64> {
        let factors = self.table.factors();
        let mut basis = DMatrix::identity(factors.len(), factors.len());
        for factor in factors.clone() {
            let Some(position) = self.positions[factor] else { continue };
            for (k, other) in position.factors.iter().enumerate() {
                basis[(factor - factors.start, other - factors.start)] =
                    position.transform.factors_map[(position.index, k)].value;
            }
        }
        let unrotated = DMatrix::from_fn(factors.len(), factors.len(), |k, l| {
            self.unrotated.form.covariance(factors.start + k, factors.start + l)
        });
        &basis * unrotated * basis.transpose()
    }
}
