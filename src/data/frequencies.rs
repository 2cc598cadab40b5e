//! The distinct values of a column with their counts, from one or two passes over it.

use super::conventional_codes::is_conventional_code;

/// The maximum number of distinct values that are all counted.
const MAX_DISTINCT_VALUES: usize = 256;
/// The number of distinct values that are counted at each end of a column that has more.
const TAIL_LENGTH: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct ValueCount {
    pub value: f64,
    pub count: usize,
}

pub(super) fn sum_counts(values: &[ValueCount]) -> usize {
    values.iter().map(|entry| entry.count).sum()
}

/// The minimum and maximum of a column. Without any number, `min` is +∞ and `max` is −∞.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ValueRange {
    min: f64,
    max: f64,
}

impl ValueRange {
    /// Ignores NaN. Independent lanes let the compiler vectorise the reductions.
    pub fn from_values(values: &[f64]) -> Self {
        const LANES: usize = 8;
        let mut minima = [f64::INFINITY; LANES];
        let mut maxima = [f64::NEG_INFINITY; LANES];
        let (chunks, rest) = values.as_chunks::<LANES>();
        for chunk in chunks {
            for (lane, &value) in chunk.iter().enumerate() {
                minima[lane] = if value < minima[lane] { value } else { minima[lane] };
                maxima[lane] = if value > maxima[lane] { value } else { maxima[lane] };
            }
        }
        Self {
            min: minima.iter().chain(rest).copied().fold(f64::INFINITY, f64::min),
            max: maxima.iter().chain(rest).copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    pub fn has_infinite_bound(self) -> bool {
        self.min == f64::NEG_INFINITY || self.max == f64::INFINITY
    }

    /// Whether a bound is an integer or a conventional code. Otherwise the column is continuous and ends in no code.
    pub fn may_end_in_code(self) -> bool {
        [self.min, self.max].into_iter().any(|bound| bound.fract() == 0.0 || is_conventional_code(bound))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Frequencies {
    /// Distinct values in ascending order.
    pub values: Vec<ValueCount>,
    /// Whether `values` has all of them. Otherwise it has the lowest and highest few, or none.
    pub is_complete: bool,
}

impl Frequencies {
    /// Ignores NaN.
    pub fn from_values(values: &[f64]) -> Self {
        if let Some(values) = count_distinct_values(values) {
            return Self { values, is_complete: true };
        }
        let mut tails = count_lowest_values(values, 1.0);
        let highest = count_lowest_values(values, -1.0);
        tails.extend(highest.into_iter().rev().map(|entry| ValueCount { value: 0.0 - entry.value, ..entry }));
        Self { values: tails, is_complete: false }
    }
}

/// Returns all distinct values, or `None` if there are more than [`MAX_DISTINCT_VALUES`].
///
/// The hash table uses linear probing and is sparse enough for its branches to be predictable.
fn count_distinct_values(values: &[f64]) -> Option<Vec<ValueCount>> {
    const SLOT_BITS: u32 = 10;
    const SLOT_COUNT: usize = 1 << SLOT_BITS;
    /// 2⁶⁴ divided by the golden ratio.
    const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    /// The bits of −0, which no key has.
    const EMPTY_KEY: u64 = 1 << 63;
    let mut keys = [EMPTY_KEY; SLOT_COUNT];
    let mut counts = [0_usize; SLOT_COUNT];
    let mut used_slots = Vec::new();
    for value in values {
        // Adding zero turns −0 into 0.
        let key = (value + 0.0).to_bits();
        let mut slot = ((key ^ key >> 32).wrapping_mul(HASH_MULTIPLIER) >> (u64::BITS - SLOT_BITS)) as usize;
        while keys[slot] != key {
            if keys[slot] != EMPTY_KEY {
                slot = (slot + 1) % SLOT_COUNT;
            } else if used_slots.len() == MAX_DISTINCT_VALUES {
                return None;
            } else {
                keys[slot] = key;
                used_slots.push(slot);
            }
        }
        counts[slot] += 1;
    }
    let entries =
        used_slots.into_iter().map(|slot| ValueCount { value: f64::from_bits(keys[slot]), count: counts[slot] });
    let mut entries: Vec<ValueCount> = entries.filter(|entry| !entry.value.is_nan()).collect();
    entries.sort_by(|a, b| a.value.total_cmp(&b.value));
    Some(entries)
}

/// Returns the [`TAIL_LENGTH`] lowest distinct values of `sign` times `values`, in ascending order.
fn count_lowest_values(values: &[f64], sign: f64) -> Vec<ValueCount> {
    let mut lowest: Vec<ValueCount> = Vec::with_capacity(TAIL_LENGTH + 1);
    let mut upper_bound = f64::INFINITY;
    for value in values.iter().map(|value| sign * value + 0.0) {
        if value <= upper_bound {
            match lowest.binary_search_by(|entry| entry.value.total_cmp(&value)) {
                Ok(index) => lowest[index].count += 1,
                Err(index) => lowest.insert(index, ValueCount { value, count: 1 }),
            }
            lowest.truncate(TAIL_LENGTH);
            upper_bound = lowest.get(TAIL_LENGTH - 1).map_or(f64::INFINITY, |entry| entry.value);
        }
    }
    lowest
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::ChaCha8Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn frequencies_match_an_ordered_map() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for radius in [0, 1, 5, 100, 200, 5000] {
            let integers: Vec<i32> = (0..3001).map(|_| rng.random_range(-radius..=radius)).collect();
            let mut counts = BTreeMap::new();
            for &integer in &integers {
                *counts.entry(integer).or_insert(0) += 1;
            }
            let mut expected: Vec<ValueCount> = counts
                .into_iter()
                .map(|(integer, count)| ValueCount { value: f64::from(integer) / 4.0, count })
                .collect();
            if radius > 100 {
                expected.drain(TAIL_LENGTH..expected.len() - TAIL_LENGTH);
            }
            let values: Vec<f64> =
                integers.iter().flat_map(|&integer| [f64::from(-integer) / -4.0, f64::NAN]).collect();

            let actual = Frequencies::from_values(&values);
            assert_eq!(actual.values, expected);
            assert_eq!(actual.is_complete, radius <= 100);
            let range = ValueRange::from_values(&values);
            assert_eq!([range.min, range.max], [expected[0].value, expected[expected.len() - 1].value]);
        }
    }
}
