//! Data augmentation (Tanner and Wong, 1987) for the multivariate probit model with an unrestricted covariance matrix.
//!
//! A sweep draws each item's latent responses given the others, then the slopes and the covariance matrix given the
//! latent responses. The location and scale of an ordinal item are left free in that step and normalised afterwards,
//! which speeds up the mixing (Liu and Wu, 1999).

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{ChiSquared, StandardNormal};

use super::item_state::{ConditionalNormal, ItemKind, ItemState};
use crate::data::sample::ordinal::factor_approximation::FactorApproximation;
use crate::data::sample::to_correlations;
use crate::numeric::linalg::{cholesky, gram, multiply, symmetric_product};
use crate::numeric::matrix::{Precision, column, column_mut};

/// Iterations by which the shrinkage target follows the covariance matrix in each sweep.
const TARGET_ITERATIONS: usize = 3;
/// The relative ridge that makes a scatter matrix of fewer rows than items factorisable.
const SCATTER_RIDGE: f64 = 1e-8;
/// The fractions of the distance to their approximations by which uninformative pairs are moved, tried in order until
/// the matrix is positive definite.
const FILL_WEIGHTS: [f64; 4] = [1.0, 0.5, 0.1, 0.0];

pub(super) struct GibbsChain {
    pub(super) items: Vec<ItemState>,
    /// The items' latent responses, then the predictors: the constant and the covariates, with XᵀX = nI.
    pub(super) variables: DMatrix<f64>,
    /// The residual covariance matrix of the latent responses, and its inverse.
    pub(super) covariance: DMatrix<f64>,
    precision: DMatrix<f64>,
    /// A row for each predictor and a column for each item.
    slopes: DMatrix<f64>,
    /// The factor model toward which each drawn correlation matrix is shrunk.
    target: FactorApproximation,
    rng: Xoshiro256PlusPlus,
}

impl GibbsChain {
    /// The columns of `codes` are the items, which have `threshold_counts`, then the covariates. `target` is also the
    /// initial correlation matrix.
    pub(super) fn new(
        codes: &DMatrix<f64>,
        threshold_counts: &[usize],
        target: FactorApproximation,
        rng: Xoshiro256PlusPlus,
    ) -> Self {
        let item_count = threshold_counts.len();
        let mut variables = DMatrix::zeros(codes.nrows(), codes.ncols() + 1);
        let create_item = |(j, &count)| ItemState::new(column(codes, j), count, column_mut(&mut variables, j));
        let items = threshold_counts.iter().enumerate().map(create_item).collect();
        write_orthogonal_predictors(codes, item_count, &mut variables);
        let identity = DMatrix::identity(item_count, item_count);
        let covariance = target.shrink(&identity, 1.0);
        let precision = Precision::from_covariance(&covariance).map_or(identity, |precision| precision.matrix);
        let slopes = DMatrix::zeros(variables.ncols() - item_count, item_count);
        Self { items, variables, covariance, precision, slopes, target, rng }
    }

    /// Draws each item's latent responses, and before that its thresholds if `draws_thresholds`.
    pub(super) fn draw_items(&mut self, draws_thresholds: bool) {
        let item_count = self.items.len();
        let mut coefficients = DVector::zeros(self.variables.ncols());
        let mut means = DVector::zeros(self.variables.nrows());
        for (j, item) in self.items.iter_mut().enumerate() {
            if item.missing_rows.is_empty() && matches!(item.kind, ItemKind::Continuous { .. }) {
                continue;
            }
            let variance = self.precision[(j, j)].recip();
            let weights = self.precision.column(j) * variance;
            coefficients.rows_mut(0, item_count).copy_from(&-&weights);
            coefficients[j] = 0.0;
            coefficients.rows_mut(item_count, self.slopes.nrows()).copy_from(&(&self.slopes * weights));
            multiply(&mut means, 1.0, &self.variables, &coefficients, 0.0);

            let conditional = ConditionalNormal { means: means.as_slice(), deviation: variance.sqrt() };
            if draws_thresholds {
                item.draw_thresholds(conditional, &mut self.rng);
            }
            item.draw_latent_responses(conditional, column_mut(&mut self.variables, j), &mut self.rng);
        }
    }

