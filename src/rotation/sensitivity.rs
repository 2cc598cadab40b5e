//! The derivative of the transformation W with respect to the unrotated loadings A, for standard errors.
//!
//! W solves m² conditions c(A, W) = 0 (Archer and Jennrich, 1973; Jennrich, 1973). Writing
//! dW = WE, the implicit function theorem gives dE/dA = −(∂c/∂E)⁻¹ ∂c/∂A.

use nalgebra::DMatrix;

use super::echelon::Echelon;
use super::problem::{RotationProblem, compute_kaiser_weights};
use super::{Rotation, RotationCriterion, compute_correlations};

/// The step of a central difference, relative to the largest loading.
const RELATIVE_STEP: f64 = 1e-6;
/// The scaled conditions are singular if a pivot is below this, which is within the error of the differences.
const SINGULARITY_TOLERANCE: f64 = 1e-8;

impl Rotation {
    /// Returns d vec(W) / d vec(A), of shape m² × pm, at a `transformation` that [`rotate`](Self::rotate) returned for
    /// `loadings`, in any order and signs of its free columns.
    ///
    /// Returns `None` if the rotation is not locally unique or the arguments are invalid.
    pub(crate) fn compute_sensitivity(
        &self,
        loadings: &DMatrix<f64>,
        items: &[String],
        factors: &[String],
        transformation: &DMatrix<f64>,
    ) -> Option<DMatrix<f64>> {
        let problem = self.create_problem(loadings, items, factors).ok()?;
        if transformation.shape() != (factors.len(), factors.len()) {
            return None;
        }
        let weighted = problem.as_ref().map_or(loadings, |problem| &problem.weighted);
        let mut conditions = ConditionJacobian::new(weighted, transformation)?;
        match &problem {
            Some(problem) => conditions.add_stationarity(problem),
            None => conditions.add_zeros(&Echelon::from_loadings(loadings).pivots),
        }
        if problem.is_some() && self.kaiser {
            conditions.undo_kaiser_weights(loadings, weighted);
        }
        conditions.solve()
    }
}

/// The derivatives of the conditions. Column j + mk of each matrix is the gradient of condition (j, k).
struct ConditionJacobian<'a> {
    transformation: &'a DMatrix<f64>,
    loadings: DMatrix<f64>,
    correlations: DMatrix<f64>,
    /// The derivatives ∂c/∂E of the conditions with respect to the step, transposed.
    step_derivatives: DMatrix<f64>,
    /// The derivatives ∂c/∂A of the conditions with respect to the unrotated loadings, transposed.
    unrotated_derivatives: DMatrix<f64>,
}

impl<'a> ConditionJacobian<'a> {
    fn new(weighted: &DMatrix<f64>, transformation: &'a DMatrix<f64>) -> Option<Self> {
        Some(Self {
            transformation,
            loadings: weighted * transformation,
            correlations: compute_correlations(transformation)?,
            step_derivatives: DMatrix::zeros(transformation.len(), transformation.len()),
            unrotated_derivatives: DMatrix::zeros(weighted.len(), transformation.len()),
        })
    }

    fn factor_count(&self) -> usize {
        self.transformation.ncols()
    }

    /// Adds `weight` × Φⱼₖ to condition (j, k). dΦ = −EΦ − ΦEᵀ.
    fn add_correlation(&mut self, (j, k): (usize, usize), weight: f64) {
        let size = self.factor_count();
        for l in 0..size {
            self.step_derivatives[(j + size * l, j + size * k)] -= weight * self.correlations[(l, k)];
            self.step_derivatives[(k + size * l, j + size * k)] -= weight * self.correlations[(j, l)];
        }
    }

    /// Adds a term whose gradient in Λ is `gradient` to condition (j, k). dΛ = ΛE + dA W.
    fn add_loadings(&mut self, (j, k): (usize, usize), gradient: &DMatrix<f64>) {
        let condition = j + self.factor_count() * k;
        let step_derivatives = self.loadings.tr_mul(gradient);
        for (sum, term) in self.step_derivatives.column_mut(condition).iter_mut().zip(&step_derivatives) {
            *sum += term;
        }
        self.unrotated_derivatives
            .column_mut(condition)
            .copy_from_slice((gradient * self.transformation.transpose()).as_slice());
    }

    /// Adds the conditions of the echelon form: Φ = I, and each pivot row is zero to the right of its own column.
    fn add_zeros(&mut self, pivots: &[usize]) {
        for (j, k) in iterate_entries(self.factor_count()) {
            if j >= k {
                self.add_correlation((j, k), 1.0);
            } else if let Some(&pivot) = pivots.get(j) {
                let mut gradient = DMatrix::zeros(self.loadings.nrows(), self.factor_count());
                gradient[(pivot, k)] = 1.0 / self.loadings.amax();
                self.add_loadings((j, k), &gradient);
            }
        }
    }

