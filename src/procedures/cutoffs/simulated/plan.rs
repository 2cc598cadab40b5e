//! Builds the populations from which a cutoff simulation draws samples: the fitted model (level 0) and increasingly
//! misspecified populations (levels 1 and up).

use super::alternative::reorder_alternative_moments;
use super::discrepancy::{DISCREPANCY_LEVELS, compute_lkj_concentration};
use super::misfit_scale::{FIT_CATEGORY_THRESHOLDS, compute_mean_communality};
use super::omission::{Omission, compute_cross_loading, sign_residual_correlation};
use super::standardised::StandardisedSolution;
use super::{CutoffMethod, OmittedParameter};
use crate::analysis::{Fit, Prepared};
use crate::base::error::{Error, Result};
use crate::model::spec::{Op, Term};
use crate::moments::{FitStatistics, Moments};
use crate::report::table::Cell;
use crate::simulation::{deflate_implied, fit_population};

/// The extraction starts of a fit to a population, in which an omitted factor can cause local minima.
pub(super) const POPULATION_STARTS: usize = 10;
/// The relative tolerance, and the maximum number of iterations, for scaling a population to a target misfit size.
const MISFIT_SIZE_TOLERANCE: f64 = 0.005;
const MAX_SCALING_STEPS: usize = 12;

