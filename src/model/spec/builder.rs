//! The builder methods of [`Spec`]. None of them fails: [`Spec::validate`] reports the errors.

use std::collections::HashSet;

use super::{AutomaticLabel, Block, Constraint, Definition, Expression, Modifier, Op, Relation, Spec, Statement, Term};
use crate::base::limits;
use crate::base::text::normalize_name;

fn normalize_names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| normalize_name(name.as_ref())).collect()
}

impl Spec {
    /// An empty model, to be built by the other methods.
    ///
    /// ```
    /// use esem::spec::{Expression, Modifier, Op, Spec, Term};
    ///
    /// let spec = Spec::new()
    ///     .factor("m", ["m1", "m2", "m3"])
    ///     .with(Term::new("m", Op::Regression, "x"), Modifier::default().labelled("a"))
    ///     .with(Term::new("y", Op::Regression, "m"), Modifier::default().labelled("b"))
    ///     .define("indirect", Expression::label("a") * Expression::label("b"));
    /// spec.validate()?;
    /// assert_eq!(spec.to_string(), "m =~ m1 + m2 + m3\nm ~ a*x\ny ~ b*m\nindirect := a * b\n");
    /// # Ok::<(), esem::Error>(())
    /// ```
    pub fn new() -> Self {
        Self::default()
    }

    /// An exploratory factor analysis: one block named `efa`, with the factors `f1`, `f2` and so on.
    ///
    /// If an item has one of those names, the factors are `f_1`, `f_2` and so on.
    ///
    /// ```
    /// let spec = esem::spec::Spec::efa(2, ["x1", "x2", "x3", "x4", "x5"]);
    /// assert_eq!(spec.factors(), ["f1", "f2"]);
    /// ```
    pub fn efa(factor_count: usize, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let spec = Self { requested_factor_count: factor_count, ..Self::default() };
        if factor_count > limits::FACTORS {
            return spec;
        }
        let items = normalize_names(items);
        let item_names: HashSet<_> = items.iter().collect();
        let mut prefix = String::from("f");
        loop {
            let names: Vec<_> = (1..=factor_count).map(|number| format!("{prefix}{number}")).collect();
            if !names.iter().any(|name| item_names.contains(name)) {
                return spec.exploratory("efa", names, &items);
            }
            prefix.push('_');
        }
    }

