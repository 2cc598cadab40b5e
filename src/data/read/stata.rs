//! The reader of Stata's `.dta` files.

use std::borrow::Cow;
use std::io::Cursor;

use dta::stata::dta::dta_error::DtaError;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::long_string_table::LongStringTable;
use dta::stata::dta::release::Release;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::Reader;
use super::columns::TableBuilder;
use super::input_format::{BinaryFormat, InputFormat};
use crate::base::error::{ReadError, Result};
use crate::data::table::DataTable;

/// The dta crate fails on any invalid byte, even in a label that nothing uses. This encoding maps each byte to a
/// character of its own, so reading with it never fails and [`decode_text`] can recover the bytes.
const LOSSLESS_ENCODING: &Encoding = WINDOWS_1252;

pub(super) fn read_stata(bytes: &[u8], reader: &Reader) -> Result<DataTable> {
    let open = || {
        let mut notes = DtaReader::new()
            .encoding(LOSSLESS_ENCODING)
            .from_reader(Cursor::new(bytes))
            .read_header()?
            .read_schema()?;
        notes.skip_to_end()?;
        notes.into_record_reader()
    };
    // Long strings and value labels follow the rows that refer to them, so they take a pass of their own.
    let mut long_strings = LongStringTable::for_reading();
    let mut labels = ValueLabelTable::new();
    let mut records = open().map_err(to_read_error)?;
    records.skip_to_end().map_err(to_read_error)?;
    let mut section = records.into_long_string_reader().map_err(to_read_error)?;
    section.read_remaining_into(&mut long_strings).map_err(to_read_error)?;
    section
        .into_value_label_reader()
        .and_then(|mut sets| sets.read_remaining_into(&mut labels))
        .map_err(to_read_error)?;

    let mut records = open().map_err(to_read_error)?;
    let variables = records.schema().variables().to_vec();
    let default_encoding = if records.header().release() >= Release::V118 { UTF_8 } else { WINDOWS_1252 };
    let encoding = reader.resolve_encoding()?.unwrap_or(default_encoding);
    let names: Vec<String> = variables.iter().map(|variable| decode_text(variable.name(), encoding).into()).collect();
    let mut columns = TableBuilder::new(&names, InputFormat::Typed, reader)?;
    while let Some(record) = records.read_lazy_record().map_err(to_read_error)? {
        for (index, mut column) in columns.column_writers() {
            match record.value(index).map_err(to_read_error)? {
                Value::Byte(value) => column.push_number(value.present().map(f64::from)),
                Value::Int(value) => column.push_number(value.present().map(f64::from)),
                Value::Long(value) => column.push_number(value.present().map(f64::from)),
                Value::Float(value) => column.push_float(value.present()),
                Value::Double(value) => column.push_number(value.present()),
                Value::String(text) => column.push_text(&decode_text(&text, encoding)),
                Value::LongStringRef(reference) => {
                    let text = long_strings.get(&reference);
                    let text = text.as_ref().and_then(|text| text.data_str(LOSSLESS_ENCODING)).unwrap_or_default();
                    column.push_text(&decode_text(&text, encoding));
                }
            }
        }
    }
    for (index, mut column) in columns.column_writers() {
        let entries = labels.get(variables[index].value_label_name()).into_iter().flat_map(|set| set.entries());
        for entry in entries {
            column.add_value_label(entry.value().into(), &decode_text(entry.label(), encoding));
        }
    }
    columns.finish()
}

/// Decodes as `encoding` the bytes behind `text`, which was read as [`LOSSLESS_ENCODING`]. Invalid bytes become U+FFFD.
fn decode_text<'a>(text: &'a str, encoding: &'static Encoding) -> Cow<'a, str> {
    if text.is_ascii() {
        return text.into();
    }
    encoding.decode_without_bom_handling(&LOSSLESS_ENCODING.encode(text).0).0.into_owned().into()
}

fn to_read_error(error: DtaError) -> ReadError {
    BinaryFormat::Stata.create_error(error)
}
