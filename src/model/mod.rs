//! Models: functions from parameters to moments.
//!
//! A [`Spec`](crate::Spec) compiles to the built-in model, which covers everything that the syntax can express.
//! Implement [`Model`] for any other structure, and fit it with [`Analysis::from_model`](crate::Analysis::from_model).

mod baseline;
mod border;
mod compile;
mod derivatives;
mod diagnostics;
mod differences;
pub(crate) mod efa;
mod identification;
mod level_models;
mod options;
pub(crate) mod parameter_table;
mod ram;
pub mod spec;

pub(crate) use baseline::{build_baseline_table, compute_baseline_ml_discrepancy};
pub(crate) use border::Border;
pub(crate) use compile::{Occasions, VariableRoles, compile_spec};
pub use derivatives::{Derivatives, Dyad};
pub(crate) use diagnostics::diagnose_parameter_table;
pub use differences::check_model;
pub(crate) use level_models::{LevelModel, ReferenceModel, TwoLevelSolution};
pub(crate) use options::ModelOptions;
pub use options::{Defaults, Equal, FactorScale};
pub use parameter_table::{Parameter, Parameterization};
pub(crate) use ram::RamModel;

use std::any::Any;

use nalgebra::{DMatrix, DVector};

use crate::base::error::{Infeasible, Result};
use crate::data::sample::Sample;
use crate::moments::{Layout, Moments};

/// A function from one vector of parameters, theta, to the moments of each group.
///
/// Five methods are required. The provided ones fall back on numerical derivatives and on the dense
/// Jacobian; override them for speed, and test them with [`check_model`].
///
/// ```
/// use esem::model::{Attempt, Model, Parameter, Start, check_model};
/// use esem::moments::{Layout, Moments};
/// use esem::{Analysis, Data, Infeasible, sample::Sample};
///
/// /// Compound symmetry: one variance and one covariance.
/// #[derive(Clone)]
/// struct Exchangeable([Layout; 1], [Parameter; 2]);
///
/// impl Model for Exchangeable {
///     fn layouts(&self) -> &[Layout] { &self.0 }
///     fn parameters(&self) -> &[Parameter] { &self.1 }
///     fn fork(&self) -> Box<dyn Model> { Box::new(self.clone()) }
///     fn start(&mut self, samples: &[Sample], _: Attempt, theta: &mut [f64]) -> esem::Result<Start> {
///         theta.copy_from_slice(&[samples[0].moments().covariance[(0, 0)], 0.0]);
///         Ok(Start::default())
///     }
///     fn implied(&mut self, theta: &[f64], _: usize, out: &mut Moments) -> Result<(), Infeasible> {
///         out.covariance.fill(theta[1]);
///         out.covariance.fill_diagonal(theta[0]);
///         Ok(())
///     }
/// }
///
/// let model = Exchangeable([Layout::new(["x4", "x5", "x6"])], ["variance", "covariance"].map(Parameter::new));
/// check_model(&model, &[1.0, 0.5])?;
/// let fit = Analysis::from_model(model).fit(&Data::from_path("tests/data/hs.csv")?)?;
/// assert_eq!(fit.statistics().unwrap().test.df, 4);
/// # Ok::<(), esem::Error>(())
/// ```
pub trait Model: Any + Send + Sync {
    /// The variables and moments of each group.
    fn layouts(&self) -> &[Layout];

    /// The name and bounds of each element of theta.
    fn parameters(&self) -> &[Parameter];

    /// Returns a copy with separate buffers, for another thread.
    fn fork(&self) -> Box<dyn Model>;

    /// Writes starting values to `theta`.
    ///
    /// # Errors
    /// If the model cannot be fitted to these samples.
    fn start(&mut self, samples: &[Sample], attempt: Attempt, theta: &mut [f64]) -> Result<Start>;

