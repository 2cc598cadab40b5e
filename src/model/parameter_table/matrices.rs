//! The matrices of one group's RAM model (McArdle and McDonald, 1984), reduced to the columns that can be non-zero.
//!
//! A *source* is a variable with an outgoing path, a factor, or a variable that covaries with a source.
//! Only sources' columns of the path matrix are kept, so the one inverse is factor-sized:
//!
//! ```text
//! sources  = B sources + α + ζ,   cov ζ = Ψ        R = (I − B)⁻¹,  Z = ΛR
//! observed = Λ sources + ν + ε,   cov ε = Θ        Σ = ZΨZᵀ + Θ
//! ```
//!
//! An observed source has a unit row in Λ and no ε.

use nalgebra::{DMatrix, DVector};

use super::inverse::invert_identity_minus;
use super::mediators::MediatorSystem;
use super::{ParameterTable, ParameterValue, Parameterization, RamEntry, TableRow};
use crate::base::error::Infeasible;
use crate::moments::Moments;
use crate::numeric::linalg::{multiply, multiply_transposed, symmetric_product};

/// The matrix element that stores a row's value. The indices refer to observed variables or to sources.
#[derive(Debug, Clone, Copy)]
pub(crate) enum MatrixElement {
    Loading(usize, usize),
    Path(usize, usize),
    SourceCovariance(usize, usize),
    ResidualVariance(usize),
    /// The index in `residual_pairs`.
    ResidualCovariance(usize),
    Intercept(usize),
    SourceIntercept(usize),
    Threshold(usize),
    Scale(usize),
}

#[derive(Debug, Clone)]
pub(crate) struct RamMatrices {
    /// Each variable's column, if it is a source.
    pub source_columns: Vec<Option<usize>>,
    /// Each row's matrix element and value.
    pub elements: Vec<MatrixElement>,
    pub values: Vec<f64>,
    /// The columns of the covariates that are conditioned on.
    conditioned_columns: Vec<usize>,
    /// The rows that depend on theta.
    estimated_rows: Vec<usize>,
    /// Whether B has any entry.
    pub has_paths: bool,
    /// Whether the group has a mean structure.
    pub has_means: bool,
    /// Whether a value has changed since the derived matrices were computed.
    is_stale: bool,
    /// Λ: the paths from the sources to the observed variables.
    pub loadings: DMatrix<f64>,
    /// B: the paths among the sources.
    paths: DMatrix<f64>,
    /// Ψ: the covariance matrix of the sources' disturbances.
    pub disturbances: DMatrix<f64>,
    /// The diagonal of the residual covariance matrix Θ, and its other entries as row, column and value.
    pub residual_variances: Vec<f64>,
    pub residual_pairs: Vec<(usize, usize, f64)>,
    /// The intercepts ν of the observed variables, and α of the sources.
    intercepts: DVector<f64>,
    source_intercepts: DVector<f64>,
    pub thresholds: Vec<f64>,
    pub scales: Vec<f64>,
    /// The derived residual variances that are part of Ψ.
    pub mediator_system: MediatorSystem,
    /// R: the total effects among the sources.
    pub source_effects: DMatrix<f64>,
    /// Z: the total effect of each source's disturbance on each observed variable.
    pub effects: DMatrix<f64>,
    /// ΨRᵀ: the covariances of the disturbances with the sources.
    pub disturbance_source_covariances: DMatrix<f64>,
    /// The sources' means, then their slopes on each covariate that is conditioned on.
    pub source_means_and_slopes: DMatrix<f64>,
    /// The observed variables' means, then their slopes on each covariate that is conditioned on.
    pub means_and_slopes: DMatrix<f64>,
    /// The covariances of the sources with each other and with the observed variables, as of the last call to
    /// `update_covariances`.
    pub source_covariances: DMatrix<f64>,
    pub observed_covariances: DMatrix<f64>,
    /// A buffer for ZΨ.
    scratch: DMatrix<f64>,
}

