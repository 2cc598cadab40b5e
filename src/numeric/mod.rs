//! Numerical building blocks that know nothing of SEM: linear algebra, probability distributions and L-BFGS.

pub(crate) mod arrow;
pub(crate) mod bivariate_normal;
pub(crate) mod distribution;
pub(crate) mod dual;
pub(crate) mod empirical;
pub(crate) mod lbfgs;
pub(crate) mod linalg;
pub(crate) mod matrix;
pub(crate) mod rubin;
pub(crate) mod sparse;
pub(crate) mod stored;
pub(crate) mod union_find;
