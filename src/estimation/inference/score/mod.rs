//! Score tests: the improvement in fit from freeing parameters, estimated without refitting (Sörbom, 1989).
//!
//! Let f be the free parameters, c a candidate's, s half the gradient of the discrepancy, H the information, and
//! K = H_ff⁻¹H_fc. The candidate's efficient score, its residual from a regression on s_f, is u = s_c − Kᵀs_f, and its
//! information is v = H_cc − H_cf K. The statistic is N uᵀv⁻¹u and the expected change −v⁻¹u.
//!
//! Where the scores' covariance B is not the information, that of u is b = B_cc − B_cf K − KᵀB_fc + KᵀB_ff K,
//! and the generalised statistic is N uᵀb⁻¹u (Satorra, 1989; Boos, 1992).

mod augmented;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::between_groups::BetweenGroups;
use super::{Bread, Correction};
use crate::base::error::{Error, Infeasible, Result};
use crate::data::sample::{Sample, SharedTotals};
use crate::estimation::{Discrepancy, Fitter};
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry};
use crate::numeric::arrow::BlockInverse;
use crate::numeric::distribution::chi_square_sf;
use crate::numeric::linalg::dot;
use crate::numeric::matrix::{add_rows, column, column_mut};
use augmented::{AugmentedModel, DerivativeColumns, FittedGroup, MeatSource};

/// The number of freed parameters that are evaluated at a time, which bounds the memory.
const CHUNK_SIZE: usize = 192;
/// A direction adds a degree of freedom only if more than this fraction of its information remains, given the free
/// parameters.
const MIN_INFORMATION_RATIO: f64 = 1e-8;

/// A group and a RAM matrix entry that receives a new parameter, which is added to the entry's current value.
pub(crate) type FreedParameter = (usize, RamEntry);

/// The test of one candidate: a set of entries that are freed together.
#[derive(Debug, Clone)]
pub(crate) struct ScoreTest {
    /// Chi-square on `df` if the model holds, under any estimator.
    pub statistic: f64,
    /// The expected decrease in the unscaled test statistic. It equals `statistic` if no correction applies.
    pub uncorrected: f64,
    /// The mean of `uncorrected` if the model holds, which is `df` where no correction is needed.
    pub uncorrected_mean: f64,
    /// The number of identified new parameters. If it is 0 there is no test, and the other fields are zero.
    pub df: usize,
    /// The expected change of each entry's value, before rotation.
    pub changes: DVector<f64>,
    /// P, for which `statistic` has the noncentrality dᵀPd if the new parameters have the true values d.
    pub precision: DMatrix<f64>,
}

impl ScoreTest {
    pub fn pvalue(&self) -> Option<f64> {
        (self.df > 0).then(|| chi_square_sf(self.statistic, self.df as f64))
    }
}

/// Computes score tests at one set of estimates.
pub(crate) struct ScoreTester<'a> {
    fitter: &'a mut Fitter,
    discrepancy: &'a mut Discrepancy,
    samples: &'a [Sample],
    table: Arc<ParameterTable>,
    correction: Correction,
    gammas: Vec<Cow<'a, DMatrix<f64>>>,
}

/// The terms of the free parameters: s_f, H_ff⁻¹ and, under a correction, H_ff⁻¹B_ff H_ff⁻¹.
struct FreeParameterTerms {
    scores: Vec<f64>,
    inverse: BlockInverse,
    sandwich: Option<BlockInverse>,
    /// Each group's totals of s_f. Empty if the groups are independent; otherwise `sandwich` treats them as such.
    shared: Vec<SharedTotals>,
}

/// The blocks that freed parameters add to a symmetric matrix: M_fc and M_cc.
struct AugmentedBlocks {
    free_by_freed: DMatrix<f64>,
    freed_by_freed: DMatrix<f64>,
}

impl AugmentedBlocks {
    fn zeros(free_count: usize, freed_count: usize) -> Self {
        Self {
            free_by_freed: DMatrix::zeros(free_count, freed_count),
            freed_by_freed: DMatrix::zeros(freed_count, freed_count),
        }
    }

