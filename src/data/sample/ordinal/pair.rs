//! The second stage: one pair's correlation with the margins fixed, and each row's influence on it.
//!
//! With s the score of the correlation and t those of the two items' parameters in the pair's likelihood, a row's
//! influence is (n s − Σ(s t)ᵀu) / Σs², where u is its influence on those parameters (Muthén, 1984).

use std::ops::Range;

use nalgebra::DVector;

use super::item::Response;
use super::item_data::ItemData;
use super::likelihood::{CaseScore, PairCase, PairLikelihood};
use super::pearson::PearsonLikelihood;
use super::polychoric::PolychoricLikelihood;
use super::polyserial::PolyserialLikelihood;
use super::table::{ContingencyTable, iterate_cell_indices};
use crate::numeric::linalg::dot;

/// A fitted pair.
pub(super) struct PairEstimate {
    pub(super) covariance: f64,
    pub(super) at_limit: bool,
    /// The mean square of the influence.
    pub(super) variance: f64,
    pub(super) influence: PairInfluence,
}

#[derive(Debug, Clone)]
pub(super) enum PairInfluence {
    /// The data have no information on the pair.
    Zero,
    /// The influence of a row in each cell of the pair's [`ContingencyTable`].
    ByCell(Vec<f64>),
    /// The influence of each row.
    ByRow(Vec<f64>),
    /// Recomputed for each row.
    Recomputed(InfluenceWeights),
}

/// The influence as a weighted sum of scores.
#[derive(Debug, Clone)]
pub(super) struct InfluenceWeights {
    /// The correlation at which the scores are taken.
    rho: f64,
    correlation_weight: f64,
    /// The weights of the scores of each item's marginal likelihood.
    item_weights: [Vec<f64>; 2],
}

/// The responses to a pair, as the cells of a table or row by row. A continuous item comes before an ordinal one.
pub(super) struct PairData<'a> {
    items: [&'a ItemData<'a>; 2],
}

impl<'a> PairData<'a> {
    pub(super) fn new(first: &'a ItemData<'a>, second: &'a ItemData<'a>) -> Self {
        Self { items: if first.margin.item.is_ordinal() { [second, first] } else { [first, second] } }
    }

    /// `cache_capacity` is the number of influences that may still be cached. Returns `None` if no row has both items.
    pub(super) fn fit(&self, cache_capacity: &mut usize) -> Option<PairEstimate> {
        if self.is_tabular() {
            let codes = self.items.map(ItemData::codes);
            let shape = self.responses().map(<[Response]>::len);
            self.fit_table(&match self.items[0].weights() {
                [] => ContingencyTable::from_codes(codes, shape),
                weights => ContingencyTable::from_weighted_codes(codes, weights, shape),
            })
        } else {
            self.fit_rows(cache_capacity)
        }
    }

    /// Appends each row's influence to `out`. The responses are those of the sample's `rows`.
    pub(super) fn append_influence(&self, influence: &PairInfluence, rows: Range<usize>, out: &mut Vec<f64>) {
        match influence {
            PairInfluence::Zero => out.resize(out.len() + self.items[0].row_count(), 0.0),
            PairInfluence::ByCell(table) => {
                out.extend(
                    iterate_cell_indices(self.items.map(ItemData::codes), self.responses()[1].len())
                        .map(|cell| table[cell]),
                );
            }
            PairInfluence::ByRow(influence) => out.extend_from_slice(&influence[rows]),
            PairInfluence::Recomputed(weights) => {
                let cases = self.list_complete_rows();
                out.extend(self.compute_row_influence(
                    weights,
                    &cases,
                    &self.create_likelihood(&cases).compute_scores(weights.rho),
                ));
            }
        }
    }

