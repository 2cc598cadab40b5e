//! The parameter table of a compiled model, its matrices, and a solution that pairs it with estimates.

mod admissibility;
mod consistency;
mod extension;
mod inverse;
mod matrices;
mod mediators;
mod redundant_constraints;
mod solution;
mod table;

pub(crate) use matrices::{MatrixElement, RamMatrices};
pub(crate) use mediators::Mediator;
pub(crate) use solution::Solution;
pub(crate) use table::{EfaBlock, GroupBlock, ParameterTable, ParameterValue, RamEntry, TableRow};
pub use table::{Parameter, Parameterization};
