//! The flat parameter table of a fit, and the covariance matrix of its free estimates.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Fit;
use crate::analysis::estimates::EstimateCalculator;
use crate::analysis::{Estimate, ParameterEstimate};
use crate::base::error::{Error, Result};
use crate::model::spec::{Op, Term};
use crate::moments::{ClusterLevel, LabelledMatrix};
use crate::numeric::linalg::transposed_multiply;

/// The largest order of the matrix that [`Fit::parameter_covariance`] returns, which then takes 800 MB.
const MAX_COVARIANCE_ORDER: usize = 10_000;

/// One row of [`Fit::parameters`]: a [`ParameterEstimate`] with its group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParameterRow {
    /// The index in [`Fit::groups`], or `None` for a [defined](Fit::defined) parameter.
    pub group: Option<usize>,
    /// The level of a parameter of a two-level model, unless it is a defined one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub level: Option<ClusterLevel>,
    /// The parameter, under its name within its level.
    pub term: Term,
    /// Its label in the model.
    pub label: Option<String>,
    /// Whether it is estimated, and not fixed or copied from the sample. It is true for a defined parameter.
    pub free: bool,
    /// The estimate in the variables' own units.
    pub estimate: Estimate,
    /// The estimate with all variables standardised. `None` where a variance that it is divided by is not positive.
    pub standardised: Option<Estimate>,
}

impl ParameterRow {
    fn new(group: Option<usize>, parameter: &ParameterEstimate) -> Self {
        let ParameterEstimate { term, label, free, estimate, standardised } = parameter.clone();
        Self { group, level: None, term, label, free, estimate, standardised }
    }

    /// The name that lavaan's `coef` uses for an unlabelled parameter: `f=~x2` in the first group, `f=~x2.g2` in the
    /// second, and with `.l2` appended at level 2. A defined parameter has its own name.
    pub fn name(&self) -> String {
        let Term { lhs, op, rhs } = &self.term;
        let level = if self.level == Some(ClusterLevel::Between) { ".l2" } else { "" };
        match self.group {
            _ if *op == Op::Defined => lhs.clone(),
            Some(group @ 1..) => format!("{lhs}{op}{rhs}.g{}{level}", group + 1),
            _ => format!("{lhs}{op}{rhs}{level}"),
        }
    }
}

impl Fit {
    /// Returns the parameters of every group, including fixed ones, followed by the defined parameters.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let analysis = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).group("school");
    /// let fit = analysis.fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// for row in fit.parameters().iter().filter(|row| row.group == Some(1)) {
    ///     println!("{}: {}", row.term, row.estimate);
    /// }
    /// assert_eq!(fit.parameters().iter().filter(|row| row.free).count(), 18);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn parameters(&self) -> Vec<ParameterRow> {
        let mut rows = Vec::new();
        for (index, group) in self.groups.iter().enumerate() {
            for parameter in group.parameters() {
                let (level, term) = self.split_term(&parameter.term);
                rows.push(ParameterRow { level, term, ..ParameterRow::new(Some(index), parameter) });
            }
        }
        rows.extend(self.defined.iter().map(|parameter| ParameterRow::new(None, parameter)));
        rows
    }

    /// Computes the sampling covariance matrix of the unstandardised estimates after rotation, as lavaan's `vcov` does.
    ///
    /// It has a row and a column for each free row of [`parameters`](Self::parameters), labelled with its
    /// [`name`](ParameterRow::name), and the squared standard errors on its diagonal. It is singular if the model has
    /// equality constraints, exploratory factors, defined parameters or estimates on a bound.
    ///
    /// # Errors
    /// If the fit did not converge or has no standard errors, a rotation has no derivative, or there are more than
    /// 10,000 free rows.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec};
    ///
    /// let fit = Analysis::new(Spec::parse("f =~ x4 + x5 + x6")?).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let variance = fit.parameter_covariance()?.get("f=~x5", "f=~x5").unwrap();
    /// let standard_error = fit.parameter("f =~ x5")?.estimate.standard_error.unwrap();
    /// assert!((variance.sqrt() - standard_error).abs() < 1e-12);
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn parameter_covariance(&self) -> Result<LabelledMatrix> {
        const RESULT: &str = "the covariance matrix of the estimates";
        let create_error = |reason: &str| Error::argument("fit", format!("{RESULT} is undefined, since {reason}"));
        if !self.is_converged() {
            return Err(Error::not_converged("the model", RESULT));
        }
        if let Some(pooling) = self.pooling() {
            return pooling.pool_parameter_covariances();
        }
        let Some(covariance) = &self.unrotated.covariance else {
            return Err(create_error("the fit has no standard errors; see its diagnostics"));
        };
        let rows = self.parameters();
        let names: Vec<String> = rows.iter().filter(|row| row.free).map(ParameterRow::name).collect();
        Error::check_limit("free parameters for a covariance matrix", names.len(), MAX_COVARIANCE_ORDER)?;

        let values = match &self.unrotated.solution {
            Some(solution) => {
                let is_free: Vec<bool> = rows.iter().map(|row| row.free).collect();
                let jacobian = EstimateCalculator::new(solution, Some(covariance), self.rotation_options())?
                    .compute_jacobian(&self.rotations, &is_free)
                    .ok_or_else(|| {
                        create_error(
                            "the rotation is unstable, or its user-defined criterion was not saved; rotate again",
                        )
                    })?;
                let mut values = DMatrix::zeros(jacobian.ncols(), jacobian.ncols());
                transposed_multiply(&mut values, 1.0, &jacobian, &covariance.multiply(&jacobian), 0.0);
                values.fill_upper_triangle_with_lower_triangle();
                values
            }
            None => covariance.select(&(0..covariance.size()).collect::<Vec<_>>()),
        };
        if values.nrows() != names.len() {
            return Err(create_error("the saved fit is corrupt; fit the model again"));
        }
        Ok(LabelledMatrix::new_square(&names, values))
    }
}
