//! Rotation of a loading matrix to simple structure.
//!
//! A [`Rotation`] is a [`RotationCriterion`] with its options. It takes unrotated loadings A, of
//! uncorrelated factors, to Λ = AW with factor correlations Φ = (WᵀW)⁻¹, so that ΛΦΛᵀ = AAᵀ.

mod canonical;
mod criteria;
mod criterion;
mod descent;
mod echelon;
mod matching;
mod named;
mod problem;
mod rotated;
mod search;
mod sensitivity;
mod stored;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;

use nalgebra::DMatrix;

use crate::base::error::{Error, Result, RotationError};
use crate::base::limits;
pub use criteria::*;
pub use criterion::{ColumnConstraint, RotationCriterion, check_criterion};
use descent::Endpoint;
use echelon::Echelon;
pub use matching::{Alignment, FactorMatch, align};
pub(crate) use matching::{FactorMatcher, match_columns_to_pattern};
pub use named::RotationName;
use problem::{RotationProblem, compute_kaiser_weights};
pub use rotated::{Rival, Rotated, RotationMethod};

const DEFAULT_STARTS: usize = 30;
const DEFAULT_MAX_STARTS: usize = 300;
/// A larger loading could overflow the squared gradient of a quartic criterion.
const MAX_LOADING: f64 = 1e20;

/// A criterion with its options. The default is oblique [`Geomin`].
///
/// ```
/// use esem::nalgebra::DMatrix;
/// use esem::rotation::{Quartimin, Rotation};
///
/// let unrotated = DMatrix::from_row_slice(4, 2, &[0.6, 0.4, 0.6, 0.4, 0.6, -0.4, 0.6, -0.4]);
/// let items = ["a", "b", "c", "d"].map(String::from);
/// let factors = ["f1", "f2"].map(String::from);
/// let rotated = Rotation::new(Quartimin).rotate(&unrotated, &items, &factors, 1)?;
/// assert!(rotated.loadings[(0, 0)] > 0.7 && rotated.loadings[(0, 1)].abs() < 1e-8);
/// assert!((rotated.correlations[(0, 1)] - 0.2 / 0.52).abs() < 1e-8);
/// # Ok::<(), esem::Error>(())
/// ```
///
/// # Order and signs
/// Factors are ordered by the median index of the items that load highest on each. Each factor's loadings have a
/// positive sum. A factor of a target and a general factor keep their columns, and a target's values or key determine
/// the signs.
///
/// # Storing
/// It round-trips through serde. For a user-defined criterion only the name and constants are restored, and rotating
/// with the restored value is an error.
#[derive(Clone)]
#[must_use]
pub struct Rotation {
    criterion: Option<Arc<dyn RotationCriterion>>,
    orthogonal: bool,
    kaiser: bool,
    starts: usize,
    max_starts: usize,
}

impl Rotation {
    /// Rotation to the minimum of `criterion`, oblique unless that is always orthogonal.
    pub fn new(criterion: impl RotationCriterion) -> Self {
        (Box::new(criterion) as Box<dyn RotationCriterion>).into()
    }

    /// The echelon form: uncorrelated factors, with zeros above the diagonal. An item whose row depends linearly on the
    /// preceding rows is skipped, and the next item receives the zeros.
    pub fn none() -> Self {
        Self {
            criterion: None,
            orthogonal: true,
            kaiser: false,
            starts: DEFAULT_STARTS,
            max_starts: DEFAULT_MAX_STARTS,
        }
    }

    /// Keeps the factors uncorrelated.
    pub fn orthogonal(self) -> Self {
        Self { orthogonal: true, ..self }
    }

    /// Scales each row to unit length while rotating (Kaiser, 1958), so that weak items count as much as strong ones.
    pub fn kaiser(self) -> Self {
        Self { kaiser: true, ..self }
    }

    /// Sets the minimum number of random starts, 30 by default. More are added while fewer than three have reached the
    /// best minimum, or many other minima are nearly as low.
    pub fn starts(self, starts: usize) -> Self {
        Self { starts, ..self }
    }

