//! The sampler of one population group, which draws rows or moments into reusable buffers.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{ChiSquared, StandardNormal};

use super::group::PopulationGroup;
use super::pattern::PatternMatrices;
use crate::base::error::{Error, Result, SimulationError};
use crate::base::rng::ReplicationRng;
use crate::moments::Moments;
use crate::numeric::linalg::{View, ViewMut, axpy, cholesky, multiply, multiply_transposed, symmetric_product};
use crate::simulation::fleishman::FleishmanCubic;
use crate::simulation::margin::Margin;
use crate::simulation::missing::MissingRule;
use crate::simulation::validation::create_not_definite_error;

/// Rows are drawn this many at a time, which keeps their normal values in cache.
const BLOCK_ROWS: usize = 64;
/// Triangular matrices are multiplied in strips of this many columns, to skip most of their zeros.
const STRIP_WIDTH: usize = 16;

/// The generator of one sample, seeded from the replication's ChaCha generator. It is portable too, and twice as fast.
type SampleRng = Xoshiro256PlusPlus;

/// Draws samples of one group. A sample depends only on the generator passed in, never on earlier draws.
#[derive(Debug, Clone)]
pub(crate) struct PopulationSampler {
    names: Arc<[String]>,
    margins: Vec<Margin>,
    missing: Vec<MissingRule<usize>>,
    pattern: Option<PatternMatrices>,
    is_complete_normal: bool,
    /// Whether any item has skewness or kurtosis.
    is_non_normal: bool,
    means: DVector<f64>,
    covariance: DMatrix<f64>,
    /// The Cholesky factor of the underlying normal variables, which have the items' variances.
    factor: DMatrix<f64>,
    /// The triangular matrix of Bartlett's decomposition, and `factor` times it. Both stay zero above the diagonal.
    /// Like `drawn`, they are empty until a matrix is drawn, since many samplers are only cloned or draw only rows.
    triangle: DMatrix<f64>,
    root: DMatrix<f64>,
    normals: DMatrix<f64>,
    ranking: Vec<(f64, usize)>,
    drawn: Moments,
}

impl PopulationSampler {
    pub fn new(group: &PopulationGroup) -> Result<Self> {
        let p = group.names.len();
        let mut sampler = Self {
            names: group.names.clone(),
            margins: group.margins.clone(),
            missing: group.missing.clone(),
            pattern: group.pattern.as_deref().cloned(),
            is_complete_normal: group.is_complete_normal(),
            is_non_normal: group.margins.iter().any(|margin| margin.shape != FleishmanCubic::NORMAL),
            means: group.means().clone(),
            covariance: group.covariance().clone(),
            factor: DMatrix::zeros(p, p),
            triangle: DMatrix::default(),
            root: DMatrix::default(),
            normals: DMatrix::zeros(BLOCK_ROWS, p),
            ranking: Vec::new(),
            drawn: Moments { means: DVector::zeros(p), ..Moments::from_covariance(DMatrix::default()) },
        };
        sampler.update_cholesky_factor()?;
        Ok(sampler)
    }

