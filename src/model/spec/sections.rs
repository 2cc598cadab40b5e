//! Models with one `group:` section per group.
//!
//! The sections are merged into one statement table with one modifier per group. Each statement records the groups
//! whose sections omit it, so that the defaults apply there.

use std::collections::HashSet;

use super::{Modifier, Op, Spec, Statement, Term};
use crate::base::error::{Error, Result};
use crate::base::limits;

/// The properties of a section that the merged statement table does not retain.
#[derive(Debug, Clone)]
pub(super) struct GroupSection {
    pub name: String,
    /// The first loading of each factor in this section.
    pub first_loadings: Vec<Term>,
}

impl Spec {
    /// Combines one model per group, as `group:` sections do. All must have the same variables and factors.
    ///
    /// The defaults are applied to each group's model separately. Labels, definitions and constraints are shared.
    ///
    /// ```
    /// use esem::Spec;
    ///
    /// let common = Spec::new().factor("f", ["x1", "x2", "x3", "x4"]);
    /// let spec = Spec::from_groups([("north", common.clone().covariance("x1", "x2")), ("south", common)])?;
    /// assert_eq!(spec.group_names(), ["north", "south"]);
    /// assert!(spec.to_string().ends_with("x1 ~~ x2\ngroup: south\nf =~ x1 + x2 + x3 + x4\n"));
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a name is empty or repeated, a model has per-group modifiers or sections of its own, or the models differ in
    /// their variables, factors or exploratory blocks.
    pub fn from_groups(groups: impl IntoIterator<Item = (impl Into<String>, Spec)>) -> Result<Self> {
        groups.into_iter().try_fold(Self::new(), |spec, (name, section)| spec.append_section(name.into(), section))
    }

    /// The names of the `group:` sections in written order. Empty for a model without sections.
    pub fn group_names(&self) -> Vec<&str> {
        self.sections.iter().map(|section| section.name.as_str()).collect()
    }

    /// The first loading of each factor in the section of `group`. Empty for a model without sections.
    pub(crate) fn first_loadings(&self, group: usize) -> &[Term] {
        self.sections.get(group).map_or(&[], |section| &section.first_loadings)
    }

    pub(super) fn append_section(mut self, name: String, section: Spec) -> Result<Self> {
        self.validate_section(&name, &section)?;
        let group = self.sections.len();
        let statement_count = self.statements().len().max(section.statements().len());
        Error::check_limit("groups", group + 1, limits::GROUPS)?;
        super::parse::validate_parameter_count((group + 1) * statement_count)?;

        for statement in self.table.statements_mut() {
            statement.modifiers.push(Modifier::default());
            statement.omitted_groups.push(group);
        }
        for statement in section.statements() {
            let mut modifiers = vec![Modifier::default(); group];
            modifiers.push(statement.modifiers[0].clone());
            let padded = Statement { modifiers, omitted_groups: (0..group).collect(), ..statement.clone() };
            if let Some((existing, _)) = self.table.insert(padded) {
                existing.modifiers[group] = statement.modifiers[0].clone();
                existing.omitted_groups.pop();
            }
        }
        let mut seen = HashSet::new();
        let first_loadings = section.loadings().filter(|term| seen.insert(&term.lhs)).cloned().collect();
        self.sections.push(GroupSection { name, first_loadings });
        self.definitions.extend(section.definitions);
        self.constraints.extend(section.constraints);
        self.factors_without_items.extend(section.factors_without_items);
        self.blocks = section.blocks;
        self.has_levels = section.has_levels;
        self.phantom_factors = section.phantom_factors;
        self.sort_definitions();
        Ok(self)
    }

    fn validate_section(&self, name: &str, section: &Spec) -> Result<()> {
        let line = section.statements().first().and_then(|statement| statement.line);
        let error = |message: String| Err(self.error_at(line, "", message));
        if name.is_empty() || self.group_names().contains(&name) || !section.sections.is_empty() {
            return error(format!("`group: {name}` requires a unique, non-empty name and a model without sections"));
        }
        if let Some(statement) = section.statements().iter().find(|statement| statement.modifiers.len() > 1) {
            return Err(self
                .error_in_statement(statement, "uses c() inside a `group:` section; specify that group's entry only"));
        }
        let Some(first) = self.sections.first() else {
            if let Some(statement) = self.statements().first() {
                return Err(self
                    .error_in_statement(statement, "precedes the first `group:` section; repeat it in each section"));
            }
            return Ok(());
        };
        let first = &first.name;
        for (kind, expected, actual) in
            [("factor", self.factors(), section.factors()), ("variable", self.observed(), section.observed())]
        {
            let mut unshared =
                expected.iter().chain(&actual).filter(|name| !expected.contains(name) || !actual.contains(name));
            if let Some(unshared) = unshared.next() {
                return error(format!(
                    "the {kind} `{unshared}` is in only one of `group: {first}` and `group: {name}`; all sections \
                     require the same variables and factors, so add it to the other, with its paths fixed at 0 if \
                     necessary"
                ));
            }
        }
        let has_same_phantoms = self.phantom_factors.len() == section.phantom_factors.len()
            && self.phantom_factors.iter().all(|factor| section.phantom_factors.contains(factor));
        if self.map_factors_to_blocks() != section.map_factors_to_blocks() || !has_same_phantoms {
            return error(format!(
                "`group: {first}` and `group: {name}` differ in their `efa()` blocks or `=~ 0` factors; declare \
                 the same ones in all sections"
            ));
        }
        Ok(())
    }

    /// Restores the invariants of a model with sections after a builder call: one modifier per group, statements in the
    /// order in which the printed sections first mention them, and first loadings that exist.
    pub(super) fn normalize_sections(mut self) -> Self {
        let group_count = self.sections.len();
        if group_count == 0 {
            return self;
        }
        let mut statements = self.statements().to_vec();
        statements.sort_by_cached_key(|statement| (0..group_count).find(|&group| !statement.is_omitted(group)));
        self.table = Default::default();
        for mut statement in statements {
            if let [modifier] = &statement.modifiers[..] {
                statement.modifiers = vec![modifier.clone(); group_count];
            }
            self.table.insert(statement);
        }
        for section in &mut self.sections {
            section.first_loadings.retain(|term| self.table.get(&term.lhs, term.op, &term.rhs).is_some());
        }
        self
    }

    /// The statements of one section with that group's modifiers. Each factor's first loading precedes its others.
    pub(super) fn extract_section(&self, group: usize) -> Vec<Statement> {
        let mut pending_first_loadings: Vec<&Term> = self.first_loadings(group).iter().collect();
        let mut statements = Vec::new();
        let mut deferred: Vec<Statement> = Vec::new();
        for statement in self.statements() {
            let Some(modifier) = statement.modifier(group) else { continue };
            let term = &statement.term;
            let extracted = Statement::new(term.clone(), vec![modifier.clone()], statement.line);
            match pending_first_loadings.iter().position(|first| term.op == Op::Loading && first.lhs == term.lhs) {
                None => statements.push(extracted),
                Some(index) if pending_first_loadings[index] == term => {
                    pending_first_loadings.swap_remove(index);
                    statements.push(extracted);
                    statements.extend(deferred.extract_if(.., |other| other.term.lhs == term.lhs));
                }
                Some(_) => deferred.push(extracted),
            }
        }
        statements
    }
}
