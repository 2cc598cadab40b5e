//! Scoring keys: the assignment of items to factors, and the reverse-scored items.

mod naming;
#[cfg(feature = "csv")]
mod read;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result, SyntaxLocation};
use crate::base::limits;
use crate::base::text::normalize_name;
use crate::model::spec::{Modifier, Op, Spec};
use crate::rotation::Target;
pub use naming::{FactorName, NamedFit};

/// A scoring key: each factor's items, and the items that are scored in reverse.
///
/// ```
/// use esem::{Spec, measurement::Key};
///
/// let key = Key::new().factor("calm", ["q1", "q2", "q3"]).factor("drive", ["q4", "q5", "q6"]);
/// assert_eq!(key, Key::from_spec(&Spec::parse("calm =~ q1 + q2 + q3; drive =~ q4 + q5 + q6")?)?);
/// assert!(key.reversed(["q2"]).is_reversed("q2"));
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[must_use]
pub struct Key {
    factors: Vec<(String, Vec<String>)>,
    reversed: Vec<String>,
    covariances: Vec<(String, String)>,
}

fn extend_unique(names: &mut Vec<String>, additional: impl IntoIterator<Item = impl Into<String>>) {
    for name in additional.into_iter().map(normalize_name) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
}

impl Key {
    /// An empty key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds items to a factor. An item may belong to several.
    pub fn factor(mut self, name: impl Into<String>, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let name = normalize_name(name);
        let index = self.factors.iter().position(|(existing, _)| *existing == name).unwrap_or_else(|| {
            self.factors.push((name, Vec::new()));
            self.factors.len() - 1
        });
        extend_unique(&mut self.factors[index].1, items);
        self
    }

    /// Marks items as reverse-scored: their factor is oriented so that their loadings are negative.
    pub fn reversed(mut self, items: impl IntoIterator<Item = impl Into<String>>) -> Self {
        extend_unique(&mut self.reversed, items);
        self
    }

    /// Lets two items' residuals covary in every model that is built from the key.
    pub fn covariance(mut self, a: impl Into<String>, b: impl Into<String>) -> Self {
        self.covariances.push((normalize_name(a), normalize_name(b)));
        self
    }

    /// The key of a plain CFA: loadings, and perhaps residual covariances of items, without values or labels.
    ///
    /// # Errors
    /// If the model has any other statement.
    pub fn from_spec(spec: &Spec) -> Result<Self> {
        spec.validate()?;
        if !(spec.blocks().is_empty() && spec.definitions().is_empty() && spec.constraints().is_empty()) {
            return Err(Error::argument("key", "expected a plain CFA, without efa(), definitions or constraints"));
        }
        let factors: HashSet<&str> = spec.factors().into_iter().collect();
        let mut key = Self::new();
        for statement in spec.statements() {
            let lhs = statement.term.lhs.as_str();
            let rhs = statement.term.rhs.as_str();
            let is_unmodified = statement.modifiers == [Modifier::default()] && !factors.contains(rhs);
            key = match statement.term.op {
                Op::Loading if is_unmodified => key.factor(lhs, [rhs]),
                Op::Covariance if is_unmodified && lhs != rhs && !factors.contains(lhs) => key.covariance(lhs, rhs),
                _ => {
                    let message = "a key is a plain CFA, with only items' loadings and residual covariances, and no \
                                   values or labels; remove this statement";
                    return Err(SyntaxLocation::new(statement.line, &statement.term).into_error(message));
                }
            };
        }
        key.into_validated()
    }

    /// The factors' names.
    pub fn factors(&self) -> Vec<&str> {
        self.factors.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// All items, factor by factor.
    pub fn items(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        self.factors.iter().flat_map(|(_, items)| items).map(String::as_str).filter(|item| seen.insert(*item)).collect()
    }

    /// The items of one factor, if the key has it.
    pub fn items_of(&self, factor: &str) -> Option<&[String]> {
        self.factors.iter().find(|(name, _)| name == factor).map(|(_, items)| &items[..])
    }

    /// Whether an item is scored in reverse.
    pub fn is_reversed(&self, item: &str) -> bool {
        self.reversed.iter().any(|reversed| reversed == item)
    }

    /// The confirmatory model, in which each item loads on its own factors only.
    pub fn to_cfa(&self) -> Spec {
        self.with_covariances(self.factors.iter().fold(Spec::new(), |spec, (name, items)| spec.factor(name, items)))
    }

    /// The rotation target in which the key's loadings are free and all others are zero.
    pub fn to_target(&self) -> Target {
        Target::from_key(self.factors.iter().map(|(name, items)| (name, items))).reversed(&self.reversed)
    }

    pub(super) fn with_covariances(&self, spec: Spec) -> Spec {
        self.covariances.iter().fold(spec, |spec, (a, b)| spec.covariance(a, b))
    }

    /// Returns the key with exactly the items in `reversed` marked as reversed.
    pub(super) fn with_reversed(&self, reversed: Vec<String>) -> Self {
        Self { reversed, ..self.clone() }
    }

    /// −1 for a reversed item and 1 for any other.
    pub(super) fn sign(&self, item: &str) -> f64 {
        if self.is_reversed(item) { -1.0 } else { 1.0 }
    }

    /// The item's sign if it belongs to `factor`, and otherwise 0. A factor that is not in the key has all items.
    pub(super) fn weight(&self, item: &str, factor: &str) -> f64 {
        let belongs = self.items_of(factor).is_none_or(|items| items.iter().any(|other| other == item));
        if belongs { self.sign(item) } else { 0.0 }
    }

    /// A name for a general factor that is not yet in use.
    pub(super) fn general_factor_name(&self) -> String {
        let mut name = "general".to_owned();
        let used_names = [self.factors(), self.items()].concat();
        while used_names.contains(&name.as_str()) {
            name.push('_');
        }
        name
    }

    pub(super) fn into_validated(self) -> Result<Self> {
        let items = self.items();
        Error::check_limit("factors", self.factors.len(), limits::FACTORS)?;
        Error::check_limit("items", items.len(), limits::ITEMS)?;
        let referenced_items = || self.reversed.iter().chain(self.covariances.iter().flat_map(|(a, b)| [a, b]));
        let message = if self.factors.is_empty() {
            "it has no factors; list each item with its factor".to_owned()
        } else if let Some((factor, _)) = self.factors.iter().find(|(_, items)| items.is_empty()) {
            format!("{factor} has no items; list at least one")
        } else if let Some(factor) = self.factors().into_iter().find(|factor| items.contains(factor)) {
            format!("{factor} is both a factor and an item; give the factor another name")
        } else if let Some(unknown) = referenced_items().find(|name| !items.contains(&name.as_str())) {
            format!("{unknown} belongs to no factor; list it under one")
        } else {
            return Ok(self);
        };
        Err(Error::argument("key", message))
    }
}