    pub(super) fn fit_table(&self, table: &ContingencyTable) -> Option<PairEstimate> {
        let cases = table.list_cases();
        let start = self.compute_start_value(&cases)?;
        let mut likelihood = self.create_likelihood(&cases);
        let rho = match table.with_empty_cell_filled() {
            Some(filled) => self.create_likelihood(&filled).maximise(start),
            None => likelihood.maximise(start),
        };
        let at_limit = rho.abs() == likelihood.max_correlation();
        let (weights, scores) = self.compute_influence_weights(&mut *likelihood, &cases, rho);

        let mut influence = Vec::with_capacity(table.counts.len());
        let columns: Vec<f64> = self.compute_item_influence(1, &weights).collect();
        for row in self.compute_item_influence(0, &weights) {
            influence.extend(columns.iter().map(|column| row + column));
        }
        for (case, score) in cases.iter().zip(&scores) {
            influence[table.cell_index(case)] += weights.correlation_weight * score.correlation_derivative;
        }
        let sum_of_squares: f64 = influence.iter().zip(&table.counts).map(|(z, &count)| count * z * z).sum();
        let variance = sum_of_squares / self.row_count();
        Some(PairEstimate { covariance: rho, at_limit, variance, influence: PairInfluence::ByCell(influence) })
    }

    fn fit_rows(&self, cache_capacity: &mut usize) -> Option<PairEstimate> {
        let cases = self.list_complete_rows();
        let (mut pair, influence) = self.fit_cases(&cases, |weights, scores| {
            let influence = self.compute_row_influence(weights, &cases, scores);
            (dot(&influence, &influence), influence)
        })?;
        if let Some(remaining) = cache_capacity.checked_sub(influence.len()) {
            *cache_capacity = remaining;
            pair.influence = PairInfluence::ByRow(influence);
        }
        Some(pair)
    }

    /// Fits `cases` that together represent every row, and returns the influence of each case too.
    pub(super) fn fit_weighted_cases(&self, cases: &[PairCase]) -> Option<(PairEstimate, Vec<f64>)> {
        self.fit_cases(cases, |weights, scores| {
            let [first, second] = [0, 1].map(|side| self.compute_item_influence(side, weights).collect::<Vec<_>>());
            let influence = cases.iter().zip(scores).map(|(case, score)| {
                first[case.response_indices[0]]
                    + second[case.response_indices[1]]
                    + weights.correlation_weight * score.correlation_derivative
            });
            let influence: Vec<f64> = influence.collect();
            (cases.iter().zip(&influence).map(|(case, z)| case.count * z * z).sum(), influence)
        })
    }

    /// `compute_influence` returns the sum of the squared influences over all rows, and the influences.
    fn fit_cases(
        &self,
        cases: &[PairCase],
        compute_influence: impl FnOnce(&InfluenceWeights, &[CaseScore]) -> (f64, Vec<f64>),
    ) -> Option<(PairEstimate, Vec<f64>)> {
        let start = self.compute_start_value(cases)?;
        let mut likelihood = self.create_likelihood(cases);
        let rho = likelihood.maximise(start);
        let (weights, scores) = self.compute_influence_weights(&mut *likelihood, cases, rho);
        let (sum_of_squares, influence) = compute_influence(&weights, &scores);
        let pair = PairEstimate {
            covariance: rho * self.deviation_product(),
            at_limit: rho.abs() == likelihood.max_correlation(),
            variance: sum_of_squares / self.row_count(),
            influence: PairInfluence::Recomputed(weights),
        };
        Some((pair, influence))
    }

    /// Returns the correlation of the expected residuals, corrected to first order for the coarseness of categories, or
    /// `None` without cases.
    fn compute_start_value(&self, cases: &[PairCase]) -> Option<f64> {
        let items = self.items.map(|item_data| &item_data.margin.item);
        let responses = self.responses();
        let [count, xx, yy, xy] = cases.iter().fold([0.0; 4], |[count, xx, yy, xy], case| {
            let [first, second] = case.get_responses(responses);
            let x = items[0].compute_location_score(first.score);
            let y = items[1].compute_location_score(second.score);
            [count + case.count, xx + case.count * x * x, yy + case.count * y * y, xy + case.count * x * y]
        });
        let start = xy * count / (xx * yy);
        (count > 0.0).then_some(if start.is_nan() { 0.0 } else { start.clamp(-0.9, 0.9) })
    }

