//! The reported estimates: rotated, standardised and defined parameters, each with its standard error.
//!
//! Every estimate is a [`Dual`] in the base variables: theta, then the entries of each rotation's W and T = W⁻¹.
//! Its variance is a quadratic form in their covariance matrix (the delta method), whichever estimator produced that.

mod estimate;
mod rotated;
mod standard_errors;
mod unrotated;

pub use estimate::{Estimate, ParameterEstimate};

use std::collections::HashMap;
use std::rc::Rc;

use nalgebra::DMatrix;

use super::{BlockRotation, RotationSettings};
use crate::base::diagnostic::Diagnostic;
use crate::base::error::{ModelError, Result};
use crate::model::parameter_table::Solution;
use crate::model::spec::{Op, Term};
use crate::numeric::arrow::BlockInverse;
use crate::numeric::dual::Dual;
use rotated::RotatedGroup;
use standard_errors::{GroupCovariance, RotationTransform, compute_jacobian, compute_standard_error};
use unrotated::{UnrotatedGroup, compute_scaled_loadings};

/// A standardised value is constant if its standard error times the square root of N is below this.
const ZERO_STANDARD_ERROR_TOLERANCE: f64 = 1e-5;
/// A constant, standardised, rotated value below this is a structural zero.
const STRUCTURAL_ZERO_TOLERANCE: f64 = 1e-6;

/// One group's reported estimates.
#[derive(Default)]
pub(super) struct GroupEstimates {
    pub parameters: Vec<ParameterEstimate>,
    pub factor_names: Vec<String>,
    /// The implied covariances of the factors.
    pub factor_covariances: DMatrix<f64>,
}

/// The reported estimates of all groups, and the diagnostics of the rotations and the defined parameters.
pub(super) struct Estimates {
    pub groups: Vec<GroupEstimates>,
    pub defined: Vec<ParameterEstimate>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The unstandardised and the standardised value of each parameter that has a label or a `:=` definition.
type LabelledValues<'a> = HashMap<&'a str, [Dual; 2]>;

/// Computes the rotations and the reported estimates of a solution.
pub(super) struct EstimateCalculator<'a> {
    solution: &'a Solution,
    covariance: Option<&'a BlockInverse>,
    options: &'a RotationSettings,
    groups: Vec<UnrotatedGroup<'a>>,
}

impl<'a> EstimateCalculator<'a> {
    pub fn new(
        solution: &'a Solution,
        covariance: Option<&'a BlockInverse>,
        options: &'a RotationSettings,
    ) -> Result<Self> {
        let index = Rc::new(solution.table.groups[0].iter().map(|row| row.entry.key()).zip(0..).collect());
        let groups = (0..solution.table.groups.len())
            .map(|group| UnrotatedGroup::new(solution, group, Rc::clone(&index), covariance.is_some()))
            .collect::<Result<_, _>>()
            .map_err(|_| ModelError::NoFeasibleStart)?;
        Ok(Self { solution, covariance, options, groups })
    }

    /// Finds the rotation of each set of blocks that share their loadings.
    pub fn find_rotations(&self, seed: u64) -> Result<Vec<BlockRotation>> {
        let parameter_table = &self.solution.table;
        let rotations = parameter_table.rotation_sets.iter().map(|set| {
            let block = &parameter_table.blocks[set[0].block];
            let rotation = self.options.resolve_for_block(parameter_table, block);
            let items = parameter_table.list_local_names(&block.items);
            let factors = parameter_table.list_local_names(&block.factors);
            let loadings = compute_scaled_loadings(parameter_table, &self.groups, set).map(|loading| loading.value);
            let rotated = rotation.rotate(&loadings, &items, &factors, seed)?;
            Ok(BlockRotation {
                block: block.name.clone(),
                group: set[0].group,
                method: rotation.describe(),
                items,
                factors,
                rotated,
            })
        });
        rotations.collect()
    }

