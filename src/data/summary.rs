//! Summary statistics as input: a covariance or correlation matrix, with its sample size and optional means.

use nalgebra::DMatrix;

use super::{find_column, validate_distinct};
use crate::base::error::{Error, ReadError, Result};
use crate::base::text::normalize_name;

/// Differences below this, on the scale of a correlation, are attributed to rounding.
const ROUNDING_TOLERANCE: f64 = 1e-7;

/// The covariances of named variables, their number of cases and, optionally, their means.
///
/// ```
/// use esem::{data::Summary, nalgebra::DMatrix};
///
/// let correlations = DMatrix::from_row_slice(2, 2, &[1.0, 0.5, 0.5, 1.0]);
/// let summary = Summary::new(["x1", "x2"], correlations, 200)?.with_standard_deviations([2.0, 3.0])?;
/// assert_eq!(summary.covariance()[(1, 0)], 3.0);
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    names: Vec<String>,
    covariance: DMatrix<f64>,
    means: Option<Vec<f64>>,
    n: usize,
}

impl Summary {
    /// A symmetric matrix of covariances (with divisor `n` − 1) or correlations, from `n` cases.
    ///
    /// # Errors
    /// If the matrix is not symmetric, finite and of the names' size, a name is repeated, or `n` is below 2.
    pub fn new(
        names: impl IntoIterator<Item = impl Into<String>>,
        mut covariance: DMatrix<f64>,
        n: usize,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(normalize_name).collect();
        let (rows, columns) = covariance.shape();
        if (rows, columns) != (names.len(), names.len()) {
            let message =
                format!("expected a {0} x {0} covariance matrix for {0} names, got {rows} x {columns}", names.len());
            return Err(Error::argument("covariance", message));
        }
        if names.is_empty() {
            return Err(ReadError::Empty { what: "variables" }.into());
        }
        if n < 2 {
            return Err(Error::argument("n", format!("a covariance matrix requires at least 2 cases, got {n}")));
        }
        validate_distinct("variable", &names)?;
        validate_entries(&names, &covariance)?;
        covariance.fill_upper_triangle_with_lower_triangle();
        Ok(Self { names, covariance, means: None, n })
    }

    /// Adds a mean for each variable.
    ///
    /// # Errors
    /// Unless there is one finite value for each variable.
    pub fn with_means(mut self, means: impl Into<Vec<f64>>) -> Result<Self> {
        let means = means.into();
        self.validate_values("means", &means, "finite", f64::is_finite)?;
        self.means = Some(means);
        Ok(self)
    }

    /// Converts correlations to covariances, given a standard deviation for each variable.
    ///
    /// # Errors
    /// Unless the matrix holds correlations, and there is one positive value for each variable.
    pub fn with_standard_deviations(mut self, deviations: impl Into<Vec<f64>>) -> Result<Self> {
        const NAME: &str = "standard_deviations";
        let deviations = deviations.into();
        self.validate_values(NAME, &deviations, "positive and finite", |sd| sd > 0.0 && (sd * sd).is_normal())?;
        if !self.is_correlation() {
            return Err(Error::argument(
                NAME,
                "standard deviations require a correlation matrix, but the diagonal is not all 1",
            ));
        }
        self.covariance = self.covariance.map_with_location(|i, j, r| r * (deviations[i] * deviations[j]));
        Ok(self)
    }

    /// The variables, in the order of the matrix.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The covariances, with divisor n − 1.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }

    /// The means, if any were given.
    pub fn means(&self) -> Option<&[f64]> {
        self.means.as_deref()
    }

    /// The number of cases.
    pub fn n(&self) -> usize {
        self.n
    }

    /// A variable's row in the matrix.
    ///
    /// # Errors
    /// If there is no such variable. The message suggests the nearest name.
    pub fn position(&self, name: &str) -> Result<usize> {
        Ok(find_column(&self.names, name)?)
    }

    /// Whether every variance is 1.
    pub fn is_correlation(&self) -> bool {
        has_unit_diagonal(&self.covariance)
    }

    /// Validates that the argument `name` has one value for each variable, and that each meets `requirement`.
    fn validate_values(
        &self,
        name: &str,
        values: &[f64],
        requirement: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let noun = name.replace('_', " ");
        let message = if values.len() != self.names.len() {
            format!("expected {noun} for {} variables, got {}", self.names.len(), values.len())
        } else if let Some((variable, value)) = self.names.iter().zip(values).find(|&(_, &value)| !is_valid(value)) {
            format!("`{variable}` has {value}, but {noun} must be {requirement}")
        } else {
            return Ok(());
        };
        Err(Error::argument(name, message))
    }
}

fn has_unit_diagonal(matrix: &DMatrix<f64>) -> bool {
    matrix.diagonal().iter().all(|variance| (variance - 1.0).abs() <= ROUNDING_TOLERANCE)
}

fn validate_entries(names: &[String], matrix: &DMatrix<f64>) -> Result<(), ReadError> {
    let is_correlation = has_unit_diagonal(matrix);
    let scales = matrix.diagonal().map(f64::sqrt);
    for (i, j) in (0..names.len()).flat_map(|i| (0..names.len()).map(move |j| (i, j))) {
        let value = matrix[(i, j)];
        let mirrored = matrix[(j, i)];
        let reason = if !value.is_finite() {
            "but every entry must be a finite number"
        } else if i == j && value < 0.0 {
            "but a variance cannot be negative"
        } else if is_correlation && value.abs() > 1.0 + ROUNDING_TOLERANCE {
            "but a correlation lies between -1 and 1"
        } else if i > j && (value - mirrored).abs() > ROUNDING_TOLERANCE * scales[i] * scales[j] {
            return Err(ReadError::Asymmetric { row: names[i].clone(), column: names[j].clone(), value, mirrored });
        } else {
            continue;
        };
        return Err(ReadError::MatrixEntry { row: names[i].clone(), column: names[j].clone(), value, reason });
    }
    Ok(())
}
