//! Computes regression and Bartlett factor scores, which are weighted sums of continuous items.

use nalgebra::DMatrix;

use super::Scorer;
use super::projection::LinearPredictor;
use crate::base::error::Result;
use crate::numeric::linalg::dot;
use crate::numeric::matrix::column;
use crate::procedures::measurement::factor_model::FactorModel;

/// A fraction of a factor's variance below this counts as zero.
const VARIANCE_TOLERANCE: f64 = 1e-9;

/// The square root of an error variance, or NaN if an improper solution makes that negative.
fn compute_standard_error(variance: f64, factor_variance: f64) -> f64 {
    if variance < -VARIANCE_TOLERANCE * factor_variance { f64::NAN } else { variance.max(0.0).sqrt() }
}

/// The factors' expected values, given all that was observed (Thurstone, 1935).
pub(super) struct RegressionScorer {
    variances: Vec<f64>,
    /// Caches the standard errors for each missing-data pattern.
    projection: LinearPredictor<Vec<f64>>,
}

impl RegressionScorer {
    pub fn new(model: &FactorModel) -> Result<Self> {
        let projection = LinearPredictor::new(model.covariance.clone(), &model.cross_covariance)?;
        Ok(Self { variances: model.factor_covariance.diagonal().data.into(), projection })
    }
}

impl Scorer for RegressionScorer {
    fn score(&mut self, row: &mut [f64], scores: &mut [f64], standard_errors: &mut [f64]) -> Result<()> {
        let variances = self.variances.iter().enumerate();
        standard_errors.copy_from_slice(self.projection.predict(row, scores, |explained| {
            Ok(variances.map(|(k, &variance)| compute_standard_error(variance - explained[(k, k)], variance)).collect())
        })?);
        Ok(())
    }
}

/// Generalised least squares on the items, which is unbiased at every value of the factors (Bartlett, 1937).
///
/// The weight is the inverse of ΛΦΛᵀ + Θ. That gives the same scores as Θ⁻¹, and exists where Θ is singular.
pub(super) struct BartlettScorer {
    items: Vec<usize>,
    /// The direct effects of other variables: the index in `items`, the predictor and the coefficient.
    slopes: Vec<(usize, usize, f64)>,
    variances: Vec<f64>,
    orders: Vec<FactorOrder>,
    deviations: Vec<f64>,
    weighted: Vec<f64>,
}

/// The factors of one order. They are scored with the lower-order factors treated as error.
struct FactorOrder {
    factors: Vec<usize>,
    projection: LinearPredictor<InverseInformation>,
}

/// A generalised inverse of the information. A factor that the responses do not determine has a column of NaN.
struct InverseInformation {
    matrix: DMatrix<f64>,
    errors: Vec<f64>,
}

impl BartlettScorer {
    pub fn new(model: &FactorModel, items: &[usize]) -> Result<Self> {
        let to_item_slope =
            |&(to, from, slope): &(usize, usize, f64)| Some((items.binary_search(&to).ok()?, from, slope));
        let slopes: Vec<_> = model.slopes.iter().filter_map(to_item_slope).collect();
        let remove_direct_effects = |matrix: &DMatrix<f64>| {
            let mut rows = matrix.select_rows(items);
            for &(index, from, slope) in &slopes {
                rows.row_mut(index).zip_apply(&matrix.row(from), |to, value| *to -= slope * value);
            }
            rows
        };
        let direct = (&model.loadings + &model.factor_slopes).select_rows(items);
        let total = model.compute_total_effects(&direct);
        let covariance = remove_direct_effects(&remove_direct_effects(&model.covariance).transpose());
        let cross_covariance = remove_direct_effects(&model.cross_covariance);
        let hierarchy_levels = compute_hierarchy_levels(&model.higher_order_loadings);
        let build_order = |hierarchy_level: usize| {
            let m = hierarchy_levels.len();
            // A lower-order factor stays in the design matrix unless it loads on a factor that is in that matrix.
            let loads_on_included_factor = |k: usize| {
                (0..m).any(|higher| {
                    hierarchy_levels[higher] <= hierarchy_level && model.higher_order_loadings[(k, higher)] != 0.0
                })
            };
            let loadings = total.map_with_location(|i, k, effect| {
                match (hierarchy_levels[k] > hierarchy_level, loads_on_included_factor(k)) {
                    (true, _) if hierarchy_level == 0 => direct[(i, k)],
                    (false, false) => effect,
                    _ => 0.0,
                }
            });
            // Zero unless an item's residual covaries with a factor in the design.
            let residual_cross_term = (&cross_covariance - &loadings * &model.factor_covariance) * loadings.transpose();
            let projection =
                LinearPredictor::new(&covariance - &residual_cross_term - residual_cross_term.transpose(), &loadings)?;
            Ok(FactorOrder {
                factors: (0..m).filter(|&k| hierarchy_levels[k] == hierarchy_level).collect(),
                projection,
            })
        };
        Ok(Self {
            items: items.to_vec(),
            variances: model.factor_covariance.diagonal().data.into(),
            orders: (0..=hierarchy_levels.iter().copied().max().unwrap_or(0))
                .map(build_order)
                .collect::<Result<_>>()?,
            deviations: vec![0.0; items.len()],
            weighted: vec![0.0; hierarchy_levels.len()],
            slopes,
        })
    }
}