    /// Writes a group's moments to `out`, which has the shape of its layout.
    ///
    /// # Errors
    /// [`Infeasible`] where the model is undefined, which makes the optimiser shorten its step.
    fn implied(&mut self, theta: &[f64], group: usize, out: &mut Moments) -> Result<(), Infeasible>;

    /// Called first with each new set of samples, for models that copy moments from them.
    fn bind(&mut self, _samples: &[Sample]) {}

    /// The elements of theta that a group's moments depend on.
    fn group_parameters(&self, _group: usize) -> Vec<usize> {
        (0..self.parameters().len()).collect()
    }

    /// Writes the derivatives of a group's flattened moments (rows) with respect to its
    /// [`group_parameters`](Self::group_parameters) (columns).
    ///
    /// # Errors
    /// As [`implied`](Self::implied).
    fn jacobian(&mut self, theta: &[f64], group: usize, out: &mut DMatrix<f64>) -> Result<(), Infeasible> {
        differences::compute_numerical_jacobian(self, theta, group, out)
    }

    /// Adds to `out`, which has the length of theta, the gradient of a function whose gradient with respect to a
    /// group's moments is `gradient`.
    ///
    /// # Errors
    /// As [`implied`](Self::implied).
    fn pullback(&mut self, theta: &[f64], group: usize, gradient: &Moments, out: &mut [f64]) -> Result<(), Infeasible> {
        let indices = self.group_parameters(group);
        let layout = &self.layouts()[group];
        let mut gradient_values = DVector::zeros(layout.moment_count());
        layout.flatten_gradient(gradient, gradient_values.as_mut_slice());
        let mut jacobian = DMatrix::zeros(gradient_values.len(), indices.len());
        self.jacobian(theta, group, &mut jacobian)?;
        for (&index, column) in indices.iter().zip(jacobian.column_iter()) {
            out[index] += column.dot(&gradient_values);
        }
        Ok(())
    }

    /// A group's derivatives as rank-2 terms, from which ML and GLS compute the information without the Jacobian.
    fn derivatives(&mut self, _theta: &[f64], _group: usize) -> Option<&Derivatives> {
        None
    }

    /// A faster evaluation of the ML discrepancy of a complete `sample`, which also adds `weight` times its gradient to
    /// `out`. The built-in model has one for groups in factor form, Σ = ΛΦΛᵀ + Ψ with a diagonal Ψ.
    ///
    /// With `None`, `out` must be unchanged, and the estimator evaluates the [`implied`](Self::implied) moments. A
    /// model that wraps another and changes its moments must not forward this method.
    fn compute_normal_discrepancy(
        &mut self,
        _theta: &[f64],
        _group: usize,
        _sample: &Sample,
        _weight: f64,
        _out: &mut [f64],
    ) -> Option<f64> {
        None
    }

    /// For an overparameterised model, such as one with exploratory factors: appends the indices of theta that identify
    /// it when they are fixed at their current values. Their number must not depend on `theta`.
    fn anchors(&mut self, _theta: &[f64], _out: &mut Vec<usize>) {}
}

/// Lets a function accept both a `Model` and a boxed one.
impl<T: Model> From<T> for Box<dyn Model> {
    fn from(model: T) -> Self {
        Box::new(model)
    }
}

/// A request for starting values: the argument of [`Model::start`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// 0 for the first attempt. Later attempts follow a failure, or a [`Start`] with [`more`](Start::more) set.
    pub number: usize,
    /// The number of starts for each block of exploratory factors.
    pub exploratory_starts: usize,
    /// The seed of any random choices.
    pub seed: u64,
    /// The convergence tolerance of any minimisation that computes the starting values.
    pub(crate) tolerance: f64,
}

/// The properties of a set of starting values: the result of [`Model::start`].
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Start {
    /// Whether the next attempt should run even if this one converges.
    pub more: bool,
    /// The first group's ML discrepancy, if the starting values minimise the complete-data ML function.
    pub(crate) normal_minimum: Option<f64>,
}