impl RamMatrices {
    pub fn new(table: &ParameterTable, group: usize) -> Self {
        let rows = &table.groups[group];
        let layout = &table.layouts[group];
        let columns = assign_source_columns(table, rows);
        let p = table.observed_count();
        let source_count = columns.iter().flatten().count();
        let mut residual_pairs = Vec::new();
        let elements: Vec<MatrixElement> =
            rows.iter().map(|row| locate_element(row.entry, &columns, &mut residual_pairs)).collect();
        let conditioned_columns: Vec<usize> = columns[p..table.factors().start].iter().flatten().copied().collect();
        let mut matrices = Self {
            values: vec![0.0; rows.len()],
            estimated_rows: (0..rows.len()).filter(|&row| rows[row].value.is_estimated()).collect(),
            has_paths: elements.iter().any(|element| matches!(element, MatrixElement::Path(..))),
            has_means: layout.has_means(),
            is_stale: true,
            loadings: DMatrix::from_fn(p, source_count, |i, j| f64::from(columns[i] == Some(j))),
            paths: DMatrix::zeros(source_count, source_count),
            disturbances: DMatrix::zeros(source_count, source_count),
            residual_variances: vec![0.0; p],
            residual_pairs,
            intercepts: DVector::zeros(p),
            source_intercepts: DVector::zeros(source_count),
            thresholds: vec![0.0; layout.threshold_counts().iter().sum()],
            scales: vec![1.0; p],
            mediator_system: MediatorSystem::new(rows, &columns),
            source_effects: DMatrix::identity(source_count, source_count),
            effects: DMatrix::zeros(p, source_count),
            disturbance_source_covariances: DMatrix::zeros(source_count, source_count),
            source_means_and_slopes: DMatrix::zeros(source_count, 1 + conditioned_columns.len()),
            means_and_slopes: DMatrix::zeros(p, 1 + conditioned_columns.len()),
            source_covariances: DMatrix::zeros(source_count, source_count),
            observed_covariances: DMatrix::zeros(p, source_count),
            scratch: DMatrix::zeros(p, source_count),
            source_columns: columns,
            elements,
            conditioned_columns,
        };
        for (index, row) in rows.iter().enumerate() {
            if let ParameterValue::Fixed(value) = row.value {
                matrices.set_value(index, value);
            }
        }
        matrices
    }

    /// Sets the covariates' entries from `moments`, whose first variable has the index `first_variable` in the table.
    pub fn set_covariates(&mut self, rows: &[TableRow], moments: &Moments, first_variable: usize) {
        for (index, row) in rows.iter().enumerate().filter(|(_, row)| row.value == ParameterValue::Sample) {
            match row.entry {
                RamEntry::Covariance(a, b) => {
                    self.set_value(index, moments.covariance[(a - first_variable, b - first_variable)])
                }
                RamEntry::Intercept(a) => self.set_value(index, moments.means[a - first_variable]),
                _ => {}
            }
        }
    }

    fn set_value(&mut self, row: usize, value: f64) {
        self.values[row] = value;
        self.is_stale = true;
        match self.elements[row] {
            MatrixElement::Loading(i, j) => self.loadings[(i, j)] = value,
            MatrixElement::Path(k, j) => self.paths[(k, j)] = value,
            MatrixElement::SourceCovariance(k, l) => {
                self.disturbances[(k, l)] = value;
                self.disturbances[(l, k)] = value;
            }
            MatrixElement::ResidualVariance(i) => self.residual_variances[i] = value,
            MatrixElement::ResidualCovariance(pair) => self.residual_pairs[pair].2 = value,
            MatrixElement::Intercept(i) => self.intercepts[i] = value,
            MatrixElement::SourceIntercept(k) => self.source_intercepts[k] = value,
            MatrixElement::Threshold(position) => self.thresholds[position] = value,
            MatrixElement::Scale(i) => self.scales[i] = value,
        }
    }

    /// Sets the values from `theta` and updates the total effects and means. Returns whether any value changed.
    pub fn set_theta(&mut self, rows: &[TableRow], theta: &[f64]) -> Result<bool, Infeasible> {
        for index in 0..self.estimated_rows.len() {
            let row = self.estimated_rows[index];
            if let Some(value) = rows[row].value.evaluate(theta)
                && value != self.values[row]
            {
                self.set_value(row, value);
            }
        }
        if !self.is_stale {
            return Ok(false);
        }
        if self.has_paths {
            invert_identity_minus(&self.paths, &mut self.source_effects)?;
        }
        let system = &mut self.mediator_system;
        if !system.mediators.is_empty() {
            system.solve(&self.source_effects, &mut self.disturbances, &self.scales, &self.conditioned_columns)?;
            for (mediator, &variance) in system.mediators.iter().zip(&system.residual_variances) {
                self.values[mediator.row] = variance;
            }
        }
        if self.has_paths {
            multiply(&mut self.effects, 1.0, &self.loadings, &self.source_effects, 0.0);
            multiply_transposed(
                &mut self.disturbance_source_covariances,
                1.0,
                &self.disturbances,
                &self.source_effects,
                0.0,
            );
        } else {
            self.effects.as_mut_slice().copy_from_slice(self.loadings.as_slice());
            self.disturbance_source_covariances.as_mut_slice().copy_from_slice(self.disturbances.as_slice());
        }
        if self.has_means {
            self.source_means_and_slopes.column_mut(0).gemv(1.0, &self.source_effects, &self.source_intercepts, 0.0);
            for (covariate, &column) in self.conditioned_columns.iter().enumerate() {
                self.source_means_and_slopes.column_mut(1 + covariate).copy_from(&self.source_effects.column(column));
            }
            multiply(&mut self.means_and_slopes, 1.0, &self.loadings, &self.source_means_and_slopes, 0.0);
            self.means_and_slopes.column_mut(0).axpy(1.0, &self.intercepts, 1.0);
        }
        self.is_stale = false;
        Ok(true)
    }