    /// Draws the covariance matrix and the slopes. They keep their values if the draw is not positive definite.
    pub(super) fn draw_parameters(&mut self) {
        let (row_count, column_count) = self.variables.shape();
        let item_count = self.items.len();
        let predictor_count = column_count - item_count;
        let mut products = DMatrix::zeros(column_count, column_count);
        gram(&mut products, (row_count as f64).recip(), &self.variables, 0.0);
        let slopes = products.view((item_count, 0), (predictor_count, item_count)).into_owned();
        let mut scatter = products.view((0, 0), (item_count, item_count)).into_owned();
        gram(&mut scatter, -1.0, &slopes, 1.0);

        let degrees_of_freedom = row_count.saturating_sub(predictor_count).max(1);
        scatter *= row_count as f64 / degrees_of_freedom as f64;
        let Some(drawn_covariance) = self.draw_wishart(scatter, degrees_of_freedom) else { return };
        let Some((mut root, precision)) = self.regularise(&to_correlations(&drawn_covariance)) else { return };
        let standard_deviations = drawn_covariance.map_diagonal(f64::sqrt);
        let noise = DMatrix::from_fn(item_count, predictor_count, |_, _| self.rng.sample::<f64, _>(StandardNormal));
        let noise = &root * noise / (row_count as f64).sqrt();
        self.slopes = slopes.map_with_location(|k, j, slope| slope + standard_deviations[j] * noise[(j, k)]);

        // The standard deviation that each latent response has from here on: 1 for an ordinal item.
        let mut scales = standard_deviations.clone();
        for (j, item) in self.items.iter_mut().enumerate() {
            if let ItemKind::Ordinal { thresholds, .. } = &mut item.kind {
                let factor = standard_deviations[j].recip();
                for values in [thresholds, column_mut(&mut self.variables, j), column_mut(&mut self.slopes, j)] {
                    for value in values {
                        *value *= factor;
                    }
                }
                scales[j] = 1.0;
            }
            root.row_mut(j).scale_mut(scales[j]);
        }
        symmetric_product(&mut self.covariance, 1.0, &root, &root, 0.0);
        self.precision = precision.map_with_location(|i, j, entry| entry / (scales[i] * scales[j]));
    }

    /// A Wishart matrix with expectation `mean`, by Bartlett's decomposition. To first order it varies as the
    /// posterior does, and unlike that it exists with fewer degrees of freedom than items.
    fn draw_wishart(&mut self, mut mean: DMatrix<f64>, degrees_of_freedom: usize) -> Option<DMatrix<f64>> {
        let size = mean.nrows();
        mean.set_diagonal(&(mean.diagonal() * (1.0 + SCATTER_RIDGE)));
        cholesky(&mut mean).ok()?;
        let mut bartlett_factor = DMatrix::zeros(size, size);
        for j in 0..size.min(degrees_of_freedom) {
            let entries = &mut column_mut(&mut bartlett_factor, j)[j..];
            entries[0] = self.rng.sample(ChiSquared::new((degrees_of_freedom - j) as f64).ok()?).sqrt();
            entries[1..].fill_with(|| self.rng.sample(StandardNormal));
        }
        let mut root = DMatrix::zeros(size, size);
        multiply(&mut root, 1.0, &mean, &bartlett_factor, 0.0);
        symmetric_product(&mut bartlett_factor, (degrees_of_freedom as f64).recip(), &root, &root, 0.0);
        Some(bartlett_factor)
    }

    /// Shrinks `correlations` toward its own factor approximation with the weight p/(n + p), which keeps it away from
    /// singularity and leaves the dominant correlations unbiased. Returns the Cholesky factor and the inverse.
    fn regularise(&mut self, correlations: &DMatrix<f64>) -> Option<(DMatrix<f64>, DMatrix<f64>)> {
        let item_count = self.items.len() as f64;
        self.target.refit(correlations, TARGET_ITERATIONS);
        let shrunk = self.target.shrink(correlations, item_count / (self.variables.nrows() as f64 + item_count));
        FILL_WEIGHTS.into_iter().find_map(|weight| {
            let mut matrix = shrunk.clone();
            self.target.fill_excluded_pairs(&mut matrix, weight);
            let precision = Precision::from_covariance(&matrix).ok()?.matrix;
            cholesky(&mut matrix).ok()?;
            Some((matrix, precision))
        })
    }
}

/// Writes the constant and the covariates of `codes`, orthogonalised by Gram-Schmidt, after the items in `variables`.
fn write_orthogonal_predictors(codes: &DMatrix<f64>, item_count: usize, variables: &mut DMatrix<f64>) {
    let row_count = codes.nrows() as f64;
    variables.fill_column(item_count, 1.0);
    for source in item_count..codes.ncols() {
        let mut predictor = codes.column(source).into_owned();
        // The second pass removes the rounding error that a distant origin leaves in the first.
        for earlier in (item_count..=source).chain(item_count..=source) {
            let earlier = variables.column(earlier);
            predictor.axpy(-predictor.dot(&earlier) / row_count, &earlier, 1.0);
        }
        variables.set_column(source + 1, &(predictor.normalize() * row_count.sqrt()));
    }
}
