//! The rotation options of a model's exploratory blocks, and the rotation found for each block.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::text::format_name_list;
use crate::model::parameter_table::{EfaBlock, ParameterTable};
use crate::rotation::{Rotated, Rotation, RotationMethod};

/// The rotation options of an analysis.
#[derive(Debug, Clone, Default)]
pub(crate) struct RotationSettings {
    /// The rotation of the blocks that are not in `by_block`.
    pub general: Rotation,
    pub by_block: BTreeMap<String, Rotation>,
}

impl RotationSettings {
    /// Returns the rotation of `block`: its entry in `by_block`, else `general` if that applies to it, else Geomin.
    pub fn resolve_for_block(&self, parameter_table: &ParameterTable, block: &EfaBlock) -> Rotation {
        let general =
            || self.general.covers(&parameter_table.list_local_names(&block.factors)).then_some(&self.general);
        self.by_block.get(&block.name).or_else(general).cloned().unwrap_or_default()
    }

    /// Rejects a rotation that applies to no block of `parameter_table`.
    pub fn validate(&self, parameter_table: &ParameterTable) -> Result<()> {
        let blocks = &parameter_table.blocks;
        let is_first_of_set = |index: usize| parameter_table.rotation_sets.iter().any(|set| set[0].block == index);
        for name in self.by_block.keys() {
            let message = match blocks.iter().position(|block| &block.name == name) {
                Some(index) if is_first_of_set(index) => continue,
                Some(_) => {
                    format!("\"{name}\" shares its loadings, and so its rotation, with an earlier block; name that one")
                }
                None => {
                    let names: Vec<String> = blocks.iter().map(|block| block.name.clone()).collect();
                    format!(
                        "the model has no exploratory block \"{name}\"; its blocks are: {}",
                        format_name_list(&names)
                    )
                }
            };
            return Err(Error::argument("rotation", message));
        }
        if blocks.is_empty() {
            return Ok(());
        }
        let collect_names = |select_variables: fn(&EfaBlock) -> &[usize]| {
            blocks
                .iter()
                .flat_map(|block| parameter_table.list_local_names(select_variables(block)))
                .collect::<Vec<_>>()
        };
        let items = collect_names(|block| &block.items);
        let factors = collect_names(|block| &block.factors);
        for rotation in self.by_block.values().chain([&self.general]) {
            rotation.validate_names(&items, &factors)?;
        }
        Ok(())
    }
}

/// The rotation of one exploratory block, and of any others whose loadings equal its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockRotation {
    /// The name of the block that the rotation was found on.
    pub block: String,
    /// The index of its group.
    pub group: usize,
    /// The rows of the loadings.
    pub items: Vec<String>,
    /// The columns of the loadings.
    pub factors: Vec<String>,
    /// The criterion and options.
    pub method: RotationMethod,
    /// The standardised loadings, the number of starts that reached them, and the other local minima.
    pub rotated: Rotated,
}
