//! The independent variables (`Factor`) of a Monte Carlo study, and the conditions that result from crossing them.

use std::fmt::{self, Write};

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::fingerprint::Digest;
use crate::base::error::{Error, Result};
use crate::base::rng::create_rng;
use crate::base::stored::{canonical_enum, canonical_struct};
use crate::report::table::Cell;

/// The name of the sample-size factor, which every design has.
pub(super) const SAMPLE_SIZE: &str = "n";

/// One value of a design's factor.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum FactorLevel {
    /// A number.
    Number(f64),
    /// A name.
    Text(String),
}

impl FactorLevel {
    /// The value of a numeric level.
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(_) => None,
        }
    }

    /// The value, if it is a non-negative integer that fits in a `u32`.
    pub(super) fn to_count(&self) -> Option<usize> {
        let is_count = |number: &f64| number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(number);
        self.number().filter(is_count).map(|number| number as usize)
    }

    pub(super) fn to_cell(&self) -> Cell {
        match self {
            Self::Number(number) => {
                let decimals = number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
                Cell::number(*number, decimals.min(6))
            }
            Self::Text(text) => Cell::text(text),
        }
    }
}

impl fmt::Display for FactorLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl From<f64> for FactorLevel {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<i32> for FactorLevel {
    fn from(number: i32) -> Self {
        Self::Number(number.into())
    }
}

impl From<usize> for FactorLevel {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<&str> for FactorLevel {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for FactorLevel {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

/// An independent variable of a design.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Factor {
    /// The name of its column in the results.
    pub name: String,
    /// Its values.
    pub levels: Vec<FactorLevel>,
}

impl Factor {
    pub(super) fn new(name: impl Into<String>, levels: impl IntoIterator<Item = impl Into<FactorLevel>>) -> Self {
        Self { name: name.into(), levels: levels.into_iter().map(Into::into).collect() }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        let message = if self.levels.is_empty() {
            "expected at least one level".to_owned()
        } else if self.levels.iter().filter_map(FactorLevel::number).any(|number| !number.is_finite()) {
            "its levels must be finite".to_owned()
        } else if let Some(duplicate) = self.levels.iter().find(|level| !seen.insert(level.to_string())) {
            format!("the level {duplicate} is listed twice; list it once")
        } else {
            return Ok(());
        };
        Err(Error::argument(&self.name, message))
    }
}

/// One level of each factor. It prints as `correlation = 0.3, n = 100`.
#[derive(Debug, Clone, Copy)]
pub struct Condition<'a> {
    pub(super) factors: &'a [Factor],
    /// Its index among the conditions, in which the last factor changes fastest.
    pub(super) index: usize,
    pub(super) study_seed: u64,
}

impl<'a> Condition<'a> {
    /// Each factor's name and level.
    pub fn levels(&self) -> impl Iterator<Item = (&'a str, &'a FactorLevel)> + use<'a> {
        let condition = *self;
        let factors = self.factors.iter().enumerate();
        factors.map(move |(index, factor)| (&*factor.name, &factor.levels[condition.level_index(index)]))
    }

    /// The level of a factor. The sample size is the factor `n`.
    ///
    /// # Errors
    /// If the design has no such factor.
    pub fn level(&self, factor: &str) -> Result<&'a FactorLevel> {
        let index = find_factor_index(self.factors, factor)?;
        Ok(&self.factors[index].levels[self.level_index(index)])
    }

    /// The level of a factor whose levels are numbers.
    ///
    /// # Errors
    /// If the design has no such factor, or its level is text.
    pub fn number(&self, factor: &str) -> Result<f64> {
        let level = self.level(factor)?;
        level.number().ok_or_else(|| Error::argument(factor, format!("its level {level} is not a number")))
    }

    /// The level of a factor whose levels are whole numbers.
    ///
    /// # Errors
    /// If the design has no such factor, or its level is not a whole number.
    pub fn count(&self, factor: &str) -> Result<usize> {
        let level = self.level(factor)?;
        let message = format!("its level {level} is not a whole number from 0 to {}", u32::MAX);
        level.to_count().ok_or_else(|| Error::argument(factor, message))
    }

    /// A seed for values that are drawn once per condition.
    pub fn seed(&self) -> u64 {
        create_rng(self.study_seed, b"conditio", self.compute_rng_key(), 0).random()
    }

    /// The index of this condition's level of the factor with index `factor`.
    pub(super) fn level_index(&self, factor: usize) -> usize {
        let stride: usize = self.factors[factor + 1..].iter().map(|factor| factor.levels.len()).product();
        self.index / stride % self.factors[factor].levels.len()
    }

    /// Returns the key of the condition's random streams. It depends only on the levels, so that designs with fewer or
    /// more levels draw the same samples in the conditions that they have in common.
    pub(super) fn compute_rng_key(&self) -> u64 {
        let mut levels: Vec<_> = self.levels().collect();
        levels.sort_by_key(|&(name, _)| name);
        let mut digest = Digest::default();
        for (name, level) in levels {
            write!(digest, "{name}\0{level}\0").expect("writing to a digest cannot fail");
        }
        digest.to_u64()
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let levels: Vec<String> = self.levels().map(|(name, level)| format!("{name} = {level}")).collect();
        f.pad(&levels.join(", "))
    }
}

pub(super) fn find_factor_index(factors: &[Factor], name: &str) -> Result<usize> {
    let index = factors.iter().position(|factor| factor.name == name);
    index.ok_or_else(|| Error::not_found("design factor", name, factors.iter().map(|factor| &factor.name)))
}

canonical_struct! {
    Factor as "Factor" {
        "name" => name,
        "levels" => levels,
    };
}

canonical_enum! {
    FactorLevel {
        "Number" => Number(number),
        "Text" => Text(text),
    };
}
