//! The constraints on a transformation W: retraction of a step W(I + E) onto them, and projection of the gradient.

use pulp::Simd;

use super::lanes::{LaneMatrix, Lanes, add_scaled, dot};
use crate::rotation::problem::RotationProblem;

/// The trial transformation W of each start, with its factor correlations Φ = (WᵀW)⁻¹.
pub(super) struct TrialTransformation<S: Simd> {
    pub transformation: LaneMatrix<S>,
    correlations: LaneMatrix<S>,
    transposed: LaneMatrix<S>,
    row_buffer: Vec<Lanes<S>>,
    orthogonal: bool,
    general: Option<usize>,
}

impl<S: Simd> TrialTransformation<S> {
    pub fn new(simd: S, problem: &RotationProblem) -> Self {
        let factor_count = problem.factor_count();
        let square = LaneMatrix::filled(simd, factor_count, factor_count, 0.0);
        Self {
            row_buffer: square.entries[..factor_count].to_vec(),
            transformation: square.clone(),
            correlations: square.clone(),
            transposed: square,
            orthogonal: problem.orthogonal,
            general: problem.general,
        }
    }

    /// Sets the transformation to `from` × (I + `step`), retracted onto the constraints. Returns tr Φ⁻¹, the sum of the
    /// factors' variance inflation factors, which is unbounded as they become collinear.
    #[inline(always)]
    pub fn apply_step(&mut self, from: &LaneMatrix<S>, step: &LaneMatrix<S>) -> Lanes<S> {
        for j in 0..from.columns {
            for k in 0..from.columns {
                self.transposed[(k, j)] = from[(j, k)];
            }
        }
        self.transformation.set_cross_product(&self.transposed, step);
        self.transformation.add_scaled(self.row_buffer[0].broadcast(1.0), from);
        if self.orthogonal {
            self.orthonormalise();
        } else {
            self.correlations.set_cross_product(&self.transformation, &self.transformation);
            self.invert_correlations();
            if let Some(general) = self.general {
                self.decorrelate(general);
            }
            self.standardise();
        }
        self.transformation.dot(&self.transformation)
    }

    /// Converts `gradient` from C = ΛᵀG, where G is the criterion's gradient in the loadings Λ, to the gradient in the
    /// step E: Cⱼₖ − CⱼⱼΦⱼₖ, or the skew-symmetric part of C if orthogonal.
    #[inline(always)]
    pub fn project_gradient(&self, gradient: &mut LaneMatrix<S>) {
        for j in 0..gradient.columns {
            let diagonal = gradient[(j, j)];
            if self.orthogonal {
                for k in 0..j {
                    let skew = (gradient[(j, k)] - gradient[(k, j)]) * 0.5;
                    gradient[(j, k)] = skew;
                    gradient[(k, j)] = skew * -1.0;
                }
            } else {
                let row = j * gradient.columns..(j + 1) * gradient.columns;
                add_scaled(&mut gradient.entries[row.clone()], diagonal * -1.0, &self.correlations.entries[row]);
            }
            gradient[(j, j)] = diagonal.broadcast(0.0);
        }
    }

    /// An m × m scratch matrix, which the next step overwrites.
    #[inline(always)]
    pub fn scratch(&mut self) -> &mut LaneMatrix<S> {
        &mut self.transposed
    }

    /// Gram-Schmidt on the rows.
    #[inline(always)]
    fn orthonormalise(&mut self) {
        let size = self.row_buffer.len();
        for j in 0..size {
            let (row, later) = self.transformation.entries[j * size..].split_at_mut(size);
            let scale = dot(row, row).sqrt().recip();
            for entry in row.iter_mut() {
                *entry = *entry * scale;
            }
            for other in later.chunks_exact_mut(size) {
                add_scaled(other, dot(row, other) * -1.0, row);
            }
        }
    }

    /// Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
    #[inline(always)]
    fn invert_correlations(&mut self) {
        let size = self.row_buffer.len();
        let matrix = &mut self.correlations;
        for pivot in 0..size {
            let scale = matrix[(pivot, pivot)].recip();
            matrix[(pivot, pivot)] = scale.broadcast(1.0);
            for (scaled, entry) in self.row_buffer.iter_mut().zip(&mut matrix.entries[pivot * size..]) {
                *entry = *entry * scale;
                *scaled = *entry;
            }
            for j in 0..size {
                if j != pivot {
                    let factor = std::mem::replace(&mut matrix[(j, pivot)], scale.broadcast(0.0));
                    add_scaled(&mut matrix.entries[j * size..][..size], factor * -1.0, &self.row_buffer);
                }
            }
        }
    }

    /// Regresses the general factor out of the others, which changes only the general factor's loadings.
    #[inline(always)]
    fn decorrelate(&mut self, general: usize) {
        let size = self.row_buffer.len();
        let variance = self.correlations[(general, general)];
        for (slope, &covariance) in self.row_buffer.iter_mut().zip(&self.correlations.entries[general * size..]) {
            *slope = covariance / variance;
        }
        for j in 0..size {
            let row = j * size..(j + 1) * size;
            self.transformation[(j, general)] = dot(&self.transformation.entries[row.clone()], &self.row_buffer);
            let covariance = self.correlations[(j, general)];
            add_scaled(&mut self.correlations.entries[row], covariance * -1.0, &self.row_buffer);
        }
        self.correlations[(general, general)] = variance;
    }

    /// Rescales the factors to unit variance.
    #[inline(always)]
    fn standardise(&mut self) {
        let size = self.row_buffer.len();
        for k in 0..size {
            let standard_deviation = self.correlations[(k, k)].sqrt();
            self.row_buffer[k] = standard_deviation.recip();
            for j in 0..size {
                self.transformation[(j, k)] = self.transformation[(j, k)] * standard_deviation;
            }
        }
        for (j, &row_scale) in self.row_buffer.iter().enumerate() {
            for (entry, &scale) in self.correlations.entries[j * size..].iter_mut().zip(&self.row_buffer) {
                *entry = *entry * scale * row_scale;
            }
        }
    }
}
