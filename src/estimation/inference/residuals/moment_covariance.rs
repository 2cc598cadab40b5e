//! The sampling covariance matrix C = Γ/n of one group's moments, as a linear operator.
//!
//! Γ is the asymptotic covariance matrix of √n times the moments, for a sample of n cases.

use std::borrow::Cow;

use nalgebra::DMatrix;

use super::MAX_DENSE_MOMENTS;
use super::standardisation::Standardisation;
use crate::data::sample::columns::split_rows;
use crate::data::sample::{Sample, SharedTotals};
use crate::estimation::inference::{multiply_sparse, normal_theory};
use crate::estimator::KroneckerOperator;
use crate::moments::{Layout, Moment, compute_covariate_slopes};
use crate::numeric::linalg::{axpy, dot, multiply, transposed_multiply};
use crate::numeric::matrix::{column, column_mut};

/// The sampling covariance matrix C of one group's moments.
pub(crate) struct MomentCovariance<'a> {
    sample: &'a Sample,
    gamma: Gamma<'a>,
    /// The terms of Γ between groups, if they are correlated.
    shared: Option<SharedTotals>,
    /// The ratio of C to Γ.
    scale: f64,
}

/// A representation of Γ.
enum Gamma<'a> {
    Dense(Cow<'a, DMatrix<f64>>),
    /// The sum, with these signs, of the normal-theory Γ at each covariance matrix.
    Normal(Vec<(f64, DMatrix<f64>)>),
    /// The cross-products of the rows' influences, which are recomputed in each pass.
    Rows,
}

impl<'a> MomentCovariance<'a> {
    /// Creates C for complete continuous or for ordinal data. It is that of normal theory if `assumes_normality` or if
    /// the sample has no rows, and distribution-free otherwise.
    pub fn new(sample: &'a Sample, assumes_normality: bool) -> Option<Self> {
        let layout = sample.layout();
        let gamma = if assumes_normality || sample.rows().is_none() {
            Gamma::Normal(list_normal_terms(layout, &sample.moments().covariance)?)
        } else if layout.is_ordinal() || layout.moment_count() <= MAX_DENSE_MOMENTS || sample.design().is_some() {
            Gamma::Dense(Cow::Borrowed(sample.moment_covariance().ok()?))
        } else {
            Gamma::Rows
        };
        Some(Self { sample, gamma, shared: sample.shared_influence().cloned(), scale: (sample.n() as f64).recip() })
    }

    /// C for an explicit `gamma`, with its `shared` terms between groups.
    pub fn from_gamma(sample: &'a Sample, gamma: DMatrix<f64>, shared: Option<SharedTotals>) -> Self {
        Self { sample, gamma: Gamma::Dense(Cow::Owned(gamma)), shared, scale: (sample.n() as f64).recip() }
    }

    /// Creates C from the unbiased estimate of Γ (Browne, 1984). Requires at least 4 complete continuous rows.
    ///
    /// Conditioning on covariates is a linear map of the moments, so it applies to each term of the formula.
    pub fn from_unbiased_gamma(sample: &'a Sample) -> Option<Self> {
        let layout = sample.layout();
        let n = sample.n() as f64;
        if n < 4.0 {
            return None;
        }
        let terms = list_normal_terms(layout, &sample.row_moments()?.covariance)?;
        let covariances: Vec<f64> = layout
            .moments()
            .filter_map(|moment| match moment {
                Moment::Covariance(i, j) => Some(terms.iter().map(|(sign, matrix)| sign * matrix[(i, j)]).sum()),
                _ => None,
            })
            .collect();
        let mean_count = layout.moment_count() - covariances.len();
        let empirical_gamma = sample.moment_covariance().ok()?;
        let fourth_order_scale = n / ((n - 2.0) * (n - 3.0));
        let mut gamma = form_normal_gamma(layout, &terms, -fourth_order_scale)?;
        for index in 0..gamma.ncols() {
            let (mean_rows, covariance_rows) = column_mut(&mut gamma, index).split_at_mut(mean_count);
            let source = column(empirical_gamma, index);
            mean_rows.copy_from_slice(&source[..mean_count]);
            if let Some(position) = index.checked_sub(mean_count) {
                axpy(mean_rows, 2.0 / (n - 2.0), &source[..mean_count]);
                axpy(covariance_rows, fourth_order_scale * (n - 1.0), &source[mean_count..]);
                axpy(covariance_rows, fourth_order_scale * 2.0 * covariances[position] / (n - 1.0), &covariances);
            } else {
                axpy(covariance_rows, n / (n - 2.0), &source[mean_count..]);
            }
        }
        Some(Self::from_gamma(sample, gamma, None))
    }

    /// Divides Γ by `divisor` in place of n.
    pub fn with_divisor(self, divisor: f64) -> Self {
        Self { scale: divisor.recip(), ..self }
    }