/// The population from which the samples of one level are drawn.
pub(super) enum PopulationKind {
    Model,
    /// The observed rows, transformed to fit the model.
    TransformedRows,
    Misspecified(Omission),
    /// An omission that is scaled to the upper bound of the fit category of this name.
    Scaled(Omission, &'static str),
    /// The model with random errors of this mean size in its correlations, and the label of that size.
    Perturbed(f64, &'static str),
    Alternative(Vec<Moments>),
}

/// A method's levels, and the fitted solution from which their populations are built.
pub(super) struct LevelPlan {
    pub method: CutoffMethod,
    /// The population of each level, from level 0.
    pub levels: Vec<PopulationKind>,
    /// The items' mean communality in the populations, if the model has factors.
    pub communality: Option<f64>,
    /// Each group's implied moments, with the communalities shrunk by `deflation` to correct for overfitting.
    model_moments: Vec<Moments>,
    /// Each group's standardised solution; empty if the model has no parameter table.
    solutions: Vec<StandardisedSolution>,
    /// The index of the largest group, whose solution determines the omitted parameters.
    largest_group: usize,
    item_names: Vec<String>,
    factor_names: Vec<String>,
}

impl LevelPlan {
    /// Plans the levels of `method`, or of the first method that applies to the model.
    pub fn new(
        fit: &Fit,
        statistics: &FitStatistics,
        method: Option<CutoffMethod>,
        alternative: Option<&FitStatistics>,
        deflation: f64,
    ) -> Result<Self> {
        let groups = 0..statistics.groups.len();
        let table = fit.solution().ok().map(|solution| &solution.table);
        let mut solutions = Vec::new();
        if table.is_some() {
            solutions =
                groups.clone().map(|group| StandardisedSolution::new(fit, group, deflation)).collect::<Result<_>>()?;
        }
        let mut plan = Self {
            method: CutoffMethod::Null,
            levels: Vec::new(),
            communality: compute_mean_communality(fit).map(|communality| communality * deflation),
            model_moments: deflate_implied(statistics, deflation),
            solutions,
            largest_group: groups.rev().max_by_key(|&group| statistics.groups[group].n).unwrap_or(0),
            item_names: table.map_or_default(|table| table.names[..table.observed_count()].to_vec()),
            factor_names: table.map_or_default(|table| table.names[table.factors()].to_vec()),
        };
        let is_exploratory = table.is_some_and(|table| table.blocks.iter().any(|block| block.factors.len() > 1));
        let alternative =
            alternative.map(|alternative| reorder_alternative_moments(statistics, alternative)).transpose()?;
        let default_method = [CutoffMethod::Dynamic, CutoffMethod::OmittedFactor, CutoffMethod::Discrepancy]
            .into_iter()
            .find(|&method| plan.create_misspecified_levels(method, is_exploratory).is_ok())
            .unwrap_or(CutoffMethod::Null);
        plan.method = method.unwrap_or(if alternative.is_some() { CutoffMethod::Roc } else { default_method });
        let create_error =
            |reason| Error::argument("method", format!("{} {reason}; use the method {default_method}", plan.method));
        let levels = match (plan.method, alternative) {
            (CutoffMethod::Roc, Some(alternative)) => vec![PopulationKind::Alternative(alternative)],
            (_, Some(_)) => return Err(Error::argument("rival", "only the method roc uses one")),
            (method, None) => plan.create_misspecified_levels(method, is_exploratory).map_err(create_error)?,
        };
        plan.levels.push(if plan.method == CutoffMethod::Bootstrap {
            PopulationKind::TransformedRows
        } else {
            PopulationKind::Model
        });
        plan.levels.extend(levels);
        Ok(plan)
    }

    /// Returns the levels from 1 on, or the reason why `method` does not apply.
    fn create_misspecified_levels(
        &self,
        method: CutoffMethod,
        is_exploratory: bool,
    ) -> Result<Vec<PopulationKind>, &'static str> {
        let create_omitted_levels = |create: fn(&StandardisedSolution) -> Vec<Omission>| -> Vec<PopulationKind> {
            self.solutions
                .get(self.largest_group)
                .into_iter()
                .flat_map(create)
                .map(PopulationKind::Misspecified)
                .collect()
        };
        let create_scaled_levels = |create: fn(&StandardisedSolution) -> Option<Omission>| -> Vec<PopulationKind> {
            let omission = self.communality.and(self.solutions.get(self.largest_group)).and_then(create);
            omission.map_or_default(|omission| {
                FIT_CATEGORY_THRESHOLDS.map(|(_, category)| PopulationKind::Scaled(omission.clone(), category)).into()
            })
        };
        let (levels, requirement) = match method {
            CutoffMethod::Null | CutoffMethod::Bootstrap => return Ok(Vec::new()),
            CutoffMethod::Roc => return Err("needs a rival model (option `rival`), and none is stated"),
            CutoffMethod::Dynamic if is_exploratory => {
                return Err("omits cross-loadings, which an exploratory model has already");
            }
            CutoffMethod::Dynamic => (
                create_omitted_levels(Omission::create_dynamic_levels),
                "needs items with one loading and no residual covariance, and four of them if there is one factor",
            ),
            CutoffMethod::OmittedFactor => {
                (create_scaled_levels(Omission::create_factor), "needs four items that load on factors")
            }
            CutoffMethod::OmittedResiduals => (
                create_scaled_levels(Omission::create_residual_correlations),
                "needs four items that load on factors and have no residual covariance",
            ),
            CutoffMethod::Discrepancy => {
                let item_count = self.model_moments[0].covariance.nrows();
                let sizes = DISCREPANCY_LEVELS
                    .into_iter()
                    .filter(|&(size, _)| item_count > 1 && compute_lkj_concentration(size, item_count).is_some());
                (
                    sizes.map(|(size, label)| PopulationKind::Perturbed(size, label)).collect(),
                    "needs from 2 to 442 variables",
                )
            }
        };
        if levels.is_empty() { Err(requirement) } else { Ok(levels) }
    }

    /// Scales each omitted factor or set of residual correlations to its level's size of misfit.
    ///
    /// If a size cannot be reached, removes that level and those above it, and returns a warning.
    pub fn scale_levels(&mut self, prepared: &Prepared) -> Option<String> {
        for (level, (size, category)) in (1..self.levels.len()).zip(FIT_CATEGORY_THRESHOLDS) {
            let PopulationKind::Scaled(omission, _) = &self.levels[level] else { continue };
            let mut candidates = std::iter::successors(Some(omission.clone()), Omission::split_factors).take(3);
            let Some(scaled) = candidates.find_map(|omission| self.scale_to_misfit_size(prepared, &omission, size))
            else {
                self.levels.truncate(level);
                return Some(format!(
                    "Level {level} and any above it are left out, because no omission of this kind gives this model a \
                     misfit of size {}.",
                    Cell::bounded(size, 2)
                ));
            };
            self.levels[level] = PopulationKind::Scaled(scaled, category);
        }
        None
    }

    /// Scales `omission` to the misfit size `target` by the secant method, which starts from 0 because the size is
    /// nearly proportional to the omitted covariances.
    fn scale_to_misfit_size(&self, prepared: &Prepared, omission: &Omission, target: f64) -> Option<Omission> {
        let mut previous_multiplier = 0.0;
        let mut previous_size = 0.0;
        let mut multiplier = 1.0;
        for _ in 0..MAX_SCALING_STEPS {
            let scaled = omission.scale(multiplier)?;
            let population = self.build_population(&PopulationKind::Misspecified(scaled.clone()));
            let size = fit_population(prepared, &population, POPULATION_STARTS)?.srmr / self.communality?;
            if (size - target).abs() <= MISFIT_SIZE_TOLERANCE * target {
                return Some(scaled);
            }
            let slope = (size - previous_size) / (multiplier - previous_multiplier);
            previous_multiplier = multiplier;
            previous_size = size;
            multiplier += (target - size) / slope;
            let is_valid_step = slope > 0.0 && multiplier > 0.0;
            if !is_valid_step {
                return None;
            }
        }
        None
    }

    /// Returns each group's population moments, before any random errors.
    pub fn build_population(&self, kind: &PopulationKind) -> Vec<Moments> {
        let mut population = if let PopulationKind::Alternative(alternative) = kind {
            alternative.clone()
        } else {
            self.model_moments.clone()
        };
        if let PopulationKind::Misspecified(omission) | PopulationKind::Scaled(omission, _) = kind {
            for (moments, solution) in population.iter_mut().zip(&self.solutions) {
                omission.add_to(&mut moments.covariance, solution);
            }
        }
        population
    }

    /// Lists the loadings or residual correlations that the population has and the model omits; none for a whole factor.
    pub fn list_omitted_parameters(&self, kind: &PopulationKind) -> Vec<OmittedParameter> {
        let items = &self.item_names;
        let create_loading = |&(item, factor): &(usize, usize)| OmittedParameter {
            term: Term::new(&self.factor_names[factor], Op::Loading, &items[item]),
            value: compute_cross_loading(&self.solutions[self.largest_group], item, factor),
        };
        let create_correlation = |size: f64, &(i, j): &(usize, usize)| OmittedParameter {
            term: Term::new(&items[i], Op::Covariance, &items[j]),
            value: sign_residual_correlation(&self.solutions[self.largest_group], size, i, j),
        };
        let (PopulationKind::Misspecified(omission) | PopulationKind::Scaled(omission, _)) = kind else {
            return Vec::new();
        };
        match omission {
            Omission::CrossLoadings(loadings) => loadings.iter().map(create_loading).collect(),
            Omission::ResidualCorrelations(size, pairs) => {
                pairs.iter().map(|pair| create_correlation(*size, pair)).collect()
            }
            Omission::Factors(..) => Vec::new(),
        }
    }
}

impl PopulationKind {
    /// Returns a noun phrase for the population, which can follow "the misfit of".
    pub fn describe(&self) -> String {
        let format_count =
            |count: usize, noun: &str| format!("{count} omitted {noun}{}", if count == 1 { "" } else { "s" });
        let describe = |omission: &Omission| match omission {
            Omission::CrossLoadings(loadings) => format_count(loadings.len(), "cross-loading"),
            Omission::ResidualCorrelations(_, pairs) => format_count(pairs.len(), "residual correlation"),
            Omission::Factors(_, factors) => format_count(factors.len(), "factor"),
        };
        match self {
            Self::Model => "the model itself".to_owned(),
            Self::TransformedRows => "the data, made to fit the model".to_owned(),
            Self::Misspecified(omission) => describe(omission),
            Self::Scaled(omission, name) => format!("{} (barely {name})", describe(omission)),
            Self::Perturbed(size, label) => format!("correlations off by {} (\"{label}\")", Cell::bounded(*size, 3)),
            Self::Alternative(_) => "the rival model".to_owned(),
        }
    }
}
