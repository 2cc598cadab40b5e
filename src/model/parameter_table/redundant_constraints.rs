//! Detection of requested equality constraints that do not restrict the model.

use super::{ParameterTable, ParameterValue, RamEntry};
use crate::base::diagnostic::Diagnostic;
use crate::model::spec::Op;

impl ParameterTable {
    /// A binary item with one loading has two parameters. Constraining both to be equal only identifies its intercept
    /// and scale, if those are free (Wu and Estabrook, 2016).
    pub(crate) fn find_redundant_equalities(&self) -> Option<Diagnostic> {
        let threshold_counts = self.layouts[0].threshold_counts();
        if !threshold_counts.contains(&1) {
            return None;
        }
        let rows = || self.groups.iter().flatten();
        let mut use_counts = vec![0_usize; self.parameters.len()];
        for (index, _) in rows().flat_map(|row| row.value.terms()) {
            use_counts[index] += 1;
        }

        let mut items = vec![ItemConstraints::default(); self.names.len()];
        for row in rows() {
            let item = &mut items[row.entry.variables().0];
            let use_count = if let ParameterValue::Free(index) = row.value { use_counts[index] } else { 0 };
            match row.entry {
                RamEntry::Path { .. } if row.op == Op::Loading && row.value != ParameterValue::Fixed(0.0) => {
                    item.loading_count += 1
                }
                RamEntry::Threshold { .. } => item.has_equal_threshold |= use_count > 1,
                RamEntry::Intercept(_) => item.has_group_specific_intercept |= use_count == 1,
                RamEntry::Covariance(a, b) if a != b => {}
                RamEntry::Covariance(..) | RamEntry::Scale(_) => item.has_group_specific_scale |= use_count == 1,
                RamEntry::Path { .. } => {}
            }
        }
        let is_redundant = |&item: &usize| {
            let ItemConstraints { loading_count, has_equal_threshold, has_group_specific_intercept, .. } = items[item];
            threshold_counts[item] == 1
                && loading_count == self.groups.len()
                && has_equal_threshold
                && has_group_specific_intercept
        };
        let redundant_items: Vec<usize> = (0..threshold_counts.len()).filter(is_redundant).collect();
        // One item's scale may remain fixed, instead of its factor's variance.
        let are_scales_free = redundant_items.iter().any(|&item| items[item].has_group_specific_scale);
        are_scales_free.then(|| Diagnostic::IdleEqualities { items: self.variable_names(&redundant_items) })
    }
}

/// The free and equal parameters of one item, over all groups.
#[derive(Clone, Copy, Default)]
struct ItemConstraints {
    loading_count: usize,
    has_equal_threshold: bool,
    has_group_specific_intercept: bool,
    has_group_specific_scale: bool,
}