/// The level of each factor in the hierarchy: 0 for a first-order factor, 1 for a second-order factor, and so on.
fn compute_hierarchy_levels(higher_loadings: &DMatrix<f64>) -> Vec<usize> {
    let m = higher_loadings.ncols();
    (1..m).fold(vec![0; m], |hierarchy_levels, _| {
        let hierarchy_level =
            |k: usize| (0..m).filter(|&l| higher_loadings[(l, k)] != 0.0).map(|l| hierarchy_levels[l] + 1).max();
        (0..m).map(|k| hierarchy_level(k).unwrap_or(0)).collect()
    })
}

impl Scorer for BartlettScorer {
    fn score(&mut self, row: &mut [f64], scores: &mut [f64], standard_errors: &mut [f64]) -> Result<()> {
        for FactorOrder { factors, projection } in &mut self.orders {
            for (deviation, &item) in self.deviations.iter_mut().zip(&self.items) {
                *deviation = row[item];
            }
            for &(index, from, slope) in &self.slopes {
                self.deviations[index] -= slope * row[from];
            }
            let invert = |information| Ok(InverseInformation::new(information, &self.variances));
            let inverse = projection.predict(&mut self.deviations, &mut self.weighted, invert)?;
            for &k in factors.iter() {
                scores[k] = dot(column(&inverse.matrix, k), &self.weighted);
                standard_errors[k] = inverse.errors[k];
            }
        }
        Ok(())
    }
}

impl InverseInformation {
    /// Sweeps each factor in turn, except those that are collinear with the preceding ones (Goodnight, 1979).
    fn new(mut matrix: DMatrix<f64>, variances: &[f64]) -> Self {
        let m = variances.len();
        let mut redundant = Vec::new();
        for k in 0..m {
            let pivot = matrix[(k, k)];
            let swept = matrix.column(k).into_owned();
            if pivot * variances[k] <= VARIANCE_TOLERANCE {
                redundant.push(k);
                continue;
            }
            matrix.ger(-1.0 / pivot, &swept, &swept, 1.0);
            for l in 0..m {
                matrix[(l, k)] = swept[l] / pivot;
                matrix[(k, l)] = swept[l] / pivot;
            }
            matrix[(k, k)] = -1.0 / pivot;
        }
        let is_confounded =
            |k: usize, l: usize| k == l || matrix[(k, l)].powi(2) * variances[l] > VARIANCE_TOLERANCE * variances[k];
        let is_determined: Vec<bool> = (0..m).map(|k| !redundant.iter().any(|&l| is_confounded(k, l))).collect();
        let matrix = matrix.map_with_location(|l, k, value| match (is_determined[k], redundant.contains(&l)) {
            (false, _) => f64::NAN,
            (true, true) => 0.0,
            (true, false) => -value,
        });
        let compute_error = |k: usize| {
            if is_determined[k] {
                compute_standard_error(matrix[(k, k)] - variances[k], variances[k])
            } else {
                f64::NAN
            }
        };
        Self { errors: (0..m).map(compute_error).collect(), matrix }
    }
}
