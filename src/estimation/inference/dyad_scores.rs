//! The scores of complete rows in a model's parameters, from its symmetric rank-2 derivatives ([`Dyad`]s).

use nalgebra::DMatrix;

use crate::estimation::Gram;
use crate::model::{Derivatives, Dyad};
use crate::numeric::linalg::multiply;
use crate::numeric::matrix::{column, column_mut, reshape};

/// With z = Σ⁻¹(y − μ), a [`Dyad`] adds (aᵀz)(bᵀz + mean of b) − aᵀΣ⁻¹b to a complete row's score, which requires no
/// loop over the moments.
pub(super) struct DyadScores {
    /// Σ⁻¹ times each vector of the dyads.
    projector: DMatrix<f64>,
    terms: Vec<ScoreTerm>,
    projected_rows: DMatrix<f64>,
}

struct ScoreTerm {
    dyad: Dyad,
    /// The mean of b.
    mean: f64,
    /// aᵀΣ⁻¹b.
    offset: f64,
}

impl DyadScores {
    /// `gram` must have been set to Σ⁻¹ and `derivatives`.
    pub fn new(gram: &Gram, derivatives: &Derivatives) -> Self {
        let (p, basis_count) = derivatives.basis.shape();
        let terms = derivatives.dyads.iter().map(|&dyad| ScoreTerm {
            dyad,
            mean: dyad.b.checked_sub(p).map_or(0.0, |index| derivatives.levels[index]),
            offset: gram.product(dyad.a, dyad.b),
        });
        Self {
            projector: DMatrix::from_fn(p, p + basis_count, |i, j| gram.product(i, j)),
            terms: terms.collect(),
            projected_rows: DMatrix::default(),
        }
    }

    /// Sets `scores`, which has a column per parameter, to the scores of the rows whose y − μ are `deviations`.
    pub fn compute(&mut self, deviations: &DMatrix<f64>, scores: &mut DMatrix<f64>) {
        reshape(&mut self.projected_rows, deviations.nrows(), self.projector.ncols());
        multiply(&mut self.projected_rows, 1.0, deviations, &self.projector, 0.0);
        scores.as_mut_slice().fill(0.0);
        for ScoreTerm { dyad, mean, offset } in &self.terms {
            let factors = column(&self.projected_rows, dyad.a).iter().zip(column(&self.projected_rows, dyad.b));
            for (score, (a, b)) in column_mut(scores, dyad.parameter).iter_mut().zip(factors) {
                *score += dyad.scale * (a * (b + mean) - offset);
            }
        }
    }
}
