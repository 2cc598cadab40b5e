//! Rotation sets of exploratory blocks, and validation that every restriction is invariant under rotation.
//!
//! A rotation mixes the entries that differ only in which of a block's factors they involve. Such a *family* must be
//! all zero, all free, or equal entry by entry to another family that the rotation transforms in the same way
//! (Asparouhov and Muthén, 2009).

use std::collections::HashMap;

use super::{FREE, ParameterTableBuilder};
use crate::base::error::{Error, ModelError, Result, SyntaxLocation};
use crate::model::parameter_table::{GroupBlock, ParameterValue, RamEntry};
use crate::model::spec::{Op, Value};
use crate::numeric::union_find::UnionFind;

/// A row that involves an exploratory factor.
#[derive(Clone, Copy)]
struct RotatedRow {
    /// The group, and the entry with each such factor replaced by its block's first.
    family: (usize, RamEntry),
    /// For the entry's row and column variables: the index of the block, and the factor's index in it.
    efa_positions: [Option<(usize, usize)>; 2],
}

impl RotatedRow {
    fn block(&self) -> usize {
        self.efa_positions[0].or(self.efa_positions[1]).map_or(0, |(block, _)| block)
    }

    fn is_within_block(&self) -> bool {
        matches!(self.efa_positions, [Some((a, _)), Some((b, _))] if a == b)
    }
}

/// The rows of one family that have been visited.
struct EntryFamily {
    first_row_id: usize,
    /// The family that its entries equal, which may be itself.
    partner: (usize, RamEntry),
    row_count: usize,
}

