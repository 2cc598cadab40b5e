//! The alignment of the factors of a bootstrap replicate or an imputed table with the order and signs of a reference.

use std::collections::{BTreeMap, HashMap};

use crate::analysis::{BlockRotation, Fit, Pooling, RotationSettings, UnrotatedFit};
use crate::base::error::Result;
use crate::base::parallel::try_map_jobs;
use crate::model::parameter_table::{ParameterTable, ParameterValue, RamEntry, Solution};
use crate::model::spec::Op;
use crate::numeric::union_find::UnionFind;
use crate::rotation::FactorMatcher;

/// Below this congruence two factors are not even fairly similar (Lorenzo-Seva and ten Berge, 2006).
const MIN_CONGRUENCE: f64 = 0.85;

/// Returns a matcher for each rotation of `fit`, with the rotated loadings of `reference`.
pub(crate) fn create_matchers(fit: &Fit, reference: &[BlockRotation]) -> Result<Vec<FactorMatcher>> {
    let mut matchers = Vec::new();
    for (set, BlockRotation { rotated, items, factors, .. }) in reference.iter().enumerate() {
        let pins = fit.resolve_set_rotation(set)?.find_column_constraints(&rotated.loadings, items, factors)?;
        matchers.push(FactorMatcher::new(rotated.loadings.clone(), pins));
    }
    Ok(matchers)
}

/// Reorders and reflects the rotated factors to match the original ones, as far as the criterion allows. Returns
/// whether every factor is then similar to its original.
pub(crate) fn align_rotations(rotations: &mut [BlockRotation], matchers: &[FactorMatcher]) -> bool {
    let mut are_similar = true;
    for (BlockRotation { rotated, .. }, matcher) in rotations.iter_mut().zip(matchers) {
        let Ok(alignment) = matcher.match_factors(&rotated.loadings) else {
            are_similar = false;
            continue;
        };
        are_similar &= alignment
            .matches
            .iter()
            .flatten()
            .all(|factor| factor.congruence.is_some_and(|value| value >= MIN_CONGRUENCE));
        rotated.permute(&alignment.matrix());
    }
    are_similar
}

impl Pooling {
    /// Rotates each of `fits`, and matches its factors to those of the first.
    pub(super) fn rotate_tables(fits: &[UnrotatedFit]) -> Result<Vec<Fit>> {
        let first = fits[0].clone().rotate()?;
        let matchers = create_matchers(&first, first.rotations())?;
        let align = |mut rotations: Vec<BlockRotation>| {
            align_rotations(&mut rotations, &matchers);
            rotations
        };
        let mut tables =
            try_map_jobs(fits.len() - 1, || (), |(), index| fits[index + 1].clone().rotate_and_align(align))?;
        tables.insert(0, first);
        Ok(tables)
    }

    /// Pools the tables again under `rotation_options`.
    pub(super) fn rotate(&self, rotation_options: &RotationSettings) -> Result<Fit> {
        let replace_options =
            |table: &Fit| UnrotatedFit { rotation_options: rotation_options.clone(), ..table.unrotated().clone() };
        let fits: Vec<UnrotatedFit> = self.tables.iter().map(replace_options).collect();
        Self { tables: Self::rotate_tables(&fits)?, ..self.clone() }.into_fit()
    }

    /// Pools the tables again, with their factors renamed by `names` and matched to those of `reference`.
    pub(super) fn relabel_factors(&self, names: &HashMap<String, String>, reference: &[BlockRotation]) -> Result<Fit> {
        // A criterion's constraints refer to the old names.
        let mut unrenamed = reference.to_vec();
        for (rotation, old) in unrenamed.iter_mut().zip(self.tables[0].rotations()) {
            rotation.factors.clone_from(&old.factors);
        }
        let matchers = create_matchers(&self.tables[0], &unrenamed)?;
        let relabel = |table: &Fit| {
            let mut rotations = table.rotations().to_vec();
            align_rotations(&mut rotations, &matchers);
            for (rotation, renamed) in rotations.iter_mut().zip(reference) {
                rotation.factors.clone_from(&renamed.factors);
            }
            table.relabel_factors(names, rotations)
        };
        Self { tables: self.tables.iter().map(relabel).collect::<Result<_>>()?, ..self.clone() }.into_fit()
    }
}

/// A reversal of the sign of confirmatory factors that all fixed values allow, and that leaves the fit unchanged.
pub(crate) struct Reflection {
    /// Each loading's index in theta, with its original value divided by its indicator's variance.
    weights: Vec<(usize, f64)>,
    /// The indices of the elements of theta that change sign.
    negated_indices: Vec<usize>,
}

/// The loadings of factors that are reflected together.
#[derive(Default)]
struct LinkedLoadings {
    /// The highest index of an indicator, which is larger for a higher-order factor.
    last_indicator: usize,
    /// As in [`Reflection::weights`].
    weights: Vec<(usize, f64)>,
}

