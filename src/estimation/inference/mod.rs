//! The covariance of the estimates, and the corrections that make a test statistic valid.
//!
//! Throughout, Δ is the Jacobian of the moments, W the estimator's weight, Γ the covariance of the sample
//! moments and H = ΔᵀWΔ the information. Sums over groups use the groups' weights in the mean discrepancy.

mod between_groups;
mod casewise;
mod corrected;
mod dyad_scores;
mod moment_based;
mod normal_theory;
pub(crate) mod residuals;
mod score;
mod studentised;
mod two_level;

use std::borrow::Cow;

use nalgebra::DMatrix;

use crate::base::error::{Error, Infeasible, Result};
use crate::base::limits;
use crate::data::sample::{Sample, ScoreProducts};
use crate::estimation::{Discrepancy, Fitter, Information};
use crate::moments::{Scaling, Test};
use crate::numeric::arrow::BlockInverse;
pub(crate) use between_groups::ScoreCovariance;
use casewise::SaturatedModel;
pub(crate) use corrected::compute_normal_discrepancy;
pub(crate) use score::{FreedParameter, ScoreTest, ScoreTester};
pub(crate) use studentised::{
    MAX_IGNORED_MISSING, compute_cluster_statistic, compute_studentised_statistic, estimate_scaling_from_rows,
};
pub(crate) use two_level::TwoLevelInference;

/// The form of the covariance of the estimates and of the test's correction. It is chosen independently of the estimator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Correction {
    /// The inverse information, and the unscaled T.
    None,
    /// The sandwich with Γ, and T scaled to have the mean of a chi-square (Satorra and Bentler, 1994).
    Mean,
    /// The same sandwich, and T scaled and shifted to match the mean and variance (Asparouhov and Muthén, 2010).
    MeanAndVariance,
    /// The sandwich with casewise scores, and the scaling of Yuan and Bentler (2000).
    Casewise,
}

impl Correction {
    /// Whether it requires raw data. A covariance matrix provides only the normal-theory Γ, which corrects nothing.
    pub fn needs_rows(self) -> bool {
        matches!(self, Self::Mean | Self::Casewise)
    }

    /// Returns each group's Γ if this correction uses it, and otherwise an empty vector.
    fn collect_gammas(self, samples: &[Sample]) -> Result<Vec<Cow<'_, DMatrix<f64>>>> {
        match self {
            Self::Mean | Self::MeanAndVariance => samples.iter().map(get_gamma).collect(),
            Self::None | Self::Casewise => Ok(Vec::new()),
        }
    }
}

/// The covariance matrix of theta, or the indices of the parameters that the data do not determine.
pub(crate) type ThetaCovariance = Result<BlockInverse, Vec<usize>>;

/// The inputs of the corrections that depend only on the samples, so that a model and its baseline share them.
pub(crate) struct Inference<'a> {
    correction: Correction,
    samples: &'a [Sample],
    /// Each group's Γ, if the correction uses it.
    gammas: Vec<Cow<'a, DMatrix<f64>>>,
    /// Each group's saturated model, if the data are incomplete or the correction is casewise.
    saturated: Option<Vec<SaturatedModel>>,
}

/// The inverse information per case. If the information is singular it is a damped inverse, which is valid in traces.
pub(crate) struct Bread {
    pub inverse: BlockInverse,
    /// The indices of the undetermined parameters, if the information is singular.
    pub undetermined: Option<Vec<usize>>,
}

impl Bread {
    /// Inverts the sum of `blocks`, or else the fitter's information, without the parameters that are on a bound.
    pub fn new(fitter: &mut Fitter, blocks: Option<&[DMatrix<f64>]>) -> Result<Self, Infeasible> {
        let active_set = fitter.find_active_set();
        let anchors = fitter.find_anchors();
        let mut factor = fitter.information.create_factor();
        let blocks = blocks.unwrap_or(fitter.information.blocks());
        // Unlike `all`, the fold does not branch, so it is vectorised.
        if !blocks.iter().all(|block| block.as_slice().iter().fold(true, |finite, value| finite & value.is_finite())) {
            return Err(Infeasible);
        }
        let undetermined = factor.factor_definite(blocks, &active_set, &anchors).err();
        if undetermined.is_some() && !factor.factor_damped(blocks, &active_set, &anchors, 1e-9) {
            return Err(Infeasible);
        }
        Ok(Self { inverse: factor.into_inverse(), undetermined })
    }