    /// Copies a group's `columns`, whose rows are the free parameters at `indices` and then the freed ones at
    /// `positions`.
    fn copy_columns(&mut self, columns: &DMatrix<f64>, indices: &[usize], positions: &[usize]) {
        for (k, &position) in positions.iter().enumerate() {
            let (free_by_freed, freed_by_freed) = column(columns, k).split_at(indices.len());
            for (target, rows, values) in [
                (&mut self.free_by_freed, indices, free_by_freed),
                (&mut self.freed_by_freed, positions, freed_by_freed),
            ] {
                let target = column_mut(target, position);
                for (&row, &value) in rows.iter().zip(values) {
                    target[row] = value;
                }
            }
        }
    }
}

impl<'a> ScoreTester<'a> {
    /// `fitter` holds estimates and their implied moments, and `discrepancy` is bound to `samples`.
    pub fn new(
        fitter: &'a mut Fitter,
        discrepancy: &'a mut Discrepancy,
        samples: &'a [Sample],
        correction: Correction,
    ) -> Result<Self> {
        let table = fitter
            .model
            .parameter_table()
            .cloned()
            .ok_or_else(|| create_requirement_error("a model made from a `Spec`"))?;
        Ok(Self { fitter, discrepancy, samples, table, correction, gammas: correction.collect_gammas(samples)? })
    }

    /// Returns the test of each candidate. Entries that are copied from the sample or derived cannot be freed.
    pub fn test_candidates(&mut self, candidates: &[impl AsRef<[FreedParameter]>]) -> Result<Vec<ScoreTest>> {
        self.test_by_chunks(candidates).map_err(|Infeasible| {
            create_requirement_error("estimates at which the information is not singular; simplify the model first")
        })
    }

    fn test_by_chunks(
        &mut self,
        mut candidates: &[impl AsRef<[FreedParameter]>],
    ) -> Result<Vec<ScoreTest>, Infeasible> {
        let free_terms = self.compute_free_terms()?;
        let row_indices = self.table.index_rows_by_entry();
        let table = Arc::clone(&self.table);
        let get_source = |&(group, entry): &FreedParameter| {
            row_indices.get(&entry.key()).map(|&row| &table.groups[group][row].value)
        };
        let mut tests = Vec::with_capacity(candidates.len());
        while !candidates.is_empty() {
            let mut entries = Vec::new();
            let mut ranges = Vec::new();
            while entries.len() < CHUNK_SIZE
                && let Some(candidate) = candidates.split_off_first()
            {
                ranges.push(entries.len()..entries.len() + candidate.as_ref().len());
                entries.extend(candidate.as_ref().iter().map(|freed| (*freed, get_source(freed))));
            }
            let chunk = self.compute_chunk(&free_terms, entries)?;
            tests.extend(
                ranges.into_iter().map(|range| chunk.test_candidate(range, self.discrepancy.total_multiplier())),
            );
        }
        Ok(tests)
    }

    /// Returns the derivatives of `group` in its freed `entries` or, if there are none, in its free parameters.
    fn compute_columns(&mut self, group: usize, entries: &[RamEntry]) -> Result<DerivativeColumns, Infeasible> {
        let indices = self.fitter.information.partition().indices(group);
        let fitted = FittedGroup {
            sample: &self.samples[group],
            group_weight: self.discrepancy.group_weight(group),
            estimator: self.discrepancy.estimators[group].as_mut(),
            implied: &self.fitter.implied[group],
            meat: match self.correction {
                Correction::None => MeatSource::None,
                Correction::Casewise => MeatSource::Cases,
                Correction::Mean | Correction::MeanAndVariance => MeatSource::Moments(&self.gammas[group]),
            },
        };
        let first = if entries.is_empty() { 0 } else { indices.len() };
        let columns = AugmentedModel::new(&self.table, group, indices, &self.fitter.theta, entries)
            .compute_columns(fitted, first)?;
        let has_required_meat = columns.meat.is_some() == (self.correction != Correction::None);
        has_required_meat.then_some(columns).ok_or(Infeasible)
    }