    /// Computes the reported estimates under `rotations`, for a fit to `n` cases.
    pub fn compute_estimates(&self, rotations: &[BlockRotation], n: usize) -> Estimates {
        let parameter_table = &self.solution.table;
        let (transforms, mut diagnostics) = self.create_transforms(rotations);
        let standard_error_tolerance = ZERO_STANDARD_ERROR_TOLERANCE / (n as f64).sqrt();
        let mut labelled_values = LabelledValues::new();
        let mut groups = Vec::new();
        for (group, unrotated) in self.groups.iter().enumerate() {
            let rotated = RotatedGroup::new(parameter_table, group, unrotated, &transforms);
            let covariance =
                self.covariance.map(|covariance| GroupCovariance::new(parameter_table, group, covariance, &transforms));
            let to_estimate = |dual: &Dual| {
                Estimate::new(dual.value, covariance.as_ref().map(|covariance| covariance.compute_standard_error(dual)))
            };
            let mut parameters = Vec::with_capacity(rotated.values.len());
            for (index, (row, value)) in parameter_table.groups[group].iter().zip(&rotated.values).enumerate() {
                let standardised = rotated.standardise(index);
                let mut parameter = ParameterEstimate {
                    term: parameter_table.term(row.entry, row.op),
                    label: row.label.clone(),
                    free: rotated.is_free(index),
                    estimate: to_estimate(value),
                    standardised: standardised.value.is_finite().then(|| to_estimate(&standardised)),
                };
                remove_rounding_noise(&mut parameter, standard_error_tolerance, rotated.is_rotated(index));
                parameters.push(parameter);
                if let Some(label) = &row.label {
                    labelled_values.entry(label).or_insert_with(|| [value.clone(), standardised]);
                }
            }
            groups.push(GroupEstimates {
                parameters,
                factor_names: parameter_table.names[parameter_table.factors()].to_vec(),
                factor_covariances: rotated.compute_factor_covariances(),
            });
        }

        let mut defined = Vec::new();
        for (term, values) in self.evaluate_definitions(labelled_values) {
            let [estimate, standardised] = values.each_ref().map(|dual| {
                let standard_error =
                    self.covariance.map(|covariance| compute_standard_error(dual, covariance, &transforms));
                dual.value.is_finite().then(|| Estimate::new(dual.value, standard_error))
            });
            let name = term.lhs.clone();
            match estimate {
                Some(estimate) => {
                    defined.push(ParameterEstimate { term, label: Some(name), free: true, estimate, standardised })
                }
                None => diagnostics.push(Diagnostic::Undefined { name }),
            }
        }
        Estimates { groups, defined, diagnostics }
    }

    /// Returns the gradients in theta of the reported estimates, with one column for each that `is_selected` marks.
    ///
    /// `is_selected` has an element for each row of each group, and then for each defined parameter with a finite
    /// value.
    /// Returns `None` if a selected estimate depends on a rotation that has no derivative.
    pub fn compute_jacobian(&self, rotations: &[BlockRotation], is_selected: &[bool]) -> Option<DMatrix<f64>> {
        let parameter_table = &self.solution.table;
        let (transforms, _) = self.create_transforms(rotations);
        let mut labelled_values = LabelledValues::new();
        let mut values = Vec::new();
        for (group, unrotated) in self.groups.iter().enumerate() {
            let rotated = RotatedGroup::new(parameter_table, group, unrotated, &transforms);
            for (index, row) in parameter_table.groups[group].iter().enumerate() {
                if let Some(label) = &row.label {
                    labelled_values
                        .entry(label)
                        .or_insert_with(|| [rotated.values[index].clone(), rotated.standardise(index)]);
                }
            }
            values.extend(rotated.values);
        }
        let defined = self.evaluate_definitions(labelled_values).into_iter().map(|(_, [value, _])| value);
        values.extend(defined.filter(|dual| dual.value.is_finite()));
        let selected: Vec<&Dual> =
            values.iter().zip(is_selected).filter_map(|(value, is_selected)| is_selected.then_some(value)).collect();
        compute_jacobian(&selected, self.solution.theta.len(), &transforms)
    }