    /// Inverts, in place, the information that `compute` stores in the fitter. A singular matrix is computed again,
    /// since the failed factorisation has overwritten it.
    fn invert_in_place(
        fitter: &mut Fitter,
        mut compute: impl FnMut(&mut Fitter) -> Result<(), Infeasible>,
    ) -> Result<Self, Infeasible> {
        compute(fitter)?;
        let active_set = fitter.find_active_set();
        let anchors = fitter.find_anchors();
        let blocks = fitter.information.take_blocks();
        match fitter.information.create_factor().factor_in_place(blocks, &active_set, &anchors) {
            Some(factor) => Ok(Self { inverse: factor.into_inverse(), undetermined: None }),
            None => compute(fitter).and_then(|()| Self::new(fitter, None)),
        }
    }
}

impl<'a> Inference<'a> {
    /// Under `Correction::None`, incomplete data get a corrected statistic only if `corrects_incomplete` is set.
    pub fn new(
        correction: Correction,
        discrepancy: &mut Discrepancy,
        samples: &'a [Sample],
        corrects_incomplete: bool,
    ) -> Result<Self> {
        let mut inference = Self { correction, samples, gammas: correction.collect_gammas(samples)?, saturated: None };
        if uses_observed_information(correction, discrepancy, samples)
            && (corrects_incomplete || correction != Correction::None)
        {
            inference.saturated = casewise::estimate_saturated(discrepancy, samples);
        }
        Ok(inference)
    }

    /// Whether a test has corrections in addition to T and its df.
    pub fn corrects_tests(&self) -> bool {
        self.correction != Correction::None || self.saturated.is_some()
    }

    /// Writes the corrections of a converged fit to `test`, and returns the estimates' covariance if `compute_covariance`.
    pub fn apply(
        &self,
        fitter: &mut Fitter,
        discrepancy: &mut Discrepancy,
        test: &mut Test,
        compute_covariance: bool,
    ) -> Option<ThetaCovariance> {
        let mut covariance = None;
        if compute_covariance || self.correction != Correction::None {
            let all_indices = (0..fitter.theta.len()).collect();
            covariance = self
                .estimate_covariance(fitter, discrepancy, test, compute_covariance)
                .unwrap_or(Some(Err(all_indices)));
        }
        if let Some(saturated) = &self.saturated
            && test.df > 0
            && !self.samples.iter().all(Sample::is_complete)
        {
            test.corrected = corrected::correct_fiml_statistic(fitter, discrepancy, self.samples, saturated, test.df)
                .or_else(|| corrected::rescale_fiml_statistic(fitter, self.samples, test));
        }
        if compute_covariance { covariance } else { None }
    }

    fn estimate_covariance(
        &self,
        fitter: &mut Fitter,
        discrepancy: &mut Discrepancy,
        test: &mut Test,
        compute_covariance: bool,
    ) -> Result<Option<ThetaCovariance>, Infeasible> {
        let samples = self.samples;
        let is_observed = uses_observed_information(self.correction, discrepancy, self.samples);
        let mut compute_bread = |is_observed: bool| {
            let compute_information =
                if is_observed { Information::compute_observed } else { Information::compute_expected };
            Bread::invert_in_place(fitter, |Fitter { information, model, theta, .. }| {
                compute_information(information, model.as_mut(), discrepancy, samples, theta)
            })
        };
        let mut bread = compute_bread(is_observed)?;
        // Where the minimum is very flat, as with a weak marker, the remaining gradient can make the observed
        // information indefinite. For complete data the expected one is consistent too.
        if is_observed && bread.undetermined.is_some() && samples.iter().all(Sample::is_complete) {
            bread = compute_bread(false)?;
        }
        let Bread { inverse, undetermined } = bread;
        let mut covariance = match self.correction {
            Correction::None => inverse,
            Correction::Casewise => {
                let meat = casewise::compute_score_products(fitter, discrepancy, samples)?;
                let partition = fitter.information.partition();
                if let Some(saturated) = &self.saturated {
                    let model_trace = meat.compute_trace(&inverse, partition);
                    test.scaling = casewise::compute_yuan_bentler_scaling(saturated, samples, model_trace, test.df);
                }
                if !compute_covariance {
                    return Ok(None);
                }
                meat.compute_sandwich(&inverse, partition)
            }
            Correction::Mean | Correction::MeanAndVariance => {
                self.compute_moment_sandwich(fitter, discrepancy, &inverse, test)?
            }
        };
        covariance.scale(discrepancy.total_multiplier().recip());
        Ok(Some(undetermined.map_or(Ok(covariance), Err)))
    }
}