    fn compute_free_terms(&mut self) -> Result<FreeParameterTerms, Infeasible> {
        let partition = Arc::clone(self.fitter.information.partition());
        let mut scores = vec![0.0; self.fitter.theta.len()];
        let mut blocks = Vec::new();
        let mut meat = Vec::new();
        let mut shared = Vec::new();
        for group in 0..self.samples.len() {
            let columns = self.compute_columns(group, &[])?;
            for (&index, score) in partition.indices(group).iter().zip(columns.scores) {
                scores[index] += score;
            }
            blocks.push(columns.information);
            meat.extend(columns.meat);
            shared.extend(columns.shared);
        }
        let Bread { inverse, undetermined: None } = Bread::new(self.fitter, Some(&blocks))? else {
            return Err(Infeasible);
        };
        let sandwich = (!meat.is_empty()).then(|| inverse.compute_sandwich(&partition, &meat));
        Ok(FreeParameterTerms { scores, inverse, sandwich, shared })
    }

    fn compute_chunk<'s>(
        &mut self,
        free_terms: &FreeParameterTerms,
        entries: Vec<(FreedParameter, Option<&'s ParameterValue>)>,
    ) -> Result<CandidateChunk<'s>, Infeasible> {
        let mut positions_by_group: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (position, ((group, _), source)) in entries.iter().enumerate() {
            if !matches!(source, Some(ParameterValue::Sample | ParameterValue::Derived)) {
                positions_by_group.entry(*group).or_default().push(position);
            }
        }
        let zeros = || AugmentedBlocks::zeros(free_terms.scores.len(), entries.len());
        let mut information = zeros();
        let mut meat = free_terms.sandwich.as_ref().map(|_| zeros());
        let mut scores = vec![0.0; entries.len()];
        let mut freed_totals = Vec::new();
        for (group, positions) in positions_by_group {
            let freed: Vec<RamEntry> = positions.iter().map(|&position| entries[position].0.1).collect();
            let columns = self.compute_columns(group, &freed)?;
            let indices = self.fitter.information.partition().indices(group);
            information.copy_columns(&columns.information, indices, &positions);
            if let (Some(meat), Some(columns)) = (&mut meat, &columns.meat) {
                meat.copy_columns(columns, indices, &positions);
            }
            for (&position, score) in positions.iter().zip(columns.scores) {
                scores[position] = score;
            }
            if let Some(totals) = columns.shared {
                freed_totals.push((group, positions, totals.values.rows_range(indices.len()..).into_owned()));
            }
        }
        let coefficients = free_terms.inverse.multiply(&information.free_by_freed);
        for (k, score) in scores.iter_mut().enumerate() {
            *score -= dot(column(&coefficients, k), &free_terms.scores);
        }
        if let (Some(meat), [_, ..]) = (&mut meat, free_terms.shared.as_slice()) {
            // The covariances between groups of the efficient scores u are added to B_cc.
            let partition = self.fitter.information.partition();
            let groups = free_terms.shared.iter().enumerate();
            let mut totals: Vec<SharedTotals> = groups
                .map(|(group, totals)| totals.project(-1.0, &coefficients.select_rows(partition.indices(group))))
                .collect();
            for (group, positions, values) in &freed_totals {
                add_rows(&mut totals[*group].values, positions, 1.0, values);
            }
            let positions: Vec<usize> = (0..entries.len()).collect();
            if let Some(between) = BetweenGroups::new(totals.into_iter().map(Some)) {
                meat.freed_by_freed += between.sum_blocks(positions.len(), |_| &positions);
            }
        }
        let meat = meat.zip(free_terms.sandwich.as_ref().map(|sandwich| sandwich.multiply(&information.free_by_freed)));
        Ok(CandidateChunk {
            sources: entries.into_iter().map(|(_, source)| source).collect(),
            scores,
            information,
            coefficients,
            meat,
        })
    }
}

/// The terms of the freed parameters of several candidates.
struct CandidateChunk<'a> {
    sources: Vec<Option<&'a ParameterValue>>,
    /// The efficient scores u.
    scores: Vec<f64>,
    information: AugmentedBlocks,
    /// The coefficients K of the regression of the freed parameters' scores on the free ones'.
    coefficients: DMatrix<f64>,
    /// Under a correction, the scores' covariance B and the product H_ff⁻¹B_ff K.
    meat: Option<(AugmentedBlocks, DMatrix<f64>)>,
}

