//! The partition of a study's conditions among separate runs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};

/// One of several runs that divide a study's conditions. It parses from and prints as `2/8`.
///
/// ```
/// use esem::study::Shard;
///
/// assert_eq!("2/8".parse::<Shard>()?, Shard::new(2, 8)?);
/// assert!(Shard::new(0, 8).is_err());
/// # Ok::<(), esem::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) number: usize,
    pub(super) count: usize,
}

impl Shard {
    /// The whole study.
    pub const WHOLE: Self = Self { number: 1, count: 1 };

    /// Shard `number`, counted from 1, of `count`.
    ///
    /// # Errors
    /// Unless `number` is from 1 to `count`.
    pub fn new(number: usize, count: usize) -> Result<Self> {
        if !(1..=count).contains(&number) {
            return Err(Error::argument(
                "shard",
                format!("in {number}/{count}, the first number must be from 1 to the second"),
            ));
        }
        Ok(Self { number, count })
    }

    /// Rejects more shards than the `condition_count` of a design.
    ///
    /// # Errors
    /// If there are more shards than conditions.
    pub fn check(self, condition_count: usize) -> Result<()> {
        if self.count > condition_count {
            let message = format!(
                "the design has {condition_count} conditions, so use at most that many shards, not {}",
                self.count
            );
            return Err(Error::argument("shard", message));
        }
        Ok(())
    }

    /// Returns this shard's conditions in ascending order, given the `costs` of all conditions.
    ///
    /// The costliest remaining condition is assigned to the shard with the lowest load (Graham, 1969).
    pub(super) fn assign_conditions(self, costs: &[u128]) -> Result<Vec<usize>> {
        self.check(costs.len())?;
        let mut by_descending_cost: Vec<usize> = (0..costs.len()).collect();
        by_descending_cost.sort_by_key(|&condition| Reverse(costs[condition]));
        let mut loads: BinaryHeap<_> = (1..=self.count).map(|number| Reverse((0, number))).collect();
        let mut assigned = Vec::new();
        for condition in by_descending_cost {
            let Some(Reverse((load, number))) = loads.pop() else { break };
            loads.push(Reverse((load + costs[condition], number)));
            if number == self.number {
                assigned.push(condition);
            }
        }
        assigned.sort_unstable();
        Ok(assigned)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/').and_then(|(a, b)| a.trim().parse().ok().zip(b.trim().parse().ok()));
        let (number, count) = numbers.ok_or_else(|| {
            Error::argument("shard", format!("expected its number and the shard count, as in 2/8, got `{text}`"))
        })?;
        Self::new(number, count)
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