    /// Returns the weights that turn scores into the influence on the covariance, and the scores of `cases`.
    fn compute_influence_weights(
        &self,
        likelihood: &mut dyn PairLikelihood,
        cases: &[PairCase],
        estimate: f64,
    ) -> (InfluenceWeights, Vec<CaseScore>) {
        let mut rho = estimate;
        let (scores, information) = loop {
            let scores = likelihood.compute_scores(rho);
            let information: f64 =
                cases.iter().zip(&scores).map(|(case, s)| case.count * s.correlation_derivative.powi(2)).sum();
            // A likelihood that levels off towards ±1 has no information left at the limit. The scores are then
            // evaluated nearer 0, where the sampling variance falls to 1, the maximum for a correlation.
            if estimate.abs() < likelihood.max_correlation() || information >= 1.0 || rho.abs() < 0.5 {
                break (scores, information);
            }
            rho -= 0.25 * (rho.signum() - rho);
        };
        let scale = if information > 1e-100 { self.deviation_product() / information } else { 0.0 };

        let responses = self.responses();
        let item_weights = [0, 1].map(|side| {
            let ItemData { margin, design, .. } = self.items[side];
            let mut gradient = DVector::zeros(margin.item.parameter_count());
            let gradient_entries = gradient.as_mut_slice();
            for (case, score) in cases.iter().zip(&scores) {
                let index = case.response_indices[side];
                let weight = -scale * case.count * score.correlation_derivative;
                let local_score = [weight * score.item_derivatives[side][0], weight * score.item_derivatives[side][1]];
                margin.item.accumulate_score(&responses[side][index], design.row(index), local_score, gradient_entries);
            }
            if !margin.item.is_ordinal() {
                // The covariance also moves with the item's variance.
                gradient_entries[1] += 0.5 * estimate * self.deviation_product();
            }
            margin.compute_influence_weights(&gradient)
        });
        (InfluenceWeights { rho, correlation_weight: scale * self.row_count(), item_weights }, scores)
    }

    fn compute_row_influence(&self, weights: &InfluenceWeights, cases: &[PairCase], scores: &[CaseScore]) -> Vec<f64> {
        let mut influence: Vec<f64> = self.compute_item_influence(0, weights).collect();
        for (row, value) in self.compute_item_influence(1, weights).enumerate() {
            influence[row] += value;
        }
        for (case, score) in cases.iter().zip(scores) {
            influence[case.response_indices[0]] += weights.correlation_weight * score.correlation_derivative;
        }
        influence
    }

    /// The part of the influence that passes through one item's parameters, for each of its responses.
    fn compute_item_influence<'b>(
        &'b self,
        side: usize,
        weights: &'b InfluenceWeights,
    ) -> impl Iterator<Item = f64> + 'b {
        let ItemData { margin, design, .. } = self.items[side];
        margin.item.project_scores(self.responses()[side], design, &weights.item_weights[side])
    }

    fn create_likelihood<'b>(&'b self, cases: &'b [PairCase]) -> Box<dyn PairLikelihood + 'b> {
        let items = self.items.map(|item_data| &item_data.margin.item);
        let responses = self.responses();
        if self.is_tabular() {
            Box::new(PolychoricLikelihood::from_table(items.map(|item| item.thresholds.as_slice()), responses, cases))
        } else if items[0].is_ordinal() {
            Box::new(PolychoricLikelihood::from_rows(responses, cases))
        } else if items[1].is_ordinal() {
            Box::new(PolyserialLikelihood::new(responses, cases))
        } else {
            Box::new(PearsonLikelihood::new(responses, cases))
        }
    }

    fn list_complete_rows(&self) -> Vec<PairCase> {
        let [first, second] = self.responses();
        let mut cases = Vec::with_capacity(first.len());
        let complete = (0..first.len()).filter(|&row| first[row].count * second[row].count > 0.0);
        cases.extend(complete.map(|row| PairCase { response_indices: [row, row], count: first[row].count }));
        cases
    }

    fn responses(&self) -> [&'a [Response]; 2] {
        self.items.map(|item_data| {
            if self.is_tabular() { &item_data.margin.responses_by_code } else { item_data.responses_by_row() }
        })
    }

    pub(super) fn is_tabular(&self) -> bool {
        self.items[0].margin.item.is_tabular()
    }

    fn row_count(&self) -> f64 {
        self.items[0].total_weight()
    }

    /// The ratio of the covariance to the correlation.
    fn deviation_product(&self) -> f64 {
        self.items[0].margin.item.deviation * self.items[1].margin.item.deviation
    }
}
