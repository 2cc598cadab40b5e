//! Parameter recovery in a Monte Carlo study: pairs each estimate with two reference values. The *generating* value is
//! the one that the data were simulated from. The *pseudo-true* value (`limit` in the API) is the model's estimate from
//! the population's exact moments.

use std::collections::HashMap;
use std::sync::Arc;

use nalgebra::DMatrix;

use super::pseudo_true::ModelContext;
use super::{EstimateWithReference, StudyParameter};
use crate::analysis::{BlockRotation, Estimate, Fit, ParameterEstimate, UnrotatedFit, Workspace};
use crate::base::error::Result;
use crate::data::sample::SampleSet;
use crate::model::parameter_table::{ParameterTable, ParameterValue};
use crate::model::spec::{Op, Term};
use crate::rotation::{FactorMatcher, align};
use crate::simulation::{PopulationGroup, TrueValues};

/// The relative tolerance within which a fixed value of the model equals the generating value.
const FIXED_VALUE_TOLERANCE: f64 = 1e-8;

/// The parameters and reference values that all replications of one model in one condition share.
pub(super) struct RecoveryEvaluator {
    pub parameters: Vec<StudyParameter>,
    /// The index of each parameter in its group's table.
    row_indices: Vec<usize>,
    /// For each rotation, the matcher that aligns its factors with the generating loadings.
    matchers: Vec<FactorMatcher>,
    mappings: Vec<GroupMapping>,
    references: Vec<ReferenceValues>,
    /// Whether the fit to the population exists and is unique.
    has_pseudo_true_values: bool,
}

/// The values that a parameter's estimates are compared with.
struct ReferenceValues {
    generating: Option<f64>,
    pseudo_true: Option<f64>,
}

/// The correspondence between one group of the model and that of the population.
#[derive(Clone)]
struct GroupMapping {
    values: Option<TrueValues>,
    /// The population's factor for each of the model's, with the sign −1 if one is the reflection of the other.
    factors: HashMap<String, Option<(String, f64)>>,
    /// Whether the model's variables have the units, and the origins, in which the population is specified.
    has_same_units: bool,
    has_same_origins: bool,
    /// Whether some items, like factors, have no unit of their own.
    is_ordinal: bool,
}

impl RecoveryEvaluator {
    pub fn new(context: ModelContext<'_>) -> Result<Self> {
        let sample_set = context.create_population_samples();
        let mut workspace = context.create_population_workspace();
        let population_fit = sample_set
            .as_ref()
            .and_then(|sample_set| Fit::new(&mut workspace, sample_set).ok().filter(Fit::is_converged));
        let Workspace { fitter, discrepancy, optimizer_options, .. } = &mut workspace;
        let has_pseudo_true_values = population_fit.as_ref().is_some_and(Fit::has_standard_errors)
            && sample_set.is_some_and(|sample_set| {
                !fitter.has_tied_minimum(discrepancy, &sample_set.samples, *optimizer_options)
            });
        // The fit to the pilot sample can also supply the list of parameters and the order of the factors.
        let fit = population_fit.map_or_else(|| context.prepared.fit(), Ok)?;
        let parameter_table = context.prepared.model.parameter_table().map(Arc::as_ref);
        let groups = context.population.groups().iter().enumerate();
        let mappings: Vec<_> =
            groups.map(|(index, group)| GroupMapping::new(&fit, parameter_table, index, group)).collect();

        let mut matchers = Vec::new();
        if let Some(parameter_table) = parameter_table {
            for (block, set) in fit.rotations().iter().zip(&parameter_table.rotation_sets) {
                let rotation = context
                    .prepared
                    .analysis()
                    .rotations
                    .resolve_for_block(parameter_table, &parameter_table.blocks[set[0].block]);
                let column_constraints =
                    rotation.find_column_constraints(&block.rotated.loadings, &block.items, &block.factors)?;
                let reference = mappings[block.group].get_reference_loadings(block, parameter_table, set[0].block);
                matchers.push(FactorMatcher::new(reference, column_constraints));
            }
        }
        let (parameters, row_indices) = list_parameters(&fit, context).into_iter().unzip();
        let mut evaluator =
            Self { parameters, row_indices, matchers, mappings, references: Vec::new(), has_pseudo_true_values };
        let fit = fit.into_unrotated().rotate_and_align(|rotations| evaluator.align_factors(rotations))?;
        evaluator.references =
            evaluator.compute_references(&evaluator.mappings, has_pseudo_true_values.then_some(&fit));
        Ok(evaluator)
    }