    /// Returns the matrices of each rotation with their derivatives, and diagnostics for unstable or ambiguous
    /// rotations.
    fn create_transforms(&self, rotations: &[BlockRotation]) -> (Vec<RotationTransform>, Vec<Diagnostic>) {
        let parameter_table = &self.solution.table;
        let mut transforms = Vec::new();
        let mut diagnostics = Vec::new();
        let mut first_variable = self.solution.theta.len();
        for (set, BlockRotation { items, factors, rotated, method, .. }) in
            parameter_table.rotation_sets.iter().zip(rotations)
        {
            let mut transform = RotationTransform::new(first_variable, &rotated.transformation, method.orthogonal);
            first_variable += transform.variable_count();
            let mut is_stable = rotated.converged;
            if is_stable && let Some(covariance) = self.covariance {
                let loadings = compute_scaled_loadings(parameter_table, &self.groups, set);
                let values = loadings.map(|loading| loading.value);
                let rotation = self.options.resolve_for_block(parameter_table, &parameter_table.blocks[set[0].block]);
                match rotation.compute_sensitivity(&values, items, factors, &rotated.transformation) {
                    Some(sensitivity) => {
                        let group_parameters =
                            set.iter().flat_map(|member| parameter_table.group_parameters(member.group)).collect();
                        transform.set_derivative(&sensitivity, loadings.as_slice(), group_parameters, covariance);
                    }
                    None => is_stable = false,
                }
            }
            let factors = factors.clone();
            let group = parameter_table.group_labels[set[0].group].clone();
            if !is_stable {
                diagnostics.push(Diagnostic::UnstableRotation { factors, group });
            } else if rotated.is_doubtful() {
                diagnostics.push(Diagnostic::RivalRotation {
                    factors,
                    group,
                    hits: rotated.hits,
                    starts: rotated.starts,
                });
            }
            transforms.push(transform);
        }
        (transforms, diagnostics)
    }

    /// Evaluates each `:=` definition at the rotated values of its labels, and at their standardised values.
    fn evaluate_definitions(&self, mut labelled_values: LabelledValues<'a>) -> Vec<(Term, [Dual; 2])> {
        let undefined = [Dual::constant(f64::NAN), Dual::constant(f64::NAN)];
        let mut defined = Vec::new();
        for definition in self.solution.table.spec.iter().flat_map(|spec| spec.definitions()) {
            let arguments: Vec<&[Dual; 2]> = definition
                .expression
                .labels()
                .into_iter()
                .map(|label| labelled_values.get(label).unwrap_or(&undefined))
                .collect();
            let duals = [0, 1].map(|scale| {
                let values: Vec<f64> = arguments.iter().map(|argument| argument[scale].value).collect();
                let (value, derivatives) = definition.expression.evaluate(&values);
                let mut dual = Dual::constant(value);
                for (derivative, argument) in derivatives.into_iter().zip(&arguments) {
                    dual.add_gradient(derivative, &argument[scale]);
                }
                dual.merge_duplicates()
            });
            labelled_values.insert(&definition.name, duals.clone());
            defined.push((Term::new(&definition.name, Op::Defined, definition.expression.to_string()), duals));
        }
        defined
    }
}

/// Removes the rounding error from a value that standardisation or rotation holds constant, such as a zero of the
/// echelon form.
fn remove_rounding_noise(parameter: &mut ParameterEstimate, standard_error_tolerance: f64, is_rotated: bool) {
    if let Some(standardised) = &mut parameter.standardised
        && standardised.standard_error.is_some_and(|standard_error| standard_error < standard_error_tolerance)
    {
        standardised.standard_error = None;
        if is_rotated && standardised.value.abs() < STRUCTURAL_ZERO_TOLERANCE {
            standardised.value = 0.0;
            parameter.estimate = Estimate::new(0.0, None);
            parameter.free = false;
        }
    }
}
