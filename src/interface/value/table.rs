//! [`ResultTable`]: a table of typed columns, which front ends convert to JSON, CSV or a data frame.

use super::{Record, Value};
use crate::base::error::{Error, Result};
use crate::report::table::{Cell, CellValue, Table};

/// A table with one type for each column, from which JSON, CSV and data frames are made.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ResultTable {
    row_count: usize,
    columns: Vec<Column>,
}

/// One column of a [`ResultTable`].
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    name: String,
    values: ColumnValues,
    /// The rows, in ascending order, that the column does not apply to. JSON omits its key there.
    absent_rows: Vec<usize>,
}

/// The values of a [`Column`]. `None` is undefined.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum ColumnValues {
    /// Truth values.
    Bool(Vec<Option<bool>>),
    /// Counts or indices.
    Integer(Vec<Option<i64>>),
    /// Real numbers. A column without any defined value also has this type.
    Number(Vec<Option<f64>>),
    /// Names or sentences.
    Text(Vec<Option<String>>),
    /// Lists, records, tables or values of mixed types.
    Nested(Vec<Value>),
}

impl ColumnValues {
    /// Selects the type that all of `values` have.
    fn from_values(values: Vec<Value>) -> Self {
        fn convert<T>(values: &[Value], extract: fn(&Value) -> Option<T>) -> Option<Vec<Option<T>>> {
            values
                .iter()
                .map(|value| if matches!(value, Value::Null) { Some(None) } else { extract(value).map(Some) })
                .collect()
        }
        let to_number = |value: &Value| if let Value::Number(number) = value { Some(*number) } else { None };
        let to_integer =
            |value: &Value| if let Value::Integer(count) = value { (*count).try_into().ok() } else { None };
        let to_bool = |value: &Value| if let Value::Bool(flag) = value { Some(*flag) } else { None };
        let to_text = |value: &Value| if let Value::Text(text) = value { Some(text.clone()) } else { None };
        convert(&values, to_number)
            .map(Self::Number)
            .or_else(|| convert(&values, to_integer).map(Self::Integer))
            .or_else(|| convert(&values, to_bool).map(Self::Bool))
            .or_else(|| convert(&values, to_text).map(Self::Text))
            .unwrap_or(Self::Nested(values))
    }

    fn to_cell(&self, row: usize) -> Cell {
        match self {
            Self::Bool(values) => values[row].map_or(Cell::empty(), Cell::text),
            Self::Integer(values) => Cell::from(values[row].map(|integer| integer as f64)),
            Self::Number(values) => Cell::from(values[row]),
            Self::Text(values) => values[row].as_ref().map_or(Cell::empty(), Cell::text),
            Self::Nested(values) if values[row] == Value::Null => Cell::empty(),
            Self::Nested(values) => Cell::text(serde_json::to_string(&values[row]).unwrap_or_default()),
        }
    }
}

impl Column {
    /// The column's name, which is also its key in JSON.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One value for each row.
    pub fn values(&self) -> &ColumnValues {
        &self.values
    }

    pub(super) fn applies_to(&self, row: usize) -> bool {
        self.absent_rows.binary_search(&row).is_err()
    }
}

impl ResultTable {
    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Returns the values of the column called `name`.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is none.
    pub fn column(&self, name: &str) -> Result<&ColumnValues> {
        let column = self.columns.iter().find(|column| column.name == name);
        column
            .map(Column::values)
            .ok_or_else(|| Error::not_found("column", name, self.columns.iter().map(Column::name)))
    }

    /// Returns the table with each column of records replaced by a column for each field, named `column_field`.
    #[must_use]
    pub fn flatten(self) -> Self {
        let mut columns = Vec::new();
        for column in self.columns {
            let is_record = |value: &Value| matches!(value, Value::Record(_) | Value::Null);
            match column.values {
                ColumnValues::Nested(values) if values.iter().all(is_record) => {
                    let to_record = |value| if let Value::Record(record) = value { record } else { Record::default() };
                    let fields = values.into_iter().map(to_record).collect::<Self>().flatten().columns.into_iter();
                    columns.extend(
                        fields.map(|field| Column { name: format!("{}_{}", column.name, field.name), ..field }),
                    );
                }
                values => columns.push(Column { values, ..column }),
            }
        }
        Self { row_count: self.row_count, columns }
    }

    /// Returns the [flattened](Self::flatten) table as CSV at full precision. Text that a spreadsheet would evaluate
    /// as a formula gets a leading apostrophe, and any remaining nested value is JSON.
    pub fn to_csv(&self) -> String {
        let table = self.clone().flatten();
        let rows = (0..table.row_count).map(|row| table.columns.iter().map(move |column| column.values.to_cell(row)));
        Table::new("", table.columns.iter().map(Column::name)).rows(rows).to_csv()
    }

