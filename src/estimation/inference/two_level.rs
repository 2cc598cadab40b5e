//! Inference for a two-level fit: the observed information, the sandwich of the clusters' scores, and the tests of the
//! baseline and of each level (Ryu and West, 2009).

use std::sync::Arc;

use nalgebra::DMatrix;

use super::{Bread, ThetaCovariance, compute_cross_product, compute_jacobian, compute_scaling};
use crate::base::error::Infeasible;
use crate::data::sample::Sample;
use crate::estimation::{Discrepancy, Fitter, OptimizerOptions};
use crate::model::{LevelModel, RamModel, ReferenceModel, TwoLevelSolution};
use crate::moments::{ClusterLevel, LevelTest, Moments, Scaling, Test};
use crate::numeric::linalg::gram;
use crate::numeric::matrix::column_mut;

/// The number of clusters whose scores are multiplied at a time.
const SCORE_BLOCK_LENGTH: usize = 120;
/// A reference model starts beside its minimum, so it gets no further starts.
const REFERENCE_OPTIONS: OptimizerOptions = OptimizerOptions {
    tolerance: 1e-11,
    max_iterations: 200,
    attempts: 0,
    attempts_if_improper: 0,
    exploratory_starts: 1,
    seed: 0,
};

/// The inference for one set of two-level samples.
pub(crate) struct TwoLevelInference<'a> {
    discrepancy: &'a mut Discrepancy,
    samples: &'a [Sample],
    is_robust: bool,
    /// tr(A⁻¹B) of the saturated model, if the inference is robust and that model has an interior maximum.
    saturated_trace: Option<f64>,
}

impl<'a> TwoLevelInference<'a> {
    /// `discrepancy` is bound to `samples`, and `solution` is a model of them.
    pub fn new(discrepancy: &'a mut Discrepancy, solution: &TwoLevelSolution<'a>, is_robust: bool) -> Self {
        let mut inference = Self { is_robust, ..Self::from_samples(discrepancy, solution.samples) };
        if is_robust && !inference.is_restricted() {
            let mut reference = solution.build_reference([LevelModel::Saturated; 2]);
            reference.move_to_sample_moments(solution.samples);
            let mut fitter = inference.create_fitter(reference);
            inference.saturated_trace = inference.compute_trace(&mut fitter);
        }
        inference
    }

    /// The normal-theory inference for `samples`, which `discrepancy` is bound to.
    pub fn from_samples(discrepancy: &'a mut Discrepancy, samples: &'a [Sample]) -> Self {
        Self { discrepancy, samples, is_robust: false, saturated_trace: None }
    }

    fn is_restricted(&self) -> bool {
        self.samples.iter().filter_map(Sample::two_level).any(|data| data.is_restricted)
    }

    fn count_moments(&self) -> usize {
        self.samples.iter().map(|sample| sample.layout().tested_count()).sum()
    }

    /// Writes the scaling of the converged `fitter` to `test`, and returns the covariance matrix of its estimates if
    /// `compute_covariance`.
    pub fn apply(&mut self, fitter: &mut Fitter, test: &mut Test, compute_covariance: bool) -> Option<ThetaCovariance> {
        if !self.is_robust && !compute_covariance {
            return None;
        }
        let all_indices = (0..fitter.theta.len()).collect();
        let covariance = self.estimate_covariance(fitter, test).unwrap_or(Err(all_indices));
        compute_covariance.then_some(covariance)
    }

    fn estimate_covariance(&mut self, fitter: &mut Fitter, test: &mut Test) -> Result<ThetaCovariance, Infeasible> {
        let Bread { inverse: mut covariance, undetermined } = self.compute_bread(fitter)?;
        if self.is_robust {
            let meat = self.compute_score_products(fitter)?;
            let partition = fitter.information.partition();
            let trace = undetermined.is_none().then(|| covariance.compute_product_trace(partition, &meat));
            test.scaling = self.compute_test_scaling(trace, test.df);
            covariance = covariance.compute_sandwich(partition, &meat);
        }
        covariance.scale(self.discrepancy.total_multiplier().recip());
        Ok(undetermined.map_or(Ok(covariance), Err))
    }

    fn compute_bread(&mut self, fitter: &mut Fitter) -> Result<Bread, Infeasible> {
        Bread::invert_in_place(fitter, |Fitter { information, model, theta, .. }| {
            information.compute_observed(model.as_mut(), self.discrepancy, self.samples, theta)
        })
    }

    /// Returns tr(A⁻¹B) at the fitter's theta, unless the observed information A is not positive definite.
    pub fn compute_trace(&mut self, fitter: &mut Fitter) -> Option<f64> {
        fitter.compute_mean_discrepancy(self.discrepancy, self.samples).ok()?;
        let bread = self.compute_bread(fitter).ok().filter(|bread| bread.undetermined.is_none())?;
        let meat = self.compute_score_products(fitter).ok()?;
        Some(bread.inverse.compute_product_trace(fitter.information.partition(), &meat))
    }