impl ParameterTableBuilder<'_> {
    /// Groups the blocks into rotation sets, and fixes the factors of each set's first block as orthonormal.
    pub(super) fn resolve_efa_blocks(&mut self) -> Result<()> {
        if self.table.blocks.is_empty() {
            return Ok(());
        }
        self.validate_block_sizes()?;
        let efa_positions = self.table.locate_efa_factors();
        let rotated: Vec<Option<RotatedRow>> =
            (0..self.values.len()).map(|row_id| self.find_rotated_row(row_id, &efa_positions)).collect();
        let mut sets = self.find_rotation_sets(&rotated);
        let block_count = self.table.blocks.len();

        let mut orthonormal_values = Vec::new();
        for (row_id, rotated) in rotated.iter().enumerate() {
            let Some(rotated) = rotated.filter(RotatedRow::is_within_block) else { continue };
            let member = rotated.family.0 * block_count + rotated.block();
            if let RamEntry::Covariance(a, b) = self.locate_row(row_id).1.entry
                && sets.find(member) == member
            {
                if a == b && self.values[row_id] == ParameterValue::Fixed(1.0) {
                    self.values[row_id] = FREE;
                } else if a == b && self.modifier(row_id).is_some_and(|modifier| modifier.value == Value::Free) {
                    return Err(self.not_rotatable_error(
                        row_id,
                        &rotated,
                        "Leave the variances of the first such block at 1",
                    ));
                }
                orthonormal_values.push((row_id, f64::from(a == b)));
            }
        }
        self.validate_families(&rotated, &mut sets)?;
        for (row_id, value) in orthonormal_values {
            self.values[row_id] = ParameterValue::Fixed(value);
        }

        let member = |index: usize| GroupBlock { group: index / block_count, block: index % block_count };
        self.table.rotation_sets =
            sets.into_sets().into_iter().map(|set| set.into_iter().map(member).collect()).collect();
        Ok(())
    }

    fn validate_block_sizes(&self) -> Result<()> {
        for (block, block_spec) in self.table.blocks.iter().zip(self.spec.blocks()) {
            let factor_count = block.factors.len();
            let item_count = block.items.len();
            if item_count <= factor_count {
                let message = format!(
                    "{factor_count} exploratory factors need more than {item_count} items; add items or use fewer \
                     factors"
                );
                return Err(
                    SyntaxLocation::new(block_spec.line, format!("efa(\"{}\")", block.name)).into_error(message)
                );
            }
        }
        Ok(())
    }

    fn find_rotated_row(&self, row_id: usize, efa_positions: &[Option<(usize, usize)>]) -> Option<RotatedRow> {
        let (group, entry_spec) = self.locate_row(row_id);
        let (mut row, mut column) = entry_spec.entry.variables();
        let first_in_block = |variable: usize| {
            efa_positions[variable].map_or(variable, |(block, _)| self.table.blocks[block].factors[0])
        };
        if let RamEntry::Covariance(a, b) = entry_spec.entry
            && (first_in_block(a), efa_positions[a]) > (first_in_block(b), efa_positions[b])
        {
            row = b;
            column = Some(a);
        }
        let sides = [efa_positions[row], column.and_then(|column| efa_positions[column])];
        (sides != [None, None]).then(|| RotatedRow {
            family: (group, entry_spec.entry.with_variables(first_in_block(row), column.map(first_in_block))),
            efa_positions: sides,
        })
    }

    /// Partitions the blocks of all groups, indexed group by group, into the sets that equal loadings connect.
    fn find_rotation_sets(&mut self, rotated: &[Option<RotatedRow>]) -> UnionFind {
        let block_count = self.table.blocks.len();
        let mut sets = UnionFind::new(block_count * self.group_count());
        for row_id in 0..self.values.len() {
            let first_row_id = self.equality_classes.find(row_id);
            let find_loaded_block = |row_id: usize| {
                if self.locate_row(row_id).1.op != Op::Loading {
                    return None;
                }
                let RotatedRow { family: (group, _), efa_positions: sides } = rotated[row_id]?;
                let (block, _) = sides[1]?;
                Some((group * block_count + block, self.table.blocks[block].factors.len()))
            };
            if let (Some((a, size_a)), Some((b, size_b))) = (find_loaded_block(row_id), find_loaded_block(first_row_id))
                && size_a == size_b
            {
                sets.union(a, b);
            }
        }
        sets
    }

    fn validate_families(&mut self, rotated: &[Option<RotatedRow>], sets: &mut UnionFind) -> Result<()> {
        let block_count = self.table.blocks.len();
        let mut families: HashMap<(usize, RamEntry), EntryFamily> = HashMap::new();
        for row_id in 0..self.values.len() {
            let first_row_id = self.equality_classes.find(row_id);
            let (current_row, partner) = match (rotated[row_id], rotated[first_row_id]) {
                (None, None) => continue,
                (Some(current_row), Some(partner)) => (current_row, partner),
                (Some(rotated_row), None) | (None, Some(rotated_row)) => {
                    return Err(self.not_rotatable_error(row_id, &rotated_row, EQUATE_ALL_REMEDY));
                }
            };
            let mut transformation_key = |rotated: &RotatedRow| {
                let (group, entry) = rotated.family;
                let mut find_set =
                    |(block, factor_index): (usize, usize)| (sets.find(group * block_count + block), factor_index);
                (std::mem::discriminant(&entry), rotated.efa_positions.map(|side| side.map(&mut find_set)))
            };
            if transformation_key(&current_row) != transformation_key(&partner) {
                return Err(self.not_rotatable_error(row_id, &current_row, EQUATE_ALL_REMEDY));
            }
            if self.values[row_id] == ParameterValue::Fixed(0.0) && !current_row.is_within_block() {
                continue;
            }
            self.validate_rotated_row(row_id, &current_row)?;
            let family = families.entry(current_row.family).or_insert(EntryFamily {
                first_row_id: row_id,
                partner: partner.family,
                row_count: 0,
            });
            family.row_count += 1;
            if family.partner != partner.family {
                let (tied_row_id, untied_row_id) =
                    if first_row_id == row_id { (family.first_row_id, row_id) } else { (row_id, family.first_row_id) };
                return Err(self.partial_equality_error(tied_row_id, untied_row_id, &current_row));
            }
        }
        let incomplete = families.values().filter_map(|family| {
            let current_row = rotated[family.first_row_id]?;
            let size: usize = current_row
                .efa_positions
                .iter()
                .flatten()
                .map(|&(block, _)| self.table.blocks[block].factors.len())
                .product();
            (!current_row.is_within_block() && family.row_count != size).then_some((family.first_row_id, current_row))
        });
        let Some((free_row_id, current_row)) = incomplete.min_by_key(|&(row_id, _)| row_id) else { return Ok(()) };
        let is_specified_zero = |&row_id: &usize| {
            rotated[row_id].is_some_and(|other| other.family == current_row.family)
                && self.modifier(row_id).is_some_and(|modifier| modifier.value == Value::Fixed(0.0))
        };
        let zero_row_id = (0..self.values.len()).find(is_specified_zero);
        let remedy = match (self.locate_row(free_row_id).1.op, zero_row_id) {
            (Op::Loading, Some(_)) => TARGET_ROTATION_REMEDY,
            (Op::Loading, None) => "Let the item load on every factor of the block",
            (_, Some(_)) => "Fix this path, covariance or mean at 0 for every factor of the block, or for none",
            (_, None) => "Give every factor of the block this path, covariance or mean, free",
        };
        Err(self.not_rotatable_error(zero_row_id.unwrap_or(free_row_id), &current_row, remedy))
    }

    /// The error for a family that is only partly equal to another, located at the row that the user specified.
    fn partial_equality_error(&self, tied_row_id: usize, untied_row_id: usize, current_row: &RotatedRow) -> Error {
        let (_, entry_spec) = self.locate_row(untied_row_id);
        let term = self.table.term(entry_spec.entry, entry_spec.op);
        if !self.options.partial.iter().any(|partial| partial.same_parameter(&term)) {
            return self.not_rotatable_error(tied_row_id, current_row, EQUATE_ALL_REMEDY);
        }
        self.not_rotatable_error(
            untied_row_id,
            current_row,
            "List the same parameter of every factor of the block as partial",
        )
    }

    fn validate_rotated_row(&self, row_id: usize, current_row: &RotatedRow) -> Result<()> {
        let (_, entry_spec) = self.locate_row(row_id);
        let is_bounded =
            self.modifier(row_id).is_some_and(|modifier| modifier.lower.is_some() || modifier.upper.is_some());
        let remedy = match entry_spec.entry {
            RamEntry::Path { .. } if current_row.is_within_block() => "Drop the path between its factors",
            RamEntry::Path { .. } if entry_spec.op == Op::Loading && current_row.efa_positions[0].is_some() => {
                "Drop the higher-order factor"
            }
            RamEntry::Path { to, .. } if entry_spec.op == Op::Loading && to >= self.table.observed_count() => {
                "Give the block observed items only"
            }
            _ if is_bounded => "Drop the bound",
            _ if self.values[row_id] == FREE => return Ok(()),
            RamEntry::Covariance(a, b) if a != b && current_row.is_within_block() => {
                "For uncorrelated factors, ask for an orthogonal rotation"
            }
            RamEntry::Path { .. } if entry_spec.op == Op::Loading => TARGET_ROTATION_REMEDY,
            RamEntry::Covariance(a, b) if a == b => "Leave the block's variances unwritten",
            _ => "Leave it free",
        };
        Err(self.not_rotatable_error(row_id, current_row, remedy))
    }

    fn not_rotatable_error(&self, row_id: usize, rotated: &RotatedRow, remedy: &str) -> Error {
        let block = self.table.blocks[rotated.block()].name.clone();
        ModelError::NotRotatable { location: self.syntax_location(row_id), block, remedy: remedy.into() }.into()
    }
}

const TARGET_ROTATION_REMEDY: &str = "Leave it free and steer it with a target rotation";
const EQUATE_ALL_REMEDY: &str = "Hold the parameter equal for all of the block's factors or for none (variances \
    together with covariances), and only between blocks whose loadings are equal";