impl Reflection {
    /// Lists the reflections of `solution`, lower-order factors first, since they negate higher-order loadings.
    pub fn list_from_solution(solution: &Solution) -> Vec<Self> {
        let table = &solution.table;
        let variable_count = table.names.len();
        let efa_positions = table.locate_efa_factors();
        // Factors that share a loading, across groups or occasions, are reflected together.
        let mut linked = UnionFind::new(variable_count * table.groups.len());
        let mut factors_by_parameter = HashMap::new();
        let mut loadings = Vec::new();
        for (group, rows) in table.groups.iter().enumerate() {
            let Ok(form) = solution.form(group) else { return Vec::new() };
            for row in rows.iter().filter(|row| row.op == Op::Loading) {
                if let (RamEntry::Path { to, from }, &ParameterValue::Free(index)) = (row.entry, &row.value)
                    && efa_positions[from].is_none()
                {
                    let factor = group * variable_count + from;
                    linked.union(*factors_by_parameter.entry(index).or_insert(factor), factor);
                    loadings.push((factor, to, (index, solution.theta[index] / form.covariance(to, to).abs())));
                }
            }
        }
        let mut components: BTreeMap<usize, LinkedLoadings> = BTreeMap::new();
        for (factor, indicator, weight) in loadings {
            let component = components.entry(linked.find(factor)).or_default();
            component.last_indicator = component.last_indicator.max(indicator);
            component.weights.push(weight);
        }
        let mut components: Vec<_> = components.into_iter().collect();
        components.sort_by_key(|(_, component)| component.last_indicator);
        let reflections = components.into_iter().filter_map(|(root, component)| {
            let is_reflected = |group: usize, variable: usize| linked.find(group * variable_count + variable) == root;
            Some(Self { weights: component.weights, negated_indices: find_negated_parameters(table, is_reflected)? })
        });
        reflections.collect()
    }

    /// Reflects the factors in `theta` if their loadings are opposite to the original ones.
    pub fn apply(&self, theta: &mut [f64]) {
        if self.weights.iter().map(|&(index, weight)| theta[index] * weight).sum::<f64>() < 0.0 {
            for &index in self.negated_indices.iter() {
                theta[index] = -theta[index];
            }
        }
    }
}

impl UnrotatedFit {
    /// Applies `reflections` to theta and to its covariance matrix.
    pub fn reflect_factors(&mut self, reflections: &[Reflection]) {
        let original = self.theta().to_vec();
        for reflection in reflections {
            reflection.apply(self.theta_mut());
        }
        let is_negated: Vec<bool> = original.iter().zip(self.theta()).map(|(old, new)| old * new < 0.0).collect();
        if let Some(covariance) = &mut self.covariance {
            covariance.negate_variables(&is_negated);
        }
    }
}

/// Returns the indices of theta that change sign when the variables for which `is_reflected(group, variable)` holds are
/// reflected, or `None` if a fixed value, equality or bound forbids that.
fn find_negated_parameters(
    table: &ParameterTable,
    mut is_reflected: impl FnMut(usize, usize) -> bool,
) -> Option<Vec<usize>> {
    let mut sign_changes = vec![None; table.parameters.len()];
    for (group, row) in
        table.groups.iter().enumerate().flat_map(|(group, rows)| rows.iter().map(move |row| (group, row)))
    {
        let (a, b) = row.entry.variables();
        let changes_sign = is_reflected(group, a) != b.is_some_and(|b| is_reflected(group, b));
        let has_constant = matches!(row.value, ParameterValue::Fixed(constant) | ParameterValue::Linear(constant, _) if constant != 0.0);
        let mut indices = row.value.terms().map(|(index, _)| index);
        if (changes_sign && has_constant)
            || indices.any(|index| *sign_changes[index].get_or_insert(changes_sign) != changes_sign)
        {
            return None;
        }
    }
    let negated: Vec<usize> = (0..sign_changes.len()).filter(|&index| sign_changes[index] == Some(true)).collect();
    let is_unbounded = |&index: &usize| table.parameters[index].lower.or(table.parameters[index].upper).is_none();
    negated.iter().all(is_unbounded).then_some(negated)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::Analysis;
    use crate::data::Data;
    use crate::model::spec::Spec;
    use crate::model::{Equal, FactorScale};

    #[test]
    fn reflection_restores_signs_and_skips_factors_with_a_marker() {
        let spec = Spec::parse("a =~ x1 + x2 + x3; b =~ x4 + x5 + x6; c =~ 1*x7 + x8 + x9; b ~ a + c").unwrap();
        let names = ["x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9"];
        let generate_value = |i: usize, j: usize| ((i * i * (j + 3) + 7 * i * j) % 101) as f64;
        let values = nalgebra::DMatrix::from_fn(400, 9, |i, j| {
            generate_value(i, j) + generate_value(i, 20 + j / 3) + generate_value(i, 30)
        });
        let groups = (0..400).map(|row| if row % 2 == 0 { "even" } else { "odd" });
        let data = Data::from_matrix(names, values).unwrap().with_text_column("half", groups).unwrap();
        let analysis = Analysis::new(spec).factor_scale(FactorScale::UnitVariance).group("half");
        let fit = analysis.equal([Equal::Loadings, Equal::Intercepts]).fit(&data).unwrap();
        let solution = fit.solution().unwrap();

        let reflections = Reflection::list_from_solution(solution);
        assert_eq!(reflections.len(), 2);
        let mut reflected = solution.clone();
        for &index in reflections.iter().flat_map(|reflection| &reflection.negated_indices) {
            reflected.theta[index] *= -1.0;
        }
        let [before, after] = [solution, &reflected].map(|solution| solution.form(1).unwrap());
        approx::assert_relative_eq!(before.covariance(0, 8), after.covariance(0, 8), epsilon = 1e-9);
        approx::assert_relative_eq!(
            before.means_and_slopes.as_slice(),
            after.means_and_slopes.as_slice(),
            epsilon = 1e-9
        );
        assert_ne!(reflected.theta, solution.theta);
        for reflection in reflections.iter() {
            reflection.apply(&mut reflected.theta);
        }
        assert_eq!(reflected.theta, solution.theta);
    }
}
