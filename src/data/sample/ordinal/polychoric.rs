//! The likelihood of a polychoric correlation: each case is a rectangle under the bivariate normal (Olsson, 1979).

use super::item::{INFINITE_BOUND, Response};
use super::likelihood::{CaseScore, PairCase, PairLikelihood};
use crate::numeric::bivariate_normal::BivariateNormal;
use crate::numeric::bivariate_normal::lanes::PointBatch;

/// A rectangle's probability is a difference of numbers that are accurate to 1e-16, so it is bounded below by
/// this. The value is lavaan's: machine precision to the power 2/3.
const MIN_PROBABILITY: f64 = 3.666_852_862_501_036e-11;

/// A change of ρ up to this fraction of its distance from ±1 is integrated from its ends, with an error near 1e-14.
const MAX_INTEGRATED_STEP: f64 = 5e-3;

/// The index of a corner with an infinite bound, where the excess over independence is zero.
const INFINITE_CORNER: u32 = u32::MAX;

pub(super) struct PolychoricLikelihood<'a> {
    responses: [&'a [Response]; 2],
    cases: &'a [PairCase],
    corners: PointBatch<2>,
    rectangles: Vec<Rectangle>,
    /// The correlation that the rectangles were last evaluated at.
    rho: Option<f64>,
}

struct Rectangle {
    count: f64,
    /// The probability at a correlation of zero.
    independence_probability: f64,
    /// The probability minus `independence_probability`, and its first two derivatives, at the current correlation.
    excess: [f64; 3],
    /// The indices in `corners`, indexed by the first item's bound and then the second's.
    corners: [[u32; 2]; 2],
}

impl<'a> PolychoricLikelihood<'a> {
    /// The cells of a table, which share their corners.
    pub(super) fn from_table(thresholds: [&[f64]; 2], responses: [&'a [Response]; 2], cases: &'a [PairCase]) -> Self {
        let [height, width] = thresholds.map(<[f64]>::len);
        let mut corners = PointBatch::with_capacity(height * width);
        for &h in thresholds[0] {
            for &k in thresholds[1] {
                corners.push([h, k]);
            }
        }
        let rectangles = create_rectangles(responses, cases, |case, sides, _| {
            (case.response_indices[0] + sides[0] - 1) * width + case.response_indices[1] + sides[1] - 1
        });
        Self { responses, cases, corners, rectangles, rho: None }
    }

    /// Rows whose covariates give each its own corners.
    pub(super) fn from_rows(responses: [&'a [Response]; 2], cases: &'a [PairCase]) -> Self {
        let mut corners = PointBatch::with_capacity(4 * cases.len());
        let rectangles = create_rectangles(responses, cases, |_, _, corner| corners.push(corner));
        Self { responses, cases, corners, rectangles, rho: None }
    }

    /// Evaluates the rectangles at `rho`.
    ///
    /// Newton's later steps are short. Over those, the corrected trapezoidal rule adds the integral of the density to
    /// the last excess, for one exponential a corner where the distribution function takes 7 to 21.
    fn evaluate_rectangles(&mut self, rho: f64) {
        match self.rho.replace(rho).map(|last| rho - last) {
            Some(0.0) => {}
            Some(step) if step.abs() < MAX_INTEGRATED_STEP * (1.0 - rho.abs()) => {
                let densities = BivariateNormal::new(rho).compute_densities(&self.corners);
                for rectangle in &mut self.rectangles {
                    let [excess, previous_first_derivative, previous_second_derivative] = rectangle.excess;
                    let [first_derivative, second_derivative] = rectangle.compute_mass(&densities);
                    let increment = 0.5 * step * (previous_first_derivative + first_derivative)
                        + step * step / 12.0 * (previous_second_derivative - second_derivative);
                    rectangle.excess = [excess + increment, first_derivative, second_derivative];
                }
            }
            _ => {
                let excess = BivariateNormal::new(rho).compute_excess(&self.corners);
                for rectangle in self.rectangles.iter_mut() {
                    rectangle.excess = rectangle.compute_mass(&excess);
                }
            }
        }
    }
}

/// `locate_corner` returns the index of a finite corner from its case, its sides (0 is lower) and its coordinates.
fn create_rectangles(
    responses: [&[Response]; 2],
    cases: &[PairCase],
    mut locate_corner: impl FnMut(&PairCase, [usize; 2], [f64; 2]) -> usize,
) -> Vec<Rectangle> {
    let rectangle = |case: &PairCase| {
        let [first, second] = case.get_responses(responses);
        let mut corners = [[INFINITE_CORNER; 2]; 2];
        for [i, j] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            let corner = [first.bounds[i], second.bounds[j]];
            if corner.iter().all(|bound| bound.abs() < INFINITE_BOUND) {
                corners[i][j] = locate_corner(case, [i, j], corner) as u32;
            }
        }
        Rectangle {
            count: case.count,
            independence_probability: first.probability * second.probability,
            excess: [0.0; 3],
            corners,
        }
    };
    cases.iter().map(rectangle).collect()
}

impl Rectangle {
    #[inline(always)]
    fn get_corner_values<const N: usize>(&self, values: &PointBatch<N>) -> [[[f64; N]; 2]; 2] {
        let get_value = |index: u32| if index == INFINITE_CORNER { [0.0; N] } else { values.get(index as usize) };
        let [[a, b], [c, d]] = self.corners;
        [[get_value(a), get_value(b)], [get_value(c), get_value(d)]]
    }

