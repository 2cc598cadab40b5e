//! Models with a `level: 1` and a `level: 2` section.
//!
//! The sections are merged into one statement table, in which the names of level 2 end in `.l2`. Labels, definitions
//! and constraints belong to the whole model.

use super::{Block, Spec, Statement};
use crate::base::error::{Result, SyntaxError};
use crate::moments::{BETWEEN_SUFFIX, ClusterLevel, strip_level_suffix};

impl Spec {
    /// Combines a model of the rows within clusters and a model of the clusters, as `level:` sections do.
    ///
    /// The defaults are applied to each level separately. A factor's name is local to its level, and a label is shared.
    /// In [`statements`](Self::statements) and for the builder methods, the names of level 2 end in `.l2`.
    ///
    /// ```
    /// use esem::Spec;
    ///
    /// let model = Spec::new().factor("f", ["y1", "y2", "y3"]);
    /// let spec = Spec::from_levels(model.clone(), model)?;
    /// assert_eq!(spec.to_string(), "level: 1\nf =~ y1 + y2 + y3\nlevel: 2\nf =~ y1 + y2 + y3\n");
    /// assert_eq!(spec.factors(), ["f", "f.l2"]);
    /// # Ok::<(), esem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a model is empty, has sections of its own, or has a name that ends in `.l2`.
    pub fn from_levels(within: Spec, between: Spec) -> Result<Self> {
        Self::new().append_levels([within, between])
    }

    /// Whether the model has `level:` sections.
    pub fn has_levels(&self) -> bool {
        self.has_levels
    }

    pub(super) fn append_levels(mut self, sections: [Spec; 2]) -> Result<Self> {
        if let Some(statement) = self.statements().first() {
            return Err(self.error_in_statement(statement, "precedes the first `level:` section; move it into one"));
        }
        for (level, section) in ClusterLevel::BOTH.into_iter().zip(sections) {
            self.validate_level_section(level, &section)?;
            let qualify = |name: &str| level.qualify_name(name);
            for statement in section.statements() {
                self.table.insert(Statement { term: statement.term.rename_variables(qualify), ..statement.clone() });
            }
            for block in section.blocks {
                let is_taken = self.blocks.iter().any(|other| other.name == block.name);
                let name = if is_taken { qualify(&block.name) } else { block.name };
                let factors = block.factors.iter().map(|factor| qualify(factor)).collect();
                self.blocks.push(Block { name, factors, line: block.line });
            }
            self.phantom_factors.extend(section.phantom_factors.iter().map(|factor| qualify(factor)));
            self.factors_without_items.extend(section.factors_without_items);
            self.requested_factor_count = self.requested_factor_count.max(section.requested_factor_count);
            self.definitions.extend(section.definitions);
            self.constraints.extend(section.constraints);
        }
        self.has_levels = true;
        self.sort_definitions();
        Ok(self)
    }

    fn validate_level_section(&self, level: ClusterLevel, section: &Spec) -> Result<()> {
        if section.observed().is_empty() || section.has_levels || !section.sections.is_empty() {
            let message = format!(
                "`level: {}` requires a model with an observed variable, and without sections of its own",
                level.number()
            );
            return Err(SyntaxError::new(message).into());
        }
        let has_suffix = |statement: &&Statement| statement.term.variables().any(|name| name.ends_with(BETWEEN_SUFFIX));
        if let Some(statement) = section.statements().iter().find(has_suffix) {
            let message = format!("has a name that ends in `{BETWEEN_SUFFIX}`, which is reserved; rename it");
            return Err(self.error_in_statement(statement, &message));
        }
        Ok(())
    }

    /// Rejects a parameter that connects the levels, which the builder methods can add.
    pub(super) fn validate_levels(&self) -> Result<()> {
        let spans_levels = |statement: &&Statement| {
            let level = ClusterLevel::from_name(&statement.term.lhs);
            statement.term.variables().any(|name| ClusterLevel::from_name(name) != level)
        };
        if self.has_levels
            && let Some(statement) = self.statements().iter().find(spans_levels)
        {
            return Err(self.error_in_statement(statement, "connects variables of different levels; remove it"));
        }
        Ok(())
    }

    /// Returns the model of one level, with unqualified names and with all definitions and constraints.
    pub(crate) fn extract_level(&self, level: ClusterLevel) -> Self {
        let is_at_level = |name: &str| ClusterLevel::from_name(name) == level;
        let mut spec = Self { table: Default::default(), has_levels: false, ..self.clone() };
        for statement in self.statements().iter().filter(|statement| is_at_level(&statement.term.lhs)) {
            let term = statement.term.rename_variables(strip_level_suffix);
            spec.table.insert(Statement { term, ..statement.clone() });
        }
        for section in &mut spec.sections {
            let loadings = section.first_loadings.iter().filter(|term| is_at_level(&term.lhs));
            section.first_loadings = loadings.map(|term| term.rename_variables(strip_level_suffix)).collect();
        }
        spec.blocks.retain(|block| block.factors.iter().all(|factor| is_at_level(factor)));
        spec.phantom_factors.retain(|factor| is_at_level(factor));
        let block_names = spec.blocks.iter_mut().flat_map(|block| block.factors.iter_mut().chain([&mut block.name]));
        for name in block_names.chain(&mut spec.phantom_factors) {
            *name = strip_level_suffix(name);
        }
        spec
    }

    /// The names of the observed variables in the data. A variable of both levels occurs once.
    pub(crate) fn list_columns(&self) -> Vec<String> {
        if !self.has_levels {
            return self.observed().into_iter().map(str::to_owned).collect();
        }
        let mut seen = std::collections::HashSet::new();
        self.observed().into_iter().map(strip_level_suffix).filter(|name| seen.insert(name.clone())).collect()
    }
}