    /// Sets the maximum number of starts, 300 by default. The minimum number takes precedence if it is larger.
    pub fn max_starts(self, max_starts: usize) -> Self {
        Self { max_starts, ..self }
    }

    /// Whether this rotation applies to a block with these `factors`. A target applies to each block of which it names a
    /// factor, and other criteria apply to every block.
    pub(crate) fn covers(&self, factors: &[String]) -> bool {
        self.target().is_none_or(|target| target.covers(factors))
    }

    /// Rejects a target that names anything other than `items` and `factors`, which are those of all blocks together.
    /// A single block cannot distinguish an unknown column from another block's.
    pub(crate) fn validate_names(&self, items: &[String], factors: &[String]) -> Result<()> {
        self.target().map_or(Ok(()), |target| target.validate_names(items, factors))
    }

    /// The criterion, if it is a target.
    pub(crate) fn target(&self) -> Option<&Target> {
        criterion::downcast(self.criterion.as_deref()?)
    }

    pub(crate) fn has_default_max_starts(&self) -> bool {
        self.max_starts == DEFAULT_MAX_STARTS
    }

    /// The criterion and options, for a report.
    pub fn describe(&self) -> RotationMethod {
        let criterion = self.criterion.as_deref();
        let constants = criterion.map(RotationCriterion::constants).unwrap_or_default();
        RotationMethod {
            criterion: criterion.map(|criterion| criterion.name().to_owned()),
            constants: constants.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            orthogonal: self.orthogonal,
            kaiser: self.kaiser && criterion.is_some(),
            starts: criterion.map_or(0, |_| self.starts),
        }
    }

    /// Rotates the standardised `loadings` of uncorrelated factors, whose rows are `items`. The
    /// columns of the result are `factors`. The same `seed` gives the same result on any number of threads.
    ///
    /// # Errors
    /// If the names do not match the shape, a loading is not finite, or the criterion rejects its constants or the names.
    pub fn rotate(&self, loadings: &DMatrix<f64>, items: &[String], factors: &[String], seed: u64) -> Result<Rotated> {
        let Some(problem) = self.create_problem(loadings, items, factors)? else {
            let constraints = vec![ColumnConstraint::FixedIndex; factors.len()];
            let transformation = canonical::canonicalise_factors(
                loadings,
                &Echelon::from_loadings(loadings).basis,
                &constraints,
                |_, _| 1.0,
            );
            return Ok(self.build_result(loadings, Endpoint { transformation, value: 0.0, converged: true }, 1, 1));
        };
        let search::MultiStartResult { minima, starts } =
            search::find_local_minima(&problem, self.starts, self.max_starts, seed);
        let keying = |item, factor| problem.criterion().keying(item, factor);
        let mut results = minima.into_iter().map(|minimum| {
            let transformation =
                canonical::canonicalise_factors(loadings, &minimum.end.transformation, &problem.constraints, keying);
            self.build_result(loadings, Endpoint { transformation, ..minimum.end }, starts, minimum.convergence_count)
        });
        let best =
            results.next().ok_or_else(|| RotationError::Undefined { criterion: problem.criterion().name().into() })?;
        let rivals = results
            .filter(|rival| rival.converged)
            .map(|Rotated { value, hits, loadings, correlations, .. }| Rival { value, hits, loadings, correlations });
        Ok(Rotated { rivals: rivals.collect(), general: problem.general, ..best })
    }

    /// Whether the criterion has a general factor, regardless of the factors' names.
    pub(crate) fn is_bifactor(&self) -> bool {
        self.criterion.as_ref().is_some_and(|criterion| criterion.general_factor().is_some())
    }