    /// Writes Σ. Under the delta parameterization it omits an ordinal item's residual variance, except a mediator's.
    pub fn compute_implied_covariance(&mut self, out: &mut DMatrix<f64>) {
        multiply(&mut self.scratch, 1.0, &self.effects, &self.disturbances, 0.0);
        symmetric_product(&mut *out, 1.0, &self.scratch, &self.effects, 0.0);
        for (i, variance) in self.residual_variances.iter().enumerate() {
            out[(i, i)] += variance;
        }
        for &(i, j, covariance) in &self.residual_pairs {
            out[(i, j)] += covariance;
            out[(j, i)] += covariance;
        }
    }

    pub fn update_covariances(&mut self) {
        multiply(&mut self.source_covariances, 1.0, &self.source_effects, &self.disturbance_source_covariances, 0.0);
        multiply(&mut self.observed_covariances, 1.0, &self.effects, &self.disturbance_source_covariances, 0.0);
    }

    /// The total effect on `variable` of the residual of `cause`.
    pub fn total_effect(&self, variable: usize, cause: usize) -> f64 {
        match (self.source_columns[variable], self.source_columns[cause]) {
            (Some(k), Some(j)) => self.source_effects[(k, j)],
            (None, Some(j)) => self.effects[(variable, j)],
            (_, None) => f64::from(variable == cause),
        }
    }

    /// The standard deviation of an ordinal item's latent response, in the model's units.
    pub fn latent_response_sd(&self, item: usize, parameterization: Parameterization) -> f64 {
        match parameterization {
            Parameterization::Delta => self.scales[item].recip(),
            Parameterization::Theta => self.covariance(item, item).abs().sqrt(),
        }
    }

    /// The implied covariance of any two variables.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        match (self.source_columns[a], self.source_columns[b]) {
            (Some(k), Some(l)) => self.source_covariances[(k, l)],
            (None, Some(l)) => self.observed_covariances[(a, l)],
            (Some(k), None) => self.observed_covariances[(b, k)],
            (None, None) => {
                let common = self.loadings.row(a).dot(&self.observed_covariances.row(b));
                if a == b {
                    return common + self.residual_variances[a];
                }
                let pair = self.residual_pairs.iter().find(|&&(i, j, _)| (i, j) == (a, b) || (j, i) == (a, b));
                common + pair.map_or(0.0, |pair| pair.2)
            }
        }
    }

    /// The residual variance that an ordinal item's scale factor implies, given the covariates. It is 0 for a mediator,
    /// whose residual variance is already part of Ψ.
    pub fn derived_residual_variance(&self, item: usize) -> f64 {
        self.scales[item].powi(-2) - self.covariance(item, item)
    }
}

/// Returns each variable's index among the sources, or `None` if it is not a source.
fn assign_source_columns(table: &ParameterTable, rows: &[TableRow]) -> Vec<Option<usize>> {
    let mut is_source: Vec<bool> = (0..table.names.len()).map(|v| v >= table.covariates().start).collect();
    let mut pairs = Vec::new();
    for row in rows {
        match row.entry {
            RamEntry::Path { from, .. } => is_source[from] = true,
            RamEntry::Covariance(a, b) if a != b => pairs.push((a, b)),
            _ => {}
        }
    }
    loop {
        let pair_count = pairs.len();
        pairs.retain(|&(a, b)| {
            let is_connected = is_source[a] || is_source[b];
            is_source[a] = is_connected;
            is_source[b] = is_connected;
            !is_connected
        });
        if pairs.len() == pair_count {
            break;
        }
    }
    let mut next = 0..;
    is_source.into_iter().map(|source| if source { next.next() } else { None }).collect()
}

fn locate_element(
    entry: RamEntry,
    columns: &[Option<usize>],
    residual_pairs: &mut Vec<(usize, usize, f64)>,
) -> MatrixElement {
    match entry {
        RamEntry::Path { to, from } => {
            let from = columns[from].expect("the start of a path is a source");
            columns[to].map_or(MatrixElement::Loading(to, from), |to| MatrixElement::Path(to, from))
        }
        RamEntry::Covariance(a, b) => match columns[a].zip(columns[b]) {
            Some((k, l)) => MatrixElement::SourceCovariance(k, l),
            None if a == b => MatrixElement::ResidualVariance(a),
            None => {
                residual_pairs.push((a, b, 0.0));
                MatrixElement::ResidualCovariance(residual_pairs.len() - 1)
            }
        },
        RamEntry::Intercept(a) => columns[a].map_or(MatrixElement::Intercept(a), MatrixElement::SourceIntercept),
        RamEntry::Threshold { position, .. } => MatrixElement::Threshold(position),
        RamEntry::Scale(a) => MatrixElement::Scale(a),
    }
}
