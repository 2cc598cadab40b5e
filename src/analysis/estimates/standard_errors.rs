//! Delta-method standard errors, from the covariance matrix of theta and of the rotation matrices' entries.

use std::borrow::Cow;

use nalgebra::DMatrix;

use crate::model::parameter_table::ParameterTable;
use crate::numeric::arrow::BlockInverse;
use crate::numeric::dual::Dual;
use crate::numeric::linalg::{View, ViewMut, axpy, multiply, transposed_multiply};
use crate::numeric::matrix::{column, column_mut};

/// The matrices of one rotation. Their entries are base variables, numbered from `first_variable`.
pub(super) struct RotationTransform {
    first_variable: usize,
    pub is_orthogonal: bool,
    /// The matrix W, which transforms the loadings, and T = W⁻¹, which transforms the factors.
    pub loadings_map: DMatrix<Dual>,
    pub factors_map: DMatrix<Dual>,
    /// `None` where the rotation has no derivative.
    derivative: Option<RotationDerivative>,
}

/// The derivative of the entries of W and T with respect to theta, with one column per entry. Only the relevant
/// elements of theta have a row, which keeps the cost linear in the number of groups.
struct RotationDerivative {
    /// The indices in theta that the entries depend on, in ascending order.
    dependencies: Vec<usize>,
    /// The gradients of the entries, with one row per dependency.
    gradients: DMatrix<f64>,
    /// The indices in theta of the groups that share the rotation, in ascending order.
    group_parameters: Vec<usize>,
    /// The covariances of `group_parameters` with the entries.
    cross_covariance: DMatrix<f64>,
    /// The covariance matrix of the entries.
    covariance: DMatrix<f64>,
}

impl RotationDerivative {
    /// Returns the rows of `cross_covariance` for `indices`, a subset of `group_parameters`.
    fn select_cross_covariance(&self, indices: &[usize]) -> Cow<'_, DMatrix<f64>> {
        if indices == self.group_parameters {
            return Cow::Borrowed(&self.cross_covariance);
        }
        let rows: Vec<usize> =
            indices.iter().map(|&index| self.group_parameters.partition_point(|&other| other < index)).collect();
        Cow::Owned(self.cross_covariance.select_rows(&rows))
    }

    /// Converts covariances with the `dependencies` into covariances with the entries.
    fn propagate_covariance(&self, dependency_covariance: &DMatrix<f64>) -> DMatrix<f64> {
        let mut product = DMatrix::zeros(self.gradients.ncols(), dependency_covariance.ncols());
        transposed_multiply(&mut product, 1.0, &self.gradients, dependency_covariance, 0.0);
        product
    }
}

fn sort_unique(mut indices: Vec<usize>) -> Vec<usize> {
    indices.sort_unstable();
    indices.dedup();
    indices
}

impl RotationTransform {
    pub fn new(first_variable: usize, transformation: &DMatrix<f64>, is_orthogonal: bool) -> Self {
        let m = transformation.nrows();
        let inverse = transformation.clone().try_inverse().unwrap_or_else(|| transformation.transpose());
        let variables = |matrix: &DMatrix<f64>, first: usize| {
            matrix.map_with_location(|i, j, value| Dual { value, gradient: vec![(first + i + m * j, 1.0)] })
        };
        Self {
            first_variable,
            is_orthogonal,
            loadings_map: variables(transformation, first_variable),
            factors_map: variables(&inverse, first_variable + m * m),
            derivative: None,
        }
    }

    pub fn variable_count(&self) -> usize {
        2 * self.loadings_map.len()
    }

    /// Chains `sensitivity`, the derivative of W with respect to the unrotated `loadings`, with their gradients in
    /// theta. The derivative of T follows from dT = −T dW T.
    pub fn set_derivative(
        &mut self,
        sensitivity: &DMatrix<f64>,
        loadings: &[Dual],
        group_parameters: Vec<usize>,
        covariance: &BlockInverse,
    ) {
        let dependencies =
            sort_unique(loadings.iter().flat_map(|loading| loading.gradient.iter().map(|&(index, _)| index)).collect());
        let mut jacobian = DMatrix::zeros(sensitivity.nrows(), dependencies.len());
        for (position, loading) in loadings.iter().enumerate() {
            for &(index, slope) in &loading.gradient {
                let dependency = dependencies.partition_point(|&other| other < index);
                axpy(column_mut(&mut jacobian, dependency), slope, column(sensitivity, position));
            }
        }
        let inverse = self.factors_map.map(|entry| entry.value);
        let inverse_jacobian = inverse.kronecker(&inverse.transpose());
        // Given a column for each entry of W, appends one for each entry of T.
        let append_inverse_columns = |matrix: DMatrix<f64>| {
            let (rows, count) = matrix.shape();
            let mut values: Vec<f64> = matrix.data.into();
            values.resize(2 * rows * count, 0.0);
            let (existing, appended) = values.split_at_mut(rows * count);
            let existing = View::new(existing, rows, count, rows);
            multiply(ViewMut::new(appended, rows, count, rows), -1.0, existing, &inverse_jacobian, 0.0);
            DMatrix::from_vec(rows, 2 * count, values)
        };
        let gradients = jacobian.transpose();
        let group_parameters = sort_unique(group_parameters);
        let cross_covariance =
            append_inverse_columns(covariance.multiply_submatrix(&group_parameters, &dependencies, &gradients));
        let gradients = append_inverse_columns(gradients);
        let mut derivative = RotationDerivative {
            dependencies,
            gradients,
            group_parameters,
            cross_covariance,
            covariance: DMatrix::default(),
        };
        derivative.covariance =
            derivative.propagate_covariance(&derivative.select_cross_covariance(&derivative.dependencies));
        self.derivative = Some(derivative);
    }

