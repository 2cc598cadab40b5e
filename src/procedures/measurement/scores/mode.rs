//! Factor scores as posterior modes, for ordinal and mixed items (Samejima, 1969; Muthén, 2004, appendix 11).
//!
//! The continuous variables of a row define a normal prior for the factors. With the factors written as Lz, where z is
//! standard normal, each latent response is linear in z, and Newton's method finds the z of maximum posterior density.
//! Responses are independent given z, except within a cluster of items whose residuals are correlated.

use nalgebra::DMatrix;

use super::Scorer;
use super::probit::{ResponseLikelihood, compute_joint_likelihood, compute_likelihood};
use super::projection::LinearPredictor;
use crate::base::error::{Error, Result};
use crate::base::text::format_name_list;
use crate::model::parameter_table::ParameterTable;
use crate::numeric::linalg::{cholesky, dot, solve_cholesky};
use crate::numeric::matrix::column;
use crate::numeric::union_find::UnionFind;
use crate::procedures::measurement::factor_model::FactorModel;

/// A fraction of a variance below this counts as zero.
const VARIANCE_TOLERANCE: f64 = 1e-9;
/// A residual correlation below this in magnitude counts as zero.
const CORRELATION_TOLERANCE: f64 = 1e-7;
/// The squared Newton decrement at convergence. The step then leaves an error of about 1e-8 standard errors.
const DECREMENT_TOLERANCE: f64 = 1e-8;
/// Below this squared Newton decrement, the step is taken without a line search, which rounding could make fail.
const LINE_SEARCH_MIN_DECREMENT: f64 = 1e-4;
const MAX_STEPS: usize = 200;

pub(super) struct PosteriorModeScorer {
    continuous: Vec<usize>,
    ordinal: Vec<usize>,
    names: Vec<String>,
    /// Each ordinal item's thresholds minus its mean, with −∞ before and +∞ after them.
    thresholds: Vec<Vec<f64>>,
    /// The covariances of the factors and then the latent responses.
    joint: DMatrix<f64>,
    projection: LinearPredictor<FactorPrior>,
    deviations: Vec<f64>,
    expected: Vec<f64>,
    solver: NewtonSolver,
}

struct FactorPrior {
    /// Lᵀ.
    cholesky_transposed: DMatrix<f64>,
    /// A column for each latent response: its slopes on z, in units of its residual deviation.
    slopes: DMatrix<f64>,
    residual_sds: Vec<f64>,
    /// The items whose residuals correlate with no other's.
    independent: Vec<usize>,
    clusters: Vec<ResidualCluster>,
}

/// Items that are linked by the correlations of their residuals.
struct ResidualCluster {
    items: Vec<usize>,
    correlations: DMatrix<f64>,
}

/// The buffers of Newton's method.
struct NewtonSolver {
    /// For each observed item, the bounds of its category at z = 0.
    bounds: Vec<Option<(f64, f64)>>,
    point: Vec<f64>,
    step: Vec<f64>,
    gradient: Vec<f64>,
    curvature: DMatrix<f64>,
}

impl PosteriorModeScorer {
    pub fn new(table: &ParameterTable, model: &FactorModel, means: &[f64]) -> Result<Self> {
        let (variable_count, m) = model.loadings.shape();
        let (ordinal, continuous): (Vec<usize>, Vec<usize>) =
            (0..variable_count).partition(|&item| table.is_ordinal(item));
        let covariance = |a: usize, b: usize| match (a.min(b), a.max(b)) {
            (a, b) if b < variable_count => model.covariance[(a, b)],
            (a, b) if a < variable_count => model.cross_covariance[(a, b - variable_count)],
            (a, b) => model.factor_covariance[(a - variable_count, b - variable_count)],
        };
        let block = |rows: &[usize], columns: &[usize]| {
            DMatrix::from_fn(rows.len(), columns.len(), |i, j| covariance(rows[i], columns[j]))
        };
        let targets: Vec<usize> = (variable_count..variable_count + m).chain(ordinal.iter().copied()).collect();
        let thresholds = |&item: &usize| {
            let inner =
                model.thresholds[table.threshold_positions(item)].iter().map(|threshold| threshold - means[item]);
            [f64::NEG_INFINITY].into_iter().chain(inner).chain([f64::INFINITY]).collect::<Vec<_>>()
        };
        let thresholds: Vec<Vec<f64>> = ordinal.iter().map(thresholds).collect();
        let names = table.variable_names(&ordinal);
        if let Some(item) = thresholds.iter().position(|thresholds| !thresholds.is_sorted_by(|a, b| a < b)) {
            let message = format!(
                "the thresholds of {} are not increasing, so scores cannot be computed; free them",
                names[item]
            );
            return Err(Error::argument("fit", message));
        }
        let zeros = vec![0.0; m];
        Ok(Self {
            joint: block(&targets, &targets),
            projection: LinearPredictor::new(block(&continuous, &continuous), &block(&continuous, &targets))?,
            deviations: vec![0.0; continuous.len()],
            expected: vec![0.0; targets.len()],
            solver: NewtonSolver {
                bounds: vec![None; ordinal.len()],
                point: zeros.clone(),
                step: zeros.clone(),
                gradient: zeros,
                curvature: DMatrix::zeros(m, m),
            },
            continuous,
            ordinal,
            names,
            thresholds,
        })
    }
}

