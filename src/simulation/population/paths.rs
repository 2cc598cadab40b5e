//! The moments of a path model, and the residual variances that imply specified total variances.

use nalgebra::{DMatrix, DVector};

use crate::base::error::{Result, SimulationError};
use crate::simulation::validation::ROUNDING_TOLERANCE;

/// The total effects of the model v = Av + e, stored only for the variables that have an outgoing path.
pub(super) struct TotalEffects {
    /// The variables that have an outgoing path.
    sources: Vec<usize>,
    /// The sources' columns of (I − A)⁻¹ − I.
    total: DMatrix<f64>,
}

impl TotalEffects {
    pub fn from_paths(paths: &DMatrix<f64>) -> Result<Self> {
        let sources: Vec<_> = (0..paths.ncols()).filter(|&j| paths.column(j).iter().any(|&path| path != 0.0)).collect();
        let direct = paths.select_columns(&sources);
        let among_sources = DMatrix::identity(sources.len(), sources.len()) - direct.select_rows(&sources);
        let total = direct * among_sources.try_inverse().ok_or(SimulationError::Loop)?;
        Ok(Self { sources, total })
    }

    /// Returns (I − A)⁻¹ `matrix`.
    pub fn propagate(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        matrix + &self.total * matrix.select_rows(&self.sources)
    }

    /// Returns the covariance matrix of v, given that of e.
    pub fn compute_covariance(&self, residual: &DMatrix<f64>) -> DMatrix<f64> {
        self.propagate(&self.propagate(residual).transpose())
    }

    /// Fills in the zero diagonal of `residual` for each variable that has a target for its total variance.
    ///
    /// Total variances are linear in the residual ones. The sources' are solved together, since they may affect each
    /// other in a loop; any other affects only its own variable.
    pub fn solve_residual_variances(&self, residual: &mut DMatrix<f64>, targets: &[Option<f64>]) -> Result<()> {
        let columns: Vec<usize> =
            (0..self.sources.len()).filter(|&column| targets[self.sources[column]].is_some()).collect();
        let variables: Vec<usize> = columns.iter().map(|&column| self.sources[column]).collect();
        if !variables.is_empty() {
            let count = variables.len();
            let current = self.compute_covariance(residual).diagonal();
            let unexplained_variances = variables.iter().filter_map(|&i| Some(targets[i]? - current[i]));
            let unexplained_variances = DVector::from_iterator(count, unexplained_variances);
            let weights = DMatrix::from_fn(count, count, |a, b| {
                (self.total[(variables[a], columns[b])] + f64::from(a == b)).powi(2)
            });
            let variances = weights.lu().solve(&unexplained_variances).ok_or(SimulationError::Loop)?;
            for (&i, &variance) in variables.iter().zip(&variances) {
                residual[(i, i)] = variance;
            }
        }
        let current = self.compute_covariance(residual).diagonal();
        for (i, &target) in targets.iter().enumerate() {
            let Some(target) = target else { continue };
            let variance = &mut residual[(i, i)];
            if !self.sources.contains(&i) {
                *variance = target - current[i];
            }
            if variance.abs() < ROUNDING_TOLERANCE * target {
                *variance = 0.0;
            }
        }
        Ok(())
    }
}