/// Whether standard errors are based on the observed information rather than the expected.
pub(crate) fn uses_observed_information(correction: Correction, discrepancy: &Discrepancy, samples: &[Sample]) -> bool {
    correction == Correction::Casewise
        || (discrepancy.info.full_information && !samples.iter().all(Sample::is_complete))
}

/// Returns Γ from the rows or, for a sample without rows, under normality.
pub(crate) fn get_gamma(sample: &Sample) -> Result<Cow<'_, DMatrix<f64>>> {
    if sample.rows().is_some() {
        return sample.moment_covariance().map(Cow::Borrowed);
    }
    Error::check_limit("sample moments", sample.layout().moment_count(), limits::MOMENTS)?;
    Ok(Cow::Owned(normal_theory::form_gamma(sample.layout(), &sample.moments().covariance)))
}

/// Returns the covariance of the scores at the fitter's theta: casewise, or else ΔᵀWΓWΔ.
pub(crate) fn compute_score_covariance(
    correction: Correction,
    fitter: &mut Fitter,
    discrepancy: &mut Discrepancy,
    samples: &[Sample],
) -> Result<ScoreCovariance, Infeasible> {
    if correction == Correction::Casewise {
        return casewise::compute_score_products(fitter, discrepancy, samples);
    }
    let groups = samples.iter().enumerate().map(|(group, sample)| {
        let gamma = get_gamma(sample).map_err(|_| Infeasible)?;
        let jacobian = compute_jacobian(fitter, group)?;
        let weighted_jacobian = discrepancy.apply_weight(group, sample, &fitter.implied[group], &jacobian)?;
        let group_weight = discrepancy.group_weight(group);
        Ok(ScoreProducts {
            within: compute_cross_product(
                group_weight,
                &weighted_jacobian,
                &multiply_sparse(&gamma, &weighted_jacobian),
            ),
            shared: sample.shared_influence().map(|totals| totals.project(group_weight.sqrt(), &weighted_jacobian)),
        })
    });
    let groups = groups.collect::<Result<_, Infeasible>>()?;
    Ok(ScoreCovariance::new(groups, fitter.information.partition(), fitter.theta.len()))
}

/// Returns the scaling of a statistic with the mean `trace` and, if it is `Some`, the variance 2 × `squared_trace`.
pub(crate) fn compute_scaling(trace: f64, squared_trace: Option<f64>, df: usize) -> Option<Scaling> {
    let df = df as f64;
    let factor = squared_trace.map_or(trace / df, |squared| (squared / df).sqrt());
    (df > 0.0 && factor > 0.0 && factor.is_finite()).then(|| Scaling {
        factor,
        shift: squared_trace.map(|_| df - trace / factor),
        is_fallback: false,
    })
}

/// Returns Δ of `group` at the estimates.
pub(crate) fn compute_jacobian(fitter: &mut Fitter, group: usize) -> Result<DMatrix<f64>, Infeasible> {
    let moment_count = fitter.model.layouts()[group].moment_count();
    let parameter_count = fitter.information.partition().indices(group).len();
    let mut jacobian = DMatrix::zeros(moment_count, parameter_count);
    fitter.model.jacobian(&fitter.theta, group, &mut jacobian)?;
    Ok(jacobian)
}

/// Returns `a` × `x`, exploiting any sparsity of `x`.
pub(crate) fn multiply_sparse(a: &DMatrix<f64>, x: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(a.nrows(), x.ncols());
    crate::numeric::sparse::multiply_sparse(&mut product, a, x);
    product
}

/// Returns `weight` × `x`ᵀ × `y`, exploiting any sparsity of `x`.
pub(crate) fn compute_cross_product(weight: f64, x: &DMatrix<f64>, y: &DMatrix<f64>) -> DMatrix<f64> {
    let mut product = DMatrix::zeros(x.ncols(), y.ncols());
    crate::numeric::sparse::transposed_multiply_sparse(&mut product, weight, x, y, &mut Vec::new());
    product
}

/// Returns tr(AA), summed by tiles so that the transposed reads stay in cache.
pub(crate) fn compute_trace_of_square(a: &DMatrix<f64>) -> f64 {
    const TILE_SIZE: usize = 32;
    let size = a.nrows();
    let values = a.as_slice();
    let mut sum = 0.0;
    for first_column in (0..size).step_by(TILE_SIZE) {
        for first_row in (0..size).step_by(TILE_SIZE) {
            for j in first_column..size.min(first_column + TILE_SIZE) {
                sum += (first_row..size.min(first_row + TILE_SIZE))
                    .map(|i| values[i + j * size] * values[j + i * size])
                    .sum::<f64>();
            }
        }
    }
    sum
}
