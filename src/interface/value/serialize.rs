//! Serialises result values, records and tables as JSON, or in any other serde format.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{ColumnValues, Record, ResultTable, Value};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Integer(integer) => integer.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Vector(values) => values.serialize(serializer),
            Self::Record(record) => record.serialize(serializer),
            Self::Table(table) => table.serialize(serializer),
            Self::Matrix(matrix) => matrix.serialize(serializer),
        }
    }
}

impl Serialize for Record {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A list with a map for each row.
impl Serialize for ResultTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.row_count()).map(|index| Row { table: self, index }))
    }
}

struct Row<'a> {
    table: &'a ResultTable,
    index: usize,
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for column in self.table.columns().iter().filter(|column| column.applies_to(self.index)) {
            let name = column.name();
            match column.values() {
                ColumnValues::Bool(values) => map.serialize_entry(name, &values[self.index])?,
                ColumnValues::Integer(values) => map.serialize_entry(name, &values[self.index])?,
                ColumnValues::Number(values) => map.serialize_entry(name, &values[self.index])?,
                ColumnValues::Text(values) => map.serialize_entry(name, &values[self.index])?,
                ColumnValues::Nested(values) => map.serialize_entry(name, &values[self.index])?,
            }
        }
        map.end()
    }
}
