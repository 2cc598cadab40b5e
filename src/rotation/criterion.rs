//! The trait for rotation criteria, and a check of an implementation's gradient.

use std::any::Any;

use nalgebra::DMatrix;

use crate::base::error::{Error, Result};

/// A measure of how far a loading matrix is from simple structure.
///
/// Only [`name`](Self::name) and [`evaluate`](Self::evaluate) are required. Whether factors may
/// correlate, the row weights and the starts are options of the [`Rotation`](super::Rotation).
///
/// ```
/// use esem::nalgebra::DMatrix;
/// use esem::rotation::{RotationCriterion, check_criterion};
///
/// /// The sum of the absolute loadings, smoothed at zero.
/// struct Absolute;
///
/// impl RotationCriterion for Absolute {
///     fn name(&self) -> &str {
///         "absolute"
///     }
///
///     fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
///         gradient.zip_apply(loadings, |slope, loading| *slope = loading / loading.hypot(0.1));
///         loadings.iter().map(|loading| loading.hypot(0.1)).sum()
///     }
/// }
///
/// check_criterion(&Absolute, &DMatrix::from_row_slice(2, 2, &[0.7, 0.1, -0.2, 0.6]))?;
/// # Ok::<(), esem::Error>(())
/// ```
pub trait RotationCriterion: Any + Send + Sync {
    /// The name for reports.
    fn name(&self) -> &str;

    /// Returns the value to minimise at `loadings` (items × factors), and writes every entry of `gradient`, which has
    /// the same shape.
    ///
    /// A value that is not finite makes the search shorten its step.
    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64;

    /// Validates the criterion's constants, and the shape of the matrix to rotate.
    ///
    /// # Errors
    /// If a constant is out of range or the criterion cannot rotate this shape. The rotation returns this error.
    fn check(&self, _items: usize, _factors: usize) -> Result<()> {
        Ok(())
    }

    /// The constants that a report should state, by name.
    fn constants(&self) -> Vec<(&str, f64)> {
        Vec::new()
    }

    /// Whether the criterion has a minimum only among uncorrelated factors.
    fn always_orthogonal(&self) -> bool {
        false
    }

    /// Whether the value depends on the index and the sign of a factor's column.
    fn column_constraint(&self, _factor: usize) -> ColumnConstraint {
        ColumnConstraint::Free
    }

    /// The index of a column that the value does not depend on. It is not reordered, and stays uncorrelated with the
    /// other factors.
    fn general_factor(&self) -> Option<usize> {
        None
    }

    /// The weight of a loading in the sum that is made positive to determine its factor's sign.
    fn keying(&self, _item: usize, _factor: usize) -> f64 {
        1.0
    }

    /// The criterion to use for rows and columns with these names, if it depends on them.
    ///
    /// # Errors
    /// If the names do not suit the criterion.
    fn arrange(
        &self,
        _items: &[String],
        _factors: &[String],
        _orthogonal: bool,
    ) -> Result<Option<Box<dyn RotationCriterion>>> {
        Ok(None)
    }
}

/// Returns `criterion` as a `C`, if it has that type.
pub(super) fn downcast<C: RotationCriterion>(criterion: &dyn RotationCriterion) -> Option<&C> {
    (criterion as &dyn Any).downcast_ref()
}

/// A criterion's constraint on the index and sign of one column. Anything unconstrained follows the
/// [conventions](super::Rotation#order-and-signs).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnConstraint {
    /// The column may be reflected, and may be swapped with any other free column.
    Free,
    /// The column keeps its index but may be reflected, as under a target of zeros.
    FixedIndex,
    /// The column keeps its index and its sign, as under a target with non-zero values.
    FixedIndexAndSign,
}

/// Checks a criterion's gradient at standardised `loadings` against central differences of its value.
/// [`RotationCriterion`] has an example.
///
/// # Errors
/// If the criterion rejects this shape, or an entry of the gradient is wrong, unwritten or not finite.
pub fn check_criterion(criterion: &dyn RotationCriterion, loadings: &DMatrix<f64>) -> Result<()> {
    const TOLERANCE: f64 = 1e-7;
    let (items, factors) = loadings.shape();
    criterion.check(items, factors)?;
    let mut analytic_gradient = DMatrix::from_element(items, factors, f64::NAN);
    // The rounding error of the differences grows with the value.
    let magnitude = criterion.evaluate(loadings, &mut analytic_gradient).abs().max(1.0);
    let mut perturbed = loadings.clone();
    let mut scratch = analytic_gradient.clone();
    for index in 0..loadings.len() {
        let step = 1e-6 * loadings[index].abs().max(1.0);
        let [forward_value, backward_value] = [step, -step].map(|shift| {
            perturbed[index] = loadings[index] + shift;
            criterion.evaluate(&perturbed, &mut scratch)
        });
        perturbed[index] = loadings[index];
        let actual = analytic_gradient[index];
        let expected = (forward_value - backward_value) / (2.0 * step);
        let is_close = (actual - expected).abs() <= TOLERANCE * magnitude;
        if !is_close {
            let row = index % items;
            let column = index / items;
            let reason = format!("the gradient at ({row}, {column}) is {actual:e} where {expected:e} is expected");
            return Err(Error::argument(criterion.name(), reason));
        }
    }
    Ok(())
}
