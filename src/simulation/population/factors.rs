//! Conversions between a population and a factor model: from its matrices, and to its simple structure.

use nalgebra::{DMatrix, DVector};

use super::{Population, PopulationGroup, TrueValues};
use crate::base::error::{Error, Result, SimulationError};
use crate::base::limits;
use crate::model::spec::{Op, Spec, Term};
use crate::simulation::validation::{ROUNDING_TOLERANCE, validate_covariance, validate_matrix, validate_names};

impl Population {
    /// Returns the confirmatory model in which each item loads only on its primary factor in the first group.
    ///
    /// ```
    /// let population = esem::simulation::Pattern::new(2, 2).cross_loadings(0.3, 0.5).population(1)?;
    /// assert_eq!(population.simple_structure()?, "f1 =~ x1 + x2; f2 =~ x3 + x4".parse()?);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the population has no loadings.
    pub fn simple_structure(&self) -> Result<Spec> {
        let factors = self.groups[0].factors();
        let values = TrueValues::from_group(&self.groups[0]);
        let mut indicators = vec![Vec::new(); factors.len()];
        for item in self.names() {
            let get_magnitude = |factor: &String| {
                let loading = values.as_ref()?.get_value(&Term::new(factor, Op::Loading, item), true);
                loading.map(f64::abs).filter(|&magnitude| magnitude > 0.0)
            };
            let magnitudes =
                factors.iter().enumerate().filter_map(|(index, factor)| Some((index, get_magnitude(factor)?)));
            // Of tied factors, the first is the primary one.
            if let Some((primary, _)) = magnitudes.min_by(|a, b| b.1.total_cmp(&a.1)) {
                indicators[primary].push(item);
            }
        }
        if indicators.iter().all(Vec::is_empty) {
            return Err(Error::argument(
                "simple_structure",
                "the population has no loadings; specify the model's syntax",
            ));
        }
        let measured = factors.iter().zip(indicators).filter(|(_, items)| !items.is_empty());
        Ok(measured.fold(Spec::new(), |spec, (factor, items)| spec.factor(factor, items)))
    }

    /// One group with means of 0 and the covariance matrix ΛΦΛᵀ + Θ, where Θ is diagonal.
    ///
    /// ```
    /// use esem::{nalgebra::DMatrix, simulation::Population};
    ///
    /// let (loadings, variance) = (DMatrix::from_element(3, 1, 0.5), DMatrix::identity(1, 1));
    /// let population = Population::from_factors(["a", "b", "c"], ["f"], &loadings, &variance, &[0.75; 3])?;
    /// assert_eq!(population.groups()[0].covariance()[(0, 1)], 0.25);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the sizes disagree, the names are not distinct, or no variables can have these covariances.
    pub fn from_factors(
        items: impl IntoIterator<Item = impl Into<String>>,
        factors: impl IntoIterator<Item = impl Into<String>>,
        loadings: &DMatrix<f64>,
        factor_covariance: &DMatrix<f64>,
        residual_variances: &[f64],
    ) -> Result<Self> {
        let items: Vec<String> = items.into_iter().map(Into::into).collect();
        let factors: Vec<String> = factors.into_iter().map(Into::into).collect();
        let residuals = DVector::from_column_slice(residual_variances);
        Error::check_limit("items", items.len(), limits::ITEMS)?;
        Error::check_limit("factors", factors.len(), limits::FACTORS)?;
        validate_names(items.iter().chain(&factors))?;
        validate_matrix("loadings", loadings, (items.len(), factors.len()))?;
        validate_matrix("residual_variances", &residuals, (items.len(), 1))?;
        validate_covariance("the factors' covariance matrix", factor_covariance, &factors, ROUNDING_TOLERANCE)?;

        let mut values = Vec::new();
        for (item, &variance) in items.iter().zip(residual_variances) {
            if variance < 0.0 {
                return Err(SimulationError::NegativeVariance { variable: item.clone(), variance }.into());
            }
            values.push((Term::new(item, Op::Covariance, item), variance));
        }
        for (j, factor) in factors.iter().enumerate() {
            for (op, names, matrix) in [(Op::Loading, &items, loadings), (Op::Covariance, &factors, factor_covariance)]
            {
                let nonzero_rows = names.iter().enumerate().filter(|&(i, _)| matrix[(i, j)] != 0.0);
                values.extend(nonzero_rows.map(|(i, name)| (Term::new(factor, op, name), matrix[(i, j)])));
            }
        }
        let covariance = loadings * factor_covariance * loadings.transpose() + DMatrix::from_diagonal(&residuals);
        Ok(Self::from_valid_groups(vec![PopulationGroup::new(items, covariance)?.with_model(factors, values)]))
    }
}