    /// Returns a table with a row for each of `rows`, whose columns `add_columns` defines.
    pub(in crate::interface) fn build<R>(rows: &[R], add_columns: impl FnOnce(&mut TableBuilder<'_, R>)) -> Self {
        let mut builder = TableBuilder { rows, table: Self { row_count: rows.len(), columns: Vec::new() } };
        add_columns(&mut builder);
        builder.table
    }

    /// Appends a column, which sets the number of rows.
    pub(in crate::interface) fn push_column(&mut self, name: impl Into<String>, values: ColumnValues) {
        self.row_count = match &values {
            ColumnValues::Bool(values) => values.len(),
            ColumnValues::Integer(values) => values.len(),
            ColumnValues::Number(values) => values.len(),
            ColumnValues::Text(values) => values.len(),
            ColumnValues::Nested(values) => values.len(),
        };
        self.columns.push(Column { name: name.into(), values, absent_rows: Vec::new() });
    }
}

/// Defines the columns of a table as functions of its rows.
pub(in crate::interface) struct TableBuilder<'a, R> {
    rows: &'a [R],
    table: ResultTable,
}

impl<'a, R> TableBuilder<'a, R> {
    pub fn number<T: Into<Option<f64>>>(&mut self, name: &str, get_value: impl Fn(&'a R) -> T) {
        let values = self.rows.iter().map(|row| get_value(row).into());
        self.table.push_column(name, ColumnValues::Number(values.collect()));
    }

    pub fn integer(&mut self, name: &str, get_value: impl Fn(&'a R) -> usize) {
        self.optional_integer(name, |row| Some(get_value(row)));
    }

    pub fn optional_integer(&mut self, name: &str, get_value: impl Fn(&'a R) -> Option<usize>) {
        let values = self.rows.iter().map(|row| get_value(row)?.try_into().ok());
        self.table.push_column(name, ColumnValues::Integer(values.collect()));
    }

    pub fn flag(&mut self, name: &str, get_value: impl Fn(&'a R) -> bool) {
        self.table.push_column(name, ColumnValues::Bool(self.rows.iter().map(|row| Some(get_value(row))).collect()));
    }

    pub fn text<T: ToString>(&mut self, name: &str, get_value: impl Fn(&'a R) -> T) {
        self.optional_text(name, |row| Some(get_value(row)));
    }

    pub fn optional_text<T: ToString>(&mut self, name: &str, get_value: impl Fn(&'a R) -> Option<T>) {
        let values = self.rows.iter().map(|row| get_value(row).map(|value| value.to_string()));
        self.table.push_column(name, ColumnValues::Text(values.collect()));
    }
}

/// A row for each record, and a column for each field that any of them has.
impl FromIterator<Record> for ResultTable {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Self::from_records(records.into_iter().collect())
    }
}

impl ResultTable {
    fn from_records(records: Vec<Record>) -> Self {
        let row_count = records.len();
        let mut fields: Vec<(String, Vec<Option<Value>>)> = Vec::new();
        for (row, record) in records.into_iter().enumerate() {
            for (name, value) in record {
                let index = fields.iter().position(|(existing, _)| *existing == name).unwrap_or_else(|| {
                    fields.push((name, vec![None; row_count]));
                    fields.len() - 1
                });
                fields[index].1[row] = Some(value);
            }
        }
        let to_column = |(name, values): (String, Vec<Option<Value>>)| Column {
            name,
            absent_rows: (0..row_count).filter(|&row| values[row].is_none()).collect(),
            values: ColumnValues::from_values(values.into_iter().map(Option::unwrap_or_default).collect()),
        };
        Self { row_count, columns: fields.into_iter().map(to_column).collect() }
    }
}

impl From<&Table> for ResultTable {
    fn from(table: &Table) -> Self {
        let mut result = Self::default();
        for (name, cells) in table.iter_columns() {
            let values = cells.map(|cell| match &cell.value {
                CellValue::Text(text) if text.is_empty() => Value::Null,
                CellValue::Text(text) => Value::from(text),
                CellValue::Count(count) => Value::from(*count),
                CellValue::Number(value) | CellValue::Percent(value) | CellValue::Probability(value) => {
                    Value::from(*value)
                }
                CellValue::Interval(first, second) | CellValue::Estimate(first, second) => {
                    [*first, *second].into_iter().collect()
                }
            });
            result.push_column(name, ColumnValues::from_values(values.collect()));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_table() -> ResultTable {
        let fit = Record::default().with("df", 3_usize).with("cfi", 0.5);
        [Record::default().with("name", "=a").with("fit", fit), Record::default().with("name", "b").with("p", 0.25)]
            .into_iter()
            .collect()
    }

    #[test]
    fn json_omits_fields_that_a_row_lacks() {
        let expected = r#"[{"name":"=a","fit":{"df":3,"cfi":0.5}},{"name":"b","p":0.25}]"#;
        assert_eq!(serde_json::to_string(&create_table()).unwrap(), expected);
    }

    #[test]
    fn flattened_columns_are_typed() {
        let table = create_table().flatten();
        assert_eq!(table.column("fit_df").unwrap(), &ColumnValues::Integer(vec![Some(3), None]));
        assert_eq!(table.column("p").unwrap(), &ColumnValues::Number(vec![None, Some(0.25)]));
        assert_eq!(table.column("nam").unwrap_err().to_string(), "there is no column `nam`; the nearest is `name`");
    }

    #[test]
    fn csv_is_flat_and_escapes_formulas() {
        assert_eq!(create_table().to_csv(), "name,fit_df,fit_cfi,p\n'=a,3,0.5,\nb,,,0.25\n");
    }
}