    /// Adds a factor with its indicators, which are items or lower-order factors: `name =~ a + b + c`.
    #[must_use]
    pub fn factor(mut self, name: impl AsRef<str>, items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            self.factors_without_items.push(normalize_name(name.as_ref()));
        }
        self.add_terms(name.as_ref(), Op::Loading, items)
    }

    /// Adds a factor without indicators: `name =~ 0`.
    #[must_use]
    pub fn phantom_factor(mut self, name: impl Into<String>) -> Self {
        let name = normalize_name(name);
        if !self.phantom_factors.contains(&name) {
            self.phantom_factors.push(name);
        }
        self
    }

    /// Adds an exploratory block, in which every item loads on every factor: `efa("block")*f1 + ... =~ a + ...`.
    #[must_use]
    pub fn exploratory(
        mut self,
        block: impl AsRef<str>,
        factors: impl IntoIterator<Item = impl AsRef<str>>,
        items: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let factors = normalize_names(factors);
        let items = normalize_names(items);
        let members = &mut self.get_or_insert_block(block.as_ref(), None).factors;
        let mut seen: HashSet<_> = members.iter().cloned().collect();
        members.extend(factors.iter().filter(|&factor| seen.insert(factor.clone())).cloned());
        factors.iter().fold(self, |spec, factor| spec.factor(factor, &items))
    }

    /// Regresses a variable on others: `outcome ~ a + b`. The predictor `"a:b"` is the product of two columns.
    #[must_use]
    pub fn regression(self, outcome: impl AsRef<str>, predictors: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.add_terms(outcome.as_ref(), Op::Regression, predictors)
    }

    /// Adds a covariance or, with one name twice, a variance: `a ~~ b`.
    #[must_use]
    pub fn covariance(self, a: impl AsRef<str>, b: impl AsRef<str>) -> Self {
        self.add_terms(a.as_ref(), Op::Covariance, [b])
    }

    /// Adds an intercept or mean: `variable ~ 1`.
    #[must_use]
    pub fn intercept(self, variable: impl AsRef<str>) -> Self {
        self.add_terms(variable.as_ref(), Op::Intercept, [""])
    }

    /// Defines a function of labelled parameters: `name := expression`. It replaces an earlier one of that name.
    #[must_use]
    pub fn define(mut self, name: impl Into<String>, expression: impl Into<Expression>) -> Self {
        let definition = Definition { name: name.into(), expression: expression.into(), line: None };
        match self.definitions.iter_mut().find(|existing| existing.name == definition.name) {
            Some(existing) => *existing = definition,
            None => self.definitions.push(definition),
        }
        self.sort_definitions();
        self
    }

    /// Adds an equality or an inequality: `left == right`, `left < right` or `left > right`.
    #[must_use]
    pub fn constrain(mut self, left: impl Into<Expression>, relation: Relation, right: impl Into<Expression>) -> Self {
        self.constraints.push(Constraint { left: left.into(), relation, right: right.into(), line: None });
        self
    }

    /// Sets the modifier of a parameter in all groups. It replaces an earlier one, and the statement keeps its index.
    #[must_use]
    pub fn with(self, term: Term, modifier: Modifier) -> Self {
        self.with_groups(term, [modifier])
    }

    /// Like [`with`](Self::with), with a modifier for each group: `c(a, b)*`. An empty list selects the defaults.
    #[must_use]
    pub fn with_groups(mut self, term: Term, modifiers: impl IntoIterator<Item = Modifier>) -> Self {
        let term = term.rename_variables(|name| normalize_name(name));
        let mut modifiers: Vec<_> = modifiers.into_iter().collect();
        if modifiers.is_empty() {
            modifiers.push(Modifier::default());
        }
        if let Some((earlier, later)) = self.table.insert(Statement::new(term, modifiers, None)) {
            *earlier = Statement { term: earlier.term.clone(), ..later };
        }
        self.normalize_sections()
    }

    /// Removes the statement about a parameter, so that the default applies to it.
    #[must_use]
    pub fn without(mut self, term: &Term) -> Self {
        self.table.remove(&term.rename_variables(|name| normalize_name(name)));
        self.normalize_sections()
    }

    /// Returns the model with `rename` applied to the name of each variable.
    pub(crate) fn rename_variables(&self, rename: impl Fn(&str) -> String) -> Self {
        let mut spec = Self { table: Default::default(), ..self.clone() };
        for statement in self.statements() {
            let mut statement = Statement { term: statement.term.rename_variables(&rename), ..statement.clone() };
            for label in statement.modifiers.iter_mut().filter_map(|modifier| modifier.label.as_mut()) {
                if !self.is_used_in_expression(label) {
                    *label = AutomaticLabel::rename_variables(label, &rename);
                }
            }
            spec.table.insert(statement);
        }
        for term in spec.sections.iter_mut().flat_map(|section| &mut section.first_loadings) {
            *term = term.rename_variables(&rename);
        }
        spec.phantom_factors = self.phantom_factors.iter().map(|factor| rename(factor)).collect();
        for factor in spec.blocks.iter_mut().flat_map(|block| &mut block.factors) {
            *factor = rename(factor);
        }
        spec
    }

    /// Adds the parameter `lhs op name` for each name in `rhs`. Existing statements keep their modifiers.
    fn add_terms(mut self, lhs: &str, op: Op, rhs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for name in rhs {
            let term = Term::new(normalize_name(lhs), op, normalize_name(name.as_ref()));
            if let Some((existing, _)) = self.table.insert(Statement::new(term, vec![Modifier::default()], None)) {
                existing.omitted_groups.clear();
            }
        }
        self.normalize_sections()
    }

    /// Returns the block called `name`, and adds it first if it does not exist.
    pub(super) fn get_or_insert_block(&mut self, name: &str, line: Option<usize>) -> &mut Block {
        let index = self.blocks.iter().position(|block| block.name == name).unwrap_or(self.blocks.len());
        if index == self.blocks.len() {
            self.blocks.push(Block { name: name.to_owned(), factors: Vec::new(), line });
        }
        &mut self.blocks[index]
    }
}
