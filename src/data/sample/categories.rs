//! The categories of ordinal items: their observed values, in numeric order.

use nalgebra::DMatrix;

use super::SampleOptions;
use crate::base::error::{Result, SampleError};
use crate::base::limits;
use crate::moments::Layout;
use crate::numeric::matrix::column_mut;

/// Returns the distinct values of `item` in all `columns`, in ascending order.
pub(super) fn find_categories<'a>(item: &str, columns: impl Iterator<Item = &'a [f64]>) -> Result<Vec<f64>> {
    let mut categories = Vec::new();
    for &value in columns.flatten().filter(|value| !value.is_nan()) {
        if let Err(index) = find_category(&categories, value) {
            if categories.len() == limits::CATEGORIES {
                return Err(SampleError::TooManyCategories { item: item.to_owned(), limit: limits::CATEGORIES }.into());
            }
            categories.insert(index, value);
        }
    }
    Ok(categories)
}

/// Searches `categories` for `value` like `binary_search`, but without branches, which responses make unpredictable.
fn find_category(categories: &[f64], value: f64) -> Result<usize, usize> {
    let index = categories.iter().filter(|&&category| category < value).count();
    if categories.get(index) == Some(&value) { Ok(index) } else { Err(index) }
}

/// Returns `rows` with each ordinal value replaced by the index of its category.
pub(super) fn encode_categories(rows: &DMatrix<f64>, layout: &Layout, options: &SampleOptions) -> Result<DMatrix<f64>> {
    let mut codes = rows.clone();
    for (j, categories) in options.categories.iter().enumerate().filter(|(_, categories)| !categories.is_empty()) {
        let item = layout.variables()[j].clone();
        let group = options.label.clone();
        for value in column_mut(&mut codes, j).iter_mut().filter(|value| !value.is_nan()) {
            let Ok(index) = find_category(categories, *value) else {
                return Err(SampleError::UnknownCategory { item, value: *value, group }.into());
            };
            *value = index as f64;
        }
    }
    Ok(codes)
}
