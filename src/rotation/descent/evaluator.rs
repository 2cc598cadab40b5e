//! The value and gradient of a rotation criterion as a function of the transformation W, for several starts at once.

use nalgebra::DMatrix;
use pulp::Simd;

use super::MAX_INFLATION;
use super::kernel::GeominKernel;
use super::lanes::{LaneMatrix, Lanes};
use crate::rotation::problem::RotationProblem;

/// The buffers of one evaluation.
pub(super) struct CriterionEvaluator<'a, S: Simd> {
    problem: &'a RotationProblem<'a>,
    /// The transpose of the unrotated loadings A, in every lane.
    unrotated: LaneMatrix<S>,
    loadings: LaneMatrix<S>,
    gradient: LaneMatrix<S>,
    mode: EvaluationMode<S>,
}

enum EvaluationMode<S: Simd> {
    Vectorised {
        kernel: GeominKernel,
        ratios: LaneMatrix<S>,
        means: Vec<Lanes<S>>,
    },
    /// The criterion's scalar `evaluate`, one lane at a time.
    ByLane {
        loadings: DMatrix<f64>,
        gradient: DMatrix<f64>,
    },
}

impl<'a, S: Simd> CriterionEvaluator<'a, S> {
    pub fn new(simd: S, problem: &'a RotationProblem<'a>) -> Self {
        let (item_count, factor_count) = problem.weighted.shape();
        let zeros = || LaneMatrix::filled(simd, item_count, factor_count, 0.0);
        let max_square = problem.weighted.amax().powi(2) * factor_count as f64 * MAX_INFLATION;
        let mode = match GeominKernel::from_criterion(problem.criterion())
            .filter(|kernel| kernel.is_safe(factor_count, max_square))
        {
            Some(kernel) => {
                EvaluationMode::Vectorised { kernel, ratios: zeros(), means: vec![Lanes::splat(simd, 0.0); item_count] }
            }
            None => EvaluationMode::ByLane {
                loadings: DMatrix::zeros(item_count, factor_count),
                gradient: DMatrix::zeros(item_count, factor_count),
            },
        };
        let mut unrotated = LaneMatrix::filled(simd, factor_count, item_count, 0.0);
        for (entry, &loading) in unrotated.entries.iter_mut().zip(problem.weighted.as_slice()) {
            *entry = Lanes::splat(simd, loading);
        }
        Self { problem, unrotated, loadings: zeros(), gradient: zeros(), mode }
    }

    /// Returns the value at Λ = AW, and sets `cross_product` to ΛᵀG, where G is the criterion's gradient. The results
    /// are unspecified in lanes that run no start.
    #[inline(always)]
    pub fn evaluate(
        &mut self,
        transformation: &LaneMatrix<S>,
        running: &[Option<usize>],
        cross_product: &mut LaneMatrix<S>,
    ) -> Lanes<S> {
        self.loadings.set_cross_product(&self.unrotated, transformation);
        let value = match &mut self.mode {
            EvaluationMode::Vectorised { kernel, ratios, means } => {
                kernel.evaluate(&self.loadings, &mut self.gradient, ratios, means)
            }
            EvaluationMode::ByLane { loadings, gradient } => {
                let (item_count, factor_count) = loadings.shape();
                let mut value = cross_product.entries[0].broadcast(0.0);
                for lane in (0..running.len()).filter(|&lane| running[lane].is_some()) {
                    for (factor, column) in loadings.as_mut_slice().chunks_exact_mut(item_count).enumerate() {
                        let entries = self.loadings.entries[factor..].iter().step_by(factor_count);
                        for (loading, entry) in column.iter_mut().zip(entries) {
                            *loading = entry.get(lane);
                        }
                    }
                    value.set(lane, self.problem.criterion().evaluate(loadings, gradient));
                    for (factor, column) in gradient.as_slice().chunks_exact(item_count).enumerate() {
                        let entries = self.gradient.entries[factor..].iter_mut().step_by(factor_count);
                        for (entry, &derivative) in entries.zip(column) {
                            entry.set(lane, derivative);
                        }
                    }
                }
                value
            }
        };
        cross_product.set_cross_product(&self.loadings, &self.gradient);
        value
    }

    /// Sets `out` to the reciprocal of an approximate second derivative in each entry of E, for the step from W to
    /// W(I + E) at the last evaluation. Overwrites the stored loadings.
    ///
    /// Eⱼₖ adds column j to column k, so that derivative is Σᵢ λᵢⱼ² hᵢₖ, with h the curvature in one loading.
    #[inline(always)]
    pub fn compute_preconditioner(&mut self, out: &mut LaneMatrix<S>) {
        let factor_count = out.columns;
        let zero = out.entries[0].broadcast(0.0);
        let offset = match &self.mode {
            EvaluationMode::Vectorised { kernel, .. } => kernel.epsilon(),
            EvaluationMode::ByLane { .. } => 0.1 * self.problem.mean_square,
        };
        for entry in &mut self.loadings.entries {
            *entry = entry.mul_add(*entry, zero + offset);
        }
        if let EvaluationMode::Vectorised { ratios, .. } = &self.mode {
            out.set_cross_product(&self.loadings, ratios);
        } else {
            self.gradient.entries.fill(zero + self.problem.curvature);
            out.set_cross_product(&self.loadings, &self.gradient);
        }
        if self.problem.orthogonal {
            for j in 0..factor_count {
                for k in 0..j {
                    let mean = (out[(j, k)] + out[(k, j)]) * 0.5;
                    out[(j, k)] = mean;
                    out[(k, j)] = mean;
                }
            }
        }
        for entry in &mut out.entries {
            *entry = entry.recip().select((zero + f64::MIN_POSITIVE).less_than(*entry), zero);
        }
    }
}
