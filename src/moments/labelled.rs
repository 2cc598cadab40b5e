//! A matrix with row and column names.

use std::fmt;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::report::table::{Cell, Table};

/// A matrix with a name on each row and column, such as loadings or a rotation's target.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LabelledMatrix {
    /// The names of the rows.
    pub rows: Vec<String>,
    /// The names of the columns.
    pub columns: Vec<String>,
    /// The entries. In a matrix read from a file, an empty cell is NaN.
    #[serde(deserialize_with = "crate::numeric::stored::deserialize_matrix")]
    pub values: DMatrix<f64>,
}

impl LabelledMatrix {
    /// The entry in the row and column with these names.
    pub fn get(&self, row: &str, column: &str) -> Option<f64> {
        let find_index = |names: &[String], name: &str| names.iter().position(|other| other == name);
        self.values.get((find_index(&self.rows, row)?, find_index(&self.columns, column)?)).copied()
    }

    pub(crate) fn new_square(names: &[String], values: DMatrix<f64>) -> Self {
        Self { rows: names.to_vec(), columns: names.to_vec(), values }
    }

    pub(crate) fn is_consistent(&self) -> bool {
        self.values.shape() == (self.rows.len(), self.columns.len())
    }
}

/// A table, to three decimals unless a precision is given.
impl fmt::Display for LabelledMatrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = f.precision().unwrap_or(3);
        let mut table = Table::new("", [""]).columns(&self.columns);
        for (name, row) in self.rows.iter().zip(self.values.row_iter()) {
            table = table.named_row(name, row.iter().map(|&value| Cell::number(value, decimals)));
        }
        write!(f, "{table}")
    }
}
