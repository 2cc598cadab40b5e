//! Tabulates the scaled or uncorrected CFI, TLI and RMSEA that lavaan and Mplus print, for reports whose main indices
//! are the robust ones. A `Version` is the type of test statistic that a set of indices is computed from.

use super::{FitIndices, Version};
use crate::report::table::{Cell, Table, cells};

/// Tabulates each named model's [conventional](FitIndices::conventional) indices, if any model has them. `heading` is
/// the heading of the column of names.
pub(crate) fn tabulate_conventional<'a>(
    heading: &str,
    models: impl IntoIterator<Item = (&'a str, &'a FitIndices)>,
) -> Option<Table> {
    let sets: Vec<_> = models.into_iter().filter_map(|(name, indices)| Some((name, indices.conventional()?))).collect();
    let (_, first_set) = sets.first()?;
    let rows = sets.iter().filter(|(_, set)| set.version == first_set.version).map(|&(name, set)| {
        cells![name, Cell::bounded(set.cfi, 3), Cell::bounded(set.tli, 3), Cell::bounded(set.rmsea, 3)]
    });
    let table = Table::new(first_set.version.conventional_title(), [heading, "CFI", "TLI", "RMSEA"]).rows(rows);
    Some(table.note("These are the versions that Mplus reports."))
}

impl Version {
    /// The title of a conventional set of this version.
    pub(crate) fn conventional_title(self) -> &'static str {
        if self == Self::Scaled { "Scaled indices" } else { "Uncorrected indices" }
    }
}