    /// Returns the criterion's constraint on the order and sign of each factor.
    pub(crate) fn find_column_constraints(
        &self,
        loadings: &DMatrix<f64>,
        items: &[String],
        factors: &[String],
    ) -> Result<Vec<ColumnConstraint>> {
        let problem = self.create_problem(loadings, items, factors)?;
        Ok(problem.map_or_else(|| vec![ColumnConstraint::FixedIndex; factors.len()], |problem| problem.constraints))
    }

    /// Validates the arguments and returns the problem to solve, or `None` for the echelon form.
    fn create_problem(
        &self,
        loadings: &DMatrix<f64>,
        items: &[String],
        factors: &[String],
    ) -> Result<Option<RotationProblem<'_>>> {
        validate_loadings("loadings", loadings)?;
        if loadings.shape() != (items.len(), factors.len()) {
            let (rows, columns) = loadings.shape();
            let reason =
                format!("are {rows} × {columns}, but {} items and {} factors are named", items.len(), factors.len());
            return Err(Error::argument("loadings", reason));
        }
        let Some(criterion) = self.criterion.as_deref() else { return Ok(None) };
        if self.starts == 0 {
            return Err(Error::argument("starts", "must be at least 1, not 0"));
        }
        Error::check_limit("rotation starts", self.starts.max(self.max_starts), limits::STARTS)?;
        let mut weighted = loadings.clone();
        if self.kaiser {
            for (mut row, weight) in weighted.row_iter_mut().zip(compute_kaiser_weights(loadings)) {
                row *= weight;
            }
        }
        RotationProblem::new(criterion, weighted, items, factors, self.orthogonal).map(Some)
    }

    fn build_result(&self, unrotated: &DMatrix<f64>, end: Endpoint, starts: usize, hits: usize) -> Rotated {
        let Endpoint { transformation, value, converged } = end;
        let size = transformation.ncols();
        // The descent never accepts a singular W.
        let oblique = if self.orthogonal { None } else { compute_correlations(&transformation) };
        let mut correlations = oblique.unwrap_or_else(|| DMatrix::identity(size, size));
        correlations.fill_diagonal(1.0);
        let loadings = unrotated * &transformation;
        Rotated {
            transformation,
            loadings,
            correlations,
            general: None,
            value,
            converged,
            starts,
            hits,
            rivals: Vec::new(),
        }
    }
}

impl Default for Rotation {
    fn default() -> Self {
        Self::new(Geomin::default())
    }
}

impl<C: RotationCriterion> From<C> for Rotation {
    fn from(criterion: C) -> Self {
        Self::new(criterion)
    }
}

impl From<Box<dyn RotationCriterion>> for Rotation {
    fn from(criterion: Box<dyn RotationCriterion>) -> Self {
        Self { orthogonal: criterion.always_orthogonal(), criterion: Some(criterion.into()), ..Self::none() }
    }
}

impl fmt::Debug for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rotation").field(&stored::RotationDescriptor::from(self.clone())).finish()
    }
}

/// Returns Φ = (WᵀW)⁻¹, exactly symmetric, or `None` if the `transformation` W is singular.
fn compute_correlations(transformation: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let inverse = transformation.transpose().try_inverse()?;
    Some(inverse.tr_mul(&inverse))
}

fn validate_loadings(name: &str, loadings: &DMatrix<f64>) -> Result<()> {
    Error::check_limit("items", loadings.nrows(), limits::ITEMS)?;
    Error::check_limit("factors", loadings.ncols(), limits::FACTORS)?;
    if loadings.is_empty() {
        return Err(Error::argument(name, "must have at least one item and one factor"));
    }
    let is_invalid = |loading: &f64| loading.is_nan() || loading.abs() > MAX_LOADING;
    let Some(index) = loadings.as_slice().iter().position(is_invalid) else { return Ok(()) };
    let row = index % loadings.nrows() + 1;
    let column = index / loadings.nrows() + 1;
    let reason = format!(
        "row {row}, column {column} is {:e}; expected a loading of magnitude at most {MAX_LOADING:e}",
        loadings[index]
    );
    Err(Error::argument(name, reason))
}