impl CandidateChunk<'_> {
    fn test_candidate(&self, range: Range<usize>, multiplier: f64) -> ScoreTest {
        let first = range.start;
        let size = range.len();
        let block =
            |entry: &dyn Fn(usize, usize) -> f64| DMatrix::from_fn(size, size, |i, j| entry(first + i, first + j));
        let dot_columns = |a: &DMatrix<f64>, i: usize, b: &DMatrix<f64>, j: usize| dot(column(a, i), column(b, j));
        let AugmentedBlocks { free_by_freed, freed_by_freed } = &self.information;
        let coefficients = &self.coefficients;

        let conditional_information =
            block(&|i, j| freed_by_freed[(i, j)] - dot_columns(free_by_freed, i, coefficients, j));
        let basis = find_whitening_basis(&conditional_information, |k| freed_by_freed[(first + k, first + k)]);
        let scores = basis.tr_mul(&DVector::from_column_slice(&self.scores[range.clone()]));
        let root = basis.tr_mul(&conditional_information);
        let uncorrected = multiplier * scores.norm_squared();
        let (statistic, uncorrected_mean, precision) = match &self.meat {
            None => (uncorrected, basis.ncols() as f64, root.tr_mul(&root) * multiplier),
            Some((meat, sandwich_product)) => {
                let variance = block(&|i, j| {
                    meat.freed_by_freed[(i, j)]
                        - dot_columns(&meat.free_by_freed, i, coefficients, j)
                        - dot_columns(coefficients, i, &meat.free_by_freed, j)
                        + dot_columns(free_by_freed, i, sandwich_product, j)
                });
                let variance = basis.tr_mul(&variance) * &basis;
                let whitening = find_whitening_basis(&variance, |k| variance[(k, k)]);
                let root = whitening.tr_mul(&root);
                (
                    multiplier * whitening.tr_mul(&scores).norm_squared(),
                    variance.trace(),
                    root.tr_mul(&root) * multiplier,
                )
            }
        };
        let steps = -(&basis * scores);
        // An entry that is constrained equal to others also changes with the parameters that it shares with them.
        let shared_step =
            |index: usize| -range.clone().zip(&steps).map(|(k, step)| coefficients[(index, k)] * step).sum::<f64>();
        let changes = steps.map_with_location(|k, _, step| {
            let shared = self.sources[first + k].into_iter().flat_map(ParameterValue::terms);
            shared.fold(step, |sum, (index, coefficient)| sum + coefficient * shared_step(index))
        });
        ScoreTest { statistic, uncorrected, uncorrected_mean, df: basis.ncols(), changes, precision }
    }
}

/// Returns Q with QᵀAQ = I, whose columns span the directions in which `matrix` A is not negligible relative to `scale`.
fn find_whitening_basis(matrix: &DMatrix<f64>, scale: impl Fn(usize) -> f64) -> DMatrix<f64> {
    let get_inverse_scale = |k: usize| if scale(k) > 0.0 { scale(k).sqrt().recip() } else { 0.0 };
    let size = matrix.nrows();
    let scaled = matrix.map_with_location(|i, j, value| value * get_inverse_scale(i) * get_inverse_scale(j));
    if size == 0 || !scaled.iter().all(|value| value.is_finite()) {
        return DMatrix::zeros(size, 0);
    }
    if size == 1 {
        return DMatrix::repeat(1, usize::from(scaled[0] > MIN_INFORMATION_RATIO), matrix[0].sqrt().recip());
    }
    let eigen = scaled.symmetric_eigen();
    let retained_indices: Vec<usize> = (0..size).filter(|&k| eigen.eigenvalues[k] > MIN_INFORMATION_RATIO).collect();
    DMatrix::from_fn(size, retained_indices.len(), |i, k| {
        get_inverse_scale(i) * eigen.eigenvectors[(i, retained_indices[k])]
            / eigen.eigenvalues[retained_indices[k]].sqrt()
    })
}

fn create_requirement_error(requirement: &str) -> Error {
    Error::argument("model", format!("score tests and modification indices need {requirement}"))
}
