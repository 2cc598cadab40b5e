//! Naming and orienting rotated factors by a scoring key.

use std::collections::HashMap;
use std::fmt;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Key;
use crate::analysis::{BlockRotation, Fit};
use crate::base::error::{Error, Result};
use crate::base::text::format_group_suffix;
use crate::model::parameter_table::{EfaBlock, ParameterTable};
use crate::report::Report;
use crate::report::table::{Cell, Table, cells};
use crate::rotation::{FactorMatcher, match_columns_to_pattern};

/// The minimum congruence of a good match. A factor that merges two scales of equal length has .71.
const MIN_CONGRUENCE: f64 = 0.8;

/// A fit whose rotated factors carry a key's names, from [`Fit::named_by`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedFit {
    /// The same fit, under the new names and signs.
    pub fit: Fit,
    /// How well each exploratory factor matches, group by group.
    pub names: Vec<FactorName>,
}

/// How well a rotated factor matches a key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FactorName {
    /// The index of the group, from 0.
    pub group: usize,
    /// The factor's name in the fit.
    pub factor: String,
    /// The key's factor that it represents, or `None` if all of the key's factors are matched to others.
    pub matched: Option<String>,
    /// Tucker's congruence of its absolute standardised loadings with the key's ones and zeros.
    pub congruence: Option<f64>,
}

impl FactorName {
    /// Whether it matches no name well: its congruence is below .8, or it has none.
    pub fn is_doubtful(&self) -> bool {
        self.congruence.is_none_or(|congruence| congruence < MIN_CONGRUENCE)
    }

    pub(in crate::procedures::measurement) fn format_warning(&self, fit: &Fit) -> Option<String> {
        let group =
            format_group_suffix(&fit.groups().get(self.group).and_then(|group| group.label()).map(str::to_owned));
        self.is_doubtful().then(|| match &self.matched {
            None => format!("The key has no name left for the factor {}{group}.", self.factor),
            Some(name) => format!(
                "The factor {}{group} resembles the key's {} poorly (congruence {}); read its loadings before trusting \
                 the name.",
                self.factor,
                if *name == self.factor { "items" } else { name },
                Cell::bounded(self.congruence, 2)
            ),
        })
    }
}

impl NamedFit {
    /// A sentence for each factor that matches no name well.
    pub fn warnings(&self) -> Vec<String> {
        self.names.iter().filter_map(|name| name.format_warning(&self.fit)).collect()
    }

    /// How well each factor matches the key. The [`fit`](Self::fit) has a report of its own.
    pub fn report(&self) -> Report {
        let mut table = Table::new("Match with the key", ["Factor", "Key's factor", "Congruence"]);
        for names in self.names.chunk_by(|a, b| a.group == b.group) {
            if let Some(label) = self.fit.groups().get(names[0].group).and_then(|group| group.label()) {
                table = table.section(format!("Group {label}"));
            }
            table = table.rows(names.iter().map(|name| {
                cells![&name.factor, name.matched.as_deref().unwrap_or("none"), Cell::bounded(name.congruence, 2)]
            }));
        }
        Report::new("Named factors").warnings(self.warnings()).table(table)
    }
}

impl fmt::Display for NamedFit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}

impl Fit {
    /// The same fit with each rotated factor named after the key's factor that it resembles most, and oriented as the
    /// key scores it. The factors of all groups are aligned.
    ///
    /// A general factor is called `general`. A factor beyond those of the key keeps its name, and so do the factors
    /// of a target, which names them itself.
    ///
    /// ```
    /// use esem::{Analysis, Data, Spec, measurement::Key};
    ///
    /// let key = Key::new().factor("verbal", ["x4", "x5", "x6"]).factor("visual", ["x1", "x2", "x3"]);
    /// let geomin = Analysis::new(Spec::efa(2, key.items())).fit(&Data::from_path("tests/data/hs.csv")?)?;
    /// let named = geomin.named_by(&key)?;
    /// assert!(named.fit.estimate("verbal =~ x5").unwrap().estimate.value > 1.0);
    /// assert!(named.warnings().is_empty());
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the model has no exploratory factors or lacks an item of the key, or if a name would be used twice.
    pub fn named_by(&self, key: &Key) -> Result<NamedFit> {
        self.require_one_level("a scoring key")?;
        let key = &key.clone().into_validated()?;
        let table = &*self.solution()?.table;
        if table.blocks.is_empty() {
            return Err(Error::argument("key", "the model has no exploratory factors to name"));
        }
        if let Some(item) = key.items().into_iter().find(|item| !table.names.iter().any(|name| name == item)) {
            return Err(Error::argument("key", format!("{item} is not in the model; remove it from the key")));
        }
        let mut rotations = self.rotations().to_vec();
        // The key's name for each factor of the model, by the factor's current name.
        let mut matches: HashMap<String, Option<String>> = HashMap::new();
        let mut renames = HashMap::new();
        for (index, (set, block_rotation)) in table.rotation_sets.iter().zip(&mut rotations).enumerate() {
            let rotation = self.resolve_set_rotation(index)?;
            let pins = rotation.find_column_constraints(
                &block_rotation.rotated.loadings,
                &block_rotation.items,
                &block_rotation.factors,
            )?;
            let is_named_by_rotation = !rotation.covers(&[]);
            for block in set.iter().map(|member| &table.blocks[member.block]) {
                let factors = table.variable_names(&block.factors);
                if !matches.contains_key(&factors[0]) {
                    let matched = match_block(key, table, block, block_rotation)?;
                    if !is_named_by_rotation {
                        renames.extend(
                            factors.iter().zip(&matched).filter_map(|(old, new)| Some((old.clone(), new.clone()?))),
                        );
                    }
                    matches.extend(factors.into_iter().zip(matched));
                }
            }
            let matched: Vec<Option<String>> =
                block_rotation.factors.iter().map(|factor| matches[factor].clone()).collect();
            let matcher = FactorMatcher::from_pattern(build_pattern(key, &block_rotation.items, &matched), pins);
            let alignment = matcher.match_factors(&block_rotation.rotated.loadings)?;
            block_rotation.rotated.permute(&alignment.matrix());
        }
        resolve_name_conflicts(table, &mut renames, &matches)?;

        let new_name = |old: &String| renames.get(old).unwrap_or(old).clone();
        for factor in rotations.iter_mut().flat_map(|rotation| &mut rotation.factors) {
            *factor = new_name(factor);
        }
        let fit = self.relabel_factors(&renames, rotations)?;
        let names = fit.compute_congruences(
            key,
            &matches.iter().map(|(old, matched)| (new_name(old), matched.clone())).collect(),
        )?;
        Ok(NamedFit { fit, names })
    }

