//! The Hull method for the number of factors (Lorenzo-Seva, Timmerman and Kiers, 2011): it selects the model at the
//! sharpest change of slope on the convex hull of CFI against degrees of freedom.

use super::TriedModel;

/// The maximum factor count that the method considers, given the count from parallel analysis.
pub(super) fn compute_max_factors(parallel_analysis_count: usize) -> usize {
    (parallel_analysis_count + 1).max(3)
}

#[derive(Clone, Copy)]
struct HullPoint {
    factors: usize,
    df: f64,
    cfi: f64,
}

fn compute_slope(from: HullPoint, to: HullPoint) -> f64 {
    (to.cfi - from.cfi) / (from.df - to.df)
}

/// Sets each model's `hull_ratio`, and returns the factor count with the largest. `None` below three hull points.
pub(super) fn select_factor_count(models: &mut [TriedModel], max_factors: usize) -> Option<usize> {
    let mut hull: Vec<HullPoint> = Vec::new();
    for model in models.iter().take(max_factors + 1) {
        let Some(cfi) = model.cfi.filter(|&cfi| hull.last().is_none_or(|simpler| cfi >= simpler.cfi)) else { continue };
        let point = HullPoint { factors: model.factors, df: model.df as f64, cfi };
        while let [.., previous, last] = hull[..]
            && compute_slope(previous, last) <= compute_slope(last, point)
        {
            hull.pop();
        }
        hull.push(point);
    }
    let ratios = hull
        .array_windows()
        .map(|&[previous, point, next]| (point.factors, compute_slope(previous, point) / compute_slope(point, next)));
    for (factors, ratio) in ratios.clone() {
        models[factors].hull_ratio = ratio.is_finite().then_some(ratio);
    }
    ratios.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(factors, _)| factors)
}