impl Scorer for PosteriorModeScorer {
    fn score(&mut self, row: &mut [f64], scores: &mut [f64], standard_errors: &mut [f64]) -> Result<()> {
        let m = scores.len();
        let solver = &mut self.solver;
        for (deviation, &variable) in self.deviations.iter_mut().zip(&self.continuous) {
            *deviation = row[variable];
        }
        let derive = |explained| FactorPrior::new(&self.joint, explained, &self.names);
        let prior = self.projection.predict(&mut self.deviations, &mut self.expected, derive)?;

        for (item, &variable) in self.ordinal.iter().enumerate() {
            let bound =
                |index: usize| (self.thresholds[item][index] - self.expected[m + item]) / prior.residual_sds[item];
            let category = (!row[variable].is_nan()).then_some(row[variable] as usize);
            solver.bounds[item] = category.map(|category| (bound(category), bound(category + 1)));
        }
        if solver.find_mode(prior).is_none() {
            scores.fill(f64::NAN);
            return Ok(());
        }
        for (k, (score, standard_error)) in scores.iter_mut().zip(standard_errors).enumerate() {
            let direction = column(&prior.cholesky_transposed, k);
            *score = self.expected[k] + dot(direction, &solver.point);
            solver.step.copy_from_slice(direction);
            solve_cholesky(&solver.curvature, &mut solver.step);
            *standard_error = dot(direction, &solver.step).sqrt();
        }
        Ok(())
    }
}

impl FactorPrior {
    /// Computes the factors' columns of a Cholesky decomposition, skipping a factor that the others determine.
    fn new(joint: &DMatrix<f64>, explained: DMatrix<f64>, names: &[String]) -> Result<Self> {
        let size = joint.nrows();
        let m = joint.nrows() - names.len();
        let mut rows = DMatrix::<f64>::zeros(m, size);
        let residual_covariance = |rows: &DMatrix<f64>, i: usize, j: usize| {
            joint[(i, j)] - explained[(i, j)] - dot(column(rows, i), column(rows, j))
        };
        for k in 0..m {
            let pivot = residual_covariance(&rows, k, k);
            if pivot < -VARIANCE_TOLERANCE * joint[(k, k)] {
                let message =
                    "the factors' covariances are improper, so scores cannot be computed; see its diagnostics";
                return Err(Error::argument("fit", message));
            }
            if pivot > VARIANCE_TOLERANCE * joint[(k, k)] {
                for i in (k..size).rev() {
                    rows[(k, i)] = residual_covariance(&rows, i, k) / pivot.sqrt();
                }
            }
        }
        let residual_sds: Vec<f64> = (m..size).map(|i| residual_covariance(&rows, i, i).sqrt()).collect();
        let has_residual = |item: usize| residual_sds[item].powi(2) > VARIANCE_TOLERANCE * joint[(m + item, m + item)];
        if let Some(item) = (0..names.len()).find(|&item| !has_residual(item)) {
            let message = format!(
                "{} has no positive residual variance, so posterior modes do not exist; leave it out, or fit fewer \
                 factors",
                names[item]
            );
            return Err(Error::argument("fit", message));
        }
        let slopes = rows.columns(m, names.len()).map_with_location(|_, item, slope| slope / residual_sds[item]);
        let correlation =
            |i: usize, j: usize| residual_covariance(&rows, m + i, m + j) / (residual_sds[i] * residual_sds[j]);
        let mut linked = UnionFind::new(names.len());
        for i in 0..names.len() {
            for j in (0..i).filter(|&j| correlation(i, j).abs() > CORRELATION_TOLERANCE) {
                linked.union(i, j);
            }
        }
        let (singletons, correlated): (Vec<_>, Vec<_>) =
            linked.into_sets().into_iter().partition(|items| items.len() == 1);
        let clusters = correlated.into_iter().map(|items| ResidualCluster::new(items, correlation, names));
        let clusters = clusters.collect::<Result<_>>()?;
        Ok(Self {
            cholesky_transposed: rows.columns(0, m).into_owned(),
            slopes,
            residual_sds,
            independent: singletons.concat(),
            clusters,
        })
    }
}

