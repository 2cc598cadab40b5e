//! The statements of a model in order of first mention, with constant-time lookup by parameter.

use std::collections::HashMap;
use std::fmt;

use super::{Op, Statement, Term};

/// A parameter with interned names, so that a lookup allocates no string.
type TermKey = (u32, Op, u32);

#[derive(Clone, Default)]
pub(super) struct StatementTable {
    statements: Vec<Statement>,
    name_ids: HashMap<String, u32>,
    indices: HashMap<TermKey, usize>,
}

impl StatementTable {
    pub fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// The caller must not change the terms, which are the keys.
    pub fn statements_mut(&mut self) -> &mut [Statement] {
        &mut self.statements
    }

    pub fn reserve(&mut self, additional: usize) {
        self.statements.reserve(additional);
        self.indices.reserve(additional);
    }

    pub fn get(&self, lhs: &str, op: Op, rhs: &str) -> Option<&Statement> {
        let term_key = create_key(*self.name_ids.get(lhs)?, op, *self.name_ids.get(rhs)?);
        self.indices.get(&term_key).map(|&index| &self.statements[index])
    }

    /// Adds `statement` if its parameter is new. Otherwise returns the existing statement and `statement`.
    pub fn insert(&mut self, statement: Statement) -> Option<(&mut Statement, Statement)> {
        let Term { lhs, op, rhs } = &statement.term;
        let term_key = create_key(self.intern_name(lhs), *op, self.intern_name(rhs));
        let index = *self.indices.entry(term_key).or_insert(self.statements.len());
        if index < self.statements.len() {
            return Some((&mut self.statements[index], statement));
        }
        self.statements.push(statement);
        None
    }

    pub fn remove(&mut self, term: &Term) {
        let Some(removed) = self.statements.iter().position(|statement| statement.term.same_parameter(term)) else {
            return;
        };
        self.statements.remove(removed);
        self.indices.retain(|_, index| *index != removed);
        for index in self.indices.values_mut().filter(|index| **index > removed) {
            *index -= 1;
        }
    }

    fn intern_name(&mut self, name: &str) -> u32 {
        self.name_ids.get(name).copied().unwrap_or_else(|| {
            let id = self.name_ids.len() as u32;
            self.name_ids.insert(name.to_owned(), id);
            id
        })
    }
}

fn create_key(lhs: u32, op: Op, rhs: u32) -> TermKey {
    if op == Op::Covariance { (lhs.min(rhs), op, lhs.max(rhs)) } else { (lhs, op, rhs) }
}

impl fmt::Debug for StatementTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.statements.fmt(f)
    }
}