    /// Returns, for each group, the cross-product of its clusters' scores over the number of rows in all groups.
    fn compute_score_products(&self, fitter: &mut Fitter) -> Result<Vec<DMatrix<f64>>, Infeasible> {
        let scale = self.discrepancy.total_multiplier().recip();
        let groups = self.samples.iter().enumerate().map(|(group, sample)| {
            let data = sample.two_level().ok_or(Infeasible)?;
            let layout = sample.layout();
            let jacobian = compute_jacobian(fitter, group)?;
            let mut products = DMatrix::zeros(jacobian.ncols(), jacobian.ncols());
            let mut add_block = |block: &DMatrix<f64>| {
                gram(&mut products, scale, &compute_cross_product(1.0, &jacobian, block).transpose(), 1.0);
            };
            let mut block = DMatrix::zeros(jacobian.nrows(), SCORE_BLOCK_LENGTH);
            let mut count = 0;
            let mut score = Moments::zeros(layout);
            data.visit_cluster_gradients(&data.columns.gather(&fitter.implied[group]), |gradient| {
                if count == SCORE_BLOCK_LENGTH {
                    add_block(&block);
                    count = 0;
                }
                data.columns.scatter(gradient, -0.5, &mut score);
                layout.flatten_gradient(&score, column_mut(&mut block, count));
                count += 1;
            })?;
            add_block(&block.columns(0, count).into_owned());
            Ok(products)
        });
        groups.collect()
    }

    /// Returns the scaling of Yuan and Bentler (2000). If that is undefined or not positive, the mean factor of the
    /// saturated model, or else of the fitted model, replaces it.
    fn compute_test_scaling(&self, model_trace: Option<f64>, df: usize) -> Option<Scaling> {
        if df == 0 {
            return None;
        }
        let difference = self.saturated_trace.zip(model_trace).map(|(saturated, model)| saturated - model);
        difference.and_then(|difference| compute_scaling(difference, None, df)).or_else(|| {
            let scaling = match self.saturated_trace {
                Some(trace) => compute_scaling(trace, None, self.count_moments()),
                None => compute_scaling(model_trace?, None, self.count_moments() - df),
            };
            Some(Scaling { is_fallback: true, ..scaling? })
        })
    }

    /// Returns the test of the model with uncorrelated variables at both levels.
    pub fn test_baseline(&mut self, solution: &TwoLevelSolution) -> Option<Test> {
        self.test_reference(solution, [LevelModel::Uncorrelated; 2])
    }

    /// Returns the tests of the model and of the baseline at `level`, with the other level saturated.
    pub fn test_level(&mut self, solution: &TwoLevelSolution, level: ClusterLevel) -> Option<LevelTest> {
        let mut test_beside_saturated = |model: LevelModel| match level {
            ClusterLevel::Within => self.test_reference(solution, [model, LevelModel::Saturated]),
            ClusterLevel::Between => self.test_reference(solution, [LevelModel::Saturated, model]),
        };
        let test = test_beside_saturated(LevelModel::Fitted)?;
        Some(LevelTest { test, baseline: test_beside_saturated(LevelModel::Uncorrelated) })
    }

    /// Fits a reference model. A saturated level 2 that has no interior maximum is fixed at the saturated estimates.
    fn test_reference(&mut self, solution: &TwoLevelSolution, models: [LevelModel; 2]) -> Option<Test> {
        let reference = solution.build_reference(models);
        let parameter_count = reference.start.len() - reference.table.rotational_redundancy();
        let df = self.count_moments().checked_sub(parameter_count)?;
        let is_between_saturated = models[1] == LevelModel::Saturated;
        let free = if is_between_saturated && self.is_restricted() { None } else { self.fit_reference(reference) };
        let is_fixed = free.is_none();
        let mut fitter = match free {
            None if is_between_saturated => {
                self.fit_reference(solution.build_reference([models[0], LevelModel::FixedAtSaturated]))?
            }
            fitter => fitter?,
        };
        let statistic = self.discrepancy.compute_statistic(&fitter.discrepancies);
        let mut test = Test::new(if df == 0 && statistic < 1e-4 { 0.0 } else { statistic }, df);
        if self.is_robust && df > 0 {
            let trace = self.compute_trace(&mut fitter);
            test.scaling = if is_fixed {
                let scaling = trace.and_then(|trace| compute_scaling(trace, None, fitter.theta.len()));
                scaling.map(|scaling| Scaling { is_fallback: true, ..scaling })
            } else {
                self.compute_test_scaling(trace, df)
            };
        }
        Some(test)
    }

    fn create_fitter(&self, reference: ReferenceModel) -> Fitter {
        let mut fitter = Fitter::new(Box::new(RamModel::new(Arc::new(reference.table))));
        fitter.model.bind(self.samples);
        fitter.theta = reference.start;
        fitter
    }

    /// Returns the fitter at the minimum, if it converges.
    fn fit_reference(&mut self, reference: ReferenceModel) -> Option<Fitter> {
        let mut fitter = self.create_fitter(reference);
        fitter.warm_start = Some(Arc::new(fitter.create_warm_start(self.discrepancy, self.samples)?));
        fitter.fit(self.discrepancy, self.samples, REFERENCE_OPTIONS).ok()?.converged.then_some(fitter)
    }
}