    /// Returns the mass within the rectangle, for `values` of functions that are cumulative in both bounds.
    #[inline(always)]
    fn compute_mass<const N: usize>(&self, values: &PointBatch<N>) -> [f64; N] {
        let [[a, b], [c, d]] = self.get_corner_values(values);
        std::array::from_fn(|part| (a[part] - b[part]) - (c[part] - d[part]))
    }

    /// The probability and its first two derivatives with respect to the correlation.
    #[inline(always)]
    fn probability(&self) -> [f64; 3] {
        let [excess, first, second] = self.excess;
        [(self.independence_probability + excess).max(MIN_PROBABILITY), first, second]
    }
}

impl PairLikelihood for PolychoricLikelihood<'_> {
    fn compute_derivatives(&mut self, rho: f64) -> [f64; 2] {
        self.evaluate_rectangles(rho);
        self.rectangles.iter().fold([0.0; 2], |[slope, curvature], rectangle| {
            let [probability, first, second] = rectangle.probability();
            let inverse = probability.recip();
            let score = first * inverse;
            let second_derivative = second * inverse - if probability > MIN_PROBABILITY { score * score } else { 0.0 };
            [slope + rectangle.count * score, curvature + rectangle.count * second_derivative]
        })
    }

    fn compute_scores(&mut self, rho: f64) -> Vec<CaseScore> {
        self.evaluate_rectangles(rho);
        let gradient = BivariateNormal::new(rho).compute_excess_gradient(&self.corners);
        let score = |(rectangle, case): (&Rectangle, &PairCase)| {
            let [probability, correlation_derivative, _] = rectangle.probability();
            let inverse = probability.recip();
            let [[a, b], [c, d]] = rectangle.get_corner_values(&gradient);
            let [first, second] = case.get_responses(self.responses);
            let compute_bound_scores = |response: &Response, [lower, upper]: [f64; 2]| {
                let [lower_score, upper_score] = response.score.map(|score| score * rectangle.independence_probability);
                [(lower_score + lower) * inverse, (upper_score + upper) * inverse]
            };
            let item_derivatives = [
                compute_bound_scores(first, [a[0] - b[0], d[0] - c[0]]),
                compute_bound_scores(second, [a[1] - c[1], d[1] - b[1]]),
            ];
            CaseScore { correlation_derivative: correlation_derivative * inverse, item_derivatives }
        };
        self.rectangles.iter().zip(self.cases).map(score).collect()
    }
}