impl ResidualCluster {
    fn new(items: Vec<usize>, correlation: impl Fn(usize, usize) -> f64, names: &[String]) -> Result<Self> {
        let correlations = DMatrix::from_fn(items.len(), items.len(), |i, j| correlation(items[i], items[j]));
        if cholesky(&mut correlations.clone()).is_err() {
            let names = format_name_list(&items.iter().map(|&item| names[item].clone()).collect::<Vec<_>>());
            let message =
                format!("the residual covariances of {names} are improper, so scores cannot be computed; drop one");
            return Err(Error::argument("fit", message));
        }
        Ok(Self { items, correlations })
    }
}

impl NewtonSolver {
    /// Writes the mode to `point`, and the Cholesky factor of the curvature at the mode to `curvature`.
    fn find_mode(&mut self, prior: &FactorPrior) -> Option<()> {
        self.point.fill(0.0);
        let mut log_density = self.evaluate(prior);
        let mut decrement = f64::INFINITY;
        let mut uses_line_search = false;
        let mut trial_log_density = log_density;
        for _ in 0..MAX_STEPS {
            if uses_line_search && (trial_log_density < log_density || trial_log_density.is_nan()) {
                for step in &mut self.step {
                    *step *= 0.5;
                }
                for (point, step) in self.point.iter_mut().zip(&self.step) {
                    *point -= step;
                }
            } else {
                cholesky(&mut self.curvature).ok()?;
                if decrement < DECREMENT_TOLERANCE {
                    return Some(());
                }
                self.step.copy_from_slice(&self.gradient);
                solve_cholesky(&self.curvature, &mut self.step);
                log_density = trial_log_density;
                decrement = dot(&self.step, &self.gradient);
                uses_line_search = decrement > LINE_SEARCH_MIN_DECREMENT;
                for (point, step) in self.point.iter_mut().zip(&self.step) {
                    *point += step;
                }
            }
            trial_log_density = self.evaluate(prior);
        }
        None
    }

    /// The log posterior at `point`. Sets its gradient and the lower triangle of its curvature.
    fn evaluate(&mut self, prior: &FactorPrior) -> f64 {
        let m = self.point.len();
        let mut log_density = -0.5 * self.point.iter().map(|z| z * z).sum::<f64>();
        for (gradient, z) in self.gradient.iter_mut().zip(&self.point) {
            *gradient = -z;
        }
        self.curvature.fill_with_identity();
        for &item in &prior.independent {
            let Some((lower, upper)) = self.bounds[item] else { continue };
            let slopes = column(&prior.slopes, item);
            let shift: f64 = slopes.iter().zip(&self.point).map(|(slope, z)| slope * z).sum();
            let ResponseLikelihood { log_probability, slope, curvature } =
                compute_likelihood(lower - shift, upper - shift);
            log_density += log_probability;
            for (k, entries) in self.curvature.as_mut_slice().chunks_exact_mut(m).enumerate() {
                self.gradient[k] += slope * slopes[k];
                let weight = curvature * slopes[k];
                for (entry, other) in entries[k..].iter_mut().zip(&slopes[k..]) {
                    *entry += weight * other;
                }
            }
        }
        log_density + prior.clusters.iter().map(|cluster| self.add_cluster(cluster, &prior.slopes)).sum::<f64>()
    }

    /// The log probability of a cluster's responses at `point`. Adds to the gradient and the curvature.
    fn add_cluster(&mut self, cluster: &ResidualCluster, slopes: &DMatrix<f64>) -> f64 {
        let observed = cluster.items.iter().enumerate().filter_map(|(index, &item)| {
            let (lower, upper) = self.bounds[item]?;
            let shift = dot(column(slopes, item), &self.point);
            Some((index, item, (lower - shift, upper - shift)))
        });
        let (indices, items, bounds): (Vec<_>, Vec<_>, Vec<_>) = observed.collect();
        if items.is_empty() {
            return 0.0;
        }
        let likelihood =
            compute_joint_likelihood(cluster.correlations.select_rows(&indices).select_columns(&indices), &bounds);
        let slopes = slopes.select_columns(&items);
        for (gradient, term) in self.gradient.iter_mut().zip(&(&slopes * likelihood.slopes)) {
            *gradient += term;
        }
        self.curvature += &slopes * likelihood.curvature * slopes.transpose();
        likelihood.log_probability
    }
}
