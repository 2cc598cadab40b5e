//! lavaan's automatic parameter labels: `f=~x2` in the first group, and `f=~x2.g2` in the second.
//!
//! A parameter whose label is another's automatic label is equal to it.

use super::term::{Op, Term, VariableLiteral};

/// A parameter in one group.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AutomaticLabel {
    pub term: Term,
    /// Zero-based.
    pub group: usize,
}

impl AutomaticLabel {
    /// Returns the possible interpretations of `label`, or none for an ordinary label. A suffix such as `.g2` is first
    /// interpreted as part of a variable's name, then as a group number.
    pub fn parse_candidates(label: &str) -> Vec<Self> {
        if !label.contains(['~', '|']) {
            return Vec::new();
        }
        let name_and_group = label
            .rsplit_once(".g")
            .and_then(|(name, number)| Some((name, number.parse::<usize>().ok()?.checked_sub(1)?)));
        let parse = |(name, group): (&str, usize)| {
            let [term] = Term::parse_list(name).ok()?.try_into().ok()?;
            Some(Self { term, group })
        };
        [(label, 0)].into_iter().chain(name_and_group).filter_map(parse).collect()
    }

    /// Returns `label` with `rename` applied to its variables, if it is an automatic label.
    pub(super) fn rename_variables(label: &str, rename: impl Fn(&str) -> String) -> String {
        let renamed = Self::parse_candidates(label).into_iter().rev().find_map(|candidate| {
            let term = candidate.term.rename_variables(&rename);
            (term != candidate.term).then_some(Self { term, ..candidate })
        });
        renamed.map_or_else(|| label.to_owned(), |renamed| renamed.to_string())
    }
}

impl std::fmt::Display for AutomaticLabel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Term { lhs, op, rhs } = &self.term;
        let quote = |name| VariableLiteral(name, *op);
        match op {
            Op::Intercept => write!(f, "{}{op}", quote(lhs))?,
            _ => write!(f, "{}{op}{}", quote(lhs), quote(rhs))?,
        }
        if self.group > 0 { write!(f, ".g{}", self.group + 1) } else { Ok(()) }
    }
}
