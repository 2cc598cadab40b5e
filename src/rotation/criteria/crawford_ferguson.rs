//! The Crawford-Ferguson family (Crawford and Ferguson, 1970; Browne, 2001).

use nalgebra::DMatrix;

use super::quartic::Quartic;
use crate::base::error::{Error, Result};
use crate::rotation::RotationCriterion;

/// (1 − κ) times the complexity of the rows plus κ times that of the columns.
///
/// The named members take κ from the numbers of items, p, and factors, m.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CrawfordFerguson(FamilyMember);

#[derive(Debug, Clone, Copy, PartialEq)]
enum FamilyMember {
    Kappa(f64),
    Varimax,
    Equamax,
    Parsimax,
    FactorParsimony,
}

impl CrawfordFerguson {
    /// The member with this κ, from 0 (quartimin) to 1.
    pub fn new(kappa: f64) -> Self {
        Self(FamilyMember::Kappa(kappa))
    }

    /// κ = 1/p.
    pub fn varimax() -> Self {
        Self(FamilyMember::Varimax)
    }

    /// κ = m/2p.
    pub fn equamax() -> Self {
        Self(FamilyMember::Equamax)
    }

    /// κ = (m − 1)/(p + m − 2).
    pub fn parsimax() -> Self {
        Self(FamilyMember::Parsimax)
    }

    /// κ = 1.
    pub fn factor_parsimony() -> Self {
        Self(FamilyMember::FactorParsimony)
    }
}

impl RotationCriterion for CrawfordFerguson {
    fn name(&self) -> &str {
        match self.0 {
            FamilyMember::Kappa(_) => "Crawford-Ferguson",
            FamilyMember::Varimax => "CF-varimax",
            FamilyMember::Equamax => "CF-equamax",
            FamilyMember::Parsimax => "CF-parsimax",
            FamilyMember::FactorParsimony => "CF-factor parsimony",
        }
    }

    fn evaluate(&self, loadings: &DMatrix<f64>, gradient: &mut DMatrix<f64>) -> f64 {
        let items = loadings.nrows() as f64;
        let factors = loadings.ncols() as f64;
        let kappa = match self.0 {
            FamilyMember::Kappa(kappa) => kappa,
            FamilyMember::Varimax => 1.0 / items,
            FamilyMember::Equamax => factors / (2.0 * items),
            FamilyMember::Parsimax => (factors - 1.0) / (items + factors - 2.0).max(1.0),
            FamilyMember::FactorParsimony => 1.0,
        };
        Quartic { entry: -1.0, row: 1.0 - kappa, column: kappa, total: 0.0 }.evaluate(loadings, gradient, 0)
    }

    fn check(&self, _items: usize, _factors: usize) -> Result<()> {
        match self.0 {
            FamilyMember::Kappa(kappa) if !(0.0..=1.0).contains(&kappa) => {
                Err(Error::argument("kappa", format!("must be from 0 to 1, not {kappa}")))
            }
            _ => Ok(()),
        }
    }

    fn constants(&self) -> Vec<(&str, f64)> {
        if let FamilyMember::Kappa(kappa) = self.0 { vec![("kappa", kappa)] } else { Vec::new() }
    }
}
