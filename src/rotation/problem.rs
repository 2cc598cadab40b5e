//! A rotation problem: a validated loading matrix with its criterion and constraints.

use nalgebra::DMatrix;

use super::{ColumnConstraint, RotationCriterion};
use crate::base::error::Result;

/// The inputs of the multi-start search and of the sensitivity of its result.
pub(super) struct RotationProblem<'a> {
    original_criterion: &'a dyn RotationCriterion,
    /// The criterion reordered for these item and factor names, if it depends on them.
    arranged_criterion: Option<Box<dyn RotationCriterion>>,
    /// The unrotated loadings, after any Kaiser weights.
    pub weighted: DMatrix<f64>,
    pub orthogonal: bool,
    /// The column of the general factor.
    pub general: Option<usize>,
    pub constraints: Vec<ColumnConstraint>,
    /// The mean of the squared weighted loadings.
    pub mean_square: f64,
    /// An estimate of the criterion's second derivative in one loading, which scales the first step.
    pub curvature: f64,
}

impl<'a> RotationProblem<'a> {
    pub fn new(
        original_criterion: &'a dyn RotationCriterion,
        weighted: DMatrix<f64>,
        items: &[String],
        factors: &[String],
        orthogonal: bool,
    ) -> Result<Self> {
        let arranged_criterion = original_criterion.arrange(items, factors, orthogonal)?;
        let criterion = arranged_criterion.as_deref().unwrap_or(original_criterion);
        criterion.check(items.len(), factors.len())?;
        let general = criterion.general_factor().filter(|&general| general < factors.len());
        let get_constraint = |factor| match criterion.column_constraint(factor) {
            ColumnConstraint::Free if general == Some(factor) => ColumnConstraint::FixedIndex,
            constraint => constraint,
        };
        let constraints = (0..factors.len()).map(get_constraint).collect();
        let mean_square = weighted.norm_squared() / weighted.len() as f64;
        // Loadings of equal magnitude are far from simple structure, so the gradient there has a typical size.
        let equal_magnitudes = weighted.map(|loading| mean_square.sqrt().copysign(loading));
        let mut gradient = DMatrix::zeros(items.len(), factors.len());
        criterion.evaluate(&(&equal_magnitudes + &weighted), &mut gradient);
        let ratio = gradient.norm() / equal_magnitudes.norm();
        let curvature = if ratio.is_normal() { ratio } else { 1.0 };
        Ok(Self {
            original_criterion,
            arranged_criterion,
            weighted,
            orthogonal,
            general,
            constraints,
            mean_square,
            curvature,
        })
    }

    pub fn criterion(&self) -> &dyn RotationCriterion {
        self.arranged_criterion.as_deref().unwrap_or(self.original_criterion)
    }

    pub fn factor_count(&self) -> usize {
        self.weighted.ncols()
    }

    /// Returns the criterion at the weighted, rotated `loadings`.
    pub fn compute_value(&self, loadings: &DMatrix<f64>) -> f64 {
        self.criterion().evaluate(loadings, &mut DMatrix::zeros(loadings.nrows(), loadings.ncols()))
    }
}

/// Returns Kaiser's weights: the reciprocal of each row's norm, or zero for a row of negligible norm.
pub(super) fn compute_kaiser_weights(loadings: &DMatrix<f64>) -> Vec<f64> {
    let min_norm = 1e-10 * loadings.amax();
    loadings.row_iter().map(|row| row.norm()).map(|norm| if norm > min_norm { 1.0 / norm } else { 0.0 }).collect()
}