    /// Adds the conditions for a stationary point of the criterion. With G its gradient in Λ and C = ΛᵀG, an orthogonal
    /// rotation has Φ = I and a symmetric C, and an oblique one has diag Φ = 1 and Cⱼₖ = CⱼⱼΦⱼₖ.
    fn add_stationarity(&mut self, problem: &RotationProblem) {
        let size = self.factor_count();
        let mut gradient = self.loadings.clone();
        problem.criterion().evaluate(&self.loadings, &mut gradient);
        let mut stationarity_conditions = Vec::new();
        let mut scale = f64::MIN_POSITIVE;
        for (j, k) in iterate_entries(size) {
            let is_correlation_fixed = if problem.orthogonal { j > k } else { problem.general == Some(k) };
            if j == k || is_correlation_fixed {
                self.add_correlation((j, k), 1.0);
                continue;
            }
            // The condition is ⟨M, C⟩ = ⟨ΛM, G⟩, whose gradient in Λ is GMᵀ + H[ΛM], H the Hessian.
            let mut selector = DMatrix::zeros(size, size);
            selector[(j, k)] = 1.0;
            if problem.orthogonal {
                selector[(k, j)] = -1.0;
            } else {
                selector[(j, j)] = -self.correlations[(j, k)];
                self.add_correlation((j, k), -self.loadings.column(j).dot(&gradient.column(j)));
            }
            let gradient_term = &gradient * selector.transpose();
            let hessian_term = multiply_by_hessian(problem.criterion(), &self.loadings, &(&self.loadings * selector));
            scale = scale.max((gradient_term.norm() + hessian_term.norm()) * self.loadings.norm());
            self.add_loadings((j, k), &(gradient_term + hessian_term));
            stationarity_conditions.push(j + size * k);
        }
        // The scale is that of the terms before they cancel, so a flat direction keeps a small pivot.
        for condition in stationarity_conditions {
            self.step_derivatives.column_mut(condition).unscale_mut(scale);
            self.unrotated_derivatives.column_mut(condition).unscale_mut(scale);
        }
    }

    /// Applies the chain rule from the normalised rows b = a/‖a‖ to a: db = (I − bbᵀ) da/‖a‖.
    fn undo_kaiser_weights(&mut self, unrotated: &DMatrix<f64>, weighted: &DMatrix<f64>) {
        let (items, factors) = unrotated.shape();
        let weights = compute_kaiser_weights(unrotated);
        for mut gradient in self.unrotated_derivatives.column_iter_mut() {
            for (item, weight) in weights.iter().enumerate() {
                let row = (0..factors).map(|factor| item + items * factor);
                let projection: f64 = row.clone().map(|index| gradient[index] * weighted[index]).sum();
                for index in row {
                    gradient[index] = weight * (gradient[index] - projection * weighted[index]);
                }
            }
        }
    }

    fn solve(self) -> Option<DMatrix<f64>> {
        let size = self.factor_count();
        let inverse = self
            .step_derivatives
            .transpose()
            .try_inverse()
            .filter(|inverse| inverse.amax() < 1.0 / SINGULARITY_TOLERANCE)?;
        // Each column of the inverse is a vec(E), so one product converts them all to WE.
        let steps = DMatrix::from_vec(size, size.pow(3), inverse.data.into());
        let transformation_changes =
            DMatrix::from_vec(size * size, size * size, (-self.transformation * steps).data.into());
        Some(transformation_changes * self.unrotated_derivatives.transpose())
            .filter(|result| result.iter().all(|value| value.is_finite()))
    }
}

fn iterate_entries(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size * size).map(move |index| (index % size, index / size))
}

/// The criterion's Hessian times `direction`, by a central difference of its gradient.
fn multiply_by_hessian(
    criterion: &dyn RotationCriterion,
    loadings: &DMatrix<f64>,
    direction: &DMatrix<f64>,
) -> DMatrix<f64> {
    if direction.amax() == 0.0 {
        return direction.clone();
    }
    let step = RELATIVE_STEP * loadings.amax() / direction.amax();
    let [forward_gradient, backward_gradient] = [step, -step].map(|step| {
        let mut gradient = direction.clone();
        criterion.evaluate(&(loadings + direction * step), &mut gradient);
        gradient
    });
    (forward_gradient - backward_gradient) / (2.0 * step)
}