    /// Fits `sample_set` in `workspace`, and returns each parameter's estimate, or none if the fit does not converge.
    ///
    /// The samplers of `context` drew the sample. Thresholds are omitted unless the sample `has_all_categories`.
    pub fn estimate_parameters(
        &self,
        workspace: &mut Workspace,
        sample_set: &Arc<SampleSet>,
        context: ModelContext<'_>,
        has_all_categories: bool,
    ) -> Result<Vec<Option<EstimateWithReference>>> {
        let Some(fit) = self.fit_and_align(workspace, sample_set, true)? else { return Ok(Vec::new()) };
        let is_redrawn = context.samplers.iter().any(|sampler| sampler.redrawn_loadings().is_some());
        let references = if is_redrawn { &self.compute_redrawn_references(context) } else { &self.references };
        let estimates = references.iter().enumerate().map(|(index, reference)| {
            if !has_all_categories && self.parameters[index].term.op == Op::Threshold {
                return None;
            }
            let estimate = self.find_estimate(&fit, index)?;
            Some(EstimateWithReference { estimate, generating: reference.generating, limit: reference.pseudo_true })
        });
        Ok(estimates.collect())
    }

    fn fit_and_align(
        &self,
        workspace: &mut Workspace,
        sample_set: &Arc<SampleSet>,
        computes_standard_errors: bool,
    ) -> Result<Option<Fit>> {
        let unrotated = UnrotatedFit::estimate(workspace, sample_set, computes_standard_errors)?;
        if !unrotated.is_converged() {
            return Ok(None);
        }
        Ok(unrotated.rotate_and_align(|rotations| self.align_factors(rotations)).ok())
    }

    /// Returns the reference values for the minor loadings that the samplers of `context` drew last.
    fn compute_redrawn_references(&self, context: ModelContext<'_>) -> Vec<ReferenceValues> {
        let mut mappings = self.mappings.clone();
        for (mapping, sampler) in mappings.iter_mut().zip(context.samplers) {
            if let Some(values) = &mut mapping.values {
                values.update_loadings(sampler);
            }
        }
        let mut population_fit = None;
        if self.has_pseudo_true_values
            && let Some(sample_set) = context.create_population_samples()
        {
            population_fit =
                self.fit_and_align(&mut context.create_population_workspace(), &sample_set, false).ok().flatten();
        }
        self.compute_references(&mappings, population_fit.as_ref())
    }

    fn compute_references(&self, mappings: &[GroupMapping], population_fit: Option<&Fit>) -> Vec<ReferenceValues> {
        // The standardised values of a conditional model would depend on the pilot sample's covariate variances.
        let is_conditional = |fit: &Fit| !fit.layout().conditioned_on().is_empty();
        let references = self.parameters.iter().enumerate().map(|(index, parameter)| {
            let fit = population_fit.filter(|fit| !(parameter.standardised && is_conditional(fit)));
            ReferenceValues {
                generating: mappings[parameter.group.unwrap_or(0)].get_generating_value(parameter),
                pseudo_true: fit.and_then(|fit| self.find_estimate(fit, index)).map(|estimate| estimate.value),
            }
        });
        references.collect()
    }

    fn find_estimate(&self, fit: &Fit, index: usize) -> Option<Estimate> {
        let parameter = &self.parameters[index];
        let rows = get_parameter_table(fit, parameter.group);
        let is_match = |row: &&ParameterEstimate| row.term == parameter.term;
        let row = rows.get(self.row_indices[index]).filter(is_match).or_else(|| rows.iter().find(is_match))?;
        if parameter.standardised { row.standardised } else { Some(row.estimate) }
    }

