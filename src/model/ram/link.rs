//! The dependence of the RAM matrices on theta.

use crate::model::parameter_table::MatrixElement;

/// One linear term: a matrix element depends on one element of theta with the factor `coefficient`.
#[derive(Debug, Clone, Copy)]
pub(super) struct ParameterLink {
    pub element: MatrixElement,
    /// The index in theta.
    pub theta_index: usize,
    /// The index among the group's parameters.
    pub local_index: usize,
    pub coefficient: f64,
}
