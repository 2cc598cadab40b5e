//! The checks of the columns that a layout uses: undeclared missing codes, and short rating scales.

use crate::base::diagnostic::Diagnostic;
use crate::base::error::{Result, SuspectValue};
use crate::data::{ColumnRole, Data, list_column_roles};
use crate::moments::Layout;

/// A continuous item with at most this many integer categories gets a diagnostic.
const MAX_FEW_CATEGORIES: usize = 5;

/// Validates the columns of `layout` and `group`, and returns the diagnostics about their values.
pub(super) fn validate_columns(data: &Data, layout: &Layout, group: Option<&str>) -> Result<Vec<Diagnostic>> {
    let columns = list_column_roles(layout, group);
    let mut diagnostics = Vec::new();
    if let Some(check) = data.prepare_value_check(&columns)? {
        let suspects = check.find_suspect_values();
        check.validate_values(&suspects)?;
        let to_diagnostic =
            |SuspectValue { column, value, count, .. }| Diagnostic::SuspectValue { item: column, value, count };
        diagnostics.extend(suspects.into_iter().map(to_diagnostic));
    }

    let mut items = Vec::new();
    let mut max_category_count = 0;
    for (name, _) in columns.into_iter().filter(|&(_, role)| role == ColumnRole::ContinuousItem) {
        if let Some(count @ ..=MAX_FEW_CATEGORIES) = data.count_integer_categories(name)? {
            items.push(name.to_owned());
            max_category_count = max_category_count.max(count);
        }
    }
    if !items.is_empty() {
        diagnostics.push(Diagnostic::FewCategories { items, categories: max_category_count });
    }
    Ok(diagnostics)
}