    /// Reorders and reflects the rotated factors to match the generating loadings, as far as the criterion allows.
    fn align_factors(&self, mut rotations: Vec<BlockRotation>) -> Vec<BlockRotation> {
        for (BlockRotation { rotated, .. }, matcher) in rotations.iter_mut().zip(&self.matchers) {
            if let Ok(alignment) = matcher.match_factors(&rotated.loadings) {
                rotated.permute(&alignment.matrix());
            }
        }
        rotations
    }
}

/// Returns the parameters of `group`, or the defined parameters for `None`.
fn get_parameter_table(fit: &Fit, group: Option<usize>) -> &[ParameterEstimate] {
    group.map_or(fit.defined(), |group| fit.groups()[group].parameters())
}

/// Returns the parameters to report, each with its row index: the free ones, and the standardised marker loadings.
fn list_parameters(fit: &Fit, context: ModelContext<'_>) -> Vec<(StudyParameter, usize)> {
    // An ordinal item that is analysed as continuous has the units of its category codes, not those of the population.
    let first_group = &context.population.groups()[0];
    let threshold_counts = context.view.templates[0].layout().threshold_counts();
    let is_recoded = |(i, &item): (usize, &usize)| {
        threshold_counts.get(i).is_none_or(|&count| count == 0) && !first_group.compute_thresholds(item).is_empty()
    };
    let keeps_units = !context.view.columns.iter().enumerate().any(is_recoded);

    let mut parameters = Vec::new();
    for group in (0..fit.groups().len()).map(Some).chain([None]) {
        for (index, row) in get_parameter_table(fit, group).iter().enumerate() {
            let is_marker = row.term.op == Op::Loading && row.estimate.value != 0.0;
            let keeps_origin = keeps_units || row.term.op != Op::Intercept;
            if row.free && keeps_units {
                parameters.push((StudyParameter { group, term: row.term.clone(), standardised: false }, index));
            }
            if (row.free || is_marker) && keeps_origin && row.standardised.is_some() {
                parameters.push((StudyParameter { group, term: row.term.clone(), standardised: true }, index));
            }
        }
    }
    parameters
}

impl GroupMapping {
    fn new(fit: &Fit, parameter_table: Option<&ParameterTable>, index: usize, group: &PopulationGroup) -> Self {
        let mut mapping = Self {
            values: TrueValues::from_group(group),
            factors: HashMap::new(),
            has_same_units: true,
            has_same_origins: true,
            is_ordinal: parameter_table.is_some_and(|parameter_table| parameter_table.layouts[0].is_ordinal()),
        };
        let Some(parameter_table) = parameter_table else { return mapping };
        mapping.match_factors(fit, parameter_table, index, group.factors());
        for row in &parameter_table.groups[index] {
            let ParameterValue::Fixed(fixed) = row.value else { continue };
            let generating_value = mapping.get_true_value(&parameter_table.term(row.entry, row.op), false);
            let tolerance = FIXED_VALUE_TOLERANCE * fixed.abs().max(1.0);
            let is_equal =
                generating_value.is_some_and(|generating_value| (generating_value - fixed).abs() <= tolerance);
            // A loading, path or covariance that is fixed at zero sets no unit.
            match row.op {
                Op::Intercept | Op::Threshold => mapping.has_same_origins &= is_equal,
                _ => mapping.has_same_units &= is_equal || fixed == 0.0,
            }
        }
        mapping
    }