    fn variables(&self) -> std::ops::Range<usize> {
        self.first_variable..self.first_variable + self.variable_count()
    }
}

/// The covariance matrix of the base variables that one group's estimates depend on.
pub(super) struct GroupCovariance<'a> {
    /// Each base variable's row: the group's elements of theta come first, then the entries of its rotations.
    positions: Vec<Option<usize>>,
    theta_covariance: Cow<'a, DMatrix<f64>>,
    /// The covariances of all these variables (rows) with the entries of the rotations (columns).
    rotation_covariance: DMatrix<f64>,
}

impl<'a> GroupCovariance<'a> {
    pub fn new(
        parameter_table: &ParameterTable,
        group: usize,
        covariance: &'a BlockInverse,
        transforms: &[RotationTransform],
    ) -> Self {
        let indices = parameter_table.group_parameters(group);
        let derivatives: Vec<_> = parameter_table
            .rotation_sets
            .iter()
            .zip(transforms)
            .filter(|(set, _)| set.iter().any(|member| member.group == group))
            .filter_map(|(_, transform)| Some((transform.variables(), transform.derivative.as_ref()?)))
            .collect();
        let mut positions = vec![None; transforms.last().map_or(covariance.size(), |last| last.variables().end)];
        let mut size = 0;
        for variable in indices.iter().copied().chain(derivatives.iter().flat_map(|(variables, _)| variables.clone())) {
            positions[variable] = Some(size);
            size += 1;
        }

        let mut rotation_covariance = DMatrix::zeros(size, size - indices.len());
        let mut first_column = 0;
        for (variables, derivative) in &derivatives {
            let mut columns = rotation_covariance.columns_mut(first_column, variables.len());
            columns.rows_mut(0, indices.len()).copy_from(derivative.select_cross_covariance(&indices).as_ref());
            let mut first_row = indices.len();
            for (other_variables, other) in &derivatives {
                let block = if other_variables == variables {
                    derivative.covariance.clone()
                } else {
                    let product = covariance.multiply_submatrix(
                        &other.dependencies,
                        &derivative.dependencies,
                        &derivative.gradients,
                    );
                    other.propagate_covariance(&product)
                };
                columns.rows_mut(first_row, other_variables.len()).copy_from(&block);
                first_row += other_variables.len();
            }
            first_column += variables.len();
        }
        Self { positions, theta_covariance: covariance.submatrix(&indices), rotation_covariance }
    }

    /// Returns NaN if `value` depends on a rotation that has no derivative.
    pub fn compute_standard_error(&self, value: &Dual) -> f64 {
        let entries: Option<Vec<(usize, f64)>> =
            value.gradient.iter().map(|&(variable, slope)| Some((self.positions[variable]?, slope))).collect();
        let Some(mut entries) = entries else { return f64::NAN };
        entries.sort_unstable_by_key(|&(position, _)| position);
        let count = self.theta_covariance.nrows();
        let (theta_entries, rotation_entries) =
            entries.split_at(entries.partition_point(|&(position, _)| position < count));
        let dot =
            |dense: &[f64], sparse: &[(usize, f64)]| sparse.iter().map(|&(i, slope)| slope * dense[i]).sum::<f64>();
        let theta_terms =
            theta_entries.iter().map(|&(j, slope)| slope * dot(column(&self.theta_covariance, j), theta_entries));
        let rotation_terms = rotation_entries.iter().map(|&(j, slope)| {
            let covariances = column(&self.rotation_covariance, j - count);
            slope * (2.0 * dot(covariances, theta_entries) + dot(covariances, rotation_entries))
        });
        // Rounding can make the variance of a constant negative.
        theta_terms.chain(rotation_terms).sum::<f64>().abs().sqrt()
    }
}

/// Returns the standard error of a `value` that may depend on any group, or NaN if a rotation has no derivative.
pub(super) fn compute_standard_error(value: &Dual, covariance: &BlockInverse, transforms: &[RotationTransform]) -> f64 {
    compute_jacobian(&[value], covariance.size(), transforms)
        .map_or(f64::NAN, |gradient| covariance.multiply(&gradient).dot(&gradient).abs().sqrt())
}

/// Returns the gradient in theta of each of `values` as a column, or `None` if one depends on a rotation that has no
/// derivative.
pub(super) fn compute_jacobian(
    values: &[&Dual],
    theta_length: usize,
    transforms: &[RotationTransform],
) -> Option<DMatrix<f64>> {
    let mut jacobian = DMatrix::zeros(theta_length, values.len());
    for (value_index, value) in values.iter().enumerate() {
        let gradient = column_mut(&mut jacobian, value_index);
        for &(variable, slope) in &value.gradient {
            let Some(transform) = transforms.iter().find(|transform| transform.variables().contains(&variable)) else {
                gradient[variable] += slope;
                continue;
            };
            let derivative = transform.derivative.as_ref()?;
            let entry_gradient = column(&derivative.gradients, variable - transform.first_variable);
            for (&index, entry_slope) in derivative.dependencies.iter().zip(entry_gradient) {
                gradient[index] += slope * entry_slope;
            }
        }
    }
    Some(jacobian)
}
