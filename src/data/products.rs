//! Variables that are products of columns, such as `age:dose`.

use std::borrow::Cow;

use super::{ColumnRole, Data, DataContent};
use crate::base::error::Result;
use crate::base::text::{normalize_text, split_product};

impl Data {
    /// Whether the source has a column called `name`, whether or not it was read.
    pub(crate) fn has_column(&self, name: &str) -> bool {
        let omitted_names = match &self.0 {
            DataContent::Table(table) => &table.omitted_names[..],
            DataContent::Summaries(_) => &[],
        };
        let name = normalize_text(name);
        self.names().iter().chain(omitted_names).any(|column| *column == name)
    }

    /// Returns the columns that the variable `name` is computed from: its own if there is one, and else its operands.
    pub(crate) fn find_source_columns<'a>(&self, name: &'a str) -> Vec<&'a str> {
        match split_product(name) {
            Some(operands) if !self.has_column(name) && operands.clone().any(|operand| self.has_column(operand)) => {
                operands.collect()
            }
            _ => vec![name],
        }
    }

    /// Whether the variable `name` is computed from several columns.
    pub(crate) fn is_product(&self, name: &str) -> bool {
        name.contains(':') && self.find_source_columns(name).len() > 1
    }

    /// Replaces each product among `variables` with those of its operands that are not listed, as covariates.
    pub(super) fn replace_products<'a>(&self, variables: &[(&'a str, ColumnRole)]) -> Vec<(&'a str, ColumnRole)> {
        let (products, mut columns): (Vec<_>, Vec<_>) =
            variables.iter().copied().partition(|(name, _)| self.is_product(name));
        for operand in products.into_iter().flat_map(|(name, _)| self.find_source_columns(name)) {
            if !columns.iter().any(|&(name, _)| name == operand) {
                columns.push((operand, ColumnRole::Covariate));
            }
        }
        columns
    }

    /// Returns the values of a model's variable. A product is missing wherever an operand is.
    pub(crate) fn read_variable(&self, name: &str) -> Result<Cow<'_, [f64]>> {
        let columns = self.find_source_columns(name);
        let mut values = Cow::Borrowed(self.numeric(columns[0])?);
        for operand in &columns[1..] {
            for (product, value) in values.to_mut().iter_mut().zip(self.numeric(operand)?) {
                *product *= value;
            }
        }
        Ok(values)
    }
}