    /// Computes the congruence of each exploratory factor with the key's factor that `matches` maps its name to.
    pub(in crate::procedures::measurement) fn compute_congruences(
        &self,
        key: &Key,
        matches: &HashMap<String, Option<String>>,
    ) -> Result<Vec<FactorName>> {
        let table = &self.solution()?.table;
        let mut names = Vec::new();
        for (set, block_rotation) in table.rotation_sets.iter().zip(self.rotations()) {
            for member in set {
                let block = &table.blocks[member.block];
                let items = table.variable_names(&block.items);
                for (factor, loadings) in
                    table.variable_names(&block.factors).into_iter().zip(block_rotation.rotated.loadings.column_iter())
                {
                    let matched = matches.get(&factor).cloned().flatten();
                    let pattern = build_pattern(key, &items, std::slice::from_ref(&matched)).abs();
                    let congruence = Some(pattern.dot(&loadings.abs()) / (pattern.norm() * loadings.norm()));
                    names.push(FactorName {
                        group: member.group,
                        factor,
                        matched,
                        congruence: congruence.filter(|value| value.is_finite()),
                    });
                }
            }
        }
        names.sort_by_key(|name| name.group);
        Ok(names)
    }
}

/// The key's weights of `items` (rows) on each of `factors`.
fn build_pattern(key: &Key, items: &[String], factors: &[Option<String>]) -> DMatrix<f64> {
    DMatrix::from_fn(items.len(), factors.len(), |i, k| {
        factors[k].as_ref().map_or(0.0, |factor| key.weight(&items[i], factor))
    })
}

/// The key's name for each factor of a block, from among the factors that have items in it.
fn match_block(
    key: &Key,
    table: &ParameterTable,
    block: &EfaBlock,
    block_rotation: &BlockRotation,
) -> Result<Vec<Option<String>>> {
    let items = table.variable_names(&block.items);
    let rotated = &block_rotation.rotated;
    let has_items = |(_, factor_items): &&(String, Vec<String>)| factor_items.iter().any(|item| items.contains(item));
    let candidates: Vec<Option<String>> =
        key.factors.iter().filter(has_items).map(|(name, _)| Some(name.clone())).collect();
    let mut matched = vec![None; block.factors.len()];
    if !candidates.is_empty()
        && let Some(general) = rotated.general
    {
        matched[general] = Some(key.general_factor_name());
    }
    let columns: Vec<usize> = (0..matched.len()).filter(|&column| Some(column) != rotated.general).collect();
    let best_columns =
        match_columns_to_pattern(&rotated.loadings.select_columns(&columns), &build_pattern(key, &items, &candidates))?;
    for (name, best_column) in candidates.into_iter().zip(best_columns) {
        if let Some(index) = best_column {
            matched[columns[index]] = name;
        }
    }
    Ok(matched)
}

/// Renames each unmatched factor whose name is in use, and rejects any other duplicate name.
fn resolve_name_conflicts(
    table: &ParameterTable,
    renames: &mut HashMap<String, String>,
    matches: &HashMap<String, Option<String>>,
) -> Result<()> {
    let mut used_names: Vec<String> = Vec::new();
    let (unmatched, others): (Vec<_>, Vec<_>) = table.names.iter().partition(|name| matches.get(*name) == Some(&None));
    for old in others {
        let new = renames.get(old).unwrap_or(old);
        if used_names.contains(new) {
            let message =
                format!("{new} would name two things in the model; give each block's factors their own names");
            return Err(Error::argument("key", message));
        }
        used_names.push(new.clone());
    }
    for old in unmatched {
        let mut new = old.clone();
        while used_names.contains(&new) {
            new.push('_');
        }
        used_names.push(new.clone());
        renames.insert(old.clone(), new);
    }
    Ok(())
}
