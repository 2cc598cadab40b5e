//! The goodness-of-fit index of Jöreskog and Sörbom (1984), for any weight (Tanaka and Huba, 1985).

use nalgebra::{DMatrix, DVector};

use super::keep_finite;
use super::residual::{average_over_groups, count_observed_moments};
use crate::moments::{Family, FitStatistics, GroupStatistics, Moment};
use crate::numeric::linalg::{cholesky, invert_cholesky, multiply};

/// The two indices that are called GFI, which share most of their computation.
pub(super) struct GfiVariants {
    /// 1 − (s − σ)ᵀW(s − σ) / sᵀWs, with the means in s measured from the implied ones, since their origin is
    /// arbitrary.
    pub(super) classic: Option<f64>,
    /// Gamma hat of the reweighted least-squares statistic, at most 1 (Maydeu-Olivares and others, 2024).
    pub(super) reweighted: Option<f64>,
}

impl GfiVariants {
    pub(super) fn new(statistics: &FitStatistics) -> Self {
        let mut reweighted_statistic = 0.0;
        let mut value_count = 0.0;
        let classic = average_over_groups(statistics, |group| {
            let (unexplained, total) = match statistics.family {
                Family::Likelihood => compute_normal_theory_squares(group)?,
                Family::LeastSquares => (group.discrepancy, group.total_discrepancy?),
            };
            let cases = statistics.convention.multiplier(statistics.family, group.n);
            reweighted_statistic += cases * unexplained;
            value_count += cases * group.layout.variables().len() as f64;
            Some(1.0 - unexplained / total)
        });
        // The reweighted statistic is chi-square distributed only under unscaled ML.
        let test = &statistics.test;
        let is_unscaled_ml =
            statistics.family == Family::Likelihood && test.scaling.is_none() && test.corrected.is_none();
        let noncentrality = (reweighted_statistic - test.df as f64).max(0.0);
        let reweighted = if is_unscaled_ml && classic.is_some() {
            keep_finite(value_count / (value_count + 2.0 * noncentrality))
        } else {
            None
        };
        Self { classic, reweighted }
    }
}

/// Adjusts `gfi` for the degrees of freedom.
pub(crate) fn compute_agfi(statistics: &FitStatistics, gfi: f64) -> Option<f64> {
    keep_finite(1.0 - (1.0 - gfi) / compute_parsimony_ratio(statistics))
}

/// Computes the parsimony GFI (Mulaik and others, 1989).
pub(super) fn compute_pgfi(statistics: &FitStatistics, gfi: f64) -> Option<f64> {
    keep_finite(gfi * compute_parsimony_ratio(statistics))
}

/// Returns the degrees of freedom divided by the number of moments other than means, at most 1.
fn compute_parsimony_ratio(statistics: &FitStatistics) -> f64 {
    let moments = statistics.groups.iter().flat_map(|group| group.layout.moments());
    let mean_count = moments.filter(|moment| matches!(moment, Moment::Mean(_))).count();
    let df = statistics.test.df as f64;
    df / df.max(count_observed_moments(statistics) - mean_count as f64)
}

/// Returns (s − σ)ᵀW(s − σ) and sᵀWs. With the ML weight, covariances M give tr((Σ⁻¹M)²)/2 and means m give mᵀΣ⁻¹m.
fn compute_normal_theory_squares(group: &GroupStatistics) -> Option<(f64, f64)> {
    let layout = &group.layout;
    let implied = &group.implied;
    let [mut factor, mut product, mut precision] = [(); 3].map(|()| implied.covariance.clone());
    cholesky(&mut factor).ok()?;
    invert_cholesky(&factor, &mut product, &mut precision);
    let mut sample = group.sample.clone();
    for &(i, j) in layout.unobserved_pairs() {
        sample.covariance[(i, j)] = implied.covariance[(i, j)];
        sample.covariance[(j, i)] = implied.covariance[(i, j)];
    }
    let first_covariate = layout.variables().len().checked_sub(layout.fixed_covariates())?;
    // As in lavaan, the moments of fixed covariates are excluded.
    let mut weighted_square = |mut covariance: DMatrix<f64>| {
        covariance.view_range_mut(first_covariate.., first_covariate..).fill(0.0);
        multiply(&mut product, 1.0, &precision, &covariance, 0.0);
        0.5 * product.tr_dot(&product)
    };
    let distance = |mut means: DVector<f64>| {
        means.rows_range_mut(first_covariate..).fill(0.0);
        (&precision * &means).dot(&means)
    };
    let mut unexplained = weighted_square(&sample.covariance - &implied.covariance);
    let mut total = weighted_square(sample.covariance);
    if layout.has_means() {
        let mean_term = distance(&sample.means - &implied.means);
        unexplained += mean_term;
        total += mean_term;
    }
    Some((unexplained, total))
}