    /// Matches confirmatory factors by name. Exploratory ones, and those with other names, are matched by their
    /// loadings.
    fn match_factors(
        &mut self,
        fit: &Fit,
        parameter_table: &ParameterTable,
        group: usize,
        population_factors: &[String],
    ) {
        let group = &fit.groups()[group];
        let loadings = group.standardised_loadings().unwrap_or_else(|| group.loadings());
        let items = &parameter_table.names[..parameter_table.observed_count()];
        // Each set of the model's factors, with the population's factors that it can match.
        let mut sets: Vec<_> = parameter_table
            .blocks
            .iter()
            .map(|block| (parameter_table.variable_names(&block.factors), population_factors))
            .collect();
        let efa_positions = parameter_table.locate_efa_factors();
        let confirmatory = parameter_table.factors().filter(|&factor| efa_positions[factor].is_none());
        let mut unmatched = Vec::new();
        for name in confirmatory.map(|factor| parameter_table.names[factor].clone()) {
            match population_factors.iter().position(|other| *other == name) {
                Some(index) => sets.push((vec![name], &population_factors[index..=index])),
                None => unmatched.push(name),
            }
        }
        sets.push((unmatched, population_factors));

        for (factors, candidates) in sets {
            let estimated = DMatrix::from_fn(items.len(), factors.len(), |i, j| {
                loadings.get(&items[i], &factors[j]).unwrap_or(0.0)
            });
            let generating_loadings = DMatrix::from_fn(items.len(), candidates.len(), |i, j| {
                let term = Term::new(&candidates[j], Op::Loading, &items[i]);
                self.values.as_ref().and_then(|values| values.get_value(&term, true)).unwrap_or(0.0)
            });
            let matches =
                align(&generating_loadings, &estimated).map(|alignment| alignment.matches).unwrap_or_default();
            for (index, name) in factors.into_iter().enumerate() {
                // A higher-order factor has no observed indicators, so it can match only by name.
                let matched = matches.get(index).copied().flatten();
                let matched =
                    matched.filter(|matched| matched.congruence.is_some() || candidates[matched.column] == name);
                self.factors.insert(name, matched.map(|matched| (candidates[matched.column].clone(), matched.sign)));
            }
        }
    }

    /// Returns the population's value of the model's parameter `term`, whatever the model's units.
    fn get_true_value(&self, term: &Term, is_standardised: bool) -> Option<f64> {
        let map_name = |name: &String| self.factors.get(name).cloned().unwrap_or_else(|| Some((name.clone(), 1.0)));
        let (lhs, lhs_sign) = map_name(&term.lhs)?;
        let (rhs, rhs_sign) = map_name(&term.rhs)?;
        let value = self.values.as_ref()?.get_value(&Term::new(lhs, term.op, rhs), is_standardised)?;
        // Adding 0 converts −0 to 0.
        Some(value * lhs_sign * rhs_sign + 0.0)
    }

    /// Returns the population's value of `parameter`, if it is in the units and origins of the model.
    fn get_generating_value(&self, parameter: &StudyParameter) -> Option<f64> {
        let Term { lhs, op, rhs } = &parameter.term;
        let involves_factor = self.factors.contains_key(lhs) || self.factors.contains_key(rhs);
        let depends_on_units = !parameter.standardised && (involves_factor || self.is_ordinal || *op == Op::Defined);
        let depends_on_origins = matches!(op, Op::Intercept | Op::Threshold);
        if (depends_on_units && !self.has_same_units) || (depends_on_origins && !self.has_same_origins) {
            return None;
        }
        self.get_true_value(&parameter.term, parameter.standardised)
    }

    /// Returns the generating loadings of the factors of `block`, or its own loadings if the population has none.
    fn get_reference_loadings(&self, block: &BlockRotation, table: &ParameterTable, index: usize) -> DMatrix<f64> {
        let items = table.variable_names(&table.blocks[index].items);
        let factors = table.variable_names(&table.blocks[index].factors);
        let generating_loadings = DMatrix::from_fn(block.items.len(), block.factors.len(), |item, factor| {
            self.get_true_value(&Term::new(&factors[factor], Op::Loading, &items[item]), true).unwrap_or(0.0)
        });
        if generating_loadings.amax() > 0.0 { generating_loadings } else { block.rotated.loadings.clone() }
    }
}