    /// Returns the terms of C between groups, if they are correlated.
    pub(super) fn compute_shared_totals(&self) -> Option<SharedTotals> {
        self.shared.as_ref().map(|totals| totals.with_values(&totals.values * self.scale.sqrt()))
    }

    fn iterate_influence_blocks(&self) -> impl Iterator<Item = DMatrix<f64>> {
        split_rows(0..self.sample.n()).filter_map(|rows| self.sample.influence(rows))
    }

    /// Returns C × `x`.
    pub fn multiply(&self, x: &DMatrix<f64>) -> DMatrix<f64> {
        let scale = self.scale;
        match &self.gamma {
            Gamma::Dense(gamma) => multiply_sparse(gamma, x) * scale,
            Gamma::Normal(terms) => multiply_normal_gamma(self.sample.layout(), terms, x) * scale,
            Gamma::Rows => {
                let mut product = DMatrix::zeros(x.nrows(), x.ncols());
                for influence in self.iterate_influence_blocks() {
                    let mut projected = DMatrix::zeros(influence.nrows(), x.ncols());
                    multiply(&mut projected, 1.0, &influence, x, 0.0);
                    transposed_multiply(&mut product, scale / self.sample.n() as f64, &influence, &projected, 1.0);
                }
                product
            }
        }
    }

    /// Returns C as a dense matrix.
    pub fn to_matrix(&self) -> Option<DMatrix<f64>> {
        let scale = self.scale;
        match &self.gamma {
            Gamma::Dense(gamma) => Some(gamma.as_ref() * scale),
            Gamma::Normal(terms) => form_normal_gamma(self.sample.layout(), terms, scale),
            Gamma::Rows => Some(self.sample.moment_covariance().ok()? * scale),
        }
    }

    /// Returns the sampling variances of the standardised moments: the diagonal of DCDᵀ, where D is the Jacobian of
    /// `standardisation`.
    pub(super) fn compute_variances(&self, standardisation: &Standardisation) -> Vec<f64> {
        let scale = self.scale;
        match &self.gamma {
            Gamma::Dense(gamma) => standardisation.transform_diagonal(|a, b| scale * gamma[(a, b)]),
            Gamma::Normal(terms) => {
                let moments: Vec<Moment> = self.sample.layout().moments().collect();
                standardisation.transform_diagonal(|a, b| {
                    let (Moment::Covariance(i, j), Moment::Covariance(k, l)) = (moments[a], moments[b]) else {
                        return 0.0;
                    };
                    let entries = terms.iter().map(|(sign, s)| sign * (s[(i, k)] * s[(j, l)] + s[(i, l)] * s[(j, k)]));
                    scale * entries.sum::<f64>()
                })
            }
            Gamma::Rows => {
                let mut variances = vec![0.0; standardisation.residuals.len()];
                for influence in self.iterate_influence_blocks() {
                    let inner_product = |a, b| dot(column(&influence, a), column(&influence, b));
                    axpy(
                        &mut variances,
                        scale / self.sample.n() as f64,
                        &standardisation.transform_diagonal(inner_product),
                    );
                }
                variances
            }
        }
    }
}

/// Returns the terms of [`Gamma::Normal`]: `covariance`, minus the part that any fixed covariates explain.
fn list_normal_terms(layout: &Layout, covariance: &DMatrix<f64>) -> Option<Vec<(f64, DMatrix<f64>)>> {
    let mut terms = vec![(1.0, covariance.clone())];
    if let covariate_count @ 1.. = layout.fixed_covariates() {
        let covariate_rows = covariance.rows(covariance.nrows() - covariate_count, covariate_count);
        terms.push((-1.0, covariate_rows.tr_mul(&compute_covariate_slopes(covariance, covariate_count)?)));
    }
    Some(terms)
}

fn form_normal_gamma(layout: &Layout, terms: &[(f64, DMatrix<f64>)], scale: f64) -> Option<DMatrix<f64>> {
    let matrices = terms
        .iter()
        .map(|(sign, covariance_matrix)| normal_theory::form_gamma(layout, covariance_matrix) * (sign * scale));
    matrices.reduce(|sum, term| sum + term)
}

/// Returns Γx for the normal-theory Γ of `terms`.
fn multiply_normal_gamma(layout: &Layout, terms: &[(f64, DMatrix<f64>)], x: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(x.nrows(), x.ncols());
    let mut operator = KroneckerOperator::new(layout);
    let mut term_product = vec![0.0; x.nrows()];
    for index in 0..x.ncols() {
        for (sign, covariance) in terms {
            operator.apply_gamma(layout, covariance, column(x, index), &mut term_product);
            axpy(column_mut(&mut product, index), *sign, &term_product);
        }
    }
    product
}