    /// The covariance matrix that the last sample came from.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.covariance
    }

    /// The loadings that the last sample came from, if each sample has its own.
    pub fn redrawn_loadings(&self) -> Option<&DMatrix<f64>> {
        self.pattern.as_ref().map(|pattern| &pattern.loadings)
    }

    /// Replaces the covariance matrix by one of the same size. After an error, it must be set again before drawing.
    pub fn set_covariance(&mut self, covariance: &DMatrix<f64>) -> Result<()> {
        self.pattern = None;
        self.covariance.copy_from(covariance);
        self.update_cholesky_factor()
    }

    /// Draws the means and the covariance matrix, with divisor `n` − 1, of `n` complete normal rows, without the rows.
    ///
    /// The matrix is LAAᵀLᵀ/(n − 1), where A is triangular with χ on its diagonal and normal values below (Bartlett,
    /// 1933). Where n − 1 is less than the number of items, A has only that many columns, and the matrix is singular.
    pub fn draw_moments(&mut self, n: usize, replication_rng: &mut ReplicationRng) -> Result<&Moments> {
        if n < 2 || !self.is_complete_normal {
            return Err(Error::argument("sample", "only two or more complete normal rows can be drawn as a matrix"));
        }
        let mut rng = self.begin_sample(replication_rng)?;
        let p = self.names.len();
        if self.triangle.is_empty() {
            self.triangle = DMatrix::zeros(p, p);
            self.root = DMatrix::zeros(p, p);
            self.drawn.covariance = DMatrix::zeros(p, p);
        }
        for (j, column) in self.triangle.as_mut_slice().chunks_exact_mut(p).enumerate() {
            match ChiSquared::new((n - 1).saturating_sub(j) as f64) {
                Ok(chi_square) => {
                    column[j] = f64::sqrt(rng.sample(chi_square));
                    fill_normal(&mut column[j + 1..], &mut rng);
                }
                Err(_) => column.fill(0.0),
            }
        }
        for j in (0..p).step_by(STRIP_WIDTH) {
            let remaining = p - j;
            let width = STRIP_WIDTH.min(p - j);
            let factor = View::from(&self.factor);
            let triangle = View::from(&self.triangle);
            let strip = ViewMut::from(&mut self.root).block(j, j, remaining, width);
            multiply(strip, 1.0, factor.block(j, j, remaining, remaining), triangle.block(j, j, remaining, width), 0.0);
        }
        symmetric_product(&mut self.drawn.covariance, 1.0 / (n - 1) as f64, &self.root, &self.root, 0.0);

        self.drawn.means.copy_from(&self.means);
        let standard_error = (n as f64).sqrt().recip();
        for column in self.factor.as_slice().chunks_exact(p) {
            axpy(self.drawn.means.as_mut_slice(), standard_error * rng.sample::<f64, _>(StandardNormal), column);
        }
        Ok(&self.drawn)
    }

    /// Fills `rows`, which has a column for each item. A missing value is NaN.
    ///
    /// It allocates only when values are deleted at random from a sample that is larger than any before.
    pub fn draw_rows(&mut self, rows: &mut DMatrix<f64>, replication_rng: &mut ReplicationRng) -> Result<()> {
        let mut rng = self.begin_sample(replication_rng)?;
        let (n, p) = rows.shape();
        for first in (0..n).step_by(BLOCK_ROWS) {
            let block_row_count = BLOCK_ROWS.min(n - first);
            let normals = &mut self.normals.as_mut_slice()[..block_row_count * p];
            fill_normal(normals, &mut rng);
            let block = ViewMut::from(&mut *rows).block(first, 0, block_row_count, p);
            multiply_transposed(block, 1.0, View::new(normals, block_row_count, p, block_row_count), &self.factor, 0.0);
        }
        for (i, values) in rows.as_mut_slice().chunks_exact_mut(n.max(1)).enumerate() {
            self.margins[i].apply(values, self.means[i], self.covariance[(i, i)].sqrt());
        }
        for rule in &self.missing {
            rule.apply(rows, &mut self.ranking, &mut rng);
        }
        Ok(())
    }

    /// Seeds and returns the generator of one sample, and draws that sample's minor loadings.
    fn begin_sample(&mut self, replication_rng: &mut ReplicationRng) -> Result<SampleRng> {
        let mut rng = SampleRng::from_rng(replication_rng);
        if let Some(pattern) = &mut self.pattern {
            pattern.draw_minor_loadings(&mut rng);
            pattern.write_covariance(&self.names, &mut self.covariance)?;
            self.update_cholesky_factor()?;
        }
        Ok(rng)
    }

    fn update_cholesky_factor(&mut self) -> Result<()> {
        self.write_normal_covariance()?;
        let Err(pivot) = cholesky(&mut self.factor) else { return Ok(()) };
        self.write_normal_covariance()?;
        let standard_deviations = self.factor.diagonal().map(f64::sqrt);
        let correlations =
            self.factor.map_with_location(|i, j, value| value / standard_deviations[i] / standard_deviations[j]);
        let matrix = if self.is_non_normal {
            "the correlation matrix that this skewness and kurtosis require"
        } else {
            "the population's covariance matrix"
        };
        Err(create_not_definite_error(matrix, &correlations, pivot, &self.names))
    }

    /// Writes the covariances of the normal variables to the lower triangle of `factor`.
    fn write_normal_covariance(&mut self) -> Result<()> {
        self.factor.as_mut_slice().copy_from_slice(self.covariance.as_slice());
        if !self.is_non_normal {
            return Ok(());
        }
        let p = self.names.len();
        for (i, j) in (0..p).flat_map(|j| (j + 1..p).map(move |i| (i, j))) {
            let scale = self.covariance[(i, i)].sqrt() * self.covariance[(j, j)].sqrt();
            let correlation = self.covariance[(i, j)] / scale;
            let Some(intermediate_correlation) =
                self.margins[i].shape.solve_intermediate_correlation(self.margins[j].shape, correlation)
            else {
                let first = self.names[j].clone();
                let second = self.names[i].clone();
                return Err(SimulationError::ImpossibleCorrelation { first, second, correlation }.into());
            };
            self.factor[(i, j)] = intermediate_correlation * scale;
        }
        Ok(())
    }
}

fn fill_normal(values: &mut [f64], rng: &mut SampleRng) {
    // A local copy lets the generator's state stay in registers.
    let mut local_rng = rng.clone();
    for value in values.iter_mut() {
        *value = local_rng.sample(StandardNormal);
    }
    *rng = local_rng;
}
